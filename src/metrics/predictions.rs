//! A model's predicted labels and class scores.

/// The type of a model's class scores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScoreKind {
    /// Probabilities, which sum to 1 in each row.
    Probability,
    /// Decision scores: finite numbers that only rank. A higher score means a more likely class.
    Margin,
}

impl ScoreKind {
    /// Whether one row's finite `scores` are valid for this kind. Probabilities may have been rounded for printing.
    pub fn is_valid_row(self, scores: &[f64]) -> bool {
        const SUM_TOLERANCE: f64 = 0.02;
        let sums_to_one = || (scores.iter().sum::<f64>() - 1.0).abs() <= SUM_TOLERANCE;
        self == Self::Margin || (scores.iter().all(|score| (0.0..=1.0).contains(score)) && sums_to_one())
    }

    /// In binary classification, the score of the other class.
    pub fn complement_score(self, score: f64) -> f64 {
        match self {
            Self::Probability => 1.0 - score,
            Self::Margin => -score,
        }
    }
}

/// For each predicted row, a label and one score per class of the data set.
#[derive(Clone, Debug, PartialEq)]
pub struct Predictions {
    /// Each row's predicted class index.
    pub labels: Vec<u32>,
    /// A row-major matrix with `class_count` columns; empty if the model predicts only labels.
    pub scores: Vec<f64>,
    /// The number of classes.
    pub class_count: usize,
    /// The type of `scores`.
    pub kind: ScoreKind,
}

/// The index of the largest value. A tie goes to the lowest index.
pub(crate) fn argmax(values: &[f64]) -> usize {
    (1..values.len()).fold(0, |best, index| if values[index] > values[best] { index } else { best })
}

impl Predictions {
    /// Predicts the class with the highest score in each row of the row-major matrix `scores`. A tie goes to the class
    /// that appears first in the data.
    ///
    /// ```
    /// use foldwise::metrics::{Predictions, ScoreKind};
    ///
    /// let predictions = Predictions::from_scores(vec![0.5, 0.5, 0.1, 0.9], 2, ScoreKind::Probability);
    /// assert_eq!(predictions.labels, [0, 1]);
    /// ```
    pub fn from_scores(scores: Vec<f64>, class_count: usize, kind: ScoreKind) -> Self {
        let labels = scores.chunks_exact(class_count).map(|row| argmax(row) as u32).collect();
        Self { labels, scores, class_count, kind }
    }

    /// The class scores of the predicted row at `index`.
    pub fn get_row_scores(&self, index: usize) -> &[f64] {
        &self.scores[index * self.class_count..][..self.class_count]
    }
}

/// Maps the scores of some [`Predictions`] to the keys by which their rows are ranked.
///
/// The keys are the scores themselves, unless one of two probabilities was computed as 1 - p from the other. That
/// rounds distinct tiny values of p to the same number, so the derived class is ranked by -p.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RankingKeys {
    derived_class: Option<usize>,
}

impl RankingKeys {
    /// The keys of `predictions`.
    pub(crate) fn new(predictions: &Predictions) -> Self {
        let is_complement = |class: usize| {
            predictions.scores.as_chunks::<2>().0.iter().all(|scores| scores[class] == 1.0 - scores[1 - class])
        };
        let is_binary = predictions.class_count == 2 && predictions.kind == ScoreKind::Probability;
        Self { derived_class: (0..2).find(|&class| is_binary && is_complement(class) && !is_complement(1 - class)) }
    }

    /// The key of `class` in a row with these `scores`.
    #[inline]
    pub(crate) fn get_key(self, scores: &[f64], class: usize) -> f64 {
        if self.derived_class == Some(class) { -scores[1 - class] } else { scores[class] }
    }

    /// The inverse of [`Self::get_key`].
    pub(crate) fn to_score(self, key: f64, class: usize) -> f64 {
        if self.derived_class == Some(class) { 1.0 + key } else { key }
    }
}
