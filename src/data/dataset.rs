//! The in-memory data set that learners fit and predict.

use super::class_counts::sum_counts_by_class;
use super::column_values::ColumnValues;
use super::csr_matrix::CsrMatrix;
use super::schema::{Column, Schema, create_mismatch_error};
use super::text_column::TextColumn;
use super::timeline::Timeline;
use crate::error::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The feature values. Each is finite, or NaN where it is missing; none is `-0.0`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Features {
    /// One vector per column.
    Dense(Vec<ColumnValues>),
    /// The nonzero values, by ascending column within a row. In a categorical column, 0 is the first category.
    Sparse(CsrMatrix),
}

impl Features {
    /// Dense features from the values of each column, which are not copied.
    pub fn from_columns(columns: impl IntoIterator<Item = Vec<f64>>) -> Self {
        Self::Dense(columns.into_iter().map(ColumnValues::from).collect())
    }
}

/// Rows with feature values and class labels. A row is identified by its index, from 0.
///
/// Clones share the schema and the feature values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dataset {
    pub(crate) schema: Arc<Schema>,
    pub(crate) features: Arc<Features>,
    /// One for each of the schema's text names.
    pub(crate) text_columns: Arc<Vec<TextColumn>>,
    /// The class names, in order of first appearance, which is also the order that breaks ties.
    pub classes: Vec<String>,
    /// Each row's index into `classes`. Empty in the data set that a model is asked to predict.
    pub labels: Vec<u32>,
    /// The index of the positive class, if the training rows have exactly two classes.
    pub positive: Option<usize>,
    /// Each row's group, numbered from 0 in order of first appearance.
    pub groups: Option<Vec<u32>>,
    /// Each row's sample weight, which is positive. It applies in fits and in metrics.
    pub weights: Option<Vec<f64>>,
    /// Set if every split must run forward in time.
    pub(crate) timeline: Option<Timeline>,
    /// Set if leak control created or merged `groups`.
    pub(crate) inferred_groups: Option<InferredGroups>,
    /// Each row's index among the file's data rows, ascending. Dropped rows leave gaps.
    pub(crate) row_numbers: Vec<u32>,
    /// The number of data rows in the file, including dropped ones.
    pub(crate) file_row_count: usize,
    /// The first row that came from a `test:` file.
    pub(crate) test_start: Option<usize>,
    /// The parents of the synthetic rows, which follow all others. Only the output of a step has any.
    pub(crate) synthetic_parents: Vec<Parents>,
}

/// The two real rows that a synthetic row was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Parents {
    /// The nearer parent, whose label, group, weight, time, row number and categories it has.
    pub origin: u32,
    /// The other parent.
    pub partner: u32,
}

/// The origin of groups that leak control derived from a subject id or from duplicate rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct InferredGroups {
    /// Each row's group according to the column that the `group` key names, if it is set.
    pub declared: Option<Vec<u32>>,
    /// Whether a declared or detected column defines groups. If not, a group holds only duplicates of one row.
    pub has_column: bool,
    /// The number of duplicate rows whose group was merged with that of their original.
    pub duplicate_count: usize,
}

impl InferredGroups {
    /// Whether the group column is a detected subject id.
    pub(crate) fn is_column_detected(&self) -> bool {
        self.has_column && self.declared.is_none()
    }
}

/// The dimensions of a data set, from which time and memory are estimated.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    /// The number of distinct rows.
    pub row_count: usize,
    /// The number of feature columns.
    pub column_count: usize,
    /// The number of columns after one-hot encoding.
    pub encoded_column_count: usize,
    /// The mean number of stored values in a row: `column_count` for dense data.
    pub cells_per_row: f64,
    /// Whether the features are [`Features::Sparse`].
    pub is_sparse: bool,
    /// The number of classes.
    pub class_count: usize,
    /// The fraction of the rows that belong to the two largest classes.
    pub largest_pair_fraction: f64,
    /// The number of text columns, which the other fields do not count.
    pub text_column_count: usize,
    /// The mean number of bytes of text in a row.
    pub text_bytes_per_row: f64,
}

impl Shape {
    /// The shape of a sample of `row_count` distinct rows.
    #[must_use]
    pub fn with_row_count(self, row_count: usize) -> Self {
        Self { row_count, ..self }
    }

    /// The approximate bytes of a data set of this shape, with its labels, row numbers and splits.
    pub(crate) fn estimate_memory(&self) -> u64 {
        let cell_bytes = if self.is_sparse { 12.0 } else { 8.0 };
        let text_bytes = self.text_bytes_per_row + 12.0 * self.text_column_count as f64;
        (self.row_count as f64 * (self.cells_per_row * cell_bytes + text_bytes + 32.0)) as u64
            + 64 * self.column_count as u64
    }
}

