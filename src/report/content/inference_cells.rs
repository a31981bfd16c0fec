//! The cells of confidence intervals, paired tests and posterior probabilities, which several tables share.

use crate::evaluation::comparison::LearnerComparison;
use crate::report::table::cell::Cell;
use crate::stats::inference::ConfidenceInterval;
use crate::stats::rope::RopeProbabilities;

const COMPARISON_COLUMNS: [&str; 3] = ["difference", "diff. interval", "p (Holm)"];
const ROPE_COLUMNS: [&str; 3] = ["P(better)", "P(equiv.)", "P(worse)"];

pub(in crate::report) fn create_interval_cell(interval: Option<ConfidenceInterval>) -> Cell {
    Cell::from_interval(interval.map(|interval| (interval.low, interval.high)), 3)
}

/// The headings of [`iter_rope_cells`], if there is a `rope`.
pub(super) fn iter_rope_columns(rope: Option<f64>) -> impl Iterator<Item = &'static str> {
    rope.into_iter().flat_map(|_| ROPE_COLUMNS)
}

pub(super) fn iter_rope_cells(probabilities: Option<RopeProbabilities>) -> impl Iterator<Item = Cell> {
    probabilities.into_iter().flat_map(RopeProbabilities::to_array).map(|probability| Cell::from_number(probability, 3))
}

/// The headings of [`iter_comparison_cells`].
pub(in crate::report) fn iter_comparison_columns(rope: Option<f64>) -> impl Iterator<Item = &'static str> {
    COMPARISON_COLUMNS.into_iter().chain(iter_rope_columns(rope))
}

pub(in crate::report) fn iter_comparison_cells(comparison: LearnerComparison) -> impl Iterator<Item = Cell> {
    let LearnerComparison { difference, significance, .. } = comparison;
    let cells = [
        Cell::from_difference(difference, 3),
        create_interval_cell(significance.map(|test| test.interval)),
        Cell::from_p_value(significance.map(|test| test.p_adjusted)),
    ];
    cells.into_iter().chain(iter_rope_cells(significance.and_then(|test| test.rope)))
}

/// The note on the columns of posterior probabilities. `source` follows the word "probabilities".
pub(in crate::report) fn describe_rope_columns(rope: f64, source: &str) -> String {
    format!(
        "P(better), P(equiv.) and P(worse) are posterior probabilities {source} that the learner is better by more \
         than {rope}, within {rope}, or worse by more."
    )
}
