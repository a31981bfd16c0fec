//! The fitted members of an ensemble, and the aggregation of their predictions.

use crate::classifiers::vote::ScoreAccumulator;
use crate::data::dataset::{Dataset, Shape};
use crate::error::{Error, Result};
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::explanation::{Explanation, normalize_importances};
use crate::learn::fit_cache::UNTRACKED_BYTES;
use crate::learn::learner::{Learner, Model};
use crate::learn::view::View;
use crate::metrics::predictions::{Predictions, ScoreKind};
use std::sync::Arc;

/// The approximate maximum bytes of member predictions that wait to be accumulated.
const MAX_BATCH_BYTES: usize = 8 << 20;

/// The bytes of a score for each row and class.
pub(super) fn score_table_bytes(row_count: usize, class_count: usize) -> u64 {
    8 * (row_count * class_count) as u64
}

/// The bytes that a vote on `shape.row_count` rows can use: the accumulator, and the members' pending predictions.
pub(super) fn estimate_vote_memory(shape: &Shape) -> u64 {
    let table_bytes = score_table_bytes(shape.row_count, shape.class_count);
    (2 + rayon::current_num_threads() as u64) * table_bytes + MAX_BATCH_BYTES as u64
}

/// How an ensemble combines the predictions of its members.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vote {
    /// The weighted mean of the members' scores.
    Soft,
    /// The weighted fraction of the members that predict each class.
    Hard,
}

impl Vote {
    /// Rejects a `member` whose labels this vote would not use, although they do not follow from its scores.
    pub(super) fn validate_member(self, member: &dyn Learner) -> Result<()> {
        if self == Self::Soft && member.has_threshold() {
            let message = "a soft vote averages scores, and would discard the `threshold` of a member";
            let help = "use `vote: hard`, or move `threshold` to the ensemble";
            return Err(Error::invalid_parameter("vote", message).with_help(help));
        }
        Ok(())
    }

    /// The predictions of `member` for `rows`; only labels in a hard vote. The grant of `context` excludes `member`.
    pub(super) fn predict_member(
        self,
        member: &dyn Model,
        data: &Dataset,
        rows: &[u32],
        context: &FitContext,
    ) -> FitResult<Predictions> {
        let context = &context.with_memory(context.memory().saturating_add(member.memory()));
        if self == Self::Soft {
            return member.predict(data, rows, context);
        }
        let labels = member.predict_labels(data, rows, context)?;
        Ok(Predictions { labels, scores: Vec::new(), class_count: data.classes.len(), kind: ScoreKind::Probability })
    }
}

/// The sizes of the tasks of [`reduce_in_order`].
pub(super) struct TaskSizes {
    pub count: usize,
    /// The approximate bytes of one task's result.
    pub result_bytes: usize,
    /// The bytes that a task needs while it runs, excluding its result.
    pub working_bytes: u64,
}

/// Runs `map` for each task index in parallel batches, and passes the results to `reduce` in index order, so that
/// floating-point sums do not depend on the thread count.
pub(super) fn reduce_in_order<T: Send>(
    TaskSizes { count, result_bytes, working_bytes }: TaskSizes,
    context: &FitContext,
    map: impl Fn(usize, &FitContext) -> FitResult<T> + Sync,
    mut reduce: impl FnMut(usize, T) -> FitResult<()>,
) -> FitResult<()> {
    let max_batch_size = (context.memory() / 2 / result_bytes.max(1) as u64).clamp(1, count.max(1) as u64) as usize;
    let batch_size = (MAX_BATCH_BYTES / result_bytes.max(1)).max(rayon::current_num_threads()).min(max_batch_size);
    let task_bytes = working_bytes + result_bytes as u64;
    for start in (0..count).step_by(batch_size) {
        let run_task = |offset, context: &FitContext| map(start + offset, context);
        let results = context.map_within_memory(batch_size.min(count - start), task_bytes, run_task)?;
        for (offset, result) in results.into_iter().enumerate() {
            reduce(start + offset, result)?;
        }
    }
    Ok(())
}

