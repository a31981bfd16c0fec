//! Accumulates the cells of a training file, and then of its test file.
//!
//! A reader calls [`TableBuilder::bind_header`] to get each column's destination, and appends to
//! [`TableBuilder::rows`]. Types are inferred afterwards, in the same way for every format.

use super::expected_columns::ExpectedColumns;
use super::file_schema::FileConventions;
use super::inference::roles::{ColumnUse, assign_roles};
use super::inference::sparse_columns::SparseColumns;
use super::number::{DecimalMark, is_number};
use super::options::ReadOptions;
use super::problems::ColumnProblem;
use super::raw::column::{RawColumn, decode_token_index};
use super::raw::header::{ColumnHeader, DeclaredType, Header};
use super::raw::memory::{ReadBudget, estimate_column_header_bytes};
use super::raw::rows::{Destination, RawRows, RowSampler};
use super::warnings::format_column_list;
use crate::data::schema::{Column, ColumnType};
use crate::error::{Error, Result};
use crate::system::resources::MemoryLimit;
use crate::text::quote_name;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// The untyped table that every reader fills.
pub(crate) struct TableBuilder<'a> {
    pub options: &'a ReadOptions,
    pub rows: RawRows,
    /// The decimal mark of the files, if it is known.
    pub decimal: Option<DecimalMark>,
    /// The feature columns of a sparse table.
    pub sparse: Option<SparseColumns>,
    pub warnings: Vec<String>,
    /// The ambiguities that a reader found, which are reported together with those of inference.
    pub problems: Vec<ColumnProblem>,
    /// Selects the rows to read; `None` reads all.
    pub sampler: Option<RowSampler>,
    /// The number of rows that `sampler` skipped.
    pub skipped_row_count: usize,
    /// The header of the training file.
    pub header: Header,
    /// The role of each column of `header`.
    pub roles: Vec<ColumnUse>,
    /// The destination of each column of `header`.
    pub destinations: Vec<Destination>,
    /// The indices in `rows` of the columns whose numbers are dates, as days since the Unix epoch.
    pub epoch_day_columns: Vec<usize>,
    /// The training file, followed by the test file once that has begun.
    pub files: Vec<PathBuf>,
    /// The index of the test file's first row.
    pub test_start: Option<usize>,
    /// The memory that is reserved for decompressing the current file.
    pub decompressor_bytes: u64,
    /// The conventions of the first file.
    pub conventions: FileConventions,
    /// Set for a file of new rows, which is the only file and gets no roles.
    pub expected: Option<&'a ExpectedColumns<'a>>,
    /// Whether a file of new rows shows `decimal` itself.
    pub is_decimal_confirmed: bool,
    /// The columns that an earlier pass found to be categorical with numbers among their cells, ascending.
    source_text_columns: &'a [usize],
}

impl<'a> TableBuilder<'a> {
    pub(crate) fn new(options: &'a ReadOptions, source_text_columns: &'a [usize], sampler: Option<RowSampler>) -> Self {
        Self {
            options,
            rows: RawRows::default(),
            decimal: options.decimal,
            sparse: None,
            warnings: Vec::new(),
            problems: Vec::new(),
            sampler,
            skipped_row_count: 0,
            header: Header::default(),
            roles: Vec::new(),
            destinations: Vec::new(),
            epoch_day_columns: Vec::new(),
            files: Vec::new(),
            test_start: None,
            decompressor_bytes: 0,
            conventions: FileConventions::default(),
            expected: None,
            is_decimal_confirmed: false,
            source_text_columns,
        }
    }

    /// A table for a file of new rows, with one raw column for each `expected` feature that is not sparse.
    pub(crate) fn for_new_rows(options: &'a ReadOptions, expected: &'a ExpectedColumns<'a>) -> Self {
        Self { expected: Some(expected), ..Self::new(options, &[], None) }
    }

    /// Starts the training file or, on the second call, the test file.
    pub(crate) fn begin_file(&mut self, file: &Path) {
        self.test_start = (!self.files.is_empty()).then_some(self.rows.lines.len());
        self.files.push(file.to_owned());
    }

