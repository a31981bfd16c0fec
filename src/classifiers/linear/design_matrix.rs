//! The encoded training rows of a linear model, and the dot product and update on which its solvers spend their time.

use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::Dataset;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::fit_cache::CacheKey;
use crate::learn::view::View;
use crate::numeric::float::Float;
use crate::numeric::linalg::dot_product;
use crate::numeric::simd::{CACHE_LINE_BYTES, prefetch};
use crate::preprocessing::encoder::Encoder;
use crate::preprocessing::scale::{Scale, ScaleKey};
use std::sync::Arc;

const VALUES_PER_CACHE_LINE: usize = CACHE_LINE_BYTES / size_of::<f64>();

/// The largest number of cache lines of a row's values that are prefetched.
const MAX_PREFETCHED_LINES: usize = 16;

/// The number of rows that are encoded at a time for prediction.
pub(crate) const ROWS_PER_BATCH: usize = 256;

/// The encoded rows of a preprocessing sample. A row is the encoder's origin o plus its offsets s.
pub(crate) struct DesignMatrix {
    pub encoder: Arc<Encoder>,
    offsets: CsrMatrix,
    /// s . s for each row.
    pub squared_norms: Vec<f64>,
    /// o . s for each row.
    pub origin_products: Vec<f64>,
}

impl CacheKey for ScaleKey<DesignMatrix> {
    type Value = DesignMatrix;

    fn measure_memory(matrix: &DesignMatrix) -> u64 {
        let bytes_per_row = size_of::<usize>() + 2 * size_of::<f64>();
        matrix.measure_entry_bytes() + (bytes_per_row * matrix.offsets.row_count()) as u64
    }
}

impl DesignMatrix {
    /// The matrix of the preprocessing sample of `train`, from the fold cache.
    pub(crate) fn get_or_encode(train: &View, scale: Scale, context: &FitContext) -> FitResult<Arc<Self>> {
        train.fold_cache().get_or_compute(ScaleKey::<Self>::new(scale), context, |context| {
            let encoder = Encoder::of(train, scale, context)?;
            let offsets = encoder.compute_offsets(train.data(), &train.preprocessing_sample().rows);
            let rows = (0..offsets.row_count()).map(|index| SparseRow::from_matrix(&offsets, index));
            let (squared_norms, origin_products) =
                rows.map(|row| (dot_product(row.values, row.values), row.dot_product(encoder.origin()))).unzip();
            Ok(Self { encoder, offsets, squared_norms, origin_products })
        })
    }

    /// The memory usage of the stored entries.
    pub(crate) fn measure_entry_bytes(&self) -> u64 {
        (self.offsets.entry_count() * (size_of::<u32>() + size_of::<f64>())) as u64
    }

    /// The number of cache lines that covers the values of a typical row, up to [`MAX_PREFETCHED_LINES`].
    pub(crate) fn count_prefetched_lines(&self) -> usize {
        let mean_length = self.offsets.entry_count() / self.offsets.row_count().max(1);
        (mean_length / VALUES_PER_CACHE_LINE + 2).min(MAX_PREFETCHED_LINES)
    }

    /// The offsets of the `index`th row of the preprocessing sample.
    #[inline(always)]
    pub(crate) fn get_row(&self, index: usize) -> SparseRow<'_> {
        SparseRow::from_matrix(&self.offsets, index)
    }
}

/// Calls `visit(index in rows, offsets)` for each of the `rows` of `data`.
pub(crate) fn visit_encoded_rows(
    encoder: &Encoder,
    data: &Dataset,
    rows: &[u32],
    mut visit: impl FnMut(usize, SparseRow),
) {
    for (batch_start, batch) in (0..).step_by(ROWS_PER_BATCH).zip(rows.chunks(ROWS_PER_BATCH)) {
        let offsets = encoder.compute_offsets(data, batch);
        for index in 0..batch.len() {
            visit(batch_start + index, SparseRow::from_matrix(&offsets, index));
        }
    }
}

