//! `linfa_ftrl`: online logistic regression by FTRL-Proximal (McMahan et al., 2013); one-vs-rest for several classes.

use super::adapter::{Adapter, CostEstimate, FitInput, LinfaAlgorithm, LinfaModel, TableSize, to_fit_error};
use crate::classifiers::delegate::delegate_learner;
use crate::error::{Error, Result};
use crate::learn::context::{FitError, FitResult};
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::numeric::range::{Count, Number};
use crate::numeric::sigmoid::apply_softmax;
use crate::preprocessing::scale::Scale;
use linfa::traits::FitWith;
use linfa::{DatasetBase, ParamGuard};
use linfa_ftrl::Ftrl;
use ndarray::{Array1, Array2, Axis, s};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use std::collections::BTreeSet;

pub(crate) const LEARNING_RATE_RANGE: Number = Number::Positive;
pub(crate) const BETA_RANGE: Number = Number::NonNegative;
pub(crate) const PENALTY_RANGE: Number = Number::NonNegative;
pub(crate) const EPOCH_RANGE: Count = Count::from(1);
pub(crate) const BATCH_SIZE_RANGE: Count = Count::from(1);

/// The hyperparameters of [`LinfaFtrl`].
#[derive(Clone, Debug)]
pub struct LinfaFtrlParams {
    /// The positive numerator of each feature's learning rate, which linfa calls `alpha`. Default: 0.1.
    pub learning_rate: f64,
    /// The non-negative constant in the denominator of each feature's learning rate. Default: 1.
    pub beta: f64,
    /// The L1 penalty, from 0 to 1. Default: 0.5.
    pub l1: f64,
    /// The L2 penalty, from 0 to 1. Default: 0.5.
    pub l2: f64,
    /// The number of passes over the training rows; at least 1. Default: 5.
    pub epochs: usize,
    /// The number of rows in each update; at least 1. Default: 1.
    pub batch_size: usize,
    /// How numeric features are scaled. Default: [`Scale::Auto`].
    pub scale: Scale,
}

impl Default for LinfaFtrlParams {
    fn default() -> Self {
        Self { learning_rate: 0.1, beta: 1.0, l1: 0.5, l2: 0.5, epochs: 5, batch_size: 1, scale: Scale::Auto }
    }
}

/// linfa's follow-the-regularised-leader classifier.
pub struct LinfaFtrl(Adapter<LinfaFtrlParams>);

delegate_learner!(LinfaFtrl);

impl LinfaFtrl {
    /// Validates `params`.
    pub fn new(params: LinfaFtrlParams) -> Result<Self> {
        LEARNING_RATE_RANGE.validate("learning_rate", params.learning_rate)?;
        BETA_RANGE.validate("beta", params.beta)?;
        for (name, penalty) in [("l1", params.l1), ("l2", params.l2)] {
            if !(0.0..=1.0).contains(&penalty) {
                return Err(Error::invalid_parameter(name, format!("`{name}` must be from 0 to 1, found {penalty:?}")));
            }
        }
        EPOCH_RANGE.validate("epochs", params.epochs)?;
        BATCH_SIZE_RANGE.validate("batch_size", params.batch_size)?;
        Ok(Self(Adapter(params)))
    }
}

