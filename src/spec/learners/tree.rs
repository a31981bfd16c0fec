//! The keys of `type: tree`, which `forest` and `extra_trees` share.

use super::class_weight::read_class_weight;
use crate::classifiers::tree::criterion::Criterion;
use crate::classifiers::tree::decision_tree::DecisionTree;
use crate::classifiers::tree::params::{
    CCP_ALPHA_RANGE, CategoricalSplit, FEATURE_COUNT_RANGE, FEATURE_FRACTION_RANGE, MAX_DEPTH_RANGE, MIN_GAIN_RANGE,
    MIN_LEAF_RANGE, MIN_SPLIT_RANGE, MaxFeatures, Pruning, TreeParams,
};
use crate::error::Result;
use crate::learn::learner::Learner;
use crate::settings::keys::Keys;
use crate::settings::kinds::{Choice, Kind};
use crate::settings::node::{Node, Value};
use crate::spec::registry::{LearnerReader, box_learner};
use serde_json::{Value as Json, json};

const CRITERIA: Choice<Criterion> =
    Choice(&[("gini", Criterion::Gini), ("entropy", Criterion::Entropy), ("gain_ratio", Criterion::GainRatio)]);

const CATEGORICAL_SPLITS: Choice<CategoricalSplit> =
    Choice(&[("binary", CategoricalSplit::Binary), ("multiway", CategoricalSplit::Multiway)]);

const COST_COMPLEXITY: Pruning = Pruning::CostComplexity { alpha: None };

const PRUNING_METHODS: Choice<Pruning> =
    Choice(&[("none", Pruning::None), ("cost_complexity", COST_COMPLEXITY), ("pessimistic", Pruning::Pessimistic)]);

const MAX_FEATURES_KEYWORDS: Choice<MaxFeatures> =
    Choice(&[("all", MaxFeatures::All), ("sqrt", MaxFeatures::Sqrt), ("log2", MaxFeatures::Log2)]);

/// Reads a learner of `type: tree`.
pub(crate) fn read_tree(keys: &mut Keys, _: &LearnerReader) -> Box<dyn Learner> {
    let params = read_tree_params(keys, MaxFeatures::All);
    box_learner(keys, DecisionTree::new(params))
}

/// Reads the hyperparameters of a tree. A manifest records the keys in the order in which they are read here.
pub(crate) fn read_tree_params(keys: &mut Keys, default_max_features: MaxFeatures) -> TreeParams {
    let default = TreeParams::default();
    TreeParams {
        criterion: keys.value("criterion", CRITERIA, default.criterion, "The measure of the quality of a split."),
        split: keys.value(
            "split",
            CATEGORICAL_SPLITS,
            default.split,
            "Whether a categorical column is split into two subsets, or into one branch per category.",
        ),
        max_depth: read_max_depth(keys),
        min_leaf: keys.value("min_leaf", MIN_LEAF_RANGE, default.min_leaf, "The minimum number of rows in a leaf."),
        min_split: keys.value(
            "min_split",
            MIN_SPLIT_RANGE,
            default.min_split,
            "The minimum number of rows in a node that is split.",
        ),
        min_gain: keys.value(
            "min_gain",
            MIN_GAIN_RANGE,
            default.min_gain,
            "The minimum gain of a split, multiplied by its node's fraction of the training weight.",
        ),
        max_features: read_max_features(keys, default_max_features),
        prune: read_pruning(keys),
        class_weight: read_class_weight(keys),
    }
}

pub(super) fn read_max_depth(keys: &mut Keys) -> Option<usize> {
    keys.read_optional("max_depth", MAX_DEPTH_RANGE, "The maximum number of splits between the root and a leaf.")
}

pub(super) fn read_max_features(keys: &mut Keys, default: MaxFeatures) -> MaxFeatures {
    let description = "The number of columns sampled at each node: `all`, `sqrt`, `log2`, a count or a fraction.";
    keys.value("max_features", MaxFeaturesKind, default, description)
}

fn read_pruning(keys: &mut Keys) -> Pruning {
    let default = if keys.has_value("ccp_alpha") { COST_COMPLEXITY } else { Pruning::None };
    let method = keys.value("prune", PRUNING_METHODS, default, "The pruning method.");
    let description = "The cost of a leaf in cost-complexity pruning; if absent, inner cross-validation selects it.";
    let alpha = keys.read_optional("ccp_alpha", CCP_ALPHA_RANGE, description);
    if method == COST_COMPLEXITY {
        return Pruning::CostComplexity { alpha };
    }
    if alpha.is_some() {
        let help = "remove `ccp_alpha`, or set `prune: cost_complexity`";
        keys.reject_key("ccp_alpha", "`ccp_alpha` applies only to cost-complexity pruning", help);
    }
    method
}

/// A keyword, a count or a fraction. `1` is a count, and `1.0` is a fraction.
struct MaxFeaturesKind;

impl Kind for MaxFeaturesKind {
    type Value = MaxFeatures;

    fn read(&self, node: &Node) -> Result<MaxFeatures> {
        let read_count = || FEATURE_COUNT_RANGE.read(node).map(MaxFeatures::Count);
        let read_fraction = || FEATURE_FRACTION_RANGE.read(node).map(MaxFeatures::Fraction);
        let result = match node.value {
            Value::Integer(_) => read_count(),
            _ => MAX_FEATURES_KEYWORDS.read(node).or_else(|_| read_fraction()).or_else(|_| read_count()),
        };
        let expected = "`all`, `sqrt`, `log2`, a count of columns, or a fraction above 0 and at most 1";
        result.map_err(|_| node.create_mismatch_error(expected))
    }

    fn write(&self, value: &MaxFeatures) -> Json {
        match value {
            MaxFeatures::Count(count) => json!(count),
            MaxFeatures::Fraction(fraction) => json!(fraction),
            keyword => MAX_FEATURES_KEYWORDS.write(keyword),
        }
    }

    fn json_schema(&self) -> Json {
        json!({"anyOf": [
            MAX_FEATURES_KEYWORDS.json_schema(),
            FEATURE_COUNT_RANGE.json_schema(),
            FEATURE_FRACTION_RANGE.json_schema(),
        ]})
    }
}
