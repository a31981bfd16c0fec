//! Learners that combine other learners: bagging, the random forest, AdaBoost, voting and stacking.

pub(crate) mod adaboost;
pub(crate) mod bagging;
pub(crate) mod base_learner;
mod bootstrap;
pub(crate) mod ensemble_model;
pub(crate) mod extra_trees;
mod memory_budget;
pub(crate) mod random_forest;
pub(crate) mod stacking;
pub(crate) mod voting;

#[cfg(test)]
mod memory_tests;
#[cfg(test)]
mod tests;
