//! The linear SVM as a [`Learner`], and its choice of solver.

use super::coefficients::Coefficients;
use super::design_matrix::DesignMatrix;
use super::dual_coordinate_descent::{MAX_LANES, solve_dual};
use super::model::{LinearModel, compute_model_bytes};
use super::params::{LinearSvmParams, Loss};
use super::problem::{Problem, Solution, TrainingRow};
use super::squared_hinge::{LossHessian, solve_primal};
use crate::classifiers::svm_common::{C_RANGE, RowIndices, TOLERANCE_RANGE, create_overflow_error, iter_weighted_rows};
use crate::data::dataset::{Dataset, Shape};
use crate::error::Result;
use crate::learn::class_weight::ClassWeight;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::learner::{Abilities, Learner, Model, Needs};
use crate::learn::scheduling::{GroupKey, SchedulingHints};
use crate::learn::view::View;
use crate::metrics::predictions::ScoreKind;

/// The largest number of features for which Newton steps are solved by Cholesky factorisation.
const MAX_CHOLESKY_FEATURES: usize = 512;

/// The number of epochs after which a squared hinge problem passes from the dual solver to Newton's method.
const EPOCHS_BEFORE_NEWTON: usize = 50;

/// LIBLINEAR's limit on epochs. An epoch over a shrunk active set counts in proportion to its size.
const MAX_EPOCHS: usize = 1000;

/// Small problems may exceed [`MAX_EPOCHS`], up to this many coordinate updates.
const MIN_UPDATE_LIMIT: usize = 2_000_000;

/// The largest squared norm, origin product or origin coordinate with which the solvers cannot overflow.
const MAX_TERM_MAGNITUDE: f64 = 1e75;

/// A linear support vector classifier, like LIBLINEAR's and scikit-learn's `LinearSVC`: `type: linear_svm` in a
/// spec. It handles more than two classes one-vs-rest.
#[derive(Clone, Debug)]
pub struct LinearSvm {
    params: LinearSvmParams,
}

impl LinearSvm {
    /// Creates the learner.
    ///
    /// # Errors
    ///
    /// Fails if a field of `params` is outside its documented range.
    pub fn new(params: LinearSvmParams) -> Result<Self> {
        C_RANGE.validate("c", params.c)?;
        TOLERANCE_RANGE.validate("tolerance", params.tolerance)?;
        params.class_weight.as_ref().map_or(Ok(()), ClassWeight::validate)?;
        Ok(Self { params })
    }

    /// Solves the problem of each of `classes` against the rest.
    fn solve_one_vs_rest(&self, problem: &Problem, classes: &[usize]) -> FitResult<Vec<Solution>> {
        let loss = self.params.loss;
        let row_count = problem.rows.len();
        let feature_count = problem.origin().len();
        let solver_bytes = estimate_solver_bytes(row_count, feature_count);
        let reserved_bytes = estimate_shared_bytes(row_count, feature_count)
            + problem.matrix.measure_entry_bytes()
            + compute_model_bytes(classes.len(), feature_count);
        let context = problem.context.with_memory(problem.context.memory().saturating_sub(reserved_bytes));
        if loss == Loss::SquaredHinge && feature_count <= MAX_CHOLESKY_FEATURES.min((row_count / 8).max(64)) {
            let initial_hessian = LossHessian::compute_at_zero(problem)?;
            return context.map_within_memory(classes.len(), solver_bytes, |index, _| {
                let start = Coefficients(vec![0.0; feature_count + 1]);
                solve_primal(problem, classes[index], start, Some(initial_hessian.clone()))
            });
        }
        let max_updates = match loss {
            Loss::Hinge => (MAX_EPOCHS * row_count).max(MIN_UPDATE_LIMIT),
            Loss::SquaredHinge => EPOCHS_BEFORE_NEWTON * row_count,
        };
        let groups: Vec<&[usize]> = classes.chunks(MAX_LANES).collect();
        let solutions_by_group = context.map_within_memory(groups.len(), solver_bytes, |group, _| {
            let stream = context.stream().step("order", group as u64);
            let solutions = solve_dual(problem, groups[group], loss, max_updates, stream)?;
            let refine = |(&class, solution): (&usize, Solution)| {
                if solution.converged || loss == Loss::Hinge {
                    return Ok(solution);
                }
                solve_primal(problem, class, solution.coefficients, None)
            };
            groups[group].iter().zip(solutions).map(refine).collect::<FitResult<Vec<_>>>()
        })?;
        Ok(solutions_by_group.into_iter().flatten().collect())
    }
}

/// The bytes that all solvers of a fit share, excluding the entries of the design matrix.
fn estimate_shared_bytes(row_count: usize, feature_count: usize) -> u64 {
    (48 * row_count + 130 * feature_count) as u64
}

