//! Appends the rows of a frame file to a table.

use super::file::{FrameColumn, FrameFile, FrameType};
use crate::data::csr_matrix::CsrMatrix;
use crate::data::schema::Column;
use crate::error::{Error, Result};
use crate::io::number::DecimalMark;
use crate::io::ordered_set::OrderedSet;
use crate::io::raw::column::{RawColumn, estimate_token_bytes, try_reserve};
use crate::io::raw::header::{ColumnHeader, DeclaredType, Header};
use crate::io::raw::rows::{Destination, RowSampler, SPARSE_ENTRY_BYTES};
use crate::io::table_builder::TableBuilder;
use crate::io::warnings::{ColumnWarning, format_column_list};
use crate::text::quote_name;
use rayon::prelude::*;
use std::path::Path;

/// Appends the rows of the frame file at `path` to `table`.
pub(crate) fn read_frame(path: &Path, table: &mut TableBuilder) -> Result<()> {
    let frame = FrameFile::open(path, table.memory_limit())?;
    let header = Header {
        columns: frame.columns.iter().map(create_column_header).collect(),
        non_feature_columns: (0..frame.index_column_count).collect(),
        has_integer_names: true,
        ..Header::default()
    };
    let has_sparse_columns = frame.columns.iter().any(|column| column.frame_type == FrameType::Sparse);
    let destinations = table.bind_header(header, has_sparse_columns && table.expected.is_none())?;
    let decimal = *table.decimal.get_or_insert(DecimalMark::Point);

    // A test file may lack a dropped id column.
    let mut dense_sources = vec![None; table.rows.columns.len()];
    let mut sparse_sources = Vec::new();
    let mut date_names = Vec::new();
    for (column, destination) in frame.columns.iter().zip(destinations) {
        match destination {
            Destination::Skip => continue,
            Destination::Dense(index) => {
                dense_sources[index] = Some(column);
                table.epoch_day_columns.extend((column.frame_type == FrameType::Dates).then_some(index));
            }
            Destination::Sparse(_) => sparse_sources.push(column),
        }
        date_names.extend((column.frame_type == FrameType::Dates).then_some(&column.name));
    }
    if !date_names.is_empty() && !table.is_in_test_file() {
        table.warnings.push(ColumnWarning::Dates.format_message(format_column_list(&date_names)));
    }

    let sampler = table.sampler.unwrap_or(RowSampler { stride: 1 });
    let cell_bytes = (frame.row_count / sampler.stride) as u64 * table.rows.bytes_per_row();
    let levels = frame.columns.iter().flat_map(|column| &column.levels);
    let level_bytes: u64 = levels.map(|level| estimate_token_bytes(level)).sum();
    // The entries are held twice while they are transposed.
    let entry_bytes: u64 =
        sparse_sources.iter().map(|column| 2 * SPARSE_ENTRY_BYTES * column.record_count as u64).sum();
    table.make_budget(0).check_rows(&table.rows, cell_bytes + level_bytes + entry_bytes, 1.0)?;

    let previous_row_count = table.rows.lines.len();
    table.rows.lines.extend((0..frame.row_count).filter(|&row| sampler.keeps_row(row)).map(|row| row as u32 + 1));
    let sampled_row_count = table.rows.lines.len() - previous_row_count;
    table.skipped_row_count += frame.row_count - sampled_row_count;

    let read_column = |(output, source): (&mut RawColumn, Option<&FrameColumn>)| {
        let Some(column) = source else { return Ok(()) };
        output.reserve_rows(sampled_row_count);
        try_reserve(&mut output.cells, sampled_row_count)?;
        append_dense_column(&frame, column, sampler, decimal, output)
    };
    let results: Vec<Result<()>> = table.rows.columns.par_iter_mut().zip(dense_sources).map(read_column).collect();
    results.into_iter().collect::<Result<()>>()?;

    if let Some(sparse) = &mut table.sparse {
        let matrix = read_sparse_columns(&frame, &sparse_sources, &mut sparse.columns)?.transpose(frame.row_count);
        for row in (0..frame.row_count).filter(|&row| sampler.keeps_row(row)) {
            let (columns, values) = matrix.get_row(row);
            table.rows.sparse.extend_entries(columns, values);
            table.rows.sparse.finish_row();
        }
    }
    Ok(())
}

