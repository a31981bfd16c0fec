//! `foldwise run` and `foldwise report`.

use super::console;
use super::events::{EventProgress, print_finished_event};
use super::input::InputArgs;
use super::progress::TerminalProgress;
use super::status::ExitStatus;
use crate::error::Result;
use crate::report::terminal::render_terminal_report;
use crate::report::warning_groups::format_warnings;
use crate::report::warnings::list_failure_warnings;
use crate::run::{RunOptions, RunResults, rebuild_reports, report_subset, run_experiment, run_shard, run_subset};
use crate::spec::experiment::{Catalogue, Experiment};
use crate::store::records::manifest::Shard;
use crate::store::subset::SubsetRequest;
use crate::system::build_info::find_executable;
use std::path::{Path, PathBuf};

pub(super) const MAX_SHARD_COUNT: usize = 10_000;

#[derive(clap::Args)]
#[group(id = "subset")]
struct SubsetArgs {
    /// Only this learner, grid or row of a grid; repeat it, or separate names by commas
    #[arg(long = "learner", visible_alias = "learners", value_name = "NAME")]
    learners: Vec<String>,
    /// Only this data set; repeat it, or separate names by commas
    #[arg(long = "dataset", visible_alias = "datasets", value_name = "NAME")]
    datasets: Vec<String>,
}

impl SubsetArgs {
    /// `None` if neither option is given.
    fn into_request(self) -> Option<SubsetRequest> {
        let Self { learners, datasets } = self;
        (!learners.is_empty() || !datasets.is_empty()).then_some(SubsetRequest { learners, datasets })
    }
}

#[derive(clap::Args)]
pub(super) struct RunArgs {
    #[command(flatten)]
    input: InputArgs,
    /// The result directory [default: results/NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run all of this spec's fits again, replacing those that are stored
    #[arg(long)]
    fresh: bool,
    /// Run only shard I, counted from 0, of N; `foldwise merge` merges the shards
    #[arg(long, value_name = "I/N", value_parser = parse_shard, conflicts_with = "subset")]
    shard: Option<Shard>,
    #[command(flatten)]
    subset: SubsetArgs,
    /// Print progress and warnings as JSON Lines, instead of the tables
    #[arg(long, conflicts_with_all = ["shard", "subset"])]
    events: bool,
}

fn parse_shard(text: &str) -> std::result::Result<Shard, String> {
    let shard = text
        .split_once('/')
        .and_then(|(index, count)| Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? }));
    shard
        .filter(|shard| shard.index < shard.count && shard.count <= MAX_SHARD_COUNT)
        .ok_or_else(|| format!("write it as 0/8 to 7/8: I counts from 0, and N is at most {MAX_SHARD_COUNT}"))
}

/// The options for running the `experiment` of `input` in `output_directory`, or else in its default directory.
pub(super) fn create_options(
    input: &InputArgs,
    output_directory: Option<PathBuf>,
    experiment: &Experiment,
) -> RunOptions {
    let is_default_directory = output_directory.is_none();
    let output_directory = output_directory.unwrap_or_else(|| Path::new("results").join(&experiment.name));
    RunOptions { is_default_directory, source: Some(input.path.clone()), ..RunOptions::new(output_directory) }
}

impl RunArgs {
    pub(super) fn run_command(self, catalogue: &Catalogue) -> Result<ExitStatus> {
        let experiment = self.input.load_experiment(catalogue)?;
        let options = create_options(&self.input, self.out, &experiment);
        let options = RunOptions { fresh: self.fresh, worker_program: Some(find_executable()?), ..options };
        if self.events {
            let failure_count =
                run_experiment(&experiment, &options, &EventProgress::default())?.manifest.failures.len();
            print_finished_event(&options.output_directory, failure_count);
            return Ok(if failure_count == 0 { ExitStatus::Success } else { ExitStatus::FitsFailed });
        }
        let progress = TerminalProgress::default();
        if let Some(request) = self.subset.into_request() {
            let (results, directory) = run_subset(&experiment, &request, &options, &progress)?;
            return print_results(&results, &directory);
        }
        let Some(shard) = self.shard else {
            return print_results(&run_experiment(&experiment, &options, &progress)?, &options.output_directory);
        };
        let failure_count = run_shard(&experiment, shard, &options, &progress)?;
        console::print_info(&format!(
            "shard {}/{} is stored in {}; `foldwise merge` makes the tables",
            shard.index,
            shard.count,
            options.output_directory.display()
        ));
        if failure_count == 0 {
            return Ok(ExitStatus::Success);
        }
        console::print_warning(&format!("{failure_count} fits failed; merging names the causes"));
        Ok(ExitStatus::FitsFailed)
    }
}

#[derive(clap::Args)]
pub(super) struct ReportArgs {
    /// A result directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// Write the figures as PDF too, for LaTeX
    #[arg(long)]
    pdf: bool,
    #[command(flatten)]
    subset: SubsetArgs,
    /// The result directory of a subset [default: DIR/subsets/NAMES]
    #[arg(long, value_name = "DIR", requires = "subset")]
    out: Option<PathBuf>,
}

impl ReportArgs {
    pub(super) fn run_command(self) -> Result<ExitStatus> {
        let progress = TerminalProgress::default();
        let (results, directory) = match self.subset.into_request() {
            Some(request) => report_subset(&self.directory, &request, self.out, self.pdf, &progress)?,
            None => (rebuild_reports(&self.directory, self.pdf, &progress)?, self.directory),
        };
        print_results(&results, &directory)?;
        // Any failed fits belong to an earlier command, and do not fail this one.
        Ok(ExitStatus::Success)
    }
}

/// Prints the tables, and the first failed fit of each learner on each data set.
pub(super) fn print_results(results: &RunResults, output_directory: &Path) -> Result<ExitStatus> {
    let RunResults { manifest, summary } = results;
    console::print_text(&render_terminal_report(manifest, summary, console::get_terminal_width()))?;
    for warning in format_warnings(&list_failure_warnings(manifest)) {
        console::print_warning(&warning);
    }
    console::print_info(&format!("The results are in {}; open report.html there.", output_directory.display()));
    Ok(if manifest.failures.is_empty() { ExitStatus::Success } else { ExitStatus::FitsFailed })
}
