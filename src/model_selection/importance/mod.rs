//! Permutation importance (Breiman, 2001): the loss in a metric when one column of the test rows is permuted.
//!
//! [`test_set`] lists the cells that each permutation changes. [`batch`] puts the rows with such a cell, from many
//! permutations, into one data set for one call of the model; [`additive`] replaces that for a linear model on wide
//! data. [`task`] scores each permutation's predictions.

mod additive;
mod batch;
pub(crate) mod task;
mod test_set;
#[cfg(test)]
mod tests;
