//! The best split of an unordered categorical column. Missing values form one more category.

use super::best_split::{BestSplitTracker, CandidateRule, CandidateSplit, RankBranch, SplitGain};
use super::histogram::Histogram;
use super::node_context::NodeContext;
use crate::classifiers::tree::params::CategoricalSplit;
use crate::classifiers::tree::scratch_buffer::reserve_scratch;
use crate::classifiers::tree::sort::radix_sort::SortScratch;
use std::ops::Range;

/// With more than two classes, every subset of up to this many categories is evaluated.
const MAX_EXHAUSTIVE_CATEGORIES: usize = 8;

/// With more categories, they are ordered by their fraction of each of this many of the heaviest classes.
const MAX_ORDERINGS: usize = 8;

/// With more than this many categories, [`penalize_gain`] reduces the gain of a subset.
const MAX_UNPENALIZED_CATEGORIES: usize = 8;

/// The contingency table of one column in one node: the class weights of each category, by ascending rank.
#[derive(Default)]
pub(crate) struct ContingencyTable {
    ranks: Vec<u32>,
    /// The sum of the row counts of each category.
    counts: Vec<usize>,
    /// The weight of each category and local class, in category-major order, followed by unused capacity.
    weights: Vec<i64>,
    class_count: usize,
    /// The rank at each position of the node, during [`Self::fill_from_rows`].
    position_ranks: Vec<u32>,
    /// For each rank, its category during [`Self::fill_from_rows`]; otherwise all 0.
    rank_categories: Vec<u32>,
    ordering: Vec<OrderedCategory>,
    side_weights: Vec<i64>,
}

#[derive(Clone, Copy)]
struct OrderedCategory {
    /// The fraction of the category's weight that belongs to the class by which the categories are ordered.
    class_fraction: f64,
    category: usize,
}

/// Consecutive categories in the ordering by one class.
struct OrderedSubset {
    local_class: usize,
    indices: Range<usize>,
}

/// A grouping of the categories, in a representation `T`, with its gain.
struct ScoredGrouping<T> {
    gain: SplitGain,
    grouping: T,
}

impl ContingencyTable {
    /// Fills the table from the `histogram` of the ranks of unweighted rows.
    pub(crate) fn fill_from_histogram(&mut self, histogram: Histogram) {
        self.class_count = histogram.class_count;
        self.ranks.resize(histogram.bin_count, 0);
        self.counts.resize(histogram.bin_count, 0);
        let weights = reserve_scratch(&mut self.weights, histogram.bin_count * self.class_count);
        let mut category_count = 0;
        // Every rank is written and only those with rows are kept, which avoids an unpredictable branch.
        for rank in 0..histogram.bin_count {
            let mut count = 0;
            let category_weights = &mut weights[category_count * self.class_count..][..self.class_count];
            for (local_class, weight) in category_weights.iter_mut().enumerate() {
                *weight = histogram.weights[local_class * histogram.stride + rank].into();
                count += *weight as usize;
            }
            self.ranks[category_count] = rank as u32;
            self.counts[category_count] = count;
            category_count += usize::from(count > 0);
        }
        self.ranks.truncate(category_count);
        self.counts.truncate(category_count);
    }

