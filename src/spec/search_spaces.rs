//! The search spaces of `tune: auto`. docs/tuning.md lists them.

use serde_json::{Value as Json, json};

/// The value of `tune` that `auto` stands for, given the learner's resolved settings.
pub(super) type CreateSearchSpace = fn(&Json) -> Json;

/// The search space of each learner type that has one.
pub(super) const SEARCH_SPACES: &[(&str, CreateSearchSpace)] = &[
    ("tree", create_tree_space),
    ("svm", create_svm_space),
    ("linear_svm", |_| json!({"c": create_log_range(0.001, 10)})),
    ("knn", |_| json!({"k": create_log_range(1, 100), "weights": ["uniform", "distance"]})),
    ("logistic", |_| json!({"c": create_log_range(0.001, 1000)})),
    ("naive_bayes", |_| json!({"alpha": {"from": 0.001, "to": 10, "steps": 9}})),
    ("bagging", create_bagging_space),
    ("forest", create_forest_space),
    ("extra_trees", create_extra_trees_space),
    ("adaboost", create_adaboost_space),
    ("gradient_boosting", create_boosting_space),
];

fn create_log_range(from: impl Into<Json>, to: impl Into<Json>) -> Json {
    json!({"from": from.into(), "to": to.into()})
}

fn create_linear_range(from: f64, to: f64) -> Json {
    json!({"from": from, "to": to, "scale": "linear"})
}

fn create_tree_space(_: &Json) -> Json {
    json!({
        "criterion": ["gini", "entropy"],
        "max_depth": [2, 3, 4, 6, 8, 12, null],
        "min_leaf": create_log_range(1, 100),
    })
}

fn create_svm_space(settings: &Json) -> Json {
    match settings["kernel"].as_str() {
        Some("linear") => json!({"c": create_log_range(0.001, 10)}),
        Some("poly") => json!({"c": create_log_range(0.01, 100), "degree": [2, 3, 4], "coef0": [0, 1]}),
        _ => json!({"c": create_log_range(0.1, 300), "gamma": create_log_range(0.001, 1)}),
    }
}

/// Whether the `base` of an ensemble is a tree without a search of its own.
fn has_plain_tree_base(settings: &Json) -> bool {
    settings["base"]["type"] == "tree" && settings["base"]["tune"].is_null()
}

fn create_bagging_space(settings: &Json) -> Json {
    let mut space = json!({"sample_fraction": create_linear_range(0.3, 1.0)});
    if has_plain_tree_base(settings) {
        space["base.criterion"] = json!(["gini", "entropy"]);
        space["base.min_leaf"] = create_log_range(1, 20);
    }
    space
}

fn create_forest_space(_: &Json) -> Json {
    json!({
        "criterion": ["gini", "entropy"],
        "max_features": create_log_range(0.05, 0.8),
        "min_leaf": create_log_range(1, 10),
        "sample_fraction": create_linear_range(0.5, 1.0),
    })
}

fn create_extra_trees_space(_: &Json) -> Json {
    json!({
        "criterion": ["gini", "entropy"],
        "max_features": create_linear_range(0.1, 1.0),
        "min_leaf": create_log_range(1, 10),
    })
}

fn create_adaboost_space(settings: &Json) -> Json {
    let mut space = json!({"members": [50, 100, 200], "learning_rate": create_log_range(0.05, 1)});
    if has_plain_tree_base(settings) {
        space["base.max_depth"] = json!([1, 2, 3, 4, 6]);
    }
    space
}

fn create_boosting_space(settings: &Json) -> Json {
    let mut space = json!({
        "learning_rate": create_log_range(0.04, 0.2),
        "max_leaves": create_log_range(4, 64),
        "min_leaf": [1, 3, 10, 30],
        "l2": create_log_range(0.1, 10),
        "max_features": create_linear_range(0.1, 1.0),
        "sample_fraction": create_linear_range(0.4, 1.0),
        "splitter": ["random", "best"],
    });
    if settings["early_stopping"] == false {
        space["members"] = create_log_range(30, 500);
    }
    space
}
