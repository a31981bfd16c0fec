//! Kernel rows cached for all fits on one training matrix: every C, pair of classes and ensemble member.
//!
//! A row is stored as one *segment* per class, so a pair of classes computes only the segments that it needs.
//! Nothing is evicted: the solver accesses rows cyclically, and for that pattern keeping the first rows does at
//! least as well as LRU.

use super::cost_model::{MIN_PARALLEL_COST, map_parallel_if};
use super::row_arena::RowArena;
use crate::classifiers::svm::kernel::Kernel;
use crate::classifiers::svm::panel::{BATCH_LEN, Panel, Strip};
use crate::classifiers::svm::training_matrix::TrainingMatrix;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::fit_cache::CacheKey;
use crate::learn::view::View;
use crate::numeric::block::{BLOCK_LEN, Block, ROWS_PER_GROUP, RowBuffer, add_weighted_rows};
use crate::numeric::float::Float;
use crate::preprocessing::scale::{Scale, ScaleKey};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

/// The bytes of a segment's slot in the arena and of its element of `CachedRows::charged_fit_ids`.
const BYTES_PER_SLOT: usize = size_of::<AtomicU64>() + size_of::<AtomicU32>();

/// The number of blocks of each row to which the kernel function is applied at a time.
const BLOCKS_PER_TILE: usize = 16;

/// The cached rows of one kernel.
struct CachedRows<T> {
    kernel: Kernel,
    arena: RowArena<T>,
    /// The memory usage when the arena is full.
    max_bytes: usize,
    /// The training rows of each class, packed on first use.
    panels: Vec<OnceLock<Panel<T>>>,
    /// For each slot, the id of the last fit that was charged the time of computing it.
    charged_fit_ids: Vec<AtomicU32>,
    latest_fit: Mutex<LatestFit>,
    computed_blocks: AtomicU64,
    compute_nanoseconds: AtomicU64,
}

/// The last fit that opened a cache.
struct LatestFit {
    context: FitContext,
    id: u32,
}

fn lock_ignoring_poison<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The entry of the fold cache that holds the rows of at most one kernel, in the precision `T`.
pub(crate) struct SharedKernelCache<T> {
    rows: Mutex<Option<Arc<CachedRows<T>>>>,
    request_count: AtomicU32,
}

impl<T: Float> CacheKey for ScaleKey<SharedKernelCache<T>> {
    type Value = SharedKernelCache<T>;

    /// The entry starts empty. Its rows count against the memory grant of each fit that opens it.
    fn measure_memory(cache: &SharedKernelCache<T>) -> u64 {
        size_of_val(cache) as u64
    }
}

impl<T: Float> SharedKernelCache<T> {
    /// The cache for the preprocessing sample of `train`. Drops the caches of any other `scale` or precision.
    pub(crate) fn get_or_create(train: &View, scale: Scale, context: &FitContext) -> FitResult<Arc<Self>> {
        let is_single_precision = size_of::<T>() == size_of::<f32>();
        let fold_cache = train.fold_cache();
        fold_cache.retain::<ScaleKey<SharedKernelCache<f32>>>(|key| key.scale == scale && is_single_precision);
        fold_cache.retain::<ScaleKey<SharedKernelCache<f64>>>(|key| key.scale == scale && !is_single_precision);
        let cache = fold_cache.get_or_compute(ScaleKey::<Self>::new(scale), context, |_| {
            Ok(Self { rows: Mutex::default(), request_count: AtomicU32::new(0) })
        })?;
        cache.request_count.fetch_add(1, Relaxed);
        Ok(cache)
    }

    /// Whether more than one fit has requested it, as in a grid search.
    pub(crate) fn is_shared(&self) -> bool {
        self.request_count.load(Relaxed) > 1
    }

    /// Drops the rows of an earlier fit if they can exceed `max_bytes`, as when an ensemble follows a single model
    /// and needs the memory for its members.
    pub(crate) fn release_oversized(&self, max_bytes: usize, context: &FitContext) {
        lock_ignoring_poison(&self.rows).take_if(|rows| {
            rows.max_bytes > max_bytes && !lock_ignoring_poison(&rows.latest_fit).context.is_same_fit(context)
        });
    }

