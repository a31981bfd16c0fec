//! The random split of a column among unweighted rows under Gini impurity, with SIMD lanes across the rows.
//!
//! It gives the split of `random_threshold` or `random_subset` several times faster. A row is one integer, a side is
//! one bit, and the rows of a class on one side are counted by population counts.

use super::gini_sums::{SplitImpurity, SquareSums, compute_gini_impurity};
use super::random_draw::RandomDraw;
use super::rank_draw::{DrawnRule, RankSplitter};
use crate::classifiers::tree::index::key_matrix::{ColumnKind, KeyColumn, KeyLayout};
use crate::classifiers::tree::index::labeled_row::{ROW_BITS, ROW_MASK};
use crate::random::Stream;
use fearless_simd::{f32x8, i32x8, prelude::*, u32x8};

/// The number of rows in a [`Chunk`].
pub(crate) const CHUNK_LEN: usize = 8;

/// The number of chunks whose sides fill a [`SideWord`].
pub(crate) const CHUNKS_PER_WORD: usize = 8;

/// One value for each of [`CHUNK_LEN`] consecutive positions.
pub(crate) type Chunk<T> = [T; CHUNK_LEN];

/// The sides of 64 consecutive positions.
#[derive(Clone, Copy, Default)]
pub(crate) struct SideWord {
    /// Set for the high side, and unspecified past the node's last position.
    pub bits: u64,
    /// The number of high rows in all earlier words.
    earlier_count: u32,
}

/// The consecutive rows of one class.
#[derive(Clone, Copy, Default)]
pub(crate) struct ClassRun {
    pub last_position: u32,
    pub len: u32,
}

/// The buffers behind a [`KeyNode`].
pub(crate) struct KeyScratch {
    offsets: Vec<Chunk<u32>>,
    keys: Vec<Chunk<f32>>,
    runs: Vec<ClassRun>,
}

impl KeyScratch {
    pub(crate) fn new(class_count: usize) -> Self {
        Self { offsets: Vec::new(), keys: Vec::new(), runs: vec![ClassRun::default(); class_count] }
    }

    pub(crate) fn reserve_chunks(&mut self, chunk_count: usize) {
        self.offsets.resize(chunk_count, [0; CHUNK_LEN]);
        self.keys.resize(chunk_count, [0.0; CHUNK_LEN]);
    }
}

/// One node during its split search.
pub(crate) struct KeyNode<'a> {
    layout: KeyLayout<'a>,
    /// The labeled rows, grouped by class.
    rows: &'a [u32],
    /// Each row's offset within a column, at most `layout.max_row_offset`. The last chunk is padded with the last row.
    offsets: &'a [Chunk<u32>],
    /// The keys of the column that was gathered last.
    keys: &'a mut [Chunk<f32>],
    pub runs: &'a [ClassRun],
}

