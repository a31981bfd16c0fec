//! The classes and distances of the neighbours of some rows, and the scores that follow from them.

use super::params::NeighborWeights;
use std::ops::Range;

/// The training rows of one class at one distance from a query.
#[derive(Clone, Copy, Default)]
pub(super) struct ClassVote {
    pub squared_distance: f64,
    pub class: u32,
    /// The sum of the rows' counts.
    pub count: u32,
    /// The sum of the rows' weights, over all their copies.
    pub weight: f64,
}

/// The votes for a batch of queries.
pub(super) struct VoteTable {
    /// Each query's range of `votes`, in which the distances ascend. No range ends between equal distances.
    pub ranges: Vec<Range<usize>>,
    pub votes: Vec<ClassVote>,
}

impl VoteTable {
    /// An upper bound on the bytes of one query's votes. Only the last distance can add more votes than `k` counts.
    pub(super) fn estimate_row_bytes(k: usize, class_count: usize) -> usize {
        size_of::<Range<usize>>() + size_of::<ClassVote>() * (k + class_count)
    }

    pub(super) fn measure_bytes(&self) -> usize {
        size_of_val(&self.ranges[..]) + size_of_val(&self.votes[..])
    }

    /// Writes each query's class probabilities to a row of `scores`, which are 0 on entry. `k` is at most that of the
    /// search. The rows at the `k`th distance share the remaining votes equally.
    pub(super) fn write_scores(&self, k: usize, weights: NeighborWeights, scores: &mut [f64]) {
        let class_count = scores.len() / self.ranges.len();
        for (range, scores) in self.ranges.iter().zip(scores.chunks_exact_mut(class_count)) {
            let votes = &self.votes[range.clone()];
            let mut remaining_count = k;
            let mut total = 0.0;
            for ties in votes.chunk_by(|first, second| first.squared_distance == second.squared_distance) {
                let tie_count: usize = ties.iter().map(|vote| vote.count as usize).sum();
                let mut factor =
                    if tie_count > remaining_count { remaining_count as f64 / tie_count as f64 } else { 1.0 };
                // Relative to the nearest neighbour, a weight cannot overflow, and is 0 if that is at distance 0.
                if weights == NeighborWeights::Distance && remaining_count < k {
                    factor *= (votes[0].squared_distance / ties[0].squared_distance).sqrt();
                }
                for vote in ties {
                    scores[vote.class as usize] += factor * vote.weight;
                    total += factor * vote.weight;
                }
                remaining_count = remaining_count.saturating_sub(tie_count);
                if remaining_count == 0 {
                    break;
                }
            }
            for score in scores {
                *score /= total;
            }
        }
    }
}
