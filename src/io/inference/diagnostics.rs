//! The warnings and problems that inference finds in one feature column.

use super::cell_format::CellFormat;
use super::context::InferenceContext;
use crate::data::schema::ColumnType;
use crate::io::problems::{ColumnProblem, Fix};
use crate::io::raw::header::ColumnHeader;
use crate::io::warnings::ColumnWarning;
use crate::text::quote_name;

/// The most distinct invalid cells for which the advice is to list them under `missing`.
pub(super) const MAX_LISTED_MARKERS: usize = 5;

/// A feature column that is being resolved, and what was found in it so far.
pub(crate) struct ColumnDiagnostics<'a> {
    pub context: &'a InferenceContext<'a>,
    /// The index of the column in the training file.
    file_index: usize,
    /// The type that the options give the column.
    pub type_override: Option<ColumnType>,
    pub warnings: Vec<ColumnWarning>,
    pub problems: Vec<ColumnProblem>,
    /// Set once the column is converted.
    pub format: Option<CellFormat>,
}

impl<'a> ColumnDiagnostics<'a> {
    pub(crate) fn new(context: &'a InferenceContext<'a>, file_index: usize, type_override: Option<ColumnType>) -> Self {
        Self { context, file_index, type_override, warnings: Vec::new(), problems: Vec::new(), format: None }
    }

    pub(super) fn header(&self) -> &'a ColumnHeader {
        &self.context.header.columns[self.file_index]
    }

    /// The fix that lists this column under `key`: by its name if that identifies it, else by its number.
    pub(super) fn make_column_fix(&self, key: &'static str) -> Fix {
        let name = &self.header().name;
        match Fix::can_hold(name) && !self.context.is_duplicate_name(name) {
            true => Fix::from_list(key, &[name]),
            false => Fix::from_list(key, &[&(self.file_index + 1).to_string()]),
        }
    }

    /// The fixes that resolve any problem of this column.
    pub(super) fn list_fallback_fixes(&self) -> Vec<Fix> {
        let categorical = self.type_override.is_none().then(|| self.make_column_fix("categorical"));
        [self.make_column_fix("drop")].into_iter().chain(categorical).collect()
    }

    /// Adds a problem about a cell, given by its row index and text. `predicate` completes the message, and the help
    /// is that of [`ColumnProblem::new`].
    pub(super) fn reject_cell(&mut self, (row, text): (usize, &str), predicate: &str, preamble: &str, fixes: Vec<Fix>) {
        let name = &self.header().name;
        let message = format!("{} in column {} {predicate}", quote_name(text), quote_name(name));
        self.problems.push(ColumnProblem::new(name, self.context.make_row_error(row, message), preamble, fixes));
    }

    /// Adds the problem that `cell` is invalid. `invalid_texts` are all such texts, or more than
    /// [`MAX_LISTED_MARKERS`] of them.
    pub(super) fn reject_invalid_cells(&mut self, cell: (usize, &str), predicate: &str, invalid_texts: &[&str]) {
        let can_list =
            invalid_texts.len() <= MAX_LISTED_MARKERS && invalid_texts.iter().all(|text| Fix::can_hold(text));
        let missing = can_list.then(|| Fix::from_list("missing", invalid_texts));
        let fixes = missing.into_iter().chain(self.list_fallback_fixes()).collect();
        self.reject_cell(
            cell,
            predicate,
            "correct the cell, list a line that is not data under `skip_rows`, or ",
            fixes,
        );
    }
}
