//! The indexed training rows with their classes, counts and weights.

use super::vote_table::{ClassVote, VoteTable};
use crate::data::dataset::Dataset;
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::view::View;
use crate::preprocessing::encoder::Encoder;
use crate::preprocessing::neighbors::index::{Neighbor, NeighborIndex};
use crate::preprocessing::scale::Scale;

/// The bytes that a training row takes in addition to the index.
pub(super) const BYTES_PER_ROW: usize = size_of::<ClassVote>() + 2 * size_of::<u32>();

/// Marks a code that is an index of `vote_starts`.
const LISTED_FLAG: u32 = 1 << 31;

pub(super) struct TrainingSet {
    pub index: NeighborIndex,
    /// For each point, its class if it is one row of count and weight 1, and else its list index with [`LISTED_FLAG`].
    /// Most lookups thus touch four bytes, which stay in the cache.
    point_codes: Vec<u32>,
    /// The votes of list `l` are at `vote_starts[l]..vote_starts[l + 1]`.
    vote_starts: Vec<u32>,
    /// One vote for each listed point and each class of its rows, without a distance.
    votes: Vec<ClassVote>,
    class_count: usize,
    /// The sum of the rows' counts.
    pub total_count: usize,
}

/// Sums the votes of each class.
struct VoteMerger {
    /// For each class, the index of its latest vote in the output.
    latest_indices: Vec<usize>,
}

impl VoteMerger {
    /// Adds `vote` to the vote for its class in `output[start..]`, or appends it if there is none.
    #[inline]
    fn add_vote(&mut self, output: &mut Vec<ClassVote>, start: usize, vote: ClassVote) {
        let index = &mut self.latest_indices[vote.class as usize];
        if (start..output.len()).contains(index) {
            output[*index].count += vote.count;
            output[*index].weight += vote.weight;
        } else {
            *index = output.len();
            output.push(vote);
        }
    }

    fn new(class_count: usize) -> Self {
        Self { latest_indices: vec![usize::MAX; class_count] }
    }
}

impl TrainingSet {
    /// Indexes the rows of `train` that have a positive weight.
    pub(super) fn new(train: &View, scale: Scale, context: &FitContext) -> FitResult<Self> {
        let positions: Vec<usize> = (0..train.row_indices().len()).filter(|&index| train.weight(index) > 0.0).collect();
        if positions.is_empty() {
            return Err(FitError::Other("no training row has a positive weight".into()));
        }
        let rows: Vec<u32> = positions.iter().map(|&position| train.row_indices()[position]).collect();
        let index = NeighborIndex::new(Encoder::of(train, scale, context)?, train.data(), &rows, context)?;

        let counts = &train.sample().counts;
        let mut point_codes = Vec::with_capacity(index.point_count());
        for (&position, &point) in positions.iter().zip(index.row_points()) {
            match point_codes.get_mut(point as usize) {
                Some(code) => *code = LISTED_FLAG,
                None if counts[position] == 1 && train.weight(position) == 1.0 => {
                    point_codes.push(train.label_at(position) as u32)
                }
                None => point_codes.push(LISTED_FLAG),
            }
        }
        let point_positions = index.row_points().iter().copied().zip(positions.iter().copied());
        let mut listed_rows: Vec<(u32, usize)> =
            point_positions.filter(|&(point, _)| point_codes[point as usize] == LISTED_FLAG).collect();
        listed_rows.sort_by_key(|&(point, _)| point);

        let class_count = train.data().classes.len();
        let mut merger = VoteMerger::new(class_count);
        let mut votes = Vec::new();
        let mut vote_starts = Vec::new();
        for point_rows in listed_rows.chunk_by(|(first, _), (second, _)| first == second) {
            let (point, _) = point_rows[0];
            let vote_start = votes.len();
            point_codes[point as usize] |= vote_starts.len() as u32;
            vote_starts.push(vote_start as u32);
            for &(_, position) in point_rows {
                let vote = ClassVote {
                    squared_distance: 0.0,
                    class: train.label_at(position) as u32,
                    count: counts[position],
                    weight: train.weight(position),
                };
                merger.add_vote(&mut votes, vote_start, vote);
            }
        }
        vote_starts.push(votes.len() as u32);
        let total_count = positions.iter().map(|&position| counts[position] as usize).sum();
        Ok(Self { index, point_codes, vote_starts, votes, class_count, total_count })
    }

    /// Calls `visit` with the vote of each class of the rows of `neighbor`.
    #[inline]
    fn visit_votes(&self, Neighbor { squared_distance, point }: Neighbor, mut visit: impl FnMut(ClassVote)) {
        let code = self.point_codes[point as usize];
        if code < LISTED_FLAG {
            return visit(ClassVote { squared_distance, class: code, count: 1, weight: 1.0 });
        }
        let list = (code - LISTED_FLAG) as usize;
        for &vote in &self.votes[self.vote_starts[list] as usize..self.vote_starts[list + 1] as usize] {
            visit(ClassVote { squared_distance, ..vote });
        }
    }

    /// The votes of the `k` nearest training rows to each of the `rows` of `data`, and of the rows that tie with them.
    pub(super) fn collect_votes(
        &self,
        data: &Dataset,
        rows: &[u32],
        k: usize,
        context: &FitContext,
    ) -> FitResult<VoteTable> {
        let mut ranges = vec![0..0; rows.len()];
        let mut votes = Vec::with_capacity(rows.len() * (k + 1));
        let mut merger = VoteMerger::new(self.class_count);
        self.index.visit_neighbors(data, rows, k, context, &mut |query, neighbors| {
            let query_start = votes.len();
            let mut count = 0;
            for ties in neighbors.chunk_by(|first, second| first.squared_distance == second.squared_distance) {
                let tie_start = votes.len();
                for &neighbor in ties {
                    self.visit_votes(neighbor, |vote| {
                        merger.add_vote(&mut votes, tie_start, vote);
                        count += vote.count as usize;
                    });
                }
                if count >= k {
                    break;
                }
            }
            ranges[query] = query_start..votes.len();
        })?;
        Ok(VoteTable { ranges, votes })
    }

    pub(super) fn measure_memory(&self) -> u64 {
        self.index.measure_memory()
            + (size_of_val(&self.point_codes[..]) + size_of_val(&self.vote_starts[..]) + size_of_val(&self.votes[..]))
                as u64
    }
}
