//! The random splits of several small nodes, with one node in each SIMD lane. It gives the splits of `key_scan`.
//!
//! A node of a few rows cannot fill a vector, and its search is one chain of dependent instructions and unpredictable
//! branches. A batch has eight such chains, no reduction across lanes, and loops whose lengths seldom change.

use super::random_draw::RandomDraw;
use super::rank_draw::{DrawnRule, RankSplitter};
use crate::classifiers::tree::index::key_matrix::{ColumnKind, KeyLayout};
use crate::classifiers::tree::index::labeled_row::{LabeledRow, ROW_BITS, ROW_MASK};
use crate::numeric::bits::iter_set_bits;
use crate::random::{Stream, Substreams};
use fearless_simd::{f32x8, f64x8, i32x8, i64x8, mask32x8, prelude::*, u32x8};

/// The number of nodes in a batch.
pub(crate) const BATCH_LEN: usize = 8;

/// The most rows of a node, so that a set of them is a 32-bit mask.
pub(crate) const MAX_NODE_ROWS: usize = 32;

/// One value for each node of a batch.
pub(crate) type Lanes<T> = [T; BATCH_LEN];

/// The rows of a small node within a shared buffer, where they are grouped by class.
#[derive(Clone, Copy, Default)]
pub(crate) struct MaskedRows {
    pub start: u32,
    /// Has bit `i` if the row at `start + i` belongs to the node. It is not 0.
    pub mask: u32,
}

impl MaskedRows {
    #[inline(always)]
    pub(crate) fn iter(self, buffer: &[LabeledRow]) -> impl Iterator<Item = LabeledRow> {
        iter_set_bits(self.mask.into()).map(move |index| buffer[self.start as usize + index])
    }
}

/// The `i`th row of each node. A node with fewer rows is padded with its last one.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct RowLanes {
    /// Its offset within a column, at most `max_row_offset` of the layout.
    offsets: Lanes<u32>,
    /// Its bit of [`MaskedRows::mask`]; 0 for padding.
    bits: Lanes<u32>,
    /// The number of earlier rows of its class; 0 for padding.
    earlier_counts: Lanes<i32>,
    /// Its key in the column that was gathered last.
    keys: Lanes<f32>,
}

/// The buffers behind a [`NodeBatch`].
#[derive(Default)]
pub(crate) struct BatchScratch([RowLanes; MAX_NODE_ROWS]);

/// The split of one column of each node.
#[derive(Clone, Copy, Default)]
pub(crate) struct SplitLanes {
    pub columns: Lanes<u32>,
    /// The part of [`MaskedRows::mask`] on the high side.
    pub high_masks: Lanes<u32>,
    thresholds: Lanes<f32>,
    ranks: Lanes<u32>,
    high_ranks: Lanes<u32>,
    /// These have a bit for each lane.
    subset_lanes: u8,
    missing_lanes: u8,
    missing_high_lanes: u8,
    rank_lanes: u8,
}

impl SplitLanes {
    /// The rule of `lane`, or `None` if it is that of [`RankSplitter::draw_split`].
    #[inline(always)]
    pub(crate) fn get_rule(&self, lane: usize) -> Option<DrawnRule> {
        let has_lane = |lanes: u8| lanes >> lane & 1 == 1;
        if has_lane(self.rank_lanes) {
            None
        } else if has_lane(self.subset_lanes) {
            Some(DrawnRule::Subset { ranks: self.ranks[lane], high_ranks: self.high_ranks[lane] })
        } else {
            let is_missing_high = has_lane(self.missing_lanes).then_some(has_lane(self.missing_high_lanes));
            Some(DrawnRule::Threshold { threshold: self.thresholds[lane].into(), is_missing_high })
        }
    }
}

/// A batch of nodes during their split search.
pub(crate) struct NodeBatch<'a, S: Simd> {
    simd: S,
    layout: KeyLayout<'a>,
    buffer: &'a [LabeledRow],
    nodes: Lanes<MaskedRows>,
    streams: Lanes<Stream>,
    draw_streams: Lanes<Substreams>,
    rows: &'a mut [RowLanes],
    row_counts: i32x8<S>,
    impurities: f64x8<S>,
}

