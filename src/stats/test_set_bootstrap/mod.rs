//! The cluster bootstrap of a single test set: confidence intervals and paired tests for every metric.
//!
//! 1. [`plan`] assigns the sampling units, which are groups or rows, to blocks, and draws each block's count in each
//!    resample. The draws depend only on the groups, so all learners are paired without sharing anything.
//! 2. [`block_sums`] holds what each block adds to the sums from which the metrics are computed.
//! 3. [`replicates`] computes the metrics of each resample from those sums, at a cost that does not grow with the rows.
//! 4. [`estimate`] turns the replicates into a standard error, and compares with Student's t on the degrees of freedom
//!    that [`effective_size`] and the jackknife allow. Percentiles of the replicates are too narrow with few groups.

mod block_sums;
pub(crate) mod effective_size;
pub(crate) mod estimate;
pub(crate) mod plan;
pub(crate) mod replicates;

#[cfg(test)]
mod simulation_tests;
#[cfg(test)]
mod tests;
