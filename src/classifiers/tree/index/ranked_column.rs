//! The dense ranks of one column: the highest value has rank 1, the next highest rank 2, and so on.

use crate::data::dataset::{Dataset, Features};
use crate::system::memory::allocate_with_capacity;

/// The rank of a missing value.
pub(crate) const MISSING_RANK: u32 = 0;

/// The number of quantile bins of a high-cardinality column. The first holds the missing values, the last holds the
/// implicit rank, and the others hold ranges of ranks with about equally many rows.
pub(crate) const QUANTILE_BIN_COUNT: usize = 256;

/// The number of low bits of an item of [`RankedColumn::sorted_rows`] that hold the row index.
const ROW_BITS: u32 = 30;

/// A [sort key](to_sort_key) and its row index. It is a tuple because a zero-filled vector of tuples, unlike one of
/// structs, is allocated without being written to.
pub(crate) type KeyedRow = (u64, u32);

/// One column, with ranks in place of values.
pub(crate) struct RankedColumn {
    /// The value of each rank.
    pub values: Vec<f64>,
    /// The rank that sorted runs omit: that of the mode if it fills a quarter of the column, as a sparse column's
    /// zero does, or else the last rank. Its class weights follow by subtraction from the node's.
    pub implicit_rank: u32,
    /// The fraction of the rows that are *stored*: whose rank is not `implicit_rank`.
    pub stored_fraction: f32,
    pub has_missing: bool,
    /// Whether its splits are subsets of categories. Two categories without missing values need only a threshold.
    pub is_unordered: bool,
    /// The stored rows by ascending rank. The bits above [`ROW_BITS`] hold the increase in rank from the previous row.
    sorted_rows: Vec<u32>,
    /// The rank of each row; empty for a column of sparse data in which few rows are stored.
    pub row_ranks: Vec<u32>,
    /// Its offset within a row of the bin matrix, if that holds its ranks.
    pub rank_bin_offset: Option<usize>,
    /// Its offset within a row of the bin matrix, if that holds its quantile bins.
    pub quantile_bin_offset: Option<usize>,
    /// For each quantile bin, the lowest rank in that bin or a later one.
    quantile_bin_starts: Vec<u32>,
}

/// Maps `value` to an integer that decreases as `value` increases, and NaN to 0.
#[inline]
pub(crate) fn to_sort_key(value: f64) -> u64 {
    let bits = value.to_bits();
    if value.is_nan() {
        0
    } else if value < 0.0 {
        bits
    } else {
        !bits & (u64::MAX >> 1)
    }
}

fn from_sort_key(key: u64) -> f64 {
    f64::from_bits(if key >> 63 == 1 { key } else { !key & (u64::MAX >> 1) })
}

/// The distinct values of a column, collected in rank order.
struct DistinctValues {
    values: Vec<f64>,
    /// The rank of the most frequent value; of several, the last.
    mode_rank: u32,
    mode_count: usize,
}

impl DistinctValues {
    /// Appends a value that occurs `count` times, and returns its rank.
    #[inline]
    fn push_value(&mut self, key: u64, count: usize) -> u32 {
        let rank = self.values.len() as u32;
        if count >= self.mode_count {
            self.mode_count = count;
            self.mode_rank = rank;
        }
        self.values.push(from_sort_key(key));
        rank
    }

    fn push_sorted_rows(&mut self, keyed_rows: &[KeyedRow]) {
        for ties in keyed_rows.chunk_by(|(left_key, _), (right_key, _)| left_key == right_key) {
            let (key, _) = ties[0];
            self.push_value(key, ties.len());
        }
    }
}

