//! An exact branch-and-bound search for the best Gini threshold of a high-cardinality column with two classes.
//!
//! A histogram of the column's quantile bins gives two bounds. A boundary between bins is a real threshold, so its gain
//! is a lower bound on the best gain. The gain is convex in the two class weights of the prefix, so within a bin it is
//! at most the gain at the four corners that take all or none of each class. Only the rows of the bins whose upper
//! bound reaches the lower bound are sorted and scanned.

use super::approximate_gain::{ScanScratch, compute_prefix_sums};
use super::best_split::{BestSplitTracker, NO_SPLIT};
use super::histogram::{COLUMNS_PER_PASS, Histogram, HistogramSource};
use super::node_context::NodeContext;
use super::threshold_scan::{ThresholdSearch, WindowOffset};
use crate::classifiers::tree::criterion::Criterion;
use crate::classifiers::tree::index::bin_matrix::BinColumn;
use crate::classifiers::tree::index::counted_row::CountedRow;
use crate::classifiers::tree::index::ranked_column::QUANTILE_BIN_COUNT;
use crate::classifiers::tree::params::TreeParams;
use crate::classifiers::tree::partition::node_samples::NodeSamples;
use crate::classifiers::tree::scratch_buffer::reserve_scratch;
use crate::classifiers::tree::sort::packed_entry::{LANES, SortedRun, pack_entry, pack_payload};
use crate::classifiers::tree::sort::radix_sort::{SortScratch, sort_by_rank};
use crate::numeric::simd::vectorised;
use fearless_simd::{f32x8, i32x8, prelude::*};
use std::ops::Range;

/// In a node with fewer rows, sorting all of them is faster.
pub(crate) const MIN_ROW_COUNT: usize = 96;

/// The number of columns that are bounded before any is sorted, so that the best of them sets the lower bound.
pub(crate) const BATCH_SIZE: usize = 8 * COLUMNS_PER_PASS;

/// The last bin holds only the implicit rank, so no threshold lies within or after it.
const IMPLICIT_BIN: usize = QUANTILE_BIN_COUNT - 1;

#[derive(Default)]
pub(crate) struct BinnedBoundsScratch {
    histograms: [Vec<u32>; BATCH_SIZE / COLUMNS_PER_PASS],
    bounds: Vec<ColumnBounds>,
    positions: Vec<u32>,
}

/// The upper bounds of one column, for the scan from bin 0 and the scan from bin 1. Bin 0 holds the missing values, and
/// the second scan is made only if there are any.
#[derive(Clone)]
struct ColumnBounds {
    /// For each bin, an upper bound on the gain of a threshold within or directly after it.
    upper_bounds: [[f32; QUANTILE_BIN_COUNT]; 2],
    max_upper_bounds: [f32; 2],
}

impl Default for ColumnBounds {
    fn default() -> Self {
        Self { upper_bounds: [[NO_SPLIT; QUANTILE_BIN_COUNT]; 2], max_upper_bounds: [NO_SPLIT; 2] }
    }
}

struct BoundedColumn<'a> {
    column: u32,
    upper_bound: f32,
    histogram: Histogram<'a>,
    bounds: &'a ColumnBounds,
}

/// Bounds on the best gain of one scan.
struct GainInterval {
    lower: f32,
    upper: f32,
}

/// Whether this finder applies to a tree with these `params` and this `root`.
pub(crate) fn is_applicable(params: &TreeParams, root: &NodeSamples) -> bool {
    // The bounds enforce `min_leaf` on weights, which is correct if those are counts or if `min_leaf` is 1.
    params.criterion == Criterion::Gini && root.segments.len() == 2 && (root.is_unweighted() || params.min_leaf == 1)
}

