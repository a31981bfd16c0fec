//! The process of a worker, and the exchange of messages with it within time and memory limits.
//!
//! Messages use a socket of their own, so nothing that an estimator prints can reach them.

use super::protocol::{Reply, ReplyHeader, RequestHeader};
use super::traceback::{SCRIPT_NAME, format_dump};
use crate::classifiers::command::environment::THREAD_VARIABLES;
use crate::classifiers::command::process::{Job, MemorySampler, POLL_INTERVAL};
use crate::learn::context::{FitContext, FitError};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Signal;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Duration;

const SCRIPT: &str = include_str!("worker.py");
const TRACEBACK_FILE_NAME: &str = "traceback.txt";

/// A POSIX shell may use the descriptors below this one, as the supervisor does.
const MIN_INHERITED_DESCRIPTOR: i32 = 10;

/// How long a worker may take to write its traceback, or to run its exit handlers.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);

/// How a worker is started. Estimators with equal values share their workers.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Interpreter {
    pub executable: PathBuf,
    /// Canonical.
    pub directory: PathBuf,
    pub thread_count: usize,
}

/// Why an exchange ended without a reply. The worker cannot be used afterwards.
pub(super) enum Interruption {
    Exited(ExitStatus),
    /// [`FitError::TimedOut`] or [`FitError::OutOfMemory`].
    Limit(FitError),
    Io(io::Error),
}

impl From<io::Error> for Interruption {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

/// The limits of one exchange.
pub(super) struct Limits<'a> {
    /// Has the timeout.
    pub context: &'a FitContext,
    /// For the worker with its descendants.
    pub memory: MemorySampler,
}

/// A running `worker.py`. Dropping it kills the process and its descendants.
pub(super) struct Connection {
    /// In non-blocking mode. The supervisor holds the other end too, so it does not close when the worker exits.
    socket: UnixStream,
    job: Job,
    directory: PathBuf,
}

impl Connection {
    pub(super) fn open(interpreter: &Interpreter) -> io::Result<Self> {
        let mut job = Job::new()?;
        let script_path = job.directory().join(SCRIPT_NAME);
        std::fs::write(&script_path, SCRIPT)?;
        let (socket, worker_socket) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        let worker_socket = rustix::io::fcntl_dupfd_cloexec(worker_socket, MIN_INHERITED_DESCRIPTOR)?;
        let mut command = Command::new(&interpreter.executable);
        command.arg(script_path).arg(worker_socket.as_raw_fd().to_string());
        command.arg(job.directory().join(TRACEBACK_FILE_NAME)).current_dir(&interpreter.directory);
        // joblib's count of processors sizes `n_jobs=-1` and LightGBM's default.
        for name in THREAD_VARIABLES.into_iter().chain(["LOKY_MAX_CPU_COUNT"]) {
            command.env(name, interpreter.thread_count.to_string());
        }
        // The order of a set of strings must not depend on the worker.
        command.env("PYTHONHASHSEED", "0");
        job.spawn_command(&command, Some(worker_socket.as_fd()))?;
        Ok(Self { socket, job, directory: interpreter.directory.clone() })
    }

    pub(super) fn send_request(
        &mut self,
        header: &RequestHeader,
        buffers: &[&[u8]],
        limits: &mut Limits,
    ) -> Result<(), Interruption> {
        const MAX_COPIED_BYTES: usize = 1 << 16;
        self.job.stderr().clear_tail();
        let text = serde_json::to_vec(header).map_err(io::Error::other)?;
        let mut message = [&(text.len() as u64).to_ne_bytes()[..], &text].concat();
        // Small buffers join the header, so that the worker wakes once.
        let copied_count = buffers.iter().take_while(|buffer| buffer.len() <= MAX_COPIED_BYTES).count();
        message.extend(buffers[..copied_count].concat());
        for mut remaining in [&message[..]].into_iter().chain(buffers[copied_count..].iter().copied()) {
            while !remaining.is_empty() {
                let count = self.transfer_bytes(PollFlags::OUT, limits, |mut socket| socket.write(remaining))?;
                remaining = &remaining[count..];
            }
        }
        Ok(())
    }

