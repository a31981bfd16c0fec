//! The binned training rows of a fold, laid out for histograms.

use super::bin_mapper::{BinMapper, BinParams, Feature, RowBins};
use crate::classifiers::tree::index::rank_index::rank_columns;
use crate::classifiers::tree::index::ranked_column::{RankedColumn, RowOrder};
use crate::data::dataset::Shape;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::fit_cache::CacheKey;
use crate::learn::view::View;
use crate::preprocessing::id_column_filter::IdColumns;
use crate::system::memory::{allocate_with_capacity, allocate_zeros};
use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

/// The number of features whose histograms are interleaved, one in each vector lane.
pub(super) const LANE_COUNT: usize = 8;

/// The number of sparse entries that are loaded before any of their cells is updated. Where speculative
/// store bypass is disabled, as on many virtual machines, a load waits for the address of every earlier store.
pub(super) const LOAD_BATCH_LEN: usize = 4;

/// The approximate number of values that one parallel task bins.
const VALUES_PER_TASK: usize = 1 << 16;

/// The cost of a row of the sparse layout, in addition to its entries, in units of one dense entry.
const SPARSE_ROW_COST: f64 = 10.0;

/// The cost of an entry of the sparse layout, in the same units.
const SPARSE_ENTRY_COST: f64 = 1.5;

/// The key of the order of every column of a data set, from which each training set derives its bins.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct RowOrdersKey;

impl CacheKey for RowOrdersKey {
    type Value = Vec<RowOrder>;

    fn measure_memory(orders: &Vec<RowOrder>) -> u64 {
        orders.iter().map(RowOrder::measure_memory).sum::<usize>() as u64
    }
}

/// The order of each column of the data set of `view`, computed on first use.
pub(super) fn get_row_orders(view: &View, context: &FitContext) -> FitResult<Arc<Vec<RowOrder>>> {
    let compute = |context: &FitContext| rank_columns(view.data(), context, RankedColumn::into_row_order);
    view.dataset_cache().get_or_compute(RowOrdersKey, context, compute)
}

/// The approximate peak bytes of [`get_row_orders`].
pub(super) fn estimate_row_order_memory(shape: &Shape) -> u64 {
    // Sparse values are transposed first.
    let bytes_per_value = if shape.is_sparse { 20.0 } else { 4.0 };
    let sort_bytes = 32 * shape.row_count * rayon::current_num_threads().min(shape.column_count);
    let column_bytes = 2 * shape.column_count * size_of::<RowOrder>();
    (shape.row_count as f64 * shape.cells_per_row * bytes_per_value) as u64 + (sort_bytes + column_bytes) as u64
}

/// Up to [`LANE_COUNT`] consecutive features, which share the rows of a histogram.
pub(super) struct Block {
    pub features: Range<usize>,
    /// Its rows of a histogram: as many as the most bins of its features.
    pub bins: Range<usize>,
}

/// The bins of each training row.
pub(super) enum RowLayout {
    /// One item per row and block.
    Dense(Vec<[u8; LANE_COUNT]>),
    /// The index in a flattened histogram of each bin that is not its feature's default. Each row is padded to a
    /// multiple of [`LOAD_BATCH_LEN`] with cells of the histogram's padding.
    Sparse { row_starts: Vec<usize>, cell_indices: Vec<u32> },
}

/// The features of one training sample.
pub(super) struct BinnedData {
    pub row_count: usize,
    /// The ordered features and then the others, each by descending number of bins.
    pub features: Vec<Feature>,
    /// The number of ordered features.
    pub ordered_count: usize,
    /// The number of bins of each feature.
    pub bin_counts: Vec<u16>,
    pub blocks: Vec<Block>,
    pub layout: RowLayout,
}

impl CacheKey for BinParams {
    type Value = BinnedData;
    const IS_EVICTABLE: bool = true;

    fn measure_memory(binned: &BinnedData) -> u64 {
        binned.measure_memory()
    }
}

impl BinnedData {
    /// The bins of `train`, which the candidates of a grid share.
    pub(super) fn get_or_compute(train: &View, params: BinParams, context: &FitContext) -> FitResult<Arc<Self>> {
        let compute = |context: &FitContext| Self::new(train, params, context);
        if !train.is_preprocessing_sample() {
            return compute(context).map(Arc::new);
        }
        train.fold_cache().retain(|cached: &BinParams| *cached == params);
        train.fold_cache().get_or_compute(params, context, compute)
    }

