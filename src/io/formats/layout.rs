//! Detection of title rows, the header and a row-name column from the first rows of a text file or a sheet.

use super::orange;
use super::sample::{SampleRow, compute_modal_width};
use crate::error::{Error, Result};
use crate::io::csv_escape::unescape_formula;
use crate::io::inference::missing_values::is_missing_marker;
use crate::io::limits;
use crate::io::number::DecimalMark;
use crate::io::number::is_number;
use crate::io::raw::header::{ColumnHeader, DeclaredType, Header, NO_HEADER_WARNING};
use crate::io::raw::rows::Destination;
use crate::io::table_builder::TableBuilder;
use crate::io::text_decoder::normalize_nfc;
use crate::text::{format_count, quote_name};
use rayon::prelude::*;
use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

/// The number of rows, at the end of the sample, that determine which columns are numeric.
const TYPE_DETECTION_ROWS: usize = 20;
const COLUMNS_PER_TASK: usize = 256;
/// A cell with at least this many words is prose.
const MIN_PROSE_WORDS: usize = 3;
/// A row of class labels is recognized in a table with at least this many samples.
const MIN_TRANSPOSED_SAMPLES: usize = 6;
const TRANSPOSE_HELP: &str = "if each column is a sample, set `transpose: true`";

/// The header of a table and the start of its data.
pub(crate) struct Layout {
    pub header: Header,
    /// The index of the first data row, or the sample size if there is none.
    pub first_row: usize,
    /// The cell count of the header row, which may end with unnamed columns that `header` omits.
    pub header_width: usize,
    /// Whether the table has the shape of a transposed one: distinct names, then only numeric columns.
    may_be_transposed: bool,
    pub warnings: Vec<String>,
}

impl Layout {
    /// A table of `width` unnamed columns, whose first row is data.
    pub(super) fn from_width(width: usize) -> Self {
        let header = generate_header(width);
        Self { header, first_row: 0, header_width: 0, may_be_transposed: false, warnings: Vec::new() }
    }

    /// Binds the header to `table`, and sets its decimal mark to `decimal` unless it has one.
    pub(crate) fn bind_to_table(
        self,
        table: &mut TableBuilder,
        decimal: Option<DecimalMark>,
    ) -> Result<Vec<Destination>> {
        let prefix = if table.is_in_test_file() { "in the test file, " } else { "" };
        table.warnings.extend(self.warnings.iter().map(|warning| format!("{prefix}{warning}")));
        table.conventions.is_orange |= self.header.target.is_some();
        table.decimal = table.decimal.or(decimal);
        table.bind_header(self.header, false).map_err(|error| match error.help() {
            Some(help) if self.may_be_transposed && !table.options.transpose => {
                let help = format!("{help}; {TRANSPOSE_HELP}");
                error.with_help(help)
            }
            _ => error,
        })
    }
}

/// What one row holds in the numeric columns.
#[derive(Clone, Copy)]
struct CellCounts {
    number_count: usize,
    /// Cells that could be column names: text that is not a missing-value marker and does not occur below.
    name_count: usize,
}

/// The first rows of a table, with the statistics that identify its header.
struct LayoutDetector<'a> {
    rows: &'a [SampleRow<'a>],
    width: usize,
    median_nonempty_count: usize,
    /// Whether each column mostly holds numbers.
    is_numeric: Vec<bool>,
    /// Memoizes [`LayoutDetector::count_numbers_and_names`] for each row.
    cell_counts: Vec<OnceCell<CellCounts>>,
}

