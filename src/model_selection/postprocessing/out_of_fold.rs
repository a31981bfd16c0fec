//! The out-of-fold scores of the training rows.

use crate::data::sample::Sample;
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::learner::Learner;
use crate::learn::view::View;
use crate::metrics::mean::RunningMean;
use crate::metrics::predictions::Predictions;
use crate::model_selection::cross_val_predict::{
    Concurrency, InnerFold, StreamNames, cross_val_predict, split_training_rows,
};
use crate::model_selection::platt::CalibrationRow;

/// The number of inner folds, unless there are fewer rows or groups.
pub(crate) const INNER_FOLD_COUNT: usize = 5;

/// The test rows of one inner fold, with the scores of a model that was not fitted on them.
#[derive(Clone)]
pub(crate) struct ScoredFold {
    /// Whether the model was trained on each class. Its score for any other class is meaningless.
    pub is_trained: Vec<bool>,
    pub labels: Vec<u32>,
    pub weights: Vec<f64>,
    /// Row-major.
    pub scores: Vec<f64>,
}

impl ScoredFold {
    /// The `scores` for the `test` rows of `train`, from a model that was fitted on `fold_train`.
    pub(crate) fn new(train: &View, fold_train: &View, test: &Sample, scores: Vec<f64>) -> Self {
        let test = train.select_subsample(test.clone());
        let indices = 0..test.row_indices().len();
        Self {
            is_trained: fold_train.find_present_classes(),
            labels: indices.clone().map(|index| test.label_at(index) as u32).collect(),
            weights: indices.map(|index| test.weight(index)).collect(),
            scores,
        }
    }
}

/// The scores of all inner folds. A row that no fold tests, such as the earliest of a time series, is absent.
#[derive(Clone, Default)]
pub(crate) struct OutOfFoldScores {
    pub folds: Vec<ScoredFold>,
}

/// The rows with one score.
pub(super) struct TiedRows {
    pub score: f64,
    pub positive_weight: f64,
    pub negative_weight: f64,
}

/// The inner folds of `train` whose training rows have at least two classes.
pub(crate) fn create_folds(
    train: &View,
    fold_count: usize,
    names: StreamNames,
    purpose: &str,
    context: &FitContext,
) -> FitResult<Vec<InnerFold>> {
    let mut folds = split_training_rows(train, fold_count, names, purpose, context)?;
    folds.retain(|fold| list_present_classes(&train.select_subsample(fold.train.clone())).len() > 1);
    Ok(folds)
}

/// The classes that have training rows.
pub(super) fn list_present_classes(train: &View) -> Vec<usize> {
    let is_present = train.find_present_classes();
    (0..is_present.len()).filter(|&class| is_present[class]).collect()
}

/// Fails if `predictions` have labels without scores.
pub(super) fn require_scores(predictions: &Predictions) -> FitResult<()> {
    if predictions.scores.is_empty() && !predictions.labels.is_empty() {
        let message = "`calibrate` and `threshold` need class scores, and the learner gave only labels; make it give \
                       scores, as a `command` does with `score:<class>` columns";
        return Err(FitError::Other(message.to_owned()));
    }
    Ok(())
}

impl OutOfFoldScores {
    /// Cross-validates `learner` on `train`.
    pub(super) fn predict(learner: &dyn Learner, train: &View, context: &FitContext) -> FitResult<Self> {
        let score_fold = |fold_train: &View, test: &Sample, predictions: Predictions| {
            require_scores(&predictions)?;
            Ok(ScoredFold::new(train, fold_train, test, predictions.scores))
        };
        let names = StreamNames { split: "postprocessing", fold: "postprocessing fold" };
        let folds = create_folds(train, INNER_FOLD_COUNT, names, "`calibrate` or `threshold`", context)?;
        let mut results = cross_val_predict(&[learner], train, &folds, Concurrency::Parallel, context, score_fold)?;
        let add_scope =
            |error: FitError| FitError::Other(format!("in an inner fold of `calibrate` or `threshold`: {error}"));
        Ok(Self { folds: results.remove(0).map_err(add_scope)?.into_iter().collect::<FitResult<_>>()? })
    }

    /// Applies [`convert_to_log_odds`] to every row.
    pub(super) fn to_log_odds(&self) -> Self {
        let mut converted = self.clone();
        for ScoredFold { is_trained, scores, .. } in &mut converted.folds {
            for row_scores in scores.chunks_exact_mut(is_trained.len()) {
                convert_to_log_odds(row_scores, is_trained);
            }
        }
        converted
    }

    /// The rows as a binary problem of `class` against the rest, each with the score that `get_score` computes from its
    /// class scores. `None` unless there are both positive and negative rows.
    pub(super) fn collect_one_vs_rest(
        &self,
        class: usize,
        mut get_score: impl FnMut(&[f64]) -> f64,
    ) -> Option<Vec<CalibrationRow>> {
        let mut rows = Vec::new();
        for fold in self.folds.iter().filter(|fold| fold.is_trained[class]) {
            let row_scores = fold.scores.chunks_exact(fold.is_trained.len());
            for ((scores, &label), &weight) in row_scores.zip(&fold.labels).zip(&fold.weights) {
                if weight > 0.0 {
                    rows.push(CalibrationRow {
                        score: get_score(scores),
                        is_positive: label as usize == class,
                        weight,
                    });
                }
            }
        }
        (rows.iter().any(|row| row.is_positive) && rows.iter().any(|row| !row.is_positive)).then_some(rows)
    }

    pub(crate) fn measure_memory(&self) -> u64 {
        self.folds.iter().map(|fold| (8 * fold.scores.len() + 12 * fold.labels.len()) as u64).sum()
    }
}

/// Inverts the softmax over the classes that are `is_trained`: the log odds for two classes, and for more the logits
/// with a sum of 0. These are the values of `decision_function` in scikit-learn's logistic regression.
pub(super) fn convert_to_log_odds(probabilities: &mut [f64], is_trained: &[bool]) {
    let mut mean = RunningMean::default();
    let mut class_count = 0;
    for (probability, &is_trained) in probabilities.iter_mut().zip(is_trained) {
        *probability = libm::log(probability.max(f64::MIN_POSITIVE));
        if is_trained {
            mean.add_value(*probability);
            class_count += 1;
        }
    }
    let mean = mean.get_mean().unwrap_or_default();
    let factor = if class_count == 2 { 2.0 } else { 1.0 };
    for logit in probabilities {
        *logit = factor * (*logit - mean);
    }
}

/// Merges the `rows` that have equal scores, by ascending score.
pub(super) fn merge_tied_rows(mut rows: Vec<CalibrationRow>) -> Vec<TiedRows> {
    rows.sort_unstable_by(|a, b| a.score.total_cmp(&b.score));
    let merge_rows = |tied: &[CalibrationRow]| {
        let sum_weights = |is_positive: bool| {
            tied.iter().filter(|row| row.is_positive == is_positive).fold(0.0, |sum, row| sum + row.weight)
        };
        TiedRows { score: tied[0].score, positive_weight: sum_weights(true), negative_weight: sum_weights(false) }
    };
    rows.chunk_by(|a, b| a.score == b.score).map(merge_rows).collect()
}
