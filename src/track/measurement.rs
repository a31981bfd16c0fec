//! Times one round of one learner on one data set, in this process.

use super::timings::{Round, RoundResult};
use crate::engine::fit_runner::FitRunner;
use crate::engine::loaded_dataset::{FitInput, LoadedDataset};
use crate::engine::memory_estimates::estimate_fit_capacity;
use crate::engine::prediction_request::PredictionRequest;
use crate::error::Result;
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::fit_and_predict::FitReport;
use crate::learn::view::View;
use crate::resample::splits::SplitId;
use crate::spec::datasets::dataset_spec::DatasetSpec;
use crate::spec::experiment::Experiment;
use crate::spec::learner_spec::LearnerSpec;
use crate::spec::registry::ConfiguredLearner;
use crate::store::fit::FitKind;
use crate::system::resources::{measure_peak_memory, resolve_memory_limit};
use std::path::Path;
use std::time::{Duration, Instant};

/// A round repeats its passes over the splits until it has taken this long, and keeps the fastest pass.
const MIN_ROUND_DURATION: Duration = Duration::from_millis(60);

/// Times `learner` on the first `split_count` splits of `dataset`. `worker_program` runs isolated learners.
pub(super) fn measure_round(
    experiment: &Experiment,
    dataset: &DatasetSpec,
    learner: &LearnerSpec,
    split_count: usize,
    worker_program: &Path,
) -> Result<RoundResult> {
    let loaded = LoadedDataset::new(experiment, dataset)?;
    let memory_limit = resolve_memory_limit(experiment.limits.memory);
    let mut timer = FitTimer {
        loaded: &loaded,
        configured: &learner.configured,
        runner: FitRunner::new(experiment, Some(worker_program.to_owned())),
        timeout: experiment.limits.timeout,
        memory_limit,
        capacity: estimate_fit_capacity(&loaded, &*learner.configured.learner, memory_limit),
        has_unconverged_fit: false,
        includes_startup: false,
    };
    let splits: Vec<SplitId> = loaded.splits.list_ids().into_iter().take(split_count).collect();
    let fastest_pass = timer.find_fastest_pass(&splits);
    // The memory of a worker process is only counted once it has exited.
    drop(timer.runner);
    let create_round = |pass: PassTimes| Round {
        fit_seconds: pass.fit_seconds,
        predict_seconds: pass.predict_seconds,
        peak_memory_bytes: measure_peak_memory(),
        unconverged: timer.has_unconverged_fit,
        includes_startup: timer.includes_startup,
    };
    Ok(fastest_pass.map(create_round).map_err(|error| error.to_string()))
}

/// The mean times over the splits of one pass.
#[derive(Default)]
struct PassTimes {
    fit_seconds: f64,
    predict_seconds: f64,
}

impl PassTimes {
    fn total_seconds(&self) -> f64 {
        self.fit_seconds + self.predict_seconds
    }
}

struct FitTimer<'a> {
    loaded: &'a LoadedDataset,
    configured: &'a ConfiguredLearner,
    runner: FitRunner<'a>,
    timeout: Option<Duration>,
    memory_limit: u64,
    /// The bytes of `memory_limit` that are available to a fit.
    capacity: u64,
    has_unconverged_fit: bool,
    includes_startup: bool,
}

impl FitTimer<'_> {
    fn find_fastest_pass(&mut self, splits: &[SplitId]) -> FitResult<PassTimes> {
        let _warm_up = self.time_pass(&splits[..1])?;
        let start = Instant::now();
        let mut fastest = self.time_pass(splits)?;
        while start.elapsed() < MIN_ROUND_DURATION {
            let pass = self.time_pass(splits)?;
            if pass.total_seconds() < fastest.total_seconds() {
                fastest = pass;
            }
        }
        Ok(fastest)
    }

    fn time_pass(&mut self, splits: &[SplitId]) -> FitResult<PassTimes> {
        let mut times = PassTimes::default();
        for &split in splits {
            let report = self.fit_split(split)?;
            self.has_unconverged_fit |= report.diagnostics.contains(&FitDiagnostic::Unconverged);
            self.includes_startup |= report.diagnostics.contains(&FitDiagnostic::TimeIncludesStartup);
            report.outcome?;
            times.fit_seconds += report.fit_seconds / splits.len() as f64;
            times.predict_seconds += report.predict_seconds / splits.len() as f64;
        }
        Ok(times)
    }

    fn fit_split(&self, split: SplitId) -> FitResult<FitReport> {
        // A new view has empty caches.
        let all_rows = View::from_dataset(self.loaded.data.clone());
        let FitInput { train, test_rows, stream } = self.loaded.prepare_fit(&all_rows, split, FitKind::Split);
        let needs = self.configured.learner.needs(&train.compute_shape());
        if needs.min_memory >= self.capacity {
            return Err(FitError::OutOfMemory { needed: needs.min_memory + (self.memory_limit - self.capacity) });
        }
        let run_fit = |grant: u64| {
            let context = FitContext::new(stream).with_timeout(self.timeout).with_memory(grant);
            self.runner.run_fit(self.configured, &train, PredictionRequest::from_rows(&test_rows), &context).report
        };
        let grant = needs.useful_memory.max(needs.min_memory).min(self.capacity);
        let report = run_fit(grant);
        // As in a run, a fit that exceeds its estimate is retried with the whole capacity.
        if grant < self.capacity && matches!(report.outcome, Err(FitError::OutOfMemory { .. })) {
            return Ok(run_fit(self.capacity));
        }
        Ok(report)
    }
}
