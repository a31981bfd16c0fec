//! A multiset of row indices.

use crate::random::Stream;
use serde::{Deserialize, Serialize};

/// Distinct row indices in ascending order, each with its multiplicity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sample {
    /// The row indices.
    pub rows: Vec<u32>,
    /// How often each row occurs; at least 1.
    pub counts: Vec<u32>,
}

impl Sample {
    /// A sample that has each of the ascending `rows` once.
    pub fn from_rows(rows: Vec<u32>) -> Self {
        Self { counts: vec![1; rows.len()], rows }
    }

    /// A sample from `(row, count)` pairs in ascending order of row. Rows with count 0 are omitted.
    pub fn from_counts(row_counts: impl IntoIterator<Item = (u32, u32)>) -> Self {
        let (rows, counts) = row_counts.into_iter().filter(|&(_, count)| count > 0).unzip();
        Self { rows, counts }
    }

    /// Each row with its count.
    pub fn iter(&self) -> impl Iterator<Item = (u32, u32)> + '_ {
        self.rows.iter().copied().zip(self.counts.iter().copied())
    }

    /// The sum of the counts.
    pub fn total_count(&self) -> usize {
        self.counts.iter().map(|&count| count as usize).sum()
    }

    /// The row indices, each repeated as often as it occurs.
    pub fn copies(&self) -> Vec<u32> {
        self.iter().flat_map(|(row, count)| std::iter::repeat_n(row, count as usize)).collect()
    }

    /// Draws `draw_count` rows with replacement, each with a probability proportional to its count.
    #[must_use]
    pub(crate) fn draw_bootstrap(&self, draw_count: usize, stream: Stream) -> Self {
        let mut rng = stream.to_rng();
        let copy_count = self.total_count();
        let mut draws_per_copy = vec![0u32; copy_count];
        if copy_count > 0 {
            for _ in 0..draw_count {
                draws_per_copy[rng.next_below(copy_count)] += 1;
            }
        }
        // The compaction is branchless, because a random 37% of the rows have count 0.
        let mut rows = vec![0; self.rows.len()];
        let mut counts = vec![0; self.rows.len()];
        let mut kept_count = 0;
        let mut push_if_drawn = |row: u32, count: u32| {
            rows[kept_count] = row;
            counts[kept_count] = count;
            kept_count += usize::from(count > 0);
        };
        if copy_count == self.rows.len() {
            for (&row, count) in self.rows.iter().zip(draws_per_copy) {
                push_if_drawn(row, count);
            }
        } else {
            let mut draws_per_copy = draws_per_copy.into_iter();
            for (row, count) in self.iter() {
                push_if_drawn(row, draws_per_copy.by_ref().take(count as usize).sum());
            }
        }
        rows.truncate(kept_count);
        counts.truncate(kept_count);
        Self { rows, counts }
    }

    /// The rows of this sample that are not in `excluded`.
    #[must_use]
    pub(crate) fn exclude_rows(&self, excluded: &Sample) -> Self {
        let mut excluded_rows = excluded.rows.iter().peekable();
        Self::from_counts(self.iter().filter(|(row, _)| {
            while excluded_rows.next_if(|&excluded_row| excluded_row < row).is_some() {}
            excluded_rows.peek() != Some(&row)
        }))
    }
}
