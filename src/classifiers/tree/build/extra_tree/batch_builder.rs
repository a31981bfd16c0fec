//! Builds the small nodes with the finder `batch_scan`. It collects many subtrees, and splits their nodes by descending
//! size, so that those of a batch are about equally large. A node's split does not depend on its batch.

use super::state::{NodeId, TreeState};
use crate::classifiers::tree::index::labeled_row::{LabeledRow, get_class};
use crate::classifiers::tree::split::batch_scan::{
    BATCH_LEN, BatchScratch, Lanes, MAX_NODE_ROWS, MaskedRows, NodeBatch, SplitLanes,
};
use crate::classifiers::tree::split::best_split::derive_tie_break_streams;
use crate::learn::context::FitResult;
use crate::numeric::bits::iter_set_bits;
use crate::numeric::simd::vectorised;
use fearless_simd::{i64x8, mask64x8, prelude::*};

/// The subtrees are built once they have this many rows, whose keys then still fit in the L2 cache.
const MAX_BUFFERED_ROWS: usize = 2048;

/// The queues of leaves with one class and with several. Every other queue holds the nodes with that many rows.
const PURE_QUEUE: usize = 0;
const IMPURE_QUEUE: usize = 1;

const NO_NODE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct SmallNode {
    id: NodeId,
    rows: MaskedRows,
    /// The index of the next node of its queue, or [`NO_NODE`].
    next: u32,
}

/// Linked lists of nodes, by size.
struct NodeQueues {
    nodes: Vec<SmallNode>,
    heads: [u32; MAX_NODE_ROWS + 1],
}

impl NodeQueues {
    #[inline(always)]
    fn push_node(&mut self, queue: usize, id: NodeId, rows: MaskedRows) {
        let next = std::mem::replace(&mut self.heads[queue], self.nodes.len() as u32);
        self.nodes.push(SmallNode { id, rows, next });
    }

    #[inline(always)]
    fn pop_node(&mut self, queue: usize) -> Option<SmallNode> {
        let node = *self.nodes.get(self.heads[queue] as usize)?;
        self.heads[queue] = node.next;
        Some(node)
    }

    /// The largest nodes, which have at most `max_row_count` rows, and their number. A short batch repeats its first.
    #[inline(always)]
    fn pop_batch(&mut self, max_row_count: usize) -> Option<(Lanes<SmallNode>, usize)> {
        let mut queue = (IMPURE_QUEUE + 1..max_row_count + 1).rfind(|&queue| self.heads[queue] != NO_NODE)?;
        let mut batch = [self.pop_node(queue)?; BATCH_LEN];
        let mut len = 1;
        while len < BATCH_LEN && queue > IMPURE_QUEUE {
            if let Some(node) = self.pop_node(queue) {
                batch[len] = node;
                len += 1;
            } else {
                queue -= 1;
            }
        }
        Some((batch, len))
    }
}

pub(super) struct BatchBuilder {
    /// The rows of the subtrees that are yet to be built.
    buffer: Vec<LabeledRow>,
    queues: NodeQueues,
    scratch: BatchScratch,
    /// The splits of the current batch, in the order in which their columns were sampled.
    splits: Vec<SplitLanes>,
}

/// Queues the node with these `rows` of `buffer`, without a branch on whether it is a leaf.
#[inline(always)]
fn queue_node(queues: &mut NodeQueues, state: &TreeState, buffer: &[LabeledRow], id: NodeId, rows: MaskedRows) {
    let get_class_at = |index: u32| get_class(buffer[(rows.start + index) as usize]);
    let is_pure = get_class_at(rows.mask.trailing_zeros()) == get_class_at(31 - rows.mask.leading_zeros());
    let row_count = rows.mask.count_ones();
    let queue = std::hint::select_unpredictable(state.is_splittable(id, row_count), row_count as usize, IMPURE_QUEUE);
    queues.push_node(std::hint::select_unpredictable(is_pure, PURE_QUEUE, queue), id, rows);
}

impl BatchBuilder {
    pub(super) fn new() -> Self {
        let queues = NodeQueues { nodes: Vec::new(), heads: [NO_NODE; MAX_NODE_ROWS + 1] };
        Self { buffer: Vec::new(), queues, scratch: BatchScratch::default(), splits: Vec::new() }
    }

    /// Adds the subtree of at most [`MAX_NODE_ROWS`] `rows`. It may be built only by [`Self::build_subtrees`].
    #[inline(always)]
    pub(super) fn add_subtree(&mut self, state: &mut TreeState, id: NodeId, rows: &[LabeledRow]) -> FitResult<()> {
        let masked_rows =
            MaskedRows { start: self.buffer.len() as u32, mask: u32::MAX >> (MAX_NODE_ROWS - rows.len()) };
        self.buffer.extend_from_slice(rows);
        queue_node(&mut self.queues, state, &self.buffer, id, masked_rows);
        if self.buffer.len() < MAX_BUFFERED_ROWS { Ok(()) } else { self.build_subtrees(state) }
    }

