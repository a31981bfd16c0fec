//! The rows that a learner is fitted on.

use super::context::{FitContext, FitError, FitResult};
use super::fit_cache::FitCache;
use crate::data::class_counts::sum_counts_by_class;
use crate::data::dataset::{Dataset, Shape};
use crate::data::sample::Sample;
use crate::random::Stream;
use crate::resample::inner::create_inner_folds;
use std::sync::Arc;

/// The steps that yielded a view's data set, of which at least one computed its columns from the labels.
pub(crate) trait RefittableSteps: Send + Sync {
    /// Fits the steps again on the rows of `fold` alone. The result also has valid values in the ascending `test_rows`.
    fn refit_steps(&self, fold: &View, test_rows: &[u32], context: &FitContext) -> FitResult<View>;
}

/// Row indices of a data set with their counts and weights: a fold, a bootstrap sample or a boosting round.
/// It does not copy the data, so cloning is cheap.
///
/// A view also has a *preprocessing sample*, the rows on which scaling, imputation and encoding are fitted. That
/// is the view's own sample, except for the members of an ensemble, which keep the ensemble's.
#[derive(Clone)]
pub struct View {
    data: Arc<Dataset>,
    unlabeled_data: Arc<Dataset>,
    sample: Arc<Sample>,
    weights: Option<Arc<[f64]>>,
    /// Whether `weights` differ from those of the data set.
    is_reweighted: bool,
    preprocessing_sample: Arc<Sample>,
    fold_cache: Arc<FitCache>,
    dataset_cache: Arc<FitCache>,
    follows_supervised_step: bool,
    is_within_inner_fold: bool,
    refittable_steps: Option<Arc<dyn RefittableSteps>>,
}

impl View {
    /// A view with every row of `data` once, and with its sample weights.
    pub fn from_dataset(data: Arc<Dataset>) -> Self {
        let sample = Arc::new(Sample::from_rows((0..data.row_count() as u32).collect()));
        Self {
            unlabeled_data: Arc::new(data.without_labels()),
            weights: data.weights.as_deref().map(Arc::from),
            is_reweighted: false,
            data,
            preprocessing_sample: sample.clone(),
            sample,
            fold_cache: Arc::default(),
            dataset_cache: Arc::default(),
            follows_supervised_step: false,
            is_within_inner_fold: false,
            refittable_steps: None,
        }
    }

    /// A subset of this view's rows as a training fold, outer or inner, with its own preprocessing and fold cache.
    #[must_use]
    pub fn select_fold(&self, sample: Sample) -> Self {
        let subsample = self.select_subsample(sample);
        Self { preprocessing_sample: subsample.sample.clone(), fold_cache: Arc::default(), ..subsample }
    }

    /// [`create_inner_folds`] for `purpose`, which has no meaningful result without held-out rows.
    ///
    /// There may be no fold only where that cannot decide a prediction alone: for rows of one class, within another
    /// inner fold, and for a member of an ensemble that drew a single group.
    pub(crate) fn require_inner_folds(
        &self,
        fold_count: usize,
        stream: Stream,
        purpose: &str,
    ) -> FitResult<Vec<(Sample, Sample)>> {
        let folds = create_inner_folds(self.data(), self.sample(), fold_count, stream);
        let count_classes = || self.find_present_classes().into_iter().filter(|&is_present| is_present).count();
        if !folds.is_empty() || self.is_within_inner_fold || count_classes() < 2 {
            return Ok(folds);
        }
        let cause = match self.data().timeline {
            Some(_) => {
                "no forward split of the training rows has two classes before its test rows; lower `gap` or `folds`"
            }
            None if self.is_preprocessing_sample() => {
                "the training rows are a single group; add groups, or set `group: none`"
            }
            None => return Ok(folds),
        };
        Err(FitError::Other(format!("{purpose} needs an inner fold, and {cause}")))
    }

