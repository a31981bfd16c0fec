//! One suite of checks for every learner type and step type. A new type must be added to `list_declarations`.

use crate::data::column_values::ColumnValues;
use crate::data::dataset::{Dataset, Features};
use crate::data::feature_column::FeatureColumn;
use crate::data::sample::Sample;
use crate::data::schema::Column;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::fit_and_predict::FitReport;
use crate::learn::learner::{Abilities, Learner, Model, TextInput};
use crate::learn::view::View;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::spec::registry::Registry;
use crate::test_support::problem::{Problem, create_context, max_score_difference};
use serde_json::{Value as Json, json};
use std::sync::Arc;

/// How closely two fits that should be the same must agree.
#[derive(Clone, Copy, PartialEq)]
enum Agreement {
    Exactly,
    /// In every score, where sums are rounded in another order or a solver takes another path.
    Within(f64),
    /// Both fits must beat chance, but they differ randomly.
    InQuality,
}
use Agreement::{Exactly, InQuality, Within};

struct Declaration {
    settings: Json,
    /// Whether it must beat chance.
    learns: bool,
    /// Two fits on the same data.
    rerun: Agreement,
    /// A weight against repeated rows; `None` if sample weights are not supported.
    weights: Option<Agreement>,
    /// A count against rows that the file repeats.
    counts: Agreement,
    sparse: Agreement,
}

