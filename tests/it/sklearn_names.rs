//! An unknown key or name that is scikit-learn's gets foldwise's name as its suggestion.

use crate::common::{Output, Scratch};

/// Validates a spec with the top-level keys in `yaml`, which must be rejected.
#[track_caller]
fn check_invalid_spec(yaml: &str) -> Output {
    let mut spec = format!("{yaml}\n");
    for (key, default) in [("datasets:", "[iris]"), ("learners:", "{a: tree}")] {
        if !yaml.starts_with(key) {
            spec += &format!("{key} {default}\n");
        }
    }
    Scratch::with_spec(&spec).foldwise(&["check", "study.yaml"]).expect(2).expect_stderr(&["line 1"])
}

#[track_caller]
fn assert_suggestion(yaml: &str, expected: &str) {
    check_invalid_spec(yaml).expect_stderr(&[&format!("did you mean `{expected}`?")]);
}

#[test]
fn a_parameter_of_an_estimator_gets_its_key() {
    for (learner, expected) in [
        ("{type: forest, n_estimators: 10}", "members"),
        ("{type: forest, oob_score: true}", "oob"),
        ("{type: tree, min_samples_leaf: 2}", "min_leaf"),
        ("{type: tree, min_impurity_decrease: 0.1}", "min_gain"),
        ("{type: tree, criterion: log_loss}", "entropy"),
        ("{type: tree, param_grid: {max_depth: [1, 2]}}", "tune"),
        ("{type: svm, C: 2}", "c"),
        ("{type: svm, scale: StandardScaler}", "standard"),
        ("{type: logistic, C: 2}", "c"),
        ("{type: logistic, l1_ratio: 1}", "penalty"),
        ("{type: naive_bayes, distribution: BernoulliNB}", "bernoulli"),
        ("{type: adaboost, estimator: tree}", "base"),
        ("{type: bagging, base: {min_samples_split: 3}}", "min_split"),
        ("{type: voting, estimators: [tree, svm]}", "of"),
        ("{type: forest, grid: {n_estimators: [5, 10]}}", "members"),
        ("{type: bagging, tune: {estimator__min_samples_leaf: [1, 2]}}", "base.min_leaf"),
        ("{type: knn, n_neighbors: 3}", "k"),
        ("{type: svm, tune: {svc__C: [1, 2]}}", "c"),
    ] {
        assert_suggestion(&format!("learners: {{a: {learner}}}"), expected);
    }
}

#[test]
fn an_estimator_gets_its_learner_type() {
    for (name, expected) in [
        ("random_forest", "forest"),
        ("RandomForestClassifier", "forest"),
        ("sklearn.tree.DecisionTreeClassifier", "tree"),
        ("ExtraTreesClassifier", "extra_trees"),
        ("KNeighborsClassifier", "knn"),
        ("SVC", "svm"),
        ("LinearSVC", "linear_svm"),
        ("LogisticRegression", "logistic"),
        ("GaussianNB", "naive_bayes"),
        ("MultinomialNB", "naive_bayes"),
        ("AdaBoostClassifier", "adaboost"),
        ("VotingClassifier", "voting"),
        ("DummyClassifier", "majority"),
    ] {
        assert_suggestion(&format!("learners: {{a: {name}}}"), expected);
    }
}

#[test]
fn scorers_splitters_and_search_parameters_get_their_names() {
    for (yaml, expected) in [
        ("metrics: [roc_auc]", "auc"),
        ("metrics: [roc_auc_ovo]", "auc_ovo"),
        ("metrics: [neg_log_loss]", "log_loss"),
        ("metrics: [matthews_corrcoef]", "mcc"),
        ("metrics: [f1_score]", "f1"),
        ("scoring: f1", "metrics"),
        ("tuning: {scoring: f1}", "metric"),
        ("tuning: {metric: neg_brier_score}", "brier"),
        ("tuning: {n_iter: 5}", "budget"),
        ("cv: 5", "resampling"),
        ("tuning: {cv: 5}", "folds"),
        ("random_state: 1", "seed"),
        ("resampling: StratifiedKFold", "cv"),
        ("resampling: {method: train_test_split}", "holdout"),
        ("resampling: LeaveOneOut", "loo"),
        ("resampling: {n_splits: 5}", "folds"),
        ("resampling: {method: holdout, n_splits: 5}", "repeats"),
        ("resampling: {method: holdout, test_size: 0.2}", "test_fraction"),
        ("datasets: [{builtin: iris, pos_label: setosa}]", "positive"),
        ("datasets: [{builtin: breast_cancer}]", "wdbc"),
        ("datasets: [load_breast_cancer]", "wdbc"),
    ] {
        assert_suggestion(yaml, expected);
    }
}

#[test]
fn a_key_is_suggested_only_where_it_is_valid() {
    assert!(!check_invalid_spec("learners: {a: {type: svm, n_estimators: 10}}").stderr.contains("members"));
    check_invalid_spec("learners: {a: {type: tree, random_state: 1}}").expect_stderr(&["`seed` at the top level"]);
}
