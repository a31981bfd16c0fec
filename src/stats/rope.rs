//! Bayesian comparisons with a region of practical equivalence (ROPE): differences from -`rope` to `rope`.
//!
//! See Benavoli, Corani, Demšar and Zaffalon, "Time for a Change" (2017).

use super::distribution::{compute_normal_p_value, compute_t_p_value};
use super::inference::{ALPHA, Posterior};

/// Two learners are called practically equivalent if that has at least this probability.
pub(crate) const MIN_EQUIVALENCE_PROBABILITY: f64 = 1.0 - ALPHA;

/// The posterior probabilities of the three relations between the learners `a` and `b`. They sum to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RopeProbabilities {
    /// `a` is better by more than the rope.
    pub a_better: f64,
    /// They differ by no more than the rope.
    pub equivalent: f64,
    /// `b` is better by more than the rope.
    pub b_better: f64,
}

impl RopeProbabilities {
    /// The probabilities for the `posterior` of `a`'s score minus `b`'s.
    pub(crate) fn from_posterior(posterior: Posterior, rope: f64, higher_is_better: bool) -> Self {
        let Posterior { location, scale, degrees_of_freedom } = posterior;
        let compute_probability_above_rope = |location: f64| {
            if scale == 0.0 {
                return f64::from(location > rope);
            }
            let t = (rope - location) / scale;
            let tail =
                degrees_of_freedom.map_or_else(|| compute_normal_p_value(t), |df| compute_t_p_value(t, df)) / 2.0;
            if t > 0.0 { tail } else { 1.0 - tail }
        };
        let gain = if higher_is_better { location } else { -location };
        let [a_better, b_better] = [gain, -gain].map(compute_probability_above_rope);
        Self { a_better, equivalent: (1.0 - a_better - b_better).max(0.0), b_better }
    }

    /// Whether equivalence has at least [`MIN_EQUIVALENCE_PROBABILITY`].
    pub(crate) fn is_equivalent(self) -> bool {
        self.equivalent >= MIN_EQUIVALENCE_PROBABILITY
    }

    /// The probabilities for `b` against `a`.
    #[must_use]
    pub(crate) fn swap_learners(self) -> Self {
        Self { a_better: self.b_better, b_better: self.a_better, ..self }
    }

    /// The three probabilities, in the order of their declaration.
    pub(crate) fn to_array(self) -> [f64; 3] {
        [self.a_better, self.equivalent, self.b_better]
    }
}

#[cfg(test)]
mod tests {
    use super::RopeProbabilities;
    use crate::stats::corrected_t_test::CorrectedTTest;
    use crate::stats::sample_size::SampleSize;
    use serde::Deserialize;

    #[derive(Deserialize)]
    struct Reference {
        correlated_t: Vec<Case>,
    }

    #[derive(Deserialize)]
    struct Case {
        first: Vec<f64>,
        second: Vec<f64>,
        folds: f64,
        rope: f64,
        probabilities: [f64; 3],
    }

    #[test]
    fn the_correlated_t_test_equals_baycomp_in_samples_of_any_size() {
        let reference: Reference = serde_json::from_str(include_str!("../../tests/reference/inference.json")).unwrap();
        assert_eq!(reference.correlated_t.len(), 4);
        for Case { first, second, folds, rope, probabilities } in reference.correlated_t {
            for sample_size in [None, Some(SampleSize { min_standard_error: 0.1, proportion: None, is_small: true })] {
                let test = CorrectedTTest::new(first.len(), 1.0 / (folds - 1.0)).unwrap().with_sample_size(sample_size);
                let posterior = test.test_difference(&first, &second).posterior;
                let result = RopeProbabilities::from_posterior(posterior, rope, true);
                for (actual, expected) in result.to_array().into_iter().zip(probabilities) {
                    assert!((actual - expected).abs() < 1e-9, "{result:?}, expected {probabilities:?}");
                }
                let for_losses = RopeProbabilities::from_posterior(posterior, rope, false);
                assert_eq!([for_losses.b_better, for_losses.a_better], [result.a_better, result.b_better]);
            }
        }
    }
}
