//! Training rows stored column by column in blocks, so that SIMD lanes run across rows.
//!
//! A sum over rows has one partial sum for each element of a cache line, at every SIMD width. The partial sums of a
//! chunk are added in a fixed order and widened to `f64`, so results are bit-identical on every CPU.

use super::feature_matrix::{BLOCKS_PER_CHUNK, ChunkVisitor, FeatureMatrix};
use crate::data::dataset::Dataset;
use crate::learn::context::{FitContext, FitResult};
use crate::numeric::block::{BLOCK_LEN, Block};
use crate::numeric::float::{Float, FusedMulAdd, Vector, splat};
use crate::numeric::simd::{CACHE_LINE_BYTES, vectorised};
use crate::preprocessing::encoder::Encoder;
use fearless_simd::prelude::*;

/// A register tile has this many vectors of the matrix, by up to [`MAX_TILE_FUNCTIONS`] of the other operand.
const TILE_LEN: usize = 4;
const MAX_TILE_FUNCTIONS: usize = 3;

/// The largest number of partial sums of a sum over rows.
const MAX_PARTIAL_SUMS: usize = CACHE_LINE_BYTES / size_of::<f32>();

/// A [`FeatureMatrix`] that stores every element.
pub(super) struct DenseMatrix<T> {
    /// For each [`BLOCK_LEN`] rows, one block per column.
    blocks: Vec<Block<T>>,
    width: usize,
}

impl<T: Float> DenseMatrix<T> {
    /// Encodes the `rows` of `data`.
    pub(super) fn new(encoder: &Encoder, data: &Dataset, rows: &[u32]) -> Self {
        let width = encoder.feature_count() + 1;
        let mut blocks = Block::allocate_zeroed(rows.len().next_multiple_of(BLOCK_LEN) * width);
        encoder.write_offset_lanes::<T, BLOCK_LEN>(data, rows, Block::as_elements_mut(&mut blocks), width);
        for columns in blocks.chunks_exact_mut(width) {
            columns[width - 1] = Block([T::from_f64(1.0); BLOCK_LEN]);
        }
        Self { blocks, width }
    }

    /// The approximate CPU cycles of one multiply-add for each row.
    fn estimate_column_cycles(&self) -> f64 {
        (size_of_val(&self.blocks[..]) / self.width) as f64 / 48.0
    }
}

impl<T: Float> FeatureMatrix<T> for DenseMatrix<T> {
    fn width(&self) -> usize {
        self.width
    }

    fn run_pass(
        &self,
        function_count: usize,
        input: Option<&[f64]>,
        visit: ChunkVisitor<T>,
        mut output: Option<&mut [f64]>,
    ) {
        let input: Option<Vec<T>> = input.map(|input| input.iter().map(|&value| T::from_f64(value)).collect());
        let mut buffer = Block::allocate_zeroed(BLOCKS_PER_CHUNK * function_count * BLOCK_LEN);
        for (index, blocks) in self.blocks.chunks(BLOCKS_PER_CHUNK * self.width).enumerate() {
            let chunk = Chunk { blocks, width: self.width };
            let values = &mut buffer[..chunk.count_row_blocks() * function_count];
            if let Some(input) = &input {
                chunk.multiply_coefficients(input, values);
            }
            visit(index * BLOCKS_PER_CHUNK, values);
            if let Some(output) = &mut output {
                chunk.add_transposed_product(self.width, Chunk { blocks: values, width: function_count }, output);
            }
        }
    }

