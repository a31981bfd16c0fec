//! The tree under construction, and the rules that its builders share.

use crate::classifiers::tree::build::feature_sampler::FeatureSampler;
use crate::classifiers::tree::fitted_tree::{ClassTotal, FittedTree, SplitRule};
use crate::classifiers::tree::index::key_matrix::KeyMatrix;
use crate::classifiers::tree::index::labeled_row::{LabeledRow, get_class};
use crate::classifiers::tree::index::rank_index::RankIndex;
use crate::classifiers::tree::params::TreeParams;
use crate::classifiers::tree::split::best_split::compute_tie_break_key;
use crate::classifiers::tree::split::gini_sums::SplitImpurity;
use crate::classifiers::tree::split::rank_draw::RankSplitter;
use crate::learn::context::FitContext;
use crate::random::Stream;

/// A node that is yet to be set.
#[derive(Clone, Copy)]
pub(super) struct NodeId {
    pub index: u32,
    pub depth: u32,
    pub stream: Stream,
}

pub(super) struct TreeState<'a> {
    pub matrix: &'a KeyMatrix,
    pub context: &'a FitContext,
    /// The number of columns that `sampler` holds.
    pub column_count: usize,
    pub sampled_count: usize,
    pub min_leaf: u32,
    /// The smallest decrease in weighted impurity that satisfies `min_gain`.
    pub min_decrease: f64,
    min_row_count: usize,
    max_depth: usize,
    pub sampler: FeatureSampler,
    pub splitter: RankSplitter<'a>,
    pub tree: FittedTree,
}

impl<'a> TreeState<'a> {
    pub(super) fn new(
        params: &TreeParams,
        index: &'a RankIndex,
        matrix: &'a KeyMatrix,
        usable_columns: Vec<u32>,
        row_count: usize,
        context: &'a FitContext,
    ) -> Self {
        Self {
            matrix,
            context,
            column_count: usable_columns.len(),
            sampled_count: params.max_features.resolve_count(usable_columns.len()),
            min_leaf: params.min_leaf.min(row_count) as u32,
            min_decrease: (params.min_gain - f64::EPSILON) * row_count as f64,
            min_row_count: params.min_split.max(params.min_leaf.saturating_mul(2)),
            max_depth: params.get_depth_limit(),
            sampler: FeatureSampler::new(usable_columns, 0),
            splitter: RankSplitter::new(&index.columns, &matrix.columns),
            tree: FittedTree::with_capacity(params.criterion, row_count),
        }
    }

    /// Whether the hyperparameters allow a split of `node`.
    #[inline(always)]
    pub(super) fn is_splittable(&self, node: NodeId, row_count: u32) -> bool {
        (row_count as usize >= self.min_row_count) & ((node.depth as usize) < self.max_depth)
    }

    /// Calls `evaluate` with a slot below `sampled_count` and a column, for each sampled column of a node, and then for
    /// one more at a time until a split satisfies `min_leaf`. Returns the slot of the best, if it reaches `min_gain`.
    #[inline(always)]
    pub(super) fn search_columns(
        &mut self,
        stream: Stream,
        row_count: u32,
        node_impurity: f64,
        mut evaluate: impl FnMut(usize, u32, &mut RankSplitter) -> SplitImpurity,
    ) -> Option<usize> {
        // A larger rank is a better split. It is 0 for none, and otherwise holds the gain above the tie-break key.
        let mut best_rank = 0u128;
        let mut best_slot = 0;
        let mut rng = stream.to_rng();
        let mut drawn_count = 0;
        while best_rank == 0 && drawn_count < self.column_count {
            let start = drawn_count;
            drawn_count = self.sampled_count.max(start + 1);
            for (slot, &column) in self.sampler.draw_columns(start..drawn_count, &mut rng).iter().enumerate() {
                let SplitImpurity { impurity, high_count } = evaluate(slot, column, &mut self.splitter);
                let gain_bits = (node_impurity - impurity).max(0.0).to_bits() + 1;
                let rank = u128::from(gain_bits) << 64 | u128::from(compute_tie_break_key(stream, column));
                let is_better = (high_count.min(row_count - high_count) >= self.min_leaf) & (rank > best_rank);
                best_rank = std::hint::select_unpredictable(is_better, rank, best_rank);
                best_slot = std::hint::select_unpredictable(is_better, slot, best_slot);
            }
        }
        self.sampler.undo_draws(drawn_count);
        (best_rank != 0 && f64::from_bits((best_rank >> 64) as u64 - 1) >= self.min_decrease).then_some(best_slot)
    }

    /// Makes `node` a split, and returns its low and its high child.
    #[inline(always)]
    pub(super) fn set_split(&mut self, node: NodeId, column: u32, rule: SplitRule) -> [NodeId; 2] {
        let first_child = self.tree.set_split(node.index as usize, column, rule) as u32;
        let to_child = |branch: u32| NodeId {
            index: first_child + branch,
            depth: node.depth + 1,
            stream: node.stream.step("branch", branch.into()),
        };
        [to_child(0), to_child(1)]
    }

    /// Makes `node` a leaf with these classes, each with its number of rows.
    #[inline(always)]
    pub(super) fn set_leaf(&mut self, node: NodeId, class_counts: impl IntoIterator<Item = (u32, u32)>) {
        let totals = class_counts.into_iter().map(|(class, count)| ClassTotal { class, weight: count.into() });
        self.tree.set_leaf(node.index as usize, totals);
    }

    /// Makes `node` the leaf of `rows`, which are grouped by class.
    pub(super) fn set_leaf_from_rows(&mut self, node: NodeId, rows: &[LabeledRow]) {
        let runs = rows.chunk_by(|&first, &second| get_class(first) == get_class(second));
        self.set_leaf(node, runs.map(|run| (get_class(run[0]), run.len() as u32)));
    }
}
