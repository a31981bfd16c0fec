//! The progress of a run as JSON Lines on standard output, for the program that started it.

use super::status::BAD_INPUT;
use crate::engine::progress::Progress;
use serde_json::{Value as Json, json};
use std::io::Write;
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

/// Prints `event`. Exits if standard output is closed, so that a run does not outlive the program that started it.
fn print_event(event: &Json) {
    if writeln!(std::io::stdout(), "{event}").is_err() {
        std::process::exit(BAD_INPUT.into());
    }
}

/// Prints the last event of a run.
pub(super) fn print_finished_event(output_directory: &Path, failure_count: usize) {
    let directory = output_directory.to_string_lossy();
    print_event(&json!({"event": "finished", "directory": directory, "failed": failure_count}));
}

/// The thread that prints `progress` events, and the channel that sends it the estimated seconds of each finished fit.
struct Ticker {
    sender: Sender<f64>,
    thread: JoinHandle<()>,
}

#[derive(Default)]
pub(super) struct EventProgress(Mutex<Option<Ticker>>);

impl EventProgress {
    fn lock_ticker(&self) -> std::sync::MutexGuard<'_, Option<Ticker>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Progress for EventProgress {
    fn begin_fitting(&self, pending_count: usize, stored_count: usize, total_seconds: f64) {
        print_event(&json!({"event": "started", "pending": pending_count, "stored": stored_count}));
        let (sender, receiver) = mpsc::channel();
        let print_progress = move || {
            let mut completed_count = 0;
            let mut completed_seconds = 0.0;
            let mut is_fitting = true;
            while is_fitting {
                let deadline = Instant::now() + PROGRESS_INTERVAL;
                while is_fitting && Instant::now() < deadline {
                    match receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                        Ok(seconds) => {
                            completed_count += 1;
                            completed_seconds += seconds;
                        }
                        Err(cause) => is_fitting = cause == RecvTimeoutError::Timeout,
                    }
                }
                let fraction = f64::min(completed_seconds / total_seconds, 1.0);
                print_event(&json!({"event": "progress", "completed": completed_count, "fraction": fraction}));
            }
        };
        *self.lock_ticker() = Some(Ticker { sender, thread: std::thread::spawn(print_progress) });
    }

    fn finish_fit(&self, estimated_seconds: f64) {
        if let Some(ticker) = &*self.lock_ticker() {
            _ = ticker.sender.send(estimated_seconds);
        }
    }

    fn end_fitting(&self) {
        if let Some(Ticker { sender, thread }) = self.lock_ticker().take() {
            drop(sender);
            _ = thread.join();
        }
    }

    fn report_warning(&self, message: &str) {
        print_event(&json!({"event": "warning", "message": message}));
    }
}
