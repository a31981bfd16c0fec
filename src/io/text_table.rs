//! A reader for CSV files that are not data sets, such as predictions and score tables.

use super::csv_escape::unescape_formula;
use super::number::DecimalMark;
use super::options::ReadOptions;
use super::text_decoder::{BlockReader, TextBlock, open_file};
use crate::error::Result;
use crate::io::formats::delimited;
use crate::io::formats::layout::make_ragged_row_error;
use crate::io::formats::parallel::make_unclosed_quote_error;
use crate::io::formats::tokenizer::{Dialect, Tokenizer};
use std::path::{Path, PathBuf};

/// The header and the rows of a file. Cells are trimmed, and [unescaped](unescape_formula).
pub(crate) struct TextTable {
    /// The column names. Unnamed columns are called `#1`, `#2`, ... by position.
    pub header: Vec<String>,
    /// The line number of the header.
    pub header_line: usize,
    path: PathBuf,
    dialect: Dialect,
    decimal: DecimalMark,
    body: TextBlock,
}

/// Reads a table whose first row, below any title, is its header.
pub(crate) fn read_text_table(path: &Path) -> Result<TextTable> {
    let read = |mut reader: BlockReader| {
        let first = reader.next_block()?.unwrap_or_default();
        let delimited::Preamble { dialect, layout, decimal, header_line, mut body, .. } =
            delimited::parse_preamble(first, &ReadOptions::default(), Some(true), None)?;
        while let Some(block) = reader.next_block()? {
            body.text += &block.text;
        }
        let header = layout.header.columns.into_iter().map(|column| column.name).collect();
        Ok(TextTable {
            header,
            header_line,
            path: path.to_owned(),
            dialect,
            decimal: decimal.unwrap_or_default(),
            body,
        })
    };
    BlockReader::new(open_file(path)?, None, None).and_then(read).map_err(|error| error.in_file(path))
}

impl TextTable {
    /// Parses `cell` as a finite number, which may be formatted or use this file's decimal mark.
    pub(crate) fn parse_number(&self, cell: &str) -> Option<f64> {
        self.decimal.parse_number(cell).or_else(|| self.decimal.to_opposite().parse_plain(cell))
    }

    /// Calls `visit` with the line number and the cells of each non-empty row. Fails if a row's width differs from the
    /// header's. Errors get the file and the line.
    pub(crate) fn for_each_row(&self, mut visit: impl FnMut(usize, &[&str]) -> Result<()>) -> Result<()> {
        let body = &self.body;
        let width = self.header.len();
        let mut tokenizer = Tokenizer::new(&body.text, body.first_line, self.dialect);
        let mut cells = Vec::new();
        while tokenizer.next_row() {
            let start = tokenizer.offset;
            let line = tokenizer.line;
            cells.clear();
            cells.extend(std::iter::from_fn(|| tokenizer.next_cell()).take(width));
            let cell_count = cells.len() + tokenizer.skip_remaining_cells();
            let result = if tokenizer.has_unclosed_quote {
                Err(make_unclosed_quote_error(&TextBlock { text: body.text[start..].to_owned(), first_line: line }))
            } else if cell_count != width {
                Err(make_ragged_row_error(cell_count, width))
            } else {
                visit(line, &cells.iter().map(|cell| unescape_formula(&cell.text)).collect::<Vec<_>>())
            };
            result.map_err(|error| body.attach_line(error, line).in_file(&self.path))?;
        }
        Ok(())
    }
}
