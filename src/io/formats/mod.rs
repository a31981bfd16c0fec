//! One reader per file format. Each appends untyped cells to a table builder; `detection` chooses the reader.

pub(crate) mod archive;
pub(crate) mod arff;
pub(crate) mod arff_header;
pub(crate) mod arff_lexer;
pub(crate) mod delimited;
pub(crate) mod detection;
pub(crate) mod dialect;
mod expected_layout;
pub(crate) mod frame;
pub(crate) mod json;
pub(crate) mod layout;
pub(crate) mod libsvm;
pub(crate) mod libsvm_columns;
pub(crate) mod orange;
pub(crate) mod parallel;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;
pub(crate) mod sample;
pub(crate) mod signatures;
pub(crate) mod tokenizer;
pub(crate) mod transpose;
#[cfg(feature = "xlsx")]
pub(crate) mod workbook;
