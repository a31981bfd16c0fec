//! Solves the dual problem of a binary SVM. With labels y = +1 or -1 and one coefficient b = y alpha per row:
//!
//! ```text
//! maximise   sum y_i b_i - 1/2 sum b_i b_j K_ij
//! subject to sum b_i = 0   and   0 <= y_i b_i <= C_i
//! ```
//!
//! A row's *residual* is the gradient y_i - sum_j b_j K_ij. The *gap* is the maximal KKT violation: the highest
//! residual among the coefficients that can increase, minus the lowest among those that can decrease. As in
//! LIBSVM, the solver stops when the gap over all rows is below the tolerance.
//!
//! The method is decomposition with shrinking, from Joachims, "Making large-scale SVM learning practical" (1999).
//! Each round runs SMO on a working set of a few hundred rows, whose kernel matrix fits in the CPU cache, and then
//! updates all residuals in one pass. When many coefficients are at a bound and in no violating pair, the solver
//! recurses on the others, and afterwards reconstructs the residuals of the rows that it left out.

use super::active_set::{ActiveSet, ResidualBounds};
use super::binary_svm::{BinarySvm, WeightedRows};
use super::kernel::Kernel;
use super::kernel_matrix::matrix::{KernelMatrix, TargetRows};
use super::kernel_matrix::working_set_matrix::WorkingSetKernel;
use super::smo::Subproblem;
use crate::learn::context::FitResult;
use crate::numeric::block::{BLOCK_LEN, Block};
use crate::numeric::float::Float;

/// An active set of at most this many rows is optimised as a single working set.
const MAX_UNDECOMPOSED_LEN: usize = 256;

/// A round ends when the gap of its working set falls to this fraction of the gap at its start.
const ROUND_GAP_FRACTION: f64 = 0.1;

/// [`ROUND_GAP_FRACTION`] for an active set of at most [`MAX_UNDECOMPOSED_LEN`] rows.
const UNDECOMPOSED_GAP_FRACTION: f64 = 0.02;

/// The largest number of SMO steps in a round, per row of its working set.
const MAX_STEPS_PER_ROW: u64 = 4;

/// [`MAX_STEPS_PER_ROW`] for a working set that is the whole active set.
const MAX_UNDECOMPOSED_STEPS_PER_ROW: u64 = 100;

/// The active set shrinks when less than this fraction of its rows can be in a violating pair.
const SHRINKING_FRACTION: f64 = 0.6;

/// Rows that shrinking removed are checked again when the gap falls to this fraction of its value at their removal.
const UNSHRINKING_GAP_FRACTION: f64 = 0.03;

/// The solver continues to this fraction of the tolerance. Two solutions within the tolerance can differ by twice
/// the error of either, so the cheap last steps keep the result closer to LIBSVM's.
const TOLERANCE_FRACTION: f64 = 0.5;

/// [`TOLERANCE_FRACTION`] for the linear kernel. Its matrix has low rank, so the objective is nearly flat in some
/// directions, and the same gap leaves the decision scores further from the optimum.
const LINEAR_TOLERANCE_FRACTION: f64 = 0.1;

/// The result of [`solve_dual`].
pub(crate) struct DualSolution {
    pub svm: BinarySvm,
    /// Whether the gap fell below the tolerance within the step limit.
    pub converged: bool,
}

/// Solves the dual problem of the rows at the ascending `positions`. `signed_costs` holds y C for each.
pub(crate) fn solve_dual<T: Float>(
    matrix: &KernelMatrix<T>,
    positions: Vec<u32>,
    signed_costs: Vec<f64>,
    tolerance: f64,
) -> FitResult<DualSolution> {
    let mut active = ActiveSet::new(positions, signed_costs);
    // LIBSVM's iteration limit.
    let remaining_steps = (100 * active.len() as u64).max(10_000_000);
    let mut solver = Solver { matrix, working_set_kernel: WorkingSetKernel::new(matrix), remaining_steps };
    let fraction = if matches!(matrix.kernel, Kernel::Linear) { LINEAR_TOLERANCE_FRACTION } else { TOLERANCE_FRACTION };
    let converged = solver.reduce_gap(&mut active, fraction * tolerance)? < tolerance;
    active.snap_to_bounds();
    let support = WeightedRows::interleave_signs(&active.positions, &active.coefficients);
    Ok(DualSolution { svm: BinarySvm { support, bias: active.compute_bias() }, converged })
}

struct Solver<'a, T> {
    matrix: &'a KernelMatrix<'a, T>,
    working_set_kernel: WorkingSetKernel<'a, T>,
    remaining_steps: u64,
}

