//! A linear decision function, expressed relative to the encoder's origin.

use super::design_matrix::SparseRow;
use crate::numeric::linalg::dot_product;

/// One weight per feature, followed by the margin at the encoder's origin. With that in place of the bias, a margin
/// needs only the row's sparse offsets.
#[derive(Clone)]
pub(crate) struct Coefficients(pub Vec<f64>);

impl Coefficients {
    /// The weight of each feature.
    pub(crate) fn weights(&self) -> &[f64] {
        &self.0[..self.0.len() - 1]
    }

    #[inline(always)]
    fn margin_at_origin(&self) -> f64 {
        self.0[self.0.len() - 1]
    }

    /// The decision score of the row with these `offsets`.
    #[inline(always)]
    pub(crate) fn compute_margin(&self, offsets: SparseRow) -> f64 {
        offsets.dot_product(&self.0) + self.margin_at_origin()
    }

    /// The margin where every encoded feature is 0.
    pub(crate) fn compute_bias(&self, origin: &[f64]) -> f64 {
        self.margin_at_origin() - dot_product(&self.0, origin)
    }
}
