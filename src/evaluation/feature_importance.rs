//! The permutation importance of each feature, over the splits of one data set.

use super::metric_estimate::FoldValues;
use super::stored_fits::ScoredFit;
use crate::learn::diagnostic::FitDiagnostic;
use crate::resample::splits::SplitId;

/// The loss in the first metric when a feature is permuted, over the splits in which that is defined.
#[derive(Clone, Debug)]
pub(crate) struct FeatureImportance {
    pub name: String,
    pub mean: Option<f64>,
    pub sd: Option<f64>,
}

/// A successful fit whose importances could not be measured.
#[derive(Clone, Debug)]
pub(crate) struct ImportanceFailure {
    pub split: SplitId,
    pub cause: String,
}

/// The permutation importances of one learner on one data set.
#[derive(Clone, Debug)]
pub(crate) struct ImportanceSummary {
    /// In the order of the columns. All are undefined if a fit or a measurement failed.
    pub features: Vec<FeatureImportance>,
    /// The number of splits in which some importance is defined.
    pub defined_split_count: usize,
    pub failures: Vec<ImportanceFailure>,
}

impl ImportanceSummary {
    /// `None` without `feature_names`, which the manifest has only if the spec sets `importance`.
    pub(super) fn from_folds(feature_names: &[String], folds: &[ScoredFit]) -> Option<Self> {
        if feature_names.is_empty() {
            return None;
        }
        let mut losses_by_fold: Vec<&[f64]> = Vec::new();
        let mut failures = Vec::new();
        for fold in folds {
            for diagnostic in &fold.diagnostics {
                match diagnostic {
                    FitDiagnostic::PermutationImportances(losses) => losses_by_fold.push(losses),
                    FitDiagnostic::ImportanceFailed(cause) => {
                        failures.push(ImportanceFailure { split: fold.planned.split, cause: cause.clone() });
                    }
                    _ => {}
                }
            }
        }
        if losses_by_fold.len() != folds.len() {
            losses_by_fold.clear();
        }
        losses_by_fold.retain(|losses| losses.iter().any(|loss| !loss.is_nan()));
        let summarize_feature = |(column, name): (usize, &String)| {
            let get_loss = |losses: &&[f64]| losses.get(column).copied().filter(|loss| !loss.is_nan());
            let FoldValues { mean, sd, .. } = losses_by_fold.iter().map(get_loss).collect();
            FeatureImportance { name: name.clone(), mean, sd }
        };
        let features = feature_names.iter().enumerate().map(summarize_feature).collect();
        Some(Self { features, defined_split_count: losses_by_fold.len(), failures })
    }

    /// The columns with a defined importance, by descending mean.
    pub(crate) fn rank_columns(&self) -> Vec<usize> {
        let get_mean = |column: usize| self.features[column].mean;
        let mut columns: Vec<usize> = (0..self.features.len()).filter(|&column| get_mean(column).is_some()).collect();
        columns.sort_by(|&a, &b| get_mean(b).partial_cmp(&get_mean(a)).unwrap_or(std::cmp::Ordering::Equal));
        columns
    }
}
