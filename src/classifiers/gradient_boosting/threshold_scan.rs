//! The scores of all thresholds of eight features at once, with one feature in each vector lane.

use super::gradient_sum::SumVectors;
use super::histogram::BinRow;
use super::split::GainEvaluator;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};

/// The low bits of a key, which replace those of its score.
const BIN_MASK: i32 = 0xff;

/// The best threshold that has been offered so far.
#[derive(Clone, Copy)]
pub(super) struct BestThreshold {
    /// The bits of its score, with the complement of its last low bin in [`BIN_MASK`]. So the largest key has the
    /// highest score and, among ties, the lowest bin.
    key: i32,
    pub feature: usize,
    pub is_other_high: bool,
}

impl BestThreshold {
    /// No threshold, which any with a positive score replaces.
    pub(super) const NONE: Self = Self { key: BIN_MASK, feature: 0, is_other_high: false };

    /// The last bin of the low branch, if there is a threshold.
    pub(super) fn get_last_low_bin(&self) -> Option<usize> {
        (self.key > BIN_MASK).then_some((!self.key & BIN_MASK) as usize)
    }

    /// Keeps the threshold after `bin` if its `score` is the highest so far.
    #[inline(always)]
    pub(super) fn offer_threshold(&mut self, score: f32, feature: usize, bin: usize, is_other_high: bool) {
        let key = score.to_bits() as i32 | BIN_MASK;
        if key > self.key | BIN_MASK {
            *self = Self { key: key - bin as i32, feature, is_other_high };
        }
    }

    /// Offers every threshold of the features in `lane_mask`, given their cumulative sums `rows`. If a feature has
    /// missing values, each threshold is offered with these in either branch.
    #[inline(always)]
    pub(super) fn scan_block<S: Simd>(
        &mut self,
        simd: S,
        rows: &[BinRow],
        first_feature: usize,
        lane_mask: u8,
        evaluator: &GainEvaluator,
    ) {
        let is_sampled = (i32x8::from_fn(simd, |lane| 1 << lane) & i32::from(lane_mask)).simd_ne(0);
        let other_sums = SumVectors::load(simd, &rows[0].0);
        let has_other_rows = (is_sampled & other_sums.hessians.simd_ne(0)).any_true();
        for is_other_high in [false, true].into_iter().take(1 + usize::from(has_other_rows)) {
            let keys = if is_other_high {
                compute_best_keys(simd, rows, Some(other_sums), evaluator)
            } else {
                compute_best_keys(simd, rows, None, evaluator)
            };
            let keys = is_sampled.select(keys, i32x8::splat(simd, 0));
            if keys.simd_gt(self.key | BIN_MASK).any_true() {
                let key = keys.reduce_max();
                let lane = keys.simd_eq(key).to_bitmask().trailing_zeros() as usize;
                *self = Self { key, feature: first_feature + lane, is_other_high };
            }
        }
    }
}

/// The largest key in each lane of `rows`, whose low branches lack `excluded` if that is given. The scores are those
/// of [`GainEvaluator::compute_score`].
#[inline(always)]
fn compute_best_keys<S: Simd>(
    simd: S,
    rows: &[BinRow],
    excluded: Option<SumVectors<S>>,
    evaluator: &GainEvaluator,
) -> i32x8<S> {
    let total_hessian = i32x8::splat(simd, evaluator.total.hessian());
    let zeros = i32x8::splat(simd, 0);
    let mut best_keys = zeros;
    let mut bins = zeros;
    for row in rows {
        let mut low = SumVectors::load(simd, &row.0);
        if let Some(excluded) = excluded {
            low.gradients -= excluded.gradients;
            low.hessians -= excluded.hessians;
        }
        let high_hessians = total_hessian - low.hessians;
        let low_weights = low.hessians.to_float::<f32x8<S>>() + evaluator.penalty;
        let high_weights = high_hessians.to_float::<f32x8<S>>() + evaluator.penalty;
        let deviations = low.gradients.to_float::<f32x8<S>>() - low_weights * evaluator.mean_gradient;
        let scores = deviations * deviations / (low_weights * high_weights);
        let keys = (scores.bitcast::<i32x8<S>>() | BIN_MASK) - bins;
        let is_valid = low.hessians.min(high_hessians).simd_gt(evaluator.min_hessian - 1);
        best_keys = best_keys.max(is_valid.select(keys, zeros));
        bins += 1;
    }
    best_keys
}
