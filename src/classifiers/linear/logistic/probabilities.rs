//! The logits and probabilities of the training rows, and the derivatives of the log loss with respect to the logits.
//!
//! With two classes there is one logit, and that of the other class is 0. The formulas are the same for both cases:
//! a row with the weight c, the probabilities p and the one-hot label y has the gradient c (p - y) and the Hessian
//! c (diag(p) - p p').

use super::dense_matrix::store_vector;
use crate::numeric::block::{BLOCK_LEN, Block};
use crate::numeric::float::{Float, Vector, exp2_in_place, splat};
use crate::numeric::simd::vectorised;
use fearless_simd::prelude::*;

/// The number of vectors that are evaluated together, to hide instruction latency.
const GROUP_LEN: usize = 4;

/// Sums over the rows at one step length.
#[derive(Clone, Copy)]
pub(super) struct LineSums {
    /// The derivative of the loss with respect to the step length.
    pub slope: f64,
    /// Its second derivative.
    pub curvature: f64,
    /// The sum of c |p - y|, which is about the loss when that is small.
    pub absolute_residual: f64,
}

/// The state of the rows. Each matrix has one block per function for each [`BLOCK_LEN`] rows.
pub(super) struct RowProbabilities<T> {
    function_count: usize,
    /// The index of the function of each row's class. With two classes, 1 is the class without a function.
    labels: Vec<Block<T>>,
    /// 0 for the rows that pad the last block.
    weights: Vec<Block<T>>,
    /// The logits at the start of the step.
    logits: Vec<Block<T>>,
    /// The change of the logits per unit of step length.
    logit_steps: Vec<Block<T>>,
    /// The step length at which `probabilities` were evaluated.
    length: f64,
    probabilities: Vec<Block<T>>,
}

impl<T: Float> RowProbabilities<T> {
    /// Rows whose logits are the `intercepts`. They have no probabilities until [`Self::evaluate_line`] is called.
    pub(super) fn new(labels: &[u32], weights: &[f64], intercepts: &[f64]) -> Self {
        let block_count = labels.len().div_ceil(BLOCK_LEN);
        let logits: Vec<_> = intercepts.iter().map(|&intercept| Block([T::from_f64(intercept); BLOCK_LEN])).collect();
        Self {
            function_count: intercepts.len(),
            labels: Block::collect_padded(labels.iter().map(|&label| T::from_f64(label.into())), T::default()),
            weights: Block::collect_padded(weights.iter().map(|&weight| T::from_f64(weight)), T::default()),
            logits: logits.repeat(block_count),
            logit_steps: Block::allocate_zeroed(block_count * intercepts.len() * BLOCK_LEN),
            length: 0.0,
            probabilities: Block::allocate_zeroed(block_count * intercepts.len() * BLOCK_LEN),
        }
    }

    pub(super) fn function_count(&self) -> usize {
        self.function_count
    }

    /// The step length at which the probabilities were evaluated.
    pub(super) fn length(&self) -> f64 {
        self.length
    }

    /// The weight of each row, with padding.
    pub(super) fn weights(&self) -> &[T] {
        Block::as_elements(&self.weights)
    }

    /// The probability of the class of `function` for each row, with padding.
    pub(super) fn iter_probabilities(&self, function: usize) -> impl Iterator<Item = &Block<T>> {
        self.probabilities[function..].iter().step_by(self.function_count)
    }

    /// For the chunk that starts at `first_block`, ends the current step at the evaluated length and starts the next
    /// one, which changes the logits by `logit_steps`. Call it for every chunk before [`Self::evaluate_line`].
    pub(super) fn start_step(&mut self, first_block: usize, logit_steps: &[Block<T>]) {
        let start = first_block * self.function_count;
        let blocks = self.logits[start..].iter_mut().zip(&mut self.logit_steps[start..]).zip(logit_steps);
        let length = T::from_f64(self.length);
        vectorised!(_simd => for ((logits, steps), next_steps) in blocks {
            for lane in 0..BLOCK_LEN {
                logits.0[lane] += length * steps.0[lane];
            }
            *steps = *next_steps;
        });
    }

