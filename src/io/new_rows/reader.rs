//! From a file to unlabeled rows with the schema of a training data set.

use super::numbers::{DecimalMarks, NumberParser};
use super::strings::StringEncoder;
use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::{Dataset, Features};
use crate::data::schema::ColumnType;
use crate::data::text_column::TextColumn;
use crate::error::{Error, ErrorKind, Result};
use crate::io::expected_columns::{ExpectedColumns, ExpectedFeature};
use crate::io::file_schema::FileSchema;
use crate::io::formats::detection::FormatDispatcher;
use crate::io::inference::cell_format::{CellFormat, NumberFormat};
use crate::io::inference::dates::NewDateParser;
use crate::io::inference::missing_values::MissingValueRules;
use crate::io::options::ReadOptions;
use crate::io::ordered_set::OrderedSet;
use crate::io::problems::reject_problems;
use crate::io::raw::column::{RawColumn, Token, decode_token_index};
use crate::io::raw::header::DeclaredType;
use crate::io::raw::rows::Destination;
use crate::io::table_builder::TableBuilder;
use crate::io::text_decoder::borrow_or_normalize_nfc;
use crate::text::{format_count, join_quoted, quote_name};
use foldhash::HashMap;
use rayon::prelude::*;
use std::mem;
use std::path::Path;

/// Rows to predict, with the warnings from reading them.
pub(crate) struct NewRows {
    /// Every row of the file, in order.
    pub data: Dataset,
    pub warnings: Vec<String>,
}

/// Reads the file at `path` as rows of `training`, which was read with `options` from a file with `schema`.
///
/// Categories that `training` lacks are added to its schema, as those of a `test:` file are.
pub(crate) fn read_new_rows(
    path: &Path,
    training: &mut Dataset,
    schema: &FileSchema,
    options: &ReadOptions,
) -> Result<NewRows> {
    let expected = ExpectedColumns::new(training, schema);
    read_expected_columns(path, training, &expected, options).map_err(|error| match error.kind() {
        ErrorKind::InvalidInput => error.in_file(path).with_kind(ErrorKind::InvalidData),
        _ => error.in_file(path),
    })
}

fn read_expected_columns(
    path: &Path,
    training: &mut Dataset,
    expected: &ExpectedColumns,
    training_options: &ReadOptions,
) -> Result<NewRows> {
    let schema = expected.schema;
    // The other options name columns or lines of the training file, or describe its format.
    let options = ReadOptions {
        encoding: training_options.encoding,
        quote: training_options.quote,
        sheet: training_options.sheet.clone(),
        transpose: training_options.transpose,
        memory_limit: training_options.memory_limit,
        has_no_group: true,
        ..ReadOptions::default()
    };
    let mut table = TableBuilder::for_new_rows(&options, expected);
    let mut dispatcher = FormatDispatcher::new(&mut table);
    dispatcher.append_file(path)?;
    let is_libsvm = dispatcher.has_read_libsvm();
    reject_problems(&table.problems)?;
    let converter = CellConverter {
        training,
        missing: MissingValueRules::new(training_options.missing.as_deref(), std::iter::empty()),
        date_formats: &training_options.date_formats,
        epoch_day_columns: mem::take(&mut table.epoch_day_columns),
        marks: DecimalMarks {
            training: schema.decimal.unwrap_or_default(),
            new: table.decimal.unwrap_or_default(),
            is_confirmed: table.is_decimal_confirmed || training_options.decimal.is_some(),
        },
        lines: mem::take(&mut table.rows.lines),
    };
    let mut warnings = mem::take(&mut table.warnings);
    let mut matrix = table.sparse.is_some().then(|| mem::take(&mut table.rows.sparse));
    if let Some(matrix) = matrix.as_mut().filter(|_| is_libsvm) {
        if !expected.is_libsvm() {
            return Err(Error::new("the file is in LIBSVM format, and the training file is not")
                .with_help("give a file with the training file's column names"));
        }
        warnings.extend(renumber_libsvm_entries(matrix, expected)?);
        table.rows.columns.clear();
    }

    // A sparse table has raw columns only for the text columns.
    let first_dense = expected.features.len() - table.rows.columns.len();
    let raw_columns = mem::take(&mut table.rows.columns).into_par_iter().zip(first_dense..expected.features.len());
    let results: Vec<_> =
        raw_columns.map(|(column, index)| converter.convert_column(column, index, &expected.features[index])).collect();
    let mut dense_columns = Vec::new();
    let mut text_columns = Vec::new();
    let mut unseen_levels = Vec::new();
    for result in results {
        match result? {
            ConvertedColumn::Values { values, unseen } => {
                dense_columns.push(values);
                unseen_levels.push(unseen);
            }
            ConvertedColumn::Text(column) => text_columns.push(column),
        }
    }
    let row_count = converter.lines.len();
    let features = match matrix {
        Some(mut matrix) => {
            unseen_levels = converter.recode_sparse_values(&mut matrix, expected, &list_declared_levels(&table))?;
            Features::Sparse(matrix)
        }
        None if expected.is_sparse => Features::Sparse(CsrMatrix::from_dense_columns(&dense_columns, row_count)),
        None => Features::from_columns(dense_columns),
    };
    for (column, levels) in unseen_levels.into_iter().enumerate().filter(|(_, levels)| !levels.is_empty()) {
        let name = quote_name(&expected.features[column].name);
        warnings.push(format!("column {name} has categories that the training data lacks: {}", join_quoted(&levels)));
        training.schema_mut().extend_levels(column, levels);
    }
    Ok(NewRows { data: training.with_unlabeled_rows(row_count, features, text_columns), warnings })
}

