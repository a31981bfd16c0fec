//! Samples the features of a node, and selects its split from its cumulative histogram.

use super::binned_data::{BinnedData, LANE_COUNT};
use super::gradient_sum::GradientSum;
use super::histogram::{FeatureSums, Histogram};
use super::params::GradientBoostingParams;
use super::random_split::{CategoryOrder, draw_threshold};
use super::split::{BinRule, GainEvaluator, Split};
use super::subset_search::{NodeUnits, SubsetSearch};
use super::threshold_scan::BestThreshold;
use crate::classifiers::tree::params::Splitter;
use crate::numeric::simd::vectorised;
use crate::random::Rng;

/// From this many sampled rows, a node tries all thresholds even with [`Splitter::Random`]: its gains are reliable,
/// and random thresholds would need many more rounds to locate a step.
const MIN_FULL_SCAN_ROWS: usize = 3000;

/// The state of one booster and output that outlasts a tree.
pub(super) struct SplitState {
    pub rng: Rng,
    /// One for each unordered feature, from the first tree; used by [`Splitter::Random`].
    category_orders: Vec<CategoryOrder>,
}

impl SplitState {
    pub(super) fn new(rng: Rng) -> Self {
        Self { rng, category_orders: Vec::new() }
    }
}

/// The node to split.
pub(super) struct NodeSums<'a> {
    pub histogram: &'a Histogram,
    pub evaluator: GainEvaluator,
    pub units: NodeUnits,
    pub row_count: usize,
}

pub(super) struct SplitFinder<'a> {
    binned: &'a BinnedData,
    splitter: Splitter,
    sampled_count: usize,
    /// A permutation of the features, whose first `sampled_count` are the current node's.
    permutation: Vec<usize>,
    /// For each block, a bit for each of its sampled ordered features.
    lane_masks: Vec<u8>,
    subset_search: SubsetSearch,
}

impl<'a> SplitFinder<'a> {
    pub(super) fn new(binned: &'a BinnedData, params: &GradientBoostingParams) -> Self {
        let mut finder = Self {
            binned,
            splitter: params.splitter,
            sampled_count: params.max_features.resolve_count(binned.features.len()),
            permutation: (0..binned.features.len()).collect(),
            lane_masks: vec![0; binned.blocks.len()],
            subset_search: SubsetSearch::default(),
        };
        finder.update_lane_masks();
        finder
    }

    fn samples_features(&self) -> bool {
        self.sampled_count < self.permutation.len()
    }

    fn iter_sampled_features(&self) -> impl Iterator<Item = usize> {
        self.permutation[..self.sampled_count].iter().copied()
    }

    fn update_lane_masks(&mut self) {
        self.lane_masks.fill(0);
        for &feature in &self.permutation[..self.sampled_count] {
            self.lane_masks[feature / LANE_COUNT] |=
                u8::from(feature < self.binned.ordered_count) << (feature % LANE_COUNT);
        }
    }

    /// Prepares for a tree with this `root` histogram, independently of the trees that this finder served before.
    pub(super) fn start_tree(&mut self, root: &Histogram, unit_hessian: f32, state: &mut SplitState) {
        for (index, feature) in self.permutation.iter_mut().enumerate() {
            *feature = index;
        }
        if self.splitter == Splitter::Random && state.category_orders.is_empty() {
            let order_categories = |feature| CategoryOrder::new(root.get_feature(self.binned, feature), unit_hessian);
            state.category_orders = (self.binned.ordered_count..self.permutation.len()).map(order_categories).collect();
        }
    }

    /// The candidate with the largest gain, if that is positive. A tie goes to the candidate that was tried first.
    pub(super) fn find_split(&mut self, node: &NodeSums, state: &mut SplitState) -> Option<Split> {
        if self.samples_features() {
            for index in 0..self.sampled_count {
                let other = index + state.rng.next_below(self.permutation.len() - index);
                self.permutation.swap(index, other);
            }
        }
        let mut best = if self.splitter == Splitter::Best || node.row_count >= MIN_FULL_SCAN_ROWS {
            self.scan_all_thresholds(node)
        } else {
            self.try_random_thresholds(node, &mut state.rng)
        };
        if self.binned.ordered_count < self.permutation.len() {
            for index in 0..self.sampled_count {
                if let Some(split) = self.find_subset(self.permutation[index], node, state)
                    && best.is_none_or(|best| split.gain > best.gain)
                {
                    best = Some(split);
                }
            }
        }
        best.filter(|split| split.gain > 0.0)
    }

