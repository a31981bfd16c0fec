//! Measures the run-to-run variation in the scores of a nondeterministic learner.

use super::metric_estimate::{Aggregation, MetricEstimate};
use crate::metrics::mean::compute_mean;
use crate::metrics::metric::Metric;
use crate::stats::corrected_t_test::compute_standard_deviation;
use crate::store::records::rerun_variation::RerunVariation;

/// The variation among the `reported` estimate and its `reruns`; `None` unless a rerun scored the same folds.
///
/// Fits vary independently, so the variance of a run's mean is computed from the per-fold variances, which have more
/// degrees of freedom than the runs' means. Those are combined by Satterthwaite's approximation (1946).
pub(super) fn measure_variation<'a>(
    learner: &str,
    metric: Metric,
    reported: &'a MetricEstimate,
    reruns: impl Iterator<Item = &'a MetricEstimate>,
) -> Option<RerunVariation> {
    let reported_mean = reported.folds.mean?;
    let has_same_folds = |run: &&MetricEstimate| {
        run.folds.values.iter().map(Option::is_some).eq(reported.folds.values.iter().map(Option::is_some))
    };
    let runs: Vec<&MetricEstimate> = std::iter::once(reported).chain(reruns.filter(has_same_folds)).collect();
    if runs.len() < 2 {
        return None;
    }
    let compute_variance = |fold: usize| {
        let values: Vec<f64> = runs.iter().filter_map(|run| run.folds.values[fold]).collect();
        compute_standard_deviation(&values).map_or(0.0, |sd| sd * sd)
    };
    let variances: Vec<f64> = (0..reported.folds.values.len()).map(compute_variance).collect();
    let variance_sum: f64 = variances.iter().sum();
    let square_sum: f64 = variances.iter().map(|variance| variance * variance).sum();
    let sd_of_mean = variance_sum.sqrt() / reported.folds.defined_count as f64;
    let mean_offset = compute_mean(runs.iter().filter_map(|run| Some(run.folds.mean? - reported_mean)))?;
    let is_pooled = matches!(reported.aggregation, Aggregation::Pooled(_));
    let pooled_offsets: Vec<f64> =
        runs.iter().filter(|_| is_pooled).filter_map(|run| Some(run.estimate? - reported.estimate?)).collect();
    Some(RerunVariation {
        learner: learner.to_owned(),
        metric: metric.name().to_owned(),
        run_count: runs.len(),
        sd: sd_of_mean.max(compute_standard_deviation(&pooled_offsets).unwrap_or(0.0)),
        degrees_of_freedom: (runs.len() - 1) as f64 * variance_sum * variance_sum / square_sum.max(f64::MIN_POSITIVE),
        mean_offset,
        estimate_offset: compute_mean(pooled_offsets).unwrap_or(mean_offset),
    })
}
