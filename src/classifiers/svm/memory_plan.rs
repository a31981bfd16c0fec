//! Time and memory estimates for the kernel SVM, and the division of a fit's memory grant. None affects a result.

use super::binary_svm::ENTRY_BYTES;
use super::kernel::Kernel;
use super::training_matrix::TrainingMatrix;
use crate::classifiers::one_vs_one::ClassPairs;
use crate::data::dataset::Shape;
use crate::learn::context::{FitError, FitResult};
use crate::learn::learner::Needs;
use crate::model_selection::platt::PlattSigmoid;
use crate::numeric::block::BLOCK_LEN;
use crate::numeric::float::Float;

/// The bytes of one solver per row, excluding the features.
const SOLVER_BYTES_PER_ROW: f64 = 400.0;

/// The bytes of one solver's working-set kernel and scratch buffers.
const SOLVER_FIXED_BYTES: f64 = 4e6;

/// The target size of the binary SVMs that are fitted in parallel and not yet appended to the model.
const PENDING_SVM_BYTES: f64 = 1e6;

/// The bytes of a model per pair, excluding its support vectors: two classes, a row start and a bias.
const BYTES_PER_PAIR: usize = 32;

/// Kernel values are cached if a dot product costs more than this. Below it, recomputing them is faster.
const MIN_COST_TO_CACHE_KERNEL: f64 = 24.0;

/// Above this cost, dot products are cached instead of kernel values, so that every `gamma` can use them.
const MIN_COST_TO_CACHE_PRODUCTS: f64 = 150.0;

/// The largest matrix of a cheap kernel that is cached for other fits. Reading a larger one is limited by the
/// memory bandwidth, which all cores share.
const MAX_CHEAP_MATRIX_BYTES: f64 = 512e6;

/// Whether other problems will be solved with the same kernel on the same training matrix.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum KernelReuse {
    Unknown,
    /// Other fits have used the training matrix, as in a grid search.
    Likely,
    /// The fit is a member of an ensemble, or calibrates probabilities.
    Certain,
}

/// How one fit uses its memory grant and the idle threads.
pub(crate) struct MemoryPlan {
    /// The kernel whose values are cached, if caching saves time.
    pub cached_kernel: Option<Kernel>,
    /// The budget of the row cache.
    pub cache_bytes: usize,
    /// Whether nearly every kernel row will be needed, as when there are more features than rows.
    pub fills_whole_matrix: bool,
    /// The number of pairs that are fitted before their results are appended to the model.
    pub pairs_per_batch: usize,
    pub allows_parallel_sums: bool,
    /// Whether the grant suffices even if every row is a support vector of all its pairs.
    pub fits_any_model: bool,
    /// The bytes of the features, plus those of the solvers or of prediction.
    working_bytes: f64,
    max_model_bytes: f64,
}

impl MemoryPlan {
    /// The plan of a fit with a grant of `granted_bytes`.
    pub(crate) fn new<T: Float>(
        training: &TrainingMatrix<T>,
        kernel: Kernel,
        class_pairs: &ClassPairs,
        reuse: KernelReuse,
        probability: bool,
        granted_bytes: u64,
    ) -> Self {
        let layout = &training.features.layout;
        let feature_bytes = training.features.measure_bytes() as f64;
        let row_count = training.row_count();
        let thread_count = rayon::current_num_threads();
        let pair_count = class_pairs.pairs().len();
        let count_pair_rows = |&(first, second): &(usize, usize)| {
            training.class_ranges[first].len() + training.class_ranges[second].len()
        };
        let max_pair_rows = class_pairs.pairs().iter().map(count_pair_rows).max().unwrap_or(0) as f64;
        let row_bytes = (layout.common_features.len() * size_of::<T>()) as f64 + 24.0 * layout.rare_per_row;
        // Each shrunk active set packs its own copy of its rows.
        let solver_bytes = SOLVER_FIXED_BYTES + max_pair_rows * (SOLVER_BYTES_PER_ROW + 2.0 * row_bytes);
        let max_entry_count = class_pairs.pairs().iter().map(count_pair_rows).sum::<usize>() as f64;
        let worst_case_model_bytes = compute_model_bytes(pair_count as f64, max_entry_count, probability);
        let free_bytes = (granted_bytes as f64 - feature_bytes - worst_case_model_bytes).max(0.0);
        let max_solver_count = ((free_bytes / solver_bytes) as usize).max(1);
        let useful_solver_count =
            if reuse == KernelReuse::Certain { thread_count } else { thread_count.min(pair_count) };
        let solver_count = useful_solver_count.min(max_solver_count);
        // Prediction reuses the memory of the solvers.
        let prediction_bytes =
            estimate_prediction_bytes(row_count as f64, class_pairs.seen_classes().len() as f64, probability);
        let scratch_bytes = (solver_count as f64 * solver_bytes).max(prediction_bytes);
        let working_bytes = feature_bytes + scratch_bytes;
        let binary_svm_bytes = 128.0 + ENTRY_BYTES as f64 * max_pair_rows;
        // A model no larger than the pending binary SVMs is already part of the solvers' memory.
        let max_model_bytes = (granted_bytes as f64 - working_bytes).max(binary_svm_bytes + PENDING_SVM_BYTES);
        let product_cost = layout.estimate_product_cost();
        let matrix_bytes = (row_count.pow(2) * size_of::<T>()) as f64;
        Self {
            cached_kernel: choose_cached_kernel(kernel, reuse, product_cost, matrix_bytes).filter(|_| pair_count > 0),
            cache_bytes: (free_bytes - scratch_bytes) as usize,
            fills_whole_matrix: product_cost >= row_count as f64,
            pairs_per_batch: if max_solver_count >= thread_count {
                ((PENDING_SVM_BYTES / binary_svm_bytes) as usize).max(16 * thread_count)
            } else {
                max_solver_count
            },
            allows_parallel_sums: thread_count > 1 && pair_count < 4 * thread_count,
            fits_any_model: worst_case_model_bytes <= max_model_bytes,
            working_bytes,
            max_model_bytes,
        }
    }

