//! The in-memory data set: its schema, feature values and class labels.

pub(crate) mod class_counts;
pub(crate) mod column_values;
pub(crate) mod csr_matrix;
pub(crate) mod dataset;
pub(crate) mod derived;
pub(crate) mod feature_column;
mod fingerprint;
pub(crate) mod identifier;
mod lazy_list;
pub(crate) mod positive_class;
mod row_selection;
pub(crate) mod row_weights;
pub(crate) mod sample;
pub(crate) mod schema;
mod synthetic;
#[cfg(test)]
mod tests;
pub(crate) mod text_column;
pub(crate) mod timeline;

pub use column_values::ColumnValues;
pub use csr_matrix::CsrMatrix;
pub use dataset::{Dataset, Features, Shape};
pub use feature_column::FeatureColumn;
pub use sample::Sample;
pub use schema::{Column, ColumnInfo, ColumnRole, ColumnType, Schema};
pub use text_column::TextColumn;
pub use timeline::Gap;
