//! The parameters of a Python estimator.

use crate::classifiers::command::program::DEFAULT_INTERPRETER;
use serde_json::Value as Json;
use std::path::PathBuf;

/// The form in which an estimator receives the features.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EstimatorInput {
    /// A NumPy array or SciPy matrix: mean-imputed, one-hot encoded and unscaled.
    Matrix,
    /// A pandas frame of the columns as they were read.
    Frame,
}

/// The parameters of a [`PythonLearner`](crate::classifiers::PythonLearner).
#[derive(Clone, Debug)]
pub struct PythonParams {
    /// The import path of a class, a factory or an instance, such as `sklearn.svm.SVC`. There is no default.
    pub estimator: String,
    /// The keyword arguments of the class or factory. Default: none.
    pub params: serde_json::Map<String, Json>,
    /// The Python program. One without a `/` is looked up in `PATH`. Default: `python3`.
    pub interpreter: String,
    /// The interpreter's working directory, from which it imports first. Default: the current one.
    pub directory: PathBuf,
    /// The form of the features. Default: a matrix.
    pub input: EstimatorInput,
    /// The number of threads that numerical libraries are told to use. Default: 1.
    pub threads: usize,
    /// Whether the estimator's predictions are determined by its input and the seed. Default: `false`.
    pub repeatable: bool,
}

impl Default for PythonParams {
    fn default() -> Self {
        Self {
            estimator: String::new(),
            params: serde_json::Map::new(),
            interpreter: DEFAULT_INTERPRETER.to_owned(),
            directory: PathBuf::new(),
            input: EstimatorInput::Matrix,
            threads: 1,
            repeatable: false,
        }
    }
}
