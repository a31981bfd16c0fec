//! The lower bound that the number of test rows puts on the standard error of a metric.
//!
//! A variance that is estimated from a few rows of a class is often far too small: folds with one positive row each
//! have equal scores whenever the learner misclassifies all of those rows. As in the adjusted Wald intervals of Agresti
//! and Caffo (2000), the correction allows for one additional row with the opposite outcome.

use super::distribution::NORMAL_CRITICAL_VALUE;
use super::inference::ConfidenceInterval;

/// A standard error below this is rounding error: the values are equal.
pub(super) const ZERO_ERROR_TOLERANCE: f64 = 1e-12;

/// The effective number of test rows for one metric on one data set.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SampleSize {
    /// The lower bound of the standard error: the change in the metric that one row can cause.
    pub min_standard_error: f64,
    /// Set if the metric can be treated as a binomial proportion.
    pub proportion: Option<Proportion>,
    /// Whether the sample is small or imbalanced. If not, the bound applies only where the observed variance is 0.
    pub is_small: bool,
}

/// A metric that is treated as a proportion of `row_count` rows, scaled to `low..=high`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Proportion {
    /// The metric's minimum.
    pub low: f64,
    /// The metric's maximum.
    pub high: f64,
    /// The number of binomial trials.
    pub row_count: f64,
}

impl Proportion {
    /// The Wilson score interval around `value`.
    pub(super) fn compute_wilson_interval(self, value: f64) -> ConfidenceInterval {
        let width = self.high - self.low;
        let successes = (self.row_count * (value - self.low) / width).clamp(0.0, self.row_count);
        let bounds = compute_wilson_bounds(successes, self.row_count);
        // Rounding must not put a value at either end of the range outside its interval.
        ConfidenceInterval {
            low: value.min(self.low + width * bounds.low),
            high: value.max(self.low + width * bounds.high),
        }
    }
}

/// The score interval of Wilson (1927) for a binomial proportion. The counts need not be integers.
pub(super) fn compute_wilson_bounds(successes: f64, trials: f64) -> ConfidenceInterval {
    let z_squared = NORMAL_CRITICAL_VALUE * NORMAL_CRITICAL_VALUE;
    let half_width = NORMAL_CRITICAL_VALUE * (successes * (trials - successes) / trials + z_squared / 4.0).sqrt();
    let denominator = trials + z_squared;
    ConfidenceInterval::from_half_width((successes + z_squared / 2.0) / denominator, half_width / denominator)
}

impl SampleSize {
    /// Whether the lower bound applies to the estimated `standard_error`.
    pub(super) fn applies_to(&self, standard_error: f64) -> bool {
        self.is_small || standard_error < ZERO_ERROR_TOLERANCE
    }

    /// Extends the `interval` around `value` to include the one that the sample size implies.
    pub(super) fn widen_interval(&self, interval: ConfidenceInterval, value: f64) -> ConfidenceInterval {
        interval.extend_to_include(match self.proportion {
            Some(proportion) => proportion.compute_wilson_interval(value),
            None => ConfidenceInterval::from_half_width(value, NORMAL_CRITICAL_VALUE * self.min_standard_error),
        })
    }
}
