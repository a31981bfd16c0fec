//! The margins of several linear functions of the same encoded features.

use super::coefficients::Coefficients;
use super::design_matrix::visit_encoded_rows;
use crate::data::dataset::Dataset;
use crate::preprocessing::encoder::Encoder;

#[derive(Clone, Copy)]
pub(super) struct LinearFunctions<'a> {
    pub encoder: &'a Encoder,
    pub coefficients: &'a [Coefficients],
}

impl LinearFunctions<'_> {
    /// The margin of each function for each of `rows`, in row-major order.
    pub(super) fn compute_margins(self, data: &Dataset, rows: &[u32]) -> Vec<f64> {
        let mut margins = Vec::with_capacity(rows.len() * self.coefficients.len());
        visit_encoded_rows(self.encoder, data, rows, |_, offsets| {
            margins.extend(self.coefficients.iter().map(|function| function.compute_margin(offsets)));
        });
        margins
    }

    /// Adds `sign` times the terms for `value` in `column` to the `margins` of one row.
    pub(super) fn add_terms(self, column: usize, value: f64, sign: f64, margins: &mut [f64]) {
        self.encoder.visit_value_offsets(column, value, |feature, offset| {
            for (margin, function) in margins.iter_mut().zip(self.coefficients) {
                *margin += sign * offset * function.weights()[feature as usize];
            }
        });
    }

    /// The column of each feature that has a nonzero weight.
    pub(super) fn list_weighted_columns(self) -> Vec<usize> {
        let has_weight = |feature: usize| self.coefficients.iter().any(|function| function.weights()[feature] != 0.0);
        let features = self.encoder.features().iter().enumerate();
        features.filter(|&(index, _)| has_weight(index)).map(|(_, feature)| feature.column).collect()
    }
}
