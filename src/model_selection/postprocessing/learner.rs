//! The learner that calibrates and thresholds the scores of another, and its model.

use super::calibrator::Calibrator;
use super::out_of_fold::{
    INNER_FOLD_COUNT, OutOfFoldScores, convert_to_log_odds, list_present_classes, require_scores,
};
use super::threshold::select_threshold;
use crate::data::dataset::{Dataset, Shape};
use crate::error::{Error, Result};
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::explanation::{Explanation, PostprocessedExplanation};
use crate::learn::fit_cache::CacheKey;
use crate::learn::learner::{Abilities, Learner, Model, Needs, TextInput};
use crate::learn::postprocessing::{CalibrationMethod, ThresholdRule, ThresholdSelection};
use crate::learn::scheduling::{GroupKey, SchedulingHints};
use crate::learn::view::View;
use crate::metrics::metric::Requirement;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::numeric::range::Number;
use crate::preprocessing::default_tfidf::add_default_tfidf;
use crate::random::Stream;
use std::sync::Arc;

/// The valid range of the minimum in [`ThresholdRule::AtLeast`].
pub(crate) const MINIMUM_RANGE: Number = Number::Fraction;

/// The bytes for each training row while a curve or a threshold is fitted.
const WORKING_BYTES_PER_ROW: usize = 128;

/// The parameters of [`Postprocessed`].
#[derive(Clone, Copy, Debug, Default)]
pub struct PostprocessingParams {
    /// How the scores are mapped to probabilities. Default: they are unchanged.
    pub calibrate: Option<CalibrationMethod>,
    /// How the decision threshold on the resulting score of the positive class is set. Default: there is none.
    pub threshold: Option<ThresholdRule>,
}

/// A learner with probability calibration, a decision threshold, or both. They are fitted on out-of-fold predictions
/// from an inner 5-fold cross-validation, and applied to a model of all training rows.
///
/// ```
/// use foldwise::classifiers::{Svm, SvmParams};
/// use foldwise::model_selection::{CalibrationMethod, Postprocessed, PostprocessingParams, ThresholdRule};
/// use foldwise::{cross_validate, metrics::Metric, resample::Resampling, sources::load_builtin};
///
/// let params = PostprocessingParams {
///     calibrate: Some(CalibrationMethod::Sigmoid),
///     threshold: Some(ThresholdRule::AtLeast { metric: Metric::Recall, min: 0.99 }),
/// };
/// let learner = Postprocessed::new(Svm::new(SvmParams::default())?, params)?;
/// let data = load_builtin("wdbc")?.data;
/// let result = cross_validate(&learner, &data, Resampling::k_fold(5)?, &[Metric::Recall], 0)?;
/// assert!(result.get_estimate(Metric::Recall).is_some_and(|recall| recall > 0.97));
/// # Ok::<(), foldwise::error::Error>(())
/// ```
pub struct Postprocessed {
    base: Arc<dyn Learner>,
    params: PostprocessingParams,
    /// The digest of the settings of `base`, if its fits are shared with other learners that wrap the same settings.
    base_digest: Option<blake3::Hash>,
    /// Whether it is nested in another learner.
    is_member: bool,
}

/// Identifies the fits of a base learner on one view.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct BaseKey {
    digest: blake3::Hash,
    stream: Stream,
}

#[derive(PartialEq, Eq, Hash)]
struct ScoresKey(BaseKey);

impl CacheKey for ScoresKey {
    type Value = OutOfFoldScores;
    const IS_EVICTABLE: bool = true;

    fn measure_memory(scores: &OutOfFoldScores) -> u64 {
        scores.measure_memory()
    }
}

#[derive(PartialEq, Eq, Hash)]
struct ModelKey(BaseKey);

impl CacheKey for ModelKey {
    type Value = Box<dyn Model>;
    const IS_EVICTABLE: bool = true;

    fn measure_memory(model: &Box<dyn Model>) -> u64 {
        model.memory()
    }
}

