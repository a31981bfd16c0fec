//! Runs Slurm's commands, without the environment variables that would change their meaning.

use super::script::BatchJob;
use crate::error::{Error, Result};
use crate::system::slurm_allocation::INHERITED_VARIABLES;
use std::fmt;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

/// The variables that would make the merge job an array, or make `sbatch` block until its job ends.
const CONFLICTING_SBATCH_VARIABLES: [&str; 2] = ["SBATCH_ARRAY_INX", "SBATCH_WAIT"];

/// Identifies a submitted job.
pub(crate) struct JobId {
    pub(super) number: u64,
    /// The cluster that has the job, if `sbatch` was given `--clusters`.
    cluster: Option<String>,
}

impl JobId {
    /// Parses `NUMBER` or `NUMBER;CLUSTER`, as `sbatch --parsable` prints it.
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.trim().split(';');
        let number = fields.next()?.parse().ok()?;
        Some(Self { number, cluster: fields.next().filter(|name| !name.is_empty()).map(str::to_owned) })
    }

    /// The option that directs a command to the job's cluster.
    pub(super) fn format_cluster_option(&self) -> Option<String> {
        self.cluster.as_ref().map(|cluster| format!("--clusters={cluster}"))
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.number)?;
        self.cluster.as_ref().map_or(Ok(()), |cluster| write!(f, " on cluster {cluster}"))
    }
}

/// Runs `command` with `input` as its standard input, and returns its standard output.
fn run_command(command: &mut Command, input: &str) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let output = child.and_then(|mut child| {
        // A command that rejects its options closes the pipe, and its own message is more useful than that error.
        _ = child.stdin.take().map(|mut stdin| stdin.write_all(input.as_bytes()));
        child.wait_with_output()
    });
    let output = output.map_err(|cause| {
        Error::new(format!("cannot run {name}: {cause}"))
            .with_source(cause)
            .with_help("submit from a machine that has Slurm's commands")
    })?;
    if !output.status.success() {
        return Err(Error::new(format!("{name} failed: {}", String::from_utf8_lossy(&output.stderr).trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The command `program` on the cluster of `job`, without the variables, such as `SQUEUE_STATES`, that filter its jobs.
fn create_job_command(program: &str, job: &JobId) -> Command {
    let mut command = Command::new(program);
    let prefix = format!("{}_", program.to_uppercase());
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(prefix.as_bytes())) {
        command.env_remove(name);
    }
    command.args(job.format_cluster_option());
    command
}

/// Submits `job` from `directory`. `overrides` take precedence over the job's options.
///
/// The options are on the command line as well as in the script, since `SBATCH_*` variables override `#SBATCH` lines.
pub(super) fn submit_job(job: &BatchJob, overrides: &[String], directory: &Path) -> Result<JobId> {
    let mut command = Command::new("sbatch");
    for name in CONFLICTING_SBATCH_VARIABLES.into_iter().chain(INHERITED_VARIABLES) {
        command.env_remove(name);
    }
    command.arg("--parsable").args(&job.options).args(overrides).current_dir(directory);
    let reply = run_command(&mut command, &job.script)?;
    // A site's wrapper or plugin may print other lines.
    reply.lines().rev().find_map(JobId::parse).ok_or_else(|| {
        Error::new(format!("sbatch printed no job id, but {reply:?}"))
            .with_help("remove options such as --quiet and --test-only, and look for the job with `squeue --me`")
    })
}

pub(super) fn cancel_job(job: &JobId) -> Result<()> {
    run_command(create_job_command("scancel", job).arg(job.number.to_string()), "").map(drop)
}

/// The states of the tasks of `job` that are still queued or running.
pub(super) fn query_task_states(job: &JobId) -> Result<Vec<String>> {
    let arguments = ["--noheader", "--array", "--format=%T", "--jobs", &job.number.to_string()];
    match run_command(create_job_command("squeue", job).args(arguments), "") {
        // With `--clusters`, some versions print the cluster's name despite `--noheader`.
        Ok(states) => Ok(states.lines().filter(|line| !line.starts_with("CLUSTER:")).map(str::to_owned).collect()),
        // Slurm purges a job some minutes after it ends.
        Err(error) if error.message().contains("Invalid job id") => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

/// The name and value of the lowest setting that limits the size of a job array, if `scontrol` reports one.
pub(super) fn query_array_limit() -> Option<(&'static str, usize)> {
    let configuration = run_command(Command::new("scontrol").args(["show", "config"]), "").ok()?;
    let read_setting = |name: &'static str| {
        let value = configuration.split_once(name)?.1.trim_start_matches([' ', '=']);
        Some((name, value.split([',', '\n']).next()?.trim().parse().ok()?))
    };
    ["MaxArraySize", "max_array_tasks"].into_iter().filter_map(read_setting).min_by_key(|&(_, value)| value)
}
