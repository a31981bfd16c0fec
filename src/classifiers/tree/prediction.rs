//! Traversal of a tree by a batch of rows.
//!
//! Each split partitions the rows that reach it. It therefore reads one column for many rows, and no branch
//! instruction depends on a single row.

use super::fitted_tree::{FittedTree, Node, SplitRule, find_majority};
use crate::data::dataset::{Dataset, Features};
use crate::numeric::simd::prefetch;
use std::cmp::Ordering;

/// The maximum number of bytes of feature values that one batch copies.
const MAX_COPIED_BYTES: usize = 8 << 20;

/// The values of a data set with more columns are never copied.
const MAX_COPIED_COLUMNS: usize = 512;

/// With more rows than this for each node of a tree, partitioning them is faster than moving each down by itself.
const MAX_ROWS_PER_NODE_FOR_LEVELS: usize = 2;

/// Rows to predict, from any data set with the training schema. It reads no labels.
pub(crate) struct RowBatch<'a> {
    data: &'a Dataset,
    rows: &'a [u32],
    /// The rows' dense values in column-major order, or nothing if a copy would not save time.
    copied_values: Vec<f64>,
}

impl<'a> RowBatch<'a> {
    /// The maximum number of rows of `data` whose values one batch can copy.
    pub(crate) fn compute_max_rows(data: &Dataset) -> usize {
        MAX_COPIED_BYTES / (size_of::<f64>() * data.columns().len().clamp(1, MAX_COPIED_COLUMNS))
    }

    /// Prepares `rows` of `data` to traverse `trees`, each given by its nodes.
    pub(crate) fn new<'t>(data: &'a Dataset, rows: &'a [u32], trees: impl IntoIterator<Item = &'t [Node]>) -> Self {
        // Copying a value in column order costs about half as much as reading it during a traversal.
        let reads_per_row: usize = trees.into_iter().map(|nodes| nodes.len().ilog2() as usize).sum();
        let mut copied_values = Vec::new();
        if let Features::Dense(columns) = data.features()
            && columns.len() <= (2 * reads_per_row).min(MAX_COPIED_COLUMNS)
            && size_of::<f64>() * columns.len() * rows.len() <= MAX_COPIED_BYTES
        {
            copied_values.reserve_exact(columns.len() * rows.len());
            for values in columns {
                let values = values.as_slice();
                copied_values.extend(rows.iter().map(|&row| values[row as usize]));
            }
        }
        Self { data, rows, copied_values }
    }

    /// Calls `visit` with each of a tree's `nodes` that some rows reach, and the indices of those rows in the batch.
    #[inline]
    pub(crate) fn traverse_tree(&self, nodes: &[Node], mut visit: impl FnMut(usize, &[u32])) {
        let data = self.data;
        let rows = self.rows;
        let mut all_indices: Vec<u32> = (0..rows.len() as u32).collect();
        let mut stack = vec![(0, &mut all_indices[..])];
        while let Some((node, indices)) = stack.pop() {
            visit(node, indices);
            let Node::Split { column, first_child, rule } = &nodes[node] else { continue };
            let mut push_branch = |branch: u32, indices| stack.push(((first_child + branch) as usize, indices));
            let column = *column as usize;
            let get_row = |index: u32| rows[index as usize] as usize;
            match data.features() {
                Features::Dense(columns) if self.copied_values.is_empty() => {
                    let values = &columns[column][..];
                    partition_by_branch(rule, indices, |index| values[get_row(index)], &mut push_branch);
                }
                Features::Dense(_) => {
                    let values = &self.copied_values[column * rows.len()..];
                    partition_by_branch(rule, indices, |index| values[index as usize], &mut push_branch);
                }
                Features::Sparse(_) => {
                    partition_by_branch(rule, indices, |index| data.value(get_row(index), column), &mut push_branch);
                }
            }
        }
    }

    /// Adds to each row of `scores` the class fractions of the leaf of `tree` that the row reaches.
    pub(crate) fn add_scores(&self, tree: &FittedTree, scores: &mut [f64]) {
        let class_count = self.data.classes.len();
        let mut add_leaf = |node: usize, indices: &[u32]| {
            let totals = tree.get_leaf_totals(node);
            let leaf_weight: f64 = totals.iter().map(|total| total.weight).sum();
            for total in totals {
                let fraction = total.weight / leaf_weight;
                let class_scores = &mut scores[total.class as usize..];
                for &index in indices {
                    class_scores[index as usize * class_count] += fraction;
                }
            }
        };
        if self.copied_values.is_empty() || self.rows.len() > MAX_ROWS_PER_NODE_FOR_LEVELS * tree.nodes.len() {
            self.traverse_tree(&tree.nodes, add_leaf);
        } else {
            for (index, leaf) in (0..).zip(self.find_leaves(&tree.nodes)) {
                add_leaf(leaf as usize, &[index]);
            }
        }
    }

    /// The leaf that each row reaches. It needs `copied_values`.
    ///
    /// Each pass moves every row down one level, so a node can be prefetched one pass before it is read.
    fn find_leaves(&self, nodes: &[Node]) -> Vec<u32> {
        let row_count = self.rows.len();
        let mut row_nodes = vec![0; row_count];
        let mut pending: Vec<u32> = (0..row_count as u32).collect();
        let row_node_slice = &mut row_nodes[..];
        let values = &self.copied_values[..];
        while !pending.is_empty() {
            let indices = &mut pending[..];
            let mut kept_count = 0;
            for position in 0..indices.len() {
                let index = indices[position] as usize;
                if let Node::Split { column, first_child, rule } = &nodes[row_node_slice[index] as usize] {
                    let child = first_child + rule.find_branch(values[*column as usize * row_count + index]);
                    prefetch(nodes.as_ptr().wrapping_add(child as usize));
                    row_node_slice[index] = child;
                    indices[kept_count] = index as u32;
                    kept_count += 1;
                }
            }
            pending.truncate(kept_count);
        }
        row_nodes
    }

    /// The majority class of the leaf of `tree` that each row reaches.
    pub(crate) fn predict_labels(&self, tree: &FittedTree) -> Vec<u32> {
        let mut labels = vec![0; self.rows.len()];
        self.traverse_tree(&tree.nodes, |node, indices| {
            if let totals @ [_, ..] = tree.get_leaf_totals(node) {
                let class = find_majority(totals).class;
                for &index in indices {
                    labels[index as usize] = class;
                }
            }
        });
        labels
    }
}

