//! LIBSVM and SVMlight: a label, an optional `qid:`, and `index:value` pairs.

use super::parallel;
use crate::error::{Error, Result};
use crate::io::inference::missing_values::is_missing_marker;
use crate::io::inference::roles::ColumnUse;
use crate::io::limits;
use crate::io::number::{DecimalMark, canonicalize_number, is_infinite};
use crate::io::raw::header::{ColumnHeader, DeclaredType, Header};
use crate::io::raw::rows::RawRows;
use crate::io::swar_decimal::parse_leading_number;
use crate::io::table_builder::TableBuilder;
use crate::io::text_decoder::{BlockReader, TextBlock};
use crate::text::quote_name;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const SYNTAX_HELP: &str = "write each row as a label and then `index:value` pairs, with spaces between them";

fn strip_comment(line: &str) -> &str {
    memchr::memchr(b'#', line.as_bytes()).map_or(line, |comment| &line[..comment])
}

/// Whether the first row with features has only `index:value` pairs, and no earlier row looks like CSV.
pub(crate) fn is_libsvm(block: &TextBlock) -> bool {
    let is_pair = |(previous, token): (&str, &str)| match token.split_once(':') {
        Some((index, value)) => (index == "qid" || index.parse::<i128>().is_ok()) && !value.contains([':', ',', ';']),
        None => previous.ends_with(':') && !token.contains([',', ';']),
    };
    let rows = block.iter_lines().take(1000).map(|(_, line)| strip_comment(line).split_ascii_whitespace());
    let is_label =
        |token: &str| !token.contains([',', ';', '|']) || token.split(',').all(|label| label.parse::<u32>().is_ok());
    let mut with_features =
        rows.take_while(|tokens| tokens.clone().take(1).all(is_label)).filter(|tokens| tokens.clone().nth(1).is_some());
    with_features.next().is_some_and(|tokens| tokens.clone().zip(tokens.skip(1)).all(is_pair))
}

/// The range of the feature indices in a file.
pub(crate) struct IndexRange {
    pub min: u32,
    pub max: u32,
    /// The nonzero entries of the table at the end of the file.
    pub entry_count: usize,
}

/// Appends the rows of a LIBSVM file to `table`, with the file's feature indices. After the last file, `assign_columns`
/// must map them to columns.
pub(crate) fn read_libsvm(reader: &mut BlockReader, table: &mut TableBuilder) -> Result<IndexRange> {
    if !table.is_in_test_file() {
        let first = reader.next_block()?.unwrap_or_default();
        let first_row = first.iter_lines().map(|(_, line)| strip_comment(line)).find(|row| !row.trim().is_empty());
        bind_label_columns(table, first_row.is_some_and(|row| row.contains("qid:")))?;
        reader.push_back(first);
    }
    let file_min = AtomicU32::new(u32::MAX);
    let file_max = AtomicU32::new(0);
    let min_index = u64::from(table.options.zero_based == Some(false));
    parallel::read_rows(reader, table, |block, rows| {
        let mut entries = Vec::new();
        let mut block_min = u32::MAX;
        let mut block_max = 0;
        for (line, text) in block.iter_lines().filter(|(_, text)| !strip_comment(text).trim().is_empty()) {
            let attach_line = |error: Error| error.at_line(line).with_snippet(text);
            parse_row(strip_comment(text), min_index, rows, &mut entries).map_err(attach_line)?;
            for &(index, _) in &entries {
                block_min = block_min.min(index);
                block_max = block_max.max(index);
            }
            if let Some(index) = rows.push_sparse_row(&mut entries) {
                return Err(attach_line(
                    Error::new(format!("the index {index} occurs twice")).with_help("give each index once"),
                ));
            }
            rows.lines.push(line as u32);
        }
        file_min.fetch_min(block_min, Relaxed);
        file_max.fetch_max(block_max, Relaxed);
        Ok(None)
    })?;
    let entry_count = table.rows.sparse.column_indices.len();
    Ok(IndexRange { min: file_min.into_inner(), max: file_max.into_inner(), entry_count })
}

fn bind_label_columns(table: &mut TableBuilder, has_qid: bool) -> Result<()> {
    let options = table.options;
    for (name_ref, expected) in [(&options.target, "label"), (&options.group, "qid")] {
        if let Some(name_ref) = name_ref.as_ref().filter(|name_ref| name_ref.text != expected) {
            return Err(name_ref
                .location
                .create_error(format!("in a LIBSVM file this can only be `{expected}`"))
                .with_help("remove the key"));
        }
    }
    if let Some(name_ref) = options.time.as_ref().or(options.weight.as_ref()) {
        let error = name_ref.location.create_error("a LIBSVM file has no column for times or weights");
        return Err(error.with_help("use CSV or sparse ARFF; `resampling: time_series` alone follows the line order"));
    }
    let columns =
        ["label", "qid"].map(|name| ColumnHeader { name: name.into(), declared: DeclaredType::Unknown }).into();
    let qid = match options.group {
        Some(_) => ColumnUse::Group,
        None if has_qid && options.detects_group() => ColumnUse::DroppedId,
        None => ColumnUse::Dropped,
    };
    table.assign_destinations(Header { columns, ..Header::default() }, vec![ColumnUse::Target, qid], true);
    Ok(())
}

