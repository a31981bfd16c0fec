//! The hyperparameters of the kernel SVM.

use crate::error::Result;
use crate::learn::class_weight::ClassWeight;
use crate::numeric::range::{Count, Number};
use crate::preprocessing::encoder::Encoder;
use crate::preprocessing::scale::Scale;

pub(crate) const DEFAULT_DEGREE: usize = 3;
pub(crate) const DEFAULT_COEF0: f64 = 0.0;

pub(crate) const DEGREE_RANGE: Count = Count(1, 100);
pub(crate) const COEF0_RANGE: Number = Number::Any;
pub(crate) const GAMMA_RANGE: Number = Number::Positive;

/// The kernel function of an SVM.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum KernelType {
    /// exp(-gamma |x - y|^2)
    #[default]
    Rbf,
    /// x . y
    Linear,
    /// (gamma x . y + coef0)^degree
    Poly,
    /// tanh(gamma x . y + coef0)
    Sigmoid,
}

impl KernelType {
    pub(crate) fn uses_gamma(self) -> bool {
        self != Self::Linear
    }

    pub(crate) fn uses_degree(self) -> bool {
        self == Self::Poly
    }

    pub(crate) fn uses_coef0(self) -> bool {
        matches!(self, Self::Poly | Self::Sigmoid)
    }
}

/// The kernel coefficient gamma, as LIBSVM and scikit-learn define it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Gamma {
    /// 1 / (number of features x variance of all values) of the encoded training rows.
    #[default]
    Scale,
    /// A positive number.
    Fixed(f64),
}

impl Gamma {
    /// Rejects a fixed value that is not positive and finite.
    pub(crate) fn validate(self) -> Result<()> {
        if let Self::Fixed(gamma) = self {
            GAMMA_RANGE.validate("gamma", gamma)?;
        }
        Ok(())
    }

    /// The value for the rows on which `encoder` was fitted. It is 1 if they have no variance.
    pub(crate) fn resolve(self, encoder: &Encoder) -> f64 {
        match self {
            Self::Fixed(gamma) => gamma,
            Self::Scale => {
                Some(1.0 / encoder.compute_total_variance()).filter(|gamma| gamma.is_finite()).unwrap_or(1.0)
            }
        }
    }
}

/// The hyperparameters of the kernel SVM. Each field is the spec key of the same name.
#[derive(Clone, Debug)]
pub struct SvmParams {
    /// The kernel function. Default: RBF.
    pub kernel: KernelType,
    /// The penalty for margin violations, the inverse of the regularisation strength. Positive; default 1.
    pub c: f64,
    /// The coefficient of every kernel but the linear one. Default: [`Gamma::Scale`].
    pub gamma: Gamma,
    /// The degree of the polynomial kernel, from 1 to 100. Default: 3.
    pub degree: usize,
    /// The constant term of the polynomial and sigmoid kernels. Finite; default 0.
    pub coef0: f64,
    /// The maximal KKT violation at which the solver stops, as in LIBSVM. Positive; default 0.001.
    pub tolerance: f64,
    /// The scaling of numeric columns. Default: [`Scale::Auto`].
    pub scale: Scale,
    /// Whether scores are probabilities from Platt scaling, instead of decision scores. Default: `false`.
    pub probability: bool,
    /// A factor on `c` for each class. Default: none.
    pub class_weight: Option<ClassWeight>,
}

impl Default for SvmParams {
    fn default() -> Self {
        Self {
            kernel: KernelType::default(),
            c: 1.0,
            gamma: Gamma::default(),
            degree: DEFAULT_DEGREE,
            coef0: DEFAULT_COEF0,
            tolerance: 1e-3,
            scale: Scale::default(),
            probability: false,
            class_weight: None,
        }
    }
}
