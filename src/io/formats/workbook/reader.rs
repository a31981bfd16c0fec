//! Appends the rows of a workbook's sheet to a table.

use super::cells::{Value, Workbook};
use super::header::detect_sheet_layout;
use super::ods::load_ods;
use super::rows::{count_columns, for_each_row};
use super::sheet_choice::{SheetSample, choose_sheet};
use super::xls::load_xls;
use super::xlsx::XlsxWorkbook;
use crate::error::Result;
use crate::io::formats::archive::Archive;
use crate::io::formats::layout::make_ragged_row_error;
use crate::io::formats::transpose::Transposer;
use crate::io::number::DecimalMark;
use crate::io::raw::rows::Destination;
use crate::io::table_builder::TableBuilder;
use std::fs::File;
use std::ops::ControlFlow;

/// The memory limit is checked after about this many bytes of cells.
const BYTES_PER_MEMORY_CHECK: u64 = 64 << 10;

pub(crate) fn read_xlsx(archive: Archive, table: &mut TableBuilder) -> Result<()> {
    read_workbook(&mut XlsxWorkbook::open(archive, table.memory_limit())?, table)
}

pub(crate) fn read_ods(archive: Archive, table: &mut TableBuilder) -> Result<()> {
    read_workbook(&mut load_ods(archive, table.memory_limit())?, table)
}

pub(crate) fn read_xls(file: File, table: &mut TableBuilder) -> Result<()> {
    read_workbook(&mut load_xls(file, table.memory_limit())?, table)
}

fn read_transposed_sheet(
    workbook: &mut dyn Workbook,
    sheet_index: usize,
    column_count: usize,
    table: &mut TableBuilder,
) -> Result<()> {
    let mut transposer = Transposer::new(b',', table);
    for_each_row(workbook, sheet_index, table.options.skip.unwrap_or(0), table.options, |row| {
        transposer.push_row(&row.to_text_cells(column_count)).map_err(|error| error.at_line(row.line))?;
        Ok(ControlFlow::Continue(()))
    })?;
    transposer.append_to_table(table)
}

fn read_workbook(workbook: &mut dyn Workbook, table: &mut TableBuilder) -> Result<()> {
    let SheetSample { index: sheet_index, rows: mut sample, .. } = choose_sheet(workbook, table)?;
    if table.options.transpose {
        return read_transposed_sheet(workbook, sheet_index, count_columns(&sample), table);
    }
    let layout = detect_sheet_layout(&mut sample, table)?;
    let (above, data) = sample.split_at(layout.first_row);
    let skipped_line_count = above.last().map_or(table.options.skip.unwrap_or(0), |row| row.line);
    let texts = data.iter().flat_map(|row| &row.values).filter_map(Value::as_text);
    let destinations = layout.bind_to_table(table, DecimalMark::infer_from_cells(texts))?;
    drop(sample);

    let budget = table.make_budget(workbook.resident_bytes());
    let rows = &mut table.rows;
    let decimal = table.decimal.unwrap_or_default();
    let mut unchecked_bytes = 0;
    for_each_row(workbook, sheet_index, skipped_line_count, table.options, |row| {
        if row.values.len() > destinations.len() {
            return Err(make_ragged_row_error(row.values.len(), destinations.len())
                .at_line(row.line)
                .with_help("clear the cells to the right of the table"));
        }
        unchecked_bytes += rows.bytes_per_row() + row.count_text_bytes();
        if unchecked_bytes >= BYTES_PER_MEMORY_CHECK {
            // The row count is unknown, so columns grow by doubling and leave freed blocks of half their size resident.
            let freed_bytes = rows.lines.len() as u64 * rows.bytes_per_row() / 2;
            budget.check_rows(rows, std::mem::take(&mut unchecked_bytes) + freed_bytes, 1.0)?;
        }
        for (column, destination) in destinations.iter().enumerate() {
            match (*destination, row.values.get(column)) {
                (Destination::Dense(index), Some(Value::Number(number))) => rows.columns[index].push_number(*number),
                (Destination::Dense(index), value) => {
                    rows.columns[index].push_text(value.and_then(Value::as_text).unwrap_or(""), false, decimal)
                }
                _ => {}
            }
        }
        rows.lines.push(row.line as u32);
        Ok(ControlFlow::Continue(()))
    })
}