    fn compute_gram_matrix(&self, row_weights: &[Block<T>], context: &FitContext) -> FitResult<Vec<f64>> {
        let width = self.width;
        let mut gram = vec![0.0; width * width];
        let mut buffer = Block::<T>::allocate_zeroed(BLOCKS_PER_CHUNK * MAX_TILE_FUNCTIONS * BLOCK_LEN);
        for (blocks, row_weights) in
            self.blocks.chunks(BLOCKS_PER_CHUNK * width).zip(row_weights.chunks(BLOCKS_PER_CHUNK))
        {
            context.check()?;
            let chunk = Chunk { blocks, width };
            for start in (0..width).step_by(MAX_TILE_FUNCTIONS) {
                let count = MAX_TILE_FUNCTIONS.min(width - start);
                let weighted = &mut buffer[..row_weights.len() * count];
                vectorised!(simd => for (index, weights) in row_weights.iter().enumerate() {
                    let columns = &blocks[index * width + start..][..count];
                    for (output, column) in weighted[index * count..].iter_mut().zip(columns) {
                        for vector in 0..Block::<T>::count_vectors(simd) {
                            let product = column.load_vector(simd, vector) * weights.load_vector(simd, vector);
                            store_vector(simd, output, vector, product);
                        }
                    }
                });
                chunk.add_transposed_product(
                    start + count,
                    Chunk { blocks: weighted, width: count },
                    &mut gram[start * width..],
                );
            }
        }
        Ok(gram)
    }

    fn estimate_pass_cycles(&self, function_count: usize) -> f64 {
        // Loading the matrix takes as long as the arithmetic of three functions.
        (2 * self.width * (function_count + 3)) as f64 * self.estimate_column_cycles()
    }

    fn estimate_gram_cycles(&self) -> f64 {
        (self.width * (self.width + 12) / 2) as f64 * self.estimate_column_cycles()
    }
}

/// [`Block::store_vector`], with the SIMD level inferred from its token.
#[inline(always)]
pub(super) fn store_vector<T: Float, S: Simd>(_: S, block: &mut Block<T>, index: usize, vector: Vector<T, S>) {
    block.store_vector::<S>(index, vector);
}

/// Consecutive rows of a matrix: for each [`BLOCK_LEN`] rows, `width` blocks.
#[derive(Clone, Copy)]
struct Chunk<'a, T> {
    blocks: &'a [Block<T>],
    width: usize,
}

impl<T: Float> Chunk<'_, T> {
    fn count_row_blocks(self) -> usize {
        self.blocks.len() / self.width
    }

    /// Overwrites `output` with the product of these rows and each function of `coefficients`.
    fn multiply_coefficients(self, coefficients: &[T], output: &mut [Block<T>]) {
        let function_count = coefficients.len() / self.width;
        vectorised!(simd => for (columns, output) in self.blocks.chunks_exact(self.width).zip(output.chunks_exact_mut(function_count)) {
            let tiles = coefficients.chunks(MAX_TILE_FUNCTIONS * self.width);
            for (coefficients, output) in tiles.zip(output.chunks_mut(MAX_TILE_FUNCTIONS)) {
                match output.len() {
                    1 => multiply_tile::<T, _, 1>(simd, columns, coefficients, output),
                    2 => multiply_tile::<T, _, 2>(simd, columns, coefficients, output),
                    _ => multiply_tile::<T, _, MAX_TILE_FUNCTIONS>(simd, columns, coefficients, output),
                }
            }
        });
    }

    /// Adds the dot product of column `j` of this chunk with column `k` of `other` to `output[k * self.width + j]`,
    /// for each `j` below `column_count`.
    fn add_transposed_product(self, column_count: usize, other: Self, output: &mut [f64]) {
        for first in (0..other.width).step_by(MAX_TILE_FUNCTIONS) {
            let output = &mut output[first * self.width..];
            match other.width - first {
                1 => self.add_dot_products::<1>(column_count, other, first, output),
                2 => self.add_dot_products::<2>(column_count, other, first, output),
                _ => self.add_dot_products::<MAX_TILE_FUNCTIONS>(column_count, other, first, output),
            }
        }
    }

    /// [`Self::add_transposed_product`] for the `N` columns of `other` from `first` on.
    #[inline(never)]
    fn add_dot_products<const N: usize>(self, column_count: usize, other: Self, first: usize, output: &mut [f64]) {
        vectorised!(simd => for start in (0..column_count).step_by(TILE_LEN) {
            // The last tile repeats its last column.
            let columns = std::array::from_fn(|member| (start + member).min(column_count - 1));
            let sums = self.compute_tile_sums::<_, N>(simd, columns, other, first);
            for (function, sums) in sums.iter().enumerate() {
                let output = &mut output[function * self.width..][start..column_count];
                for (member, &sum) in sums.iter().enumerate() {
                    if let Some(output) = output.get_mut(member) {
                        *output += sum.into();
                    }
                }
            }
        });
    }

    #[inline(always)]
    fn compute_tile_sums<S: Simd, const N: usize>(
        self,
        simd: S,
        columns: [usize; TILE_LEN],
        other: Self,
        first: usize,
    ) -> [[T; TILE_LEN]; N] {
        let lane_count = Vector::<T, S>::LEN;
        let partial_count = CACHE_LINE_BYTES / size_of::<T>();
        let vectors_per_line = partial_count / lane_count;
        let mut partial_sums = [[[T::default(); MAX_PARTIAL_SUMS]; TILE_LEN]; N];
        for part in 0..vectors_per_line {
            let mut sums = [[splat(simd, T::default()); TILE_LEN]; N];
            for (left, right) in self.blocks.chunks_exact(self.width).zip(other.blocks.chunks_exact(other.width)) {
                let left = [&left[columns[0]], &left[columns[1]], &left[columns[2]], &left[columns[3]]];
                let right = &right[first..][..N];
                for line in 0..BLOCK_LEN / partial_count {
                    let vector = line * vectors_per_line + part;
                    let mut factors = [splat(simd, T::default()); N];
                    for function in 0..N {
                        factors[function] = right[function].load_vector(simd, vector);
                    }
                    for member in 0..TILE_LEN {
                        let values = left[member].load_vector(simd, vector);
                        for function in 0..N {
                            sums[function][member] = values.fused_mul_add(factors[function], sums[function][member]);
                        }
                    }
                }
            }
            for function in 0..N {
                for member in 0..TILE_LEN {
                    sums[function][member]
                        .store_slice(&mut partial_sums[function][member][part * lane_count..][..lane_count]);
                }
            }
        }
        let mut totals = [[T::default(); TILE_LEN]; N];
        for function in 0..N {
            for member in 0..TILE_LEN {
                totals[function][member] = sum_pairwise(&partial_sums[function][member]);
            }
        }
        totals
    }
}

