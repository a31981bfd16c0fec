//! The work of the executor's jobs: precomputing for a data set, and fitting a group of learners on one split.

use super::fit_estimator::FitEstimator;
use super::loaded_dataset::{FitInput, LoadedDataset};
use super::memory_estimates::{estimate_fit_overhead, estimate_prediction_bytes};
use super::prediction_request::{FitOutput, PredictionRequest};
use super::progress::Progress;
use crate::error::Result;
use crate::learn::context::{FitContext, FitError};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::fit_and_predict::{FitReport, catch_panic};
use crate::learn::view::View;
use crate::metrics::predictions::Predictions;
use crate::model_selection::importance::task::ImportanceTask;
use crate::random::Stream;
use crate::store::fit::{PlannedFit, StoredFit, TrainingPredictions};
use crate::store::prediction_store::PredictionStore;
use std::collections::BTreeSet;

/// The store compresses a fit as one LZ4 block, whose length has 32 bits.
const MAX_PREDICTION_BYTES: u64 = 4_000_000_000;

/// What the learners precomputed for a data set.
pub(super) struct Precomputed {
    /// The view of all rows, whose cache holds the results.
    all_rows: View,
    /// The indices of the learners whose precomputation exceeded `limits.timeout`.
    timed_out_learners: BTreeSet<usize>,
}

/// Runs and stores fits on the data set of `estimator`.
#[derive(Clone, Copy)]
pub(super) struct GroupFitter<'a> {
    pub estimator: FitEstimator<'a>,
    pub store: &'a PredictionStore,
    pub progress: &'a dyn Progress,
    /// The part of `limits.memory` that the program and the store's index take.
    pub fixed_bytes: u64,
    /// Whether a fit that exceeds a grant below the maximum is deferred. Otherwise it fails.
    pub can_defer: bool,
}

