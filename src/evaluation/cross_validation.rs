//! Evaluates one learner on one data set in memory, without a spec or a result directory.

use super::estimation::{FoldOutcome, estimate_metrics};
use super::protocol::{FitScores, LabeledRows, ScoringProtocol};
use crate::data::dataset::Dataset;
use crate::error::{Error, ErrorKind, Result};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::fit_and_predict::FitReport;
use crate::learn::learner::{Learner, validate_weight_support};
use crate::learn::view::View;
use crate::metrics::metric::Metric;
use crate::preprocessing::default_tfidf::run_with_default_tfidf;
use crate::random::Stream;
use crate::resample::outer::Splits;
use crate::resample::resampling::{Resampling, align_timeline};
use crate::resample::splits::Split;
use crate::system::resources::resolve_memory_limit;
use std::sync::Arc;

/// The result of [`cross_validate`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CrossValidation {
    /// The scores by each requested metric, in the order requested.
    pub scores: Vec<MetricScores>,
    /// Each split's fit time in seconds, summed over threads.
    pub fit_seconds: Vec<f64>,
    /// Problems that affect the scores, such as a class that some folds lack or a solver that did not converge.
    pub warnings: Vec<String>,
}

/// A learner's scores by one metric.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MetricScores {
    /// The metric.
    pub metric: Metric,
    /// The value that the tables of `foldwise run` show: the mean over folds, or the value on the pooled predictions
    /// where per-fold values would be biased. `None` if it is undefined, as log loss is for decision scores.
    pub estimate: Option<f64>,
    /// The sample standard deviation of `fold_values`, if at least two are defined.
    pub sd: Option<f64>,
    /// The value on each split's test rows, in order of repeat and fold; `None` where it is undefined.
    pub fold_values: Vec<Option<f64>>,
}

impl CrossValidation {
    /// The [estimate](MetricScores::estimate) of `metric`, if it was requested and is defined.
    pub fn get_estimate(&self, metric: Metric) -> Option<f64> {
        self.scores.iter().find(|scores| scores.metric == metric)?.estimate
    }
}

/// One split's fit, reduced to what the result needs.
struct ScoredSplit {
    scores: FitScores,
    fit_seconds: f64,
    is_unconverged: bool,
}

/// Fits `learner` on each split of `data` in parallel, and scores its predictions by `metrics`.
///
/// The splits depend only on `data`, `resampling` and `seed`, so calls with different learners are paired. The scores
/// equal those of `foldwise run` with the same seed, on any number of threads. Every fit runs in this process, on the
/// current rayon thread pool, within the default of `limits.memory`.
///
/// # Errors
///
/// If `data` has too few rows for `resampling` or does not suit `learner`, or a fit fails. The .632 and .632+
/// estimators are rejected; like confidence intervals and significance tests, they need a spec.
pub fn cross_validate(
    learner: &dyn Learner,
    data: &Dataset,
    resampling: Resampling,
    metrics: &[Metric],
    seed: u64,
) -> Result<CrossValidation> {
    if resampling.method().needs_training_error() {
        let message = "`cross_validate` supports only the out-of-bag estimator of the bootstrap";
        return Err(Error::invalid_parameter("resampling", message).with_help("run a spec for .632 and .632+"));
    }
    if data.labels.is_empty() {
        return Err(Error::invalid_parameter("data", "`data` has no labels"));
    }
    let mut data = data.clone();
    let mut warnings = Vec::from_iter(align_timeline(&mut data, resampling.method()));
    validate_weight_support(learner, "`learner`", &data)?;
    learner.validate_dataset(&data)?;
    let data = Arc::new(data);
    let splits = Splits::generate(data.clone(), "data", resampling, seed)?;
    let ids = splits.list_ids();
    let method = splits.compute_design().method;
    let protocol = ScoringProtocol {
        is_weighted: data.weights.is_some(),
        ..ScoringProtocol::new(metrics, method, &data.count_rows_per_class(), data.positive)
    };

    let scored_splits = run_with_default_tfidf(learner, |learner| {
        score_splits(learner, &View::from_dataset(data), &splits, &protocol, seed)
    })
    .map_err(|error| Error::new(format!("a fit failed: {error}")).with_kind(ErrorKind::Fit).with_source(error))?;

    let outcomes: Vec<FoldOutcome> = ids
        .iter()
        .zip(&scored_splits)
        .map(|(id, split)| FoldOutcome { repeat: id.repeat, scores: Some(&split.scores) })
        .collect();
    let scores = metrics.iter().zip(estimate_metrics(&protocol, &outcomes, None)).map(|(&metric, estimate)| {
        MetricScores { metric, estimate: estimate.estimate, sd: estimate.folds.sd, fold_values: estimate.folds.values }
    });
    warnings.extend(splits.list_warnings());
    let unconverged_count = scored_splits.iter().filter(|split| split.is_unconverged).count();
    if unconverged_count > 0 {
        warnings.push(format!("the solver did not converge in {unconverged_count} of {} fits", ids.len()));
    }
    let fit_seconds = scored_splits.iter().map(|split| split.fit_seconds).collect();
    Ok(CrossValidation { scores: scores.collect(), fit_seconds, warnings })
}

fn score_splits(
    learner: &dyn Learner,
    all_rows: &View,
    splits: &Splits,
    protocol: &ScoringProtocol,
    seed: u64,
) -> FitResult<Vec<ScoredSplit>> {
    let hints = learner.scheduling_hints();
    let shape = all_rows.compute_shape();
    let memory = resolve_memory_limit(None).saturating_sub(hints.estimate_precomputed_memory(&shape));
    let context = FitContext::new(Stream::new(seed)).with_memory(memory);
    hints.precompute(all_rows, &context)?;

    let ids = splits.list_ids();
    context.map_within_memory(ids.len(), learner.needs(&shape).min_memory, |index, task_context| {
        let Split { train, test } = splits.get_split(ids[index]);
        let fit_context = FitContext::new(ids[index].derive_fit_stream(seed)).with_memory(task_context.memory());
        let report = FitReport::fit_and_predict(learner, &all_rows.select_fold(train), &test, &fit_context);
        let predictions = report.outcome?;
        let rows = LabeledRows::select(&all_rows.data().labels, all_rows.data().weights.as_deref(), &test);
        Ok(ScoredSplit {
            scores: FitScores::new(&protocol.create_scorer(&predictions, &rows), protocol.metrics),
            fit_seconds: report.fit_seconds,
            is_unconverged: report.diagnostics.contains(&FitDiagnostic::Unconverged),
        })
    })
}
