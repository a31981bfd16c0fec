//! Encoded rows in single precision, interleaved so that SIMD lanes run across the rows.

use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::Dataset;
use crate::numeric::block::Block;
use crate::numeric::float::Float;
use crate::numeric::simd::vectorised;
use crate::preprocessing::feature_matrix::FeatureLayout;

/// The number of rows that are encoded at a time if some features are rare.
const ENCODING_BATCH_LEN: usize = 256;

/// Rows in *strips* of `N`. A strip has an array of `N` offsets for each common feature.
pub(super) struct RowStrips<const N: usize> {
    storage: Vec<Block<f32>>,
    /// The number of common features.
    pub width: usize,
    /// For each position in the strips, the index of its row among those that were encoded.
    pub row_indices: Vec<u32>,
    /// For each strip, the squared norms of its rows, padded with infinity.
    pub squared_norms: Vec<[f32; N]>,
    /// The rare features, by row index. It has no rows if the layout has no such features.
    pub rare: CsrMatrix<f32>,
}

impl<const N: usize> RowStrips<N> {
    /// Encodes the `rows` of `data`.
    pub(super) fn new(layout: &FeatureLayout, data: &Dataset, rows: &[u32]) -> Self {
        let width = layout.common_features.len();
        let mut storage = Block::allocate_zeroed(rows.len().next_multiple_of(N) * width);
        let mut rare = CsrMatrix::default();
        if layout.has_rare_features() {
            rare = encode_hybrid_rows::<N>(layout, data, rows, Block::as_elements_mut(&mut storage));
        } else {
            layout.encoder.write_offset_lanes::<f32, N>(data, rows, Block::as_elements_mut(&mut storage), width);
        }
        let row_indices = (0..rows.len() as u32).collect();
        let mut strips = Self { storage, width, row_indices, squared_norms: Vec::new(), rare };
        strips.squared_norms = strips.compute_squared_norms();
        strips
    }

    fn compute_squared_norms(&self) -> Vec<[f32; N]> {
        let mut norms = vec![[0.0; N]; self.row_indices.len().div_ceil(N)];
        vectorised!(_simd => for (strip, norms) in norms.iter_mut().enumerate() {
            let mut sums = [0.0; N];
            for offsets in self.get_strip(strip) {
                for lane in 0..N {
                    sums[lane] += offsets[lane] * offsets[lane];
                }
            }
            *norms = sums;
        });
        for (row, norm) in norms.as_flattened_mut()[..self.rare.row_count()].iter_mut().enumerate() {
            *norm += self.rare.get_row(row).1.iter().map(|offset| offset * offset).sum::<f32>();
        }
        norms.as_flattened_mut()[self.row_indices.len()..].fill(f32::INFINITY);
        norms
    }

    /// The offsets of the `strip`th `N` rows, by feature.
    #[inline(always)]
    pub(super) fn get_strip(&self, strip: usize) -> &[[f32; N]] {
        &Block::as_elements(&self.storage).as_chunks().0[strip * self.width..][..self.width]
    }

    /// An upper bound on the number of non-zero offsets of a row.
    pub(super) fn count_max_entries(&self) -> usize {
        self.width + self.rare.row_starts.array_windows().map(|[start, end]| end - start).max().unwrap_or(0)
    }

    /// A hash of each row's offsets.
    pub(super) fn hash_rows(&self) -> Vec<u32> {
        #[inline(always)]
        fn extend_hash(hash: u32, word: u32) -> u32 {
            let product = (hash ^ word).wrapping_mul(0x9e37_79b1);
            product ^ product >> 15
        }
        let mut hashes = vec![[0; N]; self.squared_norms.len()];
        vectorised!(_simd => for (strip, output) in hashes.iter_mut().enumerate() {
            let mut hashes = [1; N];
            for offsets in self.get_strip(strip) {
                for lane in 0..N {
                    hashes[lane] = extend_hash(hashes[lane], offsets[lane].to_bits());
                }
            }
            // A last round mixes the high bits of the last offset, which are all that a small integer has.
            for lane in 0..N {
                output[lane] = extend_hash(hashes[lane], 0);
            }
        });
        let mut hashes = hashes.into_flattened();
        hashes.truncate(self.row_indices.len());
        for (row, hash) in hashes[..self.rare.row_count()].iter_mut().enumerate() {
            let (features, offsets) = self.rare.get_row(row);
            for (&feature, offset) in features.iter().zip(offsets) {
                *hash = extend_hash(*hash, feature ^ offset.to_bits());
            }
        }
        hashes
    }

    /// Keeps only the rows at the ascending `indices`. The last of them move to the positions of removed rows.
    pub(super) fn keep_rows(&mut self, indices: &[u32]) {
        let count = indices.len();
        let (unmoved, moved) = indices.split_at(indices.partition_point(|&index| (index as usize) < count));
        let mut unmoved = unmoved.iter().peekable();
        let free_positions = (0..count).filter(|&position| unmoved.next_if_eq(&&(position as u32)).is_none());
        let lanes = Block::as_elements_mut(&mut self.storage).as_chunks_mut::<N>().0;
        let norms = self.squared_norms.as_flattened_mut();
        for (&index, position) in moved.iter().zip(free_positions) {
            let source = index as usize;
            for feature in 0..self.width {
                lanes[position / N * self.width + feature][position % N] =
                    lanes[source / N * self.width + feature][source % N];
            }
            norms[position] = norms[source];
            self.row_indices[position] = index;
        }
        norms[count..].fill(f32::INFINITY);
        self.squared_norms.truncate(count.div_ceil(N));
        self.row_indices.truncate(count);
    }

    pub(super) fn measure_bytes(&self) -> usize {
        size_of_val(&self.storage[..])
            + size_of_val(&self.row_indices[..])
            + size_of_val(&self.squared_norms[..])
            + size_of_val(&self.rare.row_starts[..])
            + self.rare.entry_count() * (size_of::<u32>() + size_of::<f32>())
    }
}

/// Writes the common features of the `rows` of `data` to the zeroed `strips`, and returns the rare ones.
fn encode_hybrid_rows<const N: usize>(
    layout: &FeatureLayout,
    data: &Dataset,
    rows: &[u32],
    strips: &mut [f32],
) -> CsrMatrix<f32> {
    let width = layout.common_features.len();
    let lanes = strips.as_chunks_mut::<N>().0;
    let mut rare = CsrMatrix::with_capacity((rows.len() as f64 * layout.rare_per_row) as usize + 1);
    for batch in rows.chunks(ENCODING_BATCH_LEN) {
        let offsets = layout.encoder.compute_offsets(data, batch);
        for (features, offsets) in (0..batch.len()).map(|index| offsets.get_row(index)) {
            let row = rare.row_count();
            for (&feature, &offset) in features.iter().zip(offsets) {
                let offset = offset.clamp(-f32::MAX_FACTOR, f32::MAX_FACTOR) as f32;
                match layout.common_indices[feature as usize] {
                    Some(index) => lanes[row / N * width + index as usize][row % N] = offset,
                    None => rare.push_entry(feature, offset),
                }
            }
            rare.finish_row();
        }
    }
    rare
}
