//! A normal distribution for each class and numeric column, as in scikit-learn's `GaussianNB`.

use super::class_rows::{ClassRows, ColumnSelection};
use super::model::{Likelihood, ROWS_PER_BATCH};
use crate::data::column_values::ColumnValues;
use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::{Dataset, Features};
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::numeric::simd::vectorised;

/// This fraction of the largest variance of a column is added to every variance: scikit-learn's `var_smoothing`.
const VARIANCE_SMOOTHING: f64 = 1e-9;

/// A column is constant if its standard deviation is at most this fraction of its mean, which is rounding error.
const MAX_CONSTANT_DEVIATION: f64 = 4.0 * f64::EPSILON;

/// The weighted moments of the non-missing values of a column.
#[derive(Clone, Copy, Default)]
struct Moments {
    weight: f64,
    mean: f64,
    variance: f64,
}

impl Moments {
    /// The corrected two-pass algorithm: from the sums of the deviations from an approximate mean, and of their squares.
    fn from_deviations(weight: f64, approximate_mean: f64, [sum, square_sum]: [f64; 2]) -> Self {
        if weight == 0.0 {
            return Self::default();
        }
        let correction = sum / weight;
        Self {
            weight,
            mean: approximate_mean + correction,
            variance: (square_sum / weight - correction * correction).abs(),
        }
    }

    /// The moments of the union of `classes`.
    fn pool_classes(classes: &[Self]) -> Self {
        let weight: f64 = classes.iter().map(|class| class.weight).sum();
        let observed_classes = classes.iter().filter(|class| class.weight > 0.0);
        let anchor = observed_classes.clone().next().map_or(0.0, |class| class.mean);
        let mean =
            anchor + observed_classes.clone().map(|class| class.weight / weight * (class.mean - anchor)).sum::<f64>();
        let compute_term =
            |class: &Self| class.weight / weight * (class.variance + (class.mean - mean) * (class.mean - mean));
        Self { weight, mean, variance: observed_classes.map(compute_term).sum() }
    }

    fn is_constant(self) -> bool {
        self.variance.sqrt() <= MAX_CONSTANT_DEVIATION * self.mean.abs()
    }
}

/// A normal distribution.
#[derive(Clone, Copy)]
struct Normal {
    mean: f64,
    /// 1 / (2 variance)
    half_precision: f64,
    /// The logarithm of the density at the mean, up to a constant.
    log_peak: f64,
}

impl Normal {
    /// 0 for a missing value.
    #[inline(always)]
    fn compute_log_density(self, value: f64) -> f64 {
        let deviation = value - self.mean;
        let log_density = self.log_peak - deviation * deviation * self.half_precision;
        if value.is_nan() { 0.0 } else { log_density }
    }
}

/// The distributions of the numeric columns that are not constant in the training rows.
pub(super) struct GaussianLikelihood {
    columns: ColumnSelection,
    class_count: usize,
    /// For each column, one per class.
    normals: Vec<Normal>,
    /// Whether each column's mean is within a standard deviation of 0, as it is if most values are 0. A sparse row
    /// then skips its zeros; for another column, subtracting their term from `zero_scores` would lose precision.
    is_near_zero: Vec<bool>,
    /// The positions of the other columns.
    shifted_positions: Vec<usize>,
    /// For each class, the log likelihood of zeros in all columns that are near zero.
    zero_scores: Vec<f64>,
}