impl RankedColumn {
    /// Ranks `column` of `data`, given its non-zero values as `keyed_rows`.
    pub(crate) fn new(mut keyed_rows: Vec<KeyedRow>, data: &Dataset, column: usize) -> Self {
        let row_count = data.row_count();
        keyed_rows.sort_unstable_by_key(|&(key, _)| key);
        let zero_key = to_sort_key(0.0);
        let missing_count = keyed_rows.partition_point(|&(key, _)| key == 0);
        let first_negative = keyed_rows.partition_point(|&(key, _)| key < zero_key);
        let zero_count = row_count - keyed_rows.len();

        let mut distinct =
            DistinctValues { values: allocate_with_capacity(keyed_rows.len() + 2), mode_rank: 0, mode_count: 0 };
        distinct.values.push(f64::NAN);
        distinct.push_sorted_rows(&keyed_rows[missing_count..first_negative]);
        let zero_rank = (zero_count > 0).then(|| distinct.push_value(zero_key, zero_count));
        distinct.push_sorted_rows(&keyed_rows[first_negative..]);
        let DistinctValues { mut values, mode_rank, mode_count } = distinct;
        let implicit_rank = if 4 * mode_count >= row_count { mode_rank } else { values.len() as u32 - 1 }.max(1);
        if zero_rank.is_some_and(|rank| rank != implicit_rank) {
            insert_zero_rows(&mut keyed_rows, first_negative, row_count);
        }

        let has_row_ranks = match data.features() {
            Features::Dense(_) => true,
            Features::Sparse(matrix) => {
                8 * keyed_rows.len().max(matrix.values.len() / data.columns().len()) >= row_count
            }
        };
        let row_rank_count = if has_row_ranks { row_count } else { 0 };
        let mut row_ranks = allocate_with_capacity(row_rank_count);
        row_ranks.resize(row_rank_count, implicit_rank);
        let mut sorted_rows = allocate_with_capacity(keyed_rows.len());
        let mut rank = MISSING_RANK;
        let mut previous_rank = MISSING_RANK;
        for &(key, row) in &keyed_rows {
            while key != to_sort_key(values[rank as usize]) {
                rank += 1;
            }
            if rank != implicit_rank {
                sorted_rows.push(row | (rank - previous_rank) << ROW_BITS);
                previous_rank = rank;
                if has_row_ranks {
                    row_ranks[row as usize] = rank;
                }
            }
        }
        sorted_rows.shrink_to_fit();
        values.shrink_to_fit();
        Self {
            implicit_rank,
            stored_fraction: sorted_rows.len() as f32 / row_count as f32,
            has_missing: missing_count > 0,
            is_unordered: data.columns()[column].levels.is_some() && (missing_count > 0 || values.len() > 3),
            values,
            sorted_rows,
            row_ranks,
            rank_bin_offset: None,
            quantile_bin_offset: None,
            quantile_bin_starts: Vec::new(),
        }
    }

    fn has_byte_ranks(&self) -> bool {
        self.distinct_count() <= usize::from(u8::MAX)
    }

    /// Returns each row's rank if a byte holds it, or else its quantile bin if the column is ordered, mostly stored,
    /// and has its last rank as the implicit one.
    pub(crate) fn compute_bins(&mut self) -> Option<Vec<u8>> {
        if self.row_ranks.is_empty() {
            return None;
        }
        if self.has_byte_ranks() {
            return Some(self.row_ranks.iter().map(|&rank| rank as u8).collect());
        }
        if self.is_unordered || self.implicit_rank as usize != self.distinct_count() || self.stored_fraction < 0.25 {
            return None;
        }
        let mut bins = vec![(QUANTILE_BIN_COUNT - 1) as u8; self.row_ranks.len()];
        let mut bin_starts = vec![MISSING_RANK];
        let missing_count = self.iter_sorted().take_while(|stored| stored.rank == MISSING_RANK).count();
        let rows_per_bin = (self.stored_count() - missing_count).div_ceil(QUANTILE_BIN_COUNT - 2);
        let mut previous_rank = MISSING_RANK;
        let mut bin = 0;
        for (index, RankedRow { rank, row }) in self.iter_sorted().enumerate() {
            if rank != previous_rank {
                previous_rank = rank;
                bin = 1 + ((index - missing_count) / rows_per_bin) as u8;
            }
            bins[row] = bin;
            bin_starts.resize(usize::from(bin) + 1, rank);
        }
        bin_starts.resize(QUANTILE_BIN_COUNT, self.implicit_rank);
        self.quantile_bin_starts = bin_starts;
        Some(bins)
    }

