//! The best threshold of an ordered column, from its sorted run or from its histogram.
//!
//! A scan approximates the gain of every threshold, and then evaluates exactly the few that may be the best. Missing
//! values have the first rank, so a scan that includes them tries them on one side, and a scan that skips them tries
//! them on the other.

use super::approximate_gain::{
    ScanBounds, ScanMethod, ScanScratch, UNSCORED, score_histogram, score_run, shortlist_thresholds,
};
use super::best_split::{BestSplitTracker, CandidateRule, CandidateSplit, NO_SPLIT, SplitGain, ThresholdSplit};
use super::histogram::Histogram;
use super::node_context::NodeContext;
use crate::classifiers::tree::index::ranked_column::MISSING_RANK;
use crate::classifiers::tree::scratch_buffer::reserve_scratch;
use crate::classifiers::tree::sort::packed_entry::{LANES, PackedEntry, SortedRun, unpack_position, unpack_rank};
use std::ops::Range;

/// The weight of each of two classes that precedes a scanned window of a column.
#[derive(Clone, Copy, Default)]
pub(crate) struct WindowOffset {
    pub quantized_weights: [i32; 2],
    pub exact_weights: [i64; 2],
}

/// A threshold before the side of missing values is decided. The fields are those of [`ThresholdSplit`].
#[derive(Clone, Copy)]
pub(crate) struct Boundary {
    pub rank_above: u32,
    pub rank_below: u32,
    pub high_weight: i64,
}

/// The state of the search of one column, across its scans.
pub(crate) struct ThresholdSearch<'a> {
    node: &'a NodeContext<'a>,
    /// The approximate gain at or below which a threshold can beat neither other columns nor `best`.
    gain_cutoff: f32,
    best: Option<(ThresholdSplit, SplitGain)>,
    has_allowed_threshold: bool,
    window_offset: WindowOffset,
    /// The side on which the current scan has the missing values; `None` if the node has none.
    pub is_missing_high: Option<bool>,
}

impl<'a> ThresholdSearch<'a> {
    #[inline]
    pub(crate) fn new(node: &'a NodeContext<'a>, tracker: &BestSplitTracker) -> Self {
        Self {
            node,
            gain_cutoff: tracker.gain_cutoff(),
            best: None,
            has_allowed_threshold: false,
            window_offset: WindowOffset::default(),
            is_missing_high: None,
        }
    }

    /// A search that scans only windows of the column. Allowed thresholds may lie outside them, so it never marks the
    /// column as exhausted.
    pub(crate) fn for_windows(node: &'a NodeContext<'a>, tracker: &BestSplitTracker) -> Self {
        Self { has_allowed_threshold: true, ..Self::new(node, tracker) }
    }

    /// Records a scan whose best score is `max_gain`, and returns whether any of its thresholds can be the best.
    #[inline]
    fn record_scan(&mut self, max_gain: f32) -> bool {
        self.has_allowed_threshold |= max_gain > NO_SPLIT;
        max_gain > self.gain_cutoff
    }

    /// Evaluates exactly those thresholds of the last scan that can be the best.
    ///
    /// `add_weights` adds a range of steps to the exact class weights; with `None`, the scan's own prefix sums are
    /// exact. `get_boundary(step, prefix_weight)` describes the threshold after `step`, unless another scan covers it.
    #[inline]
    fn evaluate_shortlist(
        &mut self,
        max_gain: f32,
        step_count: usize,
        scratch: &mut ScanScratch,
        add_weights: Option<impl Fn(Range<usize>, &mut [i64])>,
        get_boundary: impl Fn(usize, i64) -> Option<Boundary>,
    ) {
        if max_gain != UNSCORED {
            self.gain_cutoff = self.gain_cutoff.max(self.node.compute_gain_cutoff(max_gain.into()));
        }
        shortlist_thresholds(step_count, self.gain_cutoff, scratch);
        let prefix_weights = reserve_scratch(&mut scratch.prefix_weights, self.node.class_count());
        if add_weights.is_some() {
            prefix_weights.fill(0);
            prefix_weights[..2].copy_from_slice(&self.window_offset.exact_weights);
        }
        let mut next_step = 0;
        for &step in &scratch.shortlist {
            if let Some(add_weights) = &add_weights {
                add_weights(std::mem::replace(&mut next_step, step + 1)..step + 1, prefix_weights);
            } else {
                let block_sums = &scratch.prefix_sums[step / LANES * prefix_weights.len()..];
                for (weight, sums) in prefix_weights.iter_mut().zip(block_sums) {
                    *weight = sums[step % LANES].into();
                }
            }
            if let Some(boundary) = get_boundary(step, prefix_weights.iter().sum()) {
                self.evaluate_threshold(boundary, prefix_weights);
            }
        }
    }

