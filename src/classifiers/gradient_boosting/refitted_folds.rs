//! The validation loss of early stopping after a step that computed the columns from the labels.
//!
//! Each inner fold then has its own columns, and so its own bins and trainer. Their trees cannot predict the columns of
//! the fit, so only their losses are kept.

use super::binned_data::{BinnedData, estimate_row_order_memory};
use super::early_stopping::HeldOutRows;
use super::loss::Targets;
use super::model::{Round, RoundBatch};
use super::params::GradientBoostingParams;
use super::training::Trainer;
use crate::data::sample::Sample;
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::view::View;
use std::sync::Arc;

/// The training and validation rows of one inner fold.
pub(super) struct RefittedFold {
    binned: Arc<BinnedData>,
    targets: Targets,
    held_out: HeldOutRows,
}

impl RefittedFold {
    /// The `folds` of `train`, without those that have only one class.
    pub(super) fn from_folds(
        train: &View,
        folds: &[(Sample, Sample)],
        params: &GradientBoostingParams,
        context: &FitContext,
    ) -> FitResult<Vec<Self>> {
        let mut refitted: Vec<Self> = Vec::new();
        for (index, (fold_train, test)) in folds.iter().enumerate() {
            let held_bytes = refitted.iter().map(|fold| fold.binned.measure_memory()).sum();
            let fold =
                context.with_substream("early stopping fold", index).run_with_held_memory(held_bytes, |context| {
                    let fold_train = train.select_inner_fold(fold_train.clone(), test, context)?;
                    let rows = fold_train.select_rows_of(&[&fold_train, &train.select_subsample(test.clone())]);
                    let shape = rows.data().compute_shape();
                    context.require_memory(shape.estimate_memory() + estimate_row_order_memory(&shape))?;
                    Ok(Self {
                        binned: BinnedData::get_or_compute(&rows, params.to_bin_params(), context)?,
                        targets: Targets::new(&rows, params.class_weight.as_ref())?,
                        held_out: HeldOutRows::new(rows.sample(), fold_train.sample(), test),
                    })
                })?;
            if fold.targets.count_outputs() > 0 {
                refitted.push(fold);
            }
        }
        Ok(refitted)
    }
}

/// Runs `work` with an equal part of the memory grant for each of `fold_count` folds, which are all held at once.
fn run_with_divided_memory<T>(
    context: &FitContext,
    fold_count: usize,
    work: impl FnOnce(&FitContext) -> FitResult<T>,
) -> FitResult<T> {
    work(&context.with_memory(context.memory() / fold_count as u64)).map_err(|error| match error {
        FitError::OutOfMemory { needed } => FitError::OutOfMemory { needed: needed.saturating_mul(fold_count as u64) },
        other => other,
    })
}

/// One trainer for each fold, in lockstep.
pub(super) struct FoldTrainers<'a>(Vec<Trainer<'a>>);

impl<'a> FoldTrainers<'a> {
    /// The trainers of one or more `folds`.
    pub(super) fn new(
        folds: &'a [RefittedFold],
        params: &'a GradientBoostingParams,
        context: &FitContext,
    ) -> FitResult<Self> {
        run_with_divided_memory(context, folds.len(), |context| {
            let create_trainer = |(index, fold): (usize, &'a RefittedFold)| {
                let context = context.with_substream("early stopping fold", index);
                Trainer::new(&fold.binned, &fold.targets, params, vec![fold.held_out.clone()], &context)
            };
            folds.iter().enumerate().map(create_trainer).collect::<FitResult<_>>().map(Self)
        })
    }

    /// The next `round_count` rounds, with the mean validation loss of the folds and without trees.
    pub(super) fn fit_batch(&mut self, round_count: usize, context: &FitContext) -> FitResult<RoundBatch> {
        let fold_count = self.0.len();
        let batches = run_with_divided_memory(context, fold_count, |context| {
            context.map(&mut self.0, |trainer| trainer.fit_batch(round_count, context))
        })?;
        let average_round = |round: usize| {
            let losses = batches.iter().filter_map(|batch| batch.rounds[round].validation_loss);
            Round {
                trees: Vec::new(),
                validation_loss: losses.map(|loss| loss / fold_count as f64).reduce(|sum, loss| sum + loss),
            }
        };
        Ok(RoundBatch::new((0..round_count).map(average_round).collect()))
    }
}
