//! The approximate gain of every threshold of a column, in single precision and eight thresholds at a time.
//!
//! These gains only shortlist thresholds for exact evaluation (see [`NodeContext::compute_gain_cutoff`]), so their
//! rounding errors, which differ between CPUs, do not affect the tree. All weights here are quantized.
//!
//! A scan consists of *steps*, which are the entries of a sorted run or the bins of a histogram. The threshold with
//! index `i` follows step `i`, and its *prefix* is the steps up to and including `i`.

use super::best_split::NO_SPLIT;
use super::histogram::Histogram;
use super::node_context::NodeContext;
use crate::classifiers::tree::criterion::{Criterion, x_log_x};
use crate::classifiers::tree::index::counted_row::CountedRow;
use crate::classifiers::tree::partition::node_samples::{ClassSegment, NodeSamples};
use crate::classifiers::tree::scratch_buffer::reserve_scratch;
use crate::classifiers::tree::sort::packed_entry::{
    LANES, MAX_PACKED_COUNT, SortedRun, pack_payload, unpack_position, unpack_rank,
};
use crate::numeric::simd::vectorised;
use fearless_simd::{f32x8, i32x8, mask32x8, prelude::*, u8x32};

/// The score of an allowed threshold whose gain was not approximated. It is above every cutoff.
pub(crate) const UNSCORED: f32 = f32::MAX;

/// From this many classes, a run is scored by [`ScanMethod::Scalar`].
const MIN_CLASSES_FOR_SCALAR_SCAN: usize = 9;

/// The buffers of one scan.
#[derive(Default)]
pub(crate) struct ScanScratch {
    /// The approximate gain of each threshold.
    gains: Vec<f32>,
    /// After a SIMD scan: for each block of eight thresholds and each local class, the weights of the prefixes.
    pub prefix_sums: Vec<[i32; LANES]>,
    carries: Vec<[i32; LANES]>,
    /// The result of [`shortlist_thresholds`].
    pub shortlist: Vec<usize>,
    /// The weight of each local class in one prefix.
    pub prefix_weights: Vec<i64>,
}

impl ScanScratch {
    /// The number of steps that it holds without allocating.
    pub(crate) fn step_capacity(&self) -> usize {
        self.gains.len()
    }
}

/// Where a scan starts, and which of its thresholds satisfy `min_leaf`.
#[derive(Clone, Copy)]
pub(crate) struct ScanBounds {
    /// The weight of each of two classes before the first step. With more classes it must be 0.
    pub initial_weights: [i32; 2],
    /// The minimum weight of a prefix.
    pub min_prefix_weight: i32,
    /// The maximum weight of a prefix.
    pub max_prefix_weight: i32,
}

/// Eight consecutive steps.
struct StepBlock<S: Simd> {
    weights: i32x8<S>,
    /// Whether a threshold may follow the step.
    has_threshold: mask32x8<S>,
    /// The state of [`Steps::sum_classes_through`].
    state: i32x8<S>,
}

/// The input of a SIMD scan.
trait Steps: Copy {
    fn len(self) -> usize;

    fn load_block<S: Simd>(self, simd: S, first_step: usize, class_count: usize) -> StepBlock<S>;

    /// The weight of each step of `block` in the local classes up to and including `local_class`, whose `segment` is
    /// given. It must be called with ascending classes from 0.
    fn sum_classes_through<S: Simd>(
        self,
        first_step: usize,
        local_class: usize,
        segment: ClassSegment,
        block: &mut StepBlock<S>,
    ) -> i32x8<S>;
}

#[derive(Clone, Copy)]
struct RunSteps<'a> {
    run: SortedRun<'a>,
    /// The node's quantized rows, if the counts in the entries are not the weights.
    quantized_rows: Option<&'a [CountedRow]>,
}

