//! Weighted sums and sums of squares of every column, for each class, in one pass over the training rows.
//!
//! Values are shifted by an *anchor*, the column's first training value, which avoids cancellation. Zeros are accounted
//! for once per column instead of once per cell, so dense and sparse data give the same bits.

use super::training_columns::VALUES_PER_TASK;
use crate::data::column_values::ColumnValues;
use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::{Features, Shape};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::view::View;
use crate::numeric::simd::vectorised;
use fearless_simd::{f64x8, prelude::*};
use std::ops::Range;

/// The number of dense columns that are summed at a time, one in each SIMD lane.
const LANES: usize = 8;

/// The largest number of [`Sums`] that one task holds.
const MAX_SUMS_PER_TASK: usize = 1 << 20;

/// The sums of the stored (nonzero) values of one column in one class.
#[derive(Clone, Copy, Default)]
struct Sums {
    stored_weight: f64,
    missing_weight: f64,
    shifted_sum: f64,
    shifted_squares: f64,
}

/// The moments of one column in one class. Sums are over the known values, minus [`ColumnMoments::anchor`].
#[derive(Clone, Copy)]
pub(super) struct ClassMoments {
    /// The weight of all rows of the class.
    pub weight: f64,
    /// The weight of the rows whose value is not missing.
    pub known_weight: f64,
    pub shifted_sum: f64,
    pub shifted_squares: f64,
}

/// The moments of one column, for each class that has a positive weight.
pub(super) struct ColumnMoments<'a> {
    pub anchor: f64,
    pub classes: &'a [ClassMoments],
}

impl ColumnMoments<'_> {
    pub(super) fn sum_over_classes(&self, get_term: impl Fn(&ClassMoments) -> f64) -> f64 {
        self.classes.iter().map(get_term).sum()
    }

    /// The mean of the known values minus the anchor, or 0 if there are none.
    pub(super) fn compute_shifted_mean(&self) -> f64 {
        let known_weight = self.sum_over_classes(|class| class.known_weight);
        if known_weight > 0.0 { self.sum_over_classes(|class| class.shifted_sum) / known_weight } else { 0.0 }
    }
}

/// The training rows of one class that have a positive weight.
#[derive(Clone, Default)]
struct ClassRows {
    rows: Vec<u32>,
    weights: Vec<f64>,
    total_weight: f64,
}

/// The working memory of [`map_moments`].
pub(super) fn estimate_moment_memory(shape: &Shape) -> u64 {
    (size_of::<Sums>() * MAX_SUMS_PER_TASK.min(shape.column_count * shape.class_count) + 12 * shape.row_count) as u64
}

/// Maps the moments of each column of `train` in parallel. Those of a categorical column are meaningless. Unless
/// `is_by_class`, all rows form one class and no label is read.
pub(super) fn map_moments<T: Send>(
    train: &View,
    is_by_class: bool,
    context: &FitContext,
    map: impl Fn(ColumnMoments) -> T + Sync,
) -> FitResult<Vec<T>> {
    let data = train.data();
    let classes = group_rows(train, is_by_class);
    let column_count = data.columns().len();
    let max_columns_per_task = MAX_SUMS_PER_TASK.div_ceil(classes.len().max(1));
    let columns_per_task = match data.features() {
        Features::Dense(_) => VALUES_PER_TASK.div_ceil(train.row_indices().len().max(1)).next_multiple_of(LANES),
        Features::Sparse(_) => max_columns_per_task,
    };
    let find_anchor = |column: usize| {
        let rows = train.row_indices().iter();
        rows.map(|&row| data.value(row as usize, column)).find(|value| !value.is_nan()).unwrap_or(0.0)
    };
    let results = context.map(0..column_count.div_ceil(columns_per_task), |task| {
        let range = task * columns_per_task..column_count.min((task + 1) * columns_per_task);
        let anchors: Vec<f64> = range.clone().map(find_anchor).collect();
        let sums = match data.features() {
            Features::Dense(columns) => vectorised!(simd => sum_dense(simd, &columns[range], &anchors, &classes)),
            Features::Sparse(matrix) => sum_sparse(matrix, range, &anchors, &classes),
        };
        let mut moments = Vec::with_capacity(classes.len());
        let map_column = |(column, &anchor): (usize, &f64)| {
            moments.clear();
            let class_sums = classes.iter().zip(sums.chunks_exact(anchors.len()));
            moments.extend(class_sums.map(|(class, sums)| add_zeros(sums[column], anchor, class.total_weight)));
            map(ColumnMoments { anchor, classes: &moments })
        };
        Ok(anchors.iter().enumerate().map(map_column).collect::<Vec<T>>())
    })?;
    Ok(results.into_iter().flatten().collect())
}

