//! Resampling: divides the rows of a data set into training and test sets.
//!
//! `k_fold`, `holdout` and `bootstrap` assign rows at random, `time_series` by their time, and `predefined` validates
//! splits from elsewhere. `outer` builds the outer splits from them, and `inner` those within a training sample.

mod bootstrap;
pub(crate) mod effective_rows;
mod group_partition;
mod holdout;
pub(crate) mod inner;
mod k_fold;
pub(crate) mod method;
pub(crate) mod outer;
pub(crate) mod predefined;
pub(crate) mod resampling;
pub(crate) mod splits;
#[cfg(test)]
mod tests;
mod time_series;
#[cfg(test)]
mod time_series_tests;
pub(crate) mod units;

pub use method::BootstrapEstimator;
pub use resampling::Resampling;
