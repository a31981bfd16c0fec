//! One-vs-one training: fits a binary SVM, and optionally its Platt sigmoid, for each pair of classes.

use super::binary_svm::{BinarySvm, PairwiseSvmsBuilder, WeightedRows};
use super::decomposition::solve_dual;
use super::kernel::Kernel;
use super::kernel_matrix::matrix::{KernelMatrix, TargetRows};
use super::kernel_matrix::row_cache::SharedKernelCache;
use super::memory_plan::{KernelReuse, MemoryPlan, compute_model_bytes};
use super::model::SvmModel;
use super::params::SvmParams;
use super::training_matrix::TrainingMatrix;
use crate::classifiers::one_vs_one::ClassPairs;
use crate::classifiers::svm_common::iter_weighted_rows;
use crate::data::sample::Sample;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::view::View;
use crate::model_selection::platt::{CalibrationRow, PlattSigmoid};
use crate::numeric::block::Block;
use crate::numeric::float::Float;
use std::sync::Arc;

/// The number of inner folds whose held-out decision scores calibrate probabilities, as in LIBSVM.
const CALIBRATION_FOLD_COUNT: usize = 5;

/// The number of pairs that are fitted to estimate the size of a model that may exceed the memory grant.
const SAMPLED_PAIR_COUNT: usize = 1000;

/// That estimate is multiplied by this factor, which covers its sampling error, before it can fail a fit.
const SAMPLING_SAFETY_FACTOR: f64 = 0.9;

/// A training row with a positive weight.
#[derive(Clone, Copy)]
struct TrainingRow {
    position: u32,
    weight: f64,
    calibration: CalibrationRole,
}

/// How the calibration folds use a row. A synthetic row can be neither a training row nor a test row of a fold.
#[derive(Clone, Copy, Default)]
struct CalibrationRole {
    is_training_row: [bool; CALIBRATION_FOLD_COUNT],
    test_fold: Option<u8>,
    /// Its count in `test_fold`, divided by its count in the training view.
    test_weight_factor: f64,
}

impl CalibrationRole {
    fn new(folds: &[(Sample, Sample)], row: u32, count: u32) -> Self {
        let mut role = Self::default();
        for (fold, (train, test)) in folds.iter().enumerate() {
            role.is_training_row[fold] = train.rows.binary_search(&row).is_ok();
            if let Ok(index) = test.rows.binary_search(&row) {
                role.test_fold = Some(fold as u8);
                role.test_weight_factor = f64::from(test.counts[index]) / f64::from(count);
            }
        }
        role
    }
}

/// Fits the binary SVMs of one model.
struct PairTrainer<'a, T> {
    matrix: KernelMatrix<'a, T>,
    /// The rows of each class, by ascending position.
    rows_by_class: Vec<Vec<TrainingRow>>,
    /// C times the class weight, for each class.
    class_costs: Vec<f64>,
    tolerance: f64,
}

/// The `(train, test)` samples whose held-out decision scores calibrate probabilities.
pub(super) fn draw_calibration_folds(train: &View, context: &FitContext) -> FitResult<Vec<(Sample, Sample)>> {
    train.require_inner_folds(CALIBRATION_FOLD_COUNT, context.stream().step("calibration", 0), "`probability: true`")
}