    /// Builds all subtrees that were added.
    #[inline(never)]
    pub(super) fn build_subtrees(&mut self, state: &mut TreeState) -> FitResult<()> {
        state.context.check()?;
        vectorised!(simd => {
            let mut max_row_count = MAX_NODE_ROWS;
            while let Some((nodes, len)) = self.queues.pop_batch(max_row_count) {
                max_row_count = nodes[0].rows.mask.count_ones() as usize;
                self.split_batch(simd, state, &nodes, len);
            }
            while let Some(SmallNode { id, rows, .. }) = self.queues.pop_node(PURE_QUEUE) {
                let class = get_class(self.buffer[(rows.start + rows.mask.trailing_zeros()) as usize]);
                state.set_leaf(id, [(class, rows.mask.count_ones())]);
            }
        });
        let mut leaf_rows = Vec::new();
        while let Some(SmallNode { id, rows, .. }) = self.queues.pop_node(IMPURE_QUEUE) {
            leaf_rows.clear();
            leaf_rows.extend(rows.iter(&self.buffer));
            state.set_leaf_from_rows(id, &leaf_rows);
        }
        self.queues.nodes.clear();
        self.buffer.clear();
        Ok(())
    }

    /// Searches the first `len` of `nodes` as [`TreeState::search_columns`] does, and queues their children.
    #[inline(always)]
    fn split_batch<S: Simd>(&mut self, simd: S, state: &mut TreeState, nodes: &Lanes<SmallNode>, len: usize) {
        let Self { buffer, queues, scratch, splits } = self;
        let streams = nodes.map(|node| node.id.stream);
        let tie_break_streams = streams.map(derive_tie_break_streams);
        let layout = state.matrix.get_layout(state.matrix.compute_row_major_limit(state.sampled_count) > 0);
        let mut batch = NodeBatch::new(simd, layout, buffer, nodes.map(|node| node.rows), streams, scratch);

        // The bits of the best decrease in impurity, which are negative for none.
        let mut best_gains = i64x8::splat(simd, -1);
        let mut best_keys = i64x8::splat(simd, i64::MAX);
        let mut best_slots = i64x8::splat(simd, 0);
        let mut active_lanes = (1 << len) - 1;
        let mut drawn_count = 0;
        for slot in 0..state.column_count {
            if slot >= state.sampled_count {
                active_lanes &= best_gains.simd_lt(0).to_bitmask();
                if active_lanes == 0 {
                    break;
                }
            }
            if slot == drawn_count {
                // The sampler serves one node at a time, so a longer sample is drawn from its start again.
                drawn_count = (4 * slot).clamp(state.sampled_count, state.column_count);
                splits.resize(splits.len().max(drawn_count), SplitLanes::default());
                for lane in iter_set_bits(active_lanes).map(|lane| lane % BATCH_LEN) {
                    let columns = state.sampler.draw_columns(0..drawn_count, &mut streams[lane].to_rng());
                    for (split, &column) in splits[slot..].iter_mut().zip(&columns[slot..]) {
                        split.columns[lane] = column;
                    }
                    state.sampler.undo_draws(drawn_count);
                }
            }
            let split = &mut splits[slot];
            let Some(gains) = batch.evaluate_columns(split, active_lanes, state.min_leaf as i32, &mut state.splitter)
            else {
                continue;
            };
            // Inverting the top bit turns the unsigned order of the keys into a signed one.
            let keys = i64x8::from_fn(
                simd,
                #[inline(always)]
                |lane: usize| tie_break_streams[lane].get(split.columns[lane].into()).to_seed().cast_signed(),
            ) ^ i64::MIN;
            let is_better = (gains.simd_gt(best_gains) | (gains.simd_eq(best_gains) & keys.simd_gt(best_keys)))
                & mask64x8::from_bitmask(simd, active_lanes);
            best_gains = is_better.select(gains, best_gains);
            best_keys = is_better.select(keys, best_keys);
            best_slots = is_better.select(i64x8::splat(simd, slot as i64), best_slots);
        }

        for (lane, &SmallNode { id, rows, .. }) in nodes.iter().enumerate().take(len) {
            let gain_bits = best_gains[lane];
            if gain_bits < 0 || f64::from_bits(gain_bits.cast_unsigned()) < state.min_decrease {
                queues.push_node(IMPURE_QUEUE, id, rows);
                continue;
            }
            let split = &splits[best_slots[lane] as usize];
            let column = split.columns[lane];
            let high_mask = split.high_masks[lane];
            let drawn = match split.get_rule(lane) {
                Some(drawn) => drawn,
                None => state.splitter.draw_split(column, id.stream, rows.iter(buffer), |_, _| {}),
            };
            let rule = state.splitter.create_rule(column, drawn, 2 * high_mask.count_ones() > rows.mask.count_ones());
            let [low, high] = state.set_split(id, column, rule);
            queue_node(queues, state, buffer, low, MaskedRows { mask: rows.mask ^ high_mask, ..rows });
            queue_node(queues, state, buffer, high, MaskedRows { mask: high_mask, ..rows });
        }
    }
}
