//! Confidence intervals and significance tests. Every test is two-sided, and every interval has 95% coverage.

mod bayesian_signed_rank;
pub(crate) mod bootstrap;
pub(crate) mod corrected_t_test;
pub(crate) mod distribution;
pub(crate) mod holm;
pub(crate) mod inference;
mod long_run_variance;
pub(crate) mod rank_tests;
pub(crate) mod ranks;
pub(crate) mod rope;
pub(crate) mod sample_size;
pub(crate) mod single_test_set;
pub(crate) mod test_set_bootstrap;
pub(crate) mod wilcoxon;

#[cfg(test)]
mod tests;
