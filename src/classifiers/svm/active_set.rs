//! The state of the rows that the decomposition solver is optimising, and the scans that select its working sets.

use super::smo::{MAX_WORKING_SET_LEN, Variable};
use crate::numeric::block::BLOCK_LEN;
use crate::numeric::simd::vectorised;

/// The largest number of free rows that stay in the working set for the next round.
const MAX_RETAINED_ROWS: usize = 640;

/// The rounding error that the equality constraint can leave in one coefficient, as a fraction of the
/// sum of all their absolute values.
const BOUND_TOLERANCE: f64 = 1e-12;

/// The rows of the dual problem that shrinking has not removed. All vectors have one element per row.
pub(crate) struct ActiveSet {
    /// Positions in the training matrix, ascending.
    pub positions: Vec<u32>,
    pub residuals: Vec<f64>,
    pub coefficients: Vec<f64>,
    /// y C: the bound of each coefficient other than 0.
    signed_costs: Vec<f64>,
}

/// The extreme residuals of one or more rows. Their difference is the gap.
#[derive(Clone, Copy)]
pub(crate) struct ResidualBounds {
    /// The highest residual among the coefficients that can increase, or minus infinity.
    pub max_increasable: f64,
    /// The lowest residual among the coefficients that can decrease, or infinity.
    pub min_decreasable: f64,
}

impl ResidualBounds {
    #[inline(always)]
    fn from_row(residual: f64, coefficient: f64, signed_cost: f64) -> Self {
        let lower_bound = if signed_cost > 0.0 { 0.0 } else { signed_cost };
        let upper_bound = if signed_cost > 0.0 { signed_cost } else { 0.0 };
        Self {
            max_increasable: if coefficient < upper_bound { residual } else { f64::NEG_INFINITY },
            min_decreasable: if coefficient > lower_bound { residual } else { f64::INFINITY },
        }
    }

    /// Whether a row with these bounds can form a violating pair in a set with the bounds `overall`.
    #[inline(always)]
    fn can_violate(self, overall: Self) -> bool {
        (self.max_increasable >= overall.min_decreasable) | (self.min_decreasable <= overall.max_increasable)
    }

    /// The mean of the two bounds.
    pub(crate) fn compute_centre(self) -> f64 {
        (self.max_increasable + self.min_decreasable) / 2.0
    }
}

/// The result of [`ActiveSet::scan_violations`].
pub(crate) struct ViolationScan {
    /// The number of rows that can be in a violating pair.
    pub candidate_count: usize,
    /// For each bucket of rows, the largest violation among the coefficients that can increase, with the row's
    /// index in the low 32 bits.
    increase_violations: Vec<f64>,
    /// The same for the coefficients that can decrease.
    decrease_violations: Vec<f64>,
}

/// `f64::max` without its NaN handling, so that it compiles to one instruction.
#[inline(always)]
fn select_max(first: f64, second: f64) -> f64 {
    if first > second { first } else { second }
}

impl ActiveSet {
    /// The initial state, in which every coefficient is 0.
    pub(crate) fn new(positions: Vec<u32>, signed_costs: Vec<f64>) -> Self {
        let residuals = signed_costs.iter().map(|cost| cost.signum()).collect();
        Self { positions, residuals, coefficients: vec![0.0; signed_costs.len()], signed_costs }
    }

    /// The number of rows.
    pub(crate) fn len(&self) -> usize {
        self.positions.len()
    }

    /// A copy of the rows at the ascending `indices`.
    pub(crate) fn select_rows(&self, indices: &[usize]) -> Self {
        let gather = |values: &[f64]| indices.iter().map(|&index| values[index]).collect();
        Self {
            positions: indices.iter().map(|&index| self.positions[index]).collect(),
            residuals: gather(&self.residuals),
            coefficients: gather(&self.coefficients),
            signed_costs: gather(&self.signed_costs),
        }
    }

    /// The coefficient of the `index`th row with its bounds.
    pub(crate) fn get_variable(&self, index: usize) -> Variable {
        Variable::new(self.coefficients[index], self.signed_costs[index])
    }

    /// The indices of the coefficients that are at neither bound.
    pub(crate) fn list_free_indices(&self) -> Vec<usize> {
        self.partition_indices(|index| self.is_free(index)).0
    }

    /// The indices of the rows that can be in a violating pair, and those of the others.
    pub(crate) fn partition_candidates(&self, bounds: ResidualBounds) -> (Vec<usize>, Vec<usize>) {
        self.partition_indices(|index| {
            ResidualBounds::from_row(self.residuals[index], self.coefficients[index], self.signed_costs[index])
                .can_violate(bounds)
        })
    }

    /// A branchless [`Iterator::partition`] of the row indices.
    fn partition_indices(&self, predicate: impl Fn(usize) -> bool) -> (Vec<usize>, Vec<usize>) {
        let mut matching = vec![0; self.len()];
        let mut others = vec![0; self.len()];
        let mut match_count = 0;
        for index in 0..self.len() {
            matching[match_count] = index;
            others[index - match_count] = index;
            match_count += usize::from(predicate(index));
        }
        matching.truncate(match_count);
        others.truncate(self.len() - match_count);
        (matching, others)
    }

    fn is_free(&self, index: usize) -> bool {
        (self.coefficients[index] != 0.0) & (self.coefficients[index] != self.signed_costs[index])
    }

    /// The residual bounds of each row, in chunks of `chunk_len` rows.
    #[inline(always)]
    fn iter_bound_chunks(&self, chunk_len: usize) -> impl Iterator<Item = impl Iterator<Item = ResidualBounds>> {
        let chunks = self.residuals.chunks(chunk_len).zip(self.coefficients.chunks(chunk_len));
        chunks.zip(self.signed_costs.chunks(chunk_len)).map(|((residuals, coefficients), signed_costs)| {
            let rows = residuals.iter().zip(coefficients).zip(signed_costs);
            rows.map(|((&residual, &coefficient), &cost)| ResidualBounds::from_row(residual, coefficient, cost))
        })
    }

