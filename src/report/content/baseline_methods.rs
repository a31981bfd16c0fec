//! The sentences of the methods paragraph that define the baseline learners, whose names alone are ambiguous.

use super::tuning::describe_stacking;
use serde_json::Value as Json;

/// What follows a learner's name in the sentence about `settings`, which are its own or those of a learner that it
/// wraps. `is_tuned` tells whether a search selects the value of a key.
pub(super) fn describe_baseline(
    settings: &Json,
    has_timeline: bool,
    is_tuned: impl Fn(&str) -> bool,
) -> Option<String> {
    let get_fixed_value = |key: &str| settings[key].as_str().filter(|_| !is_tuned(key));
    match settings["type"].as_str()? {
        "logistic" => {
            let penalty = get_fixed_value("penalty").map_or("L1 or L2".to_owned(), str::to_uppercase);
            Some(format!(
                "logistic regression (multinomial for more than two classes) with an {penalty} penalty and an \
                 unpenalised intercept"
            ))
        }
        "naive_bayes" => {
            let numeric = match get_fixed_value("distribution") {
                Some("auto") => "Gaussian distributions (one multinomial for sparse non-negative counts)",
                Some("gaussian") => "Gaussian distributions",
                Some("multinomial") => "one multinomial distribution",
                Some("bernoulli") => "Bernoulli distributions",
                _ => "a tuned choice of distribution",
            };
            Some(format!(
                "naive Bayes with {numeric} for numeric columns, categorical distributions for the others, additive \
                 smoothing of counts, and missing values omitted"
            ))
        }
        // A user's own type of this name has other keys.
        "knn" if ["k", "weights", "scale"].iter().all(|key| !settings[key].is_null() || is_tuned(key)) => {
            let votes = match get_fixed_value("weights") {
                Some("uniform") => "equal votes",
                Some("distance") => "votes weighted by inverse distance",
                _ => "a tuned weighting of the votes",
            };
            Some(format!(
                "k-nearest neighbours with an exact search by Euclidean distance and {votes}, where rows tied at the \
                 kth distance shared the remaining votes equally"
            ))
        }
        "extra_trees" if !settings["sample_fraction"].is_null() || is_tuned("sample_fraction") => {
            let has_all_rows = settings["sample_fraction"] == 1.0 && !is_tuned("sample_fraction");
            let rows = if has_all_rows { "all training rows" } else { "training rows drawn without replacement" };
            Some(format!("extremely randomised trees (Geurts et al., 2006), each fitted on {rows}"))
        }
        "gradient_boosting" if settings["early_stopping"] == true && !is_tuned("early_stopping") => Some(format!(
            "histogram-based gradient boosting of trees, whose number of rounds was chosen by early stopping on inner \
             folds of each training set, and whose inner models were averaged{}",
            if has_timeline { " (for rows ordered in time, after a refit on the whole training set)" } else { "" }
        )),
        "stacking" => Some(describe_stacking(settings)),
        _ => None,
    }
}
