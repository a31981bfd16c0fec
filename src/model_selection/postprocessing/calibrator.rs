//! Class scores to probabilities: a one-vs-rest curve for each class, as in scikit-learn's `CalibratedClassifierCV`.

use super::isotonic::{fit_knots, interpolate_knots};
use super::out_of_fold::{OutOfFoldScores, list_present_classes};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::postprocessing::{CalibrationCurve, CalibrationMethod};
use crate::learn::view::View;
use crate::model_selection::calibration::normalize_scores;
use crate::model_selection::platt::{CalibrationRow, PlattSigmoid};
use crate::numeric::sigmoid::{complement_sigmoid, compute_sigmoid};

/// The fitted calibration of all classes. A class without training rows gets a probability of 0.
#[derive(Clone)]
pub(crate) struct Calibrator {
    /// The classes that have training rows.
    classes: Vec<usize>,
    /// Each class with its curve. Of two classes only one has a curve, and a single class has none.
    pub curves: Vec<(usize, CalibrationCurve)>,
}

/// Platt scaling. Scores are scaled to at most 1 and weights to a sum of `row_count`, so that neither its tolerances
/// nor its smoothing of the labels depend on their units.
fn fit_sigmoid(mut rows: Vec<CalibrationRow>, row_count: usize, context: &FitContext) -> FitResult<CalibrationCurve> {
    let max_magnitude = rows.iter().map(|row| row.score.abs()).fold(0.0, f64::max);
    let scale = if max_magnitude.is_normal() { max_magnitude } else { 1.0 };
    let mean_weight = rows.iter().map(|row| row.weight).sum::<f64>() / row_count as f64;
    for row in &mut rows {
        row.weight /= mean_weight;
        row.score /= scale;
    }
    let PlattSigmoid { slope, intercept } = PlattSigmoid::fit_scaled(&rows, context)?;
    Ok(CalibrationCurve::Sigmoid { slope: slope / scale, intercept })
}

/// A nearly constant curve at the smoothed frequency of `class` in `train`, which preserves the order of the scores.
fn fit_prior(train: &View, class: usize, context: &FitContext) -> FitResult<CalibrationCurve> {
    let create_row = |(other, weight)| CalibrationRow { score: 0.0, is_positive: other == class, weight };
    let rows = train.sum_weights_by_class().into_iter().enumerate().map(create_row).collect();
    fit_sigmoid(rows, train.row_indices().len(), context)
}

/// The probabilities of the class of `curve`, and of the rest.
fn evaluate_curve(curve: &CalibrationCurve, score: f64) -> [f64; 2] {
    match curve {
        CalibrationCurve::Sigmoid { slope, intercept } => {
            let logit = slope * score + intercept;
            let probability = compute_sigmoid(logit);
            [probability, complement_sigmoid(probability, logit)]
        }
        CalibrationCurve::Isotonic(knots) => {
            let probability = interpolate_knots(knots, score);
            [probability, 1.0 - probability]
        }
    }
}

impl Calibrator {
    /// Fits the curves on the out-of-fold `scores` of `train`.
    pub(crate) fn fit(
        method: CalibrationMethod,
        scores: &OutOfFoldScores,
        train: &View,
        context: &FitContext,
    ) -> FitResult<Self> {
        let classes = list_present_classes(train);
        let curve_classes = match classes[..] {
            [] | [_] => Vec::new(),
            [first, second] => vec![if train.data().positive == Some(first) { first } else { second }],
            _ => classes.clone(),
        };
        let fit_curve = |class: usize| {
            let curve = match (scores.collect_one_vs_rest(class, |scores| scores[class]), method) {
                (Some(rows), CalibrationMethod::Sigmoid) => {
                    let row_count = rows.len();
                    fit_sigmoid(rows, row_count, context)?
                }
                (Some(rows), CalibrationMethod::Isotonic) => CalibrationCurve::Isotonic(fit_knots(rows)),
                (None, _) => {
                    context.add_diagnostic(FitDiagnostic::CalibrationOmitted);
                    fit_prior(train, class, context)?
                }
            };
            Ok((class, curve))
        };
        Ok(Self { classes, curves: context.map(curve_classes, fit_curve)? })
    }

    /// Writes the `probabilities` of a row with these `scores`.
    pub(crate) fn calibrate_row(&self, scores: &[f64], probabilities: &mut [f64]) {
        probabilities.fill(0.0);
        if let (&[first, second], [(class, curve)]) = (&self.classes[..], &self.curves[..]) {
            let other_class = if *class == first { second } else { first };
            [probabilities[*class], probabilities[other_class]] = evaluate_curve(curve, scores[*class]);
            return;
        }
        for (class, curve) in &self.curves {
            [probabilities[*class], _] = evaluate_curve(curve, scores[*class]);
        }
        if probabilities.iter().all(|&probability| probability == 0.0) {
            for &class in &self.classes {
                probabilities[class] = 1.0;
            }
        }
        normalize_scores(probabilities);
    }

    pub(super) fn measure_memory(&self) -> u64 {
        let measure_curve = |entry @ (_, curve): &(usize, CalibrationCurve)| match curve {
            CalibrationCurve::Sigmoid { .. } => size_of_val(entry),
            CalibrationCurve::Isotonic(knots) => size_of_val(entry) + size_of_val(&knots[..]),
        };
        self.curves.iter().map(measure_curve).sum::<usize>() as u64
    }
}
