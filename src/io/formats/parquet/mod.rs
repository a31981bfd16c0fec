//! Apache Parquet: one file, or a directory of parts.

mod arrow_schema;
mod decimal;
mod part;
pub(crate) mod reader;
mod values;
