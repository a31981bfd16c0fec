//! Computes each metric on every sample of a test set, from sums over blocks.
//!
//! The replicates are exact, except for those of the ranking metrics, which are first-order in the rows' weights within
//! each class.

use super::block_sums::BlockSums;
use super::effective_size::{ClassUnitCounts, EffectiveSize};
use super::estimate::BootstrapEstimate;
use super::plan::{BootstrapPlan, RESAMPLE_COUNT};
use crate::metrics::label_counts::LabelCounts;
use crate::metrics::metric::{Metric, Requirement};
use crate::metrics::reliability::{BIN_COUNT, find_bin};
use crate::metrics::scorer::Scorer;
use crate::metrics::weight_gradient::{compute_ranking_gradients, subtract_class_means};
use std::f64::consts::FRAC_2_PI;
use std::ops::Range;

/// A bin's gap between frequency and probability may be pure noise if it is within this many standard errors of 0.
const MAX_NOISE_GAP: f64 = 2.0;

/// The bootstrap of each of `metrics` on the test set of `scorer`, whose rows are in `groups`. An item is `None` if the
/// metric is undefined, or too few units support it.
pub(crate) fn bootstrap_metrics(
    scorer: &Scorer,
    groups: Option<&[u32]>,
    metrics: &[Metric],
) -> Vec<Option<BootstrapEstimate>> {
    if metrics.is_empty() {
        return Vec::new();
    }
    let plan = BootstrapPlan::new(scorer.truth().labels.len(), groups);
    let unit_counts = ClassUnitCounts::new(&plan, scorer);
    let values: Vec<Option<f64>> = metrics
        .iter()
        .map(|&metric| scorer.compute_metric(metric).filter(|_| unit_counts.supports_metric(metric)))
        .collect();
    let supported: Vec<(Metric, f64)> =
        metrics.iter().zip(&values).filter_map(|(&metric, &value)| Some((metric, value?))).collect();
    let mut estimates = compute_estimates(&plan, scorer, &supported).into_iter();
    values.iter().map(|value| value.and_then(|_| estimates.next())).collect()
}

/// The bootstrap of each metric in `scores`, which are metrics with their values on the whole test set.
fn compute_estimates(plan: &BootstrapPlan, scorer: &Scorer, scores: &[(Metric, f64)]) -> Vec<BootstrapEstimate> {
    let mut sums = BlockSums::new(plan);
    let label_columns = LabelColumns::new(scorer, &mut sums);
    let mut statistics = create_statistics(scorer, scores, &mut sums);
    let mut replicates = vec![Vec::with_capacity(plan.count_samples()); scores.len()];
    let mut sample_counts = scorer.label_counts().clone();
    sums.visit_samples(|totals| {
        label_columns.fill_counts(totals, &mut sample_counts);
        for (statistic, replicates) in statistics.iter_mut().zip(&mut replicates) {
            let sample = Sample { totals, counts: &sample_counts, is_resample: replicates.len() < RESAMPLE_COUNT };
            replicates.push(statistic.compute_replicate(scorer, &sample).unwrap_or(f64::NAN));
        }
    });
    let sizes = EffectiveSize::for_metrics(plan, scorer, scores.iter().map(|&(metric, _)| metric));
    let create_estimate = |(index, replicates): (usize, Vec<f64>)| {
        let (metric, value) = scores[index];
        let range = metric.get_range(scorer.label_counts().scored_class_count());
        BootstrapEstimate {
            metric,
            range,
            value,
            replicates,
            size: sizes[index],
            max_bias: statistics[index].estimate_bias(),
        }
    };
    replicates.into_iter().enumerate().map(create_estimate).collect()
}

/// The columns from which a sample's [`LabelCounts`] are read. Each range has a column for each class.
struct LabelColumns {
    true_positives: Range<usize>,
    false_negatives: Range<usize>,
    false_positives: Range<usize>,
}

impl LabelColumns {
    fn new(scorer: &Scorer, sums: &mut BlockSums) -> Self {
        let predictions = scorer.predictions();
        let mut add_columns = |select_class: fn(usize, usize) -> usize, is_correct: bool| {
            let rows = scorer.truth().iter_rows().zip(&predictions.labels);
            let terms = rows.map(|((actual, weight), &predicted)| {
                let predicted = predicted as usize;
                (select_class(actual, predicted), weight * f64::from((actual == predicted) == is_correct))
            });
            sums.add_columns(predictions.class_count, terms)
        };
        Self {
            true_positives: add_columns(|actual, _| actual, true),
            false_negatives: add_columns(|actual, _| actual, false),
            false_positives: add_columns(|_, predicted| predicted, false),
        }
    }

    fn fill_counts(&self, totals: &[f64], counts: &mut LabelCounts) {
        let select = |columns: &Range<usize>| &totals[columns.clone()];
        counts.set_weights(select(&self.true_positives), select(&self.false_negatives), select(&self.false_positives));
    }
}

