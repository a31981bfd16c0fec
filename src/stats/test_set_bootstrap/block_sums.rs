//! Sums of per-row values over each block, and their totals in each sample of a plan.

use super::plan::{BootstrapPlan, LANE_COUNT};
use std::ops::Range;

#[derive(Clone, Copy)]
struct BlockSum {
    block: usize,
    sum: f64,
}

/// A sparse matrix with a row for each block and a column for each summed quantity.
pub(super) struct BlockSums<'a> {
    plan: &'a BootstrapPlan,
    columns: Vec<Vec<BlockSum>>,
}

impl<'a> BlockSums<'a> {
    pub(super) fn new(plan: &'a BootstrapPlan) -> Self {
        Self { plan, columns: Vec::new() }
    }

    /// Adds `column_count` columns, and returns their indices. `terms` has an item for each test row: the one of these
    /// columns that the row contributes to, and its value.
    pub(super) fn add_columns(
        &mut self,
        column_count: usize,
        terms: impl Iterator<Item = (usize, f64)>,
    ) -> Range<usize> {
        let block_count = self.plan.block_count;
        let mut sums = vec![0.0; column_count * block_count];
        for ((column, value), &block) in terms.zip(&self.plan.block_indices) {
            sums[column * block_count + usize::from(block)] += value;
        }
        let start = self.columns.len();
        for column in sums.chunks_exact(block_count) {
            let entries = column.iter().enumerate().map(|(block, &sum)| BlockSum { block, sum });
            self.columns.push(entries.filter(|entry| entry.sum != 0.0).collect());
        }
        start..self.columns.len()
    }

    /// Calls `visit` with the total of each column, for each sample in order.
    pub(super) fn visit_samples(&self, mut visit: impl FnMut(&[f64])) {
        let column_count = self.columns.len();
        let sample_count = self.plan.count_samples();
        let mut counts = vec![[0.0; LANE_COUNT]; self.plan.block_count];
        let mut totals = vec![0.0; LANE_COUNT * column_count];
        for first_sample in (0..sample_count).step_by(LANE_COUNT) {
            self.plan.fill_counts(first_sample, &mut counts);
            for (column, entries) in self.columns.iter().enumerate() {
                for (lane, total) in sum_column(entries, &counts).into_iter().enumerate() {
                    totals[lane * column_count + column] = total;
                }
            }
            for sample_totals in totals.chunks_exact(column_count).take(sample_count - first_sample) {
                visit(sample_totals);
            }
        }
    }
}

fn sum_column(entries: &[BlockSum], counts: &[[f64; LANE_COUNT]]) -> [f64; LANE_COUNT] {
    let mut totals = [0.0; LANE_COUNT];
    for entry in entries {
        for (total, count) in totals.iter_mut().zip(&counts[entry.block]) {
            *total += entry.sum * count;
        }
    }
    totals
}
