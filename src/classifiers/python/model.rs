//! A fitted estimator, which stays in its worker.

use super::pool::{Pool, WorkerSlot, lock_mutex};
use super::protocol::{Description, Reply, ReplyHeader};
use super::traceback::format_message;
use super::training::Training;
use super::worker::ObjectHandle;
use crate::classifiers::majority::ClassPriorModel;
use crate::data::dataset::Dataset;
use crate::error::Error;
use crate::io::predictions::format::ScoreLayout;
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::learner::Model;
use crate::learn::view::View;
use crate::metrics::predictions::{Predictions, ScoreKind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Single-precision arithmetic may leave a probability this far outside the range from 0 to 1.
const PROBABILITY_TOLERANCE: f64 = 1e-6;

/// Where a fitted estimator is.
struct Location {
    slot: Arc<WorkerSlot>,
    handle: ObjectHandle,
}

struct PythonModel {
    training: Training,
    /// Locked before its slot, and never while a slot is held.
    location: Mutex<Location>,
    bytes: u64,
}

/// Replaces an estimator that has nothing to fit, which most libraries reject.
struct PriorModel {
    priors: ClassPriorModel,
    kind: ScoreKind,
}

impl Model for PriorModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        Ok(Predictions { kind: self.kind, ..self.priors.predict(data, rows, context)? })
    }
}

fn to_fit_error(error: Error) -> FitError {
    FitError::Other(error.message().to_owned())
}

/// The pool and the description of the estimator of `training`.
fn resolve_estimator<'a>(training: &'a Training, context: &FitContext) -> FitResult<(&'a Pool, &'a Description)> {
    let description = context.run_untimed(|| training.estimator.get_or_describe()).map_err(to_fit_error)?;
    Ok((training.estimator.get_pool().map_err(to_fit_error)?, description))
}

/// Fits in the worker of this thread. Neither waiting for that worker nor starting it counts as time of `context`.
fn fit_on_thread_worker(training: &Training, context: &FitContext) -> FitResult<(Location, ReplyHeader)> {
    let (pool, description) = resolve_estimator(training, context)?;
    let slot = pool.get_thread_slot();
    let context = &context.with_unreported_time();
    let (handle, reply) =
        context.run_untimed(|| training.fit_estimator(pool, &mut lock_mutex(&slot), description, context))?;
    Ok((Location { slot, handle }, reply.header))
}

/// Fits the estimator of `training`, which was created from `train`.
pub(super) fn fit_model(training: Training, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
    let (_, description) = resolve_estimator(&training, context)?;
    if training.classes.len() < 2 || training.encoding.count_columns(train.data()) == 0 {
        return Ok(Box::new(PriorModel { priors: ClassPriorModel::from_view(train), kind: description.score_kind() }));
    }
    training.require_table_memory(train.data().row_count(), description, context)?;
    let (location, reply) = fit_on_thread_worker(&training, context)?;
    context.report_time(Duration::from_secs_f64(reply.seconds));
    if let Some(warning) = reply.convergence_warning {
        // The rest often has numbers, which would make a separate cause of each fit.
        let first_line = warning.trim().lines().next().unwrap_or_default();
        let sentence = format_message(first_line.split(". ").next().unwrap_or_default());
        context.add_diagnostic(FitDiagnostic::Unconverged);
        context.add_diagnostic(FitDiagnostic::UnconvergedCause(format!(
            "the estimator warned: {}",
            sentence.trim_end_matches([':', '.'])
        )));
    }
    // The data set of a pipeline's last step is kept for this model alone.
    let data_bytes = if train.is_preprocessing_sample() { train.compute_shape().estimate_memory() } else { 0 };
    let bytes = location.handle.bytes() + training.measure_memory() + data_bytes;
    Ok(Box::new(PythonModel { training, location: Mutex::new(location), bytes }))
}

