//! The cost model that selects a tree's data structures and split finders. Its constants are empirical.

use super::build_context::{BuildContext, SearchPlan};
use super::histogram::COLUMNS_PER_PASS;
use super::{approximate_gain, binned_bounds, small_node_simd};
use crate::classifiers::tree::index::ranked_column::RankedColumn;
use crate::classifiers::tree::params::Splitter;
use crate::classifiers::tree::partition::node_samples::NodeSamples;

/// Plans the search for a tree with this `root`. It does not read `build.plan`.
pub(crate) fn plan_search(build: &BuildContext, root: &NodeSamples) -> SearchPlan {
    match build.splitter {
        Splitter::Best => plan_exhaustive_search(build, root),
        Splitter::Random => plan_random_search(build),
    }
}

/// Random splits need no order, so nothing is presorted or binned, and no node is small.
fn plan_random_search(build: &BuildContext) -> SearchPlan {
    SearchPlan {
        is_presorted: vec![false; build.index.columns.len()],
        min_rows_for_filtering: if build.index.density < 1.0 { 0 } else { usize::MAX },
        min_classes_for_class_lookup: usize::MAX,
        ..SearchPlan::default()
    }
}

fn plan_exhaustive_search(build: &BuildContext, root: &NodeSamples) -> SearchPlan {
    let usable_count = build.usable_columns.len();
    let data_row_count = build.data.row_count();
    let mut plan = SearchPlan {
        is_presorted: vec![false; build.index.columns.len()],
        uses_binned_bounds: binned_bounds::is_applicable(build.params, root),
        small_node_max_total_count: small_node_simd::MAX_TOTAL_COUNT,
        min_classes_for_class_lookup: approximate_gain::get_min_classes_for_lookup(build.params.criterion, root),
        ..SearchPlan::default()
    };
    plan.small_node_max_rows = small_node_simd::compute_max_rows(build, root, |column| plan.uses_quantile_bins(column));

    // Each level partitions every sorted list, which pays only if enough of the lists are searched at enough levels.
    let uses_presorting = build.max_depth > 2
        && build.sampled_column_count.is_none_or(|sampled_count| {
            5 * sampled_count >= usable_count && build.root_row_count > 8 * plan.small_node_max_rows
        });
    let prefers_histogram = |column: &RankedColumn| {
        column.rank_bin_offset.is_some()
            && 4 * column.stored_count() >= data_row_count
            && column.distinct_count() <= (build.root_row_count / 32).max(16)
    };
    let mut gathered_column_count = 0;
    let mut filtered_column_count = 0;
    let mut filtered_value_count = 0usize;
    for &column_index in &build.usable_columns {
        let column = build.get_column(column_index);
        let uses_quantile_bins = plan.uses_quantile_bins(column);
        let is_presorted = uses_presorting && !column.is_unordered && !prefers_histogram(column) && !uses_quantile_bins;
        plan.is_presorted[column_index as usize] = is_presorted;
        plan.has_unordered_columns |= column.is_unordered;
        if is_presorted {
            continue;
        }
        plan.uses_histograms |= uses_quantile_bins || column.rank_bin_offset.is_some();
        gathered_column_count += usize::from(!column.row_ranks.is_empty());
        if !uses_quantile_bins && (column.rank_bin_offset.is_none() || column.stored_fraction < 0.25) {
            filtered_column_count += 1;
            filtered_value_count += column.stored_count();
        }
    }
    plan.rereads_bin_matrix = build.sampled_column_count.is_none() && gathered_column_count > 2 * COLUMNS_PER_PASS;
    let mean_stored_count = filtered_value_count.checked_div(filtered_column_count);
    plan.min_rows_for_filtering =
        if build.index.density < 1.0 { 0 } else { mean_stored_count.map_or(usize::MAX, |count| count / 5) };
    plan
}
