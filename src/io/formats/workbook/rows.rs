//! Joins the cells of a sheet into rows, and gives each cell of a merged range the range's value.

use super::cells::{Cell, MAX_SHEET_COLUMNS, Value, Workbook};
use crate::error::Result;
use crate::io::formats::sample::SampleRow;
use crate::io::formats::tokenizer::TextCell;
use crate::io::limits;
use crate::io::options::ReadOptions;
use std::ops::ControlFlow;

/// A row with at least one value of its own. A row that merged ranges only extend into is not a record.
#[derive(Clone, Default)]
pub(super) struct Row {
    /// The 1-based number of the row.
    pub line: usize,
    /// The values up to the last non-empty one.
    pub values: Vec<Value>,
    /// Whether a merged range starts in this row, other than that of a title.
    pub starts_merged_range: bool,
}

impl Row {
    pub(super) fn count_text_bytes(&self) -> u64 {
        self.values.iter().map(Value::count_text_bytes).sum()
    }

    /// The values as text, padded to at least `column_count` cells.
    pub(super) fn to_text_cells(&self, column_count: usize) -> Vec<TextCell<'_>> {
        let cells = self.values.iter().map(Value::to_text_cell).chain(std::iter::repeat(TextCell::default()));
        cells.take(column_count.max(self.values.len())).collect()
    }

    fn set_value(&mut self, column: usize, value: Value) {
        if self.values.len() <= column {
            self.values.resize(column + 1, Value::Empty);
        }
        self.values[column] = value;
    }
}

pub(super) fn count_columns(rows: &[Row]) -> usize {
    rows.iter().map(|row| row.values.len()).max().unwrap_or(0)
}

/// Converts `rows` to text, padded to one width.
pub(super) fn to_sample_rows(rows: &[Row]) -> Vec<SampleRow<'_>> {
    let column_count = count_columns(rows);
    rows.iter().map(|row| SampleRow { line: row.line, cells: row.to_text_cells(column_count) }).collect()
}

#[derive(Default)]
struct RowBuilder {
    /// The non-empty cells of the current row.
    cells: Vec<Cell>,
    /// The merged ranges that started above the current row. They do not overlap.
    open_ranges: Vec<Cell>,
    /// The last finished row, whose allocation is reused.
    row: Row,
}

impl RowBuilder {
    /// Turns `cells`, which is not empty, into a row.
    fn finish_row(&mut self) -> &Row {
        let row_index = self.cells[0].start.0;
        self.row.line = row_index as usize + 1;
        self.row.values.clear();
        self.row.starts_merged_range = false;
        self.open_ranges.retain(|range| range.end.0 >= row_index);
        for range in &self.open_ranges {
            for column in range.start.1..=range.end.1 {
                self.row.set_value(column as usize, range.value.clone());
            }
        }
        // The only value of a row is a title or a note. Copied across the table, it would resemble a header or a class.
        let is_title = self.cells.len() == 1 && self.open_ranges.is_empty();
        for mut cell in self.cells.drain(..) {
            let is_free =
                |column: &u32| self.row.values.get(*column as usize).is_none_or(|value| *value == Value::Empty);
            let last_column = if is_title { cell.start.1 } else { cell.end.1.min(MAX_SHEET_COLUMNS as u32 - 1) };
            // A value that a merged range hides is ignored.
            let Some(last_column) = (cell.start.1..=last_column).take_while(is_free).last() else { continue };
            cell.end.1 = last_column;
            self.row.starts_merged_range |= cell.end != cell.start && !is_title;
            for column in cell.start.1..last_column {
                self.row.set_value(column as usize, cell.value.clone());
            }
            if cell.end.0 > row_index {
                self.open_ranges.push(cell.clone());
            }
            self.row.set_value(last_column as usize, cell.value);
        }
        &self.row
    }
}

/// Calls `visit` with each row of the sheet at `sheet_index` after the first `skipped_line_count` lines, except
/// those under `skip_rows` in `options`.
pub(super) fn for_each_row(
    workbook: &mut dyn Workbook,
    sheet_index: usize,
    skipped_line_count: usize,
    options: &ReadOptions,
    mut visit: impl FnMut(&Row) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let mut builder = RowBuilder::default();
    let is_skipped = |line: usize| line <= skipped_line_count || options.skip_rows.contains(&line);
    let mut visit_row = |row: &Row| if is_skipped(row.line) { Ok(ControlFlow::Continue(())) } else { visit(row) };
    let flow = workbook.for_each_cell(sheet_index, &mut |cell| {
        if cell.value == Value::Empty {
            return Ok(ControlFlow::Continue(()));
        }
        let starts_row = builder.cells.last().is_some_and(|last| last.start.0 != cell.start.0);
        let flow = if starts_row { visit_row(builder.finish_row())? } else { ControlFlow::Continue(()) };
        limits::check_count(builder.cells.len().max(cell.start.1 as usize) + 1, MAX_SHEET_COLUMNS, "columns")?;
        builder.cells.push(cell);
        Ok(flow)
    })?;
    if flow.is_break() || builder.cells.is_empty() { Ok(()) } else { visit_row(builder.finish_row()).map(drop) }
}
