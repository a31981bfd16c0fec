//! The filter for data of low intrinsic dimension: a k-d tree (Friedman, Bentley and Finkel, 1977) whose levels are
//! merged, so that SIMD lanes run across the bounding boxes of a node's children and across the points of a leaf.

use super::principal_axes::PrincipalAxes;
use super::shortlist::{ErrorBound, Shortlist};
use crate::learn::context::{FitContext, FitResult};
use crate::numeric::simd::vectorised;
use fearless_simd::{f32x16, prelude::*};

/// The number of children of a node, and of lanes in a vector.
const FAN_OUT: usize = 16;

/// The number of vectors that hold one feature of a leaf's points.
const LEAF_VECTORS: usize = 2;

/// The number of points in a leaf.
pub(super) const LEAF_LEN: usize = LEAF_VECTORS * FAN_OUT;

/// The largest number of features. [`ERROR_BOUND`] depends on it.
pub(super) const MAX_WIDTH: usize = 128;

/// The number of points from which the variances that choose a split's feature are estimated.
const VARIANCE_SAMPLE_LEN: usize = 32;

/// Rounding the features and their rotation moves a distance d by at most e = 4 u |q|, where u is the unit roundoff
/// 2^-24, and the square by 2 e d + e^2 <= 2^-14 d^2 + (2^14 + 1) e^2. The other errors are relative, and below (`MAX_WIDTH` + 8) u.
const ERROR_BOUND: ErrorBound = ErrorBound { relative: 1.0 / (1 << 13) as f32, per_norm: 1.0 / (1u64 << 29) as f32 };

/// The number of leaves that a search scans in order of their distance.
const ORDERED_LEAF_COUNT: usize = 3;

/// One value for each child of a node.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Lanes([f32; FAN_OUT]);

/// The extent of each child of a node in one feature. That of an absent child is empty.
#[derive(Clone, Copy)]
struct Extents {
    low: Lanes,
    high: Lanes,
}

const EMPTY_EXTENTS: Extents =
    Extents { low: Lanes([f32::INFINITY; FAN_OUT]), high: Lanes([f32::NEG_INFINITY; FAN_OUT]) };

/// Node `n` of a level has the children `FAN_OUT * n..FAN_OUT * (n + 1)` of the level below.
pub(super) struct BoxTree {
    pub width: usize,
    /// The coordinates of points and queries are along these.
    pub axes: PrincipalAxes,
    /// For each leaf and feature, the values of the leaf's points, padded with infinity.
    leaves: Vec<[Lanes; LEAF_VECTORS]>,
    /// For each level from the parents of the leaves up to the root, the extents by node and feature.
    levels: Vec<Vec<Extents>>,
    /// For each position in the leaves, the index of its point.
    pub point_indices: Vec<u32>,
}

/// A node whose children are being visited.
#[derive(Clone, Copy)]
pub(super) struct OpenNode {
    /// A lower bound on the squared distance to each child, and infinity once it is visited.
    bounds: Lanes,
    first_child: usize,
}

impl BoxTree {
    /// Indexes the row-major `points`, which have from 1 to [`MAX_WIDTH`] coordinates along `axes`.
    pub(super) fn new(points: &[f32], width: usize, axes: PrincipalAxes, context: &FitContext) -> FitResult<Self> {
        let mut keys: Vec<u64> = (0..(points.len() / width) as u64).collect();
        order_points(points, width, &mut keys, context)?;
        let point_indices: Vec<u32> = keys.into_iter().map(|key| key as u32).collect();
        let leaf_count = point_indices.len().div_ceil(LEAF_LEN);
        let mut leaves = vec![[Lanes([f32::INFINITY; FAN_OUT]); LEAF_VECTORS]; leaf_count * width];
        let mut level = vec![EMPTY_EXTENTS; leaf_count.div_ceil(FAN_OUT) * width];
        vectorised!(simd => for (leaf, indices) in point_indices.chunks(LEAF_LEN).enumerate() {
            let columns = &mut leaves[leaf * width..][..width];
            for (lane, &index) in indices.iter().enumerate() {
                for (column, &value) in columns.iter_mut().zip(&points[index as usize * width..][..width]) {
                    column[lane / FAN_OUT % LEAF_VECTORS].0[lane % FAN_OUT] = value;
                }
            }
            for (column, extents) in columns.iter().zip(&mut level[leaf / FAN_OUT * width..]) {
                let mut low = f32x16::splat(simd, f32::INFINITY);
                let mut high = f32x16::splat(simd, f32::NEG_INFINITY);
                for lanes in column {
                    let values = f32x16::from_slice(simd, &lanes.0);
                    low = low.min(values);
                    high = values.simd_le(f32::MAX).select(high.max(values), high);
                }
                extents.low.0[leaf % FAN_OUT] = low.reduce_min();
                extents.high.0[leaf % FAN_OUT] = high.reduce_max();
            }
        });
        let mut levels = Vec::new();
        while level.len() > width {
            let parents = merge_extents(&level, width);
            levels.push(std::mem::replace(&mut level, parents));
        }
        levels.push(level);
        Ok(Self { width, axes, leaves, levels, point_indices })
    }

