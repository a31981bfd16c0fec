//! Submits a study's shards as a job array with a dependent merge job, and polls their state.

use super::commands::{JobId, cancel_job, query_array_limit, query_task_states, submit_job};
use super::script::{BatchJob, BatchScripts, JobSettings, MERGE_FILES};
use crate::engine::plan::ExecutionPlan;
use crate::error::{Error, Result};
use crate::report::warning_groups::format_warnings;
use crate::report::warnings::list_data_warnings;
use crate::run::RunOptions;
use crate::spec::experiment::Experiment;
use crate::store::invalidation::Invalidation;
use crate::store::output_directory::{OutputDirectory, get_slurm_log_directory};
use crate::store::prediction_store::PredictionStore;
use crate::store::records::manifest::Manifest;
use crate::store::shard_manifest::write_shard_manifest;
use crate::system::output_files::list_redirection_targets;
use crate::system::resources::resolve_memory_limit;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::{Duration, Instant};

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(500);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(30);
const POLL_BACKOFF_FACTOR: f32 = 1.1;

/// A controller may be busy or restarting while its jobs run, so `squeue` may fail continuously for this long.
const POLL_FAILURE_TIMEOUT: Duration = Duration::from_mins(10);

/// A shared file system may show another node's file some seconds late, so reading it is attempted this often.
const MAX_READ_ATTEMPTS: usize = 20;

/// A validated study, and the jobs for its unfinished shards.
pub(crate) struct Submission {
    manifest: Manifest,
    output_directory: PathBuf,
    store: PredictionStore,
    invalidation: Invalidation,
    /// The indices of the shards that have unfinished fits.
    pub shard_indices: BTreeSet<usize>,
    shard_count: usize,
    /// The job array of those shards.
    pub array_job: BatchJob,
    /// The job that merges all shards.
    pub merge_job: BatchJob,
}

/// Jobs in Slurm's queue.
pub(crate) struct SubmittedJobs {
    /// The id of the job array.
    pub array_job: JobId,
    /// The id of the merge job.
    pub merge_job: JobId,
    /// The directory of the jobs' logs.
    pub log_directory: PathBuf,
}

/// The numbers of shards that are still in Slurm's queue.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct QueuedShards {
    /// The shards that have not started.
    pub waiting_count: usize,
    /// The shards that have started.
    pub running_count: usize,
}

/// The result of the merge job.
pub(crate) struct MergeOutput {
    /// The exit status of `foldwise merge`.
    pub exit_status: u8,
    /// Its tables.
    pub stdout: String,
    /// Its warnings and errors.
    pub stderr: String,
}

impl Submission {
    /// Downloads and validates all data sets, and finds which of `shard_count` shards are unfinished in
    /// `options.output_directory`. `arguments` make `foldwise run` read the same experiment.
    pub(crate) fn new(
        experiment: &Experiment,
        arguments: &[String],
        shard_count: usize,
        options: &RunOptions,
        settings: &JobSettings,
    ) -> Result<Self> {
        let plan = ExecutionPlan::new(experiment, None, resolve_memory_limit(None))?;
        let output_directory = options.output_directory.clone();
        let manifest = options.create_manifest(experiment, &plan)?;
        let store = PredictionStore::open(&output_directory, manifest.build.id);
        let mut invalidation = plan.invalidate_fits(&store, options.fresh)?;
        invalidation.keep_remote_fits();
        let shard_indices = plan.find_unfinished_shards(&store, shard_count)?;
        let make_error = |cause: std::io::Error| {
            Error::new(format!("cannot find the program or the working directory: {cause}")).with_source(cause)
        };
        let program = std::env::current_exe().map_err(make_error)?;
        let working_directory = std::env::current_dir().map_err(make_error)?;
        let scripts = BatchScripts {
            study_name: &experiment.name,
            settings,
            program: &program,
            working_directory: &working_directory,
            output_directory: &working_directory.join(&output_directory),
            redirection_targets: &list_redirection_targets(),
        };
        let array_job = scripts.create_array_job(arguments, &shard_indices, shard_count)?;
        let merge_job = scripts.create_merge_job()?;
        Ok(Self { manifest, output_directory, store, invalidation, shard_indices, shard_count, array_job, merge_job })
    }

    /// The warnings about the data, and the reasons why stored fits run again.
    pub(crate) fn list_warnings(&self) -> Vec<String> {
        [format_warnings(&list_data_warnings(&self.manifest)), self.invalidation.messages.clone()].concat()
    }