/// Fits a model on `train`, whose preprocessing sample is encoded in `training`.
pub(crate) fn fit_one_vs_one<T: Float>(
    params: &SvmParams,
    training: Arc<TrainingMatrix<T>>,
    kernel: Kernel,
    train: &View,
    context: &FitContext,
) -> FitResult<SvmModel<T>> {
    let class_pairs = ClassPairs::from_view(train);
    let folds = if params.probability { draw_calibration_folds(train, context)? } else { Vec::new() };
    let mut rows_by_class = vec![Vec::new(); training.class_ranges.len()];
    for indices in iter_weighted_rows(train) {
        let row = train.row_indices()[indices.in_view];
        rows_by_class[train.label_at(indices.in_view)].push(TrainingRow {
            position: training.positions[indices.in_preprocessing_sample],
            weight: train.weight(indices.in_view),
            calibration: CalibrationRole::new(&folds, row, train.sample().counts[indices.in_view]),
        });
    }
    let class_weights = match &params.class_weight {
        Some(weights) => weights.compute_class_weights(train),
        None => vec![1.0; rows_by_class.len()],
    };
    let class_costs = class_weights.iter().map(|weight| params.c * weight).collect();
    let (plan, matrix) = plan_kernel_matrix(params, &training, kernel, &class_pairs, train, context)?;
    let trainer = PairTrainer { matrix, rows_by_class, class_costs, tolerance: params.tolerance };

    let pairs = class_pairs.pairs();
    let check_memory = |entry_count: f64| {
        plan.check_model_size(compute_model_bytes(pairs.len() as f64, entry_count, params.probability))
    };
    if pairs.len() > 10 * SAMPLED_PAIR_COUNT && !plan.fits_any_model {
        check_memory(SAMPLING_SAFETY_FACTOR * trainer.estimate_entry_count(pairs, plan.pairs_per_batch)?)?;
    }
    let mut builder = PairwiseSvmsBuilder::new(pairs.len(), training.row_count());
    let mut sigmoids = Vec::with_capacity(if params.probability { pairs.len() } else { 0 });
    for batch in pairs.chunks(plan.pairs_per_batch) {
        let fitted = context.map(batch, |&pair| {
            let sigmoid = params.probability.then(|| trainer.calibrate_pair(pair, folds.len())).transpose()?;
            Ok((trainer.fit_pair(pair, None)?, sigmoid))
        })?;
        for (svm, sigmoid) in fitted {
            builder.push_svm(&svm);
            sigmoids.extend(sigmoid);
        }
        check_memory(builder.entry_count() as f64)?;
    }
    drop(trainer);
    let sigmoids = params.probability.then_some(sigmoids);
    Ok(SvmModel { training, kernel, class_pairs, svms: builder.into_svms(), sigmoids })
}

/// Plans the memory of a fit, and opens the kernel matrix with the row cache that the plan allows.
fn plan_kernel_matrix<'a, T: Float>(
    params: &SvmParams,
    training: &'a TrainingMatrix<T>,
    kernel: Kernel,
    class_pairs: &ClassPairs,
    train: &View,
    context: &'a FitContext,
) -> FitResult<(MemoryPlan, KernelMatrix<'a, T>)> {
    let shared_cache = SharedKernelCache::get_or_create(train, params.scale, context)?;
    let reuse = if !train.is_preprocessing_sample() || params.probability {
        KernelReuse::Certain
    } else if shared_cache.is_shared() {
        KernelReuse::Likely
    } else {
        KernelReuse::Unknown
    };
    let plan = MemoryPlan::new(training, kernel, class_pairs, reuse, params.probability, context.memory());
    // An earlier ensemble may have left its members in the fold cache. An enclosing ensemble subtracts them itself.
    let cached_model_bytes = if train.is_preprocessing_sample() { train.fold_cache().evictable_bytes() } else { 0 };
    let cache_bytes = plan.cache_bytes.saturating_sub(cached_model_bytes as usize);
    shared_cache.release_oversized(cache_bytes, context);
    let cache = plan.cached_kernel.and_then(|cached| shared_cache.open_rows(training, cached, cache_bytes, context));
    if let Some(cache) = cache.as_ref().filter(|_| plan.fills_whole_matrix) {
        cache.fill_whole_matrix()?;
    }
    let matrix = KernelMatrix { training, kernel, cache, allows_parallel: plan.allows_parallel_sums, context };
    Ok((plan, matrix))
}

