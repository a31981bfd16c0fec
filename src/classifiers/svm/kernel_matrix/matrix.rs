//! Products of the kernel matrix with a sparse vector, from cached rows or directly from the features.

use super::cost_model::{KERNEL_FUNCTION_COST, MIN_PARALLEL_COST, SEQUENTIAL_READ_COST, map_parallel_if};
use super::row_cache::RowCache;
use crate::classifiers::svm::binary_svm::WeightedRows;
use crate::classifiers::svm::kernel::Kernel;
use crate::classifiers::svm::panel::{Strip, get_strip_len};
use crate::classifiers::svm::training_matrix::TrainingMatrix;
use crate::learn::context::{FitContext, FitResult};
use crate::numeric::block::{BLOCK_LEN, Block, RowBuffer};
use crate::numeric::float::Float;
use crate::preprocessing::feature_matrix::{FeatureMatrix, FeatureRow};
use std::sync::OnceLock;

/// The kernel matrix of a training matrix, as one fit uses it.
pub(crate) struct KernelMatrix<'a, T> {
    pub training: &'a TrainingMatrix<T>,
    pub kernel: Kernel,
    pub cache: Option<RowCache<'a, T>>,
    /// Whether a single solver may compute its sums on several threads.
    pub allows_parallel: bool,
    pub context: &'a FitContext,
}

/// The rows at which weighted sums are evaluated.
pub(crate) struct TargetRows<'a, T> {
    /// Ascending.
    positions: &'a [u32],
    /// The rows, packed on first use. It is empty if they are not kept for later sums.
    strips: Vec<OnceLock<Strip<T>>>,
}

impl<'a, T> TargetRows<'a, T> {
    /// The rows at the ascending `positions`, for a single use.
    pub(crate) fn new(positions: &'a [u32]) -> Self {
        Self { positions, strips: Vec::new() }
    }
}

impl<T: Float> KernelMatrix<'_, T> {
    /// The rows at the ascending `positions`, which stay packed between sums.
    pub(crate) fn create_reusable_targets<'a>(&self, positions: &'a [u32]) -> TargetRows<'a, T> {
        let strip_count = positions.len().div_ceil(get_strip_len(&self.training.features.layout));
        TargetRows { positions, strips: (0..strip_count).map(|_| OnceLock::new()).collect() }
    }

    /// For each target x, the sum over the rows s of `sources` of the weight of s times K(s, x).
    pub(crate) fn compute_weighted_sums(
        &self,
        sources: &WeightedRows,
        targets: &TargetRows<T>,
    ) -> FitResult<Vec<Block<f64>>> {
        let features = &self.training.features;
        let WeightedRows { positions, weights } = sources;
        if self.kernel == Kernel::Linear {
            // By linearity, the sources collapse into a single row.
            let combined = FeatureMatrix::from_offsets(&features.layout, &features.combine_rows(positions, weights));
            return self.sum_from_features(&[combined.get_row(0)], &[T::from_f64(1.0)], targets);
        }
        let weights: Vec<T> = weights.iter().map(|&weight| T::from_f64(weight)).collect();
        match self.cache.as_ref().filter(|cache| self.is_cache_cheaper(cache, positions, targets)) {
            Some(cache) => self.sum_from_cache(cache, positions, &weights, targets),
            None => self.sum_from_features(&features.select_rows(positions), &weights, targets),
        }
    }

    /// Whether reading whole segments costs less than computing only the entries of `targets`. A missing segment
    /// that fits in the cache counts as read, since later sums amortise its computation.
    fn is_cache_cheaper(&self, cache: &RowCache<T>, sources: &[u32], targets: &TargetRows<T>) -> bool {
        let compute_cost = self.training.features.layout.estimate_product_cost() + KERNEL_FUNCTION_COST;
        let read_cost =
            SEQUENTIAL_READ_COST + if cache.stored_kernel == self.kernel { 0.0 } else { KERNEL_FUNCTION_COST };
        let estimate_class_cost = |(class, _)| {
            let column_cost =
                sources.len() as f64 * read_cost + cache.count_uncacheable(sources, class) as f64 * compute_cost;
            (cache.count_segment_blocks(class) * BLOCK_LEN) as f64 * column_cost
        };
        let cache_cost: f64 = self.training.group_by_class(targets.positions).map(estimate_class_cost).sum();
        cache_cost < (sources.len() * targets.positions.len()) as f64 * compute_cost
    }

    fn sum_from_cache(
        &self,
        cache: &RowCache<T>,
        sources: &[u32],
        weights: &[T],
        targets: &TargetRows<T>,
    ) -> FitResult<Vec<Block<f64>>> {
        let class_groups: Vec<_> = self.training.group_by_class(targets.positions).collect();
        let cost = (sources.len() * targets.positions.len()) as f64 * SEQUENTIAL_READ_COST;
        let is_parallel = self.allows_parallel && cost > MIN_PARALLEL_COST;
        let sums_by_class = map_parallel_if(is_parallel, self.context, &class_groups, |&(class, _)| {
            cache.fill_segments(sources, class, self.allows_parallel)?;
            Ok(cache.compute_weighted_sums(self.kernel, sources, weights, class))
        })?;
        let mut target_sums = Block::allocate_zeroed(targets.positions.len());
        let mut outputs = Block::as_elements_mut(&mut target_sums).iter_mut();
        for ((class, positions), class_sums) in class_groups.into_iter().zip(sums_by_class) {
            let class_sums = class_sums?;
            let class_sums = Block::as_elements(&class_sums);
            let class_start = self.training.class_ranges[class].start;
            for (&position, output) in positions.iter().zip(&mut outputs) {
                *output = class_sums[position as usize - class_start];
            }
        }
        Ok(target_sums)
    }

    fn sum_from_features(
        &self,
        sources: &[FeatureRow<T>],
        weights: &[T],
        targets: &TargetRows<T>,
    ) -> FitResult<Vec<Block<f64>>> {
        let features = &self.training.features;
        let strip_len = get_strip_len(&features.layout);
        let strip_cost =
            (sources.len() * strip_len) as f64 * (features.layout.estimate_product_cost() + KERNEL_FUNCTION_COST);
        let strips: Vec<_> = targets.positions.chunks(strip_len).enumerate().collect();
        let tasks: Vec<_> = strips.chunks((MIN_PARALLEL_COST / strip_cost.max(1.0)).ceil() as usize).collect();
        let sums_by_task = map_parallel_if(self.allows_parallel, self.context, &tasks, |strips| {
            let mut buffer = RowBuffer::default();
            let mut sums = Vec::new();
            for &(index, positions) in *strips {
                let temporary = OnceLock::new();
                let strip =
                    targets.strips.get(index).unwrap_or(&temporary).get_or_init(|| Strip::new(features, positions));
                sums.extend(strip.compute_weighted_sums(self.kernel, sources, weights, &mut buffer));
            }
            sums
        })?;
        Ok(sums_by_task.concat())
    }
}
