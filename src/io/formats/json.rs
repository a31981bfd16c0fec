//! JSON records: JSON Lines, or an array of objects. Each key is a column.

use crate::error::{Error, Result};
use crate::io::inference::missing_values::is_missing_marker;
use crate::io::inference::roles::ColumnUse;
use crate::io::limits;
use crate::io::number::{DecimalMark, is_number};
use crate::io::ordered_set::OrderedSet;
use crate::io::raw::column::{RawColumn, decode_token_index};
use crate::io::raw::header::{ColumnHeader, DeclaredType, Header};
use crate::io::raw::memory::{ReadBudget, estimate_column_header_bytes};
use crate::io::raw::rows::{Destination, RawRows};
use crate::io::table_builder::TableBuilder;
use crate::io::text_decoder::{BlockReader, TextBlock, count_lines, normalize_nfc};
use crate::io::warnings::format_column_list;
use crate::text::quote_name;
use serde_json::{Deserializer, Map, Value};

const RECORDS_HELP: &str = "write one object per row, each on its own line or all in one array; \
    in pandas, use `to_json(orient='records', lines=True)`";
/// The worst-case memory of a parsed record per byte of its text, which a list of digits reaches.
const RECORD_BYTES_PER_TEXT_BYTE: u64 = 64;
/// An `f64` holds every integer up to this magnitude.
const MAX_EXACT_INTEGER: u128 = 1 << 53;

/// Whether `block` starts with an object that has a key, or with an array of objects or arrays.
pub(crate) fn is_json(block: &TextBlock) -> bool {
    let mut bytes = block.text.bytes().filter(|byte| !byte.is_ascii_whitespace());
    matches!([bytes.next(), bytes.next()], [Some(b'{'), Some(b'"')] | [Some(b'['), Some(b'{' | b'[')])
}

/// Appends the records of a JSON file to `table`. Any record may add a key, so the header is bound after the last.
pub(crate) fn read_json(reader: &mut BlockReader, table: &mut TableBuilder) -> Result<()> {
    let mut budget = table.make_budget(table.rows.estimate_bytes());
    let max_record_bytes =
        (budget.limit.capacity() / RECORD_BYTES_PER_TEXT_BYTE).min(limits::MAX_JSON_RECORD_BYTES) as usize;
    let mut records = RecordTable::default();
    let mut unparsed = TextBlock { text: String::new(), first_line: 0 };
    let mut open_array_count = 0;
    while let Some(mut block) = reader.next_block()? {
        replace_non_finite_literals(&mut block.text);
        if !unparsed.text.is_empty() {
            block = TextBlock { text: unparsed.text + &block.text, ..unparsed };
        }
        let mut offset = 0;
        let mut line = block.first_line;
        while let Some(&byte) = block.text.as_bytes().get(offset) {
            let length = match byte {
                b'[' | b']' => {
                    open_array_count += if byte == b'[' { 1 } else { -1 };
                    1
                }
                b',' | ..=b' ' => 1,
                _ => {
                    let parsed = parse_record(&block, offset, line, max_record_bytes)?;
                    let Some((record, length)) = parsed else { break };
                    records.push_record(&record, line, &mut budget).map_err(|error| block.attach_line(error, line))?;
                    length
                }
            };
            line += count_lines(&block.text.as_bytes()[offset..offset + length]);
            offset += length;
        }
        unparsed = block.skip_bytes(offset);
    }
    if !unparsed.text.is_empty() || open_array_count != 0 {
        let error = Error::new("the file ends inside a JSON object or array").with_help("copy or export it again");
        return Err(unparsed.attach_line(error, unparsed.first_line));
    }
    if records.rows.lines.len() < 2 && !table.is_in_test_file() && table.expected.is_none() {
        return Err(Error::new("the JSON file is not a sequence of records").with_help(RECORDS_HELP));
    }
    records.append_to_table(table)
}

/// Replaces `NaN` and `Infinity` outside strings, which Python's `json` module writes, by valid JSON.
fn replace_non_finite_literals(text: &mut String) {
    if !text.contains("NaN") && !text.contains("Infinity") {
        return;
    }
    let mut replaced = String::with_capacity(text.len());
    let mut is_in_string = false;
    for part in text.split_inclusive('"') {
        if is_in_string {
            replaced += part;
        } else {
            replaced += &part.replace("NaN", "null").replace("-Infinity", "\"-inf\"").replace("Infinity", "\"inf\"");
        }
        let backslash_count = part.bytes().rev().skip(1).take_while(|&byte| byte == b'\\').count();
        is_in_string ^= backslash_count.is_multiple_of(2);
    }
    *text = replaced;
}

