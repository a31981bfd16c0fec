//! The records of a fit's outcome, times and diagnostics. postcard stores the order of their fields and variants.

use super::postprocessing::{CalibrationMethodRecord, ThresholdSelectionRecord};
use crate::learn::context::FitError;
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::fit_and_predict::FitReport;
use crate::learn::postprocessing::{CalibrationMethod, ThresholdSelection};
use crate::metrics::predictions::{Predictions, ScoreKind};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;

#[derive(Serialize, Deserialize)]
pub(crate) struct FitReportRecord<'a> {
    outcome: OutcomeRecord<'a>,
    fit_seconds: f64,
    predict_seconds: f64,
    diagnostics: Vec<DiagnosticRecord>,
}

#[derive(Serialize, Deserialize)]
enum OutcomeRecord<'a> {
    Finished(PredictionsRecord<'a>),
    Failed(FitErrorRecord),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct PredictionsRecord<'a> {
    labels: Cow<'a, [u32]>,
    scores: Cow<'a, [f64]>,
    class_count: usize,
    kind: ScoreKindRecord,
}

#[derive(Serialize, Deserialize)]
enum ScoreKindRecord {
    Probability,
    Margin,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum FitErrorRecord {
    TimedOut,
    OutOfMemory { needed: u64 },
    Other(String),
}

#[derive(Serialize, Deserialize)]
enum DiagnosticRecord {
    Unconverged,
    IdColumnExcluded(String),
    HyperparameterSelected {
        key: String,
        value: String,
        on_edge: bool,
    },
    CandidateFailed {
        candidate: String,
        cause: String,
    },
    OutOfBagAccuracy(f64),
    UnconvergedCause(String),
    FeaturesSelected(Vec<String>),
    OutOfBagOmitted,
    OutOfBagIgnoresTime,
    PermutationImportances(Vec<f64>),
    ImportanceFailed(String),
    Calibrated {
        is_member: bool,
        #[serde(with = "CalibrationMethodRecord")]
        method: CalibrationMethod,
    },
    CalibrationOmitted,
    ThresholdSelected(#[serde(with = "ThresholdSelectionRecord")] ThresholdSelection),
    RaceFinished {
        candidate_count: usize,
        fit_count: usize,
    },
    StackingWeight {
        index: usize,
        member: String,
        weight: f64,
    },
    TimeIncludesStartup,
    Traceback(String),
}

impl<'a> From<&'a FitReport> for FitReportRecord<'a> {
    fn from(report: &'a FitReport) -> Self {
        Self {
            outcome: match &report.outcome {
                Ok(predictions) => OutcomeRecord::Finished(predictions.into()),
                Err(error) => OutcomeRecord::Failed(error.clone().into()),
            },
            fit_seconds: report.fit_seconds,
            predict_seconds: report.predict_seconds,
            diagnostics: report.diagnostics.iter().cloned().map(Into::into).collect(),
        }
    }
}

impl From<FitReportRecord<'_>> for FitReport {
    fn from(record: FitReportRecord) -> Self {
        Self {
            outcome: match record.outcome {
                OutcomeRecord::Finished(predictions) => Ok(predictions.into()),
                OutcomeRecord::Failed(error) => Err(error.into_error()),
            },
            fit_seconds: record.fit_seconds,
            predict_seconds: record.predict_seconds,
            diagnostics: record.diagnostics.into_iter().map(Into::into).collect(),
        }
    }
}

impl<'a> From<&'a Predictions> for PredictionsRecord<'a> {
    fn from(predictions: &'a Predictions) -> Self {
        Self {
            labels: Cow::Borrowed(&predictions.labels),
            scores: Cow::Borrowed(&predictions.scores),
            class_count: predictions.class_count,
            kind: match predictions.kind {
                ScoreKind::Probability => ScoreKindRecord::Probability,
                ScoreKind::Margin => ScoreKindRecord::Margin,
            },
        }
    }
}

impl From<PredictionsRecord<'_>> for Predictions {
    fn from(record: PredictionsRecord) -> Self {
        Self {
            labels: record.labels.into_owned(),
            scores: record.scores.into_owned(),
            class_count: record.class_count,
            kind: match record.kind {
                ScoreKindRecord::Probability => ScoreKind::Probability,
                ScoreKindRecord::Margin => ScoreKind::Margin,
            },
        }
    }
}

impl From<FitError> for FitErrorRecord {
    fn from(error: FitError) -> Self {
        match error {
            FitError::TimedOut => Self::TimedOut,
            FitError::OutOfMemory { needed } => Self::OutOfMemory { needed },
            FitError::Other(message) => Self::Other(message),
        }
    }
}

