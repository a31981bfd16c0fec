//! Applies a fitted encoder to rows, in the layouts that the learners need.

use super::column_encoding::{ColumnEncoding, MAX_OFFSET, compute_offset, impute_value};
use super::encoder::Encoder;
use crate::data::column_values::{ColumnValues, gather_values, prefetch_next_columns};
use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::{Dataset, Features};
use crate::numeric::float::Float;
use crate::numeric::simd::vectorised;

/// The number of dense rows that are encoded at a time, so that each column is read by whole cache lines.
const ROWS_PER_BATCH: usize = 16;

/// The number of values of a column that are encoded at a time for a layout in lanes.
const ROWS_PER_RUN: usize = 192;

#[inline(always)]
fn round_offset<T: Float>(offset: f64) -> T {
    let max_offset = const { T::MAX_FACTOR.min(MAX_OFFSET) };
    T::from_f64(offset.clamp(-max_offset, max_offset))
}

impl Encoder {
    /// Encodes the `rows` of `data`, which is any data set with the training schema. The result is row-major, with
    /// [`Encoder::feature_count`] finite numbers per row.
    pub fn dense(&self, data: &Dataset, rows: &[u32]) -> Vec<f64> {
        let mut values = self.origin().repeat(rows.len());
        self.visit_offsets(data, rows, |index, feature, offset| {
            values[index * self.feature_count() + feature as usize] += offset;
        });
        values
    }

    /// The encoded `rows` of `data` minus the origin, without zeros.
    pub(crate) fn compute_offsets(&self, data: &Dataset, rows: &[u32]) -> CsrMatrix {
        let cell_count = match data.features() {
            Features::Dense(columns) => rows.len() * columns.len(),
            Features::Sparse(matrix) => {
                rows.iter().map(|&row| matrix.get_row(row as usize).0.len() + self.shifted_columns.len()).sum()
            }
        };
        // A categorical value yields up to two entries. Pages that are never written do not become resident.
        let capacity = 1 + if self.is_all_numeric { cell_count } else { 2 * cell_count };
        let mut row_starts = vec![0; rows.len() + 1];
        let mut column_indices = vec![0; capacity];
        let mut values = vec![0.0; capacity];
        // The closure owns these slices and the count, so that they can stay in registers.
        let row_ends = &mut row_starts[1..];
        let output_indices = &mut column_indices[..];
        let output_values = &mut values[..];
        let mut written_count = 0;
        // The next entry overwrites a zero, which is cheaper than an unpredictable branch.
        self.visit_offsets(data, rows, move |index, feature, offset| {
            output_indices[written_count] = feature;
            output_values[written_count] = offset;
            written_count += usize::from(offset != 0.0);
            row_ends[index] = written_count;
        });
        // A row that was not visited ends where the previous one does.
        for index in 1..row_starts.len() {
            row_starts[index] = row_starts[index].max(row_starts[index - 1]);
        }
        column_indices.truncate(row_starts[rows.len()]);
        values.truncate(row_starts[rows.len()]);
        CsrMatrix { row_starts, column_indices, values }
    }

    /// Calls `visit(index in rows, feature, offset)` for every non-zero offset and for some that are zero, by
    /// ascending row and feature.
    #[inline]
    pub(crate) fn visit_offsets(&self, data: &Dataset, rows: &[u32], mut visit: impl FnMut(usize, u32, f64)) {
        match data.features() {
            Features::Dense(columns) => {
                let mut batch = vec![[0.0; ROWS_PER_BATCH]; columns.len()];
                for (batch_start, rows) in (0..).step_by(ROWS_PER_BATCH).zip(rows.chunks(ROWS_PER_BATCH)) {
                    self.read_batch(columns, rows, &mut batch);
                    for member in 0..rows.len().min(ROWS_PER_BATCH) {
                        let index = batch_start + member;
                        if self.is_all_numeric {
                            for (feature, offsets) in batch.iter().enumerate() {
                                visit(index, feature as u32, offsets[member]);
                            }
                            continue;
                        }
                        for (encoding, values) in self.encodings.iter().zip(&batch) {
                            match *encoding {
                                ColumnEncoding::Numeric { feature, .. } => visit(index, feature, values[member]),
                                _ => encoding
                                    .encode_value(values[member], |feature, offset| visit(index, feature, offset)),
                            }
                        }
                    }
                }
            }
            Features::Sparse(matrix) => {
                let keeps_values = self.is_all_numeric && self.is_unscaled;
                for (index, &row) in rows.iter().enumerate() {
                    let mut emit = |feature, offset| visit(index, feature, offset);
                    // Merges the stored cells with the implicit zeros of the shifted columns.
                    let mut shifted_columns = &self.shifted_columns[..];
                    let (columns, values) = matrix.get_row(row as usize);
                    for (&column, &value) in columns.iter().zip(values) {
                        let mut is_shifted = false;
                        while let [shifted, later_columns @ ..] = shifted_columns
                            && *shifted <= column
                        {
                            is_shifted = *shifted == column;
                            if !is_shifted {
                                self.encodings[*shifted as usize].encode_value(0.0, &mut emit);
                            }
                            shifted_columns = later_columns;
                        }
                        // With many columns, looking up an encoding misses the cache.
                        if keeps_values && !is_shifted && value.abs() <= MAX_OFFSET {
                            emit(column, value);
                        } else {
                            self.encodings[column as usize].encode_value(value, &mut emit);
                        }
                    }
                    for &shifted in shifted_columns {
                        self.encodings[shifted as usize].encode_value(0.0, &mut emit);
                    }
                }
            }
        }
    }

