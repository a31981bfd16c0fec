//! Delimited text: CSV, TSV and similar formats.

use super::layout;
use super::layout::{Layout, format_overflow_warning, make_ragged_row_error};
use super::sample::SampleRow;
use super::tokenizer::{Dialect, TextCell, Tokenizer, WHITESPACE_SEPARATOR};
use super::{dialect, expected_layout, parallel};
use crate::error::{Error, Result};
use crate::io::csv_escape::unescape_formula;
use crate::io::expected_columns::ExpectedColumns;
use crate::io::limits;
use crate::io::number::{DecimalMark, is_number};
use crate::io::options::ReadOptions;
use crate::io::problems::ColumnProblem;
use crate::io::raw::column::RawColumn;
use crate::io::raw::rows::{Destination, RawRows};
use crate::io::table_builder::TableBuilder;
use crate::io::text_decoder::{BlockReader, TextBlock};
use crate::system::memory::release_free_pages;
use crate::text::quote_name;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The properties of a file that are detected from its first block.
pub(crate) struct Preamble {
    pub dialect: Dialect,
    pub layout: Layout,
    pub decimal: Option<DecimalMark>,
    /// The error to report unless the decimal mark is known from elsewhere.
    pub ambiguity_error: Option<Error>,
    /// The line number of the row above the first data row.
    pub header_line: usize,
    /// The block from its first data row on.
    pub body: TextBlock,
}

/// Detects the dialect, the layout and the decimal mark from the first `block` of a file. A file of new rows has
/// `expected` columns.
pub(crate) fn parse_preamble(
    block: TextBlock,
    options: &ReadOptions,
    has_header: Option<bool>,
    expected: Option<&ExpectedColumns>,
) -> Result<Preamble> {
    let mut dialect = dialect::detect_dialect(&block, options);
    if let (Some(expected), None) = (expected, options.separator) {
        dialect = expected_layout::choose_dialect(&block, dialect, expected);
    }
    let (rows, offsets) = dialect::sample_rows(&block, dialect);
    if rows.is_empty() && offsets[0] < block.text.len() {
        return Err(parallel::make_unclosed_quote_error(&block.skip_bytes(offsets[0])));
    }
    let layout = match expected {
        Some(expected) => expected_layout::detect_expected_layout(&rows, expected)?,
        None => layout::detect_layout(&rows, has_header, options.skip.is_some())?,
    };
    let cells = rows[layout.first_row..].iter().flat_map(|row| &row.cells).map(|cell| &*cell.text);
    // With a comma separator, a quoted `1,234` uses digit grouping unless another cell has a decimal comma.
    let decimal = DecimalMark::infer_from_cells(cells).or((dialect.separator == b',').then_some(DecimalMark::Point));
    let may_be_european = decimal.is_none() && dialect.separator == b';';
    if let Some(expected) = expected.filter(|_| may_be_european) {
        expected_layout::reject_ambiguous_point(&rows[layout.first_row..], expected)?;
    }
    let ambiguity_error = may_be_european.then(|| detect_ambiguous_point(&rows[layout.first_row..])).flatten();
    let offset = offsets[layout.first_row];
    let header_line = rows[..layout.first_row].last().map_or(1, |row| row.line);
    Ok(Preamble { dialect, layout, decimal, ambiguity_error, header_line, body: block.skip_bytes(offset) })
}

/// Returns an error for a cell such as `1.169` in a column that also has an integer such as `955`: the point may be a
/// thousands separator, since output with three decimals would have `955.000`.
fn detect_ambiguous_point(rows: &[SampleRow]) -> Option<Error> {
    let is_integer = |text: &str| text.parse::<i64>().is_ok();
    let has_point = |text: &str| text.contains('.') && DecimalMark::Comma.parse_number(text).is_some();
    let mut integer_columns =
        (0..rows.first()?.cells.len()).filter(|&column| rows.iter().any(|row| is_integer(row.get_text(column))));
    integer_columns.find_map(|column| {
        let row = rows.iter().find(|row| has_point(row.get_text(column)))?;
        let error =
            Error::new(format!("{} may have a decimal point or a thousands point", quote_name(row.get_text(column))));
        Some(error.at_line(row.line).with_help("set `decimal: comma` if it is thousands, or else `decimal: point`"))
    })
}