impl FitErrorRecord {
    // Not a `From` impl: a second one for `FitError` would stop `?` from inferring the error type of a closure.
    pub(crate) fn into_error(self) -> FitError {
        match self {
            Self::TimedOut => FitError::TimedOut,
            Self::OutOfMemory { needed } => FitError::OutOfMemory { needed },
            Self::Other(message) => FitError::Other(message),
        }
    }
}

impl From<FitDiagnostic> for DiagnosticRecord {
    fn from(diagnostic: FitDiagnostic) -> Self {
        match diagnostic {
            FitDiagnostic::Unconverged => Self::Unconverged,
            FitDiagnostic::IdColumnExcluded(name) => Self::IdColumnExcluded(name),
            FitDiagnostic::HyperparameterSelected { key, value, on_edge } => {
                Self::HyperparameterSelected { key, value, on_edge }
            }
            FitDiagnostic::CandidateFailed { candidate, cause } => Self::CandidateFailed { candidate, cause },
            FitDiagnostic::OutOfBagAccuracy(accuracy) => Self::OutOfBagAccuracy(accuracy),
            FitDiagnostic::UnconvergedCause(cause) => Self::UnconvergedCause(cause),
            FitDiagnostic::FeaturesSelected(names) => Self::FeaturesSelected(names),
            FitDiagnostic::OutOfBagOmitted => Self::OutOfBagOmitted,
            FitDiagnostic::Calibrated { is_member, method } => Self::Calibrated { is_member, method },
            FitDiagnostic::CalibrationOmitted => Self::CalibrationOmitted,
            FitDiagnostic::ThresholdSelected(selection) => Self::ThresholdSelected(selection),
            FitDiagnostic::OutOfBagIgnoresTime => Self::OutOfBagIgnoresTime,
            FitDiagnostic::PermutationImportances(losses) => Self::PermutationImportances(losses),
            FitDiagnostic::ImportanceFailed(cause) => Self::ImportanceFailed(cause),
            FitDiagnostic::RaceFinished { candidate_count, fit_count } => {
                Self::RaceFinished { candidate_count, fit_count }
            }
            FitDiagnostic::StackingWeight { index, member, weight } => Self::StackingWeight { index, member, weight },
            FitDiagnostic::TimeIncludesStartup => Self::TimeIncludesStartup,
            FitDiagnostic::Traceback(traceback) => Self::Traceback(traceback),
        }
    }
}

impl From<DiagnosticRecord> for FitDiagnostic {
    fn from(record: DiagnosticRecord) -> Self {
        match record {
            DiagnosticRecord::Unconverged => Self::Unconverged,
            DiagnosticRecord::IdColumnExcluded(name) => Self::IdColumnExcluded(name),
            DiagnosticRecord::HyperparameterSelected { key, value, on_edge } => {
                Self::HyperparameterSelected { key, value, on_edge }
            }
            DiagnosticRecord::CandidateFailed { candidate, cause } => Self::CandidateFailed { candidate, cause },
            DiagnosticRecord::OutOfBagAccuracy(accuracy) => Self::OutOfBagAccuracy(accuracy),
            DiagnosticRecord::UnconvergedCause(cause) => Self::UnconvergedCause(cause),
            DiagnosticRecord::FeaturesSelected(names) => Self::FeaturesSelected(names),
            DiagnosticRecord::OutOfBagOmitted => Self::OutOfBagOmitted,
            DiagnosticRecord::Calibrated { is_member, method } => Self::Calibrated { is_member, method },
            DiagnosticRecord::CalibrationOmitted => Self::CalibrationOmitted,
            DiagnosticRecord::ThresholdSelected(selection) => Self::ThresholdSelected(selection),
            DiagnosticRecord::OutOfBagIgnoresTime => Self::OutOfBagIgnoresTime,
            DiagnosticRecord::PermutationImportances(losses) => Self::PermutationImportances(losses),
            DiagnosticRecord::ImportanceFailed(cause) => Self::ImportanceFailed(cause),
            DiagnosticRecord::RaceFinished { candidate_count, fit_count } => {
                Self::RaceFinished { candidate_count, fit_count }
            }
            DiagnosticRecord::StackingWeight { index, member, weight } => {
                Self::StackingWeight { index, member, weight }
            }
            DiagnosticRecord::TimeIncludesStartup => Self::TimeIncludesStartup,
            DiagnosticRecord::Traceback(traceback) => Self::Traceback(traceback),
        }
    }
}
