//! Greedy top-down induction of a tree (Breiman, Friedman, Olshen and Stone, 1984), depth first.
//!
//! At each split the larger side stays in its buffers, and the smaller side moves to others and is built first. The
//! number of live buffers is therefore logarithmic in the rows, and the call stack is independent of the tree's depth.

use super::extra_tree::entry as extra_tree;
use super::feature_sampler::FeatureSampler;
use super::node_partition::{NodeData, RankRange, SideRule};
use super::presort::presort_root;
use super::scratch_pool::{BuildScratch, with_pooled_scratch};
use super::splitter::{search_all_features, search_sampled_features};
use crate::classifiers::tree::fitted_tree::{CategoryMap, ClassTotal, FittedTree, Node, SplitRule, compute_midpoint};
use crate::classifiers::tree::index::key_matrix::KeyMatrix;
use crate::classifiers::tree::index::rank_index::RankIndex;
use crate::classifiers::tree::index::ranked_column::MISSING_RANK;
use crate::classifiers::tree::params::{Splitter, TreeParams};
use crate::classifiers::tree::split::best_split::{
    BestSplitTracker, CandidateRule, CandidateSplit, RankBranch, ThresholdSplit, ValueSplit,
};
use crate::classifiers::tree::split::build_context::{BuildContext, MIN_VALUES_PER_TASK, SearchPlan};
use crate::classifiers::tree::split::node_context::NodeContext;
use crate::classifiers::tree::split::planner::plan_search;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::view::View;
use crate::preprocessing::id_column_filter::IdColumns;
use crate::random::Stream;

/// A node with fewer rows does not check the deadline.
const MIN_ROWS_FOR_DEADLINE_CHECK: usize = 64;

/// Builds the unpruned tree of `params` on `train`. A node's random stream derives from its path from the root, so a
/// tree with a lower `max_depth` is a truncation of a deeper one.
pub(crate) fn build_tree(
    params: &TreeParams,
    splitter: Splitter,
    train: &View,
    context: &FitContext,
) -> FitResult<FittedTree> {
    let data = train.data();
    let index = RankIndex::get_or_compute(train, context)?;
    let id_columns = IdColumns::get_or_detect(train, context)?;
    let usable_columns: Vec<u32> =
        (0..data.columns().len() as u32).filter(|&column| !id_columns.contains(column as usize)).collect();
    if splitter == Splitter::Random
        && extra_tree::is_applicable(params, train)
        && let Some(matrix) = &*KeyMatrix::get_or_compute(train, context)?
    {
        return extra_tree::build_tree(params, &index, matrix, usable_columns, train, context);
    }
    let sampled_column_count =
        Some(params.max_features.resolve_count(usable_columns.len())).filter(|&count| count < usable_columns.len());
    let class_weights = params.class_weight.as_ref().map(|weight| weight.compute_class_weights(train));
    with_pooled_scratch(|scratch| {
        let mut root = scratch.free_nodes.pop().unwrap_or_default();
        let weight_unit = root.samples.load_root(train, class_weights.as_deref())?;
        let mut build = BuildContext {
            data,
            index: &index,
            params,
            splitter,
            max_depth: params.get_depth_limit(),
            fit_context: context,
            usable_columns,
            sampled_column_count,
            root_row_count: root.samples.row_count(),
            root_weight: root.samples.total_weight as f64 * weight_unit,
            weight_unit,
            plan: SearchPlan::default(),
        };
        build.plan = plan_search(&build, &root.samples);
        presort_root(&build, &mut root, &mut scratch.node)?;
        Ok(SubtreeBuilder::build_subtree(&build, scratch, root, 0, context.stream())?.into_compact())
    })
}

/// Rows that are yet to become a subtree.
struct PendingRows {
    data: Box<NodeData>,
    depth: usize,
    target: Target,
}

/// The part of the tree that some rows become.
enum Target {
    /// The node at `index`.
    Node { index: usize, stream: Stream },
    /// Several children of a multiway split. Their rows are separated by repeated bisection.
    Branches(Box<BranchRange>),
}

/// Consecutive branches of a categorical split.
struct BranchRange {
    column: u32,
    /// The ranks that take these branches, by ascending branch.
    branches: Vec<RankBranch>,
    children: Children,
}

