//! Tests a drop on a single test set with the stored predictions, where `compare` cannot decide from the scores.
//!
//! One score on each side says little about the noise of a learner without reruns. The predictions show on how many
//! rows the two models differ, and so whether the new one is significantly worse than the old one.

use super::noise::Noise;
use super::stored_results::StoredResults;
use crate::evaluation::run_comparison::{StoredRun, compare_runs};
use crate::metrics::metric::Metric;
use crate::store::prediction_store::PredictionStore;
use std::path::Path;

/// The old and the new results, with any predictions that their directories hold.
pub(super) struct PairedResults<'a> {
    results: [&'a StoredResults; 2],
    stores: [PredictionStore; 2],
}

impl<'a> PairedResults<'a> {
    pub(super) fn open(directories: [&Path; 2], results: [&'a StoredResults; 2]) -> Self {
        let stores = [0, 1].map(|side| PredictionStore::open(directories[side], results[side].manifest.build.id));
        Self { results, stores }
    }

    /// The two-sided p-value of a drop past `tolerance`. `None` if there is no such drop or no test, if either side has
    /// no stored predictions, or if reruns measured the noise, which is the better evidence.
    pub(super) fn test_drop(&self, dataset: &str, learner: &str, metric: Metric, tolerance: f64) -> Option<f64> {
        let entry = self.results[0].manifest.find_dataset(dataset).ok().filter(|entry| entry.design.splits == 1)?;
        let [old, new] = self.results.map(|side| side.get_scores(dataset, learner, metric));
        let Noise::Bounded(_) = old.estimate_noise(new, entry) else { return None };
        let runs = [0, 1].map(|side| StoredRun { manifest: &self.results[side].manifest, store: &self.stores[side] });
        let comparison = compare_runs(runs, dataset, learner, metric).ok()??;
        (metric.to_higher_is_better(comparison.difference) < -tolerance).then_some(comparison.significance?.p)
    }
}