impl<T: Float> Solver<'_, T> {
    /// Optimises until the gap of `active` is below `target_gap` or no steps remain. Returns the final gap.
    fn reduce_gap(&mut self, active: &mut ActiveSet, target_gap: f64) -> FitResult<f64> {
        let positions = active.positions.clone();
        let targets = self.matrix.create_reusable_targets(&positions);
        let mut working_set = active.list_free_indices();
        loop {
            self.matrix.context.check()?;
            let bounds = active.find_residual_bounds();
            let gap = bounds.max_increasable - bounds.min_decreasable;
            if gap < target_gap || self.remaining_steps == 0 {
                return Ok(gap);
            }
            let is_decomposed = active.len() > MAX_UNDECOMPOSED_LEN;
            if is_decomposed {
                let scan = active.scan_violations(bounds);
                if (scan.candidate_count as f64) < SHRINKING_FRACTION * active.len() as f64 {
                    let unshrinking_gap =
                        if scan.candidate_count > MAX_UNDECOMPOSED_LEN { UNSHRINKING_GAP_FRACTION * gap } else { 0.0 };
                    self.reduce_gap_after_shrinking(active, bounds, target_gap.max(unshrinking_gap))?;
                    working_set = active.list_free_indices();
                    continue;
                }
                working_set = active.select_working_set(working_set, scan);
            } else {
                working_set = (0..active.len()).collect();
            }
            let gap_fraction = if is_decomposed { ROUND_GAP_FRACTION } else { UNDECOMPOSED_GAP_FRACTION };
            // The factor 0.9 allows for the lower precision of the subproblem's residuals.
            let round_target_gap = (0.9 * target_gap).max(gap * gap_fraction);
            if !self.optimise_working_set(active, &working_set, &targets, bounds, round_target_gap)? {
                self.remaining_steps = 0;
            }
        }
    }

    /// One round: runs SMO on `working_set` and updates all residuals. Returns whether any coefficient changed.
    fn optimise_working_set(
        &mut self,
        active: &mut ActiveSet,
        working_set: &[usize],
        targets: &TargetRows<T>,
        bounds: ResidualBounds,
        target_gap: f64,
    ) -> FitResult<bool> {
        let mut working_set = working_set.to_vec();
        working_set.sort_unstable();
        let centre = bounds.compute_centre();
        let variables = working_set.iter().map(|&index| active.get_variable(index)).collect();
        let residuals = working_set.iter().map(|&index| active.residuals[index] - centre);
        let mut subproblem = Subproblem::new(variables, residuals);
        self.working_set_kernel.set_positions(working_set.iter().map(|&index| active.positions[index]).collect());
        let is_whole_set = working_set.len() == active.len();
        let steps_per_row = if is_whole_set { MAX_UNDECOMPOSED_STEPS_PER_ROW } else { MAX_STEPS_PER_ROW };
        let max_steps = (working_set.len() as u64 * steps_per_row).min(self.remaining_steps);
        self.remaining_steps -= subproblem.run_smo(&mut self.working_set_kernel, target_gap, max_steps)?;

        let Subproblem { variables, mut updated_indices, .. } = subproblem;
        updated_indices.retain(|&index| variables[index].value != active.coefficients[working_set[index]]);
        let mut changes = Vec::with_capacity(updated_indices.len());
        for &index in &updated_indices {
            let coefficient = &mut active.coefficients[working_set[index]];
            changes.push(variables[index].value - *coefficient);
            *coefficient = variables[index].value;
        }
        let sums = if is_whole_set {
            self.working_set_kernel.compute_weighted_sums(&updated_indices, &changes)
        } else {
            let positions = updated_indices.iter().map(|&index| active.positions[working_set[index]]).collect();
            self.matrix.compute_weighted_sums(&WeightedRows { positions, weights: changes }, targets)?
        };
        for (residuals, sums) in active.residuals.chunks_mut(BLOCK_LEN).zip(&sums) {
            for (residual, sum) in residuals.iter_mut().zip(&sums.0) {
                *residual -= sum;
            }
        }
        Ok(!updated_indices.is_empty())
    }

    /// Optimises only the rows that can be in a violating pair, and then reconstructs the residuals of the others.
    fn reduce_gap_after_shrinking(
        &mut self,
        active: &mut ActiveSet,
        bounds: ResidualBounds,
        target_gap: f64,
    ) -> FitResult<()> {
        let (kept_indices, removed_indices) = active.partition_candidates(bounds);
        let mut shrunk = active.select_rows(&kept_indices);
        self.reduce_gap(&mut shrunk, target_gap)?;
        let mut changes = Vec::with_capacity(kept_indices.len());
        for (shrunk_index, &index) in kept_indices.iter().enumerate() {
            changes.push(shrunk.coefficients[shrunk_index] - active.coefficients[index]);
            active.coefficients[index] = shrunk.coefficients[shrunk_index];
            active.residuals[index] = shrunk.residuals[shrunk_index];
        }
        let sources = WeightedRows::interleave_signs(&shrunk.positions, &changes);
        let removed_positions: Vec<u32> = removed_indices.iter().map(|&index| active.positions[index]).collect();
        let sums = self.matrix.compute_weighted_sums(&sources, &TargetRows::new(&removed_positions))?;
        for (&index, sum) in removed_indices.iter().zip(Block::as_elements(&sums)) {
            active.residuals[index] -= sum;
        }
        Ok(())
    }
}
