//! The batch scripts of a submission.

use crate::error::{Error, Result};
use crate::sources::openml::client::find_cache_variable;
use crate::store::output_directory::get_slurm_log_directory;
use crate::system::output_files::OUTPUT_FILES_VARIABLE;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The resources to request from Slurm. `None` leaves a setting at the cluster's default.
#[derive(Clone, Debug, Default)]
pub(crate) struct JobSettings {
    /// The partition.
    pub partition: Option<String>,
    /// The account.
    pub account: Option<String>,
    /// The time limit of each job, in a format that `sbatch --time` accepts.
    pub time: Option<String>,
    /// The memory of each job, in a format that `sbatch --mem` accepts.
    pub memory: Option<String>,
    /// The number of CPUs of each job.
    pub cpus: Option<usize>,
    /// The number of threads of each job, and the default of `cpus`.
    pub threads: Option<usize>,
    /// The maximum number of shards that run concurrently.
    pub max_concurrent_shards: Option<usize>,
    /// Additional `sbatch` options, such as `--qos=long`.
    pub extra_options: Vec<String>,
}

/// A job for `sbatch`.
pub(crate) struct BatchJob {
    /// The options of `sbatch`, of which later ones take precedence.
    pub(super) options: Vec<String>,
    /// The batch script, whose `#SBATCH` lines repeat `options`.
    pub script: String,
}

/// The files in the log directory that receive the merge job's exit status, standard output and standard error.
pub(super) const MERGE_FILES: [&str; 3] = ["merge.status", "merge.out", "merge.log"];

/// Quotes `word` for a POSIX shell.
fn quote_word(word: &str) -> Result<String> {
    shlex::try_quote(word).map(Into::into).map_err(|cause| {
        Error::new(format!("`{word}` cannot be quoted for a shell script: {cause}")).with_source(cause)
    })
}

fn quote_path(path: &Path) -> Result<String> {
    let make_error = || Error::new(format!("{} is not UTF-8, so it cannot be used in a shell script", path.display()));
    quote_word(path.to_str().ok_or_else(make_error)?)
}

/// Quotes `option` for an `#SBATCH` line, which `sbatch` does not split by the shell's rules.
fn quote_directive(option: &str) -> Result<String> {
    if option.contains(char::is_control) {
        return Err(Error::new(format!("the sbatch option {option:?} contains a control character")));
    }
    let is_plain = option.chars().all(|c| c.is_ascii_alphanumeric() || "-_=:,.%/@+".contains(c));
    Ok(if is_plain { option.to_owned() } else { format!("\"{}\"", option.replace('\\', "\\\\").replace('"', "\\\"")) })
}

/// Formats `indices` as `sbatch --array` expects them, such as `0,2-5`.
fn format_index_ranges(indices: &BTreeSet<usize>) -> String {
    let indices: Vec<usize> = indices.iter().copied().collect();
    let format_range =
        |run: &[usize]| if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() };
    indices.chunk_by(|a, b| a + 1 == *b).map(format_range).collect::<Vec<_>>().join(",")
}

/// The parameters of the two scripts, which are submitted from the log directory.
pub(super) struct BatchScripts<'a> {
    pub study_name: &'a str,
    pub settings: &'a JobSettings,
    pub program: &'a Path,
    pub working_directory: &'a Path,
    pub output_directory: &'a Path,
    /// The files that receive the output of `submit`, and so change while the shards run.
    pub redirection_targets: &'a [PathBuf],
}

