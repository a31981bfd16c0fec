//! Calibration against scikit-learn, thresholds against brute force, and both against leaks and tiny classes.

use super::learner::{Postprocessed, PostprocessingParams};
use super::threshold::select_threshold;
use crate::classifiers::majority::Majority;
use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::fit_and_predict::FitReport;
use crate::learn::learner::{Learner, Model};
use crate::learn::postprocessing::{ThresholdRule, ThresholdSelection, ThresholdStatus};
use crate::learn::view::View;
use crate::metrics::metric::{Metric, Requirement};
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::metrics::scorer::Truth;
use crate::model_selection::platt::CalibrationRow;
use crate::random::Stream;
use crate::settings::kinds::Number;
use crate::spec::registry::Registry;
use crate::test_support::fitting::{fit, get_settings_error, predict};
use crate::test_support::problem::{Problem, create_context};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[derive(Deserialize)]
struct ReferenceProblem {
    columns: Vec<Vec<f64>>,
    labels: Vec<u32>,
    /// One for each training row, which are the first rows.
    weights: Vec<f64>,
    cases: Vec<ReferenceCase>,
}

#[derive(Deserialize)]
struct ReferenceCase {
    settings: Json,
    is_weighted: bool,
    expected: Vec<f64>,
}

#[test]
fn calibration_equals_scikit_learn() {
    let problems: Vec<ReferenceProblem> =
        serde_json::from_str(include_str!("../../../tests/reference/calibration.json")).unwrap();
    for ReferenceProblem { columns, labels, weights, cases } in problems {
        let mut train = Vec::from_iter(0..labels.len() as u32);
        let mut data = Dataset::from_numeric_columns(columns, labels);
        data.groups = Some(train.iter().map(|row| row % 5).collect());
        let test = train.split_off(weights.len());
        let problem = Problem { data, train: Sample::from_rows(train), test };
        for ReferenceCase { settings, is_weighted, expected } in cases {
            let view = problem.to_training_view();
            let view = if is_weighted { view.with_weights(&weights[..]) } else { view };
            let actual = predict(&*fit(&settings, &view), &view, &problem.test).scores;
            assert_eq!(actual.len(), expected.len());
            let difference = actual.iter().zip(expected).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
            // The solver of `logistic` has a fixed tolerance, which limits the agreement of the raw scores.
            let tolerance = if settings["type"] == "logistic" { 1e-3 } else { 1e-5 };
            assert!(difference < tolerance, "{difference} for {settings}");
        }
    }
}

fn list_rules() -> Vec<ThresholdRule> {
    let label_metrics = Metric::ALL.into_iter().filter(|metric| metric.get_requirement() == Requirement::Labels);
    let mut rules: Vec<_> = label_metrics.map(ThresholdRule::Optimize).collect();
    for metric in [Metric::Recall, Metric::Specificity, Metric::Precision, Metric::Npv] {
        rules.extend([0.3, 0.75, 0.9, 1.0].map(|min| ThresholdRule::AtLeast { metric, min }));
    }
    rules
}

