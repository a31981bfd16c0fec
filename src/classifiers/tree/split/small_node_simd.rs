//! The threshold search for a small node, on eight ordered columns at once, one in each SIMD lane.
//!
//! Searched column by column, a small node spends its time on branch mispredictions. Here the columns share one sorting
//! network and one scan, whose branches depend only on the numbers of rows and classes.

use super::approximate_gain::approximate_log2;
use super::best_split::{BestSplitTracker, NO_SPLIT};
use super::build_context::BuildContext;
use super::node_context::NodeContext;
use super::threshold_scan::{Boundary, ThresholdSearch};
use crate::classifiers::tree::criterion::Criterion;
use crate::classifiers::tree::index::counted_row::CountedRow;
use crate::classifiers::tree::index::rank_matrix::RankMatrix;
use crate::classifiers::tree::index::ranked_column::{MISSING_RANK, RankedColumn};
use crate::classifiers::tree::partition::node_samples::NodeSamples;
use crate::classifiers::tree::scratch_buffer::reserve_scratch;
use crate::classifiers::tree::sort::packed_entry::{COUNT_BITS, LANES, MAX_PACKED_COUNT};
use crate::classifiers::tree::sort::sorting_network::{BLOCK_LEN, LaneKeys, MAX_NETWORK_ROWS, sort_lanes};
use crate::numeric::simd::{vectorised, vectorize_out_of_line};
use fearless_simd::{f32x8, i32x8, prelude::*, u32x4, u32x8};

/// The maximum sum of row counts for which the Gini sums are exact in single precision.
pub(crate) const MAX_TOTAL_COUNT: usize = 1 << 13;

/// The approximate gain of the threshold after one sorted row, in each lane.
type LaneGains = [f32; LANES];

#[derive(Default)]
pub(crate) struct SmallNodeScratch {
    keys: Vec<LaneKeys>,
    gains: Vec<LaneGains>,
    prefix_weights: Vec<i64>,
}

/// The maximum number of rows at which this finder is faster than the others, or 0 if it does not apply.
pub(crate) fn compute_max_rows(
    build: &BuildContext,
    root: &NodeSamples,
    uses_quantile_bins: impl Fn(&RankedColumn) -> bool,
) -> usize {
    if !root.is_unweighted() || build.index.rank_matrix.is_none() || build.usable_columns.is_empty() {
        return 0;
    }
    let estimate_break_even_rows = |column: &RankedColumn| {
        let cardinality_limit = match column.rank_bin_offset {
            Some(_) => 48 + 2 * column.distinct_count(),
            None if uses_quantile_bins(column) => 384 * (1 + usize::from(column.has_missing)),
            None => MAX_NETWORK_ROWS,
        };
        let density_limit = (64.0 + 2000.0 * column.stored_fraction * column.stored_fraction) as usize;
        cardinality_limit.min(if build.sampled_column_count.is_some() { 3 * density_limit } else { density_limit })
    };
    // The geometric mean over the columns, to within a factor of sqrt(2).
    let break_even_rows = build.usable_columns.iter().map(|&column| estimate_break_even_rows(build.get_column(column)));
    let log_square_sum: usize = break_even_rows.map(|row_count| row_count.pow(2).ilog2() as usize).sum();
    let geometric_mean = (log_square_sum as f64 / (2 * build.usable_columns.len()) as f64).exp2() as usize;
    // This finder computes `log2` for every row and column, so entropy divides its row threshold by 8.
    geometric_mean / if build.params.criterion == Criterion::Gini { 1 } else { 8 }
}

/// Offers the best threshold of each of up to [`LANES`] `columns` to `tracker`.
#[inline]
pub(crate) fn search_columns(
    node: &NodeContext,
    matrix: &RankMatrix,
    columns: &[u32],
    tracker: &mut BestSplitTracker,
    scratch: &mut SmallNodeScratch,
) {
    if !columns.is_empty() {
        vectorised!(simd => search_lanes(simd, node, matrix, columns, tracker, scratch));
    }
}

