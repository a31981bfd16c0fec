//! Confidence intervals and paired tests from bootstrap standard errors.

use super::effective_size::{EffectiveSize, PowerSums};
use super::plan::RESAMPLE_COUNT;
use crate::metrics::metric::{Metric, Requirement};
use crate::stats::corrected_t_test::compute_standard_deviation;
use crate::stats::distribution::{NORMAL_CRITICAL_VALUE, compute_t_critical_value, compute_t_p_value};
use crate::stats::inference::{ConfidenceInterval, PairedTestResult, Posterior};
use crate::stats::ranks::subtract_with_tolerance;
use crate::stats::sample_size::{Proportion, ZERO_ERROR_TOLERANCE};
use std::ops::RangeInclusive;

/// One learner's score by one metric on a test set, with its replicates.
#[derive(Clone, Debug)]
pub(crate) struct BootstrapEstimate {
    pub(super) metric: Metric,
    pub(super) range: RangeInclusive<f64>,
    pub(super) value: f64,
    /// The score on each resample and then on each jackknife sample; NaN where it is undefined.
    pub(super) replicates: Vec<f64>,
    pub(super) size: EffectiveSize,
    /// How far `value` may be biased upwards.
    pub(super) max_bias: f64,
}

/// A standard error with its degrees of freedom.
struct StandardError {
    /// The standard deviation of the resamples.
    deviation: f64,
    value: f64,
    degrees_of_freedom: f64,
}

impl StandardError {
    /// The standard error of the statistic `value`, given its `replicates`. It is exactly 0 if they do not vary.
    fn from_replicates(value: f64, replicates: &[f64], size: EffectiveSize) -> Self {
        let (resamples, jackknife_samples) = replicates.split_at(RESAMPLE_COUNT);
        let list_defined = |values: &[f64]| values.iter().copied().filter(|value| !value.is_nan()).collect::<Vec<_>>();
        let block_count = jackknife_samples.len() as f64;
        let mean_count = size.mean_count.clamp(2.0, block_count);
        // `variance_count` holds if the rows of a unit are perfectly correlated, and is too low otherwise.
        let design_freedom = ((mean_count * size.variance_count).sqrt().min(block_count) - 1.0).max(1.0);
        let deviation = compute_standard_deviation(&list_defined(resamples)).unwrap_or_default();
        if deviation < ZERO_ERROR_TOLERANCE {
            return Self { deviation, value: 0.0, degrees_of_freedom: design_freedom };
        }
        // Satterthwaite's degrees of freedom of a sum of squared influences are few if a few blocks dominate it.
        let PowerSums { squares, fourth_powers } =
            list_defined(jackknife_samples).into_iter().map(|replicate| replicate - value).collect();
        let observed_freedom = 2.0 / (fourth_powers / (squares * squares) - 1.0 / block_count).max(0.0);
        Self {
            deviation,
            // The bootstrap's variance has n in its denominator, where an unbiased one has n - 1.
            value: deviation * (mean_count / (mean_count - 1.0)).sqrt(),
            degrees_of_freedom: design_freedom.min(observed_freedom),
        }
    }

    fn compute_half_width(&self) -> f64 {
        compute_t_critical_value(self.degrees_of_freedom) * self.value
    }
}

impl BootstrapEstimate {
    /// The confidence interval of the score.
    ///
    /// A score near an end of its range has a variance that shrinks towards that end, and its sample may lack the rare
    /// units that would move it away. So only the bound away from that end needs Student's quantile.
    pub(crate) fn compute_interval(&self) -> ConfidenceInterval {
        let error = StandardError::from_replicates(self.value, &self.replicates, self.size);
        let (min, max) = self.range.clone().into_inner();
        let distance = (self.value - min).min(max - self.value);
        if error.value == 0.0 || distance < ZERO_ERROR_TOLERANCE {
            return self.compute_interval_without_variance();
        }
        let narrow = self.transform_interval(NORMAL_CRITICAL_VALUE * error.value);
        let wide = self.transform_interval(error.compute_half_width());
        let allowance = self.compute_allowance(error.deviation / distance);
        let (low, high) = match self.value - min <= max - self.value {
            true => (narrow.low, wide.high + allowance),
            false => (wide.low - allowance, narrow.high),
        };
        ConfidenceInterval { low: low - self.max_bias, high }
    }

