//! The extension API: the traits that a classifier or a step implements, and what a fit receives and returns.

pub(crate) mod additive_model;
pub(crate) mod class_weight;
pub(crate) mod context;
pub(crate) mod diagnostic;
pub(crate) mod explanation;
pub(crate) mod fit_and_predict;
pub(crate) mod fit_cache;
pub(crate) mod learner;
pub(crate) mod postprocessing;
pub(crate) mod scheduling;
pub(crate) mod step;
pub(crate) mod time_accounting;
pub(crate) mod view;

pub use crate::spec::registry::{ConfiguredLearner, LearnerReader, Registry};
pub use additive_model::AdditiveModel;
pub use class_weight::{ClassWeight, LabelWeight};
pub use context::{FitContext, FitError, FitResult};
pub use diagnostic::FitDiagnostic;
pub use explanation::{
    Explanation, Hyperplane, LogitFunction, NodeDescription, NodeSplit, PostprocessedExplanation,
    TransformedExplanation,
};
pub use fit_cache::{CacheKey, FitCache};
pub use learner::{Abilities, Learner, Model, Needs, TextInput};
pub use postprocessing::{CalibrationCurve, ThresholdSelection, ThresholdStatus};
pub use scheduling::{GroupKey, Precomputation, SchedulingHints};
pub use step::{FittedStep, Step, Transform};
pub use view::View;

/// Imputation, scaling and one-hot encoding, fitted on training rows only.
pub mod features {
    pub use crate::preprocessing::encoder::Encoder;
    pub use crate::preprocessing::scale::Scale;
}
