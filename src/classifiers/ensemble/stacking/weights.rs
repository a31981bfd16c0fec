//! The convex combination of several models' probabilities that has the lowest log loss.
//!
//! With `p[m][i]` the probability that member `m` gives to the true class of row `i`, and row weights `v` that sum to
//! 1, it maximises `sum_i v[i] ln(sum_m w[m] p[m][i])` subject to `w >= 0` and `sum w = 1`. The solver is the pairwise
//! Frank-Wolfe method: each step moves weight from the worst member that has any to the best, so that a member that
//! does not help gets exactly 0.

use crate::learn::context::{FitContext, FitResult};
use crate::metrics::predictions::argmax;
use crate::numeric::linalg::{add_scaled, dot_product};

/// Probabilities are raised to this, so that a row that every member gets wrong has a finite loss.
const MIN_PROBABILITY: f64 = 1e-15;

/// The solver stops at this difference between two members' gradients, which bounds the excess log loss.
const TOLERANCE: f64 = 1e-4;

const MAX_ITERATIONS: usize = 2000;

/// The number of bisections of a line search.
const BISECTION_COUNT: usize = 24;

/// The weight of each member, from its `probabilities` of the true classes. Without rows, the weights are equal.
pub(super) fn solve_weights(
    mut probabilities: Vec<Vec<f64>>,
    row_weights: &[f64],
    context: &FitContext,
) -> FitResult<Vec<f64>> {
    let mut weights = vec![1.0 / probabilities.len() as f64; probabilities.len()];
    let total_weight: f64 = row_weights.iter().sum();
    if total_weight <= 0.0 {
        return Ok(weights);
    }
    let row_weights: Vec<f64> = row_weights.iter().map(|weight| weight / total_weight).collect();
    for probability in probabilities.iter_mut().flatten() {
        *probability = probability.max(MIN_PROBABILITY);
    }
    for _ in 0..MAX_ITERATIONS {
        context.check()?;
        let mixture = compute_mixture(&probabilities, &weights);
        let factors: Vec<f64> = row_weights.iter().zip(&mixture).map(|(weight, mixed)| weight / mixed).collect();
        let gradient: Vec<f64> = probabilities.iter().map(|member| dot_product(member, &factors)).collect();
        let best = argmax(&gradient);
        let weighted_members = (0..weights.len()).filter(|&member| weights[member] > 0.0);
        let worst = weighted_members.min_by(|&a, &b| gradient[a].total_cmp(&gradient[b])).unwrap_or(best);
        if gradient[best] - gradient[worst] <= TOLERANCE {
            break;
        }
        // The mixture is summed again without `worst`, since subtracting that member could leave 0 or less.
        let max_step = std::mem::take(&mut weights[worst]);
        let others = compute_mixture(&probabilities, &weights);
        let compute_slope = |step: f64| -> f64 {
            let rows = row_weights.iter().zip(&others).zip(probabilities[best].iter().zip(&probabilities[worst]));
            rows.map(|((weight, other), (gain, loss))| {
                weight * (gain - loss) / (other + step * gain + (max_step - step) * loss)
            })
            .sum()
        };
        let step = find_maximum(compute_slope, max_step);
        weights[best] += step;
        weights[worst] = max_step - step;
    }
    Ok(weights)
}

/// The weighted sum of the members' probabilities, for each row.
fn compute_mixture(probabilities: &[Vec<f64>], weights: &[f64]) -> Vec<f64> {
    let mut mixture = vec![0.0; probabilities[0].len()];
    for (member, &weight) in probabilities.iter().zip(weights) {
        add_scaled(&mut mixture, weight, member);
    }
    mixture
}

/// The argument from 0 to `max_step` that maximises the concave function whose derivative is `compute_slope`.
fn find_maximum(compute_slope: impl Fn(f64) -> f64, max_step: f64) -> f64 {
    if compute_slope(max_step) >= 0.0 {
        return max_step;
    }
    let mut bounds = [0.0, max_step];
    for _ in 0..BISECTION_COUNT {
        let middle = f64::midpoint(bounds[0], bounds[1]);
        bounds[usize::from(compute_slope(middle) < 0.0)] = middle;
    }
    f64::midpoint(bounds[0], bounds[1])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Stream;
    use crate::test_support::problem::create_context;

    #[test]
    fn members_that_are_right_on_disjoint_rows_get_the_weights_of_those_rows() {
        let probabilities = vec![vec![1.0, 0.0, 0.0], vec![0.0, 1.0, 0.0], vec![0.2, 0.2, 0.0]];
        let weights = solve_weights(probabilities, &[3.0, 1.0, 5.0], &create_context()).unwrap();
        assert!((weights[0] - 0.75).abs() < 1e-3 && (weights[1] - 0.25).abs() < 1e-3, "{weights:?}");
        assert_eq!(weights[2], 0.0);
    }

    /// The expectation-maximisation iteration for mixture weights converges to the same optimum.
    #[test]
    fn the_log_loss_equals_that_of_expectation_maximisation() {
        for seed in 0..5 {
            let mut rng = Stream::new(seed).to_rng();
            let common: Vec<f64> = (0..40).map(|_| rng.next_uniform()).collect();
            let draw_member = |_| common.iter().map(|value| value * rng.next_uniform()).collect();
            let probabilities: Vec<Vec<f64>> = (0..6).map(draw_member).collect();
            let mut expected = vec![1.0 / 6.0; 6];
            for _ in 0..1000 {
                let mixture = compute_mixture(&probabilities, &expected);
                for (weight, member) in expected.iter_mut().zip(&probabilities) {
                    *weight *= member.iter().zip(&mixture).map(|(value, mixed)| value / mixed).sum::<f64>() / 40.0;
                }
            }
            let actual = solve_weights(probabilities.clone(), &[1.0; 40], &create_context()).unwrap();
            let compute_loss = |weights: &[f64]| {
                -compute_mixture(&probabilities, weights).into_iter().map(libm::log).sum::<f64>() / 40.0
            };
            assert!((compute_loss(&actual) - compute_loss(&expected)).abs() < TOLERANCE, "{actual:?} {expected:?}");
            assert!((actual.iter().sum::<f64>() - 1.0).abs() < 1e-12 && actual.iter().all(|&weight| weight >= 0.0));
        }
    }
}
