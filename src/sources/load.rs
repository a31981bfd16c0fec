//! Loads a data file or a built-in data set without a spec.

use super::builtin::{BUILTIN_DATASETS, BuiltinDataset};
use super::data_source::DataSource;
use super::leak_control::LeakControl;
use crate::error::{Error, Result};
use crate::io::assemble::ParsedDataset;
use crate::io::options::{DuplicatePolicy, NameRef, ReadOptions};
use std::path::Path;

/// The roles and types of a file's columns, for [`load_file`]. The default infers all of them.
///
/// Each method corresponds to a key of a data set in a spec. A column is given by its name, or by its number from 1.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions(ReadOptions);

fn collect_names(columns: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<NameRef> {
    columns.into_iter().map(|column| column.as_ref().into()).collect()
}

impl LoadOptions {
    /// Sets the column of class labels (`target`). The default is the last column.
    #[must_use]
    pub fn with_target(self, column: &str) -> Self {
        Self(ReadOptions { target: Some(column.into()), ..self.0 })
    }

    /// Sets the positive class of two (`positive`). The default is a conventional one, else the rarer one.
    #[must_use]
    pub fn with_positive_class(self, label: &str) -> Self {
        Self(ReadOptions { positive: Some(label.into()), ..self.0 })
    }

    /// Sets the column whose equal values stay on one side of every split (`group`). The default is a detected
    /// subject id.
    #[must_use]
    pub fn with_group(self, column: &str) -> Self {
        Self(ReadOptions { group: Some(column.into()), has_no_group: false, ..self.0 })
    }

    /// Sets the column that orders the rows (`time`), for
    /// [`Resampling::time_series`](crate::resample::Resampling::time_series).
    #[must_use]
    pub fn with_time(self, column: &str) -> Self {
        Self(ReadOptions { time: Some(column.into()), ..self.0 })
    }

    /// Sets the column of sample weights (`weight`).
    #[must_use]
    pub fn with_weight(self, column: &str) -> Self {
        Self(ReadOptions { weight: Some(column.into()), ..self.0 })
    }

    /// Turns off grouping by a column (`group: none`).
    #[must_use]
    pub fn without_group(self) -> Self {
        Self(ReadOptions { group: None, has_no_group: true, ..self.0 })
    }

    /// Sets the columns to leave out (`drop`).
    #[must_use]
    pub fn with_dropped_columns(self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(ReadOptions { drop: collect_names(columns), ..self.0 })
    }

    /// Sets the columns to read as categories (`categorical`).
    #[must_use]
    pub fn with_categorical_columns(self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(ReadOptions { categorical: collect_names(columns), ..self.0 })
    }

    /// Sets the columns to read as numbers, which are never excluded as ids (`numeric`).
    #[must_use]
    pub fn with_numeric_columns(self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(ReadOptions { numeric: collect_names(columns), ..self.0 })
    }

    /// Sets the columns to read as raw text (`text`). The default is those that are detected as prose.
    #[must_use]
    pub fn with_text_columns(self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self(ReadOptions { text: Some(collect_names(columns)), ..self.0 })
    }

    /// Sets which rows with equal features stay on one side of every split (`duplicates`).
    #[must_use]
    pub fn with_duplicates(self, policy: DuplicatePolicy) -> Self {
        Self(ReadOptions { duplicates: policy, ..self.0 })
    }
}

/// Loads a CSV, ARFF, LIBSVM, xlsx or Parquet file, as a spec's `path` does.
///
/// The format, the dialect and the column types are inferred. Id columns are excluded from the features, and the rows
/// of a detected subject id, as well as duplicate rows, are grouped. The result's `warnings` report these decisions.
///
/// # Errors
///
/// If the file cannot be read or is malformed, `options` name an unknown column, or the target or the subject id is
/// ambiguous.
pub fn load_file(path: impl AsRef<Path>, options: &LoadOptions) -> Result<ParsedDataset> {
    load_source(&DataSource::File { path: path.as_ref().to_owned(), test_path: None }, &options.0)
}

/// Loads the built-in data set `name`, as a spec's `builtin` does.
///
/// ```
/// let iris = foldwise::sources::load_builtin("iris")?.data;
/// assert_eq!(iris.count_rows_per_class(), [50, 50, 50]);
/// # Ok::<(), foldwise::error::Error>(())
/// ```
///
/// # Errors
///
/// If there is no such data set. `foldwise list` prints the names.
pub fn load_builtin(name: &str) -> Result<ParsedDataset> {
    let builtin = BuiltinDataset::from_name(name).ok_or_else(|| {
        Error::new(format!("there is no built-in data set `{name}`"))
            .with_suggestion(name, BUILTIN_DATASETS.iter().map(|builtin| builtin.name))
    })?;
    load_source(&DataSource::Builtin(builtin), &ReadOptions::default())
}

fn load_source(source: &DataSource, options: &ReadOptions) -> Result<ParsedDataset> {
    let mut parsed = source.load_data(options, 0)?;
    parsed.warnings.extend(LeakControl::from_dataset(&parsed.data).describe_groups(false));
    Ok(parsed)
}
