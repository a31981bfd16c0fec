//! The class totals of a tree's internal nodes, which are summed from its leaves on demand.

use super::fitted_tree::{ClassTotal, FittedTree, Node, find_majority};

/// What pruning and feature importance need of a node. Its size does not depend on the number of classes.
#[derive(Clone, Copy, Default)]
pub(crate) struct NodeStatistics {
    pub weight: f64,
    /// The impurity multiplied by `weight`.
    pub impurity: f64,
    pub majority: ClassTotal,
}

/// An iterative post-order traversal. It holds the class totals of disjoint subtrees only, so its memory is linear in
/// the number of leaves at any depth.
#[derive(Default)]
pub(crate) struct TotalsTraversal {
    /// The class totals of the finished subtrees whose parents are unfinished.
    totals: Vec<ClassTotal>,
    stack: Vec<TraversalStep>,
}

enum TraversalStep {
    Enter {
        node: usize,
    },
    /// The class totals of the children of `node` begin at index `start`.
    Merge {
        node: usize,
        start: usize,
    },
}

impl TotalsTraversal {
    /// Calls `visit` with each node of the subtree at `root` and its class totals, by ascending class. Returns the
    /// class totals of `root`.
    pub(crate) fn visit_subtree(
        &mut self,
        tree: &FittedTree,
        root: usize,
        mut visit: impl FnMut(usize, &[ClassTotal]),
    ) -> &[ClassTotal] {
        let Self { totals, stack } = self;
        totals.clear();
        stack.push(TraversalStep::Enter { node: root });
        while let Some(step) = stack.pop() {
            match step {
                TraversalStep::Enter { node } if tree.is_leaf(node) => {
                    totals.extend(tree.get_leaf_totals(node));
                    visit(node, tree.get_leaf_totals(node));
                }
                TraversalStep::Enter { node } => {
                    stack.push(TraversalStep::Merge { node, start: totals.len() });
                    stack.extend(tree.get_children(node).rev().map(|node| TraversalStep::Enter { node }));
                }
                TraversalStep::Merge { node, start } => {
                    totals[start..].sort_unstable_by_key(|total| total.class);
                    let mut last = start;
                    for index in start + 1..totals.len() {
                        if totals[index].class == totals[last].class {
                            totals[last].weight += totals[index].weight;
                        } else {
                            last += 1;
                            totals[last] = totals[index];
                        }
                    }
                    totals.truncate(last + 1);
                    visit(node, &totals[start..]);
                }
            }
        }
        totals
    }
}

/// The statistics of each node of `tree`.
pub(crate) fn compute_node_statistics(tree: &FittedTree) -> Vec<NodeStatistics> {
    let mut statistics = vec![NodeStatistics::default(); tree.nodes.len()];
    TotalsTraversal::default().visit_subtree(tree, 0, |node, totals| {
        let weights = totals.iter().map(|total| total.weight);
        statistics[node] = NodeStatistics {
            weight: weights.clone().sum(),
            impurity: tree.criterion.compute_impurity(weights),
            majority: find_majority(totals),
        };
    });
    statistics
}

/// The weighted impurity of the split `node` minus that of its children. Rounding can make it negative.
pub(crate) fn compute_impurity_decrease(tree: &FittedTree, statistics: &[NodeStatistics], node: usize) -> f64 {
    statistics[node].impurity - statistics[tree.get_children(node)].iter().map(|child| child.impurity).sum::<f64>()
}

/// A copy of `tree` in which each node for which `becomes_leaf(node, depth)` holds is a leaf.
pub(crate) fn truncate_tree(tree: &FittedTree, becomes_leaf: impl Fn(usize, usize) -> bool) -> FittedTree {
    struct PendingCopy {
        source: usize,
        destination: usize,
        depth: usize,
    }
    let mut truncated = FittedTree::new(tree.criterion);
    let mut traversal = TotalsTraversal::default();
    let mut stack = vec![PendingCopy { source: 0, destination: 0, depth: 0 }];
    while let Some(PendingCopy { source, destination, depth }) = stack.pop() {
        match &tree.nodes[source] {
            Node::Split { column, rule, .. } if !becomes_leaf(source, depth) => {
                let first_child = truncated.set_split(destination, *column, rule.clone());
                let children = tree.get_children(source).zip(first_child..);
                stack.extend(children.map(|(source, destination)| PendingCopy {
                    source,
                    destination,
                    depth: depth + 1,
                }));
            }
            _ => truncated.set_leaf(destination, traversal.visit_subtree(tree, source, |_, _| ()).iter().copied()),
        }
    }
    truncated.into_compact()
}
