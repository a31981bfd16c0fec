//! `logistic`: penalised logistic regression, multinomial for more than two classes.
//!
//! `loss` states the problem for the shared Newton solver. It evaluates the rows with `probabilities`, and multiplies
//! by a `FeatureMatrix`, which is a `dense_matrix` or a `sparse_matrix`. Each Newton step comes from a `StepSolver`:
//! `l2_step` or `l1_step`.

mod dense_matrix;
mod feature_matrix;
mod l1_step;
mod l2_step;
mod loss;
mod model;
mod preconditioner;
mod probabilities;
mod sparse_matrix;

pub(crate) mod learner;
pub(crate) mod params;

#[cfg(test)]
mod tests;
