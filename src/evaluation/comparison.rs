//! The results of comparing learners on one data set by one metric.

use crate::stats::inference::{ALPHA, ConfidenceInterval};
use crate::stats::rope::RopeProbabilities;
use serde::Serialize;

/// The comparison of all learners on one data set by one metric.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MetricComparison {
    /// The paired test that is valid for the resampling design, or why none is.
    pub test: Result<TestKind, NoTestReason>,
    /// Whether the test's standard errors have a lower bound, because the sample is small or imbalanced.
    pub has_variance_bound: bool,
    /// Each learner relative to the best one.
    pub standings: Vec<Standing>,
    /// Each learner relative to the baseline; `None` for the baseline itself, and if either has no estimate.
    pub against_baseline: Vec<Option<LearnerComparison>>,
}

/// A paired test on one data set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum TestKind {
    /// Nadeau and Bengio's corrected resampled t-test, on the per-fold values.
    CorrectedT,
    /// The Diebold-Mariano test with a long-run variance, on the values of consecutive test periods.
    DieboldMariano,
    /// DeLong's test, on a single test set.
    DeLong,
    /// McNemar's exact test, on a single test set.
    McNemar,
    /// The paired bootstrap of a single test set, which resamples groups if there are any.
    Bootstrap,
}

/// Why no test is valid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum NoTestReason {
    /// The resampling method is leave-one-out.
    LeaveOneOut,
    /// Training rows are sampled with replacement.
    Bootstrap,
    /// There is a single test set, with too few groups or rows of the classes that the metric depends on.
    TooFewUnits {
        /// Whether the units are groups.
        has_groups: bool,
    },
    /// There is a single test set, and the results are from a version without the bootstrap.
    EarlierFormat,
    /// A predictions file holds several folds, and does not say how their training sets overlap.
    SeveralFolds,
    /// There is a single test set, with fewer than two rows of a class.
    TooFewRows,
    /// The metric is defined in fewer than two folds.
    TooFewFolds,
    /// The folds in which the metric is defined differ between learners.
    UnpairedFolds,
    /// The rows are ordered in time, and the splits are not two or more consecutive periods.
    SerialDependence,
}

/// A learner relative to the best one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Standing {
    /// It has the best estimate, possibly in a tie.
    Best,
    /// It is not significantly worse than the best, after Holm's adjustment.
    NotSignificantlyWorse,
    /// It is significantly worse than the best.
    Worse,
    /// Its estimate is worse than the best, and no test is valid.
    Untested,
    /// It has no estimate, or is the only learner.
    Unranked,
}

/// A learner relative to a reference learner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LearnerComparison {
    /// Learner minus reference: in the mean over folds if there is a test, otherwise in the estimate.
    pub difference: f64,
    /// Whether `difference` is in the metric's better direction.
    pub is_improvement: bool,
    /// Whether the difference of the pooled estimates has the opposite sign. Neither learner is then called better.
    pub is_contradicted: bool,
    /// The test result, if a test is valid.
    pub significance: Option<Significance>,
}

/// The result of testing a difference.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Significance {
    /// The confidence interval of the difference, not adjusted for multiple comparisons.
    pub interval: ConfidenceInterval,
    /// The two-sided p-value.
    pub p: f64,
    /// The p-value, Holm-adjusted over the learners that are compared with the same reference.
    pub p_adjusted: f64,
    /// The posterior probabilities with the learner as `a` and the reference as `b`, if there is a rope.
    pub rope: Option<RopeProbabilities>,
    /// Whether `rope` shows practical equivalence. In a small sample, `interval` must also lie within the rope.
    pub is_equivalent: bool,
}

/// The conclusion of a comparison.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ComparisonOutcome {
    /// The learner is significantly better than the reference.
    Better,
    /// The learner is significantly worse than the reference.
    Worse,
    /// The two are practically equivalent, and not significantly different.
    Equivalent,
    /// The two are not significantly different.
    NotSignificant,
    /// The means over folds are significantly different, but the pooled estimates differ in the opposite direction.
    Contradictory,
    /// No test is valid.
    Untested,
}

impl LearnerComparison {
    /// The conclusion at the level [`ALPHA`].
    pub(crate) fn get_outcome(&self) -> ComparisonOutcome {
        match self.significance {
            None => ComparisonOutcome::Untested,
            Some(test) if test.p_adjusted >= ALPHA && test.is_equivalent => ComparisonOutcome::Equivalent,
            Some(test) if test.p_adjusted >= ALPHA => ComparisonOutcome::NotSignificant,
            Some(_) if self.is_contradicted => ComparisonOutcome::Contradictory,
            Some(_) if self.is_improvement => ComparisonOutcome::Better,
            Some(_) => ComparisonOutcome::Worse,
        }
    }
}
