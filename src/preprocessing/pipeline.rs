//! A learner that is preceded by preprocessing steps.
//!
//! Each step yields a *stage*: a view with its own caches. A stage is memoised in the fold cache of the view that it
//! was fitted on, so pipelines with a common prefix share the stages of that prefix. A cache keeps only its latest
//! stage, which bounds the memory, and the scheduling hints make pipelines with a common prefix consecutive.

use super::fitted_transform::{FittedTransform, apply_transform, create_step_error};
use crate::data::dataset::{Dataset, Shape};
use crate::data::sample::Sample;
use crate::error::Result;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::explanation::{Explanation, TransformedExplanation};
use crate::learn::fit_cache::CacheKey;
use crate::learn::learner::{Abilities, Learner, Model, Needs, TextInput};
use crate::learn::scheduling::{GroupKey, SchedulingHints};
use crate::learn::step::{FittedStep, Step};
use crate::learn::view::{RefittableSteps, View};
use crate::metrics::predictions::Predictions;
use crate::random::Stream;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A derived data set also has rows that are not training rows. This factor covers them in estimates of its memory.
const ALL_ROWS_FACTOR: u64 = 2;

/// Identifies a step in cache keys. Steps with equal ids have the same type and hyperparameters.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum StepId {
    /// A step that was constructed in code, and equals only its clones.
    Instance(u64),
    /// A step that was read from a spec, by the digest of its resolved settings.
    Settings(blake3::Hash),
}

/// A step of a [`Pipeline`]. Pipelines that start with clones of the same values fit them once per fold.
#[derive(Clone)]
pub struct PipelineStep {
    step: Arc<dyn Step>,
    id: StepId,
}

impl PipelineStep {
    /// Wraps `step`.
    pub fn new(step: impl Step + 'static) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self { step: Arc::new(step), id: StepId::Instance(NEXT_ID.fetch_add(1, Relaxed)) }
    }

    /// Wraps a `step` that is interchangeable with every other that has the same `settings_digest`.
    pub(crate) fn from_digest(step: Arc<dyn Step>, settings_digest: blake3::Hash) -> Self {
        Self { step, id: StepId::Settings(settings_digest) }
    }

    fn get_group_key(&self) -> GroupKey {
        self.step.cache_group_key().unwrap_or_else(|| GroupKey::new(&self.id))
    }

    fn fit_stage(&self, train: &View, context: &FitContext) -> FitResult<Stage> {
        let FittedStep { transform, mut training_data, sample } = self.step.fit(train, context)?;
        context.check()?;
        let input = train.data();
        if let (Some(transform), None) = (&transform, &training_data) {
            let output = apply_transform(&**transform, train.unlabeled_data(), train.row_indices(), context)?;
            training_data = Some(Dataset {
                text_columns: output.text_columns,
                ..input.with_schema_and_features(output.schema, output.features)
            });
        }
        let output = training_data.as_ref().unwrap_or(input);
        if output.labels.len() != output.row_count() || output.real_row_count() != input.real_row_count() {
            return Err(create_step_error("returned training data without the rows and labels of `train.data()`"));
        }
        if let Some(sample) = &sample {
            validate_sample(sample, train, output)?;
        }
        let data_bytes = training_data.as_ref().map_or(0, |data| data.measure_unshared_memory(input));
        let sample_bytes = sample.as_ref().map_or(0, |sample| 8 * sample.rows.len() as u64);
        let mut view = train.derive_fold(training_data, sample, self.step.uses_labels());
        if train.refits_inner_folds() || (self.step.uses_labels() && transform.is_some()) {
            // The fold cache of `train` will hold this stage, so `input` gets another to avoid a reference cycle.
            let input = train.derive_fold(None, None, false);
            view = view.with_refittable_steps(Arc::new(StepWithInput { step: self.clone(), input }));
        }
        let transform = transform.map(|transform| FittedTransform::new(transform, view.data().schema.clone()));
        Ok(Stage { view, transform, bytes: data_bytes + sample_bytes })
    }
}

/// A step whose output depends on the labels, through itself or through an earlier step.
struct StepWithInput {
    step: PipelineStep,
    input: View,
}