impl<'a> KeyNode<'a> {
    /// The node of the first `row_count` labeled rows of `chunks`, which is as short as possible.
    #[inline(always)]
    pub(crate) fn new<S: Simd>(
        simd: S,
        layout: KeyLayout<'a>,
        chunks: &'a [Chunk<u32>],
        row_count: usize,
        scratch: &'a mut KeyScratch,
    ) -> Self {
        let rows = &chunks.as_flattened()[..row_count];
        let offsets = &mut scratch.offsets[..chunks.len()];
        let runs = &mut scratch.runs[..];
        let last_row = u32x8::splat(simd, rows[row_count - 1]);
        let mut positions = u32x8::from_fn(simd, |lane| lane as u32);
        let mut previous_classes = u32x8::splat(simd, rows[0] >> ROW_BITS);
        let mut run_count = 0;
        let mut run_start = 0;
        for word in 0..chunks.len().div_ceil(CHUNKS_PER_WORD) {
            let first_chunk = word * CHUNKS_PER_WORD;
            let mut run_starts = 0;
            for index in first_chunk..chunks.len().min(first_chunk + CHUNKS_PER_WORD) {
                let is_row = positions.cast_signed().simd_lt(row_count as i32);
                let rows = is_row.select(u32x8::from_slice(simd, &chunks[index]), last_row);
                ((rows & ROW_MASK) * layout.row_stride).min(layout.max_row_offset).store_slice(&mut offsets[index]);
                let classes = rows >> ROW_BITS;
                let is_run_start = previous_classes.slide::<{ CHUNK_LEN - 1 }>(classes).simd_ne(classes);
                run_starts |= is_run_start.to_bitmask() << (index % CHUNKS_PER_WORD * CHUNK_LEN);
                previous_classes = classes;
                positions += CHUNK_LEN as u32;
            }
            while run_starts != 0 {
                let end = (first_chunk * CHUNK_LEN) as u32 + run_starts.trailing_zeros();
                runs[run_count] = ClassRun { last_position: end - 1, len: end - run_start };
                run_count += 1;
                run_start = end;
                run_starts &= run_starts - 1;
            }
        }
        runs[run_count] = ClassRun { last_position: row_count as u32 - 1, len: row_count as u32 - run_start };
        Self { layout, rows, offsets, keys: &mut scratch.keys[..chunks.len()], runs: &runs[..=run_count] }
    }

    /// The node's Gini impurity, multiplied by its number of rows.
    #[inline(always)]
    pub(crate) fn compute_impurity(&self) -> f64 {
        let square_sum = self.runs.iter().map(|run| u64::from(run.len).pow(2)).sum();
        compute_gini_impurity(self.rows.len() as u32, square_sum)
    }

    /// Draws the split of `column`, and writes the side of each row to `sides`.
    #[inline(always)]
    pub(crate) fn draw_sides<S: Simd>(
        &mut self,
        simd: S,
        column: u32,
        stream: Stream,
        splitter: &mut RankSplitter,
        sides: &mut [SideWord],
    ) -> DrawnRule {
        let KeyColumn { kind, has_missing } = splitter.key_columns[column as usize];
        let draw = RandomDraw::new(stream, column);
        let mut key_threshold = 0.0;
        let mut rule = None;
        if kind == ColumnKind::FewCategories {
            self.gather_keys(simd, column);
            rule = Some(replace_ranks_by_sides(simd, self.keys, draw));
        } else if kind != ColumnKind::ManyCategories {
            let mut range = self.gather_keys(simd, column);
            let mut is_missing_high = None;
            if has_missing && let Some(known_range) = replace_missing_keys(simd, self.keys, draw) {
                range = known_range;
                is_missing_high = Some(draw.is_missing_high());
            }
            let (min, max) = range;
            let is_constant = (min == max) & (kind == ColumnKind::Numbers) & is_missing_high.is_none();
            if RandomDraw::has_key_threshold(min, max) | is_constant {
                key_threshold = draw.compute_key_threshold(min, max);
                rule = Some(DrawnRule::Threshold { threshold: key_threshold.into(), is_missing_high });
            }
        }
        let rule = rule.unwrap_or_else(|| {
            let keys = self.keys.as_flattened_mut();
            splitter
                .draw_split(column, stream, self.rows.iter().copied(), |index, is_high| keys[index] = is_high.into())
        });
        let mut earlier_count = 0;
        for (chunks, word) in self.keys.chunks(CHUNKS_PER_WORD).zip(sides) {
            let mut bits = 0;
            for (index, chunk) in chunks.iter().enumerate() {
                bits |= f32x8::from_slice(simd, chunk).simd_gt(key_threshold).to_bitmask() << (index * CHUNK_LEN);
            }
            *word = SideWord { bits, earlier_count };
            earlier_count += bits.count_ones();
        }
        rule
    }

