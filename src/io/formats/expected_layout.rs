//! The separator and the header of a table of new rows, which the training columns identify even above one row.

use super::dialect::sample_rows;
use super::layout::{Layout, detect_header_row, detect_layout};
use super::sample::{SampleRow, compute_modal_width};
use super::tokenizer::Dialect;
use crate::error::{Error, Result};
use crate::io::csv_escape::unescape_formula;
use crate::io::expected_columns::ExpectedColumns;
use crate::io::inference::missing_values::is_missing_marker;
use crate::io::number::{DecimalMark, is_number};
use crate::io::text_decoder::{TextBlock, normalize_nfc};
use crate::text::quote_name;
use std::cmp::Reverse;

/// The index of the first row with the most feature names, and their number, if some row has most of them.
fn find_header_row(rows: &[SampleRow], expected: &ExpectedColumns) -> Option<(usize, usize)> {
    let count_matches = |(index, row): (usize, &SampleRow)| {
        let names: Vec<String> = row.cells.iter().map(|cell| normalize_nfc(unescape_formula(&cell.text))).collect();
        Some((index, expected.count_header_matches(names.iter().map(String::as_str))?))
    };
    rows.iter().enumerate().filter_map(count_matches).min_by_key(|&(_, count)| Reverse(count))
}

/// The largest number of columns that both `rows` and a file without names can have. Cells beyond it are empty.
fn find_positional_width(rows: &[SampleRow], expected: &ExpectedColumns) -> Option<usize> {
    let width = compute_modal_width(rows.iter());
    let modal_rows = rows.iter().filter(|row| row.cells.len() == width);
    let trimmed_width = modal_rows.map(SampleRow::compute_trimmed_width).max()?;
    expected.list_positional_layouts().range(trimmed_width..=width).next_back().map(|(&width, _)| width)
}

/// The `detected` dialect, unless the training file's separator yields the expected columns at least as well. Detection
/// alone would split the only column of a file of texts at its spaces.
pub(super) fn choose_dialect(block: &TextBlock, detected: Dialect, expected: &ExpectedColumns) -> Dialect {
    let training = Dialect { separator: expected.schema.conventions.separator.unwrap_or(b','), ..detected };
    let rank_dialect = |dialect: Dialect| {
        let (rows, _) = sample_rows(block, dialect);
        let match_count = find_header_row(&rows, expected).map(|(_, count)| count);
        let width = find_positional_width(&rows, expected);
        (match_count, match_count.is_none() && width.is_some())
    };
    let training_rank = rank_dialect(training);
    if training_rank > (None, false) && training_rank >= rank_dialect(detected) { training } else { detected }
}

/// The layout of a table with the `expected` columns, from its first `rows`. No row is taken as a title unless a
/// header follows it.
pub(in crate::io::formats) fn detect_expected_layout(rows: &[SampleRow], expected: &ExpectedColumns) -> Result<Layout> {
    if let Some((index, _)) = find_header_row(rows, expected) {
        return Ok(detect_header_row(rows, index, expected.schema.conventions.is_orange));
    }
    let has_training_names = !expected.schema.has_generated_names;
    let is_headerless = || detect_layout(rows, None, false).is_ok_and(|layout| layout.header.has_generated_names);
    match find_positional_width(rows, expected) {
        Some(width) if !has_training_names => Ok(Layout::from_width(width)),
        Some(width) if holds_numbers(&rows[0], width, expected) || is_headerless() => {
            let mut layout = Layout::from_width(width);
            layout.warnings.push("found no header, so columns are matched by position".into());
            Ok(layout)
        }
        // The layout is needed only for the error that names the absent columns.
        _ => detect_layout(rows, None, false).or_else(|error| match rows {
            [_, ..] if has_training_names => Ok(detect_header_row(rows, 0, false)),
            _ => Err(error),
        }),
    }
}

/// Whether `row`, in a table of `width` columns, has a number for each numeric feature, and is not pandas' header of
/// column indices. Unlike header detection, this needs no second row.
fn holds_numbers(row: &SampleRow, width: usize, expected: &ExpectedColumns) -> bool {
    let layouts = expected.list_positional_layouts();
    let numeric_columns = expected.features.iter().zip(&layouts[&width]).filter(|(feature, _)| !feature.keeps_text());
    let cells: Vec<&str> = numeric_columns.map(|(_, &column)| row.get_text(column)).collect();
    let is_index_sequence = width > 2 && (0..width).all(|column| row.get_text(column).parse() == Ok(column));
    cells.iter().any(|cell| is_number(cell))
        && cells.iter().all(|cell| is_number(cell) || is_missing_marker(cell))
        && !is_index_sequence
}

/// Fails if one of `rows` has a cell such as `1.169`, in a file with semicolons that shows no decimal mark. Unless the
/// training file has semicolons too, its decimal mark is no evidence either.
pub(super) fn reject_ambiguous_point(rows: &[SampleRow], expected: &ExpectedColumns) -> Result<()> {
    let is_ambiguous = |text: &str| text.contains('.') && DecimalMark::Comma.parse_number(text).is_some();
    let mut cells = rows.iter().flat_map(|row| row.cells.iter().map(|cell| (row.line, &*cell.text)));
    match cells.find(|(_, text)| is_ambiguous(text)) {
        Some((line, text)) if expected.schema.conventions.separator != Some(b';') => {
            Err(Error::new(format!("{} may have a decimal point or a thousands point", quote_name(text)))
                .at_line(line)
                .with_help("save the file without thousands separators, and with commas between its cells"))
        }
        _ => Ok(()),
    }
}
