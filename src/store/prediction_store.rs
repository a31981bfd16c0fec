//! Reads and writes the fits and plans of one build.

use super::fit::{FitKind, FitPlan, PlannedFit, StoredFit};
use super::inputs::monitor::InputMonitor;
use super::inputs::provenance::Provenance;
use super::inputs::snapshot::ProgramInputs;
use super::output_directory::get_store_directory;
use super::record_log::RecordLog;
use super::records::dataset_entry::DatasetEntry;
use super::records::digest::Digest;
use super::records::fit::{GroupsRecord, WeightsRecord};
use super::records::framing::{RecordStatus, decode_body, encode_body};
use super::records::learner_entry::LearnerEntry;
use crate::error::{Error, Result};
use crate::learn::diagnostic::FitDiagnostic;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The stored fits of one build. Any number of threads may read and add concurrently.
pub(crate) struct PredictionStore {
    pub(super) log: RecordLog,
    /// The log files that existed when the store was opened.
    preexisting_files: Vec<PathBuf>,
    added_failure_count: AtomicUsize,
    monitor: Mutex<InputMonitor>,
}

impl PredictionStore {
    /// A store that writes to `output_directory`, with an empty index.
    pub(crate) fn new(output_directory: &Path, build_id: Digest) -> Self {
        let log = RecordLog::new(get_store_directory(output_directory), build_id);
        Self {
            preexisting_files: log.list_own_files(),
            log,
            added_failure_count: AtomicUsize::new(0),
            monitor: Mutex::new(InputMonitor::new()),
        }
    }

    /// The fits that the build `build_id` stored in `output_directory`.
    pub(crate) fn open(output_directory: &Path, build_id: Digest) -> Self {
        let store = Self::new(output_directory, build_id);
        store.include_directories(&[output_directory.to_owned()]);
        store
    }

    /// Adds the fits in `output_directories` to the index.
    pub(crate) fn include_directories(&self, output_directories: &[PathBuf]) {
        self.log.include_directories(output_directories.iter().map(|directory| get_store_directory(directory)));
    }

