//! `linfa_tree`: linfa's decision tree, with the class frequencies of its leaves as scores.

use super::adapter::{
    Adapter, CostEstimate, FitInput, LinfaAlgorithm, LinfaModel, TableSize, predict_from_weights, to_fit_error,
};
use crate::classifiers::delegate::delegate_learner;
use crate::classifiers::tree::params::{MAX_DEPTH_RANGE, MIN_GAIN_RANGE, MIN_LEAF_RANGE, MIN_SPLIT_RANGE};
use crate::error::Result;
use crate::learn::context::FitResult;
use crate::metrics::predictions::Predictions;
use linfa::traits::{Fit, Predict};
use linfa_trees::{DecisionTree, DecisionTreeParams, SplitQuality, TreeNode};
use ndarray::{Array1, Array2, ArrayView1};

/// Without a limit, linfa recurses infinitely on two adjacent floating-point values.
const MAX_DEPTH: usize = 1000;

pub(super) type Tree = DecisionTree<f64, usize>;

/// The bytes of one of linfa's nodes, with the allocator's overhead and the name of its feature.
const NODE_BYTES: usize = size_of::<TreeNode<f64, usize>>() + 32;

/// The bytes of the nodes of `trees`.
pub(super) fn measure_trees(trees: &[Tree]) -> usize {
    trees.iter().map(|tree| tree.iter_nodes().count() * NODE_BYTES).sum()
}

/// The impurity measure of a [`LinfaTree`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinfaCriterion {
    /// Gini impurity.
    Gini,
    /// Shannon entropy.
    Entropy,
}

/// The hyperparameters of [`LinfaTree`].
#[derive(Clone, Debug)]
pub struct LinfaTreeParams {
    /// The impurity measure. Default: [`LinfaCriterion::Gini`].
    pub criterion: LinfaCriterion,
    /// The maximum depth; at least 1. No tree is deeper than 1,000. Default: `None`.
    pub max_depth: Option<usize>,
    /// The minimum number of rows in a leaf; at least 1. Default: 1.
    pub min_leaf: usize,
    /// The minimum number of rows in a node that is split; at least 2. Default: 2.
    pub min_split: usize,
    /// The minimum impurity decrease of a split. Default: 0.
    pub min_gain: f64,
}

impl Default for LinfaTreeParams {
    fn default() -> Self {
        Self { criterion: LinfaCriterion::Gini, max_depth: None, min_leaf: 1, min_split: 2, min_gain: 0.0 }
    }
}

impl LinfaTreeParams {
    pub(super) fn validate_ranges(&self) -> Result<()> {
        if let Some(max_depth) = self.max_depth {
            MAX_DEPTH_RANGE.validate("max_depth", max_depth)?;
        }
        MIN_LEAF_RANGE.validate("min_leaf", self.min_leaf)?;
        MIN_SPLIT_RANGE.validate("min_split", self.min_split)?;
        MIN_GAIN_RANGE.validate("min_gain", self.min_gain)?;
        Ok(())
    }

    fn depth_limit(&self) -> usize {
        self.max_depth.unwrap_or(MAX_DEPTH).min(MAX_DEPTH)
    }

    pub(super) fn to_linfa_params(&self) -> DecisionTreeParams<f64, usize> {
        let split_quality = match self.criterion {
            LinfaCriterion::Gini => SplitQuality::Gini,
            LinfaCriterion::Entropy => SplitQuality::Entropy,
        };
        Tree::params()
            .split_quality(split_quality)
            .max_depth(Some(self.depth_limit()))
            .min_weight_leaf(self.min_leaf as f32)
            .min_weight_split(self.min_split as f32)
            // linfa rejects a value below epsilon.
            .min_impurity_decrease(self.min_gain.max(f64::EPSILON))
    }
}

/// linfa's decision tree. It is not deterministic.
pub struct LinfaTree(Adapter<LinfaTreeParams>);

delegate_learner!(LinfaTree);

impl LinfaTree {
    /// Validates `params`.
    pub fn new(params: LinfaTreeParams) -> Result<Self> {
        params.validate_ranges()?;
        Ok(Self(Adapter(params)))
    }
}

impl LinfaAlgorithm for LinfaTreeParams {
    // Ties follow the iteration order of a `HashMap`.
    const IS_DETERMINISTIC: bool = false;

