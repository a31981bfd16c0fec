//! Proximal Newton steps under the L1 penalty, by coordinate descent on the quadratic model of the loss: Yuan, Ho and
//! Lin, "An improved GLMNET for L1-regularized logistic regression" (JMLR 13, 2012).
//!
//! Each update also moves the function's intercept to its optimum, which has the effect of centring the feature
//! without making it dense.

use super::loss::{Iterate, NewtonStep, StepSolver, iter_weights};
use super::preconditioner::MIN_CURVATURE;
use crate::classifiers::linear::design_matrix::SparseRow;
use crate::classifiers::linear::newton::LineDerivatives;
use crate::data::csr_matrix::CsrMatrix;
use crate::learn::context::FitResult;
use crate::numeric::block::Block;
use crate::numeric::linalg::{add_scaled, dot_product};
use crate::numeric::simd::vectorised;

/// The rate of convergence is estimated from two epochs after the first.
const MIN_EPOCHS: usize = 3;

/// The limit on the epochs of one Newton step.
const MAX_EPOCHS: usize = 1000;

/// The limit on the epochs of all Newton steps together.
const MAX_TOTAL_EPOCHS: usize = 20_000;

/// Small problems may exceed [`MAX_TOTAL_EPOCHS`], up to this many visits to stored entries.
const MIN_VISIT_LIMIT: usize = 2_000_000_000;

/// A step is complete when an epoch decreases the model by less than this fraction of the mean of all its epochs.
const MIN_RELATIVE_DECREASE: f64 = 1e-3;

/// A decrease below this is rounding error.
const NEGLIGIBLE_DECREASE: f64 = 1e-22;

/// The L1 penalty, `strength` times the sum of the absolute weights.
pub(super) struct L1Solver {
    strength: f64,
    /// The transpose of the offsets: one row per feature.
    columns: CsrMatrix,
    remaining_epochs: usize,
    /// The number of weights that the previous step could change.
    coordinate_count: usize,
}

impl L1Solver {
    pub(super) fn new(strength: f64, rows: &[SparseRow], feature_count: usize) -> Self {
        let columns = transpose_rows(rows, feature_count);
        let remaining_epochs = MAX_TOTAL_EPOCHS.max(MIN_VISIT_LIMIT / columns.entry_count().max(1));
        Self { strength, columns, remaining_epochs, coordinate_count: 0 }
    }

    /// The model of `function`, over the features that are non-zero or violate the optimality conditions.
    fn create_model(&self, iterate: &Iterate<f64>, function: usize, gradient: &[f64]) -> FunctionModel {
        let width = gradient.len();
        let weights = &iterate.coefficients[function * width..][..width - 1];
        let row_curvatures = Block::as_elements(&iterate.rows.compute_curvatures(function)).to_vec();
        let total_curvature = row_curvatures.iter().sum::<f64>().max(MIN_CURVATURE);
        let is_free = |&feature: &usize| weights[feature] != 0.0 || gradient[feature].abs() > self.strength;
        let create_coordinate = |feature: usize| {
            let column = SparseRow::from_matrix(&self.columns, feature);
            let mean = column.dot_product(&row_curvatures) / total_curvature;
            let entries = column.features.iter().zip(column.values);
            let square_sum: f64 = entries.map(|(&row, value)| row_curvatures[row as usize] * value * value).sum();
            let curvature = (square_sum - mean * mean * total_curvature).max(1e-12 * square_sum).max(f64::MIN_POSITIVE);
            Coordinate { feature, mean, curvature }
        };
        FunctionModel {
            coordinates: (0..width - 1).filter(is_free).map(create_coordinate).collect(),
            probabilities: iterate.rows.iter_probabilities(function).flat_map(|block| block.0).collect(),
            logit_steps: vec![0.0; row_curvatures.len()],
            row_curvatures,
            total_curvature,
        }
    }

