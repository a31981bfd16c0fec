//! The Bayesian signed-rank test of Benavoli, Corani, Demšar and Zaffalon, "Time for a Change" (2017).
//!
//! The differences on the data sets, and a prior pseudo-observation of 0, get weights from a Dirichlet distribution.
//! Each sample of weights gives the probabilities that the mean of two differences is below, in and above the rope. The
//! result is how often each of the three is the largest.

use super::rope::RopeProbabilities;
use crate::metrics::predictions::argmax;
use crate::random::Stream;
use rayon::prelude::*;

/// The number of samples that are drawn together, and shared by all pairs.
const BATCH_SIZE: usize = 128;
const MIN_SAMPLE_COUNT: usize = 2048;
/// A pair is sampled until the Monte Carlo standard error of each probability is below this.
const MAX_STANDARD_ERROR: f64 = 0.0016;

/// One weight for each sample of a batch.
type Weights = [f64; BATCH_SIZE];

/// Tests each item of `gains`, which holds by how much learner `a` is better than learner `b` on each of the same data
/// sets. A result does not depend on the other items.
pub(super) fn run_signed_rank_tests(gains: Vec<Vec<f64>>, rope: f64) -> Vec<RopeProbabilities> {
    let dataset_count = gains.first().map_or(0, Vec::len);
    let mut samplers: Vec<PairSampler> = gains.into_par_iter().map(|gains| PairSampler::new(gains, rope)).collect();
    let mut unfinished: Vec<&mut PairSampler> = samplers.iter_mut().collect();
    let mut rng = Stream::new(0).step("signed-rank test", 0).to_rng();
    while !unfinished.is_empty() {
        // Unnormalized Dirichlet weights: gamma variates with the shape 1 for a data set, and 0.5 for the prior.
        let dataset_weights: Vec<Weights> =
            (0..dataset_count).map(|_| std::array::from_fn(|_| -libm::log(1.0 - rng.next_uniform()))).collect();
        let prior_weights: Weights = std::array::from_fn(|_| rng.next_normal()).map(|normal| normal * normal / 2.0);
        unfinished.par_iter_mut().with_min_len(8).for_each_init(Vec::new, |cumulative_weights, sampler| {
            sampler.add_batch(&dataset_weights, &prior_weights, cumulative_weights);
        });
        unfinished.retain(|sampler| !sampler.is_precise());
    }
    let to_probabilities = |sampler: &PairSampler| {
        let [b_better, equivalent, a_better] = sampler.compute_fractions();
        RopeProbabilities { a_better, equivalent, b_better }
    };
    samplers.iter().map(to_probabilities).collect()
}

/// For one gain, the numbers of gains whose sum with it is below a bound, and at most that bound.
#[derive(Clone, Copy)]
struct BoundPosition {
    below: usize,
    at_most: usize,
}

/// The samples of one pair of learners.
struct PairSampler {
    /// The index of the pseudo-observation among the sorted gains.
    prior_index: usize,
    /// For each sorted gain, the positions of the lower and of the upper bound of the rope.
    positions: Vec<[BoundPosition; 2]>,
    /// The numbers of samples in which the largest probability is below, in and above the rope.
    counts: [usize; 3],
}

impl PairSampler {
    fn new(mut gains: Vec<f64>, rope: f64) -> Self {
        gains.push(0.0);
        gains.sort_by(f64::total_cmp);
        let find_positions = |gain: &f64| {
            [-2.0 * rope, 2.0 * rope].map(|bound| BoundPosition {
                below: gains.partition_point(|other| gain + other < bound),
                at_most: gains.partition_point(|other| gain + other <= bound),
            })
        };
        Self {
            prior_index: gains.partition_point(|&gain| gain < 0.0),
            positions: gains.iter().map(find_positions).collect(),
            counts: [0; 3],
        }
    }

    /// The weights of the data sets are exchangeable, so they are assigned in sorted order. `cumulative_weights` is a
    /// scratch buffer.
    fn add_batch(
        &mut self,
        dataset_weights: &[Weights],
        prior_weights: &Weights,
        cumulative_weights: &mut Vec<Weights>,
    ) {
        let (lower_weights, upper_weights) = dataset_weights.split_at(self.prior_index);
        let iter_weights = || lower_weights.iter().chain([prior_weights]).chain(upper_weights);
        let mut totals = [0.0; BATCH_SIZE];
        cumulative_weights.clear();
        cumulative_weights.push(totals);
        for weights in iter_weights() {
            for (total, weight) in totals.iter_mut().zip(weights) {
                *total += weight;
            }
            cumulative_weights.push(totals);
        }
        // The weight of the pairs of gains below each bound, where a sum that equals the bound counts one half.
        let mut masses = [[0.0; BATCH_SIZE]; 2];
        for (weights, positions) in iter_weights().zip(&self.positions) {
            for (mass, position) in masses.iter_mut().zip(positions) {
                let [below, at_most] = [position.below, position.at_most].map(|index| &cumulative_weights[index]);
                for sample in 0..BATCH_SIZE {
                    mass[sample] += weights[sample] * (below[sample] + at_most[sample]) / 2.0;
                }
            }
        }
        let [lower_masses, upper_masses] = masses;
        for ((below, upper_mass), total) in lower_masses.into_iter().zip(upper_masses).zip(totals) {
            self.counts[argmax(&[below, upper_mass - below, total * total - upper_mass])] += 1;
        }
    }

    fn compute_fractions(&self) -> [f64; 3] {
        self.counts.map(|count| count as f64 / self.counts.iter().sum::<usize>() as f64)
    }

    fn is_precise(&self) -> bool {
        let sample_count: usize = self.counts.iter().sum();
        let max_variance = MAX_STANDARD_ERROR * MAX_STANDARD_ERROR * sample_count as f64;
        sample_count >= MIN_SAMPLE_COUNT && self.compute_fractions().iter().all(|p| p * (1.0 - p) <= max_variance)
    }
}