#[inline(always)]
fn search_lanes<S: Simd>(
    simd: S,
    node: &NodeContext,
    matrix: &RankMatrix,
    columns: &[u32],
    tracker: &mut BestSplitTracker,
    scratch: &mut SmallNodeScratch,
) {
    let rows = node.quantized_rows;
    let tag_mask = (1 << matrix.tag_bits) - 1;
    let keys = reserve_scratch(&mut scratch.keys, rows.len().next_multiple_of(BLOCK_LEN));
    gather_keys(simd, matrix, rows, columns, keys);
    sort_lanes(simd, keys);
    let keys = &keys[..rows.len()];
    let first_keys = keys[0].load_vector(simd) | tag_mask;
    let last_keys = keys[rows.len() - 1].load_vector(simd) | tag_mask;
    if first_keys.simd_eq(last_keys).all_true() {
        return;
    }
    let missing_lanes = first_keys.simd_eq(MISSING_RANK << matrix.tag_bits | tag_mask).to_bitmask();
    let gains = reserve_scratch(&mut scratch.gains, (rows.len() - 1) * if missing_lanes == 0 { 1 } else { 2 });
    let (gains_with_missing, gains_without_missing) = gains.split_at_mut(rows.len() - 1);
    let mut sorted = SortedKeys { keys, tag_mask, skips_missing: false };
    let mut max_gains = f32x8::splat(simd, NO_SPLIT);
    for gains in [&mut *gains_with_missing, gains_without_missing] {
        if !gains.is_empty() {
            max_gains = max_gains.max(sorted.score_thresholds(simd, node, gains));
            sorted.skips_missing = true;
        }
    }
    // Gain ratio needs the best threshold of every column.
    if node.build.params.criterion != Criterion::GainRatio {
        tracker.raise_gain_cutoff(node.compute_gain_cutoff(max_gains.reduce_max().into()));
    }
    let mut candidate_lanes = max_gains.simd_gt(tracker.gain_cutoff()).to_bitmask();
    while candidate_lanes != 0 {
        let lane = candidate_lanes.trailing_zeros() as usize % LANES;
        candidate_lanes &= candidate_lanes - 1;
        if tracker.can_improve(columns[lane]) {
            let has_missing = missing_lanes >> lane & 1 == 1;
            let scans = gains.chunks_exact(rows.len() - 1).take(1 + usize::from(has_missing));
            let mut search = ThresholdSearch::new(node, tracker);
            let gain_cutoff = tracker.gain_cutoff().max(node.compute_gain_cutoff(max_gains[lane].into()));
            for (scan_index, gains) in scans.enumerate() {
                search.is_missing_high = has_missing.then_some(scan_index == 0);
                let scored = ScoredLane { keys, gains, lane, tag_bits: matrix.tag_bits };
                scored.evaluate_shortlist(node, gain_cutoff, &mut search, &mut scratch.prefix_weights);
            }
            search.report_best(columns[lane], tracker);
        }
    }
}

/// Fills `keys` with those of `rows` in `columns`. Padding rows and unused lanes get `u32::MAX`, which sorts last and
/// has no threshold.
#[inline(always)]
fn gather_keys<S: Simd>(simd: S, matrix: &RankMatrix, rows: &[CountedRow], columns: &[u32], keys: &mut [LaneKeys]) {
    let last_block = keys.len() - BLOCK_LEN;
    keys[last_block..].fill(LaneKeys([u32::MAX; LANES]));
    let is_unused = u32x8::from_fn(simd, |lane| lane as u32).simd_ge(columns.len() as u32);
    let unused_mask = is_unused.select(u32x8::splat(simd, u32::MAX), u32x8::splat(simd, 0));
    let last_lane = columns.len() - 1;
    let matrix = matrix.as_view();
    let first_column = columns[0] as usize;
    let mut lane_columns = [0; LANES];
    let mut are_adjacent = true;
    for lane in 0..LANES {
        lane_columns[lane] = columns[lane.min(last_lane)] as usize;
        are_adjacent &= lane_columns[lane] == first_column + lane.min(last_lane);
        // This hoists the bounds checks out of the loops below.
        assert!(lane_columns[lane] < matrix.width);
    }
    let outputs = keys.iter_mut().zip(rows);
    if are_adjacent {
        for (output, &row) in outputs {
            (matrix.load_keys(simd, row, first_column) | unused_mask | row.count()).store_slice(&mut output.0);
        }
    } else if last_lane < LANES / 2 {
        for (output, &row) in outputs {
            let row_keys = matrix.get_row(row);
            let half = u32x4::from_fn(simd, |lane| row_keys[lane_columns[lane]]);
            (half.combine(half) | unused_mask | row.count()).store_slice(&mut output.0);
        }
    } else {
        for (output, &row) in outputs {
            let row_keys = matrix.get_row(row);
            let gathered = u32x8::from_fn(simd, |lane| row_keys[lane_columns[lane]]);
            (gathered | unused_mask | row.count()).store_slice(&mut output.0);
        }
    }
}