/// The children of a split.
#[derive(Clone, Copy)]
struct Children {
    first_index: usize,
    parent_stream: Stream,
}

impl Children {
    fn get_target(self, branch: u32) -> Target {
        Target::Node {
            index: self.first_index + branch as usize,
            stream: self.parent_stream.step("branch", branch.into()),
        }
    }
}

/// A division of rows into two sides, with the target of each.
struct Bipartition {
    rule: SideRule,
    targets: [Target; 2],
}

/// A numeric split whose threshold is known only as a pair of ranks.
struct UnresolvedThreshold {
    node_index: usize,
    column: u32,
    split: ThresholdSplit,
}

/// Builds one subtree on one thread, except for the large subtrees that it forks.
struct SubtreeBuilder<'a> {
    build: &'a BuildContext<'a>,
    scratch: &'a mut BuildScratch,
    sampler: FeatureSampler,
    tree: FittedTree,
    unresolved_thresholds: Vec<UnresolvedThreshold>,
}

impl<'a> SubtreeBuilder<'a> {
    fn build_subtree(
        build: &'a BuildContext,
        scratch: &'a mut BuildScratch,
        data: Box<NodeData>,
        depth: usize,
        stream: Stream,
    ) -> FitResult<FittedTree> {
        let sampler = match build.sampled_column_count {
            Some(_) => FeatureSampler::new(build.usable_columns.clone(), build.index.columns.len()),
            None => FeatureSampler::default(),
        };
        let tree = FittedTree::new(build.params.criterion);
        let mut builder = Self { build, scratch, sampler, tree, unresolved_thresholds: Vec::new() };
        let mut stack = vec![PendingRows { data, depth, target: Target::Node { index: 0, stream } }];
        while let Some(PendingRows { mut data, mut depth, target }) = stack.pop() {
            if data.samples.row_count() >= MIN_ROWS_FOR_DEADLINE_CHECK {
                build.fit_context.check()?;
            }
            let Bipartition { rule, mut targets } = match target {
                Target::Node { index, stream } => {
                    let is_splittable = build.is_splittable(&data.samples, depth);
                    let bipartition = if is_splittable { builder.split_node(&mut data, index, stream)? } else { None };
                    let Some(bipartition) = bipartition else {
                        builder.finish_leaf(data, index);
                        continue;
                    };
                    depth += 1;
                    bipartition
                }
                Target::Branches(range) => {
                    let BuildScratch { node: node_scratch, split, partition, .. } = builder.scratch;
                    NodeContext::run_with(build, &data.samples, false, node_scratch, |node| {
                        node.gather_ranks(range.column, &mut partition.sides, &mut split.sort);
                    });
                    bisect_branches(*range, &mut partition.sides)
                }
            };
            let mut moved = builder.scratch.free_nodes.pop().unwrap_or_default();
            let is_second_moved =
                data.partition_node(build, rule, depth, &mut moved, &mut builder.scratch.partition)?;
            if !is_second_moved {
                targets.reverse();
            }
            let [kept_target, moved_target] = targets;
            let larger = PendingRows { data, depth, target: kept_target };
            let smaller = PendingRows { data: moved, depth, target: moved_target };
            builder.schedule_sides(larger, smaller, &mut stack)?;
        }
        // Resolving all thresholds in one loop overlaps the cache misses on the columns' values.
        for UnresolvedThreshold { node_index, column, split } in builder.unresolved_thresholds {
            if let Node::Split { rule: SplitRule::Threshold { threshold, .. }, .. } =
                &mut builder.tree.nodes[node_index]
            {
                *threshold = compute_threshold(split, &build.get_column(column).values);
            }
        }
        Ok(builder.tree)
    }

    #[inline]
    fn finish_leaf(&mut self, data: Box<NodeData>, node_index: usize) {
        let weight_unit = self.build.weight_unit;
        let segments = data.samples.segments.iter();
        let totals =
            segments.map(|segment| ClassTotal { class: segment.class, weight: segment.weight as f64 * weight_unit });
        self.tree.set_leaf(node_index, totals);
        self.scratch.free_nodes.push(data);
    }

