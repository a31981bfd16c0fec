//! Loads and audits a data set without fitting anything, for `foldwise check`.

use super::loaded_dataset::LoadedDataset;
use super::work_estimate::WorkEstimate;
use crate::error::Result;
use crate::sources::audit::detect_target_leaks;
use crate::sources::leak_control::LeakControl;
use crate::spec::datasets::dataset_spec::DatasetSpec;
use crate::spec::experiment::Experiment;
use serde::Serialize;
use serde_json::{Map, Value as Json};

/// What a run would use of one data set. It serializes to an element of `datasets` in `check --json`.
#[derive(Serialize)]
pub(crate) struct DatasetOverview {
    pub name: String,
    #[serde(rename = "rows")]
    pub row_count: usize,
    #[serde(rename = "numeric")]
    pub numeric_column_count: usize,
    #[serde(rename = "categorical")]
    pub categorical_column_count: usize,
    #[serde(rename = "text")]
    pub text_column_count: usize,
    #[serde(rename = "missing")]
    pub missing_value_count: usize,
    /// The name of the target column.
    pub target: String,
    /// The name of the time column.
    pub time: Option<String>,
    /// The name of the weight column.
    pub weight: Option<String>,
    #[serde(flatten)]
    pub leak_control: LeakControl,
    /// The row count of each class, in class order.
    #[serde(rename = "classes")]
    pub class_counts: Map<String, Json>,
    /// The positive class of a binary problem.
    pub positive: Option<String>,
    /// The fits of all learners, without the inner fits of tuning and the members of ensembles.
    #[serde(rename = "fits")]
    pub fit_count: usize,
    #[serde(flatten)]
    pub work: WorkEstimate,
    pub warnings: Vec<String>,
}

impl DatasetOverview {
    /// Loads `dataset`, and applies every check that a run of `experiment` would.
    pub(crate) fn from_spec(experiment: &Experiment, dataset: &DatasetSpec) -> Result<Self> {
        let loaded = LoadedDataset::new(experiment, dataset)?;
        loaded.check_result_memory(experiment, &dataset.name)?;
        let data = &loaded.data;
        let class_counts = data.count_rows_per_class().into_iter().map(Json::from);
        Ok(Self {
            name: dataset.name.clone(),
            row_count: data.row_count(),
            numeric_column_count: data.columns().len() - data.count_categorical_columns(),
            categorical_column_count: data.count_categorical_columns(),
            text_column_count: data.text_columns().len(),
            missing_value_count: data.count_missing_values(),
            target: data.schema().target_name().to_owned(),
            time: data.schema().time_name().map(str::to_owned),
            weight: data.schema().weight_name().map(str::to_owned),
            class_counts: data.classes.iter().cloned().zip(class_counts).collect(),
            positive: data.positive.map(|class| data.classes[class].clone()),
            fit_count: loaded.count_fits(experiment) * experiment.learners.len(),
            work: WorkEstimate::new(experiment, &loaded),
            warnings: [loaded.warnings, detect_target_leaks(data)].concat(),
            leak_control: LeakControl::from_dataset(data),
        })
    }
}

/// The estimated wall time of a run on `datasets`, with the threads of the current pool.
pub(crate) fn estimate_run_seconds(datasets: &[DatasetOverview]) -> f64 {
    datasets.iter().map(|dataset| dataset.work.cpu_seconds).sum::<f64>() / rayon::current_num_threads() as f64
}
