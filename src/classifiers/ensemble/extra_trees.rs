//! Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006): a forest whose candidate splits are random.

use super::bagging::{Bagging, BaggingParams};
use super::base_learner::BaseLearner;
use super::ensemble_model::Vote;
use super::random_forest::RandomForestParams;
use crate::classifiers::delegate::delegate_learner;
use crate::classifiers::tree::decision_tree::DecisionTree;
use crate::classifiers::tree::params::TreeParams;
use crate::error::{Error, Result};

/// The hyperparameters of [`ExtraTrees`]. Their defaults are those of [`RandomForestParams`].
#[derive(Clone, Debug)]
pub struct ExtraTreesParams {
    /// The hyperparameters of each tree.
    pub tree: TreeParams,
    /// The number of trees, from 1 to 100,000. Default: 100.
    pub members: usize,
    /// The fraction of the training rows or groups that each tree draws without replacement, in (0, 1]. Default: 1.
    pub sample_fraction: f64,
    /// How the trees' predictions are combined. Default: [`Vote::Soft`].
    pub vote: Vote,
    /// Whether to report the out-of-bag accuracy, which requires a `sample_fraction` below 1. Default: `false`.
    pub oob: bool,
}

impl Default for ExtraTreesParams {
    fn default() -> Self {
        let RandomForestParams { tree, members, sample_fraction, vote, oob } = RandomForestParams::default();
        Self { tree, members, sample_fraction, vote, oob }
    }
}

/// Extremely randomised trees, like scikit-learn's `ExtraTreesClassifier`: `type: extra_trees` in a spec.
///
/// Each node draws one random threshold or subset of categories for each sampled column, and keeps the best.
pub struct ExtraTrees(Bagging);

delegate_learner!(ExtraTrees);

impl ExtraTrees {
    /// Validates `params`.
    pub fn new(params: ExtraTreesParams) -> Result<Self> {
        let ExtraTreesParams { tree, members, sample_fraction, vote, oob } = params;
        if oob && sample_fraction == 1.0 {
            let message = "`oob` needs out-of-bag rows, and with `sample_fraction: 1` every extra tree has all rows";
            return Err(Error::invalid_parameter("oob", message).with_help("lower `sample_fraction`, or remove `oob`"));
        }
        let base = BaseLearner::new(DecisionTree::new(tree)?.with_random_splits());
        let bagging = Bagging::new(BaggingParams { base, members, sample_fraction, vote, oob })?;
        Ok(Self(bagging.without_member_cache().without_replacement()))
    }
}