/// Groups `indices` by the branch of `rule` that their values take, and calls `on_branch` for each non-empty group.
#[inline]
fn partition_by_branch<'a>(
    rule: &SplitRule,
    indices: &'a mut [u32],
    get_value: impl Fn(u32) -> f64,
    on_branch: &mut impl FnMut(u32, &'a mut [u32]),
) {
    let first_len = match rule {
        SplitRule::Threshold { threshold, is_missing_high: true } => {
            move_to_front(indices, |index| get_value(index) <= *threshold)
        }
        SplitRule::Threshold { threshold, is_missing_high: false } => {
            move_to_front(indices, |index| get_value(index).partial_cmp(threshold) != Some(Ordering::Greater))
        }
        SplitRule::Categorical(map) if map.branch_count == 2 => {
            move_to_front(indices, |index| map.find_branch(get_value(index)) == 0)
        }
        SplitRule::Categorical(map) => {
            let mut by_branch: Vec<_> =
                indices.iter().map(|&index| (map.find_branch(get_value(index)), index)).collect();
            by_branch.sort_unstable_by_key(|&(branch, _)| branch);
            for (index, &(_, sorted_index)) in indices.iter_mut().zip(&by_branch) {
                *index = sorted_index;
            }
            let mut remaining = indices;
            for group in by_branch.chunk_by(|(left, _), (right, _)| left == right) {
                let (branch, _) = group[0];
                on_branch(branch, remaining.split_off_mut(..group.len()).unwrap_or_default());
            }
            return;
        }
    };
    let (first, second) = indices.split_at_mut(first_len);
    if !second.is_empty() {
        on_branch(1, second);
    }
    if !first.is_empty() {
        on_branch(0, first);
    }
}

/// A branch-free Lomuto partition: moves the `items` that satisfy `predicate` to the front, and returns their number.
#[inline]
fn move_to_front(items: &mut [u32], predicate: impl Fn(u32) -> bool) -> usize {
    let mut count = 0;
    for index in 0..items.len() {
        let is_match = predicate(items[index]);
        items.swap(index, count);
        count += usize::from(is_match);
    }
    count
}
