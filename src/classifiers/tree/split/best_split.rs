//! Candidate splits, and the selection of the best among a node's columns.

use super::node_context::NodeContext;
use crate::classifiers::tree::criterion::Criterion;
use crate::random::{Stream, Substreams};
use std::cmp::Ordering;

/// The approximate gain of an index at which no split is allowed.
pub(crate) const NO_SPLIT: f32 = f32::NEG_INFINITY;

/// A threshold between two adjacent values of a node. The *high* side holds the ranks from 1 to `rank_above`.
#[derive(Clone, Copy)]
pub(crate) struct ThresholdSplit {
    /// The rank of the value just above the threshold; `MISSING_RANK` if missing values are split from all others.
    pub rank_above: u32,
    /// The rank of the node's value just below the threshold.
    pub rank_below: u32,
    /// Whether missing values take the high side. If the node has none, they take the heavier side.
    pub is_missing_high: bool,
    /// The fixed-point weight of the high side.
    pub high_weight: i64,
}

/// A threshold that need not lie halfway between two values. The *high* side holds the values above it.
#[derive(Clone, Copy)]
pub(crate) struct ValueSplit {
    /// Infinity if missing values are split from all others.
    pub threshold: f64,
    /// Whether missing values take the high side. If the node has none, they take the heavier side.
    pub is_missing_high: bool,
    /// The fixed-point weight of the high side.
    pub high_weight: i64,
}

impl ValueSplit {
    #[inline(always)]
    pub(crate) fn is_high(self, value: f64) -> bool {
        (value > self.threshold) | (value.is_nan() & self.is_missing_high)
    }
}

/// The branch that the category with this rank takes.
#[derive(Clone, Copy)]
pub(crate) struct RankBranch {
    pub rank: u32,
    pub branch: u32,
}

/// How a candidate split assigns ranks to branches.
pub(crate) enum CandidateRule {
    Threshold(ThresholdSplit),
    Value(ValueSplit),
    Categorical {
        /// Each rank that occurs in the node, by ascending branch.
        branches: Vec<RankBranch>,
        /// The branch with the largest weight; of several, the first.
        heaviest_branch: u32,
    },
}

/// The exact quality of a split.
#[derive(Clone, Copy)]
pub(crate) struct SplitGain {
    /// The decrease in [`Criterion::compute_impurity`].
    pub impurity_decrease: f64,
    /// The gain ratio, if that is the criterion. A threshold split gets it only once it has at least average gain.
    pub ratio: Option<f64>,
    /// Whether every branch is pure. No other split is better.
    pub is_perfect: bool,
}

impl SplitGain {
    /// The gain of a binary split, one side of which has these `class_weights`.
    #[inline]
    pub(crate) fn from_side(node: &NodeContext, class_weights: &[i64]) -> Self {
        let other_side =
            node.samples.segments.iter().zip(class_weights).map(|(segment, weight)| segment.weight - weight);
        let impurity = node.compute_impurity(class_weights.iter().copied()) + node.compute_impurity(other_side);
        Self::from_branch_impurity(node, impurity)
    }

    /// The gain of a split whose branches' weighted impurities sum to `impurity`.
    #[inline]
    pub(crate) fn from_branch_impurity(node: &NodeContext, impurity: f64) -> Self {
        Self { impurity_decrease: (node.impurity - impurity).max(0.0), ratio: None, is_perfect: impurity == 0.0 }
    }

    /// Adds the gain ratio for these fixed-point `branch_weights`, if that is the criterion.
    #[inline]
    pub(crate) fn with_ratio(self, node: &NodeContext, branch_weights: impl Iterator<Item = i64>) -> Self {
        let criterion = node.build.params.criterion;
        let real_weights = branch_weights.map(|weight| weight as f64 * node.build.weight_unit);
        let ratio =
            (criterion == Criterion::GainRatio).then(|| criterion.compute_gain(self.impurity_decrease, real_weights));
        Self { ratio, ..self }
    }

    /// [`Self::with_ratio`] for a binary split, one side of which has `side_weight`.
    #[inline]
    pub(crate) fn with_binary_ratio(self, node: &NodeContext, side_weight: i64) -> Self {
        self.with_ratio(node, [side_weight, node.samples.total_weight - side_weight].into_iter())
    }

    /// A key that is larger for a better split.
    #[inline]
    pub(crate) fn to_order_key(self) -> (bool, f64) {
        (self.is_perfect, self.impurity_decrease)
    }
}

pub(crate) struct CandidateSplit {
    pub column: u32,
    pub rule: CandidateRule,
    pub gain: SplitGain,
}

/// Of two columns with equally good splits in the node with this `stream`, the one with the larger key is selected.
#[inline]
pub(crate) fn compute_tie_break_key(stream: Stream, column: u32) -> u64 {
    derive_tie_break_streams(stream).get(column.into()).to_seed()
}

/// The streams, by column, whose seeds are the keys of [`compute_tie_break_key`].
#[inline]
pub(crate) fn derive_tie_break_streams(stream: Stream) -> Substreams {
    stream.derive_substreams("tie")
}

