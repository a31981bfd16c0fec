//! The keys of `gradient_boosting`.

use super::class_weight::read_class_weight;
use super::tree::{read_max_depth, read_max_features};
use crate::classifiers::ensemble::base_learner::MEMBER_RANGE;
use crate::classifiers::gradient_boosting::learner::GradientBoosting;
use crate::classifiers::gradient_boosting::params::{
    GradientBoostingParams, L2_RANGE, LEARNING_RATE_RANGE, MAX_BINS_RANGE, MAX_LEAVES_RANGE,
    ROUNDS_WITHOUT_EARLY_STOPPING, SAMPLE_FRACTION_RANGE,
};
use crate::classifiers::tree::params::{MIN_LEAF_RANGE, Splitter};
use crate::learn::learner::Learner;
use crate::settings::keys::Keys;
use crate::settings::kinds::{Choice, Flag};
use crate::spec::registry::{LearnerReader, box_learner};

#[derive(Clone, Copy, PartialEq)]
enum Preset {
    Default,
    LightGbm,
}

const PRESETS: Choice<Preset> = Choice(&[("default", Preset::Default), ("lightgbm", Preset::LightGbm)]);

const SPLITTERS: Choice<Splitter> = Choice(&[("random", Splitter::Random), ("best", Splitter::Best)]);

/// Reads a learner of type `gradient_boosting`.
pub(crate) fn read_gradient_boosting(keys: &mut Keys, _: &LearnerReader) -> Box<dyn Learner> {
    let default = match keys.value("preset", PRESETS, Preset::Default, "The defaults of the other keys.") {
        Preset::Default => GradientBoostingParams::default(),
        Preset::LightGbm => GradientBoostingParams::lightgbm(),
    };
    let description = "Whether inner cross-validation selects the number of rounds; its models are then averaged.";
    let early_stopping = keys.value("early_stopping", Flag, default.early_stopping, description);
    let default_members =
        if early_stopping { default.members } else { default.members.min(ROUNDS_WITHOUT_EARLY_STOPPING) };
    let params = GradientBoostingParams {
        members: keys.value("members", MEMBER_RANGE, default_members, "The maximum number of boosting rounds."),
        learning_rate: keys.value(
            "learning_rate",
            LEARNING_RATE_RANGE,
            default.learning_rate,
            "The factor on each leaf value.",
        ),
        max_leaves: keys.value(
            "max_leaves",
            MAX_LEAVES_RANGE,
            default.max_leaves,
            "The maximum number of leaves of a tree.",
        ),
        max_depth: read_max_depth(keys),
        min_leaf: keys.value(
            "min_leaf",
            MIN_LEAF_RANGE,
            default.min_leaf,
            "The minimum number of rows in a leaf, counted in proportion to their Hessians.",
        ),
        l2: keys.value("l2", L2_RANGE, default.l2, "The L2 penalty on the leaf values."),
        max_bins: keys.value(
            "max_bins",
            MAX_BINS_RANGE,
            default.max_bins,
            "The maximum number of bins of a numeric column.",
        ),
        sample_fraction: keys.value(
            "sample_fraction",
            SAMPLE_FRACTION_RANGE,
            default.sample_fraction,
            "The fraction of the rows that a tree samples at most; rows with larger gradients are likelier.",
        ),
        max_features: read_max_features(keys, default.max_features),
        splitter: keys.value(
            "splitter",
            SPLITTERS,
            default.splitter,
            "Whether a node tries one random split of a column, or all.",
        ),
        early_stopping,
        class_weight: read_class_weight(keys),
    };
    box_learner(keys, GradientBoosting::new(params))
}
