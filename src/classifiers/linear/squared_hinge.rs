//! The squared hinge loss for Newton's method: Keerthi and DeCoste, "A modified finite Newton method for
//! fast solution of large scale linear SVMs" (JMLR 6, 2005).
//!
//! ```text
//! minimise 1/2 (w . w + b^2) + sum C_i max(0, 1 - y_i (w . x_i + b))^2
//! ```
//!
//! The unknowns are [`Coefficients`], which hold the margin at the encoder's origin instead of b. With few features,
//! each Newton system is solved by Cholesky factorisation, whose cost does not depend on the conditioning. With many,
//! it is solved by conjugate gradients. A row is *active* if its slack 1 - y_i (w . x_i + b) is positive.

use super::coefficients::Coefficients;
use super::conjugate_gradients::{LinearSystem, solve_by_conjugate_gradients};
use super::newton::{LineDerivatives, NewtonLoss, Progress, minimize_loss};
use super::outer_products::{ScaledRow, add_outer_products};
use super::problem::{Problem, Solution, TrainingRow};
use crate::learn::context::FitResult;
use crate::numeric::linalg::{add_scaled, dot_product, solve_cholesky};
use crate::numeric::simd::vectorised;

/// The limit on conjugate gradient steps, over all Newton steps together.
const MAX_CG_STEPS: usize = 10_000;

/// The rows of `problem` whose element of `factors` is not 0.
fn collect_scaled_rows<'a>(problem: &'a Problem, factors: impl Iterator<Item = f64>) -> Vec<ScaledRow<'a>> {
    let create_row = |(&row, factor): (&TrainingRow, f64)| ScaledRow { offsets: problem.get_offsets(row), factor };
    problem.rows.iter().zip(factors).filter(|&(_, factor)| factor != 0.0).map(create_row).collect()
}

/// The Hessian of the loss: the sum of 2 C_i (s_i, 1)(s_i, 1)' over the active rows, where s_i are their offsets.
/// It is updated incrementally as rows enter and leave the active set.
#[derive(Clone)]
pub(crate) struct LossHessian {
    /// Row-major; only the lower triangle is used.
    matrix: Vec<f64>,
    /// The C with which each row is included in `matrix`, or 0.
    included_costs: Vec<f64>,
}

impl LossHessian {
    /// The Hessian where all coefficients are 0, which is nearly the same in the problem of every class.
    pub(crate) fn compute_at_zero(problem: &Problem) -> FitResult<Self> {
        let size = problem.origin().len() + 1;
        let mut hessian = Self { matrix: vec![0.0; size * size], included_costs: vec![0.0; problem.rows.len()] };
        hessian.update_costs(problem, &problem.rows.iter().map(|row| row.cost).collect::<Vec<_>>())?;
        Ok(hessian)
    }

    /// Changes the included costs to `costs`, by rank-one updates or from scratch, whichever takes fewer rows.
    fn update_costs(&mut self, problem: &Problem, costs: &[f64]) -> FitResult<()> {
        let changed_count = self.included_costs.iter().zip(costs).filter(|(included, cost)| included != cost).count();
        if changed_count > costs.iter().filter(|&&cost| cost != 0.0).count() {
            self.matrix.fill(0.0);
            self.included_costs.fill(0.0);
        }
        let factors = self.included_costs.iter().zip(costs).map(|(included, cost)| 2.0 * (cost - included));
        let updates = collect_scaled_rows(problem, factors);
        self.included_costs.copy_from_slice(costs);
        let size = problem.origin().len() + 1;
        add_outer_products(&mut self.matrix, size, &updates, problem.context)
    }

    /// Solves H step = -`gradient`, where H is this Hessian plus that of the penalty.
    fn solve_newton_system(&self, origin: &[f64], gradient: &Coefficients) -> Coefficients {
        let mut hessian = self.matrix.clone();
        // The derivative of the bias b with respect to the coefficients.
        let bias_gradient: Vec<f64> = origin.iter().map(|origin| -origin).chain([1.0]).collect();
        for (index, row) in hessian.chunks_exact_mut(bias_gradient.len()).enumerate() {
            add_scaled(&mut row[..=index], bias_gradient[index], &bias_gradient);
            row[index] += f64::from(index < origin.len());
        }
        let mut step: Vec<f64> = gradient.0.iter().map(|derivative| -derivative).collect();
        solve_cholesky(&mut hessian, &mut step);
        Coefficients(step)
    }
}

