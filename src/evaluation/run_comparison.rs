//! Tests one learner in two runs on the same splits against each other, from their stored predictions.

use super::aggregate::aggregate_learner;
use super::comparison::LearnerComparison;
use super::significance::compare_learners;
use super::stored_fits::StoredFits;
use crate::error::Result;
use crate::metrics::metric::Metric;
use crate::store::prediction_store::PredictionStore;
use crate::store::records::manifest::Manifest;

/// A finished run.
#[derive(Clone, Copy)]
pub(crate) struct StoredRun<'a> {
    pub manifest: &'a Manifest,
    pub store: &'a PredictionStore,
}

/// Compares `learner_name` in `new` with itself in `old` by `metric`, with the paired test of a study. The runs must
/// have the same data and splits for `dataset_name`. `None` if either has no estimate.
pub(crate) fn compare_runs(
    [old, new]: [StoredRun; 2],
    dataset_name: &str,
    learner_name: &str,
    metric: Metric,
) -> Result<Option<LearnerComparison>> {
    let metrics = [metric];
    let old_fits = StoredFits::open(old.manifest.find_dataset(dataset_name)?, old.manifest, old.store, &metrics)?;
    let new_fits = StoredFits::open(new.manifest.find_dataset(dataset_name)?, new.manifest, new.store, &metrics)?;
    let mut results = Vec::new();
    let mut row_results = Vec::new();
    for (run, fits) in [(old, &old_fits), (new, &new_fits)] {
        let Some(learner) = run.manifest.learners.iter().find(|learner| learner.name == learner_name) else {
            return Ok(None);
        };
        let (result, rows) = aggregate_learner(fits, learner)?;
        results.push(result);
        row_results.push(rows);
    }
    Ok(compare_learners(new_fits.dataset, &new_fits.protocol, 0, 0, &mut results, &row_results).against_baseline[1])
}
