//! Out-of-fold predictions within a training set.

use crate::data::sample::Sample;
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::fit_and_predict::FitReport;
use crate::learn::learner::{Learner, group_by_cache_key};
use crate::learn::view::View;
use crate::metrics::predictions::Predictions;

/// One split of the training rows.
pub(crate) struct InnerFold {
    /// The rows to fit on.
    pub train: Sample,
    /// The rows to predict.
    pub test: Sample,
    /// The context of the fits on this fold, with the fold's random stream.
    pub context: FitContext,
}

/// The names from which the random streams of an inner cross-validation are derived. A change alters results.
pub(crate) struct StreamNames {
    /// The stream that assigns rows to folds.
    pub split: &'static str,
    /// The stream of each fold's fits.
    pub fold: &'static str,
}

/// Whether the folds may be fitted concurrently, which divides the memory grant between them.
#[derive(Clone, Copy)]
pub(crate) enum Concurrency {
    /// One fold at a time.
    Sequential,
    /// As many folds as the threads and the memory grant allow.
    Parallel,
}

/// Splits `train` into at most `fold_count` stratified folds, keeping groups and copies of a row together.
/// With a timeline the folds run forward, the latest first, and the earliest rows are in no test fold.
/// If there is no fold, the error names the `purpose`.
pub(crate) fn split_training_rows(
    train: &View,
    fold_count: usize,
    names: StreamNames,
    purpose: &str,
    context: &FitContext,
) -> FitResult<Vec<InnerFold>> {
    let splits = train.require_inner_folds(fold_count, context.stream().step(names.split, 0), purpose)?;
    let create_fold =
        |(index, (train, test))| InnerFold { train, test, context: context.with_substream(names.fold, index) };
    Ok(splits.into_iter().enumerate().map(create_fold).collect())
}

/// Fits each of `learners` on each of the `folds` of `train`, and predicts that fold's test rows.
///
/// `reduce` maps a fold's training view, test rows and predictions to what the caller keeps, so that the predictions
/// are never all in memory. Returns, for each learner, its results in fold order or its first error. A timeout or
/// insufficient memory fails the whole call, since a result must not depend on either.
pub(crate) fn cross_val_predict<T: Send>(
    learners: &[&dyn Learner],
    train: &View,
    folds: &[InnerFold],
    concurrency: Concurrency,
    context: &FitContext,
    reduce: impl Fn(&View, &Sample, Predictions) -> T + Sync,
) -> FitResult<Vec<FitResult<Vec<T>>>> {
    let shape = train.compute_shape();
    // The learners of a group run in one task, so that they share the fold cache.
    let groups = group_by_cache_key(learners, &shape);
    let task_memory = match concurrency {
        Concurrency::Sequential => u64::MAX,
        Concurrency::Parallel => learners.iter().map(|learner| learner.needs(&shape).min_memory).max().unwrap_or(0),
    };
    let results_by_task =
        context.map_within_memory(groups.len() * folds.len(), task_memory, |task, task_context| {
            let fold = &folds[task % folds.len()];
            let fold_context = fold.context.with_memory(task_context.memory());
            let fold_train = train.select_inner_fold(fold.train.clone(), &fold.test, &fold_context)?;
            let mut results = Vec::new();
            for &index in &groups[task / folds.len()] {
                let fit_context = fold_context.with_separate_diagnostics();
                let outcome =
                    FitReport::fit_and_predict(learners[index], &fold_train, &fold.test.rows, &fit_context).outcome;
                if let Err(error @ (FitError::OutOfMemory { .. } | FitError::TimedOut)) = outcome {
                    return Err(error);
                }
                results.push((index, outcome.map(|predictions| reduce(&fold_train, &fold.test, predictions))));
                fold_context.check()?;
            }
            Ok(results)
        })?;
    let mut results_by_learner: Vec<Vec<FitResult<T>>> = learners.iter().map(|_| Vec::new()).collect();
    for (index, result) in results_by_task.into_iter().flatten() {
        results_by_learner[index].push(result);
    }
    Ok(results_by_learner.into_iter().map(FitResult::from_iter).collect())
}
