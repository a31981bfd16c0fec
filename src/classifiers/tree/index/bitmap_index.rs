//! A binned bitmap index of every column (Chan and Ioannidis, 1998). It compares 256 rows with a threshold in one
//! instruction, where gathering their keys takes one for each row.
//!
//! A row's *position* in a bitmap is its index after a stable sort by class, with each class padded to whole blocks. The
//! order of any training rows is therefore independent of the other rows and their labels.

use super::key::round_up_to_key;
use super::labeled_row::{LabeledRow, get_class, get_row_index, sort_by_class};
use super::rank_index::RankIndex;
use super::ranked_column::{MISSING_RANK, RankedColumn};
use super::row_major::VALUES_PER_TASK;
use crate::data::dataset::{Dataset, Shape};
use crate::learn::context::{FitContext, FitResult};

/// The number of positions in a [`BitBlock`].
pub(crate) const BLOCK_BITS: usize = 256;

/// The largest number of bins of a column, so that a set of them is a 64-bit mask.
const MAX_BIN_COUNT: usize = 64;

/// The bin of the missing values. It holds nothing else, and may be empty.
pub(crate) const MISSING_BIN: usize = 0;

/// A data set with fewer rows has no node that bitmaps would search faster.
const MIN_ROW_COUNT: usize = 512;

/// A data set with more values has no index, which bounds its memory.
const MAX_VALUE_COUNT: usize = 1 << 24;

/// An upper bound on the bytes for each value: 64 bitmaps of which half is padding, and one [`BinEntry`].
const MAX_BYTES_PER_VALUE: usize = 2 * MAX_BIN_COUNT / 8 + size_of::<BinEntry>();

/// The bits of [`BLOCK_BITS`] consecutive positions, which belong to one class.
pub(crate) type BitBlock = [u64; BLOCK_BITS / 64];

#[inline(always)]
pub(crate) fn flip_bit(bitmap: &mut [BitBlock], position: u32) {
    bitmap.as_flattened_mut()[position as usize / 64] ^= 1 << (position % 64);
}

#[inline(always)]
pub(crate) fn get_bit(bitmap: &[BitBlock], position: u32) -> bool {
    bitmap.as_flattened()[position as usize / 64] >> (position % 64) & 1 == 1
}

/// One row of a bin that has several ranks.
#[derive(Clone, Copy, Default)]
pub(crate) struct BinEntry {
    pub position: u32,
    pub key: f32,
}

/// A range of ranks.
#[derive(Clone, Copy)]
pub(crate) struct Bin {
    /// The key of its first rank.
    pub max_key: f32,
    /// The key of its middle entry, if it has entries.
    pub median_key: f32,
    /// The start of its range of [`ColumnBitmaps::entries`].
    first_entry: u32,
}

/// The bins of one column, by ascending rank.
pub(crate) struct ColumnBitmaps {
    pub bins: Vec<Bin>,
    /// A mask of the bins that have rows.
    pub occupied_bins: u64,
    /// The bitmap of each bin. Those of a numeric column are *range-encoded*: they also hold the rows of all earlier
    /// bins, other than [`MISSING_BIN`].
    bitmaps: Vec<BitBlock>,
    block_count: usize,
    /// The rows of the bins that have several ranks, by ascending rank.
    entries: Vec<BinEntry>,
}

impl ColumnBitmaps {
    /// `None` for a categorical column with more ranks than bins.
    fn new(ranked: &RankedColumn, is_categorical: bool, positions: &[u32], block_count: usize) -> Option<Self> {
        let rank_count = ranked.values.len();
        if is_categorical && rank_count > MAX_BIN_COUNT {
            return None;
        }
        let mut rank_sizes = vec![0u32; rank_count];
        for &rank in &ranked.row_ranks {
            rank_sizes[rank as usize] += 1;
        }
        let first_ranks = divide_ranks(&rank_sizes, positions.len());
        let mut bins = Vec::with_capacity(first_ranks.len());
        let mut rank_bins = vec![0u8; rank_count];
        let mut next_entries = vec![None; rank_count];
        let mut entry_count = 0;
        for (bin, &first_rank) in first_ranks.iter().enumerate() {
            let ranks = first_rank..first_ranks.get(bin + 1).copied().unwrap_or(rank_count);
            let max_key = round_up_to_key(ranked.values[first_rank]);
            bins.push(Bin { max_key, median_key: max_key, first_entry: entry_count });
            rank_bins[ranks.clone()].fill(bin as u8);
            if ranks.len() > 1 {
                for rank in ranks {
                    next_entries[rank] = Some(entry_count);
                    entry_count += rank_sizes[rank];
                }
            }
        }
        let mut bitmaps = vec![BitBlock::default(); bins.len() * block_count];
        let mut entries = vec![BinEntry::default(); entry_count as usize];
        for (&rank, &position) in ranked.row_ranks.iter().zip(positions) {
            flip_bit(&mut bitmaps[usize::from(rank_bins[rank as usize]) * block_count..], position);
            if let Some(next_entry) = &mut next_entries[rank as usize] {
                entries[*next_entry as usize] =
                    BinEntry { position, key: round_up_to_key(ranked.values[rank as usize]) };
                *next_entry += 1;
            }
        }
        if !is_categorical {
            let words = bitmaps[block_count..].as_flattened_mut();
            let word_count = block_count * BLOCK_BITS / 64;
            for index in word_count..words.len() {
                words[index] |= words[index - word_count];
            }
        }
        let all_bins = u64::MAX >> (MAX_BIN_COUNT - bins.len());
        let occupied_bins = all_bins ^ u64::from(!ranked.has_missing) << MISSING_BIN;
        let mut column = Self { bins, occupied_bins, bitmaps, block_count, entries };
        for bin in 0..column.bins.len() {
            let entries = column.get_entries(bin);
            if let Some(&median) = entries.get(entries.len() / 2) {
                column.bins[bin].median_key = median.key;
            }
        }
        Some(column)
    }

