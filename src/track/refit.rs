//! Fits a stored study again, and tests whether rerun variation explains a difference.

use super::noise::{DEFAULT_TOLERANCE, Decision};
use super::stored_results::StoredResults;
use crate::engine::executor::ExecutionResources;
use crate::engine::plan::ExecutionPlan;
use crate::engine::progress::Progress;
use crate::error::{Error, Result};
use crate::evaluation::summary::Summary;
use crate::metrics::metric::Metric;
use crate::report::csv_files::render_csv_files;
use crate::report::warnings::record_in_manifest;
use crate::run::{lock_output_directory, publish_results};
use crate::spec::experiment::Experiment;
use crate::store::output_directory::OutputDirectory;
use crate::store::prediction_store::PredictionStore;
use crate::store::records::manifest::Manifest;
use crate::system::resources::resolve_memory_limit;
use std::path::Path;
use tempfile::TempDir;

/// A learner whose refit differs by more than its recorded variation explains is rerun this many times, to measure it.
const RERUN_COUNT: usize = 24;
const COMMAND_RERUN_COUNT: usize = 6;

pub(super) fn create_temporary_directory() -> Result<TempDir> {
    tempfile::tempdir().map_err(|cause| Error::from_io("write to", &std::env::temp_dir(), cause))
}

/// Fits experiments again. It never reuses a stored fit.
pub(super) struct Refitter<'a> {
    pub stored: &'a StoredResults,
    pub resources: ExecutionResources,
    pub progress: &'a dyn Progress,
}

impl Refitter<'_> {
    /// Refits `experiment`, and writes only its CSV tables and manifest to `directory`.
    pub(super) fn refit_tables(
        &self,
        experiment: &Experiment,
        plan: &ExecutionPlan,
        directory: &Path,
    ) -> Result<StoredResults> {
        let output = OutputDirectory::open(directory)?;
        let mut manifest = self.create_manifest(plan, directory)?;
        let store = PredictionStore::new(directory, manifest.build.id);
        self.run_fits(experiment, plan, &store)?;
        let summary = Summary::from_store(&manifest, &store)?;
        record_in_manifest(&summary, &mut manifest);
        output.publish_files(&mut manifest, render_csv_files(&summary))?;
        StoredResults::read(directory)
    }

    /// Refits `experiment`, and writes to `directory` everything that a run does.
    pub(super) fn refit_with_reports(
        &self,
        experiment: &Experiment,
        plan: &ExecutionPlan,
        directory: &Path,
    ) -> Result<StoredResults> {
        let output = lock_output_directory(directory, self.progress)?;
        let manifest = self.create_manifest(plan, directory)?;
        let store = PredictionStore::open(directory, manifest.build.id);
        store.delete_invalidated(&plan.invalidate_fits(&store, true)?)?;
        self.run_fits(experiment, plan, &store)?;
        store.finish_monitoring()?;
        publish_results(&output, manifest, &store, false, self.progress)?;
        store.delete_unused();
        StoredResults::read(directory)
    }

    fn create_manifest(&self, plan: &ExecutionPlan, directory: &Path) -> Result<Manifest> {
        let mut manifest = Manifest { source: self.stored.manifest.source.clone(), ..plan.create_manifest(directory)? };
        for dataset in &mut manifest.datasets {
            // Intervals and tests of format 1 are checked with the method that computed them.
            let stored_dataset = self.stored.manifest.find_dataset(&dataset.name)?;
            if stored_dataset.effective_class_counts.is_empty() {
                dataset.effective_class_counts.clear();
            }
            dataset.bootstrap_units = stored_dataset.bootstrap_units.and(dataset.bootstrap_units);
        }
        Ok(manifest)
    }

    fn run_fits(&self, experiment: &Experiment, plan: &ExecutionPlan, store: &PredictionStore) -> Result<()> {
        let resources = ExecutionResources {
            memory_limit: resolve_memory_limit(experiment.limits.memory),
            ..self.resources.clone()
        };
        plan.run_fits(store, &resources, self.progress)
    }

    /// Checks a learner that is not deterministic on one data set. Describes a change that rerun variation does not
    /// explain.
    pub(super) fn check_variation(
        &self,
        experiment: &Experiment,
        refit: &StoredResults,
        dataset_index: usize,
        learner_index: usize,
    ) -> Result<Option<String>> {
        let entry = &refit.manifest.datasets[dataset_index];
        let learner = &experiment.learners[learner_index];
        let measure_change = |refit: &StoredResults, metric: Metric| {
            let [original, refitted] =
                [self.stored, refit].map(|results| results.get_scores(&entry.name, &learner.name, metric));
            let change = original.compute_changes(refitted).max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
            (change, original.estimate_noise(refitted, entry))
        };
        let is_explained = |&metric: &Metric| {
            let (change, noise) = measure_change(refit, metric);
            noise.classify_drop(change.abs(), DEFAULT_TOLERANCE) == Decision::Within
        };
        if refit.metrics.iter().all(is_explained) {
            return Ok(None);
        }
        let is_command = refit.manifest.learners[learner_index].has_program
            || learner.configured.learner.scheduling_hints().fits_when_predicting;
        let single_case = Experiment {
            datasets: vec![experiment.datasets[dataset_index].clone()],
            learners: vec![learner.clone()],
            baseline: 0,
            reruns: Some(if is_command { COMMAND_RERUN_COUNT } else { RERUN_COUNT }),
            learning_curve: Vec::new(),
            importance: false,
            ..experiment.clone()
        };
        let plan = ExecutionPlan::new(&single_case, None, self.resources.memory_limit)?;
        let reruns = self.refit_tables(&single_case, &plan, create_temporary_directory()?.path())?;
        let location = format!("data set {}, learner {}", entry.name, learner.name);
        for &metric in &refit.metrics {
            let (change, noise) = measure_change(&reruns, metric);
            let allowance = noise.compute_allowance(DEFAULT_TOLERANCE);
            if change.abs() > allowance {
                return Ok(Some(format!(
                    "{location}: {metric} over all folds moves by {change:+.4} when refitted, beyond the {allowance:.4} \
                     that the noise between its reruns allows"
                )));
            }
            if noise.is_too_large() {
                let error = Error::new(format!("{location}: {metric} varies too much between reruns to be verified"));
                return Err(error.with_help("run the spec again with more `reruns` or `repeats`, or seed the learner"));
            }
        }
        Ok(None)
    }
}