/// Replaces the feature indices of a LIBSVM file by columns. Returns a warning if some have no column.
fn renumber_libsvm_entries(matrix: &mut CsrMatrix, expected: &ExpectedColumns) -> Result<Option<String>> {
    if expected.schema.conventions.is_one_based && matrix.column_indices.contains(&0) {
        return Err(Error::new("the index 0 occurs, and the indices of the training file start at 1")
            .with_help("number the features alike in both files, or set `zero_based: true`"));
    }
    let parse_index = |(feature, column): (&ExpectedFeature, u32)| Some((feature.name.get(1..)?.parse().ok()?, column));
    let columns: HashMap<u32, u32> = expected.features.iter().zip(0..).filter_map(parse_index).collect();
    let entry_count = matrix.entry_count();
    matrix.filter_map_entries(|_| true, |index, value| Some((*columns.get(&index)?, value)));
    let values = format_count(entry_count - matrix.entry_count(), "value");
    Ok((matrix.entry_count() < entry_count).then(|| format!("left out {values} whose index is not a training feature")))
}

/// The categories that a sparse file declares, by feature column.
fn list_declared_levels<'a>(table: &'a TableBuilder) -> HashMap<u32, &'a OrderedSet<String>> {
    let columns = table.destinations.iter().zip(&table.header.columns);
    let declared_levels = columns.filter_map(|(destination, header)| match (destination, &header.declared) {
        (Destination::Sparse(column), DeclaredType::Nominal(levels)) => Some((*column, &**levels)),
        _ => None,
    });
    declared_levels.collect()
}

enum ConvertedColumn {
    Values {
        values: Vec<f64>,
        /// The categories that the training data lacks, whose codes follow the training codes.
        unseen: Vec<String>,
    },
    Text(TextColumn),
}

struct CellConverter<'a> {
    training: &'a Dataset,
    missing: MissingValueRules<'a>,
    /// The value of the key `date_format`.
    date_formats: &'a [String],
    /// The features that the new file gives as days since the Unix epoch.
    epoch_day_columns: Vec<usize>,
    marks: DecimalMarks,
    /// Each row's line number in the new file.
    lines: Vec<u32>,
}

