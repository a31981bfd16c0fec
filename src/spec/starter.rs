//! The default experiment for a data file, as a commented spec.

use super::datasets::entry::{derive_dataset_name, infer_source_key, read_datasets};
use super::experiment::{Catalogue, Experiment};
use crate::classifiers::gradient_boosting::learner::GradientBoosting;
use crate::classifiers::gradient_boosting::params::GradientBoostingParams;
use crate::data::dataset::Shape;
use crate::error::Result;
use crate::io::source::ShapeEstimate;
use crate::learn::learner::Learner;
use crate::learn::step::Step;
use crate::preprocessing::tfidf::step::Tfidf;
use crate::resample::resampling::DEFAULT_TIME_SERIES_FOLD_COUNT;
use crate::settings::node::Node;
use crate::sources::openml::client::OpenMlClient;
use crate::system::paths;
use crate::text::escape_json_controls;
use serde_json::{Map, Value as Json, json};
use std::path::Path;

/// Above this many multiplications for one kernel matrix, or this many rows, an RBF SVM takes minutes.
const MAX_KERNEL_MULTIPLICATIONS: f64 = 2e10;
const MAX_KERNEL_ROWS: usize = 25_000;
/// Above this many stored cells, the spec has fewer ensemble members and fewer folds.
const LARGE_DATASET_CELLS: f64 = 5e6;
/// Above this many stored cells after TF-IDF, a forest takes much longer than the linear models together.
const MAX_TEXT_FOREST_CELLS: f64 = 2e5;
/// Up to this many rows, a single partition into folds is too noisy, and repeats are cheap.
const MAX_ROWS_FOR_REPEATS: usize = 1000;
/// The keys that the spec shows as comments unless they are set, each with an example value and a description.
const SUGGESTED_KEYS: [(&str, &str, &str); 8] = [
    ("positive", "'yes'", "the positive class for F1 and AUC, if there are two"),
    ("group", "patient", "equal values stay in one fold; by default a detected subject id"),
    ("time", "visit_date", "orders the rows, so that splits run forward in time"),
    ("weight", "design_weight", "sample weights, for fits and metrics"),
    ("drop", "[discharge]", "whatever is not known when the prediction is due"),
    ("categorical", "[ward]", "numbers that are codes, not quantities"),
    ("text", "[notes]", "columns of raw text; by default those detected as prose"),
    ("missing", "['-999']", "cells that mean missing"),
];

/// The largest estimated time of one fit for which gradient boosting runs with its defaults, and with its preset.
const MAX_DEFAULT_BOOSTING_SECONDS: f64 = 5.0;
const MAX_PRESET_BOOSTING_SECONDS: f64 = 30.0;

/// A spec for one data file.
pub(crate) struct StarterSpec {
    /// The name of the study and of its data set.
    pub name: String,
    /// The YAML.
    pub text: String,
    /// The target column, or why the file cannot be read as it is. The spec then suits a small table.
    pub target: Result<String>,
}

/// `text` as a YAML scalar, unquoted where that is safe.
fn format_scalar(text: &str) -> String {
    let is_simple = text.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c));
    let round_trips = || serde_yaml::from_str::<Json>(text).is_ok_and(|parsed| parsed == text);
    if is_simple && round_trips() { text.to_owned() } else { escape_json_controls(&json!(text).to_string()) }
}

/// The value of a flag as YAML.
fn format_value(value: &Json) -> String {
    match value {
        Json::Array(items) => format!("[{}]", items.iter().map(format_value).collect::<Vec<_>>().join(", ")),
        Json::String(text) => format_scalar(text),
        _ => value.to_string(),
    }
}

/// The lines of a data set entry: `keys`, then the common keys that are not among them, as comments.
fn format_entry_keys(keys: &Map<String, Json>, default_target: &str) -> String {
    let mut lines: String = keys.iter().map(|(key, value)| format!("    {key}: {}\n", format_value(value))).collect();
    let default_target = format_scalar(default_target);
    let target = ("target", &*default_target, "the target column, by name or number; by default the last");
    for (key, example, description) in [target].into_iter().chain(SUGGESTED_KEYS) {
        if !keys.contains_key(key) {
            lines += &format!("    # {:21} # {description}\n", format!("{key}: {example}"));
        }
    }
    lines
}

impl StarterSpec {
    /// The spec for `data`, a file or a built-in name, with further `keys` in its entry and with paths relative to
    /// `directory`. Fails if `keys` are invalid for that source.
    pub(crate) fn new(data: &Path, keys: &Map<String, Json>, directory: &Path) -> Result<Self> {
        let data_name = data.to_string_lossy();
        let (key, source) = match infer_source_key(&data_name) {
            _ if data.is_absolute() => ("path", data_name.into_owned()),
            key if key == "path" || data.exists() => ("path", paths::format_relative_path(data, directory)),
            key => (key, data_name.into_owned()),
        };
        let mut entry = keys.clone();
        entry.insert(key.to_owned(), json!(source));
        let offline_client = OpenMlClient::new(None, true);
        let datasets = read_datasets(&Node::from_json(&entry.into()), directory, &offline_client)?;
        let estimate = datasets[0].estimate_shape_and_target();
        let name =
            Some(derive_dataset_name(data)).filter(|name| !name.trim_matches('.').is_empty()).unwrap_or("study".into());
        let shape = estimate.as_ref().ok().map(|estimate| &estimate.shape);
        let text = format!(
            "# `foldwise check` validates this spec, `foldwise run` runs it, and `foldwise list` shows every key.
name: {}
seed: 0

datasets:
  - {key}: {}
{}
{}

# The others are tested against the first. `tune` selects hyperparameters by nested cross-validation,
# as in {{type: svm, tune: {{c: [0.1, 1, 10]}}}}.
learners:
{}
metrics: [f1, auc, accuracy]
",
            format_scalar(&name),
            format_scalar(&source),
            format_entry_keys(keys, estimate.as_ref().map_or("outcome", |estimate| &estimate.target)),
            format_resampling(estimate.as_ref().ok(), keys.contains_key("time")),
            format_learners(shape),
        );
        Ok(Self { name, text, target: estimate.map(|estimate| estimate.target) })
    }

