//! One row of a node and its rank in one column, packed into 64 bits.
//!
//! | Bits | Field |
//! | --- | --- |
//! | 32 to 63 | The rank |
//! | 4 to 31 | The row's position in the node. Rows are grouped by class, so it also determines the class |
//! | 0 to 3 | The row's count |
//!
//! The low 32 bits are the *payload*.

pub(crate) type PackedEntry = u64;

pub(crate) const COUNT_BITS: u32 = 4;

/// The largest count that a payload holds. A sample with a larger count is treated as weighted.
pub(crate) const MAX_PACKED_COUNT: u32 = (1 << COUNT_BITS) - 1;

/// The maximum number of rows in a data set: a position must fit between the count and the payload's sign bit.
pub(crate) const MAX_ROW_COUNT: usize = 100_000_000;

/// The number of lanes of the SIMD kernels.
pub(crate) const LANES: usize = 8;

const _: () = assert!(cfg!(target_endian = "little"), "the SIMD kernels read an entry as payload, then rank");

#[inline]
pub(crate) fn pack_payload(position: usize, count: u32) -> u32 {
    (position as u32) << COUNT_BITS | count.min(MAX_PACKED_COUNT)
}

#[inline]
pub(crate) fn pack_entry(rank: u32, payload: u32) -> PackedEntry {
    u64::from(rank) << 32 | u64::from(payload)
}

#[inline]
pub(crate) fn unpack_rank(entry: PackedEntry) -> u32 {
    (entry >> 32) as u32
}

#[inline]
pub(crate) fn unpack_position(entry: PackedEntry) -> usize {
    (entry as u32 >> COUNT_BITS) as usize
}

/// A node's entries of one column by ascending rank, without those that have the column's implicit rank.
#[derive(Clone, Copy)]
pub(crate) struct SortedRun<'a> {
    /// The entries, followed by at least [`LANES`] unspecified ones, which a SIMD load may read.
    pub padded_entries: &'a [PackedEntry],
    pub len: usize,
}

impl<'a> SortedRun<'a> {
    pub(crate) fn as_slice(self) -> &'a [PackedEntry] {
        &self.padded_entries[..self.len]
    }

    pub(crate) fn skip_entries(self, count: usize) -> Self {
        Self { padded_entries: &self.padded_entries[count..], len: self.len - count }
    }
}

/// Whether a column has two or more distinct ranks in a node of `row_count` rows, given the entries of its run.
#[inline]
pub(crate) fn has_distinct_ranks(entries: &[PackedEntry], row_count: usize) -> bool {
    match entries {
        [] => false,
        [first, .., last] if entries.len() == row_count => unpack_rank(*first) != unpack_rank(*last),
        _ => entries.len() < row_count,
    }
}
