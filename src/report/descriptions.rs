//! The text for the enums and failures of `evaluation`.

use crate::evaluation::comparison::{NoTestReason, TestKind};
use crate::evaluation::learner_result::FailedFit;
use crate::evaluation::metric_estimate::{Aggregation, PoolingReason, UndefinedReason};
use crate::learn::postprocessing::{ThresholdRule, ThresholdStatus};
use crate::stats::test_set_bootstrap::effective_size::MIN_UNIT_COUNT;
use crate::store::fit::FitKind;
use crate::text::join_with_and;

pub(super) const OUT_OF_BAG_OMISSION_REASON: &str =
    "because a preprocessing step read the labels of the out-of-bag rows";

pub(super) const OUT_OF_BAG_TIME_REASON: &str = "because its members train on rows later than their out-of-bag rows";

pub(super) const CALIBRATION_OMISSION: &str =
    "a class has too few rows or groups for calibration, so its probability is its training frequency";

/// One word for `aggregation`, for a table.
pub(super) fn abbreviate_aggregation(aggregation: Aggregation) -> &'static str {
    match aggregation {
        Aggregation::Mean => "mean",
        Aggregation::Pooled(_) => "pooled",
        Aggregation::OutOfBag => "out-of-bag",
        Aggregation::B632 => ".632",
        Aggregation::B632Plus => ".632+",
        Aggregation::Undefined(UndefinedReason::Failed) => "failed",
        Aggregation::Undefined(_) => "empty",
    }
}

/// A phrase for `aggregation` that includes its reason, for a footnote.
pub(super) fn describe_aggregation(aggregation: Aggregation) -> &'static str {
    match aggregation {
        Aggregation::Mean => "mean over folds",
        Aggregation::Pooled(PoolingReason::Requested) => "pooled over each repeat's folds, as the spec asks",
        Aggregation::Pooled(PoolingReason::LeaveOneOut) => "pooled over the folds of leave-one-out",
        Aggregation::Pooled(PoolingReason::MissingClass) => {
            "pooled over each repeat's folds, because some fold lacks a class"
        }
        Aggregation::Pooled(PoolingReason::SmallSampleBias) => {
            "pooled over each repeat's folds, because it is biased upwards on few rows"
        }
        Aggregation::OutOfBag => "mean over the out-of-bag rows of each bootstrap sample",
        Aggregation::B632 => "the .632 bootstrap estimate",
        Aggregation::B632Plus => "the .632+ bootstrap estimate",
        Aggregation::Undefined(UndefinedReason::Failed) => "empty, because fits failed",
        Aggregation::Undefined(UndefinedReason::LeaveOneOut) => {
            "empty under leave-one-out, because scores of different folds are not comparable; use `method: cv`"
        }
        Aggregation::Undefined(UndefinedReason::NoScores) => "empty, because the learner gives labels without scores",
        Aggregation::Undefined(UndefinedReason::NoProbabilities) => {
            "empty, because the learner gives decision scores and not probabilities; add `calibrate: sigmoid`"
        }
        Aggregation::Undefined(UndefinedReason::MissingClass) => {
            "empty, because no test fold has the classes that it needs"
        }
        Aggregation::Undefined(UndefinedReason::NoNegativePredictions) => "empty, because no row is predicted negative",
    }
}

pub(super) fn get_test_name(test: TestKind) -> &'static str {
    match test {
        TestKind::CorrectedT => "corrected resampled t-test",
        TestKind::DieboldMariano => "Diebold-Mariano test",
        TestKind::DeLong => "DeLong's test",
        TestKind::McNemar => "McNemar's exact test",
        TestKind::Bootstrap => "paired bootstrap test",
    }
}

/// A clause that follows "no test is valid, because".
pub(super) fn describe_no_test_reason(reason: NoTestReason) -> &'static str {
    const { assert!(MIN_UNIT_COUNT == 5, "the messages below state this number") };
    match reason {
        NoTestReason::LeaveOneOut => {
            "the folds of leave-one-out share nearly all their training rows; use `method: cv`"
        }
        NoTestReason::Bootstrap => "bootstrap samples overlap in a way that no correction covers; use `method: cv`",
        NoTestReason::TooFewUnits { has_groups: true } => {
            "the test set has fewer than 5 groups of the classes that the metric depends on"
        }
        NoTestReason::TooFewUnits { has_groups: false } => {
            "the test set has fewer than 5 distinct rows of the classes that the metric depends on"
        }
        NoTestReason::EarlierFormat => {
            "these results were stored without a bootstrap of the test set; run the spec again"
        }
        NoTestReason::SeveralFolds => "the rows are from several folds, whose training sets may overlap",
        NoTestReason::TooFewRows => "the test set has fewer than two rows of a class",
        NoTestReason::SerialDependence => {
            "rows that are ordered in time are not independent, and the splits are not consecutive periods; use \
             `method: time_series`"
        }
        NoTestReason::TooFewFolds => "fewer than two folds define the metric",
        NoTestReason::UnpairedFolds => "the learners differ in the folds that define the metric",
    }
}

/// The cause of `failure`, prefixed with the purpose of the fit unless that is a split's score.
pub(super) fn describe_failure(failure: &FailedFit) -> String {
    let cause = &failure.cause;
    match failure.kind {
        // `share` is the name of the column in learning_curves.csv.
        FitKind::TrainingFraction(fraction) => format!("learning curve at share {fraction}: {cause}"),
        FitKind::AllRows => format!("fit on all rows for the .632 estimate: {cause}"),
        FitKind::Split | FitKind::Rerun(_) => cause.clone(),
    }
}

/// The note for a table of times in which those of the learners with these `names` are of whole processes.
pub(crate) fn describe_startup_time<'a>(names: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let names = join_with_and(names);
    (!names.is_empty()).then(|| {
        format!(
            "The fit time of {names} includes start-up, file access and prediction; a program can report its own \
             times in FOLDWISE_TIMES."
        )
    })
}

/// Formats `value` with four significant digits, or as an integer if it has more.
pub(super) fn format_significant(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    match value.abs() {
        0.0 => "0".to_owned(),
        ..1e-4 | 1e9.. => format!("{rounded:e}"),
        ..1e4 => rounded.to_string(),
        _ => format!("{value:.0}"),
    }
}

/// A phrase that follows "the decision threshold was".
pub(super) fn describe_threshold_rule(rule: ThresholdRule) -> String {
    let objective = rule.get_objective().map_or("score", |metric| metric.title());
    match rule {
        ThresholdRule::Fixed(threshold) => format!("fixed at {threshold}"),
        ThresholdRule::Optimize(_) => format!("selected for the best {objective}"),
        ThresholdRule::AtLeast { metric, min } => {
            format!("selected for the highest {objective} with {} of at least {min}", metric.title())
        }
    }
}

/// A clause about a threshold with this `status`, unless there is no problem.
pub(super) fn describe_threshold_problem(status: ThresholdStatus) -> Option<&'static str> {
    match status {
        ThresholdStatus::Satisfied => None,
        ThresholdStatus::SingleClass => Some("the selected threshold predicts one class for every row"),
        ThresholdStatus::Unreachable => {
            Some("no threshold reached the minimum on the inner folds, so the one that came closest was used")
        }
        ThresholdStatus::TooFewRows => {
            Some("a class has too few rows or groups to select a threshold, so the labels are unchanged")
        }
    }
}

/// `p = 0.012`, or `p < 0.001`.
pub(super) fn format_p_value(p: f64) -> String {
    if p < 0.001 { "p < 0.001".to_owned() } else { format!("p = {p:.3}") }
}