impl Dataset {
    /// A data set without groups, dropped rows or a test file. Of two classes, the second is positive.
    ///
    /// The arguments are not validated.
    pub(crate) fn from_parts(columns: Vec<Column>, features: Features, classes: Vec<String>, labels: Vec<u32>) -> Self {
        Self {
            schema: Arc::new(Schema::new(columns)),
            features: Arc::new(features),
            text_columns: Arc::default(),
            positive: (classes.len() == 2).then_some(1),
            row_numbers: (0..labels.len() as u32).collect(),
            file_row_count: labels.len(),
            classes,
            labels,
            groups: None,
            weights: None,
            timeline: None,
            inferred_groups: None,
            test_start: None,
            synthetic_parents: Vec::new(),
        }
    }

    /// A data set of numeric columns named `x1`, `x2`, ... and classes named `0`, `1`, ...
    ///
    /// The arguments are not validated.
    pub(crate) fn from_numeric_columns(values: Vec<Vec<f64>>, labels: Vec<u32>) -> Self {
        let columns = (1..=values.len()).map(|number| Column { name: format!("x{number}"), levels: None });
        let classes = (0..labels.iter().max().map_or(0, |last| last + 1)).map(|class| class.to_string());
        Self::from_parts(columns.collect(), Features::from_columns(values), classes.collect(), labels)
    }

    /// A copy of this data set with other feature values, which are not validated.
    #[must_use]
    pub(crate) fn with_features(&self, features: Features) -> Self {
        Self { features: Arc::new(features), ..self.clone() }
    }

    /// This data set without its labels, groups, weights and times, as a model sees it. The feature values are shared, not copied.
    #[must_use]
    pub fn without_labels(&self) -> Self {
        Self {
            schema: self.schema.clone(),
            features: self.features.clone(),
            text_columns: self.text_columns.clone(),
            classes: self.classes.clone(),
            labels: Vec::new(),
            positive: self.positive,
            groups: None,
            weights: None,
            timeline: None,
            inferred_groups: None,
            row_numbers: self.row_numbers.clone(),
            file_row_count: self.file_row_count,
            test_start: self.test_start,
            synthetic_parents: self.synthetic_parents.clone(),
        }
    }

    /// The names, types and roles of the columns.
    #[inline]
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    pub(crate) fn schema_mut(&mut self) -> &mut Schema {
        Arc::make_mut(&mut self.schema)
    }

    /// The feature columns.
    #[inline]
    pub fn columns(&self) -> &[Column] {
        self.schema().feature_columns()
    }

    /// The feature values.
    #[inline]
    pub fn features(&self) -> &Features {
        &self.features
    }

    /// The columns of raw text, in the order of [`Schema::text_names`]. They are not among [`Dataset::columns`].
    pub fn text_columns(&self) -> &[TextColumn] {
        &self.text_columns
    }

    /// Whether there is a text column.
    pub(crate) fn has_text(&self) -> bool {
        !self.text_columns.is_empty()
    }

    /// Appends a text column, which must have one value per row.
    pub(crate) fn add_text_column(&mut self, name: &str, column: TextColumn) {
        self.schema_mut().add_text_name(name);
        Arc::make_mut(&mut self.text_columns).push(column);
    }

    /// The feature values, which are copied first if another data set shares them.
    pub(crate) fn features_mut(&mut self) -> &mut Features {
        Arc::make_mut(&mut self.features)
    }

    /// Fails unless a model fitted on this data set can predict `other`: the classes, and the names, types and
    /// category codes of the feature columns, must be equal.
    pub fn validate_schema(&self, other: &Self) -> Result<()> {
        if !Arc::ptr_eq(&self.schema, &other.schema) {
            self.schema().validate_features(other.schema())?;
        }
        if self.classes != other.classes {
            return Err(create_mismatch_error(format!(
                "the classes are {:?}, expected {:?}",
                other.classes, self.classes
            )));
        }
        Ok(())
    }

    /// Removes the feature columns at the ascending `indices`.
    pub(crate) fn remove_features(&mut self, indices: &[usize]) {
        if indices.is_empty() {
            return;
        }
        for &index in indices.iter().rev() {
            self.schema_mut().remove_feature(index);
        }
        match self.features_mut() {
            Features::Dense(columns) => {
                for &index in indices.iter().rev() {
                    columns.remove(index);
                }
            }
            Features::Sparse(matrix) => matrix.filter_map_entries(
                |_| true,
                |column, value| {
                    let removed_before = indices.binary_search(&(column as usize)).err()?;
                    Some((column - removed_before as u32, value))
                },
            ),
        }
    }

