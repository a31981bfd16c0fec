//! The split search of one node over all or a sample of its columns, in parallel tasks if the node is large.

use super::feature_sampler::FeatureSampler;
use super::scratch_pool::with_pooled_scratch;
use crate::classifiers::tree::partition::sorted_lists::SortedLists;
use crate::classifiers::tree::split::best_split::BestSplitTracker;
use crate::classifiers::tree::split::build_context::MIN_VALUES_PER_TASK;
use crate::classifiers::tree::split::dispatch::{
    SplitScratch, get_batch_size, search_columns, search_sorted_lists, try_search_single_batch,
};
use crate::classifiers::tree::split::node_context::NodeContext;
use crate::learn::context::FitResult;

/// Searches every run of `lists`, and `unsorted_columns`. A small node ignores both, and finds its own
/// `varying_columns`.
pub(crate) fn search_all_features(
    node: &NodeContext,
    lists: &[SortedLists],
    unsorted_columns: &[u32],
    tracker: &mut BestSplitTracker,
    scratch: &mut SplitScratch,
    varying_columns: &mut Vec<u32>,
) -> FitResult<()> {
    let build = node.build;
    if let Some(matrix) = node.small_node_matrix {
        matrix.find_varying_columns(node.quantized_rows, varying_columns);
        if build.usable_columns.len() < build.index.columns.len() {
            varying_columns.retain(|column| build.usable_columns.binary_search(column).is_ok());
        }
        return search_features(node, &[], varying_columns, tracker, scratch);
    }
    if lists.len() > 1 && lists.iter().map(SortedLists::entry_count).sum::<usize>() >= 2 * MIN_VALUES_PER_TASK {
        search_in_parallel(node, lists.iter().collect(), tracker, |lists, tracker, scratch| {
            search_sorted_lists(node, lists, tracker, scratch);
        })?;
    } else {
        for lists in lists {
            search_sorted_lists(node, lists, tracker, scratch);
        }
    }
    search_features(node, &[], unsorted_columns, tracker, scratch)
}

/// Searches `sample_size` random columns, and more while none of them has an allowed split.
pub(crate) fn search_sampled_features(
    node: &NodeContext,
    lists: &[SortedLists],
    sampler: &mut FeatureSampler,
    sample_size: usize,
    tracker: &mut BestSplitTracker,
    scratch: &mut SplitScratch,
) -> FitResult<()> {
    sampler.sample_until_found(node, sample_size, tracker.stream, |columns| {
        search_features(node, lists, columns, tracker, scratch)?;
        Ok(!tracker.is_empty())
    })
}

#[inline]
fn search_features(
    node: &NodeContext,
    lists: &[SortedLists],
    columns: &[u32],
    tracker: &mut BestSplitTracker,
    scratch: &mut SplitScratch,
) -> FitResult<()> {
    if try_search_single_batch(node, columns, tracker, scratch) {
        return Ok(());
    }
    let task_count = node.build.estimate_value_count(node.row_count(), columns.len()) / (2 * MIN_VALUES_PER_TASK);
    if task_count < 2 {
        search_columns(node, lists, columns, tracker, scratch);
        return Ok(());
    }
    let columns_per_task = columns.len().div_ceil(task_count).next_multiple_of(get_batch_size(node));
    search_in_parallel(node, columns.chunks(columns_per_task).collect(), tracker, |columns, tracker, scratch| {
        search_columns(node, lists, columns, tracker, scratch);
    })
}

/// Runs `search` on each of `tasks` with a tracker of its own, and merges those into `tracker`.
fn search_in_parallel<T: Send>(
    node: &NodeContext,
    tasks: Vec<T>,
    tracker: &mut BestSplitTracker,
    search: impl Fn(T, &mut BestSplitTracker, &mut SplitScratch) + Sync,
) -> FitResult<()> {
    let task_trackers = node.build.fit_context.map(tasks, |task| {
        let mut task_tracker = BestSplitTracker::new(tracker.stream);
        with_pooled_scratch(|scratch| search(task, &mut task_tracker, &mut scratch.split));
        Ok(task_tracker)
    })?;
    for task_tracker in task_trackers {
        tracker.merge_tracker(node, task_tracker);
    }
    Ok(())
}
