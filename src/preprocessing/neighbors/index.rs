//! The index of a set of rows, and its search.

use super::box_tree::{BoxTree, LEAF_LEN, MAX_WIDTH};
use super::distinct_rows::DistinctRows;
use super::linear_scan::{LinearScan, STRIP_LEN};
use super::principal_axes::PrincipalAxes;
use super::row_strips::RowStrips;
pub(crate) use super::search::Neighbor;
use super::search::{CANDIDATES_PER_RANKING, MAX_QUERIES_PER_PASS, Point, PointSet, Search};
use super::shortlist::Shortlist;
use crate::data::dataset::{Dataset, Shape};
use crate::learn::context::{FitContext, FitResult};
use crate::numeric::simd::vectorised;
use crate::preprocessing::encoder::Encoder;
use crate::preprocessing::feature_matrix::FeatureLayout;
use std::sync::Arc;

/// A tree is tried only if at least about this fraction of the features is not zero.
const MIN_TREE_DENSITY: f64 = 1.0 / 6.0;

/// A tree is tried only with at least this many points per feature.
const MIN_TREE_POINTS_PER_FEATURE: usize = 128;

/// The number of trial queries that decide whether a tree is used, and their number of neighbours.
const TRIAL_COUNT: usize = 16;

/// A tree is used if its trial queries scan at most this fraction of the points.
const MAX_SCANNED_FRACTION: f64 = 0.4;

enum Filter {
    Tree(BoxTree),
    Scan(LinearScan),
}

/// Rows among which neighbours are searched. Rows with equal features form one *point*, so duplicates cost no time.
pub(crate) struct NeighborIndex {
    point_set: PointSet,
    row_points: Vec<u32>,
    filter: Filter,
    /// The memory of the indexed rows in their data set, whose features the index keeps alive.
    row_bytes: usize,
}

