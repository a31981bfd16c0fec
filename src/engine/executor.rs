//! Turns the fits that the store lacks into jobs, and runs them.
//!
//! Fits first run concurrently, each within a part of the memory limit. One that exceeds its part is deferred and runs
//! later with nothing else in memory, so whether it fails depends neither on the threads nor on the other learners.

use super::dataset_plan::{DatasetPlan, FitGroup};
use super::deferred_fits::DeferredFits;
use super::fit_estimator::FitEstimator;
use super::fit_runner::FitRunner;
use super::group_fitter::{GroupFitter, Precomputed};
use super::loaded_dataset::LoadedDataset;
use super::loading::with_memory_limit;
use super::plan::ExecutionPlan;
use super::progress::Progress;
use super::scheduler::{JobBatch, MemoryBudget, MemoryReservation, Priority};
use crate::classifiers::svm::kernel_matrix::mmap_pool::set_mmap_pool_limit;
use crate::error::{Error, Result};
use crate::store::fit::FitPlan;
use crate::store::prediction_store::PredictionStore;
use crate::system::memory::release_free_pages;
use crate::system::resources::MemoryLimit;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

/// What the fits may use in addition to the current rayon pool.
#[derive(Clone, Debug)]
pub(crate) struct ExecutionResources {
    /// The bytes for the whole process.
    pub memory_limit: u64,
    /// A program whose `worker` command runs the isolated learners. With `None` they run in this process, where a
    /// timeout cannot stop them.
    pub worker_program: Option<PathBuf>,
}

/// The priority levels of jobs, ascending. The fits on a reloaded data set run first, so that its memory is freed soon,
/// and the next one is reloaded only when they have all started. The fits on the small, cached data sets run last.
#[derive(Clone, Copy)]
enum JobStage {
    FitCached,
    Reload,
    FitReloaded,
    PrecomputeCached,
}

/// The fits on one data set that the store lacks.
#[derive(Default)]
struct PendingFits {
    groups: Vec<FitGroup>,
    /// The estimated time of the longest job.
    max_job_seconds: f64,
}

/// The totals over all data sets that [`Progress::begin_fitting`] receives.
#[derive(Default)]
struct FitTotals {
    planned_count: usize,
    pending_count: usize,
    pending_seconds: f64,
}

/// What the jobs of one group use. The fields drop in order, so the memory is freed before its reservation ends.
struct GroupJobInput {
    group: FitGroup,
    dataset: Arc<LoadedDataset>,
    precomputed: Arc<Precomputed>,
    _reservations: Arc<[MemoryReservation; 2]>,
}

struct Executor<'a> {
    plan: &'a ExecutionPlan<'a>,
    store: &'a PredictionStore,
    progress: &'a dyn Progress,
    runner: FitRunner<'a>,
    limit: MemoryLimit,
    budget: MemoryBudget,
    deferred: DeferredFits,
    /// Whether one job runs at a time, with the whole budget.
    is_exclusive: bool,
}

impl ExecutionPlan<'_> {
    /// Runs and stores every fit that is missing or failed in `store`.
    pub(crate) fn run_fits(
        &self,
        store: &PredictionStore,
        resources: &ExecutionResources,
        progress: &dyn Progress,
    ) -> Result<()> {
        let limit = MemoryLimit(resources.memory_limit);
        let index_bytes: u64 = self.datasets.iter().map(|dataset| dataset.result_size.index_bytes).sum();
        let executor = Executor {
            plan: self,
            store,
            progress,
            runner: FitRunner::new(self.experiment, resources.worker_program.clone()),
            limit,
            budget: MemoryBudget::new(limit.capacity().saturating_sub(index_bytes)),
            deferred: DeferredFits::default(),
            is_exclusive: false,
        };
        let result = executor.run_concurrently().and_then(|()| executor.run_deferred());
        progress.end_fitting();
        set_mmap_pool_limit(0);
        release_free_pages(self.datasets.iter().map(|dataset| dataset.data_bytes).sum(), limit.capacity());
        result
    }
}

