//! The corrected resampled t-test of Nadeau and Bengio, "Inference for the Generalization Error" (2003).
//!
//! Training sets overlap, so the scores of J splits are correlated. The variance of their mean is therefore estimated
//! as their sample variance times (1/J + test rows / training rows), instead of times 1/J.
//!
//! Forward-chaining splits are not exchangeable. They get the same intervals and tests with the variance of
//! [`long_run_variance`](super::long_run_variance), which makes this a Diebold-Mariano test.

use super::distribution::{compute_t_critical_value, compute_t_p_value};
use super::inference::{ConfidenceInterval, PairedTestResult, PointEstimate, Posterior, compute_test_statistic};
use super::long_run_variance::{count_frequencies, estimate_standard_error};
use super::ranks::subtract_with_tolerance;
use super::sample_size::SampleSize;
use crate::metrics::mean::compute_mean;

/// In a small sample, repeats give no more degrees of freedom than one 10-fold cross-validation has.
const MAX_REPEATED_DEGREES_OF_FREEDOM: f64 = 9.0;

/// The sample standard deviation (with n - 1 in the denominator); `None` for fewer than two values.
pub(crate) fn compute_standard_deviation(values: &[f64]) -> Option<f64> {
    // Shifting by the first value makes the result exactly 0 for equal values.
    let iter_offsets = || values.iter().map(|value| value - values[0]);
    let mean = compute_mean(iter_offsets()).filter(|_| values.len() > 1)?;
    let sum_of_squares: f64 = iter_offsets().map(|offset| (offset - mean) * (offset - mean)).sum();
    Some((sum_of_squares / (values.len() - 1) as f64).sqrt())
}

/// How the variance of a mean over splits is estimated.
#[derive(Clone, Copy, Debug)]
enum VarianceCorrection {
    NadeauBengio {
        test_over_train: f64,
        /// The J of the correction.
        independent_split_count: f64,
    },
    LongRun,
}

/// Confidence intervals and paired tests for a fixed number of splits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CorrectedTTest {
    split_count: usize,
    correction: VarianceCorrection,
    degrees_of_freedom: f64,
    critical_value: f64,
    sample_size: Option<SampleSize>,
}

impl CorrectedTTest {
    /// `None` if `split_count` is below 2. `test_over_train` is the ratio of test rows to training rows; 0 gives the
    /// uncorrected t-test.
    pub(crate) fn new(split_count: usize, test_over_train: f64) -> Option<Self> {
        let correction =
            VarianceCorrection::NadeauBengio { test_over_train, independent_split_count: split_count as f64 };
        (split_count > 1).then(|| Self::from_correction(split_count, correction, split_count - 1))
    }

    /// The test for the scores of `period_count` consecutive test periods, in time order; `None` for fewer than 2.
    pub(crate) fn for_periods(period_count: usize) -> Option<Self> {
        (period_count > 1)
            .then(|| Self::from_correction(period_count, VarianceCorrection::LongRun, count_frequencies(period_count)))
    }

    fn from_correction(split_count: usize, correction: VarianceCorrection, degrees_of_freedom: usize) -> Self {
        let degrees_of_freedom = degrees_of_freedom as f64;
        let critical_value = compute_t_critical_value(degrees_of_freedom);
        Self { split_count, correction, degrees_of_freedom, critical_value, sample_size: None }
    }

    /// The same test with the small-sample corrections for `sample_size`.
    #[must_use]
    pub(crate) fn with_sample_size(mut self, sample_size: Option<SampleSize>) -> Self {
        if sample_size.is_some_and(|size| size.is_small)
            && let VarianceCorrection::NadeauBengio { test_over_train, independent_split_count } = &mut self.correction
        {
            // Repeats test the same few rows again, so J is at most the number of test sets that could be disjoint.
            *independent_split_count = independent_split_count.min(1.0 + 1.0 / *test_over_train);
            let max_degrees_of_freedom = MAX_REPEATED_DEGREES_OF_FREEDOM.max(*independent_split_count - 1.0);
            self.degrees_of_freedom = self.degrees_of_freedom.min(max_degrees_of_freedom);
            self.critical_value = compute_t_critical_value(self.degrees_of_freedom);
        }
        Self { sample_size, ..self }
    }

    fn estimate_mean(&self, values: &[f64]) -> PointEstimate {
        assert_eq!(values.len(), self.split_count, "there must be one value for each split");
        let standard_error = match self.correction {
            VarianceCorrection::NadeauBengio { test_over_train, independent_split_count } => {
                let sd = compute_standard_deviation(values).unwrap_or_default();
                sd * (1.0 / independent_split_count + test_over_train).sqrt()
            }
            VarianceCorrection::LongRun => estimate_standard_error(values),
        };
        PointEstimate { value: compute_mean(values.iter().copied()).unwrap_or_default(), standard_error }
    }

    /// The confidence interval of the mean of `values`, which has one value per split.
    pub(crate) fn compute_interval(&self, values: &[f64]) -> ConfidenceInterval {
        let PointEstimate { value: mean, standard_error } = self.estimate_mean(values);
        let interval = ConfidenceInterval::from_half_width(mean, self.critical_value * standard_error);
        match self.sample_size {
            Some(size) if size.applies_to(standard_error) => size.widen_interval(interval, mean),
            _ => interval,
        }
    }

    /// Tests whether the mean of `first` minus `second` is 0. Each has one value per split.
    pub(crate) fn test_difference(&self, first: &[f64], second: &[f64]) -> PairedTestResult {
        let differences: Vec<f64> = first.iter().zip(second).map(|(&a, &b)| subtract_with_tolerance(a, b)).collect();
        let PointEstimate { value: difference, standard_error } = self.estimate_mean(&differences);
        let bound = self.sample_size.filter(|size| size.applies_to(standard_error));
        let standard_error = bound.map_or(standard_error, |size| libm::hypot(standard_error, size.min_standard_error));
        let p = compute_t_p_value(compute_test_statistic(difference, standard_error), self.degrees_of_freedom);
        PairedTestResult {
            difference,
            interval: ConfidenceInterval::from_half_width(difference, self.critical_value * standard_error),
            p: if bound.is_some() { p.max(f64::MIN_POSITIVE) } else { p },
            posterior: self.compute_posterior(&differences),
        }
    }

    /// The posterior of the Bayesian correlated t-test of Corani and Benavoli (2015), as published: without the
    /// small-sample corrections.
    fn compute_posterior(&self, differences: &[f64]) -> Posterior {
        let (correction, degrees_of_freedom) = match self.correction {
            VarianceCorrection::NadeauBengio { test_over_train, .. } => {
                let independent_split_count = self.split_count as f64;
                let correction = VarianceCorrection::NadeauBengio { test_over_train, independent_split_count };
                (correction, independent_split_count - 1.0)
            }
            VarianceCorrection::LongRun => (VarianceCorrection::LongRun, self.degrees_of_freedom),
        };
        let PointEstimate { value, standard_error } = Self { correction, ..*self }.estimate_mean(differences);
        Posterior { location: value, scale: standard_error, degrees_of_freedom: Some(degrees_of_freedom) }
    }
}
