//! The importances against brute force and against scikit-learn.

use super::additive::MIN_ADDITIVE_COLUMNS;
use super::task::{ImportanceTask, PERMUTATION_COUNT};
use super::test_set::draw_source_rows;
use crate::data::dataset::Features;
use crate::data::sample::Sample;
use crate::learn::context::FitContext;
use crate::learn::learner::{Learner, Model};
use crate::metrics::mean::compute_mean;
use crate::metrics::metric::Metric;
use crate::metrics::scorer::Truth;
use crate::random::Stream;
use crate::spec::registry::Registry;
use crate::test_support::problem::{Problem, create_context};
use crate::test_support::reference::load_dataset;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use std::sync::Arc;

struct FittedModel<'a> {
    problem: &'a Problem,
    learner: Arc<dyn Learner>,
    model: Box<dyn Model>,
}

impl<'a> FittedModel<'a> {
    fn new(problem: &'a Problem, settings: &Json) -> Self {
        let learner = Registry::default().read_learner(settings).unwrap().learner;
        let model = learner.fit(&problem.to_training_view(), &create_context()).unwrap();
        Self { problem, learner, model }
    }

    fn measure_importances(&self, metric: Metric, context: &FitContext) -> Vec<f64> {
        let task = ImportanceTask { metric, test_rows: self.problem.test.clone() };
        task.measure_importances(&*self.learner, &*self.model, &self.problem.to_training_view(), context).unwrap()
    }

    /// Copies the data set for each permutation of each column, and predicts every test row.
    fn compute_by_brute_force(&self, metric: Metric) -> Vec<f64> {
        let Problem { data, test, .. } = self.problem;
        let labels: Vec<u32> = test.iter().map(|&row| data.labels[row as usize]).collect();
        let weights: Vec<f64> = test.iter().map(|&row| data.get_weight(row)).collect();
        let score_permutation = |permuted_column: usize, sources: &[u32]| {
            let copy_column = |column: usize| {
                let mut values: Vec<f64> = (0..data.row_count()).map(|row| data.value(row, column)).collect();
                for (&row, &source) in test.iter().zip(sources).filter(|_| column == permuted_column) {
                    values[row as usize] = data.value(test[source as usize] as usize, column);
                }
                values
            };
            let features = Features::from_columns((0..data.columns().len()).map(copy_column));
            let mut copy = Problem { data: data.with_features(features), ..self.problem.clone() };
            if let Features::Sparse(_) = data.features() {
                copy = copy.to_sparse();
            }
            let predictions = self.model.predict(&copy.data.without_labels(), test, &create_context()).unwrap();
            let truth = Truth {
                labels: &labels,
                weights: data.weights.as_ref().map(|_| &weights[..]),
                positive: data.positive,
            };
            metric.score_predictions(&predictions, truth).unwrap()
        };
        let baseline = score_permutation(0, &[]);
        let compute_loss = |column: usize, index: usize| {
            let score = score_permutation(column, &draw_source_rows(test.len(), create_context().stream(), index));
            if metric.higher_is_better() { baseline - score } else { score - baseline }
        };
        let compute_importance = |column| compute_mean((0..PERMUTATION_COUNT).map(|index| compute_loss(column, index)));
        (0..data.columns().len()).map(|column| compute_importance(column).unwrap()).collect()
    }
}

/// Blobs with a categorical column, a mostly zero one, a constant one, and one with missing values.
fn generate_mixed_problem(row_count: usize, class_count: usize) -> Problem {
    Problem::generate_blobs(row_count, class_count)
        .with_column("ward", Some(4), |row| if row % 7 < 4 { (row % class_count) as f64 } else { 3.0 })
        .with_column("rare", None, |row| f64::from(row % (4 * class_count) == 1))
        .with_column("constant", None, |_| 2.0)
        .with_column("incomplete", None, |row| if row % 7 == 0 { f64::NAN } else { (row % 11) as f64 })
}

#[test]
fn importances_equal_those_of_brute_force_for_every_kind_of_learner_on_dense_and_sparse_data() {
    let learners = [
        json!("majority"),
        json!({"type": "tree", "max_depth": 2}),
        json!({"type": "forest", "members": 5}),
        json!({"type": "adaboost", "members": 4, "probability": true}),
        json!({"type": "gradient_boosting", "members": 3}),
        json!({"type": "svm", "probability": true}),
        json!("logistic"),
        json!({"type": "linear_svm", "calibrate": "sigmoid"}),
        json!({"type": "tree", "max_depth": 2, "calibrate": "isotonic"}),
        json!("knn"),
        json!("naive_bayes"),
        json!({"type": "tree", "tune": {"max_depth": [1, 3]}}),
        json!({"type": "knn", "preprocess": [{"type": "impute", "indicator": true}, {"type": "select_features", "k": 3}]}),
        json!({"type": "tree", "max_depth": 2, "preprocess": ["target_encode", "smote"]}),
        json!({"type": "tree", "max_depth": 1, "preprocess": ["pca"]}),
    ];
    for problem in [generate_mixed_problem(120, 2), generate_mixed_problem(150, 3).to_sparse()] {
        for settings in &learners {
            let fitted = FittedModel::new(&problem, settings);
            for metric in [Metric::F1, Metric::Auc, Metric::LogLoss] {
                let importances = fitted.measure_importances(metric, &create_context());
                assert_eq!(importances, fitted.compute_by_brute_force(metric), "{settings}, {metric}");
                let has_loss = importances.iter().any(|&loss| loss != 0.0);
                assert!(has_loss || metric != Metric::LogLoss || settings == "majority", "{settings}");
            }
        }
    }
}

