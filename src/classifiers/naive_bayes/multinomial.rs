//! One multinomial distribution over the numeric columns for each class, as in scikit-learn's `MultinomialNB`.

use super::class_rows::{ClassRows, ColumnSelection};
use super::model::Likelihood;
use crate::data::dataset::{Dataset, Features};
use crate::error::{Error, ErrorKind, Result};
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::numeric::linalg::add_scaled;
use crate::numeric::simd::vectorised;

/// The fix for a negative value.
const NEGATIVE_VALUE_HELP: &str = "set `distribution: gaussian`, or drop the column";

/// The probability of each column within each class.
pub(super) struct MultinomialLikelihood {
    columns: ColumnSelection,
    class_count: usize,
    /// For each column, one per class.
    log_probabilities: Vec<f64>,
    /// Whether a negative value fails a prediction. Otherwise it counts as 0.
    rejects_negative_values: bool,
}

/// Describes the first negative value in the `rows` of `data`, if there is one. Category codes are never negative.
pub(super) fn find_negative_value(data: &Dataset, rows: &[u32]) -> Option<String> {
    let (column, value) = match data.features() {
        Features::Dense(columns) => columns.iter().enumerate().find_map(|(column, values)| {
            rows.iter().map(|&row| values[row as usize]).find(|&value| value < 0.0).map(|value| (column, value))
        }),
        Features::Sparse(matrix) => rows.iter().find_map(|&row| {
            let (columns, values) = matrix.get_row(row as usize);
            // A scan without an early exit is vectorised.
            if !values.iter().fold(false, |has_negative, &value| has_negative | (value < 0.0)) {
                return None;
            }
            values.iter().position(|&value| value < 0.0).map(|entry| (columns[entry] as usize, values[entry]))
        }),
    }?;
    let name = &data.columns()[column].name;
    Some(format!("`distribution: multinomial` needs non-negative counts, but column `{name}` has the value {value}"))
}

/// Fails if the `rows` of `data` have a negative value.
pub(crate) fn validate_counts(data: &Dataset, rows: &[u32]) -> FitResult<()> {
    find_negative_value(data, rows)
        .map_or(Ok(()), |message| Err(FitError::Other(format!("{message}; {NEGATIVE_VALUE_HELP}"))))
}

/// Fails if any row of `data` has a negative value.
pub(crate) fn validate_count_dataset(data: &Dataset) -> Result<()> {
    match find_negative_value(data, &Vec::from_iter(0..data.row_count() as u32)) {
        Some(message) => Err(Error::new(message).with_kind(ErrorKind::InvalidData).with_help(NEGATIVE_VALUE_HELP)),
        None => Ok(()),
    }
}

/// The count that `value` stands for: 0 if it is missing or negative.
#[inline(always)]
fn to_count(value: f64) -> f64 {
    if value > 0.0 { value } else { 0.0 }
}

impl MultinomialLikelihood {
    /// Estimates the distributions over `columns`, with `alpha` added to each column's count.
    pub(super) fn fit(
        data: &Dataset,
        columns: ColumnSelection,
        classes: &[ClassRows],
        alpha: f64,
        rejects_negative_values: bool,
        context: &FitContext,
    ) -> FitResult<Self> {
        let class_count = classes.len();
        let mut log_probabilities = vec![0.0; columns.columns().len() * class_count];
        let log_alpha = libm::log(alpha);
        for (class_index, class) in classes.iter().enumerate() {
            let counts = sum_counts(data, &columns, class, context)?;
            let log_total = libm::log(counts.iter().sum::<f64>() + alpha * counts.len() as f64);
            if !log_total.is_finite() {
                return Err(FitError::Other(format!(
                    "the sum of the counts of class `{}` overflows; rescale the columns",
                    data.classes[class.class]
                )));
            }
            for (output, &count) in log_probabilities.chunks_exact_mut(class_count).zip(&counts) {
                output[class_index] = if count == 0.0 { log_alpha } else { libm::log(count + alpha) } - log_total;
            }
        }
        Ok(Self { columns, class_count, log_probabilities, rejects_negative_values })
    }

    #[inline(always)]
    fn add_count(&self, position: usize, value: f64, scores: &mut [f64]) {
        add_scaled(scores, to_count(value), &self.log_probabilities[position * self.class_count..][..self.class_count]);
    }
}

/// The weighted sum of each of `columns` over the rows of `class`.
fn sum_counts(
    data: &Dataset,
    columns: &ColumnSelection,
    class: &ClassRows,
    context: &FitContext,
) -> FitResult<Vec<f64>> {
    let mut counts = vec![0.0; columns.columns().len()];
    match data.features() {
        Features::Dense(data) => {
            let mut values = Vec::new();
            for (count, &column) in counts.iter_mut().zip(columns.columns()) {
                context.check()?;
                class.gather_values(&data[column as usize], &mut values);
                [*count, _] =
                    vectorised!(_simd => class.sum_terms(&values, |value, weight| [weight * to_count(value), 0.0]));
            }
        }
        Features::Sparse(matrix) => class.visit_sparse_cells(matrix, columns, context, |position, value, weight| {
            counts[position] += weight * to_count(value);
        })?,
    }
    Ok(counts)
}

impl Likelihood for MultinomialLikelihood {
    fn add_log_likelihoods(&self, data: &Dataset, rows: &[u32], scores: &mut [f64]) -> FitResult<()> {
        if self.rejects_negative_values {
            validate_counts(data, rows)?;
        }
        match data.features() {
            Features::Dense(columns) => {
                for (position, &column) in self.columns.columns().iter().enumerate() {
                    for (&row, scores) in rows.iter().zip(scores.chunks_exact_mut(self.class_count)) {
                        self.add_count(position, columns[column as usize][row as usize], scores);
                    }
                }
            }
            Features::Sparse(matrix) => {
                for (&row, scores) in rows.iter().zip(scores.chunks_exact_mut(self.class_count)) {
                    self.columns
                        .visit_sparse_row(matrix, row, |position, value| self.add_count(position, value, scores));
                }
            }
        }
        Ok(())
    }

    fn measure_memory(&self) -> usize {
        self.columns.measure_memory() + size_of_val(&self.log_probabilities[..])
    }
}
