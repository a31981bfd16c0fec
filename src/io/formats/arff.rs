//! WEKA's ARFF, dense and sparse, and KEEL's dialect of it.

use super::arff_header::Declarations;
use super::arff_lexer::{Lexer, Syntax, Token};
use super::layout::make_ragged_row_error;
use super::parallel;
use super::tokenizer::TextCell;
use crate::error::{Error, Result};
use crate::io::number::DecimalMark;
use crate::io::raw::header::{ColumnHeader, DeclaredType};
use crate::io::raw::rows::{Destination, RawRows};
use crate::io::table_builder::TableBuilder;
use crate::io::text_decoder::{BlockReader, TextBlock};
use crate::text::quote_name;

/// Appends the rows of an ARFF file to `table`.
pub(crate) fn read_arff(reader: &mut BlockReader, table: &mut TableBuilder) -> Result<()> {
    let (mut declarations, body) = Declarations::read(reader, table.memory_limit())?;
    resolve_ambiguous_levels(&mut declarations, &body);
    let is_sparse = Lexer::new(&body.text).skip_separators(true) == Some(b'{');
    reader.push_back(body);
    let headers = declarations.columns.clone();
    let destinations = table.bind_header(declarations.into_header(), is_sparse)?;
    table.decimal = table.decimal.or(Some(DecimalMark::Point));
    let get_dense_column = |(column, destination): (usize, &Destination)| {
        if let Destination::Dense(dense_index) = *destination { Some((column, dense_index)) } else { None }
    };
    let dense_columns = destinations.iter().enumerate().filter_map(get_dense_column).collect();
    let parser = RowParser { headers, destinations, dense_columns, is_sparse: table.sparse.is_some() };
    parallel::read_rows(reader, table, |block, rows| {
        let mut values = Vec::new();
        let mut entries = Vec::new();
        for (line, text) in block.iter_lines().filter(|(_, text)| Lexer::new(text).skip_separators(true).is_some()) {
            split_row(text, &parser.headers, &mut values)
                .and_then(|()| parser.push_row(&values, rows, &mut entries))
                .map_err(|error| error.at_line(line).with_snippet(text))?;
            rows.lines.push(line as u32);
        }
        Ok(None)
    })
}

/// Chooses WEKA's reading of a list such as `{a b, c}` if the rows of `body` use a value that only this reading has.
fn resolve_ambiguous_levels(declarations: &mut Declarations, body: &TextBlock) {
    let Declarations { columns, weka_levels, .. } = declarations;
    if weka_levels.is_empty() {
        return;
    }
    let mut values = Vec::new();
    for (_, text) in body.iter_lines() {
        if split_row_as(Syntax::Weka, text, columns.len(), &mut values).is_err() {
            continue;
        }
        for (column, cell) in &values {
            if let Ok(index) = weka_levels.binary_search_by_key(column, |&(column, _)| column)
                && let DeclaredType::Nominal(levels) = &mut columns[*column].declared
                && !levels.contains(&*cell.text)
                && weka_levels[index].1.contains(&*cell.text)
            {
                **levels = std::mem::take(&mut weka_levels[index].1);
            }
        }
    }
}

/// The values that a row lists, each with the index of its attribute.
type RowValues<'a> = Vec<(usize, TextCell<'a>)>;

/// Splits `text` as WEKA does or, if WEKA would reject the row, at its commas.
fn split_row<'a>(text: &'a str, headers: &[ColumnHeader], values: &mut RowValues<'a>) -> Result<()> {
    // A comment may have truncated the last value, as in `5%`.
    let is_declared = |(column, cell): &(usize, TextCell)| match &headers[*column].declared {
        DeclaredType::Nominal(levels) if text.contains('%') => cell.text == "?" || levels.contains(&*cell.text),
        _ => true,
    };
    if split_row_as(Syntax::Weka, text, headers.len(), values).is_ok() && values.last().is_none_or(is_declared) {
        return Ok(());
    }
    split_row_as(if text.contains(',') { Syntax::Commas } else { Syntax::Words }, text, headers.len(), values)
}

