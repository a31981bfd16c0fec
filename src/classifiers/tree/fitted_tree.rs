//! The nodes of a fitted tree. They refer to columns, values and categories only, and not to training rows or ranks.

use super::criterion::Criterion;
use crate::data::dataset::Shape;
use std::ops::Range;

/// The bytes of a tree in addition to its nodes and class totals, including allocation headers.
const TREE_BYTES: usize = 256;

/// The bytes of a categorical split in addition to its categories, including allocation headers.
const CATEGORY_MAP_BYTES: usize = size_of::<CategoryMap>() + 32;

/// The training weight of one class in one node.
#[derive(Clone, Copy, Default)]
pub(crate) struct ClassTotal {
    pub class: u32,
    pub weight: f64,
}

#[derive(Clone)]
pub(crate) enum Node {
    /// `start..end` is its range of [`FittedTree::leaf_totals`].
    Leaf { start: u32, end: u32 },
    /// Its children are consecutive nodes with larger indices than its own.
    Split { column: u32, first_child: u32, rule: SplitRule },
}

impl Node {
    /// A node that is yet to be set.
    pub(crate) const PLACEHOLDER: Self = Self::Leaf { start: 0, end: 0 };
}

/// The distinct columns on which `trees`, each given by its nodes, split.
pub(crate) fn list_split_columns<'a>(trees: impl IntoIterator<Item = &'a [Node]>) -> Vec<usize> {
    let columns = trees.into_iter().flatten().filter_map(|node| match node {
        Node::Split { column, .. } => Some(*column as usize),
        Node::Leaf { .. } => None,
    });
    columns.collect::<foldhash::HashSet<usize>>().into_iter().collect()
}

/// How a split assigns a value to a branch.
#[derive(Clone)]
pub(crate) enum SplitRule {
    /// Branch 1, the high one, takes the values above `threshold`, and branch 0 takes the others.
    Threshold {
        threshold: f64,
        is_missing_high: bool,
    },
    Categorical(Box<CategoryMap>),
}

impl SplitRule {
    #[inline(always)]
    fn count_branches(&self) -> u32 {
        if let Self::Categorical(map) = self { map.branch_count } else { 2 }
    }

