//! The random split of a column (Geurts, Ernst and Wehenkel, 2006). A threshold is uniform between the minimum and the
//! maximum of the node's rows, and missing values take a random side. A subset of categories is uniform too.
//!
//! A draw depends only on the node's stream, the column and the node's values, so every finder gives the same split.

use super::best_split::ValueSplit;
use crate::classifiers::tree::index::key::round_up_to_key;
use crate::random::{Stream, Substreams};
use fearless_simd::{f32x8, i32x8, mask32x8, prelude::*};

/// A threshold has single precision if its range is at least this fraction of its magnitude: 512 numbers or more.
const MIN_RELATIVE_KEY_RANGE: f32 = 1.0 / (1 << 14) as f32;

/// Keeps single-precision ranges away from subnormal numbers.
const MIN_KEY_RANGE: f32 = 1e-30;

/// The random bits of one column in one node.
#[derive(Clone, Copy)]
pub(crate) struct RandomDraw(u64);

impl RandomDraw {
    #[inline(always)]
    pub(crate) fn new(node_stream: Stream, column: u32) -> Self {
        Self::from_streams(Self::derive_streams(node_stream), column)
    }

    /// The part of [`Self::new`] that all columns share.
    #[inline(always)]
    pub(crate) fn derive_streams(node_stream: Stream) -> Substreams {
        node_stream.derive_substreams("threshold")
    }

    #[inline(always)]
    pub(crate) fn from_streams(streams: Substreams, column: u32) -> Self {
        Self(streams.get(column.into()).to_seed())
    }

    /// Whether missing values take the high side of a column that is not constant.
    #[inline(always)]
    pub(crate) fn is_missing_high(self) -> bool {
        self.0 & 1 == 1
    }

    /// A bit for the branch of each of `category_count` categories, at most 32, in order of first occurrence. The first
    /// takes branch 0, and at least one of the others, if any, takes branch 1.
    #[inline(always)]
    pub(crate) fn compute_subset(self, category_count: u32) -> u64 {
        let subset_count = (1u64 << (category_count - 1)) - 1;
        (1 + ((u128::from(self.0) * u128::from(subset_count)) >> 64) as u64) << 1
    }

    /// Whether the keys of a node's minimum and maximum determine its threshold.
    #[inline(always)]
    pub(crate) fn has_key_threshold(min_key: f32, max_key: f32) -> bool {
        // The sum is infinite for the largest keys.
        max_key - min_key > (min_key.abs() + max_key.abs()) * MIN_RELATIVE_KEY_RANGE + MIN_KEY_RANGE
    }

    /// The threshold where [`Self::has_key_threshold`] holds, and `min_key` where the keys are equal.
    #[inline(always)]
    pub(crate) fn compute_key_threshold(self, min_key: f32, max_key: f32) -> f32 {
        let fraction = (self.0 >> 40) as i32 as f32 / (1 << 24) as f32;
        let threshold = min_key + fraction * (max_key - min_key);
        if threshold < max_key { threshold } else { min_key }
    }

    /// [`Self::compute_key_threshold`] and [`Self::has_key_threshold`] in each lane.
    #[inline(always)]
    pub(crate) fn compute_key_thresholds<S: Simd>(
        simd: S,
        draws: &[Self; 8],
        min_keys: f32x8<S>,
        max_keys: f32x8<S>,
    ) -> (f32x8<S>, mask32x8<S>) {
        let numerators = i32x8::from_fn(
            simd,
            #[inline(always)]
            |lane| (draws[lane].0 >> 40) as i32,
        );
        let ranges = max_keys - min_keys;
        let thresholds = min_keys + numerators.to_float::<f32x8<S>>() / (1 << 24) as f32 * ranges;
        let min_ranges = (min_keys.abs() + max_keys.abs()) * MIN_RELATIVE_KEY_RANGE + MIN_KEY_RANGE;
        (thresholds.simd_lt(max_keys).select(thresholds, min_keys), ranges.simd_gt(min_ranges))
    }

    /// The split of values from `min` to `max`, without its weight. Of a constant column, every row takes the low
    /// side, except that missing values are split from the others.
    #[inline]
    pub(crate) fn compute_split(self, min: f64, max: f64, has_missing: bool) -> ValueSplit {
        let min_key = round_up_to_key(min);
        let max_key = round_up_to_key(max);
        let threshold = if min >= max {
            f64::INFINITY
        } else if Self::has_key_threshold(min_key, max_key) {
            self.compute_key_threshold(min_key, max_key).into()
        } else {
            let fraction = (self.0 >> 11) as f64 / (1u64 << 53) as f64;
            // Unlike `max - min`, this cannot overflow.
            Some(min * (1.0 - fraction) + max * fraction).filter(|drawn| min < *drawn && *drawn < max).unwrap_or(min)
        };
        ValueSplit { threshold, is_missing_high: has_missing && (min >= max || self.is_missing_high()), high_weight: 0 }
    }
}
