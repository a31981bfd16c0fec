//! The hyperparameters of naive Bayes.

use crate::numeric::range::Number;

/// The valid values of the hyperparameter `alpha`.
pub(crate) const ALPHA_RANGE: Number = Number::Positive;

/// The distribution of the numeric columns within a class. A categorical column always has a categorical one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Distribution {
    /// [`Distribution::Multinomial`] for sparse data whose training values are non-negative and at least 80% zero,
    /// and otherwise [`Distribution::Gaussian`]. The terms of a text are multinomial, and numbers beside them Gaussian.
    #[default]
    Auto,
    /// A normal distribution for each column.
    Gaussian,
    /// The values of a row are counts from one multinomial distribution. They must not be negative.
    Multinomial,
    /// Each column is an indicator of whether its value is above 0.
    Bernoulli,
}

/// The hyperparameters of naive Bayes. Each field is the spec key of the same name.
#[derive(Clone, Debug)]
pub struct NaiveBayesParams {
    /// The distribution of the numeric columns. Default: [`Distribution::Auto`].
    pub distribution: Distribution,
    /// The pseudo-count that is added to every count of a categorical, multinomial or Bernoulli distribution.
    /// Positive; default 1.
    pub alpha: f64,
}

impl Default for NaiveBayesParams {
    fn default() -> Self {
        Self { distribution: Distribution::default(), alpha: 1.0 }
    }
}