    fn new(train: &View, params: BinParams, context: &FitContext) -> FitResult<Self> {
        let orders = get_row_orders(train, context)?;
        let id_columns = IdColumns::get_or_detect(train, context)?;
        let mapper = BinMapper::new(train.data(), train.sample(), params);
        let value_count: usize = orders.iter().map(|order| order.iter_sorted().len()).sum();
        let columns_per_task = (VALUES_PER_TASK * orders.len()).div_ceil(value_count.max(1)).max(1);
        let columns: Vec<usize> = (0..orders.len()).filter(|&column| !id_columns.contains(column)).collect();
        let bin_columns = |columns: &[usize]| {
            Ok(columns.iter().flat_map(|&column| mapper.bin_column(column, &orders[column])).collect::<Vec<_>>())
        };
        let tasks: Vec<&[usize]> = columns.chunks(columns_per_task).collect();
        let mut features: Vec<Feature> = context.map(tasks, bin_columns)?.into_iter().flatten().collect();
        features.sort_by_key(|feature| (!feature.is_ordered(), Reverse(feature.count_bins())));
        Ok(Self::from_features(features, train.sample().total_count()))
    }

    fn from_features(features: Vec<Feature>, row_count: usize) -> Self {
        let mut blocks: Vec<Block> = Vec::new();
        for (chunk, first_feature) in features.chunks(LANE_COUNT).zip((0..).step_by(LANE_COUNT)) {
            let first_bin = blocks.last().map_or(0, |block| block.bins.end);
            let bin_count = chunk.iter().map(Feature::count_bins).max().unwrap_or(0);
            blocks.push(Block {
                features: first_feature..first_feature + chunk.len(),
                bins: first_bin..first_bin + bin_count,
            });
        }
        let entries_per_row =
            features.iter().map(|feature| feature.stored_count).sum::<usize>() as f64 / row_count as f64;
        let layout = if SPARSE_ROW_COST + SPARSE_ENTRY_COST * entries_per_row < features.len() as f64 {
            create_sparse_layout(&features, &blocks, row_count)
        } else {
            create_dense_layout(&features, blocks.len(), row_count)
        };
        let bin_counts = features.iter().map(|feature| feature.count_bins() as u16).collect();
        Self {
            row_count,
            ordered_count: features.partition_point(Feature::is_ordered),
            bin_counts,
            features,
            blocks,
            layout,
        }
    }

    /// The number of rows of a histogram.
    pub(super) fn count_histogram_rows(&self) -> usize {
        self.blocks.last().map_or(0, |block| block.bins.end)
    }

    pub(super) fn measure_memory(&self) -> u64 {
        let layout_bytes = match &self.layout {
            RowLayout::Dense(bins) => size_of_val(&bins[..]),
            RowLayout::Sparse { row_starts, cell_indices } => {
                size_of_val(&row_starts[..]) + size_of_val(&cell_indices[..])
            }
        };
        (layout_bytes + self.features.iter().map(Feature::measure_memory).sum::<usize>()) as u64
    }
}

fn create_dense_layout(features: &[Feature], block_count: usize, row_count: usize) -> RowLayout {
    let mut matrix: Vec<[u8; LANE_COUNT]> = allocate_zeros(row_count * block_count);
    let mut block_bins = vec![[0; LANE_COUNT]; row_count];
    for (block, features) in features.chunks(LANE_COUNT).enumerate() {
        for (lane, feature) in features.iter().enumerate() {
            match &feature.row_bins {
                RowBins::Dense(bins) => {
                    for (lanes, &bin) in block_bins.iter_mut().zip(bins) {
                        lanes[lane] = bin;
                    }
                }
                RowBins::Sparse(_) => {
                    for lanes in &mut block_bins {
                        lanes[lane] = feature.default_bin;
                    }
                    feature.visit_stored_rows(|row, bin| block_bins[row][lane] = bin);
                }
            }
        }
        for (matrix_row, &lanes) in matrix.chunks_exact_mut(block_count).zip(&block_bins) {
            matrix_row[block] = lanes;
        }
    }
    RowLayout::Dense(matrix)
}

fn create_sparse_layout(features: &[Feature], blocks: &[Block], row_count: usize) -> RowLayout {
    let mut row_starts = vec![0; row_count + 1];
    for feature in features {
        feature.visit_stored_rows(|row, _| row_starts[row + 1] += 1);
    }
    for row in 0..row_count {
        row_starts[row + 1] = row_starts[row] + usize::next_multiple_of(row_starts[row + 1], LOAD_BATCH_LEN);
    }
    let first_padding_cell = blocks.last().map_or(0, |block| block.bins.end) * LANE_COUNT;
    let mut cell_indices = allocate_with_capacity(row_starts[row_count]);
    cell_indices.extend((0..row_starts[row_count]).map(|entry| (first_padding_cell + entry % LANE_COUNT) as u32));
    let mut next_entries = row_starts.clone();
    for (index, feature) in features.iter().enumerate() {
        let first_bin = blocks[index / LANE_COUNT].bins.start;
        feature.visit_stored_rows(|row, bin| {
            cell_indices[next_entries[row]] = ((first_bin + usize::from(bin)) * LANE_COUNT + index % LANE_COUNT) as u32;
            next_entries[row] += 1;
        });
    }
    RowLayout::Sparse { row_starts, cell_indices }
}
