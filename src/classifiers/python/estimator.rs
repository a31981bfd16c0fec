//! An estimator's import path and parameters, and what its interpreter reports about it.

use super::connection::Interpreter;
use super::params::PythonParams;
use super::pool::{Pool, lock_mutex};
use super::protocol::{Constructor, Description, Request, ScoreMethod};
use super::worker::{RequestError, RequestResult, SETUP_TIMEOUT, Worker, create_setup_context};
use crate::classifiers::command::program::{OBJECT_DESCRIPTION_KEY, OBJECT_LOADER, Program};
use crate::classifiers::command::spec_directory::SpecDirectory;
use crate::error::{Error, Result};
use crate::learn::context::FitError;
use crate::metrics::predictions::ScoreKind;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

/// Creating one starts no interpreter and imports nothing.
pub(super) struct Estimator {
    pub params: PythonParams,
    /// Cleared once a warm-up has ended a worker.
    pub can_warm_up: AtomicBool,
    pool: OnceLock<Result<Arc<Pool>>>,
    description: OnceLock<Result<Description>>,
}

impl Description {
    pub(super) fn score_kind(&self) -> ScoreKind {
        match self.score_method {
            Some(ScoreMethod::DecisionFunction) => ScoreKind::Margin,
            _ => ScoreKind::Probability,
        }
    }
}

impl Estimator {
    pub(super) fn new(params: PythonParams) -> Self {
        Self { params, can_warm_up: AtomicBool::new(true), pool: OnceLock::new(), description: OnceLock::new() }
    }

    pub(super) fn constructor(&self) -> Constructor<'_> {
        Constructor { estimator: &self.params.estimator, params: &self.params.params }
    }

    pub(super) fn get_program(&self) -> Program<'_> {
        let command_line = std::slice::from_ref(&self.params.interpreter);
        Program { key: "interpreter", command_line, directory: &self.params.directory }
    }

    /// The workers of its interpreter. Fails if that is not found.
    pub(super) fn get_pool(&self) -> Result<&Pool> {
        let find_pool = || {
            if cfg!(fuzzing) {
                return Err(Error::new("a fuzzed spec starts no program"));
            }
            Ok(Pool::get_or_create(Interpreter {
                executable: self.get_program().find_executable()?,
                directory: SpecDirectory::new(&self.params.directory).path().to_owned(),
                thread_count: self.params.threads,
            }))
        };
        self.pool.get_or_init(find_pool).as_deref().map_err(Error::clone)
    }

    /// The description, if [`Self::get_or_describe`] has obtained it.
    pub(super) fn get_description(&self) -> Option<&Description> {
        self.description.get()?.as_ref().ok()
    }

    /// Imports and constructs the estimator in a worker, the first time that it is called.
    pub(super) fn get_or_describe(&self) -> Result<&Description> {
        self.description.get_or_init(|| self.describe_estimator()).as_ref().map_err(Error::clone)
    }

    fn describe_estimator(&self) -> Result<Description> {
        let pool = self.get_pool()?;
        pool.preload_estimator(self.constructor());
        let slot = pool.get_thread_slot();
        let mut slot = lock_mutex(&slot);
        let result = self.describe_in_slot(pool, &mut slot);
        // A worker can end because of another estimator that it was preloading, and a new one has none.
        if slot.is_none() { self.describe_in_slot(pool, &mut slot) } else { result }
    }

    fn describe_in_slot(&self, pool: &Pool, slot: &mut Option<Worker>) -> Result<Description> {
        let worker = pool.get_or_start_worker(slot).map_err(|error| self.create_error(&error.to_string()))?;
        let cause = match self.import_in_worker(worker) {
            Ok(Some(description)) => return Ok(Description { base_bytes: worker.peak_bytes(), ..description }),
            Ok(None) => "the worker's reply has no description".to_owned(),
            Err(RequestError::Exception(exception)) => pool.format_exception(&exception),
            Err(RequestError::WorkerLost { error, traceback }) => {
                *slot = None;
                let timeout = humantime::format_duration(SETUP_TIMEOUT);
                let cause = if error == FitError::TimedOut {
                    format!("it took more than {timeout}")
                } else {
                    error.to_string()
                };
                [cause].into_iter().chain(traceback).collect::<Vec<_>>().join("; ")
            }
        };
        Err(self.create_error(&cause))
    }

    /// Makes `worker` import and construct the estimator.
    pub(super) fn import_in_worker(&self, worker: &mut Worker) -> RequestResult<Option<Description>> {
        let request = Request::DescribeEstimator(self.constructor());
        Ok(worker.run_request(&request, &[], &create_setup_context(u64::MAX))?.header.description)
    }

    fn create_error(&self, cause: &str) -> Error {
        let PythonParams { estimator, interpreter, params, .. } = &self.params;
        if estimator == OBJECT_LOADER
            && let Some(object) = params.get(OBJECT_DESCRIPTION_KEY).and_then(serde_json::Value::as_str)
        {
            return Error::invalid_parameter("estimator", format!("cannot create the estimator `{object}`: {cause}"));
        }
        let error =
            Error::invalid_parameter("estimator", format!("cannot create the estimator `{estimator}`: {cause}"));
        if cause.contains("ModuleNotFoundError") {
            error.with_help(format!(
                "modules are imported from the spec's directory and from the packages of `{interpreter}`; install the \
                 missing one, or set `interpreter` to the Python of another environment"
            ))
        } else {
            error.with_help("`estimator` is the import path of a class or factory, and `params` its keyword arguments")
        }
    }
}
