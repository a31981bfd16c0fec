//! Fits one learner on all training rows and predicts the rows of another file, for `foldwise predict`.

use super::fit_runner::FitRunner;
use super::loaded_dataset::validate_learner;
use super::memory_estimates::estimate_prediction_bytes;
use super::prediction_request::PredictionRequest;
use crate::data::sample::Sample;
use crate::error::Result;
use crate::io::assemble::ParsedDataset;
use crate::io::new_rows::reader::NewRows;
use crate::learn::context::{FitContext, FitError};
use crate::learn::fit_and_predict::{FitReport, catch_panic};
use crate::learn::view::View;
use crate::resample::splits::SplitId;
use crate::spec::datasets::dataset_spec::DatasetSpec;
use crate::spec::experiment::Experiment;
use crate::spec::learner_spec::LearnerSpec;
use crate::system::resources::MemoryLimit;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The fit of one learner, with its predictions for every row of a file.
pub(crate) struct NewPredictions {
    pub classes: Vec<String>,
    pub report: FitReport,
    /// The warnings about the training data and the file, each prefixed with its name.
    pub warnings: Vec<String>,
}

/// Fits `learner` on the training rows of `dataset`, within the limits of `experiment`, and predicts the file at `path`.
/// The fit has the random stream of a run with that file as `test:`.
pub(crate) fn predict_file(
    experiment: &Experiment,
    dataset: &DatasetSpec,
    learner: &LearnerSpec,
    path: &Path,
    worker_program: PathBuf,
) -> Result<NewPredictions> {
    learner.configured.learner.start_processes();
    let ParsedDataset { mut data, file_schema, warnings, .. } =
        dataset.load_for_resampling(experiment.get_resampling(dataset), experiment.seed)?;
    validate_learner(learner, &data)?;
    let NewRows { data: new_data, warnings: file_warnings } = dataset.read_new_rows(path, &mut data, &file_schema)?;
    let warnings = (warnings.iter().map(|warning| format!("{}: {warning}", dataset.name)))
        .chain(file_warnings.iter().map(|warning| format!("{}: {warning}", path.display())))
        .collect();
    let classes = data.classes.clone();

    let runner = FitRunner::new(experiment, Some(worker_program));
    let uses_worker = runner.uses_worker(&*learner.configured.learner);
    let hints = learner.configured.learner.scheduling_hints();
    let shape = data.compute_shape();
    // A worker has a copy of both data sets, and each side has a serialized one while it is sent.
    let copy_count = if uses_worker { 4 } else { 1 };
    let held_bytes = copy_count * (shape.estimate_memory() + new_data.compute_shape().estimate_memory())
        + hints.estimate_precomputed_memory(&shape)
        + estimate_prediction_bytes(new_data.row_count(), shape.class_count);
    let limit = MemoryLimit::new(experiment.limits.memory);
    limit.check_capacity("holding the training data, the new rows and their scores", held_bytes)?;
    let context = FitContext::new(SplitId::default().derive_fit_stream(experiment.seed))
        .with_timeout(experiment.limits.timeout)
        .with_memory(limit.capacity() - held_bytes);

    let training_rows = Sample::from_rows((0..data.training_row_count() as u32).collect());
    let all_rows = View::from_dataset(Arc::new(data));
    if !uses_worker {
        let context = context.with_new_counters().with_memory(limit.capacity());
        // An error recurs in the fit, which reports it.
        _ = catch_panic(|| context.run_timed(|| hints.precompute(&all_rows, &context)));
    }
    let request = PredictionRequest {
        row_indices: new_data.list_rows(),
        new_data: Some(Arc::new(new_data)),
        importance_task: None,
    };
    let mut report =
        runner.run_fit(&learner.configured, &all_rows.select_fold(training_rows), request, &context).report;
    if let Err(FitError::OutOfMemory { needed }) = &mut report.outcome {
        *needed = needed.saturating_add(limit.0 - context.memory());
    }
    Ok(NewPredictions { classes, report, warnings })
}
