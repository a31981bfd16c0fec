//! That hyperparameters reach linfa's algorithms, and that their known defects are handled.

use super::LINFA_VERSION;
use super::ensemble::{LinfaBagging, LinfaBaggingParams};
use super::logistic::{LinfaLogistic, LinfaLogisticParams};
use super::svm::{LinfaSvm, LinfaSvmParams};
use super::tree::LinfaTreeParams;
use crate::classifiers::svm::params::KernelType;
use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::error::ErrorKind;
use crate::learn::context::FitError;
use crate::learn::diagnostic::FitDiagnostic;
use crate::sources::builtin::read_builtin;
use crate::spec::registry::Registry;
use crate::test_support::problem::{Problem, create_context, max_score_difference};
use serde_json::json;

#[test]
fn the_reported_version_is_the_locked_one() {
    let packages = include_str!("../../../Cargo.lock").split("[[package]]\n");
    let linfa_packages: Vec<&str> = packages.filter(|package| package.starts_with("name = \"linfa")).collect();
    assert!(linfa_packages.len() >= 6);
    assert!(linfa_packages.iter().all(|package| package.contains(&format!("\nversion = \"{}\"", LINFA_VERSION))));
}

#[test]
fn the_svm_solves_the_same_problem_as_the_built_in_one() {
    let variants = [
        json!({}),
        json!({"gamma": 0.7, "c": 3, "class_weight": {"1": 4}}),
        json!({"kernel": "linear", "scale": "minmax"}),
        json!({"kernel": "poly", "gamma": 0.1, "coef0": 1, "degree": 2}),
    ];
    for (mut settings, class_count) in variants.into_iter().zip([3, 2, 2, 2]) {
        let problem = Problem::generate_blobs(150, class_count);
        let [built_in, linfa] = ["svm", "linfa_svm"].map(|name| {
            settings["type"] = json!(name);
            problem.predict(&settings)
        });
        assert!(
            max_score_difference(&built_in, &linfa) < 0.01,
            "{settings}: {}",
            max_score_difference(&built_in, &linfa)
        );
    }
}

#[test]
fn the_kernel_matrix_counts_against_memory_with_every_copy_of_a_row() {
    let mut problem = Problem::generate_blobs(250, 2);
    let settings = json!("linfa_svm");
    let context = create_context().with_memory(1 << 20);
    let needs =
        Registry::default().read_learner(&settings).unwrap().learner.needs(&problem.to_training_view().compute_shape());
    assert!(needs.min_memory >= 8 * 200 * 200);
    assert!(problem.fit_and_predict(&settings, &context).outcome.is_ok());
    problem.train.counts.fill(2);
    let outcome = problem.fit_and_predict(&settings, &context).outcome;
    assert!(matches!(outcome, Err(FitError::OutOfMemory { needed }) if needed >= 8 * 400 * 400));
}

#[test]
fn a_tree_scores_by_the_class_frequencies_of_its_leaf() {
    let data =
        Dataset::from_numeric_columns(vec![vec![0.0, 0.0, 0.0, 0.0, 2.0, 2.0, 0.5, 1.5]], vec![0, 0, 0, 1, 1, 1, 0, 0]);
    let problem = Problem { data, train: Sample::from_rows((0..6).collect()), test: vec![6, 7] };
    let predictions = problem.predict(&json!("linfa_tree"));
    assert_eq!(predictions.labels, [0, 1]);
    assert_eq!(predictions.scores, [0.75, 0.25, 0.0, 1.0]);
}

/// The bug that `docs/linfa.md` describes. If this fails, linfa has fixed it.
#[test]
fn a_tree_misses_a_split_whose_last_tied_row_is_in_another_node() {
    // Each row is two features and a label.
    let compute_accuracy = |rows: [[u32; 3]; 8]| {
        let columns = [0, 1].map(|column| rows.map(|row| f64::from(row[column])).to_vec());
        let data = Dataset::from_numeric_columns(columns.to_vec(), rows.map(|[.., label]| label).to_vec());
        let problem = Problem { data, train: Sample::from_rows((0..8).collect()), test: (0..8).collect() };
        problem.compute_accuracy(&problem.predict(&json!("linfa_tree")))
    };
    let [a, b, c, d] = [[0, 0, 0], [0, 1, 1], [1, 0, 2], [1, 1, 2]];
    assert_eq!(compute_accuracy([c, c, d, d, a, a, b, b]), 1.0);
    assert_eq!(compute_accuracy([a, a, b, b, c, c, d, d]), 0.75);
}