    /// Fills the table from the rank of `column` in each row of `node`.
    pub(crate) fn fill_from_rows(&mut self, node: &NodeContext, column: u32, scratch: &mut SortScratch) {
        node.gather_ranks(column, &mut self.position_ranks, scratch);
        let position_ranks = &self.position_ranks[..];
        self.class_count = node.class_count();
        let rank_categories = reserve_scratch(&mut self.rank_categories, node.get_column(column).values.len());
        let is_first_occurrence = |&&rank: &&u32| std::mem::replace(&mut rank_categories[rank as usize], 1) == 0;
        self.ranks.clear();
        self.ranks.extend(position_ranks.iter().filter(is_first_occurrence));
        self.ranks.sort_unstable();
        for (&rank, category) in self.ranks.iter().zip(0..) {
            rank_categories[rank as usize] = category;
        }
        self.counts.clear();
        self.counts.resize(self.ranks.len(), 0);
        reserve_scratch(&mut self.weights, self.ranks.len() * self.class_count).fill(0);
        let rows = node.samples.as_slice();
        for (local_class, positions) in node.samples.iter_class_ranges().enumerate() {
            for position in positions {
                let category = rank_categories[position_ranks[position] as usize] as usize;
                self.counts[category] += rows[position].count() as usize;
                self.weights[category * self.class_count + local_class] += node.samples.weight_at(position);
            }
        }
        for &rank in &self.ranks {
            rank_categories[rank as usize] = 0;
        }
    }

    fn get_class_weights(&self, category: usize) -> &[i64] {
        &self.weights[category * self.class_count..][..self.class_count]
    }

    /// Offers to `tracker` the best split of `column`, from which the table was filled.
    pub(crate) fn offer_best_split(&mut self, node: &NodeContext, column: u32, tracker: &mut BestSplitTracker) {
        let category_count = self.ranks.len();
        if category_count < 2 {
            return tracker.mark_exhausted(node, column);
        }
        let mut side_weights = std::mem::take(&mut self.side_weights);
        let mut ordering = std::mem::take(&mut self.ordering);
        let is_improvement = |gain| tracker.is_improvement(column, gain);
        let best = self.find_best_branches(node, is_improvement, &mut side_weights, &mut ordering);
        if let Some(ScoredGrouping { gain, grouping: mut branches }) = best {
            let branch_weights = reserve_scratch(&mut side_weights, category_count);
            branch_weights.fill(0);
            for (category, assigned) in branches.iter().enumerate() {
                branch_weights[assigned.branch as usize] += self.get_class_weights(category).iter().sum::<i64>();
            }
            let heaviest_branch =
                (0..category_count).min_by_key(|&branch| -branch_weights[branch]).unwrap_or_default() as u32;
            branches.sort_by_key(|assigned| assigned.branch);
            let rule = CandidateRule::Categorical { branches, heaviest_branch };
            tracker.offer_split(node, CandidateSplit { column, rule, gain });
        }
        self.side_weights = side_weights;
        self.ordering = ordering;
    }

    /// The branch of each category in the best split, if `is_improvement` holds for that split's gain.
    #[inline]
    fn find_best_branches(
        &self,
        node: &NodeContext,
        is_improvement: impl Fn(SplitGain) -> bool,
        side_weights: &mut Vec<i64>,
        ordering: &mut Vec<OrderedCategory>,
    ) -> Option<ScoredGrouping<Vec<RankBranch>>> {
        let category_count = self.ranks.len();
        if node.build.params.split == CategoricalSplit::Multiway {
            let ScoredGrouping { gain, grouping: branches } = self.evaluate_multiway(node, side_weights)?;
            return is_improvement(gain)
                .then(|| ScoredGrouping { gain, grouping: self.assign_branches(|category| branches[category]) });
        }
        if category_count <= 3 || (self.class_count > 2 && category_count <= MAX_EXHAUSTIVE_CATEGORIES) {
            let ScoredGrouping { gain, grouping: subset_mask } = self.search_all_subsets(node, side_weights)?;
            return is_improvement(gain).then(|| ScoredGrouping {
                gain,
                grouping: self.assign_branches(|category| subset_mask >> category & 1),
            });
        }
        let ScoredGrouping { gain, grouping: subset } = self.search_ordered_subsets(node, side_weights, ordering)?;
        let gain = penalize_gain(node, gain, category_count);
        if !is_improvement(gain) {
            return None;
        }
        self.order_by_class(subset.local_class, ordering);
        let mut branches = self.assign_branches(|_| 0);
        for member in &ordering[subset.indices] {
            branches[member.category].branch = 1;
        }
        // The first category takes branch 0, as it does in the search of all subsets.
        let first_branch = branches[0].branch;
        for assigned in &mut branches {
            assigned.branch ^= first_branch;
        }
        Some(ScoredGrouping { gain, grouping: branches })
    }

