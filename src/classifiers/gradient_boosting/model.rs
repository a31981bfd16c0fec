//! The fitted trees of gradient boosting, and their predictions.

use crate::classifiers::tree::fitted_tree::{Node, list_split_columns, measure_tree_memory};
use crate::classifiers::tree::prediction::RowBatch;
use crate::data::dataset::Dataset;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::explanation::{Explanation, normalize_importances};
use crate::learn::learner::Model;
use crate::learn::view::View;
use crate::metrics::predictions::{Predictions, ScoreKind};
use std::sync::Arc;

/// The maximum number of rows that one parallel task predicts.
const MAX_ROWS_PER_TASK: usize = 8192;

pub(super) struct RegressionTree {
    pub nodes: Vec<Node>,
    /// For each node, the value of a leaf or the gain of a split.
    pub values: Vec<f32>,
}

/// One round of all boosters.
#[derive(Default)]
pub(super) struct Round {
    /// For each booster, the tree of each output.
    pub trees: Vec<RegressionTree>,
    /// The mean loss of the validation rows after this round, if there are any.
    pub validation_loss: Option<f64>,
}

/// Consecutive rounds: the unit in which boosters run in parallel and fits share their rounds.
pub(super) struct RoundBatch {
    pub rounds: Vec<Round>,
    /// The resident bytes of its trees.
    pub bytes: u64,
}

impl RoundBatch {
    pub(super) fn new(rounds: Vec<Round>) -> Self {
        let trees = rounds.iter().flat_map(|round| &round.trees);
        let bytes = trees.map(|tree| measure_tree_memory(&tree.nodes, size_of_val(&tree.values[..]))).sum();
        Self { rounds, bytes }
    }
}

/// The mean of the scores of one or more boosters.
pub(super) struct BoostedModel {
    /// The classes of the outputs, ascending. With two, the one output is the log-odds of the second.
    pub classes: Vec<usize>,
    pub initial_scores: Vec<f64>,
    pub batches: Vec<Arc<RoundBatch>>,
    /// The number of rounds that are used, from the start of `batches`.
    pub round_count: usize,
}

impl BoostedModel {
    fn iter_rounds(&self) -> impl Iterator<Item = &Round> {
        self.batches.iter().flat_map(|batch| &batch.rounds).take(self.round_count)
    }

    fn iter_trees(&self) -> impl Iterator<Item = &RegressionTree> {
        self.iter_rounds().flat_map(|round| &round.trees)
    }

    /// Writes the class probabilities of `rows` to the row-major matrix `probabilities`.
    fn predict_rows(
        &self,
        data: &Dataset,
        rows: &[u32],
        probabilities: &mut [f64],
        context: &FitContext,
    ) -> FitResult<()> {
        let output_count = self.initial_scores.len();
        let batch = RowBatch::new(data, rows, self.iter_trees().map(|tree| &tree.nodes[..]));
        let mut sums = vec![vec![0.0; rows.len()]; output_count];
        for round in self.iter_rounds() {
            context.check()?;
            for (tree, output) in round.trees.iter().zip((0..output_count).cycle()) {
                let sums = &mut sums[output][..];
                batch.traverse_tree(&tree.nodes, |node, indices| {
                    if let Node::Leaf { .. } = tree.nodes[node] {
                        let value = f64::from(tree.values[node]);
                        for &index in indices {
                            sums[index as usize] += value;
                        }
                    }
                });
            }
        }
        let booster_count = self.iter_rounds().next().map_or(1, |round| round.trees.len() / output_count) as f64;
        // The first of two classes has the score 0.
        let mut scores = vec![0.0; self.classes.len()];
        for (index, probabilities) in probabilities.chunks_exact_mut(data.classes.len()).enumerate() {
            for (output, score) in scores[self.classes.len() - output_count..].iter_mut().enumerate() {
                *score = self.initial_scores[output] + sums[output][index] / booster_count;
            }
            let max_score = scores.iter().copied().fold(f64::MIN, f64::max);
            for (&class, score) in self.classes.iter().zip(&scores) {
                probabilities[class] = libm::exp(score - max_score);
            }
            let total: f64 = probabilities.iter().sum();
            for &class in &self.classes {
                probabilities[class] /= total;
            }
        }
        Ok(())
    }
}

impl Model for BoostedModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        let class_count = data.classes.len();
        let mut scores = vec![0.0; rows.len() * class_count];
        let rows_per_task = MAX_ROWS_PER_TASK.min(RowBatch::compute_max_rows(data));
        let tasks: Vec<_> = rows.chunks(rows_per_task).zip(scores.chunks_mut(rows_per_task * class_count)).collect();
        context.map(tasks, |(rows, scores)| self.predict_rows(data, rows, scores, context))?;
        Ok(Predictions::from_scores(scores, class_count, ScoreKind::Probability))
    }

    fn memory(&self) -> u64 {
        self.batches.iter().map(|batch| batch.bytes).sum()
    }

    fn explain(&self, _train: &View) -> Option<Explanation> {
        Some(Explanation::Ensemble { members: self.round_count })
    }

    /// The total gain of the splits on each column.
    fn compute_importances(&self, data: &Dataset) -> Option<Vec<f64>> {
        let mut gains = vec![0.0; data.columns().len()];
        for (node, &gain) in self.iter_trees().flat_map(|tree| tree.nodes.iter().zip(&tree.values)) {
            if let Node::Split { column, .. } = node {
                gains[*column as usize] += f64::from(gain);
            }
        }
        Some(normalize_importances(gains))
    }

    fn list_used_columns(&self) -> Option<Vec<usize>> {
        Some(list_split_columns(self.iter_trees().map(|tree| &tree.nodes[..])))
    }
}
