//! The bootstrap samples of the members of a bagging ensemble: of rows, or of whole groups where the data has them.

use crate::data::sample::Sample;
use crate::learn::view::View;
use crate::random::Stream;

/// Whether a row or group can be drawn more than once.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Replacement {
    With,
    Without,
}

/// Draws samples from one training view.
pub(super) struct Bootstrap<'a> {
    population: &'a Sample,
    sample_fraction: f64,
    replacement: Replacement,
    groups: Option<GroupIndex>,
}

/// The groups of a sample, indexed once for all draws.
struct GroupIndex {
    /// The group index of each row of the sample.
    group_of_row: Vec<u32>,
    /// The count of each row in one copy of its group.
    counts_per_copy: Vec<u32>,
    /// The group index of each copy of a group; empty if no group has several copies.
    group_of_copy: Vec<u32>,
    group_count: usize,
}

impl<'a> Bootstrap<'a> {
    pub(super) fn new(train: &'a View, sample_fraction: f64, replacement: Replacement) -> Self {
        let groups = train.data().groups.as_ref().map(|groups| GroupIndex::new(train.sample(), groups));
        Self { population: train.sample(), sample_fraction, replacement, groups }
    }

    /// Draws `sample_fraction` times as many rows or groups as there are. Groups of
    /// one row each give the same sample as no groups.
    pub(super) fn draw_sample(&self, stream: Stream) -> Sample {
        let count_draws = |size: usize| (self.sample_fraction * size as f64).round().max(1.0) as usize;
        if self.replacement == Replacement::Without && self.sample_fraction == 1.0 {
            return self.population.clone();
        }
        let Some(groups) = &self.groups else {
            let copy_count = self.population.total_count();
            if self.replacement == Replacement::With {
                return self.population.draw_bootstrap(count_draws(copy_count), stream);
            }
            let mut is_selected = select_without_replacement(copy_count, count_draws(copy_count), stream);
            let count_selected = |(row, count)| (row, is_selected.by_ref().take(count as usize).map(u32::from).sum());
            return Sample::from_counts(self.population.iter().map(count_selected));
        };
        let copy_count = groups.group_count.max(groups.group_of_copy.len());
        let get_group = |copy: usize| groups.group_of_copy.get(copy).map_or(copy, |&group| group as usize);
        let mut draws_per_group = vec![0u32; groups.group_count];
        if self.replacement == Replacement::With {
            let mut rng = stream.to_rng();
            for _ in 0..count_draws(copy_count) {
                draws_per_group[get_group(rng.next_below(copy_count))] += 1;
            }
        } else {
            for (copy, is_selected) in
                select_without_replacement(copy_count, count_draws(copy_count), stream).enumerate()
            {
                draws_per_group[get_group(copy)] += u32::from(is_selected);
            }
        }
        let mut rows = vec![0; self.population.rows.len()];
        let mut counts = vec![0; rows.len()];
        let mut row_count = 0;
        // Branchless, since 37% of the groups drop out at random.
        for ((&row, &group), &per_copy) in
            self.population.rows.iter().zip(&groups.group_of_row).zip(&groups.counts_per_copy)
        {
            let count = draws_per_group[group as usize] * per_copy;
            rows[row_count] = row;
            counts[row_count] = count;
            row_count += usize::from(count > 0);
        }
        rows.truncate(row_count);
        counts.truncate(row_count);
        Sample { rows, counts }
    }
}

/// For each of `item_count` items, whether it is in a uniform random subset of `subset_len` (Knuth's Algorithm S).
fn select_without_replacement(item_count: usize, mut subset_len: usize, stream: Stream) -> impl Iterator<Item = bool> {
    let mut rng = stream.to_rng();
    (1..=item_count).rev().map(move |remaining_count| {
        let is_selected = rng.next_below(remaining_count) < subset_len;
        subset_len -= usize::from(is_selected);
        is_selected
    })
}

impl GroupIndex {
    fn new(sample: &Sample, groups: &[u32]) -> Self {
        let mut index_of_group = foldhash::HashMap::default();
        let mut group_of_row = Vec::with_capacity(sample.rows.len());
        // An outer bootstrap repeats whole groups, so a group occurs as often as its least frequent row.
        let mut copies_per_group: Vec<u32> = Vec::new();
        for (row, count) in sample.iter() {
            let index = *index_of_group.entry(groups[row as usize]).or_insert_with(|| {
                copies_per_group.push(count);
                copies_per_group.len() - 1
            });
            copies_per_group[index] = copies_per_group[index].min(count);
            group_of_row.push(index as u32);
        }
        let divide_count = |(count, &group): (&u32, &u32)| count / copies_per_group[group as usize];
        let counts_per_copy = sample.counts.iter().zip(&group_of_row).map(divide_count).collect();
        let group_count = copies_per_group.len();
        let has_copies = copies_per_group.iter().any(|&copies| copies > 1);
        let group_of_copy =
            if has_copies { Sample::from_counts((0..).zip(copies_per_group)).copies() } else { Vec::new() };
        Self { group_of_row, counts_per_copy, group_of_copy, group_count }
    }
}
