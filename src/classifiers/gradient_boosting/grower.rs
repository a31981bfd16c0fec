//! Grows one regression tree, always splitting the leaf with the largest gain.

use super::bin_mapper::ROWS_PER_WORD;
use super::binned_data::BinnedData;
use super::gradient_sum::GradientSum;
use super::histogram::{Histogram, NodeRows};
use super::model::RegressionTree;
use super::params::GradientBoostingParams;
use super::partition::Partition;
use super::row_sampler::SampleTotal;
use super::split::{GainEvaluator, Split};
use super::split_finder::{NodeSums, SplitFinder, SplitState};
use super::subset_search::NodeUnits;
use crate::classifiers::tree::fitted_tree::Node;
use crate::learn::context::FitContext;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The minimum Hessian of a leaf, relative to the mean weight of a row; LightGBM's default.
const MIN_LEAF_HESSIAN: f64 = 1e-3;

/// The largest magnitude of a leaf value. A Newton step from a tiny Hessian overshoots, and the scores then diverge.
const MAX_LEAF_VALUE: f64 = 3.0;

/// The largest L2 penalty in integer units, for which products of two Hessians still fit in single precision.
const MAX_PENALTY: f64 = 1e15;

struct GrowingNode {
    /// Its index in the [`Partition`] while it is a leaf.
    leaf: u16,
    /// The number of its sampled rows.
    row_count: usize,
    sum: GradientSum,
    depth: usize,
    /// The L2 penalty on its value.
    penalty: f32,
    split: Option<Split>,
    /// Kept while it may be split, if memory allows.
    histogram: Option<Histogram>,
}

/// Grows trees on one training sample, and keeps its buffers between them.
pub(super) struct Grower<'a> {
    binned: &'a BinnedData,
    params: &'a GradientBoostingParams,
    /// The L2 penalty, relative to the mean weight of a row.
    l2: f64,
    /// The factor that converted the current tree's derivatives to integers.
    scale: f64,
    /// The gradient and Hessian of each sampled row.
    row_sums: Vec<GradientSum>,
    partition: Partition,
    finder: SplitFinder<'a>,
    nodes: Vec<GrowingNode>,
    /// The bits of the gain and the index of each leaf that has a split. A tie goes to the lowest index.
    queue: BinaryHeap<(u32, Reverse<usize>)>,
    free_histograms: Vec<Histogram>,
    /// The number of further histograms that leaves may keep. A leaf without one costs time, and changes no result.
    histogram_capacity: usize,
}

impl<'a> Grower<'a> {
    pub(super) fn new(binned: &'a BinnedData, params: &'a GradientBoostingParams, mean_weight: f64) -> Self {
        Self {
            binned,
            params,
            l2: params.l2 / mean_weight,
            scale: 1.0,
            row_sums: vec![GradientSum::default(); binned.row_count.next_multiple_of(ROWS_PER_WORD)],
            partition: Partition::new(binned.row_count, params.max_leaves),
            finder: SplitFinder::new(binned, params),
            nodes: Vec::new(),
            queue: BinaryHeap::new(),
            free_histograms: Vec::new(),
            histogram_capacity: 0,
        }
    }

    /// Lets the leaves keep at most `count` histograms, and frees any others. It is called between trees.
    pub(super) fn limit_kept_histograms(&mut self, count: usize) {
        self.histogram_capacity = count;
        self.free_histograms.truncate(count.saturating_add(2));
    }

    /// The bit set of the sampled rows and the sum of each row, which the caller fills before each tree.
    pub(super) fn get_row_buffers(&mut self) -> (&mut [u64], &mut [GradientSum]) {
        (&mut self.partition.sampled_words, &mut self.row_sums)
    }

    /// Fits a tree to the sampled rows, and adds its value for every row to `scores`.
    pub(super) fn grow_tree(
        &mut self,
        total: SampleTotal,
        scores: &mut [f32],
        state: &mut SplitState,
        context: &FitContext,
    ) -> RegressionTree {
        self.scale = total.scale;
        let mut histogram = self.allocate_histogram();
        let indices = self.partition.reset_to_root();
        histogram.build(self.binned, NodeRows { indices, row_sums: &self.row_sums, total: total.sum }, None, context);
        self.nodes.push(GrowingNode {
            leaf: 0,
            row_count: indices.len(),
            sum: total.sum,
            depth: 0,
            penalty: self.compute_penalty(),
            split: None,
            histogram: None,
        });
        self.finder.start_tree(&histogram, total.scale as f32, state);
        self.evaluate_leaf(0, histogram, state);

        let mut split_order = Vec::new();
        while let Some((_, Reverse(node))) = self.queue.pop() {
            let histogram = self.nodes[node].histogram.take().inspect(|_| self.histogram_capacity += 1);
            if split_order.len() + 1 < self.params.max_leaves {
                split_order.push(node);
                self.add_children(node, split_order.len() as u16);
            } else {
                self.nodes[node].split = None;
            }
            if split_order.len() + 1 < self.params.max_leaves {
                self.evaluate_children(histogram, state, context);
            } else {
                self.free_histograms.extend(histogram);
            }
        }
        self.finish_tree(&split_order, scores)
    }

    fn compute_penalty(&self) -> f32 {
        (self.l2 * self.scale).min(MAX_PENALTY) as f32
    }

