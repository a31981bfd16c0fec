//! Fits one learner on all training rows and extracts the model's structure, for `foldwise explain`.

use super::loaded_dataset::{FitInput, LoadedDataset};
use crate::data::dataset::Dataset;
use crate::error::{Error, Result};
use crate::learn::context::FitContext;
use crate::learn::context::{FitError, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::explanation::{Explanation, PostprocessedExplanation, TransformedExplanation};
use crate::learn::fit_and_predict::catch_panic;
use crate::learn::view::View;
use crate::resample::splits::SplitId;
use crate::spec::datasets::dataset_spec::DatasetSpec;
use crate::spec::experiment::Experiment;
use crate::spec::learner_spec::LearnerSpec;
use crate::spec::registry::Registry;
use crate::store::fit::FitKind;
use crate::system::resources::resolve_memory_limit;
use std::sync::Arc;

/// The structure, feature importances and diagnostics of a fitted model.
#[derive(Debug)]
pub(crate) struct ModelDescription {
    /// The data set that the model was fitted on, after any preprocessing steps.
    pub data: Arc<Dataset>,
    /// The model's structure, if it exposes one.
    pub explanation: Option<Explanation>,
    /// The importance of each feature, if the model computes them.
    pub importances: Option<Vec<f64>>,
    /// Set if the learner has `calibrate` or `threshold`. Its own `explanation` is `None`.
    pub postprocessing: Option<PostprocessedExplanation>,
    /// The diagnostics of the fit.
    pub diagnostics: Vec<FitDiagnostic>,
}

/// Fits `learner` on the training rows of `dataset`, within the limits of `experiment`.
///
/// The outer error is invalid input, including a learner that exposes neither structure nor importances. The inner
/// error is a failed fit.
pub(crate) fn fit_and_describe(
    experiment: &Experiment,
    dataset: &DatasetSpec,
    learner: &LearnerSpec,
    registry: &Registry,
) -> Result<FitResult<ModelDescription>> {
    let mut configured = learner.configured.clone();
    if configured.learner.abilities().isolated || configured.learner.scheduling_hints().fits_when_predicting {
        return Err(make_unsupported_error(learner));
    }
    // An ensemble's description includes its out-of-bag accuracy, unless it rejects `oob` for lack of such rows.
    if configured.settings["oob"] == false {
        let mut settings = configured.settings.clone();
        settings["oob"] = true.into();
        configured = registry.read_learner(&settings).unwrap_or(configured);
    }
    let loaded = LoadedDataset::new(experiment, dataset)?;
    let mut data = loaded.data.clone();
    // With a `test:` file, the data set's one split trains on all rows of the training file.
    let kind = if data.test_start.is_some() { FitKind::Split } else { FitKind::AllRows };
    let FitInput { train, stream, .. } =
        loaded.prepare_fit(&View::from_dataset(data.clone()), SplitId::default(), kind);
    let precomputed_bytes = configured.learner.scheduling_hints().estimate_precomputed_memory(&data.compute_shape());
    let available_bytes = resolve_memory_limit(experiment.limits.memory).saturating_sub(precomputed_bytes);
    let context = FitContext::new(stream).with_timeout(experiment.limits.timeout).with_memory(available_bytes);
    let fit_model = || {
        let model = configured.learner.fit(&train, &context)?;
        let required_bytes = model.memory() + model.estimate_explanation_memory(&data);
        if required_bytes > context.memory() {
            return Err(FitError::OutOfMemory { needed: required_bytes + precomputed_bytes });
        }
        Ok(model)
    };
    let model = match catch_panic(|| context.run_timed(fit_model)) {
        Ok(model) => model,
        Err(fit_error) => return Ok(Err(fit_error)),
    };
    let mut explanation = model.explain(&train);
    let mut importances = model.compute_importances(&data);
    let mut postprocessing = None;
    if let Some(Explanation::Postprocessed(mut postprocessed)) = explanation {
        explanation = postprocessed.explanation.take();
        postprocessing = Some(*postprocessed);
    }
    while let Some(Explanation::Transformed(transformed)) = explanation {
        TransformedExplanation { data, explanation, importances } = *transformed;
    }
    if explanation.is_none() && importances.is_none() && postprocessing.is_none() {
        return Err(make_unsupported_error(learner));
    }
    Ok(Ok(ModelDescription {
        data,
        explanation,
        importances,
        postprocessing,
        diagnostics: context.collect_diagnostics(),
    }))
}

fn make_unsupported_error(learner: &LearnerSpec) -> Error {
    let type_name = learner.configured.settings["type"].as_str().unwrap_or_default();
    Error::new(format!("learner `{}` (type `{type_name}`) does not support `explain`", learner.name))
        .with_help("supported types: tree, svm, linear_svm, logistic, and foldwise's own ensembles")
}
