//! The fits that exceeded their part of the memory limit, and run later with nothing else in memory.

use super::dataset_plan::FitGroup;
use super::fit_estimator::FitEstimator;
use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Identifies the fits that can follow one load of a data set: those whose learners precompute the same for it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct LoadKey {
    dataset_index: usize,
    precomputed_bytes: u64,
}

/// [`FitGroup::fit_indices`] by [`FitGroup::learner_indices`].
type FitsByLearners = BTreeMap<Vec<usize>, Vec<usize>>;

/// One load of a data set, and the fits that follow it.
pub(super) struct DeferredLoad {
    pub dataset_index: usize,
    pub groups: Vec<FitGroup>,
}

#[derive(Default)]
pub(super) struct DeferredFits(Mutex<BTreeMap<LoadKey, FitsByLearners>>);

impl DeferredFits {
    /// Defers these fits of these learners on the data set of `estimator`.
    pub(super) fn add_fits(&self, estimator: &FitEstimator, learner_indices: &[usize], fit_indices: &[usize]) {
        let mut learners_by_load: BTreeMap<LoadKey, Vec<usize>> = BTreeMap::new();
        for &learner_index in learner_indices {
            let precomputed_bytes = estimator.estimate_precomputed_bytes(learner_index);
            let key = LoadKey { dataset_index: estimator.dataset.index, precomputed_bytes };
            learners_by_load.entry(key).or_default().push(learner_index);
        }
        let mut loads = self.lock_loads();
        for (key, learner_indices) in learners_by_load {
            loads.entry(key).or_default().entry(learner_indices).or_default().extend(fit_indices);
        }
    }

    /// Defers the loading of the data set of `estimator`, and the fits of `groups`.
    pub(super) fn add_dataset(&self, estimator: &FitEstimator, groups: &[FitGroup]) {
        for group in groups {
            self.add_fits(estimator, &group.learner_indices, &group.fit_indices);
        }
        // A data set without pending fits is still loaded, to store its plan.
        if groups.is_empty() {
            self.lock_loads()
                .entry(LoadKey { dataset_index: estimator.dataset.index, precomputed_bytes: 0 })
                .or_default();
        }
    }

    /// Removes and returns everything that was deferred, in the order of the data sets.
    pub(super) fn take_loads(&self) -> Vec<DeferredLoad> {
        let create_group = |(learner_indices, fit_indices)| FitGroup { learner_indices, fit_indices };
        let loads = std::mem::take(&mut *self.lock_loads()).into_iter();
        loads
            .map(|(key, fits)| DeferredLoad {
                dataset_index: key.dataset_index,
                groups: fits.into_iter().map(create_group).collect(),
            })
            .collect()
    }

    fn lock_loads(&self) -> MutexGuard<'_, BTreeMap<LoadKey, FitsByLearners>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
