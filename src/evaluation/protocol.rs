//! The settings that determine how the folds of one data set are scored.

use crate::metrics::fold_scores::FoldScores;
use crate::metrics::label_counts::LabelCounts;
use crate::metrics::metric::Metric;
use crate::metrics::predictions::Predictions;
use crate::metrics::scorer::{Scorer, Truth};
use crate::resample::method::ResamplingMethod;

/// How the folds of one data set are scored and aggregated.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ScoringProtocol<'a> {
    /// The metrics to compute.
    pub metrics: &'a [Metric],
    /// The resampling method that produced the folds.
    pub method: ResamplingMethod,
    /// The number of classes.
    pub class_count: usize,
    /// The number of classes that have at least one row.
    pub nonempty_class_count: usize,
    /// Averages over classes cover the classes `0..scored_class_count`.
    pub scored_class_count: usize,
    /// The positive class in binary classification.
    pub positive: Option<usize>,
    /// Whether the spec sets `aggregate: pooled`.
    pub is_pooled: bool,
    /// Whether the spec sets `training_scores`.
    pub has_training_scores: bool,
    /// Whether the rows have sample weights.
    pub is_weighted: bool,
    /// The spec's `rope`.
    pub rope: Option<f64>,
}

/// The true labels and the sample weights of some rows.
pub(crate) struct LabeledRows {
    labels: Vec<u32>,
    weights: Option<Vec<f64>>,
}

impl LabeledRows {
    /// The elements at `row_indices` of a data set's `labels` and `weights`.
    pub(crate) fn select(labels: &[u32], weights: Option<&[f64]>, row_indices: &[u32]) -> Self {
        Self {
            labels: row_indices.iter().map(|&row| labels[row as usize]).collect(),
            weights: weights.map(|weights| row_indices.iter().map(|&row| weights[row as usize]).collect()),
        }
    }
}

/// The scores of a fit that succeeded.
#[derive(Clone, Debug)]
pub(crate) struct FitScores {
    /// The scores on the test rows.
    pub test: FoldScores,
    /// The scores on the training rows, if requested.
    pub training: Option<FoldScores>,
    /// The per-class counts on the test rows.
    pub label_counts: LabelCounts,
}

impl FitScores {
    /// Computes `metrics` on the test fold that `scorer` holds.
    pub(crate) fn new(scorer: &Scorer, metrics: &[Metric]) -> Self {
        Self { test: FoldScores::new(scorer, metrics), training: None, label_counts: scorer.label_counts().clone() }
    }
}

impl<'a> ScoringProtocol<'a> {
    /// The default protocol for a data set with `class_counts` rows per class.
    pub(crate) fn new(
        metrics: &'a [Metric],
        method: ResamplingMethod,
        class_counts: &[usize],
        positive: Option<usize>,
    ) -> Self {
        Self {
            metrics,
            method,
            class_count: class_counts.len(),
            nonempty_class_count: class_counts.iter().filter(|&&count| count > 0).count(),
            scored_class_count: class_counts.len(),
            positive,
            is_pooled: false,
            has_training_scores: false,
            is_weighted: false,
            rope: None,
        }
    }

    /// A scorer for `predictions`, which are for `rows`.
    pub(crate) fn create_scorer<'b>(&self, predictions: &'b Predictions, rows: &'b LabeledRows) -> Scorer<'b> {
        Scorer::new(
            predictions,
            Truth { labels: &rows.labels, weights: rows.weights.as_deref(), positive: self.positive },
        )
        .with_scored_class_count(self.scored_class_count)
    }
}
