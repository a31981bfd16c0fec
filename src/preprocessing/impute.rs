//! The step `impute`: replaces missing values by a statistic of the training rows.

use super::id_column_filter::IdColumns;
use super::moments::map_moments;
use super::training_columns::{NonzeroValues, estimate_column_memory, map_columns, subtract_weight, sum_level_weights};
use crate::data::column_values::ColumnValues;
use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::{Dataset, Features, Shape};
use crate::data::schema::{Column, Schema};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::learner::Needs;
use crate::learn::step::{FittedStep, Step, Transform};
use crate::learn::view::View;
use crate::metrics::predictions::argmax;
use crate::numeric::simd::vectorised;
use std::sync::Arc;

/// The statistic that replaces a missing number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ImputeStrategy {
    /// The mean of the known training values.
    #[default]
    Mean,
    /// Their median.
    Median,
}

/// The hyperparameters of [`Impute`].
#[derive(Clone, Copy, Debug, Default)]
pub struct ImputeParams {
    /// The statistic for numeric columns. Default: the mean.
    pub strategy: ImputeStrategy,
    /// Whether to append a 0/1 column for each column that has a missing training value. Default: `false`.
    pub indicator: bool,
}

/// Replaces a missing number by the training mean or median, and a missing category by the most frequent one.
/// A column without any training value gets 0, or its first category.
#[derive(Clone, Debug)]
pub struct Impute {
    params: ImputeParams,
}

impl Impute {
    /// A step with these `params`, all of which are valid.
    pub fn new(params: ImputeParams) -> Self {
        Self { params }
    }

    /// The replacement for each column; NaN for an id column, which must stay recognisable.
    fn compute_fill_values(&self, train: &View, context: &FitContext) -> FitResult<Vec<f64>> {
        let columns = train.data().columns();
        let is_median = self.params.strategy == ImputeStrategy::Median;
        let mut fill_values = match is_median {
            true => vec![0.0; columns.len()],
            false => map_moments(train, false, context, |moments| moments.anchor + moments.compute_shifted_mean())?,
        };
        // A mean that overflowed is replaced by the median.
        let is_pending =
            |&column: &usize| is_median || columns[column].levels.is_some() || !fill_values[column].is_finite();
        let pending_columns: Vec<usize> = (0..columns.len()).filter(is_pending).collect();
        if pending_columns.is_empty() {
            return Ok(fill_values);
        }
        let id_columns = IdColumns::get_or_detect(train, context)?;
        let weights: Vec<f64> = (0..train.row_indices().len()).map(|index| train.weight(index)).collect();
        let total_weight: f64 = weights.iter().sum();
        let is_unweighted = weights.iter().all(|&weight| weight == 1.0);
        let values = map_columns(train, &pending_columns, context, |column, values| match &columns[column].levels {
            Some(levels) if levels.is_empty() || id_columns.contains(column) => f64::NAN,
            Some(levels) => {
                let level_weights =
                    sum_level_weights(&values, levels.len(), &[total_weight], |index| (0, weights[index]));
                argmax(&level_weights[..levels.len()]) as f64
            }
            None if is_unweighted => select_median(&values, weights.len()),
            None => compute_weighted_median(&values, &weights, total_weight),
        })?;
        for (column, value) in pending_columns.into_iter().zip(values) {
            fill_values[column] = value + 0.0;
        }
        Ok(fill_values)
    }
}

/// The median of the known values among `row_count` rows, by selection; 0 if there are none.
fn select_median(column: &NonzeroValues, row_count: usize) -> f64 {
    let zero_count = row_count - column.values.len();
    let mut values: Vec<f64> = column.values.iter().copied().filter(|value| !value.is_nan()).collect();
    if zero_count > values.len() || values.is_empty() {
        return 0.0;
    }
    values.resize(values.len() + zero_count, 0.0);
    let is_even = values.len().is_multiple_of(2);
    let middle = values.len() / 2;
    let (lower_values, &mut upper, _) = values.select_nth_unstable_by(middle, f64::total_cmp);
    if is_even { lower_values.iter().copied().fold(f64::MIN, f64::max).midpoint(upper) } else { upper }
}

/// [`select_median`] for rows that count `weights` times.
fn compute_weighted_median(column: &NonzeroValues, weights: &[f64], total_weight: f64) -> f64 {
    let mut entries: Vec<(f64, f64)> = column.iter().map(|(index, value)| (value, weights[index])).collect();
    entries.push((0.0, subtract_weight(total_weight, entries.iter().map(|(_, weight)| weight).sum())));
    entries.retain(|&(value, weight)| !value.is_nan() && weight > 0.0);
    entries.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    let half_weight = entries.iter().map(|(_, weight)| weight).sum::<f64>() / 2.0;
    let mut cumulative_weight = 0.0;
    for (index, &(value, weight)) in entries.iter().enumerate() {
        cumulative_weight += weight;
        if cumulative_weight >= half_weight {
            let next_entry = entries.get(index + 1).filter(|_| cumulative_weight == half_weight);
            return next_entry.map_or(value, |&(next_value, _)| value.midpoint(next_value));
        }
    }
    0.0
}

