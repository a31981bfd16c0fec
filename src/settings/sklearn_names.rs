//! Suggests foldwise's name for one of scikit-learn's. These names are never accepted as aliases.

use crate::error::Error;

/// scikit-learn's names, and foldwise's equivalents in order of preference. Only an equivalent that is valid at the
/// location of the error is suggested. Names are compared after [`normalize_name`].
const EQUIVALENTS: &[(&str, &[&str])] = &[
    // Parameters of estimators.
    ("n_estimators num_iterations num_boost_round iterations", &["members"]),
    ("min_samples_leaf min_child_samples min_data_in_leaf", &["min_leaf"]),
    ("max_leaf_nodes num_leaves", &["max_leaves"]),
    ("l2_regularization reg_lambda lambda_l2 l2_leaf_reg", &["l2"]),
    ("colsample_bynode feature_fraction_bynode", &["max_features"]),
    ("eta", &["learning_rate"]),
    ("min_samples_split", &["min_split"]),
    ("min_impurity_decrease", &["min_gain"]),
    ("max_samples subsample bagging_fraction", &["sample_fraction"]),
    ("oob_score", &["oob"]),
    ("estimator base_estimator", &["base"]),
    ("estimators", &["of", "learners"]),
    ("voting", &["vote"]),
    ("final_estimator", &["final"]),
    ("tol", &["tolerance"]),
    ("max_iter", &["max_iterations", "members"]),
    ("l1_ratio", &["penalty"]),
    ("n_neighbors", &["k"]),
    ("n_jobs", &["threads"]),
    ("random_state", &["seed"]),
    // Parameters of searches, splitters, metrics and data set loaders.
    ("param_grid param_distributions", &["tune"]),
    ("n_iter", &["budget"]),
    ("scoring", &["metrics", "metric"]),
    ("refit", &["metric"]),
    ("cv", &["resampling", "folds"]),
    ("n_splits", &["folds", "repeats", "samples"]),
    ("n_repeats", &["repeats"]),
    ("test_size", &["test_fraction"]),
    ("return_train_score", &["training_scores"]),
    ("permutation_importance", &["importance"]),
    ("train_sizes", &["learning_curve"]),
    ("groups", &["group"]),
    ("pos_label", &["positive"]),
    ("n_samples", &["rows", "samples"]),
    ("target_column", &["target"]),
    ("categorical_features", &["categorical"]),
    ("missing_values", &["missing"]),
    ("data_id", &["openml"]),
    // Estimators. `BaggingClassifier`, `AdaBoostClassifier` and `VotingClassifier` normalize to foldwise's names.
    ("DecisionTreeClassifier", &["tree"]),
    ("RandomForestClassifier", &["forest"]),
    ("HistGradientBoostingClassifier LGBMClassifier XGBClassifier CatBoostClassifier", &["gradient_boosting"]),
    ("lightgbm xgboost gbm gbdt", &["gradient_boosting"]),
    ("SVC", &["svm"]),
    ("LinearSVC", &["linear_svm"]),
    ("DummyClassifier most_frequent", &["majority"]),
    ("LogisticRegression LogisticRegressionCV", &["logistic", "linfa_logistic"]),
    ("GaussianNB naive_bayes", &["naive_bayes", "linfa_bayes", "gaussian"]),
    ("CategoricalNB", &["naive_bayes", "auto"]),
    ("MultinomialNB", &["naive_bayes", "multinomial"]),
    ("BernoulliNB", &["naive_bayes", "bernoulli"]),
    ("KNeighborsClassifier k_neighbors", &["knn", "k"]),
    ("CalibratedClassifierCV platt", &["calibrate", "sigmoid"]),
    ("TunedThresholdClassifierCV FixedThresholdClassifier", &["threshold"]),
    // Transformers and samplers, and their parameters.
    ("TfidfVectorizer CountVectorizer TfidfTransformer", &["tfidf"]),
    ("ngram_range", &["ngrams"]),
    ("sublinear_tf", &["sublinear"]),
    ("use_idf", &["idf"]),
    ("norm", &["normalize"]),
    ("SimpleImputer", &["impute"]),
    ("SelectKBest", &["select_features"]),
    ("TargetEncoder", &["target_encode"]),
    ("RandomOverSampler", &["oversample"]),
    ("RandomUnderSampler", &["undersample"]),
    ("add_indicator", &["indicator"]),
    ("score_func", &["score"]),
    ("f_classif", &["anova"]),
    ("mutual_info_classif", &["mutual_information"]),
    ("n_components", &["components"]),
    ("sampling_strategy", &["ratio"]),
    ("steps pipeline", &["preprocess"]),
    // Scalers, and values of parameters.
    ("StandardScaler", &["standard"]),
    ("MinMaxScaler", &["minmax"]),
    ("passthrough", &["none"]),
    ("log_loss", &["entropy"]),
    ("lasso", &["l1"]),
    ("ridge", &["l2"]),
    // Scorers and metric functions.
    ("roc_auc roc_auc_ovr", &["auc"]),
    ("roc_auc_ovo", &["auc_ovo"]),
    ("neg_log_loss", &["log_loss"]),
    ("neg_brier_score brier_score_loss", &["brier"]),
    ("matthews_corrcoef", &["mcc"]),
    ("cohen_kappa_score", &["kappa"]),
    ("zero_one_loss", &["error"]),
    ("precision_macro", &["precision"]),
    ("recall_macro", &["balanced_accuracy"]),
    ("precision_micro recall_micro recall_weighted", &["accuracy"]),
    // Splitters.
    ("KFold StratifiedKFold RepeatedKFold RepeatedStratifiedKFold GroupKFold StratifiedGroupKFold", &["cv"]),
    ("ShuffleSplit StratifiedShuffleSplit GroupShuffleSplit train_test_split", &["holdout"]),
    ("LeaveOneOut LeaveOneGroupOut", &["loo"]),
    ("PredefinedSplit", &["given"]),
    // Data sets.
    ("load_iris", &["iris"]),
    ("load_wine", &["wine"]),
    ("load_breast_cancer breast_cancer", &["wdbc"]),
];

