//! One-vs-one multiclass classification: the pairs of classes that each get a binary model, and their vote.

use crate::learn::view::View;
use crate::metrics::predictions::{Predictions, ScoreKind, argmax};
use std::collections::BTreeSet;

/// The classes that a model saw in training, and the pairs of them that it has a binary model for. A pair's margin
/// is positive for its first class, which is the one with the lower index.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ClassPairs {
    /// The number of classes in the data set.
    class_count: usize,
    seen_classes: Vec<usize>,
    pairs: Vec<(usize, usize)>,
}

impl ClassPairs {
    /// All pairs of the classes that have a positive weight in `train`.
    pub(crate) fn from_view(train: &View) -> Self {
        let class_weights = train.sum_weights_by_class();
        let seen_classes = (0..class_weights.len()).filter(|&class| class_weights[class] > 0.0).collect();
        Self::from_seen_classes(class_weights.len(), seen_classes)
    }

    fn from_seen_classes(class_count: usize, seen_classes: Vec<usize>) -> Self {
        let mut pairs = Vec::with_capacity(seen_classes.len() * seen_classes.len().saturating_sub(1) / 2);
        for (index, &first) in seen_classes.iter().enumerate() {
            pairs.extend(seen_classes[index + 1..].iter().map(|&second| (first, second)));
        }
        Self { class_count, seen_classes, pairs }
    }

    /// The pairs of an ensemble: those that at least one of its `members` has.
    pub(crate) fn from_union(members: &[&Self]) -> Self {
        let seen_classes: BTreeSet<usize> = members.iter().flat_map(|member| &member.seen_classes).copied().collect();
        let class_count = members.first().map_or(0, |member| member.class_count);
        let mut merged = Self::from_seen_classes(class_count, seen_classes.into_iter().collect());
        merged.pairs.retain(|&pair| members.iter().any(|member| member.find_pair(pair).is_some()));
        merged
    }

    /// The index of `pair` in [`ClassPairs::pairs`].
    pub(crate) fn find_pair(&self, pair: (usize, usize)) -> Option<usize> {
        self.pairs.binary_search(&pair).ok()
    }

    /// The classes seen in training, ascending.
    pub(crate) fn seen_classes(&self) -> &[usize] {
        &self.seen_classes
    }

    /// The pairs, ascending. There are none if only one class was seen.
    pub(crate) fn pairs(&self) -> &[(usize, usize)] {
        &self.pairs
    }

    /// An empty vote on `row_count` rows.
    pub(crate) fn start_vote(&self, row_count: usize) -> PairwiseVotes<'_> {
        let zeros = vec![0.0; self.class_count * row_count];
        PairwiseVotes { class_pairs: self, row_count, win_counts: zeros.clone(), margin_sums: zeros }
    }
}

/// Accumulates the margins of one pair at a time, so that those of all pairs are never stored.
pub(crate) struct PairwiseVotes<'a> {
    class_pairs: &'a ClassPairs,
    row_count: usize,
    /// The number of pairs that each class won in each row, class-major.
    win_counts: Vec<f64>,
    /// The sum of the margins in favour of the class, in the same layout.
    margin_sums: Vec<f64>,
}

impl PairwiseVotes<'_> {
    /// Adds the `margins`, one per row, of the pair at `pair_index`. A margin of 0 is a win for the first class.
    pub(crate) fn add_margins(&mut self, pair_index: usize, margins: &[f64]) {
        let (first, second) = self.class_pairs.pairs[pair_index];
        for (class, is_first) in [(first, true), (second, false)] {
            let range = class * self.row_count..(class + 1) * self.row_count;
            let totals = self.win_counts[range.clone()].iter_mut().zip(&mut self.margin_sums[range]);
            for ((win_count, margin_sum), &margin) in totals.zip(margins) {
                *win_count += f64::from((margin >= 0.0) == is_first);
                *margin_sum += if is_first { margin } else { -margin };
            }
        }
    }

    /// The label is the class that wins most pairs, as in LIBSVM. With two classes, the scores are the margin and its
    /// negative. With more, they are the win count plus the sum of the margins mapped into (-1/3, 1/3), as with
    /// scikit-learn's `decision_function_shape="ovr"`. A class that was not seen scores -1.
    pub(crate) fn into_predictions(self) -> Predictions {
        let ClassPairs { class_count, ref seen_classes, ref pairs } = *self.class_pairs;
        let is_binary = class_count == 2 && !pairs.is_empty();
        let mut labels = Vec::with_capacity(self.row_count);
        let mut scores = vec![-1.0; self.row_count * class_count];
        for (row, scores) in scores.chunks_exact_mut(class_count).enumerate() {
            for &class in seen_classes {
                scores[class] = self.win_counts[class * self.row_count + row] + f64::from(seen_classes.len() == 1);
            }
            labels.push(argmax(scores) as u32);
            for (class, score) in scores.iter_mut().enumerate() {
                let margin_sum = self.margin_sums[class * self.row_count + row];
                *score = if is_binary { margin_sum } else { *score + margin_sum / (3.0 * (margin_sum.abs() + 1.0)) };
            }
        }
        Predictions { labels, scores, class_count, kind: ScoreKind::Margin }
    }
}