/// The columns that have a missing value in `rows`, ascending.
fn find_incomplete_columns(data: &Dataset, rows: &[u32]) -> Vec<usize> {
    let mut is_incomplete = vec![false; data.columns().len()];
    match data.features() {
        Features::Dense(columns) => {
            for (is_incomplete, values) in is_incomplete.iter_mut().zip(columns) {
                *is_incomplete = has_missing_value(values, rows);
            }
        }
        Features::Sparse(matrix) => {
            for (columns, values) in rows.iter().map(|&row| matrix.get_row(row as usize)) {
                for (&column, _) in columns.iter().zip(values).filter(|(_, value)| value.is_nan()) {
                    is_incomplete[column as usize] = true;
                }
            }
        }
    }
    (0..is_incomplete.len()).filter(|&column| is_incomplete[column]).collect()
}

fn has_missing_value(values: &[f64], rows: &[u32]) -> bool {
    rows.iter().any(|&row| values[row as usize].is_nan())
}

impl Step for Impute {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<FittedStep> {
        let data = train.data();
        let fill_values = self.compute_fill_values(train, context)?;
        let mut indicated_columns = Vec::new();
        if self.params.indicator {
            indicated_columns = find_incomplete_columns(data, train.row_indices());
            indicated_columns.retain(|&column| !fill_values[column].is_nan());
        }
        let mut schema = data.schema.clone();
        if !indicated_columns.is_empty() {
            let create_indicator =
                |&column: &usize| Column { name: format!("{} is missing", data.columns()[column].name), levels: None };
            let columns = data.columns().iter().cloned().chain(indicated_columns.iter().map(create_indicator));
            schema = Arc::new(schema.with_derived_columns(columns.collect()));
        }
        Ok(FittedStep::from_transform(Imputation { fill_values, indicated_columns, schema }))
    }

    fn uses_labels(&self) -> bool {
        false
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let is_median = self.params.strategy == ImputeStrategy::Median;
        let min_memory = if is_median { estimate_column_memory(shape) } else { 0 };
        let indicator_bytes = if self.params.indicator { shape.estimate_memory() } else { 0 };
        let seconds = if is_median { 1e-8 } else { 2e-9 } * shape.row_count as f64 * shape.cells_per_row;
        Needs { seconds, min_memory, useful_memory: min_memory + indicator_bytes }
    }
}

struct Imputation {
    fill_values: Vec<f64>,
    /// The columns that have an indicator, ascending.
    indicated_columns: Vec<usize>,
    schema: Arc<Schema>,
}

impl Imputation {
    fn fill_dense(&self, columns: &[ColumnValues], rows: &[u32], context: &FitContext) -> FitResult<Vec<ColumnValues>> {
        let mut output = columns.to_vec();
        let mut allocated_bytes = 0;
        let mut map_column = |values: &[f64], fill_value: f64, is_indicator: bool| {
            allocated_bytes += size_of_val(values) as u64;
            context.require_memory(allocated_bytes)?;
            let mut mapped = Vec::with_capacity(values.len());
            vectorised!(_simd => mapped.extend(values.iter().map(|&value| match (value.is_nan(), is_indicator) {
                (true, _) => fill_value,
                (false, true) => 0.0,
                (false, false) => value,
            })));
            Ok(ColumnValues::from(mapped))
        };
        for (values, &fill_value) in output.iter_mut().zip(&self.fill_values) {
            if has_missing_value(values, rows) {
                *values = map_column(values, fill_value, false)?;
            }
        }
        for &column in &self.indicated_columns {
            output.push(map_column(&columns[column], 1.0, true)?);
        }
        Ok(output)
    }

    fn fill_sparse(&self, matrix: &CsrMatrix, rows: &[u32]) -> CsrMatrix {
        let mut indicators = Vec::new();
        CsrMatrix::from_selected_rows(matrix.row_count(), rows, |row, output| {
            let (columns, values) = matrix.get_row(row);
            for (&column, &value) in columns.iter().zip(values) {
                let mut filled_value = value;
                if value.is_nan() {
                    filled_value = self.fill_values[column as usize];
                    indicators.extend(self.indicated_columns.binary_search(&(column as usize)));
                }
                if filled_value != 0.0 {
                    output.push_entry(column, filled_value);
                }
            }
            for indicator in indicators.drain(..) {
                output.push_entry((self.fill_values.len() + indicator) as u32, 1.0);
            }
        })
    }
}

impl Transform for Imputation {
    fn transform(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Dataset> {
        let features = match data.features() {
            Features::Dense(columns) => Arc::new(Features::Dense(self.fill_dense(columns, rows, context)?)),
            Features::Sparse(_) if find_incomplete_columns(data, rows).is_empty() => data.features.clone(),
            Features::Sparse(matrix) => Arc::new(Features::Sparse(self.fill_sparse(matrix, rows))),
        };
        Ok(data.with_schema_and_features(self.schema.clone(), features))
    }

    fn memory(&self) -> u64 {
        8 * (self.fill_values.len() + self.indicated_columns.len()) as u64
    }

    fn list_source_columns(&self) -> Option<Vec<usize>> {
        Some((0..self.fill_values.len()).chain(self.indicated_columns.iter().copied()).collect())
    }
}
