//! The learner types that wrap linfa.

use super::class_weight::read_class_weight;
use super::ensemble::read_learning_rate;
use super::kernel::{KernelKeys, read_gamma};
use super::probability::read_probability;
use super::scale::read_scale;
use crate::classifiers::ensemble::bagging::SAMPLE_FRACTION_RANGE;
use crate::classifiers::ensemble::base_learner::MEMBER_RANGE;
use crate::classifiers::linfa::ensemble::{LinfaAdaBoost, LinfaAdaBoostParams, LinfaBagging, LinfaBaggingParams};
use crate::classifiers::linfa::ftrl::{self, LinfaFtrl, LinfaFtrlParams};
use crate::classifiers::linfa::logistic::{self, LinfaLogistic, LinfaLogisticParams};
use crate::classifiers::linfa::naive_bayes::{
    LinfaDistribution, LinfaNaiveBayes, LinfaNaiveBayesParams, VAR_SMOOTHING_RANGE,
};
use crate::classifiers::linfa::svm::{self, LinfaSvm, LinfaSvmParams};
use crate::classifiers::linfa::tree::{LinfaCriterion, LinfaTree, LinfaTreeParams};
use crate::classifiers::naive_bayes::params::ALPHA_RANGE;
use crate::classifiers::svm::params::KernelType;
use crate::classifiers::tree::params::{MAX_DEPTH_RANGE, MIN_GAIN_RANGE, MIN_LEAF_RANGE, MIN_SPLIT_RANGE};
use crate::learn::learner::Learner;
use crate::settings::keys::Keys;
use crate::settings::kinds::Choice;
use crate::settings::node::Node;
use crate::spec::conditional_key::KeyUsage;
use crate::spec::postprocessing::{CALIBRATE_KEY, THRESHOLD_KEY};
use crate::spec::registry::{LearnerReader, box_learner};
use crate::spec::step_registry::PREPROCESS_KEY;
use serde_json::{Value as Json, json};

fn read_tree_params(keys: &mut Keys) -> LinfaTreeParams {
    let LinfaTreeParams { criterion, min_leaf, min_split, min_gain, .. } = LinfaTreeParams::default();
    let criteria = Choice(&[("gini", LinfaCriterion::Gini), ("entropy", LinfaCriterion::Entropy)]);
    LinfaTreeParams {
        criterion: keys.value("criterion", criteria, criterion, "The impurity measure."),
        max_depth: keys.read_optional("max_depth", MAX_DEPTH_RANGE, "The maximum depth of a leaf."),
        min_leaf: keys.value("min_leaf", MIN_LEAF_RANGE, min_leaf, "The minimum rows in a leaf."),
        min_split: keys.value("min_split", MIN_SPLIT_RANGE, min_split, "The minimum rows to split a node."),
        min_gain: keys.value("min_gain", MIN_GAIN_RANGE, min_gain, "The minimum impurity decrease of a split."),
    }
}

/// Reads `linfa_tree`.
pub(crate) fn read_tree(keys: &mut Keys, _: &LearnerReader) -> Box<dyn Learner> {
    let params = read_tree_params(keys);
    box_learner(keys, LinfaTree::new(params))
}

/// Reads the key `base` of an ensemble, which must be a `linfa_tree` with only its own keys.
fn read_base_tree(keys: &mut Keys, reader: &LearnerReader, default: Json) -> LinfaTreeParams {
    let settings = reader.read_base(keys, default, "The settings of a `linfa_tree`.").settings;
    if settings["type"] != "linfa_tree" {
        let help = "use `linfa_tree`, or put this base in foldwise's own `bagging` or `adaboost`";
        keys.reject_key("base", "linfa's ensembles take only linfa's tree", help);
        return LinfaTreeParams::default();
    }
    if settings.get("tune").is_some() {
        let help = "move `tune` to the ensemble and use a dotted key, as in `base.max_depth`";
        keys.reject_key("base", "the base of linfa's ensembles cannot have its own `tune`", help);
        return LinfaTreeParams::default();
    }
    if let Some(key) = [PREPROCESS_KEY, CALIBRATE_KEY, THRESHOLD_KEY].iter().find(|key| settings.get(key).is_some()) {
        let help = format!("move `{key}` to the ensemble, or use foldwise's own `bagging`");
        keys.reject_key("base", format!("the base of linfa's ensembles cannot have its own `{key}`"), help);
        return LinfaTreeParams::default();
    }
    let mut node = Node::from_json(&settings);
    node.remove_key("type");
    let (params, _) = Keys::read(&node, read_tree_params).expect("resolved settings are valid");
    params
}

fn read_tree_count(keys: &mut Keys, default: usize) -> usize {
    keys.value("members", MEMBER_RANGE, default, "The number of trees.")
}

/// Reads `linfa_bagging`.
pub(crate) fn read_bagging(keys: &mut Keys, reader: &LearnerReader) -> Box<dyn Learner> {
    let default = LinfaBaggingParams::default();
    let description = "The size of a bootstrap sample, as a fraction of the training rows.";
    let params = LinfaBaggingParams {
        base: read_base_tree(keys, reader, json!({"type": "linfa_tree"})),
        members: read_tree_count(keys, default.members),
        sample_fraction: keys.value("sample_fraction", SAMPLE_FRACTION_RANGE, default.sample_fraction, description),
    };
    box_learner(keys, LinfaBagging::new(params))
}

