//! The values of one dense column, which data sets share.

use crate::numeric::simd::{CACHE_LINE_BYTES, prefetch};
use serde::{Deserialize, Serialize};
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

/// The values of a dense column, one per row. It dereferences to a vector.
///
/// Clones share the values, which are copied on the first write.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnValues(Arc<Vec<f64>>);

impl ColumnValues {
    /// Whether another data set holds the same values.
    pub(crate) fn is_shared(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }
}

/// Copies the `values` of `rows` to the start of `output`.
#[inline(always)]
pub(crate) fn gather_values(values: &[f64], rows: &[u32], output: &mut [f64]) {
    const UNROLLED_LEN: usize = 8;
    let (row_chunks, other_rows) = rows.as_chunks::<UNROLLED_LEN>();
    let (output_chunks, other_output) = output[..rows.len()].as_chunks_mut::<UNROLLED_LEN>();
    for (output, rows) in output_chunks.iter_mut().zip(row_chunks) {
        let mut chunk = [0.0; UNROLLED_LEN];
        for member in 0..UNROLLED_LEN {
            chunk[member] = values[rows[member] as usize];
        }
        *output = chunk;
    }
    for (output, &row) in other_output.iter_mut().zip(other_rows) {
        *output = values[row as usize];
    }
}

/// Starts to load the `columns` that follow `index`, if they are short. The hardware cannot predict those loads, on
/// which a pass over thousands of such columns would otherwise spend most of its time.
#[inline(always)]
pub(crate) fn prefetch_next_columns(columns: &[ColumnValues], index: usize) {
    const MAX_ROW_COUNT: usize = 512;
    const DISTANCE: usize = 4;
    if let Some(column) = columns.get(index + 2 * DISTANCE) {
        prefetch(Arc::as_ptr(&column.0));
    }
    if let Some(column) = columns.get(index + DISTANCE).filter(|column| column.len() <= MAX_ROW_COUNT) {
        for line in column.chunks(CACHE_LINE_BYTES / size_of::<f64>()) {
            prefetch(line.as_ptr());
        }
    }
}

impl Deref for ColumnValues {
    type Target = Vec<f64>;

    #[inline]
    fn deref(&self) -> &Vec<f64> {
        &self.0
    }
}

impl DerefMut for ColumnValues {
    fn deref_mut(&mut self) -> &mut Vec<f64> {
        Arc::make_mut(&mut self.0)
    }
}

impl From<Vec<f64>> for ColumnValues {
    fn from(values: Vec<f64>) -> Self {
        Self(Arc::new(values))
    }
}

impl FromIterator<f64> for ColumnValues {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl<'a> IntoIterator for &'a ColumnValues {
    type Item = &'a f64;
    type IntoIter = std::slice::Iter<'a, f64>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}
