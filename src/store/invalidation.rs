//! Which stored fits are outdated: those that `--fresh` redoes, and those of a `command` whose inputs have changed.

use super::fit::PlannedFit;
use super::inputs::provenance::compute_origin_key;
use super::inputs::snapshot::ProgramInputs;
use super::prediction_store::{PredictionStore, iter_plan_keys};
use super::records::dataset_entry::DatasetEntry;
use super::records::digest::Digest;
use super::records::framing::RecordStatus;
use super::records::learner_entry::LearnerEntry;
use super::records::manifest::Manifest;
use crate::error::{Error, Result};

/// Stored fits that a run must redo. They are removed from the index of this process, and
/// [`PredictionStore::delete_invalidated`] deletes them on disk.
#[derive(Default)]
pub(crate) struct Invalidation {
    keys: Vec<Digest>,
    /// Fits from another machine that differ from this one only in their environment.
    remote_keys: Vec<Digest>,
    /// For each learner whose inputs have changed, a message that names one of them.
    pub messages: Vec<String>,
}

impl Invalidation {
    /// Exempts from deletion the fits that may still be valid on the machine that made them, such as a compute node.
    pub(crate) fn keep_remote_fits(&mut self) {
        self.remote_keys.clear();
    }
}

/// A learner, and those of its fits that a run or shard is responsible for.
pub(crate) struct AssignedFits<'a> {
    /// The learner.
    pub learner: &'a LearnerEntry,
    /// The inputs of its programs, if it starts any.
    pub inputs: Option<&'a ProgramInputs>,
    /// The fits.
    pub fits: Vec<&'a PlannedFit>,
}

impl PredictionStore {
    /// Invalidates every fit of `assignments`, which are on `datasets`.
    pub(crate) fn invalidate_all<'a>(
        &self,
        datasets: impl Iterator<Item = &'a DatasetEntry>,
        assignments: &[AssignedFits],
    ) -> Invalidation {
        // Storing the plans again lets the files of earlier runs be deleted.
        for key in datasets.flat_map(iter_plan_keys) {
            self.log.hide_record(key);
        }
        let mut invalidation = Invalidation::default();
        for AssignedFits { learner, fits, .. } in assignments {
            for planned in fits {
                self.invalidate_fit(learner, planned.compute_record_key(learner), &mut invalidation.keys);
            }
        }
        invalidation
    }

    /// Invalidates the fits of `assignments` whose programs' inputs have changed. `all_fits` includes other shards'.
    pub(crate) fn invalidate_stale(
        &self,
        all_fits: &[PlannedFit],
        assignments: &[AssignedFits],
    ) -> Result<Invalidation> {
        let learners = assignments.iter().map(|assignment| assignment.learner);
        let provenance = self.load_provenance(learners, all_fits)?;
        let mut invalidation = Invalidation::default();
        for AssignedFits { learner, inputs, fits } in assignments {
            let Some(inputs) = inputs else { continue };
            let keys = fits
                .iter()
                .map(|planned| planned.compute_record_key(learner))
                .filter(|&key| self.log.get_status(key).is_some());
            let stale = provenance.find_stale_fits(inputs, keys);
            if let Some(fit) = stale.first() {
                let name = learner.get_spec_name();
                invalidation
                    .messages
                    .push(format!("the stored fits of `{name}` are redone, since {}", fit.staleness.reason));
            }
            for fit in stale {
                let keys = if fit.staleness.is_remote { &mut invalidation.remote_keys } else { &mut invalidation.keys };
                self.invalidate_fit(learner, fit.key, keys);
            }
        }
        invalidation.messages.dedup();
        Ok(invalidation)
    }

    fn invalidate_fit(&self, learner: &LearnerEntry, fit_key: Digest, keys: &mut Vec<Digest>) {
        for key in [fit_key].into_iter().chain(learner.has_program.then(|| compute_origin_key(fit_key))) {
            self.log.hide_record(key);
            keys.push(key);
        }
    }

    /// Deletes the invalidated fits, so that neither a resumed run nor a merge finds them.
    pub(crate) fn delete_invalidated(&self, invalidation: &Invalidation) -> Result<()> {
        self.log.delete_records(&[&invalidation.keys[..], &invalidation.remote_keys].concat())
    }

    /// The planned fits on all data sets of `manifest`; none if it has no `command`.
    fn list_command_fits(&self, manifest: &Manifest) -> Result<Vec<PlannedFit>> {
        let mut fits = Vec::new();
        if manifest.learners.iter().any(|learner| learner.has_program) {
            for dataset in &manifest.datasets {
                fits.extend(self.read_plan(dataset)?.fits);
            }
        }
        Ok(fits)
    }

    /// Fails if the finished fits of a `command` in `manifest` were made from different versions of a file.
    pub(crate) fn validate_inputs(&self, manifest: &Manifest) -> Result<()> {
        let fits = self.list_command_fits(manifest)?;
        let provenance = self.load_provenance(manifest.learners.iter(), &fits)?;
        for learner in manifest.learners.iter().filter(|learner| learner.has_program) {
            let keys = fits.iter().map(|planned| planned.compute_record_key(learner));
            let finished_keys = keys.filter(|&key| self.log.get_status(key) >= Some(RecordStatus::FINISHED));
            if let Some(name) = provenance.find_conflict(finished_keys) {
                let message = format!("the shards ran `{}` with different versions of `{name}`", learner.name);
                return Err(Error::new(message).with_help("run every shard again, which redoes only the outdated fits"));
            }
        }
        Ok(())
    }

    /// Removes the files that the programs wrote from each [`LearnerEntry::files`] of `manifest`.
    pub(crate) fn remove_program_outputs(&self, manifest: &mut Manifest) -> Result<()> {
        let provenance = self.load_provenance(manifest.learners.iter(), &self.list_command_fits(manifest)?)?;
        for learner in &mut manifest.learners {
            learner.files.retain(|name, _| !provenance.is_output(name));
        }
        Ok(())
    }
}
