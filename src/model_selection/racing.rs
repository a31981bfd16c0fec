//! Which candidates of a hyperparameter search are scored on which inner folds.
//!
//! Racing is successive halving with folds as the resource. It reads scores and never a clock, so it is deterministic.

use crate::metrics::predictions::Predictions;
use std::ops::Range;

/// The folds are divided among at most this many rounds, so that the saving does not depend on their number.
const MAX_ROUND_COUNT: usize = 5;

/// One in this many candidates advances to the next round.
const REDUCTION_FACTOR: usize = 3;

/// The fewest candidates that are compared on every fold.
const MIN_FINALIST_COUNT: usize = 2;

/// The number of rows with a random label that [`compute_confidence_penalty`] assumes.
const PRIOR_ROW_COUNT: f64 = 2.0;

/// Probabilities are raised to this, so that their logarithms are finite.
const MIN_PROBABILITY: f64 = 1e-15;

/// The sum over the rows of `predictions` of the expected log loss of a uniformly random label.
pub(super) fn sum_random_label_losses(predictions: &Predictions) -> f64 {
    let losses = predictions.scores.iter().map(|probability| -libm::log(probability.max(MIN_PROBABILITY)));
    losses.sum::<f64>() / predictions.class_count as f64
}

/// What a race adds to a candidate's log loss on `scored_row_count` of `total_row_count` rows, given the result of
/// [`sum_random_label_losses`] for those rows.
///
/// A few rows often include none on which a confident model is wrong, so their log loss favours overconfidence. The
/// penalty is the loss of a few more rows with random labels, and falls to 0 as all rows are scored.
pub(super) fn compute_confidence_penalty(
    random_label_loss: f64,
    scored_row_count: usize,
    total_row_count: usize,
) -> f64 {
    let mean_loss = random_label_loss / scored_row_count as f64;
    PRIOR_ROW_COUNT * mean_loss * (1.0 / scored_row_count as f64 - 1.0 / total_row_count as f64)
}

/// How a hyperparameter search spends its inner fits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SearchMethod {
    /// Every candidate is scored on every inner fold.
    #[default]
    Exhaustive,
    /// After each fifth of the inner folds, only the best third of the candidates continues, and at least two.
    Racing,
}

/// The rounds of a search.
#[derive(Clone, Copy)]
pub(super) struct SearchSchedule {
    pub method: SearchMethod,
    /// The number of candidates to select: 1, or the size of an ensemble.
    pub selected_count: usize,
}

impl SearchSchedule {
    /// The indices of the folds of each round.
    pub(super) fn list_fold_ranges(self, fold_count: usize) -> Vec<Range<usize>> {
        let round_count = if self.method == SearchMethod::Racing { fold_count.min(MAX_ROUND_COUNT) } else { 1 };
        (0..round_count).map(|round| round * fold_count / round_count..(round + 1) * fold_count / round_count).collect()
    }

    /// How many of `candidate_count` candidates advance to the next round, unless scores are tied.
    pub(super) fn count_survivors(self, candidate_count: usize) -> usize {
        candidate_count.div_ceil(REDUCTION_FACTOR).max(MIN_FINALIST_COUNT).max(self.selected_count).min(candidate_count)
    }

    /// Whether `candidate_count` candidates need no further scores, because the ensemble takes them all.
    pub(super) fn is_decided(self, candidate_count: usize) -> bool {
        self.selected_count > 1 && candidate_count <= self.selected_count
    }

    /// The number of candidates on each fold that is used, if no scores are tied and no candidate fails.
    pub(super) fn count_candidates_by_fold(self, mut candidate_count: usize, fold_count: usize) -> Vec<usize> {
        let mut counts = Vec::new();
        for folds in self.list_fold_ranges(fold_count) {
            if self.is_decided(candidate_count) {
                break;
            }
            counts.extend(folds.map(|_| candidate_count));
            candidate_count = self.count_survivors(candidate_count);
        }
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_race_keeps_a_third_after_each_fifth_of_the_folds() {
        let count = |method, selected_count, candidate_count, fold_count| {
            SearchSchedule { method, selected_count }.count_candidates_by_fold(candidate_count, fold_count)
        };
        assert_eq!(count(SearchMethod::Racing, 1, 30, 5), [30, 10, 4, 2, 2]);
        assert_eq!(count(SearchMethod::Racing, 1, 30, 10), [30, 30, 10, 10, 4, 4, 2, 2, 2, 2]);
        assert_eq!(count(SearchMethod::Racing, 1, 30, 3), [30, 10, 4]);
        assert_eq!(count(SearchMethod::Racing, 1, 1, 2), [1, 1]);
        assert_eq!(count(SearchMethod::Racing, 8, 30, 5), [30, 10]);
        assert_eq!(count(SearchMethod::Exhaustive, 8, 30, 3), [30, 30, 30]);
        assert!(count(SearchMethod::Exhaustive, 8, 8, 3).is_empty());
    }
}