/// The gradient of the penalty at `coefficients`, which is also the product of its Hessian with them.
fn compute_penalty_gradient(coefficients: &Coefficients, origin: &[f64]) -> Coefficients {
    let bias = coefficients.compute_bias(origin);
    Coefficients(
        coefficients.0.iter().zip(origin).map(|(weight, origin)| weight - bias * origin).chain([bias]).collect(),
    )
}

fn compute_margins(problem: &Problem, coefficients: &Coefficients) -> Vec<f64> {
    let mut margins = vec![0.0; problem.rows.len()];
    vectorised!(_simd => for (margin, &row) in margins.iter_mut().zip(&problem.rows) {
        *margin = coefficients.compute_margin(problem.get_offsets(row));
    });
    margins
}

/// Adds factor x (offsets, 1) to `sum` for each of `rows`. With a `direction`, each factor is first multiplied by the
/// row's margin under it, which gives a Hessian-vector product.
fn accumulate_rows(sum: &mut Coefficients, rows: &[ScaledRow], direction: Option<&Coefficients>) {
    let last_index = sum.0.len() - 1;
    let mut factor_sum = 0.0;
    vectorised!(_simd => for &ScaledRow { offsets, factor } in rows {
        let factor = if let Some(direction) = direction { factor * direction.compute_margin(offsets) } else { factor };
        offsets.add_scaled_to(factor, &mut sum.0);
        factor_sum += factor;
    });
    sum.0[last_index] += factor_sum;
}

/// Solves the problem of `positive_class`, starting from `coefficients`. It uses Cholesky factorisation if it is given
/// a `hessian` to update, and otherwise conjugate gradients.
pub(crate) fn solve_primal(
    problem: &Problem,
    positive_class: usize,
    coefficients: Coefficients,
    hessian: Option<LossHessian>,
) -> FitResult<Solution> {
    let (labels, costs): (Vec<f64>, Vec<f64>) =
        problem.rows.iter().map(|&row| problem.get_label_and_cost(row, positive_class)).unzip();
    let margins = compute_margins(problem, &coefficients);
    let slacks = margins.into_iter().zip(&labels).map(|(margin, label)| 1.0 - label * margin).collect();
    let mut loss = SquaredHingeLoss {
        problem,
        labels,
        costs,
        coefficients,
        slacks,
        hessian,
        remaining_cg_steps: MAX_CG_STEPS,
        step: Step::default(),
    };
    let converged = minimize_loss(&mut loss, problem.context)?;
    Ok(Solution { coefficients: loss.coefficients, converged })
}

/// The objective of one binary problem at the current `coefficients`.
struct SquaredHingeLoss<'a> {
    problem: &'a Problem<'a>,
    labels: Vec<f64>,
    costs: Vec<f64>,
    coefficients: Coefficients,
    slacks: Vec<f64>,
    hessian: Option<LossHessian>,
    remaining_cg_steps: usize,
    step: Step,
}

/// A Newton step, and its effect per unit of length.
#[derive(Default)]
struct Step {
    direction: Vec<f64>,
    slack_decreases: Vec<f64>,
    penalty: LineDerivatives,
    is_gradient_zero: bool,
}