/// Parses the object at `offset` of `block`, which is on `line`. Returns it with its length in bytes, or `None` if it
/// continues in the next block.
fn parse_record(
    block: &TextBlock,
    offset: usize,
    line: usize,
    max_bytes: usize,
) -> Result<Option<(Map<String, Value>, usize)>> {
    let rest = &block.text[offset..];
    if !rest.starts_with('{') {
        return Err(block.attach_line(Error::new("expected a JSON object").with_help(RECORDS_HELP), line));
    }
    let mut stream = Deserializer::from_str(&rest[..rest.floor_char_boundary(max_bytes)]).into_iter();
    match stream.next().transpose() {
        Ok(record) => Ok(record.map(|record| (record, stream.byte_offset()))),
        Err(cause) if cause.is_eof() => {
            let size_check = limits::check_count(rest.len(), max_bytes, "bytes in a JSON record");
            size_check.map(|()| None).map_err(|error| error.at_line(line).with_help(RECORDS_HELP))
        }
        Err(cause) => {
            // The position in the message is relative to the record.
            let message = cause.to_string();
            let problem = message.rsplit_once(" at line ").map_or(&*message, |(problem, _)| problem);
            let error = Error::new(format!("the record that starts here is not valid JSON: {problem}"));
            Err(block.attach_line(error.with_help("correct it, or list its line under `skip_rows`"), line))
        }
    }
}

/// What the values of a key show, apart from its cells.
#[derive(Clone, Default)]
struct KeyStatistics {
    has_lists: bool,
    has_objects: bool,
    /// The number of records that end with this key.
    last_key_count: usize,
}

/// The records so far, with a column for each key. A nested key is named by its path, as in `address.city`.
#[derive(Default)]
struct RecordTable {
    names: OrderedSet<String>,
    statistics: Vec<KeyStatistics>,
    rows: RawRows,
}

impl RecordTable {
    fn push_record(&mut self, record: &Map<String, Value>, line: usize, budget: &mut ReadBudget) -> Result<()> {
        let Some(last_column) = self.push_fields(record, &mut String::new(), budget)? else { return Ok(()) };
        self.statistics[last_column].last_key_count += 1;
        self.rows.lines.push(line as u32);
        for column in self.rows.columns.iter_mut().filter(|column| column.cells.len() < self.rows.lines.len()) {
            column.push_token("", false);
        }
        // Columns grow by doubling, which leaves freed blocks of half their size resident.
        budget.check_rows(&self.rows, self.rows.lines.len() as u64 * self.rows.bytes_per_row() / 2, 1.0)
    }

    /// Appends the values of `object`, whose keys have the prefix `path`. Returns the column of the last one.
    fn push_fields(
        &mut self,
        object: &Map<String, Value>,
        path: &mut String,
        budget: &mut ReadBudget,
    ) -> Result<Option<usize>> {
        let prefix_length = path.len();
        let mut last_column = None;
        for (key, value) in object {
            path.truncate(prefix_length);
            path.push_str(key);
            let index = self.find_or_add_column(path, budget)?;
            let column = &mut self.rows.columns[index];
            last_column = Some(index);
            match value {
                Value::Object(fields) => {
                    self.statistics[index].has_objects = true;
                    path.push('.');
                    last_column = self.push_fields(fields, path, budget)?.or(last_column);
                }
                _ if column.cells.len() > self.rows.lines.len() => {
                    let message = format!("the key {} occurs twice in this record", quote_name(path));
                    return Err(Error::new(message).with_help("rename the key that contains a `.`"));
                }
                Value::Null => {}
                Value::Array(_) => self.statistics[index].has_lists = true,
                Value::Bool(flag) => column.push_token(if *flag { "true" } else { "false" }, false),
                Value::String(text) => column.push_token(text.trim(), true),
                Value::Number(number) => match number.as_i128() {
                    Some(id) if id.unsigned_abs() > MAX_EXACT_INTEGER => column.push_token(&id.to_string(), false),
                    _ => column.push_number(number.as_f64().unwrap_or(f64::NAN)),
                },
            }
        }
        Ok(last_column)
    }