fn list_declarations() -> Vec<Declaration> {
    let rounding = Within(1e-9);
    let solver = Within(0.02);
    let newton = Within(1e-3);
    let deterministic = |settings, weights, counts, sparse| Declaration {
        settings,
        learns: true,
        rerun: Exactly,
        weights,
        counts,
        sparse,
    };
    let nondeterministic =
        |settings| Declaration { rerun: InQuality, ..deterministic(settings, None, InQuality, InQuality) };
    let svm = json!({"type": "svm", "scale": "standard"});
    let nearest = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/programs/nearest.awk");
    let command = json!({"type": "command", "run": ["awk", "-f", nearest], "repeatable": true});
    let interpreter = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/programs/python/interpreter.sh");
    let python = json!({"type": "python", "estimator": "centroids.NearestCentroid", "interpreter": interpreter, "repeatable": true});
    let mut declarations = vec![
        Declaration { learns: false, ..deterministic(json!("majority"), Some(Exactly), Exactly, Exactly) },
        deterministic(json!("tree"), Some(rounding), Exactly, Exactly),
        deterministic(
            json!({"type": "tree", "criterion": "entropy", "max_depth": 3}),
            Some(rounding),
            Exactly,
            Exactly,
        ),
        deterministic(
            json!({"type": "tree", "criterion": "gain_ratio", "split": "multiway"}),
            Some(rounding),
            Exactly,
            Exactly,
        ),
        deterministic(json!({"type": "tree", "prune": "pessimistic"}), Some(InQuality), Exactly, Exactly),
        // The copies of a row stay together in inner folds, and a file's repeated rows do not.
        deterministic(json!({"type": "tree", "prune": "cost_complexity"}), Some(InQuality), InQuality, Exactly),
        deterministic(svm.clone(), Some(solver), solver, solver),
        deterministic(json!({"type": "svm", "kernel": "linear", "scale": "minmax"}), Some(solver), solver, solver),
        deterministic(
            json!({"type": "svm", "kernel": "poly", "coef0": 1, "scale": "standard"}),
            Some(solver),
            solver,
            solver,
        ),
        deterministic(
            json!({"type": "svm", "probability": true, "scale": "standard"}),
            Some(InQuality),
            InQuality,
            solver,
        ),
        deterministic(json!({"type": "linear_svm", "scale": "standard"}), Some(solver), solver, solver),
        deterministic(
            json!({"type": "linear_svm", "loss": "hinge", "scale": "standard"}),
            Some(solver),
            solver,
            solver,
        ),
        // `k` counts rows, whereas a weight scales a row's vote.
        deterministic(json!({"type": "knn", "scale": "standard"}), Some(InQuality), rounding, rounding),
        deterministic(
            json!({"type": "knn", "k": 9, "weights": "distance", "scale": "none"}),
            Some(InQuality),
            rounding,
            rounding,
        ),
        deterministic(
            json!({"type": "bagging", "members": 3, "base": {"type": "knn", "scale": "minmax"}}),
            Some(InQuality),
            rounding,
            rounding,
        ),
        deterministic(json!({"type": "logistic", "scale": "standard"}), Some(newton), newton, newton),
        deterministic(json!({"type": "logistic", "scale": "none", "c": 1e5}), Some(newton), newton, newton),
        deterministic(json!({"type": "logistic", "scale": "minmax", "penalty": "l1"}), Some(newton), newton, newton),
        deterministic(json!("naive_bayes"), Some(rounding), rounding, rounding),
        // A bootstrap draws from copies, whereas weights are passed to the members.
        deterministic(json!({"type": "bagging", "members": 7, "oob": true}), Some(InQuality), Exactly, Exactly),
        deterministic(json!({"type": "bagging", "members": 5, "base": svm}), Some(InQuality), solver, solver),
        deterministic(json!({"type": "bagging", "members": 3, "base": command}), None, Exactly, Exactly),
        deterministic(json!({"type": "forest", "members": 9}), Some(InQuality), Exactly, Exactly),
        deterministic(json!({"type": "extra_trees", "members": 9}), Some(rounding), Exactly, Exactly),
        deterministic(
            json!({"type": "extra_trees", "members": 9, "criterion": "gain_ratio", "min_leaf": 2, "sample_fraction": 0.8}),
            Some(InQuality),
            Exactly,
            Exactly,
        ),
        deterministic(json!({"type": "adaboost", "members": 9}), Some(rounding), rounding, rounding),
        deterministic(
            json!({"type": "adaboost", "members": 9, "probability": true}),
            Some(InQuality),
            InQuality,
            rounding,
        ),
        deterministic(json!({"type": "adaboost", "members": 3, "base": svm}), Some(InQuality), InQuality, solver),
        // Early stopping keeps the copies of a row together, and `min_leaf` and the bins count rows, not weights.
        deterministic(json!({"type": "gradient_boosting", "members": 30}), Some(InQuality), InQuality, Exactly),
        deterministic(
            json!({"type": "gradient_boosting", "preset": "lightgbm", "members": 20}),
            Some(InQuality),
            Exactly,
            Exactly,
        ),
        deterministic(
            json!({"type": "gradient_boosting", "preset": "lightgbm", "members": 10, "min_leaf": 1, "max_depth": 1, "l2": 1}),
            Some(Within(1e-5)),
            Exactly,
            Exactly,
        ),
        deterministic(json!({"type": "voting", "of": ["tree", "majority"]}), Some(rounding), Exactly, Exactly),
        deterministic(command, None, Exactly, Exactly),
        deterministic(python, Some(rounding), rounding, rounding),
    ];
    let pipeline = |step: Json| json!({"type": "tree", "preprocess": [step]});
    let select = |score: &str| json!({"type": "select_features", "k": 3, "score": score});
    declarations.extend([
        deterministic(pipeline(json!({"type": "impute", "indicator": true})), Some(rounding), rounding, Exactly),
        deterministic(pipeline(json!({"type": "impute", "strategy": "median"})), Some(rounding), Exactly, Exactly),
        deterministic(pipeline(json!({"type": "pca", "components": 3})), Some(rounding), rounding, rounding),
        deterministic(pipeline(json!("tfidf")), Some(rounding), Exactly, Exactly),
        deterministic(pipeline(json!("target_encode")), Some(rounding), Exactly, Exactly),
        // A sampler draws from copies, and passes weights on.
        deterministic(pipeline(json!("oversample")), Some(InQuality), Exactly, Exactly),
        deterministic(pipeline(json!("undersample")), Some(InQuality), Exactly, Exactly),
        deterministic(pipeline(json!({"type": "smote", "scale": "standard"})), Some(InQuality), InQuality, Exactly),
        deterministic(pipeline(select("anova")), Some(rounding), Exactly, Exactly),
        // The copies of a row are not its neighbors, whereas a file's repeated rows are.
        deterministic(pipeline(select("mutual_information")), Some(rounding), InQuality, Exactly),
        deterministic(
            json!({"type": "bagging", "members": 5, "base": pipeline(select("anova"))}),
            Some(InQuality),
            Exactly,
            Exactly,
        ),
    ]);
    // As in other inner folds, the copies of a row stay together, and a file's repeated rows do not.
    let postprocessed = |settings, weights| deterministic(settings, Some(weights), InQuality, rounding);
    let threshold = json!({"optimize": "accuracy"});
    declarations.extend([
        postprocessed(json!({"type": "naive_bayes", "calibrate": "sigmoid"}), InQuality),
        postprocessed(json!({"type": "tree", "calibrate": "isotonic"}), InQuality),
        postprocessed(json!({"type": "tree", "threshold": 0.4}), rounding),
        postprocessed(json!({"type": "tree", "threshold": threshold}), rounding),
        postprocessed(
            json!({"type": "adaboost", "members": 5, "calibrate": "sigmoid", "threshold": threshold}),
            InQuality,
        ),
        postprocessed(json!({"type": "bagging", "members": 3, "base": {"threshold": threshold}}), InQuality),
    ]);
    let depths = json!({"max_depth": [1, 2, 3, 4]});
    declarations.extend([
        postprocessed(json!({"type": "tree", "tune": depths, "tuning": {"method": "racing"}}), InQuality),
        postprocessed(json!({"type": "tree", "tune": "auto", "tuning": {"budget": 4, "ensemble": 2}}), InQuality),
        postprocessed(json!({"type": "stacking", "of": ["tree", "naive_bayes"], "folds": 3}), InQuality),
        deterministic(
            json!({"type": "stacking", "of": ["majority", svm], "folds": 3}),
            Some(InQuality),
            InQuality,
            solver,
        ),
        deterministic(
            json!({"type": "stacking", "of": ["tree", svm], "final": "logistic", "folds": 3}),
            Some(InQuality),
            InQuality,
            solver,
        ),
    ]);
    if cfg!(feature = "linfa") {
        declarations.extend([
            deterministic(
                json!({"type": "voting", "of": ["tree", svm, "linfa_bayes"], "vote": "hard"}),
                None,
                Exactly,
                Exactly,
            ),
            nondeterministic(json!("linfa_tree")),
            nondeterministic(json!({"type": "linfa_bagging", "members": 15})),
            nondeterministic(json!({"type": "linfa_adaboost", "members": 15})),
            deterministic(json!({"type": "linfa_svm", "scale": "standard"}), None, solver, Exactly),
            deterministic(json!({"type": "linfa_logistic", "scale": "standard"}), None, Within(1e-3), Exactly),
            deterministic(json!("linfa_bayes"), None, rounding, Exactly),
            deterministic(json!({"type": "linfa_ftrl", "scale": "standard"}), None, rounding, Exactly),
        ]);
    }
    declarations
}

