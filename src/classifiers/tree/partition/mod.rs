//! The rows and presorted columns of a node, and their stable partition at a split.

pub(super) mod node_samples;
pub(super) mod sorted_lists;
