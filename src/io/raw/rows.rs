//! Rows as read from a file, and the sampling of rows.

use super::column::{RawColumn, try_reserve};
use crate::data::csr_matrix::CsrMatrix;
use crate::error::Result;
use crate::io::limits;
use rayon::prelude::*;

/// The memory of a sparse entry: its column index and its value.
pub(crate) const SPARSE_ENTRY_BYTES: u64 = 12;

/// Where the cells of a file's column are stored.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Destination {
    Skip,
    /// An index into [`RawRows::columns`].
    Dense(usize),
    /// A column of [`RawRows::sparse`].
    Sparse(u32),
}

/// Consecutive rows of a file.
#[derive(Default)]
pub(crate) struct RawRows {
    /// The dense columns, including the target.
    pub columns: Vec<RawColumn>,
    /// The features of a sparse table.
    pub sparse: CsrMatrix,
    /// Each row's line number in its file.
    pub lines: Vec<u32>,
}

impl RawRows {
    /// Creates zero rows with the same columns, and with capacity for `row_count` rows.
    pub(crate) fn create_empty_like(&self, row_count: usize) -> Self {
        let columns = self.columns.iter().map(|column| RawColumn::new(column.keeps_text, row_count)).collect();
        Self { columns, ..Self::default() }
    }

    /// Appends the rows of `parts` in order. The columns are copied in parallel.
    pub(crate) fn append_parts(&mut self, parts: Vec<RawRows>) -> Result<()> {
        let append_column = |(index, column): (usize, &mut RawColumn)| {
            parts.iter().try_for_each(|part| column.append_column(&part.columns[index]))
        };
        if parts.len() > 1 {
            self.columns.par_iter_mut().enumerate().try_for_each(append_column)?;
        } else {
            self.columns.iter_mut().enumerate().try_for_each(append_column)?;
        }
        for RawRows { sparse, lines, .. } in parts {
            let offset = self.sparse.values.len();
            try_extend(&mut self.lines, lines.into_iter())?;
            try_extend(&mut self.sparse.row_starts, sparse.row_starts[1..].iter().map(|start| start + offset))?;
            try_extend(&mut self.sparse.column_indices, sparse.column_indices.into_iter())?;
            try_extend(&mut self.sparse.values, sparse.values.into_iter())?;
        }
        Ok(())
    }

    /// Drains the unordered `entries` into a new sparse row, omitting zeros. Returns a duplicated column, if any.
    pub(crate) fn push_sparse_row(&mut self, entries: &mut Vec<(u32, f64)>) -> Option<u32> {
        entries.sort_unstable_by_key(|&(column, _)| column);
        let duplicate = entries.windows(2).find(|pair| pair[0].0 == pair[1].0).map(|pair| pair[0].0);
        for (column, value) in entries.drain(..).filter(|&(_, value)| value != 0.0) {
            self.sparse.push_entry(column, value);
        }
        self.sparse.finish_row();
        duplicate
    }

    /// The memory of one row, without its tokens and sparse entries.
    pub(crate) fn bytes_per_row(&self) -> u64 {
        (self.columns.len() * size_of::<f64>()) as u64 + limits::ROW_OVERHEAD_BYTES
    }

    /// The estimated peak memory of these rows until they are a data set.
    pub(crate) fn estimate_bytes(&self) -> u64 {
        self.lines.len() as u64 * self.bytes_per_row()
            + self.columns.iter().map(RawColumn::token_bytes).sum::<u64>()
            + self.sparse.values.len() as u64 * SPARSE_ENTRY_BYTES
    }
}

fn try_extend<T>(items: &mut Vec<T>, new_items: impl ExactSizeIterator<Item = T>) -> Result<()> {
    try_reserve(items, new_items.len())?;
    items.extend(new_items);
    Ok(())
}

/// Deterministically selects about one row in `stride`, spread evenly over a file.
#[derive(Clone, Copy)]
pub(crate) struct RowSampler {
    pub stride: usize,
}

impl RowSampler {
    /// Uses Fibonacci hashing, since a fixed stride would miss classes that alternate with the same period.
    pub(crate) fn keeps_row(self, index: usize) -> bool {
        (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) <= u64::MAX / self.stride as u64
    }
}