    pub(super) fn measure_bytes(&self) -> usize {
        let level_bytes: usize = self.levels.iter().map(|level| size_of_val(&level[..])).sum();
        size_of_val(&self.leaves[..]) + level_bytes + size_of_val(&self.point_indices[..]) + self.axes.measure_bytes()
    }

    /// Fills `shortlist` with positions in the leaves, visiting the nearest child of each node first. Returns the
    /// number of leaves that it scanned.
    #[inline(always)]
    pub(super) fn fill_shortlist<S: Simd>(
        &self,
        simd: S,
        query: &[f32],
        shortlist: &mut Shortlist,
        stack: &mut Vec<OpenNode>,
    ) -> usize {
        shortlist.reset(ERROR_BOUND, query.iter().map(|value| value * value).sum());
        let mut scanned_count = 0;
        stack.push(self.open_node(simd, self.levels.len() - 1, 0, query));
        while let Some(level) = self.levels.len().checked_sub(stack.len())
            && let Some(node) = stack.last_mut()
        {
            let mut bounds = f32x16::from_slice(simd, &node.bounds.0);
            if level == 0 {
                // Once the nearest leaves have lowered the cutoff, the order of the others hardly matters.
                while scanned_count < ORDERED_LEAF_COUNT
                    && let Some(lane) = take_nearest(simd, &mut bounds, shortlist.cutoff())
                {
                    self.scan_leaf(simd, node.first_child + lane, query, shortlist);
                    scanned_count += 1;
                }
                let mut lanes = bounds.simd_le(shortlist.cutoff()).to_bitmask();
                while let Some(lane) = lanes.lowest_one() {
                    lanes &= lanes - 1;
                    self.scan_leaf(simd, node.first_child + lane as usize, query, shortlist);
                    scanned_count += 1;
                }
            } else if let Some(lane) = take_nearest(simd, &mut bounds, shortlist.cutoff()) {
                bounds.store_slice(&mut node.bounds.0);
                let child = node.first_child + lane;
                stack.push(self.open_node(simd, level - 1, child, query));
                continue;
            }
            stack.pop();
        }
        scanned_count
    }

    /// A leaf near `query`. Queries that are sorted by it reuse each other's cache lines.
    #[inline(always)]
    pub(super) fn find_near_leaf<S: Simd>(&self, simd: S, query: &[f32]) -> usize {
        let mut node = 0;
        for level in (0..self.levels.len()).rev() {
            let mut bounds = f32x16::from_slice(simd, &self.open_node(simd, level, node, query).bounds.0);
            node = FAN_OUT * node + take_nearest(simd, &mut bounds, f32::MAX).unwrap_or(0);
        }
        node
    }

    /// Rounding is monotonic, so a bound is at most the distance that [`Self::scan_leaf`] computes for any point within.
    #[inline(always)]
    fn open_node<S: Simd>(&self, simd: S, level: usize, node: usize, query: &[f32]) -> OpenNode {
        let mut sums = f32x16::splat(simd, 0.0);
        for (extents, &value) in self.levels[level][node * self.width..][..self.width].iter().zip(query) {
            let nearest =
                f32x16::from_slice(simd, &extents.high.0).min(value).max(f32x16::from_slice(simd, &extents.low.0));
            let differences = nearest - value;
            sums = differences.mul_add(differences, sums);
        }
        OpenNode { bounds: Lanes(sums.to_array()), first_child: FAN_OUT * node }
    }

