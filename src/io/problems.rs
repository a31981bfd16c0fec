//! Ambiguous or invalid columns. They are collected, so that one error lists them all with the keys that resolve them.

use super::ordered_set::OrderedSet;
use crate::error::{Error, Result};
use crate::text::{join_with_and, quote_name};
use std::fmt;
use std::path::Path;

/// The problems after this many are listed by their column alone.
const MAX_DETAILED_PROBLEMS: usize = 20;

/// A key of a data set, with the value that resolves a problem.
#[derive(Clone, Debug)]
pub(crate) struct Fix {
    key: &'static str,
    values: OrderedSet<String>,
    /// Whether a single value is written as a list too.
    is_list: bool,
}

impl Fix {
    pub(crate) fn from_value(key: &'static str, value: &str) -> Self {
        Self { is_list: false, ..Self::from_list(key, &[value]) }
    }

    pub(crate) fn from_list(key: &'static str, values: &[&str]) -> Self {
        Self { key, values: values.iter().map(|&value| value.to_owned()).collect(), is_list: true }
    }

    /// Whether `value` can be printed in advice and copied from there.
    pub(crate) fn can_hold(value: &str) -> bool {
        quote_name(value) == format!("`{value}`") && !value.contains(['`', '\\'])
    }
}

/// Writes `key: value` as YAML, in backticks.
impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format_scalar = |value: &String| {
            let is_word =
                value.starts_with(char::is_alphabetic) && value.chars().all(|c| c.is_alphanumeric() || c == '_');
            let is_keyword = ["null", "true", "false"].contains(&&*value.to_lowercase());
            if is_word && !is_keyword { value.clone() } else { format!("'{}'", value.replace('\'', "''")) }
        };
        let values = self.values.iter().map(format_scalar).collect::<Vec<_>>().join(", ");
        match self.is_list || self.values.len() > 1 {
            true => write!(f, "`{}: [{values}]`", self.key),
            false => write!(f, "`{}: {values}`", self.key),
        }
    }
}

/// Why a column cannot be read without a decision by the user.
#[derive(Clone, Debug)]
pub(crate) struct ColumnProblem {
    column_name: String,
    /// Its help lists all fixes.
    error: Error,
    first_fix: Fix,
}

impl ColumnProblem {
    /// The help is `preamble` followed by `fixes`, which are alternatives. There must be at least one.
    pub(crate) fn new(column_name: &str, error: Error, preamble: &str, fixes: Vec<Fix>) -> Self {
        let alternatives = fixes.iter().map(Fix::to_string).collect::<Vec<_>>().join(" or ");
        let error = error.with_help(format!("{preamble}set {alternatives}"));
        Self { column_name: column_name.to_owned(), error, first_fix: fixes[0].clone() }
    }

    /// The problem of a file whose decimal mark is ambiguous. `error` has the help.
    pub(crate) fn for_decimal_mark(error: Error) -> Self {
        Self { column_name: String::new(), error, first_fix: Fix::from_value("decimal", "comma") }
    }

    /// The error for a column that can be neither dropped nor incomplete. `help` replaces advice to that effect.
    pub(crate) fn into_required_column_error(self, help: &str) -> Error {
        if ["date_format", "decimal"].contains(&self.first_fix.key) { self.error } else { self.error.with_help(help) }
    }

    fn format_line(&self, common_file: Option<&Path>) -> String {
        let file = self.error.file().filter(|&file| Some(file) != common_file);
        let file = file.map(|file| format!("{}, ", file.display())).unwrap_or_default();
        let line = self.error.line().map(|line| format!("line {line}: ")).unwrap_or_default();
        format!("\n  {file}{line}{}; {}", self.error.message(), self.error.help().unwrap_or_default())
    }
}

/// Fails with one error that lists all `problems`, if there are any.
pub(crate) fn reject_problems(problems: &[ColumnProblem]) -> Result<()> {
    let file = match problems {
        [] => return Ok(()),
        [problem] => return Err(problem.error.clone()),
        _ => problems.iter().find_map(|problem| problem.error.file()),
    };
    let (detailed, others) = problems.split_at(problems.len().min(MAX_DETAILED_PROBLEMS));
    let mut message = "these columns are ambiguous or invalid".to_owned();
    message.extend(detailed.iter().map(|problem| problem.format_line(file)));
    if !others.is_empty() {
        let names = others.iter().map(|problem| quote_name(&problem.column_name));
        message += &format!("\n  and also {}", join_with_and(names));
    }
    let mut fixes: Vec<Fix> = Vec::new();
    for ColumnProblem { first_fix, .. } in problems {
        match fixes.iter_mut().find(|fix| fix.key == first_fix.key) {
            Some(fix) => fix.values.extend(first_fix.values.iter().cloned()),
            None => fixes.push(first_fix.clone()),
        }
    }
    let error =
        Error::new(message).with_help(format!("for the first choice in each case, set {}", join_with_and(fixes)));
    Err(match file {
        Some(file) => error.in_file(file),
        None => error,
    })
}
