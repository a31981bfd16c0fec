//! The stored form of the diagnostics of calibration and thresholds. postcard stores the order of these declarations.

use crate::learn::postprocessing::{CalibrationMethod, ThresholdRule, ThresholdSelection, ThresholdStatus};
use crate::metrics::metric::Metric;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(remote = "CalibrationMethod")]
pub(super) enum CalibrationMethodRecord {
    Sigmoid,
    Isotonic,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ThresholdRule")]
enum ThresholdRuleRecord {
    Fixed(f64),
    Optimize(Metric),
    AtLeast { metric: Metric, min: f64 },
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ThresholdStatus")]
enum ThresholdStatusRecord {
    Satisfied,
    SingleClass,
    Unreachable,
    TooFewRows,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ThresholdSelection")]
pub(super) struct ThresholdSelectionRecord {
    is_member: bool,
    #[serde(with = "ThresholdRuleRecord")]
    rule: ThresholdRule,
    threshold: Option<f64>,
    #[serde(with = "ThresholdStatusRecord")]
    status: ThresholdStatus,
    inner_recall: Option<f64>,
    inner_specificity: Option<f64>,
}
