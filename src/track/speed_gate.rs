//! The regression gate on speed: two builds, timed alternately so that both are exposed to the same noise.
//!
//! It fails closed: a learner passes only if its rounds were precise enough to show a slowdown of the threshold.

use super::bench::{Benchmark, BenchmarkCase, ProcessError, ProcessResult};
use super::paired_rounds::{PairedRounds, Verdict};
use super::timings::{FORMAT_VERSION, Ratio, RoundResult, Timing};
use crate::error::{Error, Result};
use crate::spec::case_spec::CaseSpec;
use crate::stats::inference::ALPHA;
use serde::Serialize;
use std::collections::BTreeSet;
use std::path::Path;

/// One learner on one data set, in both builds.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct TimingComparison {
    /// This build's times.
    #[serde(flatten)]
    pub new: Timing,
    /// The other build's times.
    pub against: Timing,
    /// This build's fit and predict time divided by the other's.
    pub ratio: Option<Ratio>,
    /// Whether it is slower significantly and beyond the threshold, or newly fails.
    pub regression: bool,
    /// The conclusion.
    pub verdict: Verdict,
}

/// What `bench --against --json` prints.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct SpeedGate {
    /// [`FORMAT`].
    pub format_version: u32,
    /// The slowdown that is accepted, as a fraction.
    pub threshold: f64,
    /// Whether any learner is slower or newly fails.
    pub regression: bool,
    /// The settings that the other build rejects, without which both builds were timed.
    pub removed_settings: BTreeSet<String>,
    /// One for each data set and learner.
    pub results: Vec<TimingComparison>,
}

/// Two builds and the rules by which they are compared.
struct BuildComparison<'a> {
    bench: &'a Benchmark<'a>,
    new: &'a Path,
    old: &'a Path,
    threshold: f64,
    checkpoints: &'a [usize],
    /// The significance level, with Bonferroni's correction for the number of cases.
    level: f64,
}

impl BuildComparison<'_> {
    /// The other build's first round. If it rejects the whole spec, this also returns a spec with only `case`.
    fn measure_first_round(&self, case: BenchmarkCase) -> Result<(ProcessResult, Option<CaseSpec>)> {
        let result = self.bench.measure_in_subprocess(self.old, case, None);
        let (Err(ProcessError::Rejected(_)), Some(spec_path)) = (&result, self.bench.spec_path) else {
            return Ok((result, None));
        };
        let mut spec = CaseSpec::new(spec_path, self.bench.experiment, case.dataset, case.learner)?;
        loop {
            match self.bench.measure_in_subprocess(self.old, case, Some(spec.path())) {
                Err(ProcessError::Rejected(message)) if spec.remove_rejected(&message)? => {}
                Err(ProcessError::Rejected(message)) => {
                    return Ok((Err(ProcessError::Rejected(spec.strip_location(&message).to_owned())), None));
                }
                result => return Ok((result, Some(spec))),
            }
        }
    }

    /// Times both builds on `case`, and adds the settings that had to be omitted to `removed_settings`.
    fn compare_case(&self, case: BenchmarkCase, removed_settings: &mut BTreeSet<String>) -> Result<TimingComparison> {
        let (first_old_round, spec) = self.measure_first_round(case)?;
        removed_settings.extend(spec.iter().flat_map(|spec| spec.removed_settings.clone()));
        let measure_round =
            |program| self.bench.measure_in_subprocess(program, case, spec.as_ref().map(CaseSpec::path));
        let to_round_result =
            |result: ProcessResult| result.unwrap_or_else(|error| Err(Error::from(error).to_string()));
        let is_unsupported_by_old = matches!(first_old_round, Ok(Err(_)) | Err(ProcessError::Rejected(_)));
        let mut old_rounds: Vec<RoundResult> = vec![to_round_result(first_old_round)];
        let mut new_rounds: Vec<RoundResult> = vec![measure_round(self.new)?];
        loop {
            let new = case.summarize_rounds(&new_rounds);
            let against = case.summarize_rounds(&old_rounds);
            let round_count = new_rounds.len();
            let paired_rounds =
                new.failure.is_none().then(|| PairedRounds::new(&new.rounds, &against.rounds, self.threshold));
            let verdict = match paired_rounds.flatten() {
                Some(paired_rounds)
                    if paired_rounds.is_conclusive(self.level) || self.checkpoints.contains(&round_count) =>
                {
                    let is_last = self.checkpoints.iter().all(|&checkpoint| checkpoint <= round_count);
                    Some(paired_rounds.decide_verdict(self.level))
                        .filter(|&verdict| is_last || verdict != Verdict::Undecided)
                }
                Some(_) => None,
                None if against.failure.is_none() => Some(Verdict::NewlyFails),
                None if new.failure.is_none() && is_unsupported_by_old => Some(Verdict::NotCompared),
                None => Some(Verdict::Undecided),
            };
            if let Some(verdict) = verdict {
                let ratio = Ratio::from_rounds(&new.rounds, &against.rounds);
                let regression = matches!(verdict, Verdict::Slower | Verdict::NewlyFails);
                return Ok(TimingComparison { new, against, ratio, regression, verdict });
            }
            // The builds alternate in running first.
            if round_count.is_multiple_of(2) {
                old_rounds.push(to_round_result(measure_round(self.old)));
                new_rounds.push(measure_round(self.new)?);
            } else {
                new_rounds.push(measure_round(self.new)?);
                old_rounds.push(to_round_result(measure_round(self.old)));
            }
        }
    }
}