/// Appends the rows of a delimited text file to `table`, in the dialect that `options` specify.
pub(crate) fn read_delimited(reader: &mut BlockReader, table: &mut TableBuilder, options: &ReadOptions) -> Result<()> {
    let first = reader.next_block()?.unwrap_or_default();
    let sample_bytes = dialect::estimate_sample_bytes(&first);
    limits::check_memory(sample_bytes, table.memory_limit())?;
    let Preamble { dialect, layout, decimal, ambiguity_error, body, .. } =
        parse_preamble(first, options, table.expects_header(), table.expected)?;
    table.conventions.separator.get_or_insert(dialect.separator);
    release_free_pages(sample_bytes, table.memory_limit().capacity());
    reader.push_back(body);
    let header_width = layout.header_width;
    let destinations = layout.bind_to_table(table, decimal)?;
    if let Some(error) = ambiguity_error
        && table.decimal.is_none()
    {
        table.problems.push(ColumnProblem::for_decimal_mark(error.in_file(&table.files[table.files.len() - 1])));
    }
    let parser = BlockParser {
        decimal: table.decimal.unwrap_or_default(),
        runs: find_numeric_runs(&destinations, &table.rows.columns),
        destinations,
        header_width,
        detects_stray_quotes: options.quote.is_none() && dialect.separator != WHITESPACE_SEPARATOR,
        first_overflow_line: AtomicUsize::new(usize::MAX),
        first_stray_quote_line: AtomicUsize::new(usize::MAX),
    };
    parallel::read_rows(reader, table, |block, rows| parser.parse_block(block, dialect, rows))?;
    if let line @ ..usize::MAX = parser.first_overflow_line.into_inner() {
        table.warnings.push(format_overflow_warning(line));
    }
    if let line @ ..usize::MAX = parser.first_stray_quote_line.into_inner() {
        table.warnings.push(format!(
            "a quote on line {line} is read as text, since the lines after it are complete rows; `quote` overrides this"
        ));
    }
    Ok(())
}

/// For each file column, the range of raw columns that the run of consecutive numeric columns starting there fills.
fn find_numeric_runs(destinations: &[Destination], columns: &[RawColumn]) -> Vec<Range<usize>> {
    let mut runs = vec![0..0; destinations.len() + 1];
    for (column, &destination) in destinations.iter().enumerate().rev() {
        if let Destination::Dense(index) = destination
            && !columns[index].keeps_text
        {
            let next = &runs[column + 1];
            runs[column] = index..if next.start == index + 1 { next.end } else { index + 1 };
        }
    }
    runs
}

/// Parses the data rows of one file.
struct BlockParser {
    decimal: DecimalMark,
    destinations: Vec<Destination>,
    /// The result of [`find_numeric_runs`].
    runs: Vec<Range<usize>>,
    /// See [`Layout::header_width`].
    header_width: usize,
    detects_stray_quotes: bool,
    /// The first line with a value after the last named column, or `usize::MAX`.
    first_overflow_line: AtomicUsize,
    /// The first line with an opening quote that was read as text, or `usize::MAX`.
    first_stray_quote_line: AtomicUsize,
}

