//! Dual coordinate descent with shrinking: Hsieh, Chang, Lin, Keerthi and Sundararajan, "A dual
//! coordinate descent method for large-scale linear SVM" (ICML 2008).
//!
//! ```text
//! minimise 1/2 a'(Q + D)a - sum a_i   subject to 0 <= a_i <= U_i,   where Q_ij = y_i y_j (x_i . x_j + 1)
//! hinge: D = 0, U = C        squared hinge: D = 1 / 2C, U = infinity
//! ```
//!
//! The problems of several classes are solved together, one in each SIMD lane, so a row is read once for all of them.
//!
//! The constant feature adds 1 to every Q_ij, so each update shifts all gradients. On text, whose rows are nearly
//! orthogonal, that dominates. There the method of multipliers replaces the 1 by a smaller *coupling* g: the intercept
//! is g sum a_i y_i + (1 - g) b, where b is its value after the previous epoch. The solution is the same.

use super::coefficients::Coefficients;
use super::design_matrix::SparseRow;
use super::params::Loss;
use super::problem::{Problem, Solution, TrainingRow};
use crate::learn::context::FitResult;
use crate::numeric::float::Float;
use crate::numeric::linalg::dot_product;
use crate::numeric::simd::{CACHE_LINE_BYTES, prefetch, vectorised};
use crate::random::Stream;
use std::hint::select_unpredictable;

/// The largest number of classes that are solved together: their weights for one feature fill a cache line.
pub(crate) const MAX_LANES: usize = 8;

/// Over-relaxation: each step is this multiple of the exact coordinate step. Any factor below 2 converges to the same
/// solution. One above 1 compensates for the bias, whose term in the curvature later updates cancel.
const RELAXATION_FACTOR: f64 = 1.4;

/// The factor with a coupling below 1, which needs less compensation.
const DECOUPLED_RELAXATION_FACTOR: f64 = 1.3;

/// The coupling is this multiple of the mean product of two rows, plus [`COUPLING_COST`] over the sum of the costs.
/// A smaller one would make the intercept converge more slowly than the weights.
const COUPLING_FACTOR: f64 = 3.0;
const COUPLING_COST: f64 = 20.0;

/// The active set is reset to all rows after as many updates as this number of full epochs has.
const EPOCHS_BETWEEN_UNSHRINKING: usize = 4;

/// Shrinking: a variable at a bound leaves the active set if its gradient exceeds this fraction of the previous
/// epoch's largest projected gradient.
const SHRINKING_THRESHOLD: f64 = 0.2;

/// Solves the problems of up to [`MAX_LANES`] `classes` within `max_updates` coordinate updates. `stream` seeds the
/// order of the rows. Either all of the solutions are marked as converged, or none.
pub(crate) fn solve_dual(
    problem: &Problem,
    classes: &[usize],
    loss: Loss,
    max_updates: usize,
    stream: Stream,
) -> FitResult<Vec<Solution>> {
    let origin = problem.origin();
    let squared_norms = problem.matrix.squared_norms.iter();
    let max_squared_norm = squared_norms.fold(dot_product(origin, origin), |maximum, norm| norm.max(maximum));
    // For rows with small norms, such as normalised text, `f32` weights suffice and halve the memory traffic.
    let allows_f32 = max_squared_norm <= 100.0 && problem.tolerance >= 1e-4;
    match classes.len() {
        1 => DualSolver::<f64, 1>::new(problem, classes, loss).run_epochs(max_updates, stream),
        2..=4 if allows_f32 => DualSolver::<f32, 4>::new(problem, classes, loss).run_epochs(max_updates, stream),
        _ if allows_f32 => DualSolver::<f32, MAX_LANES>::new(problem, classes, loss).run_epochs(max_updates, stream),
        2..=4 => DualSolver::<f64, 4>::new(problem, classes, loss).run_epochs(max_updates, stream),
        _ => DualSolver::<f64, MAX_LANES>::new(problem, classes, loss).run_epochs(max_updates, stream),
    }
}

/// The coupling, which is at most 1.
fn select_coupling(problem: &Problem, loss: Loss) -> f64 {
    if !problem.has_terms || loss == Loss::Hinge {
        return 1.0;
    }
    let mean_product: f64 = problem.matrix.encoder.features().iter().map(|feature| feature.mean * feature.mean).sum();
    let total_cost: f64 = problem.rows.iter().map(|row| row.cost).sum();
    (COUPLING_FACTOR * mean_product + COUPLING_COST / total_cost).min(1.0)
}

/// The state of `N` problems. The primal weights of each are `weights + bias * origin`, so that an update touches
/// only the features of the row's sparse offsets.
struct DualSolver<'a, T, const N: usize> {
    problem: &'a Problem<'a>,
    classes: &'a [usize],
    rows: Vec<DualRow<'a, N>>,
    /// The same for every row, so that the loop over them is predictable.
    prefetched_line_count: usize,
    /// `N` per feature, starting at the first cache line boundary.
    weights: Vec<T>,
    bias: [f64; N],
    /// weights . origin
    weights_dot_origin: [f64; N],
    /// origin . origin + `coupling`: the squared norm of the origin with the constant feature.
    origin_squared_norm: f64,
    coupling: f64,
    /// The part (1 - g) b of the intercept, which is constant within an epoch.
    fixed_intercept: [f64; N],
}

