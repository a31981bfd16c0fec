//! The records of a data set's plan and of one fit. postcard stores the order of their fields and variants.
//!
//! A record borrows its arrays when it is encoded and owns them when it is decoded, so neither direction copies them.

use super::digest::Digest;
use super::fit_report::{FitReportRecord, PredictionsRecord};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

#[derive(Serialize, Deserialize)]
pub(crate) struct FitPlanRecord<'a> {
    pub labels: Cow<'a, [u32]>,
    pub row_numbers: Cow<'a, [u32]>,
    pub fits: Vec<PlannedFitRecord>,
}

/// The sample weights of a plan, if its data set has any.
#[derive(Serialize, Deserialize)]
pub(crate) struct WeightsRecord<'a> {
    pub weights: Cow<'a, [f64]>,
}

/// The groups of a plan, if the bootstrap of its test set resamples groups.
#[derive(Serialize, Deserialize)]
pub(crate) struct GroupsRecord<'a> {
    pub groups: Cow<'a, [u32]>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PlannedFitRecord {
    pub repeat: u32,
    pub fold: u32,
    pub kind: FitKindRecord,
    pub key: Digest,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum FitKindRecord {
    Split,
    TrainingFraction(f64),
    AllRows,
    Rerun(u32),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct FitRecord<'a> {
    pub test_rows: Cow<'a, [u32]>,
    pub report: FitReportRecord<'a>,
    pub training_size: usize,
    pub training: Option<TrainingPredictionsRecord<'a>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TrainingPredictionsRecord<'a> {
    pub row_indices: Cow<'a, [u32]>,
    pub predictions: PredictionsRecord<'a>,
}
