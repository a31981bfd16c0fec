//! One worker process: its requests, and the tables and fitted estimators that it holds.

use super::connection::{Connection, Interpreter, Interruption, Limits};
use super::protocol::{Constructor, Exception, ObjectId, Reply, Request, RequestHeader};
use super::table::{Table, TableKey};
use crate::classifiers::command::process::MemorySampler;
use crate::learn::context::{FitContext, FitError};
use crate::random::Stream;
use std::collections::{HashSet, VecDeque};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// For starting an interpreter, importing an estimator and receiving a table, which `limits.timeout` does not cover.
pub(super) const SETUP_TIMEOUT: Duration = Duration::from_mins(10);

/// Besides its latest table, a worker keeps earlier ones up to this total size and number.
const MAX_EARLIER_TABLE_BYTES: u64 = 64 << 20;
const MAX_TABLE_COUNT: usize = 16;

/// Why a request failed.
pub(super) enum RequestError {
    /// The worker raised it, and is still running.
    Exception(Exception),
    /// The worker has ended. The traceback is that of an error without a message.
    WorkerLost { error: FitError, traceback: Option<String> },
}

pub(super) type RequestResult<T> = Result<T, RequestError>;

/// What handles tell their worker without locking it.
#[derive(Default)]
struct SharedState {
    released_ids: Vec<ObjectId>,
    model_bytes: u64,
}

#[derive(Clone, Default)]
struct SharedStateHandle(Arc<Mutex<SharedState>>);

impl SharedStateHandle {
    fn lock_state(&self) -> MutexGuard<'_, SharedState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// An object in a worker. Once this is dropped, the worker's next request frees the object.
pub(super) struct ObjectHandle {
    pub id: ObjectId,
    bytes: u64,
    state: SharedStateHandle,
}

impl ObjectHandle {
    /// Exempts `bytes` from the memory grants of other requests, for as long as the object exists.
    pub(super) fn with_model_bytes(mut self, bytes: u64) -> Self {
        self.state.lock_state().model_bytes += bytes;
        self.bytes += bytes;
        self
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }
}

impl Drop for ObjectHandle {
    fn drop(&mut self) {
        let mut state = self.state.lock_state();
        state.released_ids.push(self.id);
        state.model_bytes -= self.bytes;
    }
}

struct CachedTable {
    key: TableKey,
    handle: ObjectHandle,
    bytes: u64,
}

/// A context for the work that no fit is charged for.
pub(super) fn create_setup_context(memory: u64) -> FitContext {
    FitContext::new(Stream::new(0)).with_timeout(Some(SETUP_TIMEOUT)).with_memory(memory)
}

pub(super) struct Worker {
    connection: Connection,
    state: SharedStateHandle,
    next_id: ObjectId,
    /// The most recently used first.
    tables: VecDeque<CachedTable>,
    /// The classes of the estimators that it has imported and warmed up.
    pub prepared_classes: HashSet<String>,
    peak_bytes: u64,
    /// Whether it has answered its latest request.
    is_idle: bool,
}

impl Worker {
    pub(super) fn start(interpreter: &Interpreter) -> io::Result<Self> {
        Ok(Self {
            connection: Connection::open(interpreter)?,
            state: SharedStateHandle::default(),
            next_id: 0,
            tables: VecDeque::new(),
            prepared_classes: HashSet::new(),
            peak_bytes: 0,
            is_idle: false,
        })
    }

    pub(super) fn is_running(&mut self) -> bool {
        // One that exits while it starts must still report why.
        !self.is_idle || self.connection.is_running()
    }

    /// The largest resident size so far.
    pub(super) fn peak_bytes(&self) -> u64 {
        self.peak_bytes
    }

    /// Whether the object of `handle` is in this process.
    pub(super) fn has_object(&self, handle: &ObjectHandle) -> bool {
        Arc::ptr_eq(&self.state.0, &handle.state.0)
    }

    pub(super) fn create_handle(&mut self) -> ObjectHandle {
        self.next_id += 1;
        ObjectHandle { id: self.next_id, bytes: 0, state: self.state.clone() }
    }

    /// Makes the worker import an estimator, without waiting. Any error recurs in a later request.
    pub(super) fn preload_estimator(&mut self, constructor: Constructor) {
        let context = create_setup_context(u64::MAX);
        let mut limits = Limits { context: &context, memory: MemorySampler::new(u64::MAX) };
        _ = self.send_request(&Request::DescribeEstimator(constructor), &[], false, &mut limits);
    }

