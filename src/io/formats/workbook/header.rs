//! The layout of a sheet, whose header may span several rows that merged cells connect.

use super::cells::Value;
use super::rows::{Row, count_columns, to_sample_rows};
use crate::error::Result;
use crate::io::formats::expected_layout::detect_expected_layout;
use crate::io::formats::layout::{Layout, detect_layout};
use crate::io::table_builder::TableBuilder;
use std::collections::HashMap;
use std::ops::RangeInclusive;

/// The maximum number of rows above or below the detected header that are joined to it.
const MAX_JOINED_ROWS: usize = 3;

/// Detects the layout of the first `rows` of a sheet. A header of several rows is replaced by one row.
pub(super) fn detect_sheet_layout(rows: &mut Vec<Row>, table: &TableBuilder) -> Result<Layout> {
    let has_no_title = table.options.skip.is_some();
    let mut has_header = table.expects_header();
    let mut warning = None;
    if has_header != Some(false) && rows.iter().any(|row| row.starts_merged_range) {
        let (first, last) = find_header_rows(rows, has_no_title)?.into_inner();
        if first < last {
            warning = Some(format!("lines {} to {} are taken as the header", rows[first].line, rows[last].line));
            rows[last].values = join_names(&rows[first..=last]);
            rows.drain(first..last);
            has_header = Some(true);
        }
    }
    let mut layout = match table.expected {
        Some(expected) => detect_expected_layout(&to_sample_rows(rows), expected)?,
        None => detect_layout(&to_sample_rows(rows), has_header, has_no_title)?,
    };
    layout.warnings.extend(warning);
    Ok(layout)
}

/// The indices of the header rows. A row with merged cells belongs to the header if a row of names follows directly.
fn find_header_rows(rows: &[Row], has_no_title: bool) -> Result<RangeInclusive<usize>> {
    let sample = to_sample_rows(rows);
    let detected = detect_layout(&sample, Some(true), has_no_title)?.first_row - 1;
    let joins_next = |&index: &usize| {
        rows[index].starts_merged_range && rows.get(index + 1).is_some_and(|next| next.line == rows[index].line + 1)
    };
    // Detection fails at a header that has yet another row of text below it.
    let is_header = |index: usize| {
        !detect_layout(&sample[index..], None, true).is_ok_and(|layout| layout.header.has_generated_names)
    };
    let above = (0..detected).rev().take(MAX_JOINED_ROWS).take_while(joins_next);
    let below = (detected..).take(MAX_JOINED_ROWS).take_while(|index| joins_next(index) && is_header(index + 1));
    Ok(detected - above.count()..=detected + below.count())
}

/// Names each column by its lowest header cell or, if another column has the same, by all of its header cells.
fn join_names(header_rows: &[Row]) -> Vec<Value> {
    let list_names = |column: usize| {
        let values = header_rows.iter().filter_map(|row| row.values.get(column));
        let mut names: Vec<String> = values.map(|value| value.to_text_cell().text.into_owned()).collect();
        names.retain(|name| !name.is_empty());
        names.dedup();
        names
    };
    let columns: Vec<Vec<String>> = (0..count_columns(header_rows)).map(list_names).collect();
    let mut counts = HashMap::new();
    for names in &columns {
        *counts.entry(names.last()).or_insert(0) += 1;
    }
    let choose_name = |names: &Vec<String>| match names.last() {
        Some(name) if counts[&Some(name)] == 1 => Value::from_text(name),
        _ => Value::from_text(&names.join(" ")),
    };
    columns.iter().map(choose_name).collect()
}
