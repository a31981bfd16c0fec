//! Loads several data sets in parallel within one memory limit, although their sizes are not known in advance.

use super::scheduler::{JobBatch, MemoryBudget, Priority};
use crate::error::Result;
use crate::spec::datasets::dataset_spec::DatasetSpec;
use crate::system::memory::release_free_pages;
use crate::system::resources::MemoryLimit;
use std::sync::{Arc, OnceLock};

/// An overestimate of the memory of a file's data per byte of the file, since text and archives expand.
const BYTES_PER_FILE_BYTE: u64 = 16;

/// A copy of `dataset` that loads within `limit`.
pub(super) fn with_memory_limit(dataset: &DatasetSpec, limit: MemoryLimit) -> DatasetSpec {
    let mut dataset = dataset.clone();
    dataset.set_memory_limit(limit.0);
    dataset
}

fn estimate_loading_bytes(dataset: &DatasetSpec) -> u64 {
    let file_sizes = dataset.list_files().into_iter().filter_map(|path| Some(path.metadata().ok()?.len()));
    BYTES_PER_FILE_BYTE * file_sizes.sum::<u64>()
}

/// Calls `load` with each of `datasets` and its index in parallel, each within a part of `limit` less `reserved_bytes`.
///
/// A call that fails may only have exceeded its part. It is repeated alone with all of `limit`, after `free_reserved`
/// has freed the reserved bytes. The error returned is that of the first data set that fails again.
pub(super) fn load_all<T: Send + Sync>(
    datasets: &[&DatasetSpec],
    limit: MemoryLimit,
    reserved_bytes: u64,
    load: impl Fn(usize, &DatasetSpec) -> Result<T> + Sync,
    free_reserved: impl Fn(),
) -> Result<Vec<T>> {
    let results: Vec<OnceLock<T>> = datasets.iter().map(|_| OnceLock::new()).collect();
    if datasets.len() > 1 {
        let capacity = limit.capacity().saturating_sub(reserved_bytes);
        let load = &load;
        let create_job = |index: usize| {
            let result = &results[index];
            let estimated_bytes = estimate_loading_bytes(datasets[index]).min(capacity);
            let run = move |_, grant| {
                if let Ok(loaded) = load(index, &with_memory_limit(datasets[index], MemoryLimit::from_capacity(grant)))
                {
                    _ = result.set(loaded);
                }
                release_free_pages(estimated_bytes, capacity);
                Ok(Vec::new())
            };
            JobBatch {
                priority: Priority { level: 0, cost: estimated_bytes as f64 },
                may_overtake: true,
                min_memory: estimated_bytes,
                useful_memory: capacity,
                items: 0..1,
                run: Arc::new(run),
            }
        };
        MemoryBudget::new(capacity).run_jobs((0..datasets.len()).map(create_job).collect())?;
    }
    let load_alone = |index: usize| {
        if datasets.len() > 1 {
            free_reserved();
            release_free_pages(limit.capacity(), limit.capacity());
        }
        load(index, &with_memory_limit(datasets[index], limit))
    };
    results
        .into_iter()
        .enumerate()
        .map(|(index, result)| result.into_inner().map_or_else(|| load_alone(index), Ok))
        .collect()
}
