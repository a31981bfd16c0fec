//! Probability calibration and a decision threshold around any learner.
//!
//! `out_of_fold` predicts the training rows once, `calibrator` and `threshold` are fitted on those predictions in that
//! order, and `learner` applies both to the model of all training rows.

pub(crate) mod calibrator;
mod isotonic;
pub(crate) mod learner;
pub(crate) mod out_of_fold;
mod threshold;

#[cfg(test)]
mod tests;
