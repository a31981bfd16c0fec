//! Limits the number of threads that score stored fits, since each has one fit's predictions in memory.

use crate::engine::memory_estimates::estimate_scoring_bytes;
use crate::error::{Error, Result};
use crate::store::records::dataset_entry::DatasetEntry;
use crate::store::records::manifest::Manifest;
use crate::system::memory::release_free_pages;
use crate::system::resources::{MemoryLimit, resolve_memory_limit};

/// Runs `score` on as many threads as the study's `limits.memory` allows, and on at least one.
pub(super) fn run_within_memory<T: Send>(manifest: &Manifest, score: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let limit = MemoryLimit(resolve_memory_limit(manifest.spec["limits"]["memory"].as_u64()));
    let estimate_bytes = |dataset: &DatasetEntry| {
        estimate_scoring_bytes(dataset.row_count, dataset.classes.len(), &dataset.design, manifest.training_scores)
    };
    let thread_bytes = manifest.datasets.iter().map(estimate_bytes).max().unwrap_or(0).max(1);
    // The other half of the capacity is reserved for the summary that is being built.
    let thread_count = (limit.capacity() / 2 / thread_bytes).max(1) as usize;
    if thread_count >= rayon::current_num_threads() {
        return score();
    }
    let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count).build();
    let pool =
        pool.map_err(|cause| Error::new(format!("cannot start {thread_count} threads: {cause}")).with_source(cause))?;
    release_free_pages(limit.capacity(), limit.capacity());
    let result = pool.install(score);
    release_free_pages(limit.capacity(), limit.capacity());
    result
}
