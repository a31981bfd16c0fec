//! Parallel transposition of columns into a row-major matrix.

use crate::learn::context::{FitContext, FitResult};
use crate::system::memory::allocate_zeros;

/// The number of values after the last row of a matrix, so that every row can be read in fixed-size chunks.
pub(crate) const PADDING_LEN: usize = 32;

/// The approximate number of values that one parallel task ranks or transposes.
pub(crate) const VALUES_PER_TASK: usize = 1 << 14;

/// Returns `transform(row, value)` for each value of `columns` in row-major order, followed by [`PADDING_LEN`] zeros.
/// Without columns, the result is empty.
pub(crate) fn transpose_columns<T: Copy + Default + Send + Sync>(
    columns: &[impl AsRef<[T]> + Sync],
    context: &FitContext,
    transform: impl Fn(usize, T) -> T + Sync,
) -> FitResult<Vec<T>> {
    let Some(row_count) = columns.first().map(|column| column.as_ref().len()) else { return Ok(Vec::new()) };
    let width = columns.len();
    let mut matrix = allocate_zeros(row_count * width + PADDING_LEN);
    let rows_per_task = VALUES_PER_TASK.div_ceil(width).max(16);
    let blocks: Vec<_> = matrix[..row_count * width].chunks_mut(rows_per_task * width).enumerate().collect();
    context.map(blocks, |(task, block)| {
        let first_row = task * rows_per_task;
        for (column_index, column) in columns.iter().enumerate() {
            let values = (first_row..).zip(&column.as_ref()[first_row..]);
            for (matrix_row, (row, &value)) in block.chunks_exact_mut(width).zip(values) {
                matrix_row[column_index] = transform(row, value);
            }
        }
        Ok(())
    })?;
    Ok(matrix)
}
