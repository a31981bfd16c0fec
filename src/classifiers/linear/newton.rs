//! Newton's method with a line search, for the convex objective of any linear model.

use crate::learn::context::{FitContext, FitResult};

const MAX_LINE_SEARCH_STEPS: usize = 50;

/// A penalised loss, with the coefficients at which it is being evaluated.
pub(crate) trait NewtonLoss {
    /// The limit on Newton steps.
    const MAX_STEPS: usize;

    /// The largest factor by which the line search extends a step at a time.
    const MAX_LENGTH_GROWTH: f64;

    /// Computes and stores the Newton step from the current coefficients.
    fn compute_step(&mut self) -> FitResult<Progress>;

    /// The derivatives of the objective along the stored step, at `length` times that step.
    fn evaluate_line(&mut self, length: f64) -> LineDerivatives;

    /// The final step length, if `derivatives` show that `length` is close enough to the minimum along the step.
    fn accept_length(&self, length: f64, derivatives: LineDerivatives) -> Option<f64>;

    /// Adds `length` times the stored step to the coefficients. `length` is not finite if the line search failed.
    fn take_step(&mut self, length: f64) -> Progress;
}

/// The state of a minimisation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Continue,
    Converged,
    /// It has not converged, and cannot continue.
    Stalled,
}

/// The first and second derivative of an objective with respect to the step length.
#[derive(Clone, Copy, Default)]
pub(crate) struct LineDerivatives {
    pub slope: f64,
    pub curvature: f64,
}

impl LineDerivatives {
    /// The root of the slope's tangent, for derivatives that were evaluated at `length`.
    pub(crate) fn estimate_root(self, length: f64) -> f64 {
        length - self.slope / self.curvature
    }
}

/// Moves the coefficients of `loss` to its minimum, and returns whether they converged.
pub(crate) fn minimize_loss<L: NewtonLoss>(loss: &mut L, context: &FitContext) -> FitResult<bool> {
    for _ in 0..L::MAX_STEPS {
        context.check()?;
        let mut progress = loss.compute_step()?;
        if progress == Progress::Continue {
            let length = find_step_length(loss);
            progress = loss.take_step(length);
        }
        if progress != Progress::Continue {
            return Ok(progress == Progress::Converged);
        }
    }
    Ok(false)
}

/// The slope increases with the length, so Newton's method, safeguarded by bisection, finds its root.
fn find_step_length<L: NewtonLoss>(loss: &mut L) -> f64 {
    let mut lower_bound = 0.0;
    let mut upper_bound = f64::INFINITY;
    let mut length = 1.0;
    for _ in 0..MAX_LINE_SEARCH_STEPS {
        let derivatives = loss.evaluate_line(length);
        if let Some(accepted_length) = loss.accept_length(length, derivatives) {
            return accepted_length;
        }
        if derivatives.slope < 0.0 {
            lower_bound = length;
        } else {
            upper_bound = length;
        }
        let next = derivatives.estimate_root(length).min(L::MAX_LENGTH_GROWTH * length);
        length = if lower_bound < next && next < upper_bound { next } else { (lower_bound + upper_bound) / 2.0 };
    }
    length
}
