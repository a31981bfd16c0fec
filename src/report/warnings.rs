//! The warnings and failures of a study's fits, as text.

use super::descriptions::{
    CALIBRATION_OMISSION, OUT_OF_BAG_OMISSION_REASON, OUT_OF_BAG_TIME_REASON, describe_aggregation, describe_failure,
    describe_threshold_problem,
};
use super::findings::MAX_LISTED_ITEMS;
use super::warning_groups::Warning;
use crate::evaluation::dataset_summary::DatasetSummary;
use crate::evaluation::metric_estimate::{Aggregation, UndefinedReason};
use crate::evaluation::summary::{ResultEntry, Summary};
use crate::learn::postprocessing::ThresholdStatus;
use crate::store::records::manifest::{FailureEntry, Manifest};
use crate::text::{format_count, join_at_most, quote_name, select_form};
use indexmap::IndexMap;
use std::collections::BTreeSet;

/// The warnings about the data sets, followed by those about the fits.
pub(crate) fn list_warnings<'a>(manifest: &'a Manifest, summary: &'a Summary) -> Vec<Warning<'a>> {
    list_data_warnings(manifest).into_iter().chain(list_fit_warnings(summary)).collect()
}

/// The warnings from loading, auditing and splitting the data sets.
pub(crate) fn list_data_warnings(manifest: &Manifest) -> Vec<Warning<'_>> {
    manifest.datasets.iter().flat_map(|entry| Warning::from_messages(&entry.name, entry.warnings.clone())).collect()
}

/// The warnings about the fits on all data sets.
pub(crate) fn list_fit_warnings(summary: &Summary) -> Vec<Warning<'_>> {
    let datasets = summary.datasets.iter();
    datasets
        .flat_map(|dataset| Warning::from_messages(&dataset.name, list_dataset_warnings(summary, dataset)))
        .collect()
}

/// The number of failed fits of each learner on each data set, with the cause of the first.
pub(crate) fn list_failure_warnings(manifest: &Manifest) -> Vec<Warning<'_>> {
    let mut warnings = Vec::new();
    for failures in manifest.failures.chunk_by(|a, b| a.dataset == b.dataset && a.learner == b.learner) {
        let FailureEntry { dataset, learner, repeat, fold, cause } = &failures[0];
        let fits = format_count(failures.len(), "fit");
        let message = format!("{fits} of {learner} failed; in repeat {repeat}, fold {fold}: {cause}");
        warnings.push(Warning { dataset, message });
    }
    warnings
}

/// The warnings about the fits on `dataset`.
fn list_dataset_warnings(summary: &Summary, dataset: &DatasetSummary) -> Vec<String> {
    use UndefinedReason::*;
    let id_columns: BTreeSet<&String> = dataset.results.iter().flat_map(|result| &result.id_columns).collect();
    let describe_id_column = |name| {
        format!(
            "column `{name}` is mostly unique, like an identifier, and was left out; `drop` it to silence this warning"
        )
    };
    let mut warnings: Vec<String> = id_columns.into_iter().map(describe_id_column).collect();
    for reason in [LeaveOneOut, MissingClass, NoScores, NoProbabilities, NoNegativePredictions] {
        warnings.extend(describe_undefined_estimates(summary, dataset, reason));
    }
    warnings.extend(describe_undefined_importances(summary, dataset));
    for entry in summary.iter_dataset_entries(dataset) {
        add_learner_warnings(entry, &mut warnings);
    }
    warnings
}

/// Records the failed fits and the rerun variation of `summary` in the `manifest` that it was computed from.
pub(crate) fn record_in_manifest(summary: &Summary, manifest: &mut Manifest) {
    manifest.failures = summary.iter_entries().flat_map(iter_failure_entries).collect();
    for (entry, dataset) in manifest.datasets.iter_mut().zip(&summary.datasets) {
        entry.rerun_variation = dataset.results.iter().flat_map(|result| result.rerun_variation.clone()).collect();
    }
}

fn iter_failure_entries(entry: ResultEntry) -> impl Iterator<Item = FailureEntry> {
    entry.result.failures.iter().map(move |failure| FailureEntry {
        dataset: entry.dataset.name.clone(),
        learner: entry.learner.to_owned(),
        repeat: failure.split.repeat,
        fold: failure.split.fold,
        cause: describe_failure(failure),
    })
}

/// One warning for all estimates on `dataset` that are undefined for `reason`, if there are any.
fn describe_undefined_estimates(
    summary: &Summary,
    dataset: &DatasetSummary,
    reason: UndefinedReason,
) -> Option<String> {
    let aggregation = Aggregation::Undefined(reason);
    let mut metric_indices = BTreeSet::new();
    let mut learner_indices = BTreeSet::new();
    for (learner, result) in dataset.results.iter().enumerate() {
        for (metric_index, score) in result.estimates.iter().enumerate() {
            if score.aggregation == aggregation {
                metric_indices.insert(metric_index);
                learner_indices.insert(learner);
            }
        }
    }
    if metric_indices.is_empty() {
        return None;
    }
    let metrics = join_at_most(metric_indices.iter().map(|&index| summary.metrics[index].title()), MAX_LISTED_ITEMS);
    let learners = match reason {
        UndefinedReason::NoScores | UndefinedReason::NoProbabilities | UndefinedReason::NoNegativePredictions => {
            let names = learner_indices.iter().map(|&learner| format!("`{}`", summary.learners[learner]));
            format!(" of {}", join_at_most(names, MAX_LISTED_ITEMS))
        }
        _ => String::new(),
    };
    let verb = select_form(metric_indices.len(), "is", "are");
    Some(format!("{metrics}{learners} {verb} {}", describe_aggregation(aggregation)))
}