    /// The index of the column `name`. A new column is missing in all earlier records.
    fn find_or_add_column(&mut self, name: &str, budget: &mut ReadBudget) -> Result<usize> {
        if let Some(index) = self.names.get_index_of(name) {
            return Ok(index);
        }
        limits::check_count(self.names.len() + 1, limits::MAX_COLUMNS, "keys")?;
        let row_count = self.rows.lines.len();
        let header = ColumnHeader { name: name.to_owned(), declared: DeclaredType::Unknown };
        budget.fixed_bytes += estimate_column_header_bytes(&header);
        limits::check_memory(budget.fixed_bytes + row_count as u64 * self.rows.bytes_per_row(), budget.limit)?;
        let mut column = RawColumn::default();
        for _ in 0..row_count {
            column.push_token("", false);
        }
        self.rows.columns.push(column);
        self.statistics.push(KeyStatistics::default());
        Ok(self.names.insert_full(header.name).0)
    }

    fn build_column_header(&self, index: usize) -> ColumnHeader {
        let column = &self.rows.columns[index];
        let values = || column.tokens.iter().filter(|token| !is_missing_marker(&token.text));
        // Many programs quote every number, but only a code, such as a postal code, is padded with zeros.
        let is_zero_padded = |text: &str| matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
        let are_codes = column.iter_numbers().next().is_none()
            && values().any(|token| is_zero_padded(&token.text))
            && values().all(|token| token.is_quoted && is_number(&token.text));
        let declared = match self.statistics[index].has_lists {
            true => DeclaredType::Unreadable("lists"),
            false if are_codes => DeclaredType::Categorical,
            false => DeclaredType::Unknown,
        };
        ColumnHeader { name: normalize_nfc(self.names[index].trim()), declared }
    }

    fn append_to_table(mut self, table: &mut TableBuilder) -> Result<()> {
        let is_only_parent = |index: usize| {
            let column = &self.rows.columns[index];
            self.statistics[index].has_objects
                && column.iter_numbers().next().is_none()
                && column.tokens.iter().all(|token| token.text.is_empty())
        };
        let mut indices: Vec<usize> = (0..self.names.len()).filter(|&index| !is_only_parent(index)).collect();
        // The last column is the default target, so a key that first occurs in a late record must not become the last.
        let usual_last = indices.iter().copied().max_by_key(|&index| self.statistics[index].last_key_count);
        indices.sort_by_key(|&index| Some(index) == usual_last);
        let columns = indices.iter().map(|&index| self.build_column_header(index)).collect();
        let destinations = table.bind_header(Header { columns, ..Header::default() }, false)?;
        if !table.is_in_test_file() {
            warn_about_quoted_numbers(table);
        }
        table.decimal = table.decimal.or(Some(DecimalMark::Point));
        for (index, destination) in indices.into_iter().zip(destinations) {
            let source = std::mem::take(&mut self.rows.columns[index]);
            let Destination::Dense(dense_index) = destination else { continue };
            let output = &mut table.rows.columns[dense_index];
            output.reserve_rows(source.cells.len());
            for &cell in &source.cells {
                match decode_token_index(cell).map(|token| &source.tokens[token]) {
                    Some(token) => output.push_text(&token.text, token.is_quoted, DecimalMark::Point),
                    None => output.push_number(cell),
                }
            }
        }
        table.rows.lines.append(&mut self.rows.lines);
        Ok(())
    }
}

/// Adds a warning for the features that are categorical only because their numbers are zero-padded JSON strings.
fn warn_about_quoted_numbers(table: &mut TableBuilder) {
    let features = table.header.columns.iter().zip(&table.roles).filter(|&(_, &role)| role == ColumnUse::Feature(None));
    let categorical = features.filter(|(column, _)| column.declared == DeclaredType::Categorical);
    let names: Vec<&str> = categorical.map(|(column, _)| column.name.as_str()).collect();
    if !names.is_empty() {
        let columns = format_column_list(&names);
        table.warnings.push(format!(
            "read zero-padded numbers in JSON strings as categories in {columns}; `numeric` overrides this"
        ));
    }
}