    /// Updates each coordinate of `model` once, in `coefficients`, and returns about twice the decrease of the model.
    /// `mean_steps` holds each row's logit steps, averaged over the functions under its probabilities.
    #[inline(always)]
    fn update_function(
        &self,
        model: &mut FunctionModel,
        gradient: &[f64],
        row_weights: &[f64],
        mean_steps: &mut [f64],
        coefficients: &mut [f64],
    ) -> f64 {
        let intercept_index = coefficients.len() - 1;
        // Each row's Hessian times its logit steps, before this call.
        let rows = row_weights.iter().zip(&model.probabilities).zip(model.logit_steps.iter().zip(&*mean_steps));
        let mut residuals: Vec<f64> =
            rows.map(|((weight, probability), (step, mean))| weight * probability * (step - mean)).collect();
        let mut logit_changes = vec![0.0; residuals.len()];
        let mut intercept_change = -(gradient[intercept_index] + residuals.iter().sum::<f64>()) / model.total_curvature;
        let mut decrease = model.total_curvature * intercept_change * intercept_change;
        for &Coordinate { feature, mean, curvature } in &model.coordinates {
            let column = SparseRow::from_matrix(&self.columns, feature);
            let slope =
                gradient[feature] + column.dot_product(&residuals) + intercept_change * mean * model.total_curvature;
            let unpenalized = curvature * coefficients[feature] - slope;
            let weight = (unpenalized - unpenalized.clamp(-self.strength, self.strength)) / curvature;
            let change = weight - coefficients[feature];
            if change == 0.0 {
                continue;
            }
            coefficients[feature] = weight;
            intercept_change -= change * mean;
            decrease += curvature * change * change;
            column.add_scaled_to(change, &mut logit_changes);
            if column.is_contiguous() {
                for ((residual, curvature), value) in residuals.iter_mut().zip(&model.row_curvatures).zip(column.values)
                {
                    *residual += change * value * curvature;
                }
            } else {
                for (&row, value) in column.features.iter().zip(column.values) {
                    residuals[row as usize] += change * value * model.row_curvatures[row as usize];
                }
            }
        }
        coefficients[intercept_index] += intercept_change;
        let rows = model.logit_steps.iter_mut().zip(mean_steps).zip(logit_changes.iter().zip(&model.probabilities));
        for ((step, mean), (change, probability)) in rows {
            *step += change + intercept_change;
            *mean += probability * (change + intercept_change);
        }
        decrease
    }
}

/// The quadratic model of the loss in the coefficients of one function.
struct FunctionModel {
    coordinates: Vec<Coordinate>,
    probabilities: Vec<f64>,
    row_curvatures: Vec<f64>,
    total_curvature: f64,
    /// The change of each row's logit under the step so far.
    logit_steps: Vec<f64>,
}

/// A weight that the step may change.
struct Coordinate {
    feature: usize,
    /// The mean of the feature, weighted by the rows' curvatures.
    mean: f64,
    /// The curvature along the centred feature.
    curvature: f64,
}

impl StepSolver<f64> for L1Solver {
    /// A longer step would move a weight that has just reached 0 past it.
    const EXTENDS_STEPS: bool = false;

    fn tolerance(&self) -> f64 {
        1e-6
    }

