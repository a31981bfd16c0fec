//! What the split finders share while they search one node, and their access to a column's ranks.

use super::build_context::BuildContext;
use super::histogram::{BinnedRows, BinnedRowsScratch};
use crate::classifiers::tree::criterion::Criterion;
use crate::classifiers::tree::index::counted_row::CountedRow;
use crate::classifiers::tree::index::rank_matrix::RankMatrix;
use crate::classifiers::tree::index::ranked_column::{RankedColumn, RankedRow};
use crate::classifiers::tree::partition::node_samples::NodeSamples;
use crate::classifiers::tree::scratch_buffer::reserve_scratch;
use crate::classifiers::tree::sort::packed_entry::{
    LANES, PackedEntry, SortedRun, pack_entry, pack_payload, unpack_position, unpack_rank,
};
use crate::classifiers::tree::sort::radix_sort::{SortScratch, sort_by_rank};

/// A node with at most this many rows never copies its rows of the bin matrix.
const MAX_UNCOPIED_ROWS: usize = 512;

/// The buffers behind a [`NodeContext`].
#[derive(Default)]
pub(crate) struct NodeScratch {
    /// All 0 outside [`NodeContext::run_with`].
    row_payloads: Vec<u32>,
    local_classes: Vec<u32>,
    position_classes: Vec<u32>,
    quantized_rows: Vec<CountedRow>,
    binned_rows: BinnedRowsScratch,
    class_totals: Vec<i32>,
}

impl NodeScratch {
    /// The size of its largest buffer, in units comparable to a packed entry.
    pub(crate) fn entry_capacity(&self) -> usize {
        self.row_payloads.len().max(self.binned_rows.byte_capacity() / size_of::<PackedEntry>())
    }
}

/// One node during its split search.
///
/// SIMD code uses *quantized* weights, whose sums fit a 32-bit lane. For unweighted rows they are the counts.
pub(crate) struct NodeContext<'a> {
    pub build: &'a BuildContext<'a>,
    pub samples: &'a NodeSamples,
    /// For each row of the data set, its payload in this node, or 0. Empty if filtering is disabled.
    row_payloads: &'a [u32],
    /// The rank matrix, if the node is small.
    pub small_node_matrix: Option<&'a RankMatrix>,
    /// For each class that is present, its local class index.
    pub local_classes: &'a [u32],
    /// For each position, its local class index. Empty if no finder needs it.
    position_classes: &'a [u32],
    /// The row at each position, with its quantized weight as its count.
    pub quantized_rows: &'a [CountedRow],
    /// The quantized rows with their bins. It has no rows if no column is searched through a histogram.
    pub binned_rows: BinnedRows<'a>,
    /// The quantized weight of each local class.
    pub class_totals: &'a [i32],
    /// The sum of `class_totals`.
    pub quantized_total: i32,
    /// The node's [`Criterion::compute_impurity`].
    pub impurity: f64,
    /// The quantized weight that corresponds to a real weight of 1.
    pub quantization_scale: f64,
    /// A bound on the absolute error that quantization and rounding cause in a difference of approximate gains.
    gain_error_bound: f64,
}

impl<'a> NodeContext<'a> {
    /// Runs `work` on the node of `samples`. With `allows_filtering`, [`Self::sort_column`] may select the node's rows
    /// from a globally sorted column.
    #[inline]
    pub(crate) fn run_with<T>(
        build: &BuildContext,
        samples: &NodeSamples,
        allows_filtering: bool,
        scratch: &mut NodeScratch,
        work: impl FnOnce(&NodeContext) -> T,
    ) -> T {
        let row_payloads =
            reserve_scratch(&mut scratch.row_payloads, if allows_filtering { build.data.row_count() } else { 0 });
        let marked_rows = if allows_filtering { samples.as_slice() } else { &[] };
        for (position, row) in marked_rows.iter().enumerate() {
            row_payloads[row.index()] = pack_payload(position, row.count());
        }
        let result = work(&NodeContext::new(build, samples, allows_filtering, scratch));
        let row_payloads = &mut scratch.row_payloads[..];
        for row in marked_rows {
            row_payloads[row.index()] = 0;
        }
        result
    }

