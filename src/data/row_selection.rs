//! Unlabeled data sets that have the schema of another data set and different rows.

use super::csr_matrix::CsrMatrix;
use super::dataset::{Dataset, Features};
use super::text_column::TextColumn;
use std::sync::Arc;

impl Dataset {
    /// `row_count` rows with these values, which are not validated, for a model that was fitted on this data set.
    pub(crate) fn with_unlabeled_rows(
        &self,
        row_count: usize,
        features: Features,
        text_columns: Vec<TextColumn>,
    ) -> Self {
        Self {
            features: Arc::new(features),
            text_columns: Arc::new(text_columns),
            row_numbers: (0..row_count as u32).collect(),
            file_row_count: row_count,
            test_start: None,
            synthetic_parents: Vec::new(),
            ..self.without_labels()
        }
    }

    /// A copy of `rows`, which may be in any order and may repeat, without their labels.
    pub(crate) fn gather_unlabeled_rows(&self, rows: &[u32]) -> Self {
        let features = match self.features() {
            Features::Dense(columns) => {
                let gather_values = |values: &[f64]| rows.iter().map(|&row| values[row as usize]).collect();
                Features::from_columns(columns.iter().map(|values| gather_values(values)))
            }
            Features::Sparse(matrix) => {
                let mut output = CsrMatrix::default();
                for &row in rows {
                    let (columns, values) = matrix.get_row(row as usize);
                    output.extend_entries(columns, values);
                    output.finish_row();
                }
                Features::Sparse(output)
            }
        };
        let text_columns = self.text_columns.iter().map(|column| column.select_rows(rows.iter().copied())).collect();
        self.with_unlabeled_rows(rows.len(), features, text_columns)
    }
}
