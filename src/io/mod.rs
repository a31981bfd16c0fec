//! Files to data sets.
//!
//! A [`source::Source`] passes through four stages: `byte_stream` and `text_decoder` decode it, a reader in `formats`
//! appends cells to a `table_builder::TableBuilder`, `inference` resolves the roles and types of the columns, and
//! `assemble` builds the data set. Only the second stage depends on the format.

pub(crate) mod assemble;
pub(crate) mod byte_stream;
pub(crate) mod csv_escape;
pub(crate) mod expected_columns;
pub(crate) mod file_names;
pub(crate) mod file_schema;
pub(crate) mod formats;
pub(crate) mod inference;
pub(crate) mod limits;
pub(crate) mod new_rows;
pub(crate) mod number;
pub(crate) mod options;
pub(crate) mod ordered_set;
pub(crate) mod part_files;
pub(crate) mod predictions;
pub(crate) mod problems;
pub(crate) mod raw;
pub(crate) mod score_matrix;
pub(crate) mod source;
pub(crate) mod splits_file;
pub(crate) mod swar_decimal;
pub(crate) mod table_builder;
#[cfg(test)]
mod tests;
pub(crate) mod text_decoder;
pub(crate) mod text_table;
pub(crate) mod warnings;