/// Replaces `values` by those of the dense or sparse row `text`, in a table of `width` attributes.
fn split_row_as<'a>(syntax: Syntax, text: &'a str, width: usize, values: &mut RowValues<'a>) -> Result<()> {
    values.clear();
    let mut lexer = Lexer::new(text);
    let next_token = if lexer.skip_separators(false) == Some(b'{') {
        lexer.next_token(syntax)?;
        split_sparse_pairs(&mut lexer, syntax, width, values)?;
        lexer.next_token(Syntax::Weka)?
    } else {
        let mut cell_count = 0;
        let end = lexer.visit_values(syntax, |cell| {
            cell_count += usize::from(cell_count < width || !cell.text.is_empty());
            if values.len() < width {
                values.push((values.len(), cell));
            }
        })?;
        if cell_count != width {
            return Err(make_ragged_row_error(cell_count, width));
        }
        end
    };
    match next_token {
        None => Ok(()),
        Some(Token::OpeningBrace) => match lexer.next_token(Syntax::Weka)? {
            Some(Token::Value(weight)) if weight.text.parse() == Ok(1.0) => Ok(()),
            _ => Err(Error::new("rows with weights other than 1 are not read")
                .with_help("remove the `{weight}` at the end of each row")),
        },
        Some(_) => Err(Error::new("the row continues after its last value").with_help("put `%` before a comment")),
    }
}

/// Consumes `index value` pairs and the closing brace.
fn split_sparse_pairs<'a>(
    lexer: &mut Lexer<'a>,
    syntax: Syntax,
    width: usize,
    values: &mut RowValues<'a>,
) -> Result<()> {
    loop {
        let index = match lexer.next_token(Syntax::Words)? {
            Some(Token::Value(index)) => index.text,
            Some(Token::ClosingBrace) => return Ok(()),
            _ => return Err(Error::new("a sparse row must end in `}`")),
        };
        match (index.parse::<usize>(), lexer.next_token(syntax)?) {
            (Ok(_), _) if values.len() > width => return Err(make_duplicate_index_error()),
            (Ok(column), Some(Token::Value(cell))) if column < width && (cell.is_quoted || !cell.text.is_empty()) => {
                values.push((column, cell))
            }
            _ => {
                return Err(Error::new(format!("{} is not an attribute's index with a value", quote_name(&index)))
                    .with_help(format!("indices go from 0 to {}", width.saturating_sub(1))));
            }
        }
    }
}

struct RowParser {
    headers: Vec<ColumnHeader>,
    destinations: Vec<Destination>,
    /// Pairs of a file column and its index in [`RawRows::columns`].
    dense_columns: Vec<(usize, usize)>,
    is_sparse: bool,
}

impl RowParser {
    /// Appends a row. An attribute that `values` omits is 0, or the first declared category.
    fn push_row(&self, values: &RowValues, rows: &mut RawRows, entries: &mut Vec<(u32, f64)>) -> Result<()> {
        for (column, cell) in values {
            self.push_cell(*column, cell, rows, entries)?;
        }
        for &(column, dense_index) in &self.dense_columns {
            let output = &mut rows.columns[dense_index];
            match (output.cells.len() - rows.lines.len(), &self.headers[column].declared) {
                (0, DeclaredType::Nominal(levels)) => {
                    output.push_text(levels.first().map_or("", String::as_str), true, DecimalMark::Point)
                }
                (0, DeclaredType::Numeric) => output.push_number(0.0),
                (0, _) => output.push_number(f64::NAN),
                (1, _) => {}
                _ => return Err(make_duplicate_index_error()),
            }
        }
        match self.is_sparse.then(|| rows.push_sparse_row(entries)).flatten() {
            Some(_) => Err(make_duplicate_index_error()),
            None => Ok(()),
        }
    }

    fn push_cell(
        &self,
        column: usize,
        cell: &TextCell,
        rows: &mut RawRows,
        entries: &mut Vec<(u32, f64)>,
    ) -> Result<()> {
        let ColumnHeader { name, declared } = &self.headers[column];
        let parse_number = || DecimalMark::Point.parse_plain(cell.text.trim_ascii());
        match (self.destinations[column], declared) {
            (Destination::Skip, _) => {}
            (Destination::Dense(dense_index), DeclaredType::Numeric) if let Some(number) = parse_number() => {
                rows.columns[dense_index].push_number(number)
            }
            (Destination::Dense(dense_index), _) => {
                rows.columns[dense_index].push_text(&cell.text, cell.is_quoted, DecimalMark::Point)
            }
            (Destination::Sparse(index), _) => {
                let value = match declared {
                    _ if cell.text == "?" && !cell.is_quoted => Some(f64::NAN),
                    DeclaredType::Nominal(levels) => levels.get_index_of(&*cell.text).map(|level| level as f64),
                    _ => parse_number(),
                };
                let make_type_error =
                    || Error::new(format!("{} does not fit the type of {}", quote_name(&cell.text), quote_name(name)));
                entries.push((
                    index,
                    value.ok_or_else(|| make_type_error().with_help("correct it, or write `?` if it is missing"))?,
                ));
            }
        }
        Ok(())
    }
}

fn make_duplicate_index_error() -> Error {
    Error::new("an attribute occurs twice in this row").with_help("give each index once")
}
