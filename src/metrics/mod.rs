//! Classification metrics: predictions and true labels to numbers.
//!
//! A value is `None` where it is undefined. If the predictions have the scores that a metric requires, that depends
//! only on the true labels, so all learners are averaged over the same folds. The exception is NPV, which also
//! requires a negative prediction.

pub(crate) mod confusion_matrix;
pub(crate) mod fold_scores;
pub(crate) mod label_counts;
pub(crate) mod mean;
pub(crate) mod metric;
pub(crate) mod predictions;
pub(crate) mod reliability;
pub(crate) mod scorer;
pub(crate) mod threshold_curve;
pub(crate) mod weight_gradient;

#[cfg(test)]
pub(crate) mod test_support;
#[cfg(test)]
mod tests;

pub use metric::Metric;
pub use predictions::{Predictions, ScoreKind};
pub use scorer::Truth;
