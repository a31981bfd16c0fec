//! Newton steps under the L2 penalty, by preconditioned conjugate gradients: Lin, Weng and Keerthi, "Trust region
//! Newton method for large-scale logistic regression" (JMLR 9, 2008), with a line search for the trust region.
//!
//! The preconditioner starts as a diagonal. Each function's block of the Hessian is factorised to replace it whenever
//! the conjugate gradient steps since the last factorisation have cost as much as another one. So few features get a
//! factorisation at every step, which for two classes is the exact solution, and many features get none.
//!
//! Where a class is rare, the curvature can nearly vanish in some direction, and a Newton step overshoots so far that
//! the line search leaves no progress in any other. Later steps are then damped, as by Levenberg and Marquardt.

use super::loss::{Iterate, NewtonStep, StepSolver};
use super::preconditioner::{FeatureMoments, Preconditioner};
use crate::classifiers::linear::conjugate_gradients::{LinearSystem, solve_by_conjugate_gradients};
use crate::classifiers::linear::newton::LineDerivatives;
use crate::learn::context::FitResult;
use crate::numeric::float::Float;
use crate::numeric::linalg::{add_scaled, dot_product};
use crate::numeric::simd::vectorised;

/// The limit on the elements of the Cholesky factors of all functions together.
pub(super) const MAX_FACTOR_ELEMENTS: usize = 1 << 22;

/// The limit on the conjugate gradient steps of one Newton step.
const MAX_CG_STEPS: usize = 1000;

/// The limit on the conjugate gradient steps of all Newton steps together.
const MAX_TOTAL_CG_STEPS: usize = 20_000;

/// A Newton step is expected to need at least this many conjugate gradient steps.
const MIN_EXPECTED_CG_STEPS: usize = 3;

/// A step is damped if the line search shortened the previous one to less than this fraction.
const MIN_UNDAMPED_LENGTH: f64 = 0.5;

/// The factor on the damping after a step of at least that length.
const DAMPING_DECAY: f64 = 0.25;

/// The L2 penalty, `strength / 2` times the sum of the squared weights.
pub(super) struct L2Solver {
    strength: f64,
    /// `strength` divided by the largest mean square of a column.
    relative_strength: f64,
    moments: FeatureMoments,
    /// One for each function.
    preconditioners: Vec<Preconditioner>,
    /// The cost of a factorisation in conjugate gradient steps, once it has been estimated.
    factorization_cost: Option<f64>,
    cg_steps_since_factorization: usize,
    /// The conjugate gradient steps of the previous Newton step, which predict those of the next.
    previous_cg_steps: usize,
    remaining_cg_steps: usize,
    /// The Hessian's diagonal is increased by this times the mean square of each column.
    damping: f64,
    /// What the penalty and the damping add to the diagonal of each function's block of the Hessian.
    diagonal: Vec<f64>,
    /// The damping that would have doubled the curvature along the previous step.
    halving_damping: f64,
}

impl L2Solver {
    pub(super) fn new(strength: f64, moments: FeatureMoments) -> Self {
        Self {
            strength,
            relative_strength: strength / moments.compute_max_mean_square(),
            moments,
            preconditioners: Vec::new(),
            factorization_cost: None,
            cg_steps_since_factorization: 0,
            previous_cg_steps: 0,
            remaining_cg_steps: MAX_TOTAL_CG_STEPS,
            damping: 0.0,
            diagonal: Vec::new(),
            halving_damping: 0.0,
        }
    }

    /// Adapts the damping to the `length` that the line search chose for the previous step.
    fn update_damping(&mut self, length: f64) {
        if length > 0.0 && length < MIN_UNDAMPED_LENGTH {
            self.damping += self.halving_damping * (1.0 / length - 1.0);
        } else if self.damping > self.relative_strength {
            self.damping *= DAMPING_DECAY;
        } else {
            self.damping = 0.0;
        }
    }