impl Steps for RunSteps<'_> {
    #[inline(always)]
    fn len(self) -> usize {
        self.run.len
    }

    #[inline(always)]
    fn load_block<S: Simd>(self, simd: S, first_step: usize, _: usize) -> StepBlock<S> {
        let entries = &self.run.padded_entries[first_step..first_step + LANES + 1];
        let halves: &[i32] = bytemuck::cast_slice(entries);
        let (payloads, ranks) = load_lanes(simd, &halves[0..]).deinterleave(load_lanes(simd, &halves[8..]));
        let next_ranks = load_lanes(simd, &halves[2..]).unzip_high(load_lanes(simd, &halves[10..]));
        let weights = match self.quantized_rows {
            None => payloads & MAX_PACKED_COUNT as i32,
            Some(rows) => {
                i32x8::from_fn(simd, |lane| rows[unpack_position(entries[lane]).min(rows.len() - 1)].count() as i32)
            }
        };
        let is_tied = ranks.simd_eq(next_ranks);
        let remaining_count = self.len() - first_step;
        if remaining_count > LANES {
            return StepBlock { weights, has_threshold: !is_tied, state: payloads };
        }
        let lanes = i32x8::from_fn(simd, |lane| lane as i32);
        let last_lane = remaining_count as i32 - 1;
        let has_threshold = !((is_tied & lanes.simd_lt(last_lane)) | lanes.simd_gt(last_lane));
        StepBlock { weights, has_threshold, state: payloads }
    }

    /// The state is the payloads. Rows are grouped by class, so a comparison of positions selects the classes.
    #[inline(always)]
    fn sum_classes_through<S: Simd>(
        self,
        _: usize,
        _: usize,
        segment: ClassSegment,
        block: &mut StepBlock<S>,
    ) -> i32x8<S> {
        let is_included = block.state.simd_lt(pack_payload(segment.end as usize, 0) as i32);
        is_included.select(block.weights, i32x8::splat(block.weights.simd, 0))
    }
}

impl Steps for Histogram<'_> {
    #[inline(always)]
    fn len(self) -> usize {
        self.bin_count
    }

    #[inline(always)]
    fn load_block<S: Simd>(self, simd: S, first_step: usize, class_count: usize) -> StepBlock<S> {
        let mut weights = self.load_weights(simd, first_step, 0) + self.load_weights(simd, first_step, 1);
        for local_class in 2..class_count {
            weights += self.load_weights(simd, first_step, local_class);
        }
        StepBlock { weights, has_threshold: weights.simd_gt(0), state: i32x8::splat(simd, 0) }
    }

    /// The state is the sum over the earlier classes.
    #[inline(always)]
    fn sum_classes_through<S: Simd>(
        self,
        first_step: usize,
        local_class: usize,
        _: ClassSegment,
        block: &mut StepBlock<S>,
    ) -> i32x8<S> {
        block.state += self.load_weights(block.weights.simd, first_step, local_class);
        block.state
    }
}

/// How the thresholds of a sorted run are scored.
#[derive(PartialEq)]
pub(crate) enum ScanMethod {
    /// Eight thresholds at a time. Only this method fills [`ScanScratch::prefix_sums`].
    Simd,
    /// One threshold at a time, at a cost that does not grow with the number of classes.
    Scalar,
    /// Not at all: every allowed threshold is evaluated exactly.
    Exhaustive,
}

impl ScanMethod {
    #[inline]
    pub(crate) fn for_run(node: &NodeContext, run: SortedRun) -> Self {
        match (node.build.params.criterion, node.class_count()) {
            // Gain ratio evaluates a threshold of every column exactly in any case.
            (Criterion::GainRatio, _) if run.len <= 2 => Self::Exhaustive,
            (_, MIN_CLASSES_FOR_SCALAR_SCAN..) => Self::Scalar,
            (Criterion::Entropy | Criterion::GainRatio, class_count) if run.len < class_count => Self::Scalar,
            _ => Self::Simd,
        }
    }
}

/// The minimum number of classes of a node whose scans may call [`NodeContext::local_class_at`]. Only a SIMD scan of
/// unweighted rows does not.
pub(crate) fn get_min_classes_for_lookup(criterion: Criterion, root: &NodeSamples) -> usize {
    if criterion == Criterion::Gini && root.is_unweighted() { MIN_CLASSES_FOR_SCALAR_SCAN } else { 0 }
}

