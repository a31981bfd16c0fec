//! Isotonic regression (Zadrozny and Elkan, 2002): the non-decreasing function of the score with the least weighted
//! squared error against the 0/1 labels, by the pool-adjacent-violators algorithm (Ayer et al., 1955).

use super::out_of_fold::{TiedRows, merge_tied_rows};
use crate::model_selection::platt::CalibrationRow;

/// The rows in one interval of scores, which get one probability.
struct Block {
    min_score: f64,
    max_score: f64,
    positive_weight: f64,
    weight: f64,
}

impl Block {
    fn compute_frequency(&self) -> f64 {
        self.positive_weight / self.weight
    }
}

/// The (score, probability) knots at both ends of each block. The weights of `rows` must be positive.
pub(super) fn fit_knots(rows: Vec<CalibrationRow>) -> Vec<(f64, f64)> {
    let mut blocks: Vec<Block> = Vec::new();
    for TiedRows { score, positive_weight, negative_weight } in merge_tied_rows(rows) {
        let weight = positive_weight + negative_weight;
        let mut block = Block { min_score: score, max_score: score, positive_weight, weight };
        while let Some(previous) = blocks.pop_if(|previous| previous.compute_frequency() >= block.compute_frequency()) {
            block.min_score = previous.min_score;
            block.positive_weight += previous.positive_weight;
            block.weight += previous.weight;
        }
        blocks.push(block);
    }
    let to_knots = |block: &Block| [block.min_score, block.max_score].map(|score| (score, block.compute_frequency()));
    let mut knots: Vec<(f64, f64)> = blocks.iter().flat_map(to_knots).collect();
    knots.dedup();
    knots
}

/// Interpolates linearly between `knots`, and is constant outside them.
pub(super) fn interpolate_knots(knots: &[(f64, f64)], score: f64) -> f64 {
    let index = knots.partition_point(|&(knot_score, _)| knot_score <= score);
    let (low_score, low_probability) = knots[index.saturating_sub(1)];
    match knots.get(index) {
        Some(&(high_score, high_probability)) if index > 0 => {
            let fraction = (score - low_score) / (high_score - low_score);
            (low_probability + fraction * (high_probability - low_probability)).min(high_probability)
        }
        _ => low_probability,
    }
}
