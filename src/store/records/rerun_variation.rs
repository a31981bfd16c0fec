//! The variation between runs of a learner that is not deterministic.

use serde::{Deserialize, Serialize};

/// The variation of one metric between runs of one learner on the same splits with the same seed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RerunVariation {
    /// The learner's name.
    pub learner: String,
    /// The metric's name.
    pub metric: String,
    /// The number of runs, the reported one included.
    pub run_count: usize,
    /// The standard deviation of one run's mean over folds, or of its estimate if that is larger.
    pub sd: f64,
    /// The degrees of freedom of `sd`, by Satterthwaite's approximation over the folds; 0 if no fold varied.
    #[serde(rename = "freedom")]
    pub degrees_of_freedom: f64,
    /// The mean over all runs of the mean over folds, minus that of the reported run.
    pub mean_offset: f64,
    /// The same for the estimate.
    pub estimate_offset: f64,
}
