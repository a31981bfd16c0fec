//! Reference values, optimality conditions, extreme input and explanations.

use super::learner::LogisticRegression;
use super::params::LogisticRegressionParams;
use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::learn::context::FitError;
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::explanation::{Explanation, LogitFunction};
use crate::learn::learner::Learner;
use crate::learn::view::View;
use crate::numeric::sigmoid::apply_softmax;
use crate::random::Stream;
use crate::test_support::fitting::{create_view, fit, fit_with_context, predict};
use crate::test_support::problem::{Problem, create_context, max_score_difference};
use crate::test_support::reference::{assert_matches_baselines, load_dataset};
use serde_json::{Value as Json, json};
use std::time::Duration;

fn explain_functions(settings: &Json, train: &View) -> Vec<LogitFunction> {
    let Some(Explanation::Logistic(functions)) = fit(settings, train).explain(train) else { panic!("no functions") };
    functions
}

/// Classes whose means differ in every column. About `zero_fraction` of the values are 0.
fn generate_dataset(row_count: u32, column_count: u32, class_count: u32, zero_fraction: f64) -> Dataset {
    let mut rng = Stream::new(row_count.into()).to_rng();
    let labels: Vec<u32> = (0..row_count).map(|row| row % class_count).collect();
    let mut draw_value = |column: u32, label: u32| match (rng.next_below(1000) as f64) < 1000.0 * zero_fraction {
        true => 0.0,
        false => rng.next_normal() + f64::from((label + column) % 3),
    };
    let columns = (0..column_count).map(|column| labels.iter().map(|&label| draw_value(column, label)).collect());
    Dataset::from_numeric_columns(columns.collect(), labels)
}

#[test]
fn probabilities_match_scikit_learn() {
    assert_matches_baselines("logistic", 1e-3);
}

/// The shapes cover both storages, both precisions, every tile size, and more rows than a chunk has.
#[test]
fn the_gradient_of_the_weighted_objective_vanishes() {
    for (row_count, column_count, class_count, zero_fraction, c, penalty) in [
        (600, 5, 2, 0.0, 1.0, "l2"),
        (600, 6, 4, 0.6, 1e5, "l2"),
        (70, 90, 5, 0.0, 0.1, "l2"),
        (600, 30, 2, 0.9, 1.0, "l2"),
        (130, 40, 11, 0.9, 1.0, "l2"),
        (130, 20, 3, 0.9, 1e5, "l2"),
        (130, 12, 2, 0.0, 0.1, "l1"),
        (130, 12, 4, 0.5, 0.3, "l1"),
    ] {
        let view = create_view(generate_dataset(row_count, column_count, class_count, zero_fraction));
        let weights: Vec<f64> = (0..row_count).map(|row| f64::from(row % 13) / 4.0).collect();
        let train = view.with_weights(weights.clone());
        let settings = json!({"type": "logistic", "scale": "none", "c": c, "penalty": penalty});
        let predictions = predict(&*fit(&settings, &train), &train, train.row_indices());
        let mut zero_count = 0;
        for function in explain_functions(&settings, &train) {
            let differentiate_loss = |get_value: &dyn Fn(usize) -> f64| -> f64 {
                let compute_residual = |row| {
                    predictions.get_row_scores(row)[function.class] - f64::from(train.label_at(row) == function.class)
                };
                weights.iter().enumerate().map(|(row, weight)| weight * compute_residual(row) * get_value(row)).sum()
            };
            assert!(differentiate_loss(&|_| 1.0).abs() < 0.01, "{settings}");
            for (column, &(_, coefficient)) in function.coefficients.iter().enumerate() {
                let slope = differentiate_loss(&|row| train.data().value(row, column));
                let violation = match (penalty, coefficient) {
                    ("l2", _) => (slope + coefficient / c).abs(),
                    (_, 0.0) => slope.abs() - 1.0 / c,
                    _ => (slope + coefficient.signum() / c).abs(),
                };
                assert!(violation < 0.01, "{settings} on {row_count} x {column_count}: {violation}");
                zero_count += usize::from(coefficient == 0.0);
            }
        }
        assert!(penalty == "l2" || zero_count > 0, "{settings}");
    }
}

