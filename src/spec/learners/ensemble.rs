//! The learner types `bagging`, `forest`, `extra_trees`, `adaboost`, `voting` and `stacking`.

use super::probability::read_probability;
use super::tree::read_tree_params;
use crate::classifiers::ensemble::adaboost::{AdaBoost, AdaBoostParams, LEARNING_RATE_RANGE};
use crate::classifiers::ensemble::bagging::{Bagging, BaggingParams, SAMPLE_FRACTION_RANGE};
use crate::classifiers::ensemble::base_learner::{BaseLearner, MEMBER_RANGE};
use crate::classifiers::ensemble::ensemble_model::Vote;
use crate::classifiers::ensemble::extra_trees::{ExtraTrees, ExtraTreesParams};
use crate::classifiers::ensemble::random_forest::{RandomForest, RandomForestParams};
use crate::classifiers::ensemble::stacking::learner::{Stacking, StackingParams};
use crate::classifiers::ensemble::voting::{Voting, VotingParams, WEIGHT_RANGE, select_default_vote};
use crate::learn::learner::Learner;
use crate::model_selection::hyperparameter_search::FOLD_RANGE;
use crate::settings::keys::Keys;
use crate::settings::kinds::{Choice, Flag, List};
use crate::spec::registry::{ConfiguredLearner, LearnerReader, box_learner};
use serde_json::json;
use std::sync::Arc;

const VOTES: Choice<Vote> = Choice(&[("soft", Vote::Soft), ("hard", Vote::Hard)]);

/// Identifies the learner by its settings, so that the points of a grid share their members.
fn to_base_learner(ConfiguredLearner { learner, settings, .. }: ConfiguredLearner) -> BaseLearner {
    let digest = blake3::hash(settings.to_string().as_bytes());
    BaseLearner::from_digest(learner, digest, settings["type"].as_str().unwrap_or_default())
}

fn read_sample_count(keys: &mut Keys, default: usize) -> usize {
    keys.value("members", MEMBER_RANGE, default, "The number of bootstrap samples, each with its own model.")
}

fn read_sample_fraction(keys: &mut Keys, default: f64) -> f64 {
    let description = "The size of a bootstrap sample, as a fraction of the training rows or of their groups.";
    keys.value("sample_fraction", SAMPLE_FRACTION_RANGE, default, description)
}

fn read_bagging_vote(keys: &mut Keys, default: Vote) -> Vote {
    keys.value("vote", VOTES, default, "The mean of the members' scores, or the plurality of their labels.")
}

fn read_oob(keys: &mut Keys, default: bool) -> bool {
    keys.value("oob", Flag, default, "Whether to report the accuracy on out-of-bag rows.")
}

/// Reads `bagging`.
pub(crate) fn read_bagging(keys: &mut Keys, reader: &LearnerReader) -> Box<dyn Learner> {
    let default = BaggingParams::default();
    let base = reader.read_base(keys, json!({"type": "tree"}), "The learner of each member.");
    let default_vote = if base.learner.has_threshold() { Vote::Hard } else { default.vote };
    let params = BaggingParams {
        base: to_base_learner(base),
        members: read_sample_count(keys, default.members),
        sample_fraction: read_sample_fraction(keys, default.sample_fraction),
        vote: read_bagging_vote(keys, default_vote),
        oob: read_oob(keys, default.oob),
    };
    box_learner(keys, Bagging::new(params))
}

/// Reads `forest`.
pub(crate) fn read_forest(keys: &mut Keys, _: &LearnerReader) -> Box<dyn Learner> {
    let default = RandomForestParams::default();
    let params = RandomForestParams {
        tree: read_tree_params(keys, default.tree.max_features),
        members: read_sample_count(keys, default.members),
        sample_fraction: read_sample_fraction(keys, default.sample_fraction),
        vote: read_bagging_vote(keys, default.vote),
        oob: read_oob(keys, default.oob),
    };
    box_learner(keys, RandomForest::new(params))
}

