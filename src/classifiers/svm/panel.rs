//! Evaluates a kernel between batches of query rows and a fixed set of packed rows.

use super::kernel::Kernel;
use crate::numeric::block::{BLOCK_LEN, Block, RowBuffer, add_weighted_rows};
use crate::numeric::float::Float;
use crate::numeric::packed_matrix::PackedMatrix;
use crate::preprocessing::feature_matrix::{FeatureLayout, FeatureMatrix, FeatureRow, RowTerms};

/// The number of query rows whose kernel rows are computed together.
pub(crate) const BATCH_LEN: usize = 64;

/// The number of rows in a full [`Strip`]. An inverted index needs more rows to amortise its lookups.
pub(crate) fn get_strip_len(layout: &FeatureLayout) -> usize {
    if layout.has_rare_features() { 16 * BLOCK_LEN } else { 4 * BLOCK_LEN }
}

/// Up to [`get_strip_len`] packed rows with their terms: the unit of parallel work and of memory allocation.
pub(crate) struct Strip<T> {
    matrix: PackedMatrix<T>,
    squared_norms: Vec<Block<T>>,
    shifts: Vec<Block<T>>,
}

impl<T: Float> Strip<T> {
    /// Packs the rows of `features` at `row_indices`.
    pub(crate) fn new(features: &FeatureMatrix<T>, row_indices: &[u32]) -> Self {
        let layout = &features.layout;
        let rows = features.select_rows(row_indices);
        Self {
            matrix: PackedMatrix::new(&rows, layout.common_features.len(), layout.common_per_row),
            squared_norms: Block::collect_padded(rows.iter().map(|row| row.terms.squared_norm), T::default()),
            shifts: Block::collect_padded(rows.iter().map(|row| row.terms.shift), T::default()),
        }
    }

    /// The number of blocks in one kernel row.
    pub(crate) fn block_count(&self) -> usize {
        self.matrix.block_count()
    }

    /// Writes the kernel values of `queries[q]` with all rows to `output[q]`, starting at block `first_block`.
    pub(crate) fn compute_kernel_rows(
        &self,
        kernel: Kernel,
        queries: &[FeatureRow<T>],
        output: &mut [&mut [Block<T>]],
        first_block: usize,
    ) {
        self.matrix.compute_dot_products(queries, output, first_block);
        let terms = kernel.select_term(RowTerms { squared_norm: &self.squared_norms, shift: &self.shifts });
        for (query, row) in queries.iter().zip(output) {
            kernel.apply_to_products(&mut row[first_block..][..terms.len()], kernel.select_term(query.terms), terms);
        }
    }

    /// For each row x of the strip, the sum over q of `weights[q]` K(`queries[q]`, x).
    pub(crate) fn compute_weighted_sums(
        &self,
        kernel: Kernel,
        queries: &[FeatureRow<T>],
        weights: &[T],
        buffer: &mut RowBuffer<T>,
    ) -> Vec<Block<f64>> {
        let mut sums = Block::allocate_zeroed(self.block_count() * BLOCK_LEN);
        // With few features there is little reuse, and the kernel rows of a short batch stay in the L1 cache.
        let is_narrow = self.matrix.width() <= 32 && !self.matrix.has_rare_entries();
        let batch_len = if is_narrow { BATCH_LEN / 4 } else { BATCH_LEN };
        let mut kernel_rows = buffer.reserve_rows(batch_len.min(queries.len()), self.block_count());
        for (queries, weights) in queries.chunks(batch_len).zip(weights.chunks(batch_len)) {
            self.compute_kernel_rows(kernel, queries, &mut kernel_rows, 0);
            add_weighted_rows(&kernel_rows[..queries.len()], weights, &mut sums);
        }
        sums
    }
}

/// Any number of packed rows, as a sequence of strips.
pub(crate) struct Panel<T>(Vec<Strip<T>>);

impl<T: Float> Panel<T> {
    /// Packs the rows of `features` at `row_indices`.
    pub(crate) fn new(features: &FeatureMatrix<T>, row_indices: &[u32]) -> Self {
        let strips = row_indices.chunks(get_strip_len(&features.layout));
        Self(strips.map(|row_indices| Strip::new(features, row_indices)).collect())
    }

    /// Writes the kernel values of `queries[q]` with all rows to `output[q]`.
    pub(crate) fn compute_kernel_rows(
        &self,
        kernel: Kernel,
        queries: &[FeatureRow<T>],
        output: &mut [&mut [Block<T>]],
    ) {
        let mut first_block = 0;
        for strip in &self.0 {
            strip.compute_kernel_rows(kernel, queries, output, first_block);
            first_block += strip.block_count();
        }
    }
}
