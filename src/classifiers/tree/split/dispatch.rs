//! Passes each column of a node to the fastest applicable split finder, on the current thread.

use super::approximate_gain::ScanScratch;
use super::best_split::BestSplitTracker;
use super::binned_bounds::{self, BinnedBoundsScratch};
use super::categorical::ContingencyTable;
use super::histogram::{COLUMNS_PER_PASS, HistogramSource};
use super::node_context::NodeContext;
use super::random_subset::RandomSubsetFinder;
use super::random_threshold::{self, RandomThresholdScratch};
use super::small_node_simd::{self, SmallNodeScratch};
use super::threshold_scan::{search_histogram, search_run};
use crate::classifiers::tree::params::{CategoricalSplit, Splitter};
use crate::classifiers::tree::partition::sorted_lists::SortedLists;
use crate::classifiers::tree::sort::packed_entry::{LANES, has_distinct_ranks};
use crate::classifiers::tree::sort::radix_sort::SortScratch;

/// The buffers of all split finders.
#[derive(Default)]
pub(crate) struct SplitScratch {
    pub sort: SortScratch,
    scan: ScanScratch,
    small_node: SmallNodeScratch,
    binned_bounds: BinnedBoundsScratch,
    contingency_table: ContingencyTable,
    histograms: Vec<u32>,
    random_threshold: RandomThresholdScratch,
    random_subset: RandomSubsetFinder,
}

impl SplitScratch {
    /// The length of the longest run that it can scan without allocating.
    pub(crate) fn entry_capacity(&self) -> usize {
        self.scan.step_capacity().max(self.random_threshold.entry_capacity())
    }
}

/// Searches every run of `lists`.
#[inline]
pub(crate) fn search_sorted_lists(
    node: &NodeContext,
    lists: &SortedLists,
    tracker: &mut BestSplitTracker,
    scratch: &mut SplitScratch,
) {
    for (column, run) in lists.iter_runs() {
        if tracker.can_improve(column) {
            search_run(node, column, run, tracker, &mut scratch.scan, &mut scratch.sort.spare);
        }
    }
}

/// Searches `columns` and returns `true` if they are a single batch of the small-node finder, which is the common case
/// in a random forest. Otherwise it does nothing.
#[inline]
pub(crate) fn try_search_single_batch(
    node: &NodeContext,
    columns: &[u32],
    tracker: &mut BestSplitTracker,
    scratch: &mut SplitScratch,
) -> bool {
    let matrix = node.small_node_matrix.filter(|_| columns.len() <= LANES && !node.build.plan.has_unordered_columns);
    if let Some(matrix) = matrix {
        small_node_simd::search_columns(node, matrix, columns, tracker, &mut scratch.small_node);
    }
    matrix.is_some()
}

/// The number of columns of `node` that one pass over its rows searches.
#[inline]
pub(crate) fn get_batch_size(node: &NodeContext) -> usize {
    if node.small_node_matrix.is_some() { LANES } else { COLUMNS_PER_PASS }
}

/// Searches `columns`. `lists` must hold the runs of those that are presorted and not constant.
#[inline]
pub(crate) fn search_columns(
    node: &NodeContext,
    lists: &[SortedLists],
    columns: &[u32],
    tracker: &mut BestSplitTracker,
    scratch: &mut SplitScratch,
) {
    if node.build.index.density < 1.0 {
        // Reading the first row of every sparse column now overlaps their cache misses.
        let first_rows = columns.iter().filter_map(|&column| node.get_column(column).iter_sorted().next());
        std::hint::black_box(first_rows.fold(0, |bits, first| bits | first.rank));
    }
    match node.build.splitter {
        Splitter::Best => search_all_splits(node, lists, columns, tracker, scratch),
        Splitter::Random => search_random_splits(node, columns, tracker, scratch),
    }
}

/// Evaluates one random split of each of `columns`. A multiway split has no random alternative.
fn search_random_splits(
    node: &NodeContext,
    columns: &[u32],
    tracker: &mut BestSplitTracker,
    scratch: &mut SplitScratch,
) {
    let mut batch = ColumnBatch::<{ random_threshold::BATCH_SIZE }>::new();
    for &column in columns {
        if node.build.index.has_categorical_columns && node.build.data.columns()[column as usize].levels.is_some() {
            if node.build.params.split == CategoricalSplit::Multiway {
                scratch.contingency_table.fill_from_rows(node, column, &mut scratch.sort);
                scratch.contingency_table.offer_best_split(node, column, tracker);
            } else {
                scratch.random_subset.search_column(node, column, tracker, &mut scratch.sort);
            }
        } else if node.get_column(column).row_ranks.is_empty() {
            let run = node.sort_column(column, &mut scratch.sort.entries, &mut scratch.sort.spare);
            if has_distinct_ranks(run.as_slice(), node.row_count()) {
                random_threshold::search_run(node, column, run.as_slice(), tracker, &mut scratch.random_threshold);
            }
        } else if let Some(batch) = batch.push_column(column) {
            random_threshold::search_batch(node, batch, tracker, &mut scratch.random_threshold);
        }
    }
    if let Some(batch) = batch.take_columns() {
        random_threshold::search_batch(node, batch, tracker, &mut scratch.random_threshold);
    }
}