impl RefittableSteps for StepWithInput {
    fn refit_steps(&self, fold: &View, test_rows: &[u32], context: &FitContext) -> FitResult<View> {
        let earlier_context = context.with_substream("earlier steps", 0);
        let input = self.input.select_rows_of(&[fold]).refit_earlier_steps(test_rows, &earlier_context)?;
        let held_bytes = input.data().measure_unshared_memory(self.input.data());
        context.with_substream("refitted step", 0).run_with_held_memory(held_bytes, |context| {
            context.require_memory(self.step.step.needs(&input.compute_shape()).min_memory)?;
            let Stage { view, transform, .. } = self.step.fit_stage(&input, context)?;
            let Some(transform) = transform else { return Ok(view) };
            let test = transform.transform_rows(input.unlabeled_data(), test_rows, context)?;
            Ok(view.derive_fold(Some(view.data().with_rows_from(&test.data, test_rows)), None, false))
        })
    }
}

/// Fails unless `sample` is well formed and has only rows of `train`, or synthetic rows that `output` added.
fn validate_sample(sample: &Sample, train: &View, output: &Dataset) -> FitResult<()> {
    let Sample { rows, counts } = sample;
    if rows.is_empty() || rows.len() != counts.len() || counts.contains(&0) || !rows.is_sorted_by(|a, b| a < b) {
        return Err(create_step_error("returned a sample that is empty, not ascending, or has a count of 0"));
    }
    let added_rows = train.data().row_count()..output.row_count();
    match sample.exclude_rows(train.sample()).rows.iter().find(|&&row| !added_rows.contains(&(row as usize))) {
        Some(row) => Err(create_step_error(&format!("sampled row {row}, which is not a training row"))),
        None => Ok(()),
    }
}

/// The training rows after a step.
struct Stage {
    view: View,
    transform: Option<FittedTransform>,
    /// The bytes of `view` that it does not share with the previous stage.
    bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum StageKey {
    Step {
        id: StepId,
        stream: Stream,
    },
    /// The same rows with a fold cache for one group of learners, which is freed when another group starts.
    Learner(Option<GroupKey>),
}

impl CacheKey for StageKey {
    type Value = Stage;
    const IS_EVICTABLE: bool = true;

