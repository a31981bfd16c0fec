//! Builds the large nodes with the finder `bitmap_scan`, depth first.

use super::key_builder::KeyBuilder;
use super::state::{NodeId, TreeState};
use crate::classifiers::tree::index::bitmap_index::{BitBlock, BitmapIndex};
use crate::classifiers::tree::index::labeled_row::LabeledRow;
use crate::classifiers::tree::split::bitmap_scan::BitmapNode;
use crate::classifiers::tree::split::rank_draw::RankSplitter;
use crate::learn::context::FitResult;
use crate::numeric::simd::vectorised;
use fearless_simd::Simd;

/// The fixed cost of searching one column by bitmaps, as the number of rows that `key_scan` searches in that time.
const FIXED_COST_IN_ROWS: usize = 200;

/// The cost of each block of the index, in the same unit.
const BLOCK_COST_IN_ROWS: usize = 8;

/// Builds the tree of `rows`, which are indices into the data set. `key_builder` gets the smaller nodes.
pub(super) fn build_from_bitmaps(
    state: &mut TreeState,
    index: &BitmapIndex,
    root: NodeId,
    rows: &[u32],
    key_builder: &mut KeyBuilder,
) -> FitResult<()> {
    vectorised!(simd => build_nodes(simd, state, index, root, rows, key_builder))
}

#[inline(always)]
fn build_nodes<S: Simd>(
    simd: S,
    state: &mut TreeState,
    index: &BitmapIndex,
    root: NodeId,
    rows: &[u32],
    key_builder: &mut KeyBuilder,
) -> FitResult<()> {
    let block_count = index.block_rows.len();
    let min_row_count = FIXED_COST_IN_ROWS + BLOCK_COST_IN_ROWS * block_count;
    let mut stack = vec![(root, BitmapNode::from_rows(simd, index, rows))];
    let mut free_nodes: Vec<BitmapNode> = Vec::new();
    // For each slot, the sides of its split, and its column and rule.
    let mut sides = vec![BitBlock::default(); state.sampled_count * block_count];
    let mut rules = vec![None; state.sampled_count];
    while let Some((id, mut node)) = stack.pop() {
        let row_count = node.row_count;
        let is_splittable = node.class_count() > 1 && state.is_splittable(id, row_count);
        if is_splittable && (row_count as usize) < min_row_count {
            key_builder.build_subtree(
                state,
                id,
                row_count as usize,
                #[inline(always)]
                |output: &mut [LabeledRow]| node.write_rows(index, output),
            )?;
            free_nodes.push(node);
            continue;
        }
        state.context.check()?;
        let mut best_slot = None;
        if is_splittable {
            best_slot = state.search_columns(
                id.stream,
                row_count,
                node.compute_impurity(),
                #[inline(always)]
                |slot: usize, column: u32, splitter: &mut RankSplitter| {
                    let sides = &mut sides[slot * block_count..][..block_count];
                    let drawn = node.draw_sides(simd, index, column, id.stream, splitter, sides);
                    let split = node.evaluate_sides(simd, sides);
                    rules[slot] = Some((column, splitter.create_rule(column, drawn, 2 * split.high_count > row_count)));
                    split
                },
            );
        }
        if let Some(slot) = best_slot
            && let Some((column, rule)) = rules[slot].take()
        {
            let [low_id, high_id] = state.set_split(id, column, rule);
            let mut high = free_nodes.pop().unwrap_or_default();
            node.move_rows(simd, index, &sides[slot * block_count..][..block_count], &mut high);
            // The smaller side is built first, which keeps the stack logarithmic in the rows.
            let is_high_larger = high.row_count > node.row_count;
            let mut children = [(low_id, node), (high_id, high)];
            if is_high_larger {
                children.reverse();
            }
            stack.extend(children);
        } else {
            state.set_leaf(id, node.iter_classes(index));
            free_nodes.push(node);
        }
    }
    Ok(())
}
