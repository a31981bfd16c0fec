//! Encoded rows in the hybrid dense and sparse format from which kernels and distances are computed.

use super::encoder::Encoder;
use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::Dataset;
use crate::numeric::float::Float;
use crate::numeric::packed_matrix::{HybridRow, SparseVector};
use crate::numeric::simd::vectorised;
use crate::system::memory::allocate_zeros;
use std::sync::Arc;

/// A feature that is non-zero in a smaller fraction of the rows is *rare*, and is stored in an inverted index.
const MIN_COMMON_DENSITY: f64 = 1.0 / 24.0;

/// From this mean density, the common features of a row are stored densely, without indices.
const MIN_DENSE_STORAGE_DENSITY: f64 = 0.75;

/// The number of rows that are encoded at a time where the format is not purely dense.
const ENCODING_BATCH_LEN: usize = 256;

/// The number of rows whose terms are summed in an interleaved loop, to hide the latency of the additions.
const INTERLEAVED_ROWS: usize = 4;

/// The precomputed terms of a row x = o + s, where o is the encoder's origin and s the row's offsets.
#[derive(Clone, Copy, Default)]
pub(crate) struct RowTerms<T> {
    /// s . s
    pub squared_norm: T,
    /// o . s + o . o / 2, so that x . y is the dot product of the offsets plus the shifts of both rows.
    pub shift: T,
}

/// One row's offsets from the encoder's origin.
#[derive(Clone, Copy)]
pub(crate) struct FeatureRow<'a, T> {
    /// Indexed by the position in [`FeatureLayout::common_features`].
    common: SparseVector<'a, T>,
    /// Indexed by the encoder's feature index.
    rare: SparseVector<'a, T>,
    pub terms: RowTerms<T>,
}

impl<T: Copy> HybridRow<T> for FeatureRow<'_, T> {
    #[inline(always)]
    fn common_entries(&self) -> SparseVector<'_, T> {
        self.common
    }

    #[inline(always)]
    fn rare_entries(&self) -> SparseVector<'_, T> {
        self.rare
    }
}

/// The division of an encoder's features into common and rare ones, by their density in the training rows.
pub(crate) struct FeatureLayout {
    pub encoder: Arc<Encoder>,
    /// The encoder's index of each common feature.
    pub common_features: Vec<u32>,
    /// For each of the encoder's features, its index in `common_features`.
    pub common_indices: Vec<Option<u32>>,
    /// 0, 1, 2, ... if rows store their common features densely: the indices that all rows then share.
    dense_indices: Option<Vec<u32>>,
    /// The mean number of common entries that a row stores.
    pub common_per_row: f64,
    /// The mean number of rare entries that a row stores.
    pub rare_per_row: f64,
}

impl FeatureLayout {
    /// The layout for the rows on which `encoder` was fitted.
    pub(crate) fn new(encoder: Arc<Encoder>) -> Self {
        let mut common_features = Vec::new();
        let mut common_indices = Vec::new();
        let mut common_per_row = 0.0;
        let mut rare_per_row = 0.0;
        for (index, feature) in encoder.features().iter().enumerate() {
            if feature.density >= MIN_COMMON_DENSITY {
                common_indices.push(Some(common_features.len() as u32));
                common_features.push(index as u32);
                common_per_row += feature.density;
            } else {
                common_indices.push(None);
                rare_per_row += feature.density;
            }
        }
        // For few rare features, the overhead of an inverted index exceeds its saving.
        if common_indices.len() <= 2 * common_features.len() + 128 {
            common_features = (0..common_indices.len() as u32).collect();
            common_indices = common_features.iter().copied().map(Some).collect();
            common_per_row += rare_per_row;
            rare_per_row = 0.0;
        }
        let is_dense = common_per_row >= MIN_DENSE_STORAGE_DENSITY * common_features.len() as f64;
        let dense_indices = is_dense.then(|| (0..common_features.len() as u32).collect());
        let common_per_row = if is_dense { common_features.len() as f64 } else { common_per_row };
        Self { encoder, common_features, common_indices, dense_indices, common_per_row, rare_per_row }
    }

    /// Whether rows store every common feature, zeros included.
    #[inline]
    fn is_dense(&self) -> bool {
        self.dense_indices.is_some()
    }

    /// Whether any feature is rare.
    #[inline]
    pub(crate) fn has_rare_features(&self) -> bool {
        self.common_features.len() < self.common_indices.len()
    }

