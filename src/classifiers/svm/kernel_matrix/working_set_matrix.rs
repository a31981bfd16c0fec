//! The square kernel submatrix of one working set. A row is loaded when SMO first needs it.

use super::cost_model::{CACHE_LINE_COST, GATHER_COST, KERNEL_FUNCTION_COST};
use super::matrix::KernelMatrix;
use super::row_cache::RowCache;
use crate::classifiers::svm::panel::{BATCH_LEN, Panel};
use crate::learn::context::FitResult;
use crate::numeric::block::{BLOCK_LEN, Block, add_weighted_rows, get_element};
use crate::numeric::float::Float;
use crate::numeric::simd::CACHE_LINE_BYTES;

/// A larger panel does not stay in the L2 cache, so its rows are computed in batches.
const MAX_SMALL_PANEL_BYTES: usize = 256 << 10;

/// The start of a row that is not loaded.
const NOT_LOADED: usize = usize::MAX;

/// The consecutive rows of a working set that belong to one class.
struct ClassGroup {
    class: usize,
    row_count: usize,
}

/// The kernel values among the rows of a working set.
pub(crate) struct WorkingSetKernel<'a, T> {
    matrix: &'a KernelMatrix<'a, T>,
    positions: Vec<u32>,
    class_groups: Vec<ClassGroup>,
    /// The rows of the working set, packed on first use.
    panel: Option<Panel<T>>,
    /// Each row's term for the kernel.
    terms: Vec<Block<T>>,
    /// The number of cache lines that gathering from a cached row loads, per gathered value.
    cache_lines_per_value: f64,
    /// The index in `blocks` at which each row starts, or [`NOT_LOADED`].
    row_starts: Vec<usize>,
    /// The loaded rows, followed by stale blocks of earlier working sets.
    blocks: Vec<Block<T>>,
    used_block_count: usize,
}

impl<'a, T: Float> WorkingSetKernel<'a, T> {
    /// The submatrix of an empty working set.
    pub(crate) fn new(matrix: &'a KernelMatrix<'a, T>) -> Self {
        Self {
            matrix,
            positions: Vec::new(),
            class_groups: Vec::new(),
            panel: None,
            terms: Vec::new(),
            cache_lines_per_value: 1.0,
            row_starts: Vec::new(),
            blocks: Vec::new(),
            used_block_count: 0,
        }
    }

    /// Changes the working set to the rows at the ascending `positions`. Loaded rows stay if it is unchanged.
    pub(crate) fn set_positions(&mut self, positions: Vec<u32>) {
        if positions == self.positions {
            return;
        }
        let KernelMatrix { training, kernel, .. } = self.matrix;
        let terms =
            positions.iter().map(|&position| kernel.select_term(training.features.get_terms(position as usize)));
        self.terms = Block::collect_padded(terms, T::default());
        self.class_groups.clear();
        let groups = training.group_by_class(&positions);
        self.class_groups.extend(groups.map(|(class, members)| ClassGroup { class, row_count: members.len() }));
        let cached_row_bytes: usize =
            self.class_groups.iter().map(|group| training.class_ranges[group.class].len() * size_of::<T>()).sum();
        self.cache_lines_per_value = (cached_row_bytes as f64 / (CACHE_LINE_BYTES * positions.len()) as f64).min(1.0);
        self.row_starts = vec![NOT_LOADED; positions.len()];
        self.positions = positions;
        self.panel = None;
        self.used_block_count = 0;
    }

    /// K(x, x) for each row x.
    pub(crate) fn compute_diagonal(&self) -> Vec<Block<T>> {
        let KernelMatrix { training, kernel, .. } = self.matrix;
        let terms = self.positions.iter().map(|&position| training.features.get_terms(position as usize));
        Block::collect_padded(terms.map(|terms| T::from_f64(kernel.compute_diagonal(terms))), T::default())
    }

    /// Loads the `index`th row unless it is loaded.
    #[inline(always)]
    pub(crate) fn ensure_row(&mut self, index: usize) -> FitResult<()> {
        if self.row_starts[index] == NOT_LOADED { self.load_row(index) } else { Ok(()) }
    }

    /// The `index`th row, which must be loaded.
    #[inline(always)]
    pub(crate) fn get_row(&self, index: usize) -> &[Block<T>] {
        &self.blocks[self.row_starts[index]..][..self.terms.len()]
    }

    /// The weighted sum of the rows at `indices`, which must be loaded.
    pub(crate) fn compute_weighted_sums(&self, indices: &[usize], weights: &[f64]) -> Vec<Block<f64>> {
        let rows: Vec<_> = indices.iter().map(|&index| self.get_row(index)).collect();
        let weights: Vec<T> = weights.iter().map(|&weight| T::from_f64(weight)).collect();
        let mut sums = Block::allocate_zeroed(self.positions.len());
        add_weighted_rows(&rows, &weights, &mut sums);
        sums
    }

