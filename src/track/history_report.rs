//! The tables and chart panels of `history`.

use super::change_points::Series;
use super::commits::{CommitDetails, CommitLog};
use super::history::{Entry, SCORE_DECIMALS};
use crate::metrics::metric::Metric;
use crate::report::table::cell::Cell;
use crate::report::table::model::Table;
use crate::report::trend::Trend;
use crate::text::truncate;
use std::cell::LazyCell;
use std::collections::HashSet;

const SPARKLINE_BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const SPARKLINE_LENGTH: usize = 12;

impl Series<'_> {
    /// The series as a chart's panel.
    pub(crate) fn to_trend(&self) -> Trend {
        let Entry { study, dataset, learner, quantity, .. } = self.entries[0];
        Trend {
            title: format!("{study}: {learner} on {dataset}, {quantity}"),
            unit: if self.entries[0].is_time() { "seconds".to_owned() } else { quantity.clone() },
            points: self.entries.iter().map(|entry| (entry.commit.clone(), entry.round_value())).collect(),
            change_points: self.change_points.clone(),
        }
    }

    /// The latest values as a row of bars.
    fn format_sparkline(&self) -> String {
        let values =
            self.entries[self.entries.len().saturating_sub(SPARKLINE_LENGTH)..].iter().map(|entry| entry.round_value());
        let min = values.clone().fold(f64::INFINITY, f64::min);
        let max = values.clone().fold(f64::NEG_INFINITY, f64::max);
        values.map(|value| SPARKLINE_BARS[(7.0 * (value - min) / (max - min)).round() as usize]).collect()
    }
}

/// The tables of every series' trend, of the change points, and of their commits. `all_series` groups `entries`.
pub(crate) fn build_tables(entries: &[Entry], all_series: &[Series]) -> [Table; 3] {
    let create_table = |title: &str, value_columns: [&str; 4]| {
        let key_columns = ["study", "data set", "learner", "figure"];
        Table::new(title, key_columns.into_iter().chain(value_columns))
            .with_key_columns(key_columns.len())
            .with_unsplit_rows()
    };
    let mut trends = create_table("Trends", ["first", "latest", "trend", "entries"]);
    let mut change_points = create_table("Change points", ["commit", "before", "after", "is"]);
    for series in all_series {
        let first = series.entries[0];
        let latest = series.entries[series.entries.len() - 1];
        let key_cells =
            [&first.study, &first.dataset, &first.learner, &first.quantity].into_iter().map(Cell::from_text);
        trends.add_row(key_cells.clone().chain([
            create_value_cell(first),
            create_value_cell(latest),
            Cell::from_text(series.format_sparkline()),
            Cell::from_count(series.entries.len()),
        ]));
        for &index in &series.change_points {
            let before = series.entries[index - 1];
            let after = series.entries[index];
            change_points.add_row(key_cells.clone().chain([
                Cell::from_text(&after.commit),
                create_value_cell(before),
                create_value_cell(after),
                Cell::from_text(describe_change(before, after)),
            ]));
        }
    }
    if change_points.is_empty() {
        trends.add_note("No series has a change point.");
    }
    [trends, change_points, build_commit_table(entries, all_series)]
}

/// The commits of the change points, and the first and the latest commit if their subjects are known.
fn build_commit_table(entries: &[Entry], all_series: &[Series]) -> Table {
    let changed_commits: HashSet<&str> = all_series
        .iter()
        .flat_map(|series| series.change_points.iter().map(|&index| &*series.entries[index].commit))
        .collect();
    let mut remaining_commits = changed_commits.clone();
    remaining_commits.extend([entries.first(), entries.last()].into_iter().flatten().map(|entry| &*entry.commit));
    let log = LazyCell::new(CommitLog::read_all);
    let mut table = Table::new("Commits", ["commit", "date", "subject"]);
    for entry in entries.iter().filter(|entry| remaining_commits.remove(&*entry.commit)) {
        let recorded = entry.commit_date.clone().zip(entry.subject.clone());
        let details = recorded.map(|(date, subject)| CommitDetails { date, subject });
        let commit_cell = Cell::from_text(&entry.commit);
        match details.or_else(|| log.find_details(&entry.commit).cloned()) {
            Some(details) => table.add_row([commit_cell, details.date.into(), details.subject.into()]),
            None if changed_commits.contains(&*entry.commit) => {
                let date = truncate(&entry.date, "YYYY-MM-DD".len());
                table.add_row([commit_cell, Cell::from_text(date).with_remark("recorded")]);
            }
            None => {}
        }
    }
    table
}

fn create_value_cell(entry: &Entry) -> Cell {
    if entry.is_time() { Cell::from_seconds(entry.value) } else { Cell::from_number(entry.value, SCORE_DECIMALS) }
}

fn describe_change(before: &Entry, after: &Entry) -> &'static str {
    let change = after.value - before.value;
    match Metric::from_name(&after.quantity) {
        Some(metric) if metric.to_higher_is_better(change) > 0.0 => "better",
        Some(_) => "worse",
        None if change < 0.0 => "faster",
        None => "slower",
    }
}