    /// Opens the rows of `kernel`, and drops those of any other kernel, whose pages are often reused. Returns `None`
    /// if nothing is cached and not even one row fits in `max_bytes`.
    pub(crate) fn open_rows<'a>(
        &self,
        training: &'a TrainingMatrix<T>,
        kernel: Kernel,
        max_bytes: usize,
        context: &'a FitContext,
    ) -> Option<RowCache<'a, T>> {
        let slot_count = training.row_count() * training.class_ranges.len();
        let blocks_per_row: usize = training.class_ranges.iter().map(|range| range.len().div_ceil(BLOCK_LEN)).sum();
        let panel_bytes = blocks_per_row * training.features.layout.common_features.len() * size_of::<Block<T>>();
        let overhead_bytes = BYTES_PER_SLOT * slot_count + panel_bytes;
        // Slightly more than the matrix, since fits that miss the same row concurrently each store it.
        let useful_blocks = training.row_count() * blocks_per_row * 9 / 8;
        let capacity = useful_blocks.min(max_bytes.saturating_sub(overhead_bytes) / size_of::<Block<T>>());
        let mut cached = lock_ignoring_poison(&self.rows);
        cached.take_if(|rows| rows.kernel != kernel);
        if capacity >= blocks_per_row && cached.is_none() {
            *cached = Some(Arc::new(CachedRows {
                kernel,
                arena: RowArena::new(slot_count, capacity)?,
                max_bytes: overhead_bytes + capacity * size_of::<Block<T>>(),
                panels: training.class_ranges.iter().map(|_| OnceLock::new()).collect(),
                charged_fit_ids: (0..slot_count).map(|_| AtomicU32::new(0)).collect(),
                latest_fit: Mutex::new(LatestFit { context: context.clone(), id: 0 }),
                computed_blocks: AtomicU64::new(0),
                compute_nanoseconds: AtomicU64::new(0),
            }));
        }
        let rows = cached.as_ref()?;
        let mut latest_fit = lock_ignoring_poison(&rows.latest_fit);
        if !latest_fit.context.is_same_fit(context) {
            *latest_fit = LatestFit { context: context.clone(), id: latest_fit.id + 1 };
        }
        Some(RowCache {
            training,
            stored_kernel: kernel,
            rows: rows.clone(),
            fit_id: latest_fit.id,
            spare_bytes: max_bytes.saturating_sub(rows.max_bytes),
            context,
        })
    }
}

/// One fit's handle to the cached rows of one kernel.
pub(crate) struct RowCache<'a, T> {
    training: &'a TrainingMatrix<T>,
    /// The fit's kernel, or [`Kernel::Linear`], from whose values every other kernel can be computed.
    pub stored_kernel: Kernel,
    rows: Arc<CachedRows<T>>,
    fit_id: u32,
    /// The part of the fit's cache budget that the rows do not use.
    spare_bytes: usize,
    context: &'a FitContext,
}