/// The non-zero offsets of one row.
#[derive(Clone, Copy)]
pub(crate) struct SparseRow<'a> {
    /// Strictly ascending.
    pub features: &'a [u32],
    pub values: &'a [f64],
}

impl<'a> SparseRow<'a> {
    /// The `index`th row of `matrix`.
    #[inline(always)]
    pub(crate) fn from_matrix(matrix: &'a CsrMatrix, index: usize) -> Self {
        let (features, values) = matrix.get_row(index);
        Self { features, values }
    }

    /// Whether its features are 0, 1, 2, ..., so that loops need not read them.
    #[inline(always)]
    pub(crate) fn is_contiguous(self) -> bool {
        self.features.last().is_some_and(|&last| last as usize + 1 == self.features.len())
    }

    /// Prefetches `line_count` cache lines of values with their features, for a solver that visits rows in random order.
    #[inline(always)]
    pub(crate) fn prefetch_entries(self, line_count: usize) {
        for line in 0..line_count {
            prefetch(self.values.as_ptr().wrapping_add(VALUES_PER_CACHE_LINE * line));
            prefetch(self.features.as_ptr().wrapping_add(VALUES_PER_CACHE_LINE * line));
        }
    }

    /// Its dot product with the dense vector `weights`.
    #[inline(always)]
    pub(crate) fn dot_product(self, weights: &[f64]) -> f64 {
        self.dot_interleaved(weights.as_chunks::<1>().0)[0]
    }

    /// Adds `factor` times the row to the dense vector `weights`.
    #[inline(always)]
    pub(crate) fn add_scaled_to(self, factor: f64, weights: &mut [f64]) {
        self.add_scaled_to_interleaved([factor], weights.as_chunks_mut::<1>().0);
    }

    /// Its dot products with `N` interleaved vectors.
    #[inline(always)]
    pub(crate) fn dot_interleaved<T: Float, const N: usize>(self, weights: &[[T; N]]) -> [T; N] {
        if N == 1 && size_of::<T>() == 8 && self.is_contiguous() {
            return [T::from_f64(dot_product(self.values, bytemuck::cast_slice(weights.as_flattened()))); N];
        }
        // Two accumulators halve the dependency chain of the additions.
        let mut even_sums = [T::default(); N];
        let mut odd_sums = [T::default(); N];
        let (feature_pairs, last_feature) = self.features.as_chunks::<2>();
        let (value_pairs, last_value) = self.values.as_chunks::<2>();
        for (features, values) in feature_pairs.iter().zip(value_pairs) {
            add_scaled_lanes(&mut even_sums, values[0], weights[features[0] as usize]);
            add_scaled_lanes(&mut odd_sums, values[1], weights[features[1] as usize]);
        }
        if let (&[feature], &[value]) = (last_feature, last_value) {
            add_scaled_lanes(&mut even_sums, value, weights[feature as usize]);
        }
        add_scaled_lanes(&mut even_sums, 1.0, odd_sums);
        even_sums
    }

    /// Adds `factors[n]` times the row to the `n`th of `N` interleaved vectors.
    #[inline(always)]
    pub(crate) fn add_scaled_to_interleaved<T: Float, const N: usize>(self, factors: [T; N], weights: &mut [[T; N]]) {
        if N == 1 && self.is_contiguous() {
            for (weights, &value) in weights.iter_mut().zip(self.values) {
                add_scaled_lanes(weights, value, factors);
            }
        } else {
            for (&feature, &value) in self.features.iter().zip(self.values) {
                add_scaled_lanes(&mut weights[feature as usize], value, factors);
            }
        }
    }
}

#[inline(always)]
fn add_scaled_lanes<T: Float, const N: usize>(sums: &mut [T; N], factor: f64, values: [T; N]) {
    let mut result = *sums;
    for lane in 0..N {
        result[lane] += T::from_f64(factor) * values[lane];
    }
    *sums = result;
}