    /// The residual bounds over all rows.
    pub(crate) fn find_residual_bounds(&self) -> ResidualBounds {
        let mut maxima = [f64::NEG_INFINITY; BLOCK_LEN];
        let mut negated_minima = [f64::NEG_INFINITY; BLOCK_LEN];
        vectorised!(_simd => {
            for rows in self.iter_bound_chunks(BLOCK_LEN) {
                for ((maximum, negated_minimum), row) in maxima.iter_mut().zip(&mut negated_minima).zip(rows) {
                    *maximum = select_max(row.max_increasable, *maximum);
                    *negated_minimum = select_max(-row.min_decreasable, *negated_minimum);
                }
            }
        });
        let reduce_max = |values: [f64; BLOCK_LEN]| values.into_iter().fold(f64::NEG_INFINITY, select_max);
        ResidualBounds { max_increasable: reduce_max(maxima), min_decreasable: -reduce_max(negated_minima) }
    }

    /// The number of violating rows that enter the working set in a round. It grows with the active set, to
    /// amortise the scans.
    fn count_entering_rows(&self) -> usize {
        (self.len() / 32).clamp(160, MAX_WORKING_SET_LEN - MAX_RETAINED_ROWS)
    }

    /// An approximate top-k selection: row i belongs to bucket i mod `bucket_count`, and each bucket keeps its
    /// largest violation. This finds most of the largest violations in one vectorised pass, without a sort.
    pub(crate) fn scan_violations(&self, bounds: ResidualBounds) -> ViolationScan {
        let bucket_count = self.len().min(self.count_entering_rows().next_power_of_two() * 2);
        let mut candidate_count = 0;
        let mut increase_violations = vec![0.0; bucket_count];
        let mut decrease_violations = vec![0.0; bucket_count];
        vectorised!(_simd => {
            for (chunk, rows) in self.iter_bound_chunks(bucket_count).enumerate() {
                let first_index = (chunk * bucket_count) as u64;
                let buckets = increase_violations.iter_mut().zip(&mut decrease_violations);
                for (bucket, ((increase, decrease), row)) in buckets.zip(rows).enumerate() {
                    let tag_with_index = |violation: f64| {
                        let high_bits = select_max(violation, -1.0).to_bits() >> 32 << 32;
                        f64::from_bits(high_bits | (first_index + bucket as u64))
                    };
                    *increase = select_max(tag_with_index(row.max_increasable - bounds.min_decreasable), *increase);
                    *decrease = select_max(tag_with_index(bounds.max_increasable - row.min_decreasable), *decrease);
                    candidate_count += usize::from(row.can_violate(bounds));
                }
            }
        });
        ViolationScan { candidate_count, increase_violations, decrease_violations }
    }

    /// The next working set: the largest violations in each direction, followed by the rows of the `previous`
    /// working set that are still free.
    pub(crate) fn select_working_set(&self, mut previous: Vec<usize>, scan: ViolationScan) -> Vec<usize> {
        previous.retain(|&index| self.is_free(index));
        previous.truncate(MAX_RETAINED_ROWS);
        let max_len = ((previous.len() + self.count_entering_rows()) / BLOCK_LEN * BLOCK_LEN).min(MAX_WORKING_SET_LEN);
        let rows_per_direction = (max_len - previous.len()) / 2;
        let mut is_selected = vec![false; self.len()];
        let mut working_set = Vec::with_capacity(max_len);
        for violations in [scan.increase_violations, scan.decrease_violations] {
            // The complement of the bits sorts positive numbers in descending order.
            let mut keys: Vec<u64> =
                violations.into_iter().filter(|&key| key > 0.0).map(|key| !key.to_bits()).collect();
            if keys.len() > rows_per_direction {
                keys.select_nth_unstable(rows_per_direction);
                keys.truncate(rows_per_direction);
            }
            keys.sort_unstable();
            working_set.extend(keys.into_iter().map(|key| !key as u32 as usize));
        }
        working_set.extend(previous);
        working_set.retain(|&index| !std::mem::replace(&mut is_selected[index], true));
        working_set
    }

    /// Moves every coefficient to its nearer bound if all are within rounding error of one. The bias is then the
    /// centre of an interval, whereas a coefficient that is free only by rounding would fix it at one end.
    pub(crate) fn snap_to_bounds(&mut self) {
        let tolerance = BOUND_TOLERANCE * self.coefficients.iter().map(|coefficient| coefficient.abs()).sum::<f64>();
        let find_nearer_bound = |coefficient: f64, cost: f64| if coefficient / cost > 0.5 { cost } else { 0.0 };
        let mut rows = self.coefficients.iter().zip(&self.signed_costs);
        if rows.all(|(&coefficient, &cost)| (coefficient - find_nearer_bound(coefficient, cost)).abs() <= tolerance) {
            for (coefficient, &cost) in self.coefficients.iter_mut().zip(&self.signed_costs) {
                *coefficient = find_nearer_bound(*coefficient, cost);
            }
        }
    }

    /// The mean residual of the free rows or, if there are none, the centre of the feasible interval, as in LIBSVM.
    pub(crate) fn compute_bias(&self) -> f64 {
        let mut residual_sum = 0.0;
        let mut free_count = 0.0;
        for index in (0..self.len()).filter(|&index| self.is_free(index)) {
            residual_sum += self.residuals[index];
            free_count += 1.0;
        }
        if free_count > 0.0 { residual_sum / free_count } else { self.find_residual_bounds().compute_centre() }
    }
}
