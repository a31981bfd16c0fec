//! The sums of a node's gradients and Hessians by feature and bin.

use super::binned_data::{BinnedData, Block, LANE_COUNT, LOAD_BATCH_LEN, RowLayout};
use super::gradient_sum::GradientSum;
use crate::learn::context::FitContext;
use crate::numeric::simd::{CACHE_LINE_BYTES, prefetch, vectorised};
use bytemuck::{Pod, Zeroable};

/// The number of values of a bin index.
const BIN_COUNT: usize = 256;

/// The number of rows that are added to one block before the next, and so stay in the cache.
const CHUNK_ROWS: usize = 1024;

/// The smallest dense layout whose rows are prefetched, since it exceeds the second-level cache.
const MIN_PREFETCHED_BYTES: usize = 4 << 20;

/// The number of rows that are prefetched at a time.
const PREFETCH_BATCH_LEN: usize = 4;

/// The minimum number of additions for which a histogram is divided between two tasks.
const MIN_PARALLEL_ADDITIONS: usize = 1 << 22;

/// One bin of each feature of a block; a cache line.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct BinRow(pub [GradientSum; LANE_COUNT]);

// SAFETY: it holds only integers, and their size equals its alignment, so it has no padding.
unsafe impl Zeroable for BinRow {}
// SAFETY: as above.
unsafe impl Pod for BinRow {}

impl BinRow {
    #[inline(always)]
    fn add_row(&mut self, other: &Self) {
        for lane in 0..LANE_COUNT {
            self.0[lane] += other.0[lane];
        }
    }

    #[inline(always)]
    fn subtract_row(&mut self, other: &Self) {
        for lane in 0..LANE_COUNT {
            self.0[lane] -= other.0[lane];
        }
    }
}

/// A cumulative histogram: each cell holds the sum of the rows in its bin and all lower ones.
pub(super) struct Histogram {
    /// The rows of every block, followed by padding so that any byte indexes the last block.
    rows: Vec<BinRow>,
}

/// One feature's part of a [`Histogram`].
#[derive(Clone, Copy)]
pub(super) struct FeatureSums<'a> {
    rows: &'a [BinRow],
    lane: usize,
}

impl FeatureSums<'_> {
    #[inline(always)]
    pub(super) fn count_bins(self) -> usize {
        self.rows.len()
    }

    /// The sum of the rows in `bin` and all lower bins.
    #[inline(always)]
    pub(super) fn get_cumulative_sum(self, bin: usize) -> GradientSum {
        self.rows[bin].0[self.lane]
    }

    /// The sum of the rows in `bin`.
    #[inline(always)]
    pub(super) fn get_bin_sum(self, bin: usize) -> GradientSum {
        self.get_cumulative_sum(bin)
            - bin.checked_sub(1).map(|lower| self.get_cumulative_sum(lower)).unwrap_or_default()
    }

    /// The number of bins whose cumulative Hessian is below `hessian`.
    #[inline(always)]
    pub(super) fn count_bins_below(self, hessian: i32) -> usize {
        self.rows.partition_point(|row| row.0[self.lane].hessian() < hessian)
    }
}

/// The rows of a node.
#[derive(Clone, Copy)]
pub(super) struct NodeRows<'a> {
    pub indices: &'a [u32],
    /// The gradient and Hessian of every training row.
    pub row_sums: &'a [GradientSum],
    /// The sum over `indices`.
    pub total: GradientSum,
}

impl Histogram {
    pub(super) fn new(binned: &BinnedData) -> Self {
        Self { rows: vec![BinRow::zeroed(); binned.count_histogram_rows() + BIN_COUNT] }
    }

    /// The bytes of a histogram with `row_count` rows.
    pub(super) fn compute_memory(row_count: usize) -> u64 {
        ((row_count + BIN_COUNT) * size_of::<BinRow>()) as u64
    }

    #[inline(always)]
    pub(super) fn get_block(&self, block: &Block) -> &[BinRow] {
        &self.rows[block.bins.clone()]
    }

