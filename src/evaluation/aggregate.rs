//! Builds a [`LearnerResult`] from a learner's stored fits and their diagnostics.

use super::estimation::{FoldOutcome, collect_test_values, collect_training_values, estimate_metrics};
use super::feature_importance::ImportanceSummary;
use super::feature_selection::FeatureSelection;
use super::fold_accumulator::{FoldAccumulator, FoldContribution};
use super::learner_result::{
    FailedCandidate, FailedFit, LearnerResult, LearningCurvePoint, TunedHyperparameter, TuningChoice,
};
use super::metric_estimate::FoldValues;
use super::postprocessing::PostprocessingSummary;
use super::protocol::ScoringProtocol;
use super::rerun_variation::measure_variation;
use super::single_test_set::SingleTestSetResults;
use super::stacking::MemberWeight;
use super::stored_fits::{ScoredFit, StoredFits};
use crate::error::Result;
use crate::learn::diagnostic::FitDiagnostic;
use crate::metrics::mean::compute_mean;
use crate::metrics::metric::Metric;
use crate::stats::bootstrap::BootstrapErrors;
use crate::store::fit::FitKind;
use crate::store::records::learner_entry::LearnerEntry;
use std::collections::{BTreeMap, BTreeSet};

/// The result of `learner`, without confidence intervals, and its per-row results if there is a single test set.
pub(super) fn aggregate_learner(
    fits: &StoredFits,
    learner: &LearnerEntry,
) -> Result<(LearnerResult, SingleTestSetResults)> {
    let protocol = &fits.protocol;
    let mut accumulator = FoldAccumulator::new(fits);
    let mut folds = Vec::new();
    let mut failures = Vec::new();
    let mut learning_curve = Vec::new();
    let mut rerun_estimates = Vec::new();
    let mut resubstitution_counts = None;
    let mut unconverged_causes = BTreeSet::new();
    for planned_fits in fits.plan.fits.chunk_by(|a, b| a.kind == b.kind) {
        if !planned_fits[0].applies_to(learner) {
            continue;
        }
        let kind = planned_fits[0].kind;
        let scored_fits = match kind {
            FitKind::Split => fits.score_fits(
                learner,
                planned_fits,
                |row_indices, scorer| FoldContribution::new(row_indices, scorer, fits),
                |contribution| accumulator.add_fold(contribution),
            ),
            _ => fits.score_fits(learner, planned_fits, |_, _| (), |()| ()),
        }?;
        if !matches!(kind, FitKind::Rerun(_)) {
            failures.extend(scored_fits.iter().filter_map(to_failed_fit));
        }
        for (_, diagnostic) in iter_diagnostics(&scored_fits) {
            if let FitDiagnostic::UnconvergedCause(cause) = diagnostic {
                unconverged_causes.insert(cause.clone());
            }
        }
        match kind {
            FitKind::Split => folds = scored_fits,
            FitKind::TrainingFraction(fraction) => {
                learning_curve.push(summarize_learning_point(protocol, fraction, &scored_fits));
            }
            FitKind::Rerun(_) => rerun_estimates.push(estimate_metrics(protocol, &list_outcomes(&scored_fits), None)),
            FitKind::AllRows => {
                resubstitution_counts = scored_fits[0].outcome.as_ref().ok().map(|scores| scores.label_counts.clone());
            }
        }
    }
    if !learning_curve.is_empty() {
        learning_curve.push(summarize_learning_point(protocol, 1.0, &folds));
        learning_curve.sort_by(|a, b| a.training_fraction.total_cmp(&b.training_fraction));
    }
    let bootstrap_errors = resubstitution_counts.and_then(|counts| {
        Some(BootstrapErrors {
            training: counts.compute_metric(Metric::Error, None)?,
            leave_one_out: accumulator.compute_leave_one_out_error(fits.plan.weights.as_deref())?,
            no_information: 1.0 - counts.compute_chance_accuracy(),
        })
    });
    let estimates = estimate_metrics(protocol, &list_outcomes(&folds), bootstrap_errors);
    let rerun_variation = protocol.metrics.iter().enumerate().filter_map(|(index, &metric)| {
        measure_variation(&learner.name, metric, &estimates[index], rerun_estimates.iter().map(|rerun| &rerun[index]))
    });
    let out_of_bag: FoldValues = folds.iter().map(compute_out_of_bag_accuracy).collect();
    let result = LearnerResult {
        rerun_variation: rerun_variation.collect(),
        estimates,
        fit_seconds: folds.iter().map(|fold| fold.outcome.is_ok().then_some(fold.fit_seconds)).collect(),
        predict_seconds: folds.iter().map(|fold| fold.outcome.is_ok().then_some(fold.predict_seconds)).collect(),
        time_includes_startup: iter_diagnostics(&folds)
            .any(|(_, diagnostic)| *diagnostic == FitDiagnostic::TimeIncludesStartup),
        failures,
        unconverged_splits: folds.iter().filter(|fold| fold.is_unconverged()).map(|fold| fold.planned.split).collect(),
        unconverged_causes: unconverged_causes.into_iter().collect(),
        class_auc: accumulator.average_class_auc(),
        curves: accumulator.average_curves(),
        reliability_curve: accumulator.reliability_bins.list_points(),
        postprocessing: PostprocessingSummary::from_diagnostics(
            iter_diagnostics(&folds).map(|(fold, diagnostic)| (fold.planned.split, diagnostic)),
        ),
        confusion: accumulator.confusion,
        learning_curve,
        tuned_hyperparameters: collect_tuning_choices(&folds),
        member_weights: iter_diagnostics(&folds)
            .filter_map(|(fold, diagnostic)| MemberWeight::from_diagnostic(fold.planned.split, diagnostic))
            .collect(),
        failed_candidates: collect_failed_candidates(&folds),
        out_of_bag: (out_of_bag.defined_count > 0).then_some(out_of_bag),
        importances: ImportanceSummary::from_folds(&fits.dataset.feature_names, &folds),
        id_columns: collect_id_columns(&folds),
        feature_selections: folds.iter().filter_map(FeatureSelection::from_fit).collect(),
        is_out_of_bag_omitted: iter_diagnostics(&folds)
            .any(|(_, diagnostic)| *diagnostic == FitDiagnostic::OutOfBagOmitted),
        does_out_of_bag_ignore_time: iter_diagnostics(&folds)
            .any(|(_, diagnostic)| *diagnostic == FitDiagnostic::OutOfBagIgnoresTime),
    };
    Ok((result, accumulator.single_test_set))
}