/// Newton steps overshoot on such data, and are damped.
#[test]
fn rare_classes_with_outliers_reach_the_optimum() {
    let mut rng = Stream::new(1).to_rng();
    let labels: Vec<u32> = (0..3000).map(|row| if row < 20 { 2 + row % 4 } else { u32::from(row % 5 == 0) }).collect();
    let mut draw_value = |column: u32, label: u32| {
        let shift = if label == column + 1 { 3.0 * f64::from(label * label) } else { 0.0 };
        shift + rng.next_normal() * if rng.next_below(300) == 0 { 50.0 } else { 1.0 }
    };
    let columns: Vec<Vec<f64>> =
        (0..5).map(|column| labels.iter().map(|&label| draw_value(column, label)).collect()).collect();
    let train = create_view(Dataset::from_numeric_columns(columns.clone(), labels.clone()));
    let settings = json!({"type": "logistic", "scale": "none"});
    let predictions = predict(&*fit(&settings, &train), &train, train.row_indices());
    for LogitFunction { class, coefficients, .. } in explain_functions(&settings, &train) {
        for (values, (name, coefficient)) in columns.iter().zip(coefficients) {
            let compute_residual =
                |row: usize| predictions.get_row_scores(row)[class] - f64::from(labels[row] as usize == class);
            let gradient: f64 = values.iter().enumerate().map(|(row, value)| value * compute_residual(row)).sum();
            assert!((gradient + coefficient).abs() < 0.02, "class {class}, {name}: {gradient} and {coefficient}");
        }
    }
}

#[test]
fn separable_and_collinear_data_converge_at_any_c() {
    for class_count in [2, 3] {
        let problem = Problem::generate_blobs(60, class_count);
        let labels = problem.data.labels.clone();
        let problem = problem.with_column("kind", Some(3), |row| labels[row].into());
        let problem = problem.with_column("copy", Some(3), |row| labels[row].into());
        for penalty in ["l2", "l1"] {
            for c in [1e-300, 1e-6, 1e4, 1e12, 1e300] {
                let settings = json!({"type": "logistic", "c": c, "penalty": penalty});
                let report = problem.fit_and_predict(&settings, &create_context());
                assert_eq!(report.diagnostics, [], "{settings} on {class_count} classes");
                let predictions = report.outcome.unwrap();
                let expected = if c > 1.0 { 1.0 } else { 1.0 / class_count as f64 };
                for (index, &row) in problem.test.iter().enumerate() {
                    let probability = predictions.get_row_scores(index)[labels[row as usize] as usize];
                    assert!((probability - expected).abs() < 0.01, "{settings}: {probability}");
                }
            }
        }
    }
}

#[test]
fn without_a_penalty_the_units_of_a_column_change_no_probability() {
    for class_count in [2, 3] {
        let problem = Problem::from_dataset(generate_dataset(150, 3, class_count, 0.0));
        let mut rescaled = problem.clone();
        for (column, factor) in rescaled.columns_mut().iter_mut().zip([1e60, 1e-6, 1.0]) {
            for value in column.iter_mut() {
                *value = factor * (*value + 1e6);
            }
        }
        for penalty in ["l2", "l1"] {
            let settings = json!({"type": "logistic", "scale": "none", "c": 1e30, "penalty": penalty});
            assert!(
                max_score_difference(&problem.predict(&settings), &rescaled.predict(&settings)) < 1e-3,
                "{settings}"
            );
        }
    }
}

/// Without a penalty, the first steps on this data overshoot by many orders of magnitude.
#[test]
fn a_weaker_penalty_gives_a_lower_training_loss() {
    let train = create_view(load_dataset("soybean"));
    let rows = train.row_indices().iter().copied().step_by(3).collect();
    let train = train.select_fold(Sample::from_rows(rows));
    let [penalized, unpenalized] = [100.0, 1e12].map(|c| {
        let predictions = predict(&*fit(&json!({"type": "logistic", "c": c}), &train), &train, train.row_indices());
        let compute_loss = |index| -predictions.get_row_scores(index)[train.label_at(index)].ln();
        (0..predictions.labels.len()).map(compute_loss).sum::<f64>()
    });
    assert!(unpenalized < penalized, "{unpenalized} against {penalized}");
}