/// Scores the threshold after each entry of `run`, and returns the maximum.
#[inline]
pub(crate) fn score_run(node: &NodeContext, run: SortedRun, bounds: ScanBounds, scratch: &mut ScanScratch) -> f32 {
    match (ScanMethod::for_run(node, run), node.build.params.criterion) {
        (ScanMethod::Simd, _) => {
            let quantized_rows = (!node.samples.is_unweighted()).then_some(node.quantized_rows);
            dispatch_simd_scan(node, RunSteps { run, quantized_rows }, bounds, scratch)
        }
        (ScanMethod::Scalar, Criterion::Gini) => {
            scan_scalar(node, run, bounds, scratch, |weight| weight * weight, |weight, squares| squares / weight)
        }
        (ScanMethod::Scalar, _) => {
            const FIXED_POINT_SCALE: f64 = (1 << 26) as f64;
            let compute_term = |weight: i64| (x_log_x(weight as f64) * FIXED_POINT_SCALE) as i64;
            let compute_purity = |weight, terms| terms / FIXED_POINT_SCALE - x_log_x(weight);
            scan_scalar(node, run, bounds, scratch, compute_term, compute_purity)
        }
        (ScanMethod::Exhaustive, _) => mark_allowed_thresholds(node, run, bounds, scratch),
    }
}

/// Scores the threshold after each bin of `histogram`, and returns the maximum.
#[inline]
pub(crate) fn score_histogram(
    node: &NodeContext,
    histogram: Histogram,
    bounds: ScanBounds,
    scratch: &mut ScanScratch,
) -> f32 {
    dispatch_simd_scan(node, histogram, bounds, scratch)
}

/// Gives every allowed threshold of a run of at most [`LANES`] entries the score [`UNSCORED`].
fn mark_allowed_thresholds(node: &NodeContext, run: SortedRun, bounds: ScanBounds, scratch: &mut ScanScratch) -> f32 {
    let gains = reserve_scratch(&mut scratch.gains, LANES);
    gains.fill(NO_SPLIT);
    let entries = run.as_slice();
    let mut prefix_weight = 0;
    let mut max_gain = NO_SPLIT;
    for (index, &entry) in entries.iter().enumerate() {
        prefix_weight += node.quantized_rows[unpack_position(entry)].count() as i32;
        let is_tied = entries.get(index + 1).is_some_and(|&next| unpack_rank(next) == unpack_rank(entry));
        if !is_tied && (bounds.min_prefix_weight..=bounds.max_prefix_weight).contains(&prefix_weight) {
            gains[index] = UNSCORED;
            max_gain = UNSCORED;
        }
    }
    max_gain
}

#[inline]
fn dispatch_simd_scan(node: &NodeContext, steps: impl Steps, bounds: ScanBounds, scratch: &mut ScanScratch) -> f32 {
    match (node.build.params.criterion == Criterion::Gini, node.class_count() == 2) {
        (true, true) => vectorised!(simd => scan_simd::<_, true, true>(simd, node, steps, bounds, scratch)),
        (true, false) => vectorised!(simd => scan_simd::<_, true, false>(simd, node, steps, bounds, scratch)),
        (false, true) => vectorised!(simd => scan_simd::<_, false, true>(simd, node, steps, bounds, scratch)),
        (false, false) => vectorised!(simd => scan_simd::<_, false, false>(simd, node, steps, bounds, scratch)),
    }
}

