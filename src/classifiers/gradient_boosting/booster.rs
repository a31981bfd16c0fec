//! The rounds of boosting on one set of rows.

use super::bin_mapper::ROWS_PER_WORD;
use super::early_stopping::HeldOutRows;
use super::grower::Grower;
use super::loss::Targets;
use super::model::RegressionTree;
use super::row_sampler::Derivatives;
use super::split_finder::SplitState;
use crate::learn::context::{FitContext, FitResult};
use crate::numeric::simd::vectorised;
use crate::random::Stream;

/// The buffers of one task. They hold nothing between trees, so any booster can use them.
pub(super) struct Workspace<'a> {
    pub grower: Grower<'a>,
    pub derivatives: Derivatives,
}

/// The state of one sequence of trees.
pub(super) struct Booster {
    /// The weight of each row in the fit, which is 0 for a held-out row.
    weights: Vec<f32>,
    /// A bit for each row with a positive weight.
    fitted_words: Vec<u64>,
    /// The most rows that a tree samples on average, or `None` if it takes all.
    sample_size: Option<f64>,
    validation_rows: Vec<u32>,
    /// Each row's score, for one output after the other.
    scores: Vec<f32>,
    probabilities: Vec<f32>,
    /// One for each output.
    split_states: Vec<SplitState>,
}

impl Booster {
    /// A booster that fits all rows of `targets` but the `held_out` ones.
    pub(super) fn new(targets: &Targets, held_out: HeldOutRows, sample_fraction: f64, stream: Stream) -> Self {
        let HeldOutRows { validation_rows, excluded_rows } = held_out;
        let mut weights = targets.weights.clone();
        for row in excluded_rows {
            weights[row as usize] = 0.0;
        }
        let to_word = |weights: &[f32]| weights.iter().rfold(0, |word, &weight| word << 1 | u64::from(weight > 0.0));
        let fitted_words: Vec<u64> = weights.chunks(ROWS_PER_WORD).map(to_word).collect();
        let fitted_count: u32 = fitted_words.iter().map(|word| word.count_ones()).sum();
        let sample_size = (sample_fraction < 1.0).then(|| (sample_fraction * f64::from(fitted_count)).max(1.0));
        let repeat_score = |&score: &f64| std::iter::repeat_n(score as f32, weights.len());
        let scores: Vec<f32> = targets.initial_scores.iter().flat_map(repeat_score).collect();
        let mut probabilities = vec![0.0; scores.len()];
        targets.compute_probabilities(&scores, &mut probabilities);
        let create_state = |output| SplitState::new(stream.step("output", output).to_rng());
        let split_states = (0..targets.count_outputs() as u64).map(create_state).collect();
        Self { weights, fitted_words, sample_size, validation_rows, scores, probabilities, split_states }
    }

    /// The bytes of a booster for each row.
    pub(super) fn count_bytes_per_row(output_count: usize) -> usize {
        (2 + 2 * output_count) * size_of::<f32>()
    }

    /// Fits one tree for each output.
    pub(super) fn fit_round(
        &mut self,
        targets: &Targets,
        Workspace { grower, derivatives }: &mut Workspace,
        context: &FitContext,
    ) -> FitResult<Vec<RegressionTree>> {
        let mut trees = Vec::with_capacity(self.split_states.len());
        let outputs = self.scores.chunks_exact_mut(self.weights.len()).zip(&mut self.split_states);
        for (output, (scores, state)) in outputs.enumerate() {
            context.check()?;
            let (sampled_words, row_sums) = grower.get_row_buffers();
            let total = vectorised!(simd => {
                targets.compute_derivatives(output, &self.probabilities, &self.weights, derivatives);
                if let Some(sample_size) = self.sample_size {
                    derivatives.quantize_sample(simd, sample_size, &mut state.rng, sampled_words, row_sums)
                } else {
                    sampled_words.copy_from_slice(&self.fitted_words);
                    derivatives.quantize_all(simd, row_sums)
                }
            });
            trees.push(grower.grow_tree(total, scores, state, context));
        }
        targets.compute_probabilities(&self.scores, &mut self.probabilities);
        Ok(trees)
    }

    /// The weighted sum of the losses of the validation rows.
    pub(super) fn sum_validation_losses(&self, targets: &Targets) -> f64 {
        targets.sum_losses(&self.probabilities, &self.validation_rows)
    }
}
