//! The built-in learners. Each has a struct of hyperparameters, whose fields are its keys in a spec, and a `new` that
//! validates them.

pub(crate) mod command;
mod delegate;
pub(crate) mod ensemble;
pub(crate) mod gradient_boosting;
pub(crate) mod knn;
pub(crate) mod linear;
pub(crate) mod linfa;
pub(crate) mod majority;
pub(crate) mod naive_bayes;
pub(crate) mod one_vs_one;
pub(crate) mod python;
pub(crate) mod svm;
pub(crate) mod svm_common;
pub(crate) mod tree;
pub(crate) mod vote;

#[cfg(test)]
mod conformance_tests;

pub use command::learner::{CommandLearner, CommandParams};
pub use ensemble::adaboost::{AdaBoost, AdaBoostParams};
pub use ensemble::bagging::{Bagging, BaggingParams};
pub use ensemble::base_learner::BaseLearner;
pub use ensemble::ensemble_model::Vote;
pub use ensemble::extra_trees::{ExtraTrees, ExtraTreesParams};
pub use ensemble::random_forest::{RandomForest, RandomForestParams};
pub use ensemble::stacking::learner::{Stacking, StackingParams};
pub use ensemble::stacking::tuned_ensemble::TunedEnsemble;
pub use ensemble::voting::{Voting, VotingParams};
pub use gradient_boosting::learner::GradientBoosting;
pub use gradient_boosting::params::GradientBoostingParams;
pub use knn::learner::Knn;
pub use knn::params::{KnnParams, NeighborWeights};
pub use linear::learner::LinearSvm;
pub use linear::logistic::learner::LogisticRegression;
pub use linear::logistic::params::{LogisticRegressionParams, Penalty};
pub use linear::params::{LinearSvmParams, Loss};
#[cfg(feature = "linfa")]
pub use linfa::{
    ensemble::{LinfaAdaBoost, LinfaAdaBoostParams, LinfaBagging, LinfaBaggingParams},
    ftrl::{LinfaFtrl, LinfaFtrlParams},
    logistic::{LinfaLogistic, LinfaLogisticParams},
    naive_bayes::{LinfaDistribution, LinfaNaiveBayes, LinfaNaiveBayesParams},
    svm::{LinfaSvm, LinfaSvmParams},
    tree::{LinfaCriterion, LinfaTree, LinfaTreeParams},
};
pub use majority::Majority;
pub use naive_bayes::learner::NaiveBayes;
pub use naive_bayes::params::{Distribution, NaiveBayesParams};
pub use python::learner::PythonLearner;
pub use python::params::{EstimatorInput, PythonParams};
pub use svm::learner::Svm;
pub use svm::params::{Gamma, KernelType, SvmParams};
pub use tree::criterion::Criterion;
pub use tree::decision_tree::DecisionTree;
pub use tree::params::{CategoricalSplit, MaxFeatures, Pruning, Splitter, TreeParams};
