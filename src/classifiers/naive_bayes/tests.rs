//! Reference values, missing values, unseen categories, sparse data and extreme input.

use super::learner::NaiveBayes;
use super::params::NaiveBayesParams;
use crate::data::dataset::Dataset;
use crate::data::feature_column::FeatureColumn;
use crate::data::sample::Sample;
use crate::learn::context::FitError;
use crate::test_support::fitting::{fit, predict};
use crate::test_support::problem::{Problem, create_context, max_score_difference};
use crate::test_support::reference::assert_matches_baselines;
use serde_json::{Value as Json, json};
use std::time::Duration;

const DISTRIBUTIONS: [&str; 3] = ["gaussian", "multinomial", "bernoulli"];

fn create_settings(distribution: &str) -> Json {
    json!({"type": "naive_bayes", "distribution": distribution})
}

/// Trains on the rows that have `labels`, and tests on the further rows of `columns`, of which there are `test_count`.
fn create_problem(columns: Vec<FeatureColumn>, labels: &str, test_count: u32) -> Problem {
    let train_count = labels.len() as u32;
    let data = Dataset::new(columns, labels.chars().chain((0..test_count).map(|_| 'a'))).unwrap();
    Problem {
        data,
        train: Sample::from_rows((0..train_count).collect()),
        test: (train_count..train_count + test_count).collect(),
    }
}

/// Non-negative numbers, one column of them far from 0, and categories. Some values are 0 and some are missing.
fn generate_mixed_problem() -> Problem {
    let mut problem = Problem::generate_blobs(150, 3);
    for (index, column) in problem.columns_mut().iter_mut().enumerate() {
        for (row, value) in column.iter_mut().enumerate() {
            *value = if row % 11 == index { f64::NAN } else { value.max(0.0) };
        }
    }
    let problem = problem.with_column("rare", None, |row| if row % 9 == 0 { 2.0 } else { 0.0 });
    let problem = problem.with_column("large", None, |row| 1e4 + (row % 4) as f64);
    problem.with_column("kind", Some(4), |row| if row % 13 == 0 { f64::NAN } else { (row % 6 / 2) as f64 })
}

#[test]
fn probabilities_match_scikit_learn() {
    assert_matches_baselines("naive_bayes", 1e-6);
}

#[test]
fn missing_values_and_unseen_categories_are_omitted() {
    // The first category is code 0, which sparse rows do not store, and it has no training row.
    let kind = FeatureColumn::from_categories("kind", ["new", "x", "x", "", "y", "x", "x", "", "newer"]);
    let mut problem = create_problem(vec![kind], "aaaabb", 3);
    problem.train = Sample::from_rows(vec![1, 2, 3, 4, 5]);
    problem.test.insert(0, 0);
    // P(x | a) = (2 + 1) / (2 + 2), P(x | b) = (1 + 1) / (2 + 2), and P(a) = 0.6.
    let expected = [0.6, 0.6 * 0.75 / (0.6 * 0.75 + 0.4 * 0.5), 0.6, 0.6];
    for problem in [problem.to_sparse(), problem] {
        let scores = problem.predict(&json!("naive_bayes")).scores;
        assert!(
            scores.iter().step_by(2).zip(expected).all(|(actual, expected)| (actual - expected).abs() < 1e-12),
            "{scores:?}"
        );
    }
}

#[test]
fn numeric_and_categorical_likelihoods_multiply() {
    let dose = FeatureColumn::from_numbers("dose", [0.0, 2.0, f64::NAN, 2.0, 6.0, 2.0, f64::NAN]);
    let kind = FeatureColumn::from_categories("kind", ["x", "x", "y", "y", "y", "x", "x"]);
    let scores = create_problem(vec![dose, kind], "aaabb", 2).predict(&json!("naive_bayes")).scores;
    // The dose 2 is one standard deviation from both means, and the standard deviations are 1 and 2.
    let odds_without_dose = 1.5 * (3.0 / 5.0) / (1.0 / 4.0);
    assert!((scores[0] / scores[1] - 2.0 * odds_without_dose).abs() < 1e-6, "{scores:?}");
    assert!((scores[2] / scores[3] - odds_without_dose).abs() < 1e-12, "{scores:?}");
}

