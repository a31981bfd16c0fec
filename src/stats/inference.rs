//! The significance level, and the result types that all tests share.

/// The significance level: a difference is significant if its adjusted p-value is below this.
pub(crate) const ALPHA: f64 = 0.05;

/// A 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ConfidenceInterval {
    /// The lower bound.
    pub low: f64,
    /// The upper bound.
    pub high: f64,
}

impl ConfidenceInterval {
    pub(super) fn from_half_width(center: f64, half_width: f64) -> Self {
        Self { low: center - half_width, high: center + half_width }
    }

    /// The smallest interval that contains this one and `other`.
    pub(super) fn extend_to_include(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// This interval with both bounds clamped to `min..=max`.
    #[must_use]
    pub(crate) fn clip_to(self, min: f64, max: f64) -> Self {
        Self { low: self.low.clamp(min, max), high: self.high.clamp(min, max) }
    }
}

/// The result of a paired test of the first of two learners minus the second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PairedTestResult {
    /// The estimated difference.
    pub difference: f64,
    /// Its confidence interval.
    pub interval: ConfidenceInterval,
    /// The p-value, not adjusted for multiple comparisons.
    pub p: f64,
    /// The posterior distribution of the difference, under a flat prior.
    pub posterior: Posterior,
}

/// A shifted and scaled Student's t distribution.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Posterior {
    pub location: f64,
    pub scale: f64,
    /// `None` for the normal distribution.
    pub degrees_of_freedom: Option<f64>,
}

/// A point estimate with its standard error.
#[derive(Clone, Copy)]
pub(super) struct PointEstimate {
    pub value: f64,
    pub standard_error: f64,
}

/// `difference / standard_error`. If `standard_error` is 0, it is 0 for no difference and infinite for any other.
pub(super) fn compute_test_statistic(difference: f64, standard_error: f64) -> f64 {
    if difference == 0.0 { 0.0 } else { difference / standard_error }
}
