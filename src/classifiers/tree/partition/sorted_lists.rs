//! Presorted columns, as in SPRINT (Shafer, Agrawal and Mehta, 1996): a column is sorted once, at the root, and a
//! stable partition at each split keeps it sorted.
//!
//! [`RowPartitioner`] partitions a node's rows and records where each goes. [`SortedLists::partition_runs`] applies
//! that record to every column without bounds checks, which would cost a random forest a tenth of its time. The
//! private fields of the two types hold all the invariants on which that relies.

use crate::classifiers::tree::index::counted_row::CountedRow;
use crate::classifiers::tree::scratch_buffer::reserve_scratch;
use crate::classifiers::tree::sort::packed_entry::{
    LANES, PackedEntry, SortedRun, has_distinct_ranks, pack_payload, unpack_position,
};

/// The destination of one row at a split. A row is either *kept* in the parent's buffers or *moved* to new ones.
#[derive(Clone, Copy, Default)]
struct RowMove {
    /// The XOR of the row's old and new payloads.
    payload_xor: u32,
    /// 1 if the row is moved, and 0 if it is kept.
    is_moved: u32,
}

/// A stable, branch-free partition of a node's rows, one consecutive segment at a time.
///
/// Invariants: `moved_count <= row_count`. If `is_recorded`, then `moves[..row_count]` maps each position to one below
/// `moved_count` if it is moved, and to one below `row_count - moved_count` if it is kept.
#[derive(Default)]
pub(crate) struct RowPartitioner {
    moves: Vec<RowMove>,
    /// The number of rows partitioned since the last reset.
    row_count: usize,
    moved_count: usize,
    is_recorded: bool,
}

impl RowPartitioner {
    /// Starts a partition in which the moves of up to `record_capacity` rows can be recorded.
    #[inline]
    pub(crate) fn reset(&mut self, record_capacity: usize) {
        self.row_count = 0;
        self.moved_count = 0;
        self.is_recorded = true;
        reserve_scratch(&mut self.moves, record_capacity);
    }

    /// The number of rows moved since the last reset.
    #[inline]
    pub(crate) fn moved_count(&self) -> usize {
        self.moved_count
    }

    /// Partitions those of `rows` that follow the previous segment. A row for which `is_moved(position, row)` holds is
    /// appended to `moved_rows`, which needs one spare item, and the others are compacted at the front of `rows`.
    /// Returns the sum of the counts of the segment's moved rows.
    #[inline(always)]
    pub(crate) fn partition_segment<const RECORD: bool>(
        &mut self,
        rows: &mut [CountedRow],
        moved_rows: &mut [CountedRow],
        is_moved: &(impl Fn(usize, CountedRow) -> bool + Copy),
    ) -> i64 {
        assert!(self.row_count <= rows.len());
        let moves = &mut self.moves[..];
        let mut record_move = |position: usize, new_position: usize, is_moved: bool| {
            if RECORD {
                let payload_xor = pack_payload(position ^ new_position, 0);
                moves[position] = RowMove { payload_xor, is_moved: is_moved.into() };
            }
        };
        let (moved_count, moved_total_count) =
            partition_rows(rows, self.row_count, self.moved_count, moved_rows, is_moved, &mut record_move);
        self.row_count = rows.len();
        self.moved_count = moved_count;
        self.is_recorded &= RECORD;
        moved_total_count
    }
}

/// The loop of [`RowPartitioner::partition_segment`] over `rows[start..]`, after `moved_count` earlier rows were moved.
/// Returns the new `moved_count`, and the sum of the counts of the rows that this call moved.
#[inline(never)]
fn partition_rows(
    rows: &mut [CountedRow],
    start: usize,
    mut moved_count: usize,
    moved_rows: &mut [CountedRow],
    is_moved: &(impl Fn(usize, CountedRow) -> bool + Copy),
    record_move: &mut impl FnMut(usize, usize, bool),
) -> (usize, i64) {
    assert!(moved_count <= start);
    let is_moved = *is_moved;
    let mut moved_total_count = 0;
    // Each row is written to both outputs and only one output advances, so no branch depends on the data.
    for position in start..rows.len() {
        let row = rows[position];
        let kept_count = position - moved_count;
        let is_moved = is_moved(position, row);
        // SAFETY: `moved_count <= start` was asserted, and `moved_count` increases by at most 1 per position, so
        // `kept_count` is in `0..=position`, and `position < rows.len()`.
        *unsafe { rows.get_unchecked_mut(kept_count) } = row;
        moved_rows[moved_count] = row;
        record_move(position, std::hint::select_unpredictable(is_moved, moved_count, kept_count), is_moved);
        moved_count += usize::from(is_moved);
        moved_total_count += i64::from(row.count()) * i64::from(is_moved);
    }
    (moved_count, moved_total_count)
}

