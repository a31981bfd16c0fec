//! Runs one fit and its predictions: measures their time, validates the output and catches panics.

use super::context::{FitContext, FitError, FitResult};
use super::diagnostic::FitDiagnostic;
use super::learner::{Learner, Model};
use super::view::View;
use crate::data::dataset::Dataset;
use crate::metrics::predictions::Predictions;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The predictions, timings and diagnostics of one fit.
#[derive(Clone, Debug)]
pub(crate) struct FitReport {
    /// The predictions, or the error that prevented them.
    pub outcome: FitResult<Predictions>,
    /// The time of the fit's tasks, plus that of the cache entries that it used.
    pub fit_seconds: f64,
    /// The same for predicting the test rows.
    pub predict_seconds: f64,
    /// The warnings and statistics that the fit reported.
    pub diagnostics: Vec<FitDiagnostic>,
}

impl FitReport {
    /// The report of a fit that never started.
    pub(crate) fn from_error(error: FitError) -> Self {
        Self { outcome: Err(error), fit_seconds: 0.0, predict_seconds: 0.0, diagnostics: Vec::new() }
    }

    /// Fits `learner` on `train` in this process, and predicts the ascending `rows` from the unlabeled data set.
    /// If `rows` includes both training rows and test rows, `predict_seconds` covers the test rows only.
    pub(crate) fn fit_and_predict(learner: &dyn Learner, train: &View, rows: &[u32], context: &FitContext) -> Self {
        let (report, _) = Self::fit_and_keep_model(learner, train, None, rows, context);
        report
    }

    /// [`FitReport::fit_and_predict`], which also returns the model if it succeeded. With `new_data`, `rows` are
    /// its rows.
    pub(crate) fn fit_and_keep_model(
        learner: &dyn Learner,
        train: &View,
        new_data: Option<&Dataset>,
        rows: &[u32],
        context: &FitContext,
    ) -> (Self, Option<Box<dyn Model>>) {
        let fits_when_predicting = learner.scheduling_hints().fits_when_predicting;
        let model = catch_panic(|| context.run_timed(|| learner.fit(train, context)));
        let mut fit_time = context.elapsed_time();
        let earlier_prediction_time = context.reported_prediction_time();
        let mut test_end_time = None;
        let outcome = model.as_deref().map_err(FitError::clone).and_then(|model| {
            context.check()?;
            let score_bytes = 16 * (rows.len() * train.data().classes.len()) as u64;
            train.fold_cache().evict_above(context.memory().saturating_sub(model.memory() + score_bytes));
            if let Some(new_data) = new_data {
                return predict_checked(model, new_data, rows, context);
            }
            let data = train.unlabeled_data();
            let (training_rows, test_rows) = partition_rows(rows, train.row_indices());
            // A second call would make a model that fits when it predicts fit twice.
            if training_rows.is_empty() || test_rows.is_empty() || fits_when_predicting {
                return predict_checked(model, data, rows, context);
            }
            let test = predict_checked(model, data, &test_rows, context)?;
            test_end_time = Some(context.elapsed_time());
            let training = predict_checked(model, data, &training_rows, context)?;
            Ok(interleave_predictions(rows, &test_rows, &test, &training))
        });
        let test_end_time = test_end_time.unwrap_or_else(|| context.elapsed_time());
        if fits_when_predicting {
            fit_time = test_end_time.saturating_sub(context.reported_prediction_time() - earlier_prediction_time);
        }
        let mut diagnostics = context.collect_diagnostics();
        if matches!(outcome, Err(FitError::TimedOut | FitError::OutOfMemory { .. })) {
            diagnostics.extend(context.get_traceback());
        }
        let model = model.ok().filter(|_| outcome.is_ok());
        let report = Self {
            outcome,
            fit_seconds: fit_time.as_secs_f64(),
            predict_seconds: test_end_time.saturating_sub(fit_time).as_secs_f64(),
            diagnostics,
        };
        (report, model)
    }
}

fn predict_checked(model: &dyn Model, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
    let predictions = catch_panic(|| context.run_timed(|| model.predict(data, rows, context)))?;
    validate_predictions(predictions, rows.len(), data.classes.len())
}

