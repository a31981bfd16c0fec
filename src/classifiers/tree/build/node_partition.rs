//! The data of a node that is yet to be split, and its partition into two sides, 0 and 1.
//!
//! The smaller side is *moved* to other buffers, and the other side is *kept* in place.

use crate::classifiers::tree::index::counted_row::CountedRow;
use crate::classifiers::tree::index::rank_matrix::RankMatrixView;
use crate::classifiers::tree::partition::node_samples::NodeSamples;
use crate::classifiers::tree::partition::sorted_lists::{RowPartitioner, SortedLists};
use crate::classifiers::tree::split::best_split::{ThresholdSplit, ValueSplit};
use crate::classifiers::tree::split::build_context::{BuildContext, MIN_VALUES_PER_TASK};
use crate::data::dataset::Features;
use crate::learn::context::FitResult;

#[derive(Default)]
pub(crate) struct NodeData {
    pub samples: NodeSamples,
    /// The presorted columns. Like `unsorted_columns`, they are not maintained in small nodes or in leaves.
    pub lists: Vec<SortedLists>,
    /// The other columns that may still have an allowed split; empty if columns are sampled.
    pub unsorted_columns: Vec<u32>,
}

#[derive(Default)]
pub(crate) struct PartitionScratch {
    /// The side at each position, for [`SideRule::Precomputed`].
    pub sides: Vec<u32>,
    partitioner: RowPartitioner,
}

/// How a row's side is determined. All rules but the last require unweighted rows.
pub(crate) enum SideRule {
    /// By a threshold on a column that has `row_ranks`. Side 1 is the high side.
    Threshold { column: u32, split: ThresholdSplit },
    /// The same for a threshold that is given as a value.
    Value { column: u32, split: ValueSplit },
    /// By a subset of a column that has fewer than 64 categories and is in the bin matrix.
    Subset {
        column: u32,
        /// A bit for each rank on the lighter side.
        lighter_ranks: u64,
        is_second_lighter: bool,
    },
    /// By [`PartitionScratch::sides`].
    Precomputed,
}

/// A range of ranks that may wrap around `u32::MAX`, so that one comparison tests either side of a threshold together
/// with the missing rank, 0.
#[derive(Clone, Copy)]
pub(crate) struct RankRange {
    start: u32,
    len: u32,
}

impl RankRange {
    /// The high or the low side of `split`.
    pub(crate) fn from_split(split: ThresholdSplit, is_high_side: bool) -> Self {
        let high_start = u32::from(!split.is_missing_high);
        let low_start = split.rank_above + 1;
        if is_high_side {
            Self { start: high_start, len: low_start.wrapping_sub(high_start) }
        } else {
            Self { start: low_start, len: high_start.wrapping_sub(low_start) }
        }
    }

    /// The same range for keys that have `tag_bits` bits below their rank.
    fn to_key_range(self, tag_bits: u32) -> Self {
        Self { start: self.start << tag_bits, len: self.len << tag_bits }
    }

    #[inline]
    pub(crate) fn contains(self, rank: u32) -> bool {
        rank.wrapping_sub(self.start) < self.len
    }
}

impl NodeData {
    /// The size of its buffers, in entries.
    pub(crate) fn entry_capacity(&self) -> usize {
        self.samples.row_capacity() + self.lists.iter().map(SortedLists::entry_capacity).sum::<usize>()
    }

    /// Moves the smaller side to `moved`, and returns whether that is side 1. The sides are nodes at `depth`.
    pub(crate) fn partition_node(
        &mut self,
        build: &BuildContext,
        rule: SideRule,
        depth: usize,
        moved: &mut Self,
        scratch: &mut PartitionScratch,
    ) -> FitResult<bool> {
        let Self { samples, lists, unsorted_columns } = self;
        let is_small_node = build.get_small_node_matrix(samples).is_some();
        let records_moves = !lists.is_empty() && !is_small_node;
        let is_second_moved = partition_samples(build, rule, samples, &mut moved.samples, scratch, records_moves);
        if is_small_node {
            return Ok(is_second_moved);
        }
        let mut needs_lists = false;
        for side in [&*samples, &moved.samples].into_iter().filter(|side| build.is_splittable(side, depth)) {
            match build.get_small_node_matrix(side) {
                Some(matrix) => matrix.prefetch_rows(side.as_slice()),
                None => needs_lists = true,
            }
        }
        if needs_lists {
            moved.unsorted_columns.clone_from(unsorted_columns);
            moved.lists.resize_with(lists.len(), SortedLists::default);
            partition_lists(build, lists, &scratch.partitioner, &mut moved.lists)?;
        }
        Ok(is_second_moved)
    }
}