#[test]
fn a_threshold_is_as_good_as_the_best_of_a_brute_force_search() {
    let mut statuses = Vec::new();
    for seed in 0..60 {
        let mut rng = Stream::new(seed).to_rng();
        let labels: Vec<u32> = [0, 1].into_iter().chain((0..seed / 2).map(|_| rng.next_below(2) as u32)).collect();
        let scores: Vec<f64> = labels.iter().map(|&label| (rng.next_below(7) as u32 + label) as f64 - 3.0).collect();
        let counts: Vec<u32> = labels.iter().map(|_| 1 + rng.next_below(3) as u32).collect();
        let compute_metric = |metric: Metric, threshold: f64| {
            let predicted = scores.iter().map(|&score| u32::from(score >= threshold)).collect();
            let predictions =
                Predictions { labels: predicted, scores: Vec::new(), class_count: 2, kind: ScoreKind::Margin };
            let weights: Vec<f64> = counts.iter().copied().map(f64::from).collect();
            metric
                .score_predictions(&predictions, Truth { labels: &labels, weights: Some(&weights), positive: Some(1) })
        };
        for rule in list_rules() {
            // The constrained metric up to its minimum, and then the objective.
            let evaluate_threshold = |threshold: f64| {
                let objective = rule.get_objective().unwrap();
                let value = compute_metric(objective, threshold).map(|value| objective.to_higher_is_better(value));
                let ThresholdRule::AtLeast { metric, min } = rule else { return (None, value) };
                (compute_metric(metric, threshold).map(|value| value.min(min)), value)
            };
            let candidates = (-3..=5).map(|threshold| evaluate_threshold(f64::from(threshold)));
            let (best_constrained, best_value) = candidates.max_by(|a, b| a.partial_cmp(b).unwrap()).unwrap();

            let create_row = |index: usize| CalibrationRow {
                score: scores[index],
                is_positive: labels[index] == 1,
                weight: counts[index].into(),
            };
            let selection =
                select_threshold(rule, Some((0..labels.len()).map(create_row).collect()), ScoreKind::Margin);
            let threshold = selection.threshold.unwrap();
            let (constrained, value) = evaluate_threshold(threshold);
            assert_eq!(constrained, best_constrained, "{rule}, seed {seed}");
            assert!((value.unwrap() - best_value.unwrap()).abs() < 1e-12, "{rule}, seed {seed}");
            let is_unreachable = matches!(rule, ThresholdRule::AtLeast { min, .. } if constrained != Some(min));
            assert_eq!(selection.status == ThresholdStatus::Unreachable, is_unreachable, "{rule}, seed {seed}");
            assert_eq!(selection.inner_recall, compute_metric(Metric::Recall, threshold));
            assert_eq!(selection.inner_specificity, compute_metric(Metric::Specificity, threshold));
            statuses.push(selection.status);
        }
    }
    assert!(statuses.contains(&ThresholdStatus::Unreachable) && statuses.contains(&ThresholdStatus::SingleClass));
}

#[test]
fn a_threshold_is_midway_between_two_scores_and_separates_adjacent_floats() {
    for (scores, expected) in [([0.25, 0.75], 0.5), ([1.0, 1.0_f64.next_up()], 1.0_f64.next_up())] {
        let rows = scores.map(|score| CalibrationRow { score, is_positive: score == scores[1], weight: 1.0 });
        let selection = select_threshold(ThresholdRule::Optimize(Metric::F1), Some(rows.into()), ScoreKind::Margin);
        assert_eq!(selection.threshold, Some(expected));
    }
}

/// Two overlapping classes in two columns. One row in `period` is positive.
fn generate_imbalanced_problem(row_count: usize, period: usize) -> Problem {
    let mut rng = Stream::new(2).to_rng();
    let labels: Vec<u32> = (0..row_count).map(|row| u32::from(row % period == 0)).collect();
    let columns = (0..2).map(|_| labels.iter().map(|&label| f64::from(label) + rng.next_normal()).collect()).collect();
    Problem::from_dataset(Dataset::from_numeric_columns(columns, labels))
}

fn score_test_rows(problem: &Problem, predictions: &Predictions, metric: Metric) -> f64 {
    let labels: Vec<u32> = problem.test.iter().map(|&row| problem.data.labels[row as usize]).collect();
    metric.score_predictions(predictions, Truth { labels: &labels, weights: None, positive: Some(1) }).unwrap()
}

fn list_selections(report: &FitReport) -> Vec<ThresholdSelection> {
    let get_selection = |diagnostic: &FitDiagnostic| match diagnostic {
        FitDiagnostic::ThresholdSelected(selection) => Some(*selection),
        _ => None,
    };
    report.diagnostics.iter().filter_map(get_selection).collect()
}