    #[inline(always)]
    pub(crate) fn get_bitmap(&self, bin: usize) -> &[BitBlock] {
        &self.bitmaps[bin * self.block_count..][..self.block_count]
    }

    /// The rows of `bin` by ascending rank, or none if it has only one rank.
    #[inline(always)]
    pub(crate) fn get_entries(&self, bin: usize) -> &[BinEntry] {
        let end = self.bins.get(bin + 1).map_or(self.entries.len(), |next| next.first_entry as usize);
        &self.entries[self.bins[bin].first_entry as usize..end]
    }

    fn measure_memory(&self) -> usize {
        size_of_val(&self.bins[..]) + size_of_val(&self.bitmaps[..]) + size_of_val(&self.entries[..])
    }
}

/// The first rank of each bin, given the number of rows of each rank. Bins with several ranks are about equally large.
fn divide_ranks(rank_sizes: &[u32], row_count: usize) -> Vec<usize> {
    let mut max_bin_size = if rank_sizes.len() <= MAX_BIN_COUNT { 0 } else { row_count / (8 * MAX_BIN_COUNT) };
    loop {
        let mut first_ranks = vec![MISSING_RANK as usize];
        let mut bin_size = usize::MAX;
        for (rank, &size) in rank_sizes.iter().enumerate().skip(1) {
            bin_size = bin_size.saturating_add(size as usize);
            if bin_size > max_bin_size {
                first_ranks.push(rank);
                bin_size = size as usize;
            }
            if first_ranks.len() > MAX_BIN_COUNT {
                break;
            }
        }
        if first_ranks.len() <= MAX_BIN_COUNT {
            return first_ranks;
        }
        max_bin_size += max_bin_size / 4 + 1;
    }
}

/// The bitmaps of a data set.
pub(crate) struct BitmapIndex {
    /// `None` for a column with too many categories.
    pub columns: Vec<Option<ColumnBitmaps>>,
    /// The position of each row.
    pub positions: Vec<u32>,
    /// The row at each position of each block; unspecified in the padding.
    pub block_rows: Vec<[LabeledRow; BLOCK_BITS]>,
    /// The class of each block.
    pub block_classes: Vec<u32>,
}

impl BitmapIndex {
    fn is_useful(row_count: usize, column_count: usize) -> bool {
        row_count >= MIN_ROW_COUNT && row_count * column_count <= MAX_VALUE_COUNT
    }

    /// An upper bound on its bytes.
    pub(super) fn estimate_memory(shape: &Shape) -> u64 {
        let bytes = MAX_BYTES_PER_VALUE * shape.row_count * (shape.column_count + 1);
        u64::from(Self::is_useful(shape.row_count, shape.column_count)) * bytes as u64
    }

    /// The index of `data`, whose columns all have `row_ranks`. `None` if it would be too large, or mostly padding.
    pub(super) fn new(data: &Dataset, index: &RankIndex, context: &FitContext) -> FitResult<Option<Self>> {
        let row_count = data.row_count();
        if !Self::is_useful(row_count, index.columns.len()) {
            return Ok(None);
        }
        let mut sorted_rows = vec![0; row_count];
        sort_by_class(&data.list_rows(), &data.labels, &mut sorted_rows);
        let mut positions = vec![0; row_count];
        let mut block_rows: Vec<[LabeledRow; BLOCK_BITS]> = Vec::new();
        let classes = sorted_rows.chunk_by(|&first, &second| get_class(first) == get_class(second));
        for rows in classes.flat_map(|rows| rows.chunks(BLOCK_BITS)) {
            for (&row, position) in rows.iter().zip((block_rows.len() * BLOCK_BITS) as u32..) {
                positions[get_row_index(row)] = position;
            }
            block_rows.push(std::array::from_fn(|index| rows[index.min(rows.len() - 1)]));
        }
        if block_rows.len() * BLOCK_BITS > 2 * row_count {
            return Ok(None);
        }
        let columns: Vec<_> = index.columns.iter().zip(data.columns()).collect();
        let tasks: Vec<_> = columns.chunks(VALUES_PER_TASK.div_ceil(row_count)).collect();
        let results = context.map(tasks, |columns| {
            let bitmaps = columns.iter().map(|(ranked, column)| {
                ColumnBitmaps::new(ranked, column.levels.is_some(), &positions, block_rows.len())
            });
            Ok(bitmaps.collect::<Vec<_>>())
        })?;
        let block_classes = block_rows.iter().map(|rows| get_class(rows[0])).collect();
        Ok(Some(Self { columns: results.into_iter().flatten().collect(), positions, block_rows, block_classes }))
    }

    pub(super) fn measure_memory(&self) -> usize {
        let column_bytes: usize = self.columns.iter().flatten().map(ColumnBitmaps::measure_memory).sum();
        column_bytes + size_of_val(&self.positions[..]) + size_of_val(&self.block_rows[..])
    }
}
