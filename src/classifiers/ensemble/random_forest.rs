//! The random forest (Breiman, 2001): bagged decision trees that sample their candidate features at each node.

use super::bagging::{Bagging, BaggingParams};
use super::base_learner::BaseLearner;
use super::ensemble_model::Vote;
use crate::classifiers::delegate::delegate_learner;
use crate::classifiers::tree::decision_tree::DecisionTree;
use crate::classifiers::tree::params::{MaxFeatures, TreeParams};
use crate::error::Result;

/// The hyperparameters of a [`RandomForest`].
#[derive(Clone, Debug)]
pub struct RandomForestParams {
    /// The hyperparameters of each tree. Default: those of [`TreeParams`], with [`MaxFeatures::Sqrt`].
    pub tree: TreeParams,
    /// The number of trees, from 1 to 100,000. Default: 100.
    pub members: usize,
    /// The size of a bootstrap sample as a fraction of the training rows or groups, in (0, 1]. Default: 1.
    pub sample_fraction: f64,
    /// How the trees' predictions are combined. Default: [`Vote::Soft`].
    pub vote: Vote,
    /// Whether to report the out-of-bag accuracy as a diagnostic. Default: `false`.
    pub oob: bool,
}

impl Default for RandomForestParams {
    fn default() -> Self {
        let tree = TreeParams { max_features: MaxFeatures::Sqrt, ..TreeParams::default() };
        Self { tree, members: 100, sample_fraction: 1.0, vote: Vote::Soft, oob: false }
    }
}

/// A random forest.
pub struct RandomForest(Bagging);

delegate_learner!(RandomForest);

impl RandomForest {
    /// Validates `params`.
    pub fn new(params: RandomForestParams) -> Result<Self> {
        let RandomForestParams { tree, members, sample_fraction, vote, oob } = params;
        let base = BaseLearner::new(DecisionTree::new(tree)?);
        Ok(Self(Bagging::new(BaggingParams { base, members, sample_fraction, vote, oob })?.without_member_cache()))
    }
}