    /// Sets the probabilities to those at `length` times the step.
    pub(super) fn evaluate_line(&mut self, length: f64) -> LineSums {
        self.length = length;
        let count = self.function_count;
        let mut sums = [Block([T::default(); BLOCK_LEN]); 3];
        vectorised!(simd => for (index, probabilities) in self.probabilities.chunks_exact_mut(count).enumerate() {
            let logits = &self.logits[index * count..][..count];
            let steps = &self.logit_steps[index * count..][..count];
            for group in 0..Block::<T>::count_vectors(simd) / GROUP_LEN {
                if count == 1 {
                    write_sigmoid(simd, group, &logits[0], &steps[0], length, &mut probabilities[0]);
                } else {
                    write_softmax(simd, group, logits, steps, length, probabilities);
                }
            }
            add_line_terms(simd, &self.labels[index], &self.weights[index], steps, probabilities, &mut sums);
        });
        let [slope, curvature, absolute_residual] = sums.map(|sums| sums.0.into_iter().map(T::into).sum::<f64>());
        LineSums { slope, curvature, absolute_residual }
    }

    /// Overwrites the `values` of the chunk that starts at `first_block` with the gradient of each row.
    pub(super) fn write_gradients(&self, first_block: usize, values: &mut [Block<T>]) {
        let count = self.function_count;
        vectorised!(simd => for (index, values) in (first_block..).zip(values.chunks_exact_mut(count)) {
            for (function, (values, probabilities)) in values.iter_mut().zip(&self.probabilities[index * count..]).enumerate() {
                for vector in 0..Block::<T>::count_vectors(simd) {
                    let labels = self.labels[index].load_vector(simd, vector);
                    let residuals = subtract_label::<T, _>(simd, probabilities.load_vector(simd, vector), labels, function);
                    store_vector(simd, values, vector, residuals * self.weights[index].load_vector(simd, vector));
                }
            }
        });
    }

    /// Multiplies each row of `values`, for the chunk that starts at `first_block`, by that row's Hessian.
    pub(super) fn multiply_by_hessians(&self, first_block: usize, values: &mut [Block<T>]) {
        let count = self.function_count;
        vectorised!(_simd => for (index, values) in (first_block..).zip(values.chunks_exact_mut(count)) {
            let probabilities = &self.probabilities[index * count..][..count];
            let weights = self.weights[index].0;
            let mut means = [T::default(); BLOCK_LEN];
            for (values, probabilities) in values.iter().zip(probabilities) {
                for lane in 0..BLOCK_LEN {
                    means[lane] += probabilities.0[lane] * values.0[lane];
                }
            }
            for (values, probabilities) in values.iter_mut().zip(probabilities) {
                let mut products = values.0;
                for lane in 0..BLOCK_LEN {
                    products[lane] = weights[lane] * probabilities.0[lane] * (products[lane] - means[lane]);
                }
                values.0 = products;
            }
        });
    }

    /// The diagonal element of each row's Hessian for `function`.
    pub(super) fn compute_curvatures(&self, function: usize) -> Vec<Block<T>> {
        let mut curvatures = self.weights.clone();
        vectorised!(_simd => for (curvatures, probabilities) in curvatures.iter_mut().zip(self.iter_probabilities(function)) {
            for (curvature, probability) in curvatures.0.iter_mut().zip(probabilities.0) {
                *curvature *= probability * (T::from_f64(1.0) - probability);
            }
        });
        curvatures
    }
}

/// p - y for the class of `function`.
#[inline(always)]
fn subtract_label<T: Float, S: Simd>(
    simd: S,
    probabilities: Vector<T, S>,
    labels: Vector<T, S>,
    function: usize,
) -> Vector<T, S> {
    let is_label = labels.simd_eq(splat(simd, T::from_f64(function as f64)));
    is_label.select(probabilities - splat(simd, T::from_f64(1.0)), probabilities)
}

/// The logits of the `group`th [`GROUP_LEN`] vectors of a block, at `length` times the step.
#[inline(always)]
fn load_logits<T: Float, S: Simd>(
    simd: S,
    group: usize,
    logits: &Block<T>,
    steps: &Block<T>,
    length: f64,
) -> [Vector<T, S>; GROUP_LEN] {
    let mut result = [splat(simd, T::from_f64(length)); GROUP_LEN];
    for (member, result) in result.iter_mut().enumerate() {
        let vector = group * GROUP_LEN + member;
        *result = logits.load_vector(simd, vector) + *result * steps.load_vector(simd, vector);
    }
    result
}