impl GroupFitter<'_> {
    /// Runs the precomputations of the learners at `learner_indices`, each under `limits.timeout`.
    pub(super) fn precompute_for_learners(&self, dataset: &LoadedDataset, learner_indices: &[usize]) -> Precomputed {
        let estimator = &self.estimator;
        let all_rows = View::from_dataset(dataset.data.clone());
        let mut timed_out_learners = BTreeSet::new();
        // Learners that precompute the same number of bytes share that work, so it times out only once.
        let mut timed_out_sizes = BTreeSet::new();
        for &index in learner_indices.iter().filter(|&&index| !estimator.get_learner(index).abilities().isolated) {
            let hints = &estimator.plan.learners[index].hints;
            let precomputed_bytes = estimator.estimate_precomputed_bytes(index);
            let context = FitContext::new(Stream::new(0))
                .with_timeout(estimator.plan.experiment.limits.timeout)
                .with_memory(precomputed_bytes + estimator.compute_max_grant(index));
            // Any other error recurs in each fit, which reports it.
            if timed_out_sizes.contains(&precomputed_bytes)
                || catch_panic(|| context.run_timed(|| hints.precompute(&all_rows, &context)))
                    == Err(FitError::TimedOut)
            {
                timed_out_learners.insert(index);
                timed_out_sizes.extend((precomputed_bytes > 0).then_some(precomputed_bytes));
            }
        }
        Precomputed { all_rows, timed_out_learners }
    }

    /// Fits the learners at `learner_indices` sequentially on one view, within `grant` bytes, and stores the results.
    /// Returns the indices of the learners that must be deferred.
    pub(super) fn fit_group(
        &self,
        dataset: &LoadedDataset,
        precomputed: &Precomputed,
        learner_indices: &[usize],
        planned: &PlannedFit,
        grant: u64,
    ) -> Result<Vec<usize>> {
        let estimator = &self.estimator;
        let plan = estimator.plan;
        let shape = &estimator.dataset.shape;
        let FitInput { train, test_rows, stream } =
            dataset.prepare_fit(&precomputed.all_rows, planned.split, planned.kind);
        let with_training = plan.needs_training_scores(planned);
        let mut predicted_rows = test_rows.clone();
        if with_training {
            predicted_rows.extend(train.row_indices());
            predicted_rows.sort_unstable();
        }
        let split_overhead = estimate_fit_overhead(shape, predicted_rows.len());
        let prediction_bytes = estimate_prediction_bytes(predicted_rows.len(), shape.class_count);
        let mut deferred_learners = Vec::new();
        for &index in learner_indices.iter().filter(|&&index| !plan.is_finished(self.store, index, planned)) {
            let needs = estimator.estimate_needs(index, planned);
            let max_grant = estimator.compute_max_grant(index);
            let grant = grant.min(max_grant);
            let overhead = split_overhead + estimator.estimate_worker_bytes(index);
            let required_bytes = needs.min_memory.saturating_add(overhead);
            let FitOutput { mut report, mut importances } = if prediction_bytes > MAX_PREDICTION_BYTES {
                FitReport::from_error(FitError::Other(format!(
                    "the scores of {} rows and {} classes exceed the limit of 4 GB per fit; use smaller test sets",
                    predicted_rows.len(),
                    shape.class_count
                )))
                .into()
            } else if required_bytes > grant {
                FitReport::from_error(FitError::OutOfMemory { needed: needs.min_memory }).into()
            } else if precomputed.timed_out_learners.contains(&index) {
                FitReport::from_error(FitError::TimedOut).into()
            } else {
                let context =
                    FitContext::new(stream).with_timeout(plan.experiment.limits.timeout).with_memory(grant - overhead);
                let importance_task = plan
                    .get_importance_metric(planned)
                    .map(|metric| ImportanceTask { metric, test_rows: test_rows.clone() });
                let request = PredictionRequest { importance_task, ..PredictionRequest::from_rows(&predicted_rows) };
                estimator.runner.run_fit(&plan.experiment.learners[index].configured, &train, request, &context)
            };
            if let (Err(FitError::OutOfMemory { needed }), _) | (_, Some(Err(FitError::OutOfMemory { needed }))) =
                (&mut report.outcome, &mut importances)
            {
                if self.can_defer && grant < max_grant && required_bytes <= max_grant {
                    deferred_learners.push(index);
                    continue;
                }
                // The message suggests a value of `limits.memory`, which also covers the data and the program.
                *needed = needed.saturating_add(overhead + estimator.estimate_resident_bytes(index) + self.fixed_bytes);
            }
            report.diagnostics.extend(importances.map(|importances| match importances {
                Ok(losses) => FitDiagnostic::PermutationImportances(losses),
                Err(error) => FitDiagnostic::ImportanceFailed(error.to_string()),
            }));
            let mut training = None;
            if with_training && let Ok(predictions) = &mut report.outcome {
                training = Some(TrainingPredictions {
                    row_indices: train.row_indices().to_vec(),
                    predictions: select_predictions(predictions, &predicted_rows, train.row_indices()),
                });
                *predictions = select_predictions(predictions, &predicted_rows, &test_rows);
            }
            let training_size = train.sample().total_count();
            let fit = StoredFit { test_rows: test_rows.clone(), report, training_size, training };
            let learner = &plan.learners[index];
            self.store.add_fit(&learner.entry, learner.inputs.as_ref(), planned, &fit)?;
            self.progress.finish_fit(needs.seconds);
        }
        Ok(deferred_learners)
    }
}

/// The predictions for `selected_rows`, out of the `predictions` for the ascending `predicted_rows`.
fn select_predictions(predictions: &Predictions, predicted_rows: &[u32], selected_rows: &[u32]) -> Predictions {
    let positions = || selected_rows.iter().filter_map(|row| predicted_rows.binary_search(row).ok());
    let scored_positions = positions().filter(|_| !predictions.scores.is_empty());
    Predictions {
        labels: positions().map(|position| predictions.labels[position]).collect(),
        scores: scored_positions.flat_map(|position| predictions.get_row_scores(position)).copied().collect(),
        ..*predictions
    }
}