    #[inline]
    fn new(
        build: &'a BuildContext<'a>,
        samples: &'a NodeSamples,
        allows_filtering: bool,
        scratch: &'a mut NodeScratch,
    ) -> Self {
        let NodeScratch { row_payloads, local_classes, position_classes, quantized_rows, binned_rows, class_totals } =
            scratch;
        let class_count = samples.segments.len();
        let local_classes = reserve_scratch(local_classes, build.data.classes.len());
        let class_totals = reserve_scratch(class_totals, class_count);
        for (local_class, (segment, total)) in samples.segments.iter().zip(&mut *class_totals).enumerate() {
            local_classes[segment.class as usize] = local_class as u32;
            *total = segment.weight as i32;
        }

        let mut quantized_total = samples.total_weight as i32;
        let mut scale = 1.0;
        let mut quantization_error = 0.0;
        let quantized_rows = if samples.is_unweighted() {
            samples.as_slice()
        } else {
            scale = f64::from(1 << 30) / samples.total_weight as f64;
            quantized_rows.clear();
            quantized_rows.extend(samples.as_slice().iter().zip(&samples.weights).map(|(row, &weight)| {
                let scaled = weight as f64 * scale;
                let quantized = ((scaled + 0.5) as i32).max(1);
                quantization_error += (scaled - f64::from(quantized)).abs();
                CountedRow::new(row.index() as u32, quantized as u32)
            }));
            for (total, positions) in class_totals.iter_mut().zip(samples.iter_class_ranges()) {
                *total = quantized_rows[positions].iter().map(|row| row.count() as i32).sum();
            }
            quantized_total = class_totals.iter().sum();
            quantized_rows
        };
        let quantization_scale = scale / build.weight_unit;

        let criterion = build.params.criterion;
        let impurity = criterion
            .compute_impurity(samples.segments.iter().map(|segment| segment.weight as f64 * build.weight_unit));
        let small_node_matrix = build.get_small_node_matrix(samples);
        position_classes.clear();
        if small_node_matrix.is_none() && class_count >= build.plan.min_classes_for_class_lookup {
            for (segment, local_class) in samples.segments.iter().zip(0..) {
                position_classes.resize(segment.end as usize, local_class);
            }
        }
        // One unit of weight changes the weighted Gini impurity by at most 2, and the entropy by at most 32 bits.
        let gain_error_bound = match criterion {
            Criterion::Gini => 1e-8 * f64::from(quantized_total) + 4.0 * quantization_error,
            // The small-node search sums `x log x` in single precision, with `x` below 2^13.
            _ if small_node_matrix.is_some() => 3e-6 * (8 + class_count) as f64 * f64::from(quantized_total),
            _ => {
                2e-6 * f64::from(quantized_total)
                    + 2e-7 * (8 + class_count) as f64 * impurity * quantization_scale
                    + 64.0 * quantization_error
            }
        };
        Self {
            build,
            samples,
            row_payloads: if allows_filtering { &row_payloads[..] } else { &[] },
            small_node_matrix,
            local_classes,
            position_classes,
            quantized_rows,
            binned_rows: attach_bins(build, quantized_rows, small_node_matrix.is_some(), binned_rows),
            class_totals,
            quantized_total,
            impurity,
            quantization_scale,
            gain_error_bound,
        }
    }

    /// The number of classes that are present.
    #[inline(always)]
    pub(crate) fn class_count(&self) -> usize {
        self.class_totals.len()
    }

    /// The number of distinct rows.
    #[inline(always)]
    pub(crate) fn row_count(&self) -> usize {
        self.quantized_rows.len()
    }

    #[inline]
    pub(crate) fn local_class_at(&self, position: usize) -> usize {
        self.position_classes[position] as usize
    }

    /// Whether filtering the sorted rows of `column`, at a cost of 1 each, beats `cost_per_row` for each node row.
    #[inline]
    pub(crate) fn prefers_filtering(&self, column: &RankedColumn, cost_per_row: f32) -> bool {
        !self.row_payloads.is_empty() && column.stored_count() as f32 <= cost_per_row * self.row_count() as f32
    }

    /// A lower bound on the approximate gain of any threshold that is at least as good as one with `gain`, which is in
    /// quantized weight and may be approximate or exact.
    #[inline]
    pub(crate) fn compute_gain_cutoff(&self, gain: f64) -> f32 {
        (gain - gain.abs() * 4e-4 - self.gain_error_bound) as f32
    }

