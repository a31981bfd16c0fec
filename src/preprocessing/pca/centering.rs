//! The encoding, the mean and the row weights from which principal components are computed.

use crate::data::column_values::ColumnValues;
use crate::data::dataset::{Dataset, Features};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::view::View;
use crate::numeric::lanczos::{EigenvectorCount, estimate_basis_memory, find_leading_eigenvectors};
use crate::numeric::simd::vectorised;
use crate::preprocessing::encoder::Encoder;
use crate::preprocessing::scale::Scale;
use std::sync::Arc;

/// Dense data with more encoded features per column than this is mostly one-hot zeros, and is treated as sparse.
pub(super) const MAX_DENSE_FEATURES_PER_COLUMN: usize = 8;

/// Maps a row to its encoded features minus their training mean.
#[derive(Clone)]
pub(super) struct Centering {
    pub encoder: Arc<Encoder>,
    /// The weighted mean of the training rows, as an offset from the encoder's origin.
    pub mean: Arc<[f64]>,
}

impl Centering {
    pub(super) fn new(train: &View, scale: Scale, context: &FitContext) -> FitResult<Self> {
        let encoder = Encoder::of(train, scale, context)?;
        let mut mean: Vec<f64> =
            encoder.features().iter().zip(encoder.origin()).map(|(feature, origin)| feature.mean - origin).collect();
        // The encoder's mean lacks the weights of a boosting round.
        if train.weights().is_some() {
            let factors = compute_row_factors(train);
            mean.fill(0.0);
            encoder.visit_offsets(train.data(), train.row_indices(), |index, feature, offset| {
                mean[feature as usize] += factors[index] * factors[index] * offset;
            });
        }
        Ok(Self { encoder, mean: mean.into() })
    }

    pub(super) fn feature_count(&self) -> usize {
        self.mean.len()
    }

    /// The columns of `data`, if it is dense and stays dense when it is encoded.
    pub(super) fn get_dense_columns<'a>(&self, data: &'a Dataset) -> Option<&'a [ColumnValues]> {
        match data.features() {
            Features::Dense(columns) if self.feature_count() <= MAX_DENSE_FEATURES_PER_COLUMN * columns.len() => {
                Some(columns)
            }
            _ => None,
        }
    }
}

/// The square root of each row's fraction of the total weight.
pub(super) fn compute_row_factors(train: &View) -> Vec<f64> {
    if train.weights().is_none() && train.sample().total_count() == train.row_indices().len() {
        return vec![(1.0 / train.row_indices().len() as f64).sqrt(); train.row_indices().len()];
    }
    let mut factors: Vec<f64> = (0..train.row_indices().len()).map(|index| train.weight(index)).collect();
    let total_weight = factors.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    vectorised!(_simd => for factor in &mut factors {
        *factor = (*factor / total_weight).sqrt();
    });
    factors
}

/// The leading eigenvectors of a matrix with this `trace`, within the timeout and the memory grant.
/// `add_product(vector, factor, product)` adds `factor` times the product of the matrix and `vector` to `product`.
pub(super) fn find_eigenvectors(
    dimension: usize,
    trace: f64,
    count: EigenvectorCount,
    context: &FitContext,
    mut add_product: impl FnMut(&[f64], f64, &mut [f64]),
) -> FitResult<Vec<Vec<f64>>> {
    if trace < f64::MIN_POSITIVE {
        return Ok(Vec::new());
    }
    find_leading_eigenvectors(dimension, count, |vector, product, basis_size| {
        context.require_memory(estimate_basis_memory(basis_size, dimension))?;
        add_product(vector, 1.0 / trace, product);
        context.check()
    })
}