/// The best split found so far at one node. The result does not depend on the order in which splits are offered.
pub(crate) struct BestSplitTracker {
    /// The node's random stream, which breaks ties between columns. Always preferring the first column would make
    /// bagged trees more correlated, and their ensemble less accurate.
    pub stream: Stream,
    best_split: Option<CandidateSplit>,
    /// Under gain ratio, the best split of every column. The selection among them needs their mean gain.
    ratio_candidates: Vec<CandidateSplit>,
    /// The approximate gain at or below which a threshold cannot be the best.
    gain_cutoff: f32,
    /// The columns that have no allowed split in this node, and therefore none in its descendants.
    pub exhausted_columns: Vec<u32>,
}

impl BestSplitTracker {
    pub(crate) fn new(stream: Stream) -> Self {
        Self {
            stream,
            best_split: None,
            ratio_candidates: Vec::new(),
            gain_cutoff: NO_SPLIT,
            exhausted_columns: Vec::new(),
        }
    }

    #[inline]
    fn wins_tie(&self, column: u32, other_column: u32) -> bool {
        compute_tie_break_key(self.stream, column) > compute_tie_break_key(self.stream, other_column)
    }

    #[inline]
    pub(crate) fn gain_cutoff(&self) -> f32 {
        self.gain_cutoff
    }

    /// Records that some column has a split whose [cutoff](NodeContext::compute_gain_cutoff) is `gain_cutoff`.
    #[inline]
    pub(crate) fn raise_gain_cutoff(&mut self, gain_cutoff: f32) {
        self.gain_cutoff = self.gain_cutoff.max(gain_cutoff);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.best_split.is_none() && self.ratio_candidates.is_empty()
    }

    /// Whether any split of `column` could replace the best split.
    #[inline]
    pub(crate) fn can_improve(&self, column: u32) -> bool {
        self.best_split.as_ref().is_none_or(|best| !best.gain.is_perfect || self.wins_tie(column, best.column))
    }

    /// Whether a split of `column` with this `gain` would replace the best split.
    #[inline]
    pub(crate) fn is_improvement(&self, column: u32, gain: SplitGain) -> bool {
        self.best_split.as_ref().is_none_or(|best| {
            let key = gain.to_order_key();
            let best_key = best.gain.to_order_key();
            key > best_key || (key == best_key && self.wins_tie(column, best.column))
        })
    }

    /// Offers the best split of one column.
    #[inline]
    pub(crate) fn offer_split(&mut self, node: &NodeContext, split: CandidateSplit) {
        if node.build.params.criterion == Criterion::GainRatio {
            self.ratio_candidates.push(split);
        } else if self.is_improvement(split.column, split.gain) {
            self.raise_gain_cutoff(node.compute_gain_cutoff(split.gain.impurity_decrease * node.quantization_scale));
            self.best_split = Some(split);
        }
    }

    /// Records that `column` has no allowed split, if descendants would otherwise search it again.
    #[inline]
    pub(crate) fn mark_exhausted(&mut self, node: &NodeContext, column: u32) {
        if node.build.sampled_column_count.is_none() && node.small_node_matrix.is_none() {
            self.exhausted_columns.push(column);
        }
    }

    /// Adds the results of `other`, which searched other columns of the same node.
    pub(crate) fn merge_tracker(&mut self, node: &NodeContext, other: Self) {
        for split in other.best_split.into_iter().chain(other.ratio_candidates) {
            self.offer_split(node, split);
        }
        self.exhausted_columns.extend(other.exhausted_columns);
    }

    /// The best of all offered splits.
    #[inline]
    pub(crate) fn select_best(&mut self, node: &NodeContext) -> Option<&mut CandidateSplit> {
        if !self.ratio_candidates.is_empty() {
            self.best_split = self.select_by_ratio(node);
        }
        self.best_split.as_mut()
    }

    /// C4.5's rule (Quinlan, 1993): the highest gain ratio among the splits of at least average gain. Without that
    /// condition, an uninformative split that separates a few rows would have a high ratio.
    fn select_by_ratio(&mut self, node: &NodeContext) -> Option<CandidateSplit> {
        let mut splits = std::mem::take(&mut self.ratio_candidates);
        splits.sort_unstable_by_key(|split| split.column);
        let mean = splits.iter().map(|split| split.gain.impurity_decrease).sum::<f64>() / splits.len() as f64;
        let eligible = splits.into_iter().filter(|split| split.gain.impurity_decrease >= mean * (1.0 - 1e-9));
        let with_ratios = eligible.map(|split| match split.rule {
            CandidateRule::Threshold(ThresholdSplit { high_weight, .. })
            | CandidateRule::Value(ValueSplit { high_weight, .. }) => {
                CandidateSplit { gain: split.gain.with_binary_ratio(node, high_weight), ..split }
            }
            CandidateRule::Categorical { .. } => split,
        });
        with_ratios.max_by(|left, right| {
            let by_ratio = left.gain.ratio.partial_cmp(&right.gain.ratio).unwrap_or(Ordering::Equal);
            by_ratio.then_with(|| {
                compute_tie_break_key(self.stream, left.column).cmp(&compute_tie_break_key(self.stream, right.column))
            })
        })
    }
}