impl<'a> LayoutDetector<'a> {
    fn new(rows: &'a [SampleRow<'a>]) -> Self {
        let width = compute_modal_width(rows.iter());
        let modal_rows = || rows.iter().filter(move |row| row.cells.len() == width);
        let mut nonempty_counts: Vec<usize> = modal_rows().map(SampleRow::count_nonempty_cells).collect();
        nonempty_counts.sort_unstable();
        let detection_rows: Vec<&SampleRow> =
            rows[1..].iter().filter(|row| row.cells.len() == width).rev().take(TYPE_DETECTION_ROWS).collect();
        let is_numeric_column = |column: usize| {
            let vote = |text: &str| if is_number(text) { 1 } else { -i32::from(!is_missing_marker(text)) };
            detection_rows.iter().map(|row| vote(row.get_text(column))).sum::<i32>() > 0
        };
        let is_numeric = (0..width).into_par_iter().with_min_len(COLUMNS_PER_TASK).map(is_numeric_column).collect();
        let cell_counts = rows.iter().map(|_| OnceCell::new()).collect();
        Self { rows, width, median_nonempty_count: nonempty_counts[nonempty_counts.len() / 2], is_numeric, cell_counts }
    }

    /// Whether `row` has more than half the median number of non-empty cells.
    fn is_full(&self, row: &SampleRow) -> bool {
        2 * row.count_nonempty_cells() > self.median_nonempty_count
    }

    fn select_columns(&self, is_numeric: bool) -> impl Iterator<Item = usize> {
        (0..self.width).filter(move |&column| self.is_numeric[column] == is_numeric)
    }

    fn occurs_below(&self, row: usize, column: usize) -> bool {
        self.rows[row + 1..].iter().any(|other| other.get_text(column) == self.rows[row].get_text(column))
    }

    /// Classifies the cells of `row` in the numeric columns.
    fn count_numbers_and_names(&self, row: usize) -> CellCounts {
        *self.cell_counts[row].get_or_init(|| {
            let get_text = |column: usize| self.rows[row].get_text(column);
            let mut names: Vec<usize> = self.select_columns(true).filter(|&column| is_word(get_text(column))).collect();
            // Row by row, since following each column down a wide sample would miss the cache.
            for other in &self.rows[row + 1..] {
                names.retain(|&column| other.get_text(column) != get_text(column));
            }
            let numbers = self.select_columns(true).filter(|&column| is_number(get_text(column)));
            CellCounts { number_count: numbers.count(), name_count: names.len() }
        })
    }

    /// The index of the header or, in a file without one, of the first full data row.
    fn find_top_row(&self) -> usize {
        let has_numbers = self.is_numeric.contains(&true);
        let is_data = |&index: &usize| {
            let row = &self.rows[index];
            let CellCounts { number_count, name_count } = self.count_numbers_and_names(index);
            self.is_full(row)
                && row.cells.len() + usize::from(has_numbers) >= self.width
                && (number_count > name_count || !has_numbers)
        };
        let first_data_row = (0..self.rows.len()).find(is_data).unwrap_or(self.rows.len());
        let has_names =
            |&index: &usize| self.is_full(&self.rows[index]) && self.count_numbers_and_names(index).name_count > 0;
        let rank_header = |&index: &usize| {
            (self.rows[index].cells.len().abs_diff(self.width) <= 1, self.rows[index].count_nonempty_cells())
        };
        (0..first_data_row).rev().filter(has_names).max_by_key(rank_header).unwrap_or(first_data_row % self.rows.len())
    }

    /// Whether the row at `index` is a header: its cells differ in type or in value from those below.
    fn is_header(&self, index: usize) -> bool {
        let row = &self.rows[index];
        let CellCounts { number_count, name_count } = self.count_numbers_and_names(index);
        if name_count > 0 {
            return true;
        }
        let text_columns: Vec<usize> =
            self.select_columns(false).filter(|&column| !is_missing_marker(row.get_text(column))).collect();
        let repeated_count = text_columns.iter().filter(|&&column| self.occurs_below(index, column)).count();
        if number_count == 0 {
            let distinct: HashSet<&str> = text_columns.iter().map(|&column| row.get_text(column)).collect();
            // A cell that does not recur is no evidence of a header above prose, where hardly any cell recurs.
            let is_column_name =
                |&column: &usize| !self.occurs_below(index, column) && !self.is_prose(index + 1, column);
            return repeated_count == 0
                || (2 * repeated_count <= text_columns.len()
                    && distinct.len() == text_columns.len()
                    && text_columns.iter().any(is_column_name));
        }
        // Column names can be numbers: pandas numbers columns from 0, and spectra use wavelengths.
        let mut numeric_cells = row.cells.iter().filter(|cell| is_number(&cell.text)).enumerate();
        let is_index_sequence =
            number_count >= 3 && numeric_cells.all(|(position, cell)| cell.text.parse() == Ok(position));
        let is_above_class_labels = |&column: &usize| self.has_class_labels(index + 1, column);
        repeated_count == 0 && (is_index_sequence || text_columns.iter().any(is_above_class_labels))
    }

    /// Whether every value of `column`, from `first_row` on, occurs at least three times.
    fn has_class_labels(&self, first_row: usize, column: usize) -> bool {
        let mut counts = BTreeMap::new();
        for row in &self.rows[first_row..] {
            *counts.entry(row.get_text(column)).or_insert(0) += 1;
        }
        !counts.is_empty() && counts.values().all(|&count| count >= 3)
    }

    /// Whether most cells of `column`, from `first_row` on, are prose.
    fn is_prose(&self, first_row: usize, column: usize) -> bool {
        let rows = &self.rows[first_row..];
        2 * rows.iter().filter(|row| is_prose(row.get_text(column))).count() > rows.len()
    }

    /// A warning if the header at `index` resembles a data row.
    fn format_header_warning(&self, index: usize) -> Option<String> {
        let row = &self.rows[index];
        let CellCounts { number_count, name_count } = self.count_numbers_and_names(index);
        let is_prose_column = |column: usize| is_prose(row.get_text(column)) && self.is_prose(index + 1, column);
        let content = match number_count > name_count {
            true => "numbers",
            false if name_count == 0 && self.select_columns(false).any(is_prose_column) => "a sentence",
            false => return None,
        };
        Some(format!(
            "line {} is taken as the header, though it holds {content}; if it is data, set `header: false`",
            row.line
        ))
    }

    /// Whether the first column is text, and all of many others are numeric.
    fn has_transposed_shape(&self) -> bool {
        self.width > MIN_TRANSPOSED_SAMPLES && self.select_columns(false).eq([0])
    }

    /// Fails if a row holds class labels across the numeric columns, as in a table with one sample per column.
    fn reject_row_of_labels(&self) -> Result<()> {
        let has_labels = |row: &SampleRow| {
            (0..self.width).all(|column| is_word(row.get_text(column))) && {
                let labels: HashSet<&str> = (1..self.width).map(|column| row.get_text(column)).collect();
                (2..=self.width / 2).contains(&labels.len())
            }
        };
        let Some([_, row]) = self.rows.array_windows().find(|[above, row]| self.is_full(above) && has_labels(row))
        else {
            return Ok(());
        };
        Err(Error::new(format!("the row {} holds labels in columns of numbers", quote_name(row.get_text(0))))
            .at_line(row.line)
            .with_help(format!("{TRANSPOSE_HELP}; otherwise set `skip_rows: [{}]`", row.line)))
    }

    /// Fails if the row at `index` holds only words that do not recur, above columns of numbers or class labels.
    fn reject_description_row(&self, index: usize) -> Result<()> {
        let Some(row) = self.rows.get(index) else { return Ok(()) };
        let columns = 0..row.compute_trimmed_width().max(self.compute_table_width(index));
        let is_description = |column: usize| is_word(row.get_text(column)) && !self.occurs_below(index, column);
        let is_typed =
            |&column: &usize| self.is_numeric.get(column) == Some(&true) || self.has_class_labels(index + 1, column);
        if !columns.clone().all(is_description) || columns.filter(is_typed).count() < 2 {
            return Ok(());
        }
        let line = row.line;
        let message = format!("this row seems to describe the columns: it starts with {}", quote_name(row.get_text(0)));
        Err(Error::new(message)
            .at_line(line)
            .with_help(format!("set `skip_rows: [{line}]`; if the row is data, set `header: true`")))
    }

    /// The columns of a header of `column_count` columns at `index` that follow its last name and are mostly empty.
    fn find_overflow_columns(&self, index: usize, column_count: usize) -> Range<usize> {
        let mut widths: Vec<usize> = self.rows[index..].iter().map(SampleRow::compute_trimmed_width).collect();
        let named_width = widths[0];
        widths.sort_unstable();
        named_width.max(widths[widths.len() / 2])..column_count
    }

    fn is_unique(&self, first_row: usize, column: usize) -> bool {
        let mut seen = HashSet::new();
        self.rows[first_row..].iter().all(|row| !row.get_text(column).is_empty() && seen.insert(row.get_text(column)))
    }

    /// The table width in the rows from `first_row` on, without the empty column that a trailing separator adds.
    fn compute_table_width(&self, first_row: usize) -> usize {
        self.rows[first_row..]
            .iter()
            .filter(|row| row.cells.len() == self.width)
            .map(SampleRow::compute_trimmed_width)
            .max()
            .unwrap_or(0)
    }

    fn build_column_headers(&self, index: usize) -> Vec<ColumnHeader> {
        let row = &self.rows[index];
        let mut names: Vec<&str> = row.cells.iter().map(|cell| unescape_formula(&cell.text)).collect();
        let table_width = self.compute_table_width(index + 1);
        // R's `write.table` omits the header cell of the row names.
        if names.len() + 1 == self.width && table_width == self.width && self.is_unique(index + 1, 0) {
            names.insert(0, "");
        } else {
            names.truncate(row.compute_trimmed_width().max(table_width));
        }
        let first_used =
            (0..names.len()).find(|&column| self.rows[index..].iter().any(|row| !row.get_text(column).is_empty()));
        let build_header = |(column, name): (usize, &str)| {
            let is_index =
                (name.is_empty() && Some(column) == first_used) || ["Unnamed: 0", "rownames"].contains(&name);
            let declared = if is_index && self.is_unique(index + 1, column) {
                DeclaredType::ROW_NAMES
            } else {
                DeclaredType::Unknown
            };
            ColumnHeader {
                name: if name.is_empty() { generate_column_name(column) } else { normalize_nfc(name) },
                declared,
            }
        };
        names.into_iter().enumerate().map(build_header).collect()
    }
}

