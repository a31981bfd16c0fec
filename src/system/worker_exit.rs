//! Lets a learner in a worker process ask for that process to exit, which is the only way to end an abandoned thread.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IS_EXIT_REQUESTED: AtomicBool = AtomicBool::new(false);

/// Makes a worker process exit after it has sent the result of its current fit. It has no effect in other processes.
#[cfg_attr(not(feature = "linfa"), expect(dead_code))]
pub(crate) fn request_exit_after_fit() {
    IS_EXIT_REQUESTED.store(true, Relaxed);
}

/// Whether [`request_exit_after_fit`] has been called.
pub(crate) fn is_exit_requested() -> bool {
    IS_EXIT_REQUESTED.load(Relaxed)
}