/// Removes and returns the first word of `text`, if it satisfies `predicate`.
fn take_word<'a>(text: &mut &'a str, predicate: impl Fn(&str) -> bool) -> Option<&'a str> {
    let word = text.split_ascii_whitespace().next().filter(|word| predicate(word))?;
    *text = &text.trim_ascii_start()[word.len()..];
    Some(word)
}

/// Removes and returns the value of a pair whose colon precedes `text`. As in LIBSVM, spaces may follow the colon.
fn take_value<'a>(text: &mut &'a str) -> &'a str {
    let is_attached = !text.starts_with([' ', '\t']);
    take_word(text, |word| is_attached || !word.contains(':')).unwrap_or_default()
}

fn parse_row(mut text: &str, min_index: u64, rows: &mut RawRows, entries: &mut Vec<(u32, f64)>) -> Result<()> {
    let label = take_word(&mut text, |word| !word.contains(':')).unwrap_or_default();
    if label.contains(',') {
        return Err(Error::new(format!(
            "{} is several labels, and foldwise predicts one class for each row",
            quote_name(label)
        ))
        .with_help(SYNTAX_HELP));
    }
    rows.columns[0].push_token(canonicalize_number(label).as_deref().unwrap_or(label), false);
    let mut qid = "";
    if let Some(rest) = text.trim_ascii_start().strip_prefix("qid:") {
        text = rest;
        qid = take_value(&mut text);
    }
    if let Some(groups) = rows.columns.get_mut(1) {
        groups.push_token(qid, false);
    }
    while let rest @ [_, ..] = text.trim_ascii_start().as_bytes() {
        let mut index = 0u64;
        let mut digit_count = 0;
        while let Some(digit @ b'0'..=b'9') = rest.get(digit_count) {
            index = (10 * index + u64::from(digit - b'0')).min(limits::MAX_FEATURE_INDEX + 1);
            digit_count += 1;
        }
        let has_index = digit_count > 0 && rest.get(digit_count) == Some(&b':');
        let is_valid_index = has_index && (min_index..=limits::MAX_FEATURE_INDEX).contains(&index);
        let number = is_valid_index.then(|| parse_leading_number(&rest[digit_count + 1..])).flatten();
        if let Some((value, length)) = number
            && rest.get(digit_count + 1 + length).is_none_or(u8::is_ascii_whitespace)
        {
            entries.push((index as u32, value));
            text = &text[text.len() - rest.len() + digit_count + 1 + length..];
            continue;
        }
        let start = text.trim_ascii_start();
        let value = if has_index {
            text = &start[digit_count + 1..];
            Some(take_value(&mut text))
        } else {
            take_word(&mut text, |_| true);
            None
        };
        match value.filter(|value| is_valid_index && !value.is_empty()) {
            Some(value) if is_missing_marker(value) => entries.push((index as u32, f64::NAN)),
            Some(value) if let Some(number) = DecimalMark::Point.parse_plain(value) => {
                entries.push((index as u32, number))
            }
            _ => return Err(make_pair_error(&start[..start.len() - text.len()], index, value, is_valid_index)),
        }
    }
    Ok(())
}

/// The error for the invalid `pair`. `value` is the text after the colon, if the pair starts with an index and a colon.
fn make_pair_error(pair: &str, index: u64, value: Option<&str>, is_valid_index: bool) -> Error {
    let pair = quote_name(pair);
    match value {
        None => Error::new(format!("{pair} is not an `index:value` pair")).with_help(SYNTAX_HELP),
        Some(value) if is_valid_index => {
            let problem = if is_infinite(value) { "infinite" } else { "not a number" };
            Error::new(format!("the value in {pair} is {problem}"))
                .with_help("write a finite number, or `nan` if it is missing")
        }
        Some(_) if index == 0 => {
            Error::new("the index 0 occurs, but `zero_based` is false").with_help("remove `zero_based`")
        }
        Some(_) => {
            Error::new(format!("the feature index in {pair} is past the limit of {}", limits::MAX_FEATURE_INDEX))
                .with_help("number the features that occur from 1 upwards")
        }
    }
}
