//! The majority-class baseline.

use crate::data::dataset::{Dataset, Shape};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::learner::{Abilities, Learner, Model, Needs};
use crate::learn::view::View;
use crate::metrics::predictions::{Predictions, ScoreKind};

/// Predicts the most frequent training class, with the class priors as scores. It has no hyperparameters.
#[derive(Clone, Copy, Debug, Default)]
pub struct Majority;

impl Learner for Majority {
    fn fit(&self, train: &View, _: &FitContext) -> FitResult<Box<dyn Model>> {
        Ok(Box::new(ClassPriorModel::from_view(train)))
    }

    fn abilities(&self) -> Abilities {
        Abilities { weights: true, ..Abilities::default() }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        Needs { seconds: 5e-9 * shape.row_count as f64, ..Needs::default() }
    }

    fn model_memory(&self, shape: &Shape) -> u64 {
        (size_of::<ClassPriorModel>() + 8 * shape.class_count) as u64
    }
}

/// Predicts the weighted class frequencies of the training rows for every row.
pub(crate) struct ClassPriorModel {
    priors: Vec<f64>,
}

impl ClassPriorModel {
    pub(crate) fn from_view(train: &View) -> Self {
        let class_weights = train.sum_weights_by_class();
        let total_weight: f64 = class_weights.iter().sum();
        Self { priors: class_weights.iter().map(|weight| weight / total_weight).collect() }
    }
}

impl Model for ClassPriorModel {
    fn predict(&self, _: &Dataset, rows: &[u32], _: &FitContext) -> FitResult<Predictions> {
        Ok(Predictions::from_scores(self.priors.repeat(rows.len()), self.priors.len(), ScoreKind::Probability))
    }

    fn memory(&self) -> u64 {
        (size_of::<Self>() + size_of_val(&self.priors[..])) as u64
    }

    fn list_used_columns(&self) -> Option<Vec<usize>> {
        Some(Vec::new())
    }
}
