//! The standard error of the mean score over consecutive test periods.
//!
//! The scores of neighbouring periods are correlated, so the variance of their mean depends only on the low-frequency
//! part of their variation. The equal-weighted cosine estimator is the mean square of the lowest B coefficients of
//! their orthonormal cosine transform, and gives Student's t with B degrees of freedom. With B = J - 1 for J periods,
//! it is the sample variance.

use std::f64::consts::PI;

/// The largest B. More periods are shorter and more correlated, so they add no independent information.
const MAX_FREQUENCY_COUNT: usize = 4;

/// All folds train on the earliest rows, whose effect on the scores is therefore missing from the variation between
/// them. As in Nadeau and Bengio's correction, a row is assumed to add as much variance in training as in testing.
const SHARED_TRAINING_FACTOR: f64 = 2.0;

/// B, the degrees of freedom of the standard error for `period_count` periods.
pub(super) fn count_frequencies(period_count: usize) -> usize {
    (period_count - 1).min(MAX_FREQUENCY_COUNT)
}

/// The standard error of the mean of two or more `values`, which are in time order.
pub(super) fn estimate_standard_error(values: &[f64]) -> f64 {
    let period_count = values.len() as f64;
    let compute_squared_coefficient = |frequency: usize| {
        let compute_cosine = |period: usize| libm::cos(PI * frequency as f64 * (period as f64 + 0.5) / period_count);
        // Shifting by the first value makes the result exactly 0 for equal values.
        let sum: f64 =
            values.iter().enumerate().map(|(period, value)| (value - values[0]) * compute_cosine(period)).sum();
        2.0 * sum * sum / period_count
    };
    let frequency_count = count_frequencies(values.len());
    let variance = (1..=frequency_count).map(compute_squared_coefficient).sum::<f64>() / frequency_count as f64;
    (SHARED_TRAINING_FACTOR * variance / period_count).sqrt()
}
