//! The properties that `.ci/fuzz` checks on arbitrary input. Any error is acceptable; a panic is not.

use crate::data::dataset::{Dataset, Features};
use crate::io::options::{Format, ReadOptions};
use crate::io::source::Source;
use crate::sources::audit::detect_target_leaks;
use crate::sources::openml::client::OpenMlClient;
use crate::spec::experiment::{Catalogue, Experiment};
use std::path::Path;
use std::sync::LazyLock;

/// Checks `bytes` as an ARFF file, and returns whether they were accepted.
pub fn check_arff(bytes: &[u8]) -> bool {
    check_data_file(bytes, Format::Arff)
}

/// Checks `bytes` as a CSV file, and returns whether they were accepted.
pub fn check_csv(bytes: &[u8]) -> bool {
    check_data_file(bytes, Format::Csv)
}

/// Checks `bytes` as a JSON Lines file, and returns whether they were accepted.
pub fn check_jsonl(bytes: &[u8]) -> bool {
    check_data_file(bytes, Format::Json)
}

/// Checks `bytes` as a LIBSVM file, and returns whether they were accepted.
pub fn check_libsvm(bytes: &[u8]) -> bool {
    check_data_file(bytes, Format::Libsvm)
}

/// Parses `bytes` as `format`, with options that depend on their length, and asserts the invariants of a data set.
fn check_data_file(bytes: &[u8], format: Format) -> bool {
    let defaults = ReadOptions { format: Some(format), ..ReadOptions::default() };
    let options = match bytes.len() % 4 {
        0 => ReadOptions { categorical: vec!["1".into()], numeric: vec!["2".into()], ..defaults },
        1 => ReadOptions { drop: vec!["2".into()], missing: Some(vec!["1".into(), "a".into()]), ..defaults },
        _ => defaults,
    };
    let Ok(parsed) = Source::Bytes(bytes, "input".as_ref()).read(&options).map_err(|error| error.to_string()) else {
        return false;
    };
    assert_invariants(&parsed.data);
    detect_target_leaks(&parsed.data);
    true
}

/// Asserts that the resolved settings of the spec `text` read back unchanged, which `foldwise verify` relies on.
/// Returns whether it was accepted.
pub fn check_spec(text: &str) -> bool {
    static OFFLINE: LazyLock<Catalogue> =
        LazyLock::new(|| Catalogue { openml: OpenMlClient::new(None, true), ..Catalogue::default() });
    let Ok(experiment) = Experiment::parse(text, "study.yaml".as_ref(), &OFFLINE).map_err(|error| error.to_string())
    else {
        return false;
    };
    let reread = Experiment::from_settings(&experiment.settings, "study", Path::new(""), &OFFLINE);
    assert_eq!(reread.unwrap_or_else(|error| panic!("{error}")).settings, experiment.settings);
    true
}

fn assert_invariants(data: &Dataset) {
    let assert_cell = |column: usize, value: f64| {
        let levels = data.columns()[column].levels.as_ref();
        assert!(!value.is_infinite() && value.to_bits() != (-0f64).to_bits());
        assert!(value.is_nan() || levels.is_none_or(|levels| (value as usize) < levels.len() && value.fract() == 0.0));
    };
    assert!(data.classes.len() >= 2 && !data.count_rows_per_class().contains(&0));
    assert_eq!(data.row_numbers.len(), data.row_count());
    assert!(data.columns().iter().all(|column| column.levels.as_ref().is_none_or(|levels| !levels.is_empty())));
    assert!(data.text_columns().iter().all(|column| column.row_count() == data.row_count()));
    match data.features() {
        Features::Dense(columns) => {
            assert_eq!(columns.len(), data.columns().len());
            for (column, values) in columns.iter().enumerate() {
                assert_eq!(values.len(), data.row_count());
                for &value in values {
                    assert_cell(column, value);
                }
            }
        }
        Features::Sparse(matrix) => {
            assert_eq!(matrix.row_count(), data.row_count());
            for (columns, values) in (0..data.row_count()).map(|row| matrix.get_row(row)) {
                assert!(columns.is_sorted_by(|a, b| a < b) && !values.contains(&0.0));
                for (&column, &value) in columns.iter().zip(values) {
                    assert_cell(column as usize, value);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_seeds(target: &str) -> Vec<Vec<u8>> {
        let directory = Path::new(env!("CARGO_MANIFEST_DIR")).join(".ci/fuzz/seeds").join(target);
        directory.read_dir().unwrap().map(|entry| std::fs::read(entry.unwrap().path()).unwrap()).collect()
    }

    #[test]
    fn every_fuzz_target_accepts_some_of_its_seeds() {
        for (target, check) in [
            ("arff", check_arff as fn(&[u8]) -> bool),
            ("csv", check_csv),
            ("jsonl", check_jsonl),
            ("libsvm", check_libsvm),
        ] {
            let accepted_count = read_seeds(target).iter().filter(|seed| check(seed)).count();
            assert!(accepted_count > 0, "{target}");
        }
        let accepted_count = read_seeds("spec").iter().filter(|seed| check_spec(str::from_utf8(seed).unwrap())).count();
        assert!(accepted_count > 0);
    }
}