/// All that the update of one row reads, so that it takes few cache lines.
#[derive(Clone, Copy)]
struct DualRow<'a, const N: usize> {
    offsets: SparseRow<'a>,
    class: u64,
    /// offsets . origin
    origin_product: f64,
    /// Q_ii
    squared_norm: f64,
    /// D_ii and U_i, before the weight of the positive class.
    ridge: f64,
    upper_bound: f64,
    alphas: [f64; N],
}

/// The range of the projected gradients of one epoch, in each lane.
#[derive(Clone, Copy)]
struct GradientRange<const N: usize> {
    min: [f64; N],
    max: [f64; N],
}

impl<'a, T: Float, const N: usize> DualSolver<'a, T, N> {
    fn new(problem: &'a Problem, classes: &'a [usize], loss: Loss) -> Self {
        let origin = problem.origin();
        let coupling = select_coupling(problem, loss);
        let origin_squared_norm = dot_product(origin, origin) + coupling;
        let create_row = |&row: &TrainingRow| {
            let TrainingRow { index, class, cost } = row;
            let origin_product = problem.matrix.origin_products[index as usize];
            DualRow {
                offsets: problem.get_offsets(row),
                class: class.into(),
                origin_product,
                squared_norm: problem.matrix.squared_norms[index as usize] + 2.0 * origin_product + origin_squared_norm,
                ridge: if loss == Loss::Hinge { 0.0 } else { 0.5 / cost },
                upper_bound: if loss == Loss::Hinge { cost } else { f64::INFINITY },
                alphas: [0.0; N],
            }
        };
        Self {
            problem,
            classes,
            rows: problem.rows.iter().map(create_row).collect(),
            prefetched_line_count: problem.matrix.count_prefetched_lines(),
            weights: vec![T::default(); N * origin.len() + CACHE_LINE_BYTES],
            bias: [0.0; N],
            weights_dot_origin: [0.0; N],
            origin_squared_norm,
            coupling,
            fixed_intercept: [0.0; N],
        }
    }

    /// Runs until an epoch over all rows meets the tolerance in every lane, or `max_updates` is reached.
    fn run_epochs(mut self, max_updates: usize, stream: Stream) -> FitResult<Vec<Solution>> {
        let row_count = self.problem.rows.len();
        let mut rng = stream.to_rng();
        let mut active: Vec<u32> = (0..row_count as u32).collect();
        let mut range = GradientRange { min: [f64::NEG_INFINITY; N], max: [f64::INFINITY; N] };
        let mut is_unconverged = [true; N];
        let mut converged = false;
        let mut update_count = 0;
        let mut next_unshrinking = EPOCHS_BETWEEN_UNSHRINKING * row_count;
        while !converged && update_count < max_updates {
            self.problem.context.check()?;
            let is_full_epoch = active.len() == row_count;
            update_count += active.len().max(1);
            rng.shuffle(&mut active);
            for (fixed, bias) in self.fixed_intercept.iter_mut().zip(self.bias) {
                *fixed = (1.0 - self.coupling) * (self.coupling * bias + *fixed);
            }
            range = vectorised!(_simd => self.run_epoch(&mut active, range, is_unconverged));
            is_unconverged = std::array::from_fn(|lane| range.max[lane] - range.min[lane] > self.problem.tolerance);
            let meets_tolerance = is_unconverged == [false; N];
            converged = meets_tolerance && is_full_epoch;
            if !is_full_epoch && (meets_tolerance || update_count > next_unshrinking) {
                active = (0..row_count as u32).collect();
                is_unconverged = [true; N];
                next_unshrinking = update_count + EPOCHS_BETWEEN_UNSHRINKING * row_count;
            }
        }
        let origin = self.problem.origin();
        let weights = as_aligned_chunks::<T, N>(&mut self.weights);
        let create_solution = |lane: usize| {
            let weights =
                weights.iter().zip(origin).map(|(lanes, origin)| lanes[lane].into() + self.bias[lane] * origin);
            let margin_at_origin =
                self.weights_dot_origin[lane] + self.bias[lane] * self.origin_squared_norm + self.fixed_intercept[lane];
            Solution { coefficients: Coefficients(weights.chain([margin_at_origin]).collect()), converged }
        };
        Ok((0..self.classes.len()).map(create_solution).collect())
    }

