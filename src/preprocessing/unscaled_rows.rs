//! Applies an encoder's imputation and one-hot encoding alone, so that every other value keeps its bits.

use super::column_encoding::ColumnEncoding;
use super::encoder::Encoder;
use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::{Dataset, Features};
use crate::system::memory::allocate_zeros;

/// Dense columns are transposed in blocks of this many rows, whose output stays in the processor's cache.
const ROWS_PER_BLOCK: usize = 64;

impl Encoder {
    /// The `rows` of `data`, row-major.
    pub(crate) fn encode_unscaled_dense(&self, data: &Dataset, rows: &[u32]) -> Vec<f64> {
        let feature_count = self.feature_count();
        let mut output = allocate_zeros(rows.len() * feature_count);
        for (rows, block) in rows.chunks(ROWS_PER_BLOCK).zip(output.chunks_mut(ROWS_PER_BLOCK * feature_count.max(1))) {
            for (column, encoding) in self.encodings.iter().enumerate() {
                for (index, &row) in rows.iter().enumerate() {
                    if let Some((feature, value)) = encoding.encode_unscaled(data.value(row as usize, column)) {
                        block[index * feature_count + feature as usize] = value;
                    }
                }
            }
        }
        output
    }

    /// The `rows` of `data`, without zeros.
    pub(crate) fn encode_unscaled_sparse(&self, data: &Dataset, rows: &[u32]) -> CsrMatrix {
        let is_sparse = matches!(data.features(), Features::Sparse(_));
        // In sparse data, the first level of a category is an absent entry.
        let is_always_read =
            |column: usize| !is_sparse || matches!(self.encodings[column], ColumnEncoding::OneHot { .. });
        let always_read_columns: Vec<usize> =
            (0..self.encodings.len()).filter(|&column| is_always_read(column)).collect();
        let mut output = CsrMatrix::with_capacity(rows.len());
        let mut entries = Vec::new();
        for row in rows.iter().map(|&row| row as usize) {
            entries.extend(always_read_columns.iter().map(|&column| (column, data.value(row, column))));
            if let Features::Sparse(matrix) = data.features() {
                let (columns, values) = matrix.get_row(row);
                let stored = columns.iter().map(|&column| column as usize).zip(values.iter().copied());
                entries.extend(stored.filter(|&(column, _)| !is_always_read(column)));
            }
            entries.sort_by_key(|&(column, _)| column);
            let encoded = entries.drain(..).filter_map(|(column, value)| self.encodings[column].encode_unscaled(value));
            for (feature, value) in encoded.filter(|&(_, value)| value != 0.0) {
                output.push_entry(feature, value);
            }
            output.finish_row();
        }
        output
    }

    /// What determines the unscaled rows of a data set, given whether each of its columns has a missing value.
    pub(crate) fn list_unscaled_parameters(&self, has_missing: &[bool]) -> Vec<u64> {
        let mut parameters = Vec::with_capacity(self.encodings.len());
        for (encoding, &has_missing) in self.encodings.iter().zip(has_missing) {
            match encoding {
                ColumnEncoding::Excluded => parameters.push(0),
                ColumnEncoding::Numeric { .. } if !has_missing => parameters.push(1),
                ColumnEncoding::Numeric { mean, .. } => parameters.extend([2, mean.to_bits()]),
                ColumnEncoding::OneHot { features, .. } => {
                    parameters.push(3);
                    parameters.extend(features.iter().map(|&feature| u64::from(feature)));
                }
            }
        }
        parameters
    }
}
