//! The keys of `svm` and `linear_svm`.

use super::class_weight::read_class_weight;
use super::kernel::{KernelKeys, read_gamma};
use super::scale::read_scale;
use crate::classifiers::linear::learner::LinearSvm;
use crate::classifiers::linear::params::{LinearSvmParams, Loss};
use crate::classifiers::svm::learner::Svm;
use crate::classifiers::svm::params::{COEF0_RANGE, DEGREE_RANGE, KernelType, SvmParams};
use crate::classifiers::svm_common::{C_RANGE, TOLERANCE_RANGE};
use crate::learn::learner::Learner;
use crate::settings::keys::Keys;
use crate::settings::kinds::{Choice, Flag};
use crate::spec::registry::{LearnerReader, box_learner};

const C_DESCRIPTION: &str = "The penalty for margin violations; a higher value regularises less.";

/// Reads a learner of type `svm`.
pub(crate) fn read_svm(keys: &mut Keys, reader: &LearnerReader) -> Box<dyn Learner> {
    let defaults = SvmParams::default();
    let kernels = [
        ("rbf", KernelType::Rbf),
        ("linear", KernelType::Linear),
        ("poly", KernelType::Poly),
        ("sigmoid", KernelType::Sigmoid),
    ];
    let params = SvmParams {
        kernel: keys.value("kernel", Choice(&kernels), defaults.kernel, "The kernel."),
        c: keys.value("c", C_RANGE, defaults.c, C_DESCRIPTION),
        gamma: read_gamma(keys),
        degree: keys.value("degree", DEGREE_RANGE, defaults.degree, "The degree of the polynomial kernel."),
        coef0: keys.value("coef0", COEF0_RANGE, defaults.coef0, "The constant in the polynomial and sigmoid kernels."),
        tolerance: keys.value(
            "tolerance",
            TOLERANCE_RANGE,
            defaults.tolerance,
            "The solver stops when the largest KKT violation is below this, as in LIBSVM.",
        ),
        scale: read_scale(keys),
        probability: keys.value(
            "probability",
            Flag,
            defaults.probability,
            "Whether scores are probabilities from Platt scaling, instead of decision scores.",
        ),
        class_weight: read_class_weight(keys),
    };
    let SvmParams { kernel, gamma, degree, coef0, .. } = params;
    KernelKeys { kernel, gamma, degree, coef0 }.declare(keys, reader);
    box_learner(keys, Svm::new(params))
}

/// Reads a learner of type `linear_svm`.
pub(crate) fn read_linear_svm(keys: &mut Keys, _: &LearnerReader) -> Box<dyn Learner> {
    let defaults = LinearSvmParams::default();
    let losses = [("squared_hinge", Loss::SquaredHinge), ("hinge", Loss::Hinge)];
    let params = LinearSvmParams {
        c: keys.value("c", C_RANGE, defaults.c, C_DESCRIPTION),
        loss: keys.value("loss", Choice(&losses), defaults.loss, "The loss function."),
        tolerance: keys.value(
            "tolerance",
            TOLERANCE_RANGE,
            defaults.tolerance,
            "The solver stops when the decision scores have about this error.",
        ),
        scale: read_scale(keys),
        class_weight: read_class_weight(keys),
    };
    box_learner(keys, LinearSvm::new(params))
}
