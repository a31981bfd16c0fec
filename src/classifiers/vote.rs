//! The weighted vote of several models.

use crate::learn::context::{FitError, FitResult};
use crate::metrics::predictions::{Predictions, ScoreKind};

/// Weighted sums of votes, for each row and class.
pub(crate) struct ScoreAccumulator {
    /// Row-major.
    sums: Vec<f64>,
    class_count: usize,
    /// The kind of the predictions added so far.
    kind: Option<ScoreKind>,
}

impl ScoreAccumulator {
    /// An accumulator without votes.
    pub(crate) fn new(row_count: usize, class_count: usize) -> Self {
        Self { sums: vec![0.0; row_count * class_count], class_count, kind: None }
    }

    /// Adds `weight` to `class` in the row at `row_index`.
    #[inline]
    pub(crate) fn add_vote(&mut self, row_index: usize, class: usize, weight: f64) {
        self.sums[row_index * self.class_count + class] += weight;
    }

    /// Adds `weight` times the scores of `predictions` to the rows at `row_indices`. A label without scores counts
    /// as a probability of 1. Fails if decision scores would be added to probabilities.
    pub(crate) fn add_predictions(
        &mut self,
        predictions: &Predictions,
        weight: f64,
        row_indices: impl Iterator<Item = usize>,
    ) -> FitResult<()> {
        let kind = if predictions.scores.is_empty() { ScoreKind::Probability } else { predictions.kind };
        if !predictions.labels.is_empty() && *self.kind.get_or_insert(kind) != kind {
            return Err(FitError::Other("some members gave margins and some probabilities; use `vote: hard`".into()));
        }
        if predictions.scores.is_empty() {
            for (row_index, &label) in row_indices.zip(&predictions.labels) {
                self.add_vote(row_index, label as usize, weight);
            }
        } else {
            for (row_index, scores) in row_indices.zip(predictions.scores.chunks_exact(self.class_count)) {
                for (sum, score) in self.sums[row_index * self.class_count..].iter_mut().zip(scores) {
                    *sum += weight * score;
                }
            }
        }
        Ok(())
    }

    /// The kind of the scores that were added; labels count as probabilities.
    pub(crate) fn score_kind(&self) -> ScoreKind {
        self.kind.unwrap_or(ScoreKind::Probability)
    }

    /// The sums, row-major.
    pub(crate) fn into_sums(self) -> Vec<f64> {
        self.sums
    }
}
