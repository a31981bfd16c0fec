//! The columns of a LIBSVM file: every index of its range, or, for hashed features, the indices that occur.

use super::libsvm::IndexRange;
use crate::data::schema::Column;
use crate::error::Result;

use crate::io::inference::roles::{ColumnLookup, ColumnUse};
use crate::io::inference::sparse_columns::SparseColumns;
use crate::io::options::{NameRef, ReadOptions};
use crate::io::table_builder::TableBuilder;
use crate::text::format_count;
use std::ops::Range;

/// A range of up to this many indices has a column for each.
const MAX_SMALL_RANGE: u64 = 1 << 16;
/// A longer range has a column for each index if at least one index in this many occurs.
const MAX_RANGE_PER_OCCURRING_INDEX: u64 = 8;
/// A range longer than this never has a column for each index.
const MAX_FULL_RANGE: u64 = 4_000_000;
/// A column's name and record, and its entries in the tables that renumber it.
const COLUMN_BYTES: u64 = 128;
const ENTRIES_PER_MEMORY_CHECK: usize = 1 << 16;

/// The feature index of each column, ascending.
enum ColumnIndices {
    Full(Range<u32>),
    Compact(Vec<u32>),
}

impl ColumnIndices {
    fn find_column(&self, index: u32) -> Option<usize> {
        match self {
            Self::Full(range) => range.contains(&index).then(|| (index - range.start) as usize),
            Self::Compact(indices) => indices.binary_search(&index).ok(),
        }
    }

    fn make_columns(&self) -> Vec<Column> {
        let make_column = |index: u32| Column { name: format!("x{index}"), levels: None };
        match self {
            Self::Full(range) => range.clone().map(make_column).collect(),
            Self::Compact(indices) => indices.iter().copied().map(make_column).collect(),
        }
    }
}

fn check_column_memory(table: &TableBuilder, column_count: u64) -> Result<()> {
    table.make_budget(0).check_rows(&table.rows, column_count * COLUMN_BYTES, 1.0)
}

/// The indices with a nonzero value in the training file, or `None` if each of `range_length` indices gets a column.
fn find_occurring_indices(table: &TableBuilder, training: &IndexRange, range_length: u64) -> Result<Option<Vec<u32>>> {
    if range_length <= MAX_SMALL_RANGE {
        return Ok(None);
    }
    let mut indices = foldhash::HashSet::default();
    for entries in table.rows.sparse.column_indices[..training.entry_count].chunks(ENTRIES_PER_MEMORY_CHECK) {
        for &index in entries {
            indices.insert(index);
        }
        if range_length <= MAX_FULL_RANGE.min(indices.len() as u64 * MAX_RANGE_PER_OCCURRING_INDEX) {
            return Ok(None);
        }
        check_column_memory(table, indices.len() as u64)?;
    }
    Ok(Some(indices.into_iter().collect()))
}

/// Replaces each column number in `options` by the column's name, counting every index of `range` whether or not it
/// occurs. Returns the indices of `range` that `options` reference.
fn resolve_column_numbers(options: &mut ReadOptions, range: &Range<u64>) -> Vec<u32> {
    let mut indices = Vec::new();
    for NameRef { text, .. } in [&mut options.drop, &mut options.categorical, &mut options.numeric]
        .into_iter()
        .chain(&mut options.text)
        .flatten()
    {
        if let Some(offset) = text.parse::<u64>().ok().and_then(|number| number.checked_sub(1)) {
            *text = format!("x{}", range.start + offset);
        }
        let index = text.trim().strip_prefix(['x', 'X']).and_then(|digits| digits.parse::<u32>().ok());
        indices.extend(index.filter(|&index| range.contains(&index.into())));
    }
    indices
}

/// Creates the columns of `table` from the `training` file's indices, without the dropped ones, and renumbers the
/// entries.
pub(crate) fn assign_columns(table: &mut TableBuilder, training: &IndexRange) -> Result<()> {
    let first = u64::from(!table.options.zero_based.unwrap_or(training.min == 0));
    table.conventions.is_one_based = first == 1;
    let range = first..if training.min > training.max { first } else { u64::from(training.max) + 1 };
    let range_length = range.end - range.start;
    let mut options = table.options.clone();
    let column_indices = if let Some(mut indices) = find_occurring_indices(table, training, range_length)? {
        indices.extend(resolve_column_numbers(&mut options, &range));
        indices.sort_unstable();
        indices.dedup();
        ColumnIndices::Compact(indices)
    } else {
        check_column_memory(table, range_length)?;
        ColumnIndices::Full(range.start as u32..range.end as u32)
    };
    let mut columns = column_indices.make_columns();

    let names = columns.iter().map(|column| column.name.as_str());
    let roles =
        ColumnLookup::new(names, &table.files[0], &mut table.warnings).resolve_explicit_roles(&options, false)?;

    let mut overrides = Vec::new();
    let mut kept_count = 0;
    let renumber = |column: usize| match roles.get(&column) {
        Some(ColumnUse::Dropped) => None,
        role => {
            if let Some(ColumnUse::Feature(Some(column_type))) = role {
                overrides.push((kept_count as usize, *column_type));
            }
            kept_count += 1;
            Some(kept_count - 1)
        }
    };
    let renumbered: Vec<Option<u32>> = (0..columns.len()).map(renumber).collect();
    let mut new_indices = renumbered.iter();
    columns.retain(|_| new_indices.next().is_some_and(Option::is_some));
    let mut unknown_count = 0;
    table.rows.sparse.filter_map_entries(
        |_| true,
        |index, value| {
            let column = column_indices.find_column(index);
            unknown_count += usize::from(column.is_none());
            Some((renumbered[column?]?, value))
        },
    );
    if unknown_count > 0 {
        let values = format_count(unknown_count, "value");
        table
            .warnings
            .push(format!("left out {values} of the test file: their features are not among the training file's"));
    }
    table.sparse = Some(SparseColumns { columns, overrides });
    Ok(())
}
