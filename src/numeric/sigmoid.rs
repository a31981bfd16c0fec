//! The logistic function and the softmax, without cancellation in their tails.

/// Below this value, the subtraction 1 - p has lost half of its significant digits.
const MIN_EXACT_COMPLEMENT: f64 = 1e-8;

/// 1 / (1 + exp(-`logit`))
pub(crate) fn compute_sigmoid(logit: f64) -> f64 {
    1.0 / (1.0 + libm::exp(-logit))
}

/// 1 - `probability`, where `probability` is the sigmoid of `logit`. A tiny result is computed from `logit`,
/// since the subtraction would round distinct results to 0 and so tie their ranks.
pub(crate) fn complement_sigmoid(probability: f64, logit: f64) -> f64 {
    let complement = 1.0 - probability;
    if complement < MIN_EXACT_COMPLEMENT { compute_sigmoid(-logit) } else { complement }
}

/// Replaces `logits` by probabilities that are proportional to their exponentials. At least one must be finite, and
/// the others may be negative infinity.
pub(crate) fn apply_softmax(logits: &mut [f64]) {
    let max_logit = logits.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let mut total = 0.0;
    for logit in logits.iter_mut() {
        *logit = if *logit == max_logit { 1.0 } else { libm::exp(*logit - max_logit) };
        total += *logit;
    }
    for exponential in logits {
        *exponential /= total;
    }
}