#[test]
fn calibration_after_smote_restores_the_real_class_frequency() {
    let problem = generate_imbalanced_problem(3500, 7);
    for (method, expected) in [("none", 0.3..0.5), ("sigmoid", 0.12..0.17), ("isotonic", 0.12..0.17)] {
        let predictions = problem.predict(&json!({"type": "logistic", "preprocess": "smote", "calibrate": method}));
        let mean = predictions.scores.iter().skip(1).step_by(2).sum::<f64>() / problem.test.len() as f64;
        assert!(expected.contains(&mean), "{method}: {mean}");
    }
}

/// In-sample or leaked scores of these learners separate the classes, so a threshold from them would miss its target.
#[test]
fn the_target_recall_holds_on_test_rows_despite_groups_copies_and_synthetic_rows() {
    let plain = generate_imbalanced_problem(1500, 3);
    let copied = Problem { train: Sample::from_counts(plain.train.iter().map(|(row, _)| (row, 3))), ..plain.clone() };
    let mut grouped = plain.clone();
    // Rows 15i to 15i + 2 are repeated as the three rows that follow 15i + 4.
    let get_source = |row: usize| if (6..9).contains(&(row % 15)) { row - 6 } else { row };
    for column in grouped.columns_mut() {
        *column = (0..1500).map(|row| column[get_source(row)]).collect();
    }
    grouped.train = Sample::from_rows((0..1500).filter(|row| [0, 1, 2, 6, 7, 8].contains(&(row % 15))).collect());
    grouped.data.groups = Some((0..1500).map(|row| get_source(row) as u32).collect());
    for (name, problem) in [("plain", plain), ("copied", copied), ("grouped", grouped)] {
        for steps in [json!([]), json!(["smote"]), json!(["oversample"])] {
            let settings = json!({
                "type": "knn", "k": 25, "weights": "distance", "preprocess": steps, "threshold": {"min_recall": 0.9}
            });
            let recall = score_test_rows(&problem, &problem.predict(&settings), Metric::Recall);
            assert!((0.8..0.99).contains(&recall), "{name}, {steps}: {recall}");
        }
    }
}

#[test]
fn changing_test_rows_or_their_labels_changes_nothing_that_was_fitted() {
    let mut problem = generate_imbalanced_problem(200, 3);
    let other_rows = problem.test.split_off(20);
    let mut changed = problem.clone();
    for &row in problem.test.iter().chain(&other_rows) {
        changed.data.labels[row as usize] ^= 1;
    }
    for column in changed.columns_mut() {
        for &row in &other_rows {
            column[row as usize] = 1e3 * f64::from(row % 4);
        }
    }
    for method in ["none", "sigmoid", "isotonic"] {
        let base = json!({"type": "svm", "preprocess": "smote", "calibrate": method, "threshold": {"optimize": "f1"}});
        for settings in [json!({"type": "bagging", "members": 2, "base": base}), base] {
            let [expected, actual] = [&problem, &changed].map(|problem| {
                let report = problem.fit_and_predict(&settings, &create_context());
                (list_selections(&report), report.outcome.unwrap())
            });
            assert!(!expected.0.is_empty());
            assert_eq!(expected, actual, "{settings}");
        }
    }
}

#[test]
fn a_threshold_changes_only_the_labels_and_refers_to_the_positive_class() {
    let mut problem = generate_imbalanced_problem(200, 3);
    for (learner_type, threshold) in [("logistic", 0.2), ("svm", -0.7)] {
        for positive in [0, 1] {
            problem.data.positive = Some(positive);
            let plain = problem.predict(&json!(learner_type));
            let actual = problem.predict(&json!({"type": learner_type, "threshold": threshold}));
            assert_eq!(actual.scores, plain.scores);
            assert_ne!(actual.labels, plain.labels);
            for (&label, scores) in actual.labels.iter().zip(actual.scores.chunks(2)) {
                assert_eq!(label as usize == positive, scores[positive] >= threshold);
            }
        }
    }
}

