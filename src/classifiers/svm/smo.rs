//! Sequential minimal optimisation (SMO) within one working set, with the second-order pair selection of
//! Fan, Chen and Lin, "Working set selection using second order information" (JMLR 6, 2005).
//!
//! Each scan computes an argmax as one SIMD maximum over scores whose low bits are replaced by the variable's
//! index. These tagged scores are distinct, so the result does not depend on the SIMD width.

use super::kernel_matrix::working_set_matrix::WorkingSetKernel;
use crate::learn::context::FitResult;
use crate::numeric::block::{BLOCK_LEN, Block, get_element, get_element_mut};
use crate::numeric::float::{Float, FusedMulAdd, Vector, splat};
use crate::numeric::simd::vectorised;
use fearless_simd::prelude::*;

/// The largest number of variables in a working set. It is a power of two, since indices are stored as bit fields.
pub(crate) const MAX_WORKING_SET_LEN: usize = 1024;

/// Replaces a curvature that is not positive, as `TAU` does in LIBSVM.
const MIN_CURVATURE: f64 = 1e-12;

/// A dual coefficient with its box constraint.
#[derive(Clone, Copy)]
pub(crate) struct Variable {
    pub value: f64,
    pub lower_bound: f64,
    pub upper_bound: f64,
}

impl Variable {
    /// A variable that is constrained to lie between 0 and `signed_cost`.
    #[inline]
    pub(crate) fn new(value: f64, signed_cost: f64) -> Self {
        Self { value, lower_bound: signed_cost.min(0.0), upper_bound: signed_cost.max(0.0) }
    }

    /// Adds `step` to the value, and snaps it to a bound that is within rounding error.
    #[inline(always)]
    fn add_step(&mut self, step: f64) {
        let value = self.value + step;
        let tolerance = 1e-14 * (self.value.abs() + step.abs());
        let value = if value >= self.upper_bound - tolerance { self.upper_bound } else { value };
        self.value = if value <= self.lower_bound + tolerance { self.lower_bound } else { value };
    }
}

/// The dual problem restricted to a working set.
pub(crate) struct Subproblem<T> {
    pub variables: Vec<Variable>,
    /// The indices of the updated variables in the order of their first step, in which signs mostly alternate.
    pub updated_indices: Vec<usize>,
    is_updated: Vec<bool>,
    residuals: Vec<Block<T>>,
    /// 0 for a variable that can increase, and otherwise a penalty that excludes it from a scan.
    increase_penalties: Vec<Block<T>>,
    /// The same for variables that can decrease.
    decrease_penalties: Vec<Block<T>>,
    /// Each variable's index, as a bit pattern.
    index_tags: Vec<Block<T>>,
}

/// The second variable of an SMO step.
struct Selection<T> {
    index: usize,
    /// The residual of the first variable minus the lowest residual among the variables that can decrease.
    gap: T,
}

impl<T: Float> Subproblem<T> {
    /// Only differences between `residuals` matter, so the caller should centre them to preserve precision.
    pub(crate) fn new(variables: Vec<Variable>, residuals: impl ExactSizeIterator<Item = f64>) -> Self {
        let collect_penalties = |is_at_bound: fn(&Variable) -> bool| {
            let penalties = variables.iter().map(|variable| Self::get_penalty(is_at_bound(variable)));
            Block::collect_padded(penalties, Self::get_penalty(true))
        };
        let padded_len = variables.len().next_multiple_of(BLOCK_LEN);
        Self {
            updated_indices: Vec::new(),
            is_updated: vec![false; variables.len()],
            residuals: Block::collect_padded(residuals.map(T::from_f64), T::default()),
            increase_penalties: collect_penalties(|variable| variable.value >= variable.upper_bound),
            decrease_penalties: collect_penalties(|variable| variable.value <= variable.lower_bound),
            index_tags: Block::collect_padded(
                (0..padded_len).map(|index| T::from_u64_bits(index as u64)),
                T::default(),
            ),
            variables,
        }
    }

    #[inline(always)]
    fn get_penalty(is_at_bound: bool) -> T {
        let penalty = if size_of::<T>() == 4 { 1e36 } else { 1e300 };
        T::from_f64(if is_at_bound { penalty } else { 0.0 })
    }

    /// Takes SMO steps until the gap is below `target_gap`, but at most `max_steps`. Returns the number of steps.
    pub(crate) fn run_smo(
        &mut self,
        kernel: &mut WorkingSetKernel<T>,
        target_gap: f64,
        max_steps: u64,
    ) -> FitResult<u64> {
        vectorised!(simd => self.run_smo_simd(simd, kernel, target_gap, max_steps))
    }