/// Reads `extra_trees`.
pub(crate) fn read_extra_trees(keys: &mut Keys, _: &LearnerReader) -> Box<dyn Learner> {
    let default = ExtraTreesParams::default();
    let params = ExtraTreesParams {
        tree: read_tree_params(keys, default.tree.max_features),
        members: keys.value("members", MEMBER_RANGE, default.members, "The number of trees."),
        sample_fraction: keys.value(
            "sample_fraction",
            SAMPLE_FRACTION_RANGE,
            default.sample_fraction,
            "The fraction of the training rows, or of their groups, that each tree draws without replacement.",
        ),
        vote: read_bagging_vote(keys, default.vote),
        oob: read_oob(keys, default.oob),
    };
    box_learner(keys, ExtraTrees::new(params))
}

/// Reads the key `learning_rate` of AdaBoost.
pub(super) fn read_learning_rate(keys: &mut Keys, default: f64) -> f64 {
    keys.value("learning_rate", LEARNING_RATE_RANGE, default, "The factor on each estimator weight.")
}

/// Reads `adaboost`.
pub(crate) fn read_adaboost(keys: &mut Keys, reader: &LearnerReader) -> Box<dyn Learner> {
    let default = AdaBoostParams::default();
    // Boosting uses only the labels of its members.
    let base_reader = reader.with_needs_probabilities(false);
    let base = base_reader.read_base(keys, json!({"type": "tree", "max_depth": 1}), "The learner of each round.");
    let params = AdaBoostParams {
        base: to_base_learner(base),
        members: keys.value("members", MEMBER_RANGE, default.members, "The maximum number of boosting rounds."),
        learning_rate: read_learning_rate(keys, default.learning_rate),
        probability: read_probability(keys, reader),
    };
    box_learner(keys, AdaBoost::new(params))
}

fn read_voters(keys: &mut Keys, reader: LearnerReader) -> Vec<Arc<dyn Learner>> {
    let voters = keys.read_required("of", List(reader), "The learners that vote.").unwrap_or_default();
    voters.into_iter().map(|configured| configured.learner).collect()
}

/// Reads `voting`.
pub(crate) fn read_voting(keys: &mut Keys, reader: &LearnerReader) -> Box<dyn Learner> {
    let mut voters = read_voters(keys, reader.with_needs_probabilities(true));
    let weights = keys.read_optional("weights", List(WEIGHT_RANGE), "Each learner's weight; equal if absent.");
    let description = "The mean of the scores, or the plurality; `hard` by default for decision scores or thresholds.";
    let vote = keys.value("vote", VOTES, select_default_vote(&voters), description);
    if vote == Vote::Hard {
        // A hard vote uses only labels, so no member calibrates its scores by default.
        voters = read_voters(keys, reader.with_needs_probabilities(false));
    }
    box_learner(keys, Voting::new(VotingParams { of: voters, weights, vote: Some(vote) }))
}

/// Reads `stacking`.
pub(crate) fn read_stacking(keys: &mut Keys, reader: &LearnerReader) -> Box<dyn Learner> {
    // The stack takes decision scores too, so no member calibrates its scores by default.
    let members = keys.read_required("of", List(reader.with_needs_probabilities(false)), "The learners to combine.");
    let name_member = |ConfiguredLearner { learner, settings, .. }| {
        (settings["type"].as_str().unwrap_or_default().to_owned(), learner)
    };
    let description = "The learner on their out-of-fold scores; by default a non-negative weighting of probabilities.";
    let params = StackingParams {
        of: members.into_iter().flatten().map(name_member).collect(),
        final_learner: keys.read_optional("final", reader.clone(), description).map(|configured| configured.learner),
        folds: keys.value("folds", FOLD_RANGE, StackingParams::default().folds, "The number of inner folds."),
    };
    box_learner(keys, Stacking::new(params))
}