fn search_all_splits(
    node: &NodeContext,
    lists: &[SortedLists],
    columns: &[u32],
    tracker: &mut BestSplitTracker,
    scratch: &mut SplitScratch,
) {
    let plan = &node.build.plan;
    let mut small_node_batch = ColumnBatch::<LANES>::new();
    let mut histogram_batch = ColumnBatch::<COLUMNS_PER_PASS>::new();
    let mut bounds_batch = ColumnBatch::<{ binned_bounds::BATCH_SIZE }>::new();
    let search_by_bounds = |batch: &[u32], tracker: &mut BestSplitTracker, scratch: &mut SplitScratch| {
        let SplitScratch { binned_bounds: bounds_scratch, sort, scan, .. } = scratch;
        binned_bounds::search_columns(node, batch, tracker, bounds_scratch, sort, scan);
    };
    for &column in columns {
        if !tracker.can_improve(column) {
            continue;
        }
        if let Some(matrix) = node.small_node_matrix.filter(|_| !node.get_column(column).is_unordered) {
            if let Some(batch) = small_node_batch.push_column(column) {
                small_node_simd::search_columns(node, matrix, batch, tracker, &mut scratch.small_node);
            }
        } else if plan.is_presorted[column as usize] {
            if let Some(run) = lists.iter().find_map(|lists| lists.find_run(column)) {
                search_run(node, column, run, tracker, &mut scratch.scan, &mut scratch.sort.spare);
            }
        } else if prefers_histogram(node, column) {
            if let Some(batch) = histogram_batch.push_column(column) {
                search_by_histograms(node, batch, tracker, scratch);
            }
        } else if node.row_count() >= binned_bounds::MIN_ROW_COUNT && plan.uses_quantile_bins(node.get_column(column)) {
            if let Some(batch) = bounds_batch.push_column(column) {
                search_by_bounds(batch, tracker, scratch);
            }
        } else if node.get_column(column).is_unordered {
            scratch.contingency_table.fill_from_rows(node, column, &mut scratch.sort);
            scratch.contingency_table.offer_best_split(node, column, tracker);
        } else {
            let run = node.sort_column(column, &mut scratch.sort.entries, &mut scratch.sort.spare);
            if has_distinct_ranks(run.as_slice(), node.row_count()) {
                search_run(node, column, run, tracker, &mut scratch.scan, &mut scratch.sort.spare);
            } else {
                tracker.mark_exhausted(node, column);
            }
        }
    }
    if let Some((matrix, batch)) = node.small_node_matrix.zip(small_node_batch.take_columns()) {
        small_node_simd::search_columns(node, matrix, batch, tracker, &mut scratch.small_node);
    }
    if let Some(batch) = histogram_batch.take_columns() {
        search_by_histograms(node, batch, tracker, scratch);
    }
    if let Some(batch) = bounds_batch.take_columns() {
        search_by_bounds(batch, tracker, scratch);
    }
}

/// Whether a histogram of the ranks of `column` suffices for an exact search, and is faster than a sorted run.
#[inline]
fn prefers_histogram(node: &NodeContext, column: u32) -> bool {
    let ranked = node.get_column(column);
    let class_count = node.class_count();
    // A histogram of weighted rows has neither the counts that `min_leaf` needs nor exact class weights.
    ranked.rank_bin_offset.is_some()
        && (node.samples.is_unweighted() || (node.build.params.min_leaf == 1 && !ranked.is_unordered))
        && class_count <= 256
        && (ranked.distinct_count() * class_count) as f32
            <= (1.0 + 14.0 * ranked.stored_fraction) * node.row_count() as f32 + 64.0
        && (ranked.is_unordered || !node.prefers_filtering(ranked, 0.4))
}

/// Searches up to [`COLUMNS_PER_PASS`] `columns` through histograms with one bin per rank.
fn search_by_histograms(
    node: &NodeContext,
    columns: &[u32],
    tracker: &mut BestSplitTracker,
    scratch: &mut SplitScratch,
) {
    let get_source = |column: u32| {
        let ranked = node.get_column(column);
        HistogramSource { offset: ranked.rank_bin_offset.unwrap_or_default(), bin_count: ranked.values.len() }
    };
    let histograms = node.binned_rows.fill_histograms(node.samples, columns, get_source, &mut scratch.histograms);
    for (&column, histogram) in columns.iter().zip(histograms) {
        if !tracker.can_improve(column) {
            continue;
        }
        if node.get_column(column).is_unordered {
            scratch.contingency_table.fill_from_histogram(histogram);
            scratch.contingency_table.offer_best_split(node, column, tracker);
        } else {
            search_histogram(node, column, histogram, tracker, &mut scratch.scan);
        }
    }
}

/// Columns that are collected to be searched together.
struct ColumnBatch<const CAPACITY: usize> {
    columns: [u32; CAPACITY],
    len: usize,
}

impl<const CAPACITY: usize> ColumnBatch<CAPACITY> {
    fn new() -> Self {
        Self { columns: [0; CAPACITY], len: 0 }
    }

    /// Adds `column`. If that fills the batch, it empties the batch and returns its columns.
    #[inline]
    fn push_column(&mut self, column: u32) -> Option<&[u32]> {
        self.columns[self.len] = column;
        self.len += 1;
        if self.len == CAPACITY { self.take_columns() } else { None }
    }

    /// Empties the batch, and returns its columns if it had any.
    #[inline]
    fn take_columns(&mut self) -> Option<&[u32]> {
        Some(&self.columns[..std::mem::take(&mut self.len)]).filter(|columns| !columns.is_empty())
    }
}
