//! Principal axes of dense data, from its covariance matrix or its Gram matrix.

use super::centering::{Centering, compute_row_factors, find_eigenvectors};
use crate::data::column_values::{ColumnValues, prefetch_next_columns};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::fit_cache::CacheKey;
use crate::learn::view::View;
use crate::numeric::lanczos::EigenvectorCount;
use crate::numeric::linalg::dot_product;
use crate::numeric::matrix_product::{DenseMatrix, MatrixPart};
use crate::numeric::simd::{CACHE_LINE_BYTES, prefetch, vectorised};
use crate::preprocessing::column_encoding::{ColumnEncoding, compute_offset, impute_value};
use crate::preprocessing::scale::{Scale, ScaleKey};
use std::ops::Range;

/// The numbers of rows and of features that are encoded at a time. They fix the order of summation.
pub(super) const ROWS_PER_BATCH: usize = 512;
pub(super) const FEATURES_PER_BATCH: usize = 96;

/// The smaller of the covariance matrix and the Gram matrix, which serves every number of components.
struct ProductMatrix(DenseMatrix);

impl CacheKey for ScaleKey<ProductMatrix> {
    type Value = ProductMatrix;

    fn measure_memory(matrix: &ProductMatrix) -> u64 {
        matrix.0.measure_memory()
    }
}

/// Some rows of a dense data set, centred.
#[derive(Clone, Copy)]
pub(super) struct DenseRows<'a> {
    pub centering: &'a Centering,
    pub columns: &'a [ColumnValues],
    /// Ascending.
    pub rows: &'a [u32],
    /// The factor on each row.
    pub factors: &'a [f64],
}