    /// The candidate of `feature`, if that is unordered.
    #[inline]
    fn find_subset(&mut self, feature: usize, node: &NodeSums, state: &mut SplitState) -> Option<Split> {
        let unordered_index = feature.checked_sub(self.binned.ordered_count)?;
        let sums = node.histogram.get_feature(self.binned, feature);
        let evaluator = &node.evaluator;
        match self.splitter {
            Splitter::Best => self.subset_search.find_split(feature, sums, evaluator, node.units),
            Splitter::Random => {
                let (bins, sum) = state.category_orders[unordered_index].draw_subset(sums, &mut state.rng);
                (evaluator.compute_score(sum) > 0.0)
                    .then(|| evaluator.create_subset_split(feature, bins, sum, evaluator.penalty))
            }
        }
    }

    fn scan_all_thresholds(&mut self, node: &NodeSums) -> Option<Split> {
        if self.samples_features() {
            self.update_lane_masks();
        }
        let mut best = BestThreshold::NONE;
        vectorised!(simd => {
            for (block, &lane_mask) in self.binned.blocks.iter().zip(&self.lane_masks).filter(|&(_, &mask)| mask != 0) {
                best.scan_block(simd, node.histogram.get_block(block), block.features.start, lane_mask, &node.evaluator);
            }
        });
        let first_bin = best.get_last_low_bin()?;
        let sums = node.histogram.get_feature(self.binned, best.feature);
        // The following bins without rows of this node give the same split, and the threshold is midway among them.
        let is_empty = |&bin: &usize| first_bin > 0 && sums.get_bin_sum(bin) == GradientSum::default();
        let empty_count = (first_bin + 1..sums.count_bins()).take_while(is_empty).count();
        Some(create_threshold_split(best, first_bin + empty_count / 2, sums, &node.evaluator))
    }

    fn try_random_thresholds(&self, node: &NodeSums, rng: &mut Rng) -> Option<Split> {
        let evaluator = &node.evaluator;
        let mut best = BestThreshold::NONE;
        for feature in self.iter_sampled_features().filter(|&feature| feature < self.binned.ordered_count) {
            let sums = node.histogram.get_feature(self.binned, feature);
            let Some(bin) = draw_threshold(sums, evaluator, rng) else { continue };
            let low_sum = sums.get_cumulative_sum(bin);
            best.offer_threshold(evaluator.compute_score(low_sum), feature, bin, false);
            let other_sum = sums.get_cumulative_sum(0);
            if other_sum.hessian() != 0 {
                best.offer_threshold(evaluator.compute_score(low_sum - other_sum), feature, bin, true);
            }
        }
        let last_low_bin = best.get_last_low_bin()?;
        Some(create_threshold_split(
            best,
            last_low_bin,
            node.histogram.get_feature(self.binned, best.feature),
            evaluator,
        ))
    }
}

fn create_threshold_split(
    best: BestThreshold,
    last_low_bin: usize,
    sums: FeatureSums,
    evaluator: &GainEvaluator,
) -> Split {
    let other_sum = sums.get_cumulative_sum(0);
    let mut low_sum = sums.get_cumulative_sum(last_low_bin);
    let mut is_other_high = best.is_other_high;
    if other_sum == GradientSum::default() {
        // The node has no missing value, so a new one takes the heavier branch.
        is_other_high = low_sum.hessian() < evaluator.total.hessian() / 2;
    } else if is_other_high {
        low_sum -= other_sum;
    }
    Split {
        feature: best.feature,
        rule: BinRule::Threshold { last_low_bin: last_low_bin as u8, is_other_high },
        low_sum,
        gain: evaluator.compute_gain(evaluator.compute_score(low_sum), evaluator.penalty),
        penalty: evaluator.penalty,
    }
}