impl GaussianLikelihood {
    /// Estimates the distributions of the numeric `columns`.
    pub(super) fn fit(
        data: &Dataset,
        columns: &ColumnSelection,
        classes: &[ClassRows],
        context: &FitContext,
    ) -> FitResult<Self> {
        let class_count = classes.len();
        let moments = match data.features() {
            Features::Dense(values) => compute_dense_moments(values, columns, classes, context)?,
            Features::Sparse(matrix) => compute_sparse_moments(matrix, columns, classes, context)?,
        };
        let pooled: Vec<Moments> = moments.chunks_exact(class_count).map(Moments::pool_classes).collect();
        if let Some(position) = pooled.iter().position(|moments| !moments.variance.is_finite()) {
            return Err(FitError::Other(format!(
                "the variance of column `{}` overflows; rescale it, or mark its extreme values as missing",
                data.columns()[columns.columns()[position] as usize].name
            )));
        }
        let variances = pooled.iter().filter(|moments| !moments.is_constant()).map(|moments| moments.variance);
        let smoothing = (VARIANCE_SMOOTHING * variances.fold(0.0, f64::max)).max(f64::MIN_POSITIVE);
        let create_normal = |Moments { mean, variance, .. }| Normal {
            mean,
            half_precision: 0.5 / (variance + smoothing),
            log_peak: -0.5 * libm::log(variance + smoothing),
        };
        let mut is_selected = vec![false; data.columns().len()];
        let mut normals = Vec::with_capacity(moments.len());
        let mut is_near_zero = Vec::new();
        let mut zero_scores = vec![0.0; class_count];
        for ((&column, pooled), moments) in columns.columns().iter().zip(pooled).zip(moments.chunks_exact(class_count))
        {
            if pooled.is_constant() {
                continue;
            }
            is_selected[column as usize] = true;
            let has_small_mean = pooled.mean * pooled.mean <= pooled.variance;
            is_near_zero.push(has_small_mean);
            for (&moments, zero_score) in moments.iter().zip(&mut zero_scores) {
                // A class without a value in this column gets the distribution of all classes.
                let normal = create_normal(if moments.weight > 0.0 { moments } else { pooled });
                normals.push(normal);
                *zero_score += if has_small_mean { normal.compute_log_density(0.0) } else { 0.0 };
            }
        }
        let shifted_positions = (0..is_near_zero.len()).filter(|&position| !is_near_zero[position]).collect();
        let columns = ColumnSelection::new(is_selected.len(), |column| is_selected[column]);
        Ok(Self { columns, class_count, normals, is_near_zero, shifted_positions, zero_scores })
    }

    fn get_normals(&self, position: usize) -> &[Normal] {
        &self.normals[position * self.class_count..][..self.class_count]
    }

    /// SIMD lanes run across the rows.
    fn add_dense_scores(&self, columns: &[ColumnValues], rows: &[u32], scores: &mut [f64]) {
        let mut class_sums = vec![[0.0; ROWS_PER_BATCH]; self.class_count];
        vectorised!(_simd => for (position, &column) in self.columns.columns().iter().enumerate() {
            let column = columns[column as usize].as_slice();
            let mut values = [0.0; ROWS_PER_BATCH];
            for (value, &row) in values.iter_mut().zip(rows) {
                *value = column[row as usize];
            }
            for (sums, &normal) in class_sums.iter_mut().zip(self.get_normals(position)) {
                for (sum, &value) in sums[..rows.len()].iter_mut().zip(&values) {
                    *sum += normal.compute_log_density(value);
                }
            }
        });
        for (index, scores) in scores.chunks_exact_mut(self.class_count).enumerate() {
            for (score, sums) in scores.iter_mut().zip(&class_sums) {
                *score += sums[index];
            }
        }
    }

    fn add_sparse_scores(&self, matrix: &CsrMatrix, row: u32, scores: &mut [f64]) {
        for (score, zero_score) in scores.iter_mut().zip(&self.zero_scores) {
            *score += zero_score;
        }
        let mut add_value = |position: usize, value: f64| {
            for (score, normal) in scores.iter_mut().zip(self.get_normals(position)) {
                let included = if self.is_near_zero[position] { normal.compute_log_density(0.0) } else { 0.0 };
                *score += normal.compute_log_density(value) - included;
            }
        };
        // Merges the stored cells with the implicit zeros of the shifted columns.
        let mut shifted_positions = self.shifted_positions.iter().copied().peekable();
        self.columns.visit_sparse_row(matrix, row, |position, value| {
            while let Some(shifted) = shifted_positions.next_if(|&shifted| shifted <= position) {
                if shifted < position {
                    add_value(shifted, 0.0);
                }
            }
            add_value(position, value);
        });
        for shifted in shifted_positions {
            add_value(shifted, 0.0);
        }
    }
}

