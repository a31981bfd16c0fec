//! The learner that fits a Python estimator.

use super::estimator::Estimator;
use super::model::fit_model;
use super::params::{EstimatorInput, PythonParams};
use super::protocol::ScoreMethod;
use super::training::Training;
use crate::classifiers::command::learner::THREAD_COUNT_RANGE;
use crate::data::dataset::{Dataset, Shape};
use crate::error::{Error, Result, SourceLocation};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::learner::{Abilities, Learner, Model, Needs, TextInput};
use crate::learn::view::View;
use serde_json::Value as Json;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

/// More than any grant, so that an estimator, whose needs are unknown, gets its thread's whole part of the memory.
const USEFUL_MEMORY: u64 = 1 << 40;

/// A Python estimator with scikit-learn's `fit` and `predict`, fitted in worker processes that last between fits.
///
/// The interpreter starts when a method first needs to know the estimator, which includes [`Learner::abilities`].
#[derive(Clone)]
pub struct PythonLearner {
    estimator: Arc<Estimator>,
    /// The locations of `estimator` and `interpreter` in a spec, for errors that are found later.
    estimator_location: SourceLocation,
    interpreter_location: SourceLocation,
}

fn is_import_path(text: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    text.contains(['.', ':']) && text.split(['.', ':']).all(is_name) && !text.ends_with(".py")
}

impl PythonLearner {
    /// Validates `params`, without starting the interpreter.
    pub fn new(params: PythonParams) -> Result<Self> {
        if !is_import_path(&params.estimator) {
            let error = Error::invalid_parameter("estimator", format!("`{}` is not an import path", params.estimator));
            return Err(error.with_help("write `model.MyClassifier` for a class in the file model.py beside the spec"));
        }
        THREAD_COUNT_RANGE.validate("threads", params.threads)?;
        Ok(Self {
            estimator: Arc::new(Estimator::new(params)),
            estimator_location: SourceLocation::default(),
            interpreter_location: SourceLocation::default(),
        })
    }

    pub(crate) fn with_locations(
        self,
        estimator_location: SourceLocation,
        interpreter_location: SourceLocation,
    ) -> Self {
        Self { estimator_location, interpreter_location, ..self }
    }
}

impl Learner for PythonLearner {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        fit_model(Training::new(self.estimator.clone(), train, context)?, train, context)
    }

    /// An estimator that cannot be created has every ability, so that [`Learner::validate_dataset`] reports the cause.
    fn abilities(&self) -> Abilities {
        let abilities =
            Abilities { repeatable: self.estimator.params.repeatable, weights: true, ..Abilities::default() };
        self.estimator.get_or_describe().map_or(abilities, |description| Abilities {
            scores: description.score_kind(),
            weights: description.weight_keyword.is_some(),
            ..abilities
        })
    }

    fn has_log_odds(&self) -> bool {
        self.estimator.get_or_describe().is_ok_and(|description| {
            description.score_method == Some(ScoreMethod::PredictProba) && description.has_decision_function
        })
    }

    fn text_input(&self) -> TextInput {
        match self.estimator.params.input {
            EstimatorInput::Matrix => TextInput::Ignored,
            EstimatorInput::Frame => TextInput::Raw,
        }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let cell_count = shape.row_count as f64 * (shape.cells_per_row + shape.text_bytes_per_row / 8.0);
        Needs {
            seconds: 0.01 + 2e-6 * cell_count,
            min_memory: self.estimator.get_description().map_or(0, |description| description.base_bytes),
            useful_memory: USEFUL_MEMORY,
        }
    }

    fn start_processes(&self) {
        if let Ok(pool) = self.estimator.get_pool() {
            pool.preload_estimator(self.estimator.constructor());
        }
    }

    fn validate_dataset(&self, _: &Dataset) -> Result<()> {
        self.estimator.get_pool().map_err(|error| error.or_at(&self.interpreter_location))?;
        self.estimator.get_or_describe().map(drop).map_err(|error| error.or_at(&self.estimator_location))
    }

    fn list_input_files(&self) -> Vec<PathBuf> {
        let param_values = self.estimator.params.params.values().filter_map(Json::as_str);
        let mut files = self.estimator.get_program().list_param_files(param_values);
        if let Ok(description) = self.estimator.get_or_describe() {
            files.extend_from_slice(&description.source_files);
        }
        files
    }

    fn list_versions(&self) -> BTreeMap<String, String> {
        self.estimator.get_or_describe().map(|description| description.versions.clone()).unwrap_or_default()
    }
}
