//! The training and test rows of a split, and its id.

use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::error::{Error, Result};
use crate::random::Stream;
use std::fmt;

/// Identifies a split within a resampling design.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SplitId {
    /// The index of the repeat, holdout sample or bootstrap sample, from 0.
    pub repeat: u32,
    /// The index of the fold within the repeat, from 0.
    pub fold: u32,
}

impl SplitId {
    /// The random stream of every learner's fit on this split.
    pub(crate) fn derive_fit_stream(self, seed: u64) -> Stream {
        Stream::new(seed).step("repeat", self.repeat.into()).step("fold", self.fold.into())
    }
}

impl fmt::Display for SplitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "repeat {}, fold {}", self.repeat, self.fold)
    }
}

/// Training rows and test rows.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Split {
    /// The training rows with their counts.
    pub train: Sample,
    /// The test rows, ascending.
    pub test: Vec<u32>,
}

/// A training row and a test row of one sampling unit, by their row numbers in the file.
pub(super) struct Overlap {
    pub training_row: u32,
    pub test_row: u32,
}

impl Split {
    /// An overlap for each test row that is a training row, or shares one of `groups` with a training row.
    pub(super) fn find_overlaps(&self, data: &Dataset, groups: Option<&[u32]>) -> impl Iterator<Item = Overlap> {
        let get_unit = move |row: u32| groups.map_or(row, |groups| groups[row as usize]) as usize;
        let mut training_row_of_unit = vec![None; data.row_count()];
        for &row in &self.train.rows {
            training_row_of_unit[get_unit(row)] = Some(row);
        }
        self.test.iter().filter_map(move |&row| {
            Some(Overlap {
                training_row: data.row_numbers[training_row_of_unit[get_unit(row)]? as usize],
                test_row: data.row_numbers[row as usize],
            })
        })
    }

    /// Fails if a row or a declared group is on both sides. Errors call the split `name`.
    pub(super) fn validate_disjoint(&self, data: &Dataset, name: impl fmt::Display) -> Result<()> {
        let Some(Overlap { training_row, test_row }) = self.find_overlaps(data, data.declared_groups()).next() else {
            return Ok(());
        };
        Err(if training_row == test_row {
            Error::new(format!("{name} has row {test_row} on both sides"))
                .with_help("keep each row for either training or testing")
        } else {
            Error::new(format!(
                "{name} has a group on both sides: that of training row {training_row} and test row {test_row}"
            ))
            .with_help("keep each group for either training or testing")
        })
    }
}
