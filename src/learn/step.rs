//! The two traits that a preprocessing step implements.

use super::context::{FitContext, FitResult};
use super::learner::Needs;
use super::scheduling::{GroupKey, Precomputation};
use super::view::View;
use crate::data::dataset::{Dataset, Shape};
use crate::data::sample::Sample;
use crate::error::Result;
use std::sync::Arc;

/// A preprocessing step with its hyperparameters. Only [`Step::fit`] is required.
pub trait Step: Send + Sync {
    /// Fits the step on the rows of `train`. All randomness comes from [`FitContext::stream`].
    ///
    /// `train` is its own preprocessing sample, so [`View::fold_cache`] may hold anything that depends on its rows,
    /// counts and weights. Other rows of [`View::data`] have unspecified values.
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<FittedStep>;

    /// Whether it reads labels. If so, an ensemble after it has no valid out-of-bag estimate, and if it also has a
    /// [`Transform`], it is fitted again in each [inner fold](View::select_inner_fold) of the learner.
    fn uses_labels(&self) -> bool {
        true
    }

    /// Whether it only changes the counts of the training rows, so that the data set and its cache stay in use.
    fn keeps_dataset(&self) -> bool {
        false
    }

    /// Whether it reads [`Dataset::text_columns`]. If so, its pipeline does not start with the default `tfidf`.
    fn reads_text(&self) -> bool {
        false
    }

    /// The work to do once for each data set, if this is the first step that changes the data set.
    fn precomputation(&self) -> Option<Precomputation> {
        None
    }

    /// Estimates the shape of the training rows after this step.
    fn estimate_output_shape(&self, shape: &Shape) -> Shape {
        *shape
    }

    /// Estimates the time and the working memory of a fit, which excludes the data set that it yields.
    fn needs(&self, shape: &Shape) -> Needs {
        Needs { seconds: 1e-8 * shape.row_count as f64 * shape.cells_per_row, ..Needs::default() }
    }

    /// Estimates [`Transform::memory`].
    fn estimate_transform_memory(&self, shape: &Shape) -> u64 {
        64 * shape.column_count as u64
    }

    /// Rejects, before any fit, a data set that is incompatible with the hyperparameters. It is not called if an
    /// earlier step changes the data set.
    fn validate_dataset(&self, _data: &Dataset) -> Result<()> {
        Ok(())
    }

    /// Steps with equal keys are fitted consecutively on one view, so that they share [`View::fold_cache`] even
    /// though their hyperparameters differ.
    fn cache_group_key(&self) -> Option<GroupKey> {
        None
    }
}

/// A fitted mapping from feature columns to other feature columns.
pub trait Transform: Send + Sync {
    /// A data set with the rows of `data` and the new columns, which must be the same in every call.
    ///
    /// `data` is any unlabeled data set with the training schema. Only the ascending `rows` are read from the result,
    /// and the values of a row depend on that row alone.
    fn transform(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Dataset>;

    /// The bytes that it holds.
    fn memory(&self) -> u64 {
        size_of_val(self) as u64
    }

    /// For each output column, the input column that it derives from, if there is exactly one. An ensemble of
    /// pipelines needs it to compute feature importances.
    fn list_source_columns(&self) -> Option<Vec<usize>> {
        None
    }

    /// If it is a feature selection, the input columns that it keeps, best first. They are stored with the fit.
    fn selected_columns(&self) -> Option<&[usize]> {
        None
    }
}

/// The result of [`Step::fit`].
pub struct FittedStep {
    pub(crate) transform: Option<Arc<dyn Transform>>,
    pub(crate) training_data: Option<Dataset>,
    pub(crate) sample: Option<Sample>,
}

impl FittedStep {
    /// A step that applies `transform` to the training rows, and to every row that is predicted.
    pub fn from_transform(transform: impl Transform + 'static) -> Self {
        Self { transform: Some(Arc::new(transform)), training_data: None, sample: None }
    }

    /// A step that acts in fitting only: it replaces the training rows by `sample`, a multiset of them.
    pub fn from_sample(sample: Sample) -> Self {
        Self { transform: None, training_data: None, sample: Some(sample) }
    }

    /// Takes the training rows from `data` instead of transforming them, as cross-fitting requires. `data` must be
    /// derived from [`View::data`], so that it has the same rows, labels and groups.
    #[must_use]
    pub fn with_training_data(self, data: Dataset) -> Self {
        Self { training_data: Some(data), ..self }
    }
}
