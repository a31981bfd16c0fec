//! The parent's side: starts, reuses and kills worker processes.

use super::protocol::{FitRequest, FitStarted, receive_importances, receive_message, receive_report, send_message};
use crate::data::dataset::Dataset;
use crate::engine::prediction_request::{FitOutput, PredictionRequest};
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::fit_and_predict::FitReport;
use crate::learn::view::View;
use crate::system::stderr_capture::StderrCapture;
use serde_json::Value as Json;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

/// Added to the timeout, so that a worker that finishes at its deadline can send its reply.
const REPLY_GRACE_PERIOD: Duration = Duration::from_millis(50);

/// A pool of child processes, each of which runs one fit at a time on one thread.
pub(crate) struct WorkerPool {
    program: PathBuf,
    idle_workers: Mutex<Vec<Worker>>,
}

impl WorkerPool {
    /// An empty pool. `program worker` must call [`serve_requests`](super::server::serve_requests) with the parent's
    /// registry.
    pub(crate) fn new(program: PathBuf) -> Self {
        Self { program, idle_workers: Mutex::default() }
    }

    /// Fits the learner with `settings` of a spec in `spec_directory` in a worker, and uses the model for `prediction`.
    /// It blocks this thread, whose core the worker uses. The reported times are measured by the worker.
    pub(crate) fn run_fit(
        &self,
        settings: &Json,
        spec_directory: &Path,
        train: &View,
        prediction: PredictionRequest,
        context: &FitContext,
    ) -> FitOutput {
        let mut request = FitRequest {
            data: None,
            settings: settings.to_string(),
            spec_directory: spec_directory.into(),
            preprocessing_sample: train.preprocessing_sample().clone(),
            member_sample: (!Arc::ptr_eq(train.sample(), train.preprocessing_sample())).then(|| train.sample().clone()),
            weights: train.weights().map(<[f64]>::to_vec),
            prediction,
            stream: context.stream(),
            timeout: context.remaining_time(),
            memory_grant: context.memory(),
        };
        let output = context.run_untimed(|| self.execute_request(&mut request, train.data()));
        context.add_time(Duration::from_secs_f64(output.report.fit_seconds + output.report.predict_seconds));
        output
    }

    fn execute_request(&self, request: &mut FitRequest, data: &Arc<Dataset>) -> FitOutput {
        let mut worker = match self.start_fit(request, data) {
            Ok(worker) => worker,
            Err(error) => return FitReport::from_error(error).into(),
        };
        let start_time = Instant::now();
        let report = match worker.wait_for_reply(request.timeout, receive_report) {
            Ok(report) => report,
            Err(error) => {
                return FitReport { fit_seconds: start_time.elapsed().as_secs_f64(), ..FitReport::from_error(error) }
                    .into();
            }
        };
        let has_importances = request.prediction.importance_task.is_some() && report.outcome.is_ok();
        let reply = has_importances.then(|| worker.wait_for_reply(request.timeout, receive_importances));
        if !matches!(reply, Some(Err(_))) {
            self.lock_idle_workers().push(worker);
        }
        FitOutput { report, importances: reply.map(Result::flatten) }
    }

    /// Returns a worker that has started the fit. Idle workers that have exited are discarded.
    fn start_fit(&self, request: &mut FitRequest, data: &Arc<Dataset>) -> Result<Worker, FitError> {
        while let Some(mut worker) = self.take_idle_worker(data) {
            if worker.start_fit(request, data).is_ok() {
                return Ok(worker);
            }
        }
        let mut worker = Worker::spawn_process(&self.program)
            .map_err(|error| FitError::Other(format!("cannot start a process for the fit: {error}")))?;
        match worker.start_fit(request, data) {
            Ok(()) => Ok(worker),
            Err(_) => Err(worker.diagnose_exit()),
        }
    }

    /// Takes the most recently used worker, preferably one that has `data`.
    fn take_idle_worker(&self, data: &Arc<Dataset>) -> Option<Worker> {
        let mut workers = self.lock_idle_workers();
        let index = workers.iter().rposition(|worker| worker.has_dataset(data)).or(workers.len().checked_sub(1))?;
        Some(workers.remove(index))
    }

    fn lock_idle_workers(&self) -> MutexGuard<'_, Vec<Worker>> {
        self.idle_workers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Worker {
    process: Child,
    socket: UnixStream,
    stderr: StderrCapture,
    /// The worker's data set. A weak pointer lets the data be freed, and prevents the reuse of its address.
    data: Weak<Dataset>,
}

impl Worker {
    fn spawn_process(program: &Path) -> io::Result<Self> {
        let (socket, child_socket) = UnixStream::pair()?;
        let stderr = StderrCapture::new()?;
        let process = Command::new(program)
            .arg("worker")
            .env("RUST_BACKTRACE", "0")
            .stdin(OwnedFd::from(child_socket))
            .stdout(Stdio::null())
            .stderr(stderr.to_stdio()?)
            .spawn()?;
        Ok(Self { process, socket, stderr, data: Weak::new() })
    }

    fn has_dataset(&self, data: &Arc<Dataset>) -> bool {
        self.data.as_ptr() == Arc::as_ptr(data)
    }

    fn start_fit(&mut self, request: &mut FitRequest, data: &Arc<Dataset>) -> io::Result<()> {
        request.data = (!self.has_dataset(data)).then(|| data.clone());
        self.data = Arc::downgrade(data);
        self.stderr.clear_tail();
        self.socket.set_read_timeout(None)?;
        send_message(&self.socket, request)?;
        receive_message(&self.socket).map(|FitStarted| ())
    }

    /// The next message, as `receive` decodes it. After an error, the worker must not be reused.
    fn wait_for_reply<T>(
        &mut self,
        timeout: Option<Duration>,
        receive: fn(&UnixStream) -> io::Result<T>,
    ) -> FitResult<T> {
        let timeout = timeout.map(|timeout| timeout.saturating_add(REPLY_GRACE_PERIOD));
        self.socket.set_read_timeout(timeout).and_then(|()| receive(&self.socket)).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => FitError::TimedOut,
            _ => self.diagnose_exit(),
        })
    }

    /// The error for a worker that stopped replying, with its exit status and the end of its standard error.
    fn diagnose_exit(&mut self) -> FitError {
        // The signal does not change the status of a process that is already exiting.
        _ = self.process.kill();
        let status = self.process.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        FitError::Other(self.stderr.append_tail(format!("the process of the fit died ({status})")))
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
