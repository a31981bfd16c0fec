//! Selects the builder of the root.

use super::bitmap_builder::build_from_bitmaps;
use super::key_builder::KeyBuilder;
use super::state::{NodeId, TreeState};
use crate::classifiers::tree::criterion::Criterion;
use crate::classifiers::tree::fitted_tree::FittedTree;
use crate::classifiers::tree::index::key_matrix::KeyMatrix;
use crate::classifiers::tree::index::labeled_row::sort_by_class;
use crate::classifiers::tree::index::rank_index::RankIndex;
use crate::classifiers::tree::params::{CategoricalSplit, TreeParams};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::view::View;

/// Whether [`build_tree`] supports `params` and `train`, if its data set has a [`KeyMatrix`].
pub(crate) fn is_applicable(params: &TreeParams, train: &View) -> bool {
    params.criterion == Criterion::Gini
        && params.split == CategoricalSplit::Binary
        && params.class_weight.is_none()
        && train.weights().is_none()
        && train.sample().counts.iter().fold(0, |bits, count| bits | count) == 1
}

/// Builds the unpruned tree of `params` with random splits on `train`.
pub(crate) fn build_tree(
    params: &TreeParams,
    index: &RankIndex,
    matrix: &KeyMatrix,
    usable_columns: Vec<u32>,
    train: &View,
    context: &FitContext,
) -> FitResult<FittedTree> {
    let rows = train.row_indices();
    let mut state = TreeState::new(params, index, matrix, usable_columns, rows.len(), context);
    let mut key_builder = KeyBuilder::new(&state, train.data().classes.len());
    let root = NodeId { index: 0, depth: 0, stream: context.stream() };
    if let Some(bitmaps) = &matrix.bitmaps {
        build_from_bitmaps(&mut state, bitmaps, root, rows, &mut key_builder)?;
    } else {
        key_builder
            .build_subtree(&mut state, root, rows.len(), |output| sort_by_class(rows, &train.data().labels, output))?;
    }
    key_builder.finish_subtrees(&mut state)?;
    Ok(state.tree.into_compact())
}
