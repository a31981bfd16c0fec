//! The tables of `foldwise check`.

use super::table::cell::Cell;
use super::table::model::Table;
use crate::engine::dataset_overview::{DatasetOverview, estimate_run_seconds};
use crate::text::format_count;

const MAX_LISTED_CLASSES: usize = 8;

/// Renders the sizes, the classes and the work of `datasets` for a terminal that is `width` columns wide.
pub(crate) fn render_overviews(datasets: &[DatasetOverview], width: usize) -> String {
    let mut sizes = Table::new("Data sets", ["data set", "rows", "numeric", "categorical", "text", "missing cells"]);
    let mut classes = Table::new("Classes", ["data set", "target", "positive", "classes (rows)"]);
    for dataset in datasets {
        let counts = [
            dataset.row_count,
            dataset.numeric_column_count,
            dataset.categorical_column_count,
            dataset.text_column_count,
            dataset.missing_value_count,
        ];
        sizes.add_row([Cell::from_text(&dataset.name)].into_iter().chain(counts.map(Cell::from_count)));
        let positive = dataset.positive.as_deref().unwrap_or_default();
        classes.add_row([&*dataset.name, &dataset.target, positive, &format_classes(dataset)].map(Cell::from_text));
    }
    [sizes, classes, build_work_table(datasets)].map(|table| table.to_terminal(width)).join("\n")
}

fn build_work_table(datasets: &[DatasetOverview]) -> Table {
    let mut table = Table::new("Work", ["data set", "fits", "inner fits", "estimated CPU time"]);
    for dataset in datasets {
        table.add_row([
            Cell::from_text(&dataset.name),
            Cell::from_count(dataset.fit_count),
            Cell::from_count(dataset.work.inner_fit_count),
            Cell::from_value(dataset.work.cpu_seconds, format_estimated_time),
        ]);
    }
    let fit_count = datasets.iter().map(|dataset| dataset.fit_count).sum();
    let inner_fit_count = datasets.iter().map(|dataset| dataset.work.inner_fit_count).fold(0, usize::saturating_add);
    table.add_note(format!(
        "{} in all, and {} for tuning, stacking, calibration and thresholds.",
        format_count(fit_count, "fit"),
        format_count(inner_fit_count, "inner fit")
    ));
    table.add_note(format!(
        "Estimated run time: {} on {}. It follows from the sizes of the data, and is usually within a factor of three.",
        format_estimated_time(estimate_run_seconds(datasets)),
        format_count(rayon::current_num_threads(), "thread")
    ));
    table
}

/// `seconds` in the largest unit of which there are at least two.
fn format_estimated_time(seconds: f64) -> String {
    match seconds {
        ..1.0 => "under 1 s".to_owned(),
        ..120.0 => format!("{seconds:.0} s"),
        ..7200.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.0} h", seconds / 3600.0),
        _ => format!("{:.0} days", seconds / 86_400.0),
    }
}

/// Lists the first classes of `dataset` with their row counts.
fn format_classes(dataset: &DatasetOverview) -> String {
    let entries = dataset.class_counts.iter().map(|(class, row_count)| format!("{class} ({row_count})"));
    let listed = entries.take(MAX_LISTED_CLASSES).collect::<Vec<_>>().join(", ");
    match dataset.class_counts.len().saturating_sub(MAX_LISTED_CLASSES) {
        0 => listed,
        omitted_count => format!("{listed} and {omitted_count} more"),
    }
}
