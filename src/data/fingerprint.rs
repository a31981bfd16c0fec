//! A digest of the parsed data, independent of the file format.

use super::dataset::{Dataset, Features};
use super::text_column::TextColumn;
use rayon::prelude::*;

/// The number of values hashed by one task. It is constant, so that the digest does not depend on the thread count.
const CHUNK_LENGTH: usize = 1 << 16;

fn hash_slice<T: bytemuck::Pod>(values: &[T]) -> blake3::Hash {
    blake3::hash(bytemuck::cast_slice(values))
}

impl Dataset {
    /// A BLAKE3 digest, in hex, of everything that a fit or a score can depend on. Column names are not part of it.
    pub(crate) fn compute_fingerprint(&self) -> String {
        let levels: Vec<_> = self.columns().iter().map(|column| &column.levels).collect();
        // Manifests store the digest, so the order and the types of these values must not change.
        let header = (self.row_count(), levels, &self.classes, self.positive, self.test_start, self.groups.is_some());
        let mut digests = vec![
            hash_slice(&postcard::to_vec(&header).expect("plain values serialise")),
            hash_slice(&self.labels),
            hash_slice(&self.row_numbers),
        ];
        digests.extend(self.groups.as_deref().map(hash_slice));
        digests.extend(self.text_columns().iter().map(TextColumn::compute_digest));
        if let Some(weights) = &self.weights {
            digests.extend([hash_slice(b"weights"), hash_slice(weights)]);
        }
        if let Some(timeline) = &self.timeline {
            let instants = 0..timeline.instant_count() as u32;
            let gap_starts: Vec<u32> = instants.map(|instant| timeline.find_gap_start(instant)).collect();
            digests.extend([hash_slice(b"time"), hash_slice(&timeline.instants), hash_slice(&gap_starts)]);
        }
        let chunks: Vec<&[f64]> = match self.features() {
            Features::Dense(columns) => columns.iter().flat_map(|column| column.chunks(CHUNK_LENGTH)).collect(),
            Features::Sparse(matrix) => {
                let row_starts: Vec<u64> = matrix.row_starts.iter().map(|&start| start as u64).collect();
                digests.extend([hash_slice(&row_starts), hash_slice(&matrix.column_indices)]);
                matrix.values.chunks(CHUNK_LENGTH).collect()
            }
        };
        let chunks_per_task = (CHUNK_LENGTH / self.row_count().max(1)).max(1);
        digests.par_extend(chunks.into_par_iter().with_min_len(chunks_per_task).map(hash_slice));
        let bytes: Vec<u8> = digests.iter().flat_map(|digest| *digest.as_bytes()).collect();
        blake3::hash(&bytes).to_hex().to_string()
    }
}