    /// The time of one dot product, in units of the time that one common feature adds to it.
    pub(crate) fn estimate_product_cost(&self) -> f64 {
        self.common_per_row + 2.0 * self.rare_per_row
    }
}

/// Encoded rows in the precision `T`.
pub(crate) struct FeatureMatrix<T> {
    pub layout: Arc<FeatureLayout>,
    /// The common features, row-major, if the layout stores them densely. Otherwise it is empty.
    dense_common: Vec<T>,
    /// The common features, if the layout does not store them densely. Otherwise it has no entries.
    sparse_common: CsrMatrix<T>,
    rare: CsrMatrix<T>,
    terms: Vec<RowTerms<T>>,
}

/// The partial sums of [`RowTerms`]. The shift is accumulated in double precision.
#[derive(Clone, Copy)]
struct TermSums<T> {
    squared_norm: T,
    shift: f64,
}

impl<T: Float> TermSums<T> {
    #[inline(always)]
    fn add_entry(&mut self, offset: T, origin: f64) {
        self.squared_norm = offset.fused_mul_add(offset, self.squared_norm);
        self.shift += origin * offset.into();
    }

    #[inline(always)]
    fn add_entries(&mut self, entries: SparseVector<T>, origin: &[f64]) {
        for (&feature, &offset) in entries.indices.iter().zip(entries.values) {
            self.add_entry(offset, origin[feature as usize]);
        }
    }
}

#[inline]
fn get_sparse_row<T>(matrix: &CsrMatrix<T>, index: usize) -> SparseVector<'_, T> {
    let (indices, values) = matrix.get_row(index);
    SparseVector { indices, values }
}

impl<T: Float> FeatureMatrix<T> {
    /// Encodes the rows of `data` at `row_indices`. `data` is any data set with the encoder's training schema.
    pub(crate) fn new(layout: &Arc<FeatureLayout>, data: &Dataset, row_indices: &[u32]) -> Self {
        let row_count = row_indices.len();
        let width = layout.common_features.len();
        let is_dense = layout.is_dense();
        let allocate_sparse =
            |entries_per_row| CsrMatrix::with_capacity((row_count as f64 * entries_per_row) as usize + 1);
        let mut dense_common = if is_dense { allocate_zeros(row_count * width) } else { Vec::new() };
        let mut sparse_common = allocate_sparse(if is_dense { 0.0 } else { layout.common_per_row });
        let mut rare = allocate_sparse(layout.rare_per_row);
        // This clamps only extreme test rows: training rows of this magnitude are fitted in double precision.
        let convert = |offset: f64| T::from_f64(offset.clamp(-T::MAX_FACTOR, T::MAX_FACTOR));
        if is_dense && !layout.has_rare_features() {
            let values = &mut dense_common[..];
            layout.encoder.visit_offsets(data, row_indices, move |row, feature, offset| {
                values[row * width + feature as usize] = convert(offset);
            });
            rare.row_starts.resize(row_count + 1, 0);
        } else {
            for batch in row_indices.chunks(ENCODING_BATCH_LEN) {
                let offsets = layout.encoder.compute_offsets(data, batch);
                for (features, values) in (0..batch.len()).map(|index| offsets.get_row(index)) {
                    let row = rare.row_count();
                    for (&feature, &offset) in features.iter().zip(values) {
                        match layout.common_indices[feature as usize] {
                            Some(index) if is_dense => dense_common[row * width + index as usize] = convert(offset),
                            Some(index) => sparse_common.push_entry(index, convert(offset)),
                            None => rare.push_entry(feature, convert(offset)),
                        }
                    }
                    sparse_common.finish_row();
                    rare.finish_row();
                }
            }
        }
        let terms = vec![RowTerms::default(); row_count];
        let mut matrix = Self { layout: layout.clone(), dense_common, sparse_common, rare, terms };
        matrix.terms = vectorised!(_simd => matrix.compute_terms());
        matrix
    }

    /// A single row with one of `offsets` per feature. Its terms are zero, so only the linear kernel can use it.
    pub(crate) fn from_offsets(layout: &Arc<FeatureLayout>, offsets: &[f64]) -> Self {
        let mut dense_common = Vec::new();
        let mut sparse_common = CsrMatrix::default();
        let mut rare = CsrMatrix::default();
        for (feature, (&common_index, &offset)) in layout.common_indices.iter().zip(offsets).enumerate() {
            match common_index {
                Some(_) if layout.is_dense() => dense_common.push(T::from_f64(offset)),
                Some(index) => sparse_common.push_entry(index, T::from_f64(offset)),
                None if offset != 0.0 => rare.push_entry(feature as u32, T::from_f64(offset)),
                None => {}
            }
        }
        sparse_common.finish_row();
        rare.finish_row();
        Self { layout: layout.clone(), dense_common, sparse_common, rare, terms: vec![RowTerms::default()] }
    }

