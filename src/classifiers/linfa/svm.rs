//! `linfa_svm`: linfa's binary C-SVM for each pair of classes.

use super::adapter::{Adapter, CostEstimate, FitInput, LinfaAlgorithm, LinfaModel, TableSize, to_fit_error};
use crate::classifiers::delegate::delegate_learner;
use crate::classifiers::one_vs_one::ClassPairs;
use crate::classifiers::svm::params::{DEFAULT_COEF0, DEFAULT_DEGREE, Gamma, KernelType};
use crate::classifiers::svm_common::{MAX_KERNEL_VALUE, create_overflow_error};
use crate::data::dataset::Dataset;
use crate::error::{Error, Result};
use crate::learn::class_weight::ClassWeight;
use crate::learn::context::FitResult;
use crate::learn::diagnostic::FitDiagnostic;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::numeric::range::{Count, Number};
use crate::preprocessing::scale::Scale;
use linfa::traits::Fit;
use linfa_svm::Svm;
use ndarray::{Array1, Array2, Axis};

pub(crate) const C_RANGE: Number = Number::Positive;
pub(crate) const DEGREE_RANGE: Count = Count::from(1);
pub(crate) const COEF0_RANGE: Number = Number::Any;
pub(crate) const TOLERANCE_RANGE: Number = Number::Positive;

type BinarySvm = Svm<f64, bool>;

/// The bytes of the model of one pair, excluding its coefficients and support vectors.
const BINARY_SVM_BYTES: usize = size_of::<BinarySvm>() + 64;

/// The hyperparameters of [`LinfaSvm`].
#[derive(Clone, Debug)]
pub struct LinfaSvmParams {
    /// Any kernel except [`KernelType::Sigmoid`]. Default: [`KernelType::Rbf`].
    pub kernel: KernelType,
    /// The positive penalty on margin violations. Default: 1.
    pub c: f64,
    /// The coefficient of the RBF and polynomial kernels. Default: [`Gamma::Scale`].
    pub gamma: Gamma,
    /// The degree of the polynomial kernel; at least 1. Default: 3.
    pub degree: usize,
    /// The constant term of the polynomial kernel. Default: 0.
    pub coef0: f64,
    /// The positive KKT violation at which the solver stops. Default: 1e-3.
    pub tolerance: f64,
    /// How numeric features are scaled. Default: [`Scale::Auto`].
    pub scale: Scale,
    /// A factor on `c` for each class. Default: none.
    pub class_weight: Option<ClassWeight>,
}

impl Default for LinfaSvmParams {
    fn default() -> Self {
        Self {
            kernel: KernelType::Rbf,
            c: 1.0,
            gamma: Gamma::Scale,
            degree: DEFAULT_DEGREE,
            coef0: DEFAULT_COEF0,
            tolerance: 1e-3,
            scale: Scale::Auto,
            class_weight: None,
        }
    }
}

/// linfa's support vector machine, one-vs-one.
pub struct LinfaSvm(Adapter<LinfaSvmParams>);

delegate_learner!(LinfaSvm);

impl LinfaSvm {
    /// Validates `params`.
    pub fn new(params: LinfaSvmParams) -> Result<Self> {
        if params.kernel == KernelType::Sigmoid {
            return Err(Error::invalid_parameter("kernel", "linfa has no sigmoid kernel"));
        }
        C_RANGE.validate("c", params.c)?;
        params.gamma.validate()?;
        DEGREE_RANGE.validate("degree", params.degree)?;
        COEF0_RANGE.validate("coef0", params.coef0)?;
        TOLERANCE_RANGE.validate("tolerance", params.tolerance)?;
        params.class_weight.as_ref().map_or(Ok(()), ClassWeight::validate)?;
        Ok(Self(Adapter(params)))
    }
}

impl LinfaAlgorithm for LinfaSvmParams {
    const SCORE_KIND: ScoreKind = ScoreKind::Margin;

    fn scale(&self) -> Scale {
        self.scale
    }

    fn validate_dataset(&self, data: &Dataset) -> Result<()> {
        self.class_weight.as_ref().map_or(Ok(()), |weights| weights.validate_labels(data))
    }

