//! Validated construction of a data set from columns in memory.

use super::dataset::{Dataset, Features};
use super::derived::ColumnSource;
use super::schema::{Column, ColumnRole, ColumnType, DEFAULT_TARGET_NAME};
use super::text_column::TextColumn;
use super::timeline::Timeline;
use crate::error::{Error, ErrorKind, Result};
use foldhash::{HashMap, HashSet};
use std::sync::Arc;

/// A named column of feature values, for [`Dataset::new`].
#[derive(Clone, Debug)]
pub struct FeatureColumn {
    column: Column,
    values: Vec<f64>,
    /// The values of a text column, which has no `values`.
    text: Option<TextColumn>,
}

impl FeatureColumn {
    /// A numeric column. NaN is a missing value.
    pub fn from_numbers(name: impl Into<String>, values: impl IntoIterator<Item = f64>) -> Self {
        // Equal values must have equal bits, which rules out -0.0 and NaN payloads.
        let values = values.into_iter().map(|value| if value.is_nan() { f64::NAN } else { value + 0.0 });
        Self { column: Column { name: name.into(), levels: None }, values: values.collect(), text: None }
    }

    /// A categorical column. The empty string is a missing value.
    pub fn from_categories(name: impl Into<String>, values: impl IntoIterator<Item = impl ToString>) -> Self {
        let mut encoder = LabelEncoder::default();
        let encode = |text: String| if text.is_empty() { f64::NAN } else { encoder.encode_label(text).into() };
        let values = values.into_iter().map(|value| value.to_string()).map(encode).collect();
        Self { column: Column { name: name.into(), levels: Some(encoder.labels) }, values, text: None }
    }

    /// A column of raw text. The empty string is a missing value.
    pub fn from_texts(name: impl Into<String>, values: impl IntoIterator<Item = impl ToString>) -> Self {
        let text = TextColumn::from_texts(values.into_iter().map(|value| value.to_string()));
        Self { column: Column { name: name.into(), levels: None }, values: Vec::new(), text: Some(text) }
    }

    fn row_count(&self) -> usize {
        self.text.as_ref().map_or(self.values.len(), TextColumn::row_count)
    }

    /// The values, with the category codes of `training_column`. An unknown category becomes a missing value.
    fn into_training_codes(mut self, training_column: &Column) -> Vec<f64> {
        if let Some(levels) = &self.column.levels
            && let Some(training_levels) = &training_column.levels
        {
            let training_codes: HashMap<&String, u32> = training_levels.iter().zip(0..).collect();
            for value in self.values.iter_mut().filter(|value| !value.is_nan()) {
                *value = training_codes.get(&levels[*value as usize]).map_or(f64::NAN, |&code| code.into());
            }
        }
        self.values
    }
}

/// Numbers distinct strings from 0 in order of first appearance.
#[derive(Default)]
struct LabelEncoder {
    labels: Vec<String>,
    codes: HashMap<String, u32>,
}

impl LabelEncoder {
    fn encode_label(&mut self, label: String) -> u32 {
        *self.codes.entry(label).or_insert_with_key(|label| {
            self.labels.push(label.clone());
            self.labels.len() as u32 - 1
        })
    }
}

pub(super) fn create_data_error(message: impl Into<String>) -> Error {
    Error::new(message).with_kind(ErrorKind::InvalidData)
}

/// Fails unless `columns` have distinct names, `row_count` values each and no infinite value.
fn validate_columns(columns: &[FeatureColumn], row_count: usize) -> Result<()> {
    if columns.is_empty() {
        return Err(create_data_error("`columns` is empty; a data set needs at least one feature column"));
    }
    if !(1..=u32::MAX as usize).contains(&row_count) {
        return Err(create_data_error(format!("the number of rows is {row_count}, expected 1 to {}", u32::MAX)));
    }
    let mut names = HashSet::default();
    for feature @ FeatureColumn { column: Column { name, .. }, values, .. } in columns {
        if !names.insert(name) {
            return Err(create_data_error(format!("two columns are named `{name}`")));
        }
        if feature.row_count() != row_count {
            return Err(create_data_error(format!(
                "column `{name}` has length {}, expected {row_count}",
                feature.row_count()
            )));
        }
        if let Some(row) = values.iter().position(|value| value.is_infinite()) {
            return Err(create_data_error(format!("column `{name}` has an infinite value in row {row}"))
                .with_help("use NaN for a missing value"));
        }
    }
    Ok(())
}

/// Removes the text columns from `columns`, and returns their names and values.
fn extract_text_columns(columns: &mut Vec<FeatureColumn>) -> Vec<(String, TextColumn)> {
    let extracted = columns.extract_if(.., |feature| feature.text.is_some());
    extracted.filter_map(|feature| Some((feature.column.name, feature.text?))).collect()
}

