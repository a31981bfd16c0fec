//! The tables of `bench` and `bench --against`.

use super::output_format::OutputFormat;
use super::paired_rounds::Verdict;
use super::speed_gate::{SpeedGate, TimingComparison};
use super::timings::{Ratio, Round, Timing, Timings};
use crate::numeric::median::compute_median;
use crate::report::descriptions::describe_startup_time;
use crate::report::table::cell::Cell;
use crate::report::table::cell::Mark;
use crate::report::table::model::Table;
use crate::text::format_count;
use indexmap::IndexSet;

/// `cell`, marked if a fit of `timing` failed or did not converge.
fn mark_problems(cell: Cell, timing: &Timing) -> Cell {
    cell.with_mark(timing.failure.is_some().then_some(Mark::Failed))
        .with_mark(timing.unconverged.then_some(Mark::Unconverged))
}

fn create_ratio_cells(ratio: Option<Ratio>) -> [Cell; 2] {
    [
        Cell::from_ratio(ratio.map(|ratio| ratio.estimate)),
        Cell::from_interval(ratio.and_then(|ratio| ratio.ci_low.zip(ratio.ci_high)), 2),
    ]
}

/// Adds a note that names those of `timings` that are of whole processes, if there are any.
fn add_startup_note<'a>(table: &mut Table, timings: impl Iterator<Item = &'a Timing>) {
    let names: IndexSet<&str> =
        timings.filter(|timing| timing.includes_startup).map(|timing| &*timing.learner).collect();
    if let Some(note) = describe_startup_time(names) {
        table.add_note(note);
    }
}

impl Timings {
    /// A table with one row for each data set and learner.
    pub(crate) fn render_report(&self, format: OutputFormat) -> String {
        let header = ["data set", "learner", "fit", "predict", "memory", "ratio", "95% interval"];
        let mut table = Table::new("Each learner alone", header).with_key_columns(2).with_unsplit_rows();
        for timing in &self.results {
            let memory = Cell::from_value(timing.peak_memory_bytes.map(|bytes| bytes as f64), |bytes| {
                bytesize::ByteSize(bytes as u64).to_string()
            });
            let cells = [
                Cell::from_text(&timing.dataset),
                Cell::from_text(&timing.learner),
                mark_problems(Cell::from_seconds(timing.fit_seconds), timing),
                mark_problems(Cell::from_seconds(timing.predict_seconds), timing),
                memory,
            ];
            table.add_row(cells.into_iter().chain(create_ratio_cells(timing.ratio_to_baseline)));
            if let Some(failure) = &timing.failure {
                table.add_note(format!("{} failed on {}: {failure}", timing.learner, timing.dataset));
            }
        }
        add_startup_note(&mut table, self.results.iter());
        table.add_note(format!(
            "Times are for one fit and one test set on {}. Memory is the peak. The ratio is to the time of {}.",
            format_count(self.threads, "thread"),
            self.baseline
        ));
        format.render_table(&table).unwrap_or_default()
    }
}

impl SpeedGate {
    /// The verdict, and a table that leads with the learners that fail the gate.
    pub(crate) fn render_report(&self, format: OutputFormat) -> String {
        let sections = [Some(format.render_paragraph(&self.format_summary())), format.render_table(&self.to_table())];
        sections.into_iter().flatten().collect::<Vec<_>>().join("\n")
    }

    fn format_summary(&self) -> String {
        let outcome = match self.check_decided() {
            Ok(()) if self.regression => {
                let count = self.results.iter().filter(|result| result.regression).count();
                format!("The gate fails in {count} of {}", format_count(self.results.len(), "case"))
            }
            Ok(()) => "The gate passes".to_owned(),
            Err(_) => "The gate cannot decide".to_owned(),
        };
        let percent = (self.threshold * 1e4).round() / 1e2;
        format!(
            "{outcome}: it rejects a slowdown that is significant and beyond {percent}%, and a fit that newly fails."
        )
    }

    fn to_table(&self) -> Table {
        let header = ["data set", "learner", "other", "this", "ratio", "95% interval", "rounds", "verdict"];
        let mut table = Table::new("Fit and predict time", header).with_key_columns(2).with_unsplit_rows();
        let mut results: Vec<&TimingComparison> = self.results.iter().collect();
        results.sort_by_key(|result| (!result.regression, result.verdict != Verdict::Undecided));
        for result in results {
            let create_time_cell =
                |timing: &Timing| Cell::from_seconds(compute_median(timing.rounds.iter().map(Round::total_seconds)));
            let verdict = match result.verdict {
                Verdict::Passes => "passes",
                Verdict::Slower => "SLOWER",
                Verdict::NewlyFails => "NEWLY FAILS",
                Verdict::NotCompared => "not compared",
                Verdict::Undecided => "UNDECIDED",
            };
            let old_time = create_time_cell(&result.against);
            let leading_cells = [
                Cell::from_text(&result.new.dataset),
                Cell::from_text(&result.new.learner),
                if result.verdict == Verdict::NotCompared {
                    old_time
                } else {
                    mark_problems(old_time, &result.against)
                },
                mark_problems(create_time_cell(&result.new), &result.new),
            ];
            table.add_row(
                leading_cells
                    .into_iter()
                    .chain(create_ratio_cells(result.ratio))
                    .chain([Cell::from_count(result.new.rounds.len()), Cell::from_text(verdict)]),
            );
            for (build, failure) in [("this", &result.new.failure), ("the other", &result.against.failure)] {
                if let Some(failure) = failure {
                    table.add_note(format!(
                        "{} on {}, in {build} build: {failure}",
                        result.new.learner, result.new.dataset
                    ));
                }
            }
        }
        add_startup_note(&mut table, self.results.iter().map(|result| &result.new));
        for setting in &self.removed_settings {
            table.add_note(format!("The other build rejects “{setting}”, so both builds were timed without it."));
        }
        table.add_note("The ratio is this build's time over the other's.");
        table
    }
}