impl NewtonLoss for SquaredHingeLoss<'_> {
    /// LIBLINEAR's limit.
    const MAX_STEPS: usize = 1000;
    const MAX_LENGTH_GROWTH: f64 = f64::INFINITY;

    fn compute_step(&mut self) -> FitResult<Progress> {
        let Self { problem, ref labels, ref costs, ref slacks, .. } = *self;
        let origin = problem.origin();
        let active_costs: Vec<f64> =
            slacks.iter().zip(costs).map(|(&slack, &cost)| cost * f64::from(slack > 0.0)).collect();
        let loss_derivatives =
            active_costs.iter().zip(slacks).zip(labels).map(|((cost, slack), label)| -2.0 * cost * slack * label);
        let penalty_gradient = compute_penalty_gradient(&self.coefficients, origin);
        let mut gradient = penalty_gradient.clone();
        accumulate_rows(&mut gradient, &collect_scaled_rows(problem, loss_derivatives), None);
        let step = match &mut self.hessian {
            Some(hessian) => {
                hessian.update_costs(problem, &active_costs)?;
                hessian.solve_newton_system(origin, &gradient)
            }
            None => {
                let system = NewtonSystem::new(problem, &active_costs);
                let solution =
                    solve_by_conjugate_gradients(&system, &gradient.0, self.remaining_cg_steps, problem.context)?;
                self.remaining_cg_steps -= solution.step_count;
                Coefficients(solution.step)
            }
        };
        let mut slack_decreases = compute_margins(problem, &step);
        for (decrease, label) in slack_decreases.iter_mut().zip(labels) {
            *decrease *= label;
        }
        let penalty = LineDerivatives {
            slope: dot_product(&penalty_gradient.0, &step.0),
            curvature: dot_product(&compute_penalty_gradient(&step, origin).0, &step.0),
        };
        let is_gradient_zero = gradient.0.iter().all(|&derivative| derivative == 0.0);
        self.step = Step { direction: step.0, slack_decreases, penalty, is_gradient_zero };
        Ok(Progress::Continue)
    }

    fn evaluate_line(&mut self, length: f64) -> LineDerivatives {
        let mut slope = self.step.penalty.slope + length * self.step.penalty.curvature;
        let mut curvature = self.step.penalty.curvature;
        for ((slack, decrease), cost) in self.slacks.iter().zip(&self.step.slack_decreases).zip(&self.costs) {
            let slack = slack - length * decrease;
            let factor = 2.0 * cost * decrease * f64::from(slack > 0.0);
            slope -= factor * slack;
            curvature += factor * decrease;
        }
        LineDerivatives { slope, curvature }
    }

    /// The slope is piecewise linear, so its root is cheap to find to within 1%.
    fn accept_length(&self, length: f64, derivatives: LineDerivatives) -> Option<f64> {
        let root = derivatives.estimate_root(length);
        (root.is_nan() || (root - length).abs() <= 0.01 * length).then_some(root)
    }

    fn take_step(&mut self, length: f64) -> Progress {
        let Step { direction, slack_decreases, is_gradient_zero, .. } = std::mem::take(&mut self.step);
        if !length.is_finite() {
            return if is_gradient_zero { Progress::Converged } else { Progress::Stalled };
        }
        add_scaled(&mut self.coefficients.0, length, &direction);
        add_scaled(&mut self.slacks, -length, &slack_decreases);
        if self.remaining_cg_steps == 0 {
            Progress::Stalled
        } else if slack_decreases.iter().all(|decrease| decrease.abs() <= self.problem.tolerance) {
            Progress::Converged
        } else {
            Progress::Continue
        }
    }
}

/// The Hessian H of the objective as an operator. Its preconditioner is I + 0.01 diag(H - I), approximately.
struct NewtonSystem<'a> {
    origin: &'a [f64],
    active_rows: Vec<ScaledRow<'a>>,
    diagonal: Vec<f64>,
}

impl<'a> NewtonSystem<'a> {
    fn new(problem: &'a Problem, active_costs: &[f64]) -> Self {
        let origin = problem.origin();
        let active_rows = collect_scaled_rows(problem, active_costs.iter().map(|cost| 2.0 * cost));
        let mut diagonal: Vec<f64> = origin.iter().map(|origin| origin * origin).chain([0.0]).collect();
        for &ScaledRow { offsets, factor } in &active_rows {
            for (&feature, value) in offsets.features.iter().zip(offsets.values) {
                diagonal[feature as usize] += factor * value * value;
            }
            diagonal[origin.len()] += factor;
        }
        Self { origin, active_rows, diagonal }
    }
}

impl LinearSystem for NewtonSystem<'_> {
    fn multiply_vector(&self, vector: &[f64]) -> Vec<f64> {
        let direction = Coefficients(vector.to_vec());
        let mut product = compute_penalty_gradient(&direction, self.origin);
        accumulate_rows(&mut product, &self.active_rows, Some(&direction));
        product.0
    }

    fn precondition_residual(&self, residual: &[f64]) -> Vec<f64> {
        residual.iter().zip(&self.diagonal).map(|(residual, diagonal)| residual / (1.0 + 0.01 * diagonal)).collect()
    }
}
