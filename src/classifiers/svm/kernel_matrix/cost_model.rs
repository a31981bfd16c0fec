//! The estimated costs that choose between computing and reading kernel values, and between one thread and several.
//!
//! The unit is that of `FeatureLayout::estimate_product_cost`: the time that one common feature adds to a dot product.

use crate::learn::context::{FitContext, FitResult};

/// The cost of turning a dot product into a kernel value.
pub(crate) const KERNEL_FUNCTION_COST: f64 = 10.0;

/// The cost of reading a cached value in a sequential pass over its row.
pub(crate) const SEQUENTIAL_READ_COST: f64 = 5.0;

/// The cost of gathering one value from a cached row.
pub(crate) const GATHER_COST: f64 = 20.0;

/// The cost of loading a cache line for a gather, minus what later sums save by finding it in the CPU cache.
pub(crate) const CACHE_LINE_COST: f64 = 45.0;

/// The smallest amount of work that is run in parallel: about 0.1 ms.
pub(crate) const MIN_PARALLEL_COST: f64 = 4e6;

/// Maps `items` in order: on the thread pool if `is_parallel`, and otherwise on the calling thread.
pub(crate) fn map_parallel_if<I: Sync, T: Send>(
    is_parallel: bool,
    context: &FitContext,
    items: &[I],
    work: impl Fn(&I) -> T + Sync,
) -> FitResult<Vec<T>> {
    if is_parallel && items.len() > 1 {
        return context.map(items, |item| Ok(work(item)));
    }
    items.iter().map(|item| context.check().map(|()| work(item))).collect()
}
