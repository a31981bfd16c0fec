//! Small data sets, and summaries of a fitted tree.

use crate::data::dataset::{Dataset, Features};
use crate::data::schema::Column;
use crate::learn::explanation::NodeDescription;
use crate::learn::view::View;
use crate::test_support::fitting::{explain_nodes, fit};
use serde_json::Value as Json;

pub(super) fn fit_and_explain(settings: &Json, train: &View) -> Vec<NodeDescription> {
    explain_nodes(&*fit(settings, train), train)
}

pub(super) fn count_leaves(settings: &Json, train: &View) -> usize {
    fit_and_explain(settings, train).iter().filter(|node| node.split.is_none()).count()
}

/// The names `0`, `1`, ... of `count` categories or classes.
pub(super) fn create_numbered_names(count: usize) -> Vec<String> {
    (0..count).map(|index| index.to_string()).collect()
}

/// The category code of each character of `text`, or NaN for `?`, and the categories in order of first appearance.
fn encode_characters(text: &str) -> (Vec<f64>, Vec<String>) {
    let mut levels: Vec<String> = Vec::new();
    let encode = |character: char| match levels.iter().position(|level| level.starts_with(character)) {
        _ if character == '?' => f64::NAN,
        Some(code) => code as f64,
        None => {
            levels.push(character.into());
            levels.len() as f64 - 1.0
        }
    };
    (text.chars().map(encode).collect(), levels)
}

/// A data set from named categorical `columns` and `labels`, with one character per row. `?` is a missing value.
pub(super) fn create_categorical_dataset(columns: &[(&str, &str)], labels: &str) -> Dataset {
    let encode_column = |&(name, text): &(&str, &str)| {
        let (values, levels) = encode_characters(text);
        (Column { name: name.into(), levels: Some(levels) }, values.into())
    };
    let (columns, values) = columns.iter().map(encode_column).unzip();
    let (labels, classes) = encode_characters(labels);
    Dataset::from_parts(columns, Features::Dense(values), classes, labels.iter().map(|&label| label as u32).collect())
}

/// A copy of `data` whose first column is categorical, with `level_count` categories.
pub(super) fn make_first_column_categorical(data: &Dataset, level_count: usize) -> Dataset {
    let mut columns = data.columns().to_vec();
    columns[0].levels = Some(create_numbered_names(level_count));
    Dataset::from_parts(columns, data.features().clone(), data.classes.clone(), data.labels.clone())
}
