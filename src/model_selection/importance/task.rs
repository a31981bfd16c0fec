//! Measures the permutation importances of one fitted model.

use super::additive::{AdditivePredictor, MIN_ADDITIVE_COLUMNS};
use super::batch::{BatchBuilder, create_template};
pub(crate) use super::test_set::PERMUTATION_COUNT;
use super::test_set::{ColumnEdit, TestSet};
use crate::data::dataset::{Dataset, Shape};
use crate::error::{Error, Result};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::fit_and_predict::{catch_panic, validate_predictions};
use crate::learn::learner::{Learner, Model};
use crate::learn::view::View;
use crate::metrics::mean::compute_mean;
use crate::metrics::metric::{Metric, Requirement};
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::metrics::scorer::{Scorer, Truth};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The maximum number of feature columns of a data set.
const MAX_COLUMN_COUNT: usize = 100_000;

/// The batches are divided among at most this many parallel tasks, each of which clones the list of columns.
const MAX_TASK_COUNT: usize = 32;

/// The approximate length of a word, which becomes one stored value.
const TEXT_BYTES_PER_CELL: f64 = 6.0;

/// Fails if `data` has too many columns.
pub(crate) fn validate_column_count(data: &Dataset) -> Result<()> {
    let column_count = data.columns().len();
    if column_count <= MAX_COLUMN_COUNT {
        return Ok(());
    }
    Err(Error::new(format!(
        "`importance` permutes at most {MAX_COLUMN_COUNT} columns, and the data has {column_count}"
    ))
    .with_help("remove `importance`; `select_features` reports the columns that it keeps"))
}

/// The number of rows that one call of the model should predict. It does not depend on the threads or the memory.
fn compute_batch_row_count(shape: &Shape, fits_when_predicting: bool) -> usize {
    // A batch should stay in the processor's cache, unless each call repeats the fit.
    let (max_row_count, max_cell_count) = if fits_when_predicting { (1 << 20, 8e6) } else { (1 << 12, 1e6) };
    let cells_per_row = shape.cells_per_row + shape.text_bytes_per_row / TEXT_BYTES_PER_CELL;
    ((max_cell_count / (cells_per_row + shape.class_count as f64)) as usize).min(max_row_count)
}

/// The bytes of the test set and of one batch, for test rows of this `shape`.
pub(crate) fn estimate_importance_bytes(shape: &Shape, fits_when_predicting: bool) -> u64 {
    let permuted_row_count = PERMUTATION_COUNT * (shape.column_count + shape.text_column_count) * shape.row_count;
    let batch_row_count = compute_batch_row_count(shape, fits_when_predicting).min(permuted_row_count);
    let row_count = 2 * shape.row_count + batch_row_count;
    shape.with_row_count(row_count).estimate_memory() + (row_count * (16 * shape.class_count + 32)) as u64
}

/// For each feature column and then each text column, the mean loss over its permutations, or NaN if that is undefined.
pub(crate) type Importances = Vec<f64>;

/// What is measured after a fit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ImportanceTask {
    pub metric: Metric,
    /// Ascending.
    pub test_rows: Vec<u32>,
}

impl ImportanceTask {
    /// The importances of `model`, which `learner` fitted on `train` with `fit_context`. The measurement has a timeout
    /// of its own, and adds neither time nor diagnostics to the fit.
    pub(crate) fn measure_importances(
        &self,
        learner: &dyn Learner,
        model: &dyn Model,
        train: &View,
        fit_context: &FitContext,
    ) -> FitResult<Importances> {
        let data = train.data();
        if self.test_rows.len() < 2 {
            return Ok(vec![f64::NAN; data.schema().iter_input_names().count()]);
        }
        let fits_when_predicting = learner.scheduling_hints().fits_when_predicting;
        let shape = data.compute_shape().with_row_count(self.test_rows.len());
        let held_bytes = estimate_importance_bytes(&shape, fits_when_predicting);
        let measure = |context: &FitContext| {
            let measurement = Measurement {
                model,
                fits_when_predicting,
                metric: self.metric,
                test_set: TestSet::new(data, &self.test_rows, context.stream()),
                labels: self.test_rows.iter().map(|&row| data.labels[row as usize]).collect(),
                weights: data
                    .weights
                    .as_ref()
                    .map(|weights| self.test_rows.iter().map(|&row| weights[row as usize]).collect()),
                scored_class_count: data.count_training_classes().len(),
                is_one_group: data.groups.as_ref().is_some_and(|groups| {
                    self.test_rows.iter().all(|&row| groups[row as usize] == groups[self.test_rows[0] as usize])
                }),
            };
            measurement.measure_columns(&shape, context)
        };
        let context = fit_context.with_new_counters();
        catch_panic(|| context.run_timed(|| context.run_with_held_memory(held_bytes, measure)))
    }
}

