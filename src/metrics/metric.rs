//! The metrics, with their names, directions, ranges and required prediction types.

use super::predictions::{Predictions, ScoreKind};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;
use std::ops::RangeInclusive;

/// A classification metric. Formulas follow scikit-learn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Metric {
    /// The fraction of rows that are predicted correctly.
    Accuracy,
    /// The fraction of rows that are misclassified.
    Error,
    /// The mean recall of the classes that occur in the true labels.
    BalancedAccuracy,
    /// TP / (TP + FP), of the positive class or as a macro average.
    Precision,
    /// TP / (TP + FN), or sensitivity, of the positive class or as a macro average.
    Recall,
    /// TN / (TN + FP), of the positive class or as a macro average.
    Specificity,
    /// FP / (TN + FP), of the positive class or as a macro average.
    Fpr,
    /// 2TP / (2TP + FP + FN), of the positive class or as a macro average.
    F1,
    /// The mean F1 of the classes that occur in the true or the predicted labels.
    F1Macro,
    /// The F1 of the counts summed over classes, which equals accuracy.
    F1Micro,
    /// The classes' F1, weighted by support.
    F1Weighted,
    /// The area under the ROC curve, of the positive class or as a one-vs-rest macro average.
    Auc,
    /// Hand and Till's one-vs-one AUC: the mean over pairs of classes.
    AucOvo,
    /// The mean of the precision at each positive row's score.
    AveragePrecision,
    /// Matthews' correlation coefficient.
    Mcc,
    /// Cohen's kappa.
    Kappa,
    /// The mean negative logarithm of the true class's probability.
    LogLoss,
    /// The mean squared error of the probabilities, halved for two classes.
    Brier,
    /// TN / (TN + FN), the negative predictive value, of the positive class or as a macro average.
    Npv,
    /// The expected calibration error in ten equal bins, of the positive class or else of the most probable one.
    CalibrationError,
}

/// The type of prediction that a metric requires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Requirement {
    /// Predicted labels.
    Labels,
    /// Class scores of any kind, of which only the order is used.
    Ranking,
    /// Class probabilities.
    Probabilities,
}

impl Requirement {
    /// Whether `predictions` meet this requirement.
    pub(crate) fn is_met_by(self, predictions: &Predictions) -> bool {
        match self {
            Self::Labels => true,
            Self::Ranking => !predictions.scores.is_empty(),
            Self::Probabilities => !predictions.scores.is_empty() && predictions.kind == ScoreKind::Probability,
        }
    }
}

impl Metric {
    /// Every metric.
    pub const ALL: [Self; 20] = [
        Self::Accuracy,
        Self::Error,
        Self::BalancedAccuracy,
        Self::Precision,
        Self::Recall,
        Self::Specificity,
        Self::Fpr,
        Self::F1,
        Self::F1Macro,
        Self::F1Micro,
        Self::F1Weighted,
        Self::Auc,
        Self::AucOvo,
        Self::AveragePrecision,
        Self::Mcc,
        Self::Kappa,
        Self::LogLoss,
        Self::Brier,
        Self::Npv,
        Self::CalibrationError,
    ];

    fn get_name_and_title(self) -> (&'static str, &'static str) {
        match self {
            Self::Accuracy => ("accuracy", "accuracy"),
            Self::Error => ("error", "error"),
            Self::BalancedAccuracy => ("balanced_accuracy", "balanced accuracy"),
            Self::Precision => ("precision", "precision"),
            Self::Recall => ("recall", "recall"),
            Self::Specificity => ("specificity", "specificity"),
            Self::Fpr => ("fpr", "false positive rate"),
            Self::F1 => ("f1", "F1"),
            Self::F1Macro => ("f1_macro", "macro F1"),
            Self::F1Micro => ("f1_micro", "micro F1"),
            Self::F1Weighted => ("f1_weighted", "weighted F1"),
            Self::Auc => ("auc", "AUC"),
            Self::AucOvo => ("auc_ovo", "one-against-one AUC"),
            Self::AveragePrecision => ("average_precision", "average precision"),
            Self::Mcc => ("mcc", "MCC"),
            Self::Kappa => ("kappa", "kappa"),
            Self::LogLoss => ("log_loss", "log loss"),
            Self::Brier => ("brier", "Brier score"),
            Self::Npv => ("npv", "NPV"),
            Self::CalibrationError => ("calibration_error", "calibration error"),
        }
    }

    /// The name in specs and CSV files.
    pub fn name(self) -> &'static str {
        let (name, _) = self.get_name_and_title();
        name
    }

    /// The name in prose.
    pub fn title(self) -> &'static str {
        let (_, title) = self.get_name_and_title();
        title
    }

    /// The metric with this [`Metric::name`].
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|metric| metric.name() == name)
    }

    /// Whether a higher value is better.
    pub fn higher_is_better(self) -> bool {
        !matches!(self, Self::Error | Self::Fpr | Self::LogLoss | Self::Brier | Self::CalibrationError)
    }

    /// `value`, negated if lower is better, so that higher is always better.
    pub(crate) fn to_higher_is_better(self, value: f64) -> f64 {
        if self.higher_is_better() { value } else { -value }
    }

    /// The possible values on a data set with `class_count` classes.
    pub(crate) fn get_range(self, class_count: usize) -> RangeInclusive<f64> {
        match self {
            Self::Mcc | Self::Kappa => -1.0..=1.0,
            Self::LogLoss => 0.0..=f64::INFINITY,
            Self::Brier if class_count > 2 => 0.0..=2.0,
            _ => 0.0..=1.0,
        }
    }

    /// The type of prediction that this metric requires.
    pub(crate) fn get_requirement(self) -> Requirement {
        match self {
            Self::Auc | Self::AucOvo | Self::AveragePrecision => Requirement::Ranking,
            Self::LogLoss | Self::Brier | Self::CalibrationError => Requirement::Probabilities,
            _ => Requirement::Labels,
        }
    }

    /// Whether this metric is undefined for decision scores.
    pub fn needs_probabilities(self) -> bool {
        self.get_requirement() == Requirement::Probabilities
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Metric {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for Metric {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        Self::from_name(&name).ok_or_else(|| serde::de::Error::custom(format!("there is no metric `{name}`")))
    }
}