/// Offers to `tracker` the best thresholds of up to [`BATCH_SIZE`] `columns` that have quantile bins.
pub(crate) fn search_columns(
    node: &NodeContext,
    columns: &[u32],
    tracker: &mut BestSplitTracker,
    scratch: &mut BinnedBoundsScratch,
    sort_scratch: &mut SortScratch,
    scan_scratch: &mut ScanScratch,
) {
    let BinnedBoundsScratch { histograms, bounds, positions } = scratch;
    let get_source = |column: u32| HistogramSource {
        offset: node.get_column(column).quantile_bin_offset.unwrap_or_default(),
        bin_count: QUANTILE_BIN_COUNT,
    };
    let histograms = columns
        .chunks(COLUMNS_PER_PASS)
        .zip(histograms)
        .flat_map(|(columns, buffer)| node.binned_rows.fill_histograms(node.samples, columns, get_source, buffer));
    let mut candidates = Vec::with_capacity(columns.len());
    for ((histogram, bounds), &column) in histograms.zip(reserve_scratch(bounds, columns.len())).zip(columns) {
        bounds.max_upper_bounds = [NO_SPLIT; 2];
        for start_bin in 0..1 + usize::from(histogram.has_rows(0)) {
            let upper_bounds = &mut bounds.upper_bounds[start_bin];
            let interval = vectorised!(simd => compute_bounds(simd, node, histogram, start_bin, upper_bounds));
            tracker.raise_gain_cutoff(node.compute_gain_cutoff(interval.lower.into()));
            bounds.max_upper_bounds[start_bin] = interval.upper;
        }
        let upper_bound = bounds.max_upper_bounds[0].max(bounds.max_upper_bounds[1]);
        candidates.push(BoundedColumn { column, upper_bound, histogram, bounds });
    }
    candidates.retain(|candidate| candidate.upper_bound > tracker.gain_cutoff());
    candidates.sort_unstable_by(|left, right| right.upper_bound.total_cmp(&left.upper_bound));
    for candidate in candidates {
        candidate.scan_windows(node, tracker, positions, sort_scratch, scan_scratch);
    }
}

impl BoundedColumn<'_> {
    /// Sorts and scans the smallest window of bins that covers every bin whose upper bound exceeds the cutoff.
    #[inline]
    fn scan_windows(
        self,
        node: &NodeContext,
        tracker: &mut BestSplitTracker,
        positions: &mut Vec<u32>,
        SortScratch { entries, spare }: &mut SortScratch,
        scan_scratch: &mut ScanScratch,
    ) {
        let Self { column, histogram, bounds, .. } = self;
        let gain_cutoff = tracker.gain_cutoff();
        let mut search = ThresholdSearch::for_windows(node, tracker);
        for start_bin in 0..2 {
            if !(bounds.max_upper_bounds[start_bin] > gain_cutoff && tracker.can_improve(column)) {
                continue;
            }
            let exceeds_cutoff = |&bin: &usize| bounds.upper_bounds[start_bin][bin] > gain_cutoff;
            let Some(first_bin) = (start_bin..IMPLICIT_BIN).find(exceeds_cutoff) else { continue };
            let last_bin = (first_bin..IMPLICIT_BIN).rfind(exceeds_cutoff).unwrap_or(first_bin);
            // The next non-empty bin holds the value on the other side of the last threshold.
            let next_bin = (last_bin + 1..QUANTILE_BIN_COUNT).find(|&bin| histogram.has_rows(bin));
            let ranked = node.get_column(column);
            let next_rank = (next_bin == Some(IMPLICIT_BIN)).then_some(ranked.implicit_rank);
            let last_selected_bin = next_bin.filter(|_| next_rank.is_none()).unwrap_or(last_bin);

            let bins = node.binned_rows.get_column(ranked.quantile_bin_offset.unwrap_or_default());
            let positions = reserve_scratch(positions, node.row_count());
            let len =
                select_positions(node.binned_rows.rows(), bins, first_bin as u8, last_selected_bin as u8, positions);
            for (entry, &position) in reserve_scratch(entries, len + LANES).iter_mut().zip(&positions[..len]) {
                let row = node.quantized_rows[position as usize];
                *entry = pack_entry(ranked.row_ranks[row.index()], pack_payload(position as usize, row.count()));
            }
            sort_by_rank(entries, spare, len);
            let quantized_weights = [0, 1].map(|local_class| {
                histogram.weights[local_class * histogram.stride..][start_bin..first_bin].iter().sum::<u32>() as i32
            });
            let exact_weights = if node.samples.is_unweighted() {
                quantized_weights.map(i64::from)
            } else {
                sum_exact_weights(node, bins, start_bin..first_bin)
            };
            search.is_missing_high = histogram.has_rows(0).then_some(start_bin == 0);
            let offset = WindowOffset { quantized_weights, exact_weights };
            search.scan_window(SortedRun { padded_entries: entries, len }, offset, next_rank, scan_scratch);
        }
        search.report_best(column, tracker);
    }
}

/// The fixed-point weight of each class in the bins of `bin_range`.
fn sum_exact_weights(node: &NodeContext, bins: BinColumn, bin_range: Range<usize>) -> [i64; 2] {
    let is_in_range = |row: CountedRow| usize::from(bins.get_bin(row)).wrapping_sub(bin_range.start) < bin_range.len();
    let mut sums = node.samples.iter_class_ranges().map(|positions| {
        let rows = node.binned_rows.rows()[positions.clone()].iter().zip(&node.samples.weights[positions]);
        rows.map(|(&row, weight)| weight * i64::from(is_in_range(row))).sum()
    });
    [sums.next().unwrap_or_default(), sums.next().unwrap_or_default()]
}