    /// Each step increases the variable at index `up` and decreases the one at `down` by the same amount.
    #[inline(always)]
    fn run_smo_simd<S: Simd>(
        &mut self,
        simd: S,
        kernel: &mut WorkingSetKernel<T>,
        target_gap: f64,
        max_steps: u64,
    ) -> FitResult<u64> {
        let diagonal = kernel.compute_diagonal();
        let mut up = self.update_residuals_and_select_first(simd, &diagonal, &diagonal, T::default());
        for step_count in 0..max_steps {
            if up >= self.variables.len() || get_element(&self.increase_penalties, up) != T::default() {
                return Ok(step_count);
            }
            kernel.ensure_row(up)?;
            let Selection { index: down, gap } = self.select_second(simd, up, kernel.get_row(up), &diagonal);
            if gap.into() < target_gap || down >= self.variables.len() {
                return Ok(step_count);
            }
            kernel.ensure_row(down)?;
            let up_row = kernel.get_row(up);
            let down_row = kernel.get_row(down);
            let slope = get_element(&self.residuals, up).into() - get_element(&self.residuals, down).into();
            let curvature = get_element(up_row, up).into() + get_element(down_row, down).into()
                - 2.0 * get_element(up_row, down).into();
            let max_increase = self.variables[up].upper_bound - self.variables[up].value;
            let max_decrease = self.variables[down].value - self.variables[down].lower_bound;
            let step = (slope / curvature.max(MIN_CURVATURE)).min(max_increase.min(max_decrease));
            if step <= 0.0 {
                return Ok(step_count);
            }
            self.update_variable(up, step);
            self.update_variable(down, -step);
            up = self.update_residuals_and_select_first(simd, up_row, down_row, T::from_f64(step));
        }
        Ok(max_steps)
    }

    #[inline(always)]
    fn update_variable(&mut self, index: usize, step: f64) {
        let variable = &mut self.variables[index];
        variable.add_step(step);
        *get_element_mut(&mut self.increase_penalties, index) =
            Self::get_penalty(variable.value >= variable.upper_bound);
        *get_element_mut(&mut self.decrease_penalties, index) =
            Self::get_penalty(variable.value <= variable.lower_bound);
        if !std::mem::replace(&mut self.is_updated[index], true) {
            self.updated_indices.push(index);
        }
    }

    /// Adds `step * (down_row - up_row)` to the residuals. Returns the index of the highest residual among the
    /// variables that can increase.
    #[inline(always)]
    fn update_residuals_and_select_first<S: Simd>(
        &mut self,
        simd: S,
        up_row: &[Block<T>],
        down_row: &[Block<T>],
        step: T,
    ) -> usize {
        let step = splat(simd, step);
        let mut max_scores = [splat(simd, -Self::get_penalty(true)); 2];
        let blocks = up_row.iter().zip(down_row).zip(self.increase_penalties.iter().zip(&self.index_tags));
        for (residuals, ((up_block, down_block), (penalties, tags))) in self.residuals.iter_mut().zip(blocks) {
            for vector in 0..Block::<T>::count_vectors(simd) {
                let difference = down_block.load_vector(simd, vector) - up_block.load_vector(simd, vector);
                let residual = difference.fused_mul_add(step, residuals.load_vector(simd, vector));
                residuals.store_vector::<S>(vector, residual);
                let score = residual - penalties.load_vector(simd, vector);
                let score = tag_with_index::<T, S>(simd, score, tags.load_vector(simd, vector));
                max_scores[vector % 2] = max_scores[vector % 2].max(score);
            }
        }
        max_scores[0].max(max_scores[1]).reduce_max().to_u64_bits() as usize % MAX_WORKING_SET_LEN
    }

    /// Selects the variable whose decrease, paired with an increase of the variable `up`, improves the objective most.
    #[inline(always)]
    fn select_second<S: Simd>(&self, simd: S, up: usize, up_row: &[Block<T>], diagonal: &[Block<T>]) -> Selection<T> {
        let up_residual = splat(simd, get_element(&self.residuals, up));
        let up_diagonal = splat(simd, get_element(diagonal, up));
        let zero = splat(simd, T::default());
        let minus_two = splat(simd, T::from_f64(-2.0));
        let min_curvature = splat(simd, T::from_f64(MIN_CURVATURE));
        let mut max_gain = zero;
        let mut gap = zero;
        let blocks = up_row.iter().zip(diagonal).zip(self.decrease_penalties.iter().zip(&self.index_tags));
        for (residuals, ((up_block, diagonal), (penalties, tags))) in self.residuals.iter().zip(blocks) {
            for vector in 0..Block::<T>::count_vectors(simd) {
                let slope =
                    (up_residual - residuals.load_vector(simd, vector) - penalties.load_vector(simd, vector)).max(zero);
                let diagonal_sum = up_diagonal + diagonal.load_vector(simd, vector);
                let curvature = up_block.load_vector(simd, vector).fused_mul_add(minus_two, diagonal_sum);
                let gain = slope * slope / curvature.max(min_curvature);
                max_gain = max_gain.max(tag_with_index::<T, S>(simd, gain, tags.load_vector(simd, vector)));
                gap = gap.max(slope);
            }
        }
        Selection { index: max_gain.reduce_max().to_u64_bits() as usize % MAX_WORKING_SET_LEN, gap: gap.reduce_max() }
    }
}

/// Replaces the low bits of `scores` by `index_tags`.
#[inline(always)]
fn tag_with_index<T: Float, S: Simd>(simd: S, scores: Vector<T, S>, index_tags: Vector<T, S>) -> Vector<T, S> {
    let score_mask = splat(simd, T::from_u64_bits(!(MAX_WORKING_SET_LEN as u64 - 1)));
    Vector::<T, S>::from_bits(scores.to_bits() & score_mask.to_bits() | index_tags.to_bits())
}
