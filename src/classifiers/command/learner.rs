//! The learner that runs a program once for each split, and its parameters.

use super::environment::THREAD_VARIABLES;
use super::input::Task;
use super::process::Job;
use super::program::Program;
use super::times::ReportedTimes;
use crate::classifiers::majority::ClassPriorModel;
use crate::data::dataset::{Dataset, Shape};
use crate::error::{Error, Result, SourceLocation};
use crate::io::predictions::program_output::ExpectedPredictions;
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::learner::{Abilities, Learner, Model, Needs, TextInput};
use crate::learn::scheduling::SchedulingHints;
use crate::learn::view::View;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::numeric::range::Count;
use crate::preprocessing::id_column_filter::IdColumns;
use serde_json::Value as Json;
use std::io;
use std::path::PathBuf;
use std::time::Instant;

pub(crate) const THREAD_COUNT_RANGE: Count = Count::from(1);

/// The parameters of a [`CommandLearner`].
#[derive(Clone, Debug)]
pub struct CommandParams {
    /// The program and its arguments, which no shell parses. A program without a `/` is looked up in `PATH`.
    /// There is no default.
    pub run: Vec<String>,
    /// The program's working directory, to which paths in `run` and `params` are relative. Default: the current one.
    pub directory: PathBuf,
    /// The hyperparameters that the program reads from its task file. Default: none.
    pub params: serde_json::Map<String, Json>,
    /// What the program's scores are, if it writes any. Default: probabilities.
    pub scores: ScoreKind,
    /// The number of threads that the program is told to use. Default: 1.
    pub threads: usize,
    /// Whether the program's output is determined by its input files and the seed. Default: `false`.
    pub repeatable: bool,
    /// Whether the program applies the `weights` of its task file. Default: `false`.
    pub weights: bool,
}

impl Default for CommandParams {
    fn default() -> Self {
        Self {
            run: Vec::new(),
            directory: PathBuf::new(),
            params: serde_json::Map::new(),
            scores: ScoreKind::Probability,
            threads: 1,
            repeatable: false,
            weights: false,
        }
    }
}

/// An external program as a learner. It is called with the paths of a training file, a test file and the
/// predictions file that it must write.
#[derive(Clone, Debug)]
pub struct CommandLearner {
    params: CommandParams,
    /// The location of `run` in a spec, for the error if the program is not found.
    run_location: SourceLocation,
}

impl CommandLearner {
    /// Validates `params`. The program is not looked up until [`Learner::validate_dataset`] or a prediction.
    pub fn new(params: CommandParams) -> Result<Self> {
        if params.run.first().is_none_or(String::is_empty) {
            let error = Error::invalid_parameter("run", "`run` names no program");
            return Err(error.with_help("write, for example, `run: [python3, model.py]`"));
        }
        THREAD_COUNT_RANGE.validate("threads", params.threads)?;
        Ok(Self { params, run_location: SourceLocation::default() })
    }

    pub(crate) fn with_run_location(self, run_location: SourceLocation) -> Self {
        Self { run_location, ..self }
    }

    fn get_program(&self) -> Program<'_> {
        Program { key: "run", command_line: &self.params.run, directory: &self.params.directory }
    }
}

impl Learner for CommandLearner {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let id_columns = IdColumns::get_or_detect(train, context)?;
        let column_indices = (0..train.data().columns().len()).filter(|&column| !id_columns.contains(column)).collect();
        let seed = context.stream().to_portable_seed();
        Ok(Box::new(CommandModel { learner: self.clone(), train: train.clone(), column_indices, seed }))
    }

    fn abilities(&self) -> Abilities {
        let CommandParams { scores, repeatable, weights, .. } = self.params;
        Abilities { scores, repeatable, weights, ..Abilities::default() }
    }

    fn text_input(&self) -> TextInput {
        TextInput::Raw
    }

    /// Assumes an interpreter with its libraries and several copies of the data, since the program is unknown.
    fn needs(&self, shape: &Shape) -> Needs {
        let cell_count = shape.row_count as f64 * (shape.cells_per_row + shape.text_bytes_per_row / 8.0);
        Needs {
            seconds: 1.0 + 1e-5 * cell_count,
            min_memory: 0,
            useful_memory: (1 << 30) + (100.0 * cell_count) as u64,
        }
    }

    fn validate_dataset(&self, _: &Dataset) -> Result<()> {
        self.get_program().find_executable().map(drop).map_err(|error| error.or_at(&self.run_location))
    }

    fn list_input_files(&self) -> Vec<PathBuf> {
        self.get_program().list_named_files(self.params.params.values().filter_map(Json::as_str))
    }

    fn scheduling_hints(&self) -> SchedulingHints {
        SchedulingHints { fits_when_predicting: true, ..SchedulingHints::default() }
    }
}