/// Whether `text` is neither a number nor a missing-value marker.
fn is_word(text: &str) -> bool {
    !is_number(text) && !is_missing_marker(text)
}

fn is_prose(text: &str) -> bool {
    text.split_whitespace().nth(MIN_PROSE_WORDS - 1).is_some()
}

/// The warning for the cells that follow the last named column, the first of which is on `line`.
pub(crate) fn format_overflow_warning(line: usize) -> String {
    format!("left out the cells after the last named column, first on line {line}; to keep a column, name it")
}

fn generate_column_name(column: usize) -> String {
    format!("#{}", column + 1)
}

fn generate_header(width: usize) -> Header {
    let columns =
        (0..width).map(|column| ColumnHeader { name: generate_column_name(column), declared: DeclaredType::Unknown });
    Header { columns: columns.collect(), has_generated_names: true, ..Header::default() }
}

/// The layout of a table whose header is known to be the row at `index`. Unless it `may_be_orange`, the next row is
/// data even if it reads like Orange's types.
pub(super) fn detect_header_row(rows: &[SampleRow], index: usize, may_be_orange: bool) -> Layout {
    let rows = &rows[index..];
    let mut header = Header { columns: LayoutDetector::new(rows).build_column_headers(0), ..Header::default() };
    let mut warnings = Vec::new();
    let first_row =
        index + 1 + if may_be_orange { orange::apply_declarations(&mut header, rows, &mut warnings) } else { 0 };
    Layout { header, first_row, header_width: rows[0].cells.len(), may_be_transposed: false, warnings }
}