#[test]
fn ensembles_keep_the_thresholds_of_their_members() {
    let problem = generate_imbalanced_problem(1000, 7);
    let member = json!({"type": "logistic", "threshold": {"min_recall": 0.95}});
    let tuned_member = json!({"type": "logistic", "tune": {"threshold": [0.02, 0.03]}});
    assert!(score_test_rows(&problem, &problem.predict(&json!("logistic")), Metric::Recall) < 0.5);
    for settings in [
        json!({"type": "bagging", "members": 3, "base": member}),
        json!({"type": "bagging", "members": 3, "base": tuned_member}),
        json!({"type": "voting", "of": [member, member, "logistic"]}),
        json!({"type": "adaboost", "members": 1, "base": member}),
    ] {
        let report = problem.fit_and_predict(&settings, &create_context());
        let selections = list_selections(&report);
        assert!(!selections.is_empty() && selections.iter().all(|selection| selection.is_member));
        let recall = score_test_rows(&problem, &report.outcome.unwrap(), Metric::Recall);
        assert!(recall > 0.85, "{settings}: {recall}");
    }
    for (key, learner_type) in [("base", "bagging"), ("of", "voting")] {
        let error = get_settings_error(&json!({"type": learner_type, key: member, "vote": "soft"}));
        assert!(error.contains("would discard"), "{error}");
    }
    // The labels of a hard vote follow from its scores again.
    let inner = json!({"type": "bagging", "base": member});
    let outer = Registry::default().read_learner(&json!({"type": "voting", "of": [inner, "tree"]})).unwrap();
    assert_eq!(outer.settings["vote"], "soft");
}

#[test]
fn a_class_of_one_row_is_reported_and_a_class_of_two_rows_is_fitted() {
    for (positive_count, is_too_few) in [(1, true), (2, false)] {
        let problem = generate_imbalanced_problem(60, 3);
        let is_kept = |&(row, _): &(u32, u32)| row % 3 != 0 || row < 3 * positive_count;
        let problem = Problem { train: Sample::from_counts(problem.train.iter().filter(is_kept)), ..problem };
        for method in ["sigmoid", "isotonic"] {
            let settings = json!({"type": "logistic", "calibrate": method, "threshold": {"min_recall": 0.9}});
            let report = problem.fit_and_predict(&settings, &create_context());
            assert_eq!(report.diagnostics.contains(&FitDiagnostic::CalibrationOmitted), is_too_few);
            assert_eq!(list_selections(&report)[0].status == ThresholdStatus::TooFewRows, is_too_few);
            let scores = report.outcome.unwrap().scores;
            assert!(!is_too_few || scores.chunks(2).all(|scores| (0.03..0.1).contains(&scores[1])), "{scores:?}");
        }
    }
}

#[test]
fn a_sigmoid_does_not_depend_on_the_unit_of_the_scores() {
    let problem = generate_imbalanced_problem(300, 3);
    // With a tiny `c`, the decision scores are proportional to it.
    let [first, second] = [1e-7, 1e-10].map(|c| {
        let predictions = problem.predict(&json!({"type": "linear_svm", "c": c, "calibrate": "sigmoid"}));
        score_test_rows(&problem, &predictions, Metric::LogLoss)
    });
    assert!((first - second).abs() < 0.01 && second < 0.6, "{first}, {second}");
}

#[test]
fn weights_set_the_calibrated_frequency_and_their_unit_has_no_effect() {
    let problem = generate_imbalanced_problem(200, 3);
    let view = problem.to_training_view();
    for method in ["sigmoid", "isotonic"] {
        for unit in [1e-9, 1.0, 1e30] {
            // A third of the rows are positive, and they have 80% of the weight.
            let get_weight = |index| unit * if view.label_at(index) == 1 { 8.0 } else { 1.0 };
            let view = view.with_weights(Vec::from_iter((0..view.row_indices().len()).map(get_weight)));
            let model = fit(&json!({"type": "majority", "calibrate": method}), &view);
            let probability = predict(&*model, &view, &problem.test).scores[1];
            assert!((probability - 0.8).abs() < 0.02, "{method}, {unit}: {probability}");
        }
    }
}

