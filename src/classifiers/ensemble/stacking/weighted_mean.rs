//! Combines the members of a stack by a weighted mean of their probabilities.

use super::out_of_fold::{ScoredMember, refit_members};
use super::weights::solve_weights;
use crate::classifiers::ensemble::ensemble_model::{Aggregation, EnsembleModel, Vote};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::learner::Model;
use crate::learn::postprocessing::CalibrationMethod;
use crate::learn::view::View;
use crate::metrics::predictions::ScoreKind;
use crate::model_selection::postprocessing::calibrator::Calibrator;
use crate::model_selection::postprocessing::learner::calibrate_model;

/// The probability that `member` gives to the true class of each out-of-fold row.
fn list_true_probabilities(member: &ScoredMember, calibrator: Option<&Calibrator>) -> Vec<f64> {
    let mut probabilities = Vec::new();
    for fold in &member.scores.folds {
        let mut row_probabilities = vec![0.0; fold.is_trained.len()];
        for (scores, &label) in fold.scores.chunks_exact(fold.is_trained.len()).zip(&fold.labels) {
            match calibrator {
                Some(calibrator) => calibrator.calibrate_row(scores, &mut row_probabilities),
                None => row_probabilities.copy_from_slice(scores),
            }
            // No member could learn a class that the fold's training rows lack, so such a row favours none.
            probabilities.push(if fold.is_trained[label as usize] { row_probabilities[label as usize] } else { 0.0 });
        }
    }
    probabilities
}

/// Weights `members` by their out-of-fold probabilities, and refits those with a positive weight. Decision scores are
/// first mapped to probabilities by Platt scaling on the same predictions.
pub(super) fn fit_weighted_mean(
    members: Vec<ScoredMember>,
    train: &View,
    context: &FitContext,
) -> FitResult<Box<dyn Model>> {
    let mut calibrators = Vec::new();
    let mut probabilities = Vec::new();
    for member in &members {
        let fit_calibrator = || Calibrator::fit(CalibrationMethod::Sigmoid, &member.scores, train, context);
        let calibrator = (member.kind == ScoreKind::Margin).then(fit_calibrator).transpose()?;
        probabilities.push(list_true_probabilities(member, calibrator.as_ref()));
        calibrators.push(calibrator);
    }
    let row_weights: Vec<f64> = members[0].scores.folds.iter().flat_map(|fold| &fold.weights).copied().collect();
    let all_weights = solve_weights(probabilities, &row_weights, context)?;

    let mut learners = Vec::new();
    let mut weights = Vec::new();
    let mut kept_calibrators = Vec::new();
    for (index, (member, calibrator)) in members.into_iter().zip(calibrators).enumerate() {
        let weight = all_weights[index];
        context.add_diagnostic(FitDiagnostic::StackingWeight { index, member: member.name, weight });
        if weight > 0.0 {
            learners.push(member.learner);
            weights.push(weight);
            kept_calibrators.push(calibrator);
        }
    }
    let wrap_model = |index: usize, model| match &kept_calibrators[index] {
        Some(calibrator) => calibrate_model(model, calibrator.clone()),
        None => model,
    };
    let (members, member_memory) = refit_members(&learners, train, context, wrap_model)?;
    Ok(Box::new(EnsembleModel { members, weights, vote: Vote::Soft, member_memory, aggregation: Aggregation::Mean }))
}