/// The lanes in which `predicate` holds.
#[inline(always)]
fn select_lanes<S: Simd>(simd: S, predicate: impl Fn(usize) -> bool) -> mask32x8<S> {
    i32x8::from_fn(
        simd,
        #[inline(always)]
        |lane| predicate(lane).into(),
    )
    .simd_gt(0)
}

/// The Gini impurity, multiplied by `row_counts`, of rows of which `pair_counts` pairs have equal classes. It divides the
/// same integers as `key_scan`, and is NaN without rows.
#[inline(always)]
fn compute_gini_impurities<S: Simd>(simd: S, row_counts: i32x8<S>, pair_counts: i32x8<S>) -> f64x8<S> {
    let to_floats = |integers: i32x8<S>| {
        f64x8::from_fn(
            simd,
            #[inline(always)]
            |lane| integers[lane].into(),
        )
    };
    to_floats(row_counts * (row_counts - 1) - (pair_counts + pair_counts)) / to_floats(row_counts)
}

impl<'a, S: Simd> NodeBatch<'a, S> {
    /// The batch of `nodes`, whose rows are in `buffer`.
    #[inline(always)]
    pub(crate) fn new(
        simd: S,
        layout: KeyLayout<'a>,
        buffer: &'a [LabeledRow],
        nodes: Lanes<MaskedRows>,
        streams: Lanes<Stream>,
        scratch: &'a mut BatchScratch,
    ) -> Self {
        let zero = i32x8::splat(simd, 0);
        let mut masks = u32x8::from_fn(simd, |lane| nodes[lane].mask);
        let row_counts = masks.count_ones().cast_signed();
        let rows = &mut scratch.0[..row_counts.reduce_max() as usize];
        let starts = u32x8::from_fn(simd, |lane| nodes[lane].start);
        let mut indices = starts;
        // The offsets first hold indices into `buffer`. Reading them in a second loop lets these stores complete.
        for row in &mut *rows {
            let bits = masks & (zero.cast_unsigned() - masks);
            masks ^= bits;
            // The exponent of a power of two is the index of its bit.
            let exponents = (bits.cast_signed().to_float::<f32x8<S>>().to_bits() >> 23) & 0xff;
            indices = bits.simd_eq(0).select(indices, starts + exponents - 127);
            bits.store_slice(&mut row.bits);
            indices.store_slice(&mut row.offsets);
        }
        let mut previous_classes = u32x8::splat(simd, u32::MAX);
        let mut earlier_counts = zero;
        let mut pair_counts = zero;
        for row in &mut *rows {
            let labeled_rows = u32x8::from_fn(
                simd,
                #[inline(always)]
                |lane| buffer[row.offsets[lane] as usize],
            );
            ((labeled_rows & ROW_MASK) * layout.row_stride).min(layout.max_row_offset).store_slice(&mut row.offsets);
            let classes = labeled_rows >> ROW_BITS;
            let continues_class = classes.simd_eq(previous_classes) & u32x8::from_slice(simd, &row.bits).simd_ne(0);
            earlier_counts = (earlier_counts + 1) & continues_class.to_vector();
            earlier_counts.store_slice(&mut row.earlier_counts);
            pair_counts += earlier_counts;
            previous_classes = classes;
        }
        let impurities = compute_gini_impurities(simd, row_counts, pair_counts);
        let draw_streams = streams.map(RandomDraw::derive_streams);
        Self { simd, layout, buffer, nodes, streams, draw_streams, rows, row_counts, impurities }
    }

