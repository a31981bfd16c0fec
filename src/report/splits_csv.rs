//! The CSV of `foldwise splits`.

use crate::engine::loaded_dataset::LoadedDataset;
use crate::io::csv_escape::format_csv_field;
use crate::resample::splits::SplitId;
use std::io::Write;

/// The header line.
pub(crate) const SPLITS_HEADER: &str = "dataset,repeat,fold,row,role,count\n";

/// Formats the splits of `loaded` lazily, one chunk of lines per split.
pub(crate) fn format_splits(dataset_name: &str, loaded: &LoadedDataset) -> impl Iterator<Item = Vec<u8>> {
    loaded.splits.list_ids().into_iter().map(move |id| format_split(dataset_name, loaded, id))
}

/// The role of a data row in a split. The field order is the sort order of the lines.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Assignment {
    row: u32,
    role: &'static str,
    count: u32,
}

fn format_split(dataset_name: &str, loaded: &LoadedDataset, id: SplitId) -> Vec<u8> {
    let split = loaded.splits.get_split(id);
    let train = split.train.iter().map(|(row, count)| Assignment { row, role: "train", count });
    let test = split.test.iter().map(|&row| Assignment { row, role: "test", count: 1 });
    let mut assignments: Vec<Assignment> = train.chain(test).collect();
    assignments.sort();
    let prefix = format!("{},{},{}", format_csv_field(dataset_name), id.repeat, id.fold);
    let mut out = Vec::new();
    for Assignment { row, role, count } in assignments {
        _ = writeln!(out, "{prefix},{},{role},{count}", loaded.data.row_numbers[row as usize]);
    }
    out
}
