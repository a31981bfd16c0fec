//! The data sets of the scripts in `tests/reference/`, and scikit-learn's probabilities from `baselines.py`.

use super::problem::{Problem, create_context};
use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::io::options::ReadOptions;
use crate::io::source::Source;
use crate::sources::builtin::read_builtin;
use serde::Deserialize;
use serde_json::Value as Json;
use std::path::Path;

/// The built-in data set `name`, or the sparse reference data set `words`.
pub(crate) fn load_dataset(name: &str) -> Dataset {
    match name {
        "words" => {
            Source::File(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/reference/words.svm"))
                .read(&ReadOptions::default())
                .unwrap()
                .data
        }
        _ => read_builtin(name).unwrap(),
    }
}

#[derive(Deserialize)]
struct BaselineCase {
    data: String,
    settings: Json,
    test_rows: Vec<u32>,
    /// For each test row, those of the first classes.
    probabilities: Vec<Vec<f64>>,
}

/// Asserts that every case of `learner_type` converges to within `tolerance` of scikit-learn's probabilities.
pub(crate) fn assert_matches_baselines(learner_type: &str, tolerance: f64) {
    let mut cases: Vec<BaselineCase> =
        serde_json::from_str(include_str!("../../tests/reference/baselines.json")).unwrap();
    cases.retain(|case| case.settings["type"] == learner_type);
    assert!(!cases.is_empty());
    let mut failures = Vec::new();
    for BaselineCase { data: name, settings, test_rows, probabilities } in cases {
        let data = load_dataset(&name);
        // scikit-learn's naive Bayes takes no missing values.
        let is_complete = |row: u32| (0..data.columns().len()).all(|column| !data.value(row as usize, column).is_nan());
        let is_training = |&row: &u32| row % 7 != 0 && (learner_type != "naive_bayes" || is_complete(row));
        let train = Sample::from_rows((0..data.row_count() as u32).filter(is_training).collect());
        let report = Problem { data, train, test: test_rows }.fit_and_predict(&settings, &create_context());
        let predictions = report.outcome.unwrap();
        let pairs =
            probabilities.iter().enumerate().flat_map(|(index, row)| row.iter().zip(predictions.get_row_scores(index)));
        let error = pairs.map(|(expected, actual)| (expected - actual).abs()).fold(0.0, f64::max);
        if error > tolerance || !report.diagnostics.is_empty() {
            failures.push(format!("{settings} on {name}: error {error:e}, {:?}", report.diagnostics));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
