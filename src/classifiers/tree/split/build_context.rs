//! The inputs that are constant while one tree is built.

use crate::classifiers::tree::index::rank_index::RankIndex;
use crate::classifiers::tree::index::rank_matrix::RankMatrix;
use crate::classifiers::tree::index::ranked_column::RankedColumn;
use crate::classifiers::tree::params::{Splitter, TreeParams};
use crate::classifiers::tree::partition::node_samples::NodeSamples;
use crate::data::dataset::Dataset;
use crate::learn::context::FitContext;

/// The number of feature values whose search takes long enough to justify a parallel task.
pub(crate) const MIN_VALUES_PER_TASK: usize = 1 << 16;

pub(crate) struct BuildContext<'a> {
    pub data: &'a Dataset,
    pub index: &'a RankIndex,
    pub params: &'a TreeParams,
    pub splitter: Splitter,
    /// [`TreeParams::get_depth_limit`].
    pub max_depth: usize,
    pub fit_context: &'a FitContext,
    /// All columns but the ID columns, ascending.
    pub usable_columns: Vec<u32>,
    /// The number of usable columns that each node samples; `None` if it searches all.
    pub sampled_column_count: Option<usize>,
    /// The number of distinct rows at the root.
    pub root_row_count: usize,
    /// The real weight of the root.
    pub root_weight: f64,
    /// The real weight of one fixed-point unit of [`NodeSamples`].
    pub weight_unit: f64,
    pub plan: SearchPlan,
}

/// Which data structures and split finders a tree uses. It affects the running time and never the tree.
#[derive(Default)]
pub(crate) struct SearchPlan {
    /// For each column, whether it is sorted at the root and kept sorted from node to node.
    pub is_presorted: Vec<bool>,
    /// Whether large nodes search the columns that have quantile bins by bounds on those bins.
    pub uses_binned_bounds: bool,
    /// Whether any column may be searched through a histogram.
    pub uses_histograms: bool,
    /// Whether a large node makes several passes over its rows of the bin matrix.
    pub rereads_bin_matrix: bool,
    /// Whether any usable column is unordered.
    pub has_unordered_columns: bool,
    /// The minimum number of rows of a node in which filtering a globally sorted column can beat sorting.
    pub min_rows_for_filtering: usize,
    /// The maximum number of distinct rows of a *small* node, whose ordered columns are searched eight at a time.
    pub small_node_max_rows: usize,
    /// The maximum sum of row counts of a small node.
    pub small_node_max_total_count: usize,
    /// The minimum number of classes of a node in which the threshold scan looks up each row's class.
    pub min_classes_for_class_lookup: usize,
}

impl SearchPlan {
    #[inline]
    pub(crate) fn uses_quantile_bins(&self, column: &RankedColumn) -> bool {
        self.uses_binned_bounds && column.quantile_bin_offset.is_some()
    }
}

impl<'a> BuildContext<'a> {
    #[inline]
    pub(crate) fn get_column(&self, column: u32) -> &'a RankedColumn {
        &self.index.columns[column as usize]
    }

    /// The rank matrix, if the node of `samples` is small.
    #[inline]
    pub(crate) fn get_small_node_matrix(&self, samples: &NodeSamples) -> Option<&'a RankMatrix> {
        self.index.rank_matrix.as_ref().filter(|_| {
            samples.row_count() <= self.plan.small_node_max_rows
                && samples.total_count <= self.plan.small_node_max_total_count
        })
    }

    /// Whether no stopping rule makes a leaf of a node with these `samples` at this `depth`.
    #[inline]
    pub(crate) fn is_splittable(&self, samples: &NodeSamples, depth: usize) -> bool {
        let min_count = self.params.min_split.max(2 * self.params.min_leaf);
        samples.segments.len() > 1 && depth < self.max_depth && samples.total_count >= min_count
    }

    /// The approximate number of feature values read to search `column_count` columns of `row_count` rows.
    #[inline]
    pub(crate) fn estimate_value_count(&self, row_count: usize, column_count: usize) -> usize {
        ((row_count * column_count) as f64 * self.index.density) as usize
    }
}
