//! The results of all learners on one data set.

use super::aggregate::aggregate_learner;
use super::comparison::MetricComparison;
use super::learner_result::LearnerResult;
use super::metric_estimate::MetricEstimate;
use super::significance::compare_learners;
use super::stored_fits::{StoredFits, collect_in_order};
use crate::error::Result;
use crate::metrics::metric::Metric;
use crate::resample::splits::SplitId;
use crate::store::fit::FitKind;
use crate::store::prediction_store::PredictionStore;
use crate::store::records::dataset_entry::DatasetEntry;
use crate::store::records::manifest::Manifest;
use rayon::prelude::*;

/// The results of all learners on one data set.
#[derive(Clone, Debug)]
pub(crate) struct DatasetSummary {
    /// The data set's name.
    pub name: String,
    /// The class names.
    pub classes: Vec<String>,
    /// The positive class in binary classification.
    pub positive: Option<usize>,
    /// The splits, in the order of all per-fold values.
    pub splits: Vec<SplitId>,
    /// The result of each learner.
    pub results: Vec<LearnerResult>,
    /// The comparison of the learners by each metric.
    pub comparisons: Vec<MetricComparison>,
}

impl DatasetSummary {
    pub(super) fn from_store(
        dataset: &DatasetEntry,
        manifest: &Manifest,
        store: &PredictionStore,
        metrics: &[Metric],
        baseline: usize,
    ) -> Result<Self> {
        let fits = StoredFits::open(dataset, manifest, store, metrics)?;
        let protocol = fits.protocol;
        let splits = fits.plan.fits.iter().filter(|fit| fit.kind == FitKind::Split).map(|fit| fit.split).collect();
        let aggregates =
            collect_in_order(manifest.learners.par_iter().map(|learner| aggregate_learner(&fits, learner)))?;
        let (mut results, row_results): (Vec<_>, Vec<_>) = aggregates.into_iter().unzip();
        let comparisons = (0..metrics.len())
            .map(|metric_index| {
                compare_learners(dataset, &protocol, metric_index, baseline, &mut results, &row_results)
            })
            .collect();
        Ok(Self {
            name: dataset.name.clone(),
            classes: dataset.classes.clone(),
            positive: protocol.positive,
            splits,
            results,
            comparisons,
        })
    }

    /// Each learner's estimate of the metric at `metric_index`.
    pub(crate) fn iter_estimates(&self, metric_index: usize) -> impl Iterator<Item = &MetricEstimate> {
        self.results.iter().map(move |result| &result.estimates[metric_index])
    }

    /// The first defined estimate of the metric at `metric_index`. All defined ones have the same aggregation.
    pub(crate) fn find_defined_estimate(&self, metric_index: usize) -> Option<&MetricEstimate> {
        self.iter_estimates(metric_index).find(|score| score.estimate.is_some())
    }
}
