//! A data set's entry in the manifest.

use super::design::{DesignRecord, LeakControlRecord, deserialize_as, serialize_as};
use super::digest::Digest;
use super::rerun_variation::RerunVariation;
use crate::resample::method::ResamplingDesign;
use crate::sources::leak_control::LeakControl;
use serde::{Deserialize, Serialize};

/// A data set as it was run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DatasetEntry {
    /// The name in the tables.
    pub name: String,
    /// The name of the target column, which format 1 does not record.
    #[serde(default)]
    pub target: Option<String>,
    /// The number of rows.
    #[serde(rename = "rows")]
    pub row_count: usize,
    /// The number of feature columns.
    #[serde(rename = "columns")]
    pub column_count: usize,
    /// The names of the text columns among them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub text_columns: Vec<String>,
    /// The class names, in order of first appearance.
    pub classes: Vec<String>,
    /// The number of rows of each class.
    pub class_counts: Vec<usize>,
    /// The positive class of a binary problem.
    pub positive: Option<String>,
    /// How many of the classes, from the first, occur before a `test:` file. Format 1 counts them all.
    #[serde(default)]
    pub training_class_count: Option<usize>,
    /// The excluded id columns, and the grouping of subjects and duplicate rows.
    #[serde(flatten)]
    #[serde(serialize_with = "serialize_as::<LeakControlRecord, _, _>")]
    #[serde(deserialize_with = "deserialize_as::<LeakControlRecord, _, _>")]
    pub leak_control: LeakControl,
    /// The name of the time column.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// Set if the rows have sample weights.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<WeightEntry>,
    /// For each class, the effective sample size of its test rows. Format 1 does not record these, and its
    /// intervals and tests have no small-sample correction.
    #[serde(default)]
    pub effective_class_counts: Vec<f64>,
    /// What the bootstrap resamples, if there is a single test set. Format 1 does not record this, and has no bootstrap
    /// intervals and tests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bootstrap_units: Option<BootstrapUnits>,
    /// The resampling design.
    #[serde(serialize_with = "serialize_as::<DesignRecord, _, _>")]
    #[serde(deserialize_with = "deserialize_as::<DesignRecord, _, _>")]
    pub design: ResamplingDesign,
    /// A digest of the data as parsed.
    pub data_hash: String,
    /// A digest of the column names, which `data_hash` does not cover.
    #[serde(default)]
    pub column_names_hash: Digest,
    /// The names of the feature columns and then of the text columns, if the spec sets `importance`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub feature_names: Vec<String>,
    /// A digest of all its splits.
    pub splits_hash: Digest,
    /// The key of the record with its labels and planned fits.
    pub plan: Digest,
    /// For each metric of each learner that was rerun, how much it varied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rerun_variation: Vec<RerunVariation>,
    /// The warnings from loading, auditing and splitting it.
    pub warnings: Vec<String>,
}

/// The sample weights of a data set. Their values are stored beside its plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct WeightEntry {
    /// The name of the weight column.
    pub column: String,
    /// The effective sample size of the test rows of all classes.
    pub effective_row_count: f64,
}

/// The sampling units of the bootstrap of a single test set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BootstrapUnits {
    Rows,
    /// Groups, which include duplicate rows. They are stored beside the plan.
    Groups,
}

impl DatasetEntry {
    /// Whether the bootstrap of its test set resamples groups.
    pub(crate) fn resamples_groups(&self) -> bool {
        self.bootstrap_units == Some(BootstrapUnits::Groups)
    }

    /// The number of classes, from the first, over which metrics are defined.
    pub(crate) fn count_scored_classes(&self) -> usize {
        self.training_class_count.unwrap_or(self.classes.len())
    }
}
