//! Cost-complexity pruning and error-based pruning of a fully grown tree.

use super::fitted_tree::FittedTree;
use super::node_statistics::{NodeStatistics, compute_impurity_decrease, compute_node_statistics, truncate_tree};
use super::prediction::RowBatch;
use crate::learn::view::View;
use std::collections::BinaryHeap;

/// The approximate bytes that pruning takes for each node, including the pruned copy.
const BYTES_PER_NODE: u64 = 128;

/// The approximate bytes of `tree` and of pruning it.
pub(crate) fn estimate_pruning_memory(tree: &FittedTree) -> u64 {
    tree.measure_memory() + BYTES_PER_NODE * tree.nodes.len() as u64
}

/// Splits that cost-complexity pruning removes together, ordered by their effective alpha.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SplitGroup {
    /// The bits of a non-negative `f64` have the same order as its value.
    alpha_bits: u64,
    /// The number of leaves that these splits add to the tree.
    added_leaf_count: usize,
}

/// The path of minimal cost-complexity pruning (Breiman, Friedman, Olshen and Stone, 1984): for each alpha, the subtree
/// that minimises `impurity + alpha * leaf count`. A leaf's impurity is weighted by its fraction of the training
/// weight, as in scikit-learn.
pub(crate) struct PruningPath<'a> {
    tree: &'a FittedTree,
    statistics: Vec<NodeStatistics>,
    /// For each node, the smallest alpha at which it is not a split; 0 for a leaf.
    effective_alphas: Vec<f64>,
}

impl<'a> PruningPath<'a> {
    /// A split's effective alpha is the impurity decrease per added leaf of itself and of the groups below it that have
    /// a larger alpha. Heaps of groups, merged from the leaves up, give all alphas in one pass.
    pub(crate) fn new(tree: &'a FittedTree) -> Self {
        let statistics = compute_node_statistics(tree);
        let node_count = tree.nodes.len();
        let root_weight = statistics[0].weight;
        let mut effective_alphas = vec![0.0; node_count];
        let mut heaps: Vec<BinaryHeap<SplitGroup>> = (0..node_count).map(|_| BinaryHeap::new()).collect();
        for node in (0..node_count).rev().filter(|&node| !tree.is_leaf(node)) {
            let mut heap = BinaryHeap::new();
            for child in tree.get_children(node) {
                heap.append(&mut std::mem::take(&mut heaps[child]));
            }
            let impurity_decrease = compute_impurity_decrease(tree, &statistics, node);
            let mut gain = if impurity_decrease > 0.0 { impurity_decrease / root_weight } else { 0.0 };
            let mut added_leaf_count = tree.get_children(node).len() - 1;
            while let Some(group) = heap.peek()
                && f64::from_bits(group.alpha_bits) > gain / added_leaf_count as f64
            {
                gain += f64::from_bits(group.alpha_bits) * group.added_leaf_count as f64;
                added_leaf_count += group.added_leaf_count;
                heap.pop();
            }
            effective_alphas[node] = gain / added_leaf_count as f64;
            heap.push(SplitGroup { alpha_bits: effective_alphas[node].to_bits(), added_leaf_count });
            heaps[node] = heap;
        }
        for node in 0..node_count {
            for child in tree.get_children(node) {
                effective_alphas[child] = effective_alphas[child].min(effective_alphas[node]);
            }
        }
        Self { tree, statistics, effective_alphas }
    }

    pub(crate) fn tree(&self) -> &FittedTree {
        self.tree
    }

    /// The subtree on the path at `alpha`.
    pub(crate) fn prune_at(&self, alpha: f64) -> FittedTree {
        truncate_tree(self.tree, |node, _| self.effective_alphas[node] <= alpha)
    }

    /// One alpha for each subtree on the path, ascending: the geometric mean of the ends of its interval.
    pub(crate) fn list_candidate_alphas(&self) -> Vec<f64> {
        let mut breakpoints = self.effective_alphas.clone();
        breakpoints.sort_unstable_by(f64::total_cmp);
        breakpoints.dedup_by(|next, kept| *next <= *kept * (1.0 + 1e-9));
        breakpoints.windows(2).map(|pair| (pair[0] * pair[1]).sqrt()).chain([f64::MAX]).collect()
    }

