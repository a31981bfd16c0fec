//! Warnings and statistics that a fit reports beside its model.

use super::postprocessing::{CalibrationMethod, ThresholdSelection};

/// A warning or a statistic from a fit. It is stored with the predictions and shown in the report.
// The order of the variants is the order in which a fit's diagnostics are stored.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum FitDiagnostic {
    /// A solver stopped at its iteration limit.
    Unconverged,
    /// This categorical column is mostly unique in the training rows, and was excluded.
    IdColumnExcluded(String),
    /// A hyperparameter search selected `value` for `key`.
    HyperparameterSelected {
        /// The hyperparameter; a dotted path for that of a base learner.
        key: String,
        /// The value, formatted as in the name of a grid point.
        value: String,
        /// Whether it is the lowest or highest of three or more numeric candidates.
        on_edge: bool,
    },
    /// A candidate of a hyperparameter search had no score, and was skipped.
    CandidateFailed {
        /// Its hyperparameters, as `key=value,...`.
        candidate: String,
        /// The error message.
        cause: String,
    },
    /// The accuracy of an ensemble on its out-of-bag rows.
    OutOfBagAccuracy(f64),
    /// Accompanies [`FitDiagnostic::Unconverged`] if the cause is known: a clause that states it and the fix.
    UnconvergedCause(String),
    /// The names of the columns that a pipeline's feature selection kept, best first.
    FeaturesSelected(Vec<String>),
    /// An ensemble has no out-of-bag accuracy, because an earlier step read the labels of its out-of-bag rows.
    OutOfBagOmitted,
    /// Scores were calibrated.
    Calibrated {
        /// Whether they are those of a member of an ensemble, and not of the outermost learner.
        is_member: bool,
        /// How they were calibrated.
        method: CalibrationMethod,
    },
    /// A class has no out-of-fold prediction to calibrate on, so its probability is its training frequency.
    CalibrationOmitted,
    /// A decision threshold was set.
    ThresholdSelected(ThresholdSelection),
    /// An ensemble has no out-of-bag accuracy, because its members train on rows later than their out-of-bag rows.
    OutOfBagIgnoresTime,
    /// The permutation importance of each feature column and then of each text column; NaN where it is undefined.
    PermutationImportances(Vec<f64>),
    /// The fit succeeded, but measuring its permutation importances failed with this error message.
    ImportanceFailed(String),
    /// A hyperparameter search raced its candidates.
    RaceFinished {
        /// The number of candidates.
        candidate_count: usize,
        /// The number of fits of candidates on inner folds.
        fit_count: usize,
    },
    /// Stacking gave a member this weight. The weights sum to 1.
    StackingWeight {
        /// The index of the member.
        index: usize,
        /// The name of a member of `stacking`, or the hyperparameters of a candidate as `key=value,...`.
        member: String,
        /// The weight.
        weight: f64,
    },
    /// A program reported no times, so the fit time is that of its whole process.
    TimeIncludesStartup,
    /// Where a Python estimator was when it exceeded a limit.
    Traceback(String),
}