    /// Searches the node at `node_index`. If it has a split that reaches `min_gain`, adds that to the tree.
    #[inline]
    fn split_node(&mut self, data: &mut NodeData, node_index: usize, stream: Stream) -> FitResult<Option<Bipartition>> {
        let build = self.build;
        let NodeData { samples, lists, unsorted_columns } = data;
        let BuildScratch { split: split_scratch, node: node_scratch, partition, varying_columns, .. } = self.scratch;
        let allows_filtering =
            samples.row_count() >= build.plan.min_rows_for_filtering && build.get_small_node_matrix(samples).is_none();
        NodeContext::run_with(build, samples, allows_filtering, node_scratch, |node| {
            let tracker = &mut BestSplitTracker::new(stream);
            match build.sampled_column_count {
                Some(count) => search_sampled_features(node, lists, &mut self.sampler, count, tracker, split_scratch)?,
                None => search_all_features(node, lists, unsorted_columns, tracker, split_scratch, varying_columns)?,
            }
            if !unsorted_columns.is_empty() && !tracker.exhausted_columns.is_empty() {
                tracker.exhausted_columns.sort_unstable();
                unsorted_columns.retain(|column| tracker.exhausted_columns.binary_search(column).is_err());
            }
            let Some(&mut CandidateSplit { column, ref mut rule, gain }) = tracker.select_best(node) else {
                return Ok(None);
            };
            let weighted_gain = gain
                .ratio
                .map_or(gain.impurity_decrease, |ratio| ratio * samples.total_weight as f64 * build.weight_unit);
            if weighted_gain < (build.params.min_gain - f64::EPSILON) * build.root_weight {
                return Ok(None);
            }

            let ranked = node.get_column(column);
            let sides = &mut partition.sides;
            let (branches, heaviest_branch) = match *rule {
                CandidateRule::Threshold(split) if build.data.columns()[column as usize].levels.is_none() => {
                    let rule = SplitRule::Threshold { threshold: f64::NAN, is_missing_high: split.is_missing_high };
                    let children =
                        Children { first_index: self.tree.set_split(node_index, column, rule), parent_stream: stream };
                    self.unresolved_thresholds.push(UnresolvedThreshold { node_index, column, split });
                    let targets = [children.get_target(0), children.get_target(1)];
                    if samples.is_unweighted() && !ranked.row_ranks.is_empty() {
                        return Ok(Some(Bipartition { rule: SideRule::Threshold { column, split }, targets }));
                    }
                    node.gather_ranks(column, sides, &mut split_scratch.sort);
                    let high_ranks = RankRange::from_split(split, true);
                    for rank_then_side in sides {
                        *rank_then_side = high_ranks.contains(*rank_then_side).into();
                    }
                    return Ok(Some(Bipartition { rule: SideRule::Precomputed, targets }));
                }
                CandidateRule::Value(split) => {
                    let ValueSplit { threshold, is_missing_high, .. } = split;
                    let rule = SplitRule::Threshold { threshold, is_missing_high };
                    let children =
                        Children { first_index: self.tree.set_split(node_index, column, rule), parent_stream: stream };
                    let targets = [children.get_target(0), children.get_target(1)];
                    if samples.is_unweighted() && !ranked.row_ranks.is_empty() {
                        return Ok(Some(Bipartition { rule: SideRule::Value { column, split }, targets }));
                    }
                    node.gather_ranks(column, sides, &mut split_scratch.sort);
                    for rank_then_side in sides {
                        *rank_then_side = split.is_high(ranked.values[*rank_then_side as usize]).into();
                    }
                    return Ok(Some(Bipartition { rule: SideRule::Precomputed, targets }));
                }
                // A column of two categories was searched as an ordered one.
                CandidateRule::Threshold(split) => {
                    let high = RankBranch { rank: split.rank_above, branch: 0 };
                    let low = RankBranch { rank: split.rank_below, branch: 1 };
                    (vec![high, low], u32::from(!split.is_missing_high))
                }
                CandidateRule::Categorical { ref mut branches, heaviest_branch } => {
                    (std::mem::take(branches), heaviest_branch)
                }
            };
            let value_branches =
                branches.iter().map(|assigned| (ranked.values[assigned.rank as usize], assigned.branch));
            let rule = SplitRule::Categorical(Box::new(CategoryMap::new(value_branches, heaviest_branch)));
            let children =
                Children { first_index: self.tree.set_split(node_index, column, rule), parent_stream: stream };
            let is_binary = branches.last().is_some_and(|last| last.branch == 1);
            if is_binary && samples.is_unweighted() && ranked.rank_bin_offset.is_some() && ranked.distinct_count() < 64
            {
                let lighter_ranks = branches
                    .iter()
                    .fold(0, |bits, assigned| bits | u64::from(assigned.branch != heaviest_branch) << assigned.rank);
                let rule = SideRule::Subset { column, lighter_ranks, is_second_lighter: heaviest_branch == 0 };
                return Ok(Some(Bipartition { rule, targets: [children.get_target(0), children.get_target(1)] }));
            }
            node.gather_ranks(column, sides, &mut split_scratch.sort);
            Ok(Some(bisect_branches(BranchRange { column, branches, children }, sides)))
        })
    }

