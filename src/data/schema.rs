//! The names, types and roles of the columns of a data set.

use super::lazy_list::LazyList;
use crate::error::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use std::fmt;

/// How the values of a column are interpreted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ColumnType {
    /// Real numbers.
    Numeric,
    /// Unordered categories.
    Categorical,
    /// Raw text, which the step `tfidf` turns into numeric columns.
    Text,
}

impl fmt::Display for ColumnType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Numeric => "numeric",
            Self::Categorical => "categorical",
            Self::Text => "text",
        })
    }
}

/// What a column is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ColumnRole {
    /// An input of the learners.
    Feature,
    /// The class labels.
    Target,
    /// Rows with equal values stay on one side of every split.
    Group,
    /// The time of each row, which orders the splits.
    Time,
    /// The sample weight of each row.
    Weight,
    /// An identifier, which leak control excluded from the features.
    Id,
}

/// The name and categories of a feature column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Column {
    /// The column name.
    pub name: String,
    /// The categories of a categorical column, whose values are indices into this list. `None` for a numeric column.
    pub levels: Option<Vec<String>>,
}

impl Column {
    /// Whether the column is numeric or categorical.
    pub fn column_type(&self) -> ColumnType {
        if self.levels.is_some() { ColumnType::Categorical } else { ColumnType::Numeric }
    }
}

/// The name, type and role of any column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnInfo {
    /// The column name.
    pub name: String,
    /// The type of its values.
    pub column_type: ColumnType,
    /// What it is used for.
    pub role: ColumnRole,
}

/// The columns of a data set, with their types and roles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    /// The names of terms are generated on demand, since every fold has its own and few learners read them.
    feature_columns: LazyList<Column>,
    non_feature_columns: Vec<ColumnInfo>,
    /// The names of the text columns, which are not among `feature_columns`.
    text_names: Vec<String>,
    /// After `tfidf`, the number of leading `feature_columns` that are terms of a text.
    term_count: Option<usize>,
}

impl Schema {
    pub(crate) fn new(feature_columns: Vec<Column>) -> Self {
        let feature_columns = feature_columns.into();
        Self { feature_columns, non_feature_columns: Vec::new(), text_names: Vec::new(), term_count: None }
    }

    /// The same target, group, id and text columns with other `feature_columns`.
    pub(crate) fn with_feature_columns(&self, feature_columns: Vec<Column>) -> Self {
        let feature_columns = feature_columns.into();
        let non_feature_columns = self.non_feature_columns.clone();
        Self { feature_columns, non_feature_columns, text_names: self.text_names.clone(), term_count: None }
    }

    /// The schema with only the feature columns at the ascending `indices`.
    pub(crate) fn select_features(&self, indices: &[usize]) -> Self {
        let feature_columns = indices.iter().map(|&index| self.feature_columns[index].clone()).collect();
        let term_count = self.term_count.map(|count| indices.partition_point(|&index| index < count));
        Self { term_count, ..self.with_feature_columns(feature_columns) }
    }

    /// The schema in which `term_count` numeric columns, followed by the present feature columns, replace the text
    /// columns. `list_terms` returns their names.
    pub(crate) fn replace_text_by_terms(
        &self,
        term_count: usize,
        list_terms: impl FnOnce() -> Vec<String> + Send + 'static,
    ) -> Self {
        let create_columns = move || list_terms().into_iter().map(|name| Column { name, levels: None }).collect();
        Self {
            feature_columns: LazyList::with_prefix(term_count, create_columns, self.feature_columns.to_vec()),
            non_feature_columns: self.non_feature_columns.clone(),
            text_names: Vec::new(),
            term_count: Some(term_count),
        }
    }

    /// [`Schema::with_feature_columns`] for columns with generated names, in which any terms keep their indices.
    /// A name that occurs earlier gets a suffix `_`.
    pub(crate) fn with_derived_columns(&self, mut feature_columns: Vec<Column>) -> Self {
        let mut names = foldhash::HashSet::default();
        for column in &mut feature_columns {
            while !names.insert(column.name.clone()) {
                column.name.push('_');
            }
        }
        Self { term_count: self.term_count, ..self.with_feature_columns(feature_columns) }
    }

    /// If the feature columns come from `tfidf`, the number of leading ones that are terms of a text.
    pub fn term_count(&self) -> Option<usize> {
        self.term_count
    }

    /// The feature columns, in the order of their indices.
    #[inline]
    pub fn feature_columns(&self) -> &[Column] {
        &self.feature_columns
    }

    /// The number of feature columns.
    pub(crate) fn feature_count(&self) -> usize {
        self.feature_columns.len()
    }

    /// The categories of the feature column at `index`, if it is categorical.
    #[inline]
    pub(crate) fn get_levels(&self, index: usize) -> Option<&[String]> {
        self.feature_columns.get_stored(index)?.levels.as_deref()
    }

    /// The categories of each categorical feature column.
    pub(crate) fn iter_levels(&self) -> impl Iterator<Item = &[String]> {
        self.feature_columns.stored_items().iter().filter_map(|column| column.levels.as_deref())
    }

