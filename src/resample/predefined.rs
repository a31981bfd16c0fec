//! Splits that come from a file or from OpenML.

use super::splits::{Split, SplitId};
use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::error::{Error, Result};
use std::collections::BTreeMap;

/// The upper bound on the sum of the counts on one side of a split.
const MAX_TOTAL_COUNT: u64 = 100_000_000;

/// The side of a split that a row is on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SplitSide {
    Train,
    Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct CountedRow {
    row_number: u32,
    count: u32,
}

#[derive(Clone, Debug, Default)]
struct UnresolvedSplit {
    train: Vec<CountedRow>,
    test: Vec<CountedRow>,
}

/// Splits in terms of the row numbers of a data file, not yet validated against its data.
#[derive(Clone, Debug, Default)]
pub(crate) struct PredefinedSplits(BTreeMap<SplitId, UnresolvedSplit>);

impl PredefinedSplits {
    /// Adds `count` copies of the file's row `row_number` to one `side` of the split `id`.
    pub(crate) fn add_row(&mut self, id: SplitId, side: SplitSide, row_number: u32, count: u32) {
        let split = self.0.entry(id).or_default();
        let rows = match side {
            SplitSide::Train => &mut split.train,
            SplitSide::Test => &mut split.test,
        };
        rows.push(CountedRow { row_number, count });
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The validated splits in terms of the row indices of `data`. Rows that were dropped from `data` are omitted.
    pub(super) fn resolve_rows(self, data: &Dataset) -> Result<BTreeMap<SplitId, Split>> {
        let mut splits = BTreeMap::new();
        for (id, split) in self.0 {
            let train = resolve_sample(data, split.train, id)?;
            let test = resolve_sample(data, split.test, id)?;
            if train.rows.is_empty() || test.rows.is_empty() {
                return Err(Error::new(format!("{id} lacks training or test rows")).with_help("give every split both"));
            }
            if let Some((row, _)) = test.iter().find(|&(_, count)| count > 1) {
                let row_number = data.row_numbers[row as usize];
                return Err(Error::new(format!("{id} tests row {row_number} more than once"))
                    .with_help("give each test row once, with count 1"));
            }
            let split = Split { train, test: test.rows };
            split.validate_disjoint(data, id)?;
            splits.insert(id, split);
        }
        Ok(splits)
    }
}

fn resolve_sample(data: &Dataset, mut rows: Vec<CountedRow>, id: SplitId) -> Result<Sample> {
    rows.sort_unstable();
    if let Some(row) = rows.last().filter(|row| row.row_number as usize >= data.file_row_count) {
        return Err(Error::new(format!(
            "{id} names row {}, but the last row of the data is {}",
            row.row_number,
            data.file_row_count - 1
        ))
        .with_help("rows count from 0"));
    }
    if rows.iter().map(|row| u64::from(row.count)).sum::<u64>() > MAX_TOTAL_COUNT {
        return Err(Error::new(format!("the counts of {id} add up to more than the limit of {MAX_TOTAL_COUNT}")));
    }
    Ok(Sample::from_counts(rows.chunk_by(|a, b| a.row_number == b.row_number).filter_map(|copies| {
        let row = data.row_numbers.binary_search(&copies[0].row_number).ok()?;
        Some((row as u32, copies.iter().map(|copy| copy.count).sum()))
    })))
}
