//! `linfa_bayes`: Gaussian, multinomial and Bernoulli naive Bayes.

use super::adapter::{
    Adapter, CostEstimate, FitInput, LinfaAlgorithm, LinfaModel, TableSize, predict_from_weights, to_fit_error,
};
use crate::classifiers::delegate::delegate_learner;
use crate::classifiers::naive_bayes::multinomial::{validate_count_dataset, validate_counts};
use crate::classifiers::naive_bayes::params::ALPHA_RANGE;
use crate::data::dataset::Dataset;
use crate::error::Result;
use crate::learn::context::FitResult;
use crate::metrics::predictions::Predictions;
use crate::numeric::range::Number;
use linfa::traits::Fit;
use linfa_bayes::{BernoulliNb, GaussianNb, MultinomialNb, NaiveBayes};
use ndarray::Array2;

pub(crate) const VAR_SMOOTHING_RANGE: Number = Number::Positive;

/// The distribution of the encoded features within a class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LinfaDistribution {
    /// A normal distribution for each feature.
    #[default]
    Gaussian,
    /// The values of a row are counts from one multinomial distribution. They must not be negative.
    Multinomial,
    /// Each feature is an indicator of whether its value is above 0.
    Bernoulli,
}

/// The hyperparameters of [`LinfaNaiveBayes`].
#[derive(Clone, Debug)]
pub struct LinfaNaiveBayesParams {
    /// The distribution of the features. Default: [`LinfaDistribution::Gaussian`].
    pub distribution: LinfaDistribution,
    /// The positive fraction of the largest feature variance that is added to every Gaussian variance. Default: 1e-9.
    pub var_smoothing: f64,
    /// The positive pseudo-count of the multinomial and Bernoulli distributions. Default: 1.
    pub alpha: f64,
}

impl Default for LinfaNaiveBayesParams {
    fn default() -> Self {
        Self { distribution: LinfaDistribution::default(), var_smoothing: 1e-9, alpha: 1.0 }
    }
}

/// linfa's naive Bayes.
pub struct LinfaNaiveBayes(Adapter<LinfaNaiveBayesParams>);

delegate_learner!(LinfaNaiveBayes);

impl LinfaNaiveBayes {
    /// Validates `params`.
    pub fn new(params: LinfaNaiveBayesParams) -> Result<Self> {
        VAR_SMOOTHING_RANGE.validate("var_smoothing", params.var_smoothing)?;
        ALPHA_RANGE.validate("alpha", params.alpha)?;
        Ok(Self(Adapter(params)))
    }
}

impl LinfaAlgorithm for LinfaNaiveBayesParams {
    fn validate_dataset(&self, data: &Dataset) -> Result<()> {
        if self.distribution == LinfaDistribution::Multinomial { validate_count_dataset(data) } else { Ok(()) }
    }

    fn estimate_cost(&self, size: &TableSize) -> CostEstimate {
        // The table and one class's rows; for indicators, also a binarised table.
        let table_count = if self.distribution == LinfaDistribution::Bernoulli { 3.0 } else { 2.0 };
        CostEstimate {
            seconds: 1e-8 * size.value_count * size.class_count,
            working_bytes: 8.0 * table_count * size.value_count + 32.0 * size.row_count,
            model_bytes: size.class_count * (16.0 * size.feature_count() + 256.0),
        }
    }

    fn fit(&self, input: &FitInput) -> FitResult<Box<dyn LinfaModel>> {
        let table = &*input.table;
        let model = match self.distribution {
            LinfaDistribution::Gaussian => {
                GaussianNb::params().var_smoothing(self.var_smoothing).fit(table).map(BayesModel::Gaussian)
            }
            LinfaDistribution::Multinomial => {
                validate_counts(input.train.data(), input.train.row_indices())?;
                MultinomialNb::params().alpha(self.alpha).fit(table).map(BayesModel::Multinomial)
            }
            LinfaDistribution::Bernoulli => {
                BernoulliNb::params().alpha(self.alpha).binarize(Some(0.0)).fit(table).map(BayesModel::Bernoulli)
            }
        };
        Ok(Box::new(model.map_err(to_fit_error)?))
    }
}

enum BayesModel {
    Gaussian(GaussianNb<f64, usize>),
    Multinomial(MultinomialNb<f64, usize>),
    Bernoulli(BernoulliNb<f64, usize>),
}

impl LinfaModel for BayesModel {
    /// The softmax of the joint log-likelihoods. linfa's `predict_proba` is infinite for a row far from every class.
    fn predict(&self, features: &Array2<f64>, class_count: usize) -> Predictions {
        let joint_log_likelihoods = match self {
            Self::Gaussian(model) => model.joint_log_likelihood(features.view()),
            Self::Multinomial(model) => model.joint_log_likelihood(features.view()),
            // linfa binarises the features in `fit` and `predict`, but not here.
            Self::Bernoulli(model) => model.joint_log_likelihood(features.mapv(|value| f64::from(value > 0.0)).view()),
        };
        let mut scores = vec![f64::NEG_INFINITY; features.nrows() * class_count];
        for (class, log_likelihoods) in joint_log_likelihoods {
            for (row, log_likelihood) in log_likelihoods.iter().enumerate() {
                scores[row * class_count + class] = log_likelihood.max(f64::MIN);
            }
        }
        for row_scores in scores.chunks_exact_mut(class_count) {
            let max_score = row_scores.iter().copied().fold(f64::MIN, f64::max);
            for score in row_scores {
                *score = libm::exp(*score - max_score);
            }
        }
        predict_from_weights(scores, class_count)
    }
}
