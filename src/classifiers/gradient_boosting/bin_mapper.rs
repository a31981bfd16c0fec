//! Replaces the values of a column by bins that are chosen from the training rows alone.

use crate::classifiers::tree::fitted_tree::compute_midpoint;
use crate::classifiers::tree::index::ranked_column::{MISSING_RANK, RowOrder};
use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use std::cmp::Reverse;
use std::ops::Range;

/// The bin of a missing number, and of the categories that have no bin of their own.
pub(super) const OTHER_BIN: u8 = 0;

/// Arrays over the training rows are padded to a multiple of this length, the bits in a word of a bit set.
pub(super) const ROWS_PER_WORD: usize = 64;

/// A bin has at least this many rows, unless `min_leaf` is lower.
const MIN_BIN_ROWS: usize = 3;

/// A column with more than 255 categories becomes several features, up to this many.
const MAX_FEATURES_PER_COLUMN: usize = 16;

/// A feature stores the bin of every row if at least one row in this many is outside the implicit bin.
const DENSE_ROW_RATIO: usize = 8;

/// The hyperparameters that determine the bins.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct BinParams {
    pub max_bins: usize,
    pub min_leaf: usize,
}

/// What the bins after [`OTHER_BIN`] hold.
pub(super) enum BinValues {
    /// The largest value of each bin, ascending. The last is infinity.
    UpperBounds(Vec<f64>),
    /// The category of each bin, the most frequent first. It may be NaN.
    Categories(Vec<f64>),
}

/// The bin of each training row.
pub(super) enum RowBins {
    /// Padded with the default bin.
    Dense(Vec<u8>),
    /// Each row outside the default bin, with its bin.
    Sparse(Vec<(u32, u8)>),
}

/// A binned column. Its rows are the copies in the training sample, numbered from 0.
pub(super) struct Feature {
    pub column: u32,
    pub values: BinValues,
    pub row_bins: RowBins,
    /// The most frequent bin, which sparse layouts omit.
    pub default_bin: u8,
    /// The number of rows outside `default_bin`.
    pub stored_count: usize,
}

impl Feature {
    /// The number of bins, including [`OTHER_BIN`].
    #[inline]
    pub(super) fn count_bins(&self) -> usize {
        let (BinValues::UpperBounds(values) | BinValues::Categories(values)) = &self.values;
        values.len() + 1
    }

    /// Whether thresholds on the bins cover its splits: it is numeric, or has at most two categories.
    pub(super) fn is_ordered(&self) -> bool {
        matches!(self.values, BinValues::UpperBounds(_)) || self.count_bins() <= 3
    }

    /// Calls `visit` with each row outside the default bin, and its bin.
    #[inline]
    pub(super) fn visit_stored_rows(&self, mut visit: impl FnMut(usize, u8)) {
        match &self.row_bins {
            RowBins::Dense(bins) => {
                for (row, &bin) in bins.iter().enumerate().filter(|&(_, &bin)| bin != self.default_bin) {
                    visit(row, bin);
                }
            }
            RowBins::Sparse(entries) => {
                for &(row, bin) in entries {
                    visit(row as usize, bin);
                }
            }
        }
    }

    pub(super) fn measure_memory(&self) -> usize {
        let row_bytes = match &self.row_bins {
            RowBins::Dense(bins) => bins.len(),
            RowBins::Sparse(entries) => size_of_val(&entries[..]),
        };
        size_of::<Self>() + self.count_bins() * size_of::<f64>() + row_bytes
    }
}

/// The training rows that have one value.
#[derive(Clone)]
struct Run {
    rank: u32,
    row_count: u32,
    /// Its range of [`ColumnRuns::rows`]; empty for the implicit rank.
    stored: Range<u32>,
}

/// The training rows of one column, grouped by value.
struct ColumnRuns {
    /// By ascending value, followed by the run of missing values.
    runs: Vec<Run>,
    rows: Vec<u32>,
}