    /// The number of rows.
    #[inline]
    pub fn row_count(&self) -> usize {
        self.row_numbers.len()
    }

    /// The number of rows before those of a `test:` file.
    pub(crate) fn training_row_count(&self) -> usize {
        self.test_start.unwrap_or(self.row_count())
    }

    /// The number of rows of each class, without the rows of a `test:` file. Classes that occur only in that file
    /// come last in `classes`, and are omitted.
    pub(crate) fn count_training_classes(&self) -> Vec<usize> {
        let mut counts = self.count_rows_per_class();
        for &label in self.labels.iter().skip(self.training_row_count()) {
            counts[label as usize] -= 1;
        }
        counts.truncate(counts.iter().rposition(|&count| count > 0).map_or(0, |last| last + 1));
        counts
    }

    /// Each row's group according to the column that the `group` key names.
    pub(crate) fn declared_groups(&self) -> Option<&[u32]> {
        self.inferred_groups.as_ref().map_or(&self.groups, |inferred| &inferred.declared).as_deref()
    }

    /// Each row's rank among the distinct times, from 0, if splits must run forward in time.
    pub fn instants(&self) -> Option<&[u32]> {
        self.timeline.as_ref().map(|timeline| &timeline.instants[..])
    }

    /// Whether a declared or detected column defines groups.
    pub(crate) fn has_group_column(&self) -> bool {
        self.inferred_groups.as_ref().map_or(self.groups.is_some(), |inferred| inferred.has_column)
    }

    /// The value of the feature `column` in `row`. Hot loops should match on [`Dataset::features`] instead.
    #[inline(always)]
    pub fn value(&self, row: usize, column: usize) -> f64 {
        match self.features() {
            Features::Dense(columns) => columns[column][row],
            Features::Sparse(matrix) => matrix.get_value(row, column),
        }
    }

    /// The index of the class named `label`, or else of the class that is the same number, as `1` is for `+1`.
    pub fn find_class(&self, label: &str) -> Option<usize> {
        find_class(&self.classes, label)
    }

    /// The number of rows of each class.
    pub fn count_rows_per_class(&self) -> Vec<usize> {
        sum_counts_by_class(self.classes.len(), self.labels.iter().map(|&label| (label, 1)))
    }

    /// The number of categorical feature columns.
    pub(crate) fn count_categorical_columns(&self) -> usize {
        self.schema.iter_levels().count()
    }

    /// The number of missing feature values.
    pub fn count_missing_values(&self) -> usize {
        let count_missing = |values: &[f64]| values.iter().filter(|value| value.is_nan()).count();
        let feature_count: usize = match self.features() {
            Features::Dense(columns) => columns.par_iter().map(|values| count_missing(values)).sum(),
            Features::Sparse(matrix) => count_missing(&matrix.values),
        };
        feature_count + self.text_columns.iter().map(TextColumn::count_missing_values).sum::<usize>()
    }

    /// The dimensions of the whole data set.
    pub fn compute_shape(&self) -> Shape {
        let row_count = self.row_count().max(1) as f64;
        let mut class_counts = self.count_rows_per_class();
        class_counts.sort_unstable();
        let measure_mean_bytes = |column: &TextColumn| {
            column.documents().byte_count() as f64 / column.documents().document_count().max(1) as f64
        };
        let column_count = self.schema.feature_count();
        let level_count: usize = self.schema.iter_levels().map(<[String]>::len).sum();
        Shape {
            row_count: self.row_count(),
            column_count,
            encoded_column_count: column_count - self.count_categorical_columns() + level_count,
            cells_per_row: match self.features() {
                Features::Dense(columns) => columns.len() as f64,
                Features::Sparse(matrix) => matrix.entry_count() as f64 / row_count,
            },
            is_sparse: matches!(self.features(), Features::Sparse(_)),
            class_count: self.classes.len(),
            largest_pair_fraction: class_counts.iter().rev().take(2).sum::<usize>() as f64 / row_count,
            text_column_count: self.text_columns.len(),
            text_bytes_per_row: self.text_columns.iter().map(measure_mean_bytes).sum(),
        }
    }
}

/// The index of the class named `label`, or else of the class that is the same number, as `1` is for `+1` and `1.0`.
pub(crate) fn find_class(classes: &[String], label: &str) -> Option<usize> {
    classes.iter().position(|class| class == label).or_else(|| {
        let number = label.parse::<f64>().ok()?;
        classes.iter().position(|class| class.parse() == Ok(number))
    })
}
