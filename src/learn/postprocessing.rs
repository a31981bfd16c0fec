//! The settings and the results of probability calibration and threshold selection.

use crate::metrics::metric::Metric;
use std::fmt;

/// How a class's score is mapped to its probability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Hash)]
pub enum CalibrationMethod {
    /// Platt scaling: a logistic function of the score.
    Sigmoid,
    /// Isotonic regression: any non-decreasing function of the score.
    Isotonic,
}

/// A fitted, non-decreasing map from a class's score to its probability against all other classes.
#[derive(Clone, Debug, PartialEq)]
pub enum CalibrationCurve {
    /// 1 / (1 + exp(-(`slope` x score + `intercept`))).
    Sigmoid {
        /// Positive.
        slope: f64,
        /// The log odds at a score of 0.
        intercept: f64,
    },
    /// Linear interpolation between (score, probability) knots by ascending score, and constant outside them.
    Isotonic(Vec<(f64, f64)>),
}

/// How the decision threshold of a binary classifier is set. A score of at least the threshold is predicted positive.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum ThresholdRule {
    /// This value.
    Fixed(f64),
    /// The threshold with the best value of a metric of predicted labels.
    Optimize(Metric),
    /// Of the thresholds at which `metric` is at least `min`, the one with the highest specificity if `metric` is recall
    /// or NPV, and with the highest recall if it is specificity or precision.
    AtLeast {
        /// Recall, specificity, precision or NPV.
        metric: Metric,
        /// Above 0 and at most 1.
        min: f64,
    },
}

impl ThresholdRule {
    /// Each metric that [`ThresholdRule::AtLeast`] can constrain, with the metric that it then maximises.
    const OBJECTIVES: [(Metric, Metric); 4] = [
        (Metric::Recall, Metric::Specificity),
        (Metric::Npv, Metric::Specificity),
        (Metric::Specificity, Metric::Recall),
        (Metric::Precision, Metric::Recall),
    ];

    /// The metric that the rule optimises; `None` for a fixed threshold or an invalid constraint.
    pub(crate) fn get_objective(self) -> Option<Metric> {
        match self {
            Self::Fixed(_) => None,
            Self::Optimize(metric) => Some(metric),
            Self::AtLeast { metric, .. } => {
                Self::OBJECTIVES.iter().find(|(constrained, _)| *constrained == metric).map(|&(_, objective)| objective)
            }
        }
    }
}

/// As in `min_recall=0.9`.
impl fmt::Display for ThresholdRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(threshold) => write!(f, "fixed={threshold}"),
            Self::Optimize(metric) => write!(f, "optimize={metric}"),
            Self::AtLeast { metric, min } => write!(f, "min_{metric}={min}"),
        }
    }
}

/// Whether a [`ThresholdRule`] could be applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub enum ThresholdStatus {
    /// The rule is satisfied.
    Satisfied,
    /// The rule is satisfied by a threshold that predicts one class for every row.
    SingleClass,
    /// No threshold reaches the minimum, so the one that comes closest is used.
    Unreachable,
    /// A class has no out-of-fold prediction, so there is no threshold and the labels are unchanged.
    TooFewRows,
}

/// The decision threshold of one fit.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct ThresholdSelection {
    /// Whether it belongs to a member of an ensemble, and not to the outermost learner.
    pub is_member: bool,
    /// How it was selected.
    pub rule: ThresholdRule,
    /// The lowest score of the positive class that is predicted positive. `None` for [`ThresholdStatus::TooFewRows`].
    pub threshold: Option<f64>,
    /// Whether the rule could be applied.
    pub status: ThresholdStatus,
    /// The recall at this threshold on the out-of-fold predictions that selected it.
    pub inner_recall: Option<f64>,
    /// The specificity on the same predictions.
    pub inner_specificity: Option<f64>,
}
