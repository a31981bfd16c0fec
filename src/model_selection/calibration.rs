//! Probability calibration for a learner whose scores only rank, such as a boosted vote.
//!
//! The method is temperature scaling (Guo, Pleiss, Sun and Weinberger, 2017): the softmax of the scores times one
//! positive factor, which minimises the log loss on held-out rows. It changes no label.

use super::cross_val_predict::{Concurrency, InnerFold, StreamNames, cross_val_predict, split_training_rows};
use crate::data::dataset::{Dataset, Shape};
use crate::data::sample::Sample;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::explanation::Explanation;
use crate::learn::learner::{Abilities, Learner, Model, Needs};
use crate::learn::view::View;
use crate::metrics::predictions::{Predictions, ScoreKind};

const INNER_FOLD_COUNT: usize = 3;

/// The held-out rows that suffice to fit one parameter; the remaining inner folds are then skipped.
const MAX_HELD_OUT_ROWS: usize = 4000;

/// Bounds the memory of the held-out scores where there are many classes.
const MAX_HELD_OUT_SCORES: usize = 1 << 19;

/// Reports the scores of a base learner as calibrated probabilities, or else as decision scores.
pub(crate) struct Calibration {
    base: Box<dyn Learner>,
    is_enabled: bool,
}

/// A held-out row's scores for the classes that its model was trained on.
struct HeldOutRow {
    /// Relative to the maximum, so none is positive.
    scores: Vec<f64>,
    true_class_score: f64,
    weight: f64,
}

/// The `scores` of the classes that are present.
fn iter_present_scores(scores: &[f64], is_present: &[bool]) -> impl Iterator<Item = f64> {
    scores.iter().zip(is_present).filter(|(_, is_present)| **is_present).map(|(&score, _)| score)
}

fn find_max_score(scores: &[f64], is_present: &[bool]) -> f64 {
    iter_present_scores(scores, is_present).fold(f64::MIN, f64::max)
}

/// Inner folds of `train` whose test rows are subsampled to the limits above. A fold without test rows is omitted.
fn create_held_out_folds(train: &View, context: &FitContext) -> FitResult<Vec<InnerFold>> {
    let data = train.data();
    let mut remaining_count = MAX_HELD_OUT_ROWS.min(MAX_HELD_OUT_SCORES.div_ceil(data.classes.len()));
    let names = StreamNames { split: "calibration", fold: "calibration fold" };
    let mut folds = split_training_rows(train, INNER_FOLD_COUNT, names, "`probability: true`", context)?;
    folds.retain_mut(|fold| {
        let is_present = train.select_subsample(fold.train.clone()).find_present_classes();
        // No factor gives a probability to a class that the model was not trained on.
        let mut test_rows: Vec<_> =
            fold.test.iter().filter(|&(row, _)| is_present[data.labels[row as usize] as usize]).collect();
        fold.context.stream().step("held-out rows", 0).to_rng().shuffle(&mut test_rows);
        test_rows.truncate(remaining_count);
        test_rows.sort_unstable();
        remaining_count -= test_rows.len();
        fold.test = Sample::from_counts(test_rows);
        !fold.test.rows.is_empty()
    });
    Ok(folds)
}

impl Calibration {
    /// Wraps `base`. Unless `is_enabled`, its scores are unchanged and reported as decision scores.
    pub(crate) fn new(base: impl Learner + 'static, is_enabled: bool) -> Self {
        Self { base: Box::new(base), is_enabled }
    }

    fn predict_held_out(&self, train: &View, context: &FitContext) -> FitResult<Vec<HeldOutRow>> {
        let collect_rows = |fold_train: &View, test: &Sample, predictions: Predictions| {
            let is_present = fold_train.find_present_classes();
            let test = train.select_subsample(test.clone());
            let create_row = |(index, scores): (usize, &[f64])| {
                let max_score = find_max_score(scores, &is_present);
                HeldOutRow {
                    scores: iter_present_scores(scores, &is_present).map(|score| score - max_score).collect(),
                    true_class_score: scores[test.label_at(index)] - max_score,
                    weight: test.weight(index),
                }
            };
            predictions.scores.chunks_exact(predictions.class_count).enumerate().map(create_row).collect::<Vec<_>>()
        };
        let folds = create_held_out_folds(train, context)?;
        // `needs` requests the memory of one fit.
        let mut results =
            cross_val_predict(&[&*self.base], train, &folds, Concurrency::Sequential, context, collect_rows)?;
        Ok(results.remove(0)?.into_iter().flatten().collect())
    }
}