/// The value of `key` in the fold cache of `train`, which keeps only the latest key. Without a key, it is computed.
fn get_or_compute<K: CacheKey>(
    key: Option<K>,
    train: &View,
    context: &FitContext,
    compute: impl FnOnce(&FitContext) -> FitResult<K::Value>,
) -> FitResult<Arc<K::Value>> {
    let Some(key) = key else { return compute(context).map(Arc::new) };
    train.fold_cache().retain(|cached: &K| *cached == key);
    train.fold_cache().get_or_compute(key, context, compute)
}

fn validate_rule(rule: ThresholdRule, kind: ScoreKind) -> Result<()> {
    let create_error =
        |message: String, help: &str| Err(Error::invalid_parameter("threshold", message).with_help(help));
    match rule {
        ThresholdRule::Fixed(threshold) if kind == ScoreKind::Probability && !(0.0..=1.0).contains(&threshold) => {
            let message = format!("`threshold` is {threshold}, and this learner's scores are probabilities");
            create_error(message, "give a number from 0 to 1")
        }
        ThresholdRule::Fixed(threshold) => Number::Any.validate("threshold", threshold),
        ThresholdRule::Optimize(metric) if metric.get_requirement() != Requirement::Labels => {
            let message = format!("`{metric}` is computed from scores, so no threshold changes it");
            create_error(message, "optimize a metric of predicted labels, such as `f1`, `balanced_accuracy` or `mcc`")
        }
        ThresholdRule::Optimize(_) => Ok(()),
        ThresholdRule::AtLeast { metric, .. } if rule.get_objective().is_none() => {
            let message = format!("a threshold cannot have a minimum for `{metric}`");
            create_error(message, "use recall, specificity, precision or NPV")
        }
        ThresholdRule::AtLeast { min, .. } => MINIMUM_RANGE.validate("threshold", min),
    }
}

/// The positive class of `data`, which must have two classes.
fn get_positive_class(data: &Dataset) -> Result<usize> {
    data.positive.ok_or_else(|| {
        Error::new(format!("`threshold` needs two classes, and a data set has {}", data.classes.len()))
            .with_help("remove `threshold`; `calibrate` and `class_weight` take any number of classes")
    })
}

impl Postprocessed {
    /// Wraps `base`, and validates `params`.
    pub fn new(base: impl Learner + 'static, params: PostprocessingParams) -> Result<Self> {
        Self::from_shared_learner(Arc::new(base), params)
    }

    /// [`Postprocessed::new`] for a learner that is already behind an [`Arc`], such as one that was read from settings.
    pub fn from_shared_learner(base: Arc<dyn Learner>, params: PostprocessingParams) -> Result<Self> {
        let learner = Self { base: add_default_tfidf(base), params, base_digest: None, is_member: false };
        if let Some(rule) = params.threshold {
            validate_rule(rule, learner.abilities().scores)?;
        }
        Ok(learner)
    }

    /// Shares the fits of the base learner with every other learner whose base has this `settings_digest`.
    pub(crate) fn with_base_digest(self, settings_digest: blake3::Hash) -> Self {
        // A worker process keeps its view between the reruns that measure a learner's variation.
        let Abilities { isolated, repeatable, .. } = self.base.abilities();
        Self { base_digest: (repeatable || !isolated).then_some(settings_digest), ..self }
    }

    /// Sets whether the diagnostics describe a member of an ensemble.
    pub(crate) fn with_is_member(self, is_member: bool) -> Self {
        Self { is_member, ..self }
    }

    fn needs_out_of_fold_scores(&self) -> bool {
        self.params.calibrate.is_some() || !matches!(self.params.threshold, None | Some(ThresholdRule::Fixed(_)))
    }