/// Reads `linfa_adaboost`.
pub(crate) fn read_adaboost(keys: &mut Keys, reader: &LearnerReader) -> Box<dyn Learner> {
    let default = LinfaAdaBoostParams::default();
    let params = LinfaAdaBoostParams {
        base: read_base_tree(keys, reader, json!({"type": "linfa_tree", "max_depth": default.base.max_depth})),
        members: read_tree_count(keys, default.members),
        learning_rate: read_learning_rate(keys, default.learning_rate),
        probability: read_probability(keys, reader),
    };
    box_learner(keys, LinfaAdaBoost::new(params))
}

/// Reads `linfa_svm`.
pub(crate) fn read_svm(keys: &mut Keys, reader: &LearnerReader) -> Box<dyn Learner> {
    let LinfaSvmParams { kernel, c, degree, coef0, tolerance, .. } = LinfaSvmParams::default();
    let kernels = Choice(&[("rbf", KernelType::Rbf), ("linear", KernelType::Linear), ("poly", KernelType::Poly)]);
    let params = LinfaSvmParams {
        kernel: keys.value("kernel", kernels, kernel, "The kernel; linfa has no sigmoid."),
        c: keys.value("c", svm::C_RANGE, c, "The penalty on margin violations."),
        gamma: read_gamma(keys),
        degree: keys.value("degree", svm::DEGREE_RANGE, degree, "The degree of the polynomial kernel."),
        coef0: keys.value("coef0", svm::COEF0_RANGE, coef0, "The constant term of the polynomial kernel."),
        tolerance: keys.value("tolerance", svm::TOLERANCE_RANGE, tolerance, "The solver's stopping tolerance."),
        scale: read_scale(keys),
        class_weight: read_class_weight(keys),
    };
    let LinfaSvmParams { kernel, gamma, degree, coef0, .. } = params;
    KernelKeys { kernel, gamma, degree, coef0 }.declare(keys, reader);
    box_learner(keys, LinfaSvm::new(params))
}

/// Reads `linfa_logistic`.
pub(crate) fn read_logistic(keys: &mut Keys, _: &LearnerReader) -> Box<dyn Learner> {
    let LinfaLogisticParams { c, tolerance, max_iterations, .. } = LinfaLogisticParams::default();
    let description = "The maximum number of L-BFGS iterations.";
    let params = LinfaLogisticParams {
        c: keys.value("c", logistic::C_RANGE, c, "The inverse of the regularisation strength."),
        tolerance: keys.value("tolerance", logistic::TOLERANCE_RANGE, tolerance, "The solver's gradient tolerance."),
        max_iterations: keys.value("max_iterations", logistic::ITERATION_RANGE, max_iterations, description),
        scale: read_scale(keys),
    };
    box_learner(keys, LinfaLogistic::new(params))
}

/// Reads `linfa_ftrl`.
pub(crate) fn read_ftrl(keys: &mut Keys, _: &LearnerReader) -> Box<dyn Learner> {
    let LinfaFtrlParams { learning_rate, beta, l1, l2, epochs, batch_size, .. } = LinfaFtrlParams::default();
    let description = "The numerator of each feature's learning rate; linfa's `alpha`.";
    let params = LinfaFtrlParams {
        learning_rate: keys.value("learning_rate", ftrl::LEARNING_RATE_RANGE, learning_rate, description),
        beta: keys.value("beta", ftrl::BETA_RANGE, beta, "The constant in the learning rate's denominator."),
        l1: keys.value("l1", ftrl::PENALTY_RANGE, l1, "The L1 penalty; at most 1."),
        l2: keys.value("l2", ftrl::PENALTY_RANGE, l2, "The L2 penalty; at most 1."),
        epochs: keys.value("epochs", ftrl::EPOCH_RANGE, epochs, "The number of passes over the training rows."),
        batch_size: keys.value("batch_size", ftrl::BATCH_SIZE_RANGE, batch_size, "The number of rows in an update."),
        scale: read_scale(keys),
    };
    box_learner(keys, LinfaFtrl::new(params))
}

/// Reads `linfa_bayes`.
pub(crate) fn read_naive_bayes(keys: &mut Keys, reader: &LearnerReader) -> Box<dyn Learner> {
    let default = LinfaNaiveBayesParams::default();
    let distributions = Choice(&[
        ("gaussian", LinfaDistribution::Gaussian),
        ("multinomial", LinfaDistribution::Multinomial),
        ("bernoulli", LinfaDistribution::Bernoulli),
    ]);
    let description = "The fraction of the largest variance that is added to every variance.";
    let params = LinfaNaiveBayesParams {
        distribution: keys.value("distribution", distributions, default.distribution, "The features' distribution."),
        var_smoothing: keys.value("var_smoothing", VAR_SMOOTHING_RANGE, default.var_smoothing, description),
        alpha: keys.value("alpha", ALPHA_RANGE, default.alpha, "The multinomial and Bernoulli pseudo-count."),
    };
    let is_gaussian = params.distribution == LinfaDistribution::Gaussian;
    let usages = [
        KeyUsage {
            name: "var_smoothing",
            controlling_key: "distribution",
            is_used: is_gaussian,
            is_default: params.var_smoothing == default.var_smoothing,
            help: "set `distribution: gaussian`",
        },
        KeyUsage {
            name: "alpha",
            controlling_key: "distribution",
            is_used: !is_gaussian,
            is_default: params.alpha == default.alpha,
            help: "choose a `distribution` other than `gaussian`",
        },
    ];
    for usage in usages {
        reader.declare_conditional_key(keys, usage);
    }
    box_learner(keys, LinfaNaiveBayes::new(params))
}
