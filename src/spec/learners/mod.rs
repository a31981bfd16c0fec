//! The readers that turn the keys of each learner type into its typed parameters.

mod auto_tuning;
pub(crate) mod class_weight;
pub(crate) mod command;
pub(crate) mod ensemble;
pub(super) mod gradient_boosting;
pub(crate) mod kernel;
pub(crate) mod knn;
#[cfg(feature = "linfa")]
pub(crate) mod linfa;
pub(crate) mod logistic;
pub(crate) mod majority;
pub(crate) mod naive_bayes;
pub(crate) mod probability;
pub(crate) mod python;
pub(crate) mod scale;
pub(crate) mod svm;
pub(crate) mod tree;
pub(crate) mod tuning;
