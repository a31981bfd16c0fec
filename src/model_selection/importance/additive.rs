//! Predicts the edited rows of a linear model from the sums of the unchanged rows, without reading other columns.

use super::test_set::ColumnEdit;
use crate::data::dataset::Dataset;
use crate::learn::additive_model::AdditiveModel;
use crate::metrics::predictions::{Predictions, ScoreKind};

/// An updated sum is rounded differently from a recomputed one, which can break a tie between rows. Ties are rare
/// beyond this many columns, and below it recomputing is fast.
pub(super) const MIN_ADDITIVE_COLUMNS: usize = 200;

pub(super) struct AdditivePredictor<'a> {
    model: &'a dyn AdditiveModel,
    test_data: &'a Dataset,
    kind: ScoreKind,
    /// Those of the unchanged test rows, in row-major order.
    sums: Vec<f64>,
}

impl<'a> AdditivePredictor<'a> {
    pub(super) fn new(model: &'a dyn AdditiveModel, test_data: &'a Dataset, kind: ScoreKind) -> Self {
        Self { model, test_data, kind, sums: model.compute_sums(test_data, &test_data.list_rows()) }
    }

    /// The predictions for the edited rows of each of `edits` in turn.
    pub(super) fn predict_edits(&self, edits: &[ColumnEdit]) -> Predictions {
        let Self { model, test_data, .. } = self;
        let class_count = test_data.classes.len();
        let sum_count = self.sums.len() / test_data.row_count();
        let mut row_sums = vec![0.0; sum_count];
        let mut scores = Vec::new();
        for ColumnEdit { column, rows, source_rows } in edits {
            for (&row, &source_row) in rows.iter().zip(source_rows) {
                row_sums.copy_from_slice(&self.sums[row as usize * sum_count..][..sum_count]);
                model.add_terms(*column, test_data.value(row as usize, *column), -1.0, &mut row_sums);
                model.add_terms(*column, test_data.value(source_row as usize, *column), 1.0, &mut row_sums);
                let start = scores.len();
                scores.resize(start + class_count, 0.0);
                model.write_scores(&row_sums, &mut scores[start..]);
            }
        }
        Predictions::from_scores(scores, class_count, self.kind)
    }
}