    /// linfa keeps a sorted copy of each column with row indices, and scans all rows at every node.
    fn estimate_cost(&self, size: &TableSize) -> CostEstimate {
        let node_count = (0.1 * size.row_count).min(libm::exp2(self.depth_limit() as f64));
        CostEstimate {
            seconds: size.value_count * (1e-7 + 1e-9 * node_count),
            working_bytes: 24.0 * size.value_count + 64.0 * size.row_count,
            model_bytes: NODE_BYTES as f64 * node_count,
        }
    }

    fn fit(&self, input: &FitInput) -> FitResult<Box<dyn LinfaModel>> {
        let table = &*input.table;
        let tree: Tree = self.to_linfa_params().fit(table).map_err(to_fit_error)?;
        let flat_tree = FlatTree::from_tree(&tree);
        let mut leaf_counts: Vec<Vec<ClassCount>> = vec![Vec::new(); flat_tree.leaf_count];
        for (row, &class) in table.records.rows().into_iter().zip(&table.targets) {
            let counts = &mut leaf_counts[flat_tree.find_leaf(row, f64::le)];
            match counts.iter_mut().find(|entry| entry.class == class) {
                Some(entry) => entry.count += 1.0,
                None => counts.push(ClassCount { class, count: 1.0 }),
            }
        }
        Ok(Box::new(TreeModel { tree, flat_tree, leaf_counts }))
    }
}

/// A copy of a tree's splits in breadth-first order, with indexed leaves.
struct FlatTree {
    nodes: Vec<FlatNode>,
    leaf_count: usize,
}

enum FlatNode {
    Leaf(usize),
    /// The right child is at `left_child + 1`.
    Split {
        feature: usize,
        threshold: f64,
        left_child: usize,
    },
}

impl FlatTree {
    fn from_tree(tree: &Tree) -> Self {
        let mut queue = vec![tree.root_node()];
        let mut nodes = Vec::new();
        let mut leaf_count = 0;
        while let Some(node) = queue.get(nodes.len()).copied() {
            if node.is_leaf() {
                nodes.push(FlatNode::Leaf(leaf_count));
                leaf_count += 1;
            } else {
                let (feature, threshold, _) = node.split();
                nodes.push(FlatNode::Split { feature, threshold, left_child: queue.len() });
                queue.extend(node.children().into_iter().filter_map(Option::as_deref));
            }
        }
        Self { nodes, leaf_count }
    }

    /// linfa sends a row left on `<=` when it fits, and on `<` when it predicts.
    fn find_leaf(&self, row: ArrayView1<f64>, goes_left: impl Fn(&f64, &f64) -> bool) -> usize {
        let mut node = 0;
        loop {
            match self.nodes[node] {
                FlatNode::Leaf(leaf) => return leaf,
                FlatNode::Split { feature, threshold, left_child } => {
                    node = left_child + usize::from(!goes_left(&row[feature], &threshold));
                }
            }
        }
    }
}

/// linfa's tree gives labels only; the scores are the class frequencies of its leaves.
struct TreeModel {
    tree: Tree,
    flat_tree: FlatTree,
    /// For each leaf, the classes of its training rows.
    leaf_counts: Vec<Vec<ClassCount>>,
}

#[derive(Clone)]
struct ClassCount {
    class: usize,
    count: f64,
}

impl LinfaModel for TreeModel {
    fn measure_bytes(&self) -> Option<usize> {
        let measure_leaf = |counts: &Vec<ClassCount>| size_of_val(counts) + counts.capacity() * size_of::<ClassCount>();
        let leaf_bytes: usize = self.leaf_counts.iter().map(measure_leaf).sum();
        Some(self.flat_tree.nodes.len() * (NODE_BYTES + size_of::<FlatNode>()) + leaf_bytes)
    }

    fn predict(&self, features: &Array2<f64>, class_count: usize) -> Predictions {
        let labels: Array1<usize> = self.tree.predict(features);
        let mut counts = vec![0.0; features.nrows() * class_count];
        for (row, row_counts) in features.rows().into_iter().zip(counts.chunks_exact_mut(class_count)) {
            for entry in &self.leaf_counts[self.flat_tree.find_leaf(row, f64::lt)] {
                row_counts[entry.class] = entry.count;
            }
        }
        let labels = labels.iter().map(|&label| label as u32).collect();
        Predictions { labels, ..predict_from_weights(counts, class_count) }
    }
}