    fn can_split(&self, node: usize) -> bool {
        let node = &self.nodes[node];
        node.row_count / 2 >= self.params.min_leaf && self.params.max_depth.is_none_or(|limit| node.depth < limit)
    }

    fn allocate_histogram(&mut self) -> Histogram {
        self.free_histograms.pop().unwrap_or_else(|| Histogram::new(self.binned))
    }

    /// Partitions the rows of the node at `index` by its split, and appends its two children.
    fn add_children(&mut self, index: usize, new_leaf: u16) {
        let GrowingNode { leaf, row_count, sum, depth, split, .. } = self.nodes[index];
        let split = split.expect("a queued leaf has a split");
        let high_count = self.partition.split_leaf(leaf, new_leaf, &self.binned.features[split.feature], split.rule);
        let create_child = |leaf, row_count, sum| GrowingNode {
            leaf,
            row_count,
            sum,
            depth: depth + 1,
            penalty: split.penalty,
            split: None,
            histogram: None,
        };
        self.nodes.push(create_child(leaf, row_count - high_count, split.low_sum));
        self.nodes.push(create_child(new_leaf, high_count, sum - split.low_sum));
    }

    /// Finds the splits of the last two nodes. The larger one's histogram is the `parent`'s less the smaller one's.
    fn evaluate_children(&mut self, mut parent: Option<Histogram>, state: &mut SplitState, context: &FitContext) {
        let first_child = self.nodes.len() - 2;
        let smaller = usize::from(self.nodes[first_child + 1].row_count < self.nodes[first_child].row_count);
        let larger = 1 - smaller;
        if !self.can_split(first_child + larger) {
            self.free_histograms.extend(parent);
            return;
        }
        let histogram = self.build_branch_histogram(smaller, parent.as_mut(), context);
        self.evaluate_leaf(first_child + smaller, histogram, state);
        let histogram = parent.unwrap_or_else(|| self.build_branch_histogram(larger, None, context));
        self.evaluate_leaf(first_child + larger, histogram, state);
    }

    /// The histogram of one branch of the last split, which is also subtracted from `parent`.
    fn build_branch_histogram(
        &mut self,
        branch: usize,
        parent: Option<&mut Histogram>,
        context: &FitContext,
    ) -> Histogram {
        let mut histogram = self.allocate_histogram();
        let total = self.nodes[self.nodes.len() - 2 + branch].sum;
        let indices = self.partition.list_branch_rows(branch);
        histogram.build(self.binned, NodeRows { indices, row_sums: &self.row_sums, total }, parent, context);
        histogram
    }

    /// Finds the split of the leaf at `index`, and queues it.
    fn evaluate_leaf(&mut self, index: usize, histogram: Histogram, state: &mut SplitState) {
        let GrowingNode { row_count, sum, .. } = self.nodes[index];
        let row_hessian = f64::from(sum.hessian()) / row_count as f64;
        let min_hessian = ((self.params.min_leaf as f64 - 0.5) * row_hessian).max(MIN_LEAF_HESSIAN * self.scale);
        if self.can_split(index) && 2.0 * min_hessian < f64::from(sum.hessian()) {
            let node = NodeSums {
                histogram: &histogram,
                evaluator: GainEvaluator::new(sum, self.compute_penalty(), min_hessian as i32 + 1),
                units: NodeUnits { unit_hessian: self.scale as f32, row_hessian: row_hessian as f32 },
                row_count,
            };
            if let Some(split) = self.finder.find_split(&node, state) {
                self.queue.push((split.gain.to_bits(), Reverse(index)));
                self.nodes[index].split = Some(split);
                if self.histogram_capacity > 0 {
                    self.histogram_capacity -= 1;
                    self.nodes[index].histogram = Some(histogram);
                    return;
                }
            }
        }
        self.free_histograms.push(histogram);
    }

    /// Converts the nodes, which were split in `split_order`, to a tree, and adds its leaf values to `scores`.
    fn finish_tree(&mut self, split_order: &[usize], scores: &mut [f32]) -> RegressionTree {
        let mut nodes = vec![Node::PLACEHOLDER; self.nodes.len()];
        let mut values = vec![0.0; self.nodes.len()];
        for (&index, first_child) in split_order.iter().zip((1..).step_by(2)) {
            let split = self.nodes[index].split.expect("the node was split");
            let feature = &self.binned.features[split.feature];
            nodes[index] = Node::Split { column: feature.column, first_child, rule: split.rule.to_split_rule(feature) };
            values[index] = (f64::from(split.gain) / self.scale) as f32;
        }
        let mut leaf_values = vec![0.0; split_order.len() + 1];
        for (index, node) in self.nodes.drain(..).enumerate().filter(|(_, node)| node.split.is_none()) {
            let weight = (f64::from(node.sum.hessian()) + f64::from(node.penalty)).max(MIN_LEAF_HESSIAN * self.scale);
            let newton_step = -f64::from(node.sum.gradient()) / weight;
            nodes[index] = Node::Leaf { start: index as u32, end: index as u32 + 1 };
            values[index] = (self.params.learning_rate * newton_step).clamp(-MAX_LEAF_VALUE, MAX_LEAF_VALUE) as f32;
            leaf_values[usize::from(node.leaf)] = values[index];
        }
        self.partition.add_leaf_values(&leaf_values, scores);
        RegressionTree { nodes, values }
    }
}
