//! The two traits that a classifier implements.

use super::additive_model::AdditiveModel;
use super::context::{FitContext, FitResult};
use super::explanation::Explanation;
use super::scheduling::SchedulingHints;
use super::view::View;
use crate::data::dataset::{Dataset, Shape};
use crate::error::{Error, Result};
use crate::metrics::predictions::{Predictions, ScoreKind};
use indexmap::IndexMap;
use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

/// The capabilities of a learner, which determine where it may be used.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Abilities {
    /// Whether its scores are probabilities or decision scores.
    pub scores: ScoreKind,
    /// Whether it uses the sample weights of [`View::weight`], as boosting and a weighted data set require.
    pub weights: bool,
    /// Whether it is deterministic: the data, its parameters and its random stream determine its predictions.
    pub repeatable: bool,
    /// Whether it must run in a child process, because it cannot be cancelled or may abort.
    pub isolated: bool,
}

impl Default for Abilities {
    fn default() -> Self {
        Self { scores: ScoreKind::Probability, weights: false, repeatable: true, isolated: false }
    }
}

impl Abilities {
    /// The capabilities that all `learners` have in common.
    pub fn from_learners(learners: &[&dyn Learner]) -> Self {
        let unrestricted = Self { weights: true, ..Self::default() };
        learners.iter().map(|learner| learner.abilities()).fold(unrestricted, |common, next| Self {
            scores: if next.scores == ScoreKind::Margin { next.scores } else { common.scores },
            weights: common.weights && next.weights,
            repeatable: common.repeatable && next.repeatable,
            isolated: common.isolated || next.isolated,
        })
    }
}

/// What a learner does with the text columns of a data set, which are not among its feature columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TextInput {
    /// Nothing, so foldwise precedes it by the step `tfidf`.
    Ignored,
    /// It applies the step `tfidf` itself, unless an enclosing learner has done so.
    Vectorized,
    /// It reads [`Dataset::text_columns`], which no enclosing learner may replace by default.
    Raw,
}

impl TextInput {
    /// That of an ensemble of `learners`, which share one vocabulary unless any reads the text.
    pub fn from_learners(learners: &[&dyn Learner]) -> Self {
        if learners.iter().any(|learner| learner.text_input() == Self::Raw) { Self::Raw } else { Self::Ignored }
    }

    /// That of a learner that fits `learners` on inner folds, each of which should have its own vocabulary.
    pub fn from_inner_folds(learners: &[&dyn Learner]) -> Self {
        let is_vectorized = learners.iter().all(|learner| learner.text_input() == Self::Vectorized);
        if is_vectorized { Self::Vectorized } else { Self::from_learners(learners) }
    }
}

/// Time and memory estimates for one fit. They affect scheduling and never a prediction.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Needs {
    /// The approximate seconds that fitting and predicting take on one core.
    pub seconds: f64,
    /// The minimum bytes, excluding the data set.
    pub min_memory: u64,
    /// The bytes that it can use, caches included; at least `min_memory`.
    pub useful_memory: u64,
}

impl Needs {
    /// The needs of `fits` that run sequentially.
    pub fn from_sequence(fits: impl IntoIterator<Item = Self>) -> Self {
        fits.into_iter().fold(Self::default(), |total, next| Self {
            seconds: total.seconds + next.seconds,
            min_memory: total.min_memory.max(next.min_memory),
            useful_memory: total.useful_memory.max(next.useful_memory).max(next.min_memory),
        })
    }
}

