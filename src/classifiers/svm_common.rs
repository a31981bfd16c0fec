//! What the kernel SVM and the linear SVM share: parameter ranges, overflow limits and the selection of rows.

use crate::learn::context::FitError;
use crate::learn::view::View;
use crate::numeric::range::Number;

/// The valid values of the hyperparameter `c`.
pub(crate) const C_RANGE: Number = Number::Positive;

/// The valid values of the hyperparameter `tolerance`.
pub(crate) const TOLERANCE_RANGE: Number = Number::Positive;

/// The largest kernel value. Sums of its square are still finite.
pub(crate) const MAX_KERNEL_VALUE: f64 = 1e150;

/// The error of a fit whose kernel values or norms would overflow `f64`.
pub(crate) fn create_overflow_error() -> FitError {
    FitError::Other("the features are too large for an SVM; set `scale: standard`, or lower `gamma` or `degree`".into())
}

/// The indices of one training row.
pub(crate) struct RowIndices {
    /// In [`View::row_indices`].
    pub in_view: usize,
    /// In [`View::preprocessing_sample`].
    pub in_preprocessing_sample: usize,
}

/// The rows of `train` whose weight is positive, ascending.
pub(crate) fn iter_weighted_rows(train: &View) -> impl Iterator<Item = RowIndices> {
    // Both lists are ascending, so one pass over each matches them.
    let mut sample_rows = train.preprocessing_sample().rows.iter().enumerate();
    let weighted_rows = train.row_indices().iter().enumerate().filter(|&(index, _)| train.weight(index) > 0.0);
    weighted_rows.filter_map(move |(in_view, row)| {
        let (in_preprocessing_sample, _) = sample_rows.find(|&(_, sample_row)| sample_row == row)?;
        Some(RowIndices { in_view, in_preprocessing_sample })
    })
}
