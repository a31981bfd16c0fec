//! Loads and validates every data set and lists every fit, before any fitting.

use super::dataset_plan::DatasetPlan;
use super::environment::{detect_build, detect_cpu};
use super::learner_plan::{LearnerPlan, plan_learners};
use super::loaded_dataset::LoadedDataset;
use super::loading::load_all;
use super::memory_estimates::ResultSize;
use super::sharding::assign_shards;
use crate::error::Result;
use crate::metrics::metric::Metric;
use crate::spec::datasets::dataset_spec::DatasetSpec;
use crate::spec::experiment::Experiment;
use crate::store::fit::{FitKind, PlannedFit};
use crate::store::prediction_store::PredictionStore;
use crate::store::records::dataset_entry::DatasetEntry;
use crate::store::records::manifest::{BuildInfo, FORMAT_VERSION, Manifest, Shard};
use crate::store::subset::Subset;
use crate::system::paths::format_relative_path;
use crate::system::resources::MemoryLimit;
use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Validated data sets stay in memory up to this total size. The others are loaded again for their fits.
const MAX_CACHED_BYTES: u64 = 8 << 20;

/// The fits of an experiment whose data sets have all been loaded and validated.
pub(crate) struct ExecutionPlan<'a> {
    pub(super) experiment: &'a Experiment,
    /// In the experiment's order. A shard has only the data sets that it needs.
    pub(super) datasets: Vec<DatasetPlan>,
    pub(super) learners: Vec<LearnerPlan>,
    pub(super) dataset_cache: DatasetCache,
    build: BuildInfo,
    shard: Option<Shard>,
}

impl<'a> ExecutionPlan<'a> {
    /// Loads and validates the data sets, or those that `shard` needs, within `memory_limit` bytes.
    pub(crate) fn new(experiment: &'a Experiment, shard: Option<Shard>, memory_limit: u64) -> Result<Self> {
        Self::from_datasets(experiment, shard, |cache| {
            plan_datasets(experiment, shard, MemoryLimit(memory_limit), cache)
        })
    }

    /// The plan for the fits of `subset`. Every learner keeps the key that it has in the whole experiment.
    pub(crate) fn from_subset(experiment: &'a Experiment, subset: &Subset, memory_limit: u64) -> Result<Self> {
        let is_selected = |&index: &usize| subset.datasets.contains(&experiment.datasets[index].name);
        let dataset_indices: Vec<usize> = (0..experiment.datasets.len()).filter(is_selected).collect();
        let mut plan = Self::from_datasets(experiment, None, |cache| {
            load_and_plan(experiment, &dataset_indices, MemoryLimit(memory_limit), cache)
        })?;
        for dataset in &mut plan.datasets {
            for group in &mut dataset.groups {
                group.learner_indices.retain(|&index| subset.learners.contains(&experiment.learners[index].name));
            }
            dataset.groups.retain(|group| !group.learner_indices.is_empty());
        }
        Ok(plan)
    }

    fn from_datasets(
        experiment: &'a Experiment,
        shard: Option<Shard>,
        plan_datasets: impl FnOnce(&DatasetCache) -> Result<Vec<DatasetPlan>> + Send,
    ) -> Result<Self> {
        for spec in &experiment.learners {
            spec.configured.learner.start_processes();
        }
        let dataset_cache = DatasetCache::default();
        let (build, datasets) = rayon::join(detect_build, || plan_datasets(&dataset_cache));
        let build = build?;
        let datasets = datasets?;
        let learners = plan_learners(experiment, &build)?;
        Ok(Self { experiment, datasets, learners, dataset_cache, build, shard })
    }

    /// The manifest entry of each data set.
    pub(crate) fn iter_dataset_entries(&self) -> impl Iterator<Item = &DatasetEntry> {
        self.datasets.iter().map(|dataset| &dataset.entry)
    }

    /// The manifest for `output_directory`, without warnings, failures and files.
    pub(crate) fn create_manifest(&self, output_directory: &Path) -> Result<Manifest> {
        let experiment = self.experiment;
        Ok(Manifest {
            format_version: FORMAT_VERSION,
            name: experiment.name.clone(),
            spec: experiment.settings.clone(),
            spec_folder: format_relative_path(&experiment.directory, output_directory),
            spec_folder_from_run: format_relative_path(&experiment.directory, Path::new("")),
            source: None,
            build: self.build.clone(),
            cpu: detect_cpu()?,
            seed: experiment.seed,
            metrics: experiment.metrics.iter().map(|metric| metric.name().to_owned()).collect(),
            pooled: experiment.pooled,
            training_scores: experiment.training_scores,
            baseline: experiment.learners[experiment.baseline].name.clone(),
            datasets: self.iter_dataset_entries().cloned().collect(),
            learners: self.learners.iter().map(|learner| learner.entry.clone()).collect(),
            versions: (self.learners.iter().filter(|learner| !learner.versions.is_empty()))
                .map(|learner| (learner.entry.get_spec_name().to_owned(), learner.versions.clone()))
                .collect(),
            shard: self.shard,
            warnings: Vec::new(),
            failures: Vec::new(),
            files: Vec::new(),
        })
    }

