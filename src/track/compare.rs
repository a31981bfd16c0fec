//! The regression gate on scores: two result directories, paired by fold.

use super::differences::{Difference, list_differences};
use super::noise::{DEFAULT_TOLERANCE, Decision};
use super::paired_test::PairedResults;
use super::stored_results::StoredResults;
use crate::error::{Error, Result};
use crate::metrics::metric::Metric;
use crate::stats::inference::ALPHA;
use crate::store::records::dataset_entry::DatasetEntry;
use crate::store::records::learner_entry::LearnerEntry;
use crate::store::records::manifest::{FailureEntry, Manifest};
use serde::Serialize;
use std::collections::HashSet;
use std::path::Path;

/// The drop in a metric that is still accepted.
#[derive(Clone, Debug)]
pub(crate) struct Tolerances {
    /// For the metrics that are not named below.
    pub default: f64,
    /// For single metrics.
    pub by_metric: Vec<(Metric, f64)>,
}

impl Default for Tolerances {
    fn default() -> Self {
        Self { default: DEFAULT_TOLERANCE, by_metric: Vec::new() }
    }
}

/// The conclusion about one metric of one learner on one data set.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    /// Every fold has the same value.
    Identical,
    /// It moved by no more than the tolerance.
    WithinTolerance,
    /// It got better by more than the tolerance.
    Improved,
    /// It got worse by more than the tolerance.
    Regressed,
    /// The learner is not deterministic, and the change could be either rerun variation or a regression.
    Undecided,
    /// Neither side has a value.
    NoScores,
    /// The new results lack the learner or the metric.
    Vanished,
    /// A fit fails that did not.
    NewlyFails,
    /// A fold that had a value has none.
    Lost,
}

impl Verdict {
    /// Whether it fails the gate.
    pub(super) fn is_regression(self) -> bool {
        matches!(self, Self::Regressed | Self::Vanished | Self::NewlyFails | Self::Lost)
    }
}

/// One metric of one learner on one data set, before and after.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Change {
    /// The data set's name.
    pub dataset: String,
    /// The learner's name.
    pub learner: String,
    /// The metric's name.
    pub metric: &'static str,
    /// The old estimate.
    pub old: Option<f64>,
    /// The new estimate.
    pub new: Option<f64>,
    /// New minus old: the mean over paired folds, or that of the estimates if it is worse. A side with reruns counts
    /// with its mean over all runs.
    pub change: Option<f64>,
    /// The tolerance, or the measured rerun variation of a learner that is not deterministic if that is larger.
    pub tolerance: f64,
    /// The number of folds that got better.
    pub folds_better: usize,
    /// The number of folds that got worse.
    pub folds_worse: usize,
    /// The p-value of a drop that the scores left undecided, if the stored predictions allow a paired test.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub p_adjusted: Option<f64>,
    /// The verdict.
    pub verdict: Verdict,
}

/// The outcome of the gate.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Comparison {
    /// The version of this JSON format.
    pub format_version: u32,
    /// Whether a score regressed.
    pub regression: bool,
    /// Whether a score is [`Verdict::Undecided`].
    pub undecided: bool,
    /// Every score of the old results.
    pub changes: Vec<Change>,
    /// The hyperparameters, settings and versions that differ.
    pub differences: Vec<Difference>,
    /// What only one side has, and so was not compared.
    pub notes: Vec<String>,
}

/// Compares the result directory `new` with `old`.
pub(crate) fn compare_results(old: &Path, new: &Path, tolerances: &Tolerances) -> Result<Comparison> {
    let directories = [old, new];
    let old = StoredResults::read(old)?;
    let new = StoredResults::read(new)?;
    for dataset in &old.manifest.datasets {
        check_same_folds(dataset, &new)?;
    }
    let create_no_common_score_error = || {
        Error::new("the two directories have no score in common")
            .with_help("run both sides with the same metrics and learners")
    };
    if !old.metrics.iter().any(|metric| new.metrics.contains(metric)) {
        return Err(create_no_common_score_error());
    }
    let mut changes = Vec::new();
    for dataset in &old.manifest.datasets {
        for learner in &old.manifest.learners {
            for &metric in &old.metrics {
                if old.get_scores(&dataset.name, &learner.name, metric).folds.len() != dataset.design.splits {
                    let message =
                        format!("the old scores.csv lacks {metric} scores of `{}` on `{}`", learner.name, dataset.name);
                    return Err(Error::new(message).with_help("restore it, or run the spec again"));
                }
                changes.push(compute_change(&old, &new, dataset, learner, metric, tolerances));
            }
        }
    }
    if changes.iter().any(|change| change.verdict == Verdict::Undecided) {
        apply_paired_tests(&PairedResults::open(directories, [&old, &new]), &mut changes);
    }
    let regression = changes.iter().any(|change| change.verdict.is_regression());
    if !regression && changes.iter().all(|change| change.change.is_none()) {
        return Err(create_no_common_score_error());
    }
    let undecided = changes.iter().any(|change| change.verdict == Verdict::Undecided);
    let differences = list_differences(&old.manifest, &new.manifest);
    Ok(Comparison {
        format_version: 1,
        regression,
        undecided,
        changes,
        differences,
        notes: list_uncompared_names(&old, &new),
    })
}