    pub(super) fn receive_reply(&mut self, limits: &mut Limits) -> Result<Reply, Interruption> {
        let mut length = [0; 8];
        self.fill_buffer(&mut length, limits)?;
        let text = self.receive_bytes(u64::from_ne_bytes(length) as usize, limits)?;
        let header: ReplyHeader = serde_json::from_slice(&text).map_err(io::Error::other)?;
        let buffers = header.sizes.iter().map(|&size| self.receive_bytes(size, limits)).collect::<Result<_, _>>()?;
        Ok(Reply { header, buffers })
    }

    fn receive_bytes(&mut self, size: usize, limits: &mut Limits) -> Result<Vec<u8>, Interruption> {
        if size as u64 > limits.memory.limit() {
            return Err(Interruption::Limit(FitError::OutOfMemory { needed: size as u64 }));
        }
        let mut buffer = vec![0; size];
        self.fill_buffer(&mut buffer, limits).map(|()| buffer)
    }

    fn fill_buffer(&mut self, mut buffer: &mut [u8], limits: &mut Limits) -> Result<(), Interruption> {
        while !buffer.is_empty() {
            let count = self.transfer_bytes(PollFlags::IN, limits, |mut socket| socket.read(buffer))?;
            buffer = &mut buffer[count..];
        }
        Ok(())
    }

    /// Repeats `transfer` until it moves some bytes, waiting for `event` in between. Returns their number.
    fn transfer_bytes(
        &mut self,
        event: PollFlags,
        limits: &mut Limits,
        mut transfer: impl FnMut(&UnixStream) -> io::Result<usize>,
    ) -> Result<usize, Interruption> {
        loop {
            let error = match transfer(&self.socket) {
                Ok(0) => ErrorKind::UnexpectedEof.into(),
                Ok(count) => return Ok(count),
                Err(error) => error,
            };
            if !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) {
                return Err(self.job.wait_for_exit(EXIT_TIMEOUT)?.map_or(error.into(), Interruption::Exited));
            }
            if let Some(status) = self.wait_for_event(event, POLL_INTERVAL)? {
                return Err(Interruption::Exited(status));
            }
            limits.context.check().map_err(Interruption::Limit)?;
            limits.memory.check_memory(&self.job)?.map_err(Interruption::Limit)?;
        }
    }

    /// Waits for `event` on the socket, for at most `timeout`. Returns the worker's status if it has exited instead.
    fn wait_for_event(&mut self, event: PollFlags, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        let Some(status_socket) = self.job.status_socket() else { return Ok(None) };
        let mut descriptors = [PollFd::new(&self.socket, event), PollFd::new(&status_socket, PollFlags::IN)];
        // An interrupted call only causes one more iteration.
        _ = poll(&mut descriptors, Timespec::try_from(timeout).ok().as_ref());
        let [is_ready, has_status] = descriptors.map(|descriptor| !descriptor.revents().is_empty());
        if has_status && !is_ready { self.job.wait_for_exit(POLL_INTERVAL) } else { Ok(None) }
    }

    /// Whether an idle worker is still running.
    pub(super) fn is_running(&mut self) -> bool {
        matches!(self.wait_for_event(PollFlags::empty(), Duration::ZERO), Ok(None))
    }

    /// The traceback of a worker that has crashed.
    pub(super) fn read_traceback(&self) -> Option<String> {
        let dump = std::fs::read(self.job.directory().join(TRACEBACK_FILE_NAME)).ok()?;
        format_dump(&String::from_utf8_lossy(&dump), &self.directory)
    }

    /// Ends a running worker, and returns the traceback of what it was doing.
    pub(super) fn interrupt_worker(&mut self) -> Option<String> {
        self.job.send_signal(Signal::USR1);
        _ = self.job.wait_for_exit(EXIT_TIMEOUT);
        self.read_traceback()
    }

    /// `message`, followed by the end of what the worker has printed to standard error since the last request.
    pub(super) fn append_stderr(&self, message: String) -> String {
        self.job.stderr().append_tail(message)
    }

    /// Makes an idle worker run its exit handlers and exit.
    pub(super) fn request_exit(&self) {
        _ = self.socket.shutdown(Shutdown::Write);
    }

    pub(super) fn wait_for_exit(&mut self) {
        _ = self.job.wait_for_exit(EXIT_TIMEOUT);
    }
}
