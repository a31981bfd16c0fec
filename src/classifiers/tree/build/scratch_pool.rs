//! Per-thread buffers that are reused from tree to tree. Page faults on new ones would add a third to a small fit.

use super::node_partition::{NodeData, PartitionScratch};
use crate::classifiers::tree::split::dispatch::SplitScratch;
use crate::classifiers::tree::split::node_context::NodeScratch;
use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The maximum number of [`BuildScratch`] values that a thread retains.
const MAX_RETAINED_SETS: usize = 3;

/// The upper bound of [`RETAINED_ENTRY_LIMIT`].
const MAX_RETAINED_ENTRIES: usize = 1 << 20;

/// The maximum number of sorted entries or rows in a retained buffer, under the current memory limit.
static RETAINED_ENTRY_LIMIT: AtomicUsize = AtomicUsize::new(MAX_RETAINED_ENTRIES);

thread_local! {
    static POOL: RefCell<Vec<BuildScratch>> = const { RefCell::new(Vec::new()) };
}

/// Limits the buffers that each thread retains between trees, which no memory grant covers, to about a sixteenth of
/// `bytes_per_thread`.
pub(crate) fn limit_retained_buffers(bytes_per_thread: u64) {
    const BYTES_PER_ENTRY: u64 = 20;
    let entry_count = bytes_per_thread / 16 / (MAX_RETAINED_SETS as u64 * BYTES_PER_ENTRY);
    RETAINED_ENTRY_LIMIT.store(entry_count.min(MAX_RETAINED_ENTRIES as u64) as usize, Relaxed);
}

/// All buffers of one task that builds a subtree or searches part of a node.
#[derive(Default)]
pub(super) struct BuildScratch {
    pub split: SplitScratch,
    pub node: NodeScratch,
    pub partition: PartitionScratch,
    pub varying_columns: Vec<u32>,
    /// The buffers of finished nodes, the largest last.
    #[expect(clippy::vec_box, reason = "a node's data is moved several times, and a pointer is cheaper to move")]
    pub free_nodes: Vec<Box<NodeData>>,
}

/// Runs `work` with buffers from the thread's pool, and returns them to it unless they exceed the limit.
pub(super) fn with_pooled_scratch<T>(work: impl FnOnce(&mut BuildScratch) -> T) -> T {
    let mut scratch = POOL.with_borrow_mut(Vec::pop).unwrap_or_default();
    let result = work(&mut scratch);
    let max_entries = RETAINED_ENTRY_LIMIT.load(Relaxed);
    if scratch.free_nodes.iter().map(|node| node.entry_capacity()).sum::<usize>() > max_entries {
        scratch.free_nodes.clear();
    }
    let entry_capacity = scratch.split.entry_capacity().max(scratch.node.entry_capacity());
    POOL.with_borrow_mut(|pool| {
        if pool.len() < MAX_RETAINED_SETS && entry_capacity <= max_entries {
            pool.push(scratch);
        }
    });
    result
}