    /// The interval that the number of units implies by itself.
    fn compute_interval_without_variance(&self) -> ConfidenceInterval {
        let (low, high) = self.range.clone().into_inner();
        match high.is_finite() {
            true => Proportion { low, high, row_count: self.size.mean_count }.compute_wilson_interval(self.value),
            false => {
                ConfidenceInterval::from_half_width(self.value, NORMAL_CRITICAL_VALUE * self.compute_unit_effect())
            }
        }
    }

    /// The interval of `half_width` to first order, on a scale where the metric's variance is about constant.
    fn transform_interval(&self, half_width: f64) -> ConfidenceInterval {
        let value = self.value;
        let (low, high) = self.range.clone().into_inner();
        let binomial_variance = (value - low) * (high - value);
        match self.metric {
            Metric::CalibrationError => ConfidenceInterval::from_half_width(value, half_width),
            Metric::LogLoss => {
                // A standard error in proportion to the loss gives an upper bound of value / (1 - x). The first terms
                // of its series stay finite.
                let x = half_width / value;
                ConfidenceInterval { low: value * libm::exp(-x), high: value * (1.0 + x + x * x) }
            }
            metric if metric.get_requirement() == Requirement::Labels => {
                // Wilson's interval with the effective sample size of Korn and Graubard (1998).
                let standard_error = half_width / NORMAL_CRITICAL_VALUE;
                let row_count = binomial_variance / (standard_error * standard_error);
                Proportion { low, high, row_count }.compute_wilson_interval(value)
            }
            _ => {
                let logit = libm::log((value - low) / (high - value));
                let bounds = ConfidenceInterval::from_half_width(logit, half_width * (high - low) / binomial_variance);
                let invert_logit = |logit: f64| low + (high - low) / (1.0 + libm::exp(-logit));
                ConfidenceInterval { low: invert_logit(bounds.low), high: invert_logit(bounds.high) }
            }
        }
    }

    /// How far units that the sample lacks could move the score away from the nearer end of its range.
    ///
    /// `relative_error` is the standard error over the distance from that end. If k units cause that distance, its
    /// square is 1 / k. With one such unit, the allowance is the z² units of Wilson's interval for a count of 0.
    fn compute_allowance(&self, relative_error: f64) -> f64 {
        let z_squared = NORMAL_CRITICAL_VALUE * NORMAL_CRITICAL_VALUE;
        let unit_count = match self.metric {
            // Wilson's interval already adds z² / 2 to a count, and the bias of the calibration error adds about as much.
            Metric::CalibrationError => z_squared / 2.0,
            metric if metric.get_requirement() == Requirement::Labels => z_squared / 2.0,
            _ => z_squared,
        };
        unit_count * (relative_error * relative_error).min(1.0) * self.compute_unit_effect()
    }

    /// The change that one unit can cause.
    fn compute_unit_effect(&self) -> f64 {
        let width = self.range.end() - self.range.start();
        (if width.is_finite() { width } else { 1.0 }) / self.size.mean_count
    }

    /// Tests this score minus that of `other` on the same rows. The difference must also exceed its possible bias.
    pub(crate) fn test_difference(&self, other: &Self) -> PairedTestResult {
        let difference = subtract_with_tolerance(self.value, other.value);
        let replicates: Vec<f64> = self.replicates.iter().zip(&other.replicates).map(|(a, b)| a - b).collect();
        let mut error = StandardError::from_replicates(difference, &replicates, self.size.combine_with(other.size));
        if error.value == 0.0 {
            error.value = self.compute_unit_effect().max(other.compute_unit_effect());
        }
        let unbiased = ConfidenceInterval { low: difference - self.max_bias, high: difference + other.max_bias };
        let min_difference = 0.0_f64.clamp(unbiased.low, unbiased.high);
        let half_width = error.compute_half_width();
        PairedTestResult {
            difference,
            interval: ConfidenceInterval { low: unbiased.low - half_width, high: unbiased.high + half_width },
            p: compute_t_p_value(min_difference / error.value, error.degrees_of_freedom).max(f64::MIN_POSITIVE),
            posterior: Posterior {
                location: difference,
                scale: libm::hypot(error.value, self.max_bias.max(other.max_bias)),
                degrees_of_freedom: Some(error.degrees_of_freedom),
            },
        }
    }
}
