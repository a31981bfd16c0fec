//! A matrix packed for computing the dot products of many query rows with all of its rows.
//!
//! Features are divided into *common* ones, which are stored densely and column by column so that SIMD lanes run
//! across rows, and *rare* ones, which are stored in an inverted index. Every dot product sums the rare features
//! and then the common ones, each in ascending order, so neither tiling nor the SIMD width changes a bit.

use super::block::{BLOCK_LEN, Block, get_element_mut};
use super::float::{Float, FusedMulAdd, Vector, splat};
use super::simd::vectorised;
use fearless_simd::prelude::*;
use std::ops::Range;

/// The size of a tile of columns that stays in the L1 cache while all queries pass over it.
const TILE_BYTES: usize = 20 << 10;

/// The number of dense queries that share each load of a column.
const DENSE_GROUP_LEN: usize = 4;

/// The number of features that [`transpose_block`] copies at a time, so that their columns stay in the L1 cache.
const TRANSPOSE_TILE_WIDTH: usize = 128;

/// The stored entries of a vector.
#[derive(Clone, Copy)]
pub(crate) struct SparseVector<'a, T> {
    /// Strictly ascending.
    pub indices: &'a [u32],
    pub values: &'a [T],
}

impl<T> SparseVector<'_, T> {
    const EMPTY: Self = Self { indices: &[], values: &[] };

    /// Removes and returns the entries whose indices are below `end`. All indices are below `dimension`.
    #[inline]
    fn take_below(&mut self, end: usize, dimension: usize) -> Self {
        let Self { indices, values } = *self;
        let count = match indices.first() {
            Some(&first) if end < dimension => {
                let max_count = indices.len().min(end.saturating_sub(first as usize));
                if max_count == 0 || (indices[max_count - 1] as usize) < end {
                    max_count
                } else {
                    indices[..max_count].partition_point(|&index| (index as usize) < end)
                }
            }
            _ => indices.len(),
        };
        *self = Self { indices: &indices[count..], values: &values[count..] };
        Self { indices: &indices[..count], values: &values[..count] }
    }
}

/// A row whose features are divided into common and rare ones. The two have separate index spaces.
pub(crate) trait HybridRow<T> {
    /// The entries of the common features, whose indices are below the width of the [`PackedMatrix`].
    fn common_entries(&self) -> SparseVector<'_, T>;

    /// The entries of the rare features.
    fn rare_entries(&self) -> SparseVector<'_, T>;
}

/// One row's value of a rare feature.
#[derive(Clone, Copy, Default)]
struct Posting<T> {
    row: u32,
    value: T,
}

/// Rows in the layout that the module describes.
pub(crate) struct PackedMatrix<T> {
    /// For each [`BLOCK_LEN`] rows, one block per common feature.
    columns: Vec<Block<T>>,
    row_count: usize,
    /// The number of common features.
    width: usize,
    /// The largest number of common features in a tile.
    tile_width: usize,
    /// For each rare feature, its range in `postings`.
    posting_ranges: foldhash::HashMap<u32, Range<u32>>,
    postings: Vec<Posting<T>>,
}

impl<T: Float> PackedMatrix<T> {
    /// Packs `rows`, which have `width` common features. The mean number of common entries in a query,
    /// `entries_per_query`, only sizes the tiles.
    pub(crate) fn new(rows: &[impl HybridRow<T>], width: usize, entries_per_query: f64) -> Self {
        let mut columns = Block::allocate_zeroed(rows.len().next_multiple_of(BLOCK_LEN) * width);
        for (rows, columns) in rows.chunks(BLOCK_LEN).zip(columns.chunks_mut(width.max(1))) {
            transpose_block(rows, columns);
        }
        // A counting sort by feature: `end` holds first the count, and then the write position.
        let mut posting_ranges = foldhash::HashMap::<u32, Range<u32>>::default();
        for &feature in rows.iter().flat_map(|row| row.rare_entries().indices) {
            posting_ranges.entry(feature).or_default().end += 1;
        }
        let mut posting_count = 0;
        for range in posting_ranges.values_mut() {
            let count = range.end;
            *range = posting_count..posting_count;
            posting_count += count;
        }
        let mut postings = vec![Posting::default(); posting_count as usize];
        for (row, entries) in rows.iter().map(HybridRow::rare_entries).enumerate() {
            for (&feature, &value) in entries.indices.iter().zip(entries.values) {
                let end = &mut posting_ranges.entry(feature).or_default().end;
                postings[*end as usize] = Posting { row: row as u32, value };
                *end += 1;
            }
        }
        // A tile must hold enough entries of a query to amortise loading and storing its sums.
        let tile_width = (TILE_BYTES / size_of::<Block<T>>()).max((16.0 * width as f64 / entries_per_query) as usize);
        Self { columns, row_count: rows.len(), width, tile_width, posting_ranges, postings }
    }

