//! Estimates of the time and memory of the fits on one data set. They affect scheduling, never a prediction.

use super::dataset_plan::{DatasetPlan, FitGroup};
use super::fit_runner::FitRunner;
use super::memory_estimates::{estimate_fit_overhead, estimate_predicted_rows};
use super::plan::ExecutionPlan;
use crate::learn::learner::{Learner, Needs};
use crate::model_selection::importance::task::estimate_importance_bytes;
use crate::store::fit::{FitKind, PlannedFit};

#[derive(Clone, Copy)]
pub(super) struct FitEstimator<'a> {
    pub plan: &'a ExecutionPlan<'a>,
    pub dataset: &'a DatasetPlan,
    pub runner: &'a FitRunner<'a>,
    /// The bytes for all data sets and fits together.
    pub capacity: u64,
}

impl FitEstimator<'_> {
    pub(super) fn get_learner(&self, learner_index: usize) -> &dyn Learner {
        &*self.plan.experiment.learners[learner_index].configured.learner
    }

    /// The learner's estimate for the training set of `planned`.
    pub(super) fn estimate_needs(&self, learner_index: usize, planned: &PlannedFit) -> Needs {
        let training_shape = self.dataset.training_shape;
        let shape = match planned.kind {
            FitKind::TrainingFraction(fraction) => {
                training_shape.with_row_count((training_shape.row_count as f64 * fraction).ceil() as usize)
            }
            FitKind::AllRows => self.dataset.shape,
            FitKind::Split | FitKind::Rerun(_) => training_shape,
        };
        self.get_learner(learner_index).needs(&shape)
    }

    /// The bytes that the learner precomputes for the data set.
    pub(super) fn estimate_precomputed_bytes(&self, learner_index: usize) -> u64 {
        self.plan.learners[learner_index].hints.estimate_precomputed_memory(&self.dataset.shape)
    }

    /// The bytes of the data set with what the learner precomputes for it.
    pub(super) fn estimate_resident_bytes(&self, learner_index: usize) -> u64 {
        self.dataset.data_bytes + self.estimate_precomputed_bytes(learner_index)
    }

    /// The largest grant of a fit of the learner: the one that it gets when no other job is running.
    pub(super) fn compute_max_grant(&self, learner_index: usize) -> u64 {
        self.capacity.saturating_sub(self.estimate_resident_bytes(learner_index))
    }

    /// The bytes of the copies of the data set for a fit in a worker process: the worker's, and a serialized one on
    /// each side while it is sent.
    pub(super) fn estimate_worker_bytes(&self, learner_index: usize) -> u64 {
        if self.runner.uses_worker(self.get_learner(learner_index)) { 3 * self.dataset.data_bytes } else { 0 }
    }

    /// Whether the learner's minimum memory for `planned` is below its largest grant.
    fn is_feasible(&self, learner_index: usize, planned: &PlannedFit) -> bool {
        self.estimate_needs(learner_index, planned).min_memory < self.compute_max_grant(learner_index)
    }

    /// The indices of the learners that have a feasible fit in `groups`.
    pub(super) fn find_feasible_learners(&self, groups: &[FitGroup]) -> Vec<usize> {
        let mut learner_indices = Vec::new();
        for group in groups {
            let fits = self.dataset.select_representative_fits(group);
            let has_feasible_fit = |&index: &usize| fits.iter().any(|planned| self.is_feasible(index, planned));
            learner_indices.extend(group.learner_indices.iter().copied().filter(has_feasible_fit));
        }
        learner_indices
    }

    /// The needs of a job that fits the learners of `group` on one split, with the split and the predictions.
    pub(super) fn estimate_job_needs(&self, group: &FitGroup) -> Needs {
        let fits = self.dataset.select_representative_fits(group);
        let needs = Needs::from_sequence(fits.iter().flat_map(|planned| {
            let feasible_indices = group.learner_indices.iter().filter(|&&index| self.is_feasible(index, planned));
            feasible_indices.map(|&index| self.estimate_needs(index, planned))
        }));
        let split_bytes = fits.iter().map(|planned| self.estimate_typical_overhead(planned)).max().unwrap_or(0);
        let worker_bytes = group.learner_indices.iter().map(|&index| self.estimate_worker_bytes(index)).max();
        // The extra eighth is for larger test sets, since a fit that exceeds its grant is deferred, which is slow.
        let overhead =
            split_bytes + split_bytes / 8 + worker_bytes.unwrap_or(0) + self.estimate_importance_overhead(group);
        Needs {
            seconds: needs.seconds,
            min_memory: needs.min_memory + overhead,
            useful_memory: needs.useful_memory.saturating_add(overhead),
        }
    }

    /// The bytes that permutation importance takes after a fit of `group`; 0 unless the spec requests it.
    fn estimate_importance_overhead(&self, group: &FitGroup) -> u64 {
        if !self.plan.experiment.importance {
            return 0;
        }
        let shape = &self.dataset.shape;
        let test_row_count = estimate_predicted_rows(shape.row_count, &self.dataset.entry.design, false);
        let mut hints = group.learner_indices.iter().map(|&index| &self.plan.learners[index].hints);
        estimate_importance_bytes(&shape.with_row_count(test_row_count), hints.any(|hints| hints.fits_when_predicting))
    }

    /// The bytes of the split and the predictions of a typical fit of the kind of `planned`.
    fn estimate_typical_overhead(&self, planned: &PlannedFit) -> u64 {
        let shape = &self.dataset.shape;
        let predicts_all_rows = planned.kind == FitKind::AllRows || self.plan.needs_training_scores(planned);
        estimate_fit_overhead(
            shape,
            estimate_predicted_rows(shape.row_count, &self.dataset.entry.design, predicts_all_rows),
        )
    }
}
