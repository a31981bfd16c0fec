//! Adapts linfa's algorithms, which take dense matrices, to the `Learner` and `Model` traits.

use crate::classifiers::majority::ClassPriorModel;
use crate::data::dataset::{Dataset, Shape};
use crate::error::Result;
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::learner::{Abilities, Learner, Model, Needs};
use crate::learn::view::View;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::model_selection::calibration::normalize_scores;
use crate::preprocessing::encoder::Encoder;
use crate::preprocessing::scale::Scale;
use ndarray::{Array1, Array2, Ix1};
use std::sync::Arc;

/// Rows are predicted in blocks of about this many features and scores, since sparse rows become dense here.
const VALUES_PER_BLOCK: usize = 1 << 18;

/// Finite features, and each row's class index. A row with a count above 1 is repeated.
pub(super) type TrainingTable = linfa::Dataset<f64, usize, Ix1>;

/// One of linfa's algorithms with its hyperparameters.
pub(super) trait LinfaAlgorithm: Send + Sync {
    const SCORE_KIND: ScoreKind = ScoreKind::Probability;
    const IS_DETERMINISTIC: bool = true;
    /// See [`Learner::has_log_odds`].
    const HAS_LOG_ODDS: bool = false;

    fn scale(&self) -> Scale {
        Scale::None
    }

    fn validate_dataset(&self, _data: &Dataset) -> Result<()> {
        Ok(())
    }

    fn estimate_cost(&self, size: &TableSize) -> CostEstimate;

    /// Unless the algorithm gives decision scores, the table has two or more classes and a non-constant feature.
    fn fit(&self, input: &FitInput) -> FitResult<Box<dyn LinfaModel>>;
}

/// The arguments of [`LinfaAlgorithm::fit`].
pub(super) struct FitInput<'a> {
    /// The rows of `train`, encoded by `encoder`.
    pub table: Arc<TrainingTable>,
    pub size: TableSize,
    pub train: &'a View,
    pub encoder: &'a Encoder,
    pub context: &'a FitContext,
}

/// The dimensions of a [`TrainingTable`], as floats for cost estimates.
pub(super) struct TableSize {
    pub row_count: f64,
    pub value_count: f64,
    pub class_count: f64,
    /// The rows of the two largest classes.
    pub pair_row_count: f64,
}

impl TableSize {
    fn from_shape(shape: &Shape, feature_count: usize) -> Self {
        let row_count = shape.row_count as f64;
        Self {
            row_count,
            value_count: row_count * feature_count as f64,
            class_count: shape.class_count.min(shape.row_count) as f64,
            pair_row_count: row_count * shape.largest_pair_fraction,
        }
    }

    fn from_labels(labels: &Array1<usize>, class_count: usize, feature_count: usize) -> Self {
        let mut counts = vec![0usize; class_count];
        for &label in labels {
            counts[label] += 1;
        }
        counts.retain(|&count| count > 0);
        counts.sort_unstable();
        Self {
            row_count: labels.len() as f64,
            value_count: labels.len() as f64 * feature_count as f64,
            class_count: counts.len() as f64,
            pair_row_count: counts.iter().rev().take(2).sum::<usize>() as f64,
        }
    }

    pub(super) fn feature_count(&self) -> f64 {
        self.value_count / self.row_count.max(1.0)
    }
}

pub(super) struct CostEstimate {
    pub seconds: f64,
    /// Including the table, and excluding the model.
    pub working_bytes: f64,
    pub model_bytes: f64,
}

impl CostEstimate {
    fn total_bytes(&self) -> u64 {
        (self.working_bytes + self.model_bytes) as u64
    }
}

/// A model that linfa fitted.
pub(super) trait LinfaModel: Send + Sync {
    /// Labels, and a score for each of the data set's `class_count` classes.
    fn predict(&self, features: &Array2<f64>, class_count: usize) -> Predictions;

    /// The bytes that it holds, if they can differ from [`CostEstimate::model_bytes`].
    fn measure_bytes(&self) -> Option<usize> {
        None
    }
}

pub(super) fn to_fit_error(error: impl std::fmt::Display) -> FitError {
    FitError::Other(format!("linfa failed: {error}"))
}

