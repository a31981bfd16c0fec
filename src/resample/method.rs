//! Resampling methods with their parameters, and the properties of a design that statistical tests depend on.

use crate::data::timeline::Gap;

/// How the errors of bootstrap samples are combined into one estimate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BootstrapEstimator {
    /// The mean over the out-of-bag rows.
    Oob,
    /// The .632 estimator (Efron, 1983).
    B632,
    /// The .632+ estimator (Efron and Tibshirani, 1997).
    B632Plus,
}

/// A resampling method with its parameters, named as in the `resampling` key.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ResamplingMethod {
    /// Repeated k-fold cross-validation.
    Cv {
        /// The number of folds in each repeat.
        folds: usize,
        /// The number of independent partitions into folds.
        repeats: usize,
        /// Whether each fold preserves the class proportions.
        stratify: bool,
    },
    /// Repeated random splits into a training and a test set.
    Holdout {
        /// The fraction of the rows in the test set.
        test_fraction: f64,
        /// The number of independent splits.
        repeats: usize,
        /// Whether both sets preserve the class proportions.
        stratify: bool,
    },
    /// Leave-one-out cross-validation, or leave-one-group-out if the data set has groups.
    Loo,
    /// Training on a sample with replacement, and testing on the out-of-bag rows.
    Bootstrap {
        /// The number of bootstrap samples.
        samples: usize,
        /// How accuracy and error are estimated.
        estimator: BootstrapEstimator,
    },
    /// Forward chaining: each fold tests one period, and trains on everything before it.
    TimeSeries {
        /// The number of test periods.
        folds: usize,
        /// What is left out between the training rows and the test period.
        gap: Gap,
    },
    /// Predefined splits, from a file or from OpenML.
    Given,
    /// The single split of a data set with a `test:` file.
    TestFile,
}

impl ResamplingMethod {
    /// The number of repeats, and of folds in each, that are generated for `unit_count` rows or groups.
    pub(crate) fn count_repeats_and_folds(self, unit_count: usize) -> (usize, usize) {
        match self {
            Self::Cv { folds, repeats, .. } => (repeats, folds),
            Self::Holdout { repeats, .. } | Self::Bootstrap { samples: repeats, .. } => (repeats, 1),
            Self::TimeSeries { folds, .. } => (1, folds),
            Self::Loo => (1, unit_count),
            Self::Given | Self::TestFile => (0, 0),
        }
    }

    /// Whether rows are assigned to splits regardless of their time.
    pub(crate) fn ignores_time(self) -> bool {
        matches!(self, Self::Cv { .. } | Self::Holdout { .. } | Self::Loo | Self::Bootstrap { .. })
    }

    /// Whether the estimate needs the training error of a fit on all rows.
    pub(crate) fn needs_training_error(self) -> bool {
        matches!(self, Self::Bootstrap { estimator: BootstrapEstimator::B632 | BootstrapEstimator::B632Plus, .. })
    }
}

/// How the splits of a data set with a timeline relate to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimeOrder {
    /// Each test set is later than its training rows, and than the test set of the previous split.
    Forward,
    /// Predefined splits that are not in that order.
    Unordered,
}

/// The properties of a data set's splits that decide which estimates and tests are valid.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ResamplingDesign {
    /// The method with its parameters.
    pub method: ResamplingMethod,
    /// The total number of splits.
    pub splits: usize,
    /// The ratio of test rows to training rows, over all splits.
    pub test_over_train: f64,
    /// Whether a training set may contain a row more than once.
    pub with_replacement: bool,
    /// Whether a declared or detected column defines groups.
    pub grouped: bool,
    /// Set if the data set has a timeline, so that its rows are not exchangeable.
    pub time_order: Option<TimeOrder>,
}

impl ResamplingDesign {
    /// The approximate number of test predictions that a learner makes over all splits of `row_count` rows.
    pub(crate) fn count_predictions(&self, row_count: usize) -> f64 {
        let prediction_count = self.splits as f64 * row_count as f64;
        match self.time_order {
            Some(TimeOrder::Forward) if self.splits > 1 => prediction_count / (self.splits + 1) as f64,
            _ => prediction_count * self.test_over_train / (1.0 + self.test_over_train),
        }
    }
}
