//! The row types of `scores.csv` and `summary.csv`, and their readers.

use super::csv_layouts::{CsvLayout, SCORES, SUMMARY};
use crate::error::{Error, Result};
use crate::io::csv_escape::{escape_formula, unescape_formula};
use crate::metrics::metric::Metric;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::path::Path;

/// A row of `scores.csv`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ScoreRow {
    /// The data set's name.
    #[serde(serialize_with = "write_name", deserialize_with = "read_name")]
    pub dataset: String,
    /// The learner's name.
    #[serde(serialize_with = "write_name", deserialize_with = "read_name")]
    pub learner: String,
    /// The split's repeat.
    pub repeat: u32,
    /// The split's fold.
    pub fold: u32,
    /// The metric.
    pub metric: Metric,
    /// The metric's value; `None` if it is undefined or the fit failed.
    #[serde(deserialize_with = "read_number")]
    pub value: Option<f64>,
}

/// A row of `summary.csv`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SummaryRow {
    /// The data set's name.
    #[serde(serialize_with = "write_name", deserialize_with = "read_name")]
    pub dataset: String,
    /// The learner's name.
    #[serde(serialize_with = "write_name", deserialize_with = "read_name")]
    pub learner: String,
    /// The metric.
    pub metric: Metric,
    /// The point estimate, which is the value that tables show.
    #[serde(deserialize_with = "read_number")]
    pub estimate: Option<f64>,
    /// The mean over folds.
    #[serde(deserialize_with = "read_number")]
    pub mean: Option<f64>,
    /// The standard deviation over folds.
    #[serde(deserialize_with = "read_number")]
    pub sd: Option<f64>,
    /// The value on all folds of a repeat together, averaged over repeats.
    #[serde(deserialize_with = "read_number")]
    pub pooled: Option<f64>,
    /// The lower bound of the mean's 95% confidence interval.
    #[serde(deserialize_with = "read_number")]
    pub ci_low: Option<f64>,
    /// The upper bound of that interval.
    #[serde(deserialize_with = "read_number")]
    pub ci_high: Option<f64>,
    /// The number of folds with a defined value.
    pub n: usize,
    /// The number of folds whose fit failed. Format 1 lacks this column and the next.
    #[serde(default)]
    pub failed: usize,
    /// The number of folds whose solver did not converge.
    #[serde(default)]
    pub unconverged: usize,
}

/// The columns of `summary.csv` that format 1 lacks.
const OPTIONAL_COLUMNS: [&str; 2] = ["failed", "unconverged"];

/// Reads `scores.csv` from an output directory.
pub(crate) fn read_scores(directory: &Path) -> Result<Vec<ScoreRow>> {
    read_rows(directory, SCORES)
}

/// Reads `summary.csv` from an output directory.
pub(crate) fn read_summary(directory: &Path) -> Result<Vec<SummaryRow>> {
    read_rows(directory, SUMMARY)
}

fn read_rows<Row: DeserializeOwned>(directory: &Path, layout: CsvLayout) -> Result<Vec<Row>> {
    let path = directory.join(layout.file_name);
    let mut reader = csv::Reader::from_path(&path).map_err(|cause| {
        Error::from_io("read", &path, cause).with_help("name a directory that `foldwise run` wrote")
    })?;
    let create_error = |line: u64, reason: String| {
        let error = Error::new(format!("this file is damaged: {reason}")).in_file(&path).at_line(line as usize);
        error.with_help("restore it, or run the spec again")
    };
    let columns = reader.headers().map_err(|cause| create_error(1, cause.to_string()))?;
    let mut required = layout.header.split(',').filter(|name| !OPTIONAL_COLUMNS.contains(name));
    if let Some(missing) = required.find(|name| !columns.iter().any(|column| column == *name)) {
        return Err(create_error(1, format!("it has no column `{missing}`")));
    }
    reader.deserialize().collect::<csv::Result<_>>().map_err(|cause| {
        let reason = match cause.kind() {
            csv::ErrorKind::Deserialize { err, .. } => err.kind().to_string(),
            csv::ErrorKind::UnequalLengths { expected_len, len, .. } => {
                format!("{len} cells instead of {expected_len}")
            }
            _ => cause.to_string(),
        };
        create_error(cause.position().map_or(1, csv::Position::line), reason)
    })
}

fn write_name<S: Serializer>(name: &str, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.serialize_str(&escape_formula(name))
}

fn read_name<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<String, D::Error> {
    <&str>::deserialize(deserializer).map(|cell| unescape_formula(cell).to_owned())
}

/// Rejects non-finite numbers, since NaN would pass every threshold check of `compare`.
fn read_number<'de, D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Option<f64>, D::Error> {
    match Option::<f64>::deserialize(deserializer)? {
        Some(number) if !number.is_finite() => Err(D::Error::custom(format!("{number} is not a finite number"))),
        number => Ok(number),
    }
}
