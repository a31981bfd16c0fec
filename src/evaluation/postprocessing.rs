//! The calibration and the decision thresholds that a learner's fits report.

use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::postprocessing::{CalibrationMethod, ThresholdSelection, ThresholdStatus};
use crate::resample::splits::SplitId;

/// The postprocessing of one learner on one data set.
#[derive(Clone, Debug, Default)]
pub(crate) struct PostprocessingSummary {
    /// The distinct methods that were applied, each after whether it calibrated a member of an ensemble.
    pub calibrations: Vec<(bool, CalibrationMethod)>,
    /// The number of splits in which a class had too few rows for calibration.
    pub omitted_calibration_count: usize,
    /// In the order of the splits. An ensemble has one for each distinct threshold of its members.
    pub thresholds: Vec<(SplitId, ThresholdSelection)>,
}

impl PostprocessingSummary {
    pub(super) fn from_diagnostics<'a>(diagnostics: impl Iterator<Item = (SplitId, &'a FitDiagnostic)>) -> Self {
        let mut summary = Self::default();
        for (split, diagnostic) in diagnostics {
            match *diagnostic {
                FitDiagnostic::Calibrated { is_member, method }
                    if !summary.calibrations.contains(&(is_member, method)) =>
                {
                    summary.calibrations.push((is_member, method));
                }
                FitDiagnostic::CalibrationOmitted => summary.omitted_calibration_count += 1,
                FitDiagnostic::ThresholdSelected(selection) => summary.thresholds.push((split, selection)),
                _ => {}
            }
        }
        summary
    }

    /// The number of splits that have a threshold with this `status`.
    pub(crate) fn count_splits(&self, status: ThresholdStatus) -> usize {
        let splits = self.thresholds.chunk_by(|(a, _), (b, _)| a == b);
        splits.filter(|thresholds| thresholds.iter().any(|(_, selection)| selection.status == status)).count()
    }
}
