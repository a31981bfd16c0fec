//! Runs a filter for a batch of queries, and ranks its shortlists by exact distance.

use super::box_tree::BoxTree;
use super::exact_distance::{RowPair, compute_squared_distances};
use super::linear_scan::{GROUP_LEN, LinearScan};
use super::row_strips::RowStrips;
use super::shortlist::Shortlist;
use crate::data::dataset::{Dataset, Features};
use crate::learn::context::{FitContext, FitResult};
use crate::numeric::simd::vectorised;
use crate::preprocessing::feature_matrix::FeatureLayout;
use fearless_simd::Simd;
use std::sync::Arc;

/// The number of queries that pass over the points together, if no feature is rare.
const QUERIES_PER_PASS: usize = 32 * GROUP_LEN;

/// The same with rare features, which every pass looks up for every point.
pub(super) const MAX_QUERIES_PER_PASS: usize = 171 * GROUP_LEN;

/// Candidates are ranked once there are this many, since a column's values are then read together.
pub(super) const CANDIDATES_PER_RANKING: usize = 32_768;

/// One of the nearest points to a query.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Neighbor {
    pub squared_distance: f64,
    /// The index of the point; see `NeighborIndex::row_points`.
    pub point: u32,
}

/// The distinct rows among which neighbours are searched, in the order of a filter's positions.
pub(super) struct PointSet {
    pub layout: FeatureLayout,
    pub features: Arc<Features>,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy)]
pub(super) struct Point {
    /// See `NeighborIndex::row_points`.
    pub index: u32,
    /// Its first row in [`PointSet::features`].
    pub row: u32,
}

/// A query whose candidates are yet to be ranked.
struct PendingQuery {
    index: usize,
    candidate_count: usize,
}

/// The search for the neighbours of a batch of queries.
pub(super) struct Search<'a> {
    point_set: &'a PointSet,
    data: &'a Dataset,
    rows: &'a [u32],
    k: usize,
    pending: Vec<PendingQuery>,
    /// The candidates of the `pending` queries, without their distances.
    candidates: Vec<Neighbor>,
    /// For each candidate, the rows of its query and of its point.
    pairs: Vec<RowPair>,
    visit: &'a mut dyn FnMut(usize, &[Neighbor]),
}

impl<'a> Search<'a> {
    /// Each search method calls `visit` with the index of each of the `rows` of `data` and its `k` nearest points.
    pub(super) fn new(
        point_set: &'a PointSet,
        data: &'a Dataset,
        rows: &'a [u32],
        k: usize,
        visit: &'a mut dyn FnMut(usize, &[Neighbor]),
    ) -> Self {
        Self { point_set, data, rows, k, pending: Vec::new(), candidates: Vec::new(), pairs: Vec::new(), visit }
    }

    #[inline(always)]
    pub(super) fn search_tree<S: Simd>(&mut self, simd: S, tree: &BoxTree, context: &FitContext) -> FitResult<()> {
        let queries = tree.axes.rotate_rows(&RowStrips::new(&self.point_set.layout, self.data, self.rows));
        let get_query = |index: usize| &queries[index * tree.width..][..tree.width];
        let mut order = Vec::with_capacity(self.rows.len());
        for index in 0..self.rows.len() {
            order.push((tree.find_near_leaf(simd, get_query(index)) as u64) << 32 | index as u64);
        }
        order.sort_unstable();
        let mut shortlist = Shortlist::new(self.k, self.point_set.points.len());
        let mut stack = Vec::new();
        for query in order.into_iter().map(|key| key as u32 as usize) {
            context.check()?;
            tree.fill_shortlist(simd, get_query(query), &mut shortlist, &mut stack);
            self.add_candidates(query, shortlist.finish(simd));
        }
        self.rank_candidates();
        Ok(())
    }

    pub(super) fn scan_points(&mut self, scan: &LinearScan, context: &FitContext) -> FitResult<()> {
        let PointSet { layout, points, .. } = self.point_set;
        let pass_len = if layout.has_rare_features() { MAX_QUERIES_PER_PASS } else { QUERIES_PER_PASS };
        let shortlist_count = pass_len.min(self.rows.len().next_multiple_of(GROUP_LEN));
        let mut shortlists: Vec<_> = (0..shortlist_count).map(|_| Shortlist::new(self.k, points.len())).collect();
        for (first_query, rows) in (0..).step_by(pass_len).zip(self.rows.chunks(pass_len)) {
            scan.fill_shortlists(&RowStrips::new(layout, self.data, rows), &mut shortlists, context)?;
            for (query, shortlist) in (first_query..).zip(&mut shortlists[..rows.len()]) {
                context.check()?;
                vectorised!(simd => self.add_candidates(query, shortlist.finish(simd)));
            }
        }
        self.rank_candidates();
        Ok(())
    }

    /// Records the points at `positions`, or else all points, as the candidates of `query`.
    fn add_candidates(&mut self, query: usize, positions: Option<&[u32]>) {
        let points = &self.point_set.points;
        let query_row = self.rows[query];
        let mut add_point = |Point { index, row }| {
            self.candidates.push(Neighbor { squared_distance: 0.0, point: index });
            self.pairs.push(RowPair { first: query_row, second: row });
        };
        let candidate_count = positions.map_or(points.len(), <[u32]>::len);
        for index in 0..candidate_count {
            add_point(points[positions.map_or(index, |positions| positions[index] as usize)]);
        }
        self.pending.push(PendingQuery { index: query, candidate_count });
        if self.candidates.len() >= CANDIDATES_PER_RANKING {
            self.rank_candidates();
        }
    }

    /// Ranks the candidates of the pending queries by their exact distances, and visits the nearest.
    fn rank_candidates(&mut self) {
        let PointSet { layout, features, .. } = self.point_set;
        let distances = compute_squared_distances(&layout.encoder, self.data.features(), features, &self.pairs);
        for (candidate, distance) in self.candidates.iter_mut().zip(distances) {
            candidate.squared_distance = distance;
        }
        let mut start = 0;
        for PendingQuery { index, candidate_count } in self.pending.drain(..) {
            (self.visit)(index, select_nearest(&mut self.candidates[start..][..candidate_count], self.k));
            start += candidate_count;
        }
        self.candidates.clear();
        self.pairs.clear();
    }
}

/// The `candidates` that are no farther than the `k`th nearest, in ascending order.
fn select_nearest(mut candidates: &mut [Neighbor], k: usize) -> &[Neighbor] {
    // The bits of non-negative numbers have the same order as the numbers.
    let get_key =
        |neighbor: &Neighbor| u128::from(neighbor.squared_distance.to_bits()) << 32 | u128::from(neighbor.point);
    if candidates.len() > 2 * k + 16 {
        let radius = candidates.select_nth_unstable_by_key(k - 1, get_key).1.squared_distance;
        let mut kept_count = k;
        for index in k..candidates.len() {
            if candidates[index].squared_distance <= radius {
                candidates.swap(kept_count, index);
                kept_count += 1;
            }
        }
        candidates = &mut candidates[..kept_count];
    }
    candidates.sort_unstable_by_key(get_key);
    let radius = candidates.get(k - 1).map_or(f64::INFINITY, |neighbor| neighbor.squared_distance);
    &candidates[..candidates.partition_point(|neighbor| neighbor.squared_distance <= radius)]
}