    /// Updates each of the `active` rows once, and removes those that meet the shrinking condition in every lane that
    /// `is_unconverged`. `previous` is the result of the previous epoch.
    #[inline(always)]
    fn run_epoch(
        &mut self,
        active: &mut Vec<u32>,
        previous: GradientRange<N>,
        is_unconverged: [bool; N],
    ) -> GradientRange<N> {
        let problem = self.problem;
        // Unused lanes repeat the first class.
        let classes: [usize; N] = std::array::from_fn(|lane| *self.classes.get(lane).unwrap_or(&self.classes[0]));
        let positive_weights = classes.map(|class| problem.positive_weights[class]);
        let inverse_positive_weights = positive_weights.map(|weight| 1.0 / weight);
        let classes = classes.map(|class| class as u64);
        let lower_thresholds = previous.min.map(|gradient| SHRINKING_THRESHOLD * gradient);
        let upper_thresholds = previous.max.map(|gradient| SHRINKING_THRESHOLD * gradient);
        let mut range = GradientRange { min: [0.0; N], max: [0.0; N] };
        let relaxation = if self.coupling < 1.0 { DECOUPLED_RELAXATION_FACTOR } else { RELAXATION_FACTOR };
        let fixed_intercept = self.fixed_intercept;
        let mut bias = self.bias;
        let mut weights_dot_origin = self.weights_dot_origin;
        let mut kept_count = 0;
        let weights = as_aligned_chunks::<T, N>(&mut self.weights);
        let rows = &mut self.rows[..];
        let origin_squared_norm = self.origin_squared_norm;
        let indices = &mut active[..];
        for position in 0..indices.len() {
            if let Some(&[two_ahead, _, _, five_ahead]) = indices[position..].get(2..6) {
                // A prefetch pipeline: the addresses of a row's entries come from what the first stage loaded.
                let next_row = rows.as_ptr().wrapping_add(five_ahead as usize);
                for offset in (0..size_of::<DualRow<N>>() + CACHE_LINE_BYTES / 2).step_by(CACHE_LINE_BYTES) {
                    prefetch(next_row.wrapping_byte_add(offset));
                }
                rows[two_ahead as usize].offsets.prefetch_entries(self.prefetched_line_count);
            }
            let index = indices[position];
            let row = &mut rows[index as usize];
            let DualRow { offsets, class, origin_product, squared_norm, ridge, upper_bound, mut alphas } = *row;
            let products = offsets.dot_interleaved(weights);
            let mut steps = [0.0; N];
            let mut has_changed = false;
            let mut stays_active = false;
            for lane in 0..N {
                let is_positive = class == classes[lane];
                let label = select::<N>(is_positive, 1.0, -1.0);
                let alpha = alphas[lane];
                let ridge = ridge * select::<N>(is_positive, inverse_positive_weights[lane], 1.0);
                let upper_bound = upper_bound * select::<N>(is_positive, positive_weights[lane], 1.0);
                let margin = products[lane].into()
                    + weights_dot_origin[lane]
                    + bias[lane] * (origin_product + origin_squared_norm)
                    + fixed_intercept[lane];
                let gradient = label * margin - 1.0 + ridge * alpha;
                let is_at_zero = alpha == 0.0;
                let is_at_upper = alpha == upper_bound;
                let can_shrink = is_at_zero & (gradient > upper_thresholds[lane])
                    | is_at_upper & (gradient < lower_thresholds[lane]);
                stays_active |= is_unconverged[lane] & !can_shrink;
                // The range includes 0, so a gradient that points beyond a bound may count as 0.
                let low = select::<N>(is_at_upper, 0.0, gradient);
                let high = select::<N>(is_at_zero, 0.0, gradient);
                range.min[lane] = if low < range.min[lane] { low } else { range.min[lane] };
                range.max[lane] = if high > range.max[lane] { high } else { range.max[lane] };
                let new_alpha = alpha - gradient * (relaxation / (squared_norm + ridge));
                let new_alpha = if new_alpha > 0.0 { new_alpha } else { 0.0 };
                alphas[lane] = if new_alpha < upper_bound { new_alpha } else { upper_bound };
                steps[lane] = label * (alphas[lane] - alpha);
                has_changed |= steps[lane] != 0.0;
                bias[lane] += steps[lane];
                weights_dot_origin[lane] += steps[lane] * origin_product;
            }
            if has_changed {
                row.alphas = alphas;
                offsets.add_scaled_to_interleaved(steps.map(T::from_f64), weights);
            }
            indices[kept_count] = index;
            kept_count += usize::from(stays_active);
        }
        active.truncate(kept_count);
        self.bias = bias;
        self.weights_dot_origin = weights_dot_origin;
        range
    }
}

/// `weights` from its first cache line boundary on, in chunks of `N`, so that no chunk spans two cache lines.
#[inline(always)]
fn as_aligned_chunks<T, const N: usize>(weights: &mut [T]) -> &mut [[T; N]] {
    let start = weights.as_ptr().addr().wrapping_neg() % CACHE_LINE_BYTES / size_of::<T>();
    weights[start..].as_chunks_mut().0
}

/// A conditional without a branch. Several lanes get that from vectorisation; a single one needs an integer select.
#[inline(always)]
fn select<const N: usize>(condition: bool, if_true: f64, if_false: f64) -> f64 {
    match N {
        1 => f64::from_bits(select_unpredictable(condition, if_true.to_bits(), if_false.to_bits())),
        _ if condition => if_true,
        _ => if_false,
    }
}