impl Declaration {
    fn read_learner(&self) -> Arc<dyn Learner> {
        Registry::default().read_learner(&self.settings).unwrap().learner
    }

    fn predict(&self, problem: &Problem) -> Predictions {
        self.predict_from(&problem.to_training_view(), &problem.test)
    }

    /// Every fit passes through here, so every check also checks what the scores claim to be.
    fn predict_from(&self, train: &View, rows: &[u32]) -> Predictions {
        let learner = self.read_learner();
        let predictions = FitReport::fit_and_predict(&*learner, train, rows, &create_context()).outcome.unwrap();
        assert_eq!(predictions.kind, learner.abilities().scores);
        for probabilities in predictions.scores.chunks(predictions.class_count) {
            let is_distribution =
                (probabilities.iter().sum::<f64>() - 1.0).abs() < 1e-9 && probabilities.iter().all(|&s| s >= 0.0);
            assert!(predictions.kind == ScoreKind::Margin || is_distribution, "{probabilities:?}");
        }
        predictions
    }

    fn assert_learns(&self, problem: &Problem, predictions: &Predictions) {
        let accuracy = problem.compute_accuracy(predictions);
        assert!(!self.learns || accuracy >= 0.7, "accuracy {accuracy}");
    }

    fn assert_agree(&self, agreement: Agreement, problem: &Problem, first: &Predictions, second: &Predictions) {
        match agreement {
            Exactly => assert_eq!(first, second),
            Within(tolerance) => {
                let difference = max_score_difference(first, second);
                assert!(difference <= tolerance, "scores differ by {difference}");
            }
            InQuality => {
                self.assert_learns(problem, first);
                self.assert_learns(problem, second);
            }
        }
    }

