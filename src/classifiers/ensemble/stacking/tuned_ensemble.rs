//! A hyperparameter search that stacks its best candidates instead of selecting one.

use super::out_of_fold::{count_member_fits, create_stacking_folds, estimate_stack_needs, score_members};
use super::weighted_mean::fit_weighted_mean;
use crate::data::dataset::{Dataset, Shape};
use crate::error::{Error, Result};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::learner::{Abilities, Learner, Model, Needs, TextInput};
use crate::learn::scheduling::SchedulingHints;
use crate::learn::view::View;
use crate::metrics::predictions::ScoreKind;
use crate::model_selection::hyperparameter_search::{HyperparameterSearch, count_mean_inner_fits};
use crate::numeric::range::Count;

/// The valid range of the size of a [`TunedEnsemble`].
pub(crate) const ENSEMBLE_SIZE_RANGE: Count = Count(1, 1000);

/// The weighted mean of the probabilities of the best candidates of a search, with weights from stacking.
pub struct TunedEnsemble {
    search: HyperparameterSearch,
    /// At most the number of candidates.
    size: usize,
}

impl TunedEnsemble {
    /// An ensemble of at most `size` candidates of `search`, from 1 to 1,000.
    pub fn new(search: HyperparameterSearch, size: usize) -> Result<Self> {
        ENSEMBLE_SIZE_RANGE.validate("ensemble", size)?;
        if search.has_threshold() {
            let message = "`tuning.ensemble` averages scores, and would discard the `threshold` of a candidate";
            let help = "wrap the learner, as in `{type: voting, of: [LEARNER], threshold: 0.3}`";
            return Err(Error::invalid_parameter("ensemble", message).with_help(help));
        }
        Ok(Self { size: size.min(search.sub_learners().len()), search })
    }
}

impl Learner for TunedEnsemble {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let candidates = self.search.select_candidates(self.size, train, context)?;
        let folds = create_stacking_folds(train, self.search.fold_count(), context)?;
        let named_members =
            candidates.iter().map(|candidate| (candidate.format_label(), &*candidate.learner)).collect();
        let results = score_members(named_members, train, &folds, context)?;
        if let Some(Err(cause)) = results.first().filter(|_| results.iter().all(FitResult::is_err)) {
            return Err(candidates[0].create_search_error(cause));
        }
        let mut members = Vec::new();
        for (candidate, result) in candidates.iter().zip(results) {
            match result {
                Ok(member) => members.push(member),
                Err(cause) => candidate.report_failure(&cause, context),
            }
        }
        fit_weighted_mean(members, train, context)
    }

    fn abilities(&self) -> Abilities {
        Abilities { scores: ScoreKind::Probability, ..self.search.abilities() }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        Needs::from_sequence([
            self.search.estimate_selection_needs(self.size, shape),
            estimate_stack_needs(&self.sub_learners(), self.size, self.search.fold_count(), shape),
        ])
    }

    fn model_memory(&self, shape: &Shape) -> u64 {
        self.search.model_memory(shape).saturating_mul(self.size as u64)
    }

    fn count_inner_fits(&self) -> usize {
        let member_count = count_member_fits(count_mean_inner_fits(&self.sub_learners()), self.search.fold_count());
        member_count.saturating_mul(self.size).saturating_add(self.search.count_selection_fits(self.size))
    }

    fn sub_learners(&self) -> Vec<&dyn Learner> {
        self.search.sub_learners()
    }

    fn text_input(&self) -> TextInput {
        self.search.text_input()
    }

    fn has_log_odds(&self) -> bool {
        false
    }

    fn validate_dataset(&self, data: &Dataset) -> Result<()> {
        self.search.validate_dataset(data)
    }

    fn scheduling_hints(&self) -> SchedulingHints {
        self.search.scheduling_hints()
    }
}
