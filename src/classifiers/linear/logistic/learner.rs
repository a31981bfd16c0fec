//! Logistic regression as a [`Learner`], and its choice of storage and precision.

use super::dense_matrix::DenseMatrix;
use super::l1_step::L1Solver;
use super::l2_step::{L2Solver, MAX_FACTOR_ELEMENTS};
use super::loss::{LogisticSolution, Targets, solve_logistic};
use super::model::LogisticModel;
use super::params::{LogisticRegressionParams, Penalty};
use super::preconditioner::FeatureMoments;
use super::sparse_matrix::SparseMatrix;
use crate::classifiers::linear::coefficients::Coefficients;
use crate::classifiers::linear::design_matrix::DesignMatrix;
use crate::classifiers::linear::model::compute_model_bytes;
use crate::classifiers::svm_common::{C_RANGE, iter_weighted_rows};
use crate::data::dataset::{Dataset, Shape};
use crate::error::Result;
use crate::learn::class_weight::ClassWeight;
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::learner::{Abilities, Learner, Model, Needs};
use crate::learn::scheduling::{GroupKey, SchedulingHints};
use crate::learn::view::View;
use crate::numeric::block::BLOCK_LEN;
use crate::numeric::float::Float;
use crate::preprocessing::encoder::Encoder;

/// The matrix is stored densely if at least this fraction of its elements is non-zero.
const MIN_DENSE_FRACTION: f64 = 1.0 / 6.0;

/// Single precision is used if no column's sum of squares exceeds the strength of the penalty by more than this
/// factor. The rounding error of the Hessian is then smaller than the penalty's part of it.
const MAX_F32_CONDITION: f64 = 4e6;

/// Fewer rows count as this many, since a weak penalty needs a tolerance that single precision cannot reach.
const MIN_CONDITION_ROWS: usize = 20_000;

/// Single precision could overflow if the mean square of a column exceeded this.
const MAX_F32_MEAN_SQUARE: f64 = 1e8;

/// Logistic regression, like scikit-learn's `LogisticRegression`: `type: logistic` in a spec. It is multinomial for
/// more than two classes.
#[derive(Clone, Debug)]
pub struct LogisticRegression {
    params: LogisticRegressionParams,
}

/// The rows of a view that have a positive weight, as a problem for the solver.
struct TrainingRows {
    /// Their indices in the data set.
    dataset_indices: Vec<u32>,
    /// Their indices in the preprocessing sample.
    sample_indices: Vec<u32>,
    targets: Targets,
    /// The factor on the penalty.
    strength: f64,
}

impl LogisticRegression {
    /// Creates the learner.
    ///
    /// # Errors
    ///
    /// Fails if a field of `params` is outside its documented range.
    pub fn new(params: LogisticRegressionParams) -> Result<Self> {
        C_RANGE.validate("c", params.c)?;
        params.class_weight.as_ref().map_or(Ok(()), ClassWeight::validate)?;
        Ok(Self { params })
    }

    /// The rows of `train`, whose classes have `weight_sums`. Those of `seen_classes` are positive.
    fn collect_rows(&self, train: &View, weight_sums: &[f64], seen_classes: &[usize]) -> FitResult<TrainingRows> {
        let class_weights = match &self.params.class_weight {
            Some(class_weight) => class_weight.compute_class_weights(train),
            None => vec![1.0; weight_sums.len()],
        };
        let class_totals: Vec<f64> =
            seen_classes.iter().map(|&class| class_weights[class] * weight_sums[class]).collect();
        let total_weight: f64 = class_totals.iter().sum();
        if !total_weight.is_normal() {
            return Err(FitError::Other(format!(
                "the sum of sample weights is {total_weight:e}; rescale `class_weight`"
            )));
        }
        let mut local_classes = vec![0; weight_sums.len()];
        for (local_class, &class) in (0..).zip(seen_classes) {
            local_classes[class] = local_class;
        }
        let capacity = train.row_indices().len();
        let mut dataset_indices = Vec::with_capacity(capacity);
        let mut sample_indices = Vec::with_capacity(capacity);
        let mut labels = Vec::with_capacity(capacity);
        let mut weights = Vec::with_capacity(capacity);
        for indices in iter_weighted_rows(train) {
            let class = train.label_at(indices.in_view);
            dataset_indices.push(train.row_indices()[indices.in_view]);
            sample_indices.push(indices.in_preprocessing_sample as u32);
            labels.push(local_classes[class]);
            weights.push(class_weights[class] * train.weight(indices.in_view));
        }
        let mean_weight = total_weight / weights.len() as f64;
        for weight in &mut weights {
            *weight /= mean_weight;
        }
        let log_totals: Vec<f64> = class_totals.iter().map(|total| libm::log(total.max(f64::MIN_POSITIVE))).collect();
        let mean_log_total = log_totals.iter().sum::<f64>() / log_totals.len() as f64;
        let intercepts = match log_totals[..] {
            [first, second] => vec![first - second],
            _ => log_totals.iter().map(|log_total| log_total - mean_log_total).collect(),
        };
        let strength = (self.params.c * mean_weight).recip().clamp(1e-100, 1e100);
        Ok(TrainingRows { dataset_indices, sample_indices, targets: Targets { labels, weights, intercepts }, strength })
    }

