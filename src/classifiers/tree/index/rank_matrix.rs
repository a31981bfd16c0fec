//! Every rank in row-major order, so that a small node reads all its columns from a few cache lines.

use super::counted_row::CountedRow;
use super::ranked_column::RankedColumn;
use super::row_major::transpose_columns;
use crate::classifiers::tree::sort::packed_entry::{COUNT_BITS, LANES};
use crate::data::dataset::Dataset;
use crate::learn::context::{FitContext, FitResult};
use crate::numeric::simd::vectorised;
use fearless_simd::{prelude::*, u32x8};

/// A 32-bit sort key for each row and column. From the high bits down, a key holds the rank, the row's class, and
/// [`COUNT_BITS`] zeros into which a node writes the row's count. The class and the count are the key's *tag*.
pub(crate) struct RankMatrix {
    /// The rows, followed by [`PADDING_LEN`](super::row_major::PADDING_LEN) keys.
    keys: Vec<u32>,
    width: usize,
    /// The number of bits of a key below its rank.
    pub tag_bits: u32,
}

impl RankMatrix {
    /// Returns `None` unless every column has `row_ranks` and all keys fit in 32 bits.
    pub(crate) fn new(columns: &[RankedColumn], data: &Dataset, context: &FitContext) -> FitResult<Option<Self>> {
        let tag_bits = COUNT_BITS + data.classes.len().next_power_of_two().ilog2();
        let is_representable = |column: &RankedColumn| {
            !column.row_ranks.is_empty() && (column.distinct_count() as u64) << tag_bits < 1 << 32
        };
        if columns.is_empty() || !columns.iter().all(is_representable) {
            return Ok(None);
        }
        let ranks: Vec<&[u32]> = columns.iter().map(|column| &column.row_ranks[..]).collect();
        let keys = transpose_columns(&ranks, context, |row, rank| rank << tag_bits | data.labels[row] << COUNT_BITS)?;
        Ok(Some(Self { keys, width: columns.len(), tag_bits }))
    }

    #[inline(always)]
    pub(crate) fn as_view(&self) -> RankMatrixView<'_> {
        RankMatrixView { keys: &self.keys, width: self.width }
    }

    /// Loads the keys of `rows` into the cache, unless the matrix is so wide that most will not be read. This short
    /// loop overlaps many more cache misses than a split search does.
    pub(crate) fn prefetch_rows(&self, rows: &[CountedRow]) {
        const KEYS_PER_CACHE_LINE: usize = 16;
        if self.width <= 4 * KEYS_PER_CACHE_LINE {
            for column in (0..self.width - 1).step_by(KEYS_PER_CACHE_LINE).chain([self.width - 1]) {
                let keys = &self.keys[column..];
                std::hint::black_box(rows.iter().fold(0, |bits, row| bits | keys[row.index() * self.width]));
            }
        }
    }

    /// Replaces the contents of `columns` by the columns that are not constant on `rows`, ascending.
    pub(crate) fn find_varying_columns(&self, rows: &[CountedRow], columns: &mut Vec<u32>) {
        columns.resize(self.width + LANES, 0);
        let mut len = 0;
        vectorised!(simd => for first_column in (0..self.width).step_by(LANES) {
            let indices = u32x8::from_fn(simd, |lane| lane as u32) + first_column as u32;
            let is_column = indices.simd_lt(self.width as u32);
            let mut differences = u32x8::splat(simd, 0);
            let first_row = self.as_view().load_keys(simd, rows[0], first_column);
            let mut is_varying = !is_column;
            // Most columns differ within the first few rows.
            for chunk in rows.chunks(16) {
                for &row in chunk {
                    differences |= self.as_view().load_keys(simd, row, first_column) ^ first_row;
                }
                is_varying = is_column & (differences >> self.tag_bits).simd_gt(0);
                if (is_varying | !is_column).all_true() {
                    break;
                }
            }
            indices.compress(is_varying).store_slice(&mut columns[len..][..LANES]);
            len += is_varying.to_bitmask().count_ones() as usize;
        });
        columns.truncate(len);
    }
}

/// The keys of a [`RankMatrix`], borrowed so that a loop keeps the pointer and the width in registers.
#[derive(Clone, Copy)]
pub(crate) struct RankMatrixView<'a> {
    pub keys: &'a [u32],
    pub width: usize,
}

impl<'a> RankMatrixView<'a> {
    /// The keys of `row`, without its count.
    #[inline(always)]
    pub(crate) fn get_row(self, row: CountedRow) -> &'a [u32] {
        &self.keys[row.index() * self.width..][..self.width]
    }

    /// The keys of `row` in [`LANES`] columns from `first_column`. Lanes past the last column are unspecified.
    #[inline(always)]
    pub(crate) fn load_keys<S: Simd>(self, simd: S, row: CountedRow, first_column: usize) -> u32x8<S> {
        u32x8::from_slice(simd, &self.keys[row.index() * self.width + first_column..][..LANES])
    }
}