/// The keys of a node, sorted in each lane.
#[derive(Clone, Copy)]
struct SortedKeys<'a> {
    keys: &'a [LaneKeys],
    /// The bits of a key below its rank.
    tag_mask: u32,
    /// Whether missing values count as following every threshold, and not as preceding it.
    skips_missing: bool,
}

impl SortedKeys<'_> {
    /// Scores the threshold after each row but the last, and returns the maximum in each lane.
    #[inline(always)]
    fn score_thresholds<S: Simd>(self, simd: S, node: &NodeContext, gains: &mut [LaneGains]) -> f32x8<S> {
        match (node.build.params.criterion, node.class_count()) {
            // Two classes have equal Gini terms, so one is computed and doubled.
            (Criterion::Gini, 2) => vectorize_out_of_line(
                simd,
                #[inline(always)]
                || self.scan_rows::<S, true, 1>(simd, node, 1, gains),
            ),
            (Criterion::Gini, 3) => vectorize_out_of_line(
                simd,
                #[inline(always)]
                || self.scan_rows::<S, true, 3>(simd, node, 3, gains),
            ),
            (Criterion::Gini, class_count) => vectorize_out_of_line(
                simd,
                #[inline(always)]
                || self.scan_rows::<S, true, 4>(simd, node, class_count, gains),
            ),
            (_, class_count) => vectorize_out_of_line(
                simd,
                #[inline(always)]
                || self.scan_rows::<S, false, 2>(simd, node, class_count, gains),
            ),
        }
    }

    /// Sums a term for each of the first `class_count` local classes, `CLASSES_PER_PASS` at a time, and converts the
    /// sums to gains in the last pass.
    ///
    /// Let `l` and `r` be a class's weight before and after the threshold, and `L` and `R` their sums over the classes.
    /// The Gini term is `(l R - r L)^2`, whose base is linear in each row's weight. The entropy term is
    /// `l log l + r log r`.
    #[inline(always)]
    fn scan_rows<S: Simd, const IS_GINI: bool, const CLASSES_PER_PASS: usize>(
        self,
        simd: S,
        node: &NodeContext,
        class_count: usize,
        gains: &mut [LaneGains],
    ) -> f32x8<S> {
        let total = node.quantized_total as f32;
        let zero = f32x8::splat(simd, 0.0);
        let no_split = f32x8::splat(simd, NO_SPLIT);
        let min_leaf = node.build.params.min_leaf as f32;
        // A missing value's key with all tag bits set is `tag_mask`. No such key is 0.
        let skipped_key = if self.skips_missing { self.tag_mask } else { 0 };
        let gini_factor = (node.class_count() / class_count) as f32 / total;
        let node_impurity = (node.impurity * node.quantization_scale) as f32;
        let class_mask = self.tag_mask & !MAX_PACKED_COUNT;
        let mut max_gains = no_split;
        for first_class in (0..class_count).step_by(CLASSES_PER_PASS) {
            let mut class_tags = [u32::MAX; CLASSES_PER_PASS];
            let mut class_totals = [0.0; CLASSES_PER_PASS];
            for offset in 0..CLASSES_PER_PASS {
                let segment = node.samples.segments[(first_class + offset).min(class_count - 1)];
                let is_present = first_class + offset < class_count;
                class_tags[offset] = std::hint::select_unpredictable(is_present, segment.class << COUNT_BITS, u32::MAX);
                class_totals[offset] = (segment.weight * i64::from(is_present)) as f32;
            }
            // For each class, `l R - r L` under Gini impurity, and `l` under entropy.
            let mut accumulators = [zero; CLASSES_PER_PASS];
            let mut left_total = zero;
            for (pair, row_gains) in self.keys.windows(2).zip(&mut *gains) {
                let keys = pair[0].load_vector(simd);
                let next_keys = pair[1].load_vector(simd);
                let counts: i32x8<S> = (keys & MAX_PACKED_COUNT).bitcast();
                let weights = (keys | self.tag_mask).simd_eq(skipped_key).select(zero, counts.to_float());
                let mut sum = if first_class == 0 { zero } else { f32x8::from_slice(simd, row_gains) };
                for offset in 0..CLASSES_PER_PASS {
                    let is_class = (keys & class_mask).simd_eq(class_tags[offset]);
                    if IS_GINI {
                        let slope = is_class.select(f32x8::splat(simd, total), zero) - class_totals[offset];
                        accumulators[offset] = weights.mul_add(slope, accumulators[offset]);
                        sum = accumulators[offset].mul_add(accumulators[offset], sum);
                    } else {
                        accumulators[offset] += is_class.select(weights, zero);
                        sum += approximate_x_log_x(accumulators[offset])
                            + approximate_x_log_x(-accumulators[offset] + class_totals[offset]);
                    }
                }
                if CLASSES_PER_PASS == 1 || first_class + CLASSES_PER_PASS >= class_count {
                    left_total += weights;
                    let right_total = f32x8::splat(simd, total) - left_total;
                    let gain = if IS_GINI {
                        sum * gini_factor / (left_total * right_total)
                    } else {
                        sum - approximate_x_log_x(left_total) - approximate_x_log_x(right_total) + node_impurity
                    };
                    let is_tied = (keys | self.tag_mask).simd_eq(next_keys | self.tag_mask);
                    sum = (is_tied | left_total.min(right_total).simd_lt(min_leaf)).select(no_split, gain);
                    max_gains = max_gains.max(sum);
                }
                sum.store_slice(row_gains);
            }
        }
        max_gains
    }
}

