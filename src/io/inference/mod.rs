//! Format-independent inference of column roles, column types, missing values, dates and classes.

pub(crate) mod cell_format;
pub(crate) mod column_names;
pub(crate) mod column_type;
pub(crate) mod context;
pub(crate) mod date_formats;
pub(crate) mod dates;
pub(crate) mod diagnostics;
pub(crate) mod missing_values;
mod numbers;
pub(crate) mod prose;
pub(crate) mod roles;
pub(crate) mod row_attributes;
pub(crate) mod sparse_columns;
pub(crate) mod target;
