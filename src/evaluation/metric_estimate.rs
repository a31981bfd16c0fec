//! The estimate of one metric for one learner on one data set.

use crate::metrics::mean::compute_mean;
use crate::stats::corrected_t_test::compute_standard_deviation;
use crate::stats::inference::ConfidenceInterval;

/// One value for each split, with their mean and standard deviation.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct FoldValues {
    /// The values in the order of the splits; `None` where the value is undefined or the fit failed.
    pub values: Vec<Option<f64>>,
    /// The mean of the defined values.
    pub mean: Option<f64>,
    /// The sample standard deviation of the defined values, if there are at least two.
    pub sd: Option<f64>,
    /// The number of defined values.
    pub defined_count: usize,
}

impl FromIterator<Option<f64>> for FoldValues {
    fn from_iter<I: IntoIterator<Item = Option<f64>>>(values: I) -> Self {
        let values: Vec<Option<f64>> = values.into_iter().collect();
        let defined_values: Vec<f64> = values.iter().flatten().copied().collect();
        Self {
            values,
            mean: compute_mean(defined_values.iter().copied()),
            sd: compute_standard_deviation(&defined_values),
            defined_count: defined_values.len(),
        }
    }
}

/// The estimate of one metric for one learner on one data set.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MetricEstimate {
    /// The point estimate, which is the value that tables show.
    pub estimate: Option<f64>,
    /// How `estimate` was computed from the folds, or why it is `None`.
    pub aggregation: Aggregation,
    /// The values on the test folds.
    pub folds: FoldValues,
    /// The value on all folds of a repeat together, averaged over repeats. `None` for a ranking metric.
    pub pooled: Option<f64>,
    /// The confidence interval of the mean over folds, if the resampling design supports one. Like `folds.sd`, it
    /// describes `estimate` only if [`Aggregation::is_mean`].
    pub interval: Option<ConfidenceInterval>,
    /// The values on the training rows, if the spec sets `training_scores`.
    pub training: Option<FoldValues>,
}

/// How an estimate is computed from the folds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aggregation {
    /// The mean over folds.
    Mean,
    /// The value on all folds of a repeat together, averaged over repeats.
    Pooled(PoolingReason),
    /// The mean over bootstrap samples of the value on their out-of-bag rows.
    OutOfBag,
    /// Efron's .632 estimator.
    B632,
    /// Efron and Tibshirani's .632+ estimator.
    B632Plus,
    /// There is no estimate.
    Undefined(UndefinedReason),
}

/// Why an estimate is pooled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PoolingReason {
    /// The spec sets `aggregate: pooled`.
    Requested,
    /// The resampling method is leave-one-out.
    LeaveOneOut,
    /// At least one fold lacks a class.
    MissingClass,
    /// The metric is the calibration error, which is biased upwards on few rows.
    SmallSampleBias,
}

/// Why there is no estimate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UndefinedReason {
    /// A fit failed.
    Failed,
    /// The metric is a ranking metric, and the resampling method is leave-one-out.
    LeaveOneOut,
    /// The learner predicts only labels.
    NoScores,
    /// The learner predicts decision scores, and the metric requires probabilities.
    NoProbabilities,
    /// No fold has the classes that the metric requires.
    MissingClass,
    /// The metric is NPV, and no row is predicted negative.
    NoNegativePredictions,
}

impl Aggregation {
    /// Whether the estimate is the mean of the per-fold values.
    pub(crate) fn is_mean(self) -> bool {
        matches!(self, Self::Mean | Self::OutOfBag)
    }
}
