//! The learner `stacking`.

use super::final_model::{create_score_dataset, fit_final_model};
use super::out_of_fold::{count_member_fits, create_stacking_folds, estimate_stack_needs, score_members};
use super::weighted_mean::fit_weighted_mean;
use crate::data::dataset::{Dataset, Shape};
use crate::error::{Error, Result};
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::learner::{Abilities, Learner, Model, Needs, TextInput};
use crate::learn::scheduling::SchedulingHints;
use crate::learn::view::View;
use crate::metrics::predictions::ScoreKind;
use crate::model_selection::hyperparameter_search::FOLD_RANGE;
use crate::preprocessing::default_tfidf::add_default_tfidf;
use std::sync::Arc;

/// The hyperparameters of [`Stacking`].
#[derive(Clone)]
pub struct StackingParams {
    /// The members, each with a name for reports; at least one.
    pub of: Vec<(String, Arc<dyn Learner>)>,
    /// The learner that is fitted on the members' out-of-fold scores. Default: none, which selects the weighted mean of
    /// their probabilities that has the lowest log loss.
    pub final_learner: Option<Arc<dyn Learner>>,
    /// The number of inner folds, from 2 to 1,000. Default: 5.
    pub folds: usize,
}

impl Default for StackingParams {
    fn default() -> Self {
        Self { of: Vec::new(), final_learner: None, folds: 5 }
    }
}

/// Combines learners by their out-of-fold predictions, and refits them on all training rows.
pub struct Stacking {
    params: StackingParams,
}

impl Stacking {
    /// Validates `params`. Members with the same name get their position from 1 as a suffix.
    pub fn new(mut params: StackingParams) -> Result<Self> {
        FOLD_RANGE.validate("folds", params.folds)?;
        if params.of.is_empty() {
            let error = Error::invalid_parameter("of", "`of` names no learner");
            return Err(error.with_help("list the learners to combine, such as `of: [forest, svm]`"));
        }
        if params.of.iter().any(|(_, learner)| learner.has_threshold()) {
            let message = "stacking combines scores, and would discard the `threshold` of a member";
            return Err(Error::invalid_parameter("of", message).with_help("move `threshold` to the stack"));
        }
        let names: Vec<String> = params.of.iter().map(|(name, _)| name.clone()).collect();
        for (index, (name, learner)) in params.of.iter_mut().enumerate() {
            if names.iter().filter(|other| *other == name).count() > 1 {
                *name = format!("{name}#{}", index + 1);
            }
            *learner = add_default_tfidf(learner.clone());
        }
        Ok(Self { params })
    }

    fn list_members(&self) -> Vec<&dyn Learner> {
        self.params.of.iter().map(|(_, learner)| &**learner).collect()
    }

    fn get_final_learner(&self) -> Option<&dyn Learner> {
        self.params.final_learner.as_deref()
    }

    /// The shape of the final learner's data, if the members' has this `shape`.
    fn estimate_score_shape(&self, shape: &Shape) -> Shape {
        let column_count = self.params.of.len() * if shape.class_count == 2 { 1 } else { shape.class_count };
        Shape {
            column_count,
            encoded_column_count: column_count,
            cells_per_row: column_count as f64,
            is_sparse: false,
            text_column_count: 0,
            text_bytes_per_row: 0.0,
            ..*shape
        }
    }
}

impl Learner for Stacking {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let folds = create_stacking_folds(train, self.params.folds, context)?;
        let named_members = self.params.of.iter().map(|(name, learner)| (name.clone(), &**learner)).collect();
        let mut members = Vec::new();
        for (result, (name, _)) in
            score_members(named_members, train, &folds, context)?.into_iter().zip(&self.params.of)
        {
            let add_scope = |cause| FitError::Other(format!("the member {name} failed in an inner fold: {cause}"));
            members.push(result.map_err(add_scope)?);
        }
        // Without an inner fold there is nothing to fit on, and the members get equal weights.
        match self.get_final_learner().filter(|_| !folds.is_empty()) {
            Some(final_learner) => fit_final_model(members, final_learner, train, &folds, context),
            None => fit_weighted_mean(members, train, context),
        }
    }

    fn abilities(&self) -> Abilities {
        let scores = self.get_final_learner().map_or(ScoreKind::Probability, |learner| learner.abilities().scores);
        Abilities { scores, ..Abilities::from_learners(&self.sub_learners()) }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let members = estimate_stack_needs(&self.list_members(), self.params.of.len(), self.params.folds, shape);
        let final_needs = self.get_final_learner().map(|learner| learner.needs(&self.estimate_score_shape(shape)));
        Needs::from_sequence([members].into_iter().chain(final_needs))
    }

    fn model_memory(&self, shape: &Shape) -> u64 {
        let score_shape = self.estimate_score_shape(shape);
        let final_bytes = self
            .get_final_learner()
            .map_or(0, |learner| learner.model_memory(&score_shape).saturating_add(score_shape.estimate_memory()));
        self.list_members().iter().map(|learner| learner.model_memory(shape)).fold(final_bytes, u64::saturating_add)
    }

    fn count_inner_fits(&self) -> usize {
        let final_count = self.get_final_learner().map_or(0, |learner| learner.count_inner_fits());
        let count_fits = |learner: &&dyn Learner| count_member_fits(learner.count_inner_fits(), self.params.folds);
        self.list_members().iter().map(count_fits).fold(final_count, usize::saturating_add)
    }

    fn sub_learners(&self) -> Vec<&dyn Learner> {
        self.list_members().into_iter().chain(self.get_final_learner()).collect()
    }

    fn text_input(&self) -> TextInput {
        TextInput::from_inner_folds(&self.list_members())
    }

    fn has_threshold(&self) -> bool {
        self.get_final_learner().is_some_and(|learner| learner.has_threshold())
    }

    fn has_log_odds(&self) -> bool {
        self.get_final_learner().is_some_and(|learner| learner.has_log_odds())
    }

    fn validate_dataset(&self, data: &Dataset) -> Result<()> {
        self.list_members().iter().try_for_each(|learner| learner.validate_dataset(data))?;
        let names = self.params.of.iter().map(|(name, _)| name);
        self.get_final_learner().map_or(Ok(()), |learner| learner.validate_dataset(&create_score_dataset(data, names)))
    }

    fn scheduling_hints(&self) -> SchedulingHints {
        let hints =
            SchedulingHints::from_sub_learners(self.sub_learners().iter().map(|learner| learner.scheduling_hints()));
        // Most of its work is on inner folds, which no other learner shares.
        SchedulingHints { cache_group_key: None, reuses_slowest_fit: false, ..hints }
    }
}