/// One permutation of one column.
#[derive(Clone, Copy)]
struct Trial {
    column: usize,
    permutation_index: usize,
}

/// The predictions for the unchanged test rows, and their score, negated if lower is better.
#[derive(Clone)]
struct Baseline {
    predictions: Predictions,
    score: Option<f64>,
}

struct Measurement<'a> {
    model: &'a dyn Model,
    /// If so, each call may fit another model, and so also predicts the unchanged rows.
    fits_when_predicting: bool,
    metric: Metric,
    test_set: TestSet,
    labels: Vec<u32>,
    weights: Option<Vec<f64>>,
    scored_class_count: usize,
    is_one_group: bool,
}

impl Measurement<'_> {
    fn measure_columns(&self, shape: &Shape, context: &FitContext) -> FitResult<Importances> {
        let data = &self.test_set.data;
        // A model that fits when it predicts is not called for this: any predictions show whether the labels suffice.
        let baseline = self.create_baseline(match self.fits_when_predicting {
            true => self.create_uniform_predictions(),
            false => self.predict_rows(data, &data.list_rows(), context)?,
        });
        if baseline.score.is_none() {
            return Ok(vec![f64::NAN; self.test_set.column_count()]);
        }
        // A column that is constant within one group may differ between groups, which this test set cannot show.
        let is_undefined = |column: usize| self.is_one_group && self.test_set.is_constant(column);
        let mut importances: Importances =
            (0..self.test_set.column_count()).map(|column| if is_undefined(column) { f64::NAN } else { 0.0 }).collect();

        let trials = self.list_trials();
        let batches = self.partition_trials(&trials, compute_batch_row_count(shape, self.fits_when_predicting));
        let is_wide = !shape.is_sparse && !data.has_text() && trials.len() >= MIN_ADDITIVE_COLUMNS * PERMUTATION_COUNT;
        let additive_model = self.model.as_additive().filter(|_| is_wide);
        let additive = additive_model.map(|model| AdditivePredictor::new(model, data, baseline.predictions.kind));
        let max_trial_count = batches.iter().map(Range::len).max().filter(|_| additive.is_none()).unwrap_or(0);
        let template = create_template(data, max_trial_count + usize::from(self.fits_when_predicting));
        let tasks: Vec<_> = batches.chunks(batches.len().div_ceil(MAX_TASK_COUNT).max(1)).collect();
        let task_bytes = estimate_importance_bytes(shape, self.fits_when_predicting);
        let losses = context.map_within_memory(tasks.len(), task_bytes, |task, context| {
            let mut builder = BatchBuilder::new(&template, data.row_count());
            let mut predict_edits = |edits: &[ColumnEdit]| match &additive {
                Some(additive) => Ok(additive.predict_edits(edits)),
                None => {
                    let (data, rows) = builder.build_batch(edits);
                    self.predict_rows(data, &rows, context)
                }
            };
            let mut baseline = baseline.clone();
            let mut losses = Vec::new();
            for batch in tasks[task] {
                context.check()?;
                losses.extend(self.measure_batch(&trials[batch.clone()], &mut baseline, &mut predict_edits)?);
            }
            Ok(losses)
        })?;
        for (trials, losses) in trials.chunks(PERMUTATION_COUNT).zip(losses.concat().chunks(PERMUTATION_COUNT)) {
            importances[trials[0].column] = compute_mean(losses.iter().copied().flatten()).unwrap_or(f64::NAN);
        }
        Ok(importances)
    }

    /// Every permutation of each column that can change a prediction, by ascending column.
    fn list_trials(&self) -> Vec<Trial> {
        let feature_count = self.test_set.data.columns().len();
        let mut columns = self.model.list_used_columns().unwrap_or_else(|| (0..feature_count).collect());
        columns.extend(feature_count..self.test_set.column_count());
        columns.sort_unstable();
        columns.dedup();
        columns.retain(|&column| !self.test_set.is_constant(column));
        let iter_trials =
            |column| (0..PERMUTATION_COUNT).map(move |permutation_index| Trial { column, permutation_index });
        columns.into_iter().flat_map(iter_trials).collect()
    }

    /// Ranges of `trials` that change at most `max_row_count` rows, or else have one trial.
    fn partition_trials(&self, trials: &[Trial], max_row_count: usize) -> Vec<Range<usize>> {
        let mut batches: Vec<Range<usize>> = Vec::new();
        let mut batch_row_count = 0;
        for (index, trial) in trials.iter().enumerate() {
            let row_count = self.test_set.bound_changed_rows(trial.column);
            batch_row_count += row_count;
            match batches.last_mut() {
                Some(batch) if batch_row_count <= max_row_count => batch.end += 1,
                _ => {
                    batches.push(index..index + 1);
                    batch_row_count = row_count;
                }
            }
        }
        batches
    }

    /// The loss in each of `trials`, from one call of `predict_edits`.
    fn measure_batch(
        &self,
        trials: &[Trial],
        baseline: &mut Baseline,
        predict_edits: impl FnOnce(&[ColumnEdit]) -> FitResult<Predictions>,
    ) -> FitResult<Vec<Option<f64>>> {
        let mut edits: Vec<ColumnEdit> =
            trials.iter().map(|trial| self.test_set.permute_column(trial.column, trial.permutation_index)).collect();
        edits.extend(self.fits_when_predicting.then(|| self.test_set.create_identity_edit()));
        let mut predictions = predict_edits(&edits)?;
        if self.fits_when_predicting {
            let baseline_start = predictions.labels.len() - self.labels.len();
            *baseline = self.create_baseline(split_off_rows(&mut predictions, baseline_start));
        }
        let mut start = 0;
        let compute_loss = |edit: &ColumnEdit| {
            let mut score = baseline.score;
            if swap_rows(&mut baseline.predictions, &edit.rows, &mut predictions, start) {
                score = self.score_predictions(&baseline.predictions);
                swap_rows(&mut baseline.predictions, &edit.rows, &mut predictions, start);
            }
            start += edit.rows.len();
            Some(baseline.score? - score?)
        };
        Ok(edits[..trials.len()].iter().map(compute_loss).collect())
    }

    /// The predictions for `rows`, with scores only if the metric needs them.
    fn predict_rows(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        let class_count = data.classes.len();
        let from_labels = |labels| Predictions { labels, scores: Vec::new(), class_count, kind: ScoreKind::Margin };
        let predictions = match self.metric.get_requirement() {
            _ if rows.is_empty() => from_labels(Vec::new()),
            Requirement::Labels => from_labels(self.model.predict_labels(data, rows, context)?),
            Requirement::Ranking | Requirement::Probabilities => self.model.predict(data, rows, context)?,
        };
        validate_predictions(predictions, rows.len(), class_count)
    }

    fn create_uniform_predictions(&self) -> Predictions {
        let class_count = self.test_set.data.classes.len();
        let scores = vec![1.0 / class_count as f64; self.labels.len() * class_count];
        Predictions { labels: self.labels.clone(), scores, class_count, kind: ScoreKind::Probability }
    }

    fn create_baseline(&self, predictions: Predictions) -> Baseline {
        Baseline { score: self.score_predictions(&predictions), predictions }
    }

    /// The metric's value, negated if lower is better.
    fn score_predictions(&self, predictions: &Predictions) -> Option<f64> {
        let truth =
            Truth { labels: &self.labels, weights: self.weights.as_deref(), positive: self.test_set.data.positive };
        let scorer = Scorer::new(predictions, truth).with_scored_class_count(self.scored_class_count);
        scorer.compute_metric(self.metric).map(|value| self.metric.to_higher_is_better(value))
    }
}

/// Removes the rows from `start` on, and returns them.
fn split_off_rows(predictions: &mut Predictions, start: usize) -> Predictions {
    let score_start = predictions.scores.len().min(start * predictions.class_count);
    let labels = predictions.labels.split_off(start);
    let scores = predictions.scores.split_off(score_start);
    Predictions { labels, scores, ..*predictions }
}

/// Swaps the `rows` of `first` with the consecutive rows of `second` from `start` on. Returns whether any differ.
fn swap_rows(first: &mut Predictions, rows: &[u32], second: &mut Predictions, start: usize) -> bool {
    let width = if first.scores.is_empty() || second.scores.is_empty() { 0 } else { first.class_count };
    let mut has_difference = false;
    for (&row, index) in rows.iter().zip(start..) {
        let row = row as usize;
        has_difference |= first.labels[row] != second.labels[index];
        std::mem::swap(&mut first.labels[row], &mut second.labels[index]);
        let first_scores = first.scores[row * width..][..width].iter_mut();
        for (first_score, second_score) in first_scores.zip(&mut second.scores[index * width..]) {
            has_difference |= first_score != second_score;
            std::mem::swap(first_score, second_score);
        }
    }
    has_difference
}
