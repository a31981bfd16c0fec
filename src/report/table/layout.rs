//! Fits a table to a fixed width by wrapping text, transposing, or splitting the columns into blocks.

use super::cell::Cell;
use super::model::Table;
use crate::report::text::{CharWidth, measure_text};
use std::borrow::Cow;

/// The dimensions of an output format, in the unit of `measure_char`.
pub(super) struct PageMetrics {
    pub width: usize,
    /// The space between two columns.
    pub gap: usize,
    /// The heading of a numeric column wraps at this width.
    pub max_heading_width: usize,
    pub measure_char: CharWidth,
    /// Measures a column's numbers, with their standard deviations and marks.
    pub measure_numbers: fn(&[&Cell]) -> usize,
    /// Measures the part of that width that overhanging marks take, which the heading cannot use.
    pub measure_overhang: fn(&[&Cell]) -> usize,
}

/// Columns that are rendered side by side. Every block repeats the key columns.
pub(super) type ColumnBlock = Vec<SizedColumn>;

/// A column of a table, with its rendered width.
#[derive(Clone, Copy)]
pub(super) struct SizedColumn {
    pub column: usize,
    pub width: usize,
}

/// The minimum width, in digits, to which text is wrapped to keep a table in one block.
const MIN_TEXT_WIDTH_DIGITS: usize = 18;
/// The minimum width, in digits, of the merged key column of a table with unsplit rows.
const MIN_KEY_WIDTH_DIGITS: usize = 12;

impl Table {
    /// Splits the table into blocks, after transposing it if that gives fewer blocks.
    pub(super) fn fit_to_page(&self, page: &PageMetrics) -> (Cow<'_, Self>, Vec<ColumnBlock>) {
        let blocks = self.split_into_blocks(page);
        if blocks.len() > 1 && self.has_unsplit_rows {
            let merged = self.merge_key_columns();
            let block = merged.size_unsplit_block(page);
            return (Cow::Owned(merged), vec![block]);
        }
        if blocks.len() > 1
            && let Some(transposed) = self.to_transposed()
            && let transposed_blocks = transposed.split_into_blocks(page)
            && transposed_blocks.len() < blocks.len()
        {
            return (Cow::Owned(transposed), transposed_blocks);
        }
        (Cow::Borrowed(self), blocks)
    }

    fn merge_key_columns(&self) -> Self {
        let merge_line = |line: &Vec<Cell>| {
            let (keys, values) = line.split_at(self.key_column_count);
            let key = keys.iter().map(Cell::format_with_symbols).collect::<Vec<_>>().join(", ");
            [&[Cell::from_text(key)], values].concat()
        };
        let rows = self.rows.iter().map(merge_line).collect();
        Self { header: merge_line(&self.header), rows, key_column_count: 1, ..self.clone() }
    }

    /// All columns at their full width, except the first, which gets the rest of the page.
    fn size_unsplit_block(&self, page: &PageMetrics) -> ColumnBlock {
        let size_column = |column| {
            let number_width = (page.measure_numbers)(&self.list_numeric_cells(column));
            SizedColumn { column, width: self.measure_column_text(column, page).max(number_width) }
        };
        let mut block: ColumnBlock = (0..self.header.len()).map(size_column).collect();
        let values_width: usize = block[1..].iter().map(|sized| sized.width + page.gap).sum();
        let min_width = MIN_KEY_WIDTH_DIGITS * (page.measure_char)('0');
        block[0].width = block[0].width.min(page.width.saturating_sub(values_width).max(min_width));
        block
    }

    fn measure_column_text(&self, column: usize, page: &PageMetrics) -> usize {
        let text_cells = self.iter_lines().map(|line| &line[column]).filter(|cell| !cell.is_number);
        let max_width =
            text_cells.map(|cell| measure_text(&cell.format_with_symbols(), page.measure_char)).max().unwrap_or(0);
        if self.is_numeric(column) {
            max_width.min(page.max_heading_width) + (page.measure_overhang)(&self.list_numeric_cells(column))
        } else {
            max_width
        }
    }

    pub(super) fn list_numeric_cells(&self, column: usize) -> Vec<&Cell> {
        self.rows.iter().map(|row| &row[column]).filter(|cell| cell.is_number).collect()
    }

    fn split_into_blocks(&self, page: &PageMetrics) -> Vec<ColumnBlock> {
        let columns = 0..self.header.len();
        let key_count = self.key_column_count.min(columns.len());
        let text_widths: Vec<usize> = columns.clone().map(|column| self.measure_column_text(column, page)).collect();
        let number_widths: Vec<usize> =
            columns.clone().map(|column| (page.measure_numbers)(&self.list_numeric_cells(column))).collect();
        let size_column = |column: usize, cap: usize| SizedColumn {
            column,
            width: text_widths[column].min(cap).max(number_widths[column]),
        };
        let measure_block = |block: &[SizedColumn]| block.iter().map(|sized| sized.width + page.gap).sum::<usize>();
        let available_width = page.width + page.gap;

        let digit_width = (page.measure_char)('0');
        let caps = (MIN_TEXT_WIDTH_DIGITS * digit_width..=page.width).rev().step_by(digit_width);
        // If the columns are names, such as learners, transposing or splitting is preferred to wrapping.
        let make_single_block = |cap| columns.clone().map(|column| size_column(column, cap)).collect::<ColumnBlock>();
        let mut candidates = caps.take(if self.column_kind.is_some() { 1 } else { usize::MAX }).map(make_single_block);
        if let Some(block) = candidates.find(|block| measure_block(block) <= available_width) {
            return vec![block];
        }

        let key_columns: ColumnBlock =
            (0..key_count).map(|column| size_column(column, page.width * 11 / 20 / key_count)).collect();
        let cap = page.width.saturating_sub(measure_block(&key_columns));
        let split_columns = |max_columns: usize| {
            let mut blocks = vec![key_columns.clone()];
            for next in columns.clone().skip(key_count).map(|column| size_column(column, cap)) {
                let last = blocks.last_mut().expect("there is a first block");
                if last.len() == key_count
                    || (last.len() - key_count < max_columns
                        && measure_block(last) + measure_block(&[next]) <= available_width)
                {
                    last.push(next);
                } else {
                    blocks.push([&key_columns[..], &[next]].concat());
                }
            }
            blocks
        };
        let greedy = split_columns(usize::MAX);
        let even = split_columns((columns.len() - key_count).div_ceil(greedy.len()));
        if even.len() == greedy.len() { even } else { greedy }
    }
}

impl Cell {
    pub(super) fn format_symbols(&self) -> String {
        self.marks.iter().map(|mark| mark.as_symbol()).collect()
    }

    /// The value followed by the symbols of its marks.
    pub(crate) fn format_with_symbols(&self) -> String {
        if self.marks.is_empty() {
            self.format_value()
        } else {
            format!("{} {}", self.format_value(), self.format_symbols())
        }
    }
}