    /// [`View::select_fold`] for a cross-validation within this view, whose model will be scored on the rows of `test`.
    ///
    /// If an earlier step such as `select_features` computed the columns from the labels, it is fitted again without
    /// those rows. The fold then has a data set with other columns, from which the rows of `test` must be predicted.
    ///
    /// # Errors
    ///
    /// If such a step fails.
    pub fn select_inner_fold(&self, train: Sample, test: &Sample, context: &FitContext) -> FitResult<Self> {
        Self { is_within_inner_fold: true, ..self.select_fold(train) }.refit_earlier_steps(&test.rows, context)
    }

    /// Whether each [inner fold](View::select_inner_fold) has a data set of its own.
    pub(crate) fn refits_inner_folds(&self) -> bool {
        self.refittable_steps.is_some()
    }

    /// This fold, with the steps that [`View::select_inner_fold`] describes fitted on its rows alone.
    pub(crate) fn refit_earlier_steps(self, test_rows: &[u32], context: &FitContext) -> FitResult<Self> {
        match &self.refittable_steps {
            Some(steps) => steps.refit_steps(&self, test_rows, context),
            None => Ok(self),
        }
    }

    #[must_use]
    pub(crate) fn with_refittable_steps(self, steps: Arc<dyn RefittableSteps>) -> Self {
        Self { refittable_steps: Some(steps), ..self }
    }

    /// A fold of this data set with the rows, counts and weights of the disjoint `views` of related data sets. The
    /// synthetic rows that this data set lacks are omitted.
    #[must_use]
    pub(crate) fn select_rows_of(&self, views: &[&Self]) -> Self {
        let mut entries = Vec::new();
        for view in views {
            let weights = (0..).map(|index| view.weights().map_or(1.0, |weights| weights[index]));
            entries.extend(
                view.sample.iter().zip(weights).filter(|&((row, _), _)| (row as usize) < self.data.row_count()),
            );
        }
        entries.sort_by_key(|&((row, _), _)| row);
        let is_weighted = views.iter().any(|view| view.weights.is_some());
        let sample = Arc::new(Sample::from_counts(entries.iter().map(|&(row_and_count, _)| row_and_count)));
        Self {
            weights: is_weighted.then(|| entries.iter().map(|&(_, weight)| weight).collect()),
            is_reweighted: views.iter().any(|view| view.is_reweighted),
            is_within_inner_fold: views.iter().any(|view| view.is_within_inner_fold),
            preprocessing_sample: sample.clone(),
            sample,
            fold_cache: Arc::default(),
            ..self.clone()
        }
    }

    /// A subset of this view's rows with the same preprocessing, as for an ensemble member. Rows keep their weights.
    #[must_use]
    pub fn select_subsample(&self, sample: Sample) -> Self {
        let weights = self.weights.as_ref().map(|weights| {
            let mut weighted_rows = self.row_indices().iter().zip(weights.iter());
            let find_weight = |row| weighted_rows.find(|(other, _)| *other == row).map_or(1.0, |(_, &weight)| weight);
            sample.rows.iter().map(find_weight).collect()
        });
        Self { sample: Arc::new(sample), weights, ..self.clone() }
    }

    /// The same rows and preprocessing, where each copy of the `i`th row has the weight `weights[i]`. These
    /// replace [`View::weights`], so they should be derived from them.
    #[must_use]
    pub fn with_weights(&self, weights: impl Into<Arc<[f64]>>) -> Self {
        let weights = weights.into();
        assert_eq!(weights.len(), self.row_indices().len(), "one weight per distinct row");
        Self { weights: Some(weights), is_reweighted: true, ..self.clone() }
    }

    /// The output of a step: a training fold with an empty fold cache. `None` keeps this view's `data`, with its
    /// cache, or its `sample`. Rows keep their weights, and a new synthetic row gets that of its origin.
    pub(crate) fn derive_fold(&self, data: Option<Dataset>, sample: Option<Sample>, is_supervised: bool) -> Self {
        let mut view = self.clone();
        if let Some(data) = data {
            view.unlabeled_data = Arc::new(data.without_labels());
            view.data = Arc::new(data);
            view.dataset_cache = Arc::default();
        }
        if let Some(sample) = sample {
            view.weights = self.weights.as_ref().map(|weights| {
                let find_index = |row: u32| self.row_indices().binary_search(&row);
                let find_source = |row: u32| find_index(row).or_else(|_| find_index(view.data.get_parents(row).origin));
                sample.rows.iter().map(|&row| find_source(row).map_or(1.0, |index| weights[index])).collect()
            });
            view.sample = Arc::new(sample);
        }
        view.preprocessing_sample = view.sample.clone();
        view.fold_cache = Arc::default();
        view.follows_supervised_step |= is_supervised;
        view
    }

