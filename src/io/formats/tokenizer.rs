//! A zero-copy tokenizer for delimited text.
//!
//! The `csv` crate supports neither runs of whitespace as a separator, nor padding before quotes. It also copies every
//! cell, whereas this tokenizer parses most numbers directly from the input.

use crate::io::raw::column::RawColumn;
use crate::io::swar_decimal::{
    MAX_SHORT_NUMBER_BYTES, parse_leading_number, parse_long_number, parse_separated_number,
};
use crate::io::text_decoder::count_lines;
use memchr::memchr;
use std::borrow::Cow;

/// The separator value that matches any run of spaces and tabs.
pub(crate) const WHITESPACE_SEPARATOR: u8 = b' ';

/// The separator and the quote character of delimited text.
#[derive(Clone, Copy)]
pub(crate) struct Dialect {
    pub separator: u8,
    /// The quote character, which is escaped by doubling. `None` disables quoting.
    pub quote: Option<u8>,
}

/// A cell without its padding and quotes.
#[derive(Clone, Default)]
pub(crate) struct TextCell<'a> {
    pub text: Cow<'a, str>,
    pub is_quoted: bool,
}

/// Splits text into rows and cells.
pub(crate) struct Tokenizer<'a> {
    text: &'a str,
    dialect: Dialect,
    is_in_row: bool,
    /// The offset of the next byte.
    pub offset: usize,
    /// The line of the next byte.
    pub line: usize,
    /// Whether the text ended inside quotes.
    pub has_unclosed_quote: bool,
}

/// Trims whitespace, control characters and byte-order marks from both ends of `text`.
#[inline]
pub(crate) fn trim_cell(text: &str) -> &str {
    if [text.as_bytes().first(), text.as_bytes().last()].iter().all(|end| end.is_some_and(u8::is_ascii_graphic)) {
        return text;
    }
    text.trim_matches(|c: char| c <= ' ' || c.is_whitespace() || c == '\u{feff}')
}

impl<'a> Tokenizer<'a> {
    pub(crate) fn new(text: &'a str, line: usize, dialect: Dialect) -> Self {
        Self { text, dialect, is_in_row: false, offset: 0, line, has_unclosed_quote: false }
    }

    #[inline]
    fn peek_byte(&self, position: usize) -> Option<u8> {
        self.text.as_bytes().get(position).copied()
    }

    /// Advances to the next row with a non-empty cell. Returns false at the end of the text.
    pub(crate) fn next_row(&mut self) -> bool {
        let Dialect { separator, quote } = self.dialect;
        let mut position = self.offset;
        while let Some(byte) = self.peek_byte(position) {
            position += 1;
            if byte == b'\n' {
                self.offset = position;
                self.line += 1;
            } else if quote == Some(byte)
                && self.peek_byte(position) == Some(byte)
                && self.peek_byte(position + 1) != Some(byte)
            {
                position += 1;
            } else if byte > b' ' && byte != separator {
                self.is_in_row = true;
                return true;
            }
        }
        self.offset = position;
        false
    }

    /// Whether the next cell does not begin with a letter or a quote.
    #[inline]
    pub(crate) fn may_be_number(&self) -> bool {
        self.peek_byte(self.offset).is_some_and(|byte| byte <= b'9' && byte != b'"')
    }

