//! What a report says about a hyperparameter search and about stacking.

use crate::evaluation::stacking::{MemberWeight, compute_mean_weights};
use crate::metrics::metric::Metric;
use crate::text::{format_count, join_at_most};
use serde_json::Value as Json;

/// The most members whose weights a table lists.
const MAX_LISTED_MEMBERS: usize = 5;

const WEIGHTING: &str = "a mean of their probabilities with the non-negative weights that minimised the out-of-fold log \
                         loss (after Platt scaling of any decision scores)";

/// What follows "were tuned within each training set by", for a learner whose key `tuning` has this resolved value.
pub(super) fn describe_search(tuning: &Json, has_timeline: bool) -> String {
    let is_racing = tuning["method"] == "racing";
    let mut search = match tuning["budget"].as_u64() {
        Some(budget) => format!("a random search of at most {budget} candidates"),
        None if is_racing => "a grid search".to_owned(),
        None => "an exhaustive grid search".to_owned(),
    };
    if is_racing {
        search += " with racing (successive halving: after each fold, or each fifth of more than five, the best third \
                   of the candidates continued, with any ties and at least two)";
        if tuning["metric"] == Metric::LogLoss.name() {
            search +=
                ", in which eliminations penalised overconfidence by the loss of up to two randomly labelled rows";
        }
    }
    let too_few = if has_timeline { "too few rows, groups or times" } else { "fewer rows or groups" };
    let metric = tuning["metric"].as_str().and_then(Metric::from_name).map_or("score", Metric::title);
    let inner_design = format!(
        "mean {metric} in an inner {}-fold cross-validation (with fewer folds only where a training set had {too_few})",
        tuning["folds"]
    );
    match tuning["ensemble"].as_u64() {
        Some(size @ 2..) => format!(
            "{search}, keeping up to {size} candidates with the best {inner_design}, and combining them by {WEIGHTING}"
        ),
        _ => format!("{search}, choosing the best {inner_design}"),
    }
}

/// What follows "used", for a learner of the type `stacking` with these resolved `settings`.
pub(super) fn describe_stacking(settings: &Json) -> String {
    let members =
        settings["of"].as_array().map_or("learners".to_owned(), |members| format_count(members.len(), "learner"));
    let folds = settings["folds"].as_u64().map_or(String::new(), |count| format!("{count}-fold "));
    let combination = match settings["final"]["type"].as_str() {
        _ if settings["tune"].get("final").is_some() => "a tuned choice of final learner".to_owned(),
        Some(name) => format!("a final learner of type {name}"),
        None => WEIGHTING.to_owned(),
    };
    format!(
        "stacking of {members} on their predictions in an inner {folds}cross-validation of each training set, combined \
         by {combination}; the members were then refitted on the whole training set"
    )
}

/// The members with the largest mean weights, if there are `weights`.
pub(super) fn describe_mean_weights(weights: &[MemberWeight]) -> Option<String> {
    let means = compute_mean_weights(weights);
    let entries = means.iter().filter(|&&(_, mean)| mean > 0.0).map(|(member, mean)| format!("{member} ({mean:.2})"));
    (!means.is_empty()).then(|| join_at_most(entries, MAX_LISTED_MEMBERS))
}
