//! Merges rows with equal features into points.

use super::exact_distance::{RowPair, compute_squared_distances};
use crate::data::dataset::Dataset;
use crate::numeric::repeat_filter::build_repeat_filter;
use crate::preprocessing::encoder::Encoder;
use foldhash::HashMap;

/// The distinct rows of a list, numbered in order of first appearance.
pub(super) struct DistinctRows {
    /// The point of each row.
    pub row_points: Vec<u32>,
    /// For each point, the index of its first row in the list.
    pub first_indices: Vec<u32>,
}

impl DistinctRows {
    /// Merges those `rows` of `data` that have equal `hashes` and the distance 0. After a hash collision, some equal
    /// rows may remain separate points.
    pub(super) fn new(encoder: &Encoder, data: &Dataset, rows: &[u32], hashes: &[u32]) -> Self {
        let may_repeat = build_repeat_filter(hashes.iter().map(|&hash| hash.into()));
        let mut first_with_hash = HashMap::default();
        let mut repeats = Vec::new();
        for (index, &hash) in (0..).zip(hashes).filter(|&(_, &hash)| may_repeat(hash.into())) {
            let first = *first_with_hash.entry(hash).or_insert(index);
            if first != index {
                repeats.push(RowPair { first, second: index });
            }
        }
        let to_rows = |pair: &RowPair| RowPair { first: rows[pair.first as usize], second: rows[pair.second as usize] };
        let pairs: Vec<RowPair> = repeats.iter().map(to_rows).collect();
        let distances = compute_squared_distances(encoder, data.features(), data.features(), &pairs);
        let mut duplicates = repeats.into_iter().zip(distances).filter(|&(_, distance)| distance == 0.0).peekable();
        let mut row_points: Vec<u32> = Vec::with_capacity(rows.len());
        let mut first_indices = Vec::with_capacity(rows.len());
        for index in 0..rows.len() as u32 {
            if let Some((pair, _)) = duplicates.next_if(|(pair, _)| pair.second == index) {
                row_points.push(row_points[pair.first as usize]);
            } else {
                row_points.push(first_indices.len() as u32);
                first_indices.push(index);
            }
        }
        Self { row_points, first_indices }
    }
}