    fn solve_problem(
        &self,
        train: &View,
        encoder: &Encoder,
        rows: &TrainingRows,
        context: &FitContext,
    ) -> FitResult<LogisticSolution> {
        if self.params.penalty == Penalty::L1 {
            let design_matrix = DesignMatrix::get_or_encode(train, self.params.scale, context)?;
            let matrix = SparseMatrix::new(&design_matrix, &rows.sample_indices);
            let solver = L1Solver::new(rows.strength, matrix.rows(), encoder.feature_count());
            return solve_logistic(&matrix, &rows.targets, solver, context);
        }
        let moments = FeatureMoments::new(encoder);
        let max_mean_square = moments.compute_max_mean_square();
        let condition = max_mean_square * rows.dataset_indices.len().max(MIN_CONDITION_ROWS) as f64 / rows.strength;
        let solver = L2Solver::new(rows.strength, moments);
        if condition <= MAX_F32_CONDITION && max_mean_square <= MAX_F32_MEAN_SQUARE {
            self.solve_l2::<f32>(train, encoder, rows, solver, context)
        } else {
            self.solve_l2::<f64>(train, encoder, rows, solver, context)
        }
    }

    fn solve_l2<T: Float>(
        &self,
        train: &View,
        encoder: &Encoder,
        rows: &TrainingRows,
        solver: L2Solver,
        context: &FitContext,
    ) -> FitResult<LogisticSolution> {
        let entries_per_row: f64 = encoder.features().iter().map(|feature| feature.density).sum();
        if entries_per_row >= MIN_DENSE_FRACTION * encoder.feature_count() as f64 {
            let matrix = DenseMatrix::<T>::new(encoder, train.data(), &rows.dataset_indices);
            return solve_logistic(&matrix, &rows.targets, solver, context);
        }
        let design_matrix = DesignMatrix::get_or_encode(train, self.params.scale, context)?;
        solve_logistic::<T>(&SparseMatrix::new(&design_matrix, &rows.sample_indices), &rows.targets, solver, context)
    }
}

fn count_functions(shape: &Shape) -> usize {
    if shape.class_count > 2 { shape.class_count } else { 1 }
}

impl Learner for LogisticRegression {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let encoder = Encoder::of(train, self.params.scale, context)?;
        let weight_sums = train.sum_weights_by_class();
        let seen_classes: Vec<usize> = (0..weight_sums.len()).filter(|&class| weight_sums[class] > 0.0).collect();
        let mut functions = Vec::new();
        if seen_classes.len() > 1 {
            let rows = self.collect_rows(train, &weight_sums, &seen_classes)?;
            let solution = self.solve_problem(train, &encoder, &rows, context)?;
            if !solution.converged {
                context.add_diagnostic(FitDiagnostic::Unconverged);
            }
            let coefficients = solution.coefficients.chunks_exact(encoder.feature_count() + 1);
            functions.extend(coefficients.map(|function| Coefficients(function.to_vec())));
        }
        Ok(Box::new(LogisticModel { encoder, seen_classes, functions }))
    }

    fn has_log_odds(&self) -> bool {
        true
    }

    fn abilities(&self) -> Abilities {
        Abilities { weights: true, ..Abilities::default() }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let function_count = count_functions(shape) as f64;
        let row_count = shape.row_count.next_multiple_of(BLOCK_LEN) as f64;
        let width = shape.encoded_column_count as f64 + 1.0;
        // A categorical value has up to two offsets.
        let entries_per_row =
            shape.cells_per_row + (width - shape.column_count as f64).clamp(1.0, shape.cells_per_row + 1.0);
        let sparse_bytes = row_count * (12.0 * entries_per_row + 100.0);
        let (solver_bytes, pass_count) = match self.params.penalty {
            Penalty::L2 => {
                let is_dense_possible = entries_per_row >= MIN_DENSE_FRACTION * (width - 1.0);
                let dense_bytes = if is_dense_possible { 8.0 * row_count * width } else { 0.0 };
                let factor_elements =
                    Some(function_count * width * width).filter(|&count| count <= MAX_FACTOR_ELEMENTS as f64);
                (sparse_bytes.max(dense_bytes) + 8.0 * factor_elements.unwrap_or(0.0), 30.0 + 8.0 * function_count)
            }
            Penalty::L1 => (2.0 * sparse_bytes + 24.0 * row_count * function_count, 500.0 * function_count),
        };
        let state_bytes = row_count * (32.0 * function_count + 48.0) + width * (112.0 * function_count + 130.0);
        let min_memory = (solver_bytes + state_bytes) as u64 + self.model_memory(shape);
        Needs { seconds: 1e-9 * row_count * entries_per_row * pass_count, min_memory, useful_memory: min_memory }
    }

    fn model_memory(&self, shape: &Shape) -> u64 {
        compute_model_bytes(count_functions(shape), shape.encoded_column_count)
    }

    fn validate_dataset(&self, data: &Dataset) -> Result<()> {
        self.params.class_weight.as_ref().map_or(Ok(()), |weights| weights.validate_labels(data))
    }

    /// Logistic regressions with the same `scale` share an encoder, and a design matrix if they need one.
    fn scheduling_hints(&self) -> SchedulingHints {
        SchedulingHints {
            cache_group_key: Some(GroupKey::new(&("logistic", self.params.scale))),
            ..SchedulingHints::default()
        }
    }
}
