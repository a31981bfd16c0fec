//! A fitted kernel SVM: the support vectors, and one kernel expansion over them for each pair of classes.

use super::binary_svm::{BinarySvm, BinarySvmRef, PairwiseSvms, PairwiseSvmsBuilder, WeightedRows};
use super::kernel::Kernel;
use super::memory_plan::compute_model_bytes;
use super::prediction::Predictor;
use super::training_matrix::TrainingMatrix;
use crate::classifiers::linear::explanation::{compute_weight_importances, describe_hyperplane};
use crate::classifiers::one_vs_one::ClassPairs;
use crate::data::dataset::Dataset;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::explanation::{Explanation, Hyperplane};
use crate::learn::learner::Model;
use crate::learn::view::View;
use crate::metrics::predictions::Predictions;
use crate::model_selection::platt::PlattSigmoid;
use crate::numeric::float::Float;
use std::any::Any;
use std::sync::Arc;

/// A kernel SVM that evaluates its kernel in the precision `T`. It holds its support vectors in encoded form, and
/// so does not refer to the training data set.
pub(crate) struct SvmModel<T> {
    pub training: Arc<TrainingMatrix<T>>,
    pub kernel: Kernel,
    pub class_pairs: ClassPairs,
    pub svms: PairwiseSvms,
    /// One for each pair, if the scores are probabilities.
    pub sigmoids: Option<Vec<PlattSigmoid>>,
}

impl<T: Float> SvmModel<T> {
    /// One model whose margin for each pair is the mean over the `members` that have that pair. The members must
    /// share a training matrix and a kernel. Returns `None` unless all are of this type.
    pub(crate) fn average_members(members: &[Arc<dyn Model>]) -> Option<Box<dyn Model>> {
        let members: Vec<&Self> =
            members.iter().map(|member| (&**member as &dyn Any).downcast_ref()).collect::<Option<_>>()?;
        let Self { training, kernel, .. } = *members.first()?;
        let class_pairs = ClassPairs::from_union(&members.iter().map(|member| &member.class_pairs).collect::<Vec<_>>());
        let mut builder = PairwiseSvmsBuilder::new(class_pairs.pairs().len(), training.row_count());
        // Indexed by position, and reset to 0 after each pair.
        let mut coefficient_sums = vec![0.0; training.row_count()];
        for &(first, second) in class_pairs.pairs() {
            let mut bias_sum = 0.0;
            let mut member_count = 0.0;
            for member in &members {
                let Some(pair_index) = member.class_pairs.find_pair((first, second)) else { continue };
                let svm = member.svms.get_svm(pair_index);
                for (&index, coefficient) in svm.support_indices.iter().zip(svm.coefficients) {
                    coefficient_sums[member.svms.support_positions[index as usize] as usize] += coefficient;
                }
                bias_sum += svm.bias;
                member_count += 1.0;
            }
            let weight = 1.0 / member_count;
            let positions = training.class_ranges[first].clone().chain(training.class_ranges[second].clone());
            let (positions, means): (Vec<u32>, Vec<f64>) = positions
                .map(|position| (position as u32, weight * std::mem::take(&mut coefficient_sums[position])))
                .unzip();
            let support = WeightedRows::interleave_signs(&positions, &means);
            builder.push_svm(&BinarySvm { support, bias: weight * bias_sum });
        }
        let svms = builder.into_svms();
        Some(Box::new(Self { training: training.clone(), kernel: *kernel, class_pairs, svms, sigmoids: None }))
    }

    pub(super) fn to_predictor(&self) -> Predictor<'_, T> {
        Predictor {
            training_features: &self.training.features,
            kernel: self.kernel,
            class_pairs: &self.class_pairs,
            svms: &self.svms,
            sigmoids: self.sigmoids.as_deref(),
        }
    }

    /// The data set's indices of the rows at `positions`, ascending.
    fn list_dataset_rows(&self, positions: &[u32]) -> Vec<u32> {
        let mut rows: Vec<u32> =
            positions.iter().map(|&position| self.training.dataset_rows[position as usize]).collect();
        rows.sort_unstable();
        rows
    }

    /// The weights of `svm` for the encoded features. They are meaningful only for the linear kernel.
    fn compute_primal_weights(&self, svm: BinarySvmRef) -> Vec<f64> {
        self.training.features.combine_rows(&self.svms.list_positions(svm), svm.coefficients)
    }
}

impl<T: Float> Model for SvmModel<T> {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        self.to_predictor().predict(data, rows, &context.with_memory(context.memory().saturating_sub(self.memory())))
    }

    fn memory(&self) -> u64 {
        let Self { svms, sigmoids, .. } = self;
        let bytes = compute_model_bytes(svms.pair_count() as f64, svms.entry_count() as f64, sigmoids.is_some());
        bytes as u64 + (size_of_val(self) + size_of_val(&svms.support_positions[..])) as u64
    }

    fn explain(&self, train: &View) -> Option<Explanation> {
        if self.kernel != Kernel::Linear {
            return Some(Explanation::Kernel { support_rows: self.list_dataset_rows(&self.svms.support_positions) });
        }
        let encoder = &self.training.features.layout.encoder;
        let hyperplanes = self.class_pairs.pairs().iter().zip(self.svms.iter()).map(|(&(first, second), svm)| {
            let weights = self.compute_primal_weights(svm);
            // The bias of `svm` is its margin at the encoder's origin.
            let origin_product: f64 =
                weights.iter().zip(encoder.origin()).map(|(weight, origin)| weight * origin).sum();
            Hyperplane {
                negative_class: Some(second),
                support_rows: self.list_dataset_rows(&self.svms.list_positions(svm)),
                ..describe_hyperplane(encoder, train.data(), &weights, svm.bias - origin_product, first)
            }
        });
        Some(Explanation::Linear(hyperplanes.collect()))
    }

    fn compute_importances(&self, data: &Dataset) -> Option<Vec<f64>> {
        let weight_vectors = self.svms.iter().map(|svm| self.compute_primal_weights(svm));
        let encoder = &self.training.features.layout.encoder;
        (self.kernel == Kernel::Linear).then(|| compute_weight_importances(encoder, data, weight_vectors))
    }
}