    fn measure_memory(stage: &Stage) -> u64 {
        stage.bytes + stage.transform.as_ref().map_or(0, |fitted| fitted.transform.memory())
    }
}

fn get_or_fit_stage(
    train: &View,
    key: StageKey,
    context: &FitContext,
    fit: impl FnOnce(&FitContext) -> FitResult<Stage>,
) -> FitResult<Arc<Stage>> {
    train.fold_cache().retain(|cached: &StageKey| *cached == key);
    train.fold_cache().get_or_compute(key, context, fit)
}

/// All steps of a pipeline, fitted on one training view.
struct FittedSteps {
    /// The output of the last step.
    view: View,
    transforms: Vec<FittedTransform>,
    /// The names of the columns that the last feature selection kept.
    selected_features: Option<Vec<String>>,
    /// The bytes of all stages, and of what the steps cached.
    held_bytes: u64,
}

impl FittedSteps {
    fn fit(steps: &[PipelineStep], train: &View, context: &FitContext) -> FitResult<Self> {
        // A member of an ensemble fits the steps on its own rows, so that they do not see its out-of-bag rows.
        let view = if train.is_preprocessing_sample() { train.clone() } else { train.derive_fold(None, None, false) };
        let mut fitted = Self { view, transforms: Vec::new(), selected_features: None, held_bytes: 0 };
        for (index, step) in steps.iter().enumerate() {
            let input = &fitted.view;
            let stage = context.with_substream("step", index).run_with_held_memory(fitted.held_bytes, |context| {
                context.require_memory(step.step.needs(&input.compute_shape()).min_memory)?;
                let key = StageKey::Step { id: step.id, stream: context.stream() };
                get_or_fit_stage(input, key, context, |context| step.fit_stage(input, context))
            })?;
            if let Some(columns) = stage.transform.as_ref().and_then(|fitted| fitted.transform.selected_columns()) {
                let names = columns.iter().map(|&column| input.data().columns()[column].name.clone());
                fitted.selected_features = Some(names.collect());
            }
            fitted.held_bytes += StageKey::measure_memory(&stage) + input.fold_cache().permanent_bytes();
            fitted.transforms.extend(stage.transform.clone());
            fitted.view = stage.view.clone();
        }
        Ok(fitted)
    }
}

/// A shared or a borrowed learner.
pub trait LearnerPointer: Deref<Target: Learner> + Send + Sync {
    /// The learner that it points to.
    fn as_learner(&self) -> &dyn Learner;
}

impl LearnerPointer for Arc<dyn Learner> {
    fn as_learner(&self) -> &dyn Learner {
        &**self
    }
}

impl LearnerPointer for &dyn Learner {
    fn as_learner(&self) -> &dyn Learner {
        *self
    }
}

/// Preprocessing steps followed by a learner, all fitted on the training rows of each split.
///
/// ```
/// use foldwise::classifiers::{Svm, SvmParams};
/// use foldwise::preprocessing::{Pipeline, PipelineStep, SelectFeatures, SelectFeaturesParams};
/// use foldwise::sources::{LoadOptions, load_file};
/// use foldwise::{cross_validate, metrics::Metric, resample::Resampling};
///
/// let data = load_file("src/sources/builtin/wdbc.csv", &LoadOptions::default())?.data;
/// let selection = SelectFeatures::new(SelectFeaturesParams { k: 5, ..Default::default() })?;
/// let pipeline = Pipeline::new(vec![PipelineStep::new(selection)], Svm::new(SvmParams::default())?);
/// let result = cross_validate(&pipeline, &data, Resampling::k_fold(5)?, &[Metric::Accuracy], 0)?;
/// assert!(result.get_estimate(Metric::Accuracy).is_some_and(|accuracy| accuracy > 0.9));
/// # Ok::<(), foldwise::error::Error>(())
/// ```
pub struct Pipeline<L = Arc<dyn Learner>> {
    steps: Arc<[PipelineStep]>,
    learner: L,
    learner_hints: SchedulingHints,
}

impl Pipeline {
    /// Applies `steps` in order, and then `learner`.
    pub fn new(steps: Vec<PipelineStep>, learner: impl Learner + 'static) -> Self {
        Self::from_shared_learner(steps, Arc::new(learner))
    }

    /// [`Pipeline::new`] for a learner that is already behind an [`Arc`], such as one that was read from settings.
    pub fn from_shared_learner(steps: Vec<PipelineStep>, learner: Arc<dyn Learner>) -> Self {
        Self::from_pointer(steps, learner)
    }
}

impl<L: LearnerPointer> Pipeline<L> {
    /// [`Pipeline::new`] for a shared or a borrowed `learner`.
    pub(super) fn from_pointer(steps: Vec<PipelineStep>, learner: L) -> Self {
        Self { steps: steps.into(), learner_hints: learner.scheduling_hints(), learner }
    }

    fn keeps_dataset(&self) -> bool {
        self.steps.iter().all(|step| step.step.keeps_dataset())
    }

    /// The estimated input shape of each step, followed by that of the learner.
    fn estimate_shapes(&self, shape: &Shape) -> Vec<Shape> {
        let mut shapes = vec![*shape];
        for (index, step) in self.steps.iter().enumerate() {
            shapes.push(step.step.estimate_output_shape(&shapes[index]));
        }
        shapes
    }

    /// The bytes that the learner precomputes for a derived data set of this `shape`.
    fn estimate_precomputed_memory(&self, shape: &Shape) -> u64 {
        if self.keeps_dataset() { 0 } else { self.learner_hints.estimate_precomputed_memory(shape) }
    }