    /// `changed` differs from `problem` in something that must not matter.
    fn assert_ignores(&self, problem: &Problem, changed: &Problem) {
        self.assert_agree(self.rerun, problem, &self.predict(problem), &self.predict(changed));
    }
}

/// Runs `check` for every learner on two classes and, without a threshold, on three, and names all that fail.
fn check_all_learners(check: impl Fn(&Declaration, Problem)) {
    let mut failed = Vec::new();
    for declaration in list_declarations() {
        let is_binary = declaration.settings.to_string().contains("\"threshold\":");
        for class_count in 2..=if is_binary { 2 } else { 3 } {
            let run = std::panic::AssertUnwindSafe(|| check(&declaration, Problem::generate_blobs(120, class_count)));
            if std::panic::catch_unwind(run).is_err() {
                eprintln!("  ^ {} on {class_count} classes", declaration.settings);
                failed.push(format!("{} on {class_count} classes", declaration.settings));
            }
        }
    }
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}

fn with_counts(problem: Problem) -> Problem {
    let train = Sample::from_counts(problem.train.iter().map(|(row, _)| (row, 1 + row % 7 % 3)));
    Problem { train, ..problem }
}

#[test]
fn every_registered_type_is_declared_in_accordance_with_its_abilities() {
    let registry = Registry::default();
    let mut declared = Vec::new();
    for declaration in list_declarations() {
        let configured = registry.read_learner(&declaration.settings).unwrap();
        let abilities = configured.learner.abilities();
        assert_eq!(abilities.repeatable, declaration.rerun == Exactly, "{}", declaration.settings);
        assert_eq!(abilities.weights, declaration.weights.is_some(), "{}", declaration.settings);
        assert_eq!(registry.read_learner(&configured.settings).unwrap().settings, configured.settings);
        declared.push(configured.settings["type"].clone());
        declared.extend(
            configured.settings["preprocess"].as_array().into_iter().flatten().map(|step| step["type"].clone()),
        );
    }
    for name in registry.describe_types().into_iter().chain(registry.describe_step_types()).map(|info| info.name) {
        assert!(declared.contains(&json!(name)), "`{name}` has no declaration");
    }
}

#[test]
fn a_weight_equals_repeated_rows() {
    check_all_learners(|learner, problem| {
        let Some(agreement) = learner.weights else { return };
        let view = problem.to_training_view();
        let repeated = with_counts(problem.clone()).train;
        let weights: Vec<f64> = repeated.counts.iter().map(|&count| f64::from(count)).collect();
        let weighted = learner.predict_from(&view.with_weights(weights), &problem.test);
        learner.assert_agree(
            agreement,
            &problem,
            &weighted,
            &learner.predict_from(&view.select_subsample(repeated), &problem.test),
        );
    });
}

/// Unlike the test above, this fails for a randomised learner that ignores the weights.
#[test]
fn without_informative_features_the_class_with_the_most_weight_is_predicted() {
    check_all_learners(|learner, mut problem| {
        if learner.weights.is_none() {
            return;
        }
        for column in problem.columns_mut() {
            column.fill(1.0);
        }
        let view = problem.to_training_view();
        for class in 0..problem.data.classes.len() {
            let get_weight = |index| if view.label_at(index) == class { 2.0 } else { 0.1 };
            let weights: Vec<f64> = (0..view.row_indices().len()).map(get_weight).collect();
            let labels = learner.predict_from(&view.with_weights(weights), &problem.test).labels;
            assert!(labels.iter().all(|&label| label as usize == class), "{labels:?} for class {class}");
        }
    });
}

