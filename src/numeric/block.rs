//! Vectors stored as aligned blocks of 64 elements, and their weighted sums.
//!
//! SIMD lanes run across the elements of a block and never reduce within one. So each element undergoes the same
//! operations in the same order at every SIMD width, and results are bit-identical.

use super::float::{Float, FusedMulAdd, Vector, splat};
use super::simd::vectorised;
use fearless_simd::prelude::*;

/// The number of elements in a [`Block`].
pub(crate) const BLOCK_LEN: usize = 64;

/// The number of rows that [`add_weighted_rows`] sums in their own precision before it widens the sum to `f64`.
pub(crate) const ROWS_PER_GROUP: usize = 8;

/// [`BLOCK_LEN`] elements, aligned to a cache line.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct Block<T>(pub [T; BLOCK_LEN]);

// SAFETY: a block is an array of 64 `Pod` elements, so its size is a multiple of its alignment and it has no padding.
unsafe impl<T: Float> bytemuck::Zeroable for Block<T> {}
// SAFETY: as above.
unsafe impl<T: Float> bytemuck::Pod for Block<T> {}

impl<T: Float> Block<T> {
    /// Zeroed blocks that hold at least `element_count` elements.
    pub(crate) fn allocate_zeroed(element_count: usize) -> Vec<Self> {
        vec![Self([T::default(); BLOCK_LEN]); element_count.div_ceil(BLOCK_LEN)]
    }

    /// Collects `values` into blocks, and fills the rest of the last block with `padding`.
    pub(crate) fn collect_padded(values: impl ExactSizeIterator<Item = T>, padding: T) -> Vec<Self> {
        let mut blocks = vec![Self([padding; BLOCK_LEN]); values.len().div_ceil(BLOCK_LEN)];
        for (element, value) in Self::as_elements_mut(&mut blocks).iter_mut().zip(values) {
            *element = value;
        }
        blocks
    }

    /// The elements of `blocks` as one slice.
    #[inline(always)]
    pub(crate) fn as_elements(blocks: &[Self]) -> &[T] {
        bytemuck::cast_slice(blocks)
    }

    /// The elements of `blocks` as one mutable slice.
    #[inline(always)]
    pub(crate) fn as_elements_mut(blocks: &mut [Self]) -> &mut [T] {
        bytemuck::cast_slice_mut(blocks)
    }

    /// The number of SIMD vectors in a block.
    #[inline(always)]
    pub(crate) fn count_vectors<S: Simd>(_: S) -> usize {
        BLOCK_LEN / Vector::<T, S>::LEN
    }

    /// Loads the `index`th SIMD vector.
    #[inline(always)]
    pub(crate) fn load_vector<S: Simd>(&self, simd: S, index: usize) -> Vector<T, S> {
        let lane_count = Vector::<T, S>::LEN;
        Vector::<T, S>::from_slice(simd, &self.0[index * lane_count..][..lane_count])
    }

    /// Overwrites the `index`th SIMD vector.
    #[inline(always)]
    pub(crate) fn store_vector<S: Simd>(&mut self, index: usize, vector: Vector<T, S>) {
        let lane_count = Vector::<T, S>::LEN;
        vector.store_slice(&mut self.0[index * lane_count..][..lane_count]);
    }
}

/// The `index`th element of `blocks`.
#[inline(always)]
pub(crate) fn get_element<T: Copy>(blocks: &[Block<T>], index: usize) -> T {
    blocks[index / BLOCK_LEN].0[index % BLOCK_LEN]
}

/// A mutable reference to the `index`th element of `blocks`.
#[inline(always)]
pub(crate) fn get_element_mut<T>(blocks: &mut [Block<T>], index: usize) -> &mut T {
    &mut blocks[index / BLOCK_LEN].0[index % BLOCK_LEN]
}

/// A reusable scratch buffer for rows of blocks.
#[derive(Default)]
pub(crate) struct RowBuffer<T>(Vec<Block<T>>);

impl<T: Float> RowBuffer<T> {
    /// `row_count` rows of `block_count` blocks each, with unspecified contents. The buffer grows if necessary.
    pub(crate) fn reserve_rows(&mut self, row_count: usize, block_count: usize) -> Vec<&mut [Block<T>]> {
        if self.0.len() < row_count * block_count {
            self.0 = Block::allocate_zeroed(row_count * block_count * BLOCK_LEN);
        }
        self.0.chunks_exact_mut(block_count).take(row_count).collect()
    }
}

#[derive(Clone, Copy)]
struct WeightedRow<'a, T> {
    blocks: &'a [Block<T>],
    weight: T,
}

/// Adds `weights[r] * rows[r]` to `sums` for every `r`. Splitting `rows` over several calls at multiples of
/// [`ROWS_PER_GROUP`] gives the same bits as a single call.
pub(crate) fn add_weighted_rows<T: Float>(rows: &[impl AsRef<[Block<T>]>], weights: &[T], sums: &mut [Block<f64>]) {
    for (rows, weights) in rows.chunks(ROWS_PER_GROUP).zip(weights.chunks(ROWS_PER_GROUP)) {
        // A short group is padded with its first row at weight 0.
        let mut group = [WeightedRow { blocks: rows[0].as_ref(), weight: T::default() }; ROWS_PER_GROUP];
        for (member, (row, &weight)) in group.iter_mut().zip(rows.iter().zip(weights)) {
            *member = WeightedRow { blocks: row.as_ref(), weight };
        }
        add_group(&group, sums);
    }
}

fn add_group<T: Float>(group: &[WeightedRow<T>; ROWS_PER_GROUP], sums: &mut [Block<f64>]) {
    vectorised!(simd => add_group_simd(simd, group, sums));
}

#[inline(always)]
fn add_group_simd<T: Float, S: Simd>(simd: S, group: &[WeightedRow<T>; ROWS_PER_GROUP], sums: &mut [Block<f64>]) {
    let lane_count = Vector::<T, S>::LEN;
    let mut weights = [splat(simd, T::default()); ROWS_PER_GROUP];
    for member in 0..ROWS_PER_GROUP {
        weights[member] = splat(simd, group[member].weight);
    }
    for (block_index, sums) in sums.iter_mut().enumerate() {
        let mut blocks = [&group[0].blocks[block_index]; ROWS_PER_GROUP];
        for member in 1..ROWS_PER_GROUP {
            blocks[member] = &group[member].blocks[block_index];
        }
        for vector in 0..Block::<T>::count_vectors(simd) {
            let mut sum = blocks[0].load_vector(simd, vector) * weights[0];
            for member in 1..ROWS_PER_GROUP {
                sum = blocks[member].load_vector(simd, vector).fused_mul_add(weights[member], sum);
            }
            T::add_widened(simd, sum, &mut sums.0[vector * lane_count..][..lane_count]);
        }
    }
}
