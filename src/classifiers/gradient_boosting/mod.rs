//! Histogram-based gradient boosting (Friedman, 2001; Ke et al., 2017).
//!
//! Each round adds one regression tree per output to the scores, by a Newton step on the log loss. The stages are:
//!
//! 1. `bin_mapper` replaces the values of a column by at most 256 bins, chosen from the training rows, and
//!    `binned_data` lays the bins out for histograms.
//! 2. `loss` computes each row's gradient and Hessian, and `row_sampler` samples the rows and rounds both to integers.
//! 3. `histogram` sums them by bin, and `split_finder` selects a node's split: by `threshold_scan` and
//!    `subset_search`, or from the candidates of `random_split`.
//! 4. `grower` splits the leaf with the largest gain until the tree is complete, and `partition` moves the rows.
//! 5. `booster` runs the rounds on one set of rows. `training` runs one booster per inner fold, until
//!    `early_stopping` ends them.
//!
//! All sums over rows are either integers or have a fixed order, so threads, vector widths, memory and the layout of
//! the data change no bit. The fitted trees have the nodes and the traversal of a decision tree.

pub(crate) mod learner;
pub(crate) mod params;

mod bin_mapper;
mod binned_data;
mod booster;
mod early_stopping;
mod gradient_sum;
mod grower;
mod histogram;
mod loss;
mod model;
mod partition;
mod random_split;
mod refitted_folds;
mod row_sampler;
mod split;
mod split_finder;
mod subset_search;
mod threshold_scan;
mod training;

#[cfg(test)]
mod tests;
