//! Computes scores, estimates and comparisons from predictions. It produces only numbers; `report` formats them.
//!
//! Learners, metrics and data sets are indices into the corresponding fields of [`summary::Summary`], which follow the
//! order of the manifest.

pub(crate) mod aggregate;
pub(crate) mod comparison;
pub(crate) mod cross_dataset_ranking;
pub(crate) mod cross_validation;
pub(crate) mod dataset_summary;
pub(crate) mod estimation;
pub(crate) mod feature_importance;
pub(crate) mod feature_selection;
pub(crate) mod fold_accumulator;
pub(crate) mod learner_result;
pub(crate) mod matrix_ranking;
pub(crate) mod metric_estimate;
pub(crate) mod paired_tester;
pub(crate) mod postprocessing;
pub(crate) mod prediction_comparison;
pub(crate) mod prediction_scores;
pub(crate) mod protocol;
pub(crate) mod rerun_variation;
pub(crate) mod run_comparison;
pub(crate) mod sample_size;
pub(crate) mod significance;
pub(crate) mod single_test_set;
pub(crate) mod stacking;
pub(crate) mod stored_fits;
pub(crate) mod summary;
pub(crate) mod thread_limit;

#[cfg(test)]
pub(crate) mod test_support;
#[cfg(test)]
mod tests;
#[cfg(test)]
mod time_series_tests;
