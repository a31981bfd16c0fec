//! Tables with one sample per column. They are transposed to delimited text in memory, which is then read as a file.

use super::layout::make_ragged_row_error;
use super::parallel::make_unclosed_quote_error;
use super::tokenizer::{TextCell, Tokenizer, WHITESPACE_SEPARATOR};
use super::{delimited, dialect};
use crate::error::Result;
use crate::io::limits;
use crate::io::options::ReadOptions;
use crate::io::table_builder::TableBuilder;
use crate::io::text_decoder::BlockReader;
use crate::system::resources::MemoryLimit;
use crate::text::format_count;

/// The copies of the text at the peak: the output lines, their unused capacity, and the source or the joined lines.
const TEXT_COPY_COUNT: usize = 3;

/// Collects the rows of a table, and appends its columns to a [`TableBuilder`] as rows.
pub(crate) struct Transposer {
    /// The delimited text of each column.
    lines: Vec<String>,
    separator: u8,
    row_count: usize,
    /// The number of title rows, or `None` if titles are not detected.
    title_count: Option<usize>,
    estimated_bytes: u64,
    memory_limit: MemoryLimit,
}

impl Transposer {
    /// `separator` is that of the source, since it is evidence for the decimal mark.
    pub(crate) fn new(separator: u8, table: &TableBuilder) -> Self {
        Self {
            lines: Vec::new(),
            separator: if separator == WHITESPACE_SEPARATOR { b'\t' } else { separator },
            row_count: 0,
            title_count: table.options.skip.is_none().then_some(0),
            estimated_bytes: table.rows.estimate_bytes(),
            memory_limit: table.memory_limit(),
        }
    }

    pub(crate) fn push_row(&mut self, cells: &[TextCell]) -> Result<()> {
        let trimmed_width = cells.iter().rposition(|cell| !cell.text.is_empty()).map_or(0, |last| last + 1);
        if self.row_count == 0 {
            if let Some(title_count) = &mut self.title_count
                && cells.iter().filter(|cell| !cell.text.is_empty()).count() < 2
            {
                *title_count += 1;
                return Ok(());
            }
            self.lines = vec![String::new(); cells.len()];
        } else if self.row_count == 1 && trimmed_width == self.lines.len() + 1 {
            // R's `write.table` omits the header cell of the row names.
            self.lines.insert(0, String::new());
        }
        if !(trimmed_width..=cells.len()).contains(&self.lines.len()) {
            return Err(make_ragged_row_error(cells.len(), self.lines.len()));
        }
        let estimate_bytes = |cell: &TextCell| (TEXT_COPY_COUNT * (cell.text.len() + 1) + size_of::<f64>()) as u64;
        self.estimated_bytes += cells.iter().map(estimate_bytes).sum::<u64>();
        limits::check_memory(self.estimated_bytes, self.memory_limit)?;
        let separator = char::from(self.separator);
        for (line, TextCell { text, is_quoted }) in self.lines.iter_mut().zip(cells) {
            line.extend((self.row_count > 0).then_some(separator));
            if *is_quoted || text.contains([separator, '"', '\n', '\r']) {
                line.extend(["\"", &text.replace('"', "\"\""), "\""]);
            } else {
                line.push_str(text);
            }
        }
        self.row_count += 1;
        Ok(())
    }

    pub(crate) fn append_to_table(self, table: &mut TableBuilder) -> Result<()> {
        if let Some(title_count @ 1..) = self.title_count {
            let titles = format_count(title_count, "row");
            table.warnings.push(format!("skipped {titles} above the table; `skip` overrides this"));
        }
        let text = self.lines.join("\n");
        drop(self.lines);
        let options = ReadOptions { separator: Some(self.separator), quote: Some(Some(b'"')), ..table.options.clone() };
        let mut reader = BlockReader::new(text.as_bytes(), Some(text.len() as u64), None)?;
        delimited::read_delimited(&mut reader, table, &options)
    }
}

/// Appends the columns of a delimited text file to `table` as rows.
pub(crate) fn read_transposed_text(reader: &mut BlockReader, table: &mut TableBuilder) -> Result<()> {
    let mut source = reader.next_block()?.unwrap_or_default();
    limits::check_memory(dialect::estimate_sample_bytes(&source), table.memory_limit())?;
    let dialect = dialect::detect_dialect(&source, table.options);
    while let Some(block) = reader.next_block()? {
        source.text += &block.text;
        limits::check_memory((TEXT_COPY_COUNT * source.text.len()) as u64, table.memory_limit())?;
    }
    let mut transposer = Transposer::new(dialect.separator, table);
    let mut tokenizer = Tokenizer::new(&source.text, source.first_line, dialect);
    while tokenizer.next_row() {
        let start = tokenizer.offset;
        let line = tokenizer.line;
        let cells: Vec<_> = std::iter::from_fn(|| tokenizer.next_cell()).take(limits::MAX_COLUMNS + 1).collect();
        if tokenizer.has_unclosed_quote {
            return Err(make_unclosed_quote_error(&source.skip_bytes(start)));
        }
        limits::check_count(cells.len(), limits::MAX_COLUMNS, "columns")
            .and_then(|()| transposer.push_row(&cells))
            .map_err(|error| source.attach_line(error, line))?;
    }
    drop(source);
    transposer.append_to_table(table)
}