    /// Fails if a model of `model_bytes` exceeds the grant.
    pub(crate) fn check_model_size(&self, model_bytes: f64) -> FitResult<()> {
        if model_bytes > self.max_model_bytes {
            return Err(FitError::OutOfMemory { needed: (self.working_bytes + model_bytes) as u64 });
        }
        Ok(())
    }
}

fn choose_cached_kernel(kernel: Kernel, reuse: KernelReuse, product_cost: f64, matrix_bytes: f64) -> Option<Kernel> {
    if product_cost > MIN_COST_TO_CACHE_PRODUCTS && (reuse != KernelReuse::Certain || kernel == Kernel::Linear) {
        return Some(Kernel::Linear);
    }
    let is_small_and_reused = reuse != KernelReuse::Unknown && matrix_bytes <= MAX_CHEAP_MATRIX_BYTES;
    (kernel != Kernel::Linear && (product_cost > MIN_COST_TO_CACHE_KERNEL || is_small_and_reused)).then_some(kernel)
}

fn count_pairs(class_count: f64) -> f64 {
    class_count * (class_count - 1.0) / 2.0
}

/// The largest number of classes that the training rows can have, but at least 2.
fn count_classes(shape: &Shape) -> f64 {
    shape.class_count.min(shape.row_count).max(2) as f64
}

/// The bytes of a model whose `pair_count` binary SVMs have `entry_count` support vectors in total.
pub(crate) fn compute_model_bytes(pair_count: f64, entry_count: f64, probability: bool) -> f64 {
    let sigmoid_bytes = if probability { size_of::<PlattSigmoid>() } else { 0 };
    pair_count * (BYTES_PER_PAIR + sigmoid_bytes) as f64 + entry_count * ENTRY_BYTES as f64
}

/// An upper bound on the bytes of a model: every row is a support vector of all its pairs.
pub(crate) fn estimate_model_bytes(shape: &Shape, probability: bool) -> u64 {
    let class_count = count_classes(shape);
    let bytes =
        compute_model_bytes(count_pairs(class_count), shape.row_count as f64 * (class_count - 1.0), probability);
    bytes as u64 + 4 * shape.row_count as u64 + 256
}

/// An upper bound on the scratch memory of predicting one strip, excluding its features.
fn estimate_prediction_bytes(row_count: f64, class_count: f64, probability: bool) -> f64 {
    let pair_count = count_pairs(class_count);
    let coupling_bytes = if probability { 8.0 * (class_count * class_count + pair_count) } else { 0.0 };
    SOLVER_FIXED_BYTES + BLOCK_LEN as f64 * (8.0 * row_count.min(pair_count) + 24.0 * class_count) + coupling_bytes
}

/// The time and memory of a fit with the hyperparameters `c` and `probability`. The coefficients are empirical.
pub(crate) fn estimate_needs(shape: &Shape, c: f64, probability: bool) -> Needs {
    // Five calibration folds cost about as much as two more fits.
    let solve_count = if probability { 3.0 } else { 1.0 };
    let row_count = shape.row_count as f64;
    let cells_per_row = shape.cells_per_row;
    let class_count = count_classes(shape);
    let pair_count = count_pairs(class_count);
    let max_pair_rows = row_count * shape.largest_pair_fraction;
    // About a third of the rows become support vectors, and each is visited about twice.
    let kernel_evaluations = 0.7 * row_count * row_count * 2.0 / class_count;
    let iteration_factor = 1.0 + 0.3 * libm::log10(c.clamp(1.0, 1e6)).powi(2);
    let solve_seconds = 3e-11 * kernel_evaluations * (cells_per_row + 20.0 * iteration_factor)
        + 6e-7 * iteration_factor * row_count * (class_count - 1.0);
    let packed_width = if shape.is_sparse {
        6.0 * cells_per_row
    } else {
        (shape.encoded_column_count as f64).min(24.0 * cells_per_row)
    };
    let feature_bytes = row_count * (8.0 * cells_per_row + 48.0) + 100.0 * shape.encoded_column_count as f64;
    let solver_bytes = SOLVER_FIXED_BYTES + max_pair_rows * (SOLVER_BYTES_PER_ROW + 8.0 * packed_width);
    let working_bytes =
        feature_bytes + solver_bytes.max(estimate_prediction_bytes(row_count, class_count, probability));
    // A binary SVM has at least one support vector in each class.
    let min_model_bytes = compute_model_bytes(pair_count, 2.0 * pair_count, probability);
    let matrix_bytes = 4.5 * row_count * (row_count + 64.0 * class_count);
    // Filling the whole matrix at once needs a temporary triangle too.
    let cache_bytes = if cells_per_row >= row_count / 2.0 { 3.0 * matrix_bytes } else { 2.0 * matrix_bytes };
    let cache_overhead_bytes = row_count * (4.0 * packed_width + 12.0 * class_count);
    Needs {
        seconds: 2e-8 * row_count * cells_per_row + solve_count * solve_seconds,
        min_memory: (working_bytes + min_model_bytes) as u64,
        useful_memory: (2.0 * working_bytes + cache_overhead_bytes + cache_bytes) as u64
            + estimate_model_bytes(shape, probability),
    }
}