    pub(crate) fn is_in_test_file(&self) -> bool {
        self.test_start.is_some()
    }

    /// Whether the current file has a header, or `None` if that must be detected.
    pub(crate) fn expects_header(&self) -> Option<bool> {
        self.options.header.or((self.is_in_test_file() && self.header.has_generated_names).then_some(false))
    }

    /// Whether the row that was taken as the header is data after all: one of its words recurs in the same column, and
    /// not in a copy of the whole row.
    pub(crate) fn has_data_as_header(&self) -> bool {
        let columns = self.header.iter_names().zip(&self.destinations).filter_map(|(name, destination)| {
            let &Destination::Dense(index) = destination else { return None };
            Some((name, &self.rows.columns[index]))
        });
        let is_copy = |row: usize| {
            columns.clone().all(|(name, column)| match decode_token_index(column.cells[row]) {
                Some(token) => *column.tokens[token].text == *name,
                None => self.decimal.unwrap_or_default().parse_plain(name) == Some(column.cells[row]),
            })
        };
        let recurs = |(name, column): (&str, &RawColumn)| {
            !is_number(name) && column.find_token(|token| *token.text == *name).is_some_and(|(row, _)| !is_copy(row))
        };
        self.header.may_be_data && columns.clone().any(recurs)
    }

