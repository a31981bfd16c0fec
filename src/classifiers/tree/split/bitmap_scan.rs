//! The random split of a column in a large node, whose rows are a bitmap. It gives the split of `key_scan` in a time that
//! is proportional to the blocks of the data set, and not to the rows of the node.

use super::gini_sums::{SplitImpurity, SquareSums, compute_gini_impurity};
use super::random_draw::RandomDraw;
use super::rank_draw::{DrawnRule, RankSplitter};
use crate::classifiers::tree::index::bitmap_index::{
    BLOCK_BITS, BinEntry, BitBlock, BitmapIndex, ColumnBitmaps, MISSING_BIN, flip_bit, get_bit,
};
use crate::classifiers::tree::index::key_matrix::ColumnKind;
use crate::classifiers::tree::index::labeled_row::LabeledRow;
use crate::numeric::bits::iter_set_bits;
use crate::random::Stream;
use fearless_simd::{mask8x64, prelude::*, u64x4};

/// The consecutive blocks of one class.
#[derive(Clone, Copy)]
struct ClassBlocks {
    /// The end of its range of [`BitmapNode::blocks`].
    end: u32,
    row_count: u32,
}

/// The rows of one node.
#[derive(Default)]
pub(crate) struct BitmapNode {
    /// Has a block for each block of the index.
    bitmap: Vec<BitBlock>,
    /// The indices of the blocks of `bitmap` that are not 0, ascending.
    blocks: Vec<u32>,
    classes: Vec<ClassBlocks>,
    pub row_count: u32,
    /// For each column, a mask of the bins that can hold rows of this node. Each search narrows it for the descendants.
    bin_masks: Vec<u64>,
}

/// The values of one numeric column in one node.
struct KeyRange {
    /// Above `max` if every value is missing.
    min: f32,
    max: f32,
    has_missing: bool,
    /// Whether the bins alone show that the known values are equal.
    is_one_rank: bool,
}

/// Sets the bits of the rows whose keys are above `threshold` in `sides`, which are 0.
#[inline(always)]
fn select_high_rows(bitmaps: &ColumnBitmaps, threshold: f32, sides: &mut [BitBlock]) {
    // The last bin with a key above the threshold. The bins before it are entirely above.
    let bin = bitmaps.bins[MISSING_BIN + 1..].iter().filter(|bin| bin.max_key > threshold).count();
    if bin == MISSING_BIN {
        return;
    }
    // Starts from the nearer boundary of the bin, and corrects the rows between it and the threshold.
    let entries = bitmaps.get_entries(bin).iter();
    if bitmaps.bins[bin].median_key > threshold {
        sides.copy_from_slice(bitmaps.get_bitmap(bin));
        for entry in entries.rev().take_while(|entry| entry.key <= threshold) {
            flip_bit(sides, entry.position);
        }
    } else {
        if bin - 1 != MISSING_BIN {
            sides.copy_from_slice(bitmaps.get_bitmap(bin - 1));
        }
        for entry in entries.take_while(|entry| entry.key > threshold) {
            flip_bit(sides, entry.position);
        }
    }
}

#[inline(always)]
fn load_block<S: Simd>(simd: S, bitmap: &[BitBlock], block: u32) -> u64x4<S> {
    u64x4::from_slice(simd, &bitmap[block as usize])
}

/// The length of the longest prefix of `0..count` on which `predicate` holds, by exponential search.
#[inline(always)]
fn find_prefix_len(count: usize, predicate: impl Fn(usize) -> bool) -> usize {
    let mut range = 0..count;
    let mut step = 0;
    while !range.is_empty() {
        let index = range.start + step.min(range.len() / 2);
        range = if predicate(index) { index + 1..range.end } else { range.start..index };
        step = 2 * step + 1;
    }
    range.start
}

