//! Average ranks, and the tolerance within which two numbers tie.

/// Numbers within this relative distance differ only by rounding error: the same scores summed in another order, or
/// 0.768 - 0.763 and 0.936 - 0.931.
const RELATIVE_TIE_TOLERANCE: f64 = 1e-13;

/// `first - second`, or exactly 0 if they differ only by rounding error.
pub(crate) fn subtract_with_tolerance(first: f64, second: f64) -> f64 {
    let difference = first - second;
    if difference.abs() <= RELATIVE_TIE_TOLERANCE * first.abs().max(second.abs()) { 0.0 } else { difference }
}

/// Ranks, from 1 for the lowest value. Tied values get the mean of their ranks.
pub(super) struct Ranks {
    pub ranks: Vec<f64>,
    /// The sum of t³ - t over the groups of t tied values, which tie corrections use.
    pub tie_term: f64,
}

impl Ranks {
    /// Ranks `values`. `get_magnitude(index)` is the magnitude of the operands from which `values[index]` was
    /// computed, which scales the tie tolerance.
    pub(super) fn from_values(values: &[f64], get_magnitude: impl Fn(usize) -> f64) -> Self {
        let mut order: Vec<usize> = (0..values.len()).collect();
        order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
        let is_tie = |&a: &usize, &b: &usize| {
            values[b] - values[a] <= RELATIVE_TIE_TOLERANCE * get_magnitude(a).max(get_magnitude(b))
        };
        let mut ranks = vec![0.0; values.len()];
        let mut tie_term = 0.0;
        let mut lower_count = 0.0;
        for tied_indices in order.chunk_by(is_tie) {
            let count = tied_indices.len() as f64;
            for &index in tied_indices {
                ranks[index] = lower_count + (count + 1.0) / 2.0;
            }
            tie_term += count * count * count - count;
            lower_count += count;
        }
        Self { ranks, tie_term }
    }
}
