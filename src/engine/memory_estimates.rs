//! Size estimates of a data set, of its training sets, of a fit and of a study's results.
//!
//! The constants are measured peaks of resident memory, rounded up.

use super::learner_plan::is_rerun;
use super::loaded_dataset::LoadedDataset;
use crate::data::dataset::{Dataset, Shape};
use crate::error::Result;
use crate::learn::learner::Learner;
use crate::metrics::label_counts::ClassCounts;
use crate::resample::method::{ResamplingDesign, ResamplingMethod};
use crate::spec::experiment::Experiment;
use crate::stats::test_set_bootstrap::plan::{MAX_BLOCK_COUNT, RESAMPLE_COUNT};
use crate::system::resources::{MemoryLimit, resolve_memory_limit};

/// The number of simultaneous copies of a fit's scores: while they are encoded and compressed for the store, and while
/// they are decoded and ranked.
const SCORE_COPIES: u64 = 4;

/// The shape of a typical training set.
pub(crate) fn estimate_training_shape(shape: Shape, method: ResamplingMethod) -> Shape {
    let training_fraction = match method {
        ResamplingMethod::Cv { folds, .. } => 1.0 - 1.0 / folds as f64,
        ResamplingMethod::Holdout { test_fraction, .. } => 1.0 - test_fraction,
        ResamplingMethod::Bootstrap { .. } => 0.64,
        // The last fold, which is the largest.
        ResamplingMethod::TimeSeries { folds, .. } => 1.0 - 1.0 / (folds as f64 + 1.0),
        ResamplingMethod::Loo | ResamplingMethod::Given | ResamplingMethod::TestFile => 1.0,
    };
    shape.with_row_count((shape.row_count as f64 * training_fraction).ceil() as usize)
}

/// [`Shape::estimate_memory`] with the text of the levels, and with the splits that `design` lists row by row.
pub(crate) fn estimate_dataset_bytes(data: &Dataset, design: &ResamplingDesign) -> u64 {
    const LEVEL_BYTES: u64 = 56;
    const LISTED_ROW_BYTES: u64 = 8;
    let levels = data.columns().iter().flat_map(|column| column.levels.iter().flatten());
    let level_bytes: u64 = levels.map(|level| LEVEL_BYTES + level.len() as u64).sum();
    let listed_splits =
        if matches!(design.method, ResamplingMethod::Given | ResamplingMethod::TestFile) { design.splits } else { 0 };
    data.compute_shape().estimate_memory() + level_bytes + (listed_splits * data.row_count()) as u64 * LISTED_ROW_BYTES
}

/// The number of rows that a typical fit predicts, out of `row_count`.
pub(crate) fn estimate_predicted_rows(row_count: usize, design: &ResamplingDesign, with_training: bool) -> usize {
    let ratio = design.test_over_train;
    let test_fraction = if design.with_replacement { ratio.min(1.0) } else { ratio / (1.0 + ratio) };
    if with_training { row_count } else { (row_count as f64 * test_fraction).ceil() as usize }
}

/// The encoded size of the labels and scores of `predicted_rows` rows.
pub(crate) fn estimate_prediction_bytes(predicted_rows: usize, class_count: usize) -> u64 {
    predicted_rows as u64 * (8 * class_count as u64 + 8)
}

/// The memory of a fit outside its learner: its split, and the predictions for `predicted_rows` rows.
pub(crate) fn estimate_fit_overhead(shape: &Shape, predicted_rows: usize) -> u64 {
    const SPLIT_ROW_BYTES: u64 = 16;
    shape.row_count as u64 * SPLIT_ROW_BYTES
        + SCORE_COPIES * estimate_prediction_bytes(predicted_rows, shape.class_count)
}

/// The bytes that `learner` has for a typical fit on `dataset` when nothing else is within `memory_limit`.
pub(crate) fn estimate_fit_capacity(dataset: &LoadedDataset, learner: &dyn Learner, memory_limit: u64) -> u64 {
    let shape = dataset.data.compute_shape();
    let design = dataset.splits.compute_design();
    let used_bytes = estimate_dataset_bytes(&dataset.data, &design)
        + learner.scheduling_hints().estimate_precomputed_memory(&shape)
        + estimate_fit_overhead(&shape, estimate_predicted_rows(shape.row_count, &design, false));
    MemoryLimit(memory_limit).capacity().saturating_sub(used_bytes)
}

/// The memory of one thread that scores a learner's stored fits.
pub(crate) fn estimate_scoring_bytes(
    row_count: usize,
    class_count: usize,
    design: &ResamplingDesign,
    with_training: bool,
) -> u64 {
    const RANKED_ROW_BYTES: u64 = 64;
    // Groups, periods and listed splits can be uneven, and the bootstrap estimators have a fit that predicts every row.
    let is_even = !design.grouped
        && design.time_order.is_none()
        && !design.with_replacement
        && design.method != ResamplingMethod::Given;
    let predicted_rows = estimate_predicted_rows(row_count, design, with_training || !is_even);
    SCORE_COPIES * estimate_prediction_bytes(predicted_rows, class_count)
        + predicted_rows as u64 * RANKED_ROW_BYTES
        + estimate_class_count_bytes(design.splits, class_count)
        + if design.splits == 1 { estimate_bootstrap_bytes(predicted_rows, class_count) } else { 0 }
}

/// The bytes of the bootstrap of a single test set: its rows' units and gradients, and its sums per block and class.
fn estimate_bootstrap_bytes(row_count: usize, class_count: usize) -> u64 {
    const ROW_BYTES: usize = 80;
    const SUM_BYTES: usize = 8;
    (row_count * ROW_BYTES + row_count.min(MAX_BLOCK_COUNT) * class_count * SUM_BYTES) as u64
}