impl BatchScripts<'_> {
    /// The options that send a job's output to `pattern`. Slurm expands `%` in the whole path, so the directory is
    /// escaped.
    fn format_log_options(&self, pattern: &str) -> Result<[String; 2]> {
        let directory = get_slurm_log_directory(self.output_directory).to_string_lossy().into_owned();
        if directory.contains('\\') {
            return Err(Error::new(format!("Slurm cannot write logs to {directory}, since it contains a backslash"))
                .with_help("choose another directory with --out"));
        }
        Ok(["output", "error"].map(|option| format!("--{option}={}/{pattern}", directory.replace('%', "%%"))))
    }

    /// The job that runs the shell commands `body` with `options` and the settings, and logs to `log_pattern`.
    fn create_job(&self, mut options: Vec<String>, log_pattern: &str, body: &str) -> Result<BatchJob> {
        let JobSettings { partition, account, time, memory, cpus, threads, extra_options, .. } = self.settings;
        if let Some(option) = extra_options.iter().find(|word| word.starts_with("--array") || word.starts_with("-a")) {
            return Err(Error::new(format!("the sbatch option `{option}` would replace the job array of the shards"))
                .with_help("use --shards and --at-once"));
        }
        options.extend(self.format_log_options(log_pattern)?);
        options.extend(["--nodes=1", "--ntasks=1"].map(str::to_owned));
        for (name, value) in [("partition", partition), ("account", account), ("time", time), ("mem", memory)] {
            options.extend(value.as_ref().map(|value| format!("--{name}={value}")));
        }
        options.extend(cpus.or(*threads).map(|cpu_count| format!("--cpus-per-task={cpu_count}")));
        let mut header = "#!/bin/sh\n".to_owned();
        for option in &options {
            header += &format!("#SBATCH {}\n", quote_directive(option)?);
        }
        if !extra_options.is_empty() {
            let words = extra_options.iter().map(|option| quote_directive(option)).collect::<Result<Vec<_>>>()?;
            header += &format!("#SBATCH {}\n", words.join(" "));
        }
        options.extend_from_slice(extra_options);
        Ok(BatchJob { options, script: header + body })
    }

    fn format_threads_option(&self) -> String {
        self.settings.threads.map(|threads| format!(" --threads {threads}")).unwrap_or_default()
    }

    /// The `export` lines of the variables that a shard needs even under `--export=NONE`.
    fn format_exports(&self) -> Result<String> {
        let output_files = std::env::join_paths(self.redirection_targets).ok().filter(|paths| !paths.is_empty());
        let variables = [find_cache_variable(), output_files.map(|paths| (OUTPUT_FILES_VARIABLE, paths.into()))];
        variables
            .into_iter()
            .flatten()
            .map(|(name, path)| Ok(format!("export {name}={}\n", quote_path(&path)?)))
            .collect()
    }

    /// The job array that runs `shard_indices` of `shard_count` shards. `arguments` name the experiment.
    pub(super) fn create_array_job(
        &self,
        arguments: &[String],
        shard_indices: &BTreeSet<usize>,
        shard_count: usize,
    ) -> Result<BatchJob> {
        let throttle = self.settings.max_concurrent_shards.map(|count| format!("%{count}")).unwrap_or_default();
        let options = vec![
            format!("--job-name=foldwise-{}", self.study_name),
            format!("--array={}{throttle}", format_index_ranges(shard_indices)),
        ];
        let arguments = arguments.iter().map(|argument| quote_word(argument)).collect::<Result<Vec<_>>>()?.join(" ");
        let command = format!(
            "exec {} run {arguments} --offline --out {} --shard \"$SLURM_ARRAY_TASK_ID/{shard_count}\"{}",
            quote_path(self.program)?,
            quote_path(self.output_directory)?,
            self.format_threads_option()
        );
        let body =
            format!("{}cd {} || exit 2\n{command}\n", self.format_exports()?, quote_path(self.working_directory)?);
        self.create_job(options, "shard-%a.log", &body)
    }

    /// The job that merges the shards, whether or not they succeeded.
    ///
    /// It writes [`MERGE_FILES`] by their absolute paths, so `--chdir`, `--output` and `--error` do not move them.
    pub(super) fn create_merge_job(&self) -> Result<BatchJob> {
        let log_directory = get_slurm_log_directory(self.output_directory);
        let [status_file, stdout_file, stderr_file] = MERGE_FILES.map(|name| quote_path(&log_directory.join(name)));
        let output_directory = quote_path(self.output_directory)?;
        let command = format!(
            "(cd {} && {} merge {output_directory} --out {output_directory}{}) > {} 2> {}",
            quote_path(self.working_directory)?,
            quote_path(self.program)?,
            self.format_threads_option(),
            stdout_file?,
            stderr_file?
        );
        let body = format!("{command}\nstatus=$?\necho $status > {}\nexit $status\n", status_file?);
        self.create_job(vec![format!("--job-name=foldwise-{}-merge", self.study_name)], "merge-job.log", &body)
    }
}
