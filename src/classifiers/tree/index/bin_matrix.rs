//! One byte per row and column, in row-major order, from which histograms are filled.
//!
//! In a column of up to 255 distinct values, the byte is the row's rank. In a numeric column with more, it is the
//! row's quantile bin.

use super::counted_row::CountedRow;
use super::row_major::transpose_columns;
use crate::learn::context::{FitContext, FitResult};

/// The approximate size of one core's private caches. Random access to a larger matrix misses the cache.
const CACHE_BYTES: usize = 1 << 20;

/// The bins of the columns that have any.
pub(crate) struct BinMatrix {
    /// The rows, followed by [`PADDING_LEN`](super::row_major::PADDING_LEN) bytes.
    pub bins: Vec<u8>,
    /// The number of bytes in a row.
    pub width: usize,
}

impl BinMatrix {
    pub(crate) fn from_columns(columns: &[Vec<u8>], context: &FitContext) -> FitResult<Self> {
        Ok(Self { bins: transpose_columns(columns, context, |_, bin| bin)?, width: columns.len() })
    }

    #[inline]
    pub(crate) fn exceeds_cache(&self) -> bool {
        self.bins.len() > CACHE_BYTES
    }

    /// The column at `offset` within a row.
    #[inline]
    pub(crate) fn get_column(&self, offset: usize) -> BinColumn<'_> {
        BinColumn { bins: &self.bins[offset..], stride: self.width }
    }
}

/// A strided view of one column of a [`BinMatrix`], or of a copy of some of its rows.
#[derive(Clone, Copy)]
pub(crate) struct BinColumn<'a> {
    pub bins: &'a [u8],
    pub stride: usize,
}

impl BinColumn<'_> {
    #[inline(always)]
    pub(crate) fn get_bin(self, row: CountedRow) -> u8 {
        self.bins[row.index() * self.stride]
    }
}
