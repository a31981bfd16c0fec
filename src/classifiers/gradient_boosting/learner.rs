//! The gradient boosting learner: sharing of rounds among fits, and resource estimates.

use super::binned_data::{BinnedData, LANE_COUNT, estimate_row_order_memory, get_row_orders};
use super::early_stopping::{HeldOutRows, StoppingRule, count_boosters, draw_folds};
use super::loss::Targets;
use super::model::{BoostedModel, RoundBatch};
use super::params::{GradientBoostingParams, ROUNDS_WITHOUT_EARLY_STOPPING, SequenceKey};
use super::refitted_folds::{FoldTrainers, RefittedFold};
use super::training::{Trainer, TrainingSizes};
use crate::classifiers::tree::decision_tree::validate_row_count;
use crate::classifiers::tree::fitted_tree::FittedTree;
use crate::data::dataset::{Dataset, Shape};
use crate::error::Result;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::fit_cache::CacheKey;
use crate::learn::learner::{Abilities, Learner, Model, Needs};
use crate::learn::scheduling::{GroupKey, Precomputation, SchedulingHints};
use crate::learn::view::View;
use crate::random::Stream;
use std::sync::Arc;

/// The number of rounds in a [`RoundBatch`].
const BATCH_ROUND_COUNT: usize = 10;

/// The number of rounds that the estimates assume with early stopping.
const TYPICAL_ROUND_COUNT: f64 = 500.0;

/// Gradient-boosted decision trees on histograms, for two or more classes.
///
/// Categorical columns need no encoding, and missing values need no imputation.
///
/// ```
/// use foldwise::classifiers::{GradientBoosting, GradientBoostingParams};
///
/// let params = GradientBoostingParams { members: 300, ..GradientBoostingParams::lightgbm() };
/// let learner = GradientBoosting::new(params)?;
/// # Ok::<(), foldwise::error::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GradientBoosting {
    params: GradientBoostingParams,
}

#[derive(PartialEq, Eq, Hash)]
struct BatchKey {
    sequence: SequenceKey,
    stream: Stream,
    index: usize,
}

impl CacheKey for BatchKey {
    type Value = RoundBatch;
    const IS_EVICTABLE: bool = true;

    fn measure_memory(batch: &RoundBatch) -> u64 {
        batch.bytes
    }
}

/// The batches of one fit so far.
struct Sequence {
    batches: Vec<Arc<RoundBatch>>,
    rule: StoppingRule,
    max_rounds: usize,
}

impl Sequence {
    fn new(max_rounds: usize) -> Self {
        Self { batches: Vec::new(), rule: StoppingRule::new(), max_rounds }
    }

    /// The number of rounds that the next batch must have, or `None` if boosting has ended.
    fn count_next_rounds(&self) -> Option<usize> {
        (!self.rule.is_finished(self.max_rounds))
            .then(|| BATCH_ROUND_COUNT.min(self.max_rounds - self.rule.round_count()))
    }

    fn add_batch(&mut self, batch: Arc<RoundBatch>) {
        for round in &batch.rounds {
            if !self.rule.is_finished(self.max_rounds) {
                self.rule.add_round(round.validation_loss);
            }
        }
        self.batches.push(batch);
    }
}

impl GradientBoosting {
    /// Creates the learner.
    ///
    /// # Errors
    /// If a field of `params` is outside its documented range.
    pub fn new(params: GradientBoostingParams) -> Result<Self> {
        params.validate()?;
        Ok(Self { params })
    }

    fn create_batch_key(&self, sequence: &Sequence, context: &FitContext) -> BatchKey {
        BatchKey { sequence: self.params.to_sequence_key(), stream: context.stream(), index: sequence.batches.len() }
    }

    /// All rounds, if a fit with at least as many left them in the fold cache.
    fn find_cached_rounds(&self, max_rounds: usize, train: &View, context: &FitContext) -> Option<Sequence> {
        let mut sequence = Sequence::new(max_rounds);
        while let Some(round_count) = sequence.count_next_rounds() {
            let batch = train.fold_cache().get(&self.create_batch_key(&sequence, context), context);
            sequence.add_batch(batch.filter(|batch| batch.rounds.len() >= round_count)?);
        }
        Some(sequence)
    }

