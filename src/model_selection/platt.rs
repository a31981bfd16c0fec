//! Platt scaling: the probability of the positive class as a logistic function of a score.

use crate::learn::context::{FitContext, FitResult};

/// The slope used if the fitted one is not positive. It is just large enough to preserve the order of the scores.
const MIN_SLOPE: f64 = 1e-4;

const MAX_NEWTON_STEPS: usize = 100;

/// Newton's method stops when both partial derivatives are below this in absolute value.
const GRADIENT_TOLERANCE: f64 = 1e-5;

/// The same for each of many rows, where a smaller gradient would change the loss by less than its rounding error.
const GRADIENT_TOLERANCE_PER_ROW: f64 = 1e-8;

/// The number of intervals of scores in the histogram that gives a starting point.
const BIN_COUNT: usize = 256;

/// The number of step lengths 1, 1/2, 1/4, ... that the backtracking line search tries.
const MAX_LINE_SEARCH_STEPS: i32 = 34;

/// The Armijo condition: a step must achieve this fraction of the decrease that the gradient predicts.
const SUFFICIENT_DECREASE: f64 = 1e-4;

/// The probability of the positive class: 1 / (1 + exp(-(slope x score + intercept))).
#[derive(Clone, Copy)]
pub(crate) struct PlattSigmoid {
    pub slope: f64,
    pub intercept: f64,
}

/// A held-out row, with the score from a model that was not fitted on it.
pub(crate) struct CalibrationRow {
    pub score: f64,
    /// Whether it belongs to the positive class.
    pub is_positive: bool,
    pub weight: f64,
}

/// The log loss of a sigmoid, with its derivatives in (slope, intercept).
#[derive(Clone, Copy)]
struct LossDerivatives {
    loss: f64,
    gradient: [f64; 2],
    /// The upper triangle, row-major.
    hessian: [f64; 3],
}

/// For each label and each interval of [-1, 1], one row with the total weight and the mean score of those `rows`.
fn merge_into_bins(rows: &[CalibrationRow]) -> Vec<CalibrationRow> {
    let create_bin = |index: usize| CalibrationRow { score: 0.0, is_positive: index % 2 == 1, weight: 0.0 };
    let mut bins: Vec<CalibrationRow> = (0..2 * BIN_COUNT).map(create_bin).collect();
    for row in rows {
        let interval = (((row.score + 1.0) * (BIN_COUNT / 2) as f64) as usize).min(BIN_COUNT - 1);
        let bin = &mut bins[2 * interval + usize::from(row.is_positive)];
        bin.score += row.weight * row.score;
        bin.weight += row.weight;
    }
    bins.retain(|bin| bin.weight > 0.0);
    for bin in &mut bins {
        bin.score /= bin.weight;
    }
    bins
}

impl PlattSigmoid {
    /// Maximises the likelihood of Platt's smoothed targets by Newton's method with backtracking, after Lin, Lin and
    /// Weng, "A note on Platt's probabilistic outputs for support vector machines" (2007).
    pub(crate) fn fit(rows: &[CalibrationRow], context: &FitContext) -> FitResult<Self> {
        Self::minimize_loss(rows, None, GRADIENT_TOLERANCE, context)
    }

    /// [`Self::fit`] for scores in [-1, 1]. On many rows it starts from the fit on their histogram, which leaves one or
    /// two Newton steps.
    pub(crate) fn fit_scaled(rows: &[CalibrationRow], context: &FitContext) -> FitResult<Self> {
        if rows.len() <= 4 * BIN_COUNT {
            return Self::fit(rows, context);
        }
        let start = Self::fit(&merge_into_bins(rows), context)?;
        Self::minimize_loss(rows, Some(start), GRADIENT_TOLERANCE_PER_ROW * rows.len() as f64, context)
    }