    /// The number of blocks that hold one element per row.
    pub(crate) fn block_count(&self) -> usize {
        self.row_count.div_ceil(BLOCK_LEN)
    }

    /// The number of common features.
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    /// Whether any row has a rare feature.
    pub(crate) fn has_rare_entries(&self) -> bool {
        !self.postings.is_empty()
    }

    /// Writes the dot products of `queries[q]` with all rows to `output[q]`, starting at block `first_block`.
    pub(crate) fn compute_dot_products(
        &self,
        queries: &[impl HybridRow<T>],
        output: &mut [&mut [Block<T>]],
        first_block: usize,
    ) {
        vectorised!(simd => self.compute_dot_products_simd(simd, queries, output, first_block));
    }

    #[inline(always)]
    fn compute_dot_products_simd<S: Simd>(
        &self,
        simd: S,
        queries: &[impl HybridRow<T>],
        output: &mut [&mut [Block<T>]],
        first_block: usize,
    ) {
        // Whether `output` holds partial sums. Until then, its contents are ignored.
        let mut accumulates = self.has_rare_entries() || self.width == 0;
        if accumulates {
            for (query, row) in queries.iter().zip(&mut *output) {
                self.write_rare_products(query.rare_entries(), &mut row[first_block..][..self.block_count()]);
            }
        }
        let tile_count = self.width.div_ceil(self.tile_width);
        let dense_count = queries.iter().take_while(|query| query.common_entries().values.len() == self.width).count();
        let grouped_count = dense_count / DENSE_GROUP_LEN * DENSE_GROUP_LEN;
        let (grouped_queries, other_queries) = queries.split_at(grouped_count);
        let (grouped_output, other_output) = output.split_at_mut(grouped_count);
        // With one tile, both vectors stay empty, which saves their allocations.
        let mut remaining_entries = Vec::new();
        let mut tile_entries = Vec::new();
        if tile_count > 1 {
            remaining_entries.extend(other_queries.iter().map(HybridRow::common_entries));
        }
        let mut tile_start = 0;
        for tile_end in (1..=tile_count).map(|tile| self.width * tile / tile_count) {
            tile_entries.clear();
            for entries in &mut remaining_entries {
                tile_entries.push(entries.take_below(tile_end, self.width));
            }
            for (block_index, columns) in self.columns.chunks_exact(self.width).enumerate() {
                let output_block = first_block + block_index;
                let row_count = BLOCK_LEN.min(self.row_count - block_index * BLOCK_LEN);
                let groups = grouped_queries.as_chunks::<DENSE_GROUP_LEN>().0;
                for (group, rows) in groups.iter().zip(grouped_output.as_chunks_mut::<DENSE_GROUP_LEN>().0) {
                    let mut values = [&[][..]; DENSE_GROUP_LEN];
                    let mut blocks = rows.each_mut().map(|row| &mut row[output_block]);
                    for (values, query) in values.iter_mut().zip(group) {
                        *values = &query.common_entries().values[tile_start..tile_end];
                    }
                    add_dense_products(
                        simd,
                        values,
                        &columns[tile_start..tile_end],
                        row_count,
                        &mut blocks,
                        accumulates,
                    );
                }
                for (index, (query, row)) in other_queries.iter().zip(&mut *other_output).enumerate() {
                    let entries = *tile_entries.get(index).unwrap_or(&query.common_entries());
                    add_sparse_products(simd, entries, columns, &mut row[output_block], accumulates);
                }
            }
            tile_start = tile_end;
            accumulates = true;
        }
    }