impl<'a> Executor<'a> {
    /// Runs the pending fits on all threads, and defers those that exceed their grant.
    fn run_concurrently(&'a self) -> Result<()> {
        let mut jobs = Vec::new();
        let mut totals = FitTotals::default();
        for dataset_plan in &self.plan.datasets {
            let fitter = self.create_fitter(dataset_plan);
            let pending = self.find_pending_fits(&fitter.estimator, &mut totals);
            let cached = self.plan.dataset_cache.take_dataset(dataset_plan.index);
            if !pending.groups.is_empty() || !self.store.has_plan(&dataset_plan.entry) {
                jobs.push(self.create_dataset_job(fitter, cached, pending));
            }
        }
        let stored_count = totals.planned_count - totals.pending_count;
        self.progress.begin_fitting(totals.pending_count, stored_count, totals.pending_seconds);
        self.budget.run_jobs(jobs)
    }

    /// Runs the deferred fits, one at a time.
    fn run_deferred(mut self) -> Result<()> {
        self.is_exclusive = true;
        let dataset_plans = &self.plan.datasets;
        for load in self.deferred.take_loads() {
            let dataset_plan = &dataset_plans[dataset_plans.partition_point(|plan| plan.index < load.dataset_index)];
            let pending = PendingFits { groups: load.groups, max_job_seconds: 0.0 };
            release_free_pages(self.budget.limit, self.budget.limit);
            self.budget.run_jobs(vec![self.create_dataset_job(self.create_fitter(dataset_plan), None, pending)])?;
        }
        Ok(())
    }

