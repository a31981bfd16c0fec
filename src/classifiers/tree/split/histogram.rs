//! Histograms of a node's weight by class and by bin, filled from the bin matrix.

use crate::classifiers::tree::index::bin_matrix::{BinColumn, BinMatrix};
use crate::classifiers::tree::index::counted_row::CountedRow;
use crate::classifiers::tree::index::row_major::PADDING_LEN;
use crate::classifiers::tree::partition::node_samples::NodeSamples;
use crate::classifiers::tree::scratch_buffer::reserve_scratch;
use crate::classifiers::tree::sort::packed_entry::LANES;
use crate::numeric::simd::vectorised;
use fearless_simd::{i32x8, prelude::*};

/// The number of columns whose histograms one pass over the rows fills.
pub(crate) const COLUMNS_PER_PASS: usize = 4;

/// The number of values of a byte, and so the maximum number of bins.
const MAX_BIN_COUNT: usize = 1 << u8::BITS;

/// The histogram of one column. The weight of local class `c` in bin `b` is `weights[c * stride + b]`. Zeros follow
/// each class's bins, so that they can be read as whole vectors from bin 0 or from bin 1.
#[derive(Clone, Copy)]
pub(crate) struct Histogram<'a> {
    pub weights: &'a [u32],
    pub stride: usize,
    pub class_count: usize,
    pub bin_count: usize,
}

impl Histogram<'_> {
    /// Whether any row is in `bin`.
    #[inline]
    pub(crate) fn has_rows(self, bin: usize) -> bool {
        (0..self.class_count).any(|local_class| self.weights[local_class * self.stride + bin] > 0)
    }

    /// The weights of `local_class` in [`LANES`] bins from `first_bin`.
    #[inline(always)]
    pub(crate) fn load_weights<S: Simd>(self, simd: S, first_bin: usize, local_class: usize) -> i32x8<S> {
        let weights: &[i32] = bytemuck::cast_slice(&self.weights[local_class * self.stride + first_bin..]);
        i32x8::from_slice(simd, &weights[..LANES])
    }
}

/// A column for which to fill a histogram.
#[derive(Clone, Copy)]
pub(crate) struct HistogramSource {
    /// Its offset within a row of the bin matrix.
    pub offset: usize,
    pub bin_count: usize,
}

/// Where one column's bins are read, and where its histogram is written.
#[derive(Clone, Copy, Default)]
struct ColumnOffsets {
    /// The offset within a row of the bin matrix.
    input: usize,
    /// The offset of its bin 0 within the weights of one class.
    output: usize,
}

/// The buffers of [`BinnedRows::from_copied_rows`].
#[derive(Default)]
pub(crate) struct BinnedRowsScratch {
    bins: Vec<u8>,
    rows: Vec<CountedRow>,
}

impl BinnedRowsScratch {
    pub(crate) fn byte_capacity(&self) -> usize {
        self.bins.len()
    }
}

/// A node's rows together with a row-major matrix of their bins. The default has no rows.
///
/// Invariant: `(row.index() + 1) * width <= bins.len()` for each of `rows`.
#[derive(Clone, Copy, Default)]
pub(crate) struct BinnedRows<'a> {
    bins: &'a [u8],
    width: usize,
    rows: &'a [CountedRow],
}

impl<'a> BinnedRows<'a> {
    /// Reads the bins of `rows` from `matrix` itself. One vectorised pass here replaces a bounds check for every row
    /// of every histogram.
    ///
    /// # Panics
    /// If a row is outside `matrix`.
    #[inline]
    pub(crate) fn new(matrix: &'a BinMatrix, rows: &'a [CountedRow]) -> Self {
        let max_index = vectorised!(_simd => find_max_index(rows)) as usize;
        let end = (max_index + 1).checked_mul(matrix.width);
        assert!(end.is_some_and(|end| end <= matrix.bins.len()), "row {max_index} is outside the bin matrix");
        Self { bins: &matrix.bins, width: matrix.width, rows }
    }

    /// Copies the bins of `rows` to a contiguous matrix in `scratch`, in which a row's index is its position.
    #[inline]
    pub(crate) fn from_copied_rows(
        matrix: &BinMatrix,
        rows: &[CountedRow],
        scratch: &'a mut BinnedRowsScratch,
    ) -> Self {
        let source = &matrix.bins[..];
        let width = matrix.width;
        let bins = reserve_scratch(&mut scratch.bins, rows.len().strict_mul(width).strict_add(PADDING_LEN));
        for (position, row) in rows.iter().enumerate() {
            // A copy of constant length needs no call to `memcpy`. The next row overwrites the excess.
            for offset in (0..width).step_by(PADDING_LEN) {
                let chunk = &source[row.index() * width + offset..][..PADDING_LEN];
                bins[position * width + offset..][..PADDING_LEN].copy_from_slice(chunk);
            }
        }
        scratch.rows.clear();
        scratch.rows.extend(rows.iter().zip(0..).map(|(row, position)| CountedRow::new(position, row.count())));
        Self { bins, width, rows: &scratch.rows }
    }

