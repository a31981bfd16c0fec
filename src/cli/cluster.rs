//! `foldwise submit` and `foldwise merge`.

use super::console;
use super::input::InputArgs;
use super::progress::TerminalProgress;
use super::run::{MAX_SHARD_COUNT, create_options, print_results};
use super::status::ExitStatus;
use crate::cluster::merge::merge_shards;
use crate::cluster::script::JobSettings;
use crate::cluster::slurm::{QueuedShards, Submission, SubmittedJobs};
use crate::error::{Error, Result};
use crate::spec::experiment::Catalogue;
use clap::builder::RangedU64ValueParser;
use std::path::PathBuf;

#[derive(clap::Args)]
// `--time` is the time limit here, as in `sbatch`.
#[command(mut_arg("time", |argument| argument.long("time-column")))]
pub(super) struct SubmitArgs {
    #[command(flatten)]
    input: InputArgs,
    /// The number of jobs among which the fits are divided
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_SHARD_COUNT as u64))]
    shards: usize,
    /// The result directory, on a file system that the nodes share [default: results/NAME]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Follow the jobs, print the tables, and exit with the run's status
    #[arg(long)]
    wait: bool,
    /// Print the batch scripts, and submit nothing
    #[arg(long)]
    dry_run: bool,
    /// The partition
    #[arg(long)]
    partition: Option<String>,
    /// The account
    #[arg(long)]
    account: Option<String>,
    /// The time limit of each job, such as 2:00:00
    #[arg(long = "time", value_name = "TIME")]
    time_limit: Option<String>,
    /// The memory of each job, such as 8G
    #[arg(long, visible_alias = "mem")]
    memory: Option<String>,
    /// The CPUs of each job [default: --threads]
    #[arg(long, visible_alias = "cpus-per-task", value_name = "N")]
    cpus: Option<usize>,
    /// The threads of each job [default: what its allocation allows]
    // It has the id of the global option, so that clap fills it on either side of `submit`.
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096))]
    threads: Option<u16>,
    /// The maximum number of shards that run concurrently
    #[arg(long, value_name = "N")]
    at_once: Option<usize>,
    /// Additional options for sbatch, as in `-- --qos=long`
    #[arg(last = true, value_name = "SBATCH_OPTIONS")]
    sbatch_options: Vec<String>,
}

impl SubmitArgs {
    pub(super) fn run_command(self, catalogue: &Catalogue, global_arguments: Vec<String>) -> Result<ExitStatus> {
        let experiment = self.input.load_experiment(catalogue)?;
        let settings = JobSettings {
            partition: self.partition,
            account: self.account,
            time: self.time_limit,
            memory: self.memory,
            cpus: self.cpus,
            threads: self.threads.map(usize::from),
            max_concurrent_shards: self.at_once,
            extra_options: self.sbatch_options,
        };
        let options = create_options(&self.input, self.out, &experiment);
        let arguments = [self.input.to_arguments()?, global_arguments].concat();
        let submission = Submission::new(&experiment, &arguments, self.shards, &options, &settings)?;
        for warning in submission.list_warnings() {
            console::print_warning(&warning);
        }
        let submitted_count = submission.shard_indices.len();
        if submitted_count == 0 {
            console::print_info("every fit is stored already, so there is nothing to submit");
        }
        if self.dry_run {
            let scripts = format!(
                "{}\n# The merge job, submitted with --dependency=afterany:ARRAY_JOB\n{}",
                submission.array_job.script, submission.merge_job.script
            );
            console::print_chunks((submitted_count > 0).then_some(Ok(scripts.into_bytes())))?;
            return Ok(ExitStatus::Success);
        }
        let Some(jobs) = submission.submit_jobs()? else {
            let out = options.output_directory;
            return MergeArgs { directories: vec![out.clone()], out }.run_command();
        };
        console::print_info(&format!(
            "submitted {submitted_count} of {} shards as job {}, and their merge as job {}; logs go to {}",
            self.shards,
            jobs.array_job,
            jobs.merge_job,
            jobs.log_directory.display()
        ));
        if self.wait { follow_jobs(&jobs, submitted_count) } else { Ok(ExitStatus::Success) }
    }
}

/// Prints each change in the state of the `submitted_count` shards, and then the output of the merge job.
fn follow_jobs(jobs: &SubmittedJobs, submitted_count: usize) -> Result<ExitStatus> {
    let mut last_printed = None;
    let output = jobs.wait_for_merge(|poll| match poll {
        Ok(shards) if last_printed.replace(shards) != Some(shards) => {
            let QueuedShards { waiting_count, running_count } = shards;
            let ended_count = submitted_count.saturating_sub(waiting_count + running_count);
            console::print_info(&format!(
                "shards: {ended_count} ended, {running_count} running, {waiting_count} waiting"
            ));
        }
        Ok(_) => {}
        Err(error) => console::print_warning(&format!("{}; retrying", error.message())),
    })?;
    console::print_text(&output.stdout)?;
    for line in output.stderr.lines() {
        console::print_info(line);
    }
    let finished_statuses = [ExitStatus::Success, ExitStatus::FitsFailed];
    finished_statuses.into_iter().find(|&status| status as u8 == output.exit_status).ok_or_else(|| {
        Error::new("the study did not finish").with_help(format!(
            "the shards' logs in {} give the cause; submitting again runs only the missing fits",
            jobs.log_directory.display()
        ))
    })
}

#[derive(clap::Args)]
pub(super) struct MergeArgs {
    /// The directories that the shards wrote to
    #[arg(value_name = "DIR", required = true)]
    directories: Vec<PathBuf>,
    /// The result directory, which may be one of them
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

impl MergeArgs {
    pub(super) fn run_command(self) -> Result<ExitStatus> {
        print_results(&merge_shards(&self.directories, &self.out, &TerminalProgress::default())?, &self.out)
    }
}