    #[inline(always)]
    fn scan_leaf<S: Simd>(&self, simd: S, leaf: usize, query: &[f32], shortlist: &mut Shortlist) {
        let mut sums = [f32x16::splat(simd, 0.0); LEAF_VECTORS];
        for (column, &value) in self.leaves[leaf * self.width..][..self.width].iter().zip(query) {
            for vector in 0..LEAF_VECTORS {
                let differences = f32x16::from_slice(simd, &column[vector].0) - value;
                sums[vector] = differences.mul_add(differences, sums[vector]);
            }
        }
        shortlist.offer_points(simd, sums, (leaf * LEAF_LEN) as u32);
    }
}

/// The lane of the smallest of `bounds`, unless that exceeds `cutoff`. It is replaced by infinity.
#[inline(always)]
fn take_nearest<S: Simd>(simd: S, bounds: &mut f32x16<S>, cutoff: f32) -> Option<usize> {
    let minimum = bounds.reduce_min();
    if minimum > cutoff {
        return None;
    }
    let lane = bounds.simd_eq(minimum).to_bitmask().trailing_zeros();
    let is_taken = f32x16::from_fn(simd, |lane| lane as f32).simd_eq(lane as f32);
    *bounds = is_taken.select(f32x16::splat(simd, f32::INFINITY), *bounds);
    Some(lane as usize)
}

/// The level above `level`.
fn merge_extents(level: &[Extents], width: usize) -> Vec<Extents> {
    let mut parents = vec![EMPTY_EXTENTS; (level.len() / width).div_ceil(FAN_OUT) * width];
    for (node, children) in level.chunks(width).enumerate() {
        for (extents, merged) in children.iter().zip(&mut parents[node / FAN_OUT * width..]) {
            merged.low.0[node % FAN_OUT] = extents.low.0.into_iter().fold(f32::INFINITY, f32::min);
            merged.high.0[node % FAN_OUT] = extents.high.0.into_iter().fold(f32::NEG_INFINITY, f32::max);
        }
    }
    parents
}

/// Reorders `keys`, whose low halves are point indices, by recursive splits near the median of the feature with the
/// largest variance. Every split falls on a boundary between nodes.
fn order_points(points: &[f32], width: usize, keys: &mut [u64], context: &FitContext) -> FitResult<()> {
    if keys.len() <= LEAF_LEN {
        return Ok(());
    }
    let mut child_len = LEAF_LEN;
    while child_len * FAN_OUT < keys.len() {
        child_len *= FAN_OUT;
    }
    if child_len > LEAF_LEN {
        context.check()?;
    }
    let values = &points[select_split_feature(points, width, keys)..];
    for key in &mut *keys {
        let index = *key as u32;
        let bits = values[index as usize * width].to_bits();
        let ordered_bits = bits ^ ((bits.cast_signed() >> 31).cast_unsigned() | 1 << 31);
        *key = u64::from(ordered_bits) << 32 | u64::from(index);
    }
    let middle = keys.len().div_ceil(child_len) / 2 * child_len;
    keys.select_nth_unstable(middle);
    let (low_keys, high_keys) = keys.split_at_mut(middle);
    order_points(points, width, low_keys, context)?;
    order_points(points, width, high_keys, context)
}

/// The feature with the largest variance in a sample of the points of `keys`.
fn select_split_feature(points: &[f32], width: usize, keys: &[u64]) -> usize {
    let get_point = |key: u64| &points[key as u32 as usize * width..][..width];
    let sample_len = VARIANCE_SAMPLE_LEN.max(keys.len() / 32);
    let mut sums = [0.0; MAX_WIDTH];
    let mut squares = [0.0; MAX_WIDTH];
    let first_point = get_point(keys[0]);
    vectorised!(_simd => for sample in 0..sample_len {
        let values = get_point(keys[sample * keys.len() / sample_len]).iter().zip(first_point);
        for ((sum, square), (value, first_value)) in sums.iter_mut().zip(&mut squares).zip(values) {
            let offset = value - first_value;
            *sum += offset;
            *square += offset * offset;
        }
    });
    let compute_spread = |feature: usize| squares[feature] * sample_len as f32 - sums[feature] * sums[feature];
    (0..width).max_by(|&first, &second| compute_spread(first).total_cmp(&compute_spread(second))).unwrap_or(0)
}