impl DenseRows<'_> {
    /// Overwrites `batch` with one row for each of `features`.
    pub(super) fn read_features(&self, features: Range<usize>, batch: &mut DenseMatrix) {
        let Centering { encoder, mean } = self.centering;
        batch.resize(features.len(), self.rows.len());
        let first_row = self.rows.first().map_or(0, |&row| row as usize);
        let is_consecutive = self.rows.last().is_some_and(|&row| row as usize + 1 - first_row == self.rows.len());
        vectorised!(_simd => for (index, feature) in features.enumerate() {
            let column = encoder.features()[feature].column;
            self.prefetch_next_rows(column);
            let values = batch.get_row_mut(index);
            let center = mean[feature];
            if is_consecutive && let ColumnEncoding::Numeric { anchor, factor, mean, .. } = encoder.encodings[column] {
                let sources = self.columns[column][first_row..].iter().zip(self.factors);
                for (value, (&source, row_factor)) in values.iter_mut().zip(sources) {
                    *value = (compute_offset(impute_value(source, mean), anchor, factor) - center) * row_factor;
                }
            } else {
                encoder.write_feature_offsets(self.columns, feature, self.rows, values);
                for (value, row_factor) in values.iter_mut().zip(self.factors) {
                    *value = (*value - center) * row_factor;
                }
            }
        });
    }

    /// Starts to load the rows in the columns after `column`. A batch is too short for the hardware prefetcher.
    #[inline(always)]
    fn prefetch_next_rows(&self, column: usize) {
        prefetch_next_columns(self.columns, column);
        if let Some(next) = self.columns.get(column + 1).filter(|next| next.len() > ROWS_PER_BATCH) {
            for &row in self.rows.iter().step_by(CACHE_LINE_BYTES / size_of::<f64>() - 1) {
                prefetch(next.as_ptr().wrapping_add(row as usize));
            }
        }
    }

    /// Calls `visit` with each batch of features, and the index of its first.
    pub(super) fn visit_feature_batches(
        &self,
        batch: &mut DenseMatrix,
        context: &FitContext,
        mut visit: impl FnMut(usize, &DenseMatrix),
    ) -> FitResult<()> {
        let feature_count = self.centering.feature_count();
        for first_feature in (0..feature_count).step_by(FEATURES_PER_BATCH) {
            context.check()?;
            self.read_features(first_feature..feature_count.min(first_feature + FEATURES_PER_BATCH), batch);
            visit(first_feature, batch);
        }
        Ok(())
    }

    fn is_wide(&self) -> bool {
        self.rows.len() < self.centering.feature_count()
    }

    fn compute_product_matrix(&self, context: &FitContext) -> FitResult<ProductMatrix> {
        let feature_count = self.centering.feature_count();
        let dimension = feature_count.min(self.rows.len());
        context.require_memory(estimate_product_memory(dimension))?;
        let mut product = DenseMatrix::new(dimension, dimension);
        let mut batch = DenseMatrix::new(0, 0);
        if self.is_wide() {
            self.visit_feature_batches(&mut batch, context, |_, batch| {
                product.add_weighted_rows(|row, feature| batch.get_row(feature)[row], batch, MatrixPart::LowerTriangle);
            })?;
        } else {
            for (rows, factors) in self.rows.chunks(ROWS_PER_BATCH).zip(self.factors.chunks(ROWS_PER_BATCH)) {
                context.check()?;
                Self { rows, factors, ..*self }.read_features(0..feature_count, &mut batch);
                product.add_dot_products(&batch, &batch, MatrixPart::LowerTriangle);
            }
        }
        product.mirror_lower_triangle();
        Ok(ProductMatrix(product))
    }

    /// The axes, not normalised, that correspond to `eigenvectors` of the Gram matrix.
    fn convert_to_axes(&self, eigenvectors: &[Vec<f64>], context: &FitContext) -> FitResult<Vec<Vec<f64>>> {
        let feature_count = self.centering.feature_count();
        context.require_memory(16 * (eigenvectors.len() * feature_count) as u64)?;
        let mut left = DenseMatrix::new(eigenvectors.len(), self.rows.len());
        for (index, eigenvector) in eigenvectors.iter().enumerate() {
            left.get_row_mut(index).copy_from_slice(eigenvector);
        }
        let mut axes: Vec<Vec<f64>> = eigenvectors.iter().map(|_| Vec::with_capacity(feature_count)).collect();
        self.visit_feature_batches(&mut DenseMatrix::new(0, 0), context, |_, batch| {
            let mut products = DenseMatrix::new(left.row_count(), batch.row_count());
            products.add_dot_products(&left, batch, MatrixPart::All);
            for (index, axis) in axes.iter_mut().enumerate() {
                axis.extend_from_slice(products.get_row(index));
            }
        })?;
        Ok(axes)
    }
}

/// The bytes of a product matrix of this `dimension`, and of one batch.
pub(super) fn estimate_product_memory(dimension: usize) -> u64 {
    8 * dimension as u64 * (dimension + ROWS_PER_BATCH) as u64
}

/// The leading principal axes of `train`, whose values are `columns`. They are not normalised.
pub(super) fn find_dense_axes(
    train: &View,
    columns: &[ColumnValues],
    centering: &Centering,
    scale: Scale,
    count: EigenvectorCount,
    context: &FitContext,
) -> FitResult<Vec<Vec<f64>>> {
    let rows = DenseRows { centering, columns, rows: train.row_indices(), factors: &compute_row_factors(train) };
    let key = ScaleKey::<ProductMatrix>::new(scale);
    let product_matrix =
        train.fold_cache().get_or_compute(key, context, |context| rows.compute_product_matrix(context))?;
    let ProductMatrix(matrix) = &*product_matrix;
    let trace = (0..matrix.row_count()).map(|index| matrix.get_row(index)[index]).sum();
    let add_product = |vector: &[f64], factor: f64, product: &mut [f64]| {
        vectorised!(_simd => for (index, value) in product.iter_mut().enumerate() {
            *value += factor * dot_product(matrix.get_row(index), vector);
        });
    };
    context.run_with_held_memory(matrix.measure_memory(), |context| {
        let eigenvectors = find_eigenvectors(matrix.row_count(), trace, count, context, add_product)?;
        if rows.is_wide() { rows.convert_to_axes(&eigenvectors, context) } else { Ok(eigenvectors) }
    })
}