/// The model of every ensemble.
pub(super) struct EnsembleModel {
    pub members: Vec<Arc<dyn Model>>,
    /// The estimator weight of each member.
    pub weights: Vec<f64>,
    pub vote: Vote,
    /// The bytes that a member needs to predict, which matters for one that fits when it predicts.
    pub member_memory: u64,
    pub aggregation: Aggregation,
}

type RowTransform = dyn Fn(&mut [f64]) + Send + Sync;

/// How the scores of an ensemble are computed.
pub(super) enum Aggregation {
    /// The weighted mean of the votes.
    Mean,
    /// By this model, into which the base learner merged the members.
    Merged(Box<dyn Model>),
    /// The weighted mean of the votes, with this function applied to each row.
    Transformed(Box<RowTransform>),
}

impl EnsembleModel {
    /// `context` with its grant reduced by the members and an accumulator of `row_count` rows. Fails if the
    /// remainder cannot hold one member's predictions.
    pub(super) fn reserve_accumulator(
        &self,
        row_count: usize,
        class_count: usize,
        context: &FitContext,
    ) -> FitResult<FitContext> {
        let table_bytes = score_table_bytes(row_count, class_count);
        let reserved_bytes = self.memory() + table_bytes;
        let needed = reserved_bytes + table_bytes;
        if needed > context.memory().max(UNTRACKED_BYTES) {
            return Err(FitError::OutOfMemory { needed });
        }
        Ok(context.with_memory(context.memory().saturating_sub(reserved_bytes)))
    }
}

impl Model for EnsembleModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        let class_count = data.classes.len();
        let context = &self.reserve_accumulator(rows.len(), class_count, context)?;
        if let Aggregation::Merged(model) = &self.aggregation {
            return Vote::Soft.predict_member(&**model, data, rows, context);
        }
        let mut accumulator = ScoreAccumulator::new(rows.len(), class_count);
        let result_bytes = rows.len() * if self.vote == Vote::Soft { 4 + 8 * class_count } else { 4 };
        // A member of a hard vote may compute scores to find its labels.
        let scratch_bytes = if self.vote == Vote::Soft { 0 } else { score_table_bytes(rows.len(), class_count) };
        reduce_in_order(
            TaskSizes { count: self.members.len(), result_bytes, working_bytes: self.member_memory + scratch_bytes },
            context,
            |index, context| {
                self.vote.predict_member(&*self.members[index], data, rows, &context.with_substream("member", index))
            },
            |index, predictions| accumulator.add_predictions(&predictions, self.weights[index], 0..rows.len()),
        )?;
        let kind = accumulator.score_kind();
        let total_weight: f64 = self.weights.iter().sum();
        let mut scores = accumulator.into_sums();
        for score in &mut scores {
            *score /= total_weight;
        }
        if let Aggregation::Transformed(transform) = &self.aggregation {
            for row_scores in scores.chunks_exact_mut(class_count) {
                transform(row_scores);
            }
        }
        Ok(Predictions::from_scores(scores, class_count, kind))
    }

    fn memory(&self) -> u64 {
        let merged_bytes = if let Aggregation::Merged(model) = &self.aggregation { model.memory() } else { 0 };
        merged_bytes + self.members.iter().map(|member| member.memory()).sum::<u64>()
    }

    fn explain(&self, _: &View) -> Option<Explanation> {
        Some(Explanation::Ensemble { members: self.members.len() })
    }

    /// The weighted mean of the members' importances, if all have them.
    fn compute_importances(&self, data: &Dataset) -> Option<Vec<f64>> {
        let mut sums = vec![0.0; data.columns().len()];
        for (member, weight) in self.members.iter().zip(&self.weights) {
            for (sum, importance) in sums.iter_mut().zip(member.compute_importances(data)?) {
                *sum += weight * importance;
            }
        }
        Some(normalize_importances(sums))
    }

    fn list_used_columns(&self) -> Option<Vec<usize>> {
        let columns: Option<Vec<_>> = self.members.iter().map(|member| member.list_used_columns()).collect();
        columns.map(|columns| columns.concat())
    }
}