/// The location of one column's run in [`SortedLists::entries`].
#[derive(Clone, Copy, Default)]
struct RunExtent {
    column: u32,
    len: u32,
    start: usize,
}

/// A node's sorted runs for a range of columns. A large node has several, one for each parallel task.
///
/// Invariants: the extents are consecutive from index 0, and every entry inside one has a position below `row_count`.
#[derive(Default)]
pub(crate) struct SortedLists {
    entries: Vec<PackedEntry>,
    /// The runs of the columns that are not constant in the node, by ascending column.
    extents: Vec<RunExtent>,
    row_count: usize,
}

impl SortedLists {
    /// Removes all runs, and reserves `entry_capacity` entries for a node of `row_count` rows.
    pub(crate) fn reset(&mut self, entry_capacity: usize, row_count: usize) {
        self.extents.clear();
        self.row_count = row_count;
        reserve_scratch(&mut self.entries, entry_capacity + LANES);
    }

    /// Appends the run of `column`, unless the column is constant in the node.
    ///
    /// # Panics
    /// If an entry's position is not a position in the node.
    pub(crate) fn push_run(&mut self, column: u32, run: &[PackedEntry]) {
        let start = self.entry_count();
        let row_count = self.row_count;
        // The sign bit stays set only if every position is below `row_count`. Unlike a comparison, this vectorises.
        let mut sign_bits = usize::MAX;
        for (destination, &entry) in self.entries[start..][..run.len()].iter_mut().zip(run) {
            *destination = entry;
            sign_bits &= unpack_position(entry).wrapping_sub(row_count);
        }
        assert!(sign_bits.cast_signed() < 0, "column {column} has a position outside 0..{row_count}");
        self.commit_run(RunExtent { column, len: run.len() as u32, start });
    }

    /// Keeps the run just written at `extent` unless its column is constant, and returns the number of entries kept.
    #[inline]
    fn commit_run(&mut self, extent: RunExtent) -> usize {
        let is_varying = has_distinct_ranks(&self.entries[extent.start..][..extent.len as usize], self.row_count);
        self.extents.extend(is_varying.then_some(extent));
        usize::from(is_varying) * extent.len as usize
    }

    pub(crate) fn entry_count(&self) -> usize {
        self.extents.last().map_or(0, |last| last.start + last.len as usize)
    }

    pub(crate) fn entry_capacity(&self) -> usize {
        self.entries.len()
    }

    fn get_run(&self, extent: &RunExtent) -> SortedRun<'_> {
        SortedRun { padded_entries: &self.entries[extent.start..], len: extent.len as usize }
    }

    /// Each column with its run.
    pub(crate) fn iter_runs(&self) -> impl Iterator<Item = (u32, SortedRun<'_>)> {
        self.extents.iter().map(|extent| (extent.column, self.get_run(extent)))
    }

    /// The run of `column`, unless it is constant in the node or belongs to other lists.
    pub(crate) fn find_run(&self, column: u32) -> Option<SortedRun<'_>> {
        let index = self.extents.binary_search_by_key(&column, |extent| extent.column).ok()?;
        Some(self.get_run(&self.extents[index]))
    }

    /// Partitions every run as `partitioner` partitioned the node's rows. The entries of the moved rows replace the
    /// contents of `moved`.
    ///
    /// # Panics
    /// If `partitioner` did not record a move for exactly the rows of this node.
    pub(crate) fn partition_runs(&mut self, partitioner: &RowPartitioner, moved: &mut Self) {
        assert!(partitioner.is_recorded && partitioner.row_count == self.row_count);
        let moves = &partitioner.moves[..partitioner.row_count];
        let moved_row_count = partitioner.moved_count;
        let kept_row_count = partitioner.row_count - moved_row_count;
        let max_run_len = self.extents.iter().map(|extent| extent.len as usize).max().unwrap_or(0);
        moved.reset(self.entry_count().min(moved_row_count * self.extents.len() + max_run_len), moved_row_count);
        // While the runs are rewritten `self` has no extents, so its invariants hold even if this loop panics.
        let mut extents = std::mem::take(&mut self.extents);
        self.row_count = kept_row_count;
        let mut kept_start = 0;
        let mut moved_start = 0;
        let mut kept_extent_count = 0;
        for index in 0..extents.len() {
            let RunExtent { column, len, start } = extents[index];
            let entries = &mut self.entries[kept_start..start + len as usize];
            // SAFETY: the last `len` of `entries` are this run, which earlier iterations did not write to. By the
            // invariant of `SortedLists` its positions are below the old `row_count`, which is `moves.len()`. By that
            // of `RowPartitioner`, the new positions are below `kept_row_count` and `moved_row_count`, which restores
            // the invariant of both `self` and `moved`.
            let moved_len = unsafe { partition_run(entries, len as usize, moves, &mut moved.entries[moved_start..]) };
            moved_start += moved.commit_run(RunExtent { column, len: moved_len as u32, start: moved_start });
            let kept_len = len as usize - moved_len;
            extents[kept_extent_count] = RunExtent { column, len: kept_len as u32, start: kept_start };
            let is_varying = usize::from(has_distinct_ranks(&entries[..kept_len], kept_row_count));
            kept_extent_count += is_varying;
            kept_start += is_varying * kept_len;
        }
        extents.truncate(kept_extent_count);
        self.extents = extents;
    }
}

