//! The declarations of an ARFF file.

use super::arff_lexer::{Lexer, Syntax, Token};
use super::tokenizer::TextCell;
use crate::error::{Error, Result};
use crate::io::limits;
use crate::io::ordered_set::OrderedSet;
use crate::io::raw::header::{ColumnHeader, DeclaredType, Header};
use crate::io::raw::memory::estimate_column_header_bytes;
use crate::io::text_decoder::{BlockReader, TextBlock};
use crate::system::resources::MemoryLimit;
use crate::text::quote_name;

const ATTRIBUTE_HELP: &str =
    "write `@attribute NAME TYPE`, where the type is numeric, {a,b}, string or date, and quote a name with spaces";

/// Whether the first non-comment line is an ARFF declaration.
pub(crate) fn is_arff(block: &TextBlock) -> bool {
    let first = block.iter_lines().find_map(|(_, line)| take_keyword(&mut Lexer::new(line)));
    first.is_some_and(|keyword| keyword == "@relation" || keyword == "@attribute")
}

/// Consumes the letters and `@` signs that start the next token, and returns them in lower case. `None` at the end of
/// the line.
fn take_keyword(lexer: &mut Lexer) -> Option<String> {
    lexer.skip_separators(true)?;
    let length = lexer.rest.bytes().take_while(|&byte| byte.is_ascii_alphabetic() || byte == b'@').count();
    let (keyword, rest) = lexer.rest.split_at(length);
    lexer.rest = rest;
    Some(keyword.to_lowercase())
}

/// Parses the values of a nominal attribute, which follow its opening brace.
fn parse_levels(mut lexer: Lexer, syntax: Syntax) -> Result<OrderedSet<String>> {
    let mut levels = OrderedSet::default();
    let is_level = |cell: &TextCell| cell.is_quoted || !["", "?"].contains(&&*cell.text);
    match lexer.visit_values(syntax, |cell| levels.extend(is_level(&cell).then(|| cell.text.into_owned())))? {
        Some(Token::ClosingBrace) => Ok(levels),
        _ => Err(Error::new("the list of values must end in `}`").with_help(ATTRIBUTE_HELP)),
    }
}

#[derive(Default)]
pub(crate) struct Declarations {
    pub columns: Vec<ColumnHeader>,
    /// A list such as `{a b, c}` has two values for KEEL, which `columns` holds, and three for WEKA. These are WEKA's,
    /// with the index of their column.
    pub weka_levels: Vec<(usize, OrderedSet<String>)>,
    /// The names in KEEL's `@inputs` and `@outputs`.
    inputs: OrderedSet<String>,
    outputs: OrderedSet<String>,
    /// The estimated memory of `columns`.
    header_bytes: u64,
}

impl Declarations {
    /// Reads the header. Also returns the block that starts with the first data row.
    pub(crate) fn read(reader: &mut BlockReader, memory_limit: MemoryLimit) -> Result<(Self, TextBlock)> {
        let mut declarations = Self::default();
        let mut is_in_data = false;
        while let Some(block) = reader.next_block()? {
            let mut offset = 0;
            for (line, text) in block.iter_lines() {
                if is_in_data && Lexer::new(text).skip_separators(true).is_some() {
                    return Ok((declarations, TextBlock { text: block.text[offset..].to_owned(), first_line: line }));
                }
                is_in_data |= declarations.parse_line(text).map_err(|error| error.at_line(line).with_snippet(text))?;
                limits::check_memory(declarations.header_bytes, memory_limit)?;
                offset += text.len() + 1;
            }
        }
        Err(Error::new("the file has no rows").with_help("an ARFF file has its rows below a line `@data`"))
    }

    /// Parses one header line, and returns whether it is `@data`.
    fn parse_line(&mut self, line: &str) -> Result<bool> {
        let mut lexer = Lexer::new(line);
        match take_keyword(&mut lexer).as_deref() {
            None | Some("@relation") => {}
            Some("@attribute") => self.parse_attribute(lexer)?,
            Some(keyword @ ("@inputs" | "@input" | "@outputs" | "@output")) => {
                let names = if keyword.starts_with("@input") { &mut self.inputs } else { &mut self.outputs };
                lexer.visit_values(Syntax::Commas, |cell| _ = names.insert(cell.text.trim().to_owned()))?;
            }
            Some("@data") if lexer.skip_separators(true).is_none() => return Ok(true),
            _ => {
                return Err(Error::new("expected `@attribute` or `@data`")
                    .with_help("put a line `@data` above the rows, and `%` before comments"));
            }
        }
        Ok(false)
    }

    /// Parses a name and a type. What follows them, such as a weight or KEEL's range, is ignored.
    fn parse_attribute(&mut self, mut lexer: Lexer) -> Result<()> {
        let Some(Token::Value(name)) = lexer.next_token(Syntax::Words)? else {
            return Err(Error::new("the attribute has no name").with_help(ATTRIBUTE_HELP));
        };
        let name = name.text.trim().to_owned();
        let declared = match take_keyword(&mut lexer).as_deref() {
            Some("") if let Some(list) = lexer.rest.strip_prefix('{') => self.parse_nominal_type(list)?,
            Some("numeric" | "real" | "integer") => DeclaredType::Numeric,
            Some("string") => DeclaredType::STRINGS,
            Some("date") => DeclaredType::DATES,
            Some("relational") => {
                return Err(Error::new("relational attributes are not read").with_help("flatten them first"));
            }
            _ => {
                let message = format!("the attribute {} has no type that is valid in ARFF", quote_name(&name));
                return Err(Error::new(message).with_help(ATTRIBUTE_HELP));
            }
        };
        let header = ColumnHeader { name, declared };
        self.header_bytes += estimate_column_header_bytes(&header);
        self.columns.push(header);
        limits::check_count(self.columns.len(), limits::MAX_COLUMNS, "attributes")
    }

    fn parse_nominal_type(&mut self, list: &str) -> Result<DeclaredType> {
        let mut levels = parse_levels(Lexer::new(list), Syntax::Words)?;
        if let Ok(comma_levels) = parse_levels(Lexer::new(list), Syntax::Commas)
            && comma_levels.len() > 1
            && comma_levels != levels
        {
            self.weka_levels.push((self.columns.len(), std::mem::replace(&mut levels, comma_levels)));
        }
        if levels.is_empty() {
            return Ok(DeclaredType::Unreadable("no declared values"));
        }
        Ok(DeclaredType::Nominal(Box::new(levels)))
    }

    pub(crate) fn into_header(self) -> Header {
        let target = self.columns.iter().position(|header| self.outputs.first() == Some(&header.name));
        let is_input = |header: &ColumnHeader| self.inputs.is_empty() || self.inputs.contains(&header.name);
        let is_non_feature = |&column: &usize| Some(column) != target && !is_input(&self.columns[column]);
        let non_feature_columns = (0..self.columns.len()).filter(is_non_feature).collect();
        Header { columns: self.columns, target, non_feature_columns, ..Header::default() }
    }
}