    /// Submits both jobs. Returns `None` if every shard is finished, and only merging remains.
    pub(crate) fn submit_jobs(&self) -> Result<Option<SubmittedJobs>> {
        write_shard_manifest(&OutputDirectory::open(&self.output_directory)?, &self.manifest)?;
        // If a shard never starts, the merge job must find its fits missing and not outdated.
        self.store.delete_invalidated(&self.invalidation)?;
        if self.shard_indices.is_empty() {
            return Ok(None);
        }
        let log_directory = get_slurm_log_directory(&self.output_directory);
        std::fs::create_dir_all(&log_directory).map_err(|cause| Error::from_io("create", &log_directory, cause))?;
        for name in MERGE_FILES {
            // They do not exist at the first submission.
            _ = std::fs::remove_file(log_directory.join(name));
        }
        let array_job =
            submit_job(&self.array_job, &[], &log_directory).map_err(|error| self.explain_rejection(error))?;
        // With `afterok`, a failed shard would leave the merge job pending indefinitely.
        let mut overrides = vec![format!("--dependency=afterany:{}", array_job.number)];
        overrides.extend(array_job.format_cluster_option());
        let merge_job =
            submit_job(&self.merge_job, &overrides, &log_directory).inspect_err(|_| _ = cancel_job(&array_job))?;
        Ok(Some(SubmittedJobs { array_job, merge_job, log_directory }))
    }

    /// Names the exceeded limit if `error` is Slurm's rejection of the job array's indices.
    fn explain_rejection(&self, error: Error) -> Error {
        if !error.message().contains("Invalid job array specification") {
            return error;
        }
        let shard_count = self.shard_count;
        error.with_help(match query_array_limit().filter(|&(_, limit)| limit < shard_count) {
            Some((name, 0)) => {
                format!("the cluster's {name} is 0, which disables job arrays; submit `foldwise run` as one job")
            }
            Some((name, limit)) => {
                format!(
                    "--shards is {shard_count}, but the cluster's {name} is {limit}; pass --shards {limit} or fewer"
                )
            }
            None => format!(
                "--shards is {shard_count}, and must not exceed the cluster's MaxArraySize (1001 by default) or \
                 max_array_tasks, which `scontrol show config` prints"
            ),
        })
    }
}

impl SubmittedJobs {
    /// Blocks until the merge job has ended. `on_poll` receives the state of the shards after each poll, and the first
    /// error of each sequence of failed polls.
    pub(crate) fn wait_for_merge(&self, mut on_poll: impl FnMut(Result<QueuedShards>)) -> Result<MergeOutput> {
        let mut interval = MIN_POLL_INTERVAL;
        let mut first_failure_time: Option<Instant> = None;
        loop {
            match self.poll_queue() {
                Ok(None) => return self.wait_for_merge_output(),
                Ok(Some(shards)) => {
                    on_poll(Ok(shards));
                    first_failure_time = None;
                }
                Err(_) if let Some(output) = self.read_merge_output() => return Ok(output),
                Err(error) if first_failure_time.is_none() => {
                    on_poll(Err(error));
                    first_failure_time = Some(Instant::now());
                }
                Err(error) if first_failure_time.is_some_and(|time| time.elapsed() > POLL_FAILURE_TIMEOUT) => {
                    return Err(error.with_help(format!(
                        "the jobs were not cancelled; the merge job {} writes its result to {}",
                        self.merge_job,
                        self.log_directory.display()
                    )));
                }
                Err(_) => {}
            }
            std::thread::sleep(interval);
            interval = interval.mul_f32(POLL_BACKOFF_FACTOR).min(MAX_POLL_INTERVAL);
        }
    }

    /// The state of the shards, or `None` if the merge job has ended.
    fn poll_queue(&self) -> Result<Option<QueuedShards>> {
        let states = query_task_states(&self.array_job)?;
        let waiting_count = states.iter().filter(|state| *state == "PENDING").count();
        let is_merge_queued = !query_task_states(&self.merge_job)?.is_empty();
        Ok(is_merge_queued.then_some(QueuedShards { waiting_count, running_count: states.len() - waiting_count }))
    }

    /// The result of the merge job, if it has written its exit status, which it does last.
    fn read_merge_output(&self) -> Option<MergeOutput> {
        let [status, stdout, stderr] =
            MERGE_FILES.map(|name| std::fs::read_to_string(self.log_directory.join(name)).unwrap_or_default());
        Some(MergeOutput { exit_status: status.trim().parse().ok()?, stdout, stderr })
    }

    fn wait_for_merge_output(&self) -> Result<MergeOutput> {
        for _ in 0..MAX_READ_ATTEMPTS {
            if let Some(output) = self.read_merge_output() {
                return Ok(output);
            }
            std::thread::sleep(MIN_POLL_INTERVAL);
        }
        let error = Error::new(format!(
            "the merge job {} ended without a result: it was cancelled, or ran out of time or memory",
            self.merge_job
        ));
        Err(error.with_help(format!("see the logs in {}, and submit again", self.log_directory.display())))
    }
}