/// The factor with the lowest log loss on `rows`, by bisection on the derivative: the loss is convex in it.
fn fit_inverse_temperature(rows: &[HeldOutRow]) -> f64 {
    const BISECTION_COUNT: usize = 16;
    let score_range = -rows.iter().flat_map(|row| &row.scores).copied().fold(0.0, f64::min);
    if score_range == 0.0 {
        return 1.0;
    }
    // Smoothed targets (Platt, 1999) keep the factor finite when no held-out row is misclassified.
    let smoothing = 2.0 / (rows.len() as f64 + 2.0);
    let compute_derivative = |factor: f64| {
        let mut derivative = 0.0;
        for row in rows {
            let mut normalizer = 0.0;
            let mut weighted_sum = 0.0;
            for &score in &row.scores {
                let odds = libm::exp(factor * score);
                normalizer += odds;
                weighted_sum += odds * score;
            }
            let mean_score = row.scores.iter().sum::<f64>() / row.scores.len() as f64;
            let target_score = (1.0 - smoothing) * row.true_class_score + smoothing * mean_score;
            derivative += row.weight * (weighted_sum / normalizer - target_score);
        }
        derivative
    };
    // Bounds on the base-2 logarithm of the largest difference between two logits of a row.
    let mut bounds = -8.0..9.0_f64;
    let to_factor = |exponent: f64| libm::exp2(exponent) / score_range;
    for _ in 0..BISECTION_COUNT {
        let middle = bounds.start.midpoint(bounds.end);
        bounds = if compute_derivative(to_factor(middle)) < 0.0 { middle..bounds.end } else { bounds.start..middle };
    }
    to_factor(bounds.start)
}

impl Learner for Calibration {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let mut softmax = None;
        if self.is_enabled {
            // The inner folds have their own fit caches, and do not count the memory of this one.
            let inner_memory = self.base.needs(&train.compute_shape()).useful_memory;
            train.fold_cache().evict_above(context.memory().saturating_sub(inner_memory));
            let inverse_temperature = fit_inverse_temperature(&self.predict_held_out(train, context)?);
            softmax = Some(Softmax { inverse_temperature, is_present: train.find_present_classes() });
        }
        Ok(Box::new(CalibratedModel { base: self.base.fit(train, context)?, softmax }))
    }

    fn abilities(&self) -> Abilities {
        let scores = if self.is_enabled { ScoreKind::Probability } else { ScoreKind::Margin };
        Abilities { scores, ..self.base.abilities() }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let needs = self.base.needs(shape);
        if !self.is_enabled {
            return needs;
        }
        let row_count = shape.row_count;
        let fold_count = (MAX_HELD_OUT_ROWS * INNER_FOLD_COUNT).div_ceil(row_count.max(1)).min(INNER_FOLD_COUNT);
        let inner_seconds = self.base.needs(&shape.with_row_count(row_count - row_count / INNER_FOLD_COUNT)).seconds;
        let score_bytes = 16 * MAX_HELD_OUT_SCORES.min(row_count * shape.class_count) as u64;
        Needs {
            seconds: needs.seconds + fold_count as f64 * inner_seconds,
            min_memory: needs.min_memory + score_bytes,
            useful_memory: (needs.useful_memory + score_bytes).saturating_add(self.base.model_memory(shape)),
        }
    }

    fn sub_learners(&self) -> Vec<&dyn Learner> {
        vec![&*self.base]
    }
}

struct Softmax {
    inverse_temperature: f64,
    /// An absent class gets a probability of 0.
    is_present: Vec<bool>,
}

impl Softmax {
    fn transform_row(&self, scores: &mut [f64]) {
        let max_score = find_max_score(scores, &self.is_present);
        for (score, &is_present) in scores.iter_mut().zip(&self.is_present) {
            *score = if is_present { libm::exp(self.inverse_temperature * (*score - max_score)) } else { 0.0 };
        }
        normalize_scores(scores);
    }
}

/// Scales non-negative `scores` to a sum of 1.
pub(crate) fn normalize_scores(scores: &mut [f64]) {
    let total: f64 = scores.iter().sum();
    for score in scores {
        *score /= total;
    }
}

struct CalibratedModel {
    base: Box<dyn Model>,
    /// With `None`, the scores are decision scores.
    softmax: Option<Softmax>,
}

impl Model for CalibratedModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        let mut predictions = self.base.predict(data, rows, context)?;
        predictions.kind = ScoreKind::Margin;
        if let Some(softmax) = &self.softmax {
            predictions.kind = ScoreKind::Probability;
            for scores in predictions.scores.chunks_exact_mut(predictions.class_count) {
                softmax.transform_row(scores);
            }
        }
        Ok(predictions)
    }

    fn memory(&self) -> u64 {
        self.base.memory()
    }

    fn explain(&self, train: &View) -> Option<Explanation> {
        self.base.explain(train)
    }

    fn compute_importances(&self, data: &Dataset) -> Option<Vec<f64>> {
        self.base.compute_importances(data)
    }

    fn list_used_columns(&self) -> Option<Vec<usize>> {
        self.base.list_used_columns()
    }
}
