//! A tree's rules as text, and its impurity-based feature importances.

use super::fitted_tree::{CategoryMap, FittedTree, Node, SplitRule};
use super::node_statistics::{TotalsTraversal, compute_impurity_decrease, compute_node_statistics};
use crate::data::schema::Column;
use crate::learn::explanation::{NodeDescription, NodeSplit, normalize_importances};
use crate::learn::view::View;
use std::collections::HashMap;

/// The approximate bytes of one node's description and of its text, without its class weights.
const BYTES_PER_NODE: u64 = 640;

/// The approximate bytes of the result of [`describe_nodes`] and of its text.
pub(crate) fn estimate_description_memory(tree: &FittedTree, class_count: usize) -> u64 {
    tree.nodes.len() as u64 * (BYTES_PER_NODE + 8 * class_count as u64)
}

/// The nodes of `tree`, which was fitted on `train`, in pre-order.
pub(crate) fn describe_nodes(tree: &FittedTree, train: &View) -> Vec<NodeDescription> {
    struct PendingNode {
        node: usize,
        depth: usize,
        condition: String,
    }
    let data = train.data();
    let mut has_missing_by_column = HashMap::new();
    let has_missing_values =
        |&column: &usize| train.row_indices().iter().any(|&row| data.value(row as usize, column).is_nan());
    let statistics = compute_node_statistics(tree);
    let mut weights_by_node = vec![vec![0.0; data.classes.len()]; tree.nodes.len()];
    TotalsTraversal::default().visit_subtree(tree, 0, |node, totals| {
        for total in totals {
            weights_by_node[node][total.class as usize] = total.weight;
        }
    });
    let mut descriptions = Vec::with_capacity(tree.nodes.len());
    let mut stack = vec![PendingNode { node: 0, depth: 0, condition: String::new() }];
    while let Some(PendingNode { node, depth, condition }) = stack.pop() {
        let class_weights = std::mem::take(&mut weights_by_node[node]);
        let mut split = None;
        if let Node::Split { column, first_child, rule } = &tree.nodes[node] {
            let column = *column as usize;
            let branch_weights = tree.get_children(node).map(|child| statistics[child].weight);
            let gain = tree.criterion.compute_gain(compute_impurity_decrease(tree, &statistics, node), branch_weights);
            split = Some(NodeSplit { column, gain });
            let has_missing = *has_missing_by_column.entry(column).or_insert_with_key(has_missing_values);
            for (branch, condition) in format_conditions(rule, &data.columns()[column], has_missing).into_iter().rev() {
                stack.push(PendingNode { node: *first_child as usize + branch, depth: depth + 1, condition });
            }
        }
        descriptions.push(NodeDescription { depth, condition, class_weights, split });
    }
    descriptions
}

/// Each branch of `rule` with its condition, in the order of the values or categories of `column`.
fn format_conditions(rule: &SplitRule, column: &Column, has_missing: bool) -> Vec<(usize, String)> {
    let name = &column.name;
    match rule {
        SplitRule::Threshold { threshold: f64::INFINITY, .. } => {
            vec![(0, format!("{name} is known")), (1, format!("{name} is missing"))]
        }
        SplitRule::Threshold { threshold, is_missing_high } => {
            let get_suffix = |is_high| if has_missing && is_high == *is_missing_high { " or missing" } else { "" };
            let threshold = format_threshold(*threshold);
            vec![
                (0, format!("{name} <= {threshold}{}", get_suffix(false))),
                (1, format!("{name} > {threshold}{}", get_suffix(true))),
            ]
        }
        SplitRule::Categorical(map) => {
            let levels = column.levels.as_deref().unwrap_or_default();
            let mut levels_by_branch = vec![Vec::new(); map.branch_count as usize];
            let mut branch_order = Vec::new();
            for entry in &map.entries {
                let branch = entry.branch as usize;
                if levels_by_branch[branch].is_empty() {
                    branch_order.push(branch);
                }
                let is_missing = entry.category == CategoryMap::MISSING_CATEGORY;
                levels_by_branch[branch].push(if is_missing { "(missing)" } else { &levels[entry.category as usize] });
            }
            let format_condition = |levels: &[&str]| match levels {
                [level] => format!("{name} = {level}"),
                _ => format!("{name} in {{{}}}", levels.join(", ")),
            };
            branch_order.into_iter().map(|branch| (branch, format_condition(&levels_by_branch[branch]))).collect()
        }
    }
}

/// Formats `threshold` to 15 significant digits, which hides the rounding of a midpoint such as 0.15000000000000002.
fn format_threshold(threshold: f64) -> String {
    let rounded: f64 = format!("{threshold:.14e}").parse().unwrap_or(threshold);
    if rounded == 0.0 || (1e-6..1e15).contains(&rounded.abs()) { rounded.to_string() } else { format!("{rounded:e}") }
}

/// Each column's fraction of the tree's total decrease in impurity, as scikit-learn's `feature_importances_`.
pub(crate) fn compute_importances(tree: &FittedTree, column_count: usize) -> Vec<f64> {
    let statistics = compute_node_statistics(tree);
    let mut decreases = vec![0.0; column_count];
    let mut stack = vec![0];
    while let Some(node) = stack.pop() {
        if let Node::Split { column, .. } = tree.nodes[node] {
            decreases[column as usize] += compute_impurity_decrease(tree, &statistics, node).max(0.0);
            stack.extend(tree.get_children(node));
        }
    }
    normalize_importances(decreases)
}
