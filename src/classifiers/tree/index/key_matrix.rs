//! The [key](super::key) of every value of a data set. The key of a category is its rank.

use super::bitmap_index::BitmapIndex;
use super::key::round_up_to_key;
use super::labeled_row::{MAX_CLASS_COUNT, ROW_BITS};
use super::rank_index::RankIndex;
use super::row_major::transpose_columns;
use crate::data::dataset::{Dataset, Shape};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::fit_cache::CacheKey;
use crate::learn::view::View;
use crate::system::memory::allocate_with_capacity;
use std::sync::Arc;

/// A data set with more columns has no row-major copy, since a node would read too little of each row.
const MAX_ROW_MAJOR_WIDTH: usize = 128;

/// The largest number of ranks of a categorical column for which a set of them is a 32-bit mask.
pub(crate) const MAX_CATEGORY_RANKS: usize = 32;

/// What the keys of a column stand for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ColumnKind {
    /// Numbers whose distinct values have distinct keys.
    Numbers,
    /// Numbers of which some distinct values have equal keys.
    RoundedNumbers,
    /// Categories with at most [`MAX_CATEGORY_RANKS`] ranks.
    FewCategories,
    ManyCategories,
}

/// What the keys of a column do not show.
#[derive(Clone, Copy)]
pub(crate) struct KeyColumn {
    pub kind: ColumnKind,
    pub has_missing: bool,
}

impl KeyColumn {
    #[inline(always)]
    pub(crate) fn is_categorical(self) -> bool {
        matches!(self.kind, ColumnKind::FewCategories | ColumnKind::ManyCategories)
    }
}

/// The key of each row and column; NaN for a missing number.
pub(crate) struct KeyMatrix {
    pub columns: Vec<KeyColumn>,
    column_major: Vec<f32>,
    /// Empty for more than [`MAX_ROW_MAJOR_WIDTH`] columns.
    row_major: Vec<f32>,
    row_count: usize,
    /// The same values as bitmaps, if they save time.
    pub bitmaps: Option<BitmapIndex>,
}

/// One layout of a [`KeyMatrix`]. A key is at `row * row_stride + column * column_stride`.
#[derive(Clone, Copy)]
pub(crate) struct KeyLayout<'a> {
    keys: &'a [f32],
    pub row_stride: u32,
    column_stride: usize,
    /// The offset of the last row within a column.
    pub max_row_offset: u32,
}

impl<'a> KeyLayout<'a> {
    /// The keys from the first row of `column` to its last, which is at `max_row_offset`.
    #[inline(always)]
    pub(crate) fn get_column(&self, column: u32) -> &'a [f32] {
        &self.keys[column as usize * self.column_stride..][..self.max_row_offset as usize + 1]
    }
}

#[derive(PartialEq, Eq, Hash)]
struct KeyMatrixKey;

impl CacheKey for KeyMatrixKey {
    type Value = Option<KeyMatrix>;

    fn measure_memory(matrix: &Option<KeyMatrix>) -> u64 {
        let Some(KeyMatrix { column_major, row_major, bitmaps, .. }) = matrix else { return 0 };
        let bitmap_bytes = bitmaps.as_ref().map_or(0, BitmapIndex::measure_memory);
        (size_of_val(&column_major[..]) + size_of_val(&row_major[..]) + bitmap_bytes) as u64
    }
}

impl KeyMatrix {
    /// The keys of the data set of `view`, computed on first use. `None` if a column is sparse, or a row and its
    /// class do not fit in a labeled row.
    pub(crate) fn get_or_compute(view: &View, context: &FitContext) -> FitResult<Arc<Option<Self>>> {
        let index = RankIndex::get_or_compute(view, context)?;
        view.dataset_cache().get_or_compute(KeyMatrixKey, context, |context| Self::new(view.data(), &index, context))
    }

    /// An upper bound on its bytes. Sparse data has keys only if about an eighth of its values are stored.
    pub(crate) fn estimate_memory(shape: &Shape) -> u64 {
        let has_keys = 16.0 * shape.cells_per_row >= shape.column_count as f64;
        let copy_count = if shape.column_count <= MAX_ROW_MAJOR_WIDTH { 2 } else { 1 };
        let key_bytes = copy_count * size_of::<f32>() * shape.row_count * shape.column_count;
        u64::from(has_keys) * (key_bytes as u64 + BitmapIndex::estimate_memory(shape))
    }

    fn new(data: &Dataset, index: &RankIndex, context: &FitContext) -> FitResult<Option<Self>> {
        let row_count = data.row_count();
        let width = index.columns.len();
        if width == 0
            || row_count >= 1 << ROW_BITS
            || data.classes.len() > MAX_CLASS_COUNT
            || index.columns.iter().any(|ranked| ranked.row_ranks.is_empty())
        {
            return Ok(None);
        }
        let mut column_major = allocate_with_capacity(row_count * width);
        let mut columns = Vec::with_capacity(width);
        for (column, ranked) in index.columns.iter().enumerate() {
            context.check()?;
            let is_categorical = data.columns()[column].levels.is_some();
            let to_key =
                |(rank, &value): (usize, &f64)| if is_categorical { rank as f32 } else { round_up_to_key(value) };
            let rank_keys: Vec<f32> = ranked.values.iter().enumerate().map(to_key).collect();
            column_major.extend(ranked.row_ranks.iter().map(|&rank| rank_keys[rank as usize]));
            let kind = match is_categorical {
                true if ranked.values.len() <= MAX_CATEGORY_RANKS => ColumnKind::FewCategories,
                true => ColumnKind::ManyCategories,
                false if rank_keys.array_windows().all(|[higher, lower]| higher != lower) => ColumnKind::Numbers,
                false => ColumnKind::RoundedNumbers,
            };
            columns.push(KeyColumn { kind, has_missing: ranked.has_missing });
        }
        let copied_columns: Vec<&[f32]> =
            column_major.chunks(row_count).filter(|_| width <= MAX_ROW_MAJOR_WIDTH).collect();
        let row_major = transpose_columns(&copied_columns, context, |_, key| key)?;
        Ok(Some(Self { columns, column_major, row_major, row_count, bitmaps: BitmapIndex::new(data, index, context)? }))
    }

    /// The number of rows below which a node that reads `sampled_count` columns touches fewer cache lines by rows.
    pub(crate) fn compute_row_major_limit(&self, sampled_count: usize) -> usize {
        let width = self.columns.len();
        if self.row_major.is_empty() || width > 16 * sampled_count {
            0
        } else {
            self.row_count * sampled_count / width / 2
        }
    }

    #[inline]
    pub(crate) fn get_layout(&self, is_row_major: bool) -> KeyLayout<'_> {
        let last_row = self.row_count as u32 - 1;
        if is_row_major {
            let row_stride = self.columns.len() as u32;
            KeyLayout { keys: &self.row_major, row_stride, column_stride: 1, max_row_offset: last_row * row_stride }
        } else {
            KeyLayout {
                keys: &self.column_major,
                row_stride: 1,
                column_stride: self.row_count,
                max_row_offset: last_row,
            }
        }
    }
}
