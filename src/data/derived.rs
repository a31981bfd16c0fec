//! Data sets that have the rows of another data set and different feature columns.

use super::column_values::ColumnValues;
use super::csr_matrix::CsrMatrix;
use super::dataset::{Dataset, Features};
use super::schema::Schema;
use std::sync::Arc;

/// The origin of one column of a derived data set.
pub(crate) enum ColumnSource {
    /// The column of the original data set with this index.
    Original(usize),
    /// New values, one for every row.
    New(ColumnValues),
}

impl Dataset {
    /// The same rows, labels and groups with other feature columns, which are not validated. The text columns
    /// remain unless `schema` has none.
    #[must_use]
    pub(crate) fn with_schema_and_features(&self, schema: Arc<Schema>, features: Arc<Features>) -> Self {
        let text_columns = if schema.text_names().is_empty() { Arc::default() } else { self.text_columns.clone() };
        Self { schema, features, text_columns, ..self.clone() }
    }

    /// The same rows with only the feature columns at `indices`. Dense columns are shared, not copied.
    ///
    /// # Panics
    ///
    /// If `indices` are not strictly ascending, or one is out of range.
    #[must_use]
    pub fn select_columns(&self, indices: &[usize]) -> Self {
        assert!(indices.is_sorted_by(|a, b| a < b), "`indices` must be strictly ascending");
        let sources = indices.iter().copied().map(ColumnSource::Original).collect();
        self.assemble_columns(Arc::new(self.schema().select_features(indices)), sources, &self.list_rows())
    }

    /// The indices of all rows.
    pub(crate) fn list_rows(&self) -> Vec<u32> {
        (0..self.row_count() as u32).collect()
    }

    /// The same rows with the columns of `schema`, whose values come from `sources`. The original columns among them
    /// must be strictly ascending. Sparse data stays sparse, and stores only the ascending `rows`.
    pub(crate) fn assemble_columns(&self, schema: Arc<Schema>, sources: Vec<ColumnSource>, rows: &[u32]) -> Self {
        let features = match self.features() {
            Features::Dense(columns) => {
                let get_values = |source| match source {
                    ColumnSource::Original(index) => columns[index].clone(),
                    ColumnSource::New(values) => values,
                };
                Features::Dense(sources.into_iter().map(get_values).collect())
            }
            Features::Sparse(matrix) => Features::Sparse(assemble_sparse(matrix, self.columns().len(), &sources, rows)),
        };
        self.with_schema_and_features(schema, Arc::new(features))
    }

    /// This data set with the values of `other`, which has the same columns, in the ascending `rows`.
    #[must_use]
    pub(crate) fn with_rows_from(&self, other: &Self, rows: &[u32]) -> Self {
        let features = match self.features() {
            _ if Arc::ptr_eq(&self.features, &other.features) => return self.clone(),
            Features::Dense(columns) => {
                let mut columns = columns.clone();
                for (column, values) in columns.iter_mut().enumerate() {
                    for row in rows.iter().map(|&row| row as usize) {
                        // A column that needs no change stays shared.
                        let value = other.value(row, column);
                        if value.to_bits() != values[row].to_bits() {
                            values[row] = value;
                        }
                    }
                }
                Features::Dense(columns)
            }
            Features::Sparse(matrix) => {
                let mut replaced_rows = rows.iter().peekable();
                Features::Sparse(CsrMatrix::from_selected_rows(matrix.row_count(), &self.list_rows(), |row, output| {
                    let is_replaced = replaced_rows.next_if_eq(&&(row as u32)).is_some();
                    push_row_entries(if is_replaced { other } else { self }, row, output);
                }))
            }
        };
        self.with_schema_and_features(self.schema.clone(), Arc::new(features))
    }

    /// The bytes of this data set that it does not share with `original`.
    pub(crate) fn measure_unshared_memory(&self, original: &Self) -> u64 {
        let value_bytes = match self.features() {
            _ if Arc::ptr_eq(&self.features, &original.features) => 0,
            Features::Sparse(matrix) => 12 * matrix.entry_count() + 8 * matrix.row_count(),
            Features::Dense(columns) => {
                columns.iter().filter(|values| !values.is_shared()).map(|values| size_of_val(&values[..])).sum()
            }
        };
        let schema_bytes =
            if Arc::ptr_eq(&self.schema, &original.schema) { 0 } else { 64 * self.schema.feature_count() };
        // The labels, groups and row numbers, and those of the unlabeled copy.
        (value_bytes + schema_bytes + 16 * self.row_count()) as u64
    }
}

/// Appends the nonzero values of one `row` of `data` to `output`.
fn push_row_entries(data: &Dataset, row: usize, output: &mut CsrMatrix) {
    match data.features() {
        Features::Dense(columns) => {
            for (values, column) in columns.iter().zip(0..).filter(|(values, _)| values[row] != 0.0) {
                output.push_entry(column, values[row]);
            }
        }
        Features::Sparse(matrix) => {
            let (columns, values) = matrix.get_row(row);
            output.extend_entries(columns, values);
        }
    }
}

fn assemble_sparse(matrix: &CsrMatrix, column_count: usize, sources: &[ColumnSource], rows: &[u32]) -> CsrMatrix {
    const DROPPED: u32 = u32::MAX;
    let mut output_columns = vec![DROPPED; column_count];
    let mut new_columns = Vec::new();
    for (source, output_column) in sources.iter().zip(0..) {
        match source {
            ColumnSource::Original(index) => output_columns[*index] = output_column,
            ColumnSource::New(values) => new_columns.push((output_column, values.as_slice())),
        }
    }
    let mut kept_entries: Vec<(u32, f64)> = Vec::new();
    CsrMatrix::from_selected_rows(matrix.row_count(), rows, |row, output| {
        let (columns, values) = matrix.get_row(row);
        kept_entries.resize(kept_entries.len().max(columns.len() + new_columns.len()), (0, 0.0));
        // Every entry is written and only some are kept, which avoids an unpredictable branch.
        let mut kept_count = 0;
        for (&column, &value) in columns.iter().zip(values) {
            let output_column = output_columns[column as usize];
            kept_entries[kept_count] = (output_column, value);
            kept_count += usize::from(output_column != DROPPED);
        }
        for &(output_column, values) in &new_columns {
            kept_entries[kept_count] = (output_column, values[row]);
            kept_count += usize::from(values[row] != 0.0);
        }
        let entries = &mut kept_entries[..kept_count];
        if !new_columns.is_empty() {
            entries.sort_by_key(|&(column, _)| column);
        }
        output.column_indices.extend(entries.iter().map(|&(column, _)| column));
        output.values.extend(entries.iter().map(|&(_, value)| value));
    })
}