    /// Draws the splits of `split.columns`, and evaluates those of the `active_lanes`. Returns the bits of each decrease
    /// in impurity, which are -1 if a side has fewer than `min_leaf` rows, or `None` if every column is constant.
    #[inline(always)]
    pub(crate) fn evaluate_columns(
        &mut self,
        split: &mut SplitLanes,
        active_lanes: u64,
        min_leaf: i32,
        splitter: &mut RankSplitter,
    ) -> Option<i64x8<S>> {
        let simd = self.simd;
        let columns = split.columns;
        let (min, max, has_missing) = self.gather_keys(columns);
        let kinds = i32x8::from_fn(
            simd,
            #[inline(always)]
            |lane| splitter.key_columns[columns[lane] as usize].kind as i32,
        );
        let is_constant = min.simd_ge(max) & kinds.simd_ne(ColumnKind::RoundedNumbers as i32);
        if (!is_constant | has_missing).to_bitmask() & active_lanes == 0 {
            return None;
        }

        let draws: Lanes<RandomDraw> =
            std::array::from_fn(|lane| RandomDraw::from_streams(self.draw_streams[lane], columns[lane]));
        let (thresholds, has_key_threshold) = RandomDraw::compute_key_thresholds(simd, &draws, min, max);
        let mut thresholds = is_constant.select(f32x8::splat(simd, f32::INFINITY), thresholds);
        thresholds.store_slice(&mut split.thresholds);
        let is_subset = kinds.simd_eq(ColumnKind::FewCategories as i32) & !is_constant;
        let is_keyed = (has_key_threshold & kinds.simd_ne(ColumnKind::ManyCategories as i32)) | is_constant | is_subset;
        split.subset_lanes = (is_subset.to_bitmask() & active_lanes) as u8;
        split.rank_lanes = (!is_keyed.to_bitmask() & active_lanes) as u8;
        split.missing_lanes = has_missing.to_bitmask() as u8;
        if split.missing_lanes != 0 {
            let is_missing_high = is_constant
                | select_lanes(
                    simd,
                    #[inline(always)]
                    |lane| draws[lane].is_missing_high(),
                );
            split.missing_high_lanes = is_missing_high.to_bitmask() as u8;
            self.replace_keys_by_sides(thresholds, is_missing_high, has_missing);
            thresholds = has_missing.select(f32x8::splat(simd, 0.0), thresholds);
        }
        if split.subset_lanes != 0 {
            self.replace_ranks_by_sides(&draws, is_subset, split);
        }
        for lane in iter_set_bits(split.rank_lanes.into()).map(|lane| lane % BATCH_LEN) {
            let set_side = |index: usize, is_high: bool| self.rows[index].keys[lane] = is_high.into();
            splitter.draw_split(columns[lane], self.streams[lane], self.nodes[lane].iter(self.buffer), set_side);
        }
        Some(self.evaluate_sides((is_subset | !is_keyed).select(f32x8::splat(simd, 0.0), thresholds), min_leaf, split))
    }

    /// Fills the keys from `columns`. Returns the minimum and the maximum of the known ones, and whether one is missing.
    #[inline(always)]
    fn gather_keys(&mut self, columns: Lanes<u32>) -> (f32x8<S>, f32x8<S>, mask32x8<S>) {
        let simd = self.simd;
        let mut column_keys = [&[][..]; BATCH_LEN];
        for lane in 0..BATCH_LEN {
            column_keys[lane] = self.layout.get_column(columns[lane]);
        }
        let mut min = f32x8::splat(simd, f32::INFINITY);
        let mut max = f32x8::splat(simd, f32::NEG_INFINITY);
        let mut has_missing = mask32x8::splat(simd, false);
        for row in &mut *self.rows {
            // SAFETY: `Self::new` limits every offset to `max_row_offset`, which is the last index of a column.
            let keys = f32x8::from_fn(
                simd,
                #[inline(always)]
                |lane| unsafe { *column_keys[lane].get_unchecked(row.offsets[lane] as usize) },
            );
            min = keys.simd_lt(min).select(keys, min);
            max = keys.simd_gt(max).select(keys, max);
            has_missing |= keys.is_nan();
            // Without the addition, the compiler stores each lane separately, which stalls the next vector load.
            (keys + 0.0).store_slice(&mut row.keys);
        }
        (min, max, has_missing)
    }

    /// In the lanes of `has_missing`, each key becomes 1 on the high side, and else 0.
    #[inline(always)]
    fn replace_keys_by_sides(&mut self, thresholds: f32x8<S>, is_missing_high: mask32x8<S>, has_missing: mask32x8<S>) {
        for row in &mut *self.rows {
            let keys = f32x8::from_slice(self.simd, &row.keys);
            let is_high = keys.simd_gt(thresholds) | (keys.is_nan() & is_missing_high);
            has_missing.select(to_side_keys(self.simd, is_high), keys).store_slice(&mut row.keys);
        }
    }

