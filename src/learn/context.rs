//! The resources of one fit: its random stream, timeout, memory grant and parallel tasks.

use super::diagnostic::FitDiagnostic;
use super::time_accounting::{ActiveCounters, TimeCounter, flush_elapsed_time, run_with_counters};
use crate::random::Stream;
use rayon::prelude::*;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

/// Models of up to this many bytes in total count as process overhead: they fail no fit and are not evicted.
pub(crate) const UNTRACKED_BYTES: u64 = 1 << 20;

/// Why a fit produced no predictions.
#[derive(Clone, Debug, PartialEq)]
pub enum FitError {
    /// It exceeded `limits.timeout`.
    TimedOut,
    /// It would exceed `limits.memory` even with no other fit running.
    OutOfMemory {
        /// The bytes that it needs.
        needed: u64,
    },
    /// Any other error, with its message.
    Other(String),
}

impl fmt::Display for FitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::TimedOut => f.write_str("timed out; raise limits.timeout"),
            Self::OutOfMemory { needed } => {
                write!(f, "needs about {} of memory; raise limits.memory", bytesize::ByteSize(*needed))
            }
            Self::Other(message) => f.write_str(message),
        }
    }
}

impl std::error::Error for FitError {}

/// The result of fitting or predicting.
pub type FitResult<T> = Result<T, FitError>;

/// A fit's random stream, timeout, memory grant, time counters and diagnostics. Cloning is cheap.
#[derive(Clone)]
pub struct FitContext {
    stream: Stream,
    timeout: Option<Duration>,
    memory: u64,
    counters: ActiveCounters,
}

impl FitContext {
    /// A context with no timeout and a memory grant of 1 GiB.
    pub fn new(stream: Stream) -> Self {
        Self { stream, timeout: None, memory: 1 << 30, counters: ActiveCounters::default() }
    }

    /// The same context with a limit on the summed time of all the fit's tasks.
    #[must_use]
    pub fn with_timeout(&self, timeout: Option<Duration>) -> Self {
        Self { timeout, ..self.clone() }
    }

    /// The same context with a memory grant of `memory` bytes.
    #[must_use]
    pub fn with_memory(&self, memory: u64) -> Self {
        Self { memory, ..self.clone() }
    }

    /// The same context with an independent random stream, derived from `purpose` and `index`.
    #[must_use]
    pub fn with_substream(&self, purpose: &str, index: usize) -> Self {
        Self { stream: self.stream.step(purpose, index as u64), ..self.clone() }
    }

    /// The source of all this fit's randomness.
    pub fn stream(&self) -> Stream {
        self.stream
    }

    /// The memory grant: the bytes that this fit may hold, including its parallel tasks and caches.
    pub fn memory(&self) -> u64 {
        self.memory
    }

    /// Returns [`FitError::OutOfMemory`] if `bytes` exceed the memory grant. The first mebibyte is always granted.
    pub fn require_memory(&self, bytes: u64) -> FitResult<()> {
        if bytes > self.memory.max(UNTRACKED_BYTES) { Err(FitError::OutOfMemory { needed: bytes }) } else { Ok(()) }
    }

    /// Runs `work` with the part of the memory grant that `held_bytes` leave.
    pub(crate) fn run_with_held_memory<T>(
        &self,
        held_bytes: u64,
        work: impl FnOnce(&Self) -> FitResult<T>,
    ) -> FitResult<T> {
        self.require_memory(held_bytes)?;
        work(&self.with_memory(self.memory.saturating_sub(held_bytes))).map_err(|error| match error {
            FitError::OutOfMemory { needed } => FitError::OutOfMemory { needed: needed.saturating_add(held_bytes) },
            other => other,
        })
    }

    /// The time until the timeout, if there is one.
    pub fn remaining_time(&self) -> Option<Duration> {
        let timeout = self.timeout?;
        flush_elapsed_time();
        Some(timeout.saturating_sub(self.counters.fit.exclusive_time()))
    }

    /// Returns [`FitError::TimedOut`] once the timeout has expired. Without a timeout, it does not read the clock.
    #[inline]
    pub fn check(&self) -> FitResult<()> {
        if self.remaining_time() == Some(Duration::ZERO) { Err(FitError::TimedOut) } else { Ok(()) }
    }

    /// Records `diagnostic`, unless an equal one is recorded already.
    pub fn add_diagnostic(&self, diagnostic: FitDiagnostic) {
        self.counters.task.add_diagnostic(diagnostic);
    }

    /// The diagnostics so far, sorted so that their order does not depend on thread scheduling.
    pub(crate) fn collect_diagnostics(&self) -> Vec<FitDiagnostic> {
        let mut diagnostics = self.counters.task.clone_diagnostics();
        diagnostics.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
        diagnostics
    }

    /// Runs `work` and adds its elapsed time to this fit.
    pub(crate) fn run_timed<T>(&self, work: impl FnOnce() -> T) -> T {
        run_with_counters(Some(self.counters.clone()), work)
    }

    /// Runs `work` without recording its time: a wait, or a parallel call whose tasks use [`Self::run_timed`].
    pub(crate) fn run_untimed<T>(&self, work: impl FnOnce() -> T) -> T {
        run_with_counters(None, work)
    }

    /// Adds time that was measured elsewhere: in a child process, or when a cached kernel row was computed.
    pub(crate) fn add_time(&self, time: Duration) {
        self.counters.add_time(time);
    }

    /// A context whose time counts against this fit's timeout and is not reported, for a process that measures its own.
    #[must_use]
    pub(crate) fn with_unreported_time(&self) -> Self {
        self.with_task_counter(Arc::default())
    }

    /// Adds to the reported time, and not to the time that counts against the timeout.
    pub(crate) fn report_time(&self, time: Duration) {
        self.counters.task.add_time(time);
    }