impl BitmapNode {
    /// The node of `rows`, which are indices into the data set.
    #[inline(always)]
    pub(crate) fn from_rows<S: Simd>(simd: S, index: &BitmapIndex, rows: &[u32]) -> Self {
        // Unlike bits, bytes can be set without waiting for the previous row.
        let mut flags = vec![[0i8; BLOCK_BITS]; index.block_rows.len()];
        for &row in rows {
            flags.as_flattened_mut()[index.positions[row as usize] as usize] = -1;
        }
        let mut bitmap = vec![BitBlock::default(); flags.len()];
        for (word, flags) in bitmap.as_flattened_mut().iter_mut().zip(flags.as_flattened().as_chunks::<64>().0) {
            *word = mask8x64::from_slice(simd, flags).to_bitmask();
        }
        let to_mask = |column: &Option<ColumnBitmaps>| column.as_ref().map_or(0, |column| column.occupied_bins);
        let blocks = (0..bitmap.len() as u32).collect();
        let mut root =
            Self { bitmap, blocks, bin_masks: index.columns.iter().map(to_mask).collect(), ..Self::default() };
        root.remove_empty_blocks(index);
        root
    }

    /// Removes the indices of empty blocks from `blocks`, and counts the rows of the others.
    #[inline(always)]
    fn remove_empty_blocks(&mut self, index: &BitmapIndex) {
        self.classes.clear();
        self.row_count = 0;
        let mut kept_count = 0;
        let mut previous_class = None;
        for slot in 0..self.blocks.len() {
            let block = self.blocks[slot];
            let row_count: u32 = self.bitmap[block as usize].iter().map(|word| word.count_ones()).sum();
            if row_count == 0 {
                continue;
            }
            self.blocks[kept_count] = block;
            kept_count += 1;
            self.row_count += row_count;
            let class = index.block_classes[block as usize];
            let is_same_class = previous_class.replace(class) == Some(class);
            match self.classes.last_mut() {
                Some(last) if is_same_class => {
                    *last = ClassBlocks { end: kept_count as u32, row_count: last.row_count + row_count };
                }
                _ => self.classes.push(ClassBlocks { end: kept_count as u32, row_count }),
            }
        }
        self.blocks.truncate(kept_count);
    }

    /// Moves the rows that are set in `sides` to `high`, and keeps the others.
    #[inline(always)]
    pub(crate) fn move_rows<S: Simd>(&mut self, simd: S, index: &BitmapIndex, sides: &[BitBlock], high: &mut Self) {
        high.bitmap.clear();
        high.bitmap.resize(self.bitmap.len(), BitBlock::default());
        for &block in &self.blocks {
            let rows = load_block(simd, &self.bitmap, block);
            let high_rows = rows & load_block(simd, sides, block);
            high_rows.store_slice(&mut high.bitmap[block as usize]);
            (rows ^ high_rows).store_slice(&mut self.bitmap[block as usize]);
        }
        high.blocks.clone_from(&self.blocks);
        high.bin_masks.clone_from(&self.bin_masks);
        high.remove_empty_blocks(index);
        self.remove_empty_blocks(index);
    }

    pub(crate) fn class_count(&self) -> usize {
        self.classes.len()
    }

    /// Each class of the node with its number of rows, ascending.
    pub(crate) fn iter_classes(&self, index: &BitmapIndex) -> impl Iterator<Item = (u32, u32)> {
        self.classes
            .iter()
            .map(|class| (index.block_classes[self.blocks[class.end as usize - 1] as usize], class.row_count))
    }

    /// Calls `visit` with each position of the node and the row at it, in ascending order.
    #[inline(always)]
    fn visit_rows(&self, index: &BitmapIndex, mut visit: impl FnMut(u32, LabeledRow)) {
        for &block in &self.blocks {
            for (word_index, &word) in self.bitmap[block as usize].iter().enumerate() {
                for offset in iter_set_bits(word).map(|bit| 64 * word_index + bit % 64) {
                    visit(block * BLOCK_BITS as u32 + offset as u32, index.block_rows[block as usize][offset]);
                }
            }
        }
    }

    /// Writes the node's rows, grouped by class, to the start of `output`.
    #[inline(always)]
    pub(crate) fn write_rows(&self, index: &BitmapIndex, output: &mut [LabeledRow]) {
        let mut len = 0;
        self.visit_rows(
            index,
            #[inline(always)]
            |_, row| {
                output[len] = row;
                len += 1;
            },
        );
    }