/// Moves the smaller side of `samples` to `moved`, and returns whether that is side 1. Ranks are read from the matrix
/// that the split search has just read, which is in the cache.
#[inline(always)]
fn partition_samples(
    build: &BuildContext,
    rule: SideRule,
    samples: &mut NodeSamples,
    moved: &mut NodeSamples,
    PartitionScratch { sides, partitioner }: &mut PartitionScratch,
    records_moves: bool,
) -> bool {
    let small_node_matrix = build.get_small_node_matrix(samples);
    let bin_matrix = &build.index.bin_matrix;
    match rule {
        SideRule::Threshold { column, split } => {
            let ranked = build.get_column(column);
            let is_high_moved = 2 * split.high_weight < samples.total_weight;
            let moved_ranks = RankRange::from_split(split, is_high_moved);
            // An unweighted row has a weight of at least 1.
            let moved_weight = split.high_weight.min(samples.total_weight - split.high_weight);
            let max_moved_count = samples.row_count().min(moved_weight as usize);
            if let Some(matrix) = small_node_matrix {
                let RankMatrixView { keys, width } = matrix.as_view();
                let keys = &keys[column as usize..];
                let moved_keys = moved_ranks.to_key_range(matrix.tag_bits);
                let is_moved = move |_, row: CountedRow| moved_keys.contains(keys[row.index() * width]);
                samples.partition_rows(is_moved, max_moved_count, moved, partitioner, false);
            } else if let Some(offset) = ranked.rank_bin_offset.filter(|_| !build.plan.is_presorted[column as usize]) {
                let bins = bin_matrix.get_column(offset);
                let is_moved = move |_, row| moved_ranks.contains(bins.get_bin(row).into());
                samples.partition_rows(is_moved, max_moved_count, moved, partitioner, records_moves);
            } else if let Some(offset) =
                ranked.quantile_bin_offset.filter(|_| build.plan.uses_binned_bounds && bin_matrix.exceeds_cache())
            {
                let bins = bin_matrix.get_column(offset);
                let row_ranks = &ranked.row_ranks[..];
                // Only the rows of the bin that contains the threshold need their ranks.
                let threshold_bin = ranked.find_quantile_bin(split.rank_above);
                let moved_bins =
                    RankRange::from_split(ThresholdSplit { rank_above: threshold_bin, ..split }, is_high_moved);
                let is_moved = move |_, row: CountedRow| match u32::from(bins.get_bin(row)) {
                    bin if bin != threshold_bin => moved_bins.contains(bin),
                    _ => moved_ranks.contains(row_ranks[row.index()]),
                };
                samples.partition_rows(is_moved, max_moved_count, moved, partitioner, records_moves);
            } else {
                let row_ranks = &ranked.row_ranks[..];
                let is_moved = move |_, row: CountedRow| moved_ranks.contains(row_ranks[row.index()]);
                samples.partition_rows(is_moved, max_moved_count, moved, partitioner, records_moves);
            }
            is_high_moved
        }
        SideRule::Value { column, split } => {
            let is_high_moved = 2 * split.high_weight < samples.total_weight;
            let moved_weight = split.high_weight.min(samples.total_weight - split.high_weight);
            let max_moved_count = samples.row_count().min(moved_weight as usize);
            if let Features::Dense(columns) = build.data.features() {
                let values = &columns[column as usize][..];
                let is_moved = move |_, row: CountedRow| split.is_high(values[row.index()]) == is_high_moved;
                samples.partition_rows(is_moved, max_moved_count, moved, partitioner, false);
            } else {
                let ranked = build.get_column(column);
                let get_value = move |row: CountedRow| ranked.values[ranked.row_ranks[row.index()] as usize];
                let is_moved = move |_, row| split.is_high(get_value(row)) == is_high_moved;
                samples.partition_rows(is_moved, max_moved_count, moved, partitioner, false);
            }
            is_high_moved
        }
        SideRule::Subset { column, lighter_ranks, is_second_lighter } => {
            let max_moved_count = samples.row_count().min(samples.total_count / 2);
            let is_lighter = move |rank: u32| lighter_ranks.wrapping_shr(rank) & 1 == 1;
            if let Some(matrix) = small_node_matrix {
                let RankMatrixView { keys, width } = matrix.as_view();
                let keys = &keys[column as usize..];
                let tag_bits = matrix.tag_bits;
                let is_moved = move |_, row: CountedRow| is_lighter(keys[row.index() * width] >> tag_bits);
                samples.partition_rows(is_moved, max_moved_count, moved, partitioner, false);
            } else {
                let bins = bin_matrix.get_column(build.get_column(column).rank_bin_offset.unwrap_or_default());
                let is_moved = move |_, row| is_lighter(bins.get_bin(row).into());
                samples.partition_rows(is_moved, max_moved_count, moved, partitioner, records_moves);
            }
            is_second_lighter
        }
        SideRule::Precomputed => {
            let sides = &sides[..];
            let second_count = sides.iter().sum::<u32>() as usize;
            let moved_side = u32::from(2 * second_count < sides.len());
            let moved_count = second_count.min(sides.len() - second_count);
            let is_moved = move |position: usize, _| sides[position] == moved_side;
            samples.partition_rows(is_moved, moved_count, moved, partitioner, records_moves);
            moved_side == 1
        }
    }
}

fn partition_lists(
    build: &BuildContext,
    lists: &mut [SortedLists],
    partitioner: &RowPartitioner,
    moved_lists: &mut [SortedLists],
) -> FitResult<()> {
    let is_parallel =
        lists.len() > 1 && lists.iter().map(SortedLists::entry_count).sum::<usize>() >= 2 * MIN_VALUES_PER_TASK;
    let pairs = lists.iter_mut().zip(moved_lists);
    if is_parallel {
        build.fit_context.map(pairs.collect::<Vec<_>>(), |(kept, moved)| {
            kept.partition_runs(partitioner, moved);
            Ok(())
        })?;
    } else {
        for (kept, moved) in pairs {
            kept.partition_runs(partitioner, moved);
        }
    }
    Ok(())
}