    /// For each of the ascending `alphas`, the weight of the `test` rows that the subtree at that alpha misclassifies.
    pub(crate) fn compute_test_errors(&self, alphas: &[f64], test: &View, class_weights: Option<&[f64]>) -> Vec<f64> {
        struct TestRow {
            label: usize,
            weight: f64,
        }
        let get_test_row = |index| {
            let label = test.label_at(index);
            TestRow { label, weight: test.weight(index) * class_weights.map_or(1.0, |weights| weights[label]) }
        };
        let test_rows: Vec<TestRow> = (0..test.row_indices().len()).map(get_test_row).collect();
        let mut errors_as_leaf = vec![0.0; self.tree.nodes.len()];
        RowBatch::new(test.data(), test.row_indices(), [&self.tree.nodes[..]]).traverse_tree(
            &self.tree.nodes,
            |node, indices| {
                let class = self.statistics[node].majority.class as usize;
                let rows = indices.iter().map(|&index| &test_rows[index as usize]);
                errors_as_leaf[node] = rows.map(|row| if row.label == class { 0.0 } else { row.weight }).sum();
            },
        );
        // From a split's effective alpha on, its errors replace its children's. A prefix sum applies these differences.
        let mut errors = vec![0.0; alphas.len()];
        let mut stack = vec![0];
        while let Some(node) = stack.pop() {
            let first_index = alphas.partition_point(|&alpha| alpha < self.effective_alphas[node]);
            errors[first_index] +=
                errors_as_leaf[node] - errors_as_leaf[self.tree.get_children(node)].iter().sum::<f64>();
            stack.extend(self.tree.get_children(node));
        }
        for index in 1..errors.len() {
            errors[index] += errors[index - 1];
        }
        errors
    }
}

/// C4.5's error-based pruning (Quinlan, 1993), without subtree raising: a split is removed unless it lowers the
/// estimated number of errors by more than 0.1. Weights are scaled so that they sum to `row_count`.
pub(crate) fn prune_pessimistically(tree: &FittedTree, row_count: usize) -> FittedTree {
    let statistics = compute_node_statistics(tree);
    let scale = row_count as f64 / statistics[0].weight;
    let mut estimates = vec![0.0; tree.nodes.len()];
    let mut becomes_leaf = vec![true; tree.nodes.len()];
    for node in (0..tree.nodes.len()).rev() {
        let NodeStatistics { weight, majority, .. } = statistics[node];
        let as_leaf = estimate_error_count(weight * scale, (weight - majority.weight) * scale);
        let as_split: f64 = estimates[tree.get_children(node)].iter().sum();
        becomes_leaf[node] = tree.is_leaf(node) || as_leaf <= as_split + 0.1;
        estimates[node] = if becomes_leaf[node] { as_leaf } else { as_split };
    }
    truncate_tree(tree, |node, _| becomes_leaf[node])
}

/// The upper confidence limit, at C4.5's confidence factor of 25%, on the errors of a leaf that misclassifies
/// `error_count` of its `row_count` rows. It is the exact binomial limit for no error, the Wilson score limit with a
/// continuity correction from one error, and linear in between.
fn estimate_error_count(row_count: f64, error_count: f64) -> f64 {
    const CONFIDENCE_FACTOR: f64 = 0.25;
    /// The standard normal quantile at `1 - CONFIDENCE_FACTOR`.
    const Z: f64 = 0.674_489_750_196_081_7;
    if error_count < 1.0 {
        let zero_error_limit = row_count * (1.0 - libm::pow(CONFIDENCE_FACTOR, 1.0 / row_count));
        return zero_error_limit + error_count * (estimate_error_count(row_count, 1.0) - zero_error_limit);
    }
    let rate = (error_count + 0.5) / row_count;
    if rate >= 1.0 {
        return row_count;
    }
    let half_width = Z * (rate * (1.0 - rate) / row_count + Z * Z / (4.0 * row_count * row_count)).sqrt();
    row_count * (rate + Z * Z / (2.0 * row_count) + half_width) / (1.0 + Z * Z / row_count)
}

#[cfg(test)]
mod tests {
    use super::estimate_error_count;

    #[test]
    fn estimates_are_near_the_exact_binomial_limits() {
        // `expected` is the error rate at which at most `error_count` errors have a probability of 25%.
        for (row_count, error_count, expected) in
            [(1.0, 0.0, 0.75), (6.0, 0.0, 0.2063), (9.0, 0.0, 0.1428), (16.0, 1.0, 0.1596)]
        {
            let rate = estimate_error_count(row_count, error_count) / row_count;
            assert!((rate - expected).abs() < 0.005, "{error_count} of {row_count}");
        }
    }
}