/// The help for parameters that foldwise sets once for the whole run, where no equivalent key is valid.
const GLOBAL_PARAMETERS: [(&str, &str); 2] = [
    ("random_state", "remove it; `seed` at the top level of the spec seeds every split and learner"),
    ("n_jobs", "remove it; fits run in parallel, and --threads sets the thread count"),
];

/// Only this many final components of a nested name are translated.
const MAX_NESTED_COMPONENTS: usize = 4;

/// `name` in lower case, without a `sklearn.` module path, punctuation, and the suffix `Classifier` or `_score`.
fn normalize_name(name: &str) -> String {
    let name = name.rsplit_once('.').filter(|_| name.starts_with("sklearn.")).map_or(name, |(_, last)| last);
    let name = name.to_lowercase().replace(['_', '-', ' ', '(', ')'], "");
    name.trim_end_matches("classifier").trim_end_matches("score").to_owned()
}

/// The foldwise names that scikit-learn's `name` can stand for.
fn list_equivalents(name: &str) -> &'static [&'static str] {
    let name = normalize_name(name);
    let entry = EQUIVALENTS.iter().find(|(names, _)| names.split(' ').any(|other| normalize_name(other) == name));
    entry.map_or(&[], |(_, equivalents)| equivalents)
}

/// The dotted paths that a nested parameter name such as `estimator__max_depth` can stand for: first with all its
/// components, then without the leading ones, which may name the steps of a `Pipeline`.
pub(crate) fn translate_nested_name(name: &str) -> Vec<String> {
    let translate_component = |component: &str| {
        list_equivalents(component).first().map_or_else(|| component.to_lowercase(), |&name| name.to_owned())
    };
    let mut components: Vec<String> = name.rsplit("__").take(MAX_NESTED_COMPONENTS).map(translate_component).collect();
    components.reverse();
    (0..components.len()).map(|start| components[start..].join(".")).collect()
}

/// Adds help to an `error` about `unknown_name`: its equivalent among `valid_names` if it is one of scikit-learn's
/// names, and otherwise the result of [`Error::with_suggestion`].
pub(crate) fn suggest_name<'a>(
    error: Error,
    unknown_name: &str,
    valid_names: impl IntoIterator<Item = &'a str>,
) -> Error {
    let valid_names: Vec<&str> = valid_names.into_iter().collect();
    let normalized = normalize_name(unknown_name);
    let same_name = valid_names.iter().find(|name| !normalized.is_empty() && normalize_name(name) == normalized);
    let equivalent = list_equivalents(unknown_name).iter().find(|name| valid_names.contains(name));
    if let Some(name) = same_name.or(equivalent) {
        return error.with_replacement(name);
    }
    match GLOBAL_PARAMETERS.iter().find(|(name, _)| *name == unknown_name) {
        Some((_, help)) => error.with_help(*help),
        None => error.with_suggestion(unknown_name, valid_names),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_entry_shadows_another() {
        for (names, equivalents) in EQUIVALENTS {
            for name in names.split(' ') {
                assert_eq!(list_equivalents(name), *equivalents, "{name}");
            }
        }
    }
}