    /// linfa computes a pair's whole kernel matrix, and each pair's model keeps copies of its support vectors.
    fn estimate_cost(&self, size: &TableSize) -> CostEstimate {
        let kernel_entry_count = size.pair_row_count * size.pair_row_count;
        CostEstimate {
            seconds: kernel_entry_count.max(size.row_count * size.row_count) * (2e-8 + 1e-9 * size.feature_count()),
            working_bytes: 8.0 * (kernel_entry_count + 2.0 * size.value_count),
            model_bytes: (size.class_count - 1.0)
                * (8.0 * (size.value_count + size.row_count) + size.class_count / 2.0 * BINARY_SVM_BYTES as f64),
        }
    }

    fn fit(&self, input: &FitInput) -> FitResult<Box<dyn LinfaModel>> {
        let table = &*input.table;
        let gamma = self.gamma.resolve(input.encoder);
        let max_squared_norm = table.records.rows().into_iter().map(|row| row.dot(&row)).fold(0.0, f64::max);
        // Shrinking stays off: linfa's implementation panics or loses accuracy.
        let mut params = BinarySvm::params().eps(self.tolerance);
        let mut feature_scale = 1.0;
        let max_kernel_value = match self.kernel {
            KernelType::Rbf => {
                params = params.gaussian_kernel(1.0 / gamma);
                1.0
            }
            KernelType::Linear => {
                params = params.linear_kernel();
                max_squared_norm
            }
            KernelType::Poly => {
                params = params.polynomial_kernel(self.coef0, self.degree as f64);
                // linfa's polynomial kernel has no gamma, so both of its arguments are scaled by its square root.
                feature_scale = gamma.sqrt();
                libm::pow(gamma * max_squared_norm + self.coef0.abs(), self.degree as f64)
            }
            KernelType::Sigmoid => unreachable!("`LinfaSvm::new` rejects the sigmoid kernel"),
        };
        if max_kernel_value > MAX_KERNEL_VALUE {
            return Err(create_overflow_error());
        }
        let class_weights = self.class_weight.as_ref().map(|weights| weights.compute_class_weights(input.train));
        let get_class_c = |class: usize| self.c * class_weights.as_ref().map_or(1.0, |weights| weights[class]);
        let class_pairs = ClassPairs::from_view(input.train);
        let fit_pair = |&(first, second): &(usize, usize)| {
            let is_in_pair = |&row: &usize| [first, second].contains(&table.targets[row]);
            let rows: Vec<usize> = (0..table.targets.len()).filter(is_in_pair).collect();
            let is_first: Array1<bool> = rows.iter().map(|&row| table.targets[row] == first).collect();
            let pair_table = linfa::Dataset::new(table.records.select(Axis(0), &rows) * feature_scale, is_first);
            let pair_params = params.clone().pos_neg_weights(get_class_c(first), get_class_c(second));
            let svm: BinarySvm = pair_params.fit(&pair_table).map_err(to_fit_error)?;
            // linfa reports why it stopped only in the model's description.
            if svm.to_string().starts_with("Reached maximal iterations") {
                input.context.add_diagnostic(FitDiagnostic::Unconverged);
            }
            Ok(svm)
        };
        let svms = class_pairs.pairs().iter().map(fit_pair).collect::<FitResult<_>>()?;
        Ok(Box::new(OneVsOneModel { class_pairs, svms, feature_scale, feature_count: table.records.ncols() }))
    }
}

struct OneVsOneModel {
    class_pairs: ClassPairs,
    /// One for each of `class_pairs`.
    svms: Vec<BinarySvm>,
    feature_scale: f64,
    feature_count: usize,
}

impl LinfaModel for OneVsOneModel {
    fn predict(&self, features: &Array2<f64>, _: usize) -> Predictions {
        let features = features * self.feature_scale;
        let mut votes = self.class_pairs.start_vote(features.nrows());
        for (pair, svm) in self.svms.iter().enumerate() {
            let margins = features.rows().into_iter().map(|row| svm.weighted_sum(&row) - svm.rho);
            votes.add_margins(pair, &margins.collect::<Vec<_>>());
        }
        votes.into_predictions()
    }

    fn measure_bytes(&self) -> Option<usize> {
        let measure = |svm: &BinarySvm| BINARY_SVM_BYTES + 8 * (svm.alpha.len() + svm.nsupport() * self.feature_count);
        Some(self.svms.iter().map(measure).sum())
    }
}
