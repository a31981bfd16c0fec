//! Chooses the sheet of a workbook that holds the data.

use super::cells::{Value, Workbook};
use super::header::detect_sheet_layout;
use super::rows::{Row, count_columns, for_each_row};
use crate::error::Result;
use crate::io::formats::sample::SAMPLE_ROWS;
use crate::io::limits;
use crate::io::options::NameRef;
use crate::io::table_builder::TableBuilder;
use crate::text::quote_name;
use std::ops::ControlFlow;

/// A sheet with fewer rows is chosen only if no other sheet has a table.
const MIN_TABLE_ROWS: usize = 10;
/// The memory of a sampled value, as a number and as text.
const SAMPLE_CELL_BYTES: u64 = 96;

/// The first rows of a sheet.
#[derive(Default)]
pub(super) struct SheetSample {
    pub index: usize,
    pub rows: Vec<Row>,
    /// The estimated memory of `rows`, and of the cells from which the layout is inferred.
    bytes: u64,
}

/// How likely a sheet is to hold the data. The fields are compared in order.
#[derive(PartialEq, PartialOrd)]
struct SheetRank {
    /// Whether the header has the target or, for new rows, the features. True if the options name no target.
    has_target: bool,
    /// Whether the sheet is a table with a column that repeats a value, which a list of notes is not.
    may_have_classes: bool,
    /// The cell count outside the first column, or `usize::MAX` for a table, so that the first table wins.
    size: usize,
}

const BEST_RANK: SheetRank = SheetRank { has_target: true, may_have_classes: true, size: usize::MAX };

fn rank_sheet(rows: &[Row], table: &TableBuilder) -> SheetRank {
    let column_count = count_columns(rows);
    let is_table = rows.len() >= MIN_TABLE_ROWS && column_count > 1;
    let has_name = |target: &NameRef| {
        let name = target.text.trim().to_lowercase();
        let is_target = |other: &str| other.to_lowercase() == name;
        match detect_sheet_layout(&mut rows.to_vec(), table) {
            Ok(layout) => layout.header.iter_names().any(is_target),
            // The error of a sheet with the target is more useful than a missing column in another sheet.
            Err(_) => rows.iter().flat_map(|row| &row.values).filter_map(Value::as_text).any(is_target),
        }
    };
    let repeats_value = |column: usize| {
        let values: Vec<&Value> =
            rows.iter().filter_map(|row| row.values.get(column)).filter(|value| **value != Value::Empty).collect();
        (0..values.len()).any(|index| values[..index].contains(&values[index]))
    };
    SheetRank {
        has_target: match table.expected {
            Some(expected) => detect_sheet_layout(&mut rows.to_vec(), table)
                .is_ok_and(|layout| expected.match_columns(&layout.header).is_ok()),
            None => table.options.target.as_ref().is_none_or(has_name),
        },
        may_have_classes: is_table && (0..column_count).any(repeats_value),
        size: if is_table { usize::MAX } else { rows.len() * column_count.saturating_sub(1) + rows.len().min(1) },
    }
}

/// The index of the sheet with the name or the 1-based number in `reference`.
fn find_sheet(workbook: &dyn Workbook, reference: &NameRef) -> Result<usize> {
    let NameRef { text, location } = reference;
    let names: Vec<&str> = workbook.sheets().iter().map(|sheet| sheet.name.as_str()).collect();
    let find_by_number = || text.parse::<usize>().ok()?.checked_sub(1).filter(|&index| index < names.len());
    let index = names.iter().position(|name| name == text).or_else(find_by_number);
    index.ok_or_else(|| {
        location.create_error(format!("the workbook has no sheet `{text}`")).with_suggestion(text, &names)
    })
}

/// Samples the sheet at `index` while `used_bytes` of the memory limit are in use.
fn sample_sheet(
    workbook: &mut dyn Workbook,
    index: usize,
    table: &TableBuilder,
    used_bytes: u64,
) -> Result<SheetSample> {
    let limit = table.memory_limit();
    let mut sample = SheetSample { index, ..SheetSample::default() };
    let mut text_bytes = 0;
    let mut column_count = 0;
    for_each_row(workbook, index, table.options.skip.unwrap_or(0), table.options, |row| {
        text_bytes += row.count_text_bytes();
        column_count = column_count.max(row.values.len());
        sample.bytes = ((sample.rows.len() + 1) * column_count) as u64 * SAMPLE_CELL_BYTES + text_bytes;
        limits::check_memory(used_bytes + sample.bytes, limit)?;
        sample.rows.push(row.clone());
        Ok(if sample.rows.len() < SAMPLE_ROWS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    })?;
    Ok(sample)
}

/// Samples the sheet that the options name, or else the first visible sheet of the highest [`SheetRank`].
pub(super) fn choose_sheet(workbook: &mut dyn Workbook, table: &mut TableBuilder) -> Result<SheetSample> {
    let resident_bytes = workbook.resident_bytes();
    let indices: Vec<usize> = match &table.options.sheet {
        // A workbook of new rows need not have the training file's sheet.
        Some(reference) if table.expected.is_none() || find_sheet(workbook, reference).is_ok() => {
            vec![find_sheet(workbook, reference)?]
        }
        _ => (0..workbook.sheets().len()).filter(|&index| workbook.sheets()[index].is_visible).collect(),
    };
    if let [index] = indices[..] {
        return sample_sheet(workbook, index, table, resident_bytes);
    }
    let mut best = SheetSample::default();
    let mut best_rank = None;
    for &index in &indices {
        let sample = sample_sheet(workbook, index, table, resident_bytes + best.bytes)?;
        let rank = Some(rank_sheet(&sample.rows, table));
        if rank > best_rank {
            best = sample;
            best_rank = rank;
        }
        if best_rank == Some(BEST_RANK) {
            break;
        }
    }
    if !indices.is_empty() {
        let name = quote_name(&workbook.sheets()[best.index].name);
        table.warnings.push(format!("read the sheet {name}, one of {}; `sheet` chooses another", indices.len()));
    }
    Ok(best)
}
