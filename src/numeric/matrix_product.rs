//! Products of dense matrices, in register tiles. An entry is summed in the same order whatever the tile size, so
//! results do not depend on the SIMD width.

use super::block::Block;
use super::float::FusedMulAdd;
use super::simd::vectorised;
use fearless_simd::{f64x8, prelude::*};

const LANES: usize = 8;

/// The number of rows of the largest tile, and of vectors in each of its rows.
const TILE_SIZE: usize = 4;

/// The number of right-hand rows that stay in the L2 cache while all left-hand rows pass over them.
const ROWS_PER_PANEL: usize = 48;

/// A row-major matrix whose rows are aligned to cache lines, and padded with zeros to whole tiles.
pub(crate) struct DenseMatrix {
    blocks: Vec<Block<f64>>,
    row_count: usize,
    column_count: usize,
    /// The distance between rows. It is an odd number of cache lines, so that rows map to different cache sets.
    stride: usize,
}

impl DenseMatrix {
    /// A matrix of zeros.
    pub(crate) fn new(row_count: usize, column_count: usize) -> Self {
        let stride = column_count.next_multiple_of(TILE_SIZE * LANES) + LANES;
        let blocks = Block::allocate_zeroed((row_count + TILE_SIZE) * stride);
        Self { blocks, row_count, column_count, stride }
    }

    /// Changes the dimensions, and reuses the allocation if they stay the same. The values are then unspecified.
    pub(crate) fn resize(&mut self, row_count: usize, column_count: usize) {
        if (row_count, column_count) != (self.row_count, self.column_count) {
            *self = Self::new(row_count, column_count);
        }
    }

    pub(crate) fn row_count(&self) -> usize {
        self.row_count
    }

    #[inline(always)]
    pub(crate) fn get_row(&self, row: usize) -> &[f64] {
        &Block::as_elements(&self.blocks)[row * self.stride..][..self.column_count]
    }

    #[inline(always)]
    pub(crate) fn get_row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut Block::as_elements_mut(&mut self.blocks)[row * self.stride..][..self.column_count]
    }

    pub(crate) fn measure_memory(&self) -> u64 {
        size_of_val(&self.blocks[..]) as u64
    }

    /// Copies the lower triangle of a square matrix to the upper one.
    pub(crate) fn mirror_lower_triangle(&mut self) {
        let values = Block::as_elements_mut(&mut self.blocks);
        for row in 0..self.row_count {
            for column in 0..row {
                values[column * self.stride + row] = values[row * self.stride + column];
            }
        }
    }

    /// Adds the dot product of row `i` of `left` and row `j` of `right` to each entry `(i, j)` of `part`.
    pub(crate) fn add_dot_products(&mut self, left: &Self, right: &Self, part: MatrixPart) {
        assert_eq!((left.row_count, right.row_count), (self.row_count, self.column_count));
        assert_eq!(left.column_count, right.column_count);
        vectorised!(simd => match has_wide_registers(simd) {
            true => self.add_dot_product_tiles::<_, TILE_SIZE, TILE_SIZE>(simd, left, right, part),
            false => self.add_dot_product_tiles::<_, 3, 2>(simd, left, right, part),
        });
    }

    /// A tile has `M` rows and `N` columns.
    #[inline(always)]
    fn add_dot_product_tiles<S: Simd, const M: usize, const N: usize>(
        &mut self,
        simd: S,
        left: &Self,
        right: &Self,
        part: MatrixPart,
    ) {
        let length = left.column_count.div_ceil(LANES);
        let output = Block::as_elements_mut(&mut self.blocks);
        for panel_start in (0..right.row_count).step_by(ROWS_PER_PANEL) {
            for row in (part.get_first_row(panel_start)..left.row_count).step_by(M) {
                let left_rows: [_; M] = left.get_vector_rows(row, length);
                let columns = (panel_start..right.row_count.min(panel_start + ROWS_PER_PANEL)).step_by(N);
                for column in columns.take_while(|&column| part.get_first_row(column) < row + M) {
                    let right_rows: [_; N] = right.get_vector_rows(column, length);
                    let mut sums = [[f64x8::splat(simd, 0.0); N]; M];
                    for index in 0..length {
                        for i in 0..M {
                            let left_vector = f64x8::from_slice(simd, &left_rows[i][index]);
                            for j in 0..N {
                                sums[i][j] = left_vector
                                    .fused_mul_add(f64x8::from_slice(simd, &right_rows[j][index]), sums[i][j]);
                            }
                        }
                    }
                    for i in 0..M {
                        for j in 0..N {
                            let (low, high) = sums[i][j].split();
                            let (low, high) = (low + high).split();
                            let pair = low + high;
                            output[(row + i) * self.stride + column + j] += pair[0] + pair[1];
                        }
                    }
                }
            }
        }
    }

    /// The first `length` vectors of `N` consecutive rows.
    #[inline(always)]
    fn get_vector_rows<const N: usize>(&self, first_row: usize, length: usize) -> [&[[f64; LANES]]; N] {
        let mut rows = [&[][..]; N];
        for (offset, row) in rows.iter_mut().enumerate() {
            *row = &Block::as_elements(&self.blocks)[(first_row + offset) * self.stride..].as_chunks::<LANES>().0
                [..length];
        }
        rows
    }

    /// Adds `get_weight(i, t)` times row `t` of `right` to each row `i` of `part`, by ascending `t`.
    pub(crate) fn add_weighted_rows(
        &mut self,
        get_weight: impl Fn(usize, usize) -> f64,
        right: &Self,
        part: MatrixPart,
    ) {
        assert_eq!(right.column_count, self.column_count);
        let mut weights = vec![[0.0; TILE_SIZE]; self.row_count.div_ceil(TILE_SIZE) * right.row_count];
        for term in 0..right.row_count {
            for row in 0..self.row_count {
                weights[row / TILE_SIZE * right.row_count + term][row % TILE_SIZE] = get_weight(row, term);
            }
        }
        self.add_packed_weighted_rows(&weights, right, part);
    }

    fn add_packed_weighted_rows(&mut self, weights: &[[f64; TILE_SIZE]], right: &Self, part: MatrixPart) {
        vectorised!(simd => match has_wide_registers(simd) {
            true => self.add_weighted_row_tiles::<_, TILE_SIZE>(simd, weights, right, part),
            false => self.add_weighted_row_tiles::<_, 1>(simd, weights, right, part),
        });
    }

    /// A tile has [`TILE_SIZE`] rows of `N` vectors. A strip of `right` stays in the L1 cache for all of its tiles.
    #[inline(always)]
    fn add_weighted_row_tiles<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        weights: &[[f64; TILE_SIZE]],
        right: &Self,
        part: MatrixPart,
    ) {
        let output = Block::as_elements_mut(&mut self.blocks);
        for column in (0..self.column_count).step_by(N * LANES) {
            for row in (part.get_first_row(column)..self.row_count).step_by(TILE_SIZE) {
                let mut sums = [[f64x8::splat(simd, 0.0); N]; TILE_SIZE];
                for i in 0..TILE_SIZE {
                    for j in 0..N {
                        sums[i][j] =
                            f64x8::from_slice(simd, &output[(row + i) * self.stride + column + j * LANES..][..LANES]);
                    }
                }
                let tile_weights = &weights[row / TILE_SIZE * right.row_count..][..right.row_count];
                for (weights, values) in
                    tile_weights.iter().zip(Block::as_elements(&right.blocks).chunks_exact(right.stride))
                {
                    let values = &values[column..][..N * LANES];
                    for i in 0..TILE_SIZE {
                        let weight = f64x8::splat(simd, weights[i]);
                        for j in 0..N {
                            sums[i][j] = f64x8::from_slice(simd, &values[j * LANES..][..LANES])
                                .fused_mul_add(weight, sums[i][j]);
                        }
                    }
                }
                for i in 0..TILE_SIZE {
                    for j in 0..N {
                        sums[i][j].store_slice(&mut output[(row + i) * self.stride + column + j * LANES..][..LANES]);
                    }
                }
            }
        }
    }
}