    /// The feature columns, the text columns, then all others. A group column that is also a feature occurs once for each role.
    pub fn iter(&self) -> impl Iterator<Item = ColumnInfo> {
        let features = self.feature_columns.iter().map(|column| ColumnInfo {
            name: column.name.clone(),
            column_type: column.column_type(),
            role: ColumnRole::Feature,
        });
        let texts = self.text_names.iter().map(|name| ColumnInfo {
            name: name.clone(),
            column_type: ColumnType::Text,
            role: ColumnRole::Feature,
        });
        features.chain(texts).chain(self.non_feature_columns.iter().cloned())
    }

    /// The names of the feature columns, and then those of the text columns.
    pub(crate) fn iter_input_names(&self) -> impl Iterator<Item = &String> {
        self.feature_columns.iter().map(|column| &column.name).chain(self.text_names())
    }

    /// The name of the target column, or `class` if the labels did not come from a named column.
    pub fn target_name(&self) -> &str {
        self.list_names(ColumnRole::Target).next().unwrap_or(DEFAULT_TARGET_NAME)
    }

    /// The name of the group column, whether declared or detected.
    pub fn group_name(&self) -> Option<&str> {
        self.list_names(ColumnRole::Group).next()
    }

    /// The name of the time column.
    pub fn time_name(&self) -> Option<&str> {
        self.list_names(ColumnRole::Time).next()
    }

    /// The name of the weight column.
    pub fn weight_name(&self) -> Option<&str> {
        self.list_names(ColumnRole::Weight).next()
    }

    /// The names of the id columns that were excluded from the features.
    pub fn id_names(&self) -> impl Iterator<Item = &str> {
        self.list_names(ColumnRole::Id)
    }

    /// The names of the text columns, in the order of [`Dataset::text_columns`](super::Dataset::text_columns).
    pub fn text_names(&self) -> &[String] {
        &self.text_names
    }

    pub(super) fn add_text_name(&mut self, name: &str) {
        self.text_names.push(name.to_owned());
    }

    /// Fails unless `names` are those of this schema's text columns, in the same order.
    pub(super) fn validate_text_names(&self, names: &[String]) -> Result<()> {
        if names != self.text_names {
            return Err(create_mismatch_error(format!(
                "the text columns are {names:?}, expected {:?}",
                self.text_names
            )));
        }
        Ok(())
    }

    fn list_names(&self, role: ColumnRole) -> impl Iterator<Item = &str> {
        self.non_feature_columns.iter().filter(move |column| column.role == role).map(|column| column.name.as_str())
    }

    /// Records a column that is not a feature.
    pub(crate) fn add_column(&mut self, name: &str, column_type: ColumnType, role: ColumnRole) {
        debug_assert_ne!(role, ColumnRole::Feature, "a feature column needs values");
        self.non_feature_columns.push(ColumnInfo { name: name.to_owned(), column_type, role });
    }

    /// Appends `levels` to the categories of the feature column at `index`, if it is categorical.
    pub(crate) fn extend_levels(&mut self, index: usize, levels: Vec<String>) {
        if let Some(known_levels) = &mut self.feature_columns.make_mut()[index].levels {
            known_levels.extend(levels);
        }
    }

    pub(super) fn remove_feature(&mut self, index: usize) {
        self.feature_columns.make_mut().remove(index);
    }

    /// Fails unless `columns` have the names and types of this schema's features, in the same order.
    pub(super) fn validate_names_and_types<'a>(
        &self,
        columns: impl ExactSizeIterator<Item = &'a Column>,
    ) -> Result<()> {
        if columns.len() != self.feature_columns.len() {
            return Err(create_mismatch_error(format!(
                "the number of feature columns is {}, expected {}",
                columns.len(),
                self.feature_columns.len()
            )));
        }
        for (number, (actual, expected)) in (1..).zip(columns.zip(self.feature_columns())) {
            if actual.name != expected.name {
                return Err(create_mismatch_error(format!(
                    "feature column {number} is `{}`, expected `{}`",
                    actual.name, expected.name
                )));
            }
            if actual.column_type() != expected.column_type() {
                return Err(create_mismatch_error(format!(
                    "column `{}` is {}, expected {}",
                    actual.name,
                    actual.column_type(),
                    expected.column_type()
                )));
            }
        }
        Ok(())
    }

    /// Fails unless `other` has the same feature and text columns, with the same category codes.
    pub(crate) fn validate_features(&self, other: &Self) -> Result<()> {
        self.validate_text_names(&other.text_names)?;
        self.validate_names_and_types(other.feature_columns.iter())?;
        match other
            .feature_columns
            .iter()
            .zip(self.feature_columns())
            .find(|(actual, expected)| actual.levels != expected.levels)
        {
            Some((column, _)) => {
                Err(create_mismatch_error(format!("column `{}` has other categories or category codes", column.name)))
            }
            None => Ok(()),
        }
    }
}

/// The target name of generated data and of data built from columns in memory.
pub(crate) const DEFAULT_TARGET_NAME: &str = "class";

pub(super) fn create_mismatch_error(detail: String) -> Error {
    Error::new(format!("the data set does not have the training schema: {detail}")).with_kind(ErrorKind::InvalidData)
}