    /// A squared norm is summed in the same order as a dot product, so equal rows have a distance of exactly 0.
    #[inline(always)]
    fn compute_terms(&self) -> Vec<RowTerms<T>> {
        let row_count = self.row_count();
        let is_dense = self.layout.is_dense();
        let origin = self.layout.encoder.origin();
        let common_origin: Vec<f64> =
            self.layout.common_features.iter().map(|&feature| origin[feature as usize]).collect();
        let initial_sums =
            TermSums { squared_norm: T::default(), shift: origin.iter().map(|value| value * value).sum::<f64>() / 2.0 };
        let max_shift = T::MAX_FACTOR * T::MAX_FACTOR;
        let mut terms = Vec::with_capacity(row_count + INTERLEAVED_ROWS);
        for first_row in (0..row_count).step_by(INTERLEAVED_ROWS) {
            let rows: [_; INTERLEAVED_ROWS] =
                std::array::from_fn(|index| self.get_row((first_row + index).min(row_count - 1)));
            let mut sparse_sums = [initial_sums; INTERLEAVED_ROWS];
            for (row, sums) in rows.iter().zip(&mut sparse_sums) {
                sums.add_entries(row.rare, origin);
                if !is_dense {
                    sums.add_entries(row.common, &common_origin);
                }
            }
            // A copy that is indexed only by constants can stay in registers.
            let mut sums = sparse_sums;
            if is_dense {
                for (feature, &origin) in common_origin.iter().enumerate() {
                    for index in 0..INTERLEAVED_ROWS {
                        sums[index].add_entry(rows[index].common.values[feature], origin);
                    }
                }
            }
            terms.extend(sums.map(|sums| RowTerms {
                squared_norm: sums.squared_norm,
                shift: T::from_f64(sums.shift.clamp(-max_shift, max_shift)),
            }));
        }
        terms.truncate(row_count);
        terms
    }

    /// The number of rows.
    pub(crate) fn row_count(&self) -> usize {
        self.terms.len()
    }

    /// The terms of the `index`th row.
    #[inline]
    pub(crate) fn get_terms(&self, index: usize) -> RowTerms<T> {
        self.terms[index]
    }

    /// The `index`th row.
    #[inline]
    pub(crate) fn get_row(&self, index: usize) -> FeatureRow<'_, T> {
        let common = match &self.layout.dense_indices {
            Some(indices) => {
                SparseVector { indices, values: &self.dense_common[index * indices.len()..][..indices.len()] }
            }
            None => get_sparse_row(&self.sparse_common, index),
        };
        FeatureRow { common, rare: get_sparse_row(&self.rare, index), terms: self.terms[index] }
    }

    /// The rows at `indices`.
    pub(crate) fn select_rows(&self, indices: &[u32]) -> Vec<FeatureRow<'_, T>> {
        indices.iter().map(|&index| self.get_row(index as usize)).collect()
    }

    /// The linear combination of the rows at `indices` with `weights`: one offset for each of the encoder's features.
    pub(crate) fn combine_rows(&self, indices: &[u32], weights: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.layout.common_indices.len()];
        for (row, weight) in self.select_rows(indices).into_iter().zip(weights) {
            for (&index, &offset) in row.common.indices.iter().zip(row.common.values) {
                sums[self.layout.common_features[index as usize] as usize] += weight * offset.into();
            }
            for (&feature, &offset) in row.rare.indices.iter().zip(row.rare.values) {
                sums[feature as usize] += weight * offset.into();
            }
        }
        sums
    }

    /// The memory usage of the rows.
    pub(crate) fn measure_bytes(&self) -> usize {
        let measure_sparse = |matrix: &CsrMatrix<T>| {
            size_of_val(&matrix.row_starts[..]) + matrix.entry_count() * (size_of::<u32>() + size_of::<T>())
        };
        size_of_val(&self.dense_common[..])
            + measure_sparse(&self.sparse_common)
            + measure_sparse(&self.rare)
            + size_of_val(&self.terms[..])
    }
}
