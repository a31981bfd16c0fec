//! Comparisons with scikit-learn's results, from `tests/reference/steps.py`.

use super::support::{create_selection, read_column, run_step};
use crate::data::sample::Sample;
use crate::preprocessing::scale::Scale;
use crate::preprocessing::*;
use crate::sources::load_builtin;
use crate::test_support::problem::{Problem, create_context};
use serde_json::Value as Json;

/// The tolerances that `docs/pipelines.md` states, as fractions of the largest expected magnitude.
const TOLERANCE: f64 = 1e-9;
const PCA_TOLERANCE: f64 = 1e-6;

fn load_reference(step: &str) -> Json {
    serde_json::from_str::<Json>(include_str!("../../../tests/reference/steps.json")).unwrap()[step].take()
}

/// The problem of `case`, dense and sparse.
fn load_problems(case: &Json, adjust: impl Fn(&mut Problem)) -> [Problem; 2] {
    let mut problem = Problem::from_dataset(load_builtin(case["data"].as_str().unwrap()).unwrap().data);
    problem.test.truncate(4);
    adjust(&mut problem);
    [problem.to_sparse(), problem]
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &Json, tolerance: f64, case: &Json) {
    let expected: Vec<f64> = serde_json::from_value(expected.clone()).unwrap();
    let max_error = tolerance * expected.iter().map(|value| value.abs()).fold(0.0, f64::max);
    let is_close =
        actual.len() == expected.len() && actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= max_error);
    assert!(is_close, "{}: {actual:?}, expected {expected:?}", case["data"]);
}

#[test]
fn selection_scores_equal_scikit_learns() {
    for case in load_reference("scores").as_array().unwrap() {
        let score = match case["score"].as_str().unwrap() {
            "anova" => FeatureScore::Anova,
            "chi2" => FeatureScore::Chi2,
            _ => FeatureScore::MutualInformation,
        };
        let remove_ties = |problem: &mut Problem| {
            if score == FeatureScore::MutualInformation && case["data"] != "vote" {
                for (values, number) in problem.columns_mut().iter_mut().zip(1..) {
                    for (value, row) in values.iter_mut().zip(0..) {
                        *value += 1e-2 * libm::sin(f64::from(row * row * number));
                    }
                }
            }
        };
        let [sparse_scores, scores] = load_problems(case, remove_ties).map(|problem| {
            create_selection(1, score).compute_scores(&problem.to_training_view(), &create_context()).unwrap()
        });
        assert_close(&scores, &case["scores"], TOLERANCE, case);
        assert_eq!(scores, sparse_scores);
    }
}

#[test]
fn principal_components_equal_scikit_learns() {
    for case in load_reference("pca").as_array().unwrap() {
        let components = match case["components"].as_u64() {
            Some(count) => Components::Count(count as usize),
            None => Components::VarianceFraction(case["components"].as_f64().unwrap()),
        };
        let scale = if case["is_scaled"] == true { Scale::Standard } else { Scale::None };
        let row_count = case["training_row_count"].as_u64().unwrap() as usize;
        let limit_rows =
            |problem: &mut Problem| problem.train = Sample::from_rows(problem.train.rows[..row_count].to_vec());
        for problem in load_problems(case, limit_rows) {
            let output = run_step(Pca::new(PcaParams { components, scale }).unwrap(), &problem).predicted_data;
            let expected_columns = case["columns"].as_array().unwrap();
            assert_eq!(output.columns().len(), expected_columns.len());
            for (column, expected) in expected_columns.iter().enumerate() {
                let mut values = read_column(&output, column, &problem.test);
                // The two indicators of a binary column have loadings of equal magnitude, so the sign rule can tie.
                if case["data"] == "soybean" && values[0] * expected[0].as_f64().unwrap() < 0.0 {
                    values = values.iter().map(|value| -value).collect();
                }
                assert_close(&values, expected, PCA_TOLERANCE, case);
            }
        }
    }
}

#[test]
fn target_encodings_equal_scikit_learns() {
    for case in load_reference("target_encode").as_array().unwrap() {
        let smoothing = case["smoothing"].as_f64().map_or(Smoothing::Auto, Smoothing::Fixed);
        for problem in load_problems(case, |_| ()) {
            let output =
                run_step(TargetEncode::new(TargetEncodeParams { smoothing }).unwrap(), &problem).predicted_data;
            let columns_per_input = output.columns().len() / problem.data.columns().len();
            assert_eq!(columns_per_input, if case["data"] == "vote" { 1 } else { problem.data.classes.len() });
            for (index, column) in output.columns().iter().enumerate().take(2 * columns_per_input) {
                assert_close(
                    &read_column(&output, index, &problem.test),
                    &case["columns"][&column.name],
                    TOLERANCE,
                    case,
                );
            }
        }
    }
}

#[test]
fn imputed_values_equal_scikit_learns() {
    let case = serde_json::json!({"data": "breast_w"});
    let erase_test_row = |problem: &mut Problem| {
        for values in problem.columns_mut() {
            values[4] = f64::NAN;
        }
    };
    for (name, strategy) in [("mean", ImputeStrategy::Mean), ("median", ImputeStrategy::Median)] {
        for problem in load_problems(&case, erase_test_row) {
            let output = run_step(Impute::new(ImputeParams { strategy, indicator: false }), &problem).predicted_data;
            let values: Vec<f64> = (0..output.columns().len()).map(|column| output.value(4, column)).collect();
            assert_close(&values, &load_reference("impute")[name], TOLERANCE, &case);
        }
    }
}