fn list_outcomes(fits: &[ScoredFit]) -> Vec<FoldOutcome<'_>> {
    fits.iter().map(ScoredFit::as_fold_outcome).collect()
}

fn to_failed_fit(fit: &ScoredFit) -> Option<FailedFit> {
    let mut cause = fit.outcome.as_ref().err()?.clone();
    for diagnostic in &fit.diagnostics {
        if let FitDiagnostic::Traceback(traceback) = diagnostic {
            cause += &format!("; {traceback}");
        }
    }
    Some(FailedFit { split: fit.planned.split, kind: fit.planned.kind, cause })
}

fn summarize_learning_point(
    protocol: &ScoringProtocol,
    training_fraction: f64,
    fits: &[ScoredFit],
) -> LearningCurvePoint {
    let outcomes = list_outcomes(fits);
    let collect_by_metric = |collect_values: fn(&[FoldOutcome], usize) -> FoldValues| {
        (0..protocol.metrics.len()).map(|index| collect_values(&outcomes, index)).collect()
    };
    LearningCurvePoint {
        training_fraction,
        mean_training_size: compute_mean(fits.iter().map(|fit| fit.training_size as f64)).unwrap_or_default(),
        test: collect_by_metric(collect_test_values),
        training: protocol.has_training_scores.then(|| collect_by_metric(collect_training_values)),
        failed_count: fits.iter().filter(|fit| fit.outcome.is_err()).count(),
        unconverged_count: fits.iter().filter(|fit| fit.is_unconverged()).count(),
    }
}

/// The diagnostics of the successful fits. Those of a failed fit depend on when it was stopped.
fn iter_diagnostics(fits: &[ScoredFit]) -> impl Iterator<Item = (&ScoredFit, &FitDiagnostic)> {
    let successful_fits = fits.iter().filter(|fit| fit.outcome.is_ok());
    successful_fits.flat_map(|fit| fit.diagnostics.iter().map(move |diagnostic| (fit, diagnostic)))
}

fn collect_tuning_choices(folds: &[ScoredFit]) -> Vec<TunedHyperparameter> {
    let mut choices_by_key: BTreeMap<&str, Vec<TuningChoice>> = BTreeMap::new();
    for (fold, diagnostic) in iter_diagnostics(folds) {
        let (key, value, is_on_edge) = match diagnostic {
            FitDiagnostic::HyperparameterSelected { key, value, on_edge } => (&**key, value.clone(), *on_edge),
            FitDiagnostic::RaceFinished { fit_count, .. } => ("tuning.inner_fits", fit_count.to_string(), false),
            _ => continue,
        };
        choices_by_key.entry(key).or_default().push(TuningChoice { split: fold.planned.split, value, is_on_edge });
    }
    choices_by_key.into_iter().map(|(key, choices)| TunedHyperparameter { key: key.to_owned(), choices }).collect()
}

fn collect_failed_candidates(folds: &[ScoredFit]) -> Vec<FailedCandidate> {
    let mut failures = BTreeMap::new();
    for (fold, diagnostic) in iter_diagnostics(folds) {
        if let FitDiagnostic::CandidateFailed { candidate, cause } = diagnostic {
            let failure = failures.entry(candidate).or_insert_with(|| FailedCandidate {
                candidate: candidate.clone(),
                cause: cause.clone(),
                splits: Vec::new(),
            });
            if failure.splits.last() != Some(&fold.planned.split) {
                failure.splits.push(fold.planned.split);
            }
        }
    }
    failures.into_values().collect()
}

fn compute_out_of_bag_accuracy(fold: &ScoredFit) -> Option<f64> {
    compute_mean(iter_diagnostics(std::slice::from_ref(fold)).filter_map(|(_, diagnostic)| match diagnostic {
        FitDiagnostic::OutOfBagAccuracy(accuracy) => Some(*accuracy),
        _ => None,
    }))
}

fn collect_id_columns(folds: &[ScoredFit]) -> Vec<String> {
    let names = iter_diagnostics(folds).filter_map(|(_, diagnostic)| match diagnostic {
        FitDiagnostic::IdColumnExcluded(name) => Some(name),
        _ => None,
    });
    names.collect::<BTreeSet<_>>().into_iter().cloned().collect()
}
