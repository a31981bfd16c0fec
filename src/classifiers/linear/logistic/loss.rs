//! The penalised log loss, for Newton's method.
//!
//! ```text
//! minimise  sum c_i (-log p_i(y_i)) + strength * penalty(w),   where p_i = softmax(w x_i + b)
//! ```
//!
//! The row weights c_i have the mean 1, and `strength` is the inverse of `c` times their original mean.

use super::feature_matrix::FeatureMatrix;
use super::probabilities::RowProbabilities;
use crate::classifiers::linear::newton::{LineDerivatives, NewtonLoss, Progress, minimize_loss};
use crate::learn::context::{FitContext, FitResult};
use crate::numeric::float::Float;
use crate::numeric::linalg::add_scaled;

/// The line search accepts a length at which the slope is at most this fraction of the initial slope.
const MAX_SLOPE_FRACTION: f64 = 0.2;

/// The tolerance shrinks with an objective below 1, as on separable data, but no further than to this value for each
/// row. Below it, the rounding error of probabilities near 1 would dominate the gradient.
const MIN_TOLERANCE_PER_ROW: f64 = 1e-12;

/// The training rows of one fit, without their features.
pub(super) struct Targets {
    /// Each row's index among the classes that have rows.
    pub labels: Vec<u32>,
    /// Each row's weight; their mean is 1.
    pub weights: Vec<f64>,
    /// The intercept of each function that is optimal without features.
    pub intercepts: Vec<f64>,
}

/// The state from which a Newton step starts.
pub(super) struct Iterate<'a, T> {
    pub matrix: &'a dyn FeatureMatrix<T>,
    pub rows: RowProbabilities<T>,
    /// For each function, its weights followed by its intercept.
    pub coefficients: Vec<f64>,
    pub context: &'a FitContext,
}

/// A step that minimises the penalty plus the quadratic model of the loss.
pub(super) struct NewtonStep {
    pub direction: Vec<f64>,
    /// The first-order decrease of the objective over the whole step: the squared Newton decrement.
    pub decrement: f64,
    /// An estimate of how much larger `decrement` is for the exact step; infinite if the solver stopped at a limit.
    pub decrement_error: f64,
}

/// A penalty, with the solver of its Newton steps.
pub(super) trait StepSolver<T> {
    /// Whether the line search may return a length above 1.
    const EXTENDS_STEPS: bool;

    /// A fit has converged when a step has at most this [`NewtonStep::decrement`].
    fn tolerance(&self) -> f64;

    /// The step from `iterate`, where the loss without the penalty has `loss_gradient`.
    fn solve_step(&mut self, iterate: &Iterate<T>, loss_gradient: Vec<f64>) -> FitResult<NewtonStep>;

    /// The penalty of the `weights` of one function.
    fn compute_penalty(&self, weights: &[f64]) -> f64;

    /// The left derivatives of the penalty of `weights + length * direction` with respect to `length`.
    fn differentiate_penalty(&self, weights: &[f64], direction: &[f64], length: f64) -> LineDerivatives;
}

/// The coefficients of all functions.
pub(super) struct LogisticSolution {
    /// As [`Iterate::coefficients`].
    pub coefficients: Vec<f64>,
    pub converged: bool,
}

/// Minimises the objective, starting from the model without features.
pub(super) fn solve_logistic<T: Float>(
    matrix: &dyn FeatureMatrix<T>,
    targets: &Targets,
    solver: impl StepSolver<T>,
    context: &FitContext,
) -> FitResult<LogisticSolution> {
    let width = matrix.width();
    let mut coefficients = vec![0.0; targets.intercepts.len() * width];
    for (function, &intercept) in coefficients.chunks_exact_mut(width).zip(&targets.intercepts) {
        function[width - 1] = intercept;
    }
    let mut rows = RowProbabilities::new(&targets.labels, &targets.weights, &targets.intercepts);
    let absolute_residual = rows.evaluate_line(0.0).absolute_residual;
    let step = NewtonStep { direction: Vec::new(), decrement: 0.0, decrement_error: 0.0 };
    let mut loss =
        LogLoss { iterate: Iterate { matrix, rows, coefficients, context }, solver, step, absolute_residual };
    let converged = minimize_loss(&mut loss, context)?;
    Ok(LogisticSolution { coefficients: loss.iterate.coefficients, converged })
}