    pub(crate) fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::new(self.options.memory_limit)
    }

    /// The budget for the rows, after the bound header and a decoder that holds `decoder_bytes`.
    pub(crate) fn make_budget(&self, decoder_bytes: u64) -> ReadBudget {
        let header_bytes: u64 = self.header.columns.iter().map(estimate_column_header_bytes).sum();
        let fixed_bytes = (header_bytes + self.decompressor_bytes).saturating_add(decoder_bytes);
        ReadBudget { limit: self.memory_limit(), fixed_bytes }
    }

    /// Returns the destination of each column of the current file. `is_sparse` is ignored for a test file.
    pub(crate) fn bind_header(&mut self, header: Header, is_sparse: bool) -> Result<Vec<Destination>> {
        if let Some(expected) = self.expected {
            return self.bind_expected_columns(expected, header, is_sparse);
        }
        if self.is_in_test_file() {
            return self.match_training_columns(&header);
        }
        let roles = assign_roles(&header, self.options, &self.files[0], &mut self.warnings)?;
        self.assign_destinations(header, roles, is_sparse);
        Ok(self.destinations.clone())
    }

    /// Creates the storage for the features of a file of new rows.
    fn bind_expected_columns(
        &mut self,
        expected: &ExpectedColumns,
        header: Header,
        is_sparse: bool,
    ) -> Result<Vec<Destination>> {
        // A comma as the separator suggests a decimal point, but not if the training file had it with decimal commas.
        let training = expected.schema;
        let separators = [self.conventions.separator, training.conventions.separator];
        if separators == [Some(b','); 2] && training.decimal == Some(DecimalMark::Comma) {
            self.decimal = None;
        }
        self.is_decimal_confirmed = self.decimal.is_some();
        self.decimal = self.decimal.or(training.decimal);
        self.sparse = (is_sparse && expected.is_sparse).then(SparseColumns::default);
        self.destinations = vec![Destination::Skip; header.columns.len()];
        for ((feature, column), index) in expected.features.iter().zip(0..).zip(expected.match_columns(&header)?) {
            self.destinations[index] = if self.sparse.is_some() && feature.column_type != ColumnType::Text {
                Destination::Sparse(column)
            } else {
                self.rows.columns.push(RawColumn::new(feature.keeps_text(), 0));
                Destination::Dense(self.rows.columns.len() - 1)
            };
        }
        self.header = header;
        Ok(self.destinations.clone())
    }

    /// Creates the storage for the columns of the training file.
    pub(crate) fn assign_destinations(&mut self, header: Header, roles: Vec<ColumnUse>, is_sparse: bool) {
        self.sparse = is_sparse.then(SparseColumns::default);
        for (index, (ColumnHeader { name, declared }, &role)) in header.columns.iter().zip(&roles).enumerate() {
            let levels = if let DeclaredType::Nominal(levels) = declared { Some(levels) } else { None };
            self.destinations.push(match (role, &mut self.sparse) {
                (ColumnUse::Dropped, _) => Destination::Skip,
                (ColumnUse::Feature(type_override), Some(sparse))
                    if type_override.map_or(*declared != DeclaredType::STRINGS, |given| given != ColumnType::Text) =>
                {
                    let levels = levels.map(|levels| levels.iter().cloned().collect());
                    sparse.overrides.extend(type_override.map(|column_type| (sparse.columns.len(), column_type)));
                    sparse.columns.push(Column { name: name.clone(), levels });
                    Destination::Sparse(sparse.columns.len() as u32 - 1)
                }
                _ => {
                    let keeps_text = match role {
                        ColumnUse::Feature(None)
                            if [DeclaredType::Categorical, DeclaredType::STRINGS].contains(declared) =>
                        {
                            true
                        }
                        ColumnUse::Feature(None) => {
                            declared.has_exact_values() || self.source_text_columns.binary_search(&index).is_ok()
                        }
                        ColumnUse::Time | ColumnUse::Weight => self.source_text_columns.binary_search(&index).is_ok(),
                        _ => role != ColumnUse::Feature(Some(ColumnType::Numeric)),
                    };
                    self.rows.columns.push(RawColumn::new(keeps_text, 0));
                    Destination::Dense(self.rows.columns.len() - 1)
                }
            });
        }
        self.header = header;
        self.roles = roles;
    }

    /// Maps the columns of a test file to those of the training file: by name, or by position if either has no names.
    fn match_training_columns(&mut self, test: &Header) -> Result<Vec<Destination>> {
        if self.sparse.is_some() && self.header.columns != test.columns {
            return Err(Error::new("the attributes differ from those of the sparse training file")
                .with_help("give both files the same header"));
        }
        let is_positional = self.header.has_generated_names
            || test.has_generated_names
            || self.header.iter_names().eq(test.iter_names());
        if is_positional && self.header.columns.len() != test.columns.len() {
            let message = format!(
                "the test file has {} columns, and the training file has {}",
                test.columns.len(),
                self.header.columns.len()
            );
            return Err(Error::new(message)
                .with_help("give both the same columns, or give both a header so that columns are matched by name"));
        }
        // The indices of each name descend, so that `pop` matches duplicate names in file order.
        let mut unmatched: HashMap<&str, Vec<usize>> = HashMap::new();
        for (index, column) in test.columns.iter().enumerate().rev() {
            unmatched.entry(&column.name).or_default().push(index);
        }
        let mut destinations = vec![Destination::Skip; test.columns.len()];
        for (position, (column, &destination)) in self.header.columns.iter_mut().zip(&self.destinations).enumerate() {
            let index_by_name = unmatched.get_mut(column.name.as_str()).and_then(Vec::pop);
            let test_index = if is_positional { Some(position) } else { index_by_name };
            match test_index {
                _ if destination == Destination::Skip => {}
                Some(index) if !matches!(test.columns[index].declared, DeclaredType::Unreadable(_)) => {
                    destinations[index] = destination;
                    if let DeclaredType::Nominal(levels) = &mut column.declared
                        && let DeclaredType::Nominal(test_levels) = &test.columns[index].declared
                    {
                        levels.extend(test_levels.iter().cloned());
                    }
                }
                _ if self.roles[position] == ColumnUse::DroppedId => {}
                _ => {
                    return Err(Error::new(format!("the test file lacks the column {}", quote_name(&column.name)))
                        .with_help("give it every column of the training file, or leave this one out with `drop`"));
                }
            }
        }
        let mut extra_indices: Vec<usize> = unmatched.into_values().flatten().collect();
        if !is_positional && !extra_indices.is_empty() {
            extra_indices.sort_unstable();
            let names: Vec<&str> = extra_indices.iter().map(|&index| test.columns[index].name.as_str()).collect();
            self.warnings.push(format!("left out {}: only in the test file", format_column_list(&names)));
        }
        Ok(destinations)
    }
}
