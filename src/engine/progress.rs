//! Callbacks for the progress of a run.

/// Receives progress events, from any thread. Every method does nothing by default.
pub(crate) trait Progress: Sync {
    /// Called before the first fit. `pending_count` fits will run, for an estimated `total_seconds` on one core, and
    /// `stored_count` more are reused from an earlier run.
    fn begin_fitting(&self, _pending_count: usize, _stored_count: usize, _total_seconds: f64) {}

    /// Called after each fit, with its part of `total_seconds`.
    fn finish_fit(&self, _estimated_seconds: f64) {}

    /// Called after the last fit.
    fn end_fitting(&self) {}

    /// Called with a warning to show immediately.
    fn report_warning(&self, _message: &str) {}
}

/// Ignores all events.
impl Progress for () {}