    /// Keeps `boundary`, one side of which has these `class_weights`, if it is the column's best so far.
    #[inline(never)]
    pub(crate) fn evaluate_threshold(&mut self, boundary: Boundary, class_weights: &[i64]) {
        let Boundary { rank_above, rank_below, high_weight } = boundary;
        let is_missing_high = self.is_missing_high.unwrap_or(2 * high_weight >= self.node.samples.total_weight);
        let split = ThresholdSplit { rank_above, rank_below, is_missing_high, high_weight };
        let gain = SplitGain::from_side(self.node, class_weights);
        // Ties go to the lowest threshold, and then to missing values on the high side.
        let to_order_key =
            |split: ThresholdSplit, gain: SplitGain| (gain.to_order_key(), split.rank_above, split.is_missing_high);
        if self
            .best
            .is_none_or(|(best_split, best_gain)| to_order_key(split, gain) > to_order_key(best_split, best_gain))
        {
            self.best = Some((split, gain));
        }
    }

    /// Scans the thresholds on one side of the implicit rank. `side` holds `missing_count` missing values, and then the
    /// entries from the column's high end, or else its low end, towards that rank. `next_rank` is the node's rank that
    /// follows the last entry.
    #[inline]
    fn scan_side(
        &mut self,
        side: SortedRun,
        missing_count: usize,
        is_high_side: bool,
        next_rank: Option<u32>,
        scratch: &mut ScanScratch,
    ) {
        let node = self.node;
        for includes_missing in [true, false] {
            let run = if includes_missing { side } else { side.skip_entries(missing_count) };
            if run.len == 0 || (includes_missing && missing_count == 0) {
                continue;
            }
            if missing_count > 0 {
                self.is_missing_high = Some(includes_missing == is_high_side);
            }
            let initial_weights = self.window_offset.quantized_weights;
            let max_gain =
                score_run(node, run, ScanBounds { initial_weights, ..compute_run_bounds(node, run) }, scratch);
            if !self.record_scan(max_gain) {
                continue;
            }
            let entries = run.as_slice();
            let get_boundary = |step: usize, prefix_weight: i64| {
                let rank = unpack_rank(entries[step]);
                let other_rank = entries.get(step + 1).map(|&next| unpack_rank(next)).or(next_rank)?;
                (is_high_side || rank != MISSING_RANK).then_some(Boundary {
                    rank_above: rank.min(other_rank),
                    rank_below: rank.max(other_rank),
                    high_weight: if is_high_side { prefix_weight } else { node.samples.total_weight - prefix_weight },
                })
            };
            let add_weights = |steps: Range<usize>, class_weights: &mut [i64]| {
                for &entry in &entries[steps] {
                    let position = unpack_position(entry);
                    class_weights[node.local_class_at(position)] += node.samples.weight_at(position);
                }
            };
            let has_exact_sums = node.samples.is_unweighted() && ScanMethod::for_run(node, run) == ScanMethod::Simd;
            self.evaluate_shortlist(max_gain, run.len, scratch, (!has_exact_sums).then_some(add_weights), get_boundary);
        }
    }

    /// Scans `window`, a contiguous part of the column's run in a node of two classes. `next_rank` is the rank that
    /// follows the window, if a threshold may fall there.
    pub(crate) fn scan_window(
        &mut self,
        window: SortedRun,
        offset: WindowOffset,
        next_rank: Option<u32>,
        scratch: &mut ScanScratch,
    ) {
        self.window_offset = offset;
        self.scan_side(window, 0, true, next_rank, scratch);
    }

    /// Offers the best threshold of `column` to `tracker`.
    #[inline]
    pub(crate) fn report_best(self, column: u32, tracker: &mut BestSplitTracker) {
        if let Some((split, gain)) = self.best {
            tracker.offer_split(self.node, CandidateSplit { column, rule: CandidateRule::Threshold(split), gain });
        } else if !self.has_allowed_threshold {
            tracker.mark_exhausted(self.node, column);
        }
    }
}

/// The bounds that enforce `min_leaf` if weights are row counts, or if `min_leaf` is 1.
fn compute_count_bounds(node: &NodeContext) -> ScanBounds {
    let min_leaf = node.build.params.min_leaf as i32;
    ScanBounds {
        initial_weights: [0; 2],
        min_prefix_weight: min_leaf,
        max_prefix_weight: node.quantized_total - min_leaf,
    }
}

/// The bounds that enforce `min_leaf`, which counts rows and not weights, in a scan of `run`.
fn compute_run_bounds(node: &NodeContext, run: SortedRun) -> ScanBounds {
    let min_leaf = node.build.params.min_leaf;
    if node.samples.is_unweighted() || min_leaf == 1 {
        return compute_count_bounds(node);
    }
    let mut bounds = ScanBounds { initial_weights: [0; 2], min_prefix_weight: i32::MAX, max_prefix_weight: 0 };
    let mut prefix_count = 0;
    let mut prefix_weight = 0;
    for position in run.as_slice().iter().map(|&entry| unpack_position(entry)) {
        prefix_count += node.samples.as_slice()[position].count() as usize;
        prefix_weight += node.quantized_rows[position].count() as i32;
        if prefix_count >= min_leaf && prefix_count + min_leaf <= node.samples.total_count {
            bounds.min_prefix_weight = bounds.min_prefix_weight.min(prefix_weight);
            bounds.max_prefix_weight = prefix_weight;
        }
    }
    bounds
}