impl BlockParser {
    /// Appends the rows of `block` to `rows`. If the block ends inside quotes, returns the offset of the incomplete row.
    fn parse_block(&self, block: &TextBlock, dialect: Dialect, rows: &mut RawRows) -> Result<Option<usize>> {
        let width = self.destinations.len();
        let mut tokenizer = Tokenizer::new(&block.text, block.first_line, dialect);
        while tokenizer.next_row() {
            let start = tokenizer.offset;
            let line = tokenizer.line;
            let cell_count = self.parse_row(&mut tokenizer, rows);
            let get_row_text = || &block.text[start..tokenizer.offset];
            let may_join_rows = match tokenizer.has_unclosed_quote {
                true => dialect.separator == b'\t',
                false => tokenizer.line > line + 1 || tokenizer.offset == block.text.len(),
            };
            if may_join_rows && self.has_stray_quote(get_row_text(), dialect) {
                // A quoted cell may well hold commas and line breaks, but hardly a table of tabs.
                if dialect.separator != b'\t' {
                    return Err(block.attach_line(make_stray_quote_error(), line));
                }
                discard_incomplete_row(rows);
                self.first_stray_quote_line.fetch_min(line, Relaxed);
                let lines = TextBlock { text: get_row_text().to_owned(), first_line: line };
                self.parse_block(&lines, Dialect { quote: None, ..dialect }, rows)?;
                continue;
            }
            if tokenizer.has_unclosed_quote {
                discard_incomplete_row(rows);
                return Ok(Some(start));
            }
            if cell_count != width {
                if cell_count < width || split_cells(get_row_text(), dialect).count() != self.header_width {
                    return Err(block.attach_line(make_ragged_row_error(cell_count, width), line));
                }
                self.first_overflow_line.fetch_min(line, Relaxed);
            }
            rows.lines.push(line as u32);
        }
        Ok(None)
    }

    /// Appends the cells of the current row. Returns their count, without the empty cells after the last column.
    #[inline]
    fn parse_row(&self, tokenizer: &mut Tokenizer, rows: &mut RawRows) -> usize {
        let mut cell_count = 0;
        while cell_count < self.destinations.len() {
            let run = self.runs[cell_count].clone();
            if self.decimal == DecimalMark::Point && !run.is_empty() && tokenizer.may_be_number() {
                let parsed_count = tokenizer.parse_numeric_run(&mut rows.columns[run.clone()]);
                cell_count += parsed_count;
                if parsed_count == run.len() {
                    continue;
                }
            }
            let Some(cell) = tokenizer.next_cell() else { break };
            if let Destination::Dense(index) = self.destinations[cell_count] {
                rows.columns[index].push_text(unescape_formula(&cell.text), cell.is_quoted, self.decimal);
            }
            cell_count += 1;
        }
        cell_count + tokenizer.skip_remaining_cells()
    }

    /// Whether `row_text` is several lines that are complete rows if quotes are literal. Unless the separator is the
    /// tab, one column must also hold a number in every line.
    fn has_stray_quote(&self, row_text: &str, dialect: Dialect) -> bool {
        let width = self.destinations.len();
        let lines = || {
            let nonempty_lines = row_text.lines().filter(|text| !text.is_empty());
            nonempty_lines.map(|text| split_cells(text, Dialect { quote: None, ..dialect }))
        };
        let is_complete = |cell_count: usize| cell_count == width || cell_count == self.header_width;
        if !self.detects_stray_quotes || lines().nth(1).is_none() || !lines().map(Iterator::count).all(is_complete) {
            return false;
        }
        let mut is_numeric = vec![true; width];
        for cells in lines() {
            for (is_numeric, cell) in is_numeric.iter_mut().zip(cells) {
                *is_numeric &= is_number(&cell.text);
            }
        }
        dialect.separator == b'\t' || is_numeric.contains(&true)
    }
}

/// Iterates over the cells of the first row of `text`.
fn split_cells(text: &str, dialect: Dialect) -> impl Iterator<Item = TextCell<'_>> {
    let mut tokenizer = Tokenizer::new(text, 0, dialect);
    tokenizer.next_row();
    std::iter::from_fn(move || tokenizer.next_cell())
}

/// Removes the cells that follow the last complete row.
fn discard_incomplete_row(rows: &mut RawRows) {
    for column in &mut rows.columns {
        column.cells.truncate(rows.lines.len());
    }
}

fn make_stray_quote_error() -> Error {
    Error::new("a quote opens in this row, but the lines that it spans look like rows of their own").with_help(
        "set `quote: none` if quotes are ordinary characters in this file, or `quote: '\"'` if the lines are one cell",
    )
}