    /// The node's Gini impurity, multiplied by its number of rows.
    #[inline(always)]
    pub(crate) fn compute_impurity(&self) -> f64 {
        compute_gini_impurity(self.row_count, self.classes.iter().map(|class| u64::from(class.row_count).pow(2)).sum())
    }

    /// The position of the node's first row that is set in the bitmap whose blocks `get_block` returns.
    #[inline(always)]
    fn find_position<S: Simd>(&self, simd: S, get_block: impl Fn(u32) -> u64x4<S>) -> Option<u32> {
        for &block in &self.blocks {
            let rows = load_block(simd, &self.bitmap, block) & get_block(block);
            let empty_words = rows.simd_eq(0).to_bitmask();
            if empty_words != 0b1111 {
                let word = empty_words.trailing_ones();
                return Some(block * BLOCK_BITS as u32 + 64 * word + rows[word as usize % 4].trailing_zeros());
            }
        }
        None
    }

    /// Draws the split of `column`, and sets the bits of `sides` of the node's rows on the high side. The bits of the
    /// other positions become unspecified.
    #[inline(always)]
    pub(crate) fn draw_sides<S: Simd>(
        &mut self,
        simd: S,
        index: &BitmapIndex,
        column: u32,
        stream: Stream,
        splitter: &mut RankSplitter,
        sides: &mut [BitBlock],
    ) -> DrawnRule {
        sides.fill(BitBlock::default());
        if let Some(bitmaps) = &index.columns[column as usize] {
            let key_column = splitter.key_columns[column as usize];
            if key_column.is_categorical() {
                return self.draw_subset(simd, bitmaps, column, stream, splitter, sides);
            }
            let range = self.find_key_range(simd, bitmaps, column);
            let is_constant = range.is_one_rank || (range.min >= range.max && key_column.kind == ColumnKind::Numbers);
            if is_constant || RandomDraw::has_key_threshold(range.min, range.max) {
                let split = RandomDraw::new(stream, column).compute_split(
                    range.min.into(),
                    range.max.into(),
                    range.has_missing,
                );
                select_high_rows(bitmaps, split.threshold as f32, sides);
                if split.is_missing_high {
                    self.add_rows(simd, bitmaps.get_bitmap(MISSING_BIN), sides);
                }
                let is_missing_high = range.has_missing.then_some(split.is_missing_high);
                return DrawnRule::Threshold { threshold: split.threshold, is_missing_high };
            }
        }
        let mut positions = Vec::with_capacity(self.row_count as usize);
        self.visit_rows(index, |position, _| positions.push(position as usize));
        let rows = positions.iter().map(|&position| index.block_rows.as_flattened()[position]);
        splitter.draw_split(column, stream, rows, |row, is_high| {
            sides.as_flattened_mut()[positions[row] / 64] |= u64::from(is_high) << (positions[row] % 64);
        })
    }

    #[inline(always)]
    fn add_rows<S: Simd>(&self, simd: S, bitmap: &[BitBlock], sides: &mut [BitBlock]) {
        for &block in &self.blocks {
            (load_block(simd, sides, block) | load_block(simd, bitmap, block)).store_slice(&mut sides[block as usize]);
        }
    }

    /// A categorical column has one bin for each rank.
    #[inline(always)]
    fn draw_subset<S: Simd>(
        &mut self,
        simd: S,
        bitmaps: &ColumnBitmaps,
        column: u32,
        stream: Stream,
        splitter: &mut RankSplitter,
        sides: &mut [BitBlock],
    ) -> DrawnRule {
        let mut first_rows = [(0, 0); u64::BITS as usize];
        let mut category_count = 0;
        for rank in iter_set_bits(self.bin_masks[column as usize]) {
            let bitmap = bitmaps.get_bitmap(rank);
            if let Some(position) = self.find_position(
                simd,
                #[inline(always)]
                |block| load_block(simd, bitmap, block),
            ) {
                first_rows[category_count] = (position, rank as u32);
                category_count += 1;
            } else {
                self.bin_masks[column as usize] ^= 1 << rank;
            }
        }
        first_rows[..category_count].sort_unstable();
        let ranks = &first_rows.map(|(_, rank)| rank)[..category_count];
        splitter.subset.draw_branches(ranks, &splitter.ranked_columns[column as usize], stream, column);
        for &rank in ranks {
            if splitter.subset.get_branch(rank) == 1 {
                self.add_rows(simd, bitmaps.get_bitmap(rank as usize), sides);
            }
        }
        DrawnRule::LatestSubset
    }

