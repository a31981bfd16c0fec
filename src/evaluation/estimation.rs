//! Aggregates the scores of a learner's folds into one estimate per metric. It does not use the prediction store.

use super::metric_estimate::{Aggregation, FoldValues, MetricEstimate, PoolingReason, UndefinedReason};
use super::protocol::{FitScores, ScoringProtocol};
use crate::metrics::fold_scores::pool_folds;
use crate::metrics::label_counts::LabelCounts;
use crate::metrics::mean::compute_mean;
use crate::metrics::metric::{Metric, Requirement};
use crate::resample::method::{BootstrapEstimator, ResamplingMethod};
use crate::stats::bootstrap::BootstrapErrors;

/// The outcome of the fit on one split.
#[derive(Clone, Copy)]
pub(crate) struct FoldOutcome<'a> {
    /// The split's repeat.
    pub repeat: u32,
    /// `None` if the fit failed.
    pub scores: Option<&'a FitScores>,
}

/// Each fold's test score by the metric at `metric_index`.
pub(super) fn collect_test_values(folds: &[FoldOutcome], metric_index: usize) -> FoldValues {
    folds.iter().map(|fold| fold.scores?.test.values[metric_index]).collect()
}

/// Each fold's training score by the metric at `metric_index`.
pub(super) fn collect_training_values(folds: &[FoldOutcome], metric_index: usize) -> FoldValues {
    folds.iter().map(|fold| fold.scores?.training.as_ref()?.values[metric_index]).collect()
}

/// A learner's estimate of each metric of `protocol`, without confidence intervals.
///
/// `folds` must be sorted by repeat. Only the .632 and .632+ estimators use `bootstrap_errors`.
pub(crate) fn estimate_metrics(
    protocol: &ScoringProtocol,
    folds: &[FoldOutcome],
    bootstrap_errors: Option<BootstrapErrors>,
) -> Vec<MetricEstimate> {
    let repeats: Vec<Repeat> =
        folds.chunk_by(|a, b| a.repeat == b.repeat).map(|folds| Repeat::new(protocol, folds)).collect();
    let estimate_metric = |(index, &metric): (usize, &Metric)| {
        let test_values = match is_ranking_under_leave_one_out(protocol, metric) {
            true => folds.iter().map(|_| None).collect(),
            false => collect_test_values(folds, index),
        };
        let aggregation = match find_undefined_reason(protocol, folds, metric) {
            Some(reason) => Aggregation::Undefined(reason),
            None => select_aggregation(protocol, &repeats, metric),
        };
        let pool_repeat = |repeat: &Repeat| {
            let folds = repeat.folds.iter().map(|scores| &scores.test);
            pool_folds(folds, &repeat.label_counts, metric, index, protocol.positive)
        };
        let pooled = match aggregation {
            Aggregation::Undefined(_) => None,
            _ => compute_mean(repeats.iter().filter_map(pool_repeat)),
        };
        let convert_error_rate = |error: f64| if metric == Metric::Error { error } else { 1.0 - error };
        let estimate = match aggregation {
            Aggregation::Mean | Aggregation::OutOfBag => test_values.mean.ok_or(UndefinedReason::MissingClass),
            Aggregation::Pooled(_) => pooled.ok_or(UndefinedReason::MissingClass),
            Aggregation::B632 => {
                bootstrap_errors.map(|errors| convert_error_rate(errors.estimate_632())).ok_or(UndefinedReason::Failed)
            }
            Aggregation::B632Plus => bootstrap_errors
                .map(|errors| convert_error_rate(errors.estimate_632_plus()))
                .ok_or(UndefinedReason::Failed),
            Aggregation::Undefined(reason) => Err(reason),
        };
        MetricEstimate {
            estimate: estimate.ok(),
            aggregation: estimate.map_or_else(Aggregation::Undefined, |_| aggregation),
            folds: test_values,
            pooled,
            interval: None,
            training: protocol.has_training_scores.then(|| collect_training_values(folds, index)),
        }
    };
    protocol.metrics.iter().enumerate().map(estimate_metric).collect()
}

fn is_ranking_under_leave_one_out(protocol: &ScoringProtocol, metric: Metric) -> bool {
    protocol.method == ResamplingMethod::Loo && metric.get_requirement() == Requirement::Ranking
}