/// Stably partitions the last `len` of `entries` into the front of `entries` and the front of `moved`, and updates
/// their positions. Returns the number of moved entries.
///
/// # Safety
/// The position of each of those entries must be below `moves.len()`, and every `is_moved` must be 0 or 1.
#[inline(never)]
unsafe fn partition_run(
    entries: &mut [PackedEntry],
    len: usize,
    moves: &[RowMove],
    moved: &mut [PackedEntry],
) -> usize {
    assert!(len <= entries.len() && len <= moved.len());
    let start = entries.len() - len;
    let mut kept_base = entries.as_mut_ptr();
    let mut moved_end = moved.as_mut_ptr();
    // SAFETY: the caller guarantees the index into `moves`. After `index` entries, `moved_end` has advanced and
    // `kept_base` has retreated by at most `index`, so both writes are within the first `len` items of their slices.
    // The write to `entries` is at or before `start + index`, so it overwrites no entry that is yet to be read.
    unsafe {
        let source = kept_base.add(start);
        for index in 0..len {
            let entry = *source.add(index);
            let RowMove { payload_xor, is_moved } = *moves.get_unchecked(unpack_position(entry));
            *kept_base.wrapping_add(index) = entry ^ u64::from(payload_xor);
            *moved_end = entry ^ u64::from(payload_xor);
            kept_base = kept_base.wrapping_sub(is_moved as usize);
            moved_end = moved_end.add(is_moved as usize);
        }
        moved_end.offset_from_unsigned(moved.as_ptr())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::classifiers::tree::sort::packed_entry::pack_entry;

    /// A run whose ranks ascend from `first_rank`, at these `positions`.
    fn create_run(first_rank: u32, positions: &[usize]) -> Vec<PackedEntry> {
        positions
            .iter()
            .zip(first_rank..)
            .map(|(&position, rank)| pack_entry(rank, pack_payload(position, 1)))
            .collect()
    }

    fn create_lists(row_count: usize, positions: &[usize]) -> SortedLists {
        let mut lists = SortedLists::default();
        lists.reset(positions.len(), row_count);
        lists.push_run(7, &create_run(1, positions));
        lists
    }

    /// Moves the odd positions of `row_count` rows, in two segments.
    fn move_odd_positions<const RECORD: bool>(row_count: u32) -> RowPartitioner {
        let mut rows: Vec<_> = (0..row_count).map(|index| CountedRow::new(index, 1)).collect();
        let mut moved_rows = rows.clone();
        let mut partitioner = RowPartitioner::default();
        partitioner.reset(rows.len());
        for end in [1, rows.len()] {
            partitioner
                .partition_segment::<RECORD>(&mut rows[..end], &mut moved_rows, &|position, _| position % 2 == 1);
        }
        partitioner
    }

    #[test]
    fn partitioned_runs_stay_sorted_and_hold_the_new_positions() {
        let mut kept = create_lists(5, &[4, 0, 2, 3, 1]);
        let mut moved = SortedLists::default();
        kept.partition_runs(&move_odd_positions::<true>(5), &mut moved);
        assert_eq!(kept.find_run(7).unwrap().as_slice(), create_run(1, &[2, 0, 1]));
        assert_eq!(moved.find_run(7).unwrap().as_slice(), create_run(4, &[1, 0]));
    }

    #[test]
    #[should_panic(expected = "outside 0..3")]
    fn a_position_outside_the_node_is_rejected() {
        create_lists(3, &[0, 3, 1]);
    }

    #[test]
    #[should_panic(expected = "partitioner.row_count == self.row_count")]
    fn the_moves_of_another_node_are_rejected() {
        create_lists(5, &[4, 0]).partition_runs(&move_odd_positions::<true>(4), &mut SortedLists::default());
    }

    #[test]
    #[should_panic(expected = "partitioner.is_recorded")]
    fn an_unrecorded_partition_is_rejected() {
        create_lists(5, &[4, 0]).partition_runs(&move_odd_positions::<false>(5), &mut SortedLists::default());
    }
}