    fn minimize_loss(
        rows: &[CalibrationRow],
        start: Option<Self>,
        tolerance: f64,
        context: &FitContext,
    ) -> FitResult<Self> {
        let sum_weights = |is_positive: bool| {
            rows.iter().filter(|row| row.is_positive == is_positive).map(|row| row.weight).sum::<f64>()
        };
        let positive_weight = sum_weights(true);
        let negative_weight = sum_weights(false);
        let get_target = |row: &CalibrationRow| {
            if row.is_positive {
                (positive_weight + 1.0) / (positive_weight + 2.0)
            } else {
                1.0 / (negative_weight + 2.0)
            }
        };
        let prior = Self { slope: 0.0, intercept: libm::log((positive_weight + 1.0) / (negative_weight + 1.0)) };
        let mut sigmoid = start.unwrap_or(prior);
        let mut derivatives = sigmoid.evaluate_loss(rows, get_target);
        for _ in 0..MAX_NEWTON_STEPS {
            context.check()?;
            let LossDerivatives { loss, gradient: [g_slope, g_intercept], hessian: [h_slope, h_mixed, h_intercept] } =
                derivatives;
            if g_slope.abs() < tolerance && g_intercept.abs() < tolerance {
                break;
            }
            let determinant = h_slope * h_intercept - h_mixed * h_mixed;
            let slope_step = (h_mixed * g_intercept - h_intercept * g_slope) / determinant;
            let intercept_step = (h_mixed * g_slope - h_slope * g_intercept) / determinant;
            let directional_derivative = g_slope * slope_step + g_intercept * intercept_step;
            let mut step_lengths = (0..MAX_LINE_SEARCH_STEPS).map(|halvings| libm::scalbn(1.0, -halvings));
            let accepted = step_lengths.find_map(|length| {
                let candidate = Self {
                    slope: sigmoid.slope + length * slope_step,
                    intercept: sigmoid.intercept + length * intercept_step,
                };
                let evaluated = candidate.evaluate_loss(rows, get_target);
                (evaluated.loss < loss + SUFFICIENT_DECREASE * length * directional_derivative)
                    .then_some((candidate, evaluated))
            });
            let Some((candidate, evaluated)) = accepted else { break };
            sigmoid = candidate;
            derivatives = evaluated;
        }
        Ok(if sigmoid.slope > 0.0 { sigmoid } else { Self { slope: MIN_SLOPE, ..prior } })
    }

    fn evaluate_loss(self, rows: &[CalibrationRow], get_target: impl Fn(&CalibrationRow) -> f64) -> LossDerivatives {
        // The small ridge keeps the Hessian positive definite.
        let mut sums = LossDerivatives { loss: 0.0, gradient: [0.0; 2], hessian: [1e-12, 0.0, 1e-12] };
        for row in rows {
            let logit = self.compute_logit(row.score);
            let exponential = libm::exp(-logit.abs());
            let probability = if logit >= 0.0 { 1.0 } else { exponential } / (1.0 + exponential);
            sums.loss += row.weight * (logit.max(0.0) - get_target(row) * logit + libm::log(1.0 + exponential));
            let residual = row.weight * (probability - get_target(row));
            let curvature = row.weight * probability * (1.0 - probability);
            sums.gradient[0] += residual * row.score;
            sums.gradient[1] += residual;
            sums.hessian[0] += curvature * row.score * row.score;
            sums.hessian[1] += curvature * row.score;
            sums.hessian[2] += curvature;
        }
        sums
    }

    /// The log odds of the positive class, which are non-decreasing in `score`.
    pub(crate) fn compute_logit(self, score: f64) -> f64 {
        self.slope * score + self.intercept
    }
}
#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::sigmoid::compute_sigmoid;
    use crate::random::Stream;

    #[test]
    fn the_start_from_a_histogram_reaches_the_same_optimum() {
        let context = FitContext::new(Stream::new(0));
        let mut rng = Stream::new(1).to_rng();
        // With a power of 9, most scores are in the two central bins.
        for (power, slope) in [(1, 3.0), (9, 500.0), (1, -3.0)] {
            let mut draw_row = |_| {
                let score = (2.0 * rng.next_uniform() - 1.0).powi(power);
                let is_positive = rng.next_uniform() < compute_sigmoid(slope * score - 1.0);
                CalibrationRow { score, is_positive, weight: 2.0 * rng.next_uniform() }
            };
            let rows: Vec<CalibrationRow> = (0..5000).map(&mut draw_row).collect();
            let expected = PlattSigmoid::fit(&rows, &context).unwrap();
            let actual = PlattSigmoid::fit_scaled(&rows, &context).unwrap();
            assert!((actual.slope / expected.slope - 1.0).abs() < 1e-3, "{} for {}", actual.slope, expected.slope);
            assert!((actual.intercept - expected.intercept).abs() < 1e-4, "{slope}");
        }
    }
}
