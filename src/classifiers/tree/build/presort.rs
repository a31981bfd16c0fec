//! Creation of the root's sorted lists.

use super::node_partition::NodeData;
use super::scratch_pool::with_pooled_scratch;
use crate::classifiers::tree::partition::sorted_lists::SortedLists;
use crate::classifiers::tree::sort::radix_sort::SortScratch;
use crate::classifiers::tree::split::build_context::{BuildContext, MIN_VALUES_PER_TASK};
use crate::classifiers::tree::split::node_context::{NodeContext, NodeScratch};
use crate::learn::context::FitResult;

/// The maximum number of [`SortedLists`] of a node, and so of the parallel tasks that search them.
const MAX_LIST_COUNT: usize = 64;

/// Fills the sorted lists and the unsorted columns of `root`, whose samples are loaded.
pub(crate) fn presort_root(build: &BuildContext, root: &mut NodeData, scratch: &mut NodeScratch) -> FitResult<()> {
    let (presorted_columns, unsorted_columns): (Vec<u32>, _) =
        build.usable_columns.iter().partition(|&&column| build.plan.is_presorted[column as usize]);
    root.unsorted_columns = if build.sampled_column_count.is_some() { Vec::new() } else { unsorted_columns };
    let row_count = root.samples.row_count();
    let count_max_entries = |columns: &[u32]| -> usize {
        columns.iter().map(|&column| build.get_column(column).stored_count().min(row_count)).sum()
    };
    let list_count = (count_max_entries(&presorted_columns) / MIN_VALUES_PER_TASK).clamp(1, MAX_LIST_COUNT);
    let column_chunks = presorted_columns.chunks(presorted_columns.len().div_ceil(list_count).max(1));
    root.lists.resize_with(column_chunks.len(), SortedLists::default);
    if presorted_columns.is_empty() || build.get_small_node_matrix(&root.samples).is_some() {
        return Ok(());
    }
    let tasks: Vec<_> = column_chunks.zip(&mut root.lists).collect();
    NodeContext::run_with(build, &root.samples, true, scratch, |node| {
        build.fit_context.map(tasks, |(columns, lists)| {
            lists.reset(count_max_entries(columns), row_count);
            with_pooled_scratch(|task_scratch| {
                let SortScratch { entries, spare } = &mut task_scratch.split.sort;
                for &column in columns {
                    lists.push_run(column, node.sort_column(column, entries, spare).as_slice());
                }
            });
            Ok(())
        })
    })?;
    Ok(())
}
