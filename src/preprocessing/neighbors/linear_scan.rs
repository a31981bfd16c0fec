//! The filter that computes every distance, as |q|^2 + |x|^2 - 2 q . x.
//!
//! Each strip of points stays in the L1 cache while all queries pass over it. They pass in groups that share each load,
//! and a group skips the features that are 0 in all its queries.

use super::row_strips::RowStrips;
use super::shortlist::{ErrorBound, Shortlist};
use crate::data::csr_matrix::CsrMatrix;
use crate::learn::context::{FitContext, FitResult};
use crate::numeric::float::{Vector, splat};
use crate::numeric::simd::vectorised;
use fearless_simd::{f32x16, prelude::*};

/// The number of points in a strip.
pub(super) const STRIP_LEN: usize = 32;

/// The number of queries in a group. With AVX2, their sums take 12 of the 16 registers.
pub(super) const GROUP_LEN: usize = 3;

/// A group scans strips of this total size before the next group does.
const TILE_BYTES: usize = 8 << 10;

/// The number of tiles between two checks of the timeout.
const TILES_PER_CHECK: usize = 16;

/// The largest number of vectors in a strip, which is that of the narrowest SIMD level.
const MAX_VECTORS: usize = STRIP_LEN / 4;

/// One common feature of a group of queries.
struct GroupEntry {
    feature: u32,
    /// -2 times the offset of each query.
    factors: [f32; GROUP_LEN],
}

struct QueryGroup {
    entries: Vec<GroupEntry>,
    squared_norms: [f32; GROUP_LEN],
}

impl QueryGroup {
    fn new(queries: &RowStrips<GROUP_LEN>, group: usize) -> Self {
        let mut entries = Vec::with_capacity(queries.width);
        for (feature, offsets) in (0..).zip(queries.get_strip(group)) {
            if offsets.iter().any(|&offset| offset != 0.0) {
                entries.push(GroupEntry { feature, factors: offsets.map(|offset| -2.0 * offset) });
            }
        }
        Self { entries, squared_norms: queries.squared_norms[group] }
    }

    /// Offers the `strip`th points to `shortlists`. `rare_sums` are the terms of the rare features.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "constant indices keep the sums in registers")]
    fn scan_strip<S: Simd>(
        &self,
        simd: S,
        points: &RowStrips<STRIP_LEN>,
        strip: usize,
        rare_sums: Option<&[[f32; STRIP_LEN]; GROUP_LEN]>,
        shortlists: &mut [Shortlist; GROUP_LEN],
    ) {
        let lane_count = Vector::<f32, S>::LEN;
        let vector_count = STRIP_LEN / lane_count;
        let mut sums = [[splat(simd, 0.0_f32); MAX_VECTORS]; GROUP_LEN];
        if let Some(rare_sums) = rare_sums {
            for query in 0..GROUP_LEN {
                for vector in 0..vector_count {
                    sums[query][vector] = load_vector(simd, &rare_sums[query], vector);
                }
            }
        }
        let columns = points.get_strip(strip);
        for entry in &self.entries {
            let column = &columns[entry.feature as usize];
            for vector in 0..vector_count {
                let offsets = load_vector(simd, column, vector);
                for query in 0..GROUP_LEN {
                    sums[query][vector] = offsets.mul_add(entry.factors[query], sums[query][vector]);
                }
            }
        }
        let mut candidate_mask = 0_u32;
        let mut distances = [[0.0; STRIP_LEN]; GROUP_LEN];
        for query in 0..GROUP_LEN {
            let mut minimum = splat(simd, f32::INFINITY);
            for vector in 0..vector_count {
                let sum = sums[query][vector] + load_vector(simd, &points.squared_norms[strip], vector);
                sum.store_slice(&mut distances[query][vector * lane_count..][..lane_count]);
                minimum = if vector == 0 { sum } else { minimum.min(sum) };
            }
            let has_candidate = (minimum + self.squared_norms[query]).simd_le(shortlists[query].cutoff()).any_true();
            candidate_mask |= u32::from(has_candidate) << query;
        }
        while let Some(query) = candidate_mask.lowest_one() {
            let query = query as usize;
            let low = f32x16::from_slice(simd, &distances[query][..16]) + self.squared_norms[query];
            let high = f32x16::from_slice(simd, &distances[query][16..]) + self.squared_norms[query];
            shortlists[query].add_points(simd, [low, high], (strip * STRIP_LEN) as u32);
            candidate_mask &= candidate_mask - 1;
        }
    }
}