/// The bytes of the counts per class of each of a learner's folds.
fn estimate_class_count_bytes(split_count: usize, class_count: usize) -> u64 {
    (split_count * class_count * size_of::<ClassCounts>()) as u64
}

/// The memory that a study's results take, which grows with its fits and not with its data.
#[derive(Clone, Copy, Default)]
pub(crate) struct ResultSize {
    pub fit_count: u64,
    /// The plan and the index of the stored fits, which are held from planning on.
    pub index_bytes: u64,
    /// The summary, tables and figures, which are built after the data sets are freed.
    pub report_bytes: u64,
}

impl ResultSize {
    /// The results of all learners on one data set.
    pub(crate) fn from_dataset(experiment: &Experiment, dataset: &LoadedDataset, dataset_name: &str) -> Self {
        const PLANNED_FIT_BYTES: u64 = 160;
        const STORED_FIT_BYTES: u64 = 120;
        /// A line of `scores.csv` without its names, in the summary and in the copies that writing makes.
        const SCORE_LINE_BYTES: u64 = 100;
        const COPIES_OF_NAMES: u64 = 2;
        /// A learner's settings, confusion figure and rows in the tables; then per metric, per class, and per point
        /// and metric of a learning curve.
        const LEARNER_BYTES: u64 = 15_000;
        const METRIC_BYTES: u64 = 2_000;
        const CLASS_BYTES: u64 = 1_400;
        const CURVE_VALUE_BYTES: u64 = 300;
        const CONFUSION_CELL_BYTES: u64 = 48;
        /// What the tests on a single test set keep of each of its rows.
        const TEST_ROW_BYTES: u64 = 9;

        let split_ids = dataset.splits.list_ids();
        let split_count = split_ids.len() as u64;
        let learner_count = experiment.learners.len() as u64;
        let class_count = dataset.data.classes.len() as u64;
        let metric_count = experiment.metrics.len() as u64;
        let curve_point_count = experiment.learning_curve.len() as u64;
        let rerun_learner_count = experiment.learners.iter().filter(|spec| is_rerun(experiment, spec)).count() as u64;
        let rerun_count = match rerun_learner_count {
            // The design takes a pass over every split.
            0 => 0,
            _ => dataset.count_reruns(experiment, &dataset.splits.compute_design()) as u64,
        };
        let fit_count = split_count * (learner_count * (1 + curve_point_count) + rerun_learner_count * rerun_count);
        let planned_count = split_count * (1 + curve_point_count + rerun_count);

        let name_bytes: u64 =
            experiment.learners.iter().map(|spec| (spec.name.len() + dataset_name.len()) as u64).sum();
        let series_count = metric_count * (1 + u64::from(experiment.training_scores));
        // One more line for the timings.
        let line_bytes = (series_count + 1) * (learner_count * SCORE_LINE_BYTES + COPIES_OF_NAMES * name_bytes);
        let single_test_rows =
            if let [id] = split_ids[..] { dataset.splits.get_split(id).test.len() as u64 } else { 0 };
        let replicate_count = match single_test_rows {
            0 => 0,
            row_count => RESAMPLE_COUNT as u64 + row_count.min(MAX_BLOCK_COUNT as u64),
        };
        let learner_bytes = LEARNER_BYTES
            + metric_count * METRIC_BYTES
            + class_count * CLASS_BYTES
            + class_count.pow(2).min(dataset.data.row_count() as u64) * CONFUSION_CELL_BYTES
            + curve_point_count * series_count * (CURVE_VALUE_BYTES + split_count * size_of::<Option<f64>>() as u64)
            + single_test_rows * TEST_ROW_BYTES
            + metric_count * replicate_count * size_of::<f64>() as u64;
        let names = dataset.data.schema().iter_input_names().filter(|_| experiment.importance);
        // A line of `importances.csv` for each learner, and each fold's value while a learner is aggregated.
        let estimate_importance_bytes = |name: &String| {
            learner_count * (SCORE_LINE_BYTES + COPIES_OF_NAMES * name.len() as u64)
                + COPIES_OF_NAMES * name_bytes
                + split_count * size_of::<f64>() as u64
        };
        let importance_bytes: u64 = names.map(estimate_importance_bytes).sum();
        Self {
            fit_count,
            index_bytes: planned_count * PLANNED_FIT_BYTES + fit_count * STORED_FIT_BYTES,
            report_bytes: split_count * line_bytes
                + learner_count * learner_bytes
                + importance_bytes
                + estimate_class_count_bytes(split_ids.len(), dataset.data.classes.len()),
        }
    }

    /// Adds `other` to this total. Fails, and leaves the total unchanged, if the sum exceeds `limit`.
    pub(super) fn add_within_limit(&mut self, other: Self, limit: MemoryLimit) -> Result<()> {
        let sum = Self {
            fit_count: self.fit_count + other.fit_count,
            index_bytes: self.index_bytes + other.index_bytes,
            report_bytes: self.report_bytes + other.report_bytes,
        };
        sum.check_limit(limit)?;
        *self = sum;
        Ok(())
    }

    fn check_limit(self, limit: MemoryLimit) -> Result<()> {
        let activity = format!("keeping the results of {} fits", self.fit_count);
        limit.check_capacity(&activity, self.index_bytes + self.report_bytes).map_err(|error| {
            error.with_help("raise `limits.memory`, or use fewer learners, splits, metrics or `learning_curve` points")
        })
    }
}

impl LoadedDataset {
    /// Fails if the results on this data set, which is called `name`, exceed the memory limit of `experiment`.
    pub(crate) fn check_result_memory(&self, experiment: &Experiment, name: &str) -> Result<()> {
        ResultSize::from_dataset(experiment, self, name)
            .check_limit(MemoryLimit(resolve_memory_limit(experiment.limits.memory)))
    }
}