fn create_column_header(column: &FrameColumn) -> ColumnHeader {
    let declared = match column.frame_type {
        FrameType::Numbers | FrameType::Dates | FrameType::Sparse | FrameType::Untyped => DeclaredType::Unknown,
        FrameType::Strings => DeclaredType::Verbatim { is_categorical: false },
        FrameType::Categories => DeclaredType::Verbatim { is_categorical: true },
        FrameType::Nested => DeclaredType::Unreadable("lists or nested values"),
    };
    ColumnHeader { name: column.name.clone(), declared }
}

fn append_dense_column(
    frame: &FrameFile,
    column: &FrameColumn,
    sampler: RowSampler,
    decimal: DecimalMark,
    output: &mut RawColumn,
) -> Result<()> {
    if column.frame_type.has_levels() {
        // For each level, the cell that it was first stored as.
        let mut level_cells = vec![None; column.levels.len()];
        return frame.visit_codes(column, |row, code| match code {
            _ if !sampler.keeps_row(row) => {}
            None => output.push_number(f64::NAN),
            Some(code) if let Some(cell) = level_cells[code] => output.cells.push(cell),
            Some(code) => {
                output.push_text(&column.levels[code], true, decimal);
                level_cells[code] = output.cells.last().copied();
            }
        });
    }
    let mut push_value = |row: usize, value: f64| {
        if sampler.keeps_row(row) {
            output.push_number(value);
        }
    };
    if column.frame_type != FrameType::Sparse {
        return frame.visit_numbers(column, push_value);
    }
    let mut values = vec![0.0; frame.row_count];
    frame.visit_numbers(column, |row, value| values[row] = value)?;
    for (row, value) in values.into_iter().enumerate() {
        push_value(row, value);
    }
    Ok(())
}

/// A matrix with a row for each of `sources`. Adds their categories to the corresponding `schema_columns`.
fn read_sparse_columns(
    frame: &FrameFile,
    sources: &[&FrameColumn],
    schema_columns: &mut [Column],
) -> Result<CsrMatrix> {
    let mut matrix = CsrMatrix::default();
    for (column, schema_column) in sources.iter().zip(schema_columns) {
        let mut infinite_row = None;
        let mut push_value = |row: usize, value: f64| {
            infinite_row = infinite_row.or(value.is_infinite().then_some(row));
            if value != 0.0 {
                matrix.push_entry(row as u32, value);
            }
        };
        if column.frame_type.has_levels() {
            let level_values = convert_levels(column, schema_column)?;
            frame.visit_codes(column, |row, code| push_value(row, code.map_or(f64::NAN, |code| level_values[code])))?;
        } else {
            frame.visit_numbers(column, push_value)?;
        }
        if let Some(row) = infinite_row {
            let error = Error::new(format!("the value in column {} is infinite", quote_name(&column.name)));
            return Err(error.at_line(row + 1).with_help("replace it by a finite number, or by NaN if it is missing"));
        }
        matrix.finish_row();
    }
    Ok(matrix)
}

/// The value of each level of `column` in a sparse table: its number if it is untyped, else its code in
/// `schema_column`.
fn convert_levels(column: &FrameColumn, schema_column: &mut Column) -> Result<Vec<f64>> {
    if column.frame_type == FrameType::Untyped {
        let parse_level = |level: &String| {
            DecimalMark::Point.parse_plain(level).ok_or_else(|| {
                let message = format!("{} in column {} is not a number", quote_name(level), quote_name(&column.name));
                Error::new(message).with_help("beside sparse columns, a column must hold only numbers or only strings")
            })
        };
        return column.levels.iter().map(parse_level).collect();
    }
    let mut levels: OrderedSet<String> = schema_column.levels.take().into_iter().flatten().collect();
    let codes = column.levels.iter().map(|level| levels.insert_full(level.clone()).0 as f64).collect();
    schema_column.levels = Some(levels.into_iter().collect());
    Ok(codes)
}
