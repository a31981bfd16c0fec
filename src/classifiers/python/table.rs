//! The features as a worker receives them.

use super::params::EstimatorInput;
use super::protocol::{FrameColumn, FrameTextColumn, TableFormat};
use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::{Dataset, Features};
use crate::data::schema::Schema;
use crate::data::text_column::TextColumn;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::fit_cache::CacheKey;
use crate::learn::view::View;
use crate::preprocessing::encoder::Encoder;
use crate::preprocessing::id_column_filter::IdColumns;
use crate::preprocessing::scale::Scale;
use crate::system::memory::allocate_with_capacity;
use std::sync::{Arc, Weak};

/// Some rows of a data set, encoded.
pub(super) struct Table<'a> {
    pub row_count: usize,
    pub format: TableFormat<'a>,
    /// Only a sparse table has indices.
    matrix: CsrMatrix,
}

impl Table<'_> {
    pub(super) fn list_buffers(&self) -> [&[u8]; 3] {
        let CsrMatrix { values, column_indices, row_starts } = &self.matrix;
        [bytemuck::cast_slice(values), bytemuck::cast_slice(column_indices), bytemuck::cast_slice(row_starts)]
    }
}

/// Identifies the table of all rows of a data set. Folds that encode those rows alike have equal keys.
#[derive(Clone)]
pub(super) struct TableKey {
    schema: Weak<Schema>,
    features: Weak<Features>,
    text_columns: Weak<Vec<TextColumn>>,
    encoding_digest: blake3::Hash,
}

impl TableKey {
    fn new(data: &Dataset, encoding_digest: blake3::Hash) -> Self {
        Self {
            schema: Arc::downgrade(&data.schema),
            features: Arc::downgrade(&data.features),
            text_columns: Arc::downgrade(&data.text_columns),
            encoding_digest,
        }
    }

    /// Whether the data set still exists.
    pub(super) fn is_alive(&self) -> bool {
        self.features.strong_count() > 0
    }

    /// Whether this is a table of the feature values of `data`.
    pub(super) fn is_table_of(&self, data: &Dataset) -> bool {
        *self == Self::new(data, self.encoding_digest)
    }
}

impl PartialEq for TableKey {
    fn eq(&self, other: &Self) -> bool {
        self.schema.ptr_eq(&other.schema)
            && self.features.ptr_eq(&other.features)
            && self.text_columns.ptr_eq(&other.text_columns)
            && self.encoding_digest == other.encoding_digest
    }
}

/// Whether each column of a data set has a missing value.
#[derive(PartialEq, Eq, Hash)]
struct MissingValuesKey;

impl CacheKey for MissingValuesKey {
    type Value = Vec<bool>;

    fn measure_memory(has_missing: &Vec<bool>) -> u64 {
        has_missing.len() as u64
    }
}

fn find_missing_values(data: &Dataset) -> Vec<bool> {
    match data.features() {
        Features::Dense(columns) => columns.iter().map(|values| values.iter().any(|value| value.is_nan())).collect(),
        Features::Sparse(matrix) => {
            let mut has_missing = vec![false; data.columns().len()];
            for (&column, value) in matrix.column_indices.iter().zip(&matrix.values) {
                has_missing[column as usize] |= value.is_nan();
            }
            has_missing
        }
    }
}

/// How rows become a table, as fitted on the preprocessing sample of a fold.
pub(super) enum Encoding {
    /// It is sparse if the training data is, whatever the rows to predict are.
    Matrix { encoder: Arc<Encoder>, is_sparse: bool },
    /// The feature columns with these indices, and the text columns.
    Frame { column_indices: Vec<usize> },
}

impl Encoding {
    /// The encoding for `train`, and the key of the table that it makes of all rows of that data set.
    pub(super) fn fit(input: EstimatorInput, train: &View, context: &FitContext) -> FitResult<(Self, TableKey)> {
        let data = train.data();
        let mut hasher = blake3::Hasher::new();
        hasher.update(&[input as u8]);
        let encoding = match input {
            EstimatorInput::Matrix => {
                let encoder = Encoder::of(train, Scale::None, context)?;
                let find_missing = |_: &FitContext| Ok(find_missing_values(data));
                // This only saves transfers, so the fit is not charged for it.
                let uncharged = context.with_unreported_time();
                let has_missing = train.dataset_cache().get_or_compute(MissingValuesKey, &uncharged, find_missing)?;
                hasher.update(bytemuck::cast_slice(&encoder.list_unscaled_parameters(&has_missing)));
                Self::Matrix { encoder, is_sparse: matches!(data.features(), Features::Sparse(_)) }
            }
            EstimatorInput::Frame => {
                let id_columns = IdColumns::get_or_detect(train, context)?;
                hasher.update(bytemuck::cast_slice(id_columns.columns()));
                let column_indices = (0..data.columns().len()).filter(|&column| !id_columns.contains(column));
                Self::Frame { column_indices: column_indices.collect() }
            }
        };
        Ok((encoding, TableKey::new(data, hasher.finalize())))
    }

    /// The number of columns of a table of `data`.
    pub(super) fn count_columns(&self, data: &Dataset) -> usize {
        match self {
            Self::Matrix { encoder, .. } => encoder.feature_count(),
            Self::Frame { column_indices } => column_indices.len() + data.text_columns().len(),
        }
    }

    pub(super) fn is_sparse(&self) -> bool {
        matches!(self, Self::Matrix { is_sparse: true, .. })
    }

    pub(super) fn encode_rows<'a>(&self, data: &'a Dataset, rows: &[u32]) -> Table<'a> {
        let column_count = self.count_columns(data);
        let from_values = |values| CsrMatrix { row_starts: Vec::new(), column_indices: Vec::new(), values };
        let (format, matrix) = match self {
            Self::Matrix { encoder, is_sparse: true } => {
                (TableFormat::Sparse { column_count }, encoder.encode_unscaled_sparse(data, rows))
            }
            Self::Matrix { encoder, .. } => {
                (TableFormat::Dense { column_count }, from_values(encoder.encode_unscaled_dense(data, rows)))
            }
            Self::Frame { column_indices } => {
                let mut values = allocate_with_capacity(rows.len() * column_indices.len());
                for &column in column_indices {
                    values.extend(rows.iter().map(|&row| data.value(row as usize, column)));
                }
                (describe_frame(data, rows, column_indices), from_values(values))
            }
        };
        Table { row_count: rows.len(), format, matrix }
    }
}

fn describe_frame<'a>(data: &'a Dataset, rows: &[u32], column_indices: &[usize]) -> TableFormat<'a> {
    let describe_column = |&index: &usize| {
        let column = &data.columns()[index];
        FrameColumn { name: &column.name, levels: column.levels.as_deref() }
    };
    let describe_text_column = |(name, column): (&'a String, &'a TextColumn)| FrameTextColumn {
        name,
        texts: rows.iter().map(|&row| column.get_text(row as usize)).collect(),
    };
    TableFormat::Frame {
        columns: column_indices.iter().map(describe_column).collect(),
        text_columns: data.schema().text_names().iter().zip(data.text_columns()).map(describe_text_column).collect(),
    }
}
