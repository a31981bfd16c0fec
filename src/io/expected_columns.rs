//! The features that a file of new rows must have, and their matching to its columns.

use super::file_schema::{FileColumn, FileSchema};
use super::inference::cell_format::CellFormat;
use super::raw::header::{DeclaredType, Header};
use super::warnings::format_column_list;
use crate::data::dataset::{Dataset, Features};
use crate::data::schema::ColumnType;
use crate::error::{Error, Result};
use crate::text::{format_count, quote_name, select_form};
use foldhash::{HashMap, HashSet};
use std::collections::BTreeMap;

/// A feature column or a text column of the training data.
pub(crate) struct ExpectedFeature<'a> {
    pub name: String,
    pub column_type: ColumnType,
    /// Its index among the columns of the training file.
    file_index: usize,
    /// `None` for generated data and for a LIBSVM file.
    pub file_column: Option<&'a FileColumn>,
}

impl ExpectedFeature<'_> {
    pub(crate) fn format(&self) -> Option<&CellFormat> {
        self.file_column?.format.as_ref()
    }

    /// Whether the source text of a number is needed, as for the category `01` or the date `20240131`.
    pub(crate) fn keeps_text(&self) -> bool {
        self.column_type != ColumnType::Numeric || matches!(self.format(), Some(CellFormat::Dates(_)))
    }
}

/// A name without the differences that a case-insensitive match ignores.
fn fold_name(name: &str) -> String {
    name.trim().to_lowercase()
}

pub(crate) struct ExpectedColumns<'a> {
    pub schema: &'a FileSchema,
    /// The feature columns, and then the text columns.
    pub features: Vec<ExpectedFeature<'a>>,
    pub is_sparse: bool,
    folded_names: HashSet<String>,
}

impl<'a> ExpectedColumns<'a> {
    /// The features of `data`, which was read from a file with `schema`.
    pub(crate) fn new(data: &Dataset, schema: &'a FileSchema) -> Self {
        // The indices of each name descend, so that `pop` matches duplicate names in file order.
        let mut file_indices: HashMap<&str, Vec<usize>> = HashMap::default();
        for (index, column) in schema.columns.iter().enumerate().rev().filter(|(_, column)| column.format.is_some()) {
            file_indices.entry(&column.name).or_default().push(index);
        }
        let create_feature = |(index, name): (usize, &String)| {
            let file_index = file_indices.get_mut(name.as_str()).and_then(Vec::pop);
            ExpectedFeature {
                name: name.clone(),
                column_type: data.columns().get(index).map_or(ColumnType::Text, |column| column.column_type()),
                file_index: file_index.unwrap_or(index),
                file_column: file_index.map(|index| &schema.columns[index]),
            }
        };
        let features: Vec<_> = data.schema().iter_input_names().enumerate().map(create_feature).collect();
        let folded_names = features.iter().map(|feature| fold_name(&feature.name)).collect();
        Self { schema, features, is_sparse: matches!(data.features(), Features::Sparse(_)), folded_names }
    }

    /// Whether the training file is in LIBSVM format.
    pub(crate) fn is_libsvm(&self) -> bool {
        self.is_sparse && self.schema.columns.is_empty()
    }