struct LogLoss<'a, T, S> {
    iterate: Iterate<'a, T>,
    solver: S,
    step: NewtonStep,
    /// From the last evaluation of the rows.
    absolute_residual: f64,
}

/// The weights of each function in `coefficients`, without its intercept.
pub(super) fn iter_weights(coefficients: &[f64], width: usize) -> impl Iterator<Item = &[f64]> {
    coefficients.chunks_exact(width).map(move |function| &function[..width - 1])
}

impl<T: Float, S: StepSolver<T>> LogLoss<'_, T, S> {
    fn compute_tolerance(&self) -> f64 {
        let functions = iter_weights(&self.iterate.coefficients, self.iterate.matrix.width());
        let penalty: f64 = functions.map(|weights| self.solver.compute_penalty(weights)).sum();
        let tolerance = self.solver.tolerance() * (self.absolute_residual + penalty).min(1.0);
        tolerance.max(MIN_TOLERANCE_PER_ROW * self.iterate.rows.weights().len() as f64)
    }
}

impl<T: Float, S: StepSolver<T>> NewtonLoss for LogLoss<'_, T, S> {
    const MAX_STEPS: usize = 200;
    const MAX_LENGTH_GROWTH: f64 = 4.0;

    fn compute_step(&mut self) -> FitResult<Progress> {
        let Iterate { matrix, ref rows, ref coefficients, .. } = self.iterate;
        let function_count = rows.function_count();
        let mut gradient = vec![0.0; coefficients.len()];
        matrix.run_pass(
            function_count,
            None,
            &mut |first, values| rows.write_gradients(first, values),
            Some(&mut gradient),
        );
        self.step = self.solver.solve_step(&self.iterate, gradient)?;
        let NewtonStep { ref direction, decrement, decrement_error } = self.step;
        if decrement.abs() + decrement_error <= self.compute_tolerance() {
            add_scaled(&mut self.iterate.coefficients, 1.0, direction);
            return Ok(Progress::Converged);
        }
        if !decrement.is_finite() || decrement <= 0.0 {
            return Ok(Progress::Stalled);
        }
        let rows = &mut self.iterate.rows;
        matrix.run_pass(function_count, Some(direction), &mut |first, values| rows.start_step(first, values), None);
        Ok(Progress::Continue)
    }

    fn evaluate_line(&mut self, length: f64) -> LineDerivatives {
        let sums = self.iterate.rows.evaluate_line(length);
        self.absolute_residual = sums.absolute_residual;
        let mut derivatives = LineDerivatives { slope: sums.slope, curvature: sums.curvature.max(0.0) };
        let width = self.iterate.matrix.width();
        for (weights, direction) in
            iter_weights(&self.iterate.coefficients, width).zip(iter_weights(&self.step.direction, width))
        {
            let penalty = self.solver.differentiate_penalty(weights, direction, length);
            derivatives.slope += penalty.slope;
            derivatives.curvature += penalty.curvature;
        }
        derivatives
    }

    /// Only an evaluated length is accepted, since its probabilities serve the next step.
    fn accept_length(&self, length: f64, LineDerivatives { slope, curvature }: LineDerivatives) -> Option<f64> {
        if slope.is_nan() {
            return Some(f64::NAN);
        }
        let is_accepted = if slope > 0.0 {
            // Far past the minimum the loss is linear: its slope can be small although it exceeds its initial value.
            slope <= MAX_SLOPE_FRACTION * self.step.decrement.min(curvature * length)
        } else {
            !S::EXTENDS_STEPS || -slope <= MAX_SLOPE_FRACTION * self.step.decrement
        };
        is_accepted.then_some(length)
    }

    fn take_step(&mut self, length: f64) -> Progress {
        // The line search either failed or reached its limit.
        if length != self.iterate.rows.length() {
            return Progress::Stalled;
        }
        add_scaled(&mut self.iterate.coefficients, length, &self.step.direction);
        Progress::Continue
    }
}