    /// Solves the damped Newton system for the `gradient` of the objective.
    fn solve_system<T: Float>(&mut self, iterate: &Iterate<T>, gradient: &[f64]) -> FitResult<NewtonStep> {
        self.diagonal = self.moments.iter_mean_squares().map(|square| self.damping * square + self.strength).collect();
        self.diagonal.push(self.damping);
        let cost = *self.factorization_cost.get_or_insert_with(|| estimate_factorization_cost(iterate));
        let is_factorized = self.update_preconditioners(iterate, cost)?;
        let system = NewtonSystem { solver: self, iterate };
        let (direction, decrement_error) = if is_factorized && iterate.rows.function_count() == 1 {
            let negative_gradient: Vec<f64> = gradient.iter().map(|derivative| -derivative).collect();
            (system.precondition_residual(&negative_gradient), 0.0)
        } else {
            let max_steps = if is_factorized { MAX_CG_STEPS } else { MAX_CG_STEPS.min(cost.ceil() as usize) };
            let solution = solve_by_conjugate_gradients(
                &system,
                gradient,
                max_steps.min(self.remaining_cg_steps),
                iterate.context,
            )?;
            self.cg_steps_since_factorization += solution.step_count;
            self.remaining_cg_steps -= solution.step_count;
            self.previous_cg_steps = solution.step_count;
            (solution.step, solution.squared_residual)
        };
        let decrement = -dot_product(gradient, &direction);
        if decrement_error > decrement {
            // The preconditioner is far from the Hessian, so the next step factorises if it can.
            self.cg_steps_since_factorization = MAX_TOTAL_CG_STEPS;
        }
        Ok(NewtonStep { direction, decrement, decrement_error })
    }

    /// Updates the preconditioners, and returns whether they are the factors of the current Hessian.
    fn update_preconditioners<T: Float>(&mut self, iterate: &Iterate<T>, cost: f64) -> FitResult<bool> {
        let functions = 0..iterate.rows.function_count();
        let expected_steps = self.cg_steps_since_factorization + self.previous_cg_steps.max(MIN_EXPECTED_CG_STEPS);
        if expected_steps as f64 >= cost {
            self.preconditioners.clear();
            for function in functions {
                self.preconditioners.push(Preconditioner::from_hessian(iterate, function, &self.diagonal)?);
            }
            self.cg_steps_since_factorization = 0;
            return Ok(true);
        }
        if !matches!(self.preconditioners.first(), Some(Preconditioner::Cholesky(_))) {
            let create_diagonal =
                |function| Preconditioner::from_moments(iterate, function, &self.moments, &self.diagonal);
            self.preconditioners = functions.map(create_diagonal).collect();
        }
        Ok(false)
    }

    /// Adds the gradient of the penalty at `coefficients` to `sum`.
    fn add_penalty_gradient(&self, sum: &mut [f64], coefficients: &[f64], width: usize) {
        vectorised!(_simd => for (sum, function) in sum.chunks_exact_mut(width).zip(coefficients.chunks_exact(width)) {
            add_scaled(sum, self.strength, &function[..width - 1]);
        });
    }
}

/// The time of factorising the blocks of all functions, in conjugate gradient steps. It depends only on the matrix,
/// and is infinite if the factors are too large.
fn estimate_factorization_cost<T: Float>(iterate: &Iterate<T>) -> f64 {
    let function_count = iterate.rows.function_count();
    let width = iterate.matrix.width() as f64;
    if function_count as f64 * width * width > MAX_FACTOR_ELEMENTS as f64 {
        return f64::INFINITY;
    }
    let block_cycles = iterate.matrix.estimate_gram_cycles() + width * width * (width / 12.0 + 8.0);
    let row_cycles = (iterate.rows.weights().len() * function_count) as f64;
    let step_cycles =
        iterate.matrix.estimate_pass_cycles(function_count) + row_cycles + 10.0 * iterate.coefficients.len() as f64;
    function_count as f64 * block_cycles / step_cycles
}

