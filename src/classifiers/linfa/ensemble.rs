//! `linfa_bagging` and `linfa_adaboost`: linfa's ensembles of its decision tree.

use super::adapter::{
    Adapter, CostEstimate, FitInput, LinfaAlgorithm, LinfaModel, TableSize, predict_from_weights, to_fit_error,
};
use super::tree::{LinfaTreeParams, Tree, measure_trees};
use crate::classifiers::delegate::delegate_learner;
use crate::classifiers::ensemble::adaboost::LEARNING_RATE_RANGE;
use crate::classifiers::ensemble::bagging::SAMPLE_FRACTION_RANGE;
use crate::classifiers::ensemble::base_learner::MEMBER_RANGE;
use crate::classifiers::vote::ScoreAccumulator;
use crate::error::Result;
use crate::learn::context::FitResult;
use crate::metrics::predictions::Predictions;
use crate::model_selection::calibration::Calibration;
use linfa::traits::{Fit, Predict};
use linfa_ensemble::{AdaBoost, AdaBoostParams, EnsembleLearner, EnsembleLearnerParams};
use ndarray::{Array1, Array2, Axis};
use rand::SeedableRng;
use rand::rngs::SmallRng;

fn estimate_ensemble_cost(base: &LinfaTreeParams, member_count: usize, size: &TableSize) -> CostEstimate {
    let tree = base.estimate_cost(size);
    CostEstimate {
        seconds: member_count as f64 * tree.seconds,
        // One resampled table is in memory at a time.
        working_bytes: tree.working_bytes + 16.0 * size.value_count,
        model_bytes: member_count as f64 * tree.model_bytes,
    }
}

fn create_rng(input: &FitInput) -> SmallRng {
    SmallRng::seed_from_u64(input.context.stream().to_seed())
}

/// Each class's fraction of the vote, from each member's labels and estimator weight.
fn predict_by_vote(
    votes: impl Iterator<Item = (Array1<usize>, f64)>,
    row_count: usize,
    class_count: usize,
) -> Predictions {
    let mut accumulator = ScoreAccumulator::new(row_count, class_count);
    for (labels, weight) in votes {
        for (row_index, &label) in labels.iter().enumerate() {
            accumulator.add_vote(row_index, label, weight);
        }
    }
    predict_from_weights(accumulator.into_sums(), class_count)
}

/// The hyperparameters of [`LinfaBagging`].
#[derive(Clone, Debug)]
pub struct LinfaBaggingParams {
    /// The hyperparameters of each tree.
    pub base: LinfaTreeParams,
    /// The number of trees, from 1 to 100,000. Default: 50.
    pub members: usize,
    /// The size of a bootstrap sample as a fraction of the training rows, in (0, 1]. Default: 1.
    pub sample_fraction: f64,
}

impl Default for LinfaBaggingParams {
    fn default() -> Self {
        Self { base: LinfaTreeParams::default(), members: 50, sample_fraction: 1.0 }
    }
}

/// linfa's bagged decision trees. They are not deterministic.
pub struct LinfaBagging(Adapter<LinfaBaggingParams>);

delegate_learner!(LinfaBagging);

impl LinfaBagging {
    /// Validates `params`.
    pub fn new(params: LinfaBaggingParams) -> Result<Self> {
        params.base.validate_ranges()?;
        MEMBER_RANGE.validate("members", params.members)?;
        SAMPLE_FRACTION_RANGE.validate("sample_fraction", params.sample_fraction)?;
        Ok(Self(Adapter(params)))
    }
}

impl LinfaAlgorithm for LinfaBaggingParams {
    const IS_DETERMINISTIC: bool = LinfaTreeParams::IS_DETERMINISTIC;

    fn estimate_cost(&self, size: &TableSize) -> CostEstimate {
        estimate_ensemble_cost(&self.base, self.members, size)
    }

    fn fit(&self, input: &FitInput) -> FitResult<Box<dyn LinfaModel>> {
        let params = EnsembleLearnerParams::new_fixed_rng(self.base.to_linfa_params(), create_rng(input))
            .ensemble_size(self.members)
            .bootstrap_proportion(self.sample_fraction);
        Ok(Box::new(params.fit(&*input.table).map_err(to_fit_error)?))
    }
}

impl LinfaModel for EnsembleLearner<Tree> {
    fn measure_bytes(&self) -> Option<usize> {
        Some(measure_trees(&self.models))
    }

    fn predict(&self, features: &Array2<f64>, class_count: usize) -> Predictions {
        let members = self.models.iter().zip(&self.model_features);
        let votes = members.map(|(tree, columns)| (tree.predict(&features.select(Axis(1), columns)), 1.0));
        predict_by_vote(votes, features.nrows(), class_count)
    }
}

/// The hyperparameters of [`LinfaAdaBoost`].
#[derive(Clone, Debug)]
pub struct LinfaAdaBoostParams {
    /// The hyperparameters of each tree. Default: those of [`LinfaTreeParams`], with a depth of 1.
    pub base: LinfaTreeParams,
    /// The maximum number of trees, from 1 to 100,000. Default: 50.
    pub members: usize,
    /// The positive factor on each estimator weight. Default: 1.
    pub learning_rate: f64,
    /// Whether the scores are calibrated to probabilities by inner cross-validation. Default: `false`.
    pub probability: bool,
}

impl Default for LinfaAdaBoostParams {
    fn default() -> Self {
        let base = LinfaTreeParams { max_depth: Some(1), ..LinfaTreeParams::default() };
        Self { base, members: 50, learning_rate: 1.0, probability: false }
    }
}

/// linfa's AdaBoost, which resamples the rows in each round. It is not deterministic.
pub struct LinfaAdaBoost(Calibration);

delegate_learner!(LinfaAdaBoost);

impl LinfaAdaBoost {
    /// Validates `params`.
    pub fn new(params: LinfaAdaBoostParams) -> Result<Self> {
        params.base.validate_ranges()?;
        MEMBER_RANGE.validate("members", params.members)?;
        LEARNING_RATE_RANGE.validate("learning_rate", params.learning_rate)?;
        let probability = params.probability;
        Ok(Self(Calibration::new(Adapter(params), probability)))
    }
}

impl LinfaAlgorithm for LinfaAdaBoostParams {
    const IS_DETERMINISTIC: bool = LinfaTreeParams::IS_DETERMINISTIC;

    fn estimate_cost(&self, size: &TableSize) -> CostEstimate {
        estimate_ensemble_cost(&self.base, self.members, size)
    }

    fn fit(&self, input: &FitInput) -> FitResult<Box<dyn LinfaModel>> {
        let params = AdaBoostParams::new_fixed_rng(self.base.to_linfa_params(), create_rng(input))
            .n_estimators(self.members)
            .learning_rate(self.learning_rate);
        Ok(Box::new(params.fit(&*input.table).map_err(to_fit_error)?))
    }
}

impl LinfaModel for AdaBoost<Tree, usize> {
    fn measure_bytes(&self) -> Option<usize> {
        Some(measure_trees(&self.models))
    }

    fn predict(&self, features: &Array2<f64>, class_count: usize) -> Predictions {
        let votes = self.models.iter().map(|tree| tree.predict(features)).zip(self.model_weights.iter().copied());
        predict_by_vote(votes, features.nrows(), class_count)
    }
}