    #[inline(always)]
    pub(crate) fn find_branch(&self, value: f64) -> u32 {
        match self {
            Self::Threshold { threshold, is_missing_high } => {
                ((value > *threshold) | (value.is_nan() & is_missing_high)).into()
            }
            Self::Categorical(map) => map.find_branch(value),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct CategoryBranch {
    pub category: u32,
    pub branch: u32,
}

/// The branch of each category of a column.
#[derive(Clone)]
pub(crate) struct CategoryMap {
    /// The categories of the node's training rows, ascending.
    pub entries: Vec<CategoryBranch>,
    /// The branch of every other category: the heaviest.
    default_branch: u32,
    pub branch_count: u32,
}

impl CategoryMap {
    /// The category of a missing value.
    pub(crate) const MISSING_CATEGORY: u32 = u32::MAX;

    /// Creates the map from pairs of a feature value and its branch.
    pub(crate) fn new(value_branches: impl Iterator<Item = (f64, u32)>, default_branch: u32) -> Self {
        let mut entries: Vec<CategoryBranch> = value_branches
            .map(|(value, branch)| CategoryBranch { category: Self::to_category(value), branch })
            .collect();
        entries.sort_unstable();
        let branch_count = entries.iter().map(|entry| entry.branch + 1).max().unwrap_or_default();
        Self { entries, default_branch, branch_count }
    }

    #[inline]
    fn to_category(value: f64) -> u32 {
        if value.is_nan() { Self::MISSING_CATEGORY } else { value as u32 }
    }

    #[inline]
    pub(crate) fn find_branch(&self, value: f64) -> u32 {
        let index = self.entries.binary_search_by_key(&Self::to_category(value), |entry| entry.category);
        index.map_or(self.default_branch, |index| self.entries[index].branch)
    }
}

pub(crate) struct FittedTree {
    /// The root has index 0.
    pub nodes: Vec<Node>,
    /// The classes that are present in each leaf, ascending. Split nodes store no statistics.
    leaf_totals: Vec<ClassTotal>,
    pub criterion: Criterion,
}

/// The resident bytes of a tree whose contents take `bytes`. Trees are allocated between short-lived buffers, which
/// fragments the heap.
fn add_allocator_overhead(bytes: usize) -> u64 {
    (TREE_BYTES + bytes + bytes / 4) as u64
}

/// The resident bytes of a tree with these `nodes`, whose statistics take `statistics_bytes`.
pub(crate) fn measure_tree_memory(nodes: &[Node], statistics_bytes: usize) -> u64 {
    let measure_category_map = |node: &Node| match node {
        Node::Split { rule: SplitRule::Categorical(map), .. } => {
            CATEGORY_MAP_BYTES + size_of::<CategoryBranch>() * map.entries.capacity()
        }
        _ => 0,
    };
    let category_bytes: usize = nodes.iter().map(measure_category_map).sum();
    add_allocator_overhead(size_of_val(nodes) + statistics_bytes + category_bytes)
}

/// The threshold between two adjacent values: their midpoint, or `low` if the midpoint rounds to `high`.
pub(crate) fn compute_midpoint(low: f64, high: f64) -> f64 {
    Some(low.midpoint(high)).filter(|midpoint| (low..high).contains(midpoint)).unwrap_or(low)
}

/// The class with the largest weight; of several, the first.
pub(crate) fn find_majority(totals: &[ClassTotal]) -> ClassTotal {
    totals.iter().copied().reduce(|best, next| if next.weight > best.weight { next } else { best }).unwrap_or_default()
}

impl FittedTree {
    /// A tree whose root is yet to be set.
    pub(crate) fn new(criterion: Criterion) -> Self {
        Self { nodes: vec![Node::PLACEHOLDER], leaf_totals: Vec::new(), criterion }
    }

    /// [`Self::new`] with capacity for a binary tree on `row_count` rows. Unused pages never become resident.
    pub(crate) fn with_capacity(criterion: Criterion, row_count: usize) -> Self {
        let mut tree = Self::new(criterion);
        tree.nodes.reserve_exact(2 * row_count);
        tree.leaf_totals.reserve_exact(row_count);
        tree
    }

    #[inline]
    pub(crate) fn set_leaf(&mut self, node: usize, totals: impl Iterator<Item = ClassTotal>) {
        let start = self.leaf_totals.len() as u32;
        self.leaf_totals.extend(totals);
        self.nodes[node] = Node::Leaf { start, end: self.leaf_totals.len() as u32 };
    }

    /// Makes `node` a split, appends its children, which are yet to be set, and returns the index of the first.
    #[inline(always)]
    pub(crate) fn set_split(&mut self, node: usize, column: u32, rule: SplitRule) -> usize {
        let first_child = self.nodes.len();
        self.nodes.extend((0..rule.count_branches()).map(|_| Node::PLACEHOLDER));
        self.nodes[node] = Node::Split { column, first_child: first_child as u32, rule };
        first_child
    }

    /// Replaces `node` by the root of `subtree`, and appends its other nodes.
    pub(crate) fn replace_subtree(&mut self, node: usize, subtree: Self) {
        let node_offset = self.nodes.len() as u32 - 1;
        let total_offset = self.leaf_totals.len() as u32;
        let mut nodes = subtree.nodes.into_iter().map(|node| match node {
            Node::Leaf { start, end } => Node::Leaf { start: start + total_offset, end: end + total_offset },
            Node::Split { column, first_child, rule } => {
                Node::Split { column, first_child: first_child + node_offset, rule }
            }
        });
        self.nodes[node] = nodes.next().expect("a tree has a root");
        self.nodes.extend(nodes);
        self.leaf_totals.extend(subtree.leaf_totals);
    }

    /// The same tree without unused capacity.
    pub(crate) fn into_compact(mut self) -> Self {
        self.nodes.shrink_to_fit();
        self.leaf_totals.shrink_to_fit();
        self
    }

    /// The indices of the children of `node`; empty for a leaf.
    #[inline]
    pub(crate) fn get_children(&self, node: usize) -> Range<usize> {
        let Node::Split { first_child, rule, .. } = &self.nodes[node] else { return 0..0 };
        *first_child as usize..(first_child + rule.count_branches()) as usize
    }

    #[inline]
    pub(crate) fn is_leaf(&self, node: usize) -> bool {
        matches!(self.nodes[node], Node::Leaf { .. })
    }

    /// The class totals of `node`; empty for a split.
    #[inline]
    pub(crate) fn get_leaf_totals(&self, node: usize) -> &[ClassTotal] {
        let Node::Leaf { start, end } = self.nodes[node] else { return &[] };
        &self.leaf_totals[start as usize..end as usize]
    }

    /// The resident bytes of the tree.
    pub(crate) fn measure_memory(&self) -> u64 {
        measure_tree_memory(&self.nodes, size_of_val(&self.leaf_totals[..]))
    }

    /// An approximate upper bound on [`Self::measure_memory`] for `leaf_count` leaves on data of this `shape`.
    pub(crate) fn estimate_memory(leaf_count: usize, shape: &Shape) -> u64 {
        let total_count = shape.row_count.min(leaf_count.saturating_mul(shape.class_count));
        let category_count = shape.encoded_column_count.saturating_sub(shape.column_count);
        // A row adds at most one category to each split above it, and a path has few categorical splits.
        let entry_count = leaf_count.saturating_mul(category_count + 2).min(16 * shape.row_count);
        let category_bytes = if category_count > 0 {
            leaf_count * CATEGORY_MAP_BYTES + size_of::<CategoryBranch>() * entry_count
        } else {
            0
        };
        add_allocator_overhead(
            2 * leaf_count * size_of::<Node>() + total_count * size_of::<ClassTotal>() + category_bytes,
        )
    }
}
