//! OpenML's metadata about data sets and tasks.

use super::json::{read_column_names, read_id, read_list, read_text};
use serde_json::Value as Json;

/// The metadata of one version of a data set.
#[derive(Clone, Debug)]
pub(crate) struct DatasetDescription {
    pub id: u64,
    /// The name, which all versions have in common.
    pub name: String,
    /// The MD5 digest of the ARFF file, in lower-case hex.
    pub md5: Option<String>,
    /// The default target columns: usually one.
    pub targets: Vec<String>,
    /// The row ids and the other columns that are not features.
    pub ignored_columns: Vec<String>,
    /// The problems that OpenML reports about the data set.
    pub warnings: Vec<String>,
    /// The URL of the ARFF file.
    pub(super) arff_url: Option<String>,
    /// The URL of the Parquet file, which has no checksum.
    pub(super) parquet_url: Option<String>,
}

impl DatasetDescription {
    /// Reads a `data_set_description` object. Returns `None` if a required field is missing.
    pub(super) fn from_json(id: u64, json: &Json) -> Option<Self> {
        let inactive_status = read_text(&json["status"]).filter(|status| status != "active");
        let problems = inactive_status
            .map(|status| format!("it is {status}"))
            .into_iter()
            .chain(["error", "warning"].iter().filter_map(|key| read_text(&json[key])));
        Some(Self {
            id,
            name: read_text(&json["name"])?,
            md5: read_text(&json["md5_checksum"]).map(|md5| md5.to_lowercase()),
            targets: read_column_names(&json["default_target_attribute"]),
            ignored_columns: ["row_id_attribute", "ignore_attribute"].map(|key| read_column_names(&json[key])).concat(),
            warnings: problems.map(|problem| format!("OpenML says of data set {id}: {problem}")).collect(),
            arff_url: read_text(&json["url"]),
            parquet_url: read_text(&json["parquet_url"]),
        })
    }
}

/// A classification task: a data set with a target column and official splits.
#[derive(Clone, Debug)]
pub(crate) struct Task {
    pub id: u64,
    pub dataset_id: u64,
    /// The name of the target column.
    pub target: String,
    pub(super) splits_url: String,
    pub(super) procedure: EstimationProcedure,
}

impl Task {
    /// Reads a `task` object. Returns `None` if a required field is missing.
    pub(super) fn from_json(id: u64, json: &Json) -> Option<Self> {
        let find_input = |name: &str| read_list(&json["input"]).iter().find(|input| input["name"] == name);
        let dataset = &find_input("source_data")?["data_set"];
        let procedure = &find_input("estimation_procedure")?["estimation_procedure"];
        Some(Self {
            id,
            dataset_id: read_id(&dataset["data_set_id"])?,
            target: read_text(&dataset["target_feature"])?,
            splits_url: read_text(&procedure["data_splits_url"])?,
            procedure: EstimationProcedure::from_json(procedure),
        })
    }
}

/// What a task states about its splits.
#[derive(Clone, Debug)]
pub(super) struct EstimationProcedure {
    /// OpenML's name of the resampling method, such as `crossvalidation`.
    pub method: String,
    pub repeat_count: Option<usize>,
    pub fold_count: Option<usize>,
}

impl EstimationProcedure {
    fn from_json(json: &Json) -> Self {
        // A parameter that does not apply to the method is absent, empty or 0.
        let read_count = |name: &str| {
            let parameter = read_list(&json["parameter"]).iter().find(|parameter| parameter["name"] == name)?;
            read_id(&parameter["value"]).filter(|&count| count > 0).map(|count| count as usize)
        };
        Self {
            method: read_text(&json["type"]).unwrap_or_default(),
            repeat_count: read_count("number_repeats"),
            fold_count: read_count("number_folds"),
        }
    }
}

/// The classification tasks of a benchmark suite.
pub(crate) struct Suite {
    /// At least one task.
    pub tasks: Vec<Task>,
    /// Lists the tasks of other types, if there are any.
    pub warning: Option<String>,
}