fn group_rows(train: &View, is_by_class: bool) -> Vec<ClassRows> {
    let mut classes = vec![ClassRows::default(); if is_by_class { train.data().classes.len() } else { 1 }];
    for (index, &row) in train.row_indices().iter().enumerate() {
        let weight = train.weight(index);
        if weight > 0.0 {
            let class = &mut classes[if is_by_class { train.label_at(index) } else { 0 }];
            class.rows.push(row);
            class.weights.push(weight);
            class.total_weight += weight;
        }
    }
    classes.retain(|class| !class.rows.is_empty());
    classes
}

fn add_zeros(sums: Sums, anchor: f64, weight: f64) -> ClassMoments {
    // Both weights were summed in the same order, so they are equal if there is no zero.
    let zero_sum = (weight - sums.stored_weight) * anchor;
    ClassMoments {
        weight,
        known_weight: weight - sums.missing_weight,
        shifted_sum: sums.shifted_sum - zero_sum,
        shifted_squares: sums.shifted_squares + zero_sum * anchor,
    }
}

/// The sums of each class and column, with the columns varying fastest.
#[inline(always)]
fn sum_dense<S: Simd>(simd: S, columns: &[ColumnValues], anchors: &[f64], classes: &[ClassRows]) -> Vec<Sums> {
    let mut sums = vec![Sums::default(); classes.len() * columns.len()];
    let zero = f64x8::splat(simd, 0.0);
    for first_column in (0..columns.len()).step_by(LANES) {
        // A short group repeats its last column. Slices of equal length share one bounds check.
        let group: [usize; LANES] = std::array::from_fn(|lane| (first_column + lane).min(columns.len() - 1));
        let row_count = columns[first_column].len();
        let mut sources = [&[][..]; LANES];
        for lane in 0..LANES {
            sources[lane] = &columns[group[lane]][..row_count];
        }
        let anchor = f64x8::from_slice(simd, &group.map(|column| anchors[column]));
        for (class, sums) in classes.iter().zip(sums.chunks_exact_mut(columns.len())) {
            let [mut stored_weight, mut missing_weight, mut shifted_sum, mut shifted_squares] = [zero; 4];
            for (&row, &weight) in class.rows.iter().zip(&class.weights) {
                let mut values = [0.0; LANES];
                for lane in 0..LANES {
                    values[lane] = sources[lane][row as usize];
                }
                let values = f64x8::from_slice(simd, &values);
                let weight = f64x8::splat(simd, weight);
                // The condition is false for both 0 and NaN.
                let shifted = values.abs().simd_gt(zero).select(values - anchor, zero);
                stored_weight += values.simd_eq(zero).select(zero, weight);
                missing_weight += values.simd_eq(values).select(zero, weight);
                shifted_sum += weight * shifted;
                shifted_squares += weight * shifted * shifted;
            }
            for (lane, column) in group.into_iter().enumerate() {
                sums[column] = Sums {
                    stored_weight: stored_weight[lane],
                    missing_weight: missing_weight[lane],
                    shifted_sum: shifted_sum[lane],
                    shifted_squares: shifted_squares[lane],
                };
            }
        }
    }
    sums
}

/// [`sum_dense`] for the columns of `matrix` in `range`.
fn sum_sparse(matrix: &CsrMatrix, range: Range<usize>, anchors: &[f64], classes: &[ClassRows]) -> Vec<Sums> {
    let mut sums = vec![Sums::default(); classes.len() * range.len()];
    for (class, sums) in classes.iter().zip(sums.chunks_exact_mut(range.len())) {
        for (&row, &weight) in class.rows.iter().zip(&class.weights) {
            let (columns, values) = matrix.get_row(row as usize);
            let start =
                if range.start == 0 { 0 } else { columns.partition_point(|&column| (column as usize) < range.start) };
            for (&column, &value) in columns[start..].iter().zip(&values[start..]) {
                let column = column as usize - range.start;
                let Some(sums) = sums.get_mut(column) else { break };
                sums.stored_weight += weight;
                if value.is_nan() {
                    sums.missing_weight += weight;
                } else {
                    let shifted = value - anchors[column];
                    sums.shifted_sum += weight * shifted;
                    sums.shifted_squares += weight * shifted * shifted;
                }
            }
        }
    }
    sums
}
