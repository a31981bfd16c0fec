//! Principal axes of sparse data, which is centred implicitly so that it stays sparse.

use super::centering::{Centering, compute_row_factors, find_eigenvectors};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::view::View;
use crate::numeric::lanczos::EigenvectorCount;
use crate::numeric::linalg::{add_scaled, dot_product};
use crate::numeric::simd::vectorised;
use crate::numeric::sliced_matrix::SlicedMatrix;
use std::cmp::Reverse;

/// The centred data, in which training row `i` is `factors[i] * (offsets[i] - mean)`, or its transpose if that has
/// more rows. It is stored as `entries - row_terms * column_terms'`.
///
/// The training rows, and the features that vary, are sorted by descending number of entries.
struct CenteredMatrix {
    entries: SlicedMatrix,
    row_terms: Vec<f64>,
    column_terms: Vec<f64>,
    /// Whether a row is a feature.
    is_transposed: bool,
    /// The features that vary, in this matrix's order.
    features: Vec<u32>,
    /// The sum of the squares of all elements, or 0 if it is only rounding error.
    trace: f64,
}

/// The number of non-zero offsets in each training row and each feature.
struct EntryCounts {
    by_row: Vec<u32>,
    by_feature: Vec<u32>,
}

impl EntryCounts {
    fn new(train: &View, centering: &Centering) -> Self {
        let mut by_row = vec![0; train.row_indices().len()];
        let mut by_feature = vec![0; centering.feature_count()];
        let (row_counts, feature_counts) = (&mut by_row[..], &mut by_feature[..]);
        let (mut current_index, mut row_length) = (0, 0);
        centering.encoder.visit_offsets(train.data(), train.row_indices(), move |index, feature, offset| {
            row_length = if index == current_index { row_length } else { 0 } + u32::from(offset != 0.0);
            current_index = index;
            row_counts[index] = row_length;
            feature_counts[feature as usize] += u32::from(offset != 0.0);
        });
        Self { by_row, by_feature }
    }
}

/// The indices of `counts` by descending count.
fn sort_by_count(counts: &[u32]) -> Vec<u32> {
    let mut order: Vec<u32> = (0..counts.len() as u32).collect();
    order.sort_by_key(|&index| Reverse(counts[index as usize]));
    order
}

/// For each of `0..index_count`, its position in `order`, or 0 if it is absent.
fn invert_order(order: &[u32], index_count: usize) -> Vec<u32> {
    let mut positions = vec![0; index_count];
    for (&index, position) in order.iter().zip(0..) {
        positions[index as usize] = position;
    }
    positions
}

fn select_values<T: Copy>(values: &[T], indices: &[u32]) -> Vec<T> {
    indices.iter().map(|&index| values[index as usize]).collect()
}

impl CenteredMatrix {
    fn new(train: &View, centering: &Centering, counts: &EntryCounts) -> Self {
        let row_order = sort_by_count(&counts.by_row);
        let mut features = sort_by_count(&counts.by_feature);
        features.retain(|&feature| counts.by_feature[feature as usize] > 0);
        let row_positions = invert_order(&row_order, row_order.len());
        let feature_positions = invert_order(&features, centering.feature_count());
        let is_transposed = features.len() > row_order.len();
        let mut entries = match is_transposed {
            true => SlicedMatrix::with_row_lengths(&select_values(&counts.by_feature, &features), row_order.len()),
            false => SlicedMatrix::with_row_lengths(&select_values(&counts.by_row, &row_order), features.len()),
        };
        let factors = compute_row_factors(train);
        let mut squares = 0.0;
        centering.encoder.visit_offsets(
            train.data(),
            train.row_indices(),
            #[inline(always)]
            |index, feature, offset| {
                if offset != 0.0 {
                    let positions = (row_positions[index], feature_positions[feature as usize]);
                    let (row, column) = if is_transposed { (positions.1, positions.0) } else { positions };
                    let value = factors[index] * offset;
                    entries.push_entry(row as usize, column, value);
                    squares += value * value;
                }
            },
        );
        let factors = select_values(&factors, &row_order);
        let mean = select_values(&centering.mean, &features);
        let trace = Some(squares - dot_product(&mean, &mean)).filter(|&trace| trace > 1e-14 * squares).unwrap_or(0.0);
        let (row_terms, column_terms) = if is_transposed { (mean, factors) } else { (factors, mean) };
        Self { entries, row_terms, column_terms, is_transposed, features, trace }
    }

    /// Adds `factor` times the product of the transpose, this matrix and `vector` to `product`.
    fn add_gram_product(&self, vector: &[f64], factor: f64, product: &mut [f64]) {
        let column_product = dot_product(&self.column_terms, vector);
        let mut row_product = 0.0;
        let get_weight = |row: usize, entry_product: f64| {
            let weight = factor * (entry_product - self.row_terms[row] * column_product);
            row_product += self.row_terms[row] * weight;
            weight
        };
        vectorised!(_simd => self.entries.add_weighted_rows(vector, get_weight, product));
        add_scaled(product, -row_product, &self.column_terms);
    }

    /// The axis, with a value for each of `feature_count` features, of an `eigenvector` of the Gram matrix.
    fn convert_to_axis(&self, mut eigenvector: Vec<f64>, feature_count: usize) -> Vec<f64> {
        if self.is_transposed {
            let column_product = dot_product(&self.column_terms, &eigenvector);
            eigenvector = self.entries.multiply_vector(&eigenvector);
            add_scaled(&mut eigenvector, -column_product, &self.row_terms);
        }
        let mut axis = vec![0.0; feature_count];
        for (&feature, value) in self.features.iter().zip(eigenvector) {
            axis[feature as usize] = value;
        }
        axis
    }
}

/// The leading principal axes of `train`. They are not normalised.
pub(super) fn find_sparse_axes(
    train: &View,
    centering: &Centering,
    count: EigenvectorCount,
    context: &FitContext,
) -> FitResult<Vec<Vec<f64>>> {
    let counts = EntryCounts::new(train, centering);
    let matrix = CenteredMatrix::new(train, centering, &counts);
    let feature_count = centering.feature_count();
    context.run_with_held_memory(matrix.entries.measure_memory(), |context| {
        let add_product =
            |vector: &[f64], factor, product: &mut [f64]| matrix.add_gram_product(vector, factor, product);
        let eigenvectors = find_eigenvectors(matrix.column_terms.len(), matrix.trace, count, context, add_product)?;
        context.require_memory(16 * (eigenvectors.len() * feature_count) as u64)?;
        Ok(eigenvectors.into_iter().map(|eigenvector| matrix.convert_to_axis(eigenvector, feature_count)).collect())
    })
}