/// The `rows` that are among `training_rows`, and the others. All are ascending.
fn partition_rows(rows: &[u32], training_rows: &[u32]) -> (Vec<u32>, Vec<u32>) {
    let mut training_rows = training_rows.iter().peekable();
    rows.iter().partition(|&row| {
        while training_rows.next_if(|&training_row| training_row < row).is_some() {}
        training_rows.peek() == Some(&row)
    })
}

/// The predictions for `rows`, from those for its `test_rows` and those for the others.
fn interleave_predictions(rows: &[u32], test_rows: &[u32], test: &Predictions, training: &Predictions) -> Predictions {
    let has_scores = !test.scores.is_empty() && !training.scores.is_empty();
    let mut labels = Vec::with_capacity(rows.len());
    let mut scores = Vec::with_capacity(test.scores.len() + training.scores.len());
    let mut test_count = 0;
    for (index, row) in rows.iter().enumerate() {
        let is_test = test_rows.get(test_count) == Some(row);
        let source = if is_test { test } else { training };
        let source_index = if is_test { test_count } else { index - test_count };
        labels.push(source.labels[source_index]);
        if has_scores {
            scores.extend_from_slice(source.get_row_scores(source_index));
        }
        test_count += usize::from(is_test);
    }
    Predictions { labels, scores, ..*test }
}

/// Converts a panic in `work` to an error of this fit alone.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> FitResult<T>) -> FitResult<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(FitError::Other(format!("panicked: {}", message.unwrap_or("no message"))))
    })
}

/// Fails unless `predictions` has a valid label, and finite scores or none, for each of `row_count` rows.
pub(crate) fn validate_predictions(
    predictions: Predictions,
    row_count: usize,
    class_count: usize,
) -> FitResult<Predictions> {
    let Predictions { labels, scores, .. } = &predictions;
    let has_valid_score_count = scores.is_empty() || scores.len() == row_count * class_count;
    let message = if labels.len() != row_count {
        format!("gave {} labels for {row_count} rows", labels.len())
    } else if labels.iter().any(|&label| label as usize >= class_count) {
        "predicted a class that does not exist".to_owned()
    } else if predictions.class_count != class_count || !has_valid_score_count {
        format!("gave {} scores for {row_count} rows and {class_count} classes", scores.len())
    } else if !scores.iter().all(|score| score.is_finite()) {
        "gave a score that is not a finite number".to_owned()
    } else {
        return Ok(predictions);
    };
    Err(FitError::Other(message))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learn::scheduling::SchedulingHints;
    use crate::metrics::predictions::ScoreKind;
    use crate::test_support::problem::{Problem, create_context};
    use std::time::Duration;

    /// Predicts the parity of the row index, and adds an hour for each row and a day for each call.
    #[derive(Clone)]
    struct SlowLearner {
        fits_when_predicting: bool,
    }

    impl Learner for SlowLearner {
        fn fit(&self, _: &View, _: &FitContext) -> FitResult<Box<dyn Model>> {
            Ok(Box::new(self.clone()))
        }

        fn scheduling_hints(&self) -> SchedulingHints {
            SchedulingHints { fits_when_predicting: self.fits_when_predicting, ..SchedulingHints::default() }
        }
    }

    impl Model for SlowLearner {
        fn predict(&self, _: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
            context.add_time(Duration::from_hours(24 + rows.len() as u64));
            let scores = rows.iter().map(|&row| f64::from(row % 2)).flat_map(|label| [1.0 - label, label]);
            Ok(Predictions::from_scores(scores.collect(), 2, ScoreKind::Probability))
        }
    }

    #[test]
    fn predict_seconds_covers_the_test_rows_only_and_a_deferred_fit_runs_once() {
        let problem = Problem::generate_blobs(50, 2);
        let all_rows: Vec<u32> = (0..50).collect();
        for (fits_when_predicting, expected_hours) in [(false, [0.0, 24.0 + 10.0]), (true, [24.0 + 50.0, 0.0])] {
            let learner = SlowLearner { fits_when_predicting };
            let report =
                FitReport::fit_and_predict(&learner, &problem.to_training_view(), &all_rows, &create_context());
            let hours = [report.fit_seconds, report.predict_seconds].map(|seconds| (seconds / 3600.0).round());
            assert_eq!(hours, expected_hours);
            let predictions = report.outcome.unwrap();
            assert_eq!(predictions.labels, problem.data.labels);
            assert_eq!(Predictions::from_scores(predictions.scores.clone(), 2, ScoreKind::Probability), predictions);
        }
    }
}