    fn fit_learner(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let precomputed_bytes = self.estimate_precomputed_memory(&train.data().compute_shape());
        context.run_with_held_memory(precomputed_bytes, |context| {
            context.require_memory(self.learner.needs(&train.compute_shape()).min_memory)?;
            if !self.keeps_dataset() {
                self.learner_hints.precompute(&train.select_all_rows(), context)?;
            }
            self.learner.fit(train, context)
        })
    }
}

impl<L: LearnerPointer> Learner for Pipeline<L> {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let FittedSteps { view, mut transforms, selected_features, held_bytes } =
            FittedSteps::fit(&self.steps, train, context)?;
        if let Some(names) = selected_features {
            context.add_diagnostic(FitDiagnostic::FeaturesSelected(names));
        }
        let create_stage =
            |_: &FitContext| Ok(Stage { view: view.derive_fold(None, None, false), transform: None, bytes: 0 });
        let group_key = self.learner_hints.cache_group_key;
        let stage = get_or_fit_stage(&view, StageKey::Learner(group_key), context, create_stage)?;
        let model = context.run_with_held_memory(held_bytes, |context| self.fit_learner(&stage.view, context))?;
        // A model does not count what it shares with its fold, but the fold of an ensemble's member is its alone.
        let mut unshared_bytes = 0;
        if !train.is_preprocessing_sample() {
            transforms = transforms.into_iter().map(FittedTransform::without_cache).collect();
            let view_bytes = if self.learner_hints.fits_when_predicting { held_bytes } else { 0 };
            unshared_bytes = view_bytes + stage.view.fold_cache().permanent_bytes();
        }
        Ok(Box::new(PipelineModel {
            steps: self.steps.clone(),
            stream: context.stream(),
            transforms,
            model,
            unshared_bytes,
        }))
    }

    fn abilities(&self) -> Abilities {
        self.learner.abilities()
    }

    fn text_input(&self) -> TextInput {
        let reads_text = self.steps.iter().any(|step| step.step.reads_text());
        if reads_text { TextInput::Raw } else { TextInput::from_learners(&self.sub_learners()) }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let shapes = self.estimate_shapes(shape);
        let learner_shape = &shapes[self.steps.len()];
        let precomputed_bytes = self.estimate_precomputed_memory(learner_shape);
        let mut held_bytes = ALL_ROWS_FACTOR * precomputed_bytes;
        let mut step_needs = Vec::new();
        for (PipelineStep { step, .. }, [input, output]) in self.steps.iter().zip(shapes.array_windows()) {
            let needs = step.needs(input);
            let data_bytes = if step.keeps_dataset() { 8 * output.row_count as u64 } else { output.estimate_memory() };
            held_bytes += ALL_ROWS_FACTOR * data_bytes + step.estimate_transform_memory(input) + needs.useful_memory;
            step_needs.push(needs);
        }
        step_needs.push(self.learner.needs(learner_shape));
        // Only the first shape is certain. The later minimums are checked during the fit, so that an overestimate
        // cannot reject one that is feasible.
        let min_memory = step_needs[0].min_memory;
        let Needs { seconds, useful_memory, .. } = Needs::from_sequence(step_needs);
        Needs { seconds, min_memory, useful_memory: useful_memory.saturating_add(held_bytes) }
    }

    fn model_memory(&self, shape: &Shape) -> u64 {
        let shapes = self.estimate_shapes(shape);
        let learner_shape = &shapes[self.steps.len()];
        let transform_bytes: u64 =
            self.steps.iter().zip(&shapes).map(|(step, shape)| step.step.estimate_transform_memory(shape)).sum();
        let keeps_rows = self.learner_hints.shares_fold_cache || self.learner_hints.fits_when_predicting;
        let row_bytes = if keeps_rows { ALL_ROWS_FACTOR * learner_shape.estimate_memory() } else { 0 };
        self.learner.model_memory(learner_shape).saturating_add(transform_bytes + row_bytes)
    }

    fn sub_learners(&self) -> Vec<&dyn Learner> {
        vec![self.learner.as_learner()]
    }

    fn validate_dataset(&self, data: &Dataset) -> Result<()> {
        for PipelineStep { step, .. } in self.steps.iter() {
            step.validate_dataset(data)?;
            if !step.keeps_dataset() {
                break;
            }
        }
        self.learner.validate_dataset(data)
    }