/// The sum of the first cache line of `values`, in a fixed binary tree.
#[inline(always)]
fn sum_pairwise<T: Float>(values: &[T; MAX_PARTIAL_SUMS]) -> T {
    let mut sums = [T::default(); 4];
    for lane in 0..4 {
        sums[lane] = values[lane] + values[lane + 4];
        if size_of_val(values) == CACHE_LINE_BYTES {
            sums[lane] += values[lane + 8] + values[lane + 12];
        }
    }
    (sums[0] + sums[2]) + (sums[1] + sums[3])
}

/// Overwrites the `N` blocks of `output` with the products of one block of rows and `N` functions.
#[inline(always)]
fn multiply_tile<T: Float, S: Simd, const N: usize>(
    simd: S,
    columns: &[Block<T>],
    coefficients: &[T],
    output: &mut [Block<T>],
) {
    let width = columns.len();
    let mut functions = [&coefficients[..width]; N];
    for function in 1..N {
        functions[function] = &coefficients[function * width..][..width];
    }
    for tile in 0..Block::<T>::count_vectors(simd) / TILE_LEN {
        let mut sums = [[splat(simd, T::default()); TILE_LEN]; N];
        for index in 0..width {
            let mut factors = [splat(simd, T::default()); N];
            for function in 0..N {
                factors[function] = splat(simd, functions[function][index]);
            }
            for member in 0..TILE_LEN {
                let values = columns[index].load_vector(simd, tile * TILE_LEN + member);
                for (sums, &factor) in sums.iter_mut().zip(&factors) {
                    sums[member] = values.fused_mul_add(factor, sums[member]);
                }
            }
        }
        for function in 0..N {
            for (member, &sum) in sums[function].iter().enumerate() {
                store_vector(simd, &mut output[function], tile * TILE_LEN + member, sum);
            }
        }
    }
}
