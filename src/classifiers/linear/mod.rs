//! Linear models: `linear_svm`, and `logistic` in its own directory.
//!
//! `linear_svm` is the L2-regularised linear SVM, one-vs-rest, with the bias penalised like a weight, as in LIBLINEAR.
//! The squared hinge loss with few features is solved by `newton`. Every other problem starts with
//! `dual_coordinate_descent`, which passes an unconverged squared hinge problem on to `newton`.
//!
//! `newton` minimises any `NewtonLoss`; `squared_hinge` and `logistic::loss` implement that trait.

mod coefficients;
mod conjugate_gradients;
mod design_matrix;
mod dual_coordinate_descent;
mod margins;
mod model;
mod newton;
mod outer_products;
mod problem;
mod squared_hinge;

pub(super) mod explanation;

pub(crate) mod learner;
pub(crate) mod logistic;
pub(crate) mod params;
