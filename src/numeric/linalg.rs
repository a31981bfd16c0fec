//! Dense vector operations, and the Cholesky solver for small symmetric positive definite systems.

use super::simd::vectorised;
use fearless_simd::{f64x8, prelude::*};

/// The number of partial sums in a dot product, and of columns in a panel of the Cholesky factorisation.
const LANES: usize = 8;

/// The dot product over the common length of two vectors. It uses eight partial sums at every SIMD width.
#[inline(always)]
pub(crate) fn dot_product(left: &[f64], right: &[f64]) -> f64 {
    let length = left.len().min(right.len());
    let (left_chunks, left_tail) = left[..length].as_chunks::<LANES>();
    let (right_chunks, right_tail) = right[..length].as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (left, right) in left_chunks.iter().zip(right_chunks) {
        for lane in 0..LANES {
            sums[lane] += left[lane] * right[lane];
        }
    }
    let tail_sum: f64 = left_tail.iter().zip(right_tail).map(|(left, right)| left * right).sum();
    reduce_pairwise(sums, |left, right| left + right) + tail_sum
}

/// `target += factor * source` over the common length: BLAS's `axpy`.
#[inline(always)]
pub(crate) fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target += factor * source;
    }
}

/// Sums `lanes` in a fixed binary tree.
#[inline(always)]
fn reduce_pairwise<T: Copy>(lanes: [T; LANES], add: impl Fn(T, T) -> T) -> T {
    let add_pair = |first: usize| add(lanes[first], lanes[first + 4]);
    add(add(add_pair(0), add_pair(2)), add(add_pair(1), add_pair(3)))
}

/// Solves `matrix` x = `vector` by Cholesky factorisation and forward and back substitution, and overwrites
/// `vector` with x. Reads the lower triangle of the row-major `matrix`, and overwrites it with the factor.
pub(crate) fn solve_cholesky(matrix: &mut [f64], vector: &mut [f64]) {
    factorize_cholesky(matrix, vector.len());
    solve_factorized(matrix, vector);
}

/// Overwrites the lower triangle of the row-major `size` x `size` `matrix` with its Cholesky factor.
pub(crate) fn factorize_cholesky(matrix: &mut [f64], size: usize) {
    vectorised!(simd => factorize_panels(simd, matrix, size));
}

/// The substitutions of [`solve_cholesky`], for a `matrix` that [`factorize_cholesky`] has overwritten.
pub(crate) fn solve_factorized(matrix: &[f64], vector: &mut [f64]) {
    let size = vector.len();
    vectorised!(_simd => {
        for (index, row) in matrix.chunks_exact(size).enumerate() {
            vector[index] = (vector[index] - dot_product(&row[..index], vector)) / row[index];
        }
        for (index, row) in matrix.chunks_exact(size).enumerate().rev() {
            vector[index] /= row[index];
            let (unsolved, solved) = vector.split_at_mut(index);
            for (value, factor) in unsolved.iter_mut().zip(row) {
                *value -= factor * solved[0];
            }
        }
    });
}

/// Left-looking blocked Cholesky factorisation. A panel holds eight columns, one in each lane, so the factorised
/// part of a row is read once per panel.
#[inline(always)]
fn factorize_panels<S: Simd>(simd: S, matrix: &mut [f64], size: usize) {
    let mut panel = Vec::new();
    // For each row, its dot products with the panel's diagonal rows over the columns before the panel.
    let mut prefix_products = vec![[0.0; LANES]; size];
    for panel_start in (0..size).step_by(LANES) {
        let get_entry = |lane: usize, column: usize| matrix[(panel_start + lane).min(size - 1) * size + column];
        panel.clear();
        panel.extend((0..panel_start).map(|column| std::array::from_fn::<_, LANES, _>(|lane| get_entry(lane, column))));
        for (row, products) in matrix.chunks_exact(size).zip(&mut prefix_products).skip(panel_start) {
            let mut sums = [f64x8::splat(simd, 0.0); LANES];
            for (values, panel_columns) in row.as_chunks::<LANES>().0.iter().zip(panel.as_chunks::<LANES>().0) {
                for index in 0..LANES {
                    sums[index] += f64x8::from_slice(simd, &panel_columns[index]) * values[index];
                }
            }
            reduce_pairwise(
                sums,
                #[inline(always)]
                |left, right| left + right,
            )
            .store_slice(products);
        }
        // Column order makes consecutive entries independent of each other.
        for (lane, column) in (panel_start..size).take(LANES).enumerate() {
            let (pivot_row, lower_rows) = matrix[column * size..].split_at_mut(size);
            let dot_within_panel = |left: &[f64], right: &[f64]| {
                (panel_start..column).map(|index| left[index] * right[index]).sum::<f64>()
            };
            let pivot = pivot_row[column] - (prefix_products[column][lane] + dot_within_panel(pivot_row, pivot_row));
            // In a nearly singular matrix, rounding can make a pivot zero or negative.
            pivot_row[column] = pivot.max(1e-14 * pivot_row[column].abs()).sqrt();
            for (row, products) in lower_rows.chunks_exact_mut(size).zip(&prefix_products[column + 1..]) {
                row[column] = (row[column] - (products[lane] + dot_within_panel(row, pivot_row))) / pivot_row[column];
            }
        }
    }
}