#[test]
fn a_count_equals_rows_that_the_file_repeats() {
    check_all_learners(|learner, problem| {
        let mut counted = with_counts(problem);
        let rows = [counted.train.copies(), counted.test.clone()].concat();
        let labels = rows.iter().map(|&row| counted.data.labels[row as usize]).collect();
        let select_rows = |values: &ColumnValues| rows.iter().map(|&row| values[row as usize]).collect();
        let data = Dataset::from_numeric_columns(counted.columns_mut().iter().map(select_rows).collect(), labels);
        let size = counted.train.total_count() as u32;
        let expanded =
            Problem { data, train: Sample::from_rows((0..size).collect()), test: (size..rows.len() as u32).collect() };
        learner.assert_agree(learner.counts, &counted, &learner.predict(&counted), &learner.predict(&expanded));
    });
}

#[test]
fn one_class_or_one_row_predicts_that_class() {
    check_all_learners(|learner, problem| {
        for problem in
            [problem.with_classes(|class| class == 1), Problem { train: Sample::from_rows(vec![1]), ..problem }]
        {
            assert!(learner.predict(&problem).labels.iter().all(|&label| label == 1));
        }
    });
}

#[test]
fn a_class_without_training_rows_is_never_predicted() {
    check_all_learners(|learner, problem| {
        assert!(!learner.predict(&problem.with_classes(|class| class != 0)).labels.contains(&0));
    });
}

#[test]
fn constant_and_all_missing_columns_do_not_prevent_learning() {
    check_all_learners(|learner, problem| {
        let problem = problem.with_column("constant", None, |_| 5.0).with_column("empty", None, |_| f64::NAN);
        let problem = problem.with_column("one level", Some(1), |_| 0.0);
        learner.assert_learns(&problem, &learner.predict(&problem));
    });
}

#[test]
fn with_only_constant_or_missing_columns_all_rows_get_one_label() {
    check_all_learners(|learner, mut problem| {
        for value in [5.0, f64::NAN] {
            for column in problem.columns_mut() {
                column.fill(value);
            }
            let labels = learner.predict(&problem).labels;
            assert!(labels.iter().all(|&label| label == labels[0]));
        }
    });
}

#[test]
fn missing_values_and_unseen_categories_are_predicted() {
    check_all_learners(|learner, mut problem| {
        for value in problem.columns_mut()[3].iter_mut().step_by(7) {
            *value = f64::NAN;
        }
        let labels = problem.data.labels.clone();
        let test = problem.test.clone();
        let problem = problem.with_column("kind", Some(4), |row| match row {
            _ if row == test[0] as usize => 3.0,
            _ if row == test[1] as usize => f64::NAN,
            _ => f64::from(labels[row]),
        });
        learner.assert_learns(&problem, &learner.predict(&problem));
    });
}

#[test]
fn an_id_column_is_excluded_and_reported() {
    check_all_learners(|learner, problem| {
        let with_ids = problem.clone().with_column("id", Some(120), |row| row as f64);
        learner.assert_ignores(&problem, &with_ids);
        let diagnostics = with_ids.fit_and_predict(&learner.settings, &create_context()).diagnostics;
        assert!(
            !learner.learns || diagnostics.contains(&FitDiagnostic::IdColumnExcluded("id".into())),
            "{diagnostics:?}"
        );
    });
}

#[test]
fn renamed_labels_and_columns_change_nothing() {
    check_all_learners(|learner, problem| {
        let columns = ["z", "class", "b", "a"].map(|name| Column { name: name.into(), levels: None });
        let mut renamed = problem.clone().with_schema(columns.to_vec());
        for (class, name) in renamed.data.classes.iter_mut().zip(["zebra", "1.5", "apple"]) {
            *class = name.into();
        }
        learner.assert_ignores(&problem, &renamed);
    });
}

#[test]
fn rows_outside_the_training_set_leak_nothing() {
    check_all_learners(|learner, mut problem| {
        let others = problem.test.split_off(16);
        let mut changed = problem.clone();
        for &row in problem.test.iter().chain(&others) {
            changed.data.labels[row as usize] = 0;
        }
        for &row in &others {
            for column in changed.columns_mut() {
                column[row as usize] = 0.1 * f64::from(row) - 9.0;
            }
        }
        learner.assert_ignores(&problem, &changed);
    });
}

