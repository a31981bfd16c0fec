//! Distinguishes a change in a score from the variation between reruns of a learner that is not deterministic.

use crate::store::records::rerun_variation::RerunVariation;

/// The drop that `compare` accepts by default, and the difference that `verify` accepts without measuring reruns.
pub(super) const DEFAULT_TOLERANCE: f64 = 0.005;
/// A change within this many standard errors can be rerun variation. It is high because a study has many scores.
const NOISE_FACTOR: f64 = 4.0;
/// The factor grows as Student's quantile does, down to this many degrees of freedom.
const MIN_DEGREES_OF_FREEDOM: f64 = 4.0;
/// A change passes only if it stays within a margin past the tolerance after this many standard errors are added.
/// The margin is this, or the tolerance if that is larger.
/// With the default tolerance, a true drop of 0.05 then fails however noisy the learner is.
const MAX_HIDDEN_CHANGE: f64 = 0.045;
const CONFIDENCE_FACTOR: f64 = 2.0;
/// Rounding must not turn a drop of exactly the tolerance into a regression.
const ROUNDING_ERROR: f64 = 1e-12;

/// What one result directory knows about the rerun variation of a score.
#[derive(Clone, Copy)]
pub(super) enum Variation<'a> {
    /// The learner is repeatable.
    Zero,
    Measured(&'a RerunVariation),
    Unmeasured,
}

/// Whether a change is past its tolerance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Decision {
    Within,
    Beyond,
    Undecided,
}

/// The standard error that reruns give a change between two runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Noise {
    /// From reruns; the error is 0 for a repeatable learner.
    Measured { error: f64, freedom: f64 },
    /// Without reruns, an upper bound that includes the spread of the change itself, and so never widens the tolerance.
    Bounded(f64),
}

impl Noise {
    /// The measured noise, if either side has reruns or neither varies. A side without reruns has one run, and the
    /// standard deviation of the other.
    pub(super) fn from_variations(sides: [Variation; 2]) -> Option<Self> {
        let measured = sides.map(|side| if let Variation::Measured(measured) = side { Some(measured) } else { None });
        let compute_variance = |side: &Variation| match side {
            Variation::Zero => Some(0.0),
            Variation::Measured(measured) => Some(measured.sd * measured.sd / measured.run_count as f64),
            Variation::Unmeasured => measured.iter().flatten().next().map(|other| other.sd * other.sd),
        };
        Some(Self::Measured {
            error: sides.iter().map(compute_variance).sum::<Option<f64>>()?.sqrt(),
            freedom: measured.iter().flatten().map(|measured| measured.degrees_of_freedom).sum(),
        })
    }

    /// The largest change that the noise could cause.
    fn compute_limit(self) -> f64 {
        match self {
            // The first term of the Cornish-Fisher expansion of Student's quantile.
            Self::Measured { error, freedom } => {
                NOISE_FACTOR
                    * (1.0 + (NOISE_FACTOR * NOISE_FACTOR + 1.0) / (4.0 * freedom.max(MIN_DEGREES_OF_FREEDOM)))
                    * error
            }
            Self::Bounded(error) => NOISE_FACTOR * error,
        }
    }

    /// The largest change that is accepted under `tolerance`.
    pub(super) fn compute_allowance(self, tolerance: f64) -> f64 {
        match self {
            Self::Measured { .. } => tolerance.max(self.compute_limit()),
            Self::Bounded(_) => tolerance,
        }
    }

    /// Whether the standard error itself is as large as a change that matters.
    pub(super) fn is_too_large(self) -> bool {
        let (Self::Measured { error, .. } | Self::Bounded(error)) = self;
        error > MAX_HIDDEN_CHANGE
    }

    /// Classifies a `drop`, which is negative for an improvement.
    pub(super) fn classify_drop(self, drop: f64, tolerance: f64) -> Decision {
        let (Self::Measured { error, .. } | Self::Bounded(error)) = self;
        let drop = drop - ROUNDING_ERROR;
        if drop > tolerance.max(self.compute_limit()) {
            Decision::Beyond
        } else if drop > self.compute_allowance(tolerance)
            || drop + CONFIDENCE_FACTOR * error > tolerance + MAX_HIDDEN_CHANGE.max(tolerance)
        {
            Decision::Undecided
        } else {
            Decision::Within
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Decision::{Beyond, Undecided, Within};
    use super::Noise::{Bounded, Measured};

    fn create_measured_noise(error: f64) -> super::Noise {
        Measured { error, freedom: f64::INFINITY }
    }

    #[test]
    fn few_degrees_of_freedom_widen_the_allowance() {
        // scipy.stats.t.isf(norm.sf(4), 30) is 4.64.
        assert!((Measured { error: 1.0, freedom: 30.0 }.compute_allowance(0.0) - 4.64).abs() < 0.1);
    }

    #[test]
    fn only_measured_noise_widens_the_tolerance_and_never_for_a_large_drop() {
        assert_eq!(
            [0.005, 0.006, -1.0].map(|drop| create_measured_noise(0.0).classify_drop(drop, 0.005)),
            [Within, Beyond, Within]
        );
        assert_eq!([0.019, 0.021].map(|drop| create_measured_noise(0.005).classify_drop(drop, 0.0)), [Within, Beyond]);
        assert_eq!(
            [0.004, 0.019, 0.021].map(|drop| Bounded(0.005).classify_drop(drop, 0.005)),
            [Within, Undecided, Beyond]
        );
        assert_eq!(
            [-0.2, 0.0, 0.3, 0.5].map(|drop| create_measured_noise(0.1).classify_drop(drop, 0.005)),
            [Within, Undecided, Undecided, Beyond]
        );
    }
}
