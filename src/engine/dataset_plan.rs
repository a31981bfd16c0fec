//! The fits on one data set, grouped by the work that their learners share. A plan does not hold the data.

use super::loaded_dataset::LoadedDataset;
use super::memory_estimates::{ResultSize, estimate_dataset_bytes, estimate_training_shape};
use crate::data::dataset::Shape;
use crate::learn::learner::{Learner, group_by_cache_key};
use crate::spec::experiment::Experiment;
use crate::store::fit::PlannedFit;
use crate::store::records::dataset_entry::DatasetEntry;

/// Learners that are fitted sequentially on one view, so that they share its cache, and the fits that they get.
pub(super) struct FitGroup {
    /// Indices into [`Experiment::learners`], in the order of fitting.
    pub learner_indices: Vec<usize>,
    /// Indices into [`DatasetPlan::fits`].
    pub fit_indices: Vec<usize>,
}

/// The manifest entry, the fits and the size of a validated data set.
pub(super) struct DatasetPlan {
    /// The index into [`Experiment::datasets`].
    pub index: usize,
    pub entry: DatasetEntry,
    pub fits: Vec<PlannedFit>,
    /// The fits that this run or shard is responsible for.
    pub groups: Vec<FitGroup>,
    pub shape: Shape,
    /// The shape of a typical training set.
    pub training_shape: Shape,
    /// The memory of the data set when it is loaded.
    pub data_bytes: u64,
    pub result_size: ResultSize,
}

impl DatasetPlan {
    /// The plan for every fit on `dataset`, which is `experiment.datasets[index]`.
    pub(super) fn new(experiment: &Experiment, index: usize, dataset: &LoadedDataset, result_size: ResultSize) -> Self {
        let (entry, fits) = dataset.create_plan(experiment, &experiment.datasets[index].name);
        let shape = dataset.data.compute_shape();
        let shape_without_test_file = shape.with_row_count(dataset.data.test_start.unwrap_or(shape.row_count));
        let training_shape = estimate_training_shape(shape_without_test_file, entry.design.method);
        let groups = group_learners(experiment, &training_shape)
            .into_iter()
            .map(|learner_indices| FitGroup { learner_indices, fit_indices: (0..fits.len()).collect() })
            .collect();
        let data_bytes = estimate_dataset_bytes(&dataset.data, &entry.design);
        Self { index, entry, fits, groups, shape, training_shape, data_bytes, result_size }
    }

    /// The first fit of each kind in `group`, which represents the others of its kind in estimates.
    pub(super) fn select_representative_fits(&self, group: &FitGroup) -> Vec<&PlannedFit> {
        let runs = group.fit_indices.chunk_by(|&a, &b| self.fits[a].kind == self.fits[b].kind);
        runs.map(|fit_indices| &self.fits[fit_indices[0]]).collect()
    }
}

/// The [`FitGroup::learner_indices`] of each group, for training sets of `training_shape`.
pub(super) fn group_learners(experiment: &Experiment, training_shape: &Shape) -> Vec<Vec<usize>> {
    let learners: Vec<&dyn Learner> = experiment.learners.iter().map(|spec| &*spec.configured.learner).collect();
    group_by_cache_key(&learners, training_shape)
}
