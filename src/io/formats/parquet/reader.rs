//! Appends the rows of Parquet files to a table, in parallel by column.

use super::part::{ColumnSource, Part, PartColumn, open_reader};
use super::values::{ColumnChunk, make_corrupt_file_error};
use crate::error::{Error, Result};
use crate::io::limits;
use crate::io::raw::column::{RawColumn, try_reserve};
use crate::io::raw::header::{ColumnHeader, DeclaredType, Header};
use crate::io::raw::rows::{Destination, RowSampler};
use crate::io::table_builder::TableBuilder;
use crate::io::warnings::{ColumnWarning, format_column_list};
use crate::text::quote_name;
use parquet::file::reader::FileReader;
use rayon::prelude::*;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The union of the columns of all parts, matched by name.
#[derive(Default)]
struct MergedSchema {
    headers: Vec<ColumnHeader>,
    /// Whether each column holds dates in any part, and whether it holds other values in any.
    has_dates: Vec<bool>,
    has_other_values: Vec<bool>,
    /// The indices of the columns of each name.
    indices: HashMap<String, Vec<usize>>,
}

impl MergedSchema {
    /// Adds the `columns` of a part, and returns the index of each. Columns of one name are matched in order.
    fn merge_columns(&mut self, columns: &[PartColumn]) -> Vec<usize> {
        let mut occurrence_counts = HashMap::new();
        let merge_column = |column: &PartColumn| {
            let occurrence = occurrence_counts.entry(column.header.name.clone()).or_insert(0);
            let indices = self.indices.entry(column.header.name.clone()).or_default();
            if indices.len() == *occurrence {
                indices.push(self.headers.len());
                self.headers.push(column.header.clone());
                self.has_dates.push(false);
                self.has_other_values.push(false);
            }
            let index = indices[*occurrence];
            *occurrence += 1;
            let declared = &mut self.headers[index].declared;
            if *declared == DeclaredType::Unknown || matches!(column.header.declared, DeclaredType::Unreadable(_)) {
                *declared = column.header.declared.clone();
            }
            self.has_dates[index] |= column.holds_dates == Some(true);
            self.has_other_values[index] |= column.holds_dates == Some(false);
            index
        };
        columns.iter().map(merge_column).collect()
    }
}

/// Appends the rows of the files `paths` to `table`. They are the parts under the directory `root`, or `root` itself.
pub(crate) fn read_parquet(root: &Path, paths: &[PathBuf], table: &mut TableBuilder) -> Result<()> {
    let add_path = |error: Error, path: &Path| if path == root { error } else { error.in_file(path) };
    let open_part = |path: &Path| Part::open(path, root).map_err(|error| add_path(error, path));
    let mut schema = MergedSchema::default();
    let mut row_count = 0u64;
    // Only one part stays open, which spares a single file a second parse of its metadata.
    let mut first_part = None;
    for path in paths {
        let part = open_part(path)?;
        schema.merge_columns(&part.columns);
        limits::check_count(schema.headers.len(), limits::MAX_COLUMNS, "columns")?;
        row_count = row_count.saturating_add(part.row_count);
        first_part.get_or_insert(part);
    }
    limits::check_count(row_count as usize, limits::MAX_ROWS, "rows")?;

    let destinations = table.bind_header(Header { columns: schema.headers.clone(), ..Header::default() }, false)?;
    // For each dense column of the table, its index in the schema. A test file may lack a dropped id column.
    let mut schema_indices = vec![None; table.rows.columns.len()];
    for (schema_index, destination) in destinations.into_iter().enumerate() {
        if let Destination::Dense(index) = destination {
            schema_indices[index] = Some(schema_index);
            table.epoch_day_columns.extend(schema.has_dates[schema_index].then_some(index));
        }
    }
    report_date_columns(&schema, schema_indices.iter().flatten().copied(), table)?;

    let sampler = table.sampler.unwrap_or(RowSampler { stride: 1 });
    let sampled_row_count = row_count / sampler.stride as u64;
    table.make_budget(sampled_row_count * table.rows.bytes_per_row()).check_rows(&table.rows, 0, 1.0)?;
    try_reserve(&mut table.rows.lines, sampled_row_count as usize)?;
    for column in &mut table.rows.columns {
        try_reserve(&mut column.cells, sampled_row_count as usize)?;
    }
    let mut first_row = 0;
    for path in paths {
        let part = first_part.take().map_or_else(|| open_part(path), Ok)?;
        let sources = schema.merge_columns(&part.columns).into_iter().zip(&part.columns);
        let sources: HashMap<usize, &ColumnSource> = sources.map(|(index, column)| (index, &column.source)).collect();
        let find_source = |schema_index: usize| {
            sources.get(&schema_index).copied().ok_or_else(|| {
                let name = quote_name(&schema.headers[schema_index].name);
                Error::new(format!("this part lacks the column {name}, which another part has"))
                    .in_file(path)
                    .with_help("leave the column out with `drop`, or give the path of one part")
            })
        };
        if part.row_count > 0 {
            let sources = schema_indices.iter().map(|index| index.map(find_source).transpose());
            let sources = sources.collect::<Result<Vec<_>>>()?;
            append_part(path, &part, &sources, first_row, table).map_err(|error| add_path(error, path))?;
            first_row += part.row_count as usize;
        }
    }
    Ok(())
}

