//! `foldwise bench`.

use super::console;
use super::input::InputArgs;
use super::status::ExitStatus;
use crate::error::Result;
use crate::spec::experiment::Catalogue;
use crate::system::build_info::find_executable;
use crate::track::bench::{Benchmark, BenchmarkCase};
use crate::track::speed_gate::compare_builds;
use indicatif::ProgressBar;
use std::num::NonZeroUsize;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct BenchArgs {
    #[command(flatten)]
    input: InputArgs,
    /// Print JSON, in a versioned format
    #[arg(long)]
    json: bool,
    /// Print Markdown, for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Another foldwise build: exit with 1 if this one is slower, and with 2 if that cannot be decided
    #[arg(long, value_name = "BINARY")]
    against: Option<PathBuf>,
    /// The slowdown that --against accepts, in percent
    #[arg(long, value_name = "PERCENT", default_value = "10", value_parser = parse_percent)]
    threshold: f64,
    /// Rounds [default: 5; with --against, until the gate can decide and at most 96]
    #[arg(long, value_name = "N")]
    rounds: Option<NonZeroUsize>,
    /// How many of each data set's splits are timed
    #[arg(long, value_name = "N", default_value = "3")]
    splits: NonZeroUsize,
    /// Only this data set
    #[arg(long, value_name = "NAME")]
    dataset: Option<String>,
    /// Only this learner
    #[arg(long, value_name = "NAME")]
    learner: Option<String>,
}

fn parse_percent(text: &str) -> std::result::Result<f64, &'static str> {
    let percent =
        text.trim_end_matches('%').parse().ok().filter(|percent: &f64| *percent >= 0.0 && percent.is_finite());
    percent.map(|percent| percent / 100.0).ok_or("expected a percentage, such as 10")
}

impl BenchArgs {
    pub(super) fn run_command(self, catalogue: &Catalogue, global_arguments: Vec<String>) -> Result<ExitStatus> {
        let experiment = &self.input.load_experiment(catalogue)?;
        let datasets = self
            .dataset
            .map_or(Ok(&experiment.datasets[..]), |name| experiment.get_dataset(&name).map(std::slice::from_ref))?;
        let learners = self
            .learner
            .map_or(Ok(&experiment.learners[..]), |name| experiment.get_learner(&name).map(std::slice::from_ref))?;
        let bench = Benchmark {
            experiment,
            arguments: self.input.to_arguments()?,
            global_arguments,
            spec_path: self.input.is_spec().then_some(&self.input.path),
            cases: datasets
                .iter()
                .flat_map(|dataset| learners.iter().map(move |learner| BenchmarkCase { dataset, learner }))
                .collect(),
            split_count: self.splits.get(),
            thread_count: rayon::current_num_threads(),
        };
        let format = console::select_format(self.markdown);
        let program = find_executable()?;
        let bar = ProgressBar::new(bench.cases.len() as u64).with_finish(indicatif::ProgressFinish::AndClear);
        if let Some(other_program) = &self.against {
            // One round gives no variance estimate, so a gate on it could never fail.
            let checkpoints = self.rounds.map_or(vec![24, 48, 96], |rounds| vec![rounds.get().max(4)]);
            let gate =
                compare_builds(&bench, &program, other_program, self.threshold, &checkpoints, move || bar.inc(1))?;
            if self.json { console::print_json(&gate) } else { console::print_text(&gate.render_report(format)) }?;
            gate.check_decided()?;
            return Ok(if gate.regression { ExitStatus::Regression } else { ExitStatus::Success });
        }
        let round_count = self.rounds.map_or(5, usize::from);
        bar.set_length((round_count * bench.cases.len()) as u64);
        let timings = bench.measure_rounds(&program, round_count, move || bar.inc(1))?;
        if self.json { console::print_json(&timings) } else { console::print_text(&timings.render_report(format)) }?;
        Ok(if timings.results.iter().any(|timing| timing.failure.is_some()) {
            ExitStatus::FitsFailed
        } else {
            ExitStatus::Success
        })
    }
}
