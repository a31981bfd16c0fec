//! The format-independent table model.

use super::cell::{Cell, Mark};
use std::collections::BTreeSet;

/// A table with a title and notes. The marks in its cells are explained below it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Table {
    pub(super) title: String,
    pub(super) header: Vec<Cell>,
    pub(super) rows: Vec<Vec<Cell>>,
    pub(super) notes: Vec<String>,
    pub(super) key_column_count: usize,
    /// What the columns represent, if the table may be transposed.
    pub(super) column_kind: Option<String>,
    /// The index in `rows` of the last row, if it summarizes the others.
    pub(super) summary_row: Option<usize>,
    /// Whether a narrow page must keep all cells of a row side by side.
    pub(super) has_unsplit_rows: bool,
}

impl Table {
    /// A table without rows. The title may be empty.
    pub(crate) fn new(title: impl Into<String>, header: impl IntoIterator<Item: Into<Cell>>) -> Self {
        let header = header.into_iter().map(Into::into).collect();
        Self {
            title: title.into(),
            header,
            rows: Vec::new(),
            notes: Vec::new(),
            key_column_count: 1,
            column_kind: None,
            summary_row: None,
            has_unsplit_rows: false,
        }
    }

    /// Declares that the first `count` columns identify a row. The default is 1.
    #[must_use]
    pub(crate) fn with_key_columns(self, count: usize) -> Self {
        Self { key_column_count: count, ..self }
    }

    /// Declares that every column but the first is of one `kind`, such as "learner". Every format except CSV may then
    /// transpose the table to make it fit.
    #[must_use]
    pub(crate) fn with_column_kind(self, kind: &str) -> Self {
        Self { column_kind: Some(kind.to_owned()), ..self }
    }

    /// Declares that a row is read as a whole. On a narrow page, its key columns are merged and wrapped, where other
    /// tables are split into blocks of columns.
    #[must_use]
    pub(crate) fn with_unsplit_rows(self) -> Self {
        Self { has_unsplit_rows: true, ..self }
    }

    /// Adds a row, padded with blank cells to the width of the header.
    pub(crate) fn add_row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.rows.push(cells.into_iter().chain(std::iter::repeat(Cell::default())).take(self.header.len()).collect());
    }

    /// Adds the last row, which summarizes the others. It is set apart from them, and CSV omits it.
    pub(crate) fn add_summary_row(&mut self, cells: impl IntoIterator<Item = Cell>) {
        self.summary_row = Some(self.rows.len());
        self.add_row(cells);
    }

    /// Adds a sentence below the table.
    pub(crate) fn add_note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    /// Whether the table has no rows.
    pub(crate) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The header, then the rows.
    pub(super) fn iter_lines(&self) -> impl Iterator<Item = &Vec<Cell>> {
        std::iter::once(&self.header).chain(&self.rows)
    }

    pub(super) fn is_numeric(&self, column: usize) -> bool {
        self.rows.iter().any(|row| row[column].is_number)
    }

    /// Whether any cell of `column` has a standard deviation.
    pub(super) fn has_sd(&self, column: usize) -> bool {
        self.rows.iter().any(|row| row[column].sd_text.is_some())
    }

    /// Joins the result of `describe` for each mark in use into one sentence.
    pub(super) fn build_legend(&self, describe: impl Fn(Mark) -> String) -> Option<String> {
        let marks: BTreeSet<Mark> = self.iter_lines().flatten().flat_map(|cell| cell.marks.iter().copied()).collect();
        (!marks.is_empty()).then(|| marks.into_iter().map(describe).collect::<Vec<_>>().join("; ") + ".")
    }

    /// The transposed table, if it has many columns and few rows. For formats without a fixed width.
    pub(super) fn transpose_if_wide(&self) -> Option<Self> {
        (self.header.len() > 7 && self.header.len() > 2 * (self.rows.len() + 1)).then(|| self.to_transposed())?
    }

    pub(super) fn to_transposed(&self) -> Option<Self> {
        let corner = Cell::from_text(self.column_kind.as_ref()?);
        let mut lines =
            (0..self.header.len()).map(|column| self.iter_lines().map(|line| line[column].clone()).collect());
        let mut header: Vec<Cell> = lines.next()?;
        header[0] = corner;
        Some(Self { header, rows: lines.collect(), summary_row: None, ..self.clone() })
    }
}
