//! Puts a timeout on a call into linfa that may never return.

use crate::learn::context::{FitError, FitResult};
use crate::system::worker_exit::request_exit_after_fit;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// Time is counted in intervals of this length, so that a suspended process does not reach its timeout.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Runs `work` on a new thread, and returns `None` if it takes more than `timeout_seconds`.
///
/// A thread cannot be cancelled, so it is abandoned, and a worker process exits after its current fit.
pub(super) fn run_with_timeout<T: Send + 'static>(
    timeout_seconds: f64,
    work: impl FnOnce() -> T + Send + 'static,
) -> FitResult<Option<T>> {
    let (sender, receiver) = mpsc::channel();
    let thread = std::thread::Builder::new()
        .spawn(move || _ = sender.send(work()))
        .map_err(|error| FitError::Other(format!("cannot start a thread for the fit: {error}")))?;
    for _ in 0..(timeout_seconds / POLL_INTERVAL.as_secs_f64()).ceil() as u64 {
        match receiver.recv_timeout(POLL_INTERVAL) {
            Ok(result) => return Ok(Some(result)),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                std::panic::resume_unwind(thread.join().expect_err("only a panic ends the thread without a result"))
            }
        }
    }
    request_exit_after_fit();
    Ok(None)
}