    #[inline(always)]
    pub(super) fn get_feature(&self, binned: &BinnedData, feature: usize) -> FeatureSums<'_> {
        let first_row = binned.blocks[feature / LANE_COUNT].bins.start;
        FeatureSums { rows: &self.rows[first_row..][..binned.bin_counts[feature].into()], lane: feature % LANE_COUNT }
    }

    /// Makes this the histogram of `node`. With a `parent`, it is also subtracted from that, which leaves the
    /// histogram of the node's sibling.
    pub(super) fn build(
        &mut self,
        binned: &BinnedData,
        node: NodeRows,
        parent: Option<&mut Self>,
        context: &FitContext,
    ) {
        self.sum_by_bin(binned, node.indices, node.row_sums, context);
        vectorised!(_simd => self.accumulate_bins(binned, node.total, parent));
    }

    /// Sets each cell to the sum of the rows in its bin. The sparse layout omits the default bins.
    fn sum_by_bin(&mut self, binned: &BinnedData, indices: &[u32], row_sums: &[GradientSum], context: &FitContext) {
        let entries_per_row = match &binned.layout {
            RowLayout::Dense(_) => binned.features.len(),
            RowLayout::Sparse { cell_indices, .. } => cell_indices.len() / binned.row_count,
        };
        let min_additions = MIN_PARALLEL_ADDITIONS.max(64 * LANE_COUNT * self.rows.len());
        if indices.len() * entries_per_row >= min_additions && rayon::current_num_threads() > 1 {
            let (first, second) = indices.split_at(indices.len() / 2);
            let mut other = Self::new(binned);
            context.join_tasks(
                || self.sum_by_bin(binned, first, row_sums, context),
                || other.sum_by_bin(binned, second, row_sums, context),
            );
            for (row, other_row) in self.rows.iter_mut().zip(&other.rows) {
                row.add_row(other_row);
            }
            return;
        }
        bytemuck::fill_zeroes(&mut self.rows[..binned.count_histogram_rows()]);
        match &binned.layout {
            RowLayout::Dense(matrix) => self.add_dense_rows(&binned.blocks, matrix, indices, row_sums),
            RowLayout::Sparse { row_starts, cell_indices } => {
                let cells: &mut [GradientSum] = bytemuck::cast_slice_mut(&mut self.rows);
                for &row in indices {
                    let sum = row_sums[row as usize];
                    let entries = &cell_indices[row_starts[row as usize]..row_starts[row as usize + 1]];
                    for &batch in entries.as_chunks::<LOAD_BATCH_LEN>().0 {
                        for cell in batch.map(|cell| cell as usize) {
                            cells[cell] += sum;
                        }
                    }
                }
            }
        }
    }

    fn add_dense_rows(
        &mut self,
        blocks: &[Block],
        matrix: &[[u8; LANE_COUNT]],
        indices: &[u32],
        row_sums: &[GradientSum],
    ) {
        let stride = blocks.len();
        let needs_prefetch = size_of_val(matrix) >= MIN_PREFETCHED_BYTES;
        let mut chunks = indices.chunks(CHUNK_ROWS).peekable();
        while let Some(indices) = chunks.next() {
            // Each block prefetches an equal part of the next chunk's rows, so that loading overlaps with adding.
            let next_indices = chunks.peek().filter(|_| needs_prefetch).copied().unwrap_or_default();
            let mut prefetched_parts = next_indices.chunks(next_indices.len().div_ceil(stride.max(1)).max(1));
            for (index, block) in blocks.iter().enumerate() {
                let rows = self.rows[block.bins.start..].first_chunk_mut().expect("the histogram is padded");
                let add_rows = match block.features.len() {
                    1 => add_block_rows::<1>,
                    2 => add_block_rows::<2>,
                    3 => add_block_rows::<3>,
                    4 => add_block_rows::<4>,
                    5 => add_block_rows::<5>,
                    6 => add_block_rows::<6>,
                    7 => add_block_rows::<7>,
                    _ => add_block_rows::<LANE_COUNT>,
                };
                add_rows(
                    rows,
                    DenseRows { matrix, stride, row_sums },
                    index,
                    indices,
                    prefetched_parts.next().unwrap_or_default(),
                );
            }
        }
    }

    /// Turns the sums by bin into cumulative sums, and subtracts those from `parent`.
    #[inline(always)]
    fn accumulate_bins(&mut self, binned: &BinnedData, total: GradientSum, mut parent: Option<&mut Self>) {
        for block in &binned.blocks {
            let rows = &mut self.rows[block.bins.clone()];
            if let RowLayout::Sparse { .. } = binned.layout {
                let mut default_sums = BinRow([total; LANE_COUNT]);
                for row in &*rows {
                    default_sums.subtract_row(row);
                }
                for (lane, feature) in binned.features[block.features.clone()].iter().enumerate() {
                    rows[usize::from(feature.default_bin)].0[lane] = default_sums.0[lane];
                }
            }
            let mut sums = BinRow::zeroed();
            if let Some(parent) = &mut parent {
                for (row, parent_row) in rows.iter_mut().zip(&mut parent.rows[block.bins.clone()]) {
                    sums.add_row(row);
                    *row = sums;
                    parent_row.subtract_row(&sums);
                }
            } else {
                for row in rows {
                    sums.add_row(row);
                    *row = sums;
                }
            }
        }
    }
}

