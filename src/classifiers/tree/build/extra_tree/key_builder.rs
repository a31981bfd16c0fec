//! Builds the nodes of medium size with the finder `key_scan`, depth first.
//!
//! Its only state is a stack of row chunks. The larger side of a split stays in place, and the smaller one is pushed and
//! built first.

use super::batch_builder::BatchBuilder;
use super::state::{NodeId, TreeState};
use crate::classifiers::tree::index::labeled_row::{LabeledRow, ROW_BITS, get_class};
use crate::classifiers::tree::split::batch_scan::MAX_NODE_ROWS;
use crate::classifiers::tree::split::key_scan::{CHUNK_LEN, CHUNKS_PER_WORD, Chunk, KeyNode, KeyScratch, SideWord};
use crate::classifiers::tree::split::rank_draw::{DrawnRule, RankSplitter};
use crate::learn::context::FitResult;
use crate::numeric::simd::vectorised;
use fearless_simd::{prelude::*, u32x8};

/// A node with fewer rows does not check the deadline.
const MIN_ROWS_FOR_DEADLINE_CHECK: usize = 256;

/// Rows that are yet to become a subtree.
#[derive(Clone, Copy)]
struct PendingNode {
    id: NodeId,
    first_chunk: u32,
    row_count: u32,
}

/// The split of one sampled column.
#[derive(Clone, Copy)]
struct Candidate {
    column: u32,
    high_count: u32,
    drawn: DrawnRule,
}

pub(super) struct KeyBuilder {
    row_major_limit: usize,
    /// The rows of the pending nodes, in the order of `stack`.
    chunks: Vec<Chunk<LabeledRow>>,
    stack: Vec<PendingNode>,
    scratch: KeyScratch,
    candidates: Vec<Candidate>,
    /// The sides of each of `candidates`.
    sides: Vec<SideWord>,
    batch_builder: BatchBuilder,
}

impl KeyBuilder {
    pub(super) fn new(state: &TreeState, class_count: usize) -> Self {
        Self {
            row_major_limit: state.matrix.compute_row_major_limit(state.sampled_count),
            chunks: Vec::new(),
            stack: Vec::new(),
            scratch: KeyScratch::new(class_count),
            candidates: vec![
                Candidate { column: 0, high_count: 0, drawn: DrawnRule::LatestSubset };
                state.sampled_count
            ],
            sides: Vec::new(),
            batch_builder: BatchBuilder::new(),
        }
    }

    /// Builds the subtree of `row_count` rows, which `write_rows` writes grouped by class. Its smallest nodes may be
    /// built only by [`Self::finish_subtrees`].
    #[inline(always)]
    pub(super) fn build_subtree(
        &mut self,
        state: &mut TreeState,
        id: NodeId,
        row_count: usize,
        write_rows: impl FnOnce(&mut [LabeledRow]),
    ) -> FitResult<()> {
        let chunk_count = row_count.div_ceil(CHUNK_LEN);
        // A pushed side has at most half the rows of its parent, and each of the `ROW_BITS` levels adds some padding.
        let capacity = 2 * (chunk_count + ROW_BITS as usize + 2);
        if self.chunks.len() < capacity {
            self.chunks.resize(capacity, [0; CHUNK_LEN]);
            self.sides.resize(state.sampled_count * chunk_count.div_ceil(CHUNKS_PER_WORD), SideWord::default());
            self.scratch.reserve_chunks(chunk_count);
        }
        write_rows(self.chunks.as_flattened_mut());
        self.stack.push(PendingNode { id, first_chunk: 0, row_count: row_count as u32 });
        self.build_pending_nodes(state)
    }

    pub(super) fn finish_subtrees(&mut self, state: &mut TreeState) -> FitResult<()> {
        self.batch_builder.build_subtrees(state)
    }