    /// Runs `request` within the timeout and the memory grant of `context`, and adds the elapsed time to it.
    pub(super) fn run_request(
        &mut self,
        request: &Request,
        buffers: &[&[u8]],
        context: &FitContext,
    ) -> RequestResult<Reply> {
        let model_bytes = self.state.lock_state().model_bytes;
        let memory_limit = context.memory().saturating_add(model_bytes);
        let mut limits = Limits { context, memory: MemorySampler::new(memory_limit) };
        let result = context.run_timed(|| {
            self.send_request(request, buffers, true, &mut limits)?;
            let reply = self.connection.receive_reply(&mut limits)?;
            // Sampling can miss a short peak.
            let needed = reply.header.peak_bytes;
            if needed > std::mem::replace(&mut self.peak_bytes, needed).max(memory_limit) {
                return Err(Interruption::Limit(FitError::OutOfMemory { needed }));
            }
            Ok(reply)
        });
        let mut reply = result.map_err(|interruption| self.describe_interruption(interruption, model_bytes))?;
        self.is_idle = true;
        reply.header.exception.take().map_or(Ok(reply), |exception| Err(RequestError::Exception(exception)))
    }

    fn send_request(
        &mut self,
        request: &Request,
        buffers: &[&[u8]],
        expects_reply: bool,
        limits: &mut Limits,
    ) -> Result<(), Interruption> {
        self.is_idle = false;
        self.tables.retain(|table| table.key.is_alive());
        let release = std::mem::take(&mut self.state.lock_state().released_ids);
        let sizes = buffers.iter().map(|buffer| buffer.len()).collect();
        self.connection.send_request(&RequestHeader { request, release, sizes, expects_reply }, buffers, limits)
    }

    fn describe_interruption(&mut self, interruption: Interruption, model_bytes: u64) -> RequestError {
        let mut message = match interruption {
            Interruption::Limit(mut error) => {
                if let FitError::OutOfMemory { needed } = &mut error {
                    *needed = needed.saturating_sub(model_bytes);
                }
                return RequestError::WorkerLost { error, traceback: self.connection.interrupt_worker() };
            }
            Interruption::Exited(status) => format!("the Python worker ended ({status})"),
            Interruption::Io(error) => format!("the connection to the Python worker failed: {error}"),
        };
        if let Some(traceback) = self.connection.read_traceback() {
            message += &format!("; {traceback}");
        }
        RequestError::WorkerLost { error: FitError::Other(self.connection.append_stderr(message)), traceback: None }
    }

    /// Sends `table`, which the worker keeps until the handle is dropped.
    pub(super) fn store_table(&mut self, table: &Table, context: &FitContext) -> RequestResult<ObjectHandle> {
        let handle = self.create_handle();
        let request = Request::StoreTable { id: handle.id, row_count: table.row_count, format: &table.format };
        self.run_request(&request, &table.list_buffers(), &create_setup_context(context.memory()))?;
        Ok(handle)
    }

    /// The table with this `key`, if the worker has it.
    pub(super) fn find_table(&mut self, key: &TableKey) -> Option<ObjectId> {
        let table = self.tables.remove(self.tables.iter().position(|table| table.key == *key)?)?;
        Some(self.tables.push_front_mut(table).handle.id)
    }

    /// Sends `table`, which the worker keeps for later fits in place of those that were used least recently.
    pub(super) fn cache_table(
        &mut self,
        key: TableKey,
        table: &Table,
        context: &FitContext,
    ) -> RequestResult<ObjectId> {
        while self.tables.len() >= MAX_TABLE_COUNT
            || self.tables.iter().map(|table| table.bytes).sum::<u64>() > MAX_EARLIER_TABLE_BYTES
        {
            self.tables.pop_back();
        }
        let bytes = table.list_buffers().iter().map(|buffer| buffer.len() as u64).sum();
        let handle = self.store_table(table, context)?;
        Ok(self.tables.push_front_mut(CachedTable { key, handle, bytes }).handle.id)
    }
}

/// Ends `workers`. The idle ones first run their exit handlers, concurrently.
pub(super) fn stop_workers(mut workers: Vec<Worker>) {
    workers.retain(|worker| worker.is_idle);
    for worker in &workers {
        worker.connection.request_exit();
    }
    for mut worker in workers {
        worker.connection.wait_for_exit();
    }
}
