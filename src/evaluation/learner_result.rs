//! The results of one learner on one data set.

use super::feature_importance::ImportanceSummary;
use super::feature_selection::FeatureSelection;
use super::metric_estimate::{FoldValues, MetricEstimate};
use super::postprocessing::PostprocessingSummary;
use super::stacking::MemberWeight;
use crate::metrics::confusion_matrix::ConfusionMatrix;
use crate::metrics::reliability::ReliabilityPoint;
use crate::metrics::threshold_curve::InterpolatedCurves;
use crate::resample::splits::SplitId;
use crate::store::fit::FitKind;
use crate::store::records::rerun_variation::RerunVariation;

/// The results of one learner on one data set.
#[derive(Clone, Debug)]
pub(crate) struct LearnerResult {
    /// The estimate of each metric.
    pub estimates: Vec<MetricEstimate>,
    /// The fit time of each split; `None` where the fit failed.
    pub fit_seconds: FoldValues,
    /// The time to predict the test rows of each split; `None` where the fit failed.
    pub predict_seconds: FoldValues,
    /// Whether a fit time is that of a whole process, because its program reported no times.
    pub time_includes_startup: bool,
    /// The fits that failed, including those of the learning curve.
    pub failures: Vec<FailedFit>,
    /// The splits in which a solver stopped before convergence. They are scored like the others.
    pub unconverged_splits: Vec<SplitId>,
    /// The distinct causes that the learner reported for unconverged fits.
    pub unconverged_causes: Vec<String>,
    /// For a nondeterministic learner, the variation of each metric between reruns.
    pub rerun_variation: Vec<RerunVariation>,
    /// The confusion matrix, summed over the successful folds of all repeats.
    pub confusion: ConfusionMatrix,
    /// Each class's one-vs-rest AUC, averaged over the folds in which it is defined.
    pub class_auc: Vec<Option<f64>>,
    /// The ROC and precision-recall curves, averaged over folds; `None` if AUC is undefined.
    pub curves: Option<InterpolatedCurves>,
    /// The reliability curve of all folds together; empty without probabilities.
    pub reliability_curve: Vec<ReliabilityPoint>,
    /// The calibration methods and the decision thresholds of the successful splits.
    pub postprocessing: PostprocessingSummary,
    /// The points by ascending training fraction, ending at 1; empty unless the spec sets `learning_curve`.
    pub learning_curve: Vec<LearningCurvePoint>,
    /// The values that the hyperparameter search selected.
    pub tuned_hyperparameters: Vec<TunedHyperparameter>,
    /// The weights of the members of a stack or of a tuned ensemble, in the order of the splits.
    pub member_weights: Vec<MemberWeight>,
    /// The candidates of the hyperparameter search that had no score.
    pub failed_candidates: Vec<FailedCandidate>,
    /// An ensemble's accuracy on its out-of-bag training rows, if it sets `oob`.
    pub out_of_bag: Option<FoldValues>,
    /// The columns that were excluded as identifiers in at least one fold.
    pub id_columns: Vec<String>,
    /// The features that a pipeline selected, for each successful split that selected any.
    pub feature_selections: Vec<FeatureSelection>,
    /// The permutation importances, if the spec sets `importance`.
    pub importances: Option<ImportanceSummary>,
    /// Whether `oob` is set, but the estimate is invalid because of an earlier step.
    pub is_out_of_bag_omitted: bool,
    /// Whether it has no out-of-bag accuracy, because the data set has a timeline.
    pub does_out_of_bag_ignore_time: bool,
}

impl LearnerResult {
    /// The number of splits whose fit failed. Unless it is 0, the learner has no estimate and is not tested or ranked.
    pub(crate) fn count_failed_folds(&self) -> usize {
        self.failures.iter().filter(|failure| failure.kind == FitKind::Split).count()
    }

    /// Whether the fit of at least one split failed.
    pub(crate) fn has_failed_folds(&self) -> bool {
        self.failures.iter().any(|failure| failure.kind == FitKind::Split)
    }

    /// Whether the fit of at least one split did not converge.
    pub(crate) fn has_unconverged_folds(&self) -> bool {
        !self.unconverged_splits.is_empty()
    }
}

/// A fit that produced no predictions.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FailedFit {
    /// Its split.
    pub split: SplitId,
    /// Which rows it was trained on.
    pub kind: FitKind,
    /// The error message.
    pub cause: String,
}

/// The scores after training on a fraction of each split's training rows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LearningCurvePoint {
    /// The fraction of the training rows.
    pub training_fraction: f64,
    /// The mean number of training rows.
    pub mean_training_size: f64,
    /// The test scores of each metric.
    pub test: Vec<FoldValues>,
    /// The training scores of each metric, if the spec sets `training_scores`.
    pub training: Option<Vec<FoldValues>>,
    /// The number of fits that failed.
    pub failed_count: usize,
    /// The number of fits that did not converge.
    pub unconverged_count: usize,
}

/// The values that the search selected for one hyperparameter.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TunedHyperparameter {
    /// The spec key, which is a dotted path for a base learner's.
    pub key: String,
    /// The selected values, in the order of the splits. An ensemble of tuned learners can select several per split.
    pub choices: Vec<TuningChoice>,
}

/// A hyperparameter value that was selected in one split.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TuningChoice {
    /// The split.
    pub split: SplitId,
    /// The value.
    pub value: String,
    /// Whether the value is the minimum or the maximum of the grid.
    pub is_on_edge: bool,
}

/// How often a hyperparameter value was selected.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ChoiceCount<'a> {
    /// The value.
    pub value: &'a str,
    /// The number of splits that selected it.
    pub fold_count: usize,
    /// Whether the value is the minimum or the maximum of the grid.
    pub is_on_edge: bool,
}

impl TunedHyperparameter {
    /// The distinct selected values by descending frequency. Ties are in order of first occurrence.
    pub(crate) fn count_choices(&self) -> Vec<ChoiceCount<'_>> {
        let mut counts: Vec<ChoiceCount> = Vec::new();
        for TuningChoice { value, is_on_edge, .. } in &self.choices {
            match counts.iter_mut().find(|count| count.value == value) {
                Some(count) => count.fold_count += 1,
                None => counts.push(ChoiceCount { value, fold_count: 1, is_on_edge: *is_on_edge }),
            }
        }
        counts.sort_by_key(|count| std::cmp::Reverse(count.fold_count));
        counts
    }

    /// A most frequent value that is on the edge of the grid, which suggests that the optimum is outside the grid.
    pub(crate) fn find_mode_on_edge(&self) -> Option<ChoiceCount<'_>> {
        let counts = self.count_choices();
        let max_count = counts.first()?.fold_count;
        counts.into_iter().find(|count| count.fold_count == max_count && count.is_on_edge)
    }
}

/// A candidate of the hyperparameter search that had no score.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FailedCandidate {
    /// Its hyperparameters, as `key=value,...`.
    pub candidate: String,
    /// The error message of its first failure.
    pub cause: String,
    /// The splits in which it failed.
    pub splits: Vec<SplitId>,
}