fn lacks_negative_predictions(protocol: &ScoringProtocol, counts: &LabelCounts) -> bool {
    protocol.positive.is_some_and(|class| counts.get_class(class).predicted == counts.total_weight())
}

fn find_undefined_reason(protocol: &ScoringProtocol, folds: &[FoldOutcome], metric: Metric) -> Option<UndefinedReason> {
    let all_meet = |requirement: Requirement| {
        folds.iter().all(|fold| fold.scores.is_some_and(|scores| scores.test.meets_requirement(requirement)))
    };
    match metric.get_requirement() {
        _ if folds.iter().any(|fold| fold.scores.is_none()) => Some(UndefinedReason::Failed),
        _ if metric == Metric::Npv
            && folds
                .iter()
                .filter_map(|fold| fold.scores)
                .all(|scores| lacks_negative_predictions(protocol, &scores.label_counts)) =>
        {
            Some(UndefinedReason::NoNegativePredictions)
        }
        Requirement::Labels => None,
        _ if is_ranking_under_leave_one_out(protocol, metric) => Some(UndefinedReason::LeaveOneOut),
        _ if !all_meet(Requirement::Ranking) => Some(UndefinedReason::NoScores),
        Requirement::Probabilities if !all_meet(Requirement::Probabilities) => Some(UndefinedReason::NoProbabilities),
        _ => None,
    }
}

/// Selects the mean over folds, unless the design has its own estimator or some per-fold values would be undefined or
/// biased.
fn select_aggregation(protocol: &ScoringProtocol, repeats: &[Repeat], metric: Metric) -> Aggregation {
    use Metric::*;
    // NPV is the precision of the negative class.
    let is_precision_recall_or_f1 = matches!(metric, F1 | F1Macro | F1Micro | F1Weighted | Precision | Recall | Npv);
    // These are uninformative on a fold of one class, such as a single row.
    let needs_two_classes = matches!(metric, BalancedAccuracy | Specificity | Fpr | Mcc | Kappa);
    let iter_label_counts = || repeats.iter().flat_map(|repeat| &repeat.folds).map(|scores| &scores.label_counts);
    let lacks_class = |counts: &LabelCounts| counts.iter_true_classes().count() < protocol.nonempty_class_count;
    match protocol.method {
        ResamplingMethod::Bootstrap { estimator, .. } => match (estimator, metric) {
            (BootstrapEstimator::B632, Accuracy | Error) => Aggregation::B632,
            (BootstrapEstimator::B632Plus, Accuracy | Error) => Aggregation::B632Plus,
            _ => Aggregation::OutOfBag,
        },
        // With one fold per repeat, pooling equals averaging.
        _ if repeats.iter().all(|repeat| repeat.folds.len() == 1) => Aggregation::Mean,
        _ if metric == CalibrationError => Aggregation::Pooled(PoolingReason::SmallSampleBias),
        // The weight of a single row cancels within its fold.
        ResamplingMethod::Loo if is_precision_recall_or_f1 || needs_two_classes || protocol.is_weighted => {
            Aggregation::Pooled(PoolingReason::LeaveOneOut)
        }
        _ if is_precision_recall_or_f1 && protocol.is_pooled => Aggregation::Pooled(PoolingReason::Requested),
        // Balanced accuracy is the mean recall, so `majority` could score 1 on a fold of one class.
        _ if (is_precision_recall_or_f1 || metric == BalancedAccuracy) && iter_label_counts().any(lacks_class) => {
            Aggregation::Pooled(PoolingReason::MissingClass)
        }
        _ if needs_two_classes && !iter_label_counts().any(LabelCounts::has_multiple_classes) => {
            Aggregation::Pooled(PoolingReason::MissingClass)
        }
        _ => Aggregation::Mean,
    }
}

/// The successful fits of one repeat.
struct Repeat<'a> {
    folds: Vec<&'a FitScores>,
    /// The sum over `folds`.
    label_counts: LabelCounts,
}

impl<'a> Repeat<'a> {
    fn new(protocol: &ScoringProtocol, outcomes: &[FoldOutcome<'a>]) -> Self {
        let folds: Vec<&FitScores> = outcomes.iter().filter_map(|outcome| outcome.scores).collect();
        let mut label_counts =
            LabelCounts::new(protocol.class_count).with_scored_class_count(protocol.scored_class_count);
        for scores in &folds {
            label_counts.add_counts(&scores.label_counts);
        }
        Self { folds, label_counts }
    }
}