impl CellConverter<'_> {
    /// Converts the raw `column` of the feature at `index`.
    fn convert_column(
        &self,
        mut column: RawColumn,
        index: usize,
        feature: &ExpectedFeature,
    ) -> Result<ConvertedColumn> {
        let values = match (feature.column_type, feature.format()) {
            (ColumnType::Text, _) => {
                let encoder = StringEncoder::new(feature, &[], &self.missing);
                let is_missing: Vec<bool> = column.tokens.iter().map(|token| encoder.is_missing(token)).collect();
                let get_text = |&cell: &f64| match decode_token_index(cell).filter(|&token| !is_missing[token]) {
                    Some(token) => borrow_or_normalize_nfc(&column.tokens[token].text),
                    None => "".into(),
                };
                return Ok(ConvertedColumn::Text(TextColumn::from_texts(column.cells.iter().map(get_text))));
            }
            (ColumnType::Categorical, _) => {
                let mut encoder = self.create_encoder(index, feature);
                let values = column.into_values(|token| encoder.encode_category(token));
                return Ok(ConvertedColumn::Values { values, unseen: encoder.into_unseen_levels() });
            }
            (_, Some(CellFormat::Dates(_))) if self.epoch_day_columns.contains(&index) => {
                self.parse_tokens(column, feature, |text| text.parse().or(Err("is not a valid date")))?
            }
            (_, Some(CellFormat::Dates(format))) => {
                let mut parser = NewDateParser::new(format, self.date_formats);
                self.parse_tokens(column, feature, |text| parser.parse_date(text))?
            }
            (_, format) => {
                let format =
                    if let Some(CellFormat::Numbers(format)) = format { format } else { &NumberFormat::default() };
                let has_percentage = column.tokens.iter().any(|token| token.text.contains('%'));
                let is_large = |row: usize| self.training.value(row, index).abs() > 1.0;
                let holds_fractions = has_percentage && !(0..self.training.row_count()).any(is_large);
                let parser = NumberParser { format, marks: self.marks, holds_fractions };
                if self.missing.has_list() {
                    column.blank_numbers(|number| self.missing.is_listed_number(number));
                }
                for (row, &value) in column.cells.iter().enumerate() {
                    let create_error = |predicate| self.create_cell_error(row, &value.to_string(), feature, predicate);
                    parser.validate_bare_number(value).map_err(create_error)?;
                }
                let blank_listed = |value: f64| if self.missing.is_listed_number(value) { f64::NAN } else { value };
                self.parse_tokens(column, feature, |text| parser.parse_number(text).map(blank_listed))?
            }
        };
        Ok(ConvertedColumn::Values { values, unseen: Vec::new() })
    }

    fn create_encoder<'e>(&'e self, index: usize, feature: &'e ExpectedFeature) -> StringEncoder<'e> {
        StringEncoder::new(feature, self.training.columns()[index].levels.as_deref().unwrap_or_default(), &self.missing)
    }

    /// Replaces each token of `column` by NaN if it is a missing value, and otherwise by the result of `parse`.
    fn parse_tokens(
        &self,
        column: RawColumn,
        feature: &ExpectedFeature,
        mut parse: impl FnMut(&str) -> std::result::Result<f64, &'static str>,
    ) -> Result<Vec<f64>> {
        let is_present = |text: &str| !self.missing.is_missing_number(text);
        let parse_text = |text: &str| {
            parse(text)
                .map_err(|predicate| self.create_cell_error(column.locate_text(text).0, text, feature, predicate))
        };
        let values: Vec<f64> = column.list_texts(is_present).into_iter().map(parse_text).collect::<Result<_>>()?;
        Ok(column.into_listed_values(is_present, values))
    }

    fn create_cell_error(&self, row: usize, text: &str, feature: &ExpectedFeature, predicate: &str) -> Error {
        Error::new(format!("{} in column {} {predicate}", quote_name(text), quote_name(&feature.name)))
            .at_line(self.lines[row] as usize)
            .with_help("write the value as the training file does, or leave the cell empty if it is missing")
    }

    /// Gives the entries of a sparse file the training codes, and returns the unseen categories of each column.
    fn recode_sparse_values(
        &self,
        matrix: &mut CsrMatrix,
        expected: &ExpectedColumns,
        declared_levels: &HashMap<u32, &OrderedSet<String>>,
    ) -> Result<Vec<Vec<String>>> {
        let features = &expected.features[..self.training.columns().len()];
        let mut encoders: HashMap<u32, StringEncoder> = (features.iter().zip(0..))
            .filter(|(feature, _)| feature.column_type == ColumnType::Categorical)
            .map(|(feature, column)| (column, self.create_encoder(column as usize, feature)))
            .collect();
        // `None` if a declared category of a numeric feature is not a number.
        let mut recode_value = |column: u32, value: f64| {
            let level = declared_levels.get(&column).and_then(|levels| levels.get_index(value as usize));
            match (encoders.get_mut(&column), level) {
                _ if value.is_nan() => Some(value),
                (Some(encoder), _) => {
                    let text = level.cloned().unwrap_or_else(|| value.to_string());
                    Some(encoder.encode_category(&Token { text: text.into(), is_quoted: true }))
                }
                (None, Some(level)) => level.parse().ok(),
                (None, None) => Some(if self.missing.is_listed_number(value) { f64::NAN } else { value }),
            }
        };
        let is_declared = |column: u32| declared_levels.contains_key(&column);
        let is_categorical = |column: u32| features[column as usize].column_type == ColumnType::Categorical;
        let mut invalid_column = (0..features.len() as u32)
            .filter(|&column| is_declared(column) || is_categorical(column))
            .find(|&column| recode_value(column, 0.0) != Some(0.0));
        let recode_entry = |column: u32, value: f64| {
            let value = recode_value(column, value);
            invalid_column = invalid_column.or(value.is_none().then_some(column));
            Some((column, value?))
        };
        matrix.filter_map_entries(|_| true, recode_entry);
        if let Some(column) = invalid_column {
            let name = quote_name(&features[column as usize].name);
            return Err(Error::new(format!(
                "the sparse attribute {name} has another type or first category than in training"
            ))
            .with_help("declare it as the training file does"));
        }
        let list_unseen = |column| encoders.remove(&column).map(StringEncoder::into_unseen_levels).unwrap_or_default();
        Ok((0..features.len() as u32).map(list_unseen).collect())
    }
}