/// Detects the layout from the first `rows`. `has_header` overrides header detection, and `has_no_title` disables title
/// detection.
pub(crate) fn detect_layout(rows: &[SampleRow], has_header: Option<bool>, has_no_title: bool) -> Result<Layout> {
    if rows.is_empty() {
        return Err(Error::new("the file is empty").with_help("export it again"));
    }
    rows.iter().try_for_each(|row| limits::check_count(row.cells.len(), limits::MAX_COLUMNS, "columns"))?;
    let detector = LayoutDetector::new(rows);
    let mut warnings = Vec::new();
    // Orange's rows of types and flags would mislead the detection of titles and of the header.
    let has_orange_rows = has_header != Some(false) && orange::has_declaration_rows(rows);
    let top = if has_no_title || has_orange_rows { 0 } else { detector.find_top_row() };
    let may_be_transposed = detector.has_transposed_shape() && detector.is_unique(top + 1, 0);
    if detector.has_transposed_shape() && has_header.is_none() && !has_orange_rows {
        detector.reject_row_of_labels()?;
    }
    let (title_count, first_row, header) = if has_orange_rows || has_header.unwrap_or_else(|| detector.is_header(top)) {
        let mut header = Header { columns: detector.build_column_headers(top), ..Header::default() };
        let first_row = top + 1 + orange::apply_declarations(&mut header, &rows[top..], &mut warnings);
        if has_header.is_none() && !has_orange_rows {
            detector.reject_description_row(first_row)?;
            let warning = detector.format_header_warning(top);
            header.may_be_data = warning.is_some() && detector.count_numbers_and_names(top).name_count == 0;
            warnings.extend(warning);
        }
        let overflow_columns = detector.find_overflow_columns(top, header.columns.len());
        if !overflow_columns.is_empty()
            && let Some(row) = rows[first_row..].iter().find(|row| row.compute_trimmed_width() > overflow_columns.start)
        {
            warnings.push(format_overflow_warning(row.line));
            header.non_feature_columns.extend(overflow_columns);
        }
        (top, first_row, header)
    } else {
        if has_header.is_none() {
            warnings.push(NO_HEADER_WARNING.into());
        }
        let is_title = |row: &&SampleRow| row.count_nonempty_cells() == 1 || row.get_text(0).starts_with('#');
        let title_count = rows[..top].iter().take_while(is_title).count();
        (title_count, title_count, generate_header(detector.compute_table_width(title_count)))
    };
    if title_count > 0 {
        warnings.push(format!(
            "skipped {} above the table, which starts at line {}; `skip` overrides this",
            format_count(title_count, "row"),
            rows[title_count].line
        ));
    }
    if header.columns.len() < 2 {
        return Err(Error::new("this is not a table: it has only one column")
            .at_line(rows[title_count].line)
            .with_help(
                "if the cells have an unusual separator, set `separator`; otherwise check that this is the right file",
            ));
    }
    let header_width = if header.has_generated_names { 0 } else { rows[top].cells.len() };
    Ok(Layout { header, first_row, header_width, may_be_transposed, warnings })
}

/// The error for a row with too few or too many cells.
pub(crate) fn make_ragged_row_error(cell_count: usize, column_count: usize) -> Error {
    Error::new(format!("this row has {}, but the table has {column_count} columns", format_count(cell_count, "cell")))
        .with_help("give every row one cell for each column, quote cells that hold the separator, and list lines that are not data under `skip_rows`")
}
