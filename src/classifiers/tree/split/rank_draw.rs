//! The random split of a column from the ranks of a node's rows, one row at a time. The vectorised finders use it where
//! keys do not suffice: for many categories, and for values that single precision cannot tell apart.

use super::random_draw::RandomDraw;
use super::random_subset::RandomSubset;
use crate::classifiers::tree::fitted_tree::{CategoryMap, SplitRule};
use crate::classifiers::tree::index::key_matrix::KeyColumn;
use crate::classifiers::tree::index::labeled_row::{LabeledRow, get_row_index};
use crate::classifiers::tree::index::ranked_column::RankedColumn;
use crate::random::Stream;

/// How the split of one column assigns rows to sides.
#[derive(Clone, Copy)]
pub(crate) enum DrawnRule {
    /// `is_missing_high` is `None` if the node has no missing values.
    Threshold { threshold: f64, is_missing_high: Option<bool> },
    /// Bit masks of the node's ranks, and of those on the high side.
    Subset { ranks: u32, high_ranks: u32 },
    /// The subset that a [`RankSplitter`] holds until its next draw.
    LatestSubset,
}

/// Draws splits from ranks, and converts any [`DrawnRule`] to the rule of a tree.
pub(crate) struct RankSplitter<'a> {
    pub ranked_columns: &'a [RankedColumn],
    pub key_columns: &'a [KeyColumn],
    pub subset: RandomSubset,
    ranks: Vec<u32>,
}

impl<'a> RankSplitter<'a> {
    pub(crate) fn new(ranked_columns: &'a [RankedColumn], key_columns: &'a [KeyColumn]) -> Self {
        Self { ranked_columns, key_columns, subset: RandomSubset::default(), ranks: Vec::new() }
    }

    /// Draws the split of `column` in the node with these `rows` and this `stream`, and calls `set_side` with the index
    /// of each row among them and whether it takes the high side.
    #[inline(never)]
    pub(crate) fn draw_split(
        &mut self,
        column: u32,
        stream: Stream,
        rows: impl Iterator<Item = LabeledRow>,
        mut set_side: impl FnMut(usize, bool),
    ) -> DrawnRule {
        let ranked = &self.ranked_columns[column as usize];
        self.ranks.clear();
        self.ranks.extend(rows.map(|row| ranked.row_ranks[get_row_index(row)]));
        if self.key_columns[column as usize].is_categorical() {
            self.subset.draw_branches(&self.ranks, ranked, stream, column);
            for (index, &rank) in self.ranks.iter().enumerate() {
                set_side(index, self.subset.get_branch(rank) == 1);
            }
            return DrawnRule::LatestSubset;
        }
        let values = self.ranks.iter().map(|&rank| ranked.values[rank as usize]);
        let has_missing = values.clone().any(f64::is_nan);
        let min = values.clone().fold(f64::INFINITY, f64::min);
        let max = values.clone().fold(f64::NEG_INFINITY, f64::max);
        let split = RandomDraw::new(stream, column).compute_split(min, max, has_missing);
        for (index, value) in values.enumerate() {
            set_side(index, split.is_high(value));
        }
        DrawnRule::Threshold {
            threshold: split.threshold,
            is_missing_high: has_missing.then_some(split.is_missing_high),
        }
    }

    /// The rule of a split of `column`. Values that the node lacks take the larger side.
    #[inline(always)]
    pub(crate) fn create_rule(&self, column: u32, drawn: DrawnRule, is_high_larger: bool) -> SplitRule {
        match drawn {
            DrawnRule::Threshold { threshold, is_missing_high } => {
                SplitRule::Threshold { threshold, is_missing_high: is_missing_high.unwrap_or(is_high_larger) }
            }
            DrawnRule::Subset { mut ranks, high_ranks } => {
                // Descending ranks are ascending categories, which the map then need not reorder.
                let rank_branches = (0..ranks.count_ones()).map(|_| {
                    let rank = ranks.ilog2();
                    ranks ^= 1 << rank;
                    (rank, high_ranks >> rank & 1)
                });
                self.create_subset_rule(column, rank_branches, is_high_larger)
            }
            DrawnRule::LatestSubset => {
                let rank_branches = self.subset.ranks().iter().map(|&rank| (rank, self.subset.get_branch(rank).into()));
                self.create_subset_rule(column, rank_branches, is_high_larger)
            }
        }
    }

    fn create_subset_rule(
        &self,
        column: u32,
        rank_branches: impl Iterator<Item = (u32, u32)>,
        is_high_larger: bool,
    ) -> SplitRule {
        let values = &self.ranked_columns[column as usize].values;
        let value_branches = rank_branches.map(|(rank, branch)| (values[rank as usize], branch));
        SplitRule::Categorical(Box::new(CategoryMap::new(value_branches, is_high_larger.into())))
    }
}