    fn solve_step(&mut self, iterate: &Iterate<f64>, gradient: Vec<f64>) -> FitResult<NewtonStep> {
        let width = iterate.matrix.width();
        let gradients = gradient.chunks_exact(width);
        let mut models: Vec<_> = gradients
            .clone()
            .enumerate()
            .map(|(function, gradient)| self.create_model(iterate, function, gradient))
            .collect();
        let row_weights = iterate.rows.weights();
        let mut mean_steps = vec![0.0; row_weights.len()];
        let mut coefficients = iterate.coefficients.clone();
        let mut total_decrease = 0.0;
        let mut previous_decrease = f64::INFINITY;
        let mut decrement_error = f64::INFINITY;
        for epoch in 1..=MAX_EPOCHS.min(self.remaining_epochs) {
            self.remaining_epochs -= 1;
            let mut decrease = 0.0;
            for ((model, gradient), coefficients) in
                models.iter_mut().zip(gradients.clone()).zip(coefficients.chunks_exact_mut(width))
            {
                iterate.context.check()?;
                decrease += vectorised!(_simd => self.update_function(model, gradient, row_weights, &mut mean_steps, coefficients));
            }
            subtract_shared_weights(&mut coefficients, width);
            total_decrease += decrease;
            if decrease <= NEGLIGIBLE_DECREASE {
                decrement_error = 0.0;
                break;
            }
            if epoch >= MIN_EPOCHS && decrease <= MIN_RELATIVE_DECREASE * total_decrease / epoch as f64 {
                // The decreases form a geometric series, whose sum is large if columns are nearly collinear.
                decrement_error = decrease / (1.0 - decrease / previous_decrease).max(0.0);
                break;
            }
            previous_decrease = decrease;
        }
        let coordinate_count: usize = models.iter().map(|model| model.coordinates.len()).sum();
        // While weights are entering the model, the next step may find more.
        if coordinate_count > std::mem::replace(&mut self.coordinate_count, coordinate_count) {
            decrement_error = f64::INFINITY;
        }
        let weight_pairs =
            iter_weights(&iterate.coefficients, width).flatten().zip(iter_weights(&coefficients, width).flatten());
        let norm_decrease: f64 = weight_pairs.map(|(old, new)| old.abs() - new.abs()).sum();
        let mut direction = coefficients;
        add_scaled(&mut direction, -1.0, &iterate.coefficients);
        let decrement = self.strength * norm_decrease - dot_product(&gradient, &direction);
        Ok(NewtonStep { direction, decrement, decrement_error })
    }

    fn compute_penalty(&self, weights: &[f64]) -> f64 {
        self.strength * weights.iter().map(|weight| weight.abs()).sum::<f64>()
    }

    fn differentiate_penalty(&self, weights: &[f64], direction: &[f64], length: f64) -> LineDerivatives {
        let differentiate = |(weight, step): (&f64, &f64)| match weight + length * step {
            0.0 => -step.abs(),
            moved => moved.signum() * step,
        };
        LineDerivatives {
            slope: self.strength * weights.iter().zip(direction).map(differentiate).sum::<f64>(),
            curvature: 0.0,
        }
    }
}

/// Shifts each feature's weights in all functions by the smallest amount that makes 0 their median. That minimises
/// the penalty and changes no probability, and coordinate descent would take many epochs to do it.
fn subtract_shared_weights(coefficients: &mut [f64], width: usize) {
    let function_count = coefficients.len() / width;
    if function_count == 1 {
        return;
    }
    let mut weights = Vec::with_capacity(function_count);
    for feature in 0..width - 1 {
        weights.clear();
        weights.extend(coefficients[feature..].iter().step_by(width).filter(|&&weight| weight != 0.0));
        if 2 * weights.len() <= function_count {
            continue;
        }
        weights.resize(function_count, 0.0);
        weights.sort_unstable_by(f64::total_cmp);
        let shift = 0.0_f64.max(weights[(function_count - 1) / 2]).min(weights[function_count / 2]);
        for weight in coefficients[feature..].iter_mut().step_by(width) {
            *weight -= shift;
        }
    }
}

/// The matrix with one row for each of the `feature_count` features of `rows`, by a counting sort.
fn transpose_rows(rows: &[SparseRow], feature_count: usize) -> CsrMatrix {
    let mut row_starts = vec![0; feature_count + 1];
    for &feature in rows.iter().flat_map(|row| row.features) {
        row_starts[feature as usize + 1] += 1;
    }
    for feature in 0..feature_count {
        row_starts[feature + 1] += row_starts[feature];
    }
    let mut column_indices = vec![0; row_starts[feature_count]];
    let mut values = vec![0.0; row_starts[feature_count]];
    let mut next_entries = row_starts.clone();
    for (index, row) in rows.iter().enumerate() {
        for (&feature, &value) in row.features.iter().zip(row.values) {
            let entry = &mut next_entries[feature as usize];
            column_indices[*entry] = index as u32;
            values[*entry] = value;
            *entry += 1;
        }
    }
    CsrMatrix { row_starts, column_indices, values }
}
