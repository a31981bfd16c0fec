//! The test rows of one fit, and the cells that a permutation of one column changes.
//!
//! The text columns are numbered after the feature columns.

use crate::data::dataset::{Dataset, Features};
use crate::random::Stream;

/// The number of times that each column is permuted in each test set.
pub(crate) const PERMUTATION_COUNT: usize = 5;

/// A permutation of the test rows, which all columns share.
struct Permutation {
    /// The row from which each row takes its value.
    sources: Vec<u32>,
    /// The inverse of `sources`.
    targets: Vec<u32>,
}

/// The rows from which each of `row_count` rows takes its value in permutation `index` of the fit with `stream`.
pub(super) fn draw_source_rows(row_count: usize, stream: Stream, index: usize) -> Vec<u32> {
    let mut sources: Vec<u32> = (0..row_count as u32).collect();
    stream.step("importance", index as u64).to_rng().shuffle(&mut sources);
    sources
}

impl Permutation {
    fn from_sources(sources: Vec<u32>) -> Self {
        let mut targets = vec![0; sources.len()];
        for (&source, row) in sources.iter().zip(0..) {
            targets[source as usize] = row;
        }
        Self { sources, targets }
    }
}

/// New values for some rows of one column.
pub(super) struct ColumnEdit {
    pub column: usize,
    /// Ascending.
    pub rows: Vec<u32>,
    /// The test row whose value each of `rows` gets.
    pub source_rows: Vec<u32>,
}

pub(super) struct TestSet {
    /// Only the test rows, without labels.
    pub data: Dataset,
    /// For each feature column of sparse data, the rows that store a value. Empty for dense data.
    stored_rows: Vec<Vec<u32>>,
    permutations: [Permutation; PERMUTATION_COUNT],
}

impl TestSet {
    pub(super) fn new(data: &Dataset, test_rows: &[u32], stream: Stream) -> Self {
        let data = data.gather_unlabeled_rows(test_rows);
        let mut stored_rows = Vec::new();
        if let Features::Sparse(matrix) = data.features() {
            stored_rows.resize(data.columns().len(), Vec::new());
            for row in 0..matrix.row_count() {
                for &column in matrix.get_row(row).0 {
                    stored_rows[column as usize].push(row as u32);
                }
            }
        }
        let draw_permutation = |index| Permutation::from_sources(draw_source_rows(test_rows.len(), stream, index));
        Self { data, stored_rows, permutations: std::array::from_fn(draw_permutation) }
    }

    /// The number of feature columns and text columns.
    pub(super) fn column_count(&self) -> usize {
        self.data.columns().len() + self.data.text_columns().len()
    }

    fn has_equal_values(&self, column: usize, rows: [u32; 2]) -> bool {
        let [first, second] = match column.checked_sub(self.data.columns().len()) {
            None => rows.map(|row| self.data.value(row as usize, column).to_bits()),
            Some(index) => rows.map(|row| self.data.text_columns()[index].document_indices()[row as usize].into()),
        };
        first == second
    }

    /// Whether all rows have the same value in `column`.
    pub(super) fn is_constant(&self, column: usize) -> bool {
        let row_count = self.data.row_count();
        match self.stored_rows.get(column) {
            Some(rows) if rows.len() < row_count => rows.is_empty(),
            _ => (1..row_count as u32).all(|row| self.has_equal_values(column, [0, row])),
        }
    }

    /// An upper bound on the rows that a permutation of `column` changes.
    pub(super) fn bound_changed_rows(&self, column: usize) -> usize {
        let row_count = self.data.row_count();
        self.stored_rows.get(column).map_or(row_count, |rows| row_count.min(2 * rows.len()))
    }

    /// The cells of `column` that permutation `index` changes.
    pub(super) fn permute_column(&self, column: usize, index: usize) -> ColumnEdit {
        let Permutation { sources, targets } = &self.permutations[index];
        let mut rows = match self.stored_rows.get(column) {
            None => self.data.list_rows(),
            Some(stored_rows) => {
                let mut rows: Vec<u32> = stored_rows.iter().flat_map(|&row| [row, targets[row as usize]]).collect();
                rows.sort_unstable();
                rows.dedup();
                rows
            }
        };
        rows.retain(|&row| !self.has_equal_values(column, [row, sources[row as usize]]));
        ColumnEdit { column, source_rows: rows.iter().map(|&row| sources[row as usize]).collect(), rows }
    }

    /// An edit that gives every row the value that it has.
    pub(super) fn create_identity_edit(&self) -> ColumnEdit {
        ColumnEdit { column: 0, rows: self.data.list_rows(), source_rows: self.data.list_rows() }
    }
}
