//! Attributes elapsed time to the task that used it.
//!
//! A thread that waits inside a rayon join runs tasks of other fits meanwhile, so the wall-clock time around a
//! fit would include theirs. Each thread therefore tracks the counters of the task that it is running.

use super::diagnostic::FitDiagnostic;
use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// The time and diagnostics of one fit, or of the computation of one cache entry.
#[derive(Default)]
pub(super) struct TimeCounter {
    nanoseconds: AtomicU64,
    /// The part of `nanoseconds` that a model which fits when it predicts has spent on predicting.
    prediction_nanoseconds: AtomicU64,
    diagnostics: Mutex<Vec<FitDiagnostic>>,
    /// The counters of the cache entries and inner fits that this task used.
    dependencies: Mutex<Vec<Arc<TimeCounter>>>,
}

impl TimeCounter {
    pub(super) fn add_time(&self, time: Duration) {
        self.nanoseconds.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    pub(super) fn add_prediction_time(&self, time: Duration) {
        self.add_time(time);
        self.prediction_nanoseconds.fetch_add(time.as_nanos() as u64, Relaxed);
    }

    pub(super) fn prediction_time(&self) -> Duration {
        Duration::from_nanos(self.prediction_nanoseconds.load(Relaxed))
    }

    /// The time of this task without its dependencies.
    pub(super) fn exclusive_time(&self) -> Duration {
        Duration::from_nanos(self.nanoseconds.load(Relaxed))
    }

    pub(super) fn add_diagnostic(&self, diagnostic: FitDiagnostic) {
        let mut diagnostics = self.diagnostics.lock().unwrap_or_else(PoisonError::into_inner);
        if !diagnostics.contains(&diagnostic) {
            diagnostics.push(diagnostic);
        }
    }

    pub(super) fn clone_diagnostics(&self) -> Vec<FitDiagnostic> {
        self.diagnostics.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn add_dependency(&self, dependency: &Arc<TimeCounter>) {
        let mut dependencies = self.dependencies.lock().unwrap_or_else(PoisonError::into_inner);
        if !dependencies.last().is_some_and(|last| Arc::ptr_eq(last, dependency)) {
            dependencies.push(dependency.clone());
        }
    }

    /// The time of this task and of its transitive dependencies, each counted once.
    pub(super) fn compute_inclusive_time(self: &Arc<Self>) -> Duration {
        let mut visited = HashSet::new();
        let mut pending = vec![self.clone()];
        let mut total = Duration::ZERO;
        while let Some(counter) = pending.pop() {
            if visited.insert(Arc::as_ptr(&counter)) {
                total += counter.exclusive_time();
                pending.extend(counter.dependencies.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned());
            }
        }
        total
    }
}

/// The counters to which a thread adds its elapsed time.
#[derive(Clone, Default)]
pub(super) struct ActiveCounters {
    /// The time that is reported for the current task.
    pub task: Arc<TimeCounter>,
    /// The time that counts against the timeout of the enclosing fit.
    pub fit: Arc<TimeCounter>,
}

impl ActiveCounters {
    pub(super) fn add_time(&self, time: Duration) {
        self.task.add_time(time);
        self.fit.add_time(time);
    }
}

/// The time since `start`, which has not yet been added to `counters`.
struct OpenInterval {
    counters: ActiveCounters,
    start: Instant,
}

thread_local! {
    static OPEN_INTERVAL: RefCell<Option<OpenInterval>> = const { RefCell::new(None) };
}

/// Adds this thread's elapsed time to its active counters.
pub(super) fn flush_elapsed_time() {
    OPEN_INTERVAL.with_borrow_mut(|interval| {
        if let Some(OpenInterval { counters, start }) = interval {
            let now = Instant::now();
            counters.add_time(now - std::mem::replace(start, now));
        }
    });
}

/// Whether this thread is running a task of a fit, where a panic is caught and reported as that fit's error.
pub(crate) fn is_fitting() -> bool {
    OPEN_INTERVAL.try_with(|interval| interval.try_borrow().is_ok_and(|interval| interval.is_some())).unwrap_or(false)
}

/// Activates `counters` on this thread, and returns the previous ones.
fn switch_counters(counters: Option<ActiveCounters>) -> Option<ActiveCounters> {
    flush_elapsed_time();
    let interval = counters.map(|counters| OpenInterval { counters, start: Instant::now() });
    OPEN_INTERVAL.replace(interval).map(|previous| previous.counters)
}

/// Runs `work` and adds its elapsed time to `counters`. With `None`, the time is not recorded.
pub(super) fn run_with_counters<T>(counters: Option<ActiveCounters>, work: impl FnOnce() -> T) -> T {
    struct RestoreGuard(Option<ActiveCounters>);
    impl Drop for RestoreGuard {
        fn drop(&mut self) {
            switch_counters(self.0.take());
        }
    }
    let _guard = RestoreGuard(switch_counters(counters));
    work()
}