/// Bins the columns of a data set for one training sample.
pub(super) struct BinMapper<'a> {
    data: &'a Dataset,
    params: BinParams,
    /// The data set's row of each copy in the sample.
    source_rows: Vec<u32>,
    /// The copies of the data set's row `r` are `copy_starts[r]..copy_starts[r + 1]`.
    copy_starts: Vec<u32>,
}

impl<'a> BinMapper<'a> {
    pub(super) fn new(data: &'a Dataset, sample: &Sample, params: BinParams) -> Self {
        let mut copy_starts = vec![0; data.row_count() + 1];
        for (row, count) in sample.iter() {
            copy_starts[row as usize + 1] = count;
        }
        for row in 0..data.row_count() {
            copy_starts[row + 1] += copy_starts[row];
        }
        Self { data, params, source_rows: sample.copies(), copy_starts }
    }

    /// The features of `column`, whose rows are in this `order`. There is none if no split can satisfy `min_leaf`.
    pub(super) fn bin_column(&self, column: usize, order: &RowOrder) -> Vec<Feature> {
        if order.iter_sorted().len() == 0 {
            return Vec::new();
        }
        let column_runs = self.collect_runs(order);
        let runs = &column_runs.runs;
        let get_value = |run: &Run| match column_runs.rows[run.stored.start as usize..run.stored.end as usize] {
            [] => order.implicit_value,
            [row, ..] => self.data.value(self.source_rows[row as usize] as usize, column),
        };
        let mappings = if self.data.columns()[column].levels.is_some() {
            self.map_categories(runs, get_value)
        } else {
            vec![self.map_numbers(runs, get_value)]
        };
        let create_feature =
            |(values, run_bins): (BinValues, Vec<u8>)| self.create_feature(column, values, &column_runs, &run_bins);
        mappings.into_iter().filter_map(create_feature).collect()
    }

    fn collect_runs(&self, order: &RowOrder) -> ColumnRuns {
        let mut rows: Vec<u32> = Vec::with_capacity(order.iter_sorted().len());
        let mut runs: Vec<Run> = Vec::new();
        for stored in order.iter_sorted() {
            let start = rows.len() as u32;
            rows.extend(self.copy_starts[stored.row]..self.copy_starts[stored.row + 1]);
            let end = rows.len() as u32;
            match runs.last_mut() {
                Some(run) if run.rank == stored.rank => {
                    run.row_count += end - start;
                    run.stored.end = end;
                }
                _ if end > start => runs.push(Run { rank: stored.rank, row_count: end - start, stored: start..end }),
                _ => {}
            }
        }
        if rows.len() < self.source_rows.len() {
            let row_count = (self.source_rows.len() - rows.len()) as u32;
            let index = runs.partition_point(|run| run.rank < order.implicit_rank);
            runs.insert(index, Run { rank: order.implicit_rank, row_count, stored: 0..0 });
        }
        runs.reverse();
        ColumnRuns { runs, rows }
    }

    fn get_min_bin_rows(&self) -> usize {
        MIN_BIN_ROWS.min(self.params.min_leaf)
    }