    /// [`Self::report_time`] for the time that a model which fits when it predicts has spent on predicting.
    pub(crate) fn report_prediction_time(&self, time: Duration) {
        self.counters.task.add_prediction_time(time);
    }

    /// The sum of the times of [`Self::report_prediction_time`].
    pub(super) fn reported_prediction_time(&self) -> Duration {
        self.counters.task.prediction_time()
    }

    /// Records where a process was when a limit stopped it. One from an inner fit reaches the enclosing fit too.
    pub(crate) fn record_traceback(&self, traceback: String) {
        self.counters.fit.add_diagnostic(FitDiagnostic::Traceback(traceback));
    }

    /// The latest of [`Self::record_traceback`].
    pub(super) fn get_traceback(&self) -> Option<FitDiagnostic> {
        self.counters.fit.clone_diagnostics().pop()
    }

    /// The time of this fit's tasks so far, plus that of the cache entries that it used.
    pub(crate) fn elapsed_time(&self) -> Duration {
        flush_elapsed_time();
        self.counters.task.compute_inclusive_time()
    }

    /// Maps `items` in parallel and returns the results in order. Each task's time is added to this fit.
    pub fn map<I, T>(&self, items: I, work: impl Fn(I::Item) -> FitResult<T> + Sync) -> FitResult<Vec<T>>
    where
        I: IntoParallelIterator<Iter: IndexedParallelIterator>,
        T: Send,
    {
        let run_task = |item| self.run_timed(|| self.check().and_then(|()| work(item)));
        // Every task runs, so that the error returned is that of the lowest index on any thread count.
        let results: Vec<FitResult<T>> =
            self.run_untimed(|| items.into_par_iter().with_max_len(1).map(run_task).collect());
        results.into_iter().collect()
    }

    /// [`Self::map`] over `0..task_count`, with no more concurrent tasks than the memory grant holds at
    /// `min_memory` each. Each task's context has an equal part of the grant. A task that exceeds its part is
    /// retried with lower concurrency, so it fails only if it exceeds the whole grant.
    pub(crate) fn map_within_memory<T: Send>(
        &self,
        task_count: usize,
        min_memory: u64,
        work: impl Fn(usize, &Self) -> FitResult<T> + Sync,
    ) -> FitResult<Vec<T>> {
        let count_tasks_within_grant =
            |task_bytes: u64| self.memory.checked_div(task_bytes).unwrap_or(u64::MAX).min(task_count as u64) as usize;
        let mut max_concurrency = count_tasks_within_grant(min_memory).min(rayon::current_num_threads());
        let mut pending: Vec<usize> = (0..task_count).collect();
        let mut results: Vec<Option<FitResult<T>>> = pending.iter().map(|_| None).collect();
        while !pending.is_empty() {
            let concurrency = max_concurrency.clamp(1, pending.len());
            let task_context = self.with_memory(self.memory / concurrency as u64);
            let next_position = AtomicUsize::new(0);
            // The bytes that a task needs after exceeding its part, or 0. Once set, this pass starts no further task.
            let required_bytes = AtomicU64::new(0);
            let run_worker = |_| {
                let mut finished = Vec::new();
                while required_bytes.load(Relaxed) == 0
                    && let Some(&index) = pending.get(next_position.fetch_add(1, Relaxed))
                {
                    let result = self.check().and_then(|()| work(index, &task_context));
                    if let Err(FitError::OutOfMemory { needed }) = result {
                        required_bytes.fetch_max(needed.max(1), Relaxed);
                        if concurrency > 1 {
                            break;
                        }
                    }
                    finished.push((index, result));
                }
                Ok(finished)
            };
            for (index, result) in self.map(0..concurrency, run_worker)?.into_iter().flatten() {
                results[index] = Some(result);
            }
            // A single worker leaves tasks pending only after an error, which is in `results`.
            pending.retain(|&index| concurrency > 1 && results[index].is_none());
            max_concurrency = count_tasks_within_grant(required_bytes.into_inner()).min(concurrency / 2);
        }
        results.into_iter().flatten().collect()
    }

    /// Runs two tasks in parallel, and adds their time to this fit.
    pub(crate) fn join_tasks<A: Send, B: Send>(
        &self,
        first: impl FnOnce() -> A + Send,
        second: impl FnOnce() -> B + Send,
    ) -> (A, B) {
        self.run_untimed(|| rayon::join(|| self.run_timed(first), || self.run_timed(second)))
    }

    /// A context for an inner fit: its time is added to this fit, and its diagnostics are not.
    #[must_use]
    pub(crate) fn with_separate_diagnostics(&self) -> Self {
        let inner = self.with_task_counter(Arc::default());
        self.counters.task.add_dependency(&inner.counters.task);
        inner
    }

    /// The same stream and limits for work that is not part of this fit, and has the whole timeout again.
    #[must_use]
    pub(crate) fn with_new_counters(&self) -> Self {
        Self { counters: ActiveCounters::default(), ..self.clone() }
    }

    /// Whether `other` belongs to the same fit, whose time includes each cache entry once.
    pub(crate) fn is_same_fit(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.counters.fit, &other.counters.fit)
    }

    pub(super) fn with_task_counter(&self, task: Arc<TimeCounter>) -> Self {
        Self { counters: ActiveCounters { task, fit: self.counters.fit.clone() }, ..self.clone() }
    }

    /// Adds the time and the diagnostics of a cache entry to this fit.
    pub(super) fn add_dependency(&self, counter: &Arc<TimeCounter>) {
        self.counters.task.add_dependency(counter);
        for diagnostic in counter.clone_diagnostics() {
            self.add_diagnostic(diagnostic);
        }
    }
}