    /// Writes the offsets of the `rows` of `data` to the zeroed `output`, which holds `stride` arrays for each `N` rows:
    /// first one per feature, and then any that the caller fills. Offsets are clamped to [`Float::MAX_FACTOR`].
    pub(crate) fn write_offset_lanes<T: Float, const N: usize>(
        &self,
        data: &Dataset,
        rows: &[u32],
        output: &mut [T],
        stride: usize,
    ) {
        let output = output.as_chunks_mut::<N>().0;
        let Features::Dense(columns) = data.features() else {
            return self.visit_offsets(data, rows, |index, feature, offset| {
                output[index / N * stride + feature as usize][index % N] = round_offset(offset);
            });
        };
        const { assert!(ROWS_PER_RUN.is_multiple_of(N)) };
        let mut values = [0.0; ROWS_PER_RUN];
        let mut offsets = [T::default(); ROWS_PER_RUN];
        vectorised!(_simd => for (index, encoding) in self.encodings.iter().enumerate() {
            prefetch_next_columns(columns, index);
            let column = columns[index].as_slice();
            let &ColumnEncoding::Numeric { feature, anchor, factor, mean } = encoding else {
                for (index, &row) in rows.iter().enumerate() {
                    encoding.encode_value(column[row as usize], |feature, offset| {
                        output[index / N * stride + feature as usize][index % N] = T::from_f64(offset);
                    });
                }
                continue;
            };
            for (run, rows) in rows.chunks(ROWS_PER_RUN).enumerate() {
                gather_values(column, rows, &mut values);
                for (offset, &value) in offsets.iter_mut().zip(&values[..rows.len()]) {
                    *offset = round_offset((impute_value(value, mean) - anchor) * factor);
                }
                let padded_len = rows.len().next_multiple_of(N);
                offsets[rows.len()..padded_len].fill(T::default());
                for (chunk, lanes) in (run * ROWS_PER_RUN / N..).zip(offsets[..padded_len].as_chunks::<N>().0) {
                    output[chunk * stride + feature as usize] = *lanes;
                }
            }
        });
    }

    /// Writes the offset of `feature` in each of `rows` of the dense `columns` to `output`.
    #[inline(always)]
    pub(crate) fn write_feature_offsets(
        &self,
        columns: &[ColumnValues],
        feature: usize,
        rows: &[u32],
        output: &mut [f64],
    ) {
        let column = self.features()[feature].column;
        let values = columns[column].as_slice();
        gather_values(values, rows, output);
        match &self.encodings[column] {
            &ColumnEncoding::Numeric { anchor, factor, mean, .. } => {
                for value in output {
                    *value = compute_offset(impute_value(*value, mean), anchor, factor);
                }
            }
            ColumnEncoding::OneHot { features, .. } => {
                let level = features.iter().position(|&other| other as usize == feature).unwrap_or_default();
                let missing_level = (features.len() - 1) as f64;
                let origin = self.origin()[feature];
                for value in output {
                    *value = f64::from(if value.is_nan() { missing_level } else { *value } == level as f64) - origin;
                }
            }
            ColumnEncoding::Excluded => unreachable!("an excluded column has no feature"),
        }
    }

    /// Gathers up to [`ROWS_PER_BATCH`] `rows` of each column into `batch`, and converts numeric values to offsets.
    fn read_batch(&self, columns: &[ColumnValues], rows: &[u32], batch: &mut [[f64; ROWS_PER_BATCH]]) {
        // A short batch repeats its last row.
        let rows: [usize; ROWS_PER_BATCH] = std::array::from_fn(|member| rows[member.min(rows.len() - 1)] as usize);
        vectorised!(_simd => for (index, (encoding, output)) in self.encodings.iter().zip(batch).enumerate() {
            prefetch_next_columns(columns, index);
            let column = columns[index].as_slice();
            let mut values = [0.0; ROWS_PER_BATCH];
            for member in 0..ROWS_PER_BATCH {
                values[member] = column[rows[member]];
            }
            if let ColumnEncoding::Numeric { .. } = encoding {
                for value in &mut values {
                    encoding.encode_value(*value, |_, offset| *value = offset);
                }
            }
            *output = values;
        });
    }
}
