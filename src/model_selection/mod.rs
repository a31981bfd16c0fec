//! Wrappers around any learner that cross-validate within its training rows.

pub(crate) mod calibration;
pub(crate) mod cross_val_predict;
pub(crate) mod hyperparameter_search;
pub(crate) mod importance;
pub(crate) mod platt;
pub(crate) mod postprocessing;
pub(crate) mod racing;

#[cfg(test)]
mod tests;

pub use crate::learn::postprocessing::{CalibrationMethod, ThresholdRule};
pub use hyperparameter_search::{Candidate, Hyperparameter, HyperparameterSearch, SearchParams};
pub use postprocessing::learner::{Postprocessed, PostprocessingParams};
pub use racing::SearchMethod;
