//! The leaf of each training row while a tree grows.
//!
//! A split is one sequential SIMD pass over all rows, which for trees of the usual size takes a fraction of the time
//! of moving row indices. Rows that the tree is not fitted on follow at no extra cost.

use super::bin_mapper::{Feature, ROWS_PER_WORD, RowBins};
use super::split::BinRule;
use crate::numeric::simd::vectorised;
use fearless_simd::prelude::*;
use fearless_simd::{mask8x32, u8x32};

/// The number of row indices that are extracted from a word between two checks for its end.
const EXTRACTION_STEP: usize = 4;

/// The index of the leaf of each row. A split leaf passes its index to the low branch.
pub(super) struct Partition {
    /// The low byte of each row's leaf index, and the high byte if a tree can have more than 256 leaves.
    leaf_bytes: [Vec<u8>; 2],
    /// A bit for each row that the tree is fitted on.
    pub sampled_words: Vec<u64>,
    /// A bit for each sampled row of the two branches of the last split.
    branches: [Vec<u64>; 2],
    row_indices: Vec<u32>,
    /// The bin of each row, for a feature with [`RowBins::Sparse`].
    expanded_bins: Vec<u8>,
}

impl Partition {
    pub(super) fn new(row_count: usize, max_leaves: usize) -> Self {
        let word_count = row_count.div_ceil(ROWS_PER_WORD);
        let padded_len = word_count * ROWS_PER_WORD;
        Self {
            leaf_bytes: [vec![0; padded_len], vec![0; if max_leaves > 256 { padded_len } else { 0 }]],
            sampled_words: vec![0; word_count],
            branches: [vec![0; word_count], vec![0; word_count]],
            row_indices: vec![0; padded_len + ROWS_PER_WORD],
            expanded_bins: vec![0; padded_len],
        }
    }

    /// Puts every row in leaf 0, and returns the sampled ones.
    pub(super) fn reset_to_root(&mut self) -> &[u32] {
        for bytes in &mut self.leaf_bytes {
            bytes.fill(0);
        }
        vectorised!(_simd => extract_rows(&self.sampled_words, &mut self.row_indices))
    }

    /// The sampled rows of one branch of the last split, ascending.
    pub(super) fn list_branch_rows(&mut self, branch: usize) -> &[u32] {
        vectorised!(_simd => extract_rows(&self.branches[branch], &mut self.row_indices))
    }

    /// Moves the rows of `leaf` for which `rule` selects the high branch to `new_leaf`, and returns how many of them
    /// are sampled.
    pub(super) fn split_leaf(&mut self, leaf: u16, new_leaf: u16, feature: &Feature, rule: BinRule) -> usize {
        let mut expanded_bins = std::mem::take(&mut self.expanded_bins);
        let bins = if let RowBins::Dense(bins) = &feature.row_bins {
            bins
        } else {
            expanded_bins.fill(feature.default_bin);
            feature.visit_stored_rows(|row, bin| expanded_bins[row] = bin);
            &expanded_bins
        };
        let high_count = vectorised!(simd => match rule {
            BinRule::Threshold { last_low_bin, is_other_high } => {
                // Subtracting 1 wraps the other bin around to the highest.
                let offset = u8::from(is_other_high);
                let first_high = last_low_bin + (1 - offset);
                self.move_rows(simd, leaf, new_leaf, bins, #[inline(always)] |bins| (bins - offset).simd_ge(first_high))
            }
            BinRule::Subset(high_bins) => {
                let set_bytes = u8x32::from_slice(simd, &high_bins.0);
                let bit_masks = u8x32::from_fn(simd, |index| 1 << (index % 8));
                self.move_rows(simd, leaf, new_leaf, bins, #[inline(always)] |bins| {
                    (set_bytes.swizzle_dyn(bins >> 3) & bit_masks.swizzle_dyn_within_blocks(bins & 7)).simd_ne(0)
                })
            }
        });
        self.expanded_bins = expanded_bins;
        high_count
    }

