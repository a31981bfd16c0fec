//! The table-wide state that inference needs for each column.

use super::missing_values::MissingValueRules;
use crate::error::{Error, Result};
use crate::io::number::DecimalMark;
use crate::io::options::ReadOptions;
use crate::io::ordered_set::OrderedSet;
use crate::io::raw::column::{RawColumn, Token};
use crate::io::raw::header::{ColumnHeader, DeclaredType, Header};
use crate::io::warnings::ColumnWarning;
use crate::text::quote_name;
use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::OnceLock;

/// The options, conventions and row locations of a table.
pub(crate) struct InferenceContext<'a> {
    pub options: &'a ReadOptions,
    /// The header of the training file.
    pub header: &'a Header,
    /// Memoizes [`InferenceContext::is_duplicate_name`].
    pub duplicate_names: OnceLock<HashSet<String>>,
    pub missing: MissingValueRules<'a>,
    /// The decimal mark, if it is known.
    pub decimal: Option<DecimalMark>,
    /// The number of rows before those of the test file.
    pub training_row_count: usize,
    /// The training file, followed by the test file if there is one.
    pub files: &'a [PathBuf],
    /// Each row's line number in its file.
    pub lines: Vec<u32>,
}

impl InferenceContext<'_> {
    /// Creates an error with the file and the line of `row`.
    pub(crate) fn make_row_error(&self, row: usize, message: String) -> Error {
        let file = &self.files[usize::from(row >= self.training_row_count)];
        Error::new(message).in_file(file).at_line(self.lines[row] as usize)
    }

    /// Whether several columns are called `name`.
    pub(crate) fn is_duplicate_name(&self, name: &str) -> bool {
        let list_duplicates = || {
            let mut seen = HashSet::new();
            self.header.iter_names().filter(|&name| !seen.insert(name)).map(str::to_owned).collect()
        };
        self.duplicate_names.get_or_init(list_duplicates).contains(name)
    }

    /// The tokens of a categorical `column` that are missing values. If `header` declares the categories, fails on
    /// any other token that is not among them.
    pub(crate) fn find_missing_tokens(
        &self,
        column: &RawColumn,
        header: &ColumnHeader,
        is_target: bool,
        warnings: &mut Vec<ColumnWarning>,
    ) -> Result<OrderedSet<Token>> {
        let token_counts = column.count_tokens(column.cells.len());
        let markers = self.missing.classify_category_markers(&token_counts, &header.declared, is_target);
        warnings.extend(markers.warnings);
        if let DeclaredType::Nominal(levels) = &header.declared
            && let Some((row, text)) =
                column.find_token(|token| !markers.missing.contains(token) && !levels.contains(&*token.text))
        {
            let message = format!("{} is not a declared value of {}", quote_name(text), quote_name(&header.name));
            return Err(self.make_row_error(row, message).with_suggestion(text, levels.iter()));
        }
        Ok(markers.missing)
    }
}
