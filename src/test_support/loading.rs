//! Loads data sets through a spec entry, and formats them for assertions.

use super::scratch::Scratch;
use crate::data::dataset::Dataset;
use crate::error::Result;
use crate::io::assemble::ParsedDataset;
use crate::settings::node::Node;
use crate::sources::openml::client::OpenMlClient;
use crate::spec::datasets::dataset_spec::DatasetSpec;
use crate::spec::datasets::entry::read_datasets;
use std::io::Write;

/// The data sets of the YAML `list`, for a spec in the directory `scratch`.
pub(crate) fn read_entries(scratch: &Scratch, list: &str) -> Result<Vec<DatasetSpec>> {
    read_datasets(&Node::parse(list, "study.yaml".as_ref())?, &scratch.path(""), &OpenMlClient::new(None, true))
}

/// Loads `content` as the file `data`, with further `keys` in its entry.
pub(crate) fn try_load_content(content: impl AsRef<[u8]>, keys: &str) -> Result<ParsedDataset> {
    let scratch = Scratch::new();
    scratch.write("data", content);
    read_entries(&scratch, &format!("[{{path: data, {keys}}}]"))?[0].load_data(0)
}

/// [`try_load_content`], which must succeed.
#[track_caller]
pub(crate) fn load_content(content: impl AsRef<[u8]>, keys: &str) -> ParsedDataset {
    try_load_content(content, keys).unwrap_or_else(|error| panic!("{error}"))
}

/// Asserts that `result` is an error whose text contains each of `phrases`.
#[track_caller]
pub(crate) fn assert_rejected<T>(result: Result<T>, phrases: &[&str]) {
    let Err(error) = result else { panic!("no error; expected {phrases:?}") };
    for phrase in phrases {
        assert!(error.to_string().contains(phrase), "no `{phrase}` in: {error}");
    }
}

#[track_caller]
pub(crate) fn assert_warned(warnings: &[String], phrase: &str) {
    assert!(warnings.iter().any(|warning| warning.contains(phrase)), "no `{phrase}` in {warnings:?}");
}

/// The values of `column` joined by `|`, with `?` for a missing value and categories in brackets.
pub(crate) fn format_column(data: &Dataset, column: usize) -> String {
    let format_value = |row| match (data.value(row, column), &data.columns()[column].levels) {
        (value, _) if value.is_nan() => "?".to_owned(),
        (value, Some(levels)) => format!("[{}]", levels[value as usize]),
        (value, None) => value.to_string(),
    };
    (0..data.row_count()).map(format_value).collect::<Vec<_>>().join("|")
}

/// The class names of the rows, joined by `|`.
pub(crate) fn format_labels(data: &Dataset) -> String {
    data.labels.iter().map(|&label| data.classes[label as usize].as_str()).collect::<Vec<_>>().join("|")
}

pub(crate) fn list_column_names(data: &Dataset) -> Vec<&str> {
    data.columns().iter().map(|column| column.name.as_str()).collect()
}

pub(crate) fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}