/// Offers the best threshold of `column` to `tracker`, given the column's sorted `run`.
///
/// The run omits the implicit rank, so the values above and below that rank are scanned separately, each from its end.
#[inline]
pub(crate) fn search_run(
    node: &NodeContext,
    column: u32,
    run: SortedRun,
    tracker: &mut BestSplitTracker,
    scratch: &mut ScanScratch,
    spare: &mut Vec<PackedEntry>,
) {
    let entries = run.as_slice();
    let implicit_rank = node.get_column(column).implicit_rank;
    let Some((&first, &last)) = entries.first().zip(entries.last()) else {
        return tracker.mark_exhausted(node, column);
    };
    let count_before = |rank: u32| entries.partition_point(|&entry| unpack_rank(entry) < rank);
    let missing_count = if unpack_rank(first) == MISSING_RANK { count_before(MISSING_RANK + 1) } else { 0 };
    let high_len = if unpack_rank(last) > implicit_rank { count_before(implicit_rank) } else { run.len };
    let (high, low) = entries.split_at(high_len);
    let present_implicit_rank = (run.len < node.samples.row_count()).then_some(implicit_rank);
    let mut search = ThresholdSearch::new(node, tracker);
    let next_rank = present_implicit_rank.or(low.first().map(|&entry| unpack_rank(entry)));
    search.scan_side(SortedRun { len: high.len(), ..run }, missing_count, true, next_rank, scratch);
    if !low.is_empty() {
        let len = missing_count + low.len();
        let reversed = reserve_scratch(spare, len + LANES);
        for (destination, &entry) in reversed.iter_mut().zip(high[..missing_count].iter().chain(low.iter().rev())) {
            *destination = entry;
        }
        let next_rank = present_implicit_rank.or(high[missing_count..].last().map(|&entry| unpack_rank(entry)));
        search.scan_side(SortedRun { padded_entries: reversed, len }, missing_count, false, next_rank, scratch);
    }
    search.report_best(column, tracker);
}

/// Offers the best threshold of `column` to `tracker`, given the `histogram` of the column's ranks.
#[inline]
pub(crate) fn search_histogram(
    node: &NodeContext,
    column: u32,
    histogram: Histogram,
    tracker: &mut BestSplitTracker,
    scratch: &mut ScanScratch,
) {
    let ranked = node.get_column(column);
    let has_missing = ranked.has_missing && histogram.has_rows(MISSING_RANK as usize);
    let mut search = ThresholdSearch::new(node, tracker);
    for first_rank in usize::from(!has_missing)..2 {
        // No threshold follows the last rank, so `distinct_count` steps suffice even with the missing rank.
        let steps =
            Histogram { weights: &histogram.weights[first_rank..], bin_count: ranked.distinct_count(), ..histogram };
        search.is_missing_high = has_missing.then_some(first_rank == 0);
        let max_gain = score_histogram(node, steps, compute_count_bounds(node), scratch);
        if !search.record_scan(max_gain) {
            continue;
        }
        let exact_histogram = (!node.samples.is_unweighted()).then(|| compute_exact_histogram(node, column));
        let add_weights = exact_histogram.map(|exact_histogram| {
            move |steps: Range<usize>, class_weights: &mut [i64]| {
                for (weight, bins) in class_weights.iter_mut().zip(exact_histogram.chunks_exact(ranked.values.len())) {
                    *weight += bins[first_rank..][steps.clone()].iter().sum::<i64>();
                }
            }
        });
        let get_boundary = |step: usize, high_weight: i64| {
            let rank_above = first_rank + step;
            let rank_below = (rank_above + 1..=ranked.distinct_count()).find(|&rank| histogram.has_rows(rank))?;
            Some(Boundary { rank_above: rank_above as u32, rank_below: rank_below as u32, high_weight })
        };
        search.evaluate_shortlist(max_gain, steps.bin_count, scratch, add_weights, get_boundary);
    }
    search.report_best(column, tracker);
}

/// The fixed-point weight of each local class at each rank of `column`, in class-major order.
fn compute_exact_histogram(node: &NodeContext, column: u32) -> Vec<i64> {
    let ranked = node.get_column(column);
    let mut histogram = vec![0; node.class_count() * ranked.values.len()];
    for (bins, positions) in histogram.chunks_exact_mut(ranked.values.len()).zip(node.samples.iter_class_ranges()) {
        for (row, weight) in node.quantized_rows[positions.clone()].iter().zip(&node.samples.weights[positions]) {
            bins[ranked.row_ranks[row.index()] as usize] += weight;
        }
    }
    histogram
}