    fn assign_branches(&self, get_branch: impl Fn(usize) -> u32) -> Vec<RankBranch> {
        self.ranks
            .iter()
            .enumerate()
            .map(|(category, &rank)| RankBranch { rank, branch: get_branch(category) })
            .collect()
    }

    /// Evaluates every subset that excludes the first category, in Gray-code order. Returns the best as a bit mask.
    fn search_all_subsets(&self, node: &NodeContext, side_weights: &mut Vec<i64>) -> Option<ScoredGrouping<u32>> {
        let mut subset_mask = 0;
        let mut side_count = 0;
        let mut best = None;
        side_weights.clear();
        side_weights.resize(self.class_count, 0);
        for step in 1u32..1 << (self.ranks.len() - 1) {
            let category = step.trailing_zeros() as usize + 1;
            subset_mask ^= 1 << category;
            let sign = if subset_mask >> category & 1 == 1 { 1 } else { -1 };
            for (sum, weight) in side_weights.iter_mut().zip(self.get_class_weights(category)) {
                *sum += sign * weight;
            }
            side_count += sign * self.counts[category] as i64;
            evaluate_subset(node, side_weights, side_count as usize, subset_mask, &mut best);
        }
        best
    }

    /// Evaluates the prefixes of the categories ordered by their fraction of a class. With two classes, one of those is
    /// the best subset (Breiman, Friedman, Olshen and Stone, 1984). With more classes, or with `min_leaf` above 1, this
    /// is a heuristic, and single categories are evaluated too.
    fn search_ordered_subsets(
        &self,
        node: &NodeContext,
        side_weights: &mut Vec<i64>,
        ordering: &mut Vec<OrderedCategory>,
    ) -> Option<ScoredGrouping<OrderedSubset>> {
        let mut best = None;
        let mut search_ordering = |local_class: usize, includes_singletons: bool| {
            self.order_by_class(local_class, ordering);
            side_weights.clear();
            side_weights.resize(self.class_count, 0);
            let mut side_count = 0;
            for (index, &OrderedCategory { category, .. }) in ordering.iter().enumerate() {
                let class_weights = self.get_class_weights(category);
                add_class_weights(side_weights, class_weights);
                side_count += self.counts[category];
                let prefix = OrderedSubset { local_class, indices: 0..index + 1 };
                evaluate_subset(node, side_weights, side_count, prefix, &mut best);
                if includes_singletons {
                    let singleton = OrderedSubset { local_class, indices: index..index + 1 };
                    evaluate_subset(node, class_weights, self.counts[category], singleton, &mut best);
                }
            }
        };
        if self.class_count == 2 {
            search_ordering(0, node.build.params.min_leaf > 1);
        } else {
            let mut classes_by_weight: Vec<usize> = (0..self.class_count).collect();
            classes_by_weight.sort_by_key(|&local_class| -node.samples.segments[local_class].weight);
            for &local_class in classes_by_weight.iter().take(MAX_ORDERINGS) {
                search_ordering(local_class, local_class == classes_by_weight[0]);
            }
        }
        best
    }

    /// Sets `ordering` to the categories by ascending fraction of `local_class`.
    fn order_by_class(&self, local_class: usize, ordering: &mut Vec<OrderedCategory>) {
        let categories = self.weights.chunks_exact(self.class_count).zip(0..self.ranks.len());
        ordering.clear();
        ordering.extend(categories.map(|(weights, category)| OrderedCategory {
            class_fraction: weights[local_class] as f64 / weights.iter().sum::<i64>() as f64,
            category,
        }));
        ordering.sort_unstable_by_key(|ordered| (ordered.class_fraction.to_bits(), ordered.category));
    }

