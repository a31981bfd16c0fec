//! `naive_bayes`: the class prior times an independent likelihood for each column.
//!
//! `learner` assigns each column to a `Likelihood`: `gaussian`, `multinomial`, or `discrete` for categorical and
//! Bernoulli columns. Each is estimated from `class_rows`, and adds its logarithm to the scores in `model`. A missing
//! value is omitted from both the estimate and the score.

mod class_rows;
mod discrete;
mod gaussian;
mod model;

pub(crate) mod learner;
pub(crate) mod multinomial;
pub(crate) mod params;

#[cfg(test)]
mod tests;
