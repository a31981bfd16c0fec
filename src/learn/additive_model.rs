//! Models whose prediction for a row can be updated in constant time when one of its values changes.

use crate::data::dataset::Dataset;

/// A model whose scores are a function of some sums, each with one term for every feature column.
pub trait AdditiveModel: Sync {
    /// The sums of each of `rows` of `data`, in row-major order.
    fn compute_sums(&self, data: &Dataset, rows: &[u32]) -> Vec<f64>;

    /// Adds `sign` times the terms for `value` in `column` to the `sums` of one row.
    fn add_terms(&self, column: usize, value: f64, sign: f64, sums: &mut [f64]);

    /// Writes the score of every class for the row with these `sums`. The highest score is the predicted class.
    fn write_scores(&self, sums: &[f64], scores: &mut [f64]);
}