    /// Appends one cell to each of `columns`, stopping at the first cell that is not a plain finite number. Returns the
    /// number of cells appended. This is the hot loop for numeric files.
    #[inline(never)]
    pub(crate) fn parse_numeric_run(&mut self, columns: &mut [RawColumn]) -> usize {
        let bytes = self.text.as_bytes();
        let separator = self.dialect.separator;
        let mut position = self.skip_padding(self.offset);
        let mut was_long = false;
        for (parsed_count, column) in columns.iter_mut().enumerate() {
            if !self.is_in_row {
                return parsed_count;
            }
            if !was_long && let Some((number, next)) = parse_separated_number(&bytes[position..], separator) {
                position += next;
                self.offset = position;
                column.cells.push(number);
                continue;
            }
            let parsed =
                if was_long { parse_long_number(&bytes[position..]) } else { parse_leading_number(&bytes[position..]) };
            let Some((number, length)) = parsed else { return parsed_count };
            let end = position + length;
            was_long = length >= MAX_SHORT_NUMBER_BYTES;
            if matches!(bytes.get(end..end + 2), Some(&[next, first]) if next == separator && first > b' ') {
                self.offset = end + 1;
                position = end + 1;
            } else if self.close_cell(end) {
                position = self.skip_padding(self.offset);
            } else {
                return parsed_count;
            }
            column.cells.push(number);
        }
        columns.len()
    }

    /// The next cell of this row.
    pub(crate) fn next_cell(&mut self) -> Option<TextCell<'a>> {
        if !self.is_in_row {
            return None;
        }
        let start = self.skip_padding(self.offset);
        if let Some(quote) = self.dialect.quote.filter(|&quote| self.peek_byte(start) == Some(quote)) {
            let Some(end) = self.find_closing_quote(start + 1, quote) else {
                self.has_unclosed_quote = true;
                self.is_in_row = false;
                self.offset = self.text.len();
                return None;
            };
            // If text follows the closing quote, as in `"Big" Joe`, the quotes are literal.
            if self.close_cell(end + 1) {
                let inner = &self.text[start + 1..end];
                self.line += count_lines(inner.as_bytes());
                return Some(TextCell { text: remove_escapes(trim_cell(inner), quote), is_quoted: true });
            }
        }
        let separator = self.dialect.separator;
        let is_terminator =
            |&byte: &u8| byte == separator || byte == b'\n' || (separator == WHITESPACE_SEPARATOR && byte == b'\t');
        let end = self.text.as_bytes()[start..]
            .iter()
            .position(is_terminator)
            .map_or(self.text.len(), |length| start + length);
        self.close_cell(end);
        Some(TextCell { text: trim_cell(&self.text[start..end]).into(), is_quoted: false })
    }

    /// Skips the rest of the row. Returns the number of skipped cells, excluding trailing empty ones.
    #[inline]
    pub(crate) fn skip_remaining_cells(&mut self) -> usize {
        let cells = (1..).zip(std::iter::from_fn(|| self.next_cell()));
        cells.filter(|(_, cell)| !cell.text.is_empty()).last().map_or(0, |(count, _)| count)
    }

    #[inline]
    fn skip_padding(&self, mut position: usize) -> usize {
        while self
            .peek_byte(position)
            .is_some_and(|byte| byte == b' ' || (byte == b'\t' && self.dialect.separator != b'\t'))
        {
            position += 1;
        }
        position
    }

    /// Advances past the next separator or line end and returns true, if only padding lies between `end` and it.
    #[inline]
    fn close_cell(&mut self, end: usize) -> bool {
        let next = self.skip_padding(end);
        match self.peek_byte(next) {
            Some(byte) if byte == self.dialect.separator => self.offset = next + 1,
            Some(b'\n') => (self.offset, self.line, self.is_in_row) = (next + 1, self.line + 1, false),
            None => (self.offset, self.is_in_row) = (next, false),
            Some(_) if self.dialect.separator == WHITESPACE_SEPARATOR && next > end => self.offset = next,
            Some(_) => return false,
        }
        true
    }

    fn find_closing_quote(&self, mut position: usize, quote: u8) -> Option<usize> {
        loop {
            position += memchr(quote, self.text.as_bytes().get(position..)?)?;
            if self.peek_byte(position + 1) != Some(quote) {
                return Some(position);
            }
            position += 2;
        }
    }
}

/// Replaces each doubled `quote` in `text` by one.
fn remove_escapes(text: &str, quote: u8) -> Cow<'_, str> {
    let quote = char::from(quote);
    if text.contains(quote) { text.replace(&format!("{quote}{quote}"), &quote.to_string()).into() } else { text.into() }
}