#[test]
fn a_prediction_does_not_depend_on_the_other_requested_rows() {
    check_all_learners(|learner, problem| {
        let view = problem.to_training_view();
        let model = learner.read_learner().fit(&view, &create_context()).unwrap();
        let predict = |rows| model.predict(view.unlabeled_data(), rows, &create_context()).unwrap();
        let all = predict(&problem.test);
        let last = predict(&problem.test[23..]);
        assert!(all.labels.ends_with(&last.labels) && all.scores.ends_with(&last.scores));
    });
}

#[test]
fn a_model_predicts_another_dataset_with_the_training_schema() {
    check_all_learners(|learner, problem| {
        let mut training = problem.with_column("kind", Some(3), |row| (row / 2 % 3) as f64);
        for value in training.columns_mut()[3].iter_mut().step_by(7) {
            *value = f64::NAN;
        }
        // The test rows in reverse order, so that their indices are those of unrelated training rows.
        let source_rows: Vec<usize> = training.test.iter().rev().map(|&row| row as usize).collect();
        let select_rows = |column: &ColumnValues| source_rows.iter().map(|&row| column[row]).collect();
        let features = Features::Dense(training.columns_mut().iter().map(select_rows).collect());
        let columns = training.data.columns().to_vec();
        let data = Dataset::from_parts(columns, features, training.data.classes.clone(), vec![0; source_rows.len()]);
        let other = Problem { data, train: Sample::default(), test: (0..source_rows.len() as u32).collect() };
        for [training, other] in [[training.to_sparse(), other.to_sparse()], [training, other]] {
            let view = training.to_training_view();
            let model = learner.read_learner().fit(&view, &create_context()).unwrap();
            let expected = model.predict(view.unlabeled_data(), &training.test, &create_context()).unwrap();
            let actual = model.predict(&other.data.without_labels(), &other.test, &create_context()).unwrap();
            assert!(actual.labels.iter().rev().eq(&expected.labels));
            assert!(actual.scores.chunks(actual.class_count).rev().eq(expected.scores.chunks(expected.class_count)));
        }
    });
}

/// Wraps a learner, and panics if its model is asked to predict a data set with labels.
struct LabelGuard<T>(T);

impl Learner for LabelGuard<Arc<dyn Learner>> {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        Ok(Box::new(LabelGuard(self.0.fit(train, context)?)))
    }

    fn abilities(&self) -> Abilities {
        self.0.abilities()
    }

    fn sub_learners(&self) -> Vec<&dyn Learner> {
        vec![&*self.0]
    }
}

impl Model for LabelGuard<Box<dyn Model>> {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        assert!(data.labels.is_empty(), "`predict` can read the true labels");
        self.0.predict(data, rows, context)
    }
}

#[test]
fn predict_receives_no_labels() {
    check_all_learners(|learner, problem| {
        let guarded = LabelGuard(learner.read_learner());
        let report =
            FitReport::fit_and_predict(&guarded, &problem.to_training_view(), &problem.test, &create_context());
        learner.assert_learns(&problem, &report.outcome.unwrap());
    });
}

#[test]
fn members_and_candidates_receive_no_labels() {
    let registry = Registry::default().with("guarded", "", |keys, reader| {
        Box::new(LabelGuard(reader.read_base(keys, json!({"type": "tree", "max_depth": 1}), "").learner))
    });
    let problem = Problem::generate_blobs(120, 3);
    for settings in [
        json!({"type": "bagging", "base": "guarded", "members": 3, "oob": true}),
        json!({"type": "adaboost", "base": "guarded", "members": 3, "probability": true}),
        json!({"type": "voting", "of": ["guarded", "tree"], "vote": "hard"}),
        json!({"type": "stacking", "of": ["guarded", "tree"], "final": "guarded"}),
        json!({"type": "guarded", "tune": {"base.max_depth": [1, 2]}}),
    ] {
        let learner = registry.read_learner(&settings).unwrap().learner;
        let report =
            FitReport::fit_and_predict(&*learner, &problem.to_training_view(), &problem.test, &create_context());
        assert_eq!(report.outcome.err(), None, "{settings}");
    }
}

