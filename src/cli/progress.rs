//! The progress bar, which is shown only on a terminal.

use super::console;
use crate::engine::progress::Progress;
use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

#[derive(Default)]
pub(super) struct TerminalProgress {
    bar: OnceLock<ProgressBar>,
    completed_count: Arc<AtomicUsize>,
}

/// Converts estimated seconds to progress ticks, so that slower fits advance the bar more.
fn to_ticks(work: f64) -> u64 {
    (work * 1e6) as u64
}

impl Progress for TerminalProgress {
    fn begin_fitting(&self, fit_count: usize, stored_count: usize, work: f64) {
        let state = if stored_count > 0 { "stored already" } else { "reused" };
        console::print_info(&format!("{stored_count} of {} fits are {state}", stored_count + fit_count));
        let bar = ProgressBar::new(to_ticks(work) + fit_count as u64);
        if fit_count == 0 || bar.is_hidden() {
            return;
        }
        let completed_count = self.completed_count.clone();
        let write_fit_count = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
            _ = write!(out, "{}/{fit_count}", completed_count.load(Relaxed))
        };
        let write_remaining_time = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
            let remaining = state.elapsed().as_secs_f32() * (1.0 - state.fraction()) / state.fraction();
            _ = match Duration::try_from_secs_f32(remaining) {
                Ok(remaining) => write!(out, "{:#}", indicatif::HumanDuration(remaining)),
                Err(_) => write!(out, "?"),
            };
        };
        let style =
            ProgressStyle::with_template("{wide_bar} {fit_count} fits, {elapsed} elapsed, {remaining} remaining")
                .expect("the template is valid");
        bar.set_style(style.with_key("fit_count", write_fit_count).with_key("remaining", write_remaining_time));
        bar.enable_steady_tick(Duration::from_millis(200));
        _ = self.bar.set(bar);
    }

    fn finish_fit(&self, work: f64) {
        if let Some(bar) = self.bar.get() {
            self.completed_count.fetch_add(1, Relaxed);
            bar.inc(to_ticks(work) + 1);
        }
    }

    fn end_fitting(&self) {
        if let Some(bar) = self.bar.get() {
            bar.finish_and_clear();
        }
    }

    fn report_warning(&self, message: &str) {
        console::print_warning(message);
    }
}
