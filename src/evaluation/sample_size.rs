//! The effective number of test rows for each metric on a data set.

use crate::metrics::metric::Metric;
use crate::stats::sample_size::{Proportion, SampleSize};
use crate::store::records::dataset_entry::DatasetEntry;

/// A sample is small or imbalanced if (classes × rows of the rarest class)² / rows is at most this. For balanced
/// classes, that is the number of rows. For two classes, it is four times the expected number of true positives of the
/// minority class under random guessing, which must be large for the normal approximation to hold.
const MAX_SMALL_SAMPLE: f64 = 100.0;

/// The effective numbers of test rows.
pub(super) struct TestRowCounts<'a> {
    /// For each scored class; empty if the manifest does not record them.
    pub by_class: &'a [f64],
    /// Over all classes, if the rows have sample weights. Classes with unequal weights have a smaller effective size
    /// together than their sizes add up to.
    pub weighted_total: Option<f64>,
    /// The number of test sets that could be disjoint.
    pub disjoint_fold_count: f64,
}

impl<'a> TestRowCounts<'a> {
    pub(super) fn from_dataset(dataset: &'a DatasetEntry) -> Self {
        Self {
            by_class: dataset.effective_class_counts.get(..dataset.count_scored_classes()).unwrap_or_default(),
            weighted_total: dataset.weight.as_ref().map(|weight| weight.effective_row_count),
            disjoint_fold_count: (dataset.design.splits as f64).min(1.0 + 1.0 / dataset.design.test_over_train),
        }
    }
}

/// The sample size of `metric`; `None` if there are no class counts.
pub(super) fn compute_sample_size(rows: &TestRowCounts, positive: Option<usize>, metric: Metric) -> Option<SampleSize> {
    use Metric::*;
    let TestRowCounts { by_class: counts, weighted_total, disjoint_fold_count } = *rows;
    let iter_nonzero_counts = || counts.iter().copied().filter(|&count| count > 0.0);
    let min_count = iter_nonzero_counts().reduce(f64::min)?;
    let total_count: f64 = iter_nonzero_counts().sum();
    let class_count = iter_nonzero_counts().count() as f64;
    let pooled_count = weighted_total.unwrap_or(total_count);

    // The number of rows that the metric is a proportion of, unless it is an average over classes.
    let denominator = match (metric, positive) {
        (Accuracy | Error | F1Micro | F1Weighted | LogLoss | Brier | CalibrationError, _) => Some(pooled_count),
        (Specificity | Fpr | Npv, Some(class)) => Some(total_count - counts[class]),
        (Specificity | Fpr | Npv | Mcc | Kappa, None) => Some(pooled_count),
        (Precision | Recall | F1 | AveragePrecision, Some(class)) => Some(counts[class]),
        (Auc | AucOvo, Some(_)) => Some(min_count),
        _ => None,
    };
    // A class counts only in the folds that test it, so one row changes the mean by no more than one fold does.
    let row_count = denominator.unwrap_or(class_count * min_count.max(disjoint_fold_count)).max(1.0);
    // In a macro average or a correlation, a row affects both its true and its predicted class.
    let row_influence = if denominator.is_some() { 1.0 } else { 2.0 };

    let (low, high) = metric.get_range(counts.len()).into_inner();
    let proportion = (!metric.needs_probabilities()).then_some(Proportion { low, high, row_count });
    let mut min_standard_error = row_influence * proportion.map_or(1.0, |_| high - low) / row_count;
    if matches!(metric, Auc | AucOvo) && positive.is_some() && total_count > min_count {
        // With very few rows, the exact permutation variance of the Mann-Whitney statistic is the tighter bound.
        let permutation_variance = (total_count + 1.0) / (12.0 * min_count * (total_count - min_count));
        min_standard_error = min_standard_error.min(permutation_variance.sqrt());
    }
    // A metric that weights all rows equally depends on no single class, so only the rows outside the largest class
    // can be too few.
    let balanced_count = match metric {
        Accuracy | Error | F1Micro | F1Weighted | LogLoss | Brier | CalibrationError => {
            pooled_count.min(2.0 * (total_count - iter_nonzero_counts().fold(0.0, f64::max)))
        }
        _ => class_count * min_count,
    };
    let is_small = balanced_count * balanced_count / total_count <= MAX_SMALL_SAMPLE;
    Some(SampleSize { min_standard_error, proportion, is_small })
}