    /// The weighted impurity of a branch with these fixed-point `class_weights`.
    #[inline]
    pub(crate) fn compute_impurity(&self, class_weights: impl Iterator<Item = i64>) -> f64 {
        self.build.params.criterion.compute_impurity(class_weights.map(|weight| weight as f64 * self.build.weight_unit))
    }

    #[inline]
    pub(crate) fn get_column(&self, column: u32) -> &'a RankedColumn {
        self.build.get_column(column)
    }

    /// Writes the node's sorted run of `column` to `entries`. It either filters the globally sorted column, or gathers
    /// the node's ranks and sorts them, whichever is faster.
    pub(crate) fn sort_column<'b>(
        &self,
        column: u32,
        entries: &'b mut Vec<PackedEntry>,
        spare: &mut Vec<PackedEntry>,
    ) -> SortedRun<'b> {
        let ranked = self.get_column(column);
        let output = reserve_scratch(entries, self.samples.row_count() + LANES);
        let lookup_cost = if ranked.row_ranks.is_empty() { 12.0 } else { 1.3 };
        let mut len = 0;
        if self.prefers_filtering(ranked, lookup_cost + 6.0 * ranked.stored_fraction) {
            let row_payloads = self.row_payloads;
            for RankedRow { rank, row } in ranked.iter_sorted() {
                let payload = row_payloads[row];
                output[len] = pack_entry(rank, payload);
                len += usize::from(payload != 0);
            }
            return SortedRun { padded_entries: entries, len };
        }
        let data = self.build.data;
        let row_ranks = &ranked.row_ranks[..];
        let implicit_rank = ranked.implicit_rank;
        for (position, row) in self.samples.as_slice().iter().enumerate() {
            let stored_rank = row_ranks.get(row.index()).copied();
            let rank = stored_rank.unwrap_or_else(|| ranked.find_rank(data.value(row.index(), column as usize)));
            output[len] = pack_entry(rank, pack_payload(position, row.count()));
            len += usize::from(rank != implicit_rank);
        }
        sort_by_rank(entries, spare, len);
        SortedRun { padded_entries: entries, len }
    }

    /// Replaces the contents of `ranks` by the rank of `column` at each position.
    pub(crate) fn gather_ranks(&self, column: u32, ranks: &mut Vec<u32>, scratch: &mut SortScratch) {
        let ranked = self.get_column(column);
        ranks.clear();
        if let Some(matrix) = self.small_node_matrix {
            let get_rank = |&row: &CountedRow| matrix.as_view().get_row(row)[column as usize] >> matrix.tag_bits;
            ranks.extend(self.quantized_rows.iter().map(get_rank));
        } else if ranked.row_ranks.is_empty() {
            ranks.resize(self.samples.row_count(), ranked.implicit_rank);
            for &entry in self.sort_column(column, &mut scratch.entries, &mut scratch.spare).as_slice() {
                ranks[unpack_position(entry)] = unpack_rank(entry);
            }
        } else {
            ranks.extend(self.quantized_rows.iter().map(|row| ranked.row_ranks[row.index()]));
        }
    }
}

/// Pairs a node's `rows` with their bins, if the node may fill a histogram.
#[inline]
fn attach_bins<'a>(
    build: &BuildContext<'a>,
    rows: &'a [CountedRow],
    is_small_node: bool,
    scratch: &'a mut BinnedRowsScratch,
) -> BinnedRows<'a> {
    let plan = &build.plan;
    if !plan.uses_histograms || (is_small_node && !plan.has_unordered_columns) {
        return BinnedRows::default();
    }
    let matrix = &build.index.bin_matrix;
    // A contiguous copy incurs the cache misses of scattered rows once, and not once per pass.
    if matrix.exceeds_cache()
        && plan.rereads_bin_matrix
        && (plan.small_node_max_rows.max(MAX_UNCOPIED_ROWS) + 1..build.data.row_count() / 3).contains(&rows.len())
    {
        BinnedRows::from_copied_rows(matrix, rows, scratch)
    } else {
        BinnedRows::new(matrix, rows)
    }
}
