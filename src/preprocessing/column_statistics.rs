//! Statistics of each column over a sample of rows.
//!
//! Zeros are accounted for once per column instead of once per cell, so dense and sparse data give the same bits.

use crate::data::column_values::prefetch_next_columns;
use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::{Dataset, Features};
use crate::data::sample::Sample;
use crate::numeric::simd::vectorised;

/// Values are multiplied by this before they are summed, so that a sum of the largest `f64` values cannot overflow.
const SUM_SCALE: f64 = 1.0 / (1u64 << 40) as f64;

/// The number of dense columns that are accumulated together, one in each SIMD lane.
const INTERLEAVED_COLUMNS: usize = 4;

/// The statistics of a numeric column after mean imputation.
#[derive(Clone, Copy)]
pub(super) struct NumericStatistics {
    pub mean: f64,
    /// The population standard deviation.
    pub standard_deviation: f64,
    pub min: f64,
    pub max: f64,
    pub zero_fraction: f64,
}

/// The statistics of one column.
pub(super) enum ColumnStatistics {
    /// Every value is missing.
    Empty,
    Numeric(NumericStatistics),
    /// The number of rows at each level, followed by the number of missing values.
    Categorical(Vec<f64>),
}

/// The accumulators of the two-pass algorithm for the mean and variance, for `N` columns.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct NumericSums<const N: usize> {
    missing_count: [f64; N],
    nonzero_count: [f64; N],
    min: [f64; N],
    max: [f64; N],
    /// The sum of the values times [`SUM_SCALE`].
    scaled_sum: [f64; N],
    /// The power of two by which deviations are multiplied, so that their squares neither overflow nor underflow.
    deviation_scale: [f64; N],
    mean: [f64; N],
    /// The sum of the squared scaled deviations of the non-zero values.
    squared_deviations: [f64; N],
}

impl<const N: usize> NumericSums<N> {
    const EMPTY: Self = Self {
        missing_count: [0.0; N],
        nonzero_count: [0.0; N],
        min: [f64::INFINITY; N],
        max: [f64::NEG_INFINITY; N],
        scaled_sum: [0.0; N],
        deviation_scale: [0.0; N],
        mean: [0.0; N],
        squared_deviations: [0.0; N],
    };

    /// The first pass, for a row that occurs `count` times.
    #[inline(always)]
    fn add_values(&mut self, values: [f64; N], count: f64) {
        for (lane, value) in values.into_iter().enumerate() {
            self.missing_count[lane] += if value.is_nan() { count } else { 0.0 };
            self.min[lane] = if value < self.min[lane] { value } else { self.min[lane] };
            self.max[lane] = if value > self.max[lane] { value } else { self.max[lane] };
            let value = if value.is_nan() { 0.0 } else { value };
            self.nonzero_count[lane] += if value != 0.0 { count } else { 0.0 };
            self.scaled_sum[lane] += count * SUM_SCALE * value;
        }
    }

    /// Ends the first pass.
    fn compute_means(&mut self, row_count: f64) {
        for lane in 0..N {
            if self.missing_count[lane] == row_count {
                continue;
            }
            if self.count_zeros(lane, row_count) > 0.0 {
                self.min[lane] = self.min[lane].min(0.0);
                self.max[lane] = self.max[lane].max(0.0);
            }
            let mean = self.scaled_sum[lane] / (row_count - self.missing_count[lane]) / SUM_SCALE;
            self.mean[lane] = mean.clamp(self.min[lane], self.max[lane]);
            let (_, exponent) = libm::frexp(self.max[lane].max(-self.min[lane]));
            self.deviation_scale[lane] = libm::scalbn(1.0, -exponent.clamp(-1000, 1000));
        }
    }

    /// The second pass, for a row that occurs `count` times.
    #[inline(always)]
    fn add_deviations(&mut self, values: [f64; N], count: f64) {
        for (lane, value) in values.into_iter().enumerate() {
            let deviation = value * self.deviation_scale[lane] - self.mean[lane] * self.deviation_scale[lane];
            // The condition is false for both 0 and NaN.
            self.squared_deviations[lane] += if value.abs() > 0.0 { count * deviation * deviation } else { 0.0 };
        }
    }

    fn count_zeros(&self, lane: usize, row_count: f64) -> f64 {
        row_count - self.missing_count[lane] - self.nonzero_count[lane]
    }

    fn compute_statistics(&self, lane: usize, row_count: f64) -> ColumnStatistics {
        if self.missing_count[lane] == row_count {
            return ColumnStatistics::Empty;
        }
        let scaled_mean = self.mean[lane] * self.deviation_scale[lane];
        let zero_count = self.count_zeros(lane, row_count);
        let squared_deviations = self.squared_deviations[lane] + zero_count * scaled_mean * scaled_mean;
        ColumnStatistics::Numeric(NumericStatistics {
            mean: self.mean[lane],
            standard_deviation: (squared_deviations / row_count).sqrt() / self.deviation_scale[lane],
            min: self.min[lane],
            max: self.max[lane],
            zero_fraction: zero_count / row_count,
        })
    }
}