/// Writes to `positions` those of the `rows` whose bin is in `first_bin..=last_bin`, and returns their number.
#[inline(never)]
fn select_positions(rows: &[CountedRow], bins: BinColumn, first_bin: u8, last_bin: u8, positions: &mut [u32]) -> usize {
    assert!(rows.len() <= positions.len());
    let max_distance = last_bin - first_bin;
    let mut output = positions.as_mut_ptr();
    for (&row, position) in rows.iter().zip(0..) {
        // SAFETY: `output` has advanced by at most 1 for each earlier row, and `rows.len() <= positions.len()`.
        unsafe {
            *output = position;
            output = output.add(usize::from(bins.get_bin(row).wrapping_sub(first_bin) <= max_distance));
        }
    }
    (output.addr() - positions.as_ptr().addr()) / size_of::<u32>()
}

/// Writes the upper bound of each bin for the scan from `start_bin`, which is 0 or 1. The lower bound of the result is
/// the best gain of an allowed threshold between bins.
#[inline(always)]
fn compute_bounds<S: Simd>(
    simd: S,
    node: &NodeContext,
    histogram: Histogram,
    start_bin: usize,
    upper_bounds: &mut [f32; QUANTILE_BIN_COUNT],
) -> GainInterval {
    let class_totals = [node.class_totals[0], node.class_totals[1]];
    let total = node.quantized_total;
    let min_leaf = node.build.params.min_leaf as i32;
    // A scan from bin 1 starts with the negated weights of bin 0, which cancels that bin.
    let mut carries = [0, 1]
        .map(|local_class| [-(start_bin as i32) * histogram.weights[local_class * histogram.stride] as i32; LANES]);
    let no_split = f32x8::splat(simd, NO_SPLIT);
    let gain_factor = 2.0 / total as f32;
    let mut max_boundary_gains = no_split;
    let mut max_upper_bounds = no_split;
    for (block_index, output) in upper_bounds.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        // `a` and `b` are the two classes. Each is taken with and without its weight in the bin.
        let weights_a = histogram.load_weights(simd, block_index * LANES, 0);
        let weights_b = histogram.load_weights(simd, block_index * LANES, 1);
        let prefix_a = compute_prefix_sums(weights_a, &mut carries[0]);
        let prefix_b = compute_prefix_sums(weights_b, &mut carries[1]);
        let with_a = ClassSides::new(prefix_a, class_totals[0]);
        let with_b = ClassSides::new(prefix_b, class_totals[1]);
        let without_a = ClassSides::new(prefix_a - weights_a, class_totals[0]);
        let without_b = ClassSides::new(prefix_b - weights_b, class_totals[1]);
        let boundary_gains = with_a.compute_gain(with_b);
        let corner_gains = boundary_gains
            .max(with_a.compute_gain(without_b))
            .max(without_a.compute_gain(with_b))
            .max(without_a.compute_gain(without_b));
        let prefix_totals = prefix_a + prefix_b;
        let bounds = (weights_a + weights_b).min(prefix_totals).simd_gt(0).select(corner_gains * gain_factor, no_split);
        bounds.store_slice(output);
        max_upper_bounds = max_upper_bounds.max(bounds);
        let violates_min_leaf = prefix_totals.simd_lt(min_leaf) | prefix_totals.simd_gt(total - min_leaf);
        max_boundary_gains = max_boundary_gains.max(violates_min_leaf.select(no_split, boundary_gains));
    }
    GainInterval { lower: max_boundary_gains.reduce_max() * gain_factor, upper: max_upper_bounds.reduce_max() }
}

/// The weight of one class on the two sides of eight thresholds.
#[derive(Clone, Copy)]
struct ClassSides<S: Simd> {
    left: f32x8<S>,
    right: f32x8<S>,
}

impl<S: Simd> ClassSides<S> {
    #[inline(always)]
    fn new(prefix_weights: i32x8<S>, class_total: i32) -> Self {
        Self { left: prefix_weights.to_float(), right: (-prefix_weights + class_total).to_float() }
    }

    /// The Gini gain with the `other` class, multiplied by half the node's weight. It is 0 if a side is empty.
    #[inline(always)]
    fn compute_gain(self, other: Self) -> f32x8<S> {
        let difference = self.left.mul_sub(other.right, self.right * other.left);
        difference * difference / ((self.left + other.left) * (self.right + other.right)).max(1.0)
    }
}
