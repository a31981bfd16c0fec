//! The results of a study.

use super::cross_dataset_ranking::CrossDatasetRanking;
use super::dataset_summary::DatasetSummary;
use super::learner_result::LearnerResult;
use super::stored_fits::collect_in_order;
use super::thread_limit::run_within_memory;
use crate::error::{Error, Result};
use crate::metrics::metric::Metric;
use crate::store::prediction_store::PredictionStore;
use crate::store::records::manifest::Manifest;
use rayon::prelude::*;

/// The estimates, comparisons and rankings of a study.
#[derive(Clone, Debug)]
pub(crate) struct Summary {
    /// The metrics.
    pub metrics: Vec<Metric>,
    /// The learners' names.
    pub learners: Vec<String>,
    /// The index of the learner that the others are tested against.
    pub baseline: usize,
    /// The spec's `rope`. If it is set, every test has posterior probabilities.
    pub rope: Option<f64>,
    /// The results on each data set.
    pub datasets: Vec<DatasetSummary>,
    /// The ranking by each metric; empty unless there are at least two data sets and two learners.
    pub rankings: Vec<CrossDatasetRanking>,
}

/// One learner's result on one data set, with the names that identify it.
#[derive(Clone, Copy)]
pub(crate) struct ResultEntry<'a> {
    /// The metrics of `result.estimates`.
    pub metrics: &'a [Metric],
    /// The data set.
    pub dataset: &'a DatasetSummary,
    /// The learner's name.
    pub learner: &'a str,
    /// The result.
    pub result: &'a LearnerResult,
}

impl Summary {
    /// Scores the stored fits of a finished study, and compares its learners.
    pub(crate) fn from_store(manifest: &Manifest, store: &PredictionStore) -> Result<Self> {
        let create_error =
            |kind: &str, name: &str| Error::new(format!("the manifest names an unknown {kind} `{name}`"));
        let parse_metric = |name: &String| Metric::from_name(name).ok_or_else(|| create_error("metric", name));
        let metrics: Vec<Metric> = manifest.metrics.iter().map(parse_metric).collect::<Result<_>>()?;
        let learners: Vec<String> = manifest.learners.iter().map(|learner| learner.name.clone()).collect();
        let baseline = learners.iter().position(|name| *name == manifest.baseline);
        let baseline = baseline.ok_or_else(|| create_error("baseline", &manifest.baseline))?;

        let summarize_dataset = |dataset| DatasetSummary::from_store(dataset, manifest, store, &metrics, baseline);
        let datasets =
            run_within_memory(manifest, || collect_in_order(manifest.datasets.par_iter().map(summarize_dataset)))?;
        let ranked_metrics = if datasets.len() > 1 && learners.len() > 1 { &metrics[..] } else { &[] };
        let rope = manifest.get_rope();
        let rank_learners =
            |(index, &metric)| CrossDatasetRanking::new(&datasets, learners.len(), baseline, index, metric, rope);
        let rankings = ranked_metrics.par_iter().enumerate().map(rank_learners).collect();
        Ok(Self { metrics, learners, baseline, rope, datasets, rankings })
    }

    /// Each learner's result on `dataset`.
    pub(crate) fn iter_dataset_entries<'a>(
        &'a self,
        dataset: &'a DatasetSummary,
    ) -> impl Iterator<Item = ResultEntry<'a>> {
        let results = self.learners.iter().zip(&dataset.results);
        results.map(move |(learner, result)| ResultEntry { metrics: &self.metrics, dataset, learner, result })
    }

    /// Each learner's result on each data set, ordered by data set.
    pub(crate) fn iter_entries(&self) -> impl Iterator<Item = ResultEntry<'_>> {
        self.datasets.iter().flat_map(|dataset| self.iter_dataset_entries(dataset))
    }
}