/// One bootstrap or jackknife sample.
struct Sample<'a> {
    /// The total of each column of the [`BlockSums`].
    totals: &'a [f64],
    counts: &'a LabelCounts,
    is_resample: bool,
}

/// How a metric is computed from the totals of a sample.
enum Statistic {
    Labels(Metric),
    MeanLoss {
        column: usize,
    },
    Ranking {
        value: f64,
        /// The mean gradient of the rows of each class.
        class_gradients: Vec<f64>,
        /// For each class, the weighted sum of its rows' gradients minus that mean.
        columns: Range<usize>,
    },
    Calibration {
        /// For each bin, the weighted sum of outcome minus probability.
        columns: Range<usize>,
        bins: [GapMoments; BIN_COUNT],
    },
}

/// The first two moments of one bin's gap over the resamples.
#[derive(Clone, Copy, Default)]
struct GapMoments {
    mean: f64,
    mean_square: f64,
}

fn create_statistics(scorer: &Scorer, scores: &[(Metric, f64)], sums: &mut BlockSums) -> Vec<Statistic> {
    let iter_rows = || scorer.truth().iter_rows();
    let metrics = scores.iter().map(|&(metric, _)| metric);
    let ranking_metrics: Vec<Metric> =
        metrics.filter(|metric| metric.get_requirement() == Requirement::Ranking).collect();
    let mut gradients = compute_ranking_gradients(scorer, &ranking_metrics).into_iter();
    let create_statistic = |&(metric, value): &(Metric, f64)| match metric.get_requirement() {
        Requirement::Labels => Statistic::Labels(metric),
        Requirement::Ranking => {
            let mut gradient = gradients.next().expect("each ranking metric has a gradient");
            let class_gradients = subtract_class_means(scorer, &mut gradient);
            let terms = iter_rows().zip(gradient).map(|((class, weight), derivative)| (class, weight * derivative));
            Statistic::Ranking { value, columns: sums.add_columns(class_gradients.len(), terms), class_gradients }
        }
        Requirement::Probabilities if metric == Metric::CalibrationError => {
            let terms = scorer.iter_forecasts().map(|forecast| {
                let gap = f64::from(forecast.has_occurred) - forecast.probability;
                (find_bin(forecast.probability), forecast.weight * gap)
            });
            Statistic::Calibration { columns: sums.add_columns(BIN_COUNT, terms), bins: Default::default() }
        }
        Requirement::Probabilities => {
            let terms = scorer.iter_weighted_losses(metric).map(|loss| (0, loss));
            Statistic::MeanLoss { column: sums.add_columns(1, terms).start }
        }
    };
    scores.iter().map(create_statistic).collect()
}

impl Statistic {
    /// The metric on `sample` of the test set of `scorer`, if it is defined there.
    fn compute_replicate(&mut self, scorer: &Scorer, sample: &Sample) -> Option<f64> {
        let total_weight = sample.counts.total_weight();
        match self {
            Self::Labels(metric) => sample.counts.compute_metric(*metric, scorer.truth().positive),
            Self::MeanLoss { column } => Some(sample.totals[*column] / total_weight),
            Self::Ranking { value, class_gradients, columns } => {
                let original = scorer.label_counts();
                let compute_change = |class: usize| {
                    let support = sample.counts.get_class(class).support;
                    sample.totals[columns.start + class] * (original.get_class(class).support / support)
                        + class_gradients[class] * support * (original.total_weight() / total_weight)
                };
                let change: f64 = sample.counts.iter_true_classes().map(compute_change).sum();
                sample.counts.has_multiple_classes().then_some(*value + change)
            }
            Self::Calibration { columns, bins } => {
                let gaps = sample.totals[columns.clone()].iter().map(|gap| gap / total_weight);
                for (moments, gap) in bins.iter_mut().zip(gaps.clone()).filter(|_| sample.is_resample) {
                    moments.mean += gap / RESAMPLE_COUNT as f64;
                    moments.mean_square += gap * gap / RESAMPLE_COUNT as f64;
                }
                Some(gaps.map(f64::abs).sum())
            }
        }
    }

    /// The upward bias of the calibration error if every gap that may be noise is: the expected absolute value of
    /// that noise. It is 0 for other metrics.
    fn estimate_bias(&self) -> f64 {
        let Self::Calibration { bins, .. } = self else { return 0.0 };
        let estimate_bin_bias = |&GapMoments { mean, mean_square }: &GapMoments| {
            let standard_error = (mean_square - mean * mean).max(0.0).sqrt();
            if mean.abs() < MAX_NOISE_GAP * standard_error { FRAC_2_PI.sqrt() * standard_error } else { 0.0 }
        };
        bins.iter().map(estimate_bin_bias).sum()
    }
}
