//! One data set with the rows of several edits, so that a model predicts them in one call.

use super::test_set::ColumnEdit;
use crate::data::column_values::ColumnValues;
use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::{Dataset, Features};
use crate::data::text_column::TextColumn;
use std::sync::Arc;

/// The data set from which the batches of up to `max_edit_count` edits of `test_data` are made. Dense rows occur once
/// for each edit, so that a batch replaces only the edited columns.
pub(super) fn create_template(test_data: &Dataset, max_edit_count: usize) -> Dataset {
    match test_data.features() {
        Features::Dense(_) if max_edit_count > 1 => {
            test_data.gather_unlabeled_rows(&test_data.list_rows().repeat(max_edit_count))
        }
        _ => test_data.clone(),
    }
}

/// Builds the batches of one parallel task.
pub(super) struct BatchBuilder<'a> {
    template: &'a Dataset,
    test_row_count: usize,
    data: Dataset,
    /// The dense columns of `data` that differ from those of `template`.
    edited_columns: Vec<usize>,
}

impl<'a> BatchBuilder<'a> {
    pub(super) fn new(template: &'a Dataset, test_row_count: usize) -> Self {
        Self { template, test_row_count, data: template.clone(), edited_columns: Vec::new() }
    }

    /// A data set, and its ascending rows that are the edited rows of each of `edits` in turn.
    pub(super) fn build_batch(&mut self, edits: &[ColumnEdit]) -> (&Dataset, Vec<u32>) {
        let rows = match self.template.features() {
            Features::Sparse(matrix) => {
                let edited = stack_sparse_rows(self.template, matrix, edits);
                self.data = self.template.with_unlabeled_rows(edited.row_count(), Features::Sparse(edited), Vec::new());
                self.data.list_rows()
            }
            Features::Dense(originals) => self.replace_dense_columns(originals, edits),
        };
        if self.template.has_text() {
            self.replace_text_columns(edits, &rows);
        }
        (&self.data, rows)
    }

    /// Applies each of `edits` to its own copy of the test rows, and returns the edited rows.
    fn replace_dense_columns(&mut self, originals: &[ColumnValues], edits: &[ColumnEdit]) -> Vec<u32> {
        // `features_mut` gives the features a new address if a model's cache refers to the previous batch.
        let Features::Dense(columns) = self.data.features_mut() else {
            unreachable!("`data` is a clone of the dense `template`");
        };
        for column in self.edited_columns.drain(..) {
            columns[column] = originals[column].clone();
        }
        let mut rows = Vec::new();
        for (edit, first_row) in edits.iter().zip((0..).step_by(self.test_row_count)) {
            rows.extend(edit.rows.iter().map(|row| first_row as u32 + row));
            let Some(original) = originals.get(edit.column) else { continue };
            let values = &mut columns[edit.column][first_row..];
            for (&row, &source_row) in edit.rows.iter().zip(&edit.source_rows) {
                values[row as usize] = original[source_row as usize];
            }
            self.edited_columns.push(edit.column);
        }
        rows
    }

    /// Gives `batch_rows` the texts of their edits. The texts, and so their tokens, are shared with the test set.
    fn replace_text_columns(&mut self, edits: &[ColumnEdit], batch_rows: &[u32]) {
        let select_texts = |(texts, column): (&TextColumn, usize)| {
            let mut test_rows = vec![0; self.data.row_count()];
            let sources =
                edits.iter().flat_map(|edit| if edit.column == column { &edit.source_rows } else { &edit.rows });
            for (&batch_row, &source_row) in batch_rows.iter().zip(sources) {
                test_rows[batch_row as usize] = source_row;
            }
            texts.select_rows(test_rows)
        };
        let numbered_columns = self.template.text_columns().iter().zip(self.template.columns().len()..);
        self.data.text_columns = Arc::new(numbered_columns.map(select_texts).collect());
    }
}

/// The edited rows of each of `edits` in turn. `matrix` is the features of `test_data`.
fn stack_sparse_rows(test_data: &Dataset, matrix: &CsrMatrix, edits: &[ColumnEdit]) -> CsrMatrix {
    let mut output = CsrMatrix::default();
    for edit in edits {
        let column = edit.column as u32;
        for (&row, &source_row) in edit.rows.iter().zip(&edit.source_rows) {
            let (columns, values) = matrix.get_row(row as usize);
            let start = columns.partition_point(|&other| other < column);
            let end = start + usize::from(columns.get(start) == Some(&column));
            output.extend_entries(&columns[..start], &values[..start]);
            // No row stores a value in a text column.
            let value = test_data.value(source_row as usize, edit.column);
            if value != 0.0 {
                output.push_entry(column, value);
            }
            output.extend_entries(&columns[end..], &values[end..]);
            output.finish_row();
        }
    }
    output
}