/// Groups the indices of `learners` by [`SchedulingHints::cache_group_key`]; one without a key forms its own group.
/// Each group is sorted by subgroup, and then by descending estimated time on data of this `shape`.
pub(crate) fn group_by_cache_key(learners: &[&dyn Learner], shape: &Shape) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut group_indices = HashMap::new();
    let mut subgroup_keys = Vec::with_capacity(learners.len());
    for (index, learner) in learners.iter().enumerate() {
        let hints = learner.scheduling_hints();
        let new_group = groups.len();
        let group = hints.cache_group_key.map_or(new_group, |key| *group_indices.entry(key).or_insert(new_group));
        if group == new_group {
            groups.push(Vec::new());
        }
        groups[group].push(index);
        subgroup_keys.push(hints.cache_subgroup_key);
    }
    let seconds: Vec<f64> = learners.iter().map(|learner| learner.needs(shape).seconds).collect();
    for group in &mut groups {
        group.sort_by(|&a, &b| subgroup_keys[a].cmp(&subgroup_keys[b]).then(seconds[b].total_cmp(&seconds[a])));
    }
    groups
}

/// The seconds that all of `learners` take on one training set of this `shape`, given the fits that they share.
pub(crate) fn estimate_shared_seconds(learners: &[&dyn Learner], shape: &Shape) -> f64 {
    /// The fraction of its time that a learner takes if it derives its model from another's fit.
    const DERIVED_FRACTION: f64 = 0.1;
    let mut max_seconds_by_group = IndexMap::new();
    let mut total_seconds = 0.0;
    for learner in learners {
        let seconds = learner.needs(shape).seconds;
        let hints = learner.scheduling_hints();
        if let Some(key) = hints.cache_group_key.filter(|_| hints.reuses_slowest_fit) {
            let max_seconds = max_seconds_by_group.entry((key, hints.cache_subgroup_key)).or_insert(0.0);
            *max_seconds = seconds.max(*max_seconds);
            total_seconds += DERIVED_FRACTION * seconds;
        } else {
            total_seconds += seconds;
        }
    }
    total_seconds + (1.0 - DERIVED_FRACTION) * max_seconds_by_group.values().sum::<f64>()
}

/// Rejects `data` if it has sample weights that `learner`, which the error calls `name`, would ignore.
pub(crate) fn validate_weight_support(learner: &dyn Learner, name: &str, data: &Dataset) -> Result<()> {
    if data.weights.is_none() || learner.abilities().weights {
        return Ok(());
    }
    let column = data.schema().weight_name().map(|name| format!(" in column `{name}`")).unwrap_or_default();
    Err(Error::new(format!("{name} cannot take sample weights, and the data set has them{column}")).with_help(
        "remove the learner, or move the column from `weight` to `drop`; a `command` whose program reads the weights \
         takes `weights: true`, and a Python estimator needs the argument `sample_weight` in its `fit`",
    ))
}

/// A classification algorithm with its hyperparameters. Only [`Learner::fit`] is required.
pub trait Learner: Send + Sync {
    /// Fits a model on the rows of `train`. All randomness comes from [`FitContext::stream`], and long
    /// loops call [`FitContext::check`].
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>>;

    /// Its capabilities.
    fn abilities(&self) -> Abilities {
        Abilities::default()
    }

    /// Estimates the time and memory of a fit on `shape.row_count` distinct rows.
    fn needs(&self, shape: &Shape) -> Needs {
        Needs { seconds: 1e-7 * shape.row_count as f64 * shape.cells_per_row, ..Needs::default() }
    }

    /// Estimates [`Model::memory`] after a fit on `shape.row_count` distinct rows. An ensemble requests it
    /// for each member that it keeps. It sizes the memory grant and never fails a fit.
    fn model_memory(&self, shape: &Shape) -> u64 {
        self.sub_learners().iter().map(|learner| learner.model_memory(shape)).max().unwrap_or(0)
    }

    /// The fits on inner folds that one fit makes for tuning, stacking, `calibrate` and `threshold`, which
    /// `foldwise check` reports.
    fn count_inner_fits(&self) -> usize {
        self.sub_learners().iter().map(|learner| learner.count_inner_fits()).fold(0, usize::saturating_add)
    }

    /// The learners that it wraps. The default implementations of the other optional methods, except
    /// `abilities`, `needs` and `merge_models`, delegate to them.
    fn sub_learners(&self) -> Vec<&dyn Learner> {
        Vec::new()
    }

