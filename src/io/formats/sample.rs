//! The first rows of a text file or a sheet, from which its dialect and layout are detected.

use super::tokenizer::TextCell;
use std::collections::BTreeMap;

/// The number of rows from which the layout is detected.
pub(crate) const SAMPLE_ROWS: usize = 100;

/// A non-empty row.
pub(crate) struct SampleRow<'a> {
    pub line: usize,
    pub cells: Vec<TextCell<'a>>,
}

impl SampleRow<'_> {
    pub(crate) fn get_text(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |cell| &cell.text)
    }

    pub(crate) fn count_nonempty_cells(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.text.is_empty()).count()
    }

    /// The cell count without trailing empty cells.
    pub(crate) fn compute_trimmed_width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.text.is_empty()).map_or(0, |last| last + 1)
    }
}

/// The most frequent cell count. Ties go to the larger count.
pub(crate) fn compute_modal_width<'a>(rows: impl Iterator<Item = &'a SampleRow<'a>>) -> usize {
    let mut counts = BTreeMap::new();
    for row in rows {
        *counts.entry(row.cells.len()).or_insert(0) += 1;
    }
    counts.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(width, _)| width)
}
