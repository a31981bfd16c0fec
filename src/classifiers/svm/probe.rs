//! Runs the SVM's inner loops in isolation, so that `benches/limits.rs` can compare them with the hardware's limits.

use super::binary_svm::WeightedRows;
use super::kernel::Kernel;
use super::kernel_matrix::matrix::KernelMatrix;
use super::kernel_matrix::row_cache::SharedKernelCache;
use super::kernel_matrix::working_set_matrix::WorkingSetKernel;
use super::smo::{Subproblem, Variable};
use super::training_matrix::TrainingMatrix;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::view::View;
use crate::preprocessing::scale::Scale;

/// The number of rows in a typical working set.
const WORKING_SET_LEN: usize = 384;

/// An inner loop, with the RBF kernel in single precision.
#[derive(Clone, Copy, Debug)]
pub enum InnerLoop {
    /// A weighted sum of all rows of the kernel matrix, computed from the features.
    ComputedSums,
    /// The same sum, read from the row cache.
    CachedSums,
    /// SMO steps within one working set whose kernel rows are loaded.
    SmoSteps,
}

/// Calls `measure` with a function that runs `inner_loop` on `train` and returns its amount of work: the number of
/// kernel entries, or of rows times steps. The first run also fills the caches that later runs read.
pub fn measure_inner_loop<T>(
    inner_loop: InnerLoop,
    train: &View,
    context: &FitContext,
    measure: impl FnOnce(&mut dyn FnMut() -> FitResult<usize>) -> T,
) -> FitResult<T> {
    let training = TrainingMatrix::<f32>::get_or_encode(train, Scale::Standard, context)?;
    let shared_cache = SharedKernelCache::get_or_create(train, Scale::Standard, context)?;
    let kernel = Kernel::Rbf { gamma: 1.0 / train.data().columns().len() as f64 };
    let cache = match inner_loop {
        InnerLoop::CachedSums => shared_cache.open_rows(&training, kernel, context.memory() as usize, context),
        InnerLoop::ComputedSums | InnerLoop::SmoSteps => None,
    };
    let matrix = KernelMatrix { training: &training, kernel, cache, allows_parallel: false, context };
    let row_count = training.row_count();
    if !matches!(inner_loop, InnerLoop::SmoSteps) {
        let sources = WeightedRows { positions: (0..row_count as u32).collect(), weights: vec![1.0; row_count] };
        let targets = matrix.create_reusable_targets(&sources.positions);
        return Ok(measure(&mut || matrix.compute_weighted_sums(&sources, &targets).map(|_| row_count.pow(2))));
    }
    let positions: Vec<u32> = (0..WORKING_SET_LEN).map(|index| (index * row_count / WORKING_SET_LEN) as u32).collect();
    let get_label = |&position: &u32| if training.class_ranges[0].contains(&(position as usize)) { 1.0 } else { -1.0 };
    let labels: Vec<f64> = positions.iter().map(get_label).collect();
    let mut working_set_kernel = WorkingSetKernel::new(&matrix);
    working_set_kernel.set_positions(positions);
    Ok(measure(&mut || {
        let variables = labels.iter().map(|label| Variable::new(0.0, 100.0 * label)).collect();
        let mut subproblem = Subproblem::new(variables, labels.iter().copied());
        let step_count = subproblem.run_smo(&mut working_set_kernel, 1e-3, 100 * WORKING_SET_LEN as u64)?;
        Ok(step_count as usize * WORKING_SET_LEN)
    }))
}