impl<T: Float> StepSolver<T> for L2Solver {
    const EXTENDS_STEPS: bool = true;

    /// The penalty bounds the error of the weights at a given decrement, so a weak one needs a lower tolerance.
    fn tolerance(&self) -> f64 {
        1e-3 * self.relative_strength.clamp(1e-5, 1.0)
    }

    fn solve_step(&mut self, iterate: &Iterate<T>, mut gradient: Vec<f64>) -> FitResult<NewtonStep> {
        self.add_penalty_gradient(&mut gradient, &iterate.coefficients, iterate.matrix.width());
        self.update_damping(iterate.rows.length());
        let mut step = self.solve_system(iterate, &gradient)?;
        // A damped step underestimates the decrement, so only an undamped one can show convergence.
        if self.damping > 0.0 && step.decrement <= StepSolver::<T>::tolerance(self) {
            self.damping = 0.0;
            step = self.solve_system(iterate, &gradient)?;
        }
        let mean_squares = || self.moments.iter_mean_squares().chain([1.0]);
        let sum_squares = |function: &[f64]| -> f64 {
            function.iter().zip(mean_squares()).map(|(change, mean_square)| change * change * mean_square).sum()
        };
        let squared_length: f64 = step.direction.chunks_exact(iterate.matrix.width()).map(sum_squares).sum();
        self.halving_damping = step.decrement / squared_length;
        Ok(step)
    }

    fn compute_penalty(&self, weights: &[f64]) -> f64 {
        0.5 * self.strength * dot_product(weights, weights)
    }

    fn differentiate_penalty(&self, weights: &[f64], direction: &[f64], length: f64) -> LineDerivatives {
        let curvature = self.strength * dot_product(direction, direction);
        LineDerivatives { slope: self.strength * dot_product(weights, direction) + length * curvature, curvature }
    }
}

/// The Hessian of the objective as an operator.
struct NewtonSystem<'a, T> {
    solver: &'a L2Solver,
    iterate: &'a Iterate<'a, T>,
}

impl<T: Float> LinearSystem for NewtonSystem<'_, T> {
    fn multiply_vector(&self, vector: &[f64]) -> Vec<f64> {
        let Iterate { matrix, rows, .. } = self.iterate;
        let mut product = vector.to_vec();
        vectorised!(_simd => for function in product.chunks_exact_mut(matrix.width()) {
            for (product, diagonal) in function.iter_mut().zip(&self.solver.diagonal) {
                *product *= diagonal;
            }
        });
        let mut visit = |first_block, values: &mut [_]| rows.multiply_by_hessians(first_block, values);
        matrix.run_pass(rows.function_count(), Some(vector), &mut visit, Some(&mut product));
        product
    }

    fn precondition_residual(&self, residual: &[f64]) -> Vec<f64> {
        let width = self.iterate.matrix.width();
        let mut result = residual.to_vec();
        center_functions(&mut result, width);
        for (function, preconditioner) in result.chunks_exact_mut(width).zip(&self.solver.preconditioners) {
            preconditioner.apply_inverse(&self.solver.moments, function);
        }
        center_functions(&mut result, width);
        result
    }
}

/// Subtracts the mean of several functions from each. A term that all share changes no probability, so the solution
/// has none, and conjugate gradients would be slow to remove it.
fn center_functions(coefficients: &mut [f64], width: usize) {
    let function_count = coefficients.len() / width;
    if function_count == 1 {
        return;
    }
    let mut sums = vec![0.0; width];
    vectorised!(_simd => {
        for function in coefficients.chunks_exact(width) {
            add_scaled(&mut sums, 1.0, function);
        }
        for function in coefficients.chunks_exact_mut(width) {
            add_scaled(function, -1.0 / function_count as f64, &sums);
        }
    });
}