impl PythonModel {
    fn predict_rows(
        &self,
        data: &Dataset,
        rows: &[u32],
        with_scores: bool,
        context: &FitContext,
    ) -> FitResult<Predictions> {
        self.training.data.validate_schema(data).map_err(to_fit_error)?;
        let (pool, description) = resolve_estimator(&self.training, context)?;
        let kind = description.score_kind();
        let class_count = data.classes.len();
        if rows.is_empty() {
            return Ok(Predictions::from_scores(Vec::new(), class_count, kind));
        }
        self.training.require_table_memory(rows.len(), description, context)?;
        let request_context = &context.with_unreported_time();
        let reply = context.run_untimed(|| self.request_predictions(pool, data, rows, with_scores, request_context))?;
        context.report_time(Duration::from_secs_f64(reply.header.seconds));
        let [labels, scores] = [0, 1].map(|index| decode_numbers(reply.buffers.get(index)));
        Ok(Predictions { labels: self.map_labels(&labels)?, scores: self.map_scores(scores, kind)?, class_count, kind })
    }

    /// If another fit has ended the worker, the estimator is first fitted again with the same seed, untimed.
    fn request_predictions(
        &self,
        pool: &Pool,
        data: &Dataset,
        rows: &[u32],
        with_scores: bool,
        context: &FitContext,
    ) -> FitResult<Reply> {
        let mut location = lock_mutex(&self.location);
        loop {
            {
                let Location { slot, handle } = &*location;
                let mut slot = lock_mutex(slot);
                if slot.as_mut().is_some_and(|worker| worker.has_object(handle) && worker.is_running()) {
                    return pool.run_on_worker(&mut slot, context, |worker| {
                        self.training.predict_rows(worker, handle, data, rows, with_scores, context)
                    });
                }
            }
            let refit_context = context.with_new_counters().with_memory(context.memory().saturating_add(self.bytes));
            (*location, _) = fit_on_thread_worker(&self.training, &refit_context)?;
        }
    }

    /// The class index of each of the estimator's `labels`.
    fn map_labels(&self, labels: &[f64]) -> FitResult<Vec<u32>> {
        let classes = &self.training.classes;
        let map_label = |&label: &f64| {
            let class = classes.get(label as usize).filter(|_| label >= 0.0 && label.fract() == 0.0);
            class.map(|&class| class as u32).ok_or_else(|| {
                let last_label = classes.len() - 1;
                FitError::Other(format!("predict returned {label}, and fit received the labels 0 to {last_label}"))
            })
        };
        labels.iter().map(map_label).collect()
    }

    /// A score for each class of the data set, from `scores` for each of the estimator's labels.
    fn map_scores(&self, mut scores: Vec<f64>, kind: ScoreKind) -> FitResult<Vec<f64>> {
        let classes = &self.training.classes;
        let mut layout = ScoreLayout::new(self.training.data.classes.len());
        for &class in classes {
            _ = layout.add_column(class);
        }
        let mut mapped = Vec::with_capacity(scores.len());
        for row_scores in scores.chunks_exact_mut(classes.len()) {
            for score in row_scores.iter_mut().filter(|_| kind == ScoreKind::Probability) {
                if (*score - score.clamp(0.0, 1.0)).abs() <= PROBABILITY_TOLERANCE {
                    *score = score.clamp(0.0, 1.0);
                }
            }
            if !kind.is_valid_row(row_scores) {
                let shown = &row_scores[..row_scores.len().min(10)];
                return Err(FitError::Other(format!(
                    "predict_proba returned {shown:?}, which are not probabilities with a sum of 1"
                )));
            }
            layout.append_scores(row_scores, kind, &mut mapped);
        }
        Ok(mapped)
    }
}

fn decode_numbers(buffer: Option<&Vec<u8>>) -> Vec<f64> {
    buffer.iter().flat_map(|buffer| buffer.as_chunks().0).map(|&bytes| f64::from_ne_bytes(bytes)).collect()
}

impl Model for PythonModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        self.predict_rows(data, rows, true, context)
    }

    fn predict_labels(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Vec<u32>> {
        Ok(self.predict_rows(data, rows, false, context)?.labels)
    }

    fn memory(&self) -> u64 {
        self.bytes
    }
}