/// The training rows in the dense layout.
#[derive(Clone, Copy)]
struct DenseRows<'a> {
    /// The bins of row `r` are at `r * stride..(r + 1) * stride`.
    matrix: &'a [[u8; LANE_COUNT]],
    stride: usize,
    row_sums: &'a [GradientSum],
}

impl DenseRows<'_> {
    /// Adds the rows at `indices` to the first `N` lanes of the `sums` of `block`.
    #[inline(always)]
    fn add_rows<const N: usize>(self, sums: &mut [BinRow; BIN_COUNT], block: usize, indices: &[u32]) {
        let block_bins = &self.matrix[block..];
        let load_row =
            |row: u32| (self.row_sums[row as usize], u64::from_le_bytes(block_bins[row as usize * self.stride]));
        let mut add_row = |(sum, bins): (GradientSum, u64)| {
            for (lane, shift) in (0..N).map(|lane| (lane, 8 * lane)) {
                sums[usize::from((bins >> shift) as u8)].0[lane] += sum;
            }
        };
        // Each row is loaded before the previous one is added; see `LOAD_BATCH_LEN`.
        let [first, others @ ..] = indices else { return };
        let mut pending = load_row(*first);
        for &row in others {
            add_row(std::mem::replace(&mut pending, load_row(row)));
        }
        add_row(pending);
    }

    #[inline(always)]
    fn prefetch_row(self, row: usize) {
        let bins = self.matrix.as_ptr().wrapping_add(row * self.stride);
        for offset in (0..self.stride).step_by(CACHE_LINE_BYTES / LANE_COUNT) {
            prefetch(bins.wrapping_add(offset));
        }
        prefetch(bins.wrapping_add(self.stride - 1));
        prefetch(self.row_sums.as_ptr().wrapping_add(row));
    }
}

/// [`DenseRows::add_rows`], which prefetches one row of `next_indices` for each `stride` rows that it adds.
#[inline(never)]
fn add_block_rows<const N: usize>(
    sums: &mut [BinRow; BIN_COUNT],
    rows: DenseRows,
    block: usize,
    mut indices: &[u32],
    next_indices: &[u32],
) {
    for batch in next_indices.chunks(PREFETCH_BATCH_LEN) {
        for &row in batch {
            rows.prefetch_row(row as usize);
        }
        let len = indices.len().min(PREFETCH_BATCH_LEN * rows.stride);
        rows.add_rows::<N>(sums, block, indices.split_off(..len).unwrap_or_default());
    }
    rows.add_rows::<N>(sums, block, indices);
}