    /// The indices of those of `shard_count` shards that have a fit which is not finished in `store`.
    pub(crate) fn find_unfinished_shards(
        &self,
        store: &PredictionStore,
        shard_count: usize,
    ) -> Result<BTreeSet<usize>> {
        let assignment = assign_shards(self.experiment, shard_count)?;
        let mut shard_indices = BTreeSet::new();
        for dataset in &self.datasets {
            for group in &dataset.groups {
                let shards = assignment.get_shards(dataset.index, &group.learner_indices);
                for &fit_index in &group.fit_indices {
                    let planned = &dataset.fits[fit_index];
                    if group
                        .learner_indices
                        .iter()
                        .any(|&learner_index| !self.is_finished(store, learner_index, planned))
                    {
                        shard_indices.insert(shards.get_shard_index(fit_index));
                    }
                }
            }
        }
        Ok(shard_indices)
    }

    /// Whether `store` holds every prediction that the experiment needs from this fit of a learner.
    pub(super) fn is_finished(&self, store: &PredictionStore, learner_index: usize, planned: &PlannedFit) -> bool {
        store.is_finished(&self.learners[learner_index].entry, planned, self.needs_training_scores(planned))
    }

    /// The metric by which the importances of `planned` are measured, if they are.
    pub(super) fn get_importance_metric(&self, planned: &PlannedFit) -> Option<Metric> {
        self.experiment.get_importance_metric().filter(|_| planned.kind == FitKind::Split)
    }

    pub(super) fn needs_training_scores(&self, planned: &PlannedFit) -> bool {
        self.experiment.training_scores && matches!(planned.kind, FitKind::Split | FitKind::TrainingFraction(_))
    }
}

/// The data sets that stay in memory between planning and fitting, by [`DatasetPlan::index`].
#[derive(Default)]
pub(super) struct DatasetCache(Mutex<HashMap<usize, LoadedDataset>>);

impl DatasetCache {
    pub(super) fn take_dataset(&self, index: usize) -> Option<LoadedDataset> {
        self.lock_datasets().remove(&index)
    }

    fn lock_datasets(&self) -> MutexGuard<'_, HashMap<usize, LoadedDataset>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Plans all data sets, or those that `shard` needs with only its fits in their groups.
fn plan_datasets(
    experiment: &Experiment,
    shard: Option<Shard>,
    limit: MemoryLimit,
    cache: &DatasetCache,
) -> Result<Vec<DatasetPlan>> {
    let mut dataset_indices: Vec<usize> = (0..experiment.datasets.len()).collect();
    let Some(shard) = shard else { return load_and_plan(experiment, &dataset_indices, limit, cache) };
    let assignment = assign_shards(experiment, shard.count)?;
    dataset_indices.retain(|&dataset_index| assignment.needs_dataset(shard.index, dataset_index));
    let mut datasets = load_and_plan(experiment, &dataset_indices, limit, cache)?;
    for dataset in &mut datasets {
        for group in &mut dataset.groups {
            let shards = assignment.get_shards(dataset.index, &group.learner_indices);
            group.fit_indices.retain(|&fit_index| shards.get_shard_index(fit_index) == shard.index);
        }
    }
    Ok(datasets)
}

/// Loads and plans the data sets at `dataset_indices`, and leaves in `cache` those that fit there.
fn load_and_plan(
    experiment: &Experiment,
    dataset_indices: &[usize],
    limit: MemoryLimit,
    cache: &DatasetCache,
) -> Result<Vec<DatasetPlan>> {
    let cache_bytes = if dataset_indices.len() == 1 { u64::MAX } else { MAX_CACHED_BYTES.min(limit.0 / 8) };
    let free_cache_bytes = AtomicU64::new(cache_bytes);
    let total_result_size = Mutex::new(ResultSize::default());
    let plan_dataset = |position: usize, spec: &DatasetSpec| {
        let dataset = LoadedDataset::new(experiment, spec)?;
        // The list of fits can itself exceed the limit, so its size is checked before it is built.
        let result_size = ResultSize::from_dataset(experiment, &dataset, &spec.name);
        total_result_size.lock().unwrap_or_else(PoisonError::into_inner).add_within_limit(result_size, limit)?;
        let plan = DatasetPlan::new(experiment, dataset_indices[position], &dataset, result_size);
        if free_cache_bytes.try_update(Relaxed, Relaxed, |bytes| bytes.checked_sub(plan.data_bytes)).is_ok() {
            cache.lock_datasets().insert(plan.index, dataset);
        }
        Ok(plan)
    };
    let specs: Vec<&DatasetSpec> = dataset_indices.iter().map(|&index| &experiment.datasets[index]).collect();
    load_all(&specs, limit, cache_bytes, plan_dataset, || cache.lock_datasets().clear())
}