/// A fit that is deferred until the test rows are known, since one run of the program both fits and predicts.
struct CommandModel {
    learner: CommandLearner,
    train: View,
    /// The feature columns that the program receives, ascending.
    column_indices: Vec<usize>,
    seed: u32,
}

impl CommandModel {
    fn run_program(
        &self,
        data: &Dataset,
        rows: &[u32],
        expected: &ExpectedPredictions,
        context: &FitContext,
    ) -> FitResult<(Predictions, Option<ReportedTimes>)> {
        let CommandParams { params, threads, .. } = &self.learner.params;
        let program = self.learner.get_program();
        let convert_io_error = |error: io::Error| FitError::Other(format!("cannot run `{}`: {error}", program.name()));
        let format_failure = |cause: String| format!("`{}` {cause}", program.name());

        let mut job = Job::new().map_err(convert_io_error)?;
        let task = Task {
            train: &self.train,
            test_data: data,
            test_rows: rows,
            column_indices: &self.column_indices,
            params,
            seed: self.seed,
            thread_count: *threads,
        };
        let files = task.write_files(job.directory()).map_err(convert_io_error)?;
        let output_path = job.directory().join("predictions.csv");
        let times_path = job.directory().join("times.json");
        let mut command = program.build_command().map_err(|error| FitError::Other(error.message().to_owned()))?;
        command
            .args([&files.train, &files.test, &output_path])
            .env("FOLDWISE_TASK", &files.task)
            .env("FOLDWISE_TIMES", &times_path)
            .env("FOLDWISE_SEED", self.seed.to_string())
            .envs(THREAD_VARIABLES.map(|name| (name, threads.to_string())));

        let check_output = || expected.check_file(&output_path).map_err(|cause| FitError::Other(format_failure(cause)));
        let status = job.run_command(&command, context, check_output).map_err(convert_io_error)??;
        let predictions =
            if status.success() { expected.read_file(&output_path) } else { Err(format!("failed ({status})")) };
        let output = predictions.and_then(|predictions| Ok((predictions, ReportedTimes::read_file(&times_path)?)));
        output.map_err(|cause| FitError::Other(job.stderr().append_tail(format_failure(cause))))
    }
}

impl Model for CommandModel {
    fn memory(&self) -> u64 {
        (size_of::<Self>() + 8 * (self.train.sample().rows.capacity() + self.column_indices.len())) as u64
    }

    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        let training_data = self.train.data();
        training_data.validate_schema(data).map_err(|error| FitError::Other(error.message().to_owned()))?;
        let kind = self.learner.params.scores;
        let has_training_rows: Vec<bool> = self.train.sum_weights_by_class().iter().map(|&sum| sum > 0.0).collect();
        let class_count = has_training_rows.iter().filter(|&&has_rows| has_rows).count();
        // Most libraries reject these cases, in which there is nothing to fit or to predict.
        if rows.is_empty() || (self.column_indices.is_empty() && !data.has_text()) || class_count < 2 {
            return Ok(Predictions { kind, ..ClassPriorModel::from_view(&self.train).predict(data, rows, context)? });
        }
        let expected = ExpectedPredictions {
            classes: &training_data.classes,
            has_training_rows: &has_training_rows,
            row_count: rows.len(),
            kind,
        };
        let start = Instant::now();
        let program_context = context.with_unreported_time();
        let result = program_context.run_timed(|| self.run_program(data, rows, &expected, &program_context));
        if let Ok((_, Some(times))) = &result {
            context.report_time(times.fit);
            context.report_prediction_time(times.predict);
        } else {
            context.report_time(start.elapsed());
            context.add_diagnostic(FitDiagnostic::TimeIncludesStartup);
        }
        result.map(|(predictions, _)| predictions)
    }
}