    fn create_fitter(&'a self, dataset: &'a DatasetPlan) -> GroupFitter<'a> {
        GroupFitter {
            estimator: FitEstimator { plan: self.plan, dataset, runner: &self.runner, capacity: self.budget.limit },
            store: self.store,
            progress: self.progress,
            fixed_bytes: self.limit.0 - self.budget.limit,
            can_defer: !self.is_exclusive,
        }
    }

    /// Finds the unfinished fits on the data set of `estimator`, and adds its fits to `totals`.
    fn find_pending_fits(&self, estimator: &FitEstimator, totals: &mut FitTotals) -> PendingFits {
        let mut pending = PendingFits::default();
        for group in &estimator.dataset.groups {
            let mut fit_indices = Vec::new();
            for &fit_index in &group.fit_indices {
                let planned = &estimator.dataset.fits[fit_index];
                let mut pending_count = 0;
                let mut job_seconds = 0.0;
                for &learner_index in &group.learner_indices {
                    totals.planned_count += usize::from(planned.applies_to(&self.plan.learners[learner_index].entry));
                    if !self.plan.is_finished(self.store, learner_index, planned) {
                        pending_count += 1;
                        job_seconds += estimator.estimate_needs(learner_index, planned).seconds;
                    }
                }
                fit_indices.extend((pending_count > 0).then_some(fit_index));
                totals.pending_count += pending_count;
                totals.pending_seconds += job_seconds;
                pending.max_job_seconds = pending.max_job_seconds.max(job_seconds);
            }
            if !fit_indices.is_empty() {
                pending.groups.push(FitGroup { learner_indices: group.learner_indices.clone(), fit_indices });
            }
        }
        pending
    }

    /// The job that reloads a data set unless it is `cached`, precomputes for its learners, and queues its fits.
    fn create_dataset_job(
        &'a self,
        fitter: GroupFitter<'a>,
        cached: Option<LoadedDataset>,
        pending: PendingFits,
    ) -> JobBatch<'a> {
        let estimator = fitter.estimator;
        let data_bytes = estimator.dataset.data_bytes;
        let learner_indices = estimator.find_feasible_learners(&pending.groups);
        let precomputed_bytes =
            learner_indices.iter().map(|&index| estimator.estimate_precomputed_bytes(index)).max().unwrap_or(0);
        let is_cached = cached.is_some();
        let fit_stage = if is_cached { JobStage::FitCached } else { JobStage::FitReloaded };
        let reserve_data = move |dataset: LoadedDataset| (dataset, self.budget.reserve_bytes(data_bytes));
        // A job is an `Fn`, so it takes its owned inputs out of mutexes.
        let cached = Mutex::new(cached.map(reserve_data));
        let groups = Mutex::new(pending.groups);
        let run = move |_, grant: u64| {
            let groups = take_value(&groups);
            let dataset = match take_value(&cached) {
                None => self.reload_dataset(estimator.dataset, grant)?.map(reserve_data),
                cached => cached,
            };
            let can_precompute = self.is_exclusive || precomputed_bytes <= self.budget.available_bytes();
            let Some((dataset, data_reservation)) = dataset.filter(|_| can_precompute) else {
                self.deferred.add_dataset(&estimator, &groups);
                return Ok(Vec::new());
            };
            self.store.add_plan(&FitPlan {
                labels: dataset.data.labels.clone(),
                row_numbers: dataset.data.row_numbers.clone(),
                weights: dataset.data.weights.clone(),
                groups: estimator.dataset.entry.resamples_groups().then(|| dataset.data.groups.clone()).flatten(),
                fits: estimator.dataset.fits.clone(),
            })?;
            let reservations = Arc::new([data_reservation, self.budget.reserve_bytes(precomputed_bytes)]);
            release_free_pages(data_bytes, self.budget.limit);
            let precomputed = Arc::new(fitter.precompute_for_learners(&dataset, &learner_indices));
            release_free_pages(precomputed_bytes, self.budget.limit);
            let dataset = Arc::new(dataset);
            let create_input = |group| GroupJobInput {
                group,
                dataset: dataset.clone(),
                precomputed: precomputed.clone(),
                _reservations: reservations.clone(),
            };
            Ok(groups.into_iter().map(|group| self.create_fit_jobs(fitter, create_input(group), fit_stage)).collect())
        };
        let stage = if is_cached { JobStage::PrecomputeCached } else { JobStage::Reload };
        JobBatch {
            priority: Priority { level: stage as u8, cost: pending.max_job_seconds },
            may_overtake: false,
            min_memory: if is_cached { precomputed_bytes } else { data_bytes + precomputed_bytes.max(data_bytes) },
            useful_memory: if is_cached { precomputed_bytes } else { u64::MAX },
            items: 0..1,
            run: Arc::new(run),
        }
    }

    /// Loads a data set again. Returns `None` if that failed within `grant`, and may succeed with the whole limit.
    fn reload_dataset(&self, dataset_plan: &DatasetPlan, grant: u64) -> Result<Option<LoadedDataset>> {
        release_free_pages(dataset_plan.data_bytes, self.budget.limit);
        let experiment = self.plan.experiment;
        let grant = grant.min(self.budget.available_bytes());
        let limit = if self.is_exclusive { self.limit } else { MemoryLimit::from_capacity(grant) };
        let spec = with_memory_limit(&experiment.datasets[dataset_plan.index], limit);
        let dataset = match LoadedDataset::new(experiment, &spec) {
            Err(_) if !self.is_exclusive => return Ok(None),
            result => result?,
        };
        if dataset.data.compute_fingerprint() != dataset_plan.entry.data_hash {
            let message = format!("the data of `{}` changed during the run", dataset_plan.entry.name);
            return Err(Error::new(message).with_help("run again"));
        }
        Ok(Some(dataset))
    }

    /// One job for each fit of `input.group`.
    fn create_fit_jobs(&'a self, fitter: GroupFitter<'a>, input: GroupJobInput, stage: JobStage) -> JobBatch<'a> {
        let needs = fitter.estimator.estimate_job_needs(&input.group);
        let min_memory = if self.is_exclusive { self.budget.limit } else { needs.min_memory };
        let items = 0..input.group.fit_indices.len();
        let run = move |item: usize, grant: u64| {
            self.run_fit_job(&fitter, &input, input.group.fit_indices[item], grant)?;
            release_free_pages(min_memory, self.budget.limit);
            Ok(Vec::new())
        };
        JobBatch {
            priority: Priority { level: stage as u8, cost: needs.seconds },
            may_overtake: true,
            min_memory,
            useful_memory: needs.useful_memory,
            items,
            run: Arc::new(run),
        }
    }

    fn run_fit_job(&self, fitter: &GroupFitter, input: &GroupJobInput, fit_index: usize, grant: u64) -> Result<()> {
        let grant = grant.min(self.budget.available_bytes());
        let planned = &fitter.estimator.dataset.fits[fit_index];
        let deferred_learners =
            fitter.fit_group(&input.dataset, &input.precomputed, &input.group.learner_indices, planned, grant)?;
        self.deferred.add_fits(&fitter.estimator, &deferred_learners, &[fit_index]);
        Ok(())
    }
}

fn take_value<T: Default>(mutex: &Mutex<T>) -> T {
    std::mem::take(&mut *mutex.lock().unwrap_or_else(PoisonError::into_inner))
}
