//! One random subset of the categories of a node (Geurts, Ernst and Wehenkel, 2006). Missing values form one more
//! category.

use super::best_split::{BestSplitTracker, CandidateRule, CandidateSplit, RankBranch, SplitGain};
use super::node_context::NodeContext;
use super::random_draw::RandomDraw;
use crate::classifiers::tree::index::key_matrix::MAX_CATEGORY_RANKS;
use crate::classifiers::tree::index::ranked_column::RankedColumn;
use crate::classifiers::tree::scratch_buffer::reserve_scratch;
use crate::classifiers::tree::sort::radix_sort::SortScratch;
use crate::random::Stream;

/// A division of a node's categories that is uniform among all divisions into two subsets.
#[derive(Default)]
pub(crate) struct RandomSubset {
    /// The node's ranks in order of first occurrence. Unlike that of the ranks, this order cannot depend on test rows.
    distinct_ranks: Vec<u32>,
    /// The branch of each of `distinct_ranks`, and 0 for every other rank.
    branches: Vec<u8>,
}

impl RandomSubset {
    /// Draws the subset of `column` in the node with this `stream`, whose rows have these `ranks`.
    pub(crate) fn draw_branches(&mut self, ranks: &[u32], ranked: &RankedColumn, stream: Stream, column: u32) {
        for rank in self.distinct_ranks.drain(..) {
            self.branches[rank as usize] = 0;
        }
        let branches = reserve_scratch(&mut self.branches, ranked.values.len());
        let max_category_count = ranked.distinct_count() + usize::from(ranked.has_missing);
        // In this loop, a branch of 1 marks a rank that has occurred.
        for &rank in ranks {
            if branches[rank as usize] == 0 {
                branches[rank as usize] = 1;
                self.distinct_ranks.push(rank);
                if self.distinct_ranks.len() == max_category_count {
                    break;
                }
            }
        }
        // The first category takes branch 0, and at least one other takes branch 1.
        let distinct_ranks = &self.distinct_ranks[..];
        if distinct_ranks.len() <= MAX_CATEGORY_RANKS {
            let subset = RandomDraw::new(stream, column).compute_subset(distinct_ranks.len() as u32);
            for (index, &rank) in distinct_ranks.iter().enumerate() {
                branches[rank as usize] = (subset >> index & 1) as u8;
            }
            return;
        }
        branches[distinct_ranks[0] as usize] = 0;
        let mut rng = stream.step("subset", column.into()).to_rng();
        let mut has_second_branch = false;
        while !has_second_branch {
            for &rank in &distinct_ranks[1..] {
                branches[rank as usize] = rng.next_below(2) as u8;
                has_second_branch |= branches[rank as usize] == 1;
            }
        }
    }

    /// The distinct ranks of the node.
    pub(crate) fn ranks(&self) -> &[u32] {
        &self.distinct_ranks
    }

    #[inline]
    pub(crate) fn get_branch(&self, rank: u32) -> u8 {
        self.branches[rank as usize]
    }
}

/// The buffers of the search.
#[derive(Default)]
pub(super) struct RandomSubsetFinder {
    position_ranks: Vec<u32>,
    subset: RandomSubset,
    class_weights: Vec<i64>,
}

impl RandomSubsetFinder {
    /// Offers the random split of `column`.
    pub(super) fn search_column(
        &mut self,
        node: &NodeContext,
        column: u32,
        tracker: &mut BestSplitTracker,
        sort_scratch: &mut SortScratch,
    ) {
        node.gather_ranks(column, &mut self.position_ranks, sort_scratch);
        let position_ranks = &self.position_ranks[..];
        self.subset.draw_branches(position_ranks, node.get_column(column), tracker.stream, column);
        let subset = &self.subset;
        if subset.ranks().len() < 2 {
            return tracker.mark_exhausted(node, column);
        }

        let samples = node.samples;
        let mut side_count = 0;
        self.class_weights.clear();
        for positions in samples.iter_class_ranges() {
            let get_mask = |rank: &u32| -i64::from(subset.get_branch(*rank));
            let masks = position_ranks[positions.clone()].iter().map(get_mask);
            let rows = &samples.as_slice()[positions.clone()];
            let count: i64 = masks.clone().zip(rows).map(|(mask, row)| mask & i64::from(row.count())).sum();
            let sum_weights = |weights: &[i64]| masks.zip(weights).map(|(mask, weight)| mask & weight).sum();
            self.class_weights.push(samples.weights.get(positions).map_or(count, sum_weights));
            side_count += count as usize;
        }
        if side_count.min(samples.total_count - side_count) >= node.build.params.min_leaf {
            let side_weight = self.class_weights.iter().sum();
            let gain = SplitGain::from_side(node, &self.class_weights).with_binary_ratio(node, side_weight);
            if tracker.is_improvement(column, gain) {
                let to_branch = |&rank: &u32| RankBranch { rank, branch: subset.get_branch(rank).into() };
                let mut branches: Vec<RankBranch> = subset.ranks().iter().map(to_branch).collect();
                branches.sort_unstable_by_key(|assigned| assigned.branch);
                let heaviest_branch = u32::from(2 * side_weight > samples.total_weight);
                let rule = CandidateRule::Categorical { branches, heaviest_branch };
                tracker.offer_split(node, CandidateSplit { column, rule, gain });
            }
        }
    }
}