impl LinfaFtrlParams {
    /// The weights that separate `class` from the others. The last is the intercept, which linfa lacks.
    fn fit_class(&self, input: &FitInput, class: usize) -> FitResult<Array1<f64>> {
        let table = &input.table;
        let feature_count = table.records.ncols();
        let stream = input.context.stream();
        let params = Ftrl::params_with_rng(SmallRng::seed_from_u64(stream.to_seed()));
        let params = params.alpha(self.learning_rate).beta(self.beta).l1_ratio(self.l1).l2_ratio(self.l2);
        let params = params.check().map_err(to_fit_error)?;
        let mut model = Ftrl::new(params.clone(), feature_count + 1);
        let mut rows: Vec<usize> = (0..table.records.nrows()).collect();
        for epoch in 0..self.epochs {
            input.context.check()?;
            stream.step("ftrl epoch", epoch as u64).to_rng().shuffle(&mut rows);
            for batch in rows.chunks(self.batch_size) {
                let mut features = Array2::<f64>::ones((batch.len(), feature_count + 1));
                for (mut features, &row) in features.axis_iter_mut(Axis(0)).zip(batch) {
                    features.slice_mut(s![..feature_count]).assign(&table.records.row(row));
                }
                let targets: Array1<bool> = batch.iter().map(|&row| table.targets[row] == class).collect();
                model = params.fit_with(Some(model), &DatasetBase::new(features, targets)).map_err(to_fit_error)?;
            }
        }
        let weights = model.get_weights();
        if weights.iter().all(|weight| weight.is_finite()) {
            Ok(weights)
        } else {
            Err(FitError::Other("linfa's FTRL weights are not finite; set `scale: standard`, or raise `beta`".into()))
        }
    }
}

impl LinfaAlgorithm for LinfaFtrlParams {
    const HAS_LOG_ODDS: bool = true;

    fn scale(&self) -> Scale {
        self.scale
    }

    fn estimate_cost(&self, size: &TableSize) -> CostEstimate {
        let model_count = if size.class_count > 2.0 { size.class_count } else { 1.0 };
        let update_count = (size.row_count / self.batch_size as f64).ceil();
        let epoch_seconds = 2e-9 * size.value_count + update_count * (1e-6 + 1.5e-8 * size.feature_count());
        let batch_row_count = size.row_count.min(self.batch_size as f64);
        let weight_bytes = 8.0 * (size.feature_count() + 1.0);
        CostEstimate {
            seconds: model_count * self.epochs as f64 * epoch_seconds,
            working_bytes: 8.0 * size.value_count + 48.0 * size.row_count + (batch_row_count + 8.0) * weight_bytes,
            model_bytes: model_count * weight_bytes,
        }
    }

    fn fit(&self, input: &FitInput) -> FitResult<Box<dyn LinfaModel>> {
        let mut classes: BTreeSet<usize> = input.table.targets.iter().copied().collect();
        let reference_class = if classes.len() == 2 { classes.pop_first() } else { None };
        let fit_class = |class| Ok((class, self.fit_class(input, class)?));
        let class_weights = classes.into_iter().map(fit_class).collect::<FitResult<_>>()?;
        Ok(Box::new(FtrlModel { class_weights, reference_class }))
    }
}

struct FtrlModel {
    /// Each modelled class, with the result of [`LinfaFtrlParams::fit_class`].
    class_weights: Vec<(usize, Array1<f64>)>,
    /// Of two classes, the one without weights.
    reference_class: Option<usize>,
}

/// The logarithm of the sigmoid of `logit`, without underflow.
fn compute_log_sigmoid(logit: f64) -> f64 {
    logit.min(0.0) - libm::log1p(libm::exp(-logit.abs()))
}

impl LinfaModel for FtrlModel {
    /// The classes' sigmoids, normalised. linfa's `predict` rounds to single precision, which ties confident rows.
    fn predict(&self, features: &Array2<f64>, class_count: usize) -> Predictions {
        let feature_count = features.ncols();
        let mut scores = vec![f64::NEG_INFINITY; features.nrows() * class_count];
        for (features, scores) in features.axis_iter(Axis(0)).zip(scores.chunks_exact_mut(class_count)) {
            for (class, weights) in &self.class_weights {
                let logit = features.dot(&weights.slice(s![..feature_count])) + weights[feature_count];
                scores[*class] = compute_log_sigmoid(logit).max(f64::MIN);
                if let Some(reference_class) = self.reference_class {
                    scores[reference_class] = compute_log_sigmoid(-logit);
                }
            }
            apply_softmax(scores);
        }
        Predictions::from_scores(scores, class_count, ScoreKind::Probability)
    }
}