#[test]
fn a_tree_terminates_on_adjacent_floating_point_values() {
    let column = (0..20).map(|row| 1e16 + 2.0 * f64::from(1 + row % 2)).collect();
    let problem =
        Problem::from_dataset(Dataset::from_numeric_columns(vec![column], (0..20).map(|row| row % 2).collect()));
    assert_eq!(problem.predict(&json!("linfa_tree")).labels.len(), 4);
}

#[test]
fn ensembles_take_their_size_and_base() {
    let problem = Problem::from_dataset(read_builtin("sonar").unwrap());
    let votes = problem.predict(&json!({"type": "linfa_bagging", "members": 4, "base": {"max_depth": 2}})).scores;
    assert!(votes.iter().all(|fraction| (4.0 * fraction).fract() == 0.0) && votes.contains(&0.25));
    let stumps = Registry::default().read_learner(&json!({"type": "linfa_adaboost", "base": {"min_leaf": 2}})).unwrap();
    assert_eq!(stumps.settings["base"]["max_depth"], 1);
    let error = Registry::default().read_learner(&json!({"type": "linfa_bagging", "base": "majority"})).err().unwrap();
    assert!(error.to_string().contains("only linfa's tree"), "{error}");
}

#[test]
fn logistic_scores_belong_to_their_class_whichever_is_more_frequent() {
    for frequent in [0, 1] {
        let mut problem = Problem::generate_blobs(100, 2);
        let count = |row: u32| 1 + u32::from(row % 2 == frequent);
        problem.train = Sample::from_counts(problem.train.iter().map(|(row, _)| (row, count(row))));
        assert!(problem.compute_accuracy(&problem.predict(&json!("linfa_logistic"))) >= 0.9);
    }
}

#[test]
fn logistic_regression_is_marked_only_when_it_stops_early() {
    for class_count in [2, 3] {
        let collect_diagnostics = |iteration_count| {
            let settings = json!({"type": "linfa_logistic", "max_iterations": iteration_count});
            Problem::generate_blobs(100, class_count).fit_and_predict(&settings, &create_context()).diagnostics
        };
        assert_eq!(collect_diagnostics(1), [FitDiagnostic::Unconverged]);
        assert_eq!(collect_diagnostics(100), []);
    }
}

#[test]
fn naive_bayes_follows_the_formula_even_far_from_every_class() {
    let data = Dataset::from_numeric_columns(vec![vec![-1.0, 1.0, 1.0, 3.0, 0.0, 1e4]], vec![0, 0, 1, 1, 0, 1]);
    let scores = Problem { data, train: Sample::from_rows(vec![0, 1, 2, 3]), test: vec![4, 5] }
        .predict(&json!("linfa_bayes"))
        .scores;
    // Unit variances around 0 and 2: at 0 the odds are e^2 to 1.
    assert!((scores[0] - 1.0 / (1.0 + (-2.0f64).exp())).abs() < 1e-8);
    assert_eq!(scores[2..], [0.0, 1.0]);
}

#[test]
fn constructors_reject_invalid_parameters() {
    let base = LinfaTreeParams { min_split: 1, ..LinfaTreeParams::default() };
    for (error, expected) in [
        (LinfaSvm::new(LinfaSvmParams { kernel: KernelType::Sigmoid, ..Default::default() }).err(), "sigmoid"),
        (LinfaLogistic::new(LinfaLogisticParams { c: 0.0, ..Default::default() }).err(), "`c`"),
        (LinfaBagging::new(LinfaBaggingParams { base, ..Default::default() }).err(), "`min_split`"),
    ] {
        let error = error.expect(expected);
        assert!(error.kind() == ErrorKind::InvalidParameter && error.to_string().contains(expected), "{error}");
    }
}

#[test]
fn adaboost_rejects_a_linfa_base() {
    let error = Registry::default().read_learner(&json!({"type": "adaboost", "base": "linfa_bayes"})).err().unwrap();
    assert!(error.to_string().contains("`linfa_bayes` takes no weights"), "{error}");
}
