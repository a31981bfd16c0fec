//! The points that may be among the nearest to one query, given approximate distances with a known error bound.

use crate::numeric::float::Float;
use fearless_simd::{f32x8, f32x16, prelude::*, u32x8};

const LANES: usize = 8;

/// The maximum number of points that are offered between two calls of [`Shortlist::prune_if_full`].
const MAX_OFFERED_POINTS: usize = 32;

/// A feature value may have been clamped only if a squared norm or distance reaches this.
const MAX_UNCLAMPED_SQUARE: f32 = (f32::MAX_FACTOR * f32::MAX_FACTOR / 16.0) as f32;

/// Exceeds the error that underflow causes in any squared distance.
const UNDERFLOW_ERROR: f32 = 1e-30;

/// The maximum number of steps of the bisection in [`Shortlist::prune`].
const MAX_BISECTION_STEPS: usize = 16;

/// An approximate squared distance differs from the exact one, d, by at most `relative` d + `per_norm` |query|^2.
#[derive(Clone, Copy)]
pub(super) struct ErrorBound {
    pub relative: f32,
    pub per_norm: f32,
}

/// The candidates for the `k` nearest points and for those that tie with the last of them.
pub(super) struct Shortlist {
    k: usize,
    /// The approximate squared distance of each candidate, followed by unused capacity.
    distances: Vec<f32>,
    /// The filter's index of each candidate.
    points: Vec<u32>,
    len: usize,
    /// The length at which it is pruned next.
    pruning_len: usize,
    /// The length beyond which it overflows.
    max_len: usize,
    /// A point with a larger approximate squared distance is no candidate. It is below infinity, which pads filters.
    cutoff: f32,
    /// If `k` points have approximate squared distances of at most t, then `slope` t + `intercept` is a valid cutoff.
    slope: f32,
    intercept: f32,
}

impl Shortlist {
    /// A shortlist for the `k` nearest of `point_count` points. Call [`Self::reset`] before each query.
    pub(super) fn new(k: usize, point_count: usize) -> Self {
        Self {
            k,
            distances: Vec::new(),
            points: Vec::new(),
            len: 0,
            pruning_len: 0,
            max_len: Self::compute_max_len(k, point_count),
            cutoff: f32::MAX,
            slope: 1.0,
            intercept: 0.0,
        }
    }

    fn compute_max_len(k: usize, point_count: usize) -> usize {
        (point_count / 16).max(2 * k + 512)
    }

    /// An upper bound on the bytes of a shortlist.
    pub(super) fn estimate_memory(k: usize, point_count: usize) -> usize {
        8 * (2 * Self::compute_max_len(k, point_count).min(point_count) + 2 * MAX_OFFERED_POINTS)
    }

    /// Starts a query with this `squared_norm`.
    #[inline]
    pub(super) fn reset(&mut self, error: ErrorBound, squared_norm: f32) {
        let is_bounded = squared_norm < MAX_UNCLAMPED_SQUARE && error.relative < 0.25;
        let absolute_error = if is_bounded { error.per_norm * squared_norm + UNDERFLOW_ERROR } else { f32::INFINITY };
        self.slope = (1.0 + error.relative) / (1.0 - error.relative.min(0.25));
        self.intercept = (1.0 + self.slope) * absolute_error;
        self.cutoff = f32::MAX;
        self.len = 0;
        self.schedule_pruning();
    }

    #[inline]
    fn schedule_pruning(&mut self) {
        self.pruning_len = 2 * self.len.max(self.k);
        let capacity = self.pruning_len + MAX_OFFERED_POINTS + LANES;
        if self.distances.len() < capacity {
            self.distances.resize(capacity, 0.0);
            self.points.resize(capacity, 0);
        }
    }

    #[inline(always)]
    pub(super) fn cutoff(&self) -> f32 {
        self.cutoff
    }

