//! Reads a file of rows to predict. The training data decides every type and conversion, so the value of a cell does
//! not depend on the other rows.
//!
//! The readers of all formats fill a table with the [expected columns](super::expected_columns). [`reader`] converts
//! it, cell by cell, with [`numbers`], [`strings`] and the date formats of the training file.

mod numbers;
pub(crate) mod reader;
mod strings;
