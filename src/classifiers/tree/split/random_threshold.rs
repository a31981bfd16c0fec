//! The random split of a numeric column under any weights and criterion, with SIMD lanes across the columns.

use super::best_split::{BestSplitTracker, CandidateRule, CandidateSplit, SplitGain, ValueSplit};
use super::node_context::NodeContext;
use super::random_draw::RandomDraw;
use crate::classifiers::tree::criterion::Criterion;
use crate::classifiers::tree::index::ranked_column::MISSING_RANK;
use crate::classifiers::tree::scratch_buffer::reserve_scratch;
use crate::classifiers::tree::sort::packed_entry::{PackedEntry, unpack_position, unpack_rank};
use crate::data::dataset::Features;
use crate::numeric::simd::vectorised;
use fearless_simd::{f64x4, i64x4, mask64x4, prelude::*};

/// The number of columns that [`search_batch`] evaluates at once, one in each vector lane.
pub(super) const BATCH_SIZE: usize = 4;

/// One row's values in the columns of a batch, as bits; later, the weights of the high sides up to that row.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct RowLanes([i64; BATCH_SIZE]);

#[derive(Default)]
pub(super) struct RandomThresholdScratch {
    rows: Vec<RowLanes>,
    class_weights: Vec<i64>,
}

impl RandomThresholdScratch {
    /// The size of its largest buffer, in packed entries.
    pub(super) fn entry_capacity(&self) -> usize {
        size_of_val(&self.rows[..]) / size_of::<PackedEntry>()
    }
}

/// The values of a node, with one column in each lane.
#[derive(Clone, Copy)]
struct ValueRanges<S: Simd> {
    /// Above `max` if every value is missing.
    min: f64x4<S>,
    max: f64x4<S>,
    has_missing: mask64x4<S>,
}

/// The thresholds of a batch.
#[derive(Clone, Copy)]
struct RandomSplits<S: Simd> {
    thresholds: f64x4<S>,
    is_missing_high: mask64x4<S>,
}

/// `split` with its `high_weight`. If the node has no missing values, they take the heavier side.
#[inline]
fn to_candidate_rule(node: &NodeContext, split: ValueSplit, has_missing: bool, high_weight: i64) -> CandidateRule {
    let is_missing_high = if has_missing { split.is_missing_high } else { 2 * high_weight > node.samples.total_weight };
    CandidateRule::Value(ValueSplit { is_missing_high, high_weight, ..split })
}

/// Offers the random splits of up to [`BATCH_SIZE`] `columns`, which have `row_ranks`.
#[inline]
pub(super) fn search_batch(
    node: &NodeContext,
    columns: &[u32],
    tracker: &mut BestSplitTracker,
    scratch: &mut RandomThresholdScratch,
) {
    vectorised!(simd => search_batch_simd(simd, node, columns, tracker, scratch));
}

