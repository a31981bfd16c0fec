//! A stable sort of packed entries by rank, without data-dependent branches.

use super::packed_entry::{LANES, PackedEntry, unpack_rank};
use crate::classifiers::tree::scratch_buffer::reserve_scratch;
use crate::numeric::simd::vectorised;
use fearless_simd::{i32x8, prelude::*};

/// Up to this many entries, comparing all pairs is faster than a radix sort.
const MAX_ENUMERATION_SORT_LEN: usize = 64;

const MAX_DIGIT_BITS: u32 = 11;

/// The two buffers of [`sort_by_rank`].
#[derive(Default)]
pub(crate) struct SortScratch {
    pub entries: Vec<PackedEntry>,
    pub spare: Vec<PackedEntry>,
}

/// Sorts the first `len` of `entries`. It may swap the two buffers, and then leaves [`LANES`] entries of padding.
#[inline]
pub(crate) fn sort_by_rank(entries: &mut Vec<PackedEntry>, spare: &mut Vec<PackedEntry>, len: usize) {
    if len > MAX_ENUMERATION_SORT_LEN {
        sort_by_digits(entries, spare, len);
    } else if len > 1 {
        let source = &entries[..len];
        let destination = reserve_scratch(spare, len + LANES);
        vectorised!(simd => sort_by_enumeration(simd, source, destination));
        std::mem::swap(entries, spare);
    }
}

/// Sorting by comparison counting (Knuth, *Sorting and Searching*, 5.2): an entry's output index is the number of
/// lower ranks plus the number of equal ranks before it.
#[inline(always)]
fn sort_by_enumeration<S: Simd>(simd: S, source: &[PackedEntry], destination: &mut [PackedEntry]) {
    let mut ranks = [0; MAX_ENUMERATION_SORT_LEN];
    let mut tie_counts = [0u8; MAX_ENUMERATION_SORT_LEN];
    for (rank, &entry) in ranks.iter_mut().zip(source) {
        *rank = unpack_rank(entry) as i32;
    }
    for (block_ranks, entries) in ranks.as_chunks::<LANES>().0.iter().zip(source.chunks(LANES)) {
        let block_ranks = i32x8::from_slice(simd, block_ranks);
        let mut lower_counts = i32x8::splat(simd, 0);
        for &other_rank in &ranks[..source.len()] {
            lower_counts = block_ranks.simd_gt(other_rank).select(lower_counts + 1, lower_counts);
        }
        for (&entry, &lower_count) in entries.iter().zip(lower_counts.as_slice()) {
            let tie_count = &mut tie_counts[lower_count as usize % MAX_ENUMERATION_SORT_LEN];
            destination[lower_count as usize + usize::from(*tie_count)] = entry;
            *tie_count += 1;
        }
    }
}

/// A least-significant-digit radix sort on each rank minus the minimum rank.
fn sort_by_digits(entries: &mut Vec<PackedEntry>, spare: &mut Vec<PackedEntry>, len: usize) {
    let mut min_rank = u32::MAX;
    let mut max_rank = 0;
    for &entry in &entries[..len] {
        min_rank = min_rank.min(unpack_rank(entry));
        max_rank = unpack_rank(entry).max(max_rank);
    }
    let key_bits = u32::BITS - (max_rank - min_rank).leading_zeros();
    let pass_count = key_bits.div_ceil((len.ilog2() + 2).min(MAX_DIGIT_BITS));
    for pass in 0..pass_count {
        let digit_bits = key_bits.div_ceil(pass_count);
        let (output, offsets) = reserve_scratch(spare, len + LANES + (1 << digit_bits)).split_at_mut(len + LANES);
        let get_digit = |entry: PackedEntry| {
            ((unpack_rank(entry) - min_rank) >> (pass * digit_bits)) as usize & ((1 << digit_bits) - 1)
        };
        offsets.fill(0);
        for &entry in &entries[..len] {
            offsets[get_digit(entry)] += 1;
        }
        let mut start = 0;
        for offset in &mut *offsets {
            start += std::mem::replace(offset, start);
        }
        for &entry in &entries[..len] {
            let offset = &mut offsets[get_digit(entry)];
            output[*offset as usize] = entry;
            *offset += 1;
        }
        std::mem::swap(entries, spare);
    }
}