/// Computes the gains from prefix sums of the class weights, and returns the maximum.
///
/// Let `l` and `r` be a class's weight before and after the threshold, `L` and `R` their sums over the classes, and
/// `W = L + R`. The Gini gain is `sum((l R - r L)^2) / (L R W)`, a form that stays accurate for small gains. The
/// information gain is the node's impurity plus `sum(l log(l / L) + r log(r / R))`.
#[inline(always)]
fn scan_simd<S: Simd, const IS_GINI: bool, const IS_BINARY: bool>(
    simd: S,
    node: &NodeContext,
    steps: impl Steps,
    ScanBounds { initial_weights, min_prefix_weight, max_prefix_weight }: ScanBounds,
    scratch: &mut ScanScratch,
) -> f32 {
    let class_count = if IS_BINARY { 2 } else { node.class_count() };
    let total = node.quantized_total;
    let block_count = steps.len().div_ceil(LANES);
    // With two classes, these local copies stay in registers.
    let binary_totals = [node.class_totals[0], node.class_totals[1]];
    let binary_segments = [node.samples.segments[0]; 2];
    let mut binary_carries = [[0; LANES]];
    let class_totals = if IS_BINARY { &binary_totals[..] } else { node.class_totals };
    let segments = if IS_BINARY { &binary_segments[..] } else { &node.samples.segments[..class_count] };
    let carries =
        if IS_BINARY { &mut binary_carries[..] } else { reserve_scratch(&mut scratch.carries, class_count - 1) };
    carries.fill([initial_weights[0]; LANES]);
    let mut total_carry = [initial_weights[0] + initial_weights[1]; LANES];
    let mut max_gains = f32x8::splat(simd, NO_SPLIT);
    let gain_blocks = reserve_scratch(&mut scratch.gains, block_count * LANES).as_chunks_mut::<LANES>().0;
    let mut remaining_sums = reserve_scratch(&mut scratch.prefix_sums, block_count * class_count);
    let gini_factor = if IS_BINARY { 2.0 } else { 1.0 } / total as f32;
    let node_impurity = (node.impurity * node.quantization_scale) as f32;
    for (block_index, gain_block) in gain_blocks.iter_mut().enumerate() {
        let Some(prefix_sums) = remaining_sums.split_off_mut(..class_count) else { break };
        let first_step = block_index * LANES;
        let mut block = steps.load_block(simd, first_step, class_count);
        let prefix_totals = compute_prefix_sums(block.weights, &mut total_carry);
        let left_total: f32x8<S> = prefix_totals.to_float();
        let right_total: f32x8<S> = (-prefix_totals + total).to_float();
        let one = f32x8::splat(simd, 1.0);
        let left_reciprocal = if IS_GINI { one } else { one / left_total };
        let right_reciprocal = if IS_GINI { one } else { one / right_total };
        let mut term_sum = f32x8::splat(simd, 0.0);
        let mut previous_cumulative = i32x8::splat(simd, 0);
        for local_class in 0..class_count {
            // The prefix weights of this class and all earlier ones. The last class has no carry of its own.
            let cumulative = match carries.get_mut(local_class) {
                Some(carry) => {
                    let weights = steps.sum_classes_through(first_step, local_class, segments[local_class], &mut block);
                    compute_prefix_sums(weights, carry)
                }
                None => prefix_totals,
            };
            let class_prefix = cumulative - std::mem::replace(&mut previous_cumulative, cumulative);
            class_prefix.store_slice(&mut prefix_sums[local_class]);
            // Two classes have equal Gini terms, which `gini_factor` accounts for.
            if IS_GINI && IS_BINARY && local_class == 1 {
                break;
            }
            let left: f32x8<S> = class_prefix.to_float();
            let right: f32x8<S> = (-class_prefix + class_totals[local_class]).to_float();
            term_sum = if IS_GINI {
                let difference = left.mul_sub(right_total, right * left_total);
                difference.mul_add(difference, term_sum)
            } else {
                let right_sum = right.mul_add(approximate_log2(right * right_reciprocal), term_sum);
                left.mul_add(approximate_log2(left * left_reciprocal), right_sum)
            };
        }
        let gains =
            if IS_GINI { term_sum * gini_factor / (left_total * right_total) } else { term_sum + node_impurity };
        let is_out_of_bounds = prefix_totals.simd_lt(min_prefix_weight) | prefix_totals.simd_gt(max_prefix_weight);
        let gains = (block.has_threshold & !is_out_of_bounds).select(gains, f32x8::splat(simd, NO_SPLIT));
        gains.store_slice(gain_block);
        max_gains = max_gains.max(gains);
    }
    max_gains.reduce_max()
}