static FIT_COUNT: AtomicUsize = AtomicUsize::new(0);

struct CountingLearner;

impl Learner for CountingLearner {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        FIT_COUNT.fetch_add(1, Relaxed);
        Majority.fit(train, context)
    }
}

#[test]
fn both_keys_and_all_their_values_share_one_cross_validation() {
    let registry = Registry::default().with("counting", "", |keys, _| {
        keys.value("c", Number::Any, 0.0, "");
        Box::new(CountingLearner)
    });
    let problem = generate_imbalanced_problem(100, 3);
    let count_fits = |settings: Json, view: &View| {
        registry.read_learner(&settings).unwrap().learner.fit(view, &create_context()).unwrap();
        FIT_COUNT.swap(0, Relaxed)
    };
    let view = problem.to_training_view();
    assert_eq!(count_fits(json!({"type": "counting", "threshold": 0.3}), &view), 1);
    assert_eq!(
        count_fits(json!({"type": "counting", "calibrate": "sigmoid", "threshold": {"optimize": "f1"}}), &view),
        5
    );
    assert_eq!(count_fits(json!({"type": "counting", "calibrate": "isotonic"}), &view), 0);
    assert_eq!(count_fits(json!({"type": "counting", "calibrate": "isotonic", "c": 1}), &view), 6);

    let count_tuned_fits = |search_space: Json, metric: &str| {
        let tuning = json!({"metric": metric, "folds": 2});
        let settings = json!({"type": "counting", "calibrate": "sigmoid", "tune": search_space, "tuning": tuning});
        count_fits(settings, &problem.to_training_view())
    };
    assert_eq!(count_tuned_fits(json!({"threshold.min_recall": [0.5, 0.7, 0.9]}), "f1"), 2 * 6 + 6);
    assert_eq!(count_tuned_fits(json!({"c": [1, 2, 3]}), "brier"), 3 * 2 * 6 + 6);
    assert_eq!(count_tuned_fits(json!({"c": [1, 2, 3]}), "auc"), 3 * 2 + 6);
}

#[test]
fn a_learner_type_keeps_a_key_that_it_declares() {
    let registry = Registry::default().with("own", "", |keys, _| {
        keys.value("threshold", Number::Any, 0.0, "");
        Box::new(Majority)
    });
    let configured = registry.read_learner(&json!({"type": "own", "threshold": 7, "calibrate": "sigmoid"})).unwrap();
    assert!(!configured.learner.has_threshold());
    assert_eq!(configured.settings, json!({"type": "own", "threshold": 7.0, "calibrate": "sigmoid"}));
}

#[test]
fn invalid_rules_are_rejected() {
    for (threshold, expected) in [
        (json!(1.5), "scores are probabilities"),
        (json!("high"), "a number, or a map"),
        (json!({}), "has 0 rules"),
        (json!({"min_recall": 0.9, "optimize": "f1"}), "has 2 rules"),
        (json!({"min_recall": 90}), "at most 1"),
        (json!({"min_recal": 0.9}), "min_recall"),
        (json!({"optimize": "auc"}), "no threshold changes it"),
    ] {
        let error = get_settings_error(&json!({"type": "tree", "threshold": threshold}));
        assert!(error.contains(expected), "{error}");
    }
    let threshold = Some(ThresholdRule::AtLeast { metric: Metric::F1, min: 0.5 });
    assert!(Postprocessed::new(Majority, PostprocessingParams { threshold, calibrate: None }).is_err());
}