    fn fit_threshold(
        &self,
        rule: ThresholdRule,
        scores: &OutOfFoldScores,
        calibrator: Option<&Calibrator>,
        train: &View,
        context: &FitContext,
    ) -> FitResult<Option<Threshold>> {
        let positive = get_positive_class(train.data()).map_err(|error| FitError::Other(error.message().to_owned()))?;
        let mut probabilities = vec![0.0; train.data().classes.len()];
        let rows = scores.collect_one_vs_rest(positive, |scores| match calibrator {
            Some(calibrator) => {
                calibrator.calibrate_row(scores, &mut probabilities);
                probabilities[positive]
            }
            None => scores[positive],
        });
        let selection =
            ThresholdSelection { is_member: self.is_member, ..select_threshold(rule, rows, self.abilities().scores) };
        context.add_diagnostic(FitDiagnostic::ThresholdSelected(selection));
        // Not even a fixed threshold predicts a class without training rows.
        let value = selection.threshold.filter(|_| list_present_classes(train).len() > 1);
        Ok(value.map(|value| Threshold { value, positive }))
    }
}

impl Learner for Postprocessed {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let digest = self.base_digest.filter(|_| train.is_preprocessing_sample());
        let key = digest.map(|digest| BaseKey { digest, stream: context.stream() });
        let mut scores = Arc::<OutOfFoldScores>::default();
        if self.needs_out_of_fold_scores() {
            scores = get_or_compute(key.map(ScoresKey), train, context, |context| {
                // The inner folds have their own fit caches, and do not count the memory of this one.
                let inner_memory = self.needs(&train.compute_shape()).useful_memory;
                train.fold_cache().evict_above(context.memory().saturating_sub(inner_memory));
                OutOfFoldScores::predict(&*self.base, train, context)
            })?;
        }
        let mut calibrator = None;
        let mut log_odds_classes = None;
        if let Some(method) = self.params.calibrate {
            if self.base.has_log_odds() {
                scores = Arc::new(scores.to_log_odds());
                log_odds_classes = Some(train.find_present_classes());
            }
            calibrator = Some(Calibrator::fit(method, &scores, train, context)?);
            context.add_diagnostic(FitDiagnostic::Calibrated { is_member: self.is_member, method });
        }
        let mut threshold = None;
        if let Some(rule) = self.params.threshold {
            threshold = self.fit_threshold(rule, &scores, calibrator.as_ref(), train, context)?;
        }
        // A model that fits when it predicts has no work to share, and holds the view that would cache it.
        let model_key = key.filter(|_| !self.base.scheduling_hints().fits_when_predicting).map(ModelKey);
        let base = get_or_compute(model_key, train, context, |context| self.base.fit(train, context))?;
        Ok(Box::new(PostprocessedModel { base, log_odds_classes, calibrator, threshold }))
    }

    fn abilities(&self) -> Abilities {
        let base = self.base.abilities();
        if self.params.calibrate.is_some() { Abilities { scores: ScoreKind::Probability, ..base } } else { base }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let refit = self.base.needs(shape);
        if !self.needs_out_of_fold_scores() {
            return refit;
        }
        let inner = self.base.needs(&shape.with_row_count(shape.row_count - shape.row_count / INNER_FOLD_COUNT));
        let concurrency = rayon::current_num_threads().min(INNER_FOLD_COUNT) as u64;
        let score_bytes = (shape.row_count * (16 * shape.class_count + WORKING_BYTES_PER_ROW)) as u64;
        let fit_bytes = refit.useful_memory.max(inner.useful_memory.saturating_mul(concurrency));
        Needs {
            seconds: refit.seconds + INNER_FOLD_COUNT as f64 * inner.seconds,
            min_memory: refit.min_memory.saturating_add(score_bytes),
            useful_memory: fit_bytes.max(refit.min_memory).saturating_add(score_bytes),
        }
    }

    fn count_inner_fits(&self) -> usize {
        let fold_count = if self.needs_out_of_fold_scores() { INNER_FOLD_COUNT } else { 0 };
        self.base.count_inner_fits().saturating_mul(fold_count + 1).saturating_add(fold_count)
    }

    fn sub_learners(&self) -> Vec<&dyn Learner> {
        vec![&*self.base]
    }

    fn text_input(&self) -> TextInput {
        TextInput::from_inner_folds(&self.sub_learners())
    }

    fn has_threshold(&self) -> bool {
        self.params.threshold.is_some() || (self.params.calibrate.is_none() && self.base.has_threshold())
    }

    fn has_log_odds(&self) -> bool {
        self.params.calibrate.is_none() && self.base.has_log_odds()
    }

    fn validate_dataset(&self, data: &Dataset) -> Result<()> {
        if self.params.threshold.is_some() {
            get_positive_class(data)?;
        }
        self.base.validate_dataset(data)
    }

    fn scheduling_hints(&self) -> SchedulingHints {
        let hints = self.base.scheduling_hints();
        let Some(key) = self.base_digest.as_ref().map(GroupKey::new) else { return hints };
        SchedulingHints {
            cache_group_key: hints.cache_group_key.or(Some(key)),
            cache_subgroup_key: Some(hints.cache_subgroup_key.map_or(key, |subgroup_key| subgroup_key.join(key))),
            ..hints
        }
    }
}

