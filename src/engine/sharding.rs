//! Assigns a study's fits to shards, from estimates that need no data set in memory.

use super::dataset_plan::group_learners;
use super::loading::load_all;
use super::memory_estimates::estimate_training_shape;
use crate::data::dataset::Shape;
use crate::error::Result;
use crate::learn::learner::Needs;
use crate::resample::method::ResamplingMethod;
use crate::spec::datasets::dataset_spec::DatasetSpec;
use crate::spec::experiment::Experiment;
use crate::system::resources::{MemoryLimit, resolve_memory_limit};
use std::collections::BTreeMap;

/// The approximate speed of loading a data set, in bytes of memory per second.
const LOADING_BYTES_PER_SECOND: f64 = 2e8;

/// The fits of a group are partitioned into at most this many slices per shard.
const MAX_SLICES_PER_SHARD: usize = 16;

/// The number of predefined splits is unknown until they are read. A wrong estimate only unbalances the shards.
const ASSUMED_PREDEFINED_SPLIT_COUNT: usize = 10;

/// For each data set, the shards of each group of learners by [`get_group_id`].
pub(super) struct ShardAssignment(Vec<BTreeMap<usize, GroupShards>>);

/// The shard index of each slice of a group's fits. Of `n` slices, fit `i` belongs to slice `i % n`.
pub(super) struct GroupShards(Vec<usize>);

impl GroupShards {
    pub(super) fn get_shard_index(&self, fit_index: usize) -> usize {
        self.0[fit_index % self.0.len()]
    }
}

/// Identifies a group independently of the order of its learners, which depends on the estimated shape.
fn get_group_id(learner_indices: &[usize]) -> usize {
    learner_indices.iter().copied().min().unwrap_or(0)
}

impl ShardAssignment {
    /// The shards that fit the group of `learner_indices` on a data set.
    pub(super) fn get_shards(&self, dataset_index: usize, learner_indices: &[usize]) -> &GroupShards {
        &self.0[dataset_index][&get_group_id(learner_indices)]
    }

    /// Whether the shard has any fit on the data set.
    pub(super) fn needs_dataset(&self, shard_index: usize, dataset_index: usize) -> bool {
        self.0[dataset_index].values().any(|shards| shards.0.contains(&shard_index))
    }
}

/// The fits of one group of learners on one data set, in `slice_count` slices of equal cost.
struct Workload {
    dataset_index: usize,
    group_id: usize,
    slice_count: usize,
    seconds_per_slice: f64,
}

/// Assigns the longest slice first, to the shard that would finish it earliest: the longest-processing-time rule of
/// Graham (1969), "Bounds on multiprocessing timing anomalies". A shard pays once for loading each data set.
pub(super) fn assign_shards(experiment: &Experiment, shard_count: usize) -> Result<ShardAssignment> {
    let datasets: Vec<&DatasetSpec> = experiment.datasets.iter().collect();
    let limit = MemoryLimit(resolve_memory_limit(experiment.limits.memory));
    let shapes = load_all(&datasets, limit, 0, |_, spec| spec.estimate_shape(), || ())?;
    let mut workloads = Vec::new();
    for (dataset_index, &shape) in shapes.iter().enumerate() {
        workloads.extend(estimate_workloads(experiment, dataset_index, shape, shard_count));
    }
    workloads.sort_by(|a, b| b.seconds_per_slice.total_cmp(&a.seconds_per_slice));

    let mut assignment = ShardAssignment(shapes.iter().map(|_| BTreeMap::new()).collect());
    let mut busy_seconds = vec![0.0; shard_count];
    let mut is_loaded_by_dataset = vec![vec![false; shard_count]; shapes.len()];
    for workload in workloads {
        let is_loaded = &mut is_loaded_by_dataset[workload.dataset_index];
        let loading_seconds = shapes[workload.dataset_index].estimate_memory() as f64 / LOADING_BYTES_PER_SECOND;
        // The estimates of one workload all have the same error, so no shard gets more than an even part of it.
        let max_slice_count = workload.slice_count.div_ceil(shard_count);
        let mut slice_counts = vec![0; shard_count];
        let mut shard_indices = Vec::with_capacity(workload.slice_count);
        for _ in 0..workload.slice_count {
            let compute_end_time = |shard: usize| {
                busy_seconds[shard] + workload.seconds_per_slice + if is_loaded[shard] { 0.0 } else { loading_seconds }
            };
            let candidates = (0..shard_count).filter(|&shard| slice_counts[shard] < max_slice_count);
            let shard = candidates.min_by(|&a, &b| compute_end_time(a).total_cmp(&compute_end_time(b))).unwrap_or(0);
            busy_seconds[shard] = compute_end_time(shard);
            is_loaded[shard] = true;
            slice_counts[shard] += 1;
            shard_indices.push(shard);
        }
        assignment.0[workload.dataset_index].insert(workload.group_id, GroupShards(shard_indices));
    }
    Ok(assignment)
}

/// The workload of each group of learners on the data set at `dataset_index`, which has `shape`.
fn estimate_workloads(
    experiment: &Experiment,
    dataset_index: usize,
    shape: Shape,
    shard_count: usize,
) -> Vec<Workload> {
    let spec = &experiment.datasets[dataset_index];
    let method = spec.get_predefined_method().unwrap_or(experiment.get_resampling(spec).method);
    let split_count = if method == ResamplingMethod::Given {
        ASSUMED_PREDEFINED_SPLIT_COUNT
    } else {
        let (repeat_count, fold_count) = method.count_repeats_and_folds(shape.row_count);
        (repeat_count * fold_count).max(1)
    };
    let fit_count = split_count * (1 + experiment.learning_curve.len()) + usize::from(method.needs_training_error());
    let slice_count = fit_count.min(MAX_SLICES_PER_SHARD * shard_count);
    let training_shape = estimate_training_shape(shape, method);
    let estimate_workload = |learner_indices: &Vec<usize>| {
        let needs =
            learner_indices.iter().map(|&index| experiment.learners[index].configured.learner.needs(&training_shape));
        let seconds = Needs::from_sequence(needs).seconds;
        // Rounded up to microseconds, so that a platform's rounding error cannot move a fit to another shard.
        let seconds_per_slice = (1e6 * seconds * fit_count as f64 / slice_count as f64).ceil().max(1.0) / 1e6;
        Workload { dataset_index, group_id: get_group_id(learner_indices), slice_count, seconds_per_slice }
    };
    group_learners(experiment, &training_shape).iter().map(estimate_workload).collect()
}
