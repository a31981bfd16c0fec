//! Runs a program within the time and memory limits of its fit.

use super::process_tree::measure_excess_memory;
use super::supervisor::Supervisor;
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::system::stderr_capture::StderrCapture;
use rustix::process::Signal;
use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};
use tempfile::TempDir;

pub(in crate::classifiers) const POLL_INTERVAL: Duration = Duration::from_millis(20);
const MIN_MEMORY_CHECK_INTERVAL: Duration = Duration::from_millis(100);

/// A private temporary directory and a program. Dropping it kills the processes and removes the directory.
pub(in crate::classifiers) struct Job {
    supervisor: Option<Supervisor>,
    directory: TempDir,
    stderr: StderrCapture,
}

impl Job {
    pub(in crate::classifiers) fn new() -> io::Result<Self> {
        let permissions = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let directory = tempfile::Builder::new().prefix("foldwise-").permissions(permissions).tempdir()?;
        Ok(Self { supervisor: None, directory, stderr: StderrCapture::new()? })
    }

    pub(in crate::classifiers) fn directory(&self) -> &Path {
        self.directory.path()
    }

    pub(in crate::classifiers) fn stderr(&self) -> &StderrCapture {
        &self.stderr
    }

    /// Starts `command`, which gets the descriptor `inherited` under its present number.
    pub(in crate::classifiers) fn spawn_command(
        &mut self,
        command: &Command,
        inherited: Option<BorrowedFd>,
    ) -> io::Result<()> {
        self.supervisor = Some(Supervisor::spawn(command, self.directory.path(), self.stderr.to_stdio()?, inherited)?);
        Ok(())
    }

    /// The started program's exit status, if it exits within `timeout`.
    pub(in crate::classifiers) fn wait_for_exit(&mut self, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        self.supervisor.as_mut().map_or(Ok(None), |supervisor| supervisor.wait_for_exit(timeout))
    }

    /// A socket that becomes readable when the started program exits.
    pub(in crate::classifiers) fn status_socket(&self) -> Option<BorrowedFd<'_>> {
        self.supervisor.as_ref().map(Supervisor::status_socket)
    }

    /// Sends `signal` to the process group of the started program.
    pub(in crate::classifiers) fn send_signal(&mut self, signal: Signal) {
        if let Some(supervisor) = &mut self.supervisor {
            supervisor.send_signal(signal);
        }
    }

    /// Runs `command` until it exits, passes the deadline or the memory grant of `context`, or fails `check_output`.
    pub(super) fn run_command(
        &mut self,
        command: &Command,
        context: &FitContext,
        check_output: impl Fn() -> FitResult<()>,
    ) -> io::Result<FitResult<ExitStatus>> {
        self.spawn_command(command, None)?;
        let mut sampler = MemorySampler::new(context.memory());
        loop {
            if let Some(status) = self.wait_for_exit(POLL_INTERVAL)? {
                return Ok(Ok(status));
            }
            if let Err(error) = context.check().and_then(|()| check_output()).and(sampler.check_memory(self)?) {
                return Ok(Err(error));
            }
        }
    }
}

/// Compares the memory of a job's processes with a limit, at intervals.
pub(in crate::classifiers) struct MemorySampler {
    limit: u64,
    next_check: Instant,
}

impl MemorySampler {
    pub(in crate::classifiers) fn new(limit: u64) -> Self {
        Self { limit, next_check: Instant::now() + MIN_MEMORY_CHECK_INTERVAL }
    }

    pub(in crate::classifiers) fn limit(&self) -> u64 {
        self.limit
    }

    /// The inner error is [`FitError::OutOfMemory`], if a sample is due and exceeds the limit.
    pub(in crate::classifiers) fn check_memory(&mut self, job: &Job) -> io::Result<FitResult<()>> {
        let now = Instant::now();
        if let Some(supervisor) = job.supervisor.as_ref().filter(|_| now >= self.next_check && self.limit < u64::MAX) {
            if let Some(needed) = measure_excess_memory(supervisor.pid(), self.limit)? {
                return Ok(Err(FitError::OutOfMemory { needed }));
            }
            // Listing the processes of a busy machine is slow, so it is limited to 2% of the elapsed time.
            self.next_check = now + MIN_MEMORY_CHECK_INTERVAL.max(50 * now.elapsed());
        }
        Ok(Ok(()))
    }
}