impl<T: Float> RowCache<'_, T> {
    fn get_slot(&self, position: u32, class: usize) -> usize {
        class * self.training.row_count() + position as usize
    }

    /// The number of blocks in a segment of `class`.
    pub(crate) fn count_segment_blocks(&self, class: usize) -> usize {
        self.training.class_ranges[class].len().div_ceil(BLOCK_LEN)
    }

    fn get_panel(&self, class: usize) -> &Panel<T> {
        // Packing a panel runs no other rayon task, so blocking on it cannot deadlock.
        self.rows.panels[class].get_or_init(|| {
            let positions: Vec<u32> =
                self.training.class_ranges[class].clone().map(|position| position as u32).collect();
            Panel::new(&self.training.features, &positions)
        })
    }

    /// The cached values of the row at `position` with the rows of `class`. If another fit computed them, their
    /// estimated time is added to this fit's, once.
    pub(crate) fn get_segment(&self, position: u32, class: usize) -> Option<&[Block<T>]> {
        let rows = &self.rows;
        let slot = self.get_slot(position, class);
        let segment = rows.arena.get_row(slot)?;
        let charged_fit_id = &rows.charged_fit_ids[slot];
        if charged_fit_id.load(Relaxed) != self.fit_id && charged_fit_id.swap(self.fit_id, Relaxed) != self.fit_id {
            let nanoseconds_per_block =
                rows.compute_nanoseconds.load(Relaxed) as f64 / rows.computed_blocks.load(Relaxed).max(1) as f64;
            self.context.add_time(Duration::from_nanos((nanoseconds_per_block * segment.len() as f64) as u64));
        }
        Some(segment)
    }

    fn list_missing(&self, positions: &[u32], class: usize) -> Vec<u32> {
        let is_missing = |&position: &u32| self.rows.arena.get_row(self.get_slot(position, class)).is_none();
        positions.iter().copied().filter(is_missing).collect()
    }

    /// The number of segments of `class`, among those of the rows at `positions`, that are not cached and do not fit.
    pub(crate) fn count_uncacheable(&self, positions: &[u32], class: usize) -> usize {
        let free_segments = self.rows.arena.count_free_blocks() / self.count_segment_blocks(class);
        if free_segments >= positions.len() {
            return 0;
        }
        self.list_missing(positions, class).len().saturating_sub(free_segments)
    }

    /// Computes and stores the missing segments of `class` for the rows at `positions`, as far as they fit.
    pub(crate) fn fill_segments(&self, positions: &[u32], class: usize, allows_parallel: bool) -> FitResult<()> {
        let features = &self.training.features;
        let block_count = self.count_segment_blocks(class);
        let missing = self.list_missing(positions, class);
        let cost = (missing.len() * block_count * BLOCK_LEN) as f64 * features.layout.estimate_product_cost();
        let is_parallel = allows_parallel && cost > MIN_PARALLEL_COST;
        let batch_count = missing.len().div_ceil(BATCH_LEN).next_multiple_of(if is_parallel { 2 } else { 1 });
        let batches: Vec<&[u32]> = missing.chunks(missing.len().div_ceil(batch_count.max(1)).max(1)).collect();
        let store_batch = |batch: &&[u32]| {
            self.write_segments(batch, class, |segments| {
                let start = Instant::now();
                self.get_panel(class).compute_kernel_rows(self.stored_kernel, &features.select_rows(batch), segments);
                self.rows.compute_nanoseconds.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
                self.rows.computed_blocks.fetch_add((batch.len() * block_count) as u64, Relaxed);
            });
        };
        map_parallel_if(is_parallel, self.context, &batches, store_batch).map(drop)
    }

    /// Stores the whole matrix, if the cache is empty and all of it fits. By symmetry, this takes half the dot
    /// products that filling it row by row would.
    pub(crate) fn fill_whole_matrix(&self) -> FitResult<()> {
        let TrainingMatrix { features, class_ranges, .. } = self.training;
        let rows = &self.rows;
        let row_count = features.row_count();
        let block_count =
            row_count * (0..class_ranges.len()).map(|class| self.count_segment_blocks(class)).sum::<usize>();
        let triangle_bytes = row_count * (row_count + BLOCK_LEN) / 2 * size_of::<T>();
        if rows.computed_blocks.load(Relaxed) > 0
            || rows.arena.count_free_blocks() < block_count
            || triangle_bytes > self.spare_bytes
        {
            return Ok(());
        }
        let positions: Vec<u32> = (0..row_count as u32).collect();
        let position_blocks: Vec<&[u32]> = positions.chunks(BLOCK_LEN).collect();
        let is_parallel =
            (block_count * BLOCK_LEN) as f64 * features.layout.estimate_product_cost() > MIN_PARALLEL_COST;
        // For each block of rows, its kernel values with every row from the block's first to the last of the matrix.
        let triangle = map_parallel_if(is_parallel, self.context, &position_blocks, |block_positions| {
            let start = Instant::now();
            let queries = features.select_rows(&positions[block_positions[0] as usize..]);
            let strip = Strip::new(features, block_positions);
            let mut values = Block::allocate_zeroed(queries.len() * BLOCK_LEN);
            for (queries, values) in queries.chunks(BATCH_LEN).zip(values.chunks_mut(BATCH_LEN)) {
                strip.compute_kernel_rows(
                    self.stored_kernel,
                    queries,
                    &mut values.chunks_mut(1).collect::<Vec<_>>(),
                    0,
                );
            }
            rows.compute_nanoseconds.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
            values
        })?;
        rows.computed_blocks.fetch_add(block_count as u64, Relaxed);
        let get_entry =
            |low: usize, high: usize| triangle[low / BLOCK_LEN][high - low / BLOCK_LEN * BLOCK_LEN].0[low % BLOCK_LEN];
        for (class, columns) in class_ranges.iter().enumerate().filter(|(_, columns)| !columns.is_empty()) {
            self.write_segments(&positions, class, |segments| {
                for (row, segment) in segments.iter_mut().enumerate() {
                    let (values, padding) = Block::as_elements_mut(segment).split_at_mut(columns.len());
                    for (value, column) in values.iter_mut().zip(columns.clone()) {
                        *value = get_entry(row.min(column), row.max(column));
                    }
                    padding.fill(T::default());
                }
            });
        }
        Ok(())
    }

    /// Stores the segments that `fill` writes for the rows at `positions`, and marks them as charged to this fit.
    fn write_segments(&self, positions: &[u32], class: usize, fill: impl FnOnce(&mut [&mut [Block<T>]])) {
        let slots: Vec<usize> = positions.iter().map(|&position| self.get_slot(position, class)).collect();
        self.rows.arena.write_rows(&slots, self.count_segment_blocks(class), |segments| {
            fill(segments);
            for &slot in &slots {
                self.rows.charged_fit_ids[slot].store(self.fit_id, Relaxed);
            }
        });
    }

    /// For each row x of `class`, the sum over s of `weights[s]` times the `kernel` of x with the row at
    /// `positions[s]`. Segments that are not cached are computed and discarded.
    pub(crate) fn compute_weighted_sums(
        &self,
        kernel: Kernel,
        positions: &[u32],
        weights: &[T],
        class: usize,
    ) -> Vec<Block<f64>> {
        let features = &self.training.features;
        let block_count = self.count_segment_blocks(class);
        let get_term = |position: usize| kernel.select_term(features.get_terms(position));
        let class_terms: Vec<Block<T>> = if self.stored_kernel == kernel {
            Vec::new()
        } else {
            Block::collect_padded(self.training.class_ranges[class].clone().map(get_term), T::default())
        };
        let mut sums = Block::allocate_zeroed(block_count * BLOCK_LEN);
        let mut miss_buffer = RowBuffer::default();
        let mut tile_buffer = RowBuffer::default();
        for (positions, weights) in positions.chunks(BATCH_LEN).zip(weights.chunks(BATCH_LEN)) {
            let cached: Vec<_> = positions.iter().map(|&position| self.get_segment(position, class)).collect();
            let misses = positions.iter().zip(&cached).filter(|(_, segment)| segment.is_none());
            let misses: Vec<_> = misses.map(|(&position, _)| features.get_row(position as usize)).collect();
            let mut computed = miss_buffer.reserve_rows(misses.len(), block_count);
            if !misses.is_empty() {
                self.get_panel(class).compute_kernel_rows(self.stored_kernel, &misses, &mut computed);
            }
            let mut computed = computed.iter().map(|segment| &**segment);
            let segments: Vec<&[Block<T>]> =
                cached.into_iter().filter_map(|segment| segment.or_else(|| computed.next())).collect();
            if self.stored_kernel == kernel {
                add_weighted_rows(&segments, weights, &mut sums);
                continue;
            }
            // The segments hold dot products: apply the kernel function to a copy, one tile at a time.
            let mut tile = tile_buffer.reserve_rows(ROWS_PER_GROUP, BLOCKS_PER_TILE);
            let groups = segments.chunks(ROWS_PER_GROUP).zip(weights.chunks(ROWS_PER_GROUP));
            for ((segments, weights), positions) in groups.zip(positions.chunks(ROWS_PER_GROUP)) {
                for (first_block, sums) in (0..).step_by(BLOCKS_PER_TILE).zip(sums.chunks_mut(BLOCKS_PER_TILE)) {
                    for ((segment, tile_row), &position) in segments.iter().zip(&mut tile).zip(positions) {
                        let values = &mut tile_row[..sums.len()];
                        values.copy_from_slice(&segment[first_block..][..sums.len()]);
                        kernel.apply_to_products(values, get_term(position as usize), &class_terms[first_block..]);
                    }
                    add_weighted_rows(&tile[..segments.len()], weights, sums);
                }
            }
        }
        sums
    }
}