    /// Records that the result of [`Self::compute_bins`] is at `offset` within a row of the bin matrix.
    pub(crate) fn set_bin_offset(&mut self, offset: usize) {
        if self.has_byte_ranks() {
            self.rank_bin_offset = Some(offset);
        } else {
            self.quantile_bin_offset = Some(offset);
        }
    }

    /// The quantile bin of `rank`, in a column that has quantile bins.
    pub(crate) fn find_quantile_bin(&self, rank: u32) -> u32 {
        self.quantile_bin_starts.partition_point(|&start| start <= rank) as u32 - 1
    }

    /// The number of distinct values that are not missing.
    #[inline]
    pub(crate) fn distinct_count(&self) -> usize {
        self.values.len() - 1
    }

    /// The number of rows whose rank is not `implicit_rank`.
    #[inline]
    pub(crate) fn stored_count(&self) -> usize {
        self.sorted_rows.len()
    }

    /// The stored rows by ascending rank.
    #[inline]
    pub(crate) fn iter_sorted(&self) -> impl Iterator<Item = RankedRow> {
        unpack_sorted_rows(&self.sorted_rows)
    }

    /// Keeps only the order of the rows, which takes a quarter of the memory.
    pub(crate) fn into_row_order(self) -> RowOrder {
        let implicit_value = self.values.get(self.implicit_rank as usize).copied().unwrap_or(f64::NAN);
        RowOrder { sorted_rows: self.sorted_rows, implicit_rank: self.implicit_rank, implicit_value }
    }

    /// The rank of `value`, which must occur in this column. For a column without `row_ranks`, whose zero is implicit.
    #[inline]
    pub(crate) fn find_rank(&self, value: f64) -> u32 {
        match value {
            0.0 => self.implicit_rank,
            _ if value.is_nan() => MISSING_RANK,
            _ => 1 + self.values[1..].partition_point(|&other| other > value) as u32,
        }
    }

    /// The bytes that it holds.
    pub(crate) fn measure_memory(&self) -> usize {
        let integer_count = self.sorted_rows.len() + self.row_ranks.len() + self.quantile_bin_starts.len();
        size_of::<Self>() + size_of_val(&self.values[..]) + integer_count * size_of::<u32>()
    }
}

/// The order of the rows in one column, with the fields of [`RankedColumn`] that describe it.
pub(crate) struct RowOrder {
    sorted_rows: Vec<u32>,
    pub implicit_rank: u32,
    /// The value of the rows that are not stored.
    pub implicit_value: f64,
}

impl RowOrder {
    /// The stored rows by ascending rank.
    #[inline]
    pub(crate) fn iter_sorted(&self) -> impl ExactSizeIterator<Item = RankedRow> {
        unpack_sorted_rows(&self.sorted_rows)
    }

    /// The bytes that it holds.
    pub(crate) fn measure_memory(&self) -> usize {
        size_of::<Self>() + size_of_val(&self.sorted_rows[..])
    }
}

#[inline]
fn unpack_sorted_rows(sorted_rows: &[u32]) -> impl ExactSizeIterator<Item = RankedRow> {
    let mut rank = MISSING_RANK;
    sorted_rows.iter().map(move |&packed| {
        rank += packed >> ROW_BITS;
        RankedRow { rank, row: (packed & ((1 << ROW_BITS) - 1)) as usize }
    })
}

/// A row index with its rank in one column.
#[derive(Clone, Copy)]
pub(crate) struct RankedRow {
    pub rank: u32,
    pub row: usize,
}

/// Inserts at `index` the rows below `row_count` that `keyed_rows` lacks, with the key of zero.
fn insert_zero_rows(keyed_rows: &mut Vec<KeyedRow>, index: usize, row_count: usize) {
    let mut is_zero = vec![true; row_count];
    for &(_, row) in &*keyed_rows {
        is_zero[row as usize] = false;
    }
    let zero_rows = (0..row_count as u32).filter(|&row| is_zero[row as usize]);
    keyed_rows.splice(index..index, zero_rows.map(|row| (to_sort_key(0.0), row)));
}