pub(super) struct Adapter<A>(pub A);

impl<A: LinfaAlgorithm> Learner for Adapter<A> {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let data = train.data();
        let encoder = Encoder::of(train, self.0.scale(), context)?;
        let rows = train.sample().copies();
        let labels: Array1<usize> = rows.iter().map(|&row| data.labels[row as usize] as usize).collect();
        let size = TableSize::from_labels(&labels, data.classes.len(), encoder.feature_count());
        let cost = self.0.estimate_cost(&size);
        let needed = cost.total_bytes();
        if needed > context.memory() {
            return Err(FitError::OutOfMemory { needed });
        }
        let features = encode_rows(&encoder, data, &rows);
        // With one class or only constant features, linfa's algorithms panic, fail or divide by zero.
        let is_degenerate = size.class_count < 2.0 || features.rows().into_iter().all(|row| row == features.row(0));
        if is_degenerate && A::SCORE_KIND == ScoreKind::Probability {
            return Ok(Box::new(ClassPriorModel::from_view(train)));
        }
        let table = Arc::new(TrainingTable::new(features, labels));
        let model = self.0.fit(&FitInput { table, size, train, encoder: &encoder, context })?;
        Ok(Box::new(AdaptedModel { encoder, model, kind: A::SCORE_KIND, estimated_bytes: cost.model_bytes as u64 }))
    }

    fn has_log_odds(&self) -> bool {
        A::HAS_LOG_ODDS
    }

    fn abilities(&self) -> Abilities {
        Abilities { scores: A::SCORE_KIND, weights: false, repeatable: A::IS_DETERMINISTIC, isolated: true }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let estimate_cost = |feature_count: usize| self.0.estimate_cost(&TableSize::from_shape(shape, feature_count));
        // The levels of an id column count among the encoded columns, but are never encoded.
        let min_cost = estimate_cost(shape.column_count);
        let max_cost = estimate_cost(shape.encoded_column_count + shape.column_count.min(8));
        // A bootstrap sample has 1.6 times its distinct rows, and the SVM's kernel matrix is quadratic in them.
        Needs {
            seconds: max_cost.seconds,
            min_memory: min_cost.total_bytes(),
            useful_memory: max_cost.total_bytes().saturating_mul(3),
        }
    }

    fn model_memory(&self, shape: &Shape) -> u64 {
        self.0.estimate_cost(&TableSize::from_shape(shape, shape.encoded_column_count)).model_bytes as u64
    }

    fn validate_dataset(&self, data: &Dataset) -> Result<()> {
        self.0.validate_dataset(data)
    }
}

fn encode_rows(encoder: &Encoder, data: &Dataset, rows: &[u32]) -> Array2<f64> {
    Array2::from_shape_vec((rows.len(), encoder.feature_count()), encoder.dense(data, rows))
        .expect("the encoder gives `feature_count` values for each row")
}

struct AdaptedModel {
    encoder: Arc<Encoder>,
    model: Box<dyn LinfaModel>,
    kind: ScoreKind,
    estimated_bytes: u64,
}

impl Model for AdaptedModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        let class_count = data.classes.len();
        let mut labels = Vec::with_capacity(rows.len());
        let mut scores = Vec::with_capacity(rows.len() * class_count);
        for block in rows.chunks(VALUES_PER_BLOCK.div_ceil(self.encoder.feature_count() + class_count)) {
            context.check()?;
            let predictions = self.model.predict(&encode_rows(&self.encoder, data, block), class_count);
            labels.extend(predictions.labels);
            scores.extend(predictions.scores);
        }
        Ok(Predictions { labels, scores, class_count, kind: self.kind })
    }

    fn memory(&self) -> u64 {
        self.model.measure_bytes().map_or(self.estimated_bytes, |bytes| bytes as u64)
    }
}

/// Predictions whose probabilities are the row-major `class_weights`, normalised in each row.
pub(super) fn predict_from_weights(mut class_weights: Vec<f64>, class_count: usize) -> Predictions {
    for row_weights in class_weights.chunks_exact_mut(class_count) {
        normalize_scores(row_weights);
    }
    Predictions::from_scores(class_weights, class_count, ScoreKind::Probability)
}