    /// Assigns the `runs` to bins of about equal size. A value that would fill a bin has its own.
    fn map_numbers(&self, runs: &[Run], get_value: impl Fn(&Run) -> f64) -> (BinValues, Vec<u8>) {
        let max_bins = self.params.max_bins;
        let mut run_bins = vec![OTHER_BIN; runs.len()];
        let runs = &runs[..runs.partition_point(|run| run.rank != MISSING_RANK)];
        let row_count: usize = runs.iter().map(|run| run.row_count as usize).sum();
        let min_bin_rows = self.get_min_bin_rows();
        let has_bin_per_value = runs.len() <= max_bins;
        let frequent_count = if has_bin_per_value { 0 } else { row_count.div_ceil(max_bins) }.max(min_bin_rows);
        let is_frequent = |run: &Run| run.row_count as usize >= frequent_count;
        let mut remaining_rows: usize =
            runs.iter().filter(|run| !is_frequent(run)).map(|run| run.row_count as usize).sum();
        let mut remaining_bins = max_bins.saturating_sub(runs.iter().filter(|run| is_frequent(run)).count());

        let mut upper_bounds = Vec::new();
        let mut bin_rows = 0;
        for (index, run) in runs.iter().enumerate() {
            run_bins[index] = upper_bounds.len() as u8 + 1;
            bin_rows += run.row_count as usize;
            let Some(next) = runs.get(index + 1).filter(|_| upper_bounds.len() + 1 < max_bins) else { continue };
            let reaches_mean = bin_rows * remaining_bins >= remaining_rows;
            let is_full = has_bin_per_value || reaches_mean || is_frequent(run) || is_frequent(next);
            if is_full && bin_rows >= min_bin_rows {
                upper_bounds.push(compute_midpoint(get_value(run), get_value(next)));
                if is_frequent(run) {
                    bin_rows -= run.row_count as usize;
                } else {
                    remaining_bins = remaining_bins.saturating_sub(1);
                }
                remaining_rows -= std::mem::take(&mut bin_rows);
            }
        }
        upper_bounds.push(f64::INFINITY);
        (BinValues::UpperBounds(upper_bounds), run_bins)
    }

    /// Gives each category with enough rows a bin of one feature. Missing values are a category.
    fn map_categories(&self, runs: &[Run], get_value: impl Fn(&Run) -> f64) -> Vec<(BinValues, Vec<u8>)> {
        let has_enough_rows = |&index: &usize| runs[index].row_count as usize >= self.get_min_bin_rows();
        let mut indices: Vec<usize> = (0..runs.len()).filter(has_enough_rows).collect();
        indices.sort_by_key(|&index| Reverse(runs[index].row_count));
        let map_chunk = |indices: &[usize]| {
            let mut run_bins = vec![OTHER_BIN; runs.len()];
            for (&index, bin) in indices.iter().zip(1..=u8::MAX) {
                run_bins[index] = bin;
            }
            (BinValues::Categories(indices.iter().map(|&index| get_value(&runs[index])).collect()), run_bins)
        };
        indices.chunks(usize::from(u8::MAX)).take(MAX_FEATURES_PER_COLUMN).map(map_chunk).collect()
    }

    fn create_feature(&self, column: usize, values: BinValues, runs: &ColumnRuns, run_bins: &[u8]) -> Option<Feature> {
        let row_count = self.source_rows.len();
        let mut bin_counts = [0; 256];
        for (run, &bin) in runs.runs.iter().zip(run_bins) {
            bin_counts[usize::from(bin)] += run.row_count as usize;
        }
        let default_bin = (0..=u8::MAX).max_by_key(|&bin| bin_counts[usize::from(bin)])?;
        let stored_count = row_count - bin_counts[usize::from(default_bin)];
        if stored_count < self.params.min_leaf {
            return None;
        }
        let implicit_bin =
            runs.runs.iter().position(|run| run.stored.is_empty()).map_or(default_bin, |run| run_bins[run]);
        let stored_runs = runs.runs.iter().zip(run_bins).filter(|&(_, &bin)| bin != implicit_bin);
        let entries = stored_runs.flat_map(|(run, &bin)| {
            runs.rows[run.stored.start as usize..run.stored.end as usize].iter().map(move |&row| (row, bin))
        });
        let row_bins = if implicit_bin == default_bin && stored_count * DENSE_ROW_RATIO < row_count {
            RowBins::Sparse(entries.collect())
        } else {
            let mut bins = vec![implicit_bin; row_count.next_multiple_of(ROWS_PER_WORD)];
            bins[row_count..].fill(default_bin);
            for (row, bin) in entries {
                bins[row as usize] = bin;
            }
            RowBins::Dense(bins)
        };
        Some(Feature { column: column as u32, values, row_bins, default_bin, stored_count })
    }
}
