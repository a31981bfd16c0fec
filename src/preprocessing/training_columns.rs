//! Reads the training rows of a dense or sparse data set column by column.

use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::{Features, Shape};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::view::View;

/// The approximate number of values that one parallel task reads.
pub(super) const VALUES_PER_TASK: usize = 1 << 18;

/// The nonzero values of one column in the training rows. Missing values are among them.
pub(super) struct NonzeroValues<'a> {
    /// The index of each value's row in the view, ascending.
    pub indices: &'a [u32],
    pub values: &'a [f64],
}

impl NonzeroValues<'_> {
    /// Each value with the index of its row in the view.
    pub(super) fn iter(&self) -> impl Iterator<Item = (usize, f64)> {
        self.indices.iter().zip(self.values).map(|(&index, &value)| (index as usize, value))
    }
}

/// The working memory of [`map_columns`] for all columns.
pub(super) fn estimate_column_memory(shape: &Shape) -> u64 {
    let transposed_bytes = if shape.is_sparse { shape.estimate_memory() } else { 0 };
    transposed_bytes + 64 * shape.row_count as u64
}

/// Maps each of the ascending `columns` of `train` in parallel. `map` receives the column's index and values.
pub(super) fn map_columns<T: Send>(
    train: &View,
    columns: &[usize],
    context: &FitContext,
    map: impl Fn(usize, NonzeroValues) -> T + Sync,
) -> FitResult<Vec<T>> {
    if columns.is_empty() {
        return Ok(Vec::new());
    }
    let rows = train.row_indices();
    let results = match train.data().features() {
        Features::Dense(dense_columns) => {
            let tasks: Vec<&[usize]> = columns.chunks(VALUES_PER_TASK.div_ceil(rows.len().max(1))).collect();
            context.map(tasks, |columns| {
                let mut indices = vec![0; rows.len()];
                let mut values = vec![0.0; rows.len()];
                let map_column = |&column: &usize| {
                    let source = dense_columns[column].as_slice();
                    // The next value overwrites a zero, which is cheaper than an unpredictable branch.
                    let mut count = 0;
                    for (&row, index) in rows.iter().zip(0..) {
                        indices[count] = index;
                        values[count] = source[row as usize];
                        count += usize::from(values[count] != 0.0);
                    }
                    map(column, NonzeroValues { indices: &indices[..count], values: &values[..count] })
                };
                Ok(columns.iter().map(map_column).collect::<Vec<T>>())
            })?
        }
        Features::Sparse(matrix) => {
            let transposed = transpose_columns(matrix, rows, columns, train.data().columns().len());
            let values_per_column = 1 + transposed.entry_count() / columns.len();
            let tasks: Vec<&[usize]> = columns.chunks(VALUES_PER_TASK.div_ceil(values_per_column)).collect();
            let map_column = |&column: &usize| {
                let (indices, values) = transposed.get_row(column);
                map(column, NonzeroValues { indices, values })
            };
            context.map(tasks, |columns| Ok(columns.iter().map(map_column).collect::<Vec<T>>()))?
        }
    };
    Ok(results.into_iter().flatten().collect())
}

/// The transpose of the `rows` of `matrix`, by a counting sort. Only the selected `columns` have entries.
fn transpose_columns(matrix: &CsrMatrix, rows: &[u32], columns: &[usize], column_count: usize) -> CsrMatrix {
    let mut is_selected = vec![false; column_count];
    for &column in columns {
        is_selected[column] = true;
    }
    let mut row_starts = vec![0; column_count + 1];
    for &column in rows.iter().flat_map(|&row| matrix.get_row(row as usize).0) {
        row_starts[column as usize + 1] += usize::from(is_selected[column as usize]);
    }
    for column in 0..column_count {
        row_starts[column + 1] += row_starts[column];
    }
    let mut next_entries = row_starts.clone();
    let mut column_indices = vec![0; row_starts[column_count]];
    let mut values = vec![0.0; row_starts[column_count]];
    for (&row, index) in rows.iter().zip(0..) {
        let (row_columns, row_values) = matrix.get_row(row as usize);
        for (&column, &value) in row_columns.iter().zip(row_values).filter(|(column, _)| is_selected[**column as usize])
        {
            let entry = &mut next_entries[column as usize];
            column_indices[*entry] = index;
            values[*entry] = value;
            *entry += 1;
        }
    }
    CsrMatrix { row_starts, column_indices, values }
}

/// `total - part` for two sums of weights, or 0 if they differ only by rounding.
pub(super) fn subtract_weight(total: f64, part: f64) -> f64 {
    if total - part > 1e-12 * total { total - part } else { 0.0 }
}

/// The weight of each level of a categorical column in each class, with the classes varying fastest. The last of the
/// `level_count + 1` levels stands for missing values. `class_weights` are the totals over all rows.
pub(super) fn sum_level_weights(
    column: &NonzeroValues,
    level_count: usize,
    class_weights: &[f64],
    get_class_and_weight: impl Fn(usize) -> (usize, f64),
) -> Vec<f64> {
    let class_count = class_weights.len();
    let mut weights = vec![0.0; (level_count + 1) * class_count];
    let mut nonzero_weights = vec![0.0; class_count];
    for (index, value) in column.iter() {
        let (class, weight) = get_class_and_weight(index);
        let level = if value.is_nan() { level_count } else { value as usize };
        weights[level * class_count + class] += weight;
        nonzero_weights[class] += weight;
    }
    for class in 0..class_count {
        weights[class] += subtract_weight(class_weights[class], nonzero_weights[class]);
    }
    weights
}