/// Times `new` and `old` alternately on every case. Unless its result is conclusive earlier, a case is tested at each
/// of the `checkpoints`, which are round counts above 1, until one gives a verdict.
pub(crate) fn compare_builds(
    bench: &Benchmark,
    new: &Path,
    old: &Path,
    threshold: f64,
    checkpoints: &[usize],
    on_case: impl Fn(),
) -> Result<SpeedGate> {
    assert!(checkpoints.iter().any(|&round_count| round_count > 1), "`checkpoints` needs a round count above 1");
    let comparison =
        BuildComparison { bench, new, old, threshold, checkpoints, level: ALPHA / bench.cases.len() as f64 };
    let mut results = Vec::new();
    let mut removed_settings = BTreeSet::new();
    for &case in &bench.cases {
        results.push(comparison.compare_case(case, &mut removed_settings)?);
        on_case();
    }
    let regression = results.iter().any(|result| result.regression);
    Ok(SpeedGate { format_version: FORMAT_VERSION, threshold, regression, removed_settings, results })
}

impl SpeedGate {
    /// Fails if the gate found no regression but could have missed one.
    pub(crate) fn check_decided(&self) -> Result<()> {
        if self.regression {
            return Ok(());
        }
        if self.results.iter().all(|result| result.ratio.is_none()) {
            let cause = self.results.iter().find_map(|result| result.against.failure.as_deref()).unwrap_or_default();
            return Err(Error::new(format!("there is nothing to compare with: {cause}"))
                .with_help("give --against the path of another foldwise build"));
        }
        let Some(result) = self.results.iter().find(|result| result.verdict == Verdict::Undecided) else {
            return Ok(());
        };
        let subject = format!("the gate cannot decide on {} on {}", result.new.learner, result.new.dataset);
        Err(match (&result.new.failure, &result.against.failure) {
            (Some(failure), _) => Error::new(format!("{subject}, which has no time in either build: {failure}")),
            (_, Some(failure)) => Error::new(format!("{subject}, since the other build failed: {failure}")),
            _ => Error::new(format!("{subject}: its {} rounds vary too much", result.new.rounds.len()))
                .with_help("raise --rounds or --threshold, or use a machine with less load"),
        })
    }
}
