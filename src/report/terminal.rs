//! The report that a run prints to the terminal.

use super::conclusions::write_study_verdict;
use super::content::context::ReportContext;
use super::text::{put, wrap_paragraph};
use crate::evaluation::summary::Summary;
use crate::store::records::manifest::Manifest;
use anstyle::Style;

/// A study's tables and verdicts, with ANSI styles, in lines of at most `width` columns.
pub(crate) fn render_terminal_report(manifest: &Manifest, summary: &Summary, width: usize) -> String {
    let context = ReportContext::new(manifest, summary);
    let metric_indices = 0..summary.metrics.len();
    let tables = std::iter::once(context.build_dataset_table())
        .chain(metric_indices.clone().map(|index| context.build_metric_table(index)))
        .chain(metric_indices.clone().map(|index| context.build_training_table(index)))
        .chain([context.build_out_of_bag_table(), context.build_fit_time_table()]);

    let mut output = wrap_paragraph(&format!("{}: {}", manifest.name, context.format_subtitle()), width);
    for table in tables.filter(|table| !table.is_empty()) {
        put!(output, "\n{}", table.to_terminal(width));
    }
    let bold = Style::new().bold();
    put!(output, "\n{bold}Verdict{bold:#}\n");
    let verdicts = metric_indices.map(|index| write_study_verdict(summary, index).to_terminal(width));
    output + &verdicts.collect::<Vec<_>>().join("\n")
}