/// Updates the criterion incrementally as the threshold moves, and returns the maximum gain. The purity of a side is
/// `compute_purity(its weight, the sum of compute_term(class weight))`.
fn scan_scalar(
    node: &NodeContext,
    run: SortedRun,
    ScanBounds { min_prefix_weight, max_prefix_weight, .. }: ScanBounds,
    scratch: &mut ScanScratch,
    compute_term: impl Fn(i64) -> i64,
    compute_purity: impl Fn(f64, f64) -> f64,
) -> f32 {
    let prefix_weights = reserve_scratch(&mut scratch.prefix_weights, node.class_count());
    prefix_weights.fill(0);
    let gains = reserve_scratch(&mut scratch.gains, run.len.next_multiple_of(LANES));
    gains.fill(NO_SPLIT);
    let mut left_terms = 0;
    let mut right_terms: i64 = node.class_totals.iter().map(|&total| compute_term(total.into())).sum();
    let node_purity = compute_purity(node.quantized_total.into(), right_terms as f64);
    let mut left_total = 0;
    let mut max_gain = NO_SPLIT;
    for (index, (pair, gain)) in run.padded_entries[..=run.len].windows(2).zip(gains).enumerate() {
        let position = unpack_position(pair[0]);
        let local_class = node.local_class_at(position);
        let weight = i64::from(node.quantized_rows[position].count());
        let left = prefix_weights[local_class];
        let right = i64::from(node.class_totals[local_class]) - left;
        left_terms += compute_term(left + weight) - compute_term(left);
        right_terms += compute_term(right - weight) - compute_term(right);
        prefix_weights[local_class] += weight;
        left_total += weight as i32;
        if (unpack_rank(pair[0]) != unpack_rank(pair[1]) || index + 1 == run.len)
            && (min_prefix_weight..=max_prefix_weight).contains(&left_total)
        {
            let right_total = node.quantized_total - left_total;
            let purity = compute_purity(left_total.into(), left_terms as f64)
                + compute_purity(right_total.into(), right_terms as f64);
            *gain = (purity - node_purity) as f32;
            max_gain = if *gain > max_gain { *gain } else { max_gain };
        }
    }
    max_gain
}

/// Sets [`ScanScratch::shortlist`] to the thresholds of the last scan, of `step_count` steps, that score above
/// `gain_cutoff`.
#[inline]
pub(crate) fn shortlist_thresholds(step_count: usize, gain_cutoff: f32, scratch: &mut ScanScratch) {
    let ScanScratch { gains, shortlist, .. } = scratch;
    shortlist.clear();
    vectorised!(simd => {
        let blocks = gains[..step_count.next_multiple_of(LANES)].as_chunks::<LANES>().0;
        for (block_index, block) in blocks.iter().enumerate() {
            let mut lane_mask = f32x8::from_slice(simd, block).simd_gt(gain_cutoff).to_bitmask();
            while lane_mask != 0 {
                shortlist.push(block_index * LANES + lane_mask.trailing_zeros() as usize);
                lane_mask &= lane_mask - 1;
            }
        }
    });
}

#[inline(always)]
fn load_lanes<S: Simd>(simd: S, values: &[i32]) -> i32x8<S> {
    i32x8::from_slice(simd, &values[..LANES])
}

/// The inclusive prefix sums of `values` plus `carry`. Every lane of `carry` then holds the last of them.
#[inline(always)]
pub(crate) fn compute_prefix_sums<S: Simd>(values: i32x8<S>, carry: &mut [i32; LANES]) -> i32x8<S> {
    let simd = values.simd;
    let zero = i32x8::splat(simd, 0);
    let pair_sums = values + zero.slide_within_blocks::<3>(values);
    let half_sums = pair_sums + zero.slide_within_blocks::<2>(pair_sums);
    let half_totals = half_sums.swizzle_dyn_within_blocks(u8x32::from_fn(simd, |byte| 12 + byte as u8 % 4));
    let previous_carry = load_lanes(simd, carry);
    (previous_carry + (half_totals + half_totals.slide::<4>(half_totals))).store_slice(carry);
    half_sums + zero.slide::<4>(half_totals) + previous_carry
}

/// `log2(x)` with an absolute error below 2e-7 plus the rounding of the result. It is finite at 0.
#[inline(always)]
pub(crate) fn approximate_log2<S: Simd>(x: f32x8<S>) -> f32x8<S> {
    use std::f32::consts::{FRAC_1_SQRT_2, LOG2_E};
    let bits: i32x8<S> = x.bitcast();
    let exponent = (bits - FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let mantissa: f32x8<S> = (bits - (exponent << 23)).bitcast();
    // With s = (m - 1) / (m + 1), ln(m) = 2 atanh(s) = 2 (s + s^3/3 + s^5/5 + ...).
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let square = s * s;
    let series = square.mul_add(2.0 * LOG2_E / 7.0, 2.0 * LOG2_E / 5.0).mul_add(square, 2.0 * LOG2_E / 3.0);
    series.mul_add(square, 2.0 * LOG2_E).mul_add(s, exponent.to_float::<f32x8<S>>())
}