    /// Every row of the data set once and unweighted, with this view's data set cache.
    pub(crate) fn select_all_rows(&self) -> Self {
        Self { weights: None, is_reweighted: false, ..self.clone() }
            .select_fold(Sample::from_rows(self.data.list_rows()))
    }

    /// Whether a step has read the labels of all these rows, so that no subset of them is held out any more.
    pub(crate) fn follows_supervised_step(&self) -> bool {
        self.follows_supervised_step
    }

    /// The whole data set. A learner may read only the labels of [`View::row_indices`].
    pub fn data(&self) -> &Arc<Dataset> {
        &self.data
    }

    /// The whole data set without its labels, which is what a model is given to predict.
    pub fn unlabeled_data(&self) -> &Dataset {
        &self.unlabeled_data
    }

    /// The rows with their counts.
    pub fn sample(&self) -> &Arc<Sample> {
        &self.sample
    }

    /// The distinct rows, ascending.
    pub fn row_indices(&self) -> &[u32] {
        &self.sample.rows
    }

    /// The class of the `index`th row.
    #[inline]
    pub fn label_at(&self, index: usize) -> usize {
        self.data.labels[self.sample.rows[index] as usize] as usize
    }

    /// The weight of one copy of each row, if the data set or a boosting round weights the rows.
    pub fn weights(&self) -> Option<&[f64]> {
        self.weights.as_deref()
    }

    /// The total weight of all copies of the `index`th row.
    #[inline]
    pub fn weight(&self, index: usize) -> f64 {
        f64::from(self.sample.counts[index]) * self.weights.as_ref().map_or(1.0, |weights| weights[index])
    }

    /// The total weight of each class of the data set.
    pub fn sum_weights_by_class(&self) -> Vec<f64> {
        if self.weights.is_none() {
            let labels = &self.data.labels[..];
            let rows = self.sample.iter().map(|(row, count)| (labels[row as usize], count));
            return sum_counts_by_class(self.data.classes.len(), rows).into_iter().map(|count| count as f64).collect();
        }
        let mut totals = vec![0.0; self.data.classes.len()];
        for index in 0..self.row_indices().len() {
            totals[self.label_at(index)] += self.weight(index);
        }
        totals
    }

    /// Whether each class of the data set has a positive total weight.
    pub(crate) fn find_present_classes(&self) -> Vec<bool> {
        self.sum_weights_by_class().iter().map(|&total| total > 0.0).collect()
    }

    /// The shape of the data set, with this view's count of distinct rows.
    pub fn compute_shape(&self) -> Shape {
        self.data.compute_shape().with_row_count(self.row_indices().len())
    }

    /// The rows on which preprocessing is fitted; a superset of [`View::row_indices`].
    pub fn preprocessing_sample(&self) -> &Arc<Sample> {
        &self.preprocessing_sample
    }

    /// Whether this view is exactly its preprocessing sample with the weights of the data set, so that models fitted
    /// on it may be cached.
    pub(crate) fn is_preprocessing_sample(&self) -> bool {
        Arc::ptr_eq(&self.sample, &self.preprocessing_sample) && !self.is_reweighted
    }

    /// The cache of values that depend only on the preprocessing sample, such as encoded features or a kernel matrix.
    pub fn fold_cache(&self) -> &FitCache {
        &self.fold_cache
    }

    /// The cache of values that depend only on the data set, such as the ranks of its columns.
    pub fn dataset_cache(&self) -> &FitCache {
        &self.dataset_cache
    }
}
