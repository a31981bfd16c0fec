//! Planned and stored fits, their keys, and their conversions to and from records.

use super::records::digest::Digest;
use super::records::fit::{FitKindRecord, FitPlanRecord, FitRecord, PlannedFitRecord, TrainingPredictionsRecord};
use super::records::learner_entry::LearnerEntry;
use crate::learn::fit_and_predict::FitReport;
use crate::metrics::predictions::Predictions;
use crate::resample::splits::SplitId;
use std::borrow::Cow;

/// Which rows a fit trains on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FitKind {
    /// The split's training rows. `scores.csv` reports these fits.
    Split,
    /// This fraction, below 1, of the split's training rows: a point of a learning curve.
    TrainingFraction(f64),
    /// Every row, tested on every row: the training error that the .632 estimators need.
    AllRows,
    /// The split's training rows and seed again, numbered from 0: measures the variation of a learner that is not
    /// deterministic.
    Rerun(u32),
}

/// A fit on a data set, for any learner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PlannedFit {
    /// The split.
    pub split: SplitId,
    /// Which rows it trains on.
    pub kind: FitKind,
    /// A digest of the data, the split and the kind.
    pub key: Digest,
    /// A digest of the column names. It is not stored in the plan, since data sets with equal values have one plan.
    pub column_names_hash: Digest,
}

impl PlannedFit {
    /// Whether `learner` gets this fit.
    pub(crate) fn applies_to(&self, learner: &LearnerEntry) -> bool {
        learner.is_rerun || !matches!(self.kind, FitKind::Rerun(_))
    }

    /// The key under which `learner`'s result is stored: a digest of everything that determines it.
    pub(super) fn compute_record_key(&self, learner: &LearnerEntry) -> Digest {
        if learner.has_program {
            Digest::from_parts(&[learner.key.as_bytes(), self.key.as_bytes(), self.column_names_hash.as_bytes()])
        } else {
            Digest::from_parts(&[learner.key.as_bytes(), self.key.as_bytes()])
        }
    }
}

/// The labels and the fits of a data set, with which its predictions can be scored without the data file.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FitPlan {
    /// Each row's class.
    pub labels: Vec<u32>,
    /// Each row's position among the file's data rows.
    pub row_numbers: Vec<u32>,
    /// Each row's sample weight. They are a record of their own, under [`FitPlan::compute_weights_key`].
    pub weights: Option<Vec<f64>>,
    /// Each row's group, if the bootstrap resamples groups. They are stored under [`FitPlan::compute_groups_key`].
    pub groups: Option<Vec<u32>>,
    /// Every [`FitKind::Split`] in order of repeat and fold, then each [`FitKind::TrainingFraction`] in that order,
    /// then [`FitKind::AllRows`], then each [`FitKind::Rerun`].
    pub fits: Vec<PlannedFit>,
}

impl FitPlan {
    /// The key under which the plan with these `fits` is stored. Their keys cover the labels.
    pub(crate) fn compute_key(fits: &[PlannedFit]) -> Digest {
        Digest::from_parts(&[b"plan", &fits.iter().flat_map(|planned| planned.key.0).collect::<Vec<u8>>()])
    }

    /// The key under which the weights of the plan with `plan_key` are stored.
    pub(super) fn compute_weights_key(plan_key: Digest) -> Digest {
        Digest::from_parts(&[b"weights", plan_key.as_bytes()])
    }

    /// The key under which the groups of the plan with `plan_key` are stored.
    pub(super) fn compute_groups_key(plan_key: Digest) -> Digest {
        Digest::from_parts(&[b"groups", plan_key.as_bytes()])
    }

    pub(super) fn to_record(&self) -> FitPlanRecord<'_> {
        let convert_fit = |planned: &PlannedFit| PlannedFitRecord {
            repeat: planned.split.repeat,
            fold: planned.split.fold,
            kind: match planned.kind {
                FitKind::Split => FitKindRecord::Split,
                FitKind::TrainingFraction(fraction) => FitKindRecord::TrainingFraction(fraction),
                FitKind::AllRows => FitKindRecord::AllRows,
                FitKind::Rerun(index) => FitKindRecord::Rerun(index),
            },
            key: planned.key,
        };
        FitPlanRecord {
            labels: Cow::Borrowed(&self.labels),
            row_numbers: Cow::Borrowed(&self.row_numbers),
            fits: self.fits.iter().map(convert_fit).collect(),
        }
    }

    pub(super) fn from_record(record: FitPlanRecord, column_names_hash: Digest) -> Self {
        let convert_fit = |planned: PlannedFitRecord| PlannedFit {
            split: SplitId { repeat: planned.repeat, fold: planned.fold },
            kind: match planned.kind {
                FitKindRecord::Split => FitKind::Split,
                FitKindRecord::TrainingFraction(fraction) => FitKind::TrainingFraction(fraction),
                FitKindRecord::AllRows => FitKind::AllRows,
                FitKindRecord::Rerun(index) => FitKind::Rerun(index),
            },
            key: planned.key,
            column_names_hash,
        };
        Self {
            labels: record.labels.into_owned(),
            row_numbers: record.row_numbers.into_owned(),
            weights: None,
            groups: None,
            fits: record.fits.into_iter().map(convert_fit).collect(),
        }
    }
}

/// A finished or failed fit.
#[derive(Clone, Debug)]
pub(crate) struct StoredFit {
    /// The indices of the test rows, ascending.
    pub test_rows: Vec<u32>,
    /// The predictions for `test_rows` or the error, with times and diagnostics.
    pub report: FitReport,
    /// The number of training rows, bootstrap copies included.
    pub training_size: usize,
    /// The predictions for the training rows, if the spec requests `training_scores`.
    pub training: Option<TrainingPredictions>,
}

/// A model's predictions for its training rows.
#[derive(Clone, Debug)]
pub(crate) struct TrainingPredictions {
    /// The indices of the distinct training rows, ascending.
    pub row_indices: Vec<u32>,
    /// The predictions for `row_indices`.
    pub predictions: Predictions,
}

impl StoredFit {
    pub(super) fn to_record(&self) -> FitRecord<'_> {
        FitRecord {
            test_rows: Cow::Borrowed(&self.test_rows),
            report: (&self.report).into(),
            training_size: self.training_size,
            training: self.training.as_ref().map(|training| TrainingPredictionsRecord {
                row_indices: Cow::Borrowed(&training.row_indices),
                predictions: (&training.predictions).into(),
            }),
        }
    }

    pub(super) fn from_record(record: FitRecord) -> Self {
        Self {
            test_rows: record.test_rows.into_owned(),
            report: record.report.into(),
            training_size: record.training_size,
            training: record.training.map(|training| TrainingPredictions {
                row_indices: training.row_indices.into_owned(),
                predictions: training.predictions.into(),
            }),
        }
    }
}
