//! The ranks of all columns of a data set, which every fold, bootstrap sample and boosting round reuses.

use super::bin_matrix::BinMatrix;
use super::rank_matrix::RankMatrix;
use super::ranked_column::{KeyedRow, RankedColumn, to_sort_key};
use super::row_major::VALUES_PER_TASK;
use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::{Dataset, Features, Shape};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::fit_cache::CacheKey;
use crate::learn::view::View;
use crate::system::memory::allocate_zeros;
use std::sync::Arc;

/// The ranks of a data set, in the three layouts that the split finders read.
pub(crate) struct RankIndex {
    pub columns: Vec<RankedColumn>,
    pub bin_matrix: BinMatrix,
    pub rank_matrix: Option<RankMatrix>,
    /// The fraction of the feature values that a search reads: 1 unless some columns are sparse.
    pub density: f64,
    pub has_categorical_columns: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct RankIndexKey;

impl CacheKey for RankIndexKey {
    type Value = RankIndex;

    fn measure_memory(index: &RankIndex) -> u64 {
        let column_bytes: usize = index.columns.iter().map(RankedColumn::measure_memory).sum();
        let rank_matrix_bytes = index.rank_matrix.as_ref().map_or(0, |matrix| size_of_val(matrix.as_view().keys));
        (column_bytes + index.bin_matrix.bins.len() + rank_matrix_bytes) as u64
    }
}

impl RankIndex {
    /// The index of the data set of `view`, computed on first use.
    pub(crate) fn get_or_compute(view: &View, context: &FitContext) -> FitResult<Arc<Self>> {
        view.dataset_cache().get_or_compute(RankIndexKey, context, |context| Self::new(view.data(), context))
    }

    /// The approximate peak bytes of computing the index in the worst case, in which no value repeats.
    pub(crate) fn estimate_memory(shape: &Shape) -> u64 {
        // Sparse values are transposed first, and sparse columns seldom have `row_ranks`.
        let bytes_per_value = if shape.is_sparse { 28.0 } else { 22.0 };
        let sort_bytes = shape.row_count * size_of::<KeyedRow>();
        let column_bytes = 2 * shape.column_count * size_of::<RankedColumn>();
        (shape.row_count as f64 * shape.cells_per_row * bytes_per_value) as u64 + (sort_bytes + column_bytes) as u64
    }

    fn new(data: &Dataset, context: &FitContext) -> FitResult<Self> {
        let results = rank_columns(data, context, |mut ranked| {
            let bins = ranked.compute_bins();
            (ranked, bins)
        })?;
        let mut columns = Vec::with_capacity(results.len());
        let mut bin_columns = Vec::new();
        for (mut ranked, bins) in results {
            if let Some(bins) = bins {
                ranked.set_bin_offset(bin_columns.len());
                bin_columns.push(bins);
            }
            columns.push(ranked);
        }
        let bin_matrix = BinMatrix::from_columns(&bin_columns, context)?;
        let rank_matrix = RankMatrix::new(&columns, data, context)?;
        let count_values = |column: &RankedColumn| column.stored_count().max(column.row_ranks.len());
        let density =
            columns.iter().map(count_values).sum::<usize>() as f64 / (data.row_count() * columns.len()).max(1) as f64;
        Ok(Self {
            columns,
            bin_matrix,
            rank_matrix,
            density,
            has_categorical_columns: data.count_categorical_columns() > 0,
        })
    }
}

/// Ranks each column of `data` in parallel, and passes it to `convert` before the next is ranked.
pub(crate) fn rank_columns<T: Send>(
    data: &Dataset,
    context: &FitContext,
    convert: impl Fn(RankedColumn) -> T + Sync,
) -> FitResult<Vec<T>> {
    let column_count = data.columns().len();
    let sparse_columns = match data.features() {
        Features::Dense(_) => SparseColumns::default(),
        Features::Sparse(matrix) => SparseColumns::from_csr(matrix, column_count),
    };
    let rank_column = |column: usize| {
        let keyed_rows = match data.features() {
            Features::Dense(columns) => collect_nonzero_rows(&columns[column]),
            Features::Sparse(_) => sparse_columns.get_column(column).to_vec(),
        };
        convert(RankedColumn::new(keyed_rows, data, column))
    };
    let values_per_column =
        sparse_columns.column_starts.last().map_or(data.row_count(), |count| count / column_count.max(1));
    let columns_per_task = VALUES_PER_TASK.div_ceil(values_per_column + 1);
    let results = context.map(0..column_count.div_ceil(columns_per_task), |task| {
        let columns = task * columns_per_task..column_count.min((task + 1) * columns_per_task);
        Ok(columns.map(rank_column).collect::<Vec<_>>())
    })?;
    Ok(results.into_iter().flatten().collect())
}

/// The non-zero `values` of a dense column. Every value is written and only those are kept, which avoids a branch.
fn collect_nonzero_rows(values: &[f64]) -> Vec<KeyedRow> {
    let mut keyed_rows = allocate_zeros(values.len());
    let mut len = 0;
    for (&value, row) in values.iter().zip(0..) {
        keyed_rows[len] = (to_sort_key(value), row);
        len += usize::from(value != 0.0);
    }
    keyed_rows.truncate(len);
    keyed_rows
}

/// The stored values of a sparse data set as sort keys, grouped by column.
#[derive(Default)]
struct SparseColumns {
    column_starts: Vec<usize>,
    keyed_rows: Vec<KeyedRow>,
}

impl SparseColumns {
    /// Transposes `matrix` by a counting sort on the column index.
    fn from_csr(matrix: &CsrMatrix, column_count: usize) -> Self {
        let mut column_starts = vec![0; column_count + 1];
        for &column in &matrix.column_indices {
            column_starts[column as usize + 1] += 1;
        }
        for column in 0..column_count {
            column_starts[column + 1] += column_starts[column];
        }
        let mut next_indices = column_starts.clone();
        let mut keyed_rows = vec![(0, 0); matrix.values.len()];
        for row in 0..matrix.row_count() {
            let (columns, values) = matrix.get_row(row);
            for (&column, &value) in columns.iter().zip(values) {
                keyed_rows[next_indices[column as usize]] = (to_sort_key(value), row as u32);
                next_indices[column as usize] += 1;
            }
        }
        Self { column_starts, keyed_rows }
    }

    fn get_column(&self, column: usize) -> &[KeyedRow] {
        &self.keyed_rows[self.column_starts[column]..self.column_starts[column + 1]]
    }
}