    /// Evaluates the split with one branch per category, and returns each category's branch. The categories with fewer
    /// than `min_leaf` rows form one branch together, or join the largest category if their total is below `min_leaf`.
    fn evaluate_multiway(&self, node: &NodeContext, branch_weights: &mut Vec<i64>) -> Option<ScoredGrouping<Vec<u32>>> {
        let min_leaf = node.build.params.min_leaf;
        let large_counts = self.counts.iter().filter(|&&count| count >= min_leaf);
        let large_category_count = large_counts.clone().count();
        let has_pooled_branch = self.counts.iter().filter(|&&count| count < min_leaf).sum::<usize>() >= min_leaf;
        let branch_count = large_category_count + usize::from(has_pooled_branch);
        if branch_count < 2 {
            return None;
        }
        let pooled_branch = if has_pooled_branch {
            large_category_count
        } else {
            large_counts.enumerate().max_by_key(|&(_, count)| count)?.0
        };
        let mut unused_branches = 0..;
        let assign_branch =
            |&count: &usize| if count >= min_leaf { unused_branches.next() } else { Some(pooled_branch as u32) };
        let branches: Vec<u32> = self.counts.iter().map(assign_branch).collect::<Option<_>>()?;
        branch_weights.clear();
        branch_weights.resize(branch_count * self.class_count, 0);
        for (category, &branch) in branches.iter().enumerate() {
            add_class_weights(
                &mut branch_weights[branch as usize * self.class_count..],
                self.get_class_weights(category),
            );
        }
        let by_branch = branch_weights.chunks_exact(self.class_count);
        let impurity = by_branch.clone().map(|weights| node.compute_impurity(weights.iter().copied())).sum();
        let totals = by_branch.map(|weights| weights.iter().sum());
        let gain = SplitGain::from_branch_impurity(node, impurity).with_ratio(node, totals);
        Some(ScoredGrouping { gain, grouping: branches })
    }
}

#[inline]
fn add_class_weights(sums: &mut [i64], class_weights: &[i64]) {
    for (sum, weight) in sums.iter_mut().zip(class_weights) {
        *sum += weight;
    }
}

/// Corrects the selection bias towards high-cardinality columns. Each category is free to take the side of its own
/// rows, which by chance alone removes about one row's impurity. Without this penalty, a column with many categories
/// would be selected at most small nodes even if it were independent of the class.
fn penalize_gain(node: &NodeContext, gain: SplitGain, category_count: usize) -> SplitGain {
    if category_count <= MAX_UNPENALIZED_CATEGORIES || gain.impurity_decrease == 0.0 {
        return gain;
    }
    let sample_size = (node.samples.total_weight as f64 * node.build.weight_unit).max(node.samples.total_count as f64);
    let penalty = (category_count - MAX_UNPENALIZED_CATEGORIES) as f64 * node.impurity / sample_size;
    let impurity_decrease = (gain.impurity_decrease - penalty).max(0.0);
    let ratio = gain.ratio.map(|ratio| ratio * impurity_decrease / gain.impurity_decrease);
    SplitGain { impurity_decrease, ratio, is_perfect: false }
}

/// Replaces `best` by `subset`, which has `class_weights` and `count` rows, if it satisfies `min_leaf` and is better.
#[inline]
fn evaluate_subset<T>(
    node: &NodeContext,
    class_weights: &[i64],
    count: usize,
    subset: T,
    best: &mut Option<ScoredGrouping<T>>,
) {
    if count.min(node.samples.total_count - count) >= node.build.params.min_leaf {
        let gain = SplitGain::from_side(node, class_weights);
        if best.as_ref().is_none_or(|best| gain.to_order_key() > best.gain.to_order_key()) {
            let gain = gain.with_binary_ratio(node, class_weights.iter().sum());
            *best = Some(ScoredGrouping { gain, grouping: subset });
        }
    }
}
