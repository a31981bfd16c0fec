//! Weighted sums of the outer products of sparse rows, which form the Hessian of a loss.

use super::design_matrix::SparseRow;
use crate::learn::context::{FitContext, FitResult};
use crate::numeric::simd::vectorised;

/// The number of rows that are added between two checks of the timeout.
const ROWS_PER_TIMEOUT_CHECK: usize = 1024;

/// The number of dense rows that are added to the matrix in one pass over it.
const DENSE_GROUP_LEN: usize = 6;

/// A row's offsets with a factor.
#[derive(Clone, Copy)]
pub(crate) struct ScaledRow<'a> {
    pub offsets: SparseRow<'a>,
    pub factor: f64,
}

/// Adds factor x (offsets, 1)(offsets, 1)' for each of `rows` to the lower triangle of the `size` x `size` `matrix`.
pub(crate) fn add_outer_products(
    matrix: &mut [f64],
    size: usize,
    rows: &[ScaledRow],
    context: &FitContext,
) -> FitResult<()> {
    for rows in rows.chunks(ROWS_PER_TIMEOUT_CHECK) {
        context.check()?;
        vectorised!(_simd => add_batch(matrix, size, rows));
    }
    Ok(())
}

#[inline(always)]
fn add_batch(matrix: &mut [f64], size: usize, rows: &[ScaledRow]) {
    let (feature_rows, bias_row) = matrix.split_at_mut(size * (size - 1));
    for rows in rows.chunks(DENSE_GROUP_LEN) {
        let is_dense = |row: &ScaledRow| row.offsets.values.len() == size - 1;
        let dense_group = <&[_; DENSE_GROUP_LEN]>::try_from(rows).ok().filter(|rows| rows.iter().all(is_dense));
        if let Some(rows) = dense_group {
            for (feature, sums) in feature_rows.chunks_exact_mut(size).enumerate() {
                let mut values = [&[][..]; DENSE_GROUP_LEN];
                let mut factors = [0.0; DENSE_GROUP_LEN];
                for member in 0..DENSE_GROUP_LEN {
                    values[member] = &rows[member].offsets.values[..=feature];
                    factors[member] = rows[member].factor * rows[member].offsets.values[feature];
                }
                for (column, sum) in sums[..=feature].iter_mut().enumerate() {
                    let mut total = *sum;
                    for member in 0..DENSE_GROUP_LEN {
                        total += factors[member] * values[member][column];
                    }
                    *sum = total;
                }
            }
        }
        for &ScaledRow { offsets, factor } in rows {
            if dense_group.is_none() {
                for (entry, (&feature, &value)) in offsets.features.iter().zip(offsets.values).enumerate() {
                    let prefix = SparseRow { features: &offsets.features[..=entry], values: &offsets.values[..=entry] };
                    prefix.add_scaled_to(factor * value, &mut feature_rows[feature as usize * size..][..size]);
                }
            }
            offsets.add_scaled_to(factor, bias_row);
            bias_row[size - 1] += factor;
        }
    }
}