#[inline(always)]
fn approximate_x_log_x<S: Simd>(x: f32x8<S>) -> f32x8<S> {
    x * approximate_log2(x)
}

/// One column after a scan: a lane of the sorted keys and of the approximate gains.
struct ScoredLane<'a> {
    keys: &'a [LaneKeys],
    gains: &'a [LaneGains],
    lane: usize,
    tag_bits: u32,
}

impl ScoredLane<'_> {
    /// Evaluates exactly the thresholds that score above `gain_cutoff`.
    #[inline(never)]
    fn evaluate_shortlist(
        self,
        node: &NodeContext,
        gain_cutoff: f32,
        search: &mut ThresholdSearch,
        prefix_weights: &mut Vec<i64>,
    ) {
        let Self { keys, gains, lane, tag_bits } = self;
        // The remainder lets the compiler drop the bounds checks on `lane`.
        let lane = lane % LANES;
        let prefix_weights = reserve_scratch(prefix_weights, node.class_count());
        prefix_weights.fill(0);
        let get_rank = |row: &LaneKeys| row.0[lane] >> tag_bits;
        let skips_missing = search.is_missing_high == Some(false);
        let start = if skips_missing { keys.partition_point(|row| get_rank(row) == MISSING_RANK) } else { 0 };
        let local_classes = node.local_classes;
        let class_mask = (1 << (tag_bits - COUNT_BITS)) - 1;
        for (pair, row_gains) in keys[start..].windows(2).zip(&gains[start.min(gains.len())..]) {
            let key = pair[0].0[lane];
            let local_class = local_classes[(key >> COUNT_BITS & class_mask) as usize] as usize;
            prefix_weights[local_class] += i64::from(key & MAX_PACKED_COUNT);
            if row_gains[lane] > gain_cutoff {
                std::hint::cold_path();
                let high_weight = prefix_weights.iter().sum();
                let boundary = Boundary { rank_above: get_rank(&pair[0]), rank_below: get_rank(&pair[1]), high_weight };
                search.evaluate_threshold(boundary, prefix_weights);
            }
        }
    }
}