    /// Builds the two sides of a split in parallel if both are large nodes, and otherwise pushes them on `stack`.
    #[inline]
    fn schedule_sides(
        &mut self,
        larger: PendingRows,
        smaller: PendingRows,
        stack: &mut Vec<PendingRows>,
    ) -> FitResult<()> {
        let build = self.build;
        let depth = smaller.depth;
        let row_count = smaller.data.samples.row_count();
        let column_count = build.sampled_column_count.unwrap_or(build.usable_columns.len());
        // Each fork takes at least 1/128 of the root's rows, which bounds the depth of the recursion.
        let is_parallel = 128 * row_count >= build.root_row_count
            && build.estimate_value_count(row_count, column_count) >= MIN_VALUES_PER_TASK;
        if is_parallel
            && let Target::Node { index: larger_index, stream: larger_stream } = larger.target
            && let Target::Node { index: smaller_index, stream: smaller_stream } = smaller.target
        {
            let build_smaller = |scratch: &mut BuildScratch| {
                SubtreeBuilder::build_subtree(build, scratch, smaller.data, depth, smaller_stream)
            };
            let (smaller_tree, larger_tree) = build.fit_context.join_tasks(
                || with_pooled_scratch(build_smaller),
                || SubtreeBuilder::build_subtree(build, self.scratch, larger.data, depth, larger_stream),
            );
            self.tree.replace_subtree(smaller_index, smaller_tree?);
            self.tree.replace_subtree(larger_index, larger_tree?);
        } else {
            stack.push(larger);
            stack.push(smaller);
        }
        Ok(())
    }
}

/// Makes the first half of the branches side 0 and the rest side 1, and replaces each of `ranks` by its side.
fn bisect_branches(BranchRange { column, mut branches, children }: BranchRange, ranks: &mut [u32]) -> Bipartition {
    let middle_branch = (branches[0].branch + branches[branches.len() - 1].branch).div_ceil(2);
    let second_half = branches.split_off(branches.partition_point(|assigned| assigned.branch < middle_branch));
    let max_rank = second_half.iter().map(|assigned| assigned.rank as usize).max().unwrap_or(0);
    // The last item stands for all ranks above `max_rank`.
    let mut rank_sides = vec![0u8; max_rank + 2];
    for assigned in &second_half {
        rank_sides[assigned.rank as usize] = 1;
    }
    for rank_then_side in ranks {
        *rank_then_side = rank_sides[(*rank_then_side as usize).min(rank_sides.len() - 1)].into();
    }
    let targets = [branches, second_half].map(|branches| {
        let first_branch = branches[0].branch;
        if first_branch == branches[branches.len() - 1].branch {
            children.get_target(first_branch)
        } else {
            Target::Branches(Box::new(BranchRange { column, branches, children }))
        }
    });
    Bipartition { rule: SideRule::Precomputed, targets }
}

/// The midpoint of the node's `values` on either side of `split`.
fn compute_threshold(split: ThresholdSplit, values: &[f64]) -> f64 {
    if split.rank_above == MISSING_RANK {
        return f64::INFINITY;
    }
    compute_midpoint(values[split.rank_below as usize], values[split.rank_above as usize])
}
