//! Reads the ARFF file that holds the splits of an OpenML task, and checks that it is complete.

use super::metadata::EstimationProcedure;
use super::request::ParseResult;
use crate::data::dataset::Dataset;
use crate::io::options::{Format, ReadOptions};
use crate::io::source::Source;
use crate::resample::predefined::{PredefinedSplits, SplitSide};
use crate::resample::splits::SplitId;
use crate::text::format_count;
use std::collections::BTreeMap;
use std::path::Path;

/// The methods under which every split lists every row of the data set.
const EXHAUSTIVE_METHODS: [&str; 4] = ["crossvalidation", "leaveoneout", "holdout", "holdout_ordered"];

/// The splits in a file, and their dimensions.
#[derive(Default)]
struct SplitsFile {
    splits: PredefinedSplits,
    /// The number of training and test rows of each split.
    split_sizes: BTreeMap<SplitId, usize>,
    /// One more than the largest `rowid`.
    row_count: usize,
}

/// Reads the splits of a data file that has at least `min_row_count` rows.
///
/// OpenML has no checksum for splits, so a truncated file is detected by comparing it with `procedure`.
pub(super) fn read_task_splits(
    path: &Path,
    procedure: &EstimationProcedure,
    min_row_count: usize,
) -> ParseResult<PredefinedSplits> {
    let options = ReadOptions { target: Some("type".into()), format: Some(Format::Arff), ..ReadOptions::default() };
    let records = Source::File(path).read(&options).map_err(|error| error.message().to_owned())?.data;
    let file = collect_splits(&records).ok_or("it lacks TRAIN or TEST, `rowid`, `repeat` or `fold`")?;
    validate_split_sizes(&file.split_sizes, procedure, file.row_count.max(min_row_count))?;
    Ok(file.splits)
}

fn validate_split_sizes(
    split_sizes: &BTreeMap<SplitId, usize>,
    procedure: &EstimationProcedure,
    row_count: usize,
) -> ParseResult<()> {
    let count_indices = |get_index: fn(&SplitId) -> u32| {
        split_sizes.keys().map(|id| get_index(id) as usize + 1).max().unwrap_or_default()
    };
    let repeat_count = procedure.repeat_count.unwrap_or_else(|| count_indices(|id| id.repeat));
    let fold_count = match procedure.method.as_str() {
        "leaveoneout" => row_count,
        _ => procedure.fold_count.unwrap_or_else(|| count_indices(|id| id.fold)),
    };
    if split_sizes.len() != repeat_count.saturating_mul(fold_count) {
        let expected = format!("{} of {}", format_count(repeat_count, "repeat"), format_count(fold_count, "fold"));
        return Err(format!("it has {}, but the task has {expected}", format_count(split_sizes.len(), "split")));
    }
    match split_sizes.iter().find(|&(_, &size)| size != row_count) {
        Some((id, size)) if EXHAUSTIVE_METHODS.contains(&procedure.method.as_str()) => {
            Err(format!("{id} lists {size} rows, not {row_count}"))
        }
        _ => Ok(()),
    }
}

/// `records` has one row for each occurrence of a data row in a split, labelled `TRAIN` or `TEST`.
fn collect_splits(records: &Dataset) -> Option<SplitsFile> {
    let find_column =
        |name: &str| records.columns().iter().position(|column| column.name == name && column.levels.is_none());
    let row_column = find_column("rowid")?;
    let repeat_column = find_column("repeat")?;
    let fold_column = find_column("fold")?;
    let sample_column = find_column("sample");
    let test_label = records.find_class("TEST")?;
    let read_integer = |record: usize, column: usize| {
        let value = records.value(record, column);
        (value == f64::from(value as u32)).then_some(value as u32)
    };
    // `sample` numbers the growing training sets of a learning curve; the last one is the full training set.
    let read_sample = |record: usize| read_integer(record, sample_column?);
    let last_sample = (0..records.row_count()).map(read_sample).max()?;
    let mut file = SplitsFile::default();
    for record in (0..records.row_count()).filter(|&record| read_sample(record) == last_sample) {
        let id = SplitId { repeat: read_integer(record, repeat_column)?, fold: read_integer(record, fold_column)? };
        let side = if records.labels[record] as usize == test_label { SplitSide::Test } else { SplitSide::Train };
        let row_number = read_integer(record, row_column)?;
        file.splits.add_row(id, side, row_number, 1);
        *file.split_sizes.entry(id).or_default() += 1;
        file.row_count = file.row_count.max(row_number as usize + 1);
    }
    Some(file)
}
