//! The workers of each interpreter: one for each thread, shared by all estimators.
//!
//! A thread fits on its own worker, and predicts on the one that has the model. It may then wait for that worker's
//! current request. That cannot deadlock, because no thread calls rayon or takes a second worker while it holds one.

use super::connection::Interpreter;
use super::protocol::{Constructor, Exception};
use super::traceback::format_exception;
use super::worker::{RequestError, RequestResult, Worker, stop_workers};
use crate::learn::context::{FitContext, FitError, FitResult};
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

/// At most this many workers start before a thread needs them, since a small study would leave more unused.
const MAX_EARLY_WORKER_COUNT: usize = 8;

/// An exception may leave a library in any state, so its worker is replaced. After this many from the same line, it
/// is evidently the estimator's answer to its input, and a restart for each fit would only delay the report.
const MAX_RESTARTS_PER_EXCEPTION: usize = 3;

/// Static, because a learner is also read once for each fit, in the worker process of an isolated ensemble.
static POOLS: LazyLock<Mutex<HashMap<Interpreter, Arc<Pool>>>> = LazyLock::new(Mutex::default);

pub(super) fn lock_mutex<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A worker, or none until one is needed again.
pub(super) type WorkerSlot = Mutex<Option<Worker>>;

#[derive(Default)]
struct PoolState {
    /// By the thread's index in its rayon pool.
    assigned_slots: HashMap<usize, Arc<WorkerSlot>>,
    spare_slots: Vec<Arc<WorkerSlot>>,
    preloaded_estimators: HashSet<String>,
    /// By the frames of the exception.
    exception_counts: HashMap<Vec<String>, usize>,
}

impl PoolState {
    fn list_slots(&self) -> Vec<Arc<WorkerSlot>> {
        self.assigned_slots.values().chain(&self.spare_slots).cloned().collect()
    }
}

pub(super) struct Pool {
    interpreter: Interpreter,
    state: Mutex<PoolState>,
}

impl Pool {
    pub(super) fn get_or_create(interpreter: Interpreter) -> Arc<Self> {
        let create_pool =
            |interpreter: &Interpreter| Arc::new(Self { interpreter: interpreter.clone(), state: Mutex::default() });
        lock_mutex(&POOLS).entry(interpreter).or_insert_with_key(create_pool).clone()
    }

    /// Starts workers that import the estimator of `constructor` in parallel, without waiting for them.
    pub(super) fn preload_estimator(&self, constructor: Constructor) {
        let mut state = lock_mutex(&self.state);
        if !state.preloaded_estimators.insert(constructor.estimator.to_owned()) {
            return;
        }
        let worker_count = rayon::current_num_threads().min(MAX_EARLY_WORKER_COUNT);
        let spare_count = worker_count.saturating_sub(state.assigned_slots.len());
        state.spare_slots.resize_with(spare_count, Arc::default);
        let slots = state.list_slots();
        drop(state);
        for mut slot in slots.iter().filter_map(|slot| slot.try_lock().ok()) {
            if let Ok(worker) = self.get_or_start_worker(&mut slot) {
                worker.preload_estimator(constructor);
            }
        }
    }

    /// The slot of the current thread.
    pub(super) fn get_thread_slot(&self) -> Arc<WorkerSlot> {
        let PoolState { assigned_slots, spare_slots, .. } = &mut *lock_mutex(&self.state);
        let thread_index = rayon::current_thread_index().unwrap_or(0);
        assigned_slots.entry(thread_index).or_insert_with(|| spare_slots.pop().unwrap_or_default()).clone()
    }

    pub(super) fn get_or_start_worker<'a>(&self, slot: &'a mut Option<Worker>) -> FitResult<&'a mut Worker> {
        slot.take_if(|worker| !worker.is_running());
        match slot {
            Some(worker) => Ok(worker),
            None => Worker::start(&self.interpreter).map(|worker| slot.insert(worker)).map_err(|error| {
                FitError::Other(format!("cannot run `{}`: {error}", self.interpreter.executable.display()))
            }),
        }
    }

    /// Runs `work` on the worker of `slot`, and ends that worker if an error makes it unusable.
    pub(super) fn run_on_worker<T>(
        &self,
        slot: &mut Option<Worker>,
        context: &FitContext,
        work: impl FnOnce(&mut Worker) -> RequestResult<T>,
    ) -> FitResult<T> {
        work(self.get_or_start_worker(slot)?).map_err(|error| match error {
            RequestError::Exception(exception) => {
                if self.count_exception(&exception) <= MAX_RESTARTS_PER_EXCEPTION {
                    *slot = None;
                }
                FitError::Other(self.format_exception(&exception))
            }
            RequestError::WorkerLost { error, traceback } => {
                *slot = None;
                if let Some(traceback) = traceback {
                    context.record_traceback(traceback);
                }
                error
            }
        })
    }

    pub(super) fn format_exception(&self, exception: &Exception) -> String {
        format_exception(exception, &self.interpreter.directory)
    }

    /// The number of exceptions so far with the frames of `exception`, including it.
    fn count_exception(&self, exception: &Exception) -> usize {
        // The path of the script differs between workers.
        let frames = exception.frames.iter().map(|frame| frame.rsplit('/').next().unwrap_or_default().to_owned());
        let mut state = lock_mutex(&self.state);
        let count = state.exception_counts.entry(frames.collect()).or_default();
        *count += 1;
        *count
    }
}

/// Ends every Python worker that no thread is using. A later fit or prediction starts new ones.
pub(crate) fn stop_python_workers() {
    let mut slots = Vec::new();
    for pool in lock_mutex(&POOLS).values() {
        let mut state = lock_mutex(&pool.state);
        state.preloaded_estimators.clear();
        slots.extend(state.list_slots());
    }
    stop_workers(slots.iter().filter_map(|slot| slot.try_lock().ok()?.take()).collect());
}
