//! Stacked generalisation (Wolpert, 1992): learners are combined by their out-of-fold predictions.
//!
//! `out_of_fold` predicts the training rows with each member. `weighted_mean` combines the members with the weights
//! that `weights` solves for, and `final_model` combines them by a learner. `learner` is the type `stacking`, and
//! `tuned_ensemble` stacks the best candidates of a hyperparameter search.

mod final_model;
pub(crate) mod learner;
mod out_of_fold;
pub(crate) mod tuned_ensemble;
mod weighted_mean;
mod weights;
