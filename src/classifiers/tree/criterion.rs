//! Impurity measures in double precision. Every split finder compares its final candidates with these functions.

use std::sync::LazyLock;

/// The measure of the quality of a split.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Criterion {
    /// The decrease in Gini impurity (Breiman, Friedman, Olshen and Stone, 1984).
    #[default]
    Gini,
    /// Information gain, in bits (Quinlan, 1986).
    Entropy,
    /// Information gain divided by the entropy of the branch weights (Quinlan, 1993).
    GainRatio,
}

impl Criterion {
    /// The impurity of a node with these `class_weights`, multiplied by the node's total weight.
    #[inline]
    pub(super) fn compute_impurity(self, class_weights: impl Iterator<Item = f64>) -> f64 {
        let mut total = 0.0;
        if self == Self::Gini {
            // A sum over pairs of classes has no cancellation, and is exactly 0 for a pure node.
            let mut pair_sum = 0.0;
            for weight in class_weights {
                pair_sum += total * weight;
                total += weight;
            }
            return if pair_sum > 0.0 { 2.0 * pair_sum / total } else { 0.0 };
        }
        let table = &X_LOG_X_TABLE[..];
        let mut term_sum = 0.0;
        for weight in class_weights {
            total += weight;
            term_sum += look_up_x_log_x(table, weight);
        }
        look_up_x_log_x(table, total) - term_sum
    }

    /// The gain or gain ratio of a split as textbooks define it, from its decrease in [`Self::compute_impurity`].
    pub(super) fn compute_gain(self, impurity_decrease: f64, branch_weights: impl Iterator<Item = f64>) -> f64 {
        let divisor =
            if self == Self::GainRatio { self.compute_impurity(branch_weights) } else { branch_weights.sum() };
        if impurity_decrease > 0.0 && divisor > 0.0 { impurity_decrease / divisor } else { 0.0 }
    }
}

fn compute_x_log_x(x: f64) -> f64 {
    if x > 0.0 { x * libm::log2(x) } else { 0.0 }
}

/// `x log2(x)` for the integers below 2^15.
static X_LOG_X_TABLE: LazyLock<Vec<f64>> = LazyLock::new(|| (0..1 << 15).map(f64::from).map(compute_x_log_x).collect());

/// `x log2(x)`, and 0 at 0.
#[inline]
pub(super) fn x_log_x(x: f64) -> f64 {
    look_up_x_log_x(&X_LOG_X_TABLE, x)
}

#[inline]
fn look_up_x_log_x(table: &[f64], x: f64) -> f64 {
    // Adding 2^52 leaves the nearest integer in the low bits of the mantissa, which is faster than a cast.
    let integer = (x + (1u64 << 52) as f64).to_bits() as u32;
    match table.get(integer as usize) {
        Some(&value) if f64::from(integer) == x => value,
        _ => compute_x_log_x(x),
    }
}