    /// Overwrites `output` with the dot products over the rare features.
    #[inline(always)]
    fn write_rare_products(&self, query: SparseVector<T>, output: &mut [Block<T>]) {
        output.fill(Block([T::default(); BLOCK_LEN]));
        for (feature, &value) in query.indices.iter().zip(query.values) {
            let range = self.posting_ranges.get(feature).unwrap_or(&(0..0));
            for posting in &self.postings[range.start as usize..range.end as usize] {
                let sum = get_element_mut(output, posting.row as usize);
                *sum = value.fused_mul_add(posting.value, *sum);
            }
        }
    }
}

/// Copies the common entries of up to [`BLOCK_LEN`] `rows` into the lanes of `columns`.
fn transpose_block<T: Float>(rows: &[impl HybridRow<T>], columns: &mut [Block<T>]) {
    let width = columns.len();
    let mut remaining_entries = [SparseVector::EMPTY; BLOCK_LEN];
    for (entries, row) in remaining_entries.iter_mut().zip(rows) {
        *entries = row.common_entries();
    }
    for tile_start in (0..width).step_by(TRANSPOSE_TILE_WIDTH) {
        for (lane, entries) in remaining_entries.iter_mut().enumerate() {
            let tile = entries.take_below(width.min(tile_start + TRANSPOSE_TILE_WIDTH), width);
            for (&feature, &value) in tile.indices.iter().zip(tile.values) {
                columns[feature as usize].0[lane] = value;
            }
        }
    }
}

/// The micro-kernel for one query: its dot products with a block of rows, in up to eight accumulator registers.
/// They are added to `output` if `accumulates`, and otherwise overwrite it.
#[inline(always)]
fn add_sparse_products<T: Float, S: Simd>(
    simd: S,
    query: SparseVector<T>,
    columns: &[Block<T>],
    output: &mut Block<T>,
    accumulates: bool,
) {
    let vectors_per_pass = Block::<T>::count_vectors(simd).min(8);
    for pass in 0..Block::<T>::count_vectors(simd) / vectors_per_pass {
        let mut sums: [Vector<T, S>; 8] = [splat(simd, T::default()); 8];
        let sums = &mut sums[..vectors_per_pass];
        if accumulates {
            for (vector, sum) in sums.iter_mut().enumerate() {
                *sum = output.load_vector(simd, pass * vectors_per_pass + vector);
            }
        }
        for (&feature, &value) in query.indices.iter().zip(query.values) {
            let column = &columns[feature as usize];
            let value = splat(simd, value);
            for (vector, sum) in sums.iter_mut().enumerate() {
                *sum = column.load_vector(simd, pass * vectors_per_pass + vector).fused_mul_add(value, *sum);
            }
        }
        for (vector, &sum) in sums.iter().enumerate() {
            output.store_vector::<S>(pass * vectors_per_pass + vector, sum);
        }
    }
}

/// [`add_sparse_products`] for a group of dense `queries`. It skips the vectors past the first `row_count` rows.
#[inline(always)]
fn add_dense_products<T: Float, S: Simd>(
    simd: S,
    queries: [&[T]; DENSE_GROUP_LEN],
    columns: &[Block<T>],
    row_count: usize,
    output: &mut [&mut Block<T>; DENSE_GROUP_LEN],
    accumulates: bool,
) {
    assert!(queries.iter().all(|values| values.len() == columns.len()));
    for vector in (0..Block::<T>::count_vectors(simd)).step_by(2) {
        let mut sums = [[splat(simd, T::default()); 2]; DENSE_GROUP_LEN];
        if accumulates {
            for query in 0..DENSE_GROUP_LEN {
                sums[query] = [output[query].load_vector(simd, vector), output[query].load_vector(simd, vector + 1)];
            }
        }
        if vector * Vector::<T, S>::LEN < row_count {
            for (feature, column) in columns.iter().enumerate() {
                let low = column.load_vector(simd, vector);
                let high = column.load_vector(simd, vector + 1);
                for query in 0..DENSE_GROUP_LEN {
                    let value = splat(simd, queries[query][feature]);
                    sums[query] = [low.fused_mul_add(value, sums[query][0]), high.fused_mul_add(value, sums[query][1])];
                }
            }
        }
        for query in 0..DENSE_GROUP_LEN {
            output[query].store_vector::<S>(vector, sums[query][0]);
            output[query].store_vector::<S>(vector + 1, sums[query][1]);
        }
    }
}