/// Coordinate descent cannot follow the difference of two nearly equal columns.
#[test]
fn a_fit_that_reaches_the_step_limit_is_reported() {
    let labels: Vec<u32> = (0..20).map(|row| row % 2).collect();
    let first: Vec<f64> = (0..20).map(f64::from).collect();
    let second = first.iter().zip(&labels).map(|(value, &label)| value + 1e-3 * f64::from(label)).collect();
    let problem = Problem::from_dataset(Dataset::from_numeric_columns(vec![first, second], labels));
    let report = problem.fit_and_predict(&json!({"type": "logistic", "penalty": "l1", "c": 1e12}), &create_context());
    assert_eq!(report.diagnostics, [FitDiagnostic::Unconverged]);
    assert!(report.outcome.is_ok());
}

#[test]
fn an_absent_class_has_the_probability_0_and_leaves_a_binary_model() {
    let problem = Problem::generate_blobs(90, 3).with_classes(|class| class != 1);
    assert!(problem.predict(&json!("logistic")).scores.chunks(3).all(|scores| scores[1] == 0.0));
    let [function] = &explain_functions(&json!("logistic"), &problem.to_training_view())[..] else { panic!() };
    assert_eq!((function.class, function.reference_class), (2, Some(0)));
}

#[test]
fn explained_coefficients_reproduce_the_probabilities_from_unscaled_values() {
    for name in ["wdbc", "wine"] {
        let train = create_view(load_dataset(name));
        let data = train.data();
        let functions = explain_functions(&json!("logistic"), &train);
        assert!(data.positive.is_none_or(|positive| functions[0].class == positive));
        let predictions = predict(&*fit(&json!("logistic"), &train), &train, train.row_indices());
        for row in 0..data.row_count() {
            let mut scores = vec![0.0; data.classes.len()];
            for function in &functions {
                let terms = function
                    .coefficients
                    .iter()
                    .enumerate()
                    .map(|(column, (_, weight))| weight * data.value(row, column));
                scores[function.class] = terms.sum::<f64>() + function.intercept;
            }
            apply_softmax(&mut scores);
            assert!(
                scores.iter().zip(predictions.get_row_scores(row)).all(|(left, right)| (left - right).abs() < 1e-9)
            );
        }
    }
}

/// Both levels have the same rows, so the column carries nothing but a part of the linear SVM's penalised bias.
#[test]
fn a_weight_that_all_levels_share_is_no_importance() {
    let dose = (0..80).map(|row| f64::from(row / 2)).collect();
    let labels = (0..80).map(|row| u32::from(row >= 70)).collect();
    let problem = Problem::from_dataset(Dataset::from_numeric_columns(vec![dose], labels));
    let train = create_view(problem.with_column("site", Some(2), |row| (row % 2) as f64).data);
    for settings in [json!("logistic"), json!("linear_svm")] {
        let importances = fit(&settings, &train).compute_importances(train.data()).unwrap();
        assert!(importances[1] < 1e-3, "{settings}: {importances:?}");
    }
    let model = fit(&json!("linear_svm"), &train);
    let Some(Explanation::Linear(hyperplanes)) = model.explain(&train) else { panic!("no hyperplane") };
    assert!(hyperplanes[0].weights[1..].iter().all(|(_, weight)| weight.abs() < 1e-6), "{hyperplanes:?}");
    assert!((hyperplanes[0].bias - predict(&*model, &train, &[0]).scores[0]).abs() < 1e-6);
}

#[test]
fn the_constructor_validates_c_and_has_the_defaults_of_a_spec() {
    let error = LogisticRegression::new(LogisticRegressionParams { c: 0.0, ..Default::default() }).unwrap_err();
    assert!(error.to_string().contains("`c`"), "{error}");
    let problem = Problem::generate_blobs(60, 3);
    let train = problem.to_training_view();
    let model = LogisticRegression::new(Default::default()).unwrap().fit(&train, &create_context()).unwrap();
    assert_eq!(predict(&*model, &train, &problem.test), problem.predict(&json!("logistic")));
}

#[test]
fn fitting_and_predicting_poll_the_timeout() {
    let train = Problem::generate_blobs(60, 3).to_training_view();
    let expired = create_context().with_timeout(Some(Duration::ZERO));
    let learner = LogisticRegression::new(Default::default()).unwrap();
    assert_eq!(learner.fit(&train, &expired).err(), Some(FitError::TimedOut));
    let model = fit_with_context(&json!("logistic"), &train, &create_context());
    assert_eq!(model.predict(train.data(), &[0], &expired).err(), Some(FitError::TimedOut));
}
