//! `linfa_logistic`: logistic regression with an L2 penalty; binomial for two classes, multinomial for more.

use super::adapter::{
    Adapter, CostEstimate, FitInput, LinfaAlgorithm, LinfaModel, TableSize, TrainingTable, to_fit_error,
};
use super::watchdog::run_with_timeout;
use crate::classifiers::delegate::delegate_learner;
use crate::error::Result;
use crate::learn::context::{FitError, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::numeric::range::{Count, Number};
use crate::numeric::sigmoid::complement_sigmoid;
use crate::preprocessing::scale::Scale;
use linfa::traits::Fit;
use linfa_logistic::{
    FittedLogisticRegression, LogisticRegression, MultiFittedLogisticRegression, MultiLogisticRegression,
};
use ndarray::{Array2, ArrayView2, Axis};

pub(crate) const C_RANGE: Number = Number::Positive;
pub(crate) const TOLERANCE_RANGE: Number = Number::Positive;
pub(crate) const ITERATION_RANGE: Count = Count::from(1);

/// linfa's multinomial loss is wrong for a row whose top logit is this far below the highest of all rows: ln(1e15).
const MAX_LOGIT_SPAN: f64 = 34.5;

/// A fit times out after this many seconds, plus [`TIMEOUT_FACTOR`] times the estimate for `max_iterations`.
const MIN_TIMEOUT_SECONDS: f64 = 3.0;

/// Covers long line searches, an unoptimised build and a loaded machine together.
const TIMEOUT_FACTOR: f64 = 500.0;

/// The hyperparameters of [`LinfaLogistic`].
#[derive(Clone, Debug)]
pub struct LinfaLogisticParams {
    /// The positive inverse of the regularisation strength. Default: 1.
    pub c: f64,
    /// The positive gradient norm at which the solver stops. Default: 1e-4.
    pub tolerance: f64,
    /// The maximum number of L-BFGS iterations; at least 1. Default: 100.
    pub max_iterations: usize,
    /// How numeric features are scaled. Default: [`Scale::Auto`].
    pub scale: Scale,
}

impl Default for LinfaLogisticParams {
    fn default() -> Self {
        Self { c: 1.0, tolerance: 1e-4, max_iterations: 100, scale: Scale::Auto }
    }
}

/// linfa's logistic regression.
pub struct LinfaLogistic(Adapter<LinfaLogisticParams>);

delegate_learner!(LinfaLogistic);

impl LinfaLogistic {
    /// Validates `params`.
    pub fn new(params: LinfaLogisticParams) -> Result<Self> {
        C_RANGE.validate("c", params.c)?;
        TOLERANCE_RANGE.validate("tolerance", params.tolerance)?;
        ITERATION_RANGE.validate("max_iterations", params.max_iterations)?;
        Ok(Self(Adapter(params)))
    }
}

impl LinfaAlgorithm for LinfaLogisticParams {
    const HAS_LOG_ODDS: bool = true;

    fn scale(&self) -> Scale {
        self.scale
    }

    fn estimate_cost(&self, size: &TableSize) -> CostEstimate {
        let weight_bytes = 8.0 * (size.feature_count() + 1.0) * size.class_count;
        CostEstimate {
            seconds: self.max_iterations.min(1000) as f64 * estimate_iteration_seconds(size),
            // L-BFGS keeps ten pairs of vectors, and about as many copies of its state.
            working_bytes: 8.0 * size.value_count + 48.0 * size.row_count * size.class_count + 32.0 * weight_bytes,
            model_bytes: weight_bytes + 256.0,
        }
    }

    fn fit(&self, input: &FitInput) -> FitResult<Box<dyn LinfaModel>> {
        let alpha = 1.0 / self.c;
        let tolerance = self.tolerance;
        let max_iterations = self.max_iterations as u64;
        let is_binomial = input.size.class_count == 2.0;
        let table = input.table.clone();
        let run_solver = move || {
            if is_binomial {
                let params = LogisticRegression::new().alpha(alpha).gradient_tolerance(tolerance);
                params.max_iterations(max_iterations).fit(&*table).map(LogisticModel::Binomial).map_err(to_fit_error)
            } else {
                let params = MultiLogisticRegression::new().alpha(alpha).gradient_tolerance(tolerance);
                params.max_iterations(max_iterations).fit(&*table).map(LogisticModel::Multinomial).map_err(to_fit_error)
            }
        };
        // The line search has no iteration limit, and never ends once its direction is NaN.
        let timeout_seconds =
            MIN_TIMEOUT_SECONDS + TIMEOUT_FACTOR * max_iterations as f64 * estimate_iteration_seconds(&input.size);
        let model = run_with_timeout(timeout_seconds, run_solver)?.ok_or_else(|| {
            FitError::Other("linfa's line search did not terminate; set `scale: standard`, or lower `c`".into())
        })??;
        if model.compute_max_gradient(&input.table, alpha) > tolerance {
            input.context.add_diagnostic(FitDiagnostic::Unconverged);
            if model.compute_logit_span(&input.table.records) > MAX_LOGIT_SPAN {
                input.context.add_diagnostic(FitDiagnostic::UnconvergedCause(
                    "linfa's multinomial loss is wrong where the top logits of the rows span more than 34, as \
                     outliers make them do (its `log_sum_exp` subtracts the maximum of all rows, not of each); \
                     clip the outliers or lower `c`"
                        .into(),
                ));
            }
        }
        Ok(Box::new(model))
    }
}

fn estimate_iteration_seconds(size: &TableSize) -> f64 {
    size.class_count * (2e-9 * size.value_count + 4e-8 * (size.row_count + size.feature_count()))
}

enum LogisticModel {
    Binomial(FittedLogisticRegression<f64, usize>),
    Multinomial(MultiFittedLogisticRegression<f64, usize>),
}

impl LogisticModel {
    /// The classes that have coefficients. Of two, that is the more frequent one.
    fn modeled_classes(&self) -> &[usize] {
        match self {
            Self::Binomial(model) => std::slice::from_ref(&model.labels().pos.class),
            Self::Multinomial(model) => model.classes(),
        }
    }

    /// One column for each of [`Self::modeled_classes`].
    fn coefficient_matrix(&self) -> ArrayView2<'_, f64> {
        match self {
            Self::Binomial(model) => model.params().view().insert_axis(Axis(1)),
            Self::Multinomial(model) => model.params().view(),
        }
    }

    /// One column for each of [`Self::modeled_classes`].
    fn predict_probabilities(&self, features: &Array2<f64>) -> Array2<f64> {
        match self {
            Self::Binomial(model) => model.predict_probabilities(features).insert_axis(Axis(1)),
            Self::Multinomial(model) => model.predict_probabilities(features),
        }
    }

    /// The range over the rows of each row's highest logit; 0 for the binomial loss, which it does not affect.
    fn compute_logit_span(&self, features: &Array2<f64>) -> f64 {
        let Self::Multinomial(model) = self else { return 0.0 };
        let logits = features.dot(model.params()) + model.intercept();
        let top_logits = logits.fold_axis(Axis(1), f64::NEG_INFINITY, |top, &logit| top.max(logit));
        top_logits.fold(f64::NEG_INFINITY, |a, &b| a.max(b)) - top_logits.fold(f64::INFINITY, |a, &b| a.min(b))
    }

    /// The maximum norm of the objective's gradient, divided by the row count. linfa does not report convergence.
    fn compute_max_gradient(&self, table: &TrainingTable, alpha: f64) -> f64 {
        let classes = self.modeled_classes();
        let mut residuals = self.predict_probabilities(&table.records);
        for ((row, column), residual) in residuals.indexed_iter_mut() {
            *residual -= f64::from(table.targets[row] == classes[column]);
        }
        let coefficient_gradient = table.records.t().dot(&residuals) + &self.coefficient_matrix() * alpha;
        let intercept_gradient = residuals.sum_axis(Axis(0));
        let gradient = coefficient_gradient.iter().chain(&intercept_gradient);
        gradient.fold(0.0, |max, component| component.abs().max(max)) / residuals.nrows() as f64
    }
}

impl LinfaModel for LogisticModel {
    fn predict(&self, features: &Array2<f64>, class_count: usize) -> Predictions {
        let classes = self.modeled_classes();
        let mut scores = vec![0.0; features.nrows() * class_count];
        for ((row, column), &probability) in self.predict_probabilities(features).indexed_iter() {
            scores[row * class_count + classes[column]] = probability;
        }
        if let Self::Binomial(model) = self {
            let logits = features.dot(model.params()) + model.intercept();
            for (scores, &logit) in scores.chunks_exact_mut(class_count).zip(&logits) {
                scores[model.labels().neg.class] = complement_sigmoid(scores[classes[0]], logit);
            }
        }
        Predictions::from_scores(scores, class_count, ScoreKind::Probability)
    }
}
