//! Times each learner in a process of its own, with nothing cached or shared.

use super::measurement::measure_round;
use super::timings::{FORMAT_VERSION, Ratio, Round, RoundResult, Timing, Timings};
use crate::engine::environment::{detect_build, detect_cpu};
use crate::error::{Error, Result};
use crate::spec::datasets::dataset_spec::DatasetSpec;
use crate::spec::experiment::Experiment;
use crate::spec::learner_spec::LearnerSpec;
use std::collections::HashMap;
use std::path::Path;
use std::process::{Command, Stdio};

/// Why another process gave no timings.
pub(super) enum ProcessError {
    /// It exited with 2, as for a spec that it does not accept. This is its message.
    Rejected(String),
    /// It did not start, crashed, or printed something else.
    Failed(Error),
}

impl From<ProcessError> for Error {
    fn from(error: ProcessError) -> Self {
        match error {
            ProcessError::Rejected(message) => Self::new(message),
            ProcessError::Failed(error) => error,
        }
    }
}

/// The result of timing one round in another process.
pub(super) type ProcessResult = std::result::Result<RoundResult, ProcessError>;

/// One learner on one data set.
#[derive(Clone, Copy)]
pub(crate) struct BenchmarkCase<'a> {
    /// The data set.
    pub dataset: &'a DatasetSpec,
    /// The learner.
    pub learner: &'a LearnerSpec,
}

impl BenchmarkCase<'_> {
    pub(super) fn summarize_rounds(&self, rounds: &[RoundResult]) -> Timing {
        Timing::from_rounds(&self.dataset.name, &self.learner.name, rounds)
    }
}

/// What to time.
pub(crate) struct Benchmark<'a> {
    /// The experiment.
    pub experiment: &'a Experiment,
    /// The arguments after `bench` that make another process read the same experiment.
    pub arguments: Vec<String>,
    /// The global options, which every other process gets too.
    pub global_arguments: Vec<String>,
    /// The spec's file, unless the experiment is the default one for a data file.
    pub spec_path: Option<&'a Path>,
    /// The pairs of a data set and a learner.
    pub cases: Vec<BenchmarkCase<'a>>,
    /// How many of each data set's splits are timed.
    pub split_count: usize,
    /// The number of threads that a fit may use.
    pub thread_count: usize,
}

impl Benchmark<'_> {
    /// Times every case in `round_count` rounds, and calls `on_progress` for each case and round. `program` is the
    /// running executable.
    pub(crate) fn measure_rounds(&self, program: &Path, round_count: usize, on_progress: impl Fn()) -> Result<Timings> {
        let mut rounds_by_case = vec![Vec::<RoundResult>::new(); self.cases.len()];
        if let ([case], 1) = (&self.cases[..], round_count) {
            let round = measure_round(self.experiment, case.dataset, case.learner, self.split_count, program)?;
            rounds_by_case[0].push(round);
        } else {
            // The cases are interleaved, so that a temporary load on the machine affects every learner equally.
            for _ in 0..round_count {
                for (&case, rounds) in self.cases.iter().zip(&mut rounds_by_case) {
                    if rounds.iter().all(RoundResult::is_ok) {
                        rounds.push(self.measure_in_subprocess(program, case, None)?);
                    }
                    on_progress();
                }
            }
        }
        let mut results: Vec<Timing> =
            self.cases.iter().zip(&rounds_by_case).map(|(case, rounds)| case.summarize_rounds(rounds)).collect();
        let baseline = self.experiment.learners[self.experiment.baseline].name.clone();
        let baseline_timings = results.iter().filter(|timing| timing.learner == baseline);
        let baseline_rounds: HashMap<String, Vec<Round>> =
            baseline_timings.map(|timing| (timing.dataset.clone(), timing.rounds.clone())).collect();
        for timing in &mut results {
            timing.ratio_to_baseline =
                baseline_rounds.get(&timing.dataset).and_then(|rounds| Ratio::from_rounds(&timing.rounds, rounds));
        }
        Ok(Timings {
            format_version: FORMAT_VERSION,
            name: self.experiment.name.clone(),
            build: detect_build()?,
            cpu: detect_cpu()?,
            threads: self.thread_count,
            baseline,
            results,
        })
    }

    /// Times one round of `case` through the public `bench --json` of `program`. `case_spec` is a spec with only that
    /// case, which replaces the experiment's.
    pub(super) fn measure_in_subprocess(
        &self,
        program: &Path,
        case: BenchmarkCase,
        case_spec: Option<&Path>,
    ) -> ProcessResult {
        let BenchmarkCase { dataset, learner } = case;
        let mut command = Command::new(program);
        command.arg("bench");
        match case_spec {
            Some(path) => command.arg(path),
            None => command.args(&self.arguments).arg(format!("--learner={}", learner.name)),
        };
        command.args(&self.global_arguments).args(["--json", "--rounds=1"]).stdin(Stdio::null());
        command.args([format!("--splits={}", self.split_count), format!("--threads={}", self.thread_count)]);
        command.arg(format!("--dataset={}", dataset.name));
        let output = command.output().map_err(|cause| ProcessError::Failed(Error::from_io("run", program, cause)))?;
        let timings = Timings::from_json(&output.stdout).map_err(|error| {
            let stderr = String::from_utf8_lossy(&output.stderr);
            let message = stderr.split_once("error: ").map_or(&*stderr, |(_, message)| message).trim();
            match output.status.code() {
                _ if message.is_empty() && output.status.success() => ProcessError::Failed(error.in_file(program)),
                Some(2) => ProcessError::Rejected(message.to_owned()),
                _ => ProcessError::Failed(Error::new(format!("{} {message}", output.status)).in_file(program)),
            }
        })?;
        let is_case =
            |timing: &Timing| timing.dataset == dataset.name && (case_spec.is_some() || timing.learner == learner.name);
        let timing = timings.results.into_iter().find(is_case).ok_or_else(|| {
            let error = Error::new(format!("it gave no time for {} on {}", learner.name, dataset.name));
            ProcessError::Failed(error.in_file(program))
        })?;
        Ok(timing.rounds.first().copied().ok_or_else(|| timing.failure.unwrap_or_default()))
    }
}