#[inline(always)]
fn search_batch_simd<S: Simd>(
    simd: S,
    node: &NodeContext,
    columns: &[u32],
    tracker: &mut BestSplitTracker,
    scratch: &mut RandomThresholdScratch,
) {
    let samples = node.samples;
    // A short batch repeats its last column.
    let lane_columns: [u32; BATCH_SIZE] = std::array::from_fn(|lane| columns[lane.min(columns.len() - 1)]);
    let rows = reserve_scratch(&mut scratch.rows, samples.row_count());
    let ranges = if let Features::Dense(columns) = node.build.data.features() {
        let mut values = [&[][..]; BATCH_SIZE];
        for lane in 0..BATCH_SIZE {
            values[lane] = &columns[lane_columns[lane] as usize][..node.build.data.row_count()];
        }
        gather_values(simd, node, rows, |lane, row| values[lane][row])
    } else {
        let ranked = lane_columns.map(|column| node.get_column(column));
        gather_values(simd, node, rows, |lane, row| ranked[lane].values[ranked[lane].row_ranks[row] as usize])
    };
    if !(ranges.min.simd_lt(ranges.max) | ranges.has_missing).any_true() {
        return;
    }
    let mut lane_splits = [ValueSplit { threshold: f64::INFINITY, is_missing_high: false, high_weight: 0 }; BATCH_SIZE];
    for (lane, (split, &column)) in lane_splits.iter_mut().zip(columns).enumerate() {
        let draw = RandomDraw::new(tracker.stream, column);
        *split = draw.compute_split(ranges.min[lane], ranges.max[lane], ranges.has_missing.test(lane));
    }
    let splits = RandomSplits {
        thresholds: f64x4::from_fn(simd, |lane| lane_splits[lane].threshold),
        is_missing_high: i64x4::from_fn(simd, |lane| lane_splits[lane].is_missing_high.into()).simd_gt(0),
    };

    // `min_leaf` counts rows, which are the weights unless the rows are weighted.
    let min_leaf = node.build.params.min_leaf as i64;
    let counts = samples.as_slice().iter().map(|row| i64::from(row.count()));
    let mut is_allowed = mask64x4::splat(simd, true);
    let satisfies_min_leaf = |high_counts: i64x4<S>| {
        high_counts.simd_ge(min_leaf) & high_counts.simd_le(samples.total_count as i64 - min_leaf)
    };
    let high_weights = if samples.is_unweighted() {
        let high_counts = sum_high_weights::<S, true>(simd, rows, splits, counts);
        is_allowed &= satisfies_min_leaf(high_counts);
        high_counts
    } else {
        is_allowed &= satisfies_min_leaf(sum_high_weights::<S, false>(simd, rows, splits, counts));
        sum_high_weights::<S, true>(simd, rows, splits, samples.weights.iter().copied())
    };

    let mut gini_impurities = None;
    if node.build.params.criterion == Criterion::Gini {
        let impurities =
            is_allowed.select(compute_gini_impurities(simd, node, rows), f64x4::splat(simd, f64::INFINITY));
        // Only the lanes with the largest gain can win.
        let decreases = (f64x4::splat(simd, node.impurity) - impurities).max(0.0);
        is_allowed &= decreases.simd_eq(decreases.reduce_max());
        gini_impurities = Some(impurities);
    }
    let mut lanes = is_allowed.to_bitmask() & ((1 << columns.len()) - 1);
    while lanes != 0 {
        let lane = lanes.trailing_zeros() as usize % BATCH_SIZE;
        lanes &= lanes - 1;
        let gain = if let Some(impurities) = gini_impurities {
            SplitGain::from_branch_impurity(node, impurities[lane])
        } else {
            let mut previous_sum = 0;
            let sums = samples.segments.iter().map(|segment| rows[segment.end as usize - 1].0[lane]);
            scratch.class_weights.clear();
            scratch.class_weights.extend(sums.map(|sum| sum - std::mem::replace(&mut previous_sum, sum)));
            SplitGain::from_side(node, &scratch.class_weights)
        };
        let rule = to_candidate_rule(node, lane_splits[lane], ranges.has_missing.test(lane), high_weights[lane]);
        tracker.offer_split(node, CandidateSplit { column: lane_columns[lane], rule, gain });
    }
}

/// Writes `get_value(lane, row index)` to the item of `output` at each row's position.
#[inline(always)]
fn gather_values<S: Simd>(
    simd: S,
    node: &NodeContext,
    output: &mut [RowLanes],
    get_value: impl Fn(usize, usize) -> f64,
) -> ValueRanges<S> {
    let mut min = f64x4::splat(simd, f64::INFINITY);
    let mut max = f64x4::splat(simd, f64::NEG_INFINITY);
    let mut has_missing = mask64x4::splat(simd, false);
    for (row, lanes) in node.samples.as_slice().iter().zip(output) {
        let values = f64x4::from_fn(
            simd,
            #[inline(always)]
            |lane| get_value(lane, row.index()),
        );
        min = values.simd_lt(min).select(values, min);
        max = values.simd_gt(max).select(values, max);
        has_missing |= values.is_nan();
        // The addition makes the compiler store one vector, and not each lane.
        (values + 0.0).bitcast::<i64x4<S>>().store_slice(&mut lanes.0);
    }
    ValueRanges { min, max, has_missing }
}

