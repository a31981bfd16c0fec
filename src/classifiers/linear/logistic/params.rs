//! The hyperparameters of logistic regression.

use crate::learn::class_weight::ClassWeight;
use crate::preprocessing::scale::Scale;

/// The penalty on the coefficients w. The intercept is not penalised.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Penalty {
    /// Half the sum of w^2 (ridge).
    #[default]
    L2,
    /// The sum of |w| (lasso), which sets some coefficients to exactly 0.
    L1,
}

/// The hyperparameters of logistic regression. Each field is the spec key of the same name.
#[derive(Clone, Debug)]
pub struct LogisticRegressionParams {
    /// The weight of the loss, the inverse of the regularisation strength. Positive; default 1.
    pub c: f64,
    /// The penalty. Default: [`Penalty::L2`].
    pub penalty: Penalty,
    /// The scaling of numeric columns. Default: [`Scale::Auto`].
    pub scale: Scale,
    /// A factor on the weight of each class's rows. Default: none.
    pub class_weight: Option<ClassWeight>,
}

impl Default for LogisticRegressionParams {
    fn default() -> Self {
        Self { c: 1.0, penalty: Penalty::default(), scale: Scale::default(), class_weight: None }
    }
}
