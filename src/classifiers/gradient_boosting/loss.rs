//! The log loss of two or more classes, and its derivatives with respect to the scores.
//!
//! Two classes have one output, the log-odds of the second. More classes have one output each, under a softmax.

use super::bin_mapper::ROWS_PER_WORD;
use super::row_sampler::Derivatives;
use crate::learn::class_weight::ClassWeight;
use crate::learn::context::{FitError, FitResult};
use crate::learn::view::View;
use crate::numeric::float::{Vector, exp2_in_place, splat};
use crate::numeric::simd::vectorised;
use fearless_simd::prelude::*;
use std::f32::consts::LOG2_E;

/// The largest magnitude of the base-2 exponent of a probability. Its square is still a normal number.
const MAX_EXPONENT: f32 = 50.0;

/// The training labels and weights. Its rows are the copies in the training sample, followed by padding.
pub(super) struct Targets {
    /// The classes that have training weight, ascending.
    pub classes: Vec<usize>,
    /// Each row's index into `classes`.
    labels: Vec<f32>,
    /// Each row's weight, divided by `mean_weight`; 0 for padding.
    pub weights: Vec<f32>,
    pub mean_weight: f64,
    /// The constant scores with the lowest loss.
    pub initial_scores: Vec<f64>,
}

impl Targets {
    pub(super) fn new(train: &View, class_weight: Option<&ClassWeight>) -> FitResult<Self> {
        let class_count = train.data().classes.len();
        let class_weights =
            class_weight.map_or_else(|| vec![1.0; class_count], |weight| weight.compute_class_weights(train));
        let totals: Vec<f64> =
            train.sum_weights_by_class().iter().zip(&class_weights).map(|(sum, weight)| sum * weight).collect();
        let classes: Vec<usize> = (0..class_count).filter(|&class| totals[class] > 0.0).collect();
        let total_weight: f64 = totals.iter().sum();
        let mean_weight = total_weight / train.sample().total_count() as f64;
        if !mean_weight.is_normal() {
            let message = format!("the sum of sample weights is {total_weight:e}; rescale `class_weight`");
            return Err(FitError::Other(message));
        }
        let mut labels = Vec::new();
        let mut weights = Vec::new();
        for (index, &count) in train.sample().counts.iter().enumerate() {
            let class = train.label_at(index);
            let weight = class_weights[class] * train.weights().map_or(1.0, |weights| weights[index]) / mean_weight;
            labels.extend(std::iter::repeat_n(classes.binary_search(&class).unwrap_or(0) as f32, count as usize));
            weights.extend(std::iter::repeat_n(weight as f32, count as usize));
        }
        let padded_len = labels.len().next_multiple_of(ROWS_PER_WORD);
        labels.resize(padded_len, 0.0);
        weights.resize(padded_len, 0.0);
        let initial_scores = match classes[..] {
            [] | [_] => Vec::new(),
            [first, second] => vec![libm::log(totals[second]) - libm::log(totals[first])],
            _ => classes.iter().map(|&class| libm::log(totals[class]) - libm::log(total_weight)).collect(),
        };
        Ok(Self { classes, labels, weights, mean_weight, initial_scores })
    }

    /// The number of trees in a round.
    pub(super) fn count_outputs(&self) -> usize {
        self.initial_scores.len()
    }

    /// Computes the `probabilities` that [`Self::compute_derivatives`] needs. Both arrays hold one output after the
    /// other. For two classes, it is the odds of the true class.
    pub(super) fn compute_probabilities(&self, scores: &[f32], probabilities: &mut [f32]) {
        if self.count_outputs() == 1 {
            vectorised!(simd => compute_odds(simd, &self.labels, scores, probabilities));
        } else {
            vectorised!(simd => compute_softmax(simd, self.labels.len(), scores, probabilities));
        }
    }

    /// Computes each row's gradient and Hessian for `output`, with these `weights`.
    #[inline(always)]
    pub(super) fn compute_derivatives(
        &self,
        output: usize,
        probabilities: &[f32],
        weights: &[f32],
        Derivatives { gradients, hessians }: &mut Derivatives,
    ) {
        let probabilities = &probabilities[output * self.labels.len()..];
        let rows = probabilities.iter().zip(&self.labels).zip(weights).zip(gradients.iter_mut().zip(hessians));
        if self.count_outputs() == 1 {
            for (((&odds, &label), &weight), (gradient, hessian)) in rows {
                let error = 1.0 / (1.0 + odds);
                *gradient = weight * error * (1.0 - 2.0 * label);
                *hessian = weight * (error * error * odds);
            }
        } else {
            // The outputs are redundant, so their steps add up; Friedman's factor corrects for that.
            let factor = self.classes.len() as f32 / (self.classes.len() - 1) as f32;
            for (((&probability, &label), &weight), (gradient, hessian)) in rows {
                *gradient = weight * (probability - if label == output as f32 { 1.0 } else { 0.0 });
                *hessian = weight * factor * (probability * (1.0 - probability));
            }
        }
    }

    /// The weighted sum of the losses of `rows`.
    pub(super) fn sum_losses(&self, probabilities: &[f32], rows: &[u32]) -> f64 {
        let compute_loss = |row: usize| match self.count_outputs() {
            1 => libm::logf(1.0 + 1.0 / probabilities[row]),
            _ => -libm::logf(probabilities[self.labels[row] as usize * self.labels.len() + row]),
        };
        rows.iter().map(|&row| f64::from(self.weights[row as usize] * compute_loss(row as usize))).sum()
    }
}

#[inline(always)]
fn compute_exp<S: Simd>(simd: S, exponents: Vector<f32, S>) -> Vector<f32, S> {
    let mut powers = [(exponents * LOG2_E).max(-MAX_EXPONENT).min(MAX_EXPONENT)];
    exp2_in_place::<f32, S, 1>(simd, &mut powers);
    powers[0]
}

#[inline(always)]
fn compute_odds<S: Simd>(simd: S, labels: &[f32], scores: &[f32], odds: &mut [f32]) {
    let width = S::f32s::LEN;
    for ((labels, scores), odds) in
        labels.chunks_exact(width).zip(scores.chunks_exact(width)).zip(odds.chunks_exact_mut(width))
    {
        let signs = S::f32s::from_slice(simd, labels) * 2.0 - 1.0;
        compute_exp(simd, S::f32s::from_slice(simd, scores) * signs).store_slice(odds);
    }
}

#[inline(always)]
fn compute_softmax<S: Simd>(simd: S, row_count: usize, scores: &[f32], probabilities: &mut [f32]) {
    for start in (0..row_count).step_by(S::f32s::LEN) {
        let lanes = start..start + S::f32s::LEN;
        let mut max_scores = splat(simd, f32::MIN);
        for scores in scores.chunks_exact(row_count) {
            max_scores = max_scores.max(S::f32s::from_slice(simd, &scores[lanes.clone()]));
        }
        let mut sums = splat(simd, 0.0f32);
        for (scores, probabilities) in scores.chunks_exact(row_count).zip(probabilities.chunks_exact_mut(row_count)) {
            let powers = compute_exp(simd, S::f32s::from_slice(simd, &scores[lanes.clone()]) - max_scores);
            powers.store_slice(&mut probabilities[lanes.clone()]);
            sums += powers;
        }
        let factors = splat(simd, 1.0f32) / sums;
        for probabilities in probabilities.chunks_exact_mut(row_count) {
            let powers = &mut probabilities[lanes.clone()];
            (S::f32s::from_slice(simd, powers) * factors).store_slice(powers);
        }
    }
}
