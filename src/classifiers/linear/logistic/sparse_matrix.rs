//! Training rows in the linear SVM's sparse design matrix. SIMD lanes run across the functions.

use super::feature_matrix::{BLOCKS_PER_CHUNK, ChunkVisitor, FeatureMatrix};
use crate::classifiers::linear::design_matrix::{DesignMatrix, SparseRow};
use crate::classifiers::linear::outer_products::{ScaledRow, add_outer_products};
use crate::learn::context::{FitContext, FitResult};
use crate::numeric::block::{BLOCK_LEN, Block};
use crate::numeric::float::Float;
use crate::numeric::simd::vectorised;

/// The largest number of functions whose coefficients are interleaved.
const MAX_LANES: usize = 8;

/// A [`FeatureMatrix`] whose passes take time linear in its non-zero offsets.
pub(super) struct SparseMatrix<'a> {
    rows: Vec<SparseRow<'a>>,
    width: usize,
}

impl<'a> SparseMatrix<'a> {
    /// The rows of `matrix` at `indices`.
    pub(super) fn new(matrix: &'a DesignMatrix, indices: &[u32]) -> Self {
        let rows = indices.iter().map(|&index| matrix.get_row(index as usize)).collect();
        Self { rows, width: matrix.encoder.feature_count() + 1 }
    }

    pub(super) fn rows(&self) -> &[SparseRow<'a>] {
        &self.rows
    }

    /// [`FeatureMatrix::run_pass`] with the functions interleaved in groups of `N`.
    fn run_interleaved_pass<T: Float, const N: usize>(
        &self,
        function_count: usize,
        input: Option<&[f64]>,
        visit: ChunkVisitor<T>,
        output: Option<&mut [f64]>,
    ) {
        let width = self.width;
        let element_count = function_count.next_multiple_of(N) * width;
        let input = input.map(|input| interleave_functions::<T, N>(input, width));
        let mut sums = output.is_some().then(|| Block::<T>::allocate_zeroed(element_count));
        let mut buffer = Block::allocate_zeroed(BLOCKS_PER_CHUNK * function_count * BLOCK_LEN);
        for (index, rows) in self.rows.chunks(BLOCKS_PER_CHUNK * BLOCK_LEN).enumerate() {
            let values = &mut buffer[..rows.len().div_ceil(BLOCK_LEN) * function_count];
            if let Some(input) = &input {
                let groups = Block::as_elements(input)[..element_count].as_chunks::<N>().0.chunks_exact(width);
                for (group, coefficients) in groups.enumerate() {
                    for (rows, values) in rows.chunks(BLOCK_LEN).zip(values.chunks_exact_mut(function_count)) {
                        multiply_rows(rows, coefficients, &mut values[group * N..]);
                    }
                }
            }
            visit(index * BLOCKS_PER_CHUNK, values);
            if let Some(sums) = &mut sums {
                let groups =
                    Block::as_elements_mut(sums)[..element_count].as_chunks_mut::<N>().0.chunks_exact_mut(width);
                for (group, sums) in groups.enumerate() {
                    for (rows, values) in rows.chunks(BLOCK_LEN).zip(values.chunks_exact(function_count)) {
                        add_scaled_rows(rows, &values[group * N..], sums);
                    }
                }
            }
        }
        if let (Some(output), Some(sums)) = (output, sums) {
            let groups = Block::as_elements(&sums).as_chunks::<N>().0.chunks(width);
            for (output, sums) in output.chunks_mut(N * width).zip(groups) {
                for (lane, output) in output.chunks_exact_mut(width).enumerate() {
                    for (output, sums) in output.iter_mut().zip(sums) {
                        *output += sums[lane].into();
                    }
                }
            }
        }
    }
}

/// For each `N` functions of `coefficients` and each of the `width` columns, their `N` coefficients.
fn interleave_functions<T: Float, const N: usize>(coefficients: &[f64], width: usize) -> Vec<Block<T>> {
    let mut blocks = Block::allocate_zeroed(coefficients.len().next_multiple_of(N * width));
    let groups = Block::as_elements_mut(&mut blocks).as_chunks_mut::<N>().0.chunks_mut(width);
    for (output, functions) in groups.zip(coefficients.chunks(N * width)) {
        for (lane, function) in functions.chunks_exact(width).enumerate() {
            for (output, &coefficient) in output.iter_mut().zip(function) {
                output[lane] = T::from_f64(coefficient);
            }
        }
    }
    blocks
}

/// Writes the products of up to [`BLOCK_LEN`] `rows` with `N` interleaved functions to the first blocks of `output`.
fn multiply_rows<T: Float, const N: usize>(rows: &[SparseRow], coefficients: &[[T; N]], output: &mut [Block<T>]) {
    let intercepts = coefficients[coefficients.len() - 1];
    let mut products = [[T::default(); N]; BLOCK_LEN];
    vectorised!(_simd => for (products, row) in products.iter_mut().zip(rows) {
        *products = row.dot_interleaved(coefficients);
    });
    for (lane, output) in output.iter_mut().take(N).enumerate() {
        for (output, products) in output.0.iter_mut().zip(&products) {
            *output = products[lane] + intercepts[lane];
        }
    }
}

/// Adds up to [`BLOCK_LEN`] `rows`, scaled by each of the first blocks of `factors`, to `N` interleaved `sums`.
fn add_scaled_rows<T: Float, const N: usize>(rows: &[SparseRow], factors: &[Block<T>], sums: &mut [[T; N]]) {
    let mut row_factors = [[T::default(); N]; BLOCK_LEN];
    for (lane, factors) in factors.iter().take(N).enumerate() {
        let mut total = T::default();
        for (row_factors, &factor) in row_factors.iter_mut().zip(&factors.0[..rows.len()]) {
            row_factors[lane] = factor;
            total += factor;
        }
        sums[sums.len() - 1][lane] += total;
    }
    vectorised!(_simd => for (row, &factors) in rows.iter().zip(&row_factors) {
        row.add_scaled_to_interleaved(factors, sums);
    });
}

impl<T: Float> FeatureMatrix<T> for SparseMatrix<'_> {
    fn width(&self) -> usize {
        self.width
    }

    fn run_pass(
        &self,
        function_count: usize,
        input: Option<&[f64]>,
        visit: ChunkVisitor<T>,
        output: Option<&mut [f64]>,
    ) {
        match function_count {
            1 => self.run_interleaved_pass::<T, 1>(function_count, input, visit, output),
            2..=4 => self.run_interleaved_pass::<T, 4>(function_count, input, visit, output),
            _ => self.run_interleaved_pass::<T, MAX_LANES>(function_count, input, visit, output),
        }
    }

    fn compute_gram_matrix(&self, row_weights: &[Block<T>], context: &FitContext) -> FitResult<Vec<f64>> {
        let weighted_rows = self.rows.iter().zip(Block::as_elements(row_weights));
        let rows: Vec<_> =
            weighted_rows.map(|(&offsets, &weight)| ScaledRow { offsets, factor: weight.into() }).collect();
        let mut gram = vec![0.0; self.width * self.width];
        add_outer_products(&mut gram, self.width, &rows, context)?;
        Ok(gram)
    }

    fn estimate_pass_cycles(&self, function_count: usize) -> f64 {
        let group_cycles: usize = self.rows.iter().map(|row| 4 * row.values.len() + 30).sum();
        (group_cycles * function_count.div_ceil(MAX_LANES)) as f64
    }

    fn estimate_gram_cycles(&self) -> f64 {
        self.rows.iter().map(|row| row.values.len() * (row.values.len() + 10) + 30).sum::<usize>() as f64
    }
}
