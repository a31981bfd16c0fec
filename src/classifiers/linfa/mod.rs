//! linfa's classifiers as baselines: unmodified, on foldwise's splits and preprocessed features.
//! `docs/linfa.md` says how each is configured and where it differs from foldwise's own learners.

#[cfg(feature = "linfa")]
mod adapter;
#[cfg(feature = "linfa")]
pub(crate) mod ensemble;
#[cfg(feature = "linfa")]
pub(crate) mod ftrl;
#[cfg(feature = "linfa")]
pub(crate) mod logistic;
#[cfg(feature = "linfa")]
pub(crate) mod naive_bayes;
#[cfg(feature = "linfa")]
pub(crate) mod svm;
#[cfg(feature = "linfa")]
pub(crate) mod tree;
#[cfg(feature = "linfa")]
mod watchdog;

#[cfg(all(test, feature = "linfa"))]
mod tests;

/// The version of linfa that `Cargo.toml` requires. A build records the one that it has, where cargo reveals that.
pub(crate) const LINFA_VERSION: &str = "0.8.1";
