//! Detection of the separator and the quote character of delimited text.

use super::sample::{SAMPLE_ROWS, SampleRow, compute_modal_width};
use super::tokenizer::{Dialect, TextCell, Tokenizer, WHITESPACE_SEPARATOR};
use crate::io::limits;
use crate::io::number::DecimalMark;
use crate::io::options::ReadOptions;
use crate::io::text_decoder::TextBlock;
use std::cmp::Reverse;

/// In order of preference: a comma is the most likely to occur inside a cell.
const SEPARATORS: [u8; 4] = *b"\t;|,";
const QUOTE_SAMPLE_BYTES: usize = 16 << 10;

/// Tokenizes the first complete rows of `block`. Also returns the offset of each row and of the remaining text.
pub(crate) fn sample_rows(block: &TextBlock, dialect: Dialect) -> (Vec<SampleRow<'_>>, Vec<usize>) {
    let mut tokenizer = Tokenizer::new(&block.text, block.first_line, dialect);
    let mut rows = Vec::new();
    let mut offsets = Vec::new();
    let mut cell_count = 0;
    loop {
        let has_row = tokenizer.next_row();
        offsets.push(tokenizer.offset);
        if !has_row || rows.len() == SAMPLE_ROWS || (rows.len() > 2 && cell_count > limits::MAX_COLUMNS) {
            return (rows, offsets);
        }
        let line = tokenizer.line;
        let mut cells = Vec::with_capacity(rows.last().map_or(0, |row: &SampleRow| row.cells.len()));
        cells.extend(std::iter::from_fn(|| tokenizer.next_cell()).take(limits::MAX_COLUMNS + 1));
        tokenizer.skip_remaining_cells();
        if tokenizer.has_unclosed_quote {
            return (rows, offsets);
        }
        cell_count += cells.len();
        rows.push(SampleRow { line, cells });
    }
}

/// Estimates the memory of `block`, its [`sample_rows`] and the header. The latter two count only for long lines.
pub(crate) fn estimate_sample_bytes(block: &TextBlock) -> u64 {
    const NEGLIGIBLE_TEXT_BYTES: usize = 512 << 10;
    const COLUMN_HEADER_BYTES: usize = 80;
    let text = block.text.as_bytes();
    if text.len() <= NEGLIGIBLE_TEXT_BYTES {
        return text.len() as u64;
    }
    let line_count = block.iter_lines().count();
    let separators = SEPARATORS.into_iter().chain([WHITESPACE_SEPARATOR]);
    let separator_count: usize = separators.map(|separator| memchr::memchr_iter(separator, text).count()).sum();
    let width = (separator_count / line_count).min(limits::MAX_COLUMNS);
    let cell_count = (width * line_count.min(SAMPLE_ROWS)).min((limits::MAX_COLUMNS + width).max(3 * width));
    (text.len() + cell_count * size_of::<TextCell>() + width * COLUMN_HEADER_BYTES) as u64
}

/// How one separator splits the first rows.
struct SeparatorFit {
    separator: u8,
    width: usize,
    /// The rows that have `width` cells, per thousand rows.
    consistency: usize,
    /// Whether unquoted cells contain commas, all of which are decimal commas.
    has_decimal_commas: bool,
}

fn evaluate_separator(block: &TextBlock, separator: u8, quote: Option<u8>) -> Option<SeparatorFit> {
    let (rows, _) = sample_rows(block, Dialect { separator, quote });
    let width = compute_modal_width(rows.iter().filter(|row| row.cells.len() > 1));
    let modal_rows = || rows.iter().filter(|row| row.cells.len() == width);
    let mut with_commas = modal_rows()
        .skip(1)
        .flat_map(|row| &row.cells)
        .filter(|cell| !cell.is_quoted && cell.text.contains(','))
        .peekable();
    let has_decimal_commas = separator != b','
        && with_commas.peek().is_some()
        && with_commas.all(|cell| !cell.text.ends_with(',') && DecimalMark::Comma.parse_number(&cell.text).is_some());
    (width > 1).then(|| SeparatorFit {
        separator,
        width,
        consistency: 1000 * modal_rows().count() / rows.len(),
        has_decimal_commas,
    })
}

