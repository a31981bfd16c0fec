//! The input and output of the linear SVM's solvers.

use super::coefficients::Coefficients;
use super::design_matrix::{DesignMatrix, SparseRow};
use crate::learn::context::FitContext;

/// The rows of one fit. They define one binary problem per class, in which that class is positive.
pub(crate) struct Problem<'a> {
    pub matrix: &'a DesignMatrix,
    pub rows: Vec<TrainingRow>,
    /// For each class, the factor on its rows' costs in the problem where it is positive.
    pub positive_weights: Vec<f64>,
    pub tolerance: f64,
    /// Whether the features come from the step `tfidf`.
    pub has_terms: bool,
    pub context: &'a FitContext,
}

/// A training row with a positive weight.
#[derive(Clone, Copy)]
pub(crate) struct TrainingRow {
    /// Its index in the design matrix.
    pub index: u32,
    pub class: u32,
    /// Its C in the problems where it is negative.
    pub cost: f64,
}

/// The solution of one binary problem.
pub(crate) struct Solution {
    pub coefficients: Coefficients,
    /// Whether the solver reached the tolerance within its iteration limit.
    pub converged: bool,
}

impl Problem<'_> {
    /// The label, +1 or -1, and the C of `row` in the problem of `positive_class`.
    pub(crate) fn get_label_and_cost(&self, row: TrainingRow, positive_class: usize) -> (f64, f64) {
        let if_positive = (1.0, row.cost * self.positive_weights[positive_class]);
        std::hint::select_unpredictable(row.class as usize == positive_class, if_positive, (-1.0, row.cost))
    }

    /// The offsets of `row` from the origin.
    #[inline(always)]
    pub(crate) fn get_offsets(&self, row: TrainingRow) -> SparseRow<'_> {
        self.matrix.get_row(row.index as usize)
    }

    /// The encoder's origin, which has one element per feature.
    pub(crate) fn origin(&self) -> &[f64] {
        self.matrix.encoder.origin()
    }
}
