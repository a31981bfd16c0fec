//! A fitted naive Bayes model.

use crate::data::dataset::Dataset;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::learner::Model;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::numeric::sigmoid::apply_softmax;

/// The number of rows that are predicted at a time.
pub(super) const ROWS_PER_BATCH: usize = 64;

/// The distribution of some columns within each class that has training rows.
pub(super) trait Likelihood: Send + Sync {
    /// Adds the log likelihoods of up to [`ROWS_PER_BATCH`] `rows` to the row-major `scores`, which have one column
    /// per class with training rows. It may omit a term that all classes share.
    fn add_log_likelihoods(&self, data: &Dataset, rows: &[u32], scores: &mut [f64]) -> FitResult<()>;

    /// The bytes that it holds.
    fn measure_memory(&self) -> usize;
}

/// Class priors, and likelihoods over disjoint sets of columns.
pub(super) struct NaiveBayesModel {
    /// The classes seen in training, ascending.
    pub seen_classes: Vec<usize>,
    /// One for each seen class, up to a shared term.
    pub log_priors: Vec<f64>,
    pub likelihoods: Vec<Box<dyn Likelihood>>,
}

impl Model for NaiveBayesModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        let class_count = data.classes.len();
        let mut probabilities = vec![0.0; rows.len() * class_count];
        for (rows, output) in rows.chunks(ROWS_PER_BATCH).zip(probabilities.chunks_mut(ROWS_PER_BATCH * class_count)) {
            context.check()?;
            let mut scores = self.log_priors.repeat(rows.len());
            for likelihood in &self.likelihoods {
                likelihood.add_log_likelihoods(data, rows, &mut scores)?;
            }
            for (scores, output) in
                scores.chunks_exact_mut(self.seen_classes.len()).zip(output.chunks_exact_mut(class_count))
            {
                // An extreme value can overflow the log likelihood of every class.
                if !scores.iter().any(|score| score.is_finite()) {
                    scores.copy_from_slice(&self.log_priors);
                }
                apply_softmax(scores);
                for (&class, &probability) in self.seen_classes.iter().zip(&*scores) {
                    output[class] = probability;
                }
            }
        }
        Ok(Predictions::from_scores(probabilities, class_count, ScoreKind::Probability))
    }

    fn memory(&self) -> u64 {
        let likelihood_bytes: usize = self.likelihoods.iter().map(|likelihood| likelihood.measure_memory()).sum();
        (size_of::<Self>() + 16 * self.seen_classes.len() + likelihood_bytes) as u64
    }
}
