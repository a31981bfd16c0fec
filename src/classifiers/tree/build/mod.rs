//! Top-down construction of a tree, and its parallelism across columns and subtrees.

pub(super) mod builder;
pub(crate) mod scratch_pool;

mod extra_tree;
mod feature_sampler;
mod node_partition;
mod presort;
mod splitter;
