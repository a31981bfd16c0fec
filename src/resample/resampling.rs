//! A validated method for generating splits.

use super::method::{BootstrapEstimator, ResamplingMethod};
use crate::data::dataset::Dataset;
use crate::data::timeline::{Gap, Timeline};
use crate::error::{Error, Result};
use crate::numeric::range::{Count, Number};

pub(crate) const DEFAULT_FOLD_COUNT: usize = 10;
pub(crate) const DEFAULT_TIME_SERIES_FOLD_COUNT: usize = 5;
pub(crate) const FOLDS_RANGE: Count = Count::from(2);
/// The range of the number of repeats, and of bootstrap samples.
pub(crate) const REPEATS_RANGE: Count = Count(1, 100_000);
pub(crate) const TEST_FRACTION_RANGE: Number = Number::ProperFraction;

/// How a data set is split into training and test rows. The default is stratified 10-fold cross-validation.
///
/// Every method keeps the rows of a group on one side of each split.
///
/// ```
/// use foldwise::resample::Resampling;
///
/// let five_by_two = Resampling::k_fold(2)?.with_repeats(5)?;
/// assert!(Resampling::holdout(1.5).is_err());
/// # Ok::<(), foldwise::error::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resampling(ResamplingMethod);

impl Default for Resampling {
    fn default() -> Self {
        Self(ResamplingMethod::Cv { folds: DEFAULT_FOLD_COUNT, repeats: 1, stratify: true })
    }
}

impl Resampling {
    /// Stratified k-fold cross-validation. Fails if `folds` is less than 2.
    pub fn k_fold(folds: usize) -> Result<Self> {
        Self::from_method(ResamplingMethod::Cv { folds, repeats: 1, stratify: true })
    }

    /// One stratified random split. Fails unless `test_fraction` is strictly between 0 and 1.
    pub fn holdout(test_fraction: f64) -> Result<Self> {
        Self::from_method(ResamplingMethod::Holdout { test_fraction, repeats: 1, stratify: true })
    }

    /// Leave-one-out cross-validation, or leave-one-group-out if the data set has groups.
    pub fn leave_one_out() -> Self {
        Self(ResamplingMethod::Loo)
    }

    /// Bootstrap samples, each tested on its out-of-bag rows. Fails unless `samples` is from 1 to 100,000.
    pub fn bootstrap(samples: usize, estimator: BootstrapEstimator) -> Result<Self> {
        Self::from_method(ResamplingMethod::Bootstrap { samples, estimator })
    }

    /// Forward chaining over the times of the data set, or else over its row order. Fails if `folds` is less than 2.
    pub fn time_series(folds: usize, gap: Gap) -> Result<Self> {
        Self::from_method(ResamplingMethod::TimeSeries { folds, gap })
    }

    /// Repeats k-fold cross-validation or a holdout split with independent shuffles.
    /// Fails for another method, or unless `count` is from 1 to 100,000.
    pub fn with_repeats(mut self, count: usize) -> Result<Self> {
        let (ResamplingMethod::Cv { repeats, .. } | ResamplingMethod::Holdout { repeats, .. }) = &mut self.0 else {
            return Err(Error::invalid_parameter("repeats", "`repeats` applies only to k-fold and holdout resampling"));
        };
        *repeats = count;
        Self::from_method(self.0)
    }

    /// Ignores the classes when rows are assigned. Leave-one-out and the bootstrap are never stratified.
    #[must_use]
    pub fn without_stratification(mut self) -> Self {
        if let ResamplingMethod::Cv { stratify, .. } | ResamplingMethod::Holdout { stratify, .. } = &mut self.0 {
            *stratify = false;
        }
        self
    }

    /// Validates the parameters of `method`, which must be one that generates splits.
    pub(crate) fn from_method(method: ResamplingMethod) -> Result<Self> {
        match method {
            ResamplingMethod::Cv { folds, repeats, .. } => {
                FOLDS_RANGE.validate("folds", folds)?;
                REPEATS_RANGE.validate("repeats", repeats)?;
            }
            ResamplingMethod::Holdout { test_fraction, repeats, .. } => {
                TEST_FRACTION_RANGE.validate("test_fraction", test_fraction)?;
                REPEATS_RANGE.validate("repeats", repeats)?;
            }
            ResamplingMethod::Bootstrap { samples, .. } => {
                REPEATS_RANGE.validate("samples", samples)?;
            }
            ResamplingMethod::TimeSeries { folds, .. } => {
                FOLDS_RANGE.validate("folds", folds)?;
            }
            ResamplingMethod::Loo => {}
            ResamplingMethod::Given | ResamplingMethod::TestFile => {
                return Err(Error::invalid_parameter("method", "predefined splits cannot be generated"));
            }
        }
        Ok(Self(method))
    }

    pub(crate) fn method(self) -> ResamplingMethod {
        self.0
    }
}

/// Gives `data` the timeline that `method` implies, so that inner splits follow the outer ones. Returns a warning if
/// that adds or removes a timeline.
pub(crate) fn align_timeline(data: &mut Dataset, method: ResamplingMethod) -> Option<String> {
    if let ResamplingMethod::TimeSeries { gap, .. } = method {
        let row_count = data.row_count();
        let has_times = data.timeline.is_some();
        data.timeline.get_or_insert_with(|| Timeline::from_row_order(row_count)).gap = gap;
        let warning = "there is no `time` column, so `time_series` takes the rows in file order, earliest first";
        return (!has_times).then(|| warning.to_owned());
    }
    let warning = "the resampling method ignores `time` and trains on rows later than the test rows, so the scores \
                   do not describe future rows; `method: time_series` does";
    data.timeline.take_if(|_| method.ignores_time()).map(|_| warning.to_owned())
}
