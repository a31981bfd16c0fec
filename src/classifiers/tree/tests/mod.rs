//! Tests of whole trees.

mod brute_force;
mod invariance;
mod learner;
mod random_cases;
mod random_splits;
mod reference;
mod support;