/// The sum of the `weights` of the `rows` on the high side of each split. With `STORES_SUMS`, the running sums replace
/// the values, so that the weight of a class is the difference between the ends of two segments.
#[inline(always)]
fn sum_high_weights<S: Simd, const STORES_SUMS: bool>(
    simd: S,
    rows: &mut [RowLanes],
    splits: RandomSplits<S>,
    weights: impl Iterator<Item = i64>,
) -> i64x4<S> {
    let mut sums = i64x4::splat(simd, 0);
    for (lanes, weight) in rows.iter_mut().zip(weights) {
        let values: f64x4<S> = i64x4::from_slice(simd, &lanes.0).bitcast();
        let is_high = values.simd_gt(splits.thresholds) | (values.is_nan() & splits.is_missing_high);
        sums += is_high.to_vector() & weight;
        if STORES_SUMS {
            sums.store_slice(&mut lanes.0);
        }
    }
    sums
}

/// The sum of the Gini impurities of both sides, from the `running_sums` of the high side. Each lane performs the
/// operations of [`Criterion::compute_impurity`].
#[inline(always)]
fn compute_gini_impurities<S: Simd>(simd: S, node: &NodeContext, running_sums: &[RowLanes]) -> f64x4<S> {
    let zero = f64x4::splat(simd, 0.0);
    let mut totals = [zero; 2];
    let mut pair_sums = [zero; 2];
    let mut previous_sums = i64x4::splat(simd, 0);
    for segment in &node.samples.segments {
        let sums = i64x4::from_slice(simd, &running_sums[segment.end as usize - 1].0);
        let high_weights: f64x4<S> = (sums - std::mem::replace(&mut previous_sums, sums)).to_float();
        let low_weights = f64x4::splat(simd, segment.weight as f64) - high_weights;
        for (side, weights) in [high_weights, low_weights].into_iter().enumerate() {
            let real_weights = weights * node.build.weight_unit;
            pair_sums[side] += totals[side] * real_weights;
            totals[side] += real_weights;
        }
    }
    let mut impurities = zero;
    for side in 0..2 {
        impurities += pair_sums[side].simd_gt(0.0).select(pair_sums[side] * 2.0 / totals[side], zero);
    }
    impurities
}

/// Offers the random split of a sparse `column` that is not constant, given the `entries` of the node's sorted run.
pub(super) fn search_run(
    node: &NodeContext,
    column: u32,
    entries: &[PackedEntry],
    tracker: &mut BestSplitTracker,
    scratch: &mut RandomThresholdScratch,
) {
    let class_weights = &mut scratch.class_weights;
    let samples = node.samples;
    let ranked = node.get_column(column);
    let get_value = |entry: &PackedEntry| ranked.values[unpack_rank(*entry) as usize];
    let known_entries = &entries[entries.partition_point(|&entry| unpack_rank(entry) == MISSING_RANK)..];
    let implicit_value = (entries.len() < node.row_count()).then(|| ranked.values[ranked.implicit_rank as usize]);
    let extremes = [known_entries.first().map(get_value), known_entries.last().map(get_value), implicit_value];
    let min = extremes.into_iter().flatten().fold(f64::INFINITY, f64::min);
    let max = extremes.into_iter().flatten().fold(f64::NEG_INFINITY, f64::max);
    let has_missing = known_entries.len() < entries.len();
    let split = RandomDraw::new(tracker.stream, column).compute_split(min, max, has_missing);

    // The side without the implicit value holds only entries.
    let is_stored_side_high = !implicit_value.is_some_and(|value| split.is_high(value));
    let labels = &node.build.data.labels;
    let mut side_count = 0;
    class_weights.clear();
    class_weights.resize(node.class_count(), 0);
    for entry in entries.iter().filter(|entry| split.is_high(get_value(entry)) == is_stored_side_high) {
        let position = unpack_position(*entry);
        let row = samples.as_slice()[position];
        class_weights[node.local_classes[labels[row.index()] as usize] as usize] += samples.weight_at(position);
        side_count += row.count() as usize;
    }
    if side_count.min(samples.total_count - side_count) >= node.build.params.min_leaf {
        let side_weight: i64 = class_weights.iter().sum();
        let high_weight = if is_stored_side_high { side_weight } else { samples.total_weight - side_weight };
        let rule = to_candidate_rule(node, split, has_missing, high_weight);
        tracker.offer_split(node, CandidateSplit { column, rule, gain: SplitGain::from_side(node, class_weights) });
    }
}