#[test]
fn dense_and_sparse_data_agree() {
    check_all_learners(|learner, problem| {
        learner.assert_agree(
            learner.sparse,
            &problem,
            &learner.predict(&problem),
            &learner.predict(&problem.to_sparse()),
        );
    });
}

#[test]
fn threads_and_the_memory_grant_change_no_byte() {
    let pools = [1, 2, 7].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap());
    check_all_learners(|learner, problem| {
        let first = learner.predict(&problem);
        learner.assert_learns(&problem, &first);
        for (pool, memory) in pools.iter().zip([64 << 20, 1 << 30, 1 << 40]) {
            let report =
                pool.install(|| problem.fit_and_predict(&learner.settings, &create_context().with_memory(memory)));
            learner.assert_agree(learner.rerun, &problem, &first, &report.outcome.unwrap());
        }
    });
}

/// [`check_all_learners`] on a text column, without the program that reads only numbers.
fn check_all_learners_on_text(check: impl Fn(&Declaration, Problem)) {
    check_all_learners(|learner, problem| {
        let configured = learner.read_learner();
        if configured.text_input() != TextInput::Raw || !configured.scheduling_hints().fits_when_predicting {
            check(learner, problem.to_text());
        }
    });
}

#[test]
fn text_is_learned_and_that_of_other_rows_leaks_nothing() {
    check_all_learners_on_text(|learner, mut problem| {
        let others = problem.test.split_off(16);
        learner.assert_learns(&problem, &learner.predict(&problem));
        let change_text = |row, text: &str| if others.contains(&row) { format!("new{row} word1") } else { text.into() };
        learner.assert_ignores(&problem, &problem.clone().with_texts(change_text));
    });
}

#[test]
fn texts_without_a_word_and_a_single_text_are_fitted() {
    check_all_learners_on_text(|learner, problem| {
        let single_row = Problem { train: Sample::from_rows(vec![1]), ..problem.clone() };
        assert!(learner.predict(&single_row).labels.iter().all(|&label| label == 1));
        let labels = learner.predict(&problem.with_texts(|row, _| "?".repeat(row as usize % 3))).labels;
        assert!(labels.iter().all(|&label| label == labels[0]));
    });
}

#[test]
fn a_model_predicts_new_texts() {
    check_all_learners_on_text(|learner, problem| {
        let texts = problem.test.iter().map(|&row| problem.data.text_columns()[0].get_text(row as usize));
        let new_data = problem.data.encode_unlabeled(vec![FeatureColumn::from_texts("message", texts)]).unwrap();
        let view = problem.to_training_view();
        let model = learner.read_learner().fit(&view, &create_context()).unwrap();
        let expected = model.predict(view.unlabeled_data(), &problem.test, &create_context()).unwrap();
        assert_eq!(model.predict(&new_data, &new_data.list_rows(), &create_context()).unwrap(), expected);
    });
}

#[test]
fn a_weight_or_a_count_equals_repeated_texts() {
    let problem = with_counts(Problem::generate_blobs(120, 2).to_text());
    let rows = [problem.train.copies(), problem.test.clone()].concat();
    let texts = rows.iter().map(|&row| problem.data.text_columns()[0].get_text(row as usize));
    let labels = rows.iter().map(|&row| problem.data.labels[row as usize]);
    let data = Dataset::new(vec![FeatureColumn::from_texts("message", texts)], labels).unwrap();
    let size = problem.train.total_count() as u32;
    let expanded =
        Problem { data, train: Sample::from_rows((0..size).collect()), test: (size..rows.len() as u32).collect() };
    let distinct = Problem { train: Sample::from_rows(problem.train.rows.clone()), ..problem.clone() };
    let weights: Vec<f64> = problem.train.counts.iter().map(|&count| f64::from(count)).collect();
    let learner = list_declarations().into_iter().find(|learner| learner.settings == "naive_bayes").unwrap();
    let weighted = learner.predict_from(&distinct.to_training_view().with_weights(weights), &problem.test);
    for actual in [weighted, learner.predict(&problem)] {
        learner.assert_agree(learner.counts, &problem, &learner.predict(&expanded), &actual);
    }
}