impl Likelihood for GaussianLikelihood {
    fn add_log_likelihoods(&self, data: &Dataset, rows: &[u32], scores: &mut [f64]) -> FitResult<()> {
        match data.features() {
            Features::Dense(columns) => self.add_dense_scores(columns, rows, scores),
            Features::Sparse(matrix) => {
                for (&row, scores) in rows.iter().zip(scores.chunks_exact_mut(self.class_count)) {
                    self.add_sparse_scores(matrix, row, scores);
                }
            }
        }
        Ok(())
    }

    fn measure_memory(&self) -> usize {
        let position_bytes = self.is_near_zero.len() + size_of_val(&self.shifted_positions[..]);
        self.columns.measure_memory() + size_of_val(&self.normals[..]) + position_bytes + 8 * self.class_count
    }
}

/// For each of `columns`, the moments of each class.
fn compute_dense_moments(
    data: &[ColumnValues],
    columns: &ColumnSelection,
    classes: &[ClassRows],
    context: &FitContext,
) -> FitResult<Vec<Moments>> {
    let mut moments = Vec::with_capacity(columns.columns().len() * classes.len());
    let mut values = Vec::new();
    for &column in columns.columns() {
        context.check()?;
        vectorised!(_simd => for class in classes {
            class.gather_values(&data[column as usize], &mut values);
            let [weight, sum] = class.sum_terms(&values, |value, weight| {
                [if value.is_nan() { 0.0 } else { weight }, weight * if value.is_nan() { 0.0 } else { value }]
            });
            let mean = sum / weight;
            let deviation_sums = class.sum_terms(&values, |value, weight| {
                let deviation = if value.is_nan() { 0.0 } else { value - mean };
                [weight * deviation, weight * deviation * deviation]
            });
            moments.push(Moments::from_deviations(weight, mean, deviation_sums));
        });
    }
    Ok(moments)
}

/// The sums over the stored cells of one class and column.
#[derive(Clone, Copy, Default)]
struct SparseSums {
    stored_count: usize,
    missing_weight: f64,
    nonzero_weight: f64,
    /// The weighted sum of the values, until it is divided by their weight.
    mean: f64,
    deviation_sums: [f64; 2],
}

/// [`compute_dense_moments`] in time linear in the stored cells and the size of the result.
fn compute_sparse_moments(
    matrix: &CsrMatrix,
    columns: &ColumnSelection,
    classes: &[ClassRows],
    context: &FitContext,
) -> FitResult<Vec<Moments>> {
    let mut moments = vec![Moments::default(); columns.columns().len() * classes.len()];
    for (class_index, class) in classes.iter().enumerate() {
        let mut column_sums = vec![SparseSums::default(); columns.columns().len()];
        class.visit_sparse_cells(matrix, columns, context, |position, value, weight| {
            let sums = &mut column_sums[position];
            sums.stored_count += 1;
            if value.is_nan() {
                sums.missing_weight += weight;
            } else {
                sums.nonzero_weight += weight;
                sums.mean += weight * value;
            }
        })?;
        let compute_zero_weight = |sums: &SparseSums| {
            class.compute_remaining_weight(sums.stored_count, sums.nonzero_weight + sums.missing_weight)
        };
        for sums in &mut column_sums {
            let zero_weight = compute_zero_weight(sums);
            sums.mean /= sums.nonzero_weight + zero_weight;
            sums.deviation_sums = [-zero_weight * sums.mean, zero_weight * sums.mean * sums.mean];
        }
        class.visit_sparse_cells(matrix, columns, context, |position, value, weight| {
            let sums = &mut column_sums[position];
            let deviation = if value.is_nan() { 0.0 } else { value - sums.mean };
            sums.deviation_sums[0] += weight * deviation;
            sums.deviation_sums[1] += weight * deviation * deviation;
        })?;
        for (moments, sums) in moments.chunks_exact_mut(classes.len()).zip(&column_sums) {
            let weight = sums.nonzero_weight + compute_zero_weight(sums);
            moments[class_index] = Moments::from_deviations(weight, sums.mean, sums.deviation_sums);
        }
    }
    Ok(moments)
}