    /// The number of distinct feature names among `cells`, if they are more than half of all.
    pub(crate) fn count_header_matches<'c>(&self, cells: impl Iterator<Item = &'c str>) -> Option<usize> {
        let matches: HashSet<String> = cells.map(fold_name).filter(|name| self.folded_names.contains(name)).collect();
        Some(matches.len()).filter(|count| 2 * count > self.folded_names.len() && !self.schema.has_generated_names)
    }

    /// For each number of columns that a file without names may have, the column of each feature. Such a file has
    /// the training file's columns, those without the target, or only the features.
    pub(crate) fn list_positional_layouts(&self) -> BTreeMap<usize, Vec<usize>> {
        let columns = &self.schema.columns;
        // Generated data has its target after the features.
        let target = columns.iter().position(|column| column.is_target).unwrap_or(self.features.len());
        let full_width = columns.len().max(self.features.len() + 1);
        let indices: Vec<usize> = self.features.iter().map(|feature| feature.file_index).collect();
        let mut sorted_indices = indices.clone();
        sorted_indices.sort_unstable();
        let ranks = indices.iter().map(|index| sorted_indices.partition_point(|other| other < index)).collect();
        let without_target = indices.iter().map(|&index| index - usize::from(index > target)).collect();
        BTreeMap::from([(self.features.len(), ranks), (full_width - 1, without_target), (full_width, indices)])
    }

    /// The index in `header` of each feature: by name, or by position if either file has no names.
    pub(crate) fn match_columns(&self, header: &Header) -> Result<Vec<usize>> {
        let indices = match header.has_generated_names || self.schema.has_generated_names {
            true => self.match_positions(header.columns.len())?,
            false => self.match_names(header)?,
        };
        for &index in &indices {
            if let DeclaredType::Unreadable(reason) = header.columns[index].declared {
                let name = quote_name(&header.columns[index].name);
                return Err(Error::new(format!("column {name} cannot be read: it holds {reason}"))
                    .with_help("give it the type that it has in the training data"));
            }
        }
        Ok(indices)
    }

    fn match_positions(&self, column_count: usize) -> Result<Vec<usize>> {
        let mut layouts = self.list_positional_layouts();
        layouts.remove(&column_count).ok_or_else(|| {
            let counts = layouts.keys().map(usize::to_string).collect::<Vec<_>>().join(" or ");
            Error::new(format!("the file has {}, expected {counts}", format_count(column_count, "column"))).with_help(
                "without a header in both files, give the training file's columns in their order: all of them, all \
                 but the target, or only the features",
            )
        })
    }

    fn match_names(&self, header: &Header) -> Result<Vec<usize>> {
        let mut indices = vec![None; self.features.len()];
        let mut is_matched = vec![false; header.columns.len()];
        for make_key in [str::to_owned, fold_name] {
            let mut unmatched: HashMap<String, Vec<usize>> = HashMap::default();
            for (index, column) in header.columns.iter().enumerate().rev().filter(|&(index, _)| !is_matched[index]) {
                unmatched.entry(make_key(&column.name)).or_default().push(index);
            }
            let mut matched_keys = Vec::new();
            for (feature, index) in self.features.iter().zip(&mut indices).filter(|(_, index)| index.is_none()) {
                let key = make_key(&feature.name);
                *index = unmatched.get_mut(&key).and_then(Vec::pop);
                if let Some(index) = *index {
                    is_matched[index] = true;
                    matched_keys.push(key);
                }
            }
            for key in matched_keys.iter().filter(|&key| !unmatched[key].is_empty()) {
                self.reject_repeated_name(make_key, key, header)?;
            }
        }
        let absent_features = self.features.iter().zip(&indices).filter(|(_, index)| index.is_none());
        let absent_names: Vec<&str> = absent_features.map(|(feature, _)| feature.name.as_str()).collect();
        if absent_names.is_empty() {
            return Ok(indices.into_iter().flatten().collect());
        }
        let pronoun = select_form(absent_names.len(), "it", "them");
        Err(Error::new(format!("the file lacks the feature {}", format_column_list(&absent_names))).with_help(format!(
            "add {pronoun}, with empty cells for unknown values, or fit without {pronoun} by `drop`"
        )))
    }

    /// Fails if more columns of `header` than of the training file have a name with this `key`.
    fn reject_repeated_name(&self, make_key: fn(&str) -> String, key: &str, header: &Header) -> Result<()> {
        let training_count = self.schema.columns.iter().filter(|column| make_key(&column.name) == key).count();
        if header.iter_names().filter(|name| make_key(name) == key).count() <= training_count {
            return Ok(());
        }
        Err(Error::new(format!("the file has several columns called {}", quote_name(key)))
            .with_help("rename or remove those that are not the feature"))
    }
}