    /// Reads the spec as if it were in the current directory. `seed`, if given, replaces the spec's.
    pub(crate) fn read_experiment(&self, seed: Option<u64>, catalogue: &Catalogue) -> Result<Experiment> {
        // JSON has no source locations, so no error quotes a spec that the user has not seen.
        let mut settings = Node::parse(&self.text, "the default spec".as_ref())?.to_json();
        if let Some(seed) = seed {
            settings["seed"] = seed.into();
        }
        Experiment::from_settings(&settings, &self.name, Path::new(""), catalogue)
    }
}

fn is_large(shape: &Shape) -> bool {
    shape.row_count as f64 * Tfidf::default().estimate_output_shape(shape).cells_per_row > LARGE_DATASET_CELLS
}

fn format_resampling(estimate: Option<&ShapeEstimate>, has_time: bool) -> String {
    if has_time {
        let max_folds = estimate.and_then(|estimate| estimate.instant_count).map_or(usize::MAX, |count| count - 1);
        let folds = max_folds.clamp(2, DEFAULT_TIME_SERIES_FOLD_COUNT);
        return format!("resampling: {{method: time_series, folds: {folds}, gap: 0}}");
    }
    let (folds, repeats) = match estimate.map(|estimate| &estimate.shape) {
        Some(shape) if is_large(shape) => (5, 1),
        Some(shape) if shape.row_count <= MAX_ROWS_FOR_REPEATS => {
            ((shape.row_count / shape.class_count).clamp(2, 10), 3)
        }
        _ => (10, 1),
    };
    let group_count = estimate.and_then(|estimate| estimate.group_count);
    let folds = group_count.map_or(folds, |group_count| group_count.clamp(2, folds));
    format!("resampling: {{method: cv, folds: {folds}, repeats: {repeats}}}")
}

/// Gradient boosting with its defaults, or else in the cheaper preset, if a fit is affordable on this `shape`.
fn format_boosting(shape: Option<&Shape>) -> &'static str {
    let is_affordable = |params, max_seconds| {
        shape.is_none_or(|shape| {
            GradientBoosting::new(params).is_ok_and(|learner| learner.needs(shape).seconds <= max_seconds)
        })
    };
    if is_affordable(GradientBoostingParams::default(), MAX_DEFAULT_BOOSTING_SECONDS) {
        "boosting: {type: gradient_boosting}"
    } else if is_affordable(GradientBoostingParams::lightgbm(), MAX_PRESET_BOOSTING_SECONDS) {
        "boosting: {type: gradient_boosting, preset: lightgbm}  # the defaults are more accurate, and slower"
    } else {
        "# boosting: {type: gradient_boosting}  # slow on data of this size"
    }
}

/// The learners for data with a text column. Trees are slow on thousands of terms, and help mainly with other columns.
fn format_text_learners(shape: &Shape) -> String {
    let entry_count = shape.row_count as f64 * Tfidf::default().estimate_output_shape(shape).cells_per_row;
    let forest = if shape.column_count > 0 && entry_count <= MAX_TEXT_FOREST_CELLS {
        "forest: {type: forest}"
    } else {
        "# forest: {type: forest}    # slow on text"
    };
    format!(
        "  # Text gets TF-IDF in each fold; `preprocess: [{{type: tfidf, ngrams: 2}}]` adds word pairs.
  linear-svm: {{type: linear_svm}}
  logistic: {{type: logistic, c: 10}}  # TF-IDF values are small, so it is regularised less
  naive-bayes: {{type: naive_bayes, preprocess: [{{type: tfidf, idf: false, normalize: false}}]}}  # word counts
  {forest}
  majority: {{type: majority}}  # the baseline that every learner should beat
"
    )
}

fn format_learners(shape: Option<&Shape>) -> String {
    if let Some(shape) = shape.filter(|shape| shape.text_column_count > 0) {
        return format_text_learners(shape);
    }
    let members = if shape.is_some_and(is_large) { 25 } else { 100 };
    let is_kernel_affordable = shape.is_none_or(|shape| {
        let feature_count = if shape.is_sparse { shape.cells_per_row } else { shape.encoded_column_count as f64 };
        shape.row_count <= MAX_KERNEL_ROWS
            && (shape.row_count * shape.row_count) as f64 * feature_count <= MAX_KERNEL_MULTIPLICATIONS
    });
    let boosting = format_boosting(shape);
    let svm = if is_kernel_affordable {
        "svm: {type: svm}"
    } else {
        "# svm: {type: svm}          # slow on data of this size"
    };
    format!(
        "  tree: {{type: tree}}
  forest: {{type: forest, members: {members}}}
  {boosting}
  logistic: {{type: logistic}}
  linear-svm: {{type: linear_svm}}
  {svm}
  majority: {{type: majority}}  # the baseline that every learner should beat
"
    )
}
