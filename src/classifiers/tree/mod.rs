//! Decision trees: CART (Breiman, Friedman, Olshen and Stone, 1984), with the gain ratio, multiway splits and
//! error-based pruning of C4.5 (Quinlan, 1993) as options.
//!
//! [`decision_tree`] is the learner and [`params`] holds its hyperparameters. Fitting has five layers, each of which
//! imports only from those before it:
//!
//! 1. `sort` packs a row and its rank into one integer, and sorts such integers.
//! 2. `index` replaces feature values by their ranks, once per data set.
//! 3. `partition` holds a node's rows and presorted columns, and divides them at a split.
//! 4. `split` finds the best split of a node, with one finder for each kind of column and node.
//! 5. `build` runs the top-down recursion, in parallel where nodes are large.
//!
//! SIMD code computes approximate gains, which only shortlist thresholds. `criterion` then evaluates the shortlist
//! from exact integer sums, so every finder, vector width and thread count gives the same tree.

pub(crate) mod criterion;
pub(crate) mod decision_tree;
pub(crate) mod params;

pub(crate) mod build;
mod explain;
pub(super) mod fitted_tree;
pub(super) mod index;
mod model;
mod node_statistics;
mod partition;
pub(super) mod prediction;
mod pruning;
mod scratch_buffer;
mod sort;
mod split;

#[cfg(test)]
mod tests;