/// Replaces each non-positive exponent x by exp(x). The result has a lower bound, since subnormal products are slow.
#[inline(always)]
fn exponentiate_in_place<T: Float, S: Simd>(simd: S, exponents: &mut [Vector<T, S>; GROUP_LEN]) {
    let min_exponent = splat(simd, T::from_f64(-T::EXPONENT_RANGE / 2.0));
    for exponent in exponents.iter_mut() {
        *exponent = (*exponent * splat(simd, T::from_f64(std::f64::consts::LOG2_E))).max(min_exponent);
    }
    exp2_in_place::<T, S, GROUP_LEN>(simd, exponents);
}

#[inline(always)]
fn write_sigmoid<T: Float, S: Simd>(
    simd: S,
    group: usize,
    logits: &Block<T>,
    steps: &Block<T>,
    length: f64,
    output: &mut Block<T>,
) {
    let one = splat(simd, T::from_f64(1.0));
    let logits = load_logits(simd, group, logits, steps, length);
    let mut exponentials = logits;
    for exponent in &mut exponentials {
        *exponent = -exponent.abs();
    }
    exponentiate_in_place::<T, S>(simd, &mut exponentials);
    for member in 0..GROUP_LEN {
        let numerator = logits[member].simd_lt(splat(simd, T::default())).select(exponentials[member], one);
        store_vector(simd, output, group * GROUP_LEN + member, numerator / (one + exponentials[member]));
    }
}

#[inline(always)]
fn write_softmax<T: Float, S: Simd>(
    simd: S,
    group: usize,
    logits: &[Block<T>],
    steps: &[Block<T>],
    length: f64,
    output: &mut [Block<T>],
) {
    let mut maxima = [splat(simd, T::from_f64(f64::NEG_INFINITY)); GROUP_LEN];
    for (logits, steps) in logits.iter().zip(steps) {
        let logits = load_logits(simd, group, logits, steps, length);
        for member in 0..GROUP_LEN {
            maxima[member] = maxima[member].max(logits[member]);
        }
    }
    let mut totals = [splat(simd, T::default()); GROUP_LEN];
    for ((logits, steps), output) in logits.iter().zip(steps).zip(output.iter_mut()) {
        let mut exponentials = load_logits(simd, group, logits, steps, length);
        for member in 0..GROUP_LEN {
            exponentials[member] -= maxima[member];
        }
        exponentiate_in_place::<T, S>(simd, &mut exponentials);
        for member in 0..GROUP_LEN {
            totals[member] += exponentials[member];
            store_vector(simd, output, group * GROUP_LEN + member, exponentials[member]);
        }
    }
    for total in &mut totals {
        *total = splat(simd, T::from_f64(1.0)) / *total;
    }
    for output in output {
        for (member, &inverse_total) in totals.iter().enumerate() {
            let vector = group * GROUP_LEN + member;
            let probabilities = output.load_vector(simd, vector) * inverse_total;
            store_vector(simd, output, vector, probabilities);
        }
    }
}

/// Adds the terms of one block of rows to `sums`, which are in the order of the fields of [`LineSums`].
#[inline(always)]
fn add_line_terms<T: Float, S: Simd>(
    simd: S,
    labels: &Block<T>,
    weights: &Block<T>,
    steps: &[Block<T>],
    probabilities: &[Block<T>],
    sums: &mut [Block<T>; 3],
) {
    for vector in 0..Block::<T>::count_vectors(simd) {
        let labels = labels.load_vector(simd, vector);
        let [mut slope, mut mean, mut mean_square, mut absolute_residual] = [splat(simd, T::default()); 4];
        for (function, (steps, probabilities)) in steps.iter().zip(probabilities).enumerate() {
            let step = steps.load_vector(simd, vector);
            let probability = probabilities.load_vector(simd, vector);
            let residual = subtract_label::<T, S>(simd, probability, labels, function);
            slope += residual * step;
            mean += probability * step;
            mean_square += probability * step * step;
            absolute_residual += residual.abs();
        }
        for (sums, term) in sums.iter_mut().zip([slope, mean_square - mean * mean, absolute_residual]) {
            let sum = sums.load_vector(simd, vector) + weights.load_vector(simd, vector) * term;
            store_vector(simd, sums, vector, sum);
        }
    }
}
