//! The out-of-fold scores of the members of a stack, and the members' fits on all training rows.

use crate::classifiers::ensemble::ensemble_model::{estimate_vote_memory, score_table_bytes};
use crate::classifiers::ensemble::memory_budget::{MemberBudget, MemberSizes};
use crate::data::dataset::Shape;
use crate::data::sample::Sample;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::learner::{Learner, Model, Needs};
use crate::learn::view::View;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::model_selection::cross_val_predict::{Concurrency, InnerFold, StreamNames, cross_val_predict};
use crate::model_selection::postprocessing::out_of_fold::{OutOfFoldScores, ScoredFold, create_folds};
use std::sync::Arc;

/// A member of a stack, with its scores on the same inner folds as every other member.
pub(super) struct ScoredMember<'a> {
    /// Its name in diagnostics.
    pub name: String,
    pub learner: &'a dyn Learner,
    pub scores: OutOfFoldScores,
    pub kind: ScoreKind,
}

/// The inner folds of a stack on `train`.
pub(super) fn create_stacking_folds(
    train: &View,
    fold_count: usize,
    context: &FitContext,
) -> FitResult<Vec<InnerFold>> {
    create_folds(train, fold_count, StreamNames { split: "stacking", fold: "stacking fold" }, "stacking", context)
}

/// The scores of `predictions`. A label without scores counts as a probability of 1.
pub(super) fn convert_to_scores(predictions: Predictions) -> (Vec<f64>, ScoreKind) {
    if !predictions.scores.is_empty() {
        return (predictions.scores, predictions.kind);
    }
    let encode_label = |&label: &u32| (0..predictions.class_count as u32).map(move |class| f64::from(class == label));
    (predictions.labels.iter().flat_map(encode_label).collect(), ScoreKind::Probability)
}

/// The bytes of the out-of-fold scores of `member_count` members, and of the table that is derived from them.
fn estimate_score_bytes(member_count: usize, shape: &Shape) -> u64 {
    score_table_bytes(shape.row_count, shape.class_count + 2).saturating_mul(2 * member_count as u64)
}

/// Cross-validates each of the named `members` on the `folds` of `train`. An inner error is that of one member.
pub(super) fn score_members<'a>(
    members: Vec<(String, &'a dyn Learner)>,
    train: &View,
    folds: &[InnerFold],
    context: &FitContext,
) -> FitResult<Vec<FitResult<ScoredMember<'a>>>> {
    let learners: Vec<&dyn Learner> = members.iter().map(|&(_, learner)| learner).collect();
    let score_fold = |fold_train: &View, test: &Sample, predictions: Predictions| {
        let (scores, kind) = convert_to_scores(predictions);
        (ScoredFold::new(train, fold_train, test, scores), kind)
    };
    let score_bytes = estimate_score_bytes(learners.len(), &train.compute_shape());
    let results = context.run_with_held_memory(score_bytes, |context| {
        cross_val_predict(&learners, train, folds, Concurrency::Parallel, context, score_fold)
    })?;
    let mut scored_members = Vec::new();
    for ((name, learner), result) in members.into_iter().zip(results) {
        scored_members.push(result.map(|results| {
            let (folds, kinds): (Vec<ScoredFold>, Vec<ScoreKind>) = results.into_iter().unzip();
            // Only its predictions show which scores an external learner gives.
            let kind = kinds.first().copied().unwrap_or(learner.abilities().scores);
            ScoredMember { name, learner, scores: OutOfFoldScores { folds }, kind }
        }));
    }
    Ok(scored_members)
}

/// The models of `learners` on all rows of `train`, after `wrap_model` with the learner's index, and the bytes that
/// one needs to predict.
pub(super) fn refit_members(
    learners: &[&dyn Learner],
    train: &View,
    context: &FitContext,
    wrap_model: impl Fn(usize, Box<dyn Model>) -> Box<dyn Model> + Sync,
) -> FitResult<(Vec<Arc<dyn Model>>, u64)> {
    let sizes = MemberSizes::from_learners(learners, &train.compute_shape());
    let fit_member = |index: usize, context: &FitContext| {
        Ok(wrap_model(index, learners[index].fit(train, &context.with_substream("member", index))?).into())
    };
    let models = MemberBudget::new(sizes, train, context).fit_members(0..sizes.count, context, fit_member)?;
    Ok((models, sizes.fit_memory))
}

/// The time and memory of scoring `member_count` typical ones of `learners` on `fold_count` folds and refitting them.
pub(super) fn estimate_stack_needs(
    learners: &[&dyn Learner],
    member_count: usize,
    fold_count: usize,
    shape: &Shape,
) -> Needs {
    let sum_needs = |shape: &Shape| Needs::from_sequence(learners.iter().map(|learner| learner.needs(shape)));
    let inner = sum_needs(&shape.with_row_count(shape.row_count - shape.row_count / fold_count));
    let refit = sum_needs(shape);
    let sizes = MemberSizes { count: member_count, ..MemberSizes::from_learners(learners, shape) };
    let score_bytes = estimate_score_bytes(member_count, shape);
    let fit_bytes = refit.useful_memory.saturating_mul(rayon::current_num_threads() as u64);
    Needs {
        seconds: (refit.seconds + fold_count as f64 * inner.seconds) * member_count as f64 / learners.len() as f64,
        min_memory: refit.min_memory.saturating_add(score_bytes),
        useful_memory: fit_bytes
            .saturating_add(sizes.caching_memory())
            .saturating_add(score_bytes + estimate_vote_memory(shape)),
    }
}

/// The inner fits of a member that is scored on `fold_count` folds and refitted, given those of one of its fits.
pub(super) fn count_member_fits(inner_fit_count: usize, fold_count: usize) -> usize {
    inner_fit_count.saturating_mul(fold_count + 1).saturating_add(fold_count)
}
