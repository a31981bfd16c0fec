//! The training rows grouped by class, and the selection of columns that a likelihood covers.

use crate::data::column_values::gather_values;
use crate::data::csr_matrix::CsrMatrix;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::view::View;

/// The number of partial sums of a sum over rows, at every SIMD width.
const LANES: usize = 8;

/// The number of sparse rows that are visited between two checks of the timeout.
const ROWS_PER_TIMEOUT_CHECK: usize = 4096;

/// The position of a column that is not selected.
const NOT_SELECTED: u32 = u32::MAX;

/// The training rows of one class that have a positive weight. There is at least one.
pub(super) struct ClassRows {
    /// The index of the class in the data set.
    pub class: usize,
    pub rows: Vec<u32>,
    pub weights: Vec<f64>,
    pub total_weight: f64,
}

impl ClassRows {
    /// The rows of each class that has any, by ascending class.
    pub(super) fn group_by_class(train: &View) -> Vec<Self> {
        let mut row_counts = vec![0; train.data().classes.len()];
        for index in 0..train.row_indices().len() {
            row_counts[train.label_at(index)] += 1;
        }
        let create_empty = |(class, capacity)| Self {
            class,
            rows: Vec::with_capacity(capacity),
            weights: Vec::with_capacity(capacity),
            total_weight: 0.0,
        };
        let mut classes: Vec<Self> = row_counts.into_iter().enumerate().map(create_empty).collect();
        for (index, &row) in train.row_indices().iter().enumerate() {
            let weight = train.weight(index);
            if weight > 0.0 {
                let class = &mut classes[train.label_at(index)];
                class.rows.push(row);
                class.weights.push(weight);
            }
        }
        classes.retain(|class| !class.rows.is_empty());
        for class in &mut classes {
            [class.total_weight, _] = class.sum_terms(&class.weights, |_, weight| [weight, 0.0]);
        }
        classes
    }

    /// Overwrites `values` with the values of a dense `column` in these rows.
    #[inline(always)]
    pub(super) fn gather_values(&self, column: &[f64], values: &mut Vec<f64>) {
        values.resize(self.rows.len(), 0.0);
        gather_values(column, &self.rows, values);
    }

    /// The two sums of `compute_terms(value, weight)` over the rows, which have these `values`.
    #[inline(always)]
    pub(super) fn sum_terms(&self, values: &[f64], compute_terms: impl Fn(f64, f64) -> [f64; 2]) -> [f64; 2] {
        let (value_chunks, value_tail) = values.as_chunks::<LANES>();
        let (weight_chunks, weight_tail) = self.weights.as_chunks::<LANES>();
        let mut first_sums = [0.0; LANES];
        let mut second_sums = [0.0; LANES];
        for (values, weights) in value_chunks.iter().zip(weight_chunks) {
            for lane in 0..LANES {
                let [first, second] = compute_terms(values[lane], weights[lane]);
                first_sums[lane] += first;
                second_sums[lane] += second;
            }
        }
        let mut sums = [first_sums.iter().sum(), second_sums.iter().sum()];
        for (&value, &weight) in value_tail.iter().zip(weight_tail) {
            let [first, second] = compute_terms(value, weight);
            sums[0] += first;
            sums[1] += second;
        }
        sums
    }

    /// Calls `visit(position in columns, value, weight)` for each stored cell of these rows in the selected `columns`.
    #[inline(always)]
    pub(super) fn visit_sparse_cells(
        &self,
        matrix: &CsrMatrix,
        columns: &ColumnSelection,
        context: &FitContext,
        mut visit: impl FnMut(usize, f64, f64),
    ) -> FitResult<()> {
        for (rows, weights) in self.rows.chunks(ROWS_PER_TIMEOUT_CHECK).zip(self.weights.chunks(ROWS_PER_TIMEOUT_CHECK))
        {
            context.check()?;
            for (&row, &weight) in rows.iter().zip(weights) {
                columns.visit_sparse_row(matrix, row, |position, value| visit(position, value, weight));
            }
        }
        Ok(())
    }

    /// The weight of the rows other than `stored_count` rows that weigh `stored_weight`. It is exactly 0 if there are
    /// none.
    pub(super) fn compute_remaining_weight(&self, stored_count: usize, stored_weight: f64) -> f64 {
        if stored_count == self.rows.len() { 0.0 } else { (self.total_weight - stored_weight).max(f64::MIN_POSITIVE) }
    }
}

/// Some columns of a data set. A column's *position* is its index among them.
pub(super) struct ColumnSelection {
    /// Ascending.
    columns: Vec<u32>,
    /// The position of each column of the data set, or [`NOT_SELECTED`].
    positions: Vec<u32>,
}

impl ColumnSelection {
    /// The columns below `column_count` for which `is_selected` holds.
    pub(super) fn new(column_count: usize, is_selected: impl Fn(usize) -> bool) -> Self {
        let columns: Vec<u32> = (0..column_count as u32).filter(|&column| is_selected(column as usize)).collect();
        let mut positions = vec![NOT_SELECTED; column_count];
        for (position, &column) in (0..).zip(&columns) {
            positions[column as usize] = position;
        }
        Self { columns, positions }
    }

    pub(super) fn columns(&self) -> &[u32] {
        &self.columns
    }

    pub(super) fn measure_memory(&self) -> usize {
        size_of_val(&self.columns[..]) + size_of_val(&self.positions[..])
    }

    /// Calls `visit(position, value)` for each stored cell of `row` in these columns.
    #[inline(always)]
    pub(super) fn visit_sparse_row(&self, matrix: &CsrMatrix, row: u32, mut visit: impl FnMut(usize, f64)) {
        let (columns, values) = matrix.get_row(row as usize);
        for (&column, &value) in columns.iter().zip(values) {
            let position = self.positions[column as usize];
            if position != NOT_SELECTED {
                visit(position as usize, value);
            }
        }
    }
}