/// One warning for each reason why importances on `dataset` are empty, or omit folds.
fn describe_undefined_importances(summary: &Summary, dataset: &DatasetSummary) -> Vec<String> {
    let split_count = dataset.splits.len();
    let metric = summary.metrics[0].title();
    let mut names_by_predicate: IndexMap<String, Vec<String>> = IndexMap::new();
    for ResultEntry { learner, result, .. } in summary.iter_dataset_entries(dataset) {
        let Some(importances) = &result.importances else { continue };
        let undefined_count = split_count - importances.defined_split_count;
        let constant_features: Vec<_> = importances.features.iter().filter(|feature| feature.mean.is_none()).collect();
        let predicate = match (&importances.failures[..], result.estimates[0].aggregation) {
            (_, aggregation @ Aggregation::Undefined(_)) if undefined_count == split_count => {
                format!("is {}", describe_aggregation(aggregation))
            }
            (failures @ [first, ..], _) => {
                format!("is empty, because it failed in {} of {split_count} folds: {}", failures.len(), first.cause)
            }
            _ if undefined_count == split_count => format!(
                "is empty, because no test fold has two different rows and the classes that {metric} needs; use \
                 `method: cv` with larger folds"
            ),
            _ if !constant_features.is_empty() => format!(
                "is empty for {}, because each test fold is one group with one value; use `method: cv`",
                join_at_most(constant_features.iter().map(|feature| quote_name(&feature.name)), MAX_LISTED_ITEMS)
            ),
            _ if undefined_count > 0 => format!(
                "omits {undefined_count} of {split_count} folds, which lack two different rows or a class that \
                 {metric} needs"
            ),
            _ => continue,
        };
        names_by_predicate.entry(predicate).or_default().push(format!("`{learner}`"));
    }
    let format_warning = |(predicate, names): (String, Vec<String>)| {
        format!("the permutation importance of {} {predicate}", join_at_most(names.iter(), MAX_LISTED_ITEMS))
    };
    names_by_predicate.into_iter().map(format_warning).collect()
}

fn add_learner_warnings(ResultEntry { dataset, learner, result, .. }: ResultEntry, warnings: &mut Vec<String>) {
    let describe_folds = |count: usize| format!("in {count} of {} folds", dataset.splits.len());
    let help = match &result.unconverged_causes[..] {
        [] => "scale the features or lower `c`".to_owned(),
        causes => causes.join("; "),
    };
    let curve_points = result.learning_curve.iter().filter(|point| point.training_fraction < 1.0);
    let curve_fit_count: usize = curve_points.map(|point| point.unconverged_count).sum();
    if result.has_unconverged_folds() {
        let folds = describe_folds(result.unconverged_splits.len());
        warnings.push(format!("`{learner}` did not converge {folds}, which are still scored; {help}"));
    } else if curve_fit_count > 0 {
        warnings
            .push(format!("`{learner}` did not converge in {curve_fit_count} of its learning curve's fits; {help}"));
    }
    if result.is_out_of_bag_omitted {
        warnings.push(format!("`{learner}` has no out-of-bag accuracy, {OUT_OF_BAG_OMISSION_REASON}"));
    }
    if result.does_out_of_bag_ignore_time {
        warnings.push(format!("`{learner}` has no out-of-bag accuracy, {OUT_OF_BAG_TIME_REASON}"));
    }
    let threshold_problems = [ThresholdStatus::Unreachable, ThresholdStatus::SingleClass, ThresholdStatus::TooFewRows]
        .into_iter()
        .filter_map(|status| Some((result.postprocessing.count_splits(status), describe_threshold_problem(status)?)));
    let problems = threshold_problems.chain([(result.postprocessing.omitted_calibration_count, CALIBRATION_OMISSION)]);
    for (count, problem) in problems.filter(|&(count, _)| count > 0) {
        warnings.push(format!("for `{learner}` {}, {problem}", describe_folds(count)));
    }
    for hyperparameter in &result.tuned_hyperparameters {
        if let Some(mode) = hyperparameter.find_mode_on_edge() {
            warnings.push(format!(
                "tuning `{learner}` chose {}={} {}, on the edge of the grid; a better value may lie beyond, so \
                 widen it",
                hyperparameter.key,
                mode.value,
                describe_folds(mode.fold_count)
            ));
        }
    }
    if let [first, others @ ..] = &result.failed_candidates[..] {
        let remainder = match others.len() {
            0 => String::new(),
            count => format!(" ({count} more failed too; see problems.csv)"),
        };
        warnings.push(format!(
            "tuning `{learner}`, the candidate {} failed {}: {}{remainder}",
            first.candidate,
            describe_folds(first.splits.len()),
            first.cause
        ));
    }
}