    /// Loads the `index`th row by the cheapest method. If the panel is large, it loads a batch of other rows too.
    #[inline(never)]
    fn load_row(&mut self, index: usize) -> FitResult<()> {
        let KernelMatrix { training, kernel, cache, context, allows_parallel } = self.matrix;
        let layout = &training.features.layout;
        let blocks_per_row = self.terms.len();
        let cache = cache.as_ref().filter(|cache| {
            let saved_cost =
                layout.estimate_product_cost() + f64::from(cache.stored_kernel == *kernel) * KERNEL_FUNCTION_COST;
            saved_cost > GATHER_COST + CACHE_LINE_COST * self.cache_lines_per_value
        });
        if cache.is_some_and(|cache| self.try_gather_row(cache, index)) {
            return Ok(());
        }
        let panel_bytes = blocks_per_row * layout.common_features.len() * size_of::<Block<T>>();
        let is_panel_small = panel_bytes <= MAX_SMALL_PANEL_BYTES;
        if is_panel_small && cache.is_none() {
            self.compute_rows(&[index]);
            return Ok(());
        }
        let mut batch = vec![index];
        if !is_panel_small {
            context.check()?;
            let other_indices = (index + 1..self.positions.len()).chain(0..index);
            batch.extend(other_indices.filter(|&other| self.row_starts[other] == NOT_LOADED).take(BATCH_LEN - 1));
        }
        if let Some(cache) = cache {
            // If cached rows are not much longer than these, storing them now avoids computing these entries twice.
            let cached_blocks: usize =
                self.class_groups.iter().map(|group| cache.count_segment_blocks(group.class)).sum();
            if cached_blocks <= 4 * blocks_per_row {
                let positions: Vec<u32> = batch.iter().map(|&index| self.positions[index]).collect();
                for group in &self.class_groups {
                    cache.fill_segments(&positions, group.class, *allows_parallel)?;
                }
            }
            batch.retain(|&index| !self.try_gather_row(cache, index));
        }
        if !batch.is_empty() {
            self.compute_rows(&batch);
        }
        Ok(())
    }

    /// Loads the rows at `indices` by computing them from the features.
    fn compute_rows(&mut self, indices: &[usize]) {
        let KernelMatrix { training, kernel, .. } = self.matrix;
        let first_block = self.used_block_count;
        for &index in indices {
            self.allocate_row(index);
        }
        let panel = self.panel.get_or_insert_with(|| Panel::new(&training.features, &self.positions));
        let blocks = &mut self.blocks[first_block..self.used_block_count];
        let get_query = |&index: &usize| training.features.get_row(self.positions[index] as usize);
        match indices {
            // Computing one row takes less time than the two allocations below.
            [index] => panel.compute_kernel_rows(*kernel, &[get_query(index)], &mut [blocks]),
            _ => {
                let queries: Vec<_> = indices.iter().map(get_query).collect();
                let mut rows: Vec<_> = blocks.chunks_exact_mut(self.terms.len()).collect();
                panel.compute_kernel_rows(*kernel, &queries, &mut rows);
            }
        }
    }

    fn allocate_row(&mut self, index: usize) {
        self.row_starts[index] = self.used_block_count;
        self.used_block_count += self.terms.len();
        if self.blocks.len() < self.used_block_count {
            self.blocks.reserve_exact(self.positions.len() * self.terms.len() - self.blocks.len());
            self.blocks.resize(self.used_block_count, Block([T::default(); BLOCK_LEN]));
        }
    }

    /// Loads the `index`th row from `cache`. Returns `false`, and loads nothing, if any of its segments is missing.
    fn try_gather_row(&mut self, cache: &RowCache<T>, index: usize) -> bool {
        let KernelMatrix { training, kernel, .. } = self.matrix;
        let position = self.positions[index];
        if !self.class_groups.iter().all(|group| cache.get_segment(position, group.class).is_some()) {
            return false;
        }
        self.allocate_row(index);
        let row = &mut self.blocks[self.row_starts[index]..self.used_block_count];
        let values = Block::as_elements_mut(row);
        let mut group_start = 0;
        for &ClassGroup { class, row_count } in &self.class_groups {
            let segment = Block::as_elements(cache.get_segment(position, class).unwrap_or_default());
            let class_range = &training.class_ranges[class];
            let group_values = &mut values[group_start..][..row_count];
            if row_count == class_range.len() {
                group_values.copy_from_slice(&segment[..row_count]);
            } else {
                for (value, &column) in group_values.iter_mut().zip(&self.positions[group_start..]) {
                    *value = segment[column as usize - class_range.start];
                }
            }
            group_start += row_count;
        }
        values[group_start..].fill(T::default());
        if cache.stored_kernel != *kernel {
            kernel.apply_to_products(row, get_element(&self.terms, index), &self.terms);
        }
        true
    }
}