/// The dialect from `options`, with unspecified parts detected from `block`.
pub(crate) fn detect_dialect(block: &TextBlock, options: &ReadOptions) -> Dialect {
    let quote = options.quote.unwrap_or_else(|| Some(detect_quote(block)));
    Dialect { separator: options.separator.unwrap_or_else(|| detect_separator(block, quote)), quote }
}

/// Detects single quotes, which Weka exports, if every cell that opens with one also closes with one.
fn detect_quote(block: &TextBlock) -> u8 {
    let head = &block.text[..block.text.floor_char_boundary(QUOTE_SAMPLE_BYTES)];
    let head = head.rsplit_once('\n').map_or(head, |(complete_lines, _)| complete_lines);
    let mut balanced_lines = head.lines().filter(|line| line.contains('\'')).filter_map(|line| {
        let cells = || line.split([',', ';', '\t']).map(str::trim);
        let opening = cells().filter(|c| c.starts_with('\'')).count();
        let closing = cells().filter(|c| c.ends_with('\'')).count();
        (opening > 0).then_some(opening == closing)
    });
    if !head.contains('"') && balanced_lines.next() == Some(true) && balanced_lines.all(|is_balanced| is_balanced) {
        b'\''
    } else {
        b'"'
    }
}

/// Chooses the separator that gives the most consistent row width. Ties go to the one that yields the larger fraction
/// of numeric cells, then to the tab, which is rare inside cells, then to the one that yields more columns.
fn detect_separator(block: &TextBlock, quote: Option<u8>) -> u8 {
    let head_end = memchr::memchr_iter(b'\n', block.text.as_bytes()).nth(SAMPLE_ROWS).unwrap_or(block.text.len());
    let head = &block.text.as_bytes()[..head_end];
    let occurs = |separator: &u8| memchr::memchr(*separator, head).is_some();
    if !b"\t;| ".iter().any(occurs) {
        return b',';
    }
    let mut fits: Vec<SeparatorFit> =
        SEPARATORS.into_iter().filter(occurs).filter_map(|s| evaluate_separator(block, s, quote)).collect();
    let best_consistency = fits.iter().map(|fit| fit.consistency).max().unwrap_or(0);
    // Spaces also occur inside cells, so whitespace wins only if the other separators fit clearly worse.
    let prefers_whitespace = |whitespace: &SeparatorFit| {
        let improves_on_tabs = fits.iter().any(|tabs| tabs.separator == b'\t' && tabs.width == whitespace.width)
            && whitespace.consistency > best_consistency;
        whitespace.consistency > 2 * best_consistency
            || improves_on_tabs
            || (whitespace.has_decimal_commas
                && whitespace.consistency >= best_consistency
                && !fits.iter().any(|fit| fit.has_decimal_commas))
    };
    let whitespace =
        b" \t".iter().any(occurs).then(|| evaluate_separator(block, WHITESPACE_SEPARATOR, quote)).flatten();
    if whitespace.is_some_and(|whitespace| prefers_whitespace(&whitespace)) {
        return WHITESPACE_SEPARATOR;
    }
    if let Some(fit) = fits.iter().find(|fit| fit.has_decimal_commas && 2 * fit.consistency > best_consistency) {
        return fit.separator;
    }
    fits.retain(|fit| fit.consistency == best_consistency);
    if fits.len() > 1 {
        // The sort is stable, so the order of `SEPARATORS` breaks the remaining ties.
        fits.sort_by_cached_key(|fit| {
            Reverse((measure_numeric_cells(block, fit.separator, quote), fit.separator == b'\t', fit.width))
        });
    }
    fits.first().map_or(b',', |fit| fit.separator)
}

/// The numeric cells, per thousand cells, when `separator` splits the first rows of `block`.
fn measure_numeric_cells(block: &TextBlock, separator: u8, quote: Option<u8>) -> usize {
    let (rows, _) = sample_rows(block, Dialect { separator, quote });
    let cells = rows.iter().flat_map(|row| &row.cells);
    let numeric_count = cells.clone().filter(|cell| DecimalMark::Point.parse_plain(&cell.text).is_some()).count();
    1000 * numeric_count / cells.count()
}