/// Warns about the date columns among `indices`. Fails if the parts disagree on one.
fn report_date_columns(
    schema: &MergedSchema,
    indices: impl Iterator<Item = usize>,
    table: &mut TableBuilder,
) -> Result<()> {
    let mut names = Vec::new();
    for index in indices.filter(|&index| schema.has_dates[index]) {
        let name = &schema.headers[index].name;
        if schema.has_other_values[index] {
            return Err(Error::new(format!("column {} holds dates in only some of the parts", quote_name(name)))
                .with_help("export the parts with one schema, or leave the column out with `drop`"));
        }
        names.push(name);
    }
    if !names.is_empty() && !table.is_in_test_file() {
        table.warnings.push(ColumnWarning::Dates.format_message(format_column_list(&names)));
    }
    Ok(())
}

/// Appends the rows of `part`, which follow `first_row` rows of other parts. `sources` has an entry per dense column.
fn append_part(
    path: &Path,
    part: &Part,
    sources: &[Option<&ColumnSource>],
    first_row: usize,
    table: &mut TableBuilder,
) -> Result<()> {
    let metadata = part.reader.metadata();
    let schema = metadata.file_metadata().schema_descr();
    let groups = metadata.row_groups();
    let decimal = table.decimal.unwrap_or_default();
    let sampler = table.sampler.unwrap_or(RowSampler { stride: 1 });
    let get_leaf =
        |source: &Option<&ColumnSource>| if let Some(&ColumnSource::Leaf(leaf)) = *source { Some(leaf) } else { None };

    // A task holds its own copy of the metadata, and at most one decompressed column chunk.
    let metadata_bytes = metadata.memory_size() as u64;
    let chunks = groups.iter().flat_map(|group| sources.iter().filter_map(get_leaf).map(|leaf| group.column(leaf)));
    let max_chunk_bytes = chunks.map(|chunk| chunk.uncompressed_size().max(0) as u64).max().unwrap_or(0);
    let task_bytes = metadata_bytes + max_chunk_bytes;
    let cell_bytes = part.row_count / sampler.stride as u64 * table.rows.bytes_per_row();
    let budget = table.make_budget(metadata_bytes + cell_bytes);
    budget.check_rows(&table.rows, task_bytes, 1.0)?;
    let free_bytes = budget.compute_free_bytes(&table.rows);
    // Half of the free memory is reserved for tokens, whose count is not known yet.
    let task_count = (free_bytes / 2 / task_bytes).clamp(1, 2 * rayon::current_num_threads() as u64);
    let used_bytes = AtomicU64::new(budget.limit.capacity() - free_bytes + task_count * task_bytes);
    let add_token_bytes = |bytes: u64| limits::check_memory(used_bytes.fetch_add(bytes, Relaxed) + bytes, budget.limit);

    let previous_row_count = table.rows.lines.len();
    let rows = first_row..first_row + part.row_count as usize;
    table.rows.lines.extend(rows.clone().filter(|&row| sampler.keeps_row(row)).map(|row| row as u32 + 1));
    let sampled_count = table.rows.lines.len() - previous_row_count;
    table.skipped_row_count += rows.len() - sampled_count;

    // Readers of one open file share its position, so each task opens its own.
    let per_task = sources.len().div_ceil(task_count as usize);
    let tasks = table.rows.columns.par_chunks_mut(per_task).zip(sources.par_chunks(per_task));
    let read_columns = |(outputs, sources): (&mut [RawColumn], &[Option<&ColumnSource>])| {
        let reader = open_reader(path)?;
        let mut first_row = first_row;
        for (index, group) in groups.iter().enumerate() {
            let rows = first_row..first_row + group.num_rows() as usize;
            let columns = reader.get_row_group(index).map_err(make_corrupt_file_error)?;
            for (output, source) in outputs.iter_mut().zip(sources) {
                match source {
                    Some(ColumnSource::Leaf(leaf)) => {
                        let column = &schema.column(*leaf);
                        let chunk = ColumnChunk {
                            column,
                            rows: rows.clone(),
                            sampler,
                            decimal,
                            add_token_bytes: &add_token_bytes,
                        };
                        chunk.read_into(columns.get_column_reader(*leaf).map_err(make_corrupt_file_error)?, output)?;
                    }
                    Some(ColumnSource::Partition(value)) => {
                        for _ in rows.clone().filter(|&row| sampler.keeps_row(row)) {
                            output.push_text(value, true, decimal);
                        }
                    }
                    None => {}
                }
            }
            first_row = rows.end;
        }
        Ok(())
    };
    tasks.map(read_columns).collect::<Vec<Result<()>>>().into_iter().collect()
}
