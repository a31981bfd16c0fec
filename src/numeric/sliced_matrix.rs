//! A sparse matrix for repeated products with a vector, in the sliced ELLPACK format (Kreutzer, Hager, Wellein, Fehske
//! and Bishop, 2014): rows of similar length are interleaved, so that their sums are
//! independent and their loops predictable.

use super::simd::{prefetch, vectorised};
use crate::system::memory::allocate_zeros;
use std::ops::Range;

/// The number of rows in a slice.
const LANE_COUNT: usize = 8;

/// The number of positions by which prefetching precedes the product.
const PREFETCH_DISTANCE: usize = 48;

/// Each slice is padded with zeros to its longest row, so the rows should be sorted by length.
pub(crate) struct SlicedMatrix {
    row_count: usize,
    /// At least 1, and above every element of `columns`.
    column_count: usize,
    /// The entries of slice `s` are at `slice_starts[s]..slice_starts[s + 1]`.
    slice_starts: Vec<usize>,
    columns: Vec<[u32; LANE_COUNT]>,
    values: Vec<[f64; LANE_COUNT]>,
    /// The position of each row's next entry.
    next_positions: Vec<usize>,
}

impl SlicedMatrix {
    /// A matrix of zeros with capacity for `row_lengths` entries in its rows.
    pub(crate) fn with_row_lengths(row_lengths: &[u32], column_count: usize) -> Self {
        let mut slice_starts = vec![0];
        let mut end = 0;
        for lengths in row_lengths.chunks(LANE_COUNT) {
            end += lengths.iter().copied().max().unwrap_or(0) as usize;
            slice_starts.push(end);
        }
        Self {
            row_count: row_lengths.len(),
            column_count: column_count.max(1),
            next_positions: (0..row_lengths.len()).map(|row| slice_starts[row / LANE_COUNT]).collect(),
            slice_starts,
            columns: allocate_zeros(end),
            values: allocate_zeros(end),
        }
    }

    /// The bytes of its entries, with the padding.
    pub(crate) fn measure_memory(&self) -> u64 {
        (size_of_val(&self.columns[..]) + size_of_val(&self.values[..])) as u64
    }

    /// Appends an entry to `row`, within the length that it was given.
    #[inline(always)]
    pub(crate) fn push_entry(&mut self, row: usize, column: u32, value: f64) {
        assert!((column as usize) < self.column_count);
        let position = self.next_positions[row];
        debug_assert!(position < self.slice_starts[row / LANE_COUNT + 1]);
        self.next_positions[row] = position + 1;
        self.columns[position][row % LANE_COUNT] = column;
        self.values[position][row % LANE_COUNT] = value;
    }

    /// The product with the finite `vector`. Each row is summed in the order of its entries.
    pub(crate) fn multiply_vector(&self, vector: &[f64]) -> Vec<f64> {
        let mut product = Vec::with_capacity(self.row_count + LANE_COUNT);
        vectorised!(_simd => for &[start, end] in self.slice_starts.array_windows() {
            product.extend(self.multiply_slice(start..end, vector));
        });
        product.truncate(self.row_count);
        product
    }

    /// Adds each row to `sum`, times `get_weight(row, its product with the vector)`. The entries are read from memory
    /// once for both products.
    #[inline(always)]
    pub(crate) fn add_weighted_rows(
        &self,
        vector: &[f64],
        mut get_weight: impl FnMut(usize, f64) -> f64,
        sum: &mut [f64],
    ) {
        assert!(sum.len() >= self.column_count);
        for (first_row, &[start, end]) in (0..).step_by(LANE_COUNT).zip(self.slice_starts.array_windows()) {
            let mut weights = self.multiply_slice(start..end, vector);
            for (row, weight) in (first_row..self.row_count).zip(&mut weights) {
                *weight = get_weight(row, *weight);
            }
            for (&columns, values) in self.columns[start..end].iter().zip(&self.values[start..end]) {
                let terms: [f64; LANE_COUNT] = std::array::from_fn(|lane| weights[lane] * values[lane]);
                for lane in 0..LANE_COUNT {
                    // SAFETY: every column is below `column_count`, which is at most the length of `sum`.
                    *unsafe { sum.get_unchecked_mut(columns[lane] as usize) } += terms[lane];
                }
            }
        }
    }

    #[inline(always)]
    fn multiply_slice(&self, positions: Range<usize>, vector: &[f64]) -> [f64; LANE_COUNT] {
        assert!(vector.len() >= self.column_count);
        let mut sums = [0.0; LANE_COUNT];
        for (columns, values) in self.columns[positions.clone()].iter().zip(&self.values[positions]) {
            prefetch(std::ptr::from_ref(columns).wrapping_add(PREFETCH_DISTANCE));
            prefetch(std::ptr::from_ref(values).wrapping_add(PREFETCH_DISTANCE));
            for lane in 0..LANE_COUNT {
                // SAFETY: every column is below `column_count`, which is at most the length of `vector`.
                sums[lane] += values[lane] * unsafe { vector.get_unchecked(columns[lane] as usize) };
            }
        }
        sums
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_equal_those_of_the_dense_matrix() {
        let get_value = |row: usize, column: usize| (row * column % 5) as f64;
        let list_columns = |row: usize| (0..13).filter(move |&column| get_value(row, column) != 0.0 && column < row);
        let lengths: Vec<u32> = (0..19).map(|row| list_columns(row).count() as u32).collect();
        let mut matrix = SlicedMatrix::with_row_lengths(&lengths, 13);
        let vector: Vec<f64> = (1..=13).map(f64::from).collect();
        let mut expected = vec![0.0; 19];
        for row in (0..19).rev() {
            for column in list_columns(row) {
                matrix.push_entry(row, column as u32, get_value(row, column));
                expected[row] += get_value(row, column) * vector[column];
            }
        }
        assert_eq!(matrix.multiply_vector(&vector), expected);

        let mut sum = vec![1.0; 13];
        matrix.add_weighted_rows(&vector, |row, product| product - row as f64, &mut sum);
        let mut expected_sum = vec![1.0; 13];
        for (row, product) in expected.iter().enumerate() {
            for column in list_columns(row) {
                expected_sum[column] += (product - row as f64) * get_value(row, column);
            }
        }
        assert_eq!(sum, expected_sum);
    }
}
