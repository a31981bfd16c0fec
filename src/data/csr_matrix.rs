//! A sparse matrix in compressed sparse row (CSR) format.

use serde::{Deserialize, Serialize};

/// A sparse matrix in compressed sparse row format. An entry that is not stored is 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CsrMatrix<T = f64> {
    /// The entries of row `r` are at `row_starts[r]..row_starts[r + 1]`.
    pub row_starts: Vec<usize>,
    /// The column of each entry.
    pub column_indices: Vec<u32>,
    /// The value of each entry.
    pub values: Vec<T>,
}

impl<T> Default for CsrMatrix<T> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<T> CsrMatrix<T> {
    /// A matrix without rows that can hold `entry_count` entries before it reallocates.
    pub(crate) fn with_capacity(entry_count: usize) -> Self {
        Self {
            row_starts: vec![0],
            column_indices: Vec::with_capacity(entry_count),
            values: Vec::with_capacity(entry_count),
        }
    }

    /// A matrix of `row_count` rows, in which `push_entries` fills each of the ascending `rows`. The others are empty.
    pub(crate) fn from_selected_rows(
        row_count: usize,
        rows: &[u32],
        mut push_entries: impl FnMut(usize, &mut Self),
    ) -> Self {
        let mut matrix = Self::default();
        matrix.row_starts.reserve_exact(row_count);
        for &row in rows {
            matrix.row_starts.resize(row as usize + 1, matrix.entry_count());
            push_entries(row as usize, &mut matrix);
        }
        matrix.row_starts.resize(row_count + 1, matrix.entry_count());
        matrix
    }

    /// The number of finished rows.
    #[inline]
    pub fn row_count(&self) -> usize {
        self.row_starts.len() - 1
    }

    /// The number of stored entries.
    #[inline]
    pub fn entry_count(&self) -> usize {
        self.column_indices.len()
    }

    /// The column indices and values of `row`.
    #[inline]
    pub fn get_row(&self, row: usize) -> (&[u32], &[T]) {
        let range = self.row_starts[row]..self.row_starts[row + 1];
        (&self.column_indices[range.clone()], &self.values[range])
    }

    /// Appends an entry to the row that [`CsrMatrix::finish_row`] will end.
    #[inline]
    pub(crate) fn push_entry(&mut self, column: u32, value: T) {
        self.column_indices.push(column);
        self.values.push(value);
    }

    /// Ends the current row, which may be empty.
    #[inline]
    pub(crate) fn finish_row(&mut self) {
        self.row_starts.push(self.column_indices.len());
    }
}

impl<T: Copy + Default> CsrMatrix<T> {
    /// The transpose of this matrix of `column_count` columns, by a counting sort.
    pub(crate) fn transpose(&self, column_count: usize) -> Self {
        // Until the entries are written, `row_starts[c + 1]` is the next free position of column `c`.
        let mut row_starts = vec![0; column_count + 2];
        for &column in &self.column_indices {
            row_starts[column as usize + 2] += 1;
        }
        for index in 2..row_starts.len() {
            row_starts[index] += row_starts[index - 1];
        }
        let mut column_indices = vec![0; self.entry_count()];
        let mut values = vec![T::default(); self.entry_count()];
        for row in 0..self.row_count() {
            let (columns, row_values) = self.get_row(row);
            for (&column, &value) in columns.iter().zip(row_values) {
                let position = &mut row_starts[column as usize + 1];
                column_indices[*position] = row as u32;
                values[*position] = value;
                *position += 1;
            }
        }
        row_starts.pop();
        Self { row_starts, column_indices, values }
    }
}

impl CsrMatrix<f64> {
    /// The element at `row` and `column`.
    pub(crate) fn get_value(&self, row: usize, column: usize) -> f64 {
        let (columns, values) = self.get_row(row);
        columns.binary_search(&(column as u32)).map_or(0.0, |entry| values[entry])
    }

    /// The nonzero values of `columns`, each of which has `row_count` values.
    pub(crate) fn from_dense_columns(columns: &[Vec<f64>], row_count: usize) -> Self {
        let mut matrix = Self::default();
        for row in 0..row_count {
            for (values, column) in columns.iter().zip(0..).filter(|(values, _)| values[row] != 0.0) {
                matrix.push_entry(column, values[row]);
            }
            matrix.finish_row();
        }
        matrix
    }

    /// [`CsrMatrix::push_entry`] for each of `columns`, with the corresponding one of `values`.
    #[inline]
    pub(crate) fn extend_entries(&mut self, columns: &[u32], values: &[f64]) {
        self.column_indices.extend_from_slice(columns);
        self.values.extend_from_slice(values);
    }

    /// Keeps the rows for which `keeps_row` is true and maps their entries, in place. An entry is removed if
    /// `map_entry` returns `None` or the value 0. `map_entry` must preserve the order of the columns.
    pub(crate) fn filter_map_entries(
        &mut self,
        keeps_row: impl Fn(usize) -> bool,
        mut map_entry: impl FnMut(u32, f64) -> Option<(u32, f64)>,
    ) {
        let mut row_starts = vec![0];
        let mut kept_count = 0;
        for row in (0..self.row_count()).filter(|&row| keeps_row(row)) {
            for entry in self.row_starts[row]..self.row_starts[row + 1] {
                if let Some((column, value)) = map_entry(self.column_indices[entry], self.values[entry])
                    && value != 0.0
                {
                    self.column_indices[kept_count] = column;
                    self.values[kept_count] = value;
                    kept_count += 1;
                }
            }
            row_starts.push(kept_count);
        }
        self.row_starts = row_starts;
        self.column_indices.truncate(kept_count);
        self.values.truncate(kept_count);
    }
}
