//! Detects categorical columns that identify rows instead of describing them.

use super::dataset::Dataset;

/// In a small sample every column is mostly unique, so an identifier needs at least this many distinct values.
const MIN_DISTINCT_VALUES: usize = 10;

/// Whether `value_count` values, of which `distinct_count` are distinct, are too varied to be categories.
pub(crate) fn is_mostly_unique(distinct_count: usize, value_count: usize) -> bool {
    distinct_count >= MIN_DISTINCT_VALUES && 2 * distinct_count > value_count
}

impl Dataset {
    /// Whether the categorical `column` has, among the distinct `rows`, at least ten distinct values and more than
    /// half as many distinct values as non-missing ones. A value repeated within a group counts once.
    pub(crate) fn is_identifier(&self, column: usize, rows: impl Iterator<Item = u32>) -> bool {
        let level_count = self.schema.get_levels(column).map_or(0, <[String]>::len);
        if level_count < MIN_DISTINCT_VALUES {
            return false;
        }
        let mut is_seen = vec![false; level_count];
        let mut seen_in_group = foldhash::HashSet::default();
        let mut distinct_count = 0;
        let mut occurrence_count = 0;
        for row in rows {
            let value = self.value(row as usize, column);
            if value.is_nan() {
                continue;
            }
            let level = value as usize;
            distinct_count += usize::from(!std::mem::replace(&mut is_seen[level], true));
            let is_new = self.groups.as_ref().is_none_or(|groups| seen_in_group.insert((groups[row as usize], level)));
            occurrence_count += usize::from(is_new);
            if occurrence_count >= 2 * level_count {
                return false;
            }
        }
        is_mostly_unique(distinct_count, occurrence_count)
    }
}
