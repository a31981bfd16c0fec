//! Sampling units: the groups of a data set, or its rows if it has no groups. No split divides a unit.

use crate::data::dataset::Dataset;

/// The sampling units of some rows, numbered from 0 in order of first appearance.
pub(super) struct Units {
    /// The unit of each row.
    pub indices: Vec<u32>,
    /// The number of distinct units.
    pub count: usize,
}

impl Units {
    pub(super) fn new(data: &Dataset, rows: &[u32]) -> Self {
        let Some(groups) = &data.groups else {
            return Self { indices: (0..rows.len() as u32).collect(), count: rows.len() };
        };
        // Each group's unit plus 1, or 0 until it has one.
        let mut unit_numbers = vec![0; rows.iter().map(|&row| groups[row as usize] as usize + 1).max().unwrap_or(0)];
        let mut count = 0;
        let find_unit = |&row: &u32| {
            let number = &mut unit_numbers[groups[row as usize] as usize];
            if *number == 0 {
                count += 1;
                *number = count;
            }
            *number - 1
        };
        let indices = rows.iter().map(find_unit).collect();
        Self { indices, count: count as usize }
    }
}

/// The number of sampling units in the whole data set.
pub(crate) fn count_units(data: &Dataset) -> usize {
    data.groups.as_ref().map_or(data.row_count(), |groups| groups.iter().max().map_or(0, |&last| last as usize + 1))
}

/// What a sampling unit of `data` is called in messages.
pub(super) fn get_unit_noun(data: &Dataset) -> &'static str {
    if data.groups.is_some() { "group" } else { "row" }
}