#[test]
fn updating_the_sums_of_a_linear_model_on_wide_data_equals_brute_force_up_to_rounding() {
    for (learner, metric, class_count) in [("logistic", Metric::LogLoss, 3), ("linear_svm", Metric::Auc, 2)] {
        let mut problem = generate_mixed_problem(30, class_count);
        for index in 0..MIN_ADDITIVE_COLUMNS {
            let draw_value = |row| Stream::new(index as u64).step("row", row as u64).to_rng().next_normal();
            problem = problem.with_column(&format!("noise{index}"), None, draw_value);
        }
        let fitted = FittedModel::new(&problem, &json!(learner));
        assert!(fitted.model.as_additive().is_some());
        let importances = fitted.measure_importances(metric, &create_context());
        assert!(importances.iter().any(|loss| loss.abs() > 1e-3), "{learner}");
        for (actual, expected) in importances.iter().zip(fitted.compute_by_brute_force(metric)) {
            assert!((actual - expected).abs() < 1e-12, "{learner}: {actual} and {expected}");
        }
    }
}

#[test]
fn a_test_row_keeps_its_weight_when_a_column_is_permuted() {
    let mut problem = generate_mixed_problem(120, 2);
    problem.data.weights = Some((0..120).map(|row| 0.5 + f64::from(row % 7)).collect());
    let fitted = FittedModel::new(&problem, &json!("logistic"));
    let importances = fitted.measure_importances(Metric::Brier, &create_context());
    assert_eq!(importances, fitted.compute_by_brute_force(Metric::Brier));
    let mut unweighted = problem.clone();
    unweighted.data.weights = None;
    assert_ne!(importances, FittedModel { problem: &unweighted, ..fitted }.compute_by_brute_force(Metric::Brier));
}

#[test]
fn a_task_with_many_batches_restores_each_column_and_reuses_no_cached_search() {
    let problem = generate_mixed_problem(3000, 2);
    let problem = Problem { train: Sample::from_rows((0..60).collect()), test: (60..3000).collect(), ..problem };
    let fitted = FittedModel::new(&problem, &json!({"type": "knn", "preprocess": ["impute"]}));
    assert_eq!(
        fitted.measure_importances(Metric::Brier, &create_context()),
        fitted.compute_by_brute_force(Metric::Brier)
    );
}

#[test]
fn one_row_a_missing_class_and_a_column_that_is_constant_within_the_only_group_are_undefined() {
    let mut problem = generate_mixed_problem(120, 2);
    let list_defined_columns = |problem: &Problem, metric| -> Vec<usize> {
        let importances = FittedModel::new(problem, &json!("knn")).measure_importances(metric, &create_context());
        (0..importances.len()).filter(|&column| !importances[column].is_nan()).collect()
    };
    assert_eq!(list_defined_columns(&Problem { test: vec![4], ..problem.clone() }, Metric::Accuracy), [0; 0]);
    assert_eq!(list_defined_columns(&Problem { test: vec![4, 14, 24], ..problem.clone() }, Metric::Auc), [0; 0]);
    problem.data.groups = Some((0..120).map(|row| row % 5).collect());
    assert_eq!(list_defined_columns(&problem, Metric::Accuracy), [0, 1, 2, 3, 4, 5, 7]);
}

#[derive(Deserialize)]
struct ReferenceCase {
    data: String,
    settings: Json,
    metric: Metric,
    permutation_count: usize,
    means: Vec<f64>,
    /// Over single permutations.
    sds: Vec<f64>,
}

#[test]
fn importances_equal_those_of_scikit_learn_within_four_standard_errors() {
    const SEED_COUNT: usize = 20;
    let cases: Vec<ReferenceCase> =
        serde_json::from_str(include_str!("../../../tests/reference/importance.json")).unwrap();
    assert_eq!(cases.len(), 3);
    for case in cases {
        let data = load_dataset(&case.data);
        let (test, train) = data.list_rows().into_iter().partition(|row| row % 3 == 0);
        let problem = Problem { data, train: Sample::from_rows(train), test };
        let fitted = FittedModel::new(&problem, &case.settings);
        let measure = |seed| fitted.measure_importances(case.metric, &FitContext::new(Stream::new(seed as u64)));
        let runs: Vec<Vec<f64>> = (0..SEED_COUNT).map(measure).collect();
        let variance_factor = 1.0 / (SEED_COUNT * PERMUTATION_COUNT) as f64 + 1.0 / case.permutation_count as f64;
        for (column, (expected, sd)) in case.means.iter().zip(&case.sds).enumerate() {
            let actual = compute_mean(runs.iter().map(|run| run[column])).unwrap();
            let tolerance = 4.0 * sd * variance_factor.sqrt() + 1e-5;
            assert!(
                (actual - expected).abs() <= tolerance,
                "{}, column {column}: {actual} and {expected}",
                case.settings
            );
        }
    }
}
