//! A fitted linear SVM.

use super::coefficients::Coefficients;
use super::design_matrix::{ROWS_PER_BATCH, visit_encoded_rows};
use super::explanation::{compute_weight_importances, describe_hyperplane};
use super::margins::LinearFunctions;
use crate::data::dataset::Dataset;
use crate::learn::additive_model::AdditiveModel;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::explanation::{Explanation, Hyperplane};
use crate::learn::learner::Model;
use crate::learn::view::View;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::preprocessing::encoder::Encoder;
use std::sync::Arc;

/// A row within this distance outside the margin counts as a support vector, since the solvers are no more exact.
const MARGIN_TOLERANCE: f64 = 1e-3;

/// One-vs-rest linear decision functions over encoded features.
pub(crate) struct LinearModel {
    pub encoder: Arc<Encoder>,
    /// The classes seen in training, ascending.
    pub seen_classes: Vec<usize>,
    /// One for each seen class. With two seen classes there is only that of the first, and with one there is none.
    pub coefficients: Vec<Coefficients>,
}

/// The bytes of a model with `function_count` decision functions over `feature_count` features.
pub(crate) fn compute_model_bytes(function_count: usize, feature_count: usize) -> u64 {
    (function_count * (8 * feature_count + 64)) as u64
}

impl LinearModel {
    fn as_functions(&self) -> LinearFunctions<'_> {
        LinearFunctions { encoder: &self.encoder, coefficients: &self.coefficients }
    }

    /// Writes the decision score of each class for the row with these `margins`.
    #[inline]
    fn convert_margins(&self, margins: impl Iterator<Item = f64>, scores: &mut [f64]) {
        for (&class, margin) in self.seen_classes.iter().zip(margins) {
            scores[class] = margin;
        }
        match self.seen_classes[..] {
            [only] => scores[only] = 1.0,
            [first, second] => scores[second] = -scores[first],
            _ => {}
        }
        if self.seen_classes.len() < scores.len() {
            // Unseen classes score below every seen one, even where subtracting 1 would round to no change.
            let min_score = self.seen_classes.iter().map(|&class| scores[class]).fold(0.0, f64::min);
            for class in (0..scores.len()).filter(|class| self.seen_classes.binary_search(class).is_err()) {
                scores[class] = (min_score - 1.0).min(2.0 * min_score);
            }
        }
    }

    /// The rows of `train` on or inside the margin of `coefficients`, whose positive class is `positive_class`.
    fn find_support_rows(&self, train: &View, coefficients: &Coefficients, positive_class: usize) -> Vec<u32> {
        let mut support_rows = Vec::new();
        visit_encoded_rows(&self.encoder, train.data(), train.row_indices(), |index, offsets| {
            let label = if train.label_at(index) == positive_class { 1.0 } else { -1.0 };
            if label * coefficients.compute_margin(offsets) <= 1.0 + MARGIN_TOLERANCE {
                support_rows.push(train.row_indices()[index]);
            }
        });
        support_rows
    }
}

impl AdditiveModel for LinearModel {
    fn compute_sums(&self, data: &Dataset, rows: &[u32]) -> Vec<f64> {
        self.as_functions().compute_margins(data, rows)
    }

    fn add_terms(&self, column: usize, value: f64, sign: f64, sums: &mut [f64]) {
        self.as_functions().add_terms(column, value, sign, sums);
    }

    fn write_scores(&self, sums: &[f64], scores: &mut [f64]) {
        self.convert_margins(sums.iter().copied(), scores);
    }
}

impl Model for LinearModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        let class_count = data.classes.len();
        let mut scores = vec![0.0; rows.len() * class_count];
        for (rows, scores) in rows.chunks(ROWS_PER_BATCH).zip(scores.chunks_mut(ROWS_PER_BATCH * class_count)) {
            context.check()?;
            visit_encoded_rows(&self.encoder, data, rows, |index, offsets| {
                let margins = self.coefficients.iter().map(|function| function.compute_margin(offsets));
                self.convert_margins(margins, &mut scores[index * class_count..][..class_count]);
            });
        }
        Ok(Predictions::from_scores(scores, class_count, ScoreKind::Margin))
    }

    fn list_used_columns(&self) -> Option<Vec<usize>> {
        Some(self.as_functions().list_weighted_columns())
    }

    fn as_additive(&self) -> Option<&dyn AdditiveModel> {
        Some(self)
    }

    fn memory(&self) -> u64 {
        compute_model_bytes(self.coefficients.len(), self.encoder.feature_count())
    }

    fn explain(&self, train: &View) -> Option<Explanation> {
        let hyperplanes = self.seen_classes.iter().zip(&self.coefficients).map(|(&class, coefficients)| {
            let bias = coefficients.compute_bias(self.encoder.origin());
            Hyperplane {
                negative_class: (self.seen_classes.len() == 2).then(|| self.seen_classes[1]),
                support_rows: self.find_support_rows(train, coefficients, class),
                ..describe_hyperplane(&self.encoder, train.data(), coefficients.weights(), bias, class)
            }
        });
        Some(Explanation::Linear(hyperplanes.collect()))
    }

    fn compute_importances(&self, data: &Dataset) -> Option<Vec<f64>> {
        Some(compute_weight_importances(&self.encoder, data, self.coefficients.iter().map(Coefficients::weights)))
    }
}
