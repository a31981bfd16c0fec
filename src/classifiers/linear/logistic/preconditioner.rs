//! Approximations of the inverse Hessian under the L2 penalty. Both ignore the terms between different functions.

use super::loss::Iterate;
use crate::learn::context::FitResult;
use crate::numeric::block::{BLOCK_LEN, Block};
use crate::numeric::float::Float;
use crate::numeric::linalg::{add_scaled, dot_product, factorize_cholesky, solve_factorized};
use crate::numeric::simd::vectorised;
use crate::preprocessing::encoder::Encoder;

/// The lower bound on the curvature of an intercept, which no penalty keeps positive.
pub(super) const MIN_CURVATURE: f64 = 1e-30;

/// The mean and variance of each feature's offsets.
pub(super) struct FeatureMoments {
    means: Vec<f64>,
    variances: Vec<f64>,
}

impl FeatureMoments {
    pub(super) fn new(encoder: &Encoder) -> Self {
        let features = encoder.features().iter();
        Self {
            means: features.clone().zip(encoder.origin()).map(|(feature, origin)| feature.mean - origin).collect(),
            variances: features.map(|feature| feature.standard_deviation * feature.standard_deviation).collect(),
        }
    }

    /// The largest mean square of a column, including that of the intercept.
    pub(super) fn compute_max_mean_square(&self) -> f64 {
        self.iter_mean_squares().fold(1.0, f64::max)
    }

    /// The mean square of each feature's offsets.
    pub(super) fn iter_mean_squares(&self) -> impl Iterator<Item = f64> {
        self.means.iter().zip(&self.variances).map(|(mean, variance)| mean * mean + variance)
    }
}

/// An approximate inverse of the Hessian's diagonal block for one function.
pub(super) enum Preconditioner {
    /// Exact if the features are uncorrelated, and independent of the rows' curvatures. It needs no pass over them.
    Diagonal {
        /// The inverse curvature of each centred feature, followed by that of the intercept.
        inverse_curvatures: Vec<f64>,
    },
    /// The Cholesky factor of the block.
    Cholesky(Vec<f64>),
}

impl Preconditioner {
    /// The diagonal preconditioner of `function`, for the Hessian of the loss plus `diagonal`.
    pub(super) fn from_moments<T: Float>(
        iterate: &Iterate<T>,
        function: usize,
        moments: &FeatureMoments,
        diagonal: &[f64],
    ) -> Self {
        let total = sum_blocks(&iterate.rows.compute_curvatures(function)).max(MIN_CURVATURE);
        let variances = moments.variances.iter().chain([&1.0]);
        let curvatures = variances.zip(diagonal).map(|(variance, addend)| total * variance + addend);
        Self::Diagonal { inverse_curvatures: curvatures.map(f64::recip).collect() }
    }

    /// The Cholesky preconditioner of `function`, for the Hessian of the loss plus `diagonal`.
    pub(super) fn from_hessian<T: Float>(iterate: &Iterate<T>, function: usize, diagonal: &[f64]) -> FitResult<Self> {
        let width = iterate.matrix.width();
        let mut block =
            iterate.matrix.compute_gram_matrix(&iterate.rows.compute_curvatures(function), iterate.context)?;
        // This fraction of the diagonal exceeds the rounding error, so collinear features leave the block definite.
        let margin = if size_of::<T>() == size_of::<f32>() { 5e-7 } else { 1e-12 };
        for (element, addend) in block.iter_mut().step_by(width + 1).zip(diagonal) {
            *element += margin * *element + addend.max(MIN_CURVATURE);
        }
        factorize_cholesky(&mut block, width);
        Ok(Self::Cholesky(block))
    }

    /// Multiplies `vector`, which has the coefficients of one function, by the approximate inverse.
    pub(super) fn apply_inverse(&self, moments: &FeatureMoments, vector: &mut [f64]) {
        match self {
            Self::Cholesky(factor) => solve_factorized(factor, vector),
            Self::Diagonal { inverse_curvatures } => vectorised!(_simd => {
                let (weights, intercept) = vector.split_at_mut(moments.means.len());
                add_scaled(weights, -intercept[0], &moments.means);
                for (weight, inverse_curvature) in weights.iter_mut().zip(inverse_curvatures) {
                    *weight *= inverse_curvature;
                }
                intercept[0] = intercept[0] * inverse_curvatures[weights.len()] - dot_product(weights, &moments.means);
            }),
        }
    }
}

fn sum_blocks<T: Float>(blocks: &[Block<T>]) -> f64 {
    let mut sums = [T::default(); BLOCK_LEN];
    for block in blocks {
        for (sum, value) in sums.iter_mut().zip(block.0) {
            *sum += value;
        }
    }
    sums.into_iter().map(T::into).sum()
}