    /// Offers the consecutive points from `first_point`, which have these approximate squared `distances`.
    #[inline(always)]
    pub(super) fn offer_points<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        distances: [f32x16<S>; N],
        first_point: u32,
    ) {
        let mut minimum = distances[0];
        for &vector in &distances[1..] {
            minimum = minimum.min(vector);
        }
        if minimum.simd_le(self.cutoff).any_true() {
            self.add_points(simd, distances, first_point);
        }
    }

    /// [`Self::offer_points`] for points of which some are known to be candidates.
    #[inline(always)]
    pub(super) fn add_points<S: Simd, const N: usize>(&mut self, simd: S, distances: [f32x16<S>; N], first_point: u32) {
        const { assert!(N * 2 * LANES <= MAX_OFFERED_POINTS) };
        let mut points = u32x8::from_fn(simd, |lane| lane as u32) + first_point;
        for vector in distances {
            let (low, high) = vector.split();
            self.push_below_cutoff(low, points);
            self.push_below_cutoff(high, points + LANES as u32);
            points += 2 * LANES as u32;
        }
        self.prune_if_full(simd);
    }

    #[inline(always)]
    fn push_below_cutoff<S: Simd>(&mut self, distances: f32x8<S>, points: u32x8<S>) {
        let is_kept = distances.simd_le(self.cutoff);
        distances.compress(is_kept).store_slice(&mut self.distances[self.len..][..LANES]);
        points.compress(is_kept).store_slice(&mut self.points[self.len..][..LANES]);
        self.len += is_kept.to_bitmask().count_ones() as usize;
    }

    #[inline(always)]
    fn prune_if_full<S: Simd>(&mut self, simd: S) {
        if self.len >= self.pruning_len {
            self.prune_out_of_line(simd);
        }
    }

    #[inline(never)]
    fn prune_out_of_line<S: Simd>(&mut self, simd: S) {
        simd.vectorize(
            #[inline(always)]
            || self.prune(simd),
        );
    }

    /// Lowers the cutoff, and removes the candidates above it.
    #[inline(always)]
    fn prune<S: Simd>(&mut self, simd: S) {
        self.distances[self.len..][..LANES].fill(f32::INFINITY);
        let padded_len = self.len.next_multiple_of(LANES);
        let radius = self.bound_kth_distance(simd, padded_len);
        if radius < MAX_UNCLAMPED_SQUARE {
            self.cutoff = self.cutoff.min(self.slope * radius + self.intercept);
        }
        self.len = 0;
        for start in (0..padded_len).step_by(LANES) {
            let distances = f32x8::from_slice(simd, &self.distances[start..][..LANES]);
            self.push_below_cutoff(distances, u32x8::from_slice(simd, &self.points[start..][..LANES]));
        }
        if self.len > self.max_len {
            self.cutoff = f32::NEG_INFINITY;
            self.len = 0;
        }
        self.schedule_pruning();
    }

    /// A number that at least `k` distances do not exceed, and seldom many more. Bisection finds it without the
    /// unpredictable branches of a heap.
    #[inline(always)]
    fn bound_kth_distance<S: Simd>(&self, simd: S, padded_len: usize) -> f32 {
        let chunks = self.distances[..padded_len].as_chunks::<LANES>().0;
        let mut minimum = f32x8::splat(simd, f32::INFINITY);
        let mut maximum = f32x8::splat(simd, 0.0);
        for chunk in chunks {
            let distances = f32x8::from_slice(simd, chunk);
            minimum = minimum.min(distances);
            maximum = distances.simd_le(f32::MAX).select(maximum.max(distances), maximum);
        }
        let mut low = minimum.reduce_min();
        let mut high = maximum.reduce_max();
        let max_surplus = 1 + self.k / 8;
        for _ in 0..MAX_BISECTION_STEPS {
            let middle = 0.5 * (low + high);
            let mut count = 0;
            for chunk in chunks {
                count += f32x8::from_slice(simd, chunk).simd_le(middle).to_bitmask().count_ones() as usize;
            }
            high = std::hint::select_unpredictable(count >= self.k, middle, high);
            low = std::hint::select_unpredictable(count >= self.k, low, middle);
            if count.wrapping_sub(self.k) <= max_surplus {
                break;
            }
        }
        high
    }

    /// The candidates, once every point has been offered or excluded. `None` if so many points were within the error
    /// bound of each other that the list overflowed; then every point is a candidate.
    #[inline(always)]
    pub(super) fn finish<S: Simd>(&mut self, simd: S) -> Option<&[u32]> {
        if self.len > self.k + 1 {
            self.prune_out_of_line(simd);
        }
        (self.cutoff > f32::NEG_INFINITY).then(|| &self.points[..self.len])
    }
}