#[test]
fn sparse_data_and_weights_agree_with_dense_repeated_rows() {
    let problem = generate_mixed_problem();
    let counts = Sample::from_counts(problem.train.rows.iter().map(|&row| (row, row % 4)));
    let weights: Vec<f64> = problem.train.rows.iter().map(|&row| f64::from(row % 4)).collect();
    for settings in DISTRIBUTIONS.map(create_settings) {
        let expected = Problem { train: counts.clone(), ..problem.clone() }.predict(&settings);
        let train = problem.to_sparse().to_training_view().with_weights(weights.clone());
        let actual = predict(&*fit(&settings, &train), &train, &problem.test);
        assert!(max_score_difference(&expected, &actual) < 1e-9, "{settings}");
    }
}

#[test]
fn auto_is_multinomial_only_for_sparse_mostly_zero_non_negative_training_rows() {
    let counts = (0..20).fold(Problem::generate_blobs(60, 2), |problem, column| {
        problem.with_column(&format!("word{column}"), None, |row| if row % 20 == column { 2.0 } else { 0.0 })
    });
    let with_values = |get_value: fn(usize) -> f64| {
        let mut problem = counts.clone();
        for column in &mut problem.columns_mut()[..4] {
            **column = (0..60).map(get_value).collect();
        }
        problem
    };
    let words = with_values(|row| f64::from(row % 3 == 0));
    for (problem, distribution) in [
        (words.to_sparse(), "multinomial"),
        (words, "gaussian"),
        (with_values(|row| if row == 0 { -1.0 } else { 0.0 }).to_sparse(), "gaussian"),
        (with_values(|row| 1.0 + row as f64).to_sparse(), "gaussian"),
    ] {
        assert_eq!(problem.predict(&json!("naive_bayes")), problem.predict(&create_settings(distribution)));
    }
    // A negative test value neither changes the choice nor fails the fit.
    let negative = with_values(|row| if row == 4 { -1.0 } else { 0.0 }).to_sparse();
    let expected = with_values(|_| 0.0).to_sparse().predict(&create_settings("multinomial"));
    assert_eq!(negative.predict(&json!("naive_bayes")), expected);
}

#[test]
fn multinomial_rejects_a_negative_training_or_test_value() {
    for values in [[1.0, -2.5, 1.0], [1.0, 1.0, -2.5]] {
        let problem = create_problem(vec![FeatureColumn::from_numbers("change", values)], "ab", 1);
        for problem in [problem.to_sparse(), problem] {
            let error =
                problem.fit_and_predict(&create_settings("multinomial"), &create_context()).outcome.unwrap_err();
            assert!(error.to_string().contains("column `change` has the value -2.5"), "{error}");
        }
    }
}

#[test]
fn a_constant_column_changes_no_gaussian_probability() {
    let problem = Problem::generate_blobs(90, 3);
    let with_constant = problem.clone().with_column("constant", None, |row| if row % 5 == 4 { 1e9 } else { 0.1 });
    assert_eq!(problem.predict(&json!("naive_bayes")), with_constant.predict(&json!("naive_bayes")));
}

#[test]
fn extreme_values_give_probabilities_or_name_their_column() {
    let with_value = |row: usize| {
        let mut problem = generate_mixed_problem();
        problem.columns_mut()[1][row] = 1.7e308;
        [problem.to_sparse(), problem]
    };
    for problem in with_value(4) {
        for settings in DISTRIBUTIONS.map(create_settings) {
            assert!((problem.predict(&settings).get_row_scores(0).iter().sum::<f64>() - 1.0).abs() < 1e-12);
        }
    }
    for problem in with_value(0) {
        let error = problem.fit_and_predict(&json!("naive_bayes"), &create_context()).outcome.unwrap_err();
        assert!(error.to_string().contains("column `x2` overflows"), "{error}");
    }
}

#[test]
fn alpha_is_validated_and_the_timeout_is_polled() {
    let error = NaiveBayes::new(NaiveBayesParams { alpha: 0.0, ..Default::default() }).unwrap_err();
    assert!(error.to_string().contains("`alpha`"), "{error}");
    let expired = create_context().with_timeout(Some(Duration::ZERO));
    let report = generate_mixed_problem().fit_and_predict(&json!("naive_bayes"), &expired);
    assert_eq!(report.outcome.err(), Some(FitError::TimedOut));
}