/// The bytes of each solver that runs in parallel.
fn estimate_solver_bytes(row_count: usize, feature_count: usize) -> u64 {
    let hessian_size = feature_count.min(MAX_CHOLESKY_FEATURES) + 1;
    (200 * row_count + 140 * feature_count + 16 * hessian_size * hessian_size) as u64
}

fn count_binary_problems(shape: &Shape) -> usize {
    if shape.class_count > 2 { shape.class_count } else { 1 }
}

impl Learner for LinearSvm {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let LinearSvmParams { c, tolerance, scale, ref class_weight, .. } = self.params;
        let matrix = DesignMatrix::get_or_encode(train, scale, context)?;
        let terms = matrix.squared_norms.iter().chain(&matrix.origin_products).chain(matrix.encoder.origin());
        if terms.fold(0.0, |maximum, term| term.abs().max(maximum)) > MAX_TERM_MAGNITUDE {
            return Err(create_overflow_error());
        }
        let weight_sums = train.sum_weights_by_class();
        let class_count = weight_sums.len();
        let seen_classes: Vec<usize> = (0..class_count).filter(|&class| weight_sums[class] > 0.0).collect();
        let is_multiclass = seen_classes.len() > 2;
        let mut shared_weights =
            class_weight.as_ref().map_or(vec![1.0; class_count], |weights| weights.compute_class_weights(train));
        let mut positive_weights = vec![1.0; class_count];
        if is_multiclass {
            // LIBLINEAR then applies a class's weight only in the problem where that class is positive.
            std::mem::swap(&mut shared_weights, &mut positive_weights);
        }
        let create_row = |indices: RowIndices| {
            let class = train.label_at(indices.in_view);
            let cost = (c * shared_weights[class] * train.weight(indices.in_view)).clamp(1e-100, 1e100);
            TrainingRow { index: indices.in_preprocessing_sample as u32, class: class as u32, cost }
        };
        let rows = iter_weighted_rows(train).map(create_row).collect();
        let has_terms = train.data().schema().term_count().is_some();
        let problem = Problem { matrix: &matrix, rows, positive_weights, tolerance, has_terms, context };
        // Two classes need one problem, and one class needs none.
        let problem_count = if is_multiclass { seen_classes.len() } else { seen_classes.len() / 2 };
        let solutions = self.solve_one_vs_rest(&problem, &seen_classes[..problem_count])?;
        if solutions.iter().any(|solution| !solution.converged) {
            context.add_diagnostic(FitDiagnostic::Unconverged);
        }
        let coefficients = solutions.into_iter().map(|solution| solution.coefficients).collect();
        Ok(Box::new(LinearModel { encoder: matrix.encoder.clone(), seen_classes, coefficients }))
    }

    fn abilities(&self) -> Abilities {
        Abilities { scores: ScoreKind::Margin, weights: true, ..Abilities::default() }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let problem_count = count_binary_problems(shape);
        let entry_count = shape.row_count as f64 * (shape.cells_per_row + 1.0);
        let shared_bytes = estimate_shared_bytes(shape.row_count, shape.encoded_column_count);
        let solver_bytes = estimate_solver_bytes(shape.row_count, shape.encoded_column_count);
        let min_memory = 12 * entry_count as u64 + self.model_memory(shape) + shared_bytes + solver_bytes;
        let pass_count = match self.params.loss {
            Loss::SquaredHinge if shape.encoded_column_count <= MAX_CHOLESKY_FEATURES => {
                problem_count as f64 * (30.0 + shape.cells_per_row / 4.0)
            }
            Loss::Hinge if !shape.is_sparse => problem_count.div_ceil(MAX_LANES) as f64 * 500.0,
            _ => problem_count.div_ceil(MAX_LANES) as f64 * 25.0,
        };
        let useful_memory = min_memory + solver_bytes * (problem_count.min(rayon::current_num_threads()) as u64 - 1);
        Needs { seconds: 1e-9 * entry_count * (10.0 + pass_count), min_memory, useful_memory }
    }

    fn model_memory(&self, shape: &Shape) -> u64 {
        compute_model_bytes(count_binary_problems(shape), shape.encoded_column_count)
    }

    fn validate_dataset(&self, data: &Dataset) -> Result<()> {
        self.params.class_weight.as_ref().map_or(Ok(()), |weights| weights.validate_labels(data))
    }

    /// Linear SVMs with the same `scale` share a design matrix.
    fn scheduling_hints(&self) -> SchedulingHints {
        SchedulingHints {
            cache_group_key: Some(GroupKey::new(&("linear_svm", self.params.scale))),
            shares_fold_cache: true,
            ..SchedulingHints::default()
        }
    }
}
