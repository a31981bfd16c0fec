//! The hyperparameters of the linear SVM.

use crate::learn::class_weight::ClassWeight;
use crate::preprocessing::scale::Scale;

/// The loss of a row with the label y = +1 or -1 and the decision score f.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Loss {
    /// max(0, 1 - y f)^2
    #[default]
    SquaredHinge,
    /// max(0, 1 - y f)
    Hinge,
}

/// The hyperparameters of the linear SVM. Each field is the spec key of the same name.
#[derive(Clone, Debug)]
pub struct LinearSvmParams {
    /// The weight of the loss, the inverse of the regularisation strength. Positive; default 1.
    pub c: f64,
    /// The loss function. Default: the squared hinge.
    pub loss: Loss,
    /// The approximate error of the decision scores at which the solver stops. Positive; default 0.0001.
    pub tolerance: f64,
    /// The scaling of numeric columns. Default: [`Scale::Auto`].
    pub scale: Scale,
    /// A factor on `c` for each class. Default: none.
    pub class_weight: Option<ClassWeight>,
}

impl Default for LinearSvmParams {
    fn default() -> Self {
        Self { c: 1.0, loss: Loss::default(), tolerance: 1e-4, scale: Scale::default(), class_weight: None }
    }
}
