//! The shipped studies of Breiman's "Bagging Predictors" (1996) and "Random Forests" (2001), run and compared with the
//! published error rates.

use crate::common::{Scratch, get_real_data_path};

const BAGGING_SPEC: &str = include_str!("../../experiments/breiman-1996.yaml");
const FOREST_SPEC: &str = include_str!("../../experiments/breiman-2001.yaml");

/// Runs `spec`, and asserts that every error rate is within 2.5 points of the published one. `published` has the name
/// of each data set, and the error rate in percent of each of `learners`.
fn assert_errors_reproduced<const N: usize>(spec: &str, learners: [&str; N], published: &[(&str, [f64; N])]) {
    let scratch = Scratch::with_spec(spec);
    scratch.run();
    let summary = scratch.read_csv("results/study/summary.csv");
    assert_eq!(summary.len(), N * published.len());
    for &(dataset, errors) in published {
        for (learner, expected) in learners.into_iter().zip(errors) {
            let row = summary.iter().find(|row| row["dataset"] == dataset && row["learner"] == learner).unwrap();
            let actual = 100.0 * row["estimate"].parse::<f64>().unwrap();
            assert!((actual - expected).abs() <= 2.5, "{learner} on {dataset}: {actual}, not {expected}");
        }
    }
}

/// `spec` with these real data files in place of its data sets.
fn replace_datasets(spec: &str, file_names: &[&str]) -> String {
    let paths: Vec<_> = file_names.iter().map(|name| get_real_data_path(name)).collect();
    format!("datasets: {paths:?}{}", &spec[spec.find("\nresampling:").unwrap()..])
}

#[test]
fn the_bagging_study_reproduces_the_published_errors() {
    let published =
        [("waveform", [29.1, 19.3]), ("breast_w", [5.9, 3.7]), ("ionosphere", [11.2, 7.9]), ("glass", [30.4, 23.6])];
    assert_errors_reproduced(BAGGING_SPEC, ["tree", "bagged"], &published);
}

#[test]
#[ignore = "needs FOLDWISE_DATA"]
fn the_bagging_protocol_reproduces_the_published_errors_on_diabetes() {
    let spec = replace_datasets(BAGGING_SPEC, &["diabetes.csv.gz"]);
    assert_errors_reproduced(&spec, ["tree", "bagged"], &[("diabetes", [25.3, 23.9])]);
}

#[test]
fn the_forest_study_reproduces_the_published_errors() {
    let published = [
        ("glass", [21.2]),
        ("breast_w", [2.7]),
        ("sonar", [18.0]),
        ("ionosphere", [7.5]),
        ("vehicle", [26.4]),
        ("vote", [4.6]),
    ];
    assert_errors_reproduced(FOREST_SPEC, ["forest"], &published);
}

#[test]
#[ignore = "needs FOLDWISE_DATA"]
fn the_forest_protocol_reproduces_the_published_errors_on_diabetes_and_credit_g() {
    let spec = replace_datasets(FOREST_SPEC, &["diabetes.csv.gz", "credit_g.csv.gz"]);
    assert_errors_reproduced(&spec, ["forest"], &[("diabetes", [24.3]), ("credit_g", [26.2])]);
}