    /// Fills `self.keys` from `column`. Returns their minimum and maximum, which are unspecified if one is missing.
    #[inline(always)]
    fn gather_keys<S: Simd>(&mut self, simd: S, column: u32) -> (f32, f32) {
        let column_keys = self.layout.get_column(column);
        let mut min = f32x8::splat(simd, f32::INFINITY);
        let mut max = f32x8::splat(simd, f32::NEG_INFINITY);
        for (offsets, output) in self.offsets.iter().zip(&mut *self.keys) {
            // SAFETY: `Self::new` limits every offset to `max_row_offset`, which is the last index of `column_keys`.
            let keys = f32x8::from_fn(
                simd,
                #[inline(always)]
                |lane| unsafe { *column_keys.get_unchecked(offsets[lane] as usize) },
            );
            min = min.min(keys);
            max = max.max(keys);
            // Without the addition, the compiler stores each lane separately, which stalls the next vector load.
            (keys + 0.0).store_slice(output);
        }
        (min.reduce_min(), max.reduce_max())
    }

    #[inline(always)]
    pub(crate) fn evaluate_sides(&self, sides: &[SideWord]) -> SplitImpurity {
        let mut sums = SquareSums::default();
        for run in self.runs {
            let word = sides[run.last_position as usize / 64];
            let count_so_far = word.earlier_count + (word.bits << (63 - run.last_position % 64)).count_ones();
            sums.add_class(count_so_far - sums.high_count, run.len);
        }
        sums.into_impurity(self.rows.len() as u32)
    }
}

/// Draws a subset of the categories whose ranks are `keys`. Each key becomes 1 on the high side, and else 0.
#[inline(always)]
fn replace_ranks_by_sides<S: Simd>(simd: S, keys: &mut [Chunk<f32>], draw: RandomDraw) -> DrawnRule {
    let mut rank_masks = u32x8::splat(simd, 0);
    for chunk in &mut *keys {
        let masks = u32x8::splat(simd, 1) << f32x8::from_slice(simd, chunk).to_int::<i32x8<S>>().cast_unsigned();
        rank_masks |= masks;
        f32x8::from_bits(masks).store_slice(chunk);
    }
    let ranks = rank_masks.to_array().into_iter().fold(0, |ranks, mask| ranks | mask);
    let mut branches = draw.compute_subset(ranks.count_ones());
    let mut unseen_ranks = ranks;
    let mut high_ranks = 0;
    for chunk in &*keys {
        if (f32x8::from_slice(simd, chunk).to_bits() & unseen_ranks).simd_eq(0).all_true() {
            continue;
        }
        for key in chunk {
            let new_rank = key.to_bits() & unseen_ranks;
            unseen_ranks ^= new_rank;
            high_ranks |= new_rank * (branches & 1) as u32;
            branches >>= u32::from(new_rank != 0);
        }
        if unseen_ranks == 0 {
            break;
        }
    }
    for chunk in keys {
        let is_low = (f32x8::from_slice(simd, chunk).to_bits() & high_ranks).simd_eq(0);
        is_low.select(f32x8::splat(simd, 0.0), f32x8::splat(simd, 1.0)).store_slice(chunk);
    }
    DrawnRule::Subset { ranks, high_ranks }
}

/// Replaces missing `keys` by the infinity on the side of `draw`. If there were any, returns the range of the others.
#[inline(always)]
fn replace_missing_keys<S: Simd>(simd: S, keys: &mut [Chunk<f32>], draw: RandomDraw) -> Option<(f32, f32)> {
    let replacement = f32x8::splat(simd, f32::INFINITY).copysign(f32::from(draw.is_missing_high()) - 0.5);
    let mut min = f32x8::splat(simd, f32::INFINITY);
    let mut max = f32x8::splat(simd, f32::NEG_INFINITY);
    let mut missing_lanes = 0;
    for chunk in keys {
        let keys = f32x8::from_slice(simd, chunk);
        min = min.min_precise(keys);
        max = max.max_precise(keys);
        missing_lanes |= keys.is_nan().to_bitmask();
        keys.is_nan().select(replacement, keys).store_slice(chunk);
    }
    (missing_lanes != 0).then_some((min.reduce_min(), max.reduce_max()))
}