impl NeighborIndex {
    /// Indexes the `rows` of `data` as `encoder` encodes them.
    pub(crate) fn new(encoder: Arc<Encoder>, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Self> {
        let layout = FeatureLayout::new(encoder);
        let mut strips = RowStrips::new(&layout, data, rows);
        context.check()?;
        let DistinctRows { row_points, first_indices } =
            DistinctRows::new(&layout.encoder, data, rows, &strips.hash_rows());
        strips.keep_rows(&first_indices);
        let get_point = |position: u32| {
            let index = strips.row_indices[position as usize] as usize;
            Point { index: row_points[index], row: rows[index] }
        };
        let (points, filter) = match try_build_tree(&layout, &strips, context)? {
            Some(tree) => (tree.point_indices.iter().copied().map(get_point).collect(), Filter::Tree(tree)),
            None => (
                (0..first_indices.len() as u32).map(get_point).collect(),
                Filter::Scan(LinearScan::new(strips, layout.encoder.feature_count())),
            ),
        };
        let row_bytes = (rows.len() as f64 * estimate_stored_row_bytes(&data.compute_shape())) as usize;
        Ok(Self {
            point_set: PointSet { layout, features: data.features.clone(), points },
            row_points,
            filter,
            row_bytes,
        })
    }

    /// The point of each indexed row. Points are numbered in order of first appearance.
    pub(crate) fn row_points(&self) -> &[u32] {
        &self.row_points
    }

    pub(crate) fn point_count(&self) -> usize {
        self.point_set.points.len()
    }

    /// Whether it searches a tree, which is faster for each query the more queries a call has.
    pub(crate) fn has_tree(&self) -> bool {
        matches!(self.filter, Filter::Tree(_))
    }

    /// Calls `visit(index in rows, neighbors)` once for each of the `rows` of `data`, in an unspecified order.
    /// `neighbors` are the `k` nearest points, or all if there are fewer, and every other point that is as near as the
    /// last of them. They ascend by distance and then by point.
    pub(crate) fn visit_neighbors(
        &self,
        data: &Dataset,
        rows: &[u32],
        k: usize,
        context: &FitContext,
        visit: &mut dyn FnMut(usize, &[Neighbor]),
    ) -> FitResult<()> {
        let k = k.min(self.point_count()).max(1);
        let mut search = Search::new(&self.point_set, data, rows, k, visit);
        match &self.filter {
            Filter::Tree(tree) => vectorised!(simd => search.search_tree(simd, tree, context)),
            Filter::Scan(scan) => search.scan_points(scan, context),
        }
    }

    /// The bytes that it holds.
    pub(crate) fn measure_memory(&self) -> u64 {
        let filter_bytes = match &self.filter {
            Filter::Tree(tree) => tree.measure_bytes(),
            Filter::Scan(scan) => scan.points.measure_bytes(),
        };
        let index_bytes = size_of_val(&self.row_points[..]) + size_of_val(&self.point_set.points[..]);
        let feature_bytes = BYTES_PER_FEATURE * self.point_set.layout.encoder.feature_count();
        (self.row_bytes + filter_bytes + index_bytes + feature_bytes) as u64
    }

    /// An approximate upper bound on [`Self::measure_memory`] for rows of this `shape`.
    pub(crate) fn estimate_memory(shape: &Shape) -> u64 {
        let bytes_per_row = estimate_stored_row_bytes(shape) + estimate_encoded_row_bytes(shape) + 20.0;
        ((shape.row_count + 64) as f64 * bytes_per_row) as u64 + (BYTES_PER_FEATURE * shape.encoded_column_count) as u64
    }

    /// The approximate bytes, in addition to the index, of building it or of one search for `query_count` rows.
    pub(crate) fn estimate_working_memory(shape: &Shape, query_count: usize, k: usize) -> u64 {
        const BYTES_PER_CANDIDATE: usize = 2 * size_of::<Neighbor>();
        let row_bytes = estimate_encoded_row_bytes(shape);
        // Building a tree holds the points in two more layouts.
        let tree_bytes = if estimate_feature_count(shape) <= 2.0 * MAX_WIDTH as f64 { 2.0 * row_bytes } else { 0.0 };
        let build_bytes = shape.row_count as f64 * (tree_bytes + 48.0);
        let shortlist_bytes =
            query_count.min(MAX_QUERIES_PER_PASS) * Shortlist::estimate_memory(k.min(shape.row_count), shape.row_count);
        let candidate_count = shape.row_count + CANDIDATES_PER_RANKING.min(query_count.saturating_mul(shape.row_count));
        let search_bytes = query_count as f64 * (3.0 * row_bytes + 80.0)
            + (shortlist_bytes + BYTES_PER_CANDIDATE * candidate_count) as f64;
        build_bytes.max(search_bytes) as u64
    }
}

/// The bytes of the layout and of the queries' inverted index, for one feature.
const BYTES_PER_FEATURE: usize = 32;

/// The bytes of a row in its data set.
fn estimate_stored_row_bytes(shape: &Shape) -> f64 {
    shape.cells_per_row * if shape.is_sparse { 12.0 } else { 8.0 }
}

/// The bytes of a row in a filter.
fn estimate_encoded_row_bytes(shape: &Shape) -> f64 {
    let entry_count = estimate_entries_per_row(shape);
    // A feature is common only if it occurs in 1/24 of the rows, or if there are few others.
    4.5 * estimate_feature_count(shape).min(12.0 * entry_count + 128.0)
}

/// An upper bound on the number of categorical columns.
fn estimate_categorical_count(shape: &Shape) -> f64 {
    shape.encoded_column_count.saturating_sub(shape.column_count).min(shape.column_count) as f64
}

/// A categorical value has up to two entries.
fn estimate_entries_per_row(shape: &Shape) -> f64 {
    shape.cells_per_row + estimate_categorical_count(shape).min(shape.cells_per_row)
}

/// A categorical column may have one more feature, for missing values.
fn estimate_feature_count(shape: &Shape) -> f64 {
    shape.encoded_column_count as f64 + estimate_categorical_count(shape)
}

/// A tree of `strips`, if trial queries show that it is faster than a scan of all points.
fn try_build_tree(
    layout: &FeatureLayout,
    strips: &RowStrips<STRIP_LEN>,
    context: &FitContext,
) -> FitResult<Option<BoxTree>> {
    let width = strips.width;
    let point_count = strips.row_indices.len();
    let is_dense = !layout.has_rare_features() && layout.common_per_row >= MIN_TREE_DENSITY * width as f64;
    if !is_dense || !(1..=MAX_WIDTH).contains(&width) || point_count < MIN_TREE_POINTS_PER_FEATURE * width {
        return Ok(None);
    }
    let axes = PrincipalAxes::new(strips);
    let points = axes.rotate_rows(strips);
    let tree = BoxTree::new(&points, width, axes, context)?;
    let mut shortlist = Shortlist::new(TRIAL_COUNT, point_count);
    let mut stack = Vec::new();
    let mut leaf_count = 0;
    vectorised!(simd => for trial in 0..TRIAL_COUNT {
        let query = &points[trial * point_count / TRIAL_COUNT * width..][..width];
        leaf_count += tree.fill_shortlist(simd, query, &mut shortlist, &mut stack);
    });
    // A scan reads only the stored entries of a query, and a tree reads every feature.
    let scan_cost = (TRIAL_COUNT * point_count) as f64 * (layout.common_per_row + 4.0);
    let tree_cost = (leaf_count * LEAF_LEN) as f64 * (width as f64 + 4.0);
    Ok((tree_cost <= MAX_SCANNED_FRACTION * scan_cost).then_some(tree))
}
