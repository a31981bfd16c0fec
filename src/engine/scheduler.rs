//! Runs jobs on the rayon pool in order of priority, within one memory limit.
//!
//! A job starts only after its memory is granted, and no thread ever blocks on memory, so the pool cannot deadlock.
//! A thread without a job can steal the parallel tasks of the running jobs.

use crate::classifiers::svm::kernel_matrix::mmap_pool::set_mmap_pool_limit;
use crate::error::{Error, Result};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// Takes an item and its memory grant in bytes, and returns the jobs that can now start.
type JobFunction<'a> = Arc<dyn Fn(usize, u64) -> Result<Vec<JobBatch<'a>>> + Send + Sync + 'a>;

/// The higher `level` starts first, and within a level the higher `cost`.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Priority {
    pub level: u8,
    pub cost: f64,
}

/// Jobs with equal requirements, one for each of `items`.
pub(super) struct JobBatch<'a> {
    pub priority: Priority,
    /// Whether they may start before jobs of a higher priority that are waiting for memory.
    pub may_overtake: bool,
    /// The smallest grant. A job that needs more than is free starts when no other is running.
    pub min_memory: u64,
    /// The largest grant, unless `min_memory` is larger.
    pub useful_memory: u64,
    pub items: Range<usize>,
    pub run: JobFunction<'a>,
}

/// Memory that is excluded from the jobs' grants until this is dropped.
pub(super) struct MemoryReservation {
    total_reserved_bytes: Arc<AtomicU64>,
    bytes: u64,
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        self.total_reserved_bytes.fetch_sub(self.bytes, Relaxed);
    }
}

/// The memory for reservations and grants together.
pub(super) struct MemoryBudget {
    pub limit: u64,
    reserved_bytes: Arc<AtomicU64>,
}

impl MemoryBudget {
    pub(super) fn new(limit: u64) -> Self {
        Self { limit, reserved_bytes: Arc::default() }
    }

    pub(super) fn reserve_bytes(&self, bytes: u64) -> MemoryReservation {
        self.reserved_bytes.fetch_add(bytes, Relaxed);
        MemoryReservation { total_reserved_bytes: self.reserved_bytes.clone(), bytes }
    }

    /// The bytes for all grants together: the limit less the reservations.
    pub(super) fn available_bytes(&self) -> u64 {
        self.limit.saturating_sub(self.reserved_bytes.load(Relaxed))
    }

    /// Runs the jobs of `batches` and those that they return. After an error no further job starts.
    pub(super) fn run_jobs(&self, batches: Vec<JobBatch>) -> Result<()> {
        let queue = JobQueue { budget: self, state: Mutex::default() };
        queue.lock_state().add_batches(batches);
        rayon::scope(|scope| queue.run_until_idle(queue.start_jobs(scope, queue.lock_state()), scope));
        queue.lock_state().error.take().map_or(Ok(()), Err)
    }
}

#[derive(Default)]
struct QueueState<'a> {
    /// In ascending order of priority.
    waiting: Vec<JobBatch<'a>>,
    waiting_count: usize,
    running_count: usize,
    granted_bytes: u64,
    error: Option<Error>,
}

struct Job<'a> {
    run: JobFunction<'a>,
    item: usize,
    grant: u64,
}

impl<'a> QueueState<'a> {
    fn add_batches(&mut self, batches: Vec<JobBatch<'a>>) {
        for batch in batches.into_iter().filter(|batch| !batch.items.is_empty()) {
            self.waiting_count += batch.items.len();
            self.waiting.insert(self.waiting.partition_point(|other| other.priority < batch.priority), batch);
        }
    }

    /// Dequeues the first job that can start, and grants it up to an equal part of the memory per busy thread.
    fn take_next_job(&mut self, budget: &MemoryBudget) -> Option<Job<'a>> {
        let thread_count = rayon::current_num_threads();
        if self.running_count >= thread_count || self.error.is_some() {
            return None;
        }
        let available_bytes = budget.available_bytes();
        let free_bytes = available_bytes.saturating_sub(self.granted_bytes);
        let top_index = self.waiting.len().checked_sub(1)?;
        let can_start = |&index: &usize| {
            self.waiting[index].min_memory <= free_bytes && (index == top_index || self.waiting[index].may_overtake)
        };
        let index = if self.running_count == 0 { top_index } else { (0..=top_index).rev().find(can_start)? };
        let bytes_per_thread = available_bytes / thread_count.min(self.running_count + self.waiting_count) as u64;
        let batch = &mut self.waiting[index];
        let grant = batch.useful_memory.min(bytes_per_thread).min(free_bytes).max(batch.min_memory);
        let job = Job { run: batch.run.clone(), item: batch.items.next()?, grant };
        if batch.items.is_empty() {
            self.waiting.remove(index);
        }
        self.waiting_count -= 1;
        self.running_count += 1;
        self.granted_bytes += grant;
        set_mmap_pool_limit(free_bytes.saturating_sub(grant));
        Some(job)
    }
}

struct JobQueue<'a, 'b> {
    budget: &'b MemoryBudget,
    state: Mutex<QueueState<'a>>,
}

impl<'a> JobQueue<'a, '_> {
    fn lock_state(&self) -> MutexGuard<'_, QueueState<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Spawns every job that can start except the first, which it returns for the caller to run. If that one were
    /// spawned, a thread that is waiting inside another fit could steal it, and so delay that fit.
    fn start_jobs<'s>(&'s self, scope: &rayon::Scope<'s>, mut state: MutexGuard<QueueState<'a>>) -> Option<Job<'a>> {
        let first_job = state.take_next_job(self.budget)?;
        while let Some(job) = state.take_next_job(self.budget) {
            scope.spawn(move |scope| self.run_until_idle(Some(job), scope));
        }
        Some(first_job)
    }

    fn run_until_idle<'s>(&'s self, mut next_job: Option<Job<'a>>, scope: &rayon::Scope<'s>) {
        while let Some(Job { run, item, grant }) = next_job {
            let result = run(item, grant);
            // Frees the data set, if this was its last job, before the next grant is computed.
            drop(run);
            let mut state = self.lock_state();
            state.running_count -= 1;
            state.granted_bytes -= grant;
            match result {
                Ok(batches) => state.add_batches(batches),
                Err(error) => _ = state.error.get_or_insert(error),
            }
            next_job = self.start_jobs(scope, state);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn total_grants_stay_within_the_limit_and_an_oversized_job_runs_alone() {
        let granted_bytes = &AtomicU64::new(0);
        let finished_count = &AtomicU64::new(0);
        let create_batch = |min_memory: u64| JobBatch {
            priority: Priority { level: 0, cost: min_memory as f64 },
            may_overtake: true,
            min_memory,
            useful_memory: 2 * min_memory,
            items: 0..20,
            run: Arc::new(move |_, grant| {
                let other_bytes = granted_bytes.fetch_add(grant, Relaxed);
                assert!(
                    grant >= min_memory && (other_bytes + grant <= 100 || other_bytes == 0),
                    "{other_bytes} + {grant}"
                );
                std::thread::yield_now();
                granted_bytes.fetch_sub(grant, Relaxed);
                finished_count.fetch_add(1, Relaxed);
                Ok(Vec::new())
            }),
        };
        let pool = rayon::ThreadPoolBuilder::new().num_threads(7).build().unwrap();
        pool.install(|| MemoryBudget::new(100).run_jobs([5, 30, 60, 150].map(create_batch).into())).unwrap();
        assert_eq!(finished_count.load(Relaxed), 80);
    }
}
