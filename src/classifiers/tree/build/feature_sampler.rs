//! Random selection of the columns that a node searches, as in a random forest (Breiman, 2001).

use crate::classifiers::tree::split::node_context::NodeContext;
use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::Features;
use crate::learn::context::FitResult;
use crate::random::{Rng, Stream};
use std::ops::Range;

/// Samples columns without replacement by a partial Fisher-Yates shuffle, which it undoes after each node. A node's
/// sample therefore depends on its random stream only, and not on the nodes that the thread searched before.
#[derive(Default)]
pub(crate) struct FeatureSampler {
    columns: Vec<u32>,
    /// For each sampled index of `columns`, the index with which it was swapped.
    swap_indices: Vec<usize>,
    /// A bit set of the columns that are non-zero in some row of the current node; empty between nodes.
    nonzero_columns: Vec<u64>,
    nonzero_sample: Vec<u32>,
}

impl FeatureSampler {
    /// Samples from `columns`, which are below `column_count`.
    pub(crate) fn new(columns: Vec<u32>, column_count: usize) -> Self {
        Self {
            swap_indices: vec![0; columns.len()],
            columns,
            nonzero_columns: vec![0; column_count.div_ceil(64)],
            nonzero_sample: Vec::new(),
        }
    }

    /// Draws the columns at `indices` of a node's sample. All earlier ones must have been drawn.
    #[inline(always)]
    pub(crate) fn draw_columns(&mut self, indices: Range<usize>, rng: &mut Rng) -> &[u32] {
        let columns = &mut self.columns[..];
        for (index, swap_index) in indices.clone().zip(&mut self.swap_indices[indices.start..]) {
            *swap_index = index + rng.next_below(columns.len() - index);
            columns.swap(index, *swap_index);
        }
        &columns[indices]
    }

    /// Restores the order of the columns after a node has drawn `drawn_count` of them.
    #[inline(always)]
    pub(crate) fn undo_draws(&mut self, drawn_count: usize) {
        let columns = &mut self.columns[..];
        for (index, &swap_index) in self.swap_indices[..drawn_count].iter().enumerate().rev() {
            columns.swap(index, swap_index);
        }
    }

    /// Calls `search` with `sample_size` random columns, and then with one more at a time until it returns `true` or
    /// no column remains. It may omit sampled columns that are zero in every row of `node`.
    #[inline]
    pub(crate) fn sample_until_found(
        &mut self,
        node: &NodeContext,
        sample_size: usize,
        stream: Stream,
        mut search: impl FnMut(&[u32]) -> FitResult<bool>,
    ) -> FitResult<()> {
        let mut rng = stream.to_rng();
        let sparse_matrix = get_matrix_for_zero_check(node, sample_size);
        if let Some(matrix) = sparse_matrix {
            let nonzero_columns = &mut self.nonzero_columns[..];
            for row in node.quantized_rows {
                for &column in matrix.get_row(row.index()).0 {
                    nonzero_columns[column as usize / 64] |= 1 << (column % 64);
                }
            }
        }
        let mut sampled_count = 0;
        let mut is_found = false;
        while !is_found && sampled_count < self.columns.len() {
            let start = sampled_count;
            sampled_count = sample_size.max(start + 1);
            self.draw_columns(start..sampled_count, &mut rng);
            let mut sample = &self.columns[start..sampled_count];
            if sparse_matrix.is_some() {
                let nonzero_columns = &self.nonzero_columns[..];
                let is_nonzero = |&&column: &&u32| nonzero_columns[column as usize / 64] >> (column % 64) & 1 == 1;
                self.nonzero_sample.clear();
                self.nonzero_sample.extend(sample.iter().filter(is_nonzero));
                sample = &self.nonzero_sample;
            }
            is_found = !sample.is_empty() && search(sample)?;
        }
        if let Some(matrix) = sparse_matrix {
            let nonzero_columns = &mut self.nonzero_columns[..];
            for row in node.quantized_rows {
                for &column in matrix.get_row(row.index()).0 {
                    nonzero_columns[column as usize / 64] = 0;
                }
            }
        }
        self.undo_draws(sampled_count);
        Ok(())
    }
}

/// The sparse features, if reading all rows of `node` is faster than searching `sample_size` mostly zero columns.
fn get_matrix_for_zero_check<'a>(node: &NodeContext<'a>, sample_size: usize) -> Option<&'a CsrMatrix> {
    let data = node.build.data;
    let Features::Sparse(matrix) = data.features() else { return None };
    let is_faster = node.row_count() * matrix.values.len() <= 32 * sample_size * data.row_count();
    (node.small_node_matrix.is_none() && is_faster).then_some(matrix)
}
