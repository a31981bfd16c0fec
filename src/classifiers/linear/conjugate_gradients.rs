//! Preconditioned conjugate gradients, for a Newton system whose Hessian is too large to factorise at every step.

use crate::learn::context::{FitContext, FitResult};
use crate::numeric::linalg::{add_scaled, dot_product};
use crate::numeric::simd::vectorised;

/// The solver stops when the squared preconditioned norm of the residual has fallen to this fraction.
const SQUARED_RESIDUAL_FRACTION: f64 = 0.01;

/// A symmetric positive definite matrix H, with an approximation of its inverse.
pub(crate) trait LinearSystem {
    /// H `vector`.
    fn multiply_vector(&self, vector: &[f64]) -> Vec<f64>;

    /// Approximately, the inverse of H times `residual`.
    fn precondition_residual(&self, residual: &[f64]) -> Vec<f64>;
}

/// An approximate solution of a Newton system.
pub(crate) struct TruncatedSolution {
    pub step: Vec<f64>,
    /// The number of products with the Hessian.
    pub step_count: usize,
    /// The squared preconditioned norm of the residual, or infinity if the solver stopped at its limit on steps.
    pub squared_residual: f64,
}

/// Approximately solves H step = -`gradient` in at most `max_steps` steps.
pub(crate) fn solve_by_conjugate_gradients(
    system: &impl LinearSystem,
    gradient: &[f64],
    max_steps: usize,
    context: &FitContext,
) -> FitResult<TruncatedSolution> {
    let mut step = vec![0.0; gradient.len()];
    let mut residual: Vec<f64> = gradient.iter().map(|derivative| -derivative).collect();
    let mut direction = system.precondition_residual(&residual);
    let mut squared_norm = dot_product(&residual, &direction);
    let target_squared_norm = SQUARED_RESIDUAL_FRACTION * squared_norm;
    let mut step_count = 0;
    while squared_norm > target_squared_norm && step_count < max_steps {
        context.check()?;
        step_count += 1;
        let hessian_product = system.multiply_vector(&direction);
        let curvature = vectorised!(_simd => dot_product(&direction, &hessian_product));
        // Rounding can cause this in a nearly singular system.
        if curvature <= 0.0 {
            break;
        }
        let length = squared_norm / curvature;
        vectorised!(_simd => {
            add_scaled(&mut step, length, &direction);
            add_scaled(&mut residual, -length, &hessian_product);
        });
        let mut next_direction = system.precondition_residual(&residual);
        vectorised!(_simd => {
            let next_squared_norm = dot_product(&residual, &next_direction);
            add_scaled(&mut next_direction, next_squared_norm / squared_norm, &direction);
            squared_norm = next_squared_norm;
        });
        direction = next_direction;
    }
    let reached_limit = step_count == max_steps && squared_norm > target_squared_norm;
    let squared_residual = if reached_limit { f64::INFINITY } else { squared_norm };
    Ok(TruncatedSolution { step, step_count, squared_residual })
}