/// A score of the class `positive` of at least `value` predicts that class. The two classes are 0 and 1.
struct Threshold {
    value: f64,
    positive: usize,
}

struct PostprocessedModel {
    base: Arc<Box<dyn Model>>,
    /// If the calibrator maps log odds, whether `base` was trained on each class.
    log_odds_classes: Option<Vec<bool>>,
    calibrator: Option<Calibrator>,
    threshold: Option<Threshold>,
}

/// `model`, with `calibrator` applied to its scores.
pub(crate) fn calibrate_model(model: Box<dyn Model>, calibrator: Calibrator) -> Box<dyn Model> {
    let calibrator = Some(calibrator);
    Box::new(PostprocessedModel { base: Arc::new(model), log_odds_classes: None, calibrator, threshold: None })
}

impl Model for PostprocessedModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        let mut predictions = self.base.predict(data, rows, context)?;
        require_scores(&predictions)?;
        let class_count = predictions.class_count;
        if let Some(calibrator) = &self.calibrator {
            let mut raw_scores = vec![0.0; class_count];
            for scores in predictions.scores.chunks_exact_mut(class_count) {
                raw_scores.copy_from_slice(scores);
                if let Some(is_trained) = &self.log_odds_classes {
                    convert_to_log_odds(&mut raw_scores, is_trained);
                }
                calibrator.calibrate_row(&raw_scores, scores);
            }
            predictions = Predictions::from_scores(predictions.scores, class_count, ScoreKind::Probability);
        }
        if let Some(Threshold { value, positive }) = self.threshold {
            for (label, scores) in predictions.labels.iter_mut().zip(predictions.scores.chunks_exact(class_count)) {
                *label = if scores[positive] >= value { positive } else { 1 - positive } as u32;
            }
        }
        Ok(predictions)
    }

    fn list_used_columns(&self) -> Option<Vec<usize>> {
        self.base.list_used_columns()
    }

    fn memory(&self) -> u64 {
        self.base.memory() + self.calibrator.as_ref().map_or(0, Calibrator::measure_memory)
    }

    fn explain(&self, train: &View) -> Option<Explanation> {
        Some(Explanation::Postprocessed(Box::new(PostprocessedExplanation {
            explanation: self.base.explain(train),
            curves: self.calibrator.as_ref().map(|calibrator| calibrator.curves.clone()).unwrap_or_default(),
            uses_log_odds: self.log_odds_classes.is_some(),
        })))
    }

    fn estimate_explanation_memory(&self, data: &Dataset) -> u64 {
        self.base.estimate_explanation_memory(data)
    }

    fn compute_importances(&self, data: &Dataset) -> Option<Vec<f64>> {
        self.base.compute_importances(data)
    }
}