    /// In the lanes of `is_subset`, draws a subset of the categories. Each key becomes 1 on the high side, and else 0.
    #[inline(always)]
    fn replace_ranks_by_sides(&mut self, draws: &Lanes<RandomDraw>, is_subset: mask32x8<S>, split: &mut SplitLanes) {
        let simd = self.simd;
        let mut unseen_ranks = u32x8::splat(simd, 0);
        for row in &*self.rows {
            unseen_ranks |= to_rank_bits(simd, f32x8::from_slice(simd, &row.keys));
        }
        unseen_ranks.store_slice(&mut split.ranks);
        let mut branches = u32x8::from_fn(
            simd,
            #[inline(always)]
            |lane| draws[lane].compute_subset(split.ranks[lane].count_ones()) as u32,
        );
        let mut high_ranks = u32x8::splat(simd, 0);
        for row in &mut *self.rows {
            let keys = f32x8::from_slice(simd, &row.keys);
            let rank_bits = to_rank_bits(simd, keys);
            let new_ranks = rank_bits & unseen_ranks;
            unseen_ranks ^= new_ranks;
            high_ranks |= new_ranks & (branches & 1).simd_eq(1).to_vector().cast_unsigned();
            branches = new_ranks.simd_eq(0).select(branches, branches >> 1);
            is_subset.select(to_side_keys(simd, (rank_bits & high_ranks).simd_ne(0)), keys).store_slice(&mut row.keys);
        }
        high_ranks.store_slice(&mut split.high_ranks);
    }

    /// The result of [`Self::evaluate_columns`] for the splits of the keys at `thresholds`.
    #[inline(always)]
    fn evaluate_sides(&self, thresholds: f32x8<S>, min_leaf: i32, split: &mut SplitLanes) -> i64x8<S> {
        let simd = self.simd;
        let zero = i32x8::splat(simd, 0);
        let mut high_masks = zero.cast_unsigned();
        let mut high_pairs = zero;
        let mut low_pairs = zero;
        // The number of earlier rows of the same class on the high side. A new class has no earlier rows.
        let mut earlier_high = zero;
        for row in &*self.rows {
            let is_high = f32x8::from_slice(simd, &row.keys).simd_gt(thresholds).to_vector();
            let earlier_counts = i32x8::from_slice(simd, &row.earlier_counts);
            earlier_high = earlier_high.min(earlier_counts);
            high_pairs += earlier_high & is_high;
            low_pairs += (earlier_counts - earlier_high) & !is_high;
            earlier_high -= is_high;
            high_masks |= u32x8::from_slice(simd, &row.bits) & is_high.cast_unsigned();
        }
        high_masks.store_slice(&mut split.high_masks);
        let high_counts = high_masks.count_ones().cast_signed();
        let low_counts = self.row_counts - high_counts;
        let impurities = compute_gini_impurities(simd, high_counts, high_pairs)
            + compute_gini_impurities(simd, low_counts, low_pairs);
        let decreases: i64x8<S> = (self.impurities - impurities).bitcast();
        let is_rejected = high_counts.min(low_counts).simd_lt(min_leaf).to_vector();
        decreases.max(0)
            | i64x8::from_fn(
                simd,
                #[inline(always)]
                |lane| is_rejected[lane].into(),
            )
    }
}

/// The mask of each rank. It is unspecified for a key that is not a rank below 32.
#[inline(always)]
fn to_rank_bits<S: Simd>(simd: S, keys: f32x8<S>) -> u32x8<S> {
    u32x8::splat(simd, 1) << (keys.to_int::<i32x8<S>>().cast_unsigned() & 31)
}

#[inline(always)]
fn to_side_keys<S: Simd>(simd: S, is_high: mask32x8<S>) -> f32x8<S> {
    is_high.select(f32x8::splat(simd, 1.0), f32x8::splat(simd, 0.0))
}