    /// Whether it reads raw text, or needs it as numeric columns.
    fn text_input(&self) -> TextInput {
        TextInput::from_learners(&self.sub_learners())
    }

    /// Whether its labels come from a decision threshold, which a vote on its scores would discard.
    fn has_threshold(&self) -> bool {
        self.sub_learners().iter().any(|learner| learner.has_threshold())
    }

    /// Whether its scores are the softmax of an additive model, as in logistic regression. Calibration then maps their
    /// log odds, where scikit-learn maps `decision_function`.
    fn has_log_odds(&self) -> bool {
        let learners = self.sub_learners();
        !learners.is_empty() && learners.iter().all(|learner| learner.has_log_odds())
    }

    /// Rejects, before any fit, a data set that is incompatible with the hyperparameters.
    fn validate_dataset(&self, data: &Dataset) -> Result<()> {
        self.sub_learners().iter().try_for_each(|learner| learner.validate_dataset(data))
    }

    /// How its fits share work with those of other learners.
    fn scheduling_hints(&self) -> SchedulingHints {
        SchedulingHints::from_sub_learners(self.sub_learners().iter().map(|learner| learner.scheduling_hints()))
    }

    /// The files whose content determines its predictions. A change to one invalidates its stored fits.
    fn list_input_files(&self) -> Vec<PathBuf> {
        self.sub_learners().iter().flat_map(|learner| learner.list_input_files()).collect()
    }

    /// The version of each external package that it can use, by name. The manifest records them, and a change
    /// invalidates its stored fits.
    fn list_versions(&self) -> BTreeMap<String, String> {
        self.sub_learners().iter().flat_map(|learner| learner.list_versions()).collect()
    }

    /// Starts the processes that its fits will need, without waiting, so that they get ready while the data loads.
    fn start_processes(&self) {
        for learner in self.sub_learners() {
            learner.start_processes();
        }
    }

    /// One model for the soft vote of `members`, which this learner fitted on subsamples of one fold.
    /// With `None`, the ensemble averages their scores.
    fn merge_models(&self, _members: &[Arc<dyn Model>]) -> Option<Box<dyn Model>> {
        None
    }
}

/// A fitted classifier.
pub trait Model: Any + Send + Sync {
    /// Predicts the ascending `rows` of `data`, with a score for every class of the training data set.
    ///
    /// `data` is any data set with the training schema, which [`Dataset::encode_unlabeled`] creates and
    /// [`Dataset::validate_schema`] checks. Its `labels` are empty when foldwise evaluates the model.
    /// The result for a row depends on that row's features alone.
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions>;

    /// The labels of [`Model::predict`], for a caller that needs no scores.
    fn predict_labels(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Vec<u32>> {
        Ok(self.predict(data, rows, context)?.labels)
    }

    /// The feature columns on which its predictions can depend, in any order, or `None` for all. Permutation
    /// importance skips the others. It permutes every text column.
    fn list_used_columns(&self) -> Option<Vec<usize>> {
        None
    }

    /// This model, if it is linear. Permutation importance then takes linear time in the number of columns.
    fn as_additive(&self) -> Option<&dyn AdditiveModel> {
        None
    }

    /// The bytes that it holds, excluding the data set and what all models of one fold share. An ensemble
    /// subtracts them from its memory grant, and fails once its members exceed the grant.
    fn memory(&self) -> u64 {
        size_of_val(self) as u64
    }

    /// Its fitted structure, for `foldwise explain`; `train` is the view that it was fitted on.
    fn explain(&self, _train: &View) -> Option<Explanation> {
        None
    }

    /// Estimates the bytes of [`Model::explain`] and of its text, if they can far exceed [`Model::memory`].
    fn estimate_explanation_memory(&self, _data: &Dataset) -> u64 {
        0
    }

    /// The importance of each feature column. The values sum to 1, or are all 0.
    fn compute_importances(&self, _data: &Dataset) -> Option<Vec<f64>> {
        None
    }
}
