//! Class probabilities from the Platt-scaled probabilities of each pair of classes.

use crate::numeric::linalg::solve_cholesky;
use crate::numeric::sigmoid::{complement_sigmoid, compute_sigmoid};

/// Pairwise probabilities are clamped to this distance from 0 and 1 before coupling, as in LIBSVM.
const MIN_PAIRWISE_PROBABILITY: f64 = 1e-7;

/// Writes the probability of every class to `scores`. `get_logit` gives the log odds of a pair's first class by the
/// index of the pair, among all pairs of `seen_classes` in ascending order.
///
/// This is the second method of Wu, Lin and Weng, "Probability estimates for multi-class classification by pairwise
/// coupling" (JMLR 5, 2004): minimise p'Qp subject to sum p = 1, so that p is proportional to (Q + 11')^-1 1.
pub(crate) fn couple_probabilities(seen_classes: &[usize], get_logit: impl Fn(usize) -> f64, scores: &mut [f64]) {
    scores.fill(0.0);
    if let &[first, second] = seen_classes {
        scores[first] = compute_sigmoid(get_logit(0));
        scores[second] = complement_sigmoid(scores[first], get_logit(0));
        return;
    }
    let size = seen_classes.len();
    let mut matrix = vec![1.0; size * size];
    let pairs = (0..size).flat_map(|first| (first + 1..size).map(move |second| (first, second)));
    for (pair_index, (first, second)) in pairs.enumerate() {
        let probability =
            compute_sigmoid(get_logit(pair_index)).clamp(MIN_PAIRWISE_PROBABILITY, 1.0 - MIN_PAIRWISE_PROBABILITY);
        matrix[first * size + first] += (1.0 - probability) * (1.0 - probability);
        matrix[second * size + second] += probability * probability;
        matrix[second * size + first] -= probability * (1.0 - probability);
    }
    let mut solution = vec![1.0; size];
    solve_cholesky(&mut matrix, &mut solution);
    let total: f64 = solution.iter().map(|value| value.max(0.0)).sum();
    for (&class, value) in seen_classes.iter().zip(solution) {
        scores[class] = value.max(0.0) / total;
    }
}
