//! Runs the boosters of one fit in lockstep, within its memory grant.

use super::binned_data::BinnedData;
use super::booster::{Booster, Workspace};
use super::early_stopping::HeldOutRows;
use super::grower::Grower;
use super::histogram::Histogram;
use super::loss::Targets;
use super::model::{Round, RoundBatch};
use super::params::GradientBoostingParams;
use super::row_sampler::Derivatives;
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::fit_cache::UNTRACKED_BYTES;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The bytes of a [`Workspace`] for each row.
const WORKSPACE_BYTES_PER_ROW: usize = 24;

/// The number of histograms that a grower needs at once.
const MIN_HISTOGRAM_COUNT: u64 = 2;

/// The sizes that determine the memory of training.
pub(super) struct TrainingSizes {
    pub row_count: usize,
    pub output_count: usize,
    pub booster_count: usize,
    pub binned_bytes: u64,
    pub histogram_rows: usize,
}

impl TrainingSizes {
    /// The bytes of the bins, the targets and the boosters.
    pub(super) fn compute_shared_memory(&self) -> u64 {
        let bytes_per_row = 2 * size_of::<f32>() + self.booster_count * Booster::count_bytes_per_row(self.output_count);
        self.binned_bytes + (self.row_count * bytes_per_row) as u64
    }

    /// The bytes of a workspace whose leaves keep `kept_histogram_count` histograms.
    pub(super) fn compute_workspace_memory(&self, kept_histogram_count: usize) -> u64 {
        let histogram_count = MIN_HISTOGRAM_COUNT + kept_histogram_count as u64;
        (self.row_count * WORKSPACE_BYTES_PER_ROW) as u64
            + histogram_count * Histogram::compute_memory(self.histogram_rows)
    }
}

/// The state of a fit between two batches of rounds.
pub(super) struct Trainer<'a> {
    binned: &'a BinnedData,
    targets: &'a Targets,
    params: &'a GradientBoostingParams,
    sizes: TrainingSizes,
    boosters: Vec<Mutex<Booster>>,
    /// The total weight of the validation rows of all boosters.
    validation_weight: f64,
    idle_workspaces: Mutex<Vec<Workspace<'a>>>,
    model_bytes: u64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Trainer<'a> {
    /// A trainer with one booster for each item of `held_out_rows`.
    pub(super) fn new(
        binned: &'a BinnedData,
        targets: &'a Targets,
        params: &'a GradientBoostingParams,
        held_out_rows: Vec<HeldOutRows>,
        context: &FitContext,
    ) -> FitResult<Self> {
        let mut trainer = Self {
            binned,
            targets,
            params,
            sizes: TrainingSizes {
                row_count: binned.row_count,
                output_count: targets.count_outputs(),
                booster_count: held_out_rows.len(),
                binned_bytes: binned.measure_memory(),
                histogram_rows: binned.count_histogram_rows(),
            },
            boosters: Vec::new(),
            validation_weight: held_out_rows
                .iter()
                .flat_map(|held_out| &held_out.validation_rows)
                .map(|&row| f64::from(targets.weights[row as usize]))
                .sum(),
            idle_workspaces: Mutex::default(),
            model_bytes: 0,
        };
        trainer.compute_free_memory(context)?;
        for (rows, index) in held_out_rows.into_iter().zip(0..) {
            let stream = context.stream().step("booster", index);
            trainer.boosters.push(Mutex::new(Booster::new(targets, rows, params.sample_fraction, stream)));
        }
        Ok(trainer)
    }

    /// The bytes of the grant that remain for workspaces, which must hold the smallest one.
    fn compute_free_memory(&self, context: &FitContext) -> FitResult<u64> {
        let used_bytes = self.sizes.compute_shared_memory() + self.model_bytes;
        let needed = used_bytes + self.sizes.compute_workspace_memory(0);
        let grant = context.memory().max(UNTRACKED_BYTES);
        if needed > grant { Err(FitError::OutOfMemory { needed }) } else { Ok(grant - used_bytes) }
    }

    /// An idle workspace, or a new one, that holds at most `max_bytes`.
    fn take_workspace(&self, max_bytes: u64) -> Workspace<'a> {
        let mut workspace = lock(&self.idle_workspaces).pop().unwrap_or_else(|| Workspace {
            grower: Grower::new(self.binned, self.params, self.targets.mean_weight),
            derivatives: Derivatives::new(self.targets.weights.len()),
        });
        let spare_bytes = max_bytes.saturating_sub(self.sizes.compute_workspace_memory(0));
        workspace
            .grower
            .limit_kept_histograms((spare_bytes / Histogram::compute_memory(self.sizes.histogram_rows)) as usize);
        workspace
    }

    /// Fits the next `round_count` rounds of every booster.
    pub(super) fn fit_batch(&mut self, round_count: usize, context: &FitContext) -> FitResult<RoundBatch> {
        let workspace_context = context.with_memory(self.compute_free_memory(context)?);
        let fit_booster = |index: usize, context: &FitContext| {
            let mut booster = lock(&self.boosters[index]);
            let mut workspace = self.take_workspace(context.memory());
            let mut results = Vec::with_capacity(round_count);
            for _ in 0..round_count {
                let trees = booster.fit_round(self.targets, &mut workspace, context)?;
                results.push((trees, booster.sum_validation_losses(self.targets)));
            }
            lock(&self.idle_workspaces).push(workspace);
            Ok(results)
        };
        let min_bytes = self.sizes.compute_workspace_memory(0);
        let mut rounds: Vec<Round> = (0..round_count).map(|_| Round::default()).collect();
        for results in workspace_context.map_within_memory(self.boosters.len(), min_bytes, fit_booster)? {
            for (round, (trees, loss_sum)) in rounds.iter_mut().zip(results) {
                round.trees.extend(trees);
                if self.validation_weight > 0.0 {
                    *round.validation_loss.get_or_insert_default() += loss_sum / self.validation_weight;
                }
            }
        }
        let batch = RoundBatch::new(rounds);
        self.model_bytes += batch.bytes;
        Ok(batch)
    }
}
