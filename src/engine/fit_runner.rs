//! Runs one fit: in a worker process if the learner is isolated, and otherwise in this process.

use super::prediction_request::{FitOutput, PredictionRequest};
use super::worker::pool::WorkerPool;
use crate::classifiers::python::pool::stop_python_workers;
use crate::learn::context::FitContext;
use crate::learn::learner::Learner;
use crate::learn::view::View;
use crate::spec::experiment::Experiment;
use crate::spec::registry::ConfiguredLearner;
use std::path::{Path, PathBuf};

/// Fits the learners of one experiment. Dropping it ends its worker processes.
pub(crate) struct FitRunner<'a> {
    spec_directory: &'a Path,
    workers: Option<WorkerPool>,
}

impl Drop for FitRunner<'_> {
    fn drop(&mut self) {
        stop_python_workers();
    }
}

impl<'a> FitRunner<'a> {
    /// `worker_program` is started with the argument `worker`. With `None`, every fit runs in this process.
    pub(crate) fn new(experiment: &'a Experiment, worker_program: Option<PathBuf>) -> Self {
        Self { spec_directory: &experiment.directory, workers: worker_program.map(WorkerPool::new) }
    }

    /// Whether the fits of `learner` run in a worker process.
    pub(crate) fn uses_worker(&self, learner: &dyn Learner) -> bool {
        self.workers.is_some() && learner.abilities().isolated
    }

    /// Fits `configured` on `train`, and uses the model for `request`.
    pub(crate) fn run_fit(
        &self,
        configured: &ConfiguredLearner,
        train: &View,
        request: PredictionRequest,
        context: &FitContext,
    ) -> FitOutput {
        let learner = &*configured.learner;
        if let Some(workers) = &self.workers
            && self.uses_worker(learner)
        {
            return workers.run_fit(&configured.settings, self.spec_directory, train, request, context);
        }
        let (report, model) = request.fit_and_predict(learner, train, context);
        let importances = request
            .importance_task
            .zip(model)
            .map(|(task, model)| task.measure_importances(learner, &*model, train, context));
        FitOutput { report, importances }
    }
}
