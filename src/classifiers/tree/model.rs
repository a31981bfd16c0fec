//! The [`Model`] of one tree, and that of the soft vote of several.

use super::explain::{compute_importances, describe_nodes, estimate_description_memory};
use super::fitted_tree::{FittedTree, list_split_columns};
use super::prediction::RowBatch;
use crate::data::dataset::Dataset;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::explanation::Explanation;
use crate::learn::learner::Model;
use crate::learn::view::View;
use crate::metrics::predictions::{Predictions, ScoreKind};
use std::sync::Arc;

/// The maximum number of rows that one parallel task predicts.
const MAX_ROWS_PER_TASK: usize = 8192;

pub(crate) struct TreeModel {
    pub tree: Arc<FittedTree>,
}

impl Model for TreeModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        predict_mean_scores(std::slice::from_ref(&self.tree), data, rows, context)
    }

    fn predict_labels(&self, data: &Dataset, rows: &[u32], _: &FitContext) -> FitResult<Vec<u32>> {
        let predict_batch = |rows| RowBatch::new(data, rows, [&self.tree.nodes[..]]).predict_labels(&self.tree);
        Ok(rows.chunks(RowBatch::compute_max_rows(data)).map(predict_batch).collect::<Vec<_>>().concat())
    }

    fn memory(&self) -> u64 {
        self.tree.measure_memory()
    }

    fn estimate_explanation_memory(&self, data: &Dataset) -> u64 {
        estimate_description_memory(&self.tree, data.classes.len())
    }

    fn explain(&self, train: &View) -> Option<Explanation> {
        Some(Explanation::Tree(describe_nodes(&self.tree, train)))
    }

    fn compute_importances(&self, data: &Dataset) -> Option<Vec<f64>> {
        Some(compute_importances(&self.tree, data.columns().len()))
    }

    fn list_used_columns(&self) -> Option<Vec<usize>> {
        Some(list_split_columns([&self.tree.nodes[..]]))
    }
}

/// The mean of the scores of `trees`. It sums them in place, and so needs no score matrix per tree.
pub(crate) struct AveragedTreesModel {
    pub trees: Vec<Arc<FittedTree>>,
}

impl Model for AveragedTreesModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        predict_mean_scores(&self.trees, data, rows, context)
    }

    fn list_used_columns(&self) -> Option<Vec<usize>> {
        Some(list_split_columns(self.trees.iter().map(|tree| &tree.nodes[..])))
    }
}

fn predict_mean_scores(
    trees: &[Arc<FittedTree>],
    data: &Dataset,
    rows: &[u32],
    context: &FitContext,
) -> FitResult<Predictions> {
    let class_count = data.classes.len();
    let mut scores = vec![0.0; rows.len() * class_count];
    let rows_per_task = MAX_ROWS_PER_TASK.min(RowBatch::compute_max_rows(data));
    let tasks: Vec<_> = rows.chunks(rows_per_task).zip(scores.chunks_mut(rows_per_task * class_count)).collect();
    context.map(tasks, |(rows, scores)| {
        let batch = RowBatch::new(data, rows, trees.iter().map(|tree| &tree.nodes[..]));
        for tree in trees {
            context.check()?;
            batch.add_scores(tree, scores);
        }
        for score in scores {
            *score /= trees.len() as f64;
        }
        Ok(())
    })?;
    Ok(Predictions::from_scores(scores, class_count, ScoreKind::Probability))
}
