//! Tests that read whole files through a spec entry.

mod arff_syntax;
mod column_types;
mod containers;
mod dates;
mod dialects;
mod encodings;
mod formats;
mod hashed_features;
mod inference;
mod json;
mod layouts;
#[cfg(feature = "parquet")]
mod parquet;
mod test_files;
mod text_columns;
#[cfg(feature = "xlsx")]
mod workbooks;