    #[inline(never)]
    fn build_pending_nodes(&mut self, state: &mut TreeState) -> FitResult<()> {
        vectorised!(simd => {
            while let Some(node) = self.stack.pop() {
                self.build_node(simd, state, node)?;
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn build_node<S: Simd>(&mut self, simd: S, state: &mut TreeState, node: PendingNode) -> FitResult<()> {
        let row_count = node.row_count as usize;
        let row_range = node.first_chunk as usize * CHUNK_LEN..node.first_chunk as usize * CHUNK_LEN + row_count;
        let rows = &self.chunks.as_flattened()[row_range.clone()];
        if get_class(rows[0]) == get_class(rows[row_count - 1]) {
            state.set_leaf(node.id, [(get_class(rows[0]), node.row_count)]);
            return Ok(());
        }
        if row_count <= MAX_NODE_ROWS {
            return self.batch_builder.add_subtree(state, node.id, rows);
        }
        if row_count >= MIN_ROWS_FOR_DEADLINE_CHECK {
            state.context.check()?;
        }
        if !(state.is_splittable(node.id, node.row_count) && self.split_node(simd, state, node)) {
            state.set_leaf_from_rows(node.id, &self.chunks.as_flattened()[row_range]);
        }
        Ok(())
    }

    /// Searches `node`. If it has a split that reaches `min_gain`, adds that to the tree and pushes its sides.
    #[inline(always)]
    fn split_node<S: Simd>(&mut self, simd: S, state: &mut TreeState, node: PendingNode) -> bool {
        let PendingNode { id, first_chunk, row_count } = node;
        let chunk_count = (row_count as usize).div_ceil(CHUNK_LEN);
        let word_count = chunk_count.div_ceil(CHUNKS_PER_WORD);
        let layout = state.matrix.get_layout((row_count as usize) < self.row_major_limit);
        let chunks = &mut self.chunks[first_chunk as usize..];
        let mut keys = KeyNode::new(simd, layout, &chunks[..chunk_count], row_count as usize, &mut self.scratch);
        let best_slot = state.search_columns(
            id.stream,
            row_count,
            keys.compute_impurity(),
            #[inline(always)]
            |slot: usize, column: u32, splitter: &mut RankSplitter| {
                let sides = &mut self.sides[slot * word_count..][..word_count];
                let drawn = keys.draw_sides(simd, column, id.stream, splitter, sides);
                let split = keys.evaluate_sides(sides);
                self.candidates[slot] = Candidate { column, high_count: split.high_count, drawn };
                split
            },
        );
        let Some(slot) = best_slot else { return false };

        let Candidate { column, high_count, drawn } = self.candidates[slot];
        if let DrawnRule::LatestSubset = drawn {
            let rows = chunks.as_flattened()[..row_count as usize].iter().copied();
            state.splitter.draw_split(column, id.stream, rows, |_, _| {});
        }
        let is_high_larger = 2 * high_count > row_count;
        let children = state.set_split(id, column, state.splitter.create_rule(column, drawn, is_high_larger));
        partition_chunks(simd, chunks, chunk_count, &self.sides[slot * word_count..][..word_count], is_high_larger);
        let kept_count = high_count.max(row_count - high_count);
        self.stack.push(PendingNode { id: children[usize::from(is_high_larger)], first_chunk, row_count: kept_count });
        self.stack.push(PendingNode {
            id: children[usize::from(!is_high_larger)],
            first_chunk: first_chunk + chunk_count as u32,
            row_count: row_count - kept_count,
        });
        true
    }
}

/// Compacts the rows of one side of the first `chunk_count` of `chunks` in place, and writes those of the other side
/// after these chunks. Both keep their order, and are followed by unspecified rows.
#[inline(always)]
fn partition_chunks<S: Simd>(
    simd: S,
    chunks: &mut [Chunk<u32>],
    chunk_count: usize,
    sides: &[SideWord],
    is_high_kept: bool,
) {
    let (rows, moved_rows) = chunks.as_flattened_mut().split_at_mut(chunk_count * CHUNK_LEN);
    let lane_bits = u32x8::from_fn(simd, |lane| 1 << lane);
    let inversion = u64::from(is_high_kept).wrapping_neg();
    let mut moved_count = 0;
    for index in 0..chunk_count {
        let start = index * CHUNK_LEN;
        let moved_bits = ((sides[index / CHUNKS_PER_WORD].bits ^ inversion) >> (start % 64)) as u8;
        let is_kept = (lane_bits & u32::from(moved_bits)).simd_eq(0);
        let chunk = u32x8::from_slice(simd, &rows[start..][..CHUNK_LEN]);
        chunk.compress(is_kept).store_slice(&mut rows[start - moved_count..][..CHUNK_LEN]);
        chunk.compress(!is_kept).store_slice(&mut moved_rows[moved_count..][..CHUNK_LEN]);
        moved_count += moved_bits.count_ones() as usize;
    }
}