    fn fit_rounds(&self, train: &View, targets: &Targets, context: &FitContext) -> FitResult<Sequence> {
        let params = &self.params;
        let stream = context.stream().step("early stopping", 0);
        let mut folds = if params.early_stopping { draw_folds(train, stream) } else { Vec::new() };
        let mut refitted_folds = Vec::new();
        if train.refits_inner_folds() {
            refitted_folds = RefittedFold::from_folds(train, &std::mem::take(&mut folds), params, context)?;
        }
        let binned = BinnedData::get_or_compute(train, params.to_bin_params(), context)?;
        let create_trainer = |held_out_rows| Trainer::new(&binned, targets, params, held_out_rows, context);
        let sequence = if refitted_folds.is_empty() {
            let mut max_rounds = params.members;
            if params.early_stopping && folds.is_empty() {
                max_rounds = max_rounds.min(ROUNDS_WITHOUT_EARLY_STOPPING);
            }
            let mut held_out_rows: Vec<HeldOutRows> =
                folds.iter().map(|(fold_train, test)| HeldOutRows::new(train.sample(), fold_train, test)).collect();
            held_out_rows.resize(folds.len().max(1), HeldOutRows::default());
            let sequence = self.get_or_fit_rounds(
                max_rounds,
                train,
                context,
                || create_trainer(held_out_rows),
                Trainer::fit_batch,
            )?;
            if train.data().timeline.is_none() || folds.is_empty() {
                return Ok(sequence);
            }
            sequence
        } else {
            context.run_with_held_memory(binned.measure_memory(), |context| {
                let create_trainers = || FoldTrainers::new(&refitted_folds, params, context);
                self.get_or_fit_rounds(params.members, train, context, create_trainers, FoldTrainers::fit_batch)
            })?
        };
        drop(refitted_folds);
        // No forward fold trains on the latest rows, and a refitted fold has other columns, so these folds only select
        // the number of rounds.
        let mut refit = Sequence::new(sequence.rule.best_round_count());
        drop(sequence);
        let mut trainer = create_trainer(vec![HeldOutRows::default(); count_boosters(train.row_indices().len())])?;
        while let Some(round_count) = refit.count_next_rounds() {
            refit.add_batch(Arc::new(trainer.fit_batch(round_count, context)?));
        }
        Ok(refit)
    }

    /// The rounds until early stopping or `max_rounds`, from the fold cache or from the result of `create_trainer`.
    fn get_or_fit_rounds<T>(
        &self,
        max_rounds: usize,
        train: &View,
        context: &FitContext,
        create_trainer: impl FnOnce() -> FitResult<T>,
        fit_batch: impl Fn(&mut T, usize, &FitContext) -> FitResult<RoundBatch>,
    ) -> FitResult<Sequence> {
        let is_cacheable = train.is_preprocessing_sample();
        if is_cacheable {
            if let Some(sequence) = self.find_cached_rounds(max_rounds, train, context) {
                return Ok(sequence);
            }
            // The scores after the cached rounds are not kept, so all rounds are fitted again.
            train.fold_cache().retain::<BatchKey>(|_| false);
        }
        let mut trainer = create_trainer()?;
        let mut sequence = Sequence::new(max_rounds);
        while let Some(round_count) = sequence.count_next_rounds() {
            let mut fit_batch = |context: &FitContext| fit_batch(&mut trainer, round_count, context);
            sequence.add_batch(if is_cacheable {
                train.fold_cache().get_or_compute(self.create_batch_key(&sequence, context), context, fit_batch)?
            } else {
                Arc::new(fit_batch(context)?)
            });
        }
        Ok(sequence)
    }

    /// The expected number of rounds. It increases strictly with `members`, so that a grid fits its largest first.
    fn estimate_round_count(&self) -> f64 {
        let max_rounds = self.params.members as f64;
        if self.params.early_stopping { 1.0 / (1.0 / max_rounds + 1.0 / TYPICAL_ROUND_COUNT) } else { max_rounds }
    }