    /// The row at each position, with the index under which [`Self::get_column`] has it.
    #[inline]
    pub(crate) fn rows(&self) -> &'a [CountedRow] {
        self.rows
    }

    /// The column at `offset` within a row.
    #[inline]
    pub(crate) fn get_column(&self, offset: usize) -> BinColumn<'a> {
        BinColumn { bins: &self.bins[offset..], stride: self.width }
    }

    /// Fills the histograms of 1 to [`COLUMNS_PER_PASS`] `columns` in `buffer`. `samples` gives the class ranges.
    #[inline]
    pub(crate) fn fill_histograms<'b>(
        &self,
        samples: &NodeSamples,
        columns: &[u32],
        get_source: impl Fn(u32) -> HistogramSource,
        buffer: &'b mut Vec<u32>,
    ) -> impl Iterator<Item = Histogram<'b>> + Clone {
        let class_count = samples.segments.len();
        let mut offsets = [ColumnOffsets::default(); COLUMNS_PER_PASS];
        let mut bin_counts = [0; COLUMNS_PER_PASS];
        let mut stride = 0;
        for ((offsets, bin_count), &column) in offsets.iter_mut().zip(&mut bin_counts).zip(columns) {
            let source = get_source(column);
            *offsets = ColumnOffsets { input: source.offset, output: stride };
            *bin_count = source.bin_count;
            stride += 1 + (source.bin_count - 1).next_multiple_of(LANES);
        }
        let weights = reserve_scratch(buffer, stride * class_count + MAX_BIN_COUNT);
        weights[..stride * class_count].fill(0);
        match offsets[..columns.len()] {
            [first] => self.accumulate_weights(samples, [first], stride, weights),
            [first, second] => self.accumulate_weights(samples, [first, second], stride, weights),
            [first, second, third] => self.accumulate_weights(samples, [first, second, third], stride, weights),
            _ => self.accumulate_weights(samples, offsets, stride, weights),
        }
        let weights = &*weights;
        (0..columns.len()).map(move |index| Histogram {
            weights: &weights[offsets[index].output..],
            stride,
            class_count,
            bin_count: bin_counts[index],
        })
    }

    /// Adds each row's count to one bin per column. `offsets` ascend in `output`.
    #[inline(never)]
    fn accumulate_weights<const COLUMN_COUNT: usize>(
        &self,
        samples: &NodeSamples,
        offsets: [ColumnOffsets; COLUMN_COUNT],
        stride: usize,
        weights: &mut [u32],
    ) {
        let Self { bins, width, rows } = *self;
        assert!(offsets.iter().all(|offsets| offsets.input < width));
        let inputs = offsets.map(|offsets| bins[offsets.input..].as_ptr());
        let max_output = offsets[COLUMN_COUNT - 1].output;
        for (local_class, positions) in samples.iter_class_ranges().enumerate() {
            let class_weights = weights[local_class * stride..][..max_output + MAX_BIN_COUNT].as_mut_ptr();
            let outputs = offsets.map(|offsets| class_weights.wrapping_add(offsets.output.min(max_output)));
            for row in &rows[positions] {
                let row_start = row.index() * width;
                let count = row.count();
                for (input, output) in inputs.into_iter().zip(outputs) {
                    // SAFETY: the read is at `row_start + offsets.input`, which is inside `bins` by the invariant of
                    // `BinnedRows` and because `offsets.input < width`. The write is at most `max_output + u8::MAX`
                    // into `class_weights`, whose slice has `max_output + MAX_BIN_COUNT` items.
                    unsafe { *output.add(usize::from(*input.add(row_start))) += count };
                }
            }
        }
    }
}

#[inline(always)]
fn find_max_index(rows: &[CountedRow]) -> u32 {
    let mut max_index = 0;
    for row in rows {
        max_index = (row.index() as u32).max(max_index);
    }
    max_index
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "row 3 is outside the bin matrix")]
    fn a_row_outside_the_bin_matrix_is_rejected() {
        let matrix = BinMatrix { bins: vec![0; 6], width: 2 };
        assert_eq!(BinnedRows::new(&matrix, &[CountedRow::new(2, 1)]).rows().len(), 1);
        BinnedRows::new(&matrix, &[CountedRow::new(3, 1), CountedRow::new(0, 1)]);
    }
}
