//! A fitted logistic regression.

use crate::classifiers::linear::coefficients::Coefficients;
use crate::classifiers::linear::design_matrix::{ROWS_PER_BATCH, visit_encoded_rows};
use crate::classifiers::linear::explanation::compute_weight_importances;
use crate::classifiers::linear::margins::LinearFunctions;
use crate::classifiers::linear::model::compute_model_bytes;
use crate::data::dataset::Dataset;
use crate::learn::additive_model::AdditiveModel;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::explanation::{Explanation, LogitFunction};
use crate::learn::learner::Model;
use crate::learn::view::View;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::numeric::sigmoid::apply_softmax;
use crate::preprocessing::encoder::{Encoder, NamedWeights};
use std::sync::Arc;

/// The logits of the classes, as linear functions of the encoded features.
pub(super) struct LogisticModel {
    pub encoder: Arc<Encoder>,
    /// The classes seen in training, ascending.
    pub seen_classes: Vec<usize>,
    /// One for each seen class. With one or two seen classes, the last has none, and its logit is 0.
    pub functions: Vec<Coefficients>,
}

impl LogisticModel {
    fn as_functions(&self) -> LinearFunctions<'_> {
        LinearFunctions { encoder: &self.encoder, coefficients: &self.functions }
    }

    /// Writes the probability of each class for the row with these `margins`.
    #[inline]
    fn convert_margins(&self, mut margins: impl Iterator<Item = f64>, scores: &mut [f64]) {
        scores.fill(f64::NEG_INFINITY);
        for &class in &self.seen_classes {
            scores[class] = margins.next().unwrap_or(0.0);
        }
        apply_softmax(scores);
    }

    /// `sign` times `function`, in the units of the data file.
    fn describe_function(&self, data: &Dataset, function: &Coefficients, sign: f64, class: usize) -> LogitFunction {
        let weights: Vec<f64> = function.weights().iter().map(|weight| sign * weight).collect();
        let bias = sign * function.compute_bias(self.encoder.origin());
        let NamedWeights { weights, bias } = self.encoder.decode_weights(data, &weights, bias);
        LogitFunction { class, reference_class: None, coefficients: weights, intercept: bias }
    }
}

impl AdditiveModel for LogisticModel {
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

impl Model for LogisticModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        let class_count = data.classes.len();
        let mut scores = vec![0.0; rows.len() * class_count];
        for (rows, scores) in rows.chunks(ROWS_PER_BATCH).zip(scores.chunks_mut(ROWS_PER_BATCH * class_count)) {
            context.check()?;
            visit_encoded_rows(&self.encoder, data, rows, |index, offsets| {
                let margins = self.functions.iter().map(|function| function.compute_margin(offsets));
                self.convert_margins(margins, &mut scores[index * class_count..][..class_count]);
            });
        }
        Ok(Predictions::from_scores(scores, class_count, ScoreKind::Probability))
    }

    fn list_used_columns(&self) -> Option<Vec<usize>> {
        Some(self.as_functions().list_weighted_columns())
    }

    fn as_additive(&self) -> Option<&dyn AdditiveModel> {
        Some(self)
    }

    fn memory(&self) -> u64 {
        compute_model_bytes(self.functions.len(), self.encoder.feature_count())
    }

    fn explain(&self, train: &View) -> Option<Explanation> {
        let data = train.data();
        if let [first, second] = self.seen_classes[..] {
            let (sign, class, reference) =
                if data.positive == Some(first) { (1.0, first, second) } else { (-1.0, second, first) };
            let function = self.describe_function(data, &self.functions[0], sign, class);
            return Some(Explanation::Logistic(vec![LogitFunction { reference_class: Some(reference), ..function }]));
        }
        let functions = self.functions.iter().zip(&self.seen_classes);
        Some(Explanation::Logistic(
            functions.map(|(function, &class)| self.describe_function(data, function, 1.0, class)).collect(),
        ))
    }

    fn compute_importances(&self, data: &Dataset) -> Option<Vec<f64>> {
        Some(compute_weight_importances(&self.encoder, data, self.functions.iter().map(Coefficients::weights)))
    }
}
