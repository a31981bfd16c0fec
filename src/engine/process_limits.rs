//! Applies `limits.memory` to the state of the whole process.

use crate::classifiers::tree::build::scratch_pool::limit_retained_buffers;
use crate::spec::experiment::Experiment;
use crate::system::memory::tune_allocator;
use crate::system::resources::resolve_memory_limit;

/// Applies the memory limit of `experiment` to the allocator, to the trees' buffer pools and to its data loaders.
pub(crate) fn apply_memory_limit(experiment: &mut Experiment) {
    let memory_limit = resolve_memory_limit(experiment.limits.memory);
    let bytes_per_thread = memory_limit / rayon::current_num_threads() as u64;
    tune_allocator(bytes_per_thread);
    limit_retained_buffers(bytes_per_thread);
    for dataset in &mut experiment.datasets {
        dataset.set_memory_limit(memory_limit);
    }
}