    #[inline(always)]
    fn move_rows<S: Simd>(
        &mut self,
        simd: S,
        leaf: u16,
        new_leaf: u16,
        bins: &[u8],
        is_high: impl Fn(u8x32<S>) -> mask8x32<S>,
    ) -> usize {
        let [leaf_low, leaf_high] = leaf.to_le_bytes().map(
            #[inline(always)]
            |byte| u8x32::splat(simd, byte),
        );
        let [new_low, new_high] = new_leaf.to_le_bytes().map(
            #[inline(always)]
            |byte| u8x32::splat(simd, byte),
        );
        let [low_bytes, high_bytes] = self.leaf_bytes.each_mut().map(|bytes| bytes.as_chunks_mut::<ROWS_PER_WORD>().0);
        let [low_words, high_words] = &mut self.branches;
        let inputs = bins.as_chunks::<ROWS_PER_WORD>().0.iter().zip(&self.sampled_words);
        let outputs = low_bytes.iter_mut().zip(low_words.iter_mut().zip(high_words));
        let mut high_count = 0;
        for (word, ((bins, sampled), (low_bytes, (low_word, high_word)))) in inputs.zip(outputs).enumerate() {
            let mut leaf_bits = 0;
            let mut moved_bits = 0;
            for start in [0, 32] {
                let lanes = start..start + 32;
                let low = u8x32::from_slice(simd, &low_bytes[lanes.clone()]);
                let is_bin_high = is_high(u8x32::from_slice(simd, &bins[lanes.clone()]));
                let mut is_in_leaf = low.simd_eq(leaf_low);
                if let Some(high_bytes) = high_bytes.get_mut(word) {
                    let high = u8x32::from_slice(simd, &high_bytes[lanes.clone()]);
                    is_in_leaf &= high.simd_eq(leaf_high);
                    (is_in_leaf & is_bin_high).select(new_high, high).store_slice(&mut high_bytes[lanes.clone()]);
                }
                let is_moved = is_in_leaf & is_bin_high;
                is_moved.select(new_low, low).store_slice(&mut low_bytes[lanes]);
                leaf_bits |= is_in_leaf.to_bitmask() << start;
                moved_bits |= is_moved.to_bitmask() << start;
            }
            *low_word = (leaf_bits ^ moved_bits) & sampled;
            *high_word = moved_bits & sampled;
            high_count += (moved_bits & sampled).count_ones() as usize;
        }
        high_count
    }

    /// Adds to the score of each row the value of its leaf.
    pub(super) fn add_leaf_values(&self, leaf_values: &[f32], scores: &mut [f32]) {
        let [low_bytes, high_bytes] = &self.leaf_bytes;
        if high_bytes.is_empty() {
            let mut table = [0.0; 256];
            table[..leaf_values.len()].copy_from_slice(leaf_values);
            for (scores, leaves) in scores.as_chunks_mut::<8>().0.iter_mut().zip(low_bytes.as_chunks::<8>().0) {
                let values = leaves.map(|leaf| table[usize::from(leaf)]);
                for (score, value) in scores.iter_mut().zip(values) {
                    *score += value;
                }
            }
        } else {
            for (score, (&low, &high)) in scores.iter_mut().zip(low_bytes.iter().zip(high_bytes)) {
                *score += leaf_values[usize::from(u16::from_le_bytes([low, high]))];
            }
        }
    }
}

/// The indices of the set bits of `words`, written to `buffer`, which has a word's length to spare.
#[inline(always)]
fn extract_rows<'a>(words: &[u64], buffer: &'a mut [u32]) -> &'a [u32] {
    let mut count = 0;
    for (&word, first_row) in words.iter().zip((0u32..).step_by(ROWS_PER_WORD)) {
        let slots: &mut [u32; ROWS_PER_WORD] = buffer[count..].first_chunk_mut().expect("the buffer is padded");
        count += word.count_ones() as usize;
        if word == u64::MAX {
            *slots = std::array::from_fn(|bit| first_row + bit as u32);
            continue;
        }
        let mut bits = word;
        // Writing past the last set bit is harmless, and makes the number of steps predictable.
        for step in slots.as_chunks_mut::<EXTRACTION_STEP>().0 {
            for slot in step {
                *slot = first_row + bits.trailing_zeros();
                bits &= bits.wrapping_sub(1);
            }
            if bits == 0 {
                break;
            }
        }
    }
    &buffer[..count]
}