/// The statistics of every column of `data` over `sample`, in which each row counts as often as it occurs.
pub(super) fn compute_column_statistics(data: &Dataset, sample: &Sample) -> Vec<ColumnStatistics> {
    let row_count = sample.total_count() as f64;
    let create_statistics = |mut level_counts: Vec<f64>| match level_counts[..] {
        [] | [_] => ColumnStatistics::Empty,
        [.., missing_count] if missing_count == row_count => ColumnStatistics::Empty,
        _ => {
            // Sparse data does not store level 0.
            level_counts[0] = row_count - level_counts[1..].iter().sum::<f64>();
            ColumnStatistics::Categorical(level_counts)
        }
    };
    let mut statistics: Vec<_> = count_levels(data, sample).into_iter().map(create_statistics).collect();
    let numeric_columns: Vec<usize> =
        (0..statistics.len()).filter(|&column| data.schema().get_levels(column).is_none()).collect();
    match data.features() {
        Features::Dense(columns) => {
            for group in numeric_columns.chunks(INTERLEAVED_COLUMNS) {
                for &column in group {
                    prefetch_next_columns(columns, column);
                }
                // A short group repeats its last column.
                let values = std::array::from_fn(|lane| columns[group[lane.min(group.len() - 1)]].as_slice());
                let mut sums = NumericSums::EMPTY;
                accumulate_dense_rows(
                    values,
                    sample,
                    &mut sums,
                    #[inline(always)]
                    |sums, values, count| sums.add_values(values, count),
                );
                sums.compute_means(row_count);
                accumulate_dense_rows(
                    values,
                    sample,
                    &mut sums,
                    #[inline(always)]
                    |sums, values, count| sums.add_deviations(values, count),
                );
                for (lane, &column) in group.iter().enumerate() {
                    statistics[column] = sums.compute_statistics(lane, row_count);
                }
            }
        }
        Features::Sparse(matrix) => {
            let mut sums = vec![NumericSums::EMPTY; statistics.len()];
            visit_stored_cells(matrix, sample, |column, value, count| sums[column].add_values([value], count));
            for &column in &numeric_columns {
                sums[column].compute_means(row_count);
            }
            visit_stored_cells(matrix, sample, |column, value, count| sums[column].add_deviations([value], count));
            for column in numeric_columns {
                statistics[column] = sums[column].compute_statistics(0, row_count);
            }
        }
    }
    statistics
}

/// For each column, the number of stored values at each level and of missing ones. It is empty for a numeric column.
fn count_levels(data: &Dataset, sample: &Sample) -> Vec<Vec<f64>> {
    let level_lists = (0..data.schema().feature_count()).map(|column| data.schema().get_levels(column));
    let mut level_counts: Vec<Vec<f64>> =
        level_lists.map(|levels| levels.map_or_else(Vec::new, |levels| vec![0.0; levels.len() + 1])).collect();
    let add_value = |counts: &mut [f64], value: f64, count: f64| {
        counts[if value.is_nan() { counts.len() - 1 } else { value as u32 as usize }] += count;
    };
    match data.features() {
        Features::Dense(columns) => {
            for (counts, column) in level_counts.iter_mut().zip(columns).filter(|(counts, _)| !counts.is_empty()) {
                let column = column.as_slice();
                for (row, count) in sample.iter() {
                    add_value(counts, column[row as usize], f64::from(count));
                }
            }
        }
        Features::Sparse(_) if data.count_categorical_columns() == 0 => {}
        Features::Sparse(matrix) => visit_stored_cells(matrix, sample, |column, value, count| {
            if !level_counts[column].is_empty() {
                add_value(&mut level_counts[column], value, count);
            }
        }),
    }
    level_counts
}

/// Calls `visit(column, value, count of the row)` for each stored cell of the rows of `sample`.
fn visit_stored_cells(matrix: &CsrMatrix, sample: &Sample, mut visit: impl FnMut(usize, f64, f64)) {
    for (row, count) in sample.iter() {
        let (columns, values) = matrix.get_row(row as usize);
        for (&column, &value) in columns.iter().zip(values) {
            visit(column as usize, value, f64::from(count));
        }
    }
}

/// Calls `accumulate(sums, values, count of the row)` for each row of `sample` in the dense `columns`.
#[inline(never)]
fn accumulate_dense_rows(
    columns: [&[f64]; INTERLEAVED_COLUMNS],
    sample: &Sample,
    sums: &mut NumericSums<INTERLEAVED_COLUMNS>,
    accumulate: impl Fn(&mut NumericSums<INTERLEAVED_COLUMNS>, [f64; INTERLEAVED_COLUMNS], f64),
) {
    vectorised!(_simd => {
        // Slices of equal length share one bounds check, and local sums can stay in registers.
        let mut columns = columns;
        let row_count = columns[0].len();
        for column in &mut columns {
            *column = &column[..row_count];
        }
        let mut local_sums = *sums;
        for (row, count) in sample.iter() {
            let mut values = [0.0; INTERLEAVED_COLUMNS];
            for lane in 0..INTERLEAVED_COLUMNS {
                values[lane] = columns[lane][row as usize];
            }
            accumulate(&mut local_sums, values, f64::from(count));
        }
        *sums = local_sums;
    });
}