/// Whether one register holds eight lanes, in which case there are also enough registers for the largest tile.
#[inline(always)]
fn has_wide_registers<S: Simd>(_: S) -> bool {
    S::f64s::LEN >= LANES
}

/// The entries of a product that are computed.
#[derive(Clone, Copy)]
pub(crate) enum MatrixPart {
    All,
    /// Those on and below the diagonal. The others become unspecified.
    LowerTriangle,
}

impl MatrixPart {
    /// The first row that has an entry of this part in `column`.
    #[inline(always)]
    fn get_first_row(self, column: usize) -> usize {
        match self {
            Self::All => 0,
            Self::LowerTriangle => column,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Stream;

    /// Small integers, so that every order of summation is exact.
    fn generate_matrix(row_count: usize, column_count: usize, seed: u64) -> DenseMatrix {
        let mut rng = Stream::new(seed).to_rng();
        let mut matrix = DenseMatrix::new(row_count, column_count);
        for row in 0..row_count {
            matrix.get_row_mut(row).fill_with(|| rng.next_below(19) as f64 - 9.0);
        }
        matrix
    }

    #[test]
    fn both_products_equal_their_definitions_at_every_remainder_of_the_tile_size() {
        for (row_count, column_count) in [(1, 1), (3, 9), (6, 33), (67, 5), (70, 71)] {
            let matrix = generate_matrix(row_count, column_count, 1);
            let get_entry = |row: usize, column: usize| matrix.get_row(row)[column];
            for part in [MatrixPart::All, MatrixPart::LowerTriangle] {
                let mut row_products = DenseMatrix::new(row_count, row_count);
                let mut column_products = DenseMatrix::new(column_count, column_count);
                for _ in 0..2 {
                    row_products.add_dot_products(&matrix, &matrix, part);
                    column_products.add_weighted_rows(|i, t| get_entry(t, i), &matrix, part);
                }
                if let MatrixPart::LowerTriangle = part {
                    row_products.mirror_lower_triangle();
                    column_products.mirror_lower_triangle();
                }
                for i in 0..row_count {
                    let compute_entry =
                        |j| (0..column_count).map(|t| 2.0 * get_entry(i, t) * get_entry(j, t)).sum::<f64>();
                    assert_eq!(row_products.get_row(i), (0..row_count).map(compute_entry).collect::<Vec<_>>());
                }
                for i in 0..column_count {
                    let compute_entry =
                        |j| (0..row_count).map(|t| 2.0 * get_entry(t, i) * get_entry(t, j)).sum::<f64>();
                    assert_eq!(column_products.get_row(i), (0..column_count).map(compute_entry).collect::<Vec<_>>());
                }
            }
        }
    }
}
