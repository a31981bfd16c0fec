//! Reads stored fits and scores them, with only a bounded number of predictions in memory at a time.

use super::estimation::FoldOutcome;
use super::protocol::{FitScores, LabeledRows, ScoringProtocol};
use crate::error::{Error, Result};
use crate::learn::diagnostic::FitDiagnostic;
use crate::metrics::fold_scores::FoldScores;
use crate::metrics::metric::Metric;
use crate::metrics::scorer::Scorer;
use crate::store::fit::{FitPlan, PlannedFit, StoredFit};
use crate::store::prediction_store::PredictionStore;
use crate::store::records::dataset_entry::DatasetEntry;
use crate::store::records::learner_entry::LearnerEntry;
use crate::store::records::manifest::Manifest;
use rayon::prelude::*;

/// The stored fits of one data set.
pub(super) struct StoredFits<'a> {
    pub store: &'a PredictionStore,
    pub dataset: &'a DatasetEntry,
    pub plan: FitPlan,
    pub protocol: ScoringProtocol<'a>,
}

/// A stored fit after scoring, without its predictions.
pub(super) struct ScoredFit {
    pub planned: PlannedFit,
    pub training_size: usize,
    pub diagnostics: Vec<FitDiagnostic>,
    pub fit_seconds: f64,
    pub predict_seconds: f64,
    /// The scores, or the error message if the fit failed.
    pub outcome: std::result::Result<FitScores, String>,
}

impl ScoredFit {
    pub(super) fn as_fold_outcome(&self) -> FoldOutcome<'_> {
        FoldOutcome { repeat: self.planned.split.repeat, scores: self.outcome.as_ref().ok() }
    }

    pub(super) fn is_unconverged(&self) -> bool {
        self.outcome.is_ok() && self.diagnostics.contains(&FitDiagnostic::Unconverged)
    }
}

impl<'a> StoredFits<'a> {
    /// Reads the plan of `dataset`, whose fits are to be scored by `metrics`.
    pub(super) fn open(
        dataset: &'a DatasetEntry,
        manifest: &Manifest,
        store: &'a PredictionStore,
        metrics: &'a [Metric],
    ) -> Result<Self> {
        let plan = store.read_plan(dataset)?;
        if plan.labels.iter().any(|&label| label as usize >= dataset.classes.len()) {
            let message = format!("the manifest lacks classes that the stored fits of `{}` have", dataset.name);
            return Err(Error::new(message).with_help("run the spec again"));
        }
        let positive = dataset.classes.iter().position(|class| Some(class) == dataset.positive.as_ref());
        let protocol = ScoringProtocol {
            class_count: dataset.classes.len(),
            scored_class_count: dataset.count_scored_classes(),
            is_weighted: plan.weights.is_some(),
            is_pooled: manifest.pooled,
            has_training_scores: manifest.training_scores,
            rope: manifest.get_rope(),
            ..ScoringProtocol::new(metrics, dataset.design.method, &dataset.class_counts, positive)
        };
        Ok(Self { store, dataset, plan, protocol })
    }

    /// Scores the `planned_fits` of `learner` in parallel.
    ///
    /// `extract` receives the test row indices and the scorer of each successful fit. Its results are passed to
    /// `accumulate` in the order of `planned_fits`, so that sums do not depend on the number of threads.
    pub(super) fn score_fits<T: Send>(
        &self,
        learner: &LearnerEntry,
        planned_fits: &[PlannedFit],
        extract: impl Fn(&[u32], &Scorer) -> T + Sync,
        mut accumulate: impl FnMut(T),
    ) -> Result<Vec<ScoredFit>> {
        const ROWS_PER_TASK: usize = 1 << 11;
        const ROWS_PER_BATCH: usize = 1 << 20;
        let row_count = self.plan.labels.len().max(1);
        let fits_per_task = (ROWS_PER_TASK / row_count).max(1);
        let fits_per_batch = (ROWS_PER_BATCH / row_count).min(1024).max(rayon::current_num_threads());
        let mut scored_fits = Vec::with_capacity(planned_fits.len());
        for batch in planned_fits.chunks(fits_per_batch) {
            let results = batch.par_chunks(fits_per_task).flat_map_iter(|task| {
                let fits = self.store.read_fits(learner, task).zip(task);
                fits.map(|(fit, planned)| Ok(self.score_fit(fit?, planned, &extract)))
            });
            for (scored_fit, extracted) in collect_in_order(results)? {
                scored_fits.push(scored_fit);
                if let Some(extracted) = extracted {
                    accumulate(extracted);
                }
            }
        }
        Ok(scored_fits)
    }

    fn score_fit<T>(
        &self,
        fit: StoredFit,
        planned: &PlannedFit,
        extract: impl Fn(&[u32], &Scorer) -> T,
    ) -> (ScoredFit, Option<T>) {
        let StoredFit { test_rows, report, training_size, training } = fit;
        let protocol = &self.protocol;
        let mut extracted = None;
        let outcome = report.outcome.map_err(|error| error.to_string()).map(|predictions| {
            let rows = self.select_rows(&test_rows);
            let scorer = protocol.create_scorer(&predictions, &rows);
            let mut scores = FitScores::new(&scorer, protocol.metrics);
            scores.training = training.filter(|_| protocol.has_training_scores).map(|training| {
                let rows = self.select_rows(&training.row_indices);
                FoldScores::new(&protocol.create_scorer(&training.predictions, &rows), protocol.metrics)
            });
            extracted = Some(extract(&test_rows, &scorer));
            scores
        });
        let scored_fit = ScoredFit {
            planned: *planned,
            training_size,
            diagnostics: report.diagnostics,
            fit_seconds: report.fit_seconds,
            predict_seconds: report.predict_seconds,
            outcome,
        };
        (scored_fit, extracted)
    }

    fn select_rows(&self, row_indices: &[u32]) -> LabeledRows {
        LabeledRows::select(&self.plan.labels, self.plan.weights.as_deref(), row_indices)
    }
}

/// Collects parallel `results`. Of several errors it returns the one with the lowest index, which is deterministic.
pub(super) fn collect_in_order<T: Send>(results: impl ParallelIterator<Item = Result<T>>) -> Result<Vec<T>> {
    results.collect::<Vec<_>>().into_iter().collect()
}
