//! The files that receive foldwise's own output, which are never inputs of a `command`.

use std::path::PathBuf;

/// The environment variable in which `submit` passes its output files to its shards, separated as in `PATH`.
pub(crate) const OUTPUT_FILES_VARIABLE: &str = "FOLDWISE_SUBMIT_OUTPUT_FILES";

/// The regular files to which standard output and standard error are redirected. Only Linux reveals their paths.
pub(crate) fn list_redirection_targets() -> Vec<PathBuf> {
    let targets = ["/proc/self/fd/1", "/proc/self/fd/2"].into_iter().flat_map(std::fs::read_link);
    targets.filter(|path| path.is_file()).collect()
}

/// The redirection targets of the `submit` that started this process as a shard.
pub(crate) fn list_submitter_targets() -> Vec<PathBuf> {
    std::env::var_os(OUTPUT_FILES_VARIABLE).map_or_default(|paths| std::env::split_paths(&paths).collect())
}
