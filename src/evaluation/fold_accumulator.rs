//! The sums over a learner's folds that require row-level predictions.

use super::single_test_set::{SingleTestSetResults, TestSetDesign};
use super::stored_fits::StoredFits;
use crate::metrics::confusion_matrix::ConfusionMatrix;
use crate::metrics::mean::RunningMean;
use crate::metrics::reliability::ReliabilityBins;
use crate::metrics::scorer::Scorer;
use crate::metrics::threshold_curve::InterpolatedCurves;
use crate::resample::method::{BootstrapEstimator, ResamplingMethod};

/// What one fold adds to a [`FoldAccumulator`].
pub(super) struct FoldContribution {
    row_indices: Vec<u32>,
    true_labels: Vec<u32>,
    predicted_labels: Vec<u32>,
    weights: Option<Vec<f64>>,
    class_auc: Vec<Option<f64>>,
    curves: Option<Box<InterpolatedCurves>>,
    reliability_bins: Option<Box<ReliabilityBins>>,
    single_test_set: Option<SingleTestSetResults>,
}

impl FoldContribution {
    pub(super) fn new(row_indices: &[u32], scorer: &Scorer, fits: &StoredFits) -> Self {
        let design = &fits.dataset.design;
        let predictions = scorer.predictions();
        let has_ranking_metrics = design.method != ResamplingMethod::Loo;
        let ranked_class_count = if has_ranking_metrics { predictions.class_count } else { 0 };
        let collect_row_results = || {
            let select_rows = |groups: &Vec<u32>| row_indices.iter().map(|&row| groups[row as usize]).collect();
            let groups: Option<Vec<u32>> = fits.plan.groups.as_ref().map(select_rows);
            let design = TestSetDesign::from_dataset(fits.dataset, fits.protocol.positive);
            SingleTestSetResults::new(scorer, groups.as_deref(), design, fits.protocol.metrics)
        };
        Self {
            row_indices: row_indices.to_vec(),
            true_labels: scorer.truth().labels.to_vec(),
            predicted_labels: predictions.labels.clone(),
            weights: scorer.truth().weights.map(<[f64]>::to_vec),
            class_auc: (0..ranked_class_count).map(|class| scorer.compute_class_auc(class)).collect(),
            curves: if has_ranking_metrics { scorer.compute_curves().map(Box::new) } else { None },
            reliability_bins: scorer.compute_reliability_bins().map(Box::new),
            single_test_set: (design.splits == 1 && design.time_order.is_none()).then(collect_row_results),
        }
    }
}

/// Sums over the successful fits of one learner on one data set.
pub(super) struct FoldAccumulator {
    pub confusion: ConfusionMatrix,
    pub single_test_set: SingleTestSetResults,
    pub reliability_bins: ReliabilityBins,
    class_auc: Vec<RunningMean>,
    curve_sum: InterpolatedCurves,
    curve_count: usize,
    /// Each row's error rate where it is out of bag; empty unless the estimator is .632 or .632+.
    row_errors: Vec<RunningMean>,
}

impl FoldAccumulator {
    pub(super) fn new(fits: &StoredFits) -> Self {
        let class_count = fits.protocol.class_count;
        let needs_row_errors = matches!(
            fits.protocol.method,
            ResamplingMethod::Bootstrap { estimator, .. } if estimator != BootstrapEstimator::Oob
        );
        Self {
            confusion: ConfusionMatrix::new(class_count),
            single_test_set: SingleTestSetResults::default(),
            reliability_bins: ReliabilityBins::default(),
            class_auc: vec![RunningMean::default(); class_count],
            curve_sum: InterpolatedCurves::ZERO,
            curve_count: 0,
            row_errors: vec![RunningMean::default(); if needs_row_errors { fits.plan.labels.len() } else { 0 }],
        }
    }

    pub(super) fn add_fold(&mut self, fold: FoldContribution) {
        self.confusion.add_rows(&fold.true_labels, &fold.predicted_labels, fold.weights.as_deref());
        for (mean, auc) in self.class_auc.iter_mut().zip(fold.class_auc) {
            if let Some(auc) = auc {
                mean.add_value(auc);
            }
        }
        if let Some(curves) = fold.curves {
            self.curve_sum.add_curves(&curves);
            self.curve_count += 1;
        }
        if let Some(bins) = fold.reliability_bins {
            self.reliability_bins.add_bins(&bins);
        }
        if !self.row_errors.is_empty() {
            for ((&row, actual), predicted) in fold.row_indices.iter().zip(fold.true_labels).zip(fold.predicted_labels)
            {
                self.row_errors[row as usize].add_value(f64::from(u8::from(actual != predicted)));
            }
        }
        if let Some(results) = fold.single_test_set {
            self.single_test_set = results;
        }
    }

    pub(super) fn average_class_auc(&self) -> Vec<Option<f64>> {
        self.class_auc.iter().map(RunningMean::get_mean).collect()
    }

    pub(super) fn average_curves(&self) -> Option<InterpolatedCurves> {
        self.curve_sum.clone().into_mean(self.curve_count)
    }

    /// The leave-one-out bootstrap error of Efron and Tibshirani (1997), for rows with these sample `weights`.
    pub(super) fn compute_leave_one_out_error(&self, weights: Option<&[f64]>) -> Option<f64> {
        let mut mean = RunningMean::default();
        for (row, errors) in self.row_errors.iter().enumerate() {
            if let Some(error) = errors.get_mean() {
                mean.add_weighted_value(error, weights.map_or(1.0, |weights| weights[row]));
            }
        }
        mean.get_mean()
    }
}