    fn scheduling_hints(&self) -> SchedulingHints {
        let hints = &self.learner_hints;
        let step_keys = self.steps.iter().map(|step| step.get_group_key().join(GroupKey::new(&step.id)));
        let learner_keys = [hints.cache_group_key, hints.cache_subgroup_key].into_iter().flatten();
        let mut precomputations = if self.keeps_dataset() { hints.precomputations.clone() } else { Vec::new() };
        let first_transform = self.steps.iter().find(|step| !step.step.keeps_dataset());
        precomputations.extend(first_transform.and_then(|step| step.step.precomputation()));
        SchedulingHints {
            cache_group_key: self.steps.first().map(PipelineStep::get_group_key).or(hints.cache_group_key),
            cache_subgroup_key: step_keys.chain(learner_keys).reduce(GroupKey::join),
            shares_fold_cache: false,
            precomputations,
            ..hints.clone()
        }
    }
}

struct PipelineModel {
    /// With `stream`, they recreate the transformed training rows, which only an explanation needs.
    steps: Arc<[PipelineStep]>,
    stream: Stream,
    transforms: Vec<FittedTransform>,
    model: Box<dyn Model>,
    /// The bytes that `model` keeps allocated, and does not count.
    unshared_bytes: u64,
}

impl PipelineModel {
    /// Calls `predict` with the transformed `rows` of `data`.
    fn run_on_transformed<T>(
        transforms: &[FittedTransform],
        data: &Dataset,
        rows: &[u32],
        context: &FitContext,
        predict: impl FnOnce(&Dataset, &FitContext) -> FitResult<T>,
    ) -> FitResult<T> {
        let Some((first, later_transforms)) = transforms.split_first() else { return predict(data, context) };
        let output = first.transform_rows(data, rows, context)?;
        context.run_with_held_memory(output.bytes, |context| {
            context.check()?;
            Self::run_on_transformed(later_transforms, &output.data, rows, context, predict)
        })
    }

    fn create_unlimited_context(&self) -> FitContext {
        FitContext::new(self.stream).with_memory(u64::MAX)
    }
}

impl Model for PipelineModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        let predict = |data: &Dataset, context: &FitContext| self.model.predict(data, rows, context);
        Self::run_on_transformed(&self.transforms, data, rows, context, predict)
    }

    fn predict_labels(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Vec<u32>> {
        let predict = |data: &Dataset, context: &FitContext| self.model.predict_labels(data, rows, context);
        Self::run_on_transformed(&self.transforms, data, rows, context, predict)
    }

    fn memory(&self) -> u64 {
        let transform_bytes: u64 = self.transforms.iter().map(|fitted| fitted.transform.memory()).sum();
        self.model.memory() + transform_bytes + self.unshared_bytes
    }

    fn explain(&self, train: &View) -> Option<Explanation> {
        let view = FittedSteps::fit(&self.steps, train, &self.create_unlimited_context()).ok()?.view;
        Some(Explanation::Transformed(Box::new(TransformedExplanation {
            explanation: self.model.explain(&view),
            importances: self.model.compute_importances(view.data()),
            data: view.data().clone(),
        })))
    }

    fn estimate_explanation_memory(&self, data: &Dataset) -> u64 {
        self.model.estimate_explanation_memory(data)
    }

    /// The importances of the input columns: each has the sum of those of the columns that derive from it.
    fn compute_importances(&self, data: &Dataset) -> Option<Vec<f64>> {
        let compute = |data: &Dataset, _: &FitContext| Ok(self.model.compute_importances(data));
        let context = self.create_unlimited_context();
        let mut importances = Self::run_on_transformed(&self.transforms, data, &[], &context, compute).ok()??;
        for (index, fitted) in self.transforms.iter().enumerate().rev() {
            let input_schema = index.checked_sub(1).map_or(data.schema(), |previous| &self.transforms[previous].schema);
            let mut sums = vec![0.0; input_schema.feature_columns().len()];
            for (column, importance) in fitted.transform.list_source_columns()?.into_iter().zip(importances) {
                sums[column] += importance;
            }
            importances = sums;
        }
        Some(importances)
    }

    fn list_used_columns(&self) -> Option<Vec<usize>> {
        self.transforms.iter().rev().fold(self.model.list_used_columns(), |used_outputs, fitted| {
            let sources = fitted.transform.list_source_columns()?;
            match used_outputs {
                Some(outputs) => outputs.into_iter().map(|output| sources.get(output).copied()).collect(),
                None => Some(sources),
            }
        })
    }
}
