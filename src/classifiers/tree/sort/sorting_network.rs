//! A sorting network that sorts eight columns at once, one in each SIMD lane, without data-dependent branches.
//!
//! Blocks of eight rows are sorted in registers. Batcher's merge exchange then orders the blocks, with a merge of two
//! blocks in place of each comparison (Knuth, *Sorting and Searching*, 5.2.2 and 5.3.4).

use super::packed_entry::LANES;
use fearless_simd::{prelude::*, u32x8};
use std::sync::OnceLock;

/// The number of rows in a block.
pub(crate) const BLOCK_LEN: usize = 8;

const MAX_BLOCK_COUNT: usize = 256;

/// The maximum number of rows that [`sort_lanes`] accepts.
pub(crate) const MAX_NETWORK_ROWS: usize = MAX_BLOCK_COUNT * BLOCK_LEN;

/// One sort key for each lane.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub(crate) struct LaneKeys(pub [u32; LANES]);

impl LaneKeys {
    #[inline(always)]
    pub(crate) fn load_vector<S: Simd>(&self, simd: S) -> u32x8<S> {
        u32x8::from_slice(simd, &self.0)
    }
}

/// Orders each listed pair of vectors, lane by lane.
macro_rules! compare_exchange {
    ($vectors:ident: $($low:literal $high:literal),*) => {$(
        ($vectors[$low], $vectors[$high]) = ($vectors[$low].min($vectors[$high]), $vectors[$low].max($vectors[$high]));
    )*};
}

/// Sorts each lane of `rows`, whose length must be a multiple of [`BLOCK_LEN`].
#[inline(always)]
pub(crate) fn sort_lanes<S: Simd>(simd: S, rows: &mut [LaneKeys]) {
    let blocks = rows.as_chunks_mut::<BLOCK_LEN>().0;
    let mut vectors = [u32x8::splat(simd, 0); 2 * BLOCK_LEN];
    for block in &mut *blocks {
        load_block(simd, block, &mut vectors);
        compare_exchange!(vectors: 0 2, 1 3, 4 6, 5 7, 0 4, 1 5, 2 6, 3 7, 0 1, 2 3, 4 5, 6 7);
        compare_exchange!(vectors: 2 4, 3 5, 1 4, 3 6, 1 2, 3 4, 5 6);
        store_block(&vectors, block);
    }
    for &[low, high] in get_comparators(blocks.len()) {
        load_block(simd, &blocks[usize::from(low)], &mut vectors);
        load_block(simd, &blocks[usize::from(high)], &mut vectors[BLOCK_LEN..]);
        compare_exchange!(vectors: 0 8, 4 12, 4 8, 2 10, 6 14, 6 10, 2 4, 6 8, 10 12);
        compare_exchange!(vectors: 1 9, 5 13, 5 9, 3 11, 7 15, 7 11, 3 5, 7 9, 11 13);
        compare_exchange!(vectors: 1 2, 3 4, 5 6, 7 8, 9 10, 11 12, 13 14);
        store_block(&vectors, &mut blocks[usize::from(low)]);
        store_block(&vectors[BLOCK_LEN..], &mut blocks[usize::from(high)]);
    }
}

#[inline(always)]
fn load_block<S: Simd>(simd: S, block: &[LaneKeys; BLOCK_LEN], vectors: &mut [u32x8<S>]) {
    for row in 0..BLOCK_LEN {
        vectors[row] = block[row].load_vector(simd);
    }
}

#[inline(always)]
fn store_block<S: Simd>(vectors: &[u32x8<S>], block: &mut [LaneKeys; BLOCK_LEN]) {
    for row in 0..BLOCK_LEN {
        vectors[row].store_slice(&mut block[row].0);
    }
}

/// The index pairs that Batcher's merge exchange compares to sort `len` items, computed once for each `len`.
#[inline]
fn get_comparators(len: usize) -> &'static [[u8; 2]] {
    static CACHE: [OnceLock<Vec<[u8; 2]>>; MAX_BLOCK_COUNT + 1] = [const { OnceLock::new() }; _];
    CACHE[len].get_or_init(|| {
        let bit_count = len.next_power_of_two().ilog2();
        let mut comparators = Vec::new();
        for bit in (0..bit_count).rev() {
            let mut add_pass = |distance: usize, bit_value: usize| {
                let lows = (0..len.saturating_sub(distance)).filter(|low| low >> bit & 1 == bit_value);
                comparators.extend(lows.map(|low| [low as u8, (low + distance) as u8]));
            };
            add_pass(1 << bit, 0);
            for higher_bit in (bit + 1..bit_count).rev() {
                add_pass((1 << higher_bit) - (1 << bit), 1);
            }
        }
        comparators
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::simd::vectorised;

    #[test]
    fn sorts_every_block_count() {
        let mut rng = crate::random::Stream::new(0).to_rng();
        for block_count in 1..=MAX_BLOCK_COUNT {
            let generate_row = |_| LaneKeys(std::array::from_fn(|lane| rng.next_below(2 << (4 * lane + 3)) as u32));
            let mut rows: Vec<LaneKeys> = (0..block_count * BLOCK_LEN).map(generate_row).collect();
            let get_lane = |rows: &[LaneKeys], lane: usize| rows.iter().map(|row| row.0[lane]).collect::<Vec<_>>();
            let mut expected: [_; LANES] = std::array::from_fn(|lane| get_lane(&rows, lane));
            for lane in &mut expected {
                lane.sort_unstable();
            }
            vectorised!(simd => sort_lanes(simd, &mut rows));
            assert!(expected == std::array::from_fn(|lane| get_lane(&rows, lane)), "{block_count} blocks");
        }
    }
}