    /// The provenance of `fits` for those of `learners` that start a program.
    pub(super) fn load_provenance<'a>(
        &self,
        learners: impl Iterator<Item = &'a LearnerEntry>,
        fits: &[PlannedFit],
    ) -> Result<Provenance> {
        let learners = learners.filter(|learner| learner.has_program);
        let keys = learners.flat_map(|learner| fits.iter().map(|planned| planned.compute_record_key(learner)));
        Provenance::from_log(&self.log, keys)
    }

    /// Ends the monitoring of the programs' inputs. Returns the names of those that were edited during the fits.
    pub(crate) fn finish_monitoring(&self) -> Result<BTreeSet<String>> {
        self.lock_monitor().finish_run(&self.log)
    }

    fn lock_monitor(&self) -> MutexGuard<'_, InputMonitor> {
        self.monitor.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the fit is stored with its test predictions, and with its training predictions if `with_training`.
    pub(crate) fn is_finished(&self, learner: &LearnerEntry, planned: &PlannedFit, with_training: bool) -> bool {
        let required = if with_training { RecordStatus::WITH_TRAINING_SCORES } else { RecordStatus::FINISHED };
        !planned.applies_to(learner) || self.log.get_status(planned.compute_record_key(learner)) >= Some(required)
    }

    /// Whether the fit is stored, finished or failed.
    pub(crate) fn has_fit(&self, learner: &LearnerEntry, planned: &PlannedFit) -> bool {
        !planned.applies_to(learner) || self.log.get_status(planned.compute_record_key(learner)).is_some()
    }

    /// Stores `fit`. `inputs` are those of the learner's programs, if it starts any.
    pub(crate) fn add_fit(
        &self,
        learner: &LearnerEntry,
        inputs: Option<&Arc<ProgramInputs>>,
        planned: &PlannedFit,
        fit: &StoredFit,
    ) -> Result<()> {
        let is_importance_failure =
            |diagnostic: &FitDiagnostic| matches!(diagnostic, FitDiagnostic::ImportanceFailed(_));
        let status = match (&fit.report.outcome, &fit.training) {
            // The predictions are reported, and the next run tries again.
            _ if fit.report.diagnostics.iter().any(is_importance_failure) => RecordStatus::FAILED,
            (Err(_), _) => RecordStatus::FAILED,
            (Ok(_), None) => RecordStatus::FINISHED,
            (Ok(_), Some(_)) => RecordStatus::WITH_TRAINING_SCORES,
        };
        let is_reported_failure = fit.report.outcome.is_err() && !matches!(planned.kind, FitKind::Rerun(_));
        self.added_failure_count.fetch_add(usize::from(is_reported_failure), Relaxed);
        let key = planned.compute_record_key(learner);
        if let Some(inputs) = inputs {
            self.lock_monitor().record_fit(&self.log, learner.get_spec_name(), inputs, &fit.report, key, status)?;
        }
        self.log.append_record(key, status, &encode_body(&fit.to_record()))
    }

    /// The number of failed fits that [`Self::add_fit`] stored, without reruns.
    pub(crate) fn added_failure_count(&self) -> usize {
        self.added_failure_count.load(Relaxed)
    }

    /// Stores `plan`, unless it is stored already.
    pub(crate) fn add_plan(&self, plan: &FitPlan) -> Result<()> {
        let key = FitPlan::compute_key(&plan.fits);
        let weights_key = FitPlan::compute_weights_key(key);
        if let Some(weights) = plan.weights.as_ref().filter(|_| self.log.get_status(weights_key).is_none()) {
            let record = WeightsRecord { weights: weights.into() };
            self.log.append_record(weights_key, RecordStatus::FINISHED, &encode_body(&record))?;
        }
        let groups_key = FitPlan::compute_groups_key(key);
        if let Some(groups) = plan.groups.as_ref().filter(|_| self.log.get_status(groups_key).is_none()) {
            let record = GroupsRecord { groups: groups.into() };
            self.log.append_record(groups_key, RecordStatus::FINISHED, &encode_body(&record))?;
        }
        if self.log.get_status(key).is_some() {
            return Ok(());
        }
        self.log.append_record(key, RecordStatus::FINISHED, &encode_body(&plan.to_record()))
    }

    /// Whether the plan of `dataset` is stored.
    pub(crate) fn has_plan(&self, dataset: &DatasetEntry) -> bool {
        iter_plan_keys(dataset).all(|key| self.log.get_status(key).is_some())
    }

    /// Reads the plan of `dataset`.
    pub(crate) fn read_plan(&self, dataset: &DatasetEntry) -> Result<FitPlan> {
        let read_body = |key| self.log.create_reader().read_body(key)?.ok_or_else(|| make_missing_error(&dataset.name));
        let mut plan = FitPlan::from_record(decode_body(&read_body(dataset.plan)?)?, dataset.column_names_hash);
        if dataset.weight.is_some() {
            let record: WeightsRecord = decode_body(&read_body(FitPlan::compute_weights_key(dataset.plan))?)?;
            plan.weights = Some(record.weights.into_owned());
        }
        if dataset.resamples_groups() {
            let record: GroupsRecord = decode_body(&read_body(FitPlan::compute_groups_key(dataset.plan))?)?;
            plan.groups = Some(record.groups.into_owned());
        }
        Ok(plan)
    }

    /// Reads `learner`'s result of each of `fits`, lazily.
    pub(crate) fn read_fits<'a>(
        &'a self,
        learner: &'a LearnerEntry,
        fits: &'a [PlannedFit],
    ) -> impl Iterator<Item = Result<StoredFit>> + 'a {
        let mut reader = self.log.create_reader();
        fits.iter().map(move |planned| {
            let body = reader.read_body(planned.compute_record_key(learner))?;
            decode_body(&body.ok_or_else(|| make_missing_error(&learner.name))?).map(StoredFit::from_record)
        })
    }

    /// Copies the plan and the fits of `dataset` from the included directories into this store's directory.
    pub(crate) fn import_dataset(&self, dataset: &DatasetEntry, learners: &[LearnerEntry]) -> Result<()> {
        let plan = self.read_plan(dataset)?;
        let provenance = self.load_provenance(learners.iter(), &plan.fits)?;
        let fit_keys =
            learners.iter().flat_map(|learner| plan.fits.iter().map(|planned| planned.compute_record_key(learner)));
        let mut reader = self.log.create_reader();
        for key in provenance.list_keys().chain(fit_keys).chain(iter_plan_keys(dataset)) {
            self.log.import_record(key, &mut reader)?;
        }
        Ok(())
    }

    /// Deletes the preexisting log files that are from another build, or whose records have all been replaced.
    pub(crate) fn delete_unused(&self) {
        self.log.delete_unused(&self.preexisting_files);
    }
}

/// The keys of the records that hold the plan of `dataset`.
pub(super) fn iter_plan_keys(dataset: &DatasetEntry) -> impl Iterator<Item = Digest> + use<> {
    let weights_key = dataset.weight.is_some().then(|| FitPlan::compute_weights_key(dataset.plan));
    let groups_key = dataset.resamples_groups().then(|| FitPlan::compute_groups_key(dataset.plan));
    weights_key.into_iter().chain(groups_key).chain([dataset.plan])
}

fn make_missing_error(name: &str) -> Error {
    Error::new(format!("the predictions for `{name}` are not stored in this directory, or are damaged"))
        .with_help("git ignores stored predictions; run the spec again to restore them")
}