impl<T: Float> PairTrainer<'_, T> {
    /// The number of support vectors summed over all `pairs`, extrapolated from a random sample of them.
    fn estimate_entry_count(&self, pairs: &[(usize, usize)], pairs_per_batch: usize) -> FitResult<f64> {
        let context = self.matrix.context;
        let count_rows = |pairs: &[(usize, usize)]| {
            let counts =
                pairs.iter().map(|&(first, second)| self.rows_by_class[first].len() + self.rows_by_class[second].len());
            counts.sum::<usize>() as f64
        };
        let mut rng = context.stream().step("model size", 0).to_rng();
        let sample: Vec<_> = (0..SAMPLED_PAIR_COUNT).map(|_| pairs[rng.next_below(pairs.len())]).collect();
        let mut entry_count = 0;
        for batch in sample.chunks(pairs_per_batch) {
            let counts = context.map(batch, |&pair| Ok(self.fit_pair(pair, None)?.support.positions.len()))?;
            entry_count += counts.iter().sum::<usize>();
        }
        // The ratio of pairs can overestimate if the sample has a large class, and that of rows if it has none.
        let factor = (pairs.len() as f64 / sample.len() as f64).min(count_rows(pairs) / count_rows(&sample));
        Ok(entry_count as f64 * factor)
    }

    /// The rows of both classes of a pair, each with its class.
    fn iter_pair_rows(&self, (first, second): (usize, usize)) -> impl Iterator<Item = (usize, TrainingRow)> {
        [first, second].into_iter().flat_map(|class| self.rows_by_class[class].iter().map(move |&row| (class, row)))
    }

    /// Fits the binary SVM of `pair`, whose first class has the label +1, on the rows outside `held_out_fold`.
    fn fit_pair(&self, pair: (usize, usize), held_out_fold: Option<usize>) -> FitResult<BinarySvm> {
        let (positive_class, _) = pair;
        let compute_signed_cost = |class: usize, row: TrainingRow| {
            let cost = (self.class_costs[class] * row.weight).clamp(f64::MIN_POSITIVE, f64::MAX);
            if class == positive_class { cost } else { -cost }
        };
        let rows = self
            .iter_pair_rows(pair)
            .filter(|(_, row)| held_out_fold.is_none_or(|fold| row.calibration.is_training_row[fold]));
        let (positions, signed_costs): (Vec<u32>, Vec<f64>) =
            rows.map(|(class, row)| (row.position, compute_signed_cost(class, row))).unzip();
        let first_label = signed_costs.first().map_or(0.0, |cost| cost.signum());
        let last_label = signed_costs.last().map_or(0.0, |cost| cost.signum());
        if first_label == last_label {
            // At most one class has rows, so the decision function is constant.
            return Ok(BinarySvm { support: WeightedRows::default(), bias: first_label });
        }
        let solution = solve_dual(&self.matrix, positions, signed_costs, self.tolerance)?;
        if !solution.converged {
            self.matrix.context.add_diagnostic(FitDiagnostic::Unconverged);
        }
        Ok(solution.svm)
    }

    /// Fits the Platt sigmoid of `pair` to its cross-validated decision scores.
    fn calibrate_pair(&self, pair: (usize, usize), fold_count: usize) -> FitResult<PlattSigmoid> {
        let (positive_class, _) = pair;
        let rows_by_fold = self.matrix.context.map(0..fold_count, |fold| {
            let svm = self.fit_pair(pair, Some(fold))?;
            let test_rows: Vec<_> =
                self.iter_pair_rows(pair).filter(|(_, row)| row.calibration.test_fold == Some(fold as u8)).collect();
            let positions: Vec<u32> = test_rows.iter().map(|(_, row)| row.position).collect();
            let sums = self.matrix.compute_weighted_sums(&svm.support, &TargetRows::new(&positions))?;
            let rows = test_rows.into_iter().zip(Block::as_elements(&sums)).map(|((class, row), sum)| CalibrationRow {
                score: sum + svm.bias,
                is_positive: class == positive_class,
                weight: row.weight * row.calibration.test_weight_factor,
            });
            Ok(rows.collect::<Vec<_>>())
        })?;
        PlattSigmoid::fit(&rows_by_fold.into_iter().flatten().collect::<Vec<_>>(), self.matrix.context)
    }
}
