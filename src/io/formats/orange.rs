//! The column types and roles that Orange declares: in two rows below the names, or in prefixes such as `cD#name`.

use super::sample::SampleRow;
use crate::io::raw::header::{DeclaredType, Header};
use crate::io::warnings::format_column_list;

const NUMERIC_TYPES: [&str; 4] = ["continuous", "c", "numeric", "n"];
const CATEGORICAL_TYPES: [&str; 3] = ["discrete", "d", "categorical"];
const STRING_TYPES: [&str; 4] = ["string", "s", "text", "basket"];
const TIME_TYPES: [&str; 2] = ["time", "t"];
const TARGET_FLAGS: [&str; 2] = ["class", "c"];
const NON_FEATURE_FLAGS: [&str; 6] = ["meta", "m", "ignore", "i", "weight", "w"];

/// The type and the flags of one column, in the syntax of the three-row header.
#[derive(Default)]
struct Declaration {
    type_text: String,
    flags: Vec<String>,
}

fn is_type(word: &str) -> bool {
    [&NUMERIC_TYPES[..], &CATEGORICAL_TYPES, &STRING_TYPES, &TIME_TYPES].iter().any(|types| types.contains(&word))
}

fn is_flag(word: &str) -> bool {
    TARGET_FLAGS.contains(&word) || NON_FEATURE_FLAGS.contains(&word)
}

/// Splits `text` at the spaces that no backslash escapes.
fn split_words(text: &str) -> Vec<String> {
    text.replace("\\ ", "\0").split_whitespace().map(|word| word.replace('\0', " ")).collect()
}

/// Parses the row of types and the row of flags, either of which may be blank, below the names in `rows[0]`. Also
/// returns how many of `rows` they are.
fn parse_declaration_rows(rows: &[SampleRow]) -> Option<(Vec<Declaration>, usize)> {
    let find_row = |distance: usize| rows.iter().take(3).find(|row| row.line == rows[0].line + distance);
    let [types, flags] = [find_row(1), find_row(2)];
    let row_count = usize::from(types.is_some()) + usize::from(flags.is_some());
    let mut declarations = Vec::new();
    let mut has_keyword = false;
    for column in 0..rows[0].cells.len() {
        let [type_text, flag_text] = [types, flags].map(|row| row.map_or("", |row| row.get_text(column)));
        let flags = split_words(flag_text);
        let is_valid_type = type_text.is_empty() || is_type(type_text) || type_text.contains(' ');
        if !is_valid_type || !flags.iter().all(|flag| is_flag(flag) || flag.contains('=')) {
            return None;
        }
        // A letter such as `c` that also occurs in the data rows is a category.
        let is_absent_below = |text: &str| rows[1 + row_count..].iter().all(|row| row.get_text(column) != text);
        has_keyword = has_keyword
            || (is_type(type_text) && is_absent_below(type_text))
            || (flags.iter().any(|flag| is_flag(flag)) && is_absent_below(flag_text));
        declarations.push(Declaration { type_text: type_text.to_owned(), flags });
    }
    has_keyword.then_some((declarations, row_count))
}

/// Whether `rows` start with a three-row header.
pub(crate) fn has_declaration_rows(rows: &[SampleRow]) -> bool {
    rows[0].count_nonempty_cells() > 1 && parse_declaration_rows(rows).is_some()
}

/// Removes and parses the prefix of `name`: at most one type in upper case, flags in lower case, and `#`.
fn take_prefix(name: &mut String) -> Option<Declaration> {
    let (prefix, rest) = name.split_once('#')?;
    let type_text = prefix.matches(char::is_uppercase).collect::<String>().to_lowercase();
    let flags: Vec<String> = prefix.matches(|c: char| !c.is_uppercase()).map(String::from).collect();
    let is_valid = (1..=3).contains(&prefix.len())
        && (type_text.is_empty() || is_type(&type_text))
        && flags.iter().all(|flag| is_flag(flag))
        && rest.starts_with(char::is_alphabetic);
    if !is_valid {
        return None;
    }
    *name = rest.to_owned();
    Some(Declaration { type_text, flags })
}

/// Applies Orange's declarations, if there are any, to the `header` that was read from `rows[0]`. Returns the number
/// of further rows that belong to the header.
pub(crate) fn apply_declarations(header: &mut Header, rows: &[SampleRow], warnings: &mut Vec<String>) -> usize {
    let (declarations, row_count) = parse_declaration_rows(rows).unwrap_or_else(|| {
        (header.columns.iter_mut().map(|column| take_prefix(&mut column.name).unwrap_or_default()).collect(), 0)
    });
    let mut excluded_names = Vec::new();
    for (index, (column, Declaration { type_text, flags })) in header.columns.iter_mut().zip(declarations).enumerate() {
        if NUMERIC_TYPES.contains(&&*type_text) {
            column.declared = DeclaredType::Numeric;
        } else if CATEGORICAL_TYPES.contains(&&*type_text) {
            column.declared = DeclaredType::Categorical;
        } else if type_text.contains(' ') {
            column.declared = DeclaredType::Nominal(Box::new(split_words(&type_text).into_iter().collect()));
        }
        let has_flag = |names: &[&str]| flags.iter().any(|flag| names.contains(&flag.as_str()));
        if has_flag(&TARGET_FLAGS) && header.target.is_none() {
            header.target = Some(index);
        } else if has_flag(&TARGET_FLAGS) || has_flag(&NON_FEATURE_FLAGS) || STRING_TYPES.contains(&&*type_text) {
            header.non_feature_columns.push(index);
            excluded_names.push(column.name.as_str());
        }
    }
    if !excluded_names.is_empty() {
        warnings.push(format!("left out {}: not a feature in the Orange header", format_column_list(&excluded_names)));
    }
    row_count
}