    fn estimate_leaf_count(&self, shape: &Shape) -> usize {
        self.params.max_leaves.min(shape.row_count / self.params.min_leaf).max(1)
    }

    fn estimate_sizes(&self, shape: &Shape) -> TrainingSizes {
        let value_count = (shape.row_count as f64 * shape.cells_per_row) as usize;
        let bin_count = (shape.column_count * (self.params.max_bins + 1)).min(value_count / 2);
        // A value has its bin in a column and in a row; a sparse one also has its indices.
        let bytes_per_value = if shape.is_sparse { 12 } else { 2 };
        TrainingSizes {
            row_count: shape.row_count,
            output_count: if shape.class_count > 2 { shape.class_count } else { 1 },
            booster_count: if self.params.early_stopping { count_boosters(shape.row_count) } else { 1 },
            binned_bytes: (value_count * bytes_per_value + bin_count * size_of::<f64>()) as u64,
            histogram_rows: bin_count.div_ceil(LANE_COUNT),
        }
    }

    fn estimate_tree_count(&self, sizes: &TrainingSizes) -> f64 {
        self.estimate_round_count() * (sizes.booster_count * sizes.output_count) as f64
    }
}

impl Learner for GradientBoosting {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let targets = Targets::new(train, self.params.class_weight.as_ref())?;
        let has_outputs = targets.count_outputs() > 0;
        let sequence = if has_outputs { self.fit_rounds(train, &targets, context)? } else { Sequence::new(0) };
        Ok(Box::new(BoostedModel {
            classes: targets.classes,
            initial_scores: targets.initial_scores,
            round_count: sequence.rule.best_round_count(),
            batches: sequence.batches,
        }))
    }

    fn has_log_odds(&self) -> bool {
        true
    }

    fn abilities(&self) -> Abilities {
        Abilities { weights: true, ..Abilities::default() }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let sizes = self.estimate_sizes(shape);
        let leaf_count = self.estimate_leaf_count(shape);
        let row_seconds = 6e-9 + 1e-9 * shape.cells_per_row * self.params.sample_fraction;
        let tree_seconds = shape.row_count as f64 * row_seconds + 2e-9 * (leaf_count * sizes.histogram_rows) as f64;
        let workspace_count = sizes.booster_count.min(rayon::current_num_threads()) as u64;
        let workspace_bytes = workspace_count * sizes.compute_workspace_memory(leaf_count);
        let score_bytes = 16 * (shape.row_count * shape.class_count) as u64;
        // Empirical: many trees stay below `max_leaves`, and more so those of one class among several.
        let work_fraction = 0.5 / (sizes.output_count as f64).sqrt();
        Needs {
            seconds: self.estimate_tree_count(&sizes) * tree_seconds * work_fraction,
            min_memory: sizes.compute_shared_memory() + sizes.compute_workspace_memory(0),
            useful_memory: 2 * sizes.compute_shared_memory() + workspace_bytes + self.model_memory(shape) + score_bytes,
        }
    }

    fn model_memory(&self, shape: &Shape) -> u64 {
        let leaf_count = self.estimate_leaf_count(shape);
        let tree_bytes = FittedTree::estimate_memory(leaf_count, &Shape { class_count: 1, ..*shape });
        (self.estimate_tree_count(&self.estimate_sizes(shape)) * tree_bytes as f64) as u64
    }

    fn validate_dataset(&self, data: &Dataset) -> Result<()> {
        validate_row_count(data)?;
        self.params.class_weight.as_ref().map_or(Ok(()), |weight| weight.validate_labels(data))
    }

    fn scheduling_hints(&self) -> SchedulingHints {
        let sort_columns = Precomputation::new(
            GroupKey::new("row orders"),
            |all_rows, context| get_row_orders(all_rows, context).map(drop),
            estimate_row_order_memory,
        );
        SchedulingHints {
            cache_group_key: Some(GroupKey::new(&self.params.to_sequence_key())),
            reuses_slowest_fit: true,
            precomputations: vec![sort_columns],
            ..SchedulingHints::default()
        }
    }
}
