//! Decides which stored fits a run may reuse.

use super::plan::ExecutionPlan;
use crate::error::Result;
use crate::store::invalidation::{AssignedFits, Invalidation};
use crate::store::prediction_store::PredictionStore;

impl ExecutionPlan<'_> {
    /// Hides from `store` those of this plan's fits that must run again: all of them if `fresh`, and otherwise those
    /// of a `command` whose inputs have changed.
    pub(crate) fn invalidate_fits(&self, store: &PredictionStore, fresh: bool) -> Result<Invalidation> {
        let mut assignments: Vec<_> = self
            .learners
            .iter()
            .map(|learner| AssignedFits {
                learner: &learner.entry,
                inputs: learner.inputs.as_deref(),
                fits: Vec::new(),
            })
            .collect();
        for dataset in &self.datasets {
            for group in &dataset.groups {
                for &learner_index in &group.learner_indices {
                    let assignment = &mut assignments[learner_index];
                    if fresh || assignment.learner.has_program {
                        assignment.fits.extend(group.fit_indices.iter().map(|&fit_index| &dataset.fits[fit_index]));
                    }
                }
            }
        }
        if fresh {
            return Ok(store.invalidate_all(self.iter_dataset_entries(), &assignments));
        }
        let all_fits: Vec<_> = self.datasets.iter().flat_map(|dataset| &dataset.fits).copied().collect();
        store.invalidate_stale(&all_fits, &assignments)
    }
}
