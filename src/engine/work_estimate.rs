//! The inner fits and the time that a run needs for one data set, for `foldwise check`.

use super::learner_plan::is_rerun;
use super::loaded_dataset::LoadedDataset;
use super::memory_estimates::estimate_training_shape;
use crate::data::dataset::Shape;
use crate::learn::learner::{Learner, estimate_shared_seconds};
use crate::spec::experiment::Experiment;
use serde::Serialize;

// The constants are fitted to runs; `benches/tuning.py estimate` measures the result.

/// The seconds to load, audit and report a data set, and to do so for each of its values.
const SECONDS_PER_DATASET: f64 = 0.02;
const SECONDS_PER_VALUE: f64 = 1e-7;

/// The measured time of fits over the estimate of their learners, on dense data, and on sparse data or text.
const DENSE_TIME_FACTOR: f64 = 1.5;
const SPARSE_TIME_FACTOR: f64 = 6.0;

/// The seconds to store and score a fit, and to do so for each of its predicted scores.
const SECONDS_PER_FIT: f64 = 1e-4;
const SECONDS_PER_SCORE: f64 = 1e-7;

/// The work of all learners on one data set.
#[derive(Serialize)]
pub(crate) struct WorkEstimate {
    /// The sum of [`Learner::count_inner_fits`] over the fits, without reruns.
    #[serde(rename = "inner_fits")]
    pub inner_fit_count: usize,
    /// The estimated seconds on one thread.
    #[serde(rename = "estimated_cpu_seconds")]
    pub cpu_seconds: f64,
}

impl WorkEstimate {
    pub(super) fn new(experiment: &Experiment, dataset: &LoadedDataset) -> Self {
        let design = dataset.splits.compute_design();
        let shape = dataset.data.compute_shape();
        let training_shape =
            estimate_training_shape(shape.with_row_count(dataset.data.training_row_count()), design.method);
        let learners: Vec<&dyn Learner> = experiment.learners.iter().map(|spec| &*spec.configured.learner).collect();
        let rerun_specs = experiment.learners.iter().filter(|spec| is_rerun(experiment, spec));
        let rerun_learners: Vec<&dyn Learner> = rerun_specs.map(|spec| &*spec.configured.learner).collect();

        let score_count = design.count_predictions(shape.row_count) * shape.class_count as f64;
        let scoring_seconds = design.splits as f64 * SECONDS_PER_FIT + score_count * SECONDS_PER_SCORE;
        let is_sparse = shape.is_sparse || shape.text_column_count > 0;
        let time_factor = if is_sparse { SPARSE_TIME_FACTOR } else { DENSE_TIME_FACTOR };
        let estimate_all_splits = |learners: &[&dyn Learner], shape: &Shape| {
            design.splits as f64 * time_factor * estimate_shared_seconds(learners, shape)
                + learners.len() as f64 * scoring_seconds
        };
        let value_count = shape.row_count as f64 * (shape.cells_per_row + shape.text_bytes_per_row / 8.0);
        let mut cpu_seconds = SECONDS_PER_DATASET + SECONDS_PER_VALUE * value_count;
        cpu_seconds += estimate_all_splits(&learners, &training_shape);
        for fraction in &experiment.learning_curve {
            let row_count = (training_shape.row_count as f64 * fraction).ceil() as usize;
            cpu_seconds += estimate_all_splits(&learners, &training_shape.with_row_count(row_count));
        }
        if design.method.needs_training_error() {
            cpu_seconds += time_factor * estimate_shared_seconds(&learners, &shape);
        }
        cpu_seconds +=
            dataset.count_reruns(experiment, &design) as f64 * estimate_all_splits(&rerun_learners, &training_shape);
        let inner_fit_count = learners.iter().map(|learner| learner.count_inner_fits()).fold(0, usize::saturating_add);
        Self { inner_fit_count: inner_fit_count.saturating_mul(dataset.count_fits(experiment)), cpu_seconds }
    }
}
