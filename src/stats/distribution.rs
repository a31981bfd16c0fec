//! Tail probabilities and critical values. They use `libm`, so that every platform gives the same bits.

use super::inference::ALPHA;
use libm::{erfc, exp, lgamma, log, pow};
use std::f64::consts::{SQRT_2, TAU};

/// The |z| whose two-sided p-value is [`ALPHA`].
pub(super) const NORMAL_CRITICAL_VALUE: f64 = 1.959_963_984_540_054;

/// The two-sided p-value of `z` under the standard normal distribution.
pub(super) fn compute_normal_p_value(z: f64) -> f64 {
    erfc(z.abs() / SQRT_2)
}

/// The two-sided p-value of `t` under Student's t distribution.
pub(super) fn compute_t_p_value(t: f64, degrees_of_freedom: f64) -> f64 {
    compute_f_p_value(t * t, 1.0, degrees_of_freedom)
}

/// The |t| whose two-sided p-value is [`ALPHA`].
pub(super) fn compute_t_critical_value(degrees_of_freedom: f64) -> f64 {
    find_critical_value(|t| compute_t_p_value(t, degrees_of_freedom))
}

/// The upper tail probability of `f` under the F distribution with the given degrees of freedom.
pub(super) fn compute_f_p_value(f: f64, numerator_df: f64, denominator_df: f64) -> f64 {
    compute_incomplete_beta(denominator_df / 2.0, numerator_df / 2.0, denominator_df / (numerator_df * f))
}

/// The probability of at most `successes` in `trials` with probability one half each, for `successes` below `trials`.
/// Neither need be an integer.
pub(super) fn compute_binomial_cdf(successes: f64, trials: f64) -> f64 {
    compute_incomplete_beta(trials - successes, successes + 1.0, 1.0)
}

/// The upper tail probability of `x` under the chi-square distribution, as the finite series for integer degrees of
/// freedom (Abramowitz and Stegun, section 26.4).
pub(super) fn compute_chi_square_p_value(x: f64, degrees_of_freedom: usize) -> f64 {
    if x <= 0.0 {
        return 1.0;
    }
    let is_odd = degrees_of_freedom % 2 == 1;
    let normal_term = if is_odd { compute_normal_p_value(x.sqrt()) } else { 0.0 };
    let first_power = if is_odd { 0.5 } else { 0.0 };
    let compute_term = |power: f64| exp(power * log(x / 2.0) - x / 2.0 - lgamma(power + 1.0));
    let series: f64 = (0..degrees_of_freedom / 2).map(|index| compute_term(first_power + index as f64)).sum();
    (normal_term + series).min(1.0)
}

/// The value that the range of `count` standard normal variables exceeds with probability [`ALPHA`]: the critical
/// value of the studentized range with infinite degrees of freedom.
pub(super) fn compute_range_critical_value(count: usize) -> f64 {
    /// A value `z` of the maximum, with the normal density and distribution function there.
    struct QuadratureNode {
        z: f64,
        density: f64,
        cdf: f64,
    }
    // The integrand is smooth and vanishes at both ends, so the trapezoidal rule is exact up to rounding.
    const STEP: f64 = 0.125;
    let compute_cdf = |z: f64| erfc(-z / SQRT_2) / 2.0;
    let nodes: Vec<QuadratureNode> = (-64..=72)
        .map(|index| f64::from(index) * STEP)
        .map(|z| QuadratureNode { z, density: exp(-z * z / 2.0) / TAU.sqrt(), cdf: compute_cdf(z) })
        .collect();
    find_critical_value(|range| {
        let compute_integrand =
            |node: &QuadratureNode| node.density * pow(node.cdf - compute_cdf(node.z - range), (count - 1) as f64);
        1.0 - count as f64 * STEP * nodes.iter().map(compute_integrand).sum::<f64>()
    })
}

/// Finds by bisection where the decreasing function `compute_tail` equals [`ALPHA`].
fn find_critical_value(compute_tail: impl Fn(f64) -> f64) -> f64 {
    let mut low = 0.0;
    // The largest critical value is 12.7, for Student's t with one degree of freedom.
    let mut high = 16.0;
    for _ in 0..52 {
        let middle = f64::midpoint(low, high);
        if compute_tail(middle) > ALPHA {
            low = middle;
        } else {
            high = middle;
        }
    }
    high
}

/// The regularized incomplete beta function I_x(a, b), where `odds` = x / (1 - x). In that form neither x nor 1 - x
/// loses precision.
fn compute_incomplete_beta(a: f64, b: f64, odds: f64) -> f64 {
    if odds > (a + 1.0) / (b + 1.0) {
        return 1.0 - evaluate_beta_continued_fraction(b, a, 1.0 / odds);
    }
    evaluate_beta_continued_fraction(a, b, odds)
}

/// I_x(a, b) from its continued fraction (Abramowitz and Stegun, 26.5.8), by the modified Lentz method. It converges
/// rapidly for `odds` up to (a + 1) / (b + 1).
fn evaluate_beta_continued_fraction(a: f64, b: f64, odds: f64) -> f64 {
    const MAX_TERMS: u32 = 100_000;
    let x = odds / (1.0 + odds);
    let mut value = 1.0;
    // Lentz's C and D: the ratios of successive numerators and of successive denominators.
    let mut numerator_ratio = 1.0;
    let mut denominator_ratio = 0.0;
    let replace_zero = |number: f64| if number == 0.0 { 1e-300 } else { number };
    for term in 1..MAX_TERMS {
        let m = f64::from(term / 2);
        let factor = if term % 2 == 1 { -(a + m) * (a + b + m) } else { m * (b - m) };
        let coefficient = factor * x / ((a + f64::from(term) - 1.0) * (a + f64::from(term)));
        denominator_ratio = 1.0 / replace_zero(1.0 + coefficient * denominator_ratio);
        numerator_ratio = replace_zero(1.0 + coefficient / numerator_ratio);
        value *= numerator_ratio * denominator_ratio;
        if (numerator_ratio * denominator_ratio - 1.0).abs() <= 2.0 * f64::EPSILON {
            break;
        }
    }
    let log_prefactor = a * log(x) - b * libm::log1p(odds) + lgamma(a + b) - lgamma(a) - lgamma(b);
    exp(log_prefactor) / (a * value)
}