    /// The first and the last bin that hold known values of the node, given the mask of those that can.
    #[inline(always)]
    fn find_bin_range<S: Simd>(&self, simd: S, bitmaps: &ColumnBitmaps, mask: u64) -> Option<(usize, usize)> {
        let mut last = mask.checked_ilog2()? as usize;
        let mut first = mask.trailing_zeros() as usize;
        first += find_prefix_len(
            last + 1 - first,
            #[inline(always)]
            |offset| {
                let higher = bitmaps.get_bitmap(first + offset);
                self.find_position(
                    simd,
                    #[inline(always)]
                    |block| load_block(simd, higher, block),
                )
                .is_none()
            },
        );
        let known = bitmaps.get_bitmap(last);
        last -= find_prefix_len(
            last.checked_sub(first)?,
            #[inline(always)]
            |offset| {
                let higher = bitmaps.get_bitmap(last - offset - 1);
                self.find_position(
                    simd,
                    #[inline(always)]
                    |block| load_block(simd, known, block) ^ load_block(simd, higher, block),
                )
                .is_none()
            },
        );
        Some((first, last))
    }

    /// The range of the numeric `column`, whose mask of bins it narrows.
    #[inline(always)]
    fn find_key_range<S: Simd>(&mut self, simd: S, bitmaps: &ColumnBitmaps, column: u32) -> KeyRange {
        const MISSING_BIT: u64 = 1 << MISSING_BIN;
        let mask = self.bin_masks[column as usize];
        let missing = bitmaps.get_bitmap(MISSING_BIN);
        let has_missing = mask & MISSING_BIT != 0
            && self
                .find_position(
                    simd,
                    #[inline(always)]
                    |block| load_block(simd, missing, block),
                )
                .is_some();
        self.bin_masks[column as usize] = if has_missing { MISSING_BIT } else { 0 };
        let Some((first, last)) = self.find_bin_range(simd, bitmaps, mask & !MISSING_BIT) else {
            return KeyRange { min: f32::INFINITY, max: f32::NEG_INFINITY, has_missing, is_one_rank: true };
        };
        self.bin_masks[column as usize] |= (u64::MAX << first) & (u64::MAX >> (63 - last));
        let is_in_node = |entry: &&BinEntry| get_bit(&self.bitmap, entry.position);
        let highest = bitmaps.get_entries(first).iter().find(is_in_node);
        let lowest = bitmaps.get_entries(last).iter().rfind(is_in_node);
        KeyRange {
            min: lowest.map_or(bitmaps.bins[last].max_key, |entry| entry.key),
            max: highest.map_or(bitmaps.bins[first].max_key, |entry| entry.key),
            has_missing,
            is_one_rank: first == last && highest.is_none(),
        }
    }

    #[inline(always)]
    pub(crate) fn evaluate_sides<S: Simd>(&self, simd: S, sides: &[BitBlock]) -> SplitImpurity {
        let mut sums = SquareSums::default();
        let mut start = 0;
        for class in &self.classes {
            let mut high_counts = u64x4::splat(simd, 0);
            for &block in &self.blocks[std::mem::replace(&mut start, class.end as usize)..class.end as usize] {
                high_counts += (load_block(simd, &self.bitmap, block) & load_block(simd, sides, block)).count_ones();
            }
            sums.add_class(high_counts.reduce_sum() as u32, class.row_count);
        }
        sums.into_impurity(self.row_count)
    }
}
