//! The file in which the Python package passes a data frame, an array or a sparse matrix.

pub(crate) mod file;
pub(crate) mod reader;