#[inline(always)]
fn load_vector<S: Simd>(simd: S, values: &[f32; STRIP_LEN], index: usize) -> Vector<f32, S> {
    let lane_count = Vector::<f32, S>::LEN;
    Vector::<f32, S>::from_slice(simd, &values[index * lane_count..][..lane_count])
}

/// The rare features of the queries as an inverted index, and their products with one strip of points.
struct RareProducts {
    /// For each feature, the queries that have it and their offsets.
    postings: CsrMatrix<f32>,
    /// For each query, -2 times its dot product with each point.
    sums: Vec<[f32; STRIP_LEN]>,
}

impl RareProducts {
    fn new(queries: &RowStrips<GROUP_LEN>, feature_count: usize) -> Self {
        let sums = vec![[0.0; STRIP_LEN]; queries.squared_norms.len() * GROUP_LEN];
        Self { postings: queries.rare.transpose(feature_count), sums }
    }

    #[inline(never)]
    fn multiply_strip(&mut self, points: &RowStrips<STRIP_LEN>, strip: usize) {
        let sums = &mut self.sums[..];
        sums.fill([0.0; STRIP_LEN]);
        for (lane, &row) in (0..STRIP_LEN).zip(&points.row_indices[strip * STRIP_LEN..]) {
            let (features, offsets) = points.rare.get_row(row as usize);
            for (&feature, &offset) in features.iter().zip(offsets) {
                let (queries, query_offsets) = self.postings.get_row(feature as usize);
                for (&query, &query_offset) in queries.iter().zip(query_offsets) {
                    sums[query as usize][lane] += -2.0 * offset * query_offset;
                }
            }
        }
    }
}

pub(super) struct LinearScan {
    pub points: RowStrips<STRIP_LEN>,
    /// The number of common and rare features.
    feature_count: usize,
    max_entry_count: usize,
}

impl LinearScan {
    pub(super) fn new(points: RowStrips<STRIP_LEN>, feature_count: usize) -> Self {
        Self { max_entry_count: points.count_max_entries(), points, feature_count }
    }

    /// With m terms a sum and the unit roundoff u, the error is about (m + 4) u (|q| + |x|)^2 at most. Since
    /// |x| <= |q| + |q - x|, that square is at most 6 |q|^2 + 3 |q - x|^2.
    fn bound_error(&self, queries: &RowStrips<GROUP_LEN>) -> ErrorBound {
        let term_count = self.max_entry_count.max(queries.count_max_entries());
        let error = 1.125 * (term_count + 8) as f32 * (f32::EPSILON / 2.0);
        ErrorBound { relative: 3.0 * error, per_norm: 6.0 * error }
    }

    /// Fills one of `shortlists` for each of `queries` with positions in the strips. Their number is rounded up to a
    /// multiple of [`GROUP_LEN`].
    pub(super) fn fill_shortlists(
        &self,
        queries: &RowStrips<GROUP_LEN>,
        shortlists: &mut [Shortlist],
        context: &FitContext,
    ) -> FitResult<()> {
        let error_bound = self.bound_error(queries);
        for (shortlist, &squared_norm) in shortlists.iter_mut().zip(queries.squared_norms.as_flattened()) {
            shortlist.reset(error_bound, squared_norm);
        }
        let shortlists = shortlists.as_chunks_mut::<GROUP_LEN>().0;
        let groups: Vec<_> = (0..queries.squared_norms.len()).map(|group| QueryGroup::new(queries, group)).collect();
        let points = &self.points;
        let strip_count = points.squared_norms.len();
        let mut rare = (queries.rare.entry_count() > 0).then(|| RareProducts::new(queries, self.feature_count));
        let strip_bytes = points.width.max(1) * size_of::<[f32; STRIP_LEN]>();
        let tile_len = if rare.is_some() { 1 } else { TILE_BYTES.div_ceil(strip_bytes) };
        vectorised!(simd => {
            for (tile, first_strip) in (0..strip_count).step_by(tile_len).enumerate() {
                if tile % TILES_PER_CHECK == 0 {
                    context.check()?;
                }
                if let Some(rare) = &mut rare {
                    rare.multiply_strip(points, first_strip);
                }
                for (index, (group, shortlists)) in groups.iter().zip(&mut *shortlists).enumerate() {
                    let rare_sums = rare.as_ref().map(|rare| &rare.sums.as_chunks().0[index]);
                    for strip in first_strip..strip_count.min(first_strip + tile_len) {
                        group.scan_strip(simd, points, strip, rare_sums, shortlists);
                    }
                }
            }
            Ok(())
        })
    }
}
