//! The output of `bench --json`: the rounds that were timed, and their summaries.

use crate::error::{Error, ErrorKind, Result};
use crate::metrics::mean::compute_mean;
use crate::numeric::median::compute_median;
use crate::stats::corrected_t_test::CorrectedTTest;
use crate::store::records::manifest::BuildInfo;
use crate::store::records::manifest::CpuInfo;
use serde::{Deserialize, Serialize};

/// The version of the JSON that `bench --json` prints. Fields are added within a version.
pub(crate) const FORMAT_VERSION: u32 = 1;

/// What `bench --json` prints.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Timings {
    /// [`FORMAT_VERSION`].
    pub format_version: u32,
    /// The study's name.
    pub name: String,
    /// The program that was timed.
    pub build: BuildInfo,
    /// The processor.
    pub cpu: CpuInfo,
    /// The number of threads that a fit could use.
    pub threads: usize,
    /// The learner that ratios refer to.
    pub baseline: String,
    /// One for each data set and learner.
    pub results: Vec<Timing>,
}

/// One learner on one data set.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Timing {
    /// The data set's name.
    pub dataset: String,
    /// The learner's name.
    pub learner: String,
    /// The seconds of one fit: the median over rounds.
    pub fit_seconds: Option<f64>,
    /// The seconds of predicting one test set: the median over rounds.
    pub predict_seconds: Option<f64>,
    /// The peak resident memory of the process, data set included.
    pub peak_memory_bytes: Option<u64>,
    /// Its fit and predict time divided by the baseline's.
    pub ratio_to_baseline: Option<Ratio>,
    /// Every round; none if it failed.
    pub rounds: Vec<Round>,
    /// Why a fit failed.
    pub failure: Option<String>,
    /// Whether a solver stopped at its iteration limit, so that the times are those of an unfinished fit.
    #[serde(default)]
    pub unconverged: bool,
    /// Whether the fit time is that of a whole process, because its program reported no times.
    #[serde(default)]
    pub includes_startup: bool,
}

/// One process's measurement.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Round {
    /// The mean over the timed splits.
    pub fit_seconds: f64,
    /// The mean over the timed splits.
    pub predict_seconds: f64,
    /// The peak resident memory.
    pub peak_memory_bytes: u64,
    /// Whether a timed fit did not converge.
    #[serde(default)]
    pub unconverged: bool,
    /// Whether a fit time is that of a whole process.
    #[serde(default)]
    pub includes_startup: bool,
}

impl Round {
    pub(super) fn total_seconds(&self) -> f64 {
        (self.fit_seconds + self.predict_seconds).max(1e-9)
    }
}

/// A ratio of times with its 95% confidence interval, given two rounds or more.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Ratio {
    /// The geometric mean over paired rounds.
    pub estimate: f64,
    /// The lower confidence limit.
    pub ci_low: Option<f64>,
    /// The upper confidence limit.
    pub ci_high: Option<f64>,
}

impl Ratio {
    /// The geometric mean of the ratios of paired rounds, with a t interval on their logarithms.
    pub(super) fn from_rounds(numerator: &[Round], denominator: &[Round]) -> Option<Self> {
        let log_ratios = compute_log_ratios(numerator, denominator);
        let interval = CorrectedTTest::new(log_ratios.len(), 0.0).map(|test| test.compute_interval(&log_ratios));
        let estimate = compute_mean(log_ratios)?.exp();
        Some(Self {
            estimate,
            ci_low: interval.map(|interval| interval.low.exp()),
            ci_high: interval.map(|interval| interval.high.exp()),
        })
    }
}

pub(super) fn compute_log_ratios(numerator: &[Round], denominator: &[Round]) -> Vec<f64> {
    numerator
        .iter()
        .zip(denominator)
        .map(|(numerator, denominator)| (numerator.total_seconds() / denominator.total_seconds()).ln())
        .collect()
}

impl Timing {
    /// The summary of some rounds, or of the first failure among them.
    pub(super) fn from_rounds(dataset: &str, learner: &str, rounds: &[RoundResult]) -> Self {
        let failure = rounds.iter().find_map(|round| round.clone().err());
        let rounds: Vec<Round> = rounds.iter().flatten().filter(|_| failure.is_none()).copied().collect();
        Self {
            dataset: dataset.to_owned(),
            learner: learner.to_owned(),
            fit_seconds: compute_median(rounds.iter().map(|round| round.fit_seconds)),
            predict_seconds: compute_median(rounds.iter().map(|round| round.predict_seconds)),
            peak_memory_bytes: rounds.iter().map(|round| round.peak_memory_bytes).max(),
            ratio_to_baseline: None,
            unconverged: rounds.iter().any(|round| round.unconverged),
            includes_startup: rounds.iter().any(|round| round.includes_startup),
            rounds,
            failure,
        }
    }
}

/// A round, or why the learner failed.
pub(super) type RoundResult = std::result::Result<Round, String>;

impl Timings {
    /// Reads what `bench --json` printed.
    pub(crate) fn from_json(json: &[u8]) -> Result<Self> {
        let timings: Self = serde_json::from_slice(json).map_err(|cause| {
            let error = Error::new(format!("this is not the output of `foldwise bench --json`: {cause}"));
            error.with_kind(ErrorKind::InvalidData).with_source(cause)
        })?;
        if timings.format_version != FORMAT_VERSION {
            return Err(Error::new(format!(
                "these timings have format version {}, and this foldwise reads {FORMAT_VERSION}",
                timings.format_version
            )));
        }
        Ok(timings)
    }
}
