//! The search for the best split of a node.
//!
//! `dispatch` passes each column to the fastest applicable finder, and each finder offers the best split of its column
//! to a [`BestSplitTracker`](best_split::BestSplitTracker). A finder owns its scratch type and its size thresholds.
//!
//! | Finder | Applies to |
//! | --- | --- |
//! | `small_node_simd` | Ordered columns in a small node, eight at a time |
//! | `threshold_scan` | An ordered column, from its sorted run or its histogram |
//! | `binned_bounds` | A high-cardinality column in a large node with two classes, under Gini impurity |
//! | `categorical` | An unordered column |
//! | `random_threshold` | A numeric column of an extremely randomised tree |
//! | `random_subset` | A categorical column of an extremely randomised tree |
//! | `bitmap_scan`, `key_scan`, `batch_scan` | Any column of such a tree, by descending size of the node; see `build::extra_tree` |

pub(super) mod batch_scan;
pub(super) mod best_split;
pub(super) mod bitmap_scan;
pub(super) mod build_context;
pub(super) mod dispatch;
pub(super) mod gini_sums;
pub(super) mod histogram;
pub(super) mod key_scan;
pub(super) mod node_context;
pub(super) mod planner;
pub(super) mod random_draw;
pub(super) mod rank_draw;

mod approximate_gain;
mod binned_bounds;
mod categorical;
mod random_subset;
mod random_threshold;
mod small_node_simd;
mod threshold_scan;