/// Makes each undecided drop a regression if it is significant, after Bonferroni's adjustment over the changed scores.
fn apply_paired_tests(results: &PairedResults, changes: &mut [Change]) {
    let test_count = changes.iter().filter(|change| change.verdict != Verdict::Identical).count() as f64;
    for change in changes.iter_mut().filter(|change| change.verdict == Verdict::Undecided) {
        let metric = Metric::from_name(change.metric);
        let p = metric.and_then(|metric| results.test_drop(&change.dataset, &change.learner, metric, change.tolerance));
        change.p_adjusted = p.map(|p| (p * test_count).min(1.0));
        if change.p_adjusted.is_some_and(|p| p < ALPHA) {
            change.verdict = Verdict::Regressed;
        }
    }
}

/// Fails unless `new` has the data and the splits of `old_dataset`.
fn check_same_folds(old_dataset: &DatasetEntry, new: &StoredResults) -> Result<()> {
    let name = &old_dataset.name;
    let Ok(new_dataset) = new.manifest.find_dataset(name) else {
        let error = Error::new(format!("the new results lack the data set `{name}`"));
        return Err(error.with_help("run both sides on the same data sets"));
    };
    let subject = if new_dataset.data_hash != old_dataset.data_hash {
        "data"
    } else if new_dataset.splits_hash != old_dataset.splits_hash {
        "splits"
    } else {
        return Ok(());
    };
    let help = if new_dataset.leak_control == old_dataset.leak_control {
        "run both sides with the same data, seed and resampling"
    } else {
        "ids or duplicate rows are handled differently; run both sides with the same `group`, `duplicates` and \
         `detect_roles`"
    };
    let message =
        format!("the {subject} of `{name}` differ between the two directories, so their folds cannot be paired");
    Err(Error::new(message).with_help(help))
}

fn compute_change(
    old: &StoredResults,
    new: &StoredResults,
    dataset: &DatasetEntry,
    learner: &LearnerEntry,
    metric: Metric,
    tolerances: &Tolerances,
) -> Change {
    let [old_scores, new_scores] = [old, new].map(|side| side.get_scores(&dataset.name, &learner.name, metric));
    let [old_failures, new_failures] = [old, new].map(|side| {
        let is_same_case = |failure: &&FailureEntry| failure.dataset == dataset.name && failure.learner == learner.name;
        side.manifest
            .failures
            .iter()
            .filter(is_same_case)
            .map(|failure| (failure.repeat, failure.fold))
            .collect::<HashSet<_>>()
    });
    let tolerance = tolerances
        .by_metric
        .iter()
        .rfind(|(other, _)| *other == metric)
        .map_or(tolerances.default, |(_, tolerance)| *tolerance);
    let noise = old_scores.estimate_noise(new_scores, dataset);
    let gains: Vec<f64> = old_scores
        .compute_fold_differences(new_scores)
        .into_iter()
        .map(|difference| metric.to_higher_is_better(difference))
        .collect();
    // Estimates made in different ways differ even on the same predictions.
    let comparable_count = if old.manifest.pooled == new.manifest.pooled { 2 } else { 1 };
    let change = old_scores
        .compute_changes(new_scores)
        .take(comparable_count)
        .min_by(|a, b| metric.to_higher_is_better(*a).total_cmp(&metric.to_higher_is_better(*b)));
    let gain = metric.to_higher_is_better(change.unwrap_or(0.0));
    let has_learner = new.manifest.learners.iter().any(|entry| entry.name == learner.name);
    let has_lost_score = old_scores
        .folds
        .iter()
        .any(|(split, value)| value.is_some() && new_scores.folds.get(split).is_none_or(Option::is_none));
    let verdict = if !has_learner || new_scores.folds.is_empty() {
        Verdict::Vanished
    } else if !new_failures.is_subset(&old_failures) {
        Verdict::NewlyFails
    } else if has_lost_score {
        Verdict::Lost
    } else if change.is_none() {
        Verdict::NoScores
    } else if old_scores.has_same_values(new_scores) {
        Verdict::Identical
    } else {
        match noise.classify_drop(-gain, tolerance) {
            Decision::Beyond => Verdict::Regressed,
            Decision::Undecided => Verdict::Undecided,
            Decision::Within if noise.classify_drop(gain, tolerance) == Decision::Beyond => Verdict::Improved,
            Decision::Within => Verdict::WithinTolerance,
        }
    };
    Change {
        dataset: dataset.name.clone(),
        learner: learner.name.clone(),
        metric: metric.name(),
        old: old_scores.estimate,
        new: new_scores.estimate,
        change,
        tolerance: noise.compute_allowance(tolerance),
        folds_better: gains.iter().filter(|&&gain| gain > 0.0).count(),
        folds_worse: gains.iter().filter(|&&gain| gain < 0.0).count(),
        p_adjusted: None,
        verdict,
    }
}

/// A note for the data sets, learners and metrics that only `new` has.
fn list_uncompared_names(old: &StoredResults, new: &StoredResults) -> Vec<String> {
    let create_note = |subject: &str, list_names: fn(&Manifest) -> Vec<&str>| {
        let old_names = list_names(&old.manifest);
        let mut names = list_names(&new.manifest);
        names.retain(|name| !old_names.contains(name));
        (!names.is_empty()).then(|| format!("Not compared, as new {subject}: {}.", names.join(", ")))
    };
    let notes = [
        create_note("data sets", |manifest| manifest.datasets.iter().map(|dataset| &*dataset.name).collect()),
        create_note("learners", |manifest| manifest.learners.iter().map(|learner| &*learner.name).collect()),
        create_note("metrics", |manifest| manifest.metrics.iter().map(String::as_str).collect()),
    ];
    notes.into_iter().flatten().collect()
}
