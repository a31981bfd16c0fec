//! The messages between foldwise and `worker.py`.
//!
//! A message is the length of a JSON header in 8 bytes, that header, and the buffers whose `sizes` it lists. Numbers
//! are in the machine's byte order. A request's name is that of the worker's method.

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::collections::BTreeMap;
use std::path::PathBuf;

/// Identifies a table or a fitted estimator in one worker.
pub(super) type ObjectId = u64;

#[derive(Serialize)]
pub(super) struct RequestHeader<'a> {
    #[serde(flatten)]
    pub request: &'a Request<'a>,
    /// The objects that the worker frees first.
    pub release: Vec<ObjectId>,
    pub sizes: Vec<usize>,
    pub expects_reply: bool,
}

#[derive(Serialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub(super) enum Request<'a> {
    /// The reply has a [`Description`].
    DescribeEstimator(Constructor<'a>),
    /// The buffers are those of the [`TableFormat`].
    StoreTable {
        id: ObjectId,
        row_count: usize,
        #[serde(flatten)]
        format: &'a TableFormat<'a>,
    },
    /// The buffers are the row indices (`i32`), their labels (`i64`), and their weights (`f64`) if there are any.
    FitModel {
        id: ObjectId,
        table: ObjectId,
        #[serde(flatten)]
        settings: &'a FitSettings<'a>,
    },
    /// The buffer is the row indices. Those of the reply are the labels and the row-major scores, both `f64`.
    PredictRows { model: ObjectId, table: ObjectId, with_scores: bool },
}

#[derive(Clone, Copy, Serialize)]
pub(super) struct Constructor<'a> {
    pub estimator: &'a str,
    pub params: &'a serde_json::Map<String, Json>,
}

#[derive(Serialize)]
pub(super) struct FitSettings<'a> {
    #[serde(flatten)]
    pub constructor: Constructor<'a>,
    pub seed: u32,
    /// The name of each label.
    pub classes: Vec<&'a str>,
    /// The classes of the data set, if the estimator has class weights that must be checked against them.
    pub all_classes: &'a [String],
    pub score_method: Option<ScoreMethod>,
    pub weight_keyword: Option<&'a str>,
    /// Whether the estimator receives the rows of a sparse table as an array.
    pub densify: bool,
}

#[derive(Serialize)]
#[serde(tag = "format", rename_all = "snake_case")]
pub(super) enum TableFormat<'a> {
    /// One buffer of row-major `f64`.
    Dense { column_count: usize },
    /// The values (`f64`), column indices (`i32`) and row starts (`i64`) of a CSR matrix.
    Sparse { column_count: usize },
    /// One buffer of column-major `f64`, in which a category is the index of its level.
    Frame { columns: Vec<FrameColumn<'a>>, text_columns: Vec<FrameTextColumn<'a>> },
}

#[derive(Serialize)]
pub(super) struct FrameColumn<'a> {
    pub name: &'a str,
    pub levels: Option<&'a [String]>,
}

#[derive(Serialize)]
pub(super) struct FrameTextColumn<'a> {
    pub name: &'a str,
    pub texts: Vec<&'a str>,
}

#[derive(Deserialize)]
pub(super) struct ReplyHeader {
    pub sizes: Vec<usize>,
    /// The largest resident size of the worker so far.
    pub peak_bytes: u64,
    pub exception: Option<Exception>,
    /// The time inside the estimator's methods.
    #[serde(default)]
    pub seconds: f64,
    pub convergence_warning: Option<String>,
    #[serde(flatten)]
    pub description: Option<Description>,
}

pub(super) struct Reply {
    pub header: ReplyHeader,
    pub buffers: Vec<Vec<u8>>,
}

#[derive(Deserialize)]
pub(super) struct Exception {
    /// With the name of its type.
    pub message: String,
    /// As in a Python traceback, the outermost first.
    pub frames: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ScoreMethod {
    PredictProba,
    DecisionFunction,
}

/// What a constructed, unfitted estimator shows.
#[derive(Deserialize)]
pub(super) struct Description {
    /// Its class and those of its nested estimators.
    pub class_names: String,
    pub score_method: Option<ScoreMethod>,
    pub has_decision_function: bool,
    /// The argument of `fit` that takes sample weights.
    pub weight_keyword: Option<String>,
    pub rejects_sparse: bool,
    pub has_class_weights: bool,
    /// The files of the modules that it uses, except installed ones.
    pub source_files: Vec<PathBuf>,
    /// By the name of the distribution, and for `python`.
    pub versions: BTreeMap<String, String>,
    /// The resident size of the interpreter with the estimator's libraries.
    #[serde(skip)]
    pub base_bytes: u64,
}
