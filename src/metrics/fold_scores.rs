//! The metric values of one fold, and the two ways to combine folds: averaging and pooling.
//!
//! A run, `foldwise score` and the hyperparameter search all score their folds with this module.

use super::label_counts::LabelCounts;
use super::mean::{RunningMean, compute_mean};
use super::metric::{Metric, Requirement};
use super::reliability::ReliabilityBins;
use super::scorer::Scorer;

/// The metric values of one test fold. Its size does not depend on the number of rows or classes.
#[derive(Clone, Debug)]
pub(crate) struct FoldScores {
    /// The value of each requested metric; `None` where it is undefined.
    pub values: Vec<Option<f64>>,
    total_weight: f64,
    has_scores: bool,
    has_probabilities: bool,
    /// Kept for pooling, if the calibration error is requested.
    reliability_bins: Option<Box<ReliabilityBins>>,
}

impl FoldScores {
    /// Computes each of `metrics` on the fold that `scorer` holds.
    pub(crate) fn new(scorer: &Scorer, metrics: &[Metric]) -> Self {
        let needs_bins = metrics.contains(&Metric::CalibrationError);
        Self {
            reliability_bins: needs_bins.then(|| scorer.compute_reliability_bins().map(Box::new)).flatten(),
            values: metrics.iter().map(|&metric| scorer.compute_metric(metric)).collect(),
            total_weight: scorer.label_counts().total_weight(),
            has_scores: Requirement::Ranking.is_met_by(scorer.predictions()),
            has_probabilities: Requirement::Probabilities.is_met_by(scorer.predictions()),
        }
    }

    /// Whether the fold's predictions meet `requirement`.
    pub(crate) fn meets_requirement(&self, requirement: Requirement) -> bool {
        match requirement {
            Requirement::Labels => true,
            Requirement::Ranking => self.has_scores,
            Requirement::Probabilities => self.has_probabilities,
        }
    }
}

/// The mean of the metric at `metric_index` over those `folds` in which it is defined.
pub(crate) fn average_folds<'a>(folds: impl IntoIterator<Item = &'a FoldScores>, metric_index: usize) -> Option<f64> {
    compute_mean(folds.into_iter().filter_map(|fold| fold.values[metric_index]))
}

/// The calibration error of the rows of all `folds` together. That of a single small fold is mostly sampling noise,
/// which a mean over folds would keep, since the error is an absolute value.
pub(crate) fn pool_calibration_error<'a>(folds: impl IntoIterator<Item = &'a FoldScores>) -> Option<f64> {
    let mut bins = ReliabilityBins::default();
    for fold in folds {
        bins.add_bins(fold.reliability_bins.as_ref()?);
    }
    bins.compute_calibration_error()
}

/// The value of `metric` on the rows of all `folds` together.
///
/// `label_counts` is the sum over those folds, and `metric_index` is the index of `metric` in their values. A ranking
/// metric has no pooled value, because the scores of different models are not comparable.
pub(crate) fn pool_folds<'a>(
    folds: impl IntoIterator<Item = &'a FoldScores>,
    label_counts: &LabelCounts,
    metric: Metric,
    metric_index: usize,
    positive: Option<usize>,
) -> Option<f64> {
    match metric.get_requirement() {
        Requirement::Labels => label_counts.compute_metric(metric, positive),
        Requirement::Ranking => None,
        Requirement::Probabilities if metric == Metric::CalibrationError => pool_calibration_error(folds),
        Requirement::Probabilities => {
            let mut loss = RunningMean::default();
            for fold in folds {
                loss.add_weighted_value(fold.values[metric_index]?, fold.total_weight);
            }
            loss.get_mean()
        }
    }
}