impl Dataset {
    /// A data set from feature columns and one class label per row.
    ///
    /// Classes are numbered in order of first appearance, and the positive class of two is chosen as for a file.
    /// Every column is used as a feature: id columns and duplicate rows are not detected.
    ///
    /// ```
    /// use foldwise::data::{Dataset, FeatureColumn};
    ///
    /// let dose = FeatureColumn::from_numbers("dose", [1.5, f64::NAN, 2.25]);
    /// let ward = FeatureColumn::from_categories("ward", ["east", "west", "east"]);
    /// let data = Dataset::new(vec![dose, ward], ["ill", "well", "well"])?;
    /// assert_eq!(data.count_rows_per_class(), [1, 2]);
    /// # Ok::<(), foldwise::error::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there is no column, the lengths differ, a column name occurs twice, a value is infinite, a label is
    /// empty, or there are fewer than two classes.
    pub fn new(mut columns: Vec<FeatureColumn>, labels: impl IntoIterator<Item = impl ToString>) -> Result<Self> {
        let mut encoder = LabelEncoder::default();
        let labels: Vec<u32> = labels.into_iter().map(|label| encoder.encode_label(label.to_string())).collect();
        validate_columns(&columns, labels.len())?;
        let classes = encoder.labels;
        if let Some(row) = labels.iter().position(|&label| classes[label as usize].is_empty()) {
            return Err(create_data_error(format!("the label of row {row} is empty")));
        }
        if let [class] = &classes[..] {
            return Err(create_data_error(format!("every label is `{class}`; a data set needs at least two classes")));
        }
        let text_columns = extract_text_columns(&mut columns);
        let (columns, values) = columns.into_iter().map(|feature| (feature.column, feature.values.into())).unzip();
        let mut data = Self::from_parts(columns, Features::Dense(values), classes, labels);
        data.schema_mut().add_column(DEFAULT_TARGET_NAME, ColumnType::Categorical, ColumnRole::Target);
        for (name, text) in text_columns {
            data.add_text_column(&name, text);
        }
        data.set_positive_class(None)?;
        Ok(data)
    }

    /// Assigns each row to a group, replacing any earlier groups. No split separates the rows of a group.
    ///
    /// # Errors
    ///
    /// If `groups` does not have one value per row.
    pub fn with_groups(mut self, groups: impl IntoIterator<Item = impl ToString>) -> Result<Self> {
        let mut encoder = LabelEncoder::default();
        let groups: Vec<u32> = groups.into_iter().map(|group| encoder.encode_label(group.to_string())).collect();
        self.validate_length("groups", groups.len())?;
        self.groups = Some(groups);
        self.inferred_groups = None;
        Ok(self)
    }

    /// Sets each row's time, in any unit, for [`Resampling::time_series`](crate::resample::Resampling::time_series).
    ///
    /// # Errors
    ///
    /// If `times` does not have one finite value per row.
    pub fn with_times(mut self, times: impl IntoIterator<Item = f64>) -> Result<Self> {
        let times: Vec<f64> = times.into_iter().collect();
        self.validate_length("times", times.len())?;
        if let Some(row) = times.iter().position(|time| !time.is_finite()) {
            return Err(create_data_error(format!(
                "the time of row {row} is {}, expected a finite number",
                times[row]
            )));
        }
        self.timeline = Some(Timeline::from_numbers(&times));
        Ok(self)
    }

    /// Fails unless `length`, that of the argument `name`, is the number of rows.
    pub(super) fn validate_length(&self, name: &str, length: usize) -> Result<()> {
        if length != self.row_count() {
            return Err(create_data_error(format!("`{name}` has length {length}, expected {}", self.row_count())));
        }
        Ok(())
    }

    /// The same rows with `columns` after the present feature columns. Sparse data stays sparse.
    ///
    /// # Errors
    ///
    /// If a column has the wrong length, an infinite value or the name of another column.
    pub fn append_columns(&self, mut columns: Vec<FeatureColumn>) -> Result<Self> {
        if !columns.is_empty() {
            validate_columns(&columns, self.row_count())?;
        }
        let new_names: HashSet<&String> = columns.iter().map(|feature| &feature.column.name).collect();
        let mut names = self.columns().iter().map(|column| &column.name).chain(self.schema().text_names());
        if let Some(name) = names.find(|name| new_names.contains(name)) {
            return Err(create_data_error(format!("two columns are named `{name}`")));
        }
        let text_columns = extract_text_columns(&mut columns);
        let mut all_columns = self.columns().to_vec();
        let mut sources: Vec<ColumnSource> = (0..all_columns.len()).map(ColumnSource::Original).collect();
        for FeatureColumn { column, values, .. } in columns {
            all_columns.push(column);
            sources.push(ColumnSource::New(values.into()));
        }
        let schema = Arc::new(self.schema().with_derived_columns(all_columns));
        let mut data = self.assemble_columns(schema, sources, &self.list_rows());
        for (name, text) in text_columns {
            data.add_text_column(&name, text);
        }
        Ok(data)
    }

    /// Makes `label` the positive class, to which precision, recall, F1 and AUC refer.
    ///
    /// # Errors
    ///
    /// If there is no such class, or there are more than two classes.
    pub fn with_positive_class(mut self, label: &str) -> Result<Self> {
        self.set_positive_class(Some(label))?;
        Ok(self)
    }

    /// New rows without labels, encoded with this data set's schema so that a model fitted on it can predict them.
    ///
    /// A category that this data set does not have becomes a missing value.
    ///
    /// # Errors
    ///
    /// If `columns` differ from the feature columns in name, type or order, their lengths differ, or a value is
    /// infinite.
    pub fn encode_unlabeled(&self, mut columns: Vec<FeatureColumn>) -> Result<Self> {
        let row_count = columns.first().map_or(0, FeatureColumn::row_count);
        let validation = validate_columns(&columns, row_count);
        let (text_names, text_columns): (Vec<_>, Vec<_>) = extract_text_columns(&mut columns).into_iter().unzip();
        self.schema().validate_names_and_types(columns.iter().map(|feature| &feature.column))?;
        self.schema().validate_text_names(&text_names)?;
        validation?;
        let values = columns.into_iter().zip(self.columns()).map(|(new, training)| new.into_training_codes(training));
        Ok(self.with_unlabeled_rows(row_count, Features::from_columns(values), text_columns))
    }
}
