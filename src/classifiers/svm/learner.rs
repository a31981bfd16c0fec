//! The kernel SVM as a [`Learner`], and its choice of floating-point precision.

use super::kernel::Kernel;
use super::memory_plan::{estimate_model_bytes, estimate_needs};
use super::model::SvmModel;
use super::params::{COEF0_RANGE, DEGREE_RANGE, Gamma, KernelType, SvmParams};
use super::refitted_calibration::{PairwiseModel, fit_with_refitted_folds};
use super::training::fit_one_vs_one;
use super::training_matrix::TrainingMatrix;
use crate::classifiers::svm_common::{C_RANGE, MAX_KERNEL_VALUE, TOLERANCE_RANGE, create_overflow_error};
use crate::data::dataset::{Dataset, Shape};
use crate::error::Result;
use crate::learn::class_weight::ClassWeight;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::learner::{Abilities, Learner, Model, Needs};
use crate::learn::scheduling::{GroupKey, SchedulingHints};
use crate::learn::view::View;
use crate::metrics::predictions::ScoreKind;
use std::sync::Arc;

/// A C-support vector classifier with a kernel, like LIBSVM's and scikit-learn's `SVC`: `type: svm` in a spec.
/// It handles more than two classes one-vs-one.
#[derive(Clone, Debug)]
pub struct Svm {
    params: SvmParams,
}

impl Svm {
    /// Creates the learner.
    ///
    /// # Errors
    ///
    /// Fails if a field of `params` is outside its documented range.
    pub fn new(params: SvmParams) -> Result<Self> {
        C_RANGE.validate("c", params.c)?;
        params.gamma.validate()?;
        DEGREE_RANGE.validate("degree", params.degree)?;
        COEF0_RANGE.validate("coef0", params.coef0)?;
        TOLERANCE_RANGE.validate("tolerance", params.tolerance)?;
        params.class_weight.as_ref().map_or(Ok(()), ClassWeight::validate)?;
        Ok(Self { params })
    }

    fn create_kernel(&self, gamma: f64) -> Kernel {
        let SvmParams { kernel, coef0, degree, .. } = self.params;
        match kernel {
            KernelType::Rbf => Kernel::Rbf { gamma },
            KernelType::Linear => Kernel::Linear,
            KernelType::Poly => Kernel::Poly { gamma, coef0, degree: degree as u32 },
            KernelType::Sigmoid => Kernel::Sigmoid { gamma, coef0 },
        }
    }

    /// Whether kernel values in single precision, which LIBSVM always caches, change no decision score by more than
    /// about the tolerance. It depends only on the preprocessing sample, so all members of an ensemble agree.
    fn is_single_precision_sufficient(&self, training: &TrainingMatrix<f32>, kernel: Kernel, gamma: f64) -> bool {
        let SvmParams { c, tolerance, ref class_weight, .. } = self.params;
        let TrainingMatrix { mean_terms, max_terms, .. } = *training;
        let layout = &training.features.layout;
        let product_error = 1.0 + (layout.common_per_row + layout.rare_per_row).sqrt() / 4.0;
        let estimate_error = |terms| f64::from(f32::EPSILON) / 2.0 * kernel.estimate_error_scale(terms, product_error);
        let max_class_weight = class_weight.as_ref().map_or(1.0, ClassWeight::max_explicit_weight);
        // Errors accumulate like a random walk over the support vectors; an outlier has a small coefficient.
        let sum_error = c * max_class_weight * (training.row_count() as f64 / 3.0).sqrt() * estimate_error(mean_terms);
        let outlier_error = if let Kernel::Rbf { .. } = kernel { estimate_error(max_terms) } else { 0.0 };
        let magnitudes =
            [max_terms.squared_norm, max_terms.shift.max(1.0), gamma, kernel.estimate_error_scale(max_terms, 1.0), c];
        sum_error.max(2.0 * outlier_error) <= 4.0 * tolerance.min(1e-3)
            && tolerance >= 1e-5
            && magnitudes.iter().all(|magnitude| (1e-12..1e12).contains(magnitude))
    }

    fn fit_model(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn PairwiseModel>> {
        let single = TrainingMatrix::<f32>::get_or_encode(train, self.params.scale, context)?;
        let gamma = self.params.gamma.resolve(&single.features.layout.encoder);
        let kernel = self.create_kernel(gamma);
        if self.is_single_precision_sufficient(&single, kernel, gamma) {
            return Ok(Box::new(fit_one_vs_one(&self.params, single, kernel, train, context)?));
        }
        let double = TrainingMatrix::<f64>::get_or_encode(train, self.params.scale, context)?;
        if double.max_terms.squared_norm.max(kernel.estimate_error_scale(double.max_terms, 1.0)) > MAX_KERNEL_VALUE {
            return Err(create_overflow_error());
        }
        let context = context.with_memory(context.memory().saturating_sub(single.features.measure_bytes() as u64));
        Ok(Box::new(fit_one_vs_one(&self.params, double, kernel, train, &context)?))
    }
}

impl Learner for Svm {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        if self.params.probability && train.refits_inner_folds() {
            let uncalibrated = Self { params: SvmParams { probability: false, ..self.params.clone() } };
            return fit_with_refitted_folds(train, context, |train, context| uncalibrated.fit_model(train, context));
        }
        Ok(self.fit_model(train, context)?)
    }

    fn has_log_odds(&self) -> bool {
        self.params.probability
    }

    fn abilities(&self) -> Abilities {
        let scores = if self.params.probability { ScoreKind::Probability } else { ScoreKind::Margin };
        Abilities { scores, weights: true, ..Abilities::default() }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        estimate_needs(shape, self.params.c, self.params.probability)
    }

    fn model_memory(&self, shape: &Shape) -> u64 {
        estimate_model_bytes(shape, self.params.probability)
    }

    fn validate_dataset(&self, data: &Dataset) -> Result<()> {
        self.params.class_weight.as_ref().map_or(Ok(()), |weights| weights.validate_labels(data))
    }

    /// SVMs with the same `scale` share a training matrix, and those with the same kernel also its cached rows.
    fn scheduling_hints(&self) -> SchedulingHints {
        let SvmParams { kernel, gamma, degree, coef0, scale, .. } = self.params;
        let gamma_bits = if let Gamma::Fixed(gamma) = gamma { Some(gamma.to_bits()) } else { None };
        let degree = kernel.uses_degree().then_some(degree);
        let coef0_bits = kernel.uses_coef0().then_some(coef0.to_bits());
        SchedulingHints {
            cache_group_key: Some(GroupKey::new(&("svm", scale))),
            cache_subgroup_key: Some(GroupKey::new(&(kernel, gamma_bits, degree, coef0_bits))),
            shares_fold_cache: true,
            ..SchedulingHints::default()
        }
    }

    fn merge_models(&self, members: &[Arc<dyn Model>]) -> Option<Box<dyn Model>> {
        if self.params.probability {
            return None;
        }
        SvmModel::<f32>::average_members(members).or_else(|| SvmModel::<f64>::average_members(members))
    }
}
