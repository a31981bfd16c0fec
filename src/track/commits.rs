//! What git knows about the commits of a history.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

/// Marks a commit that was recorded with uncommitted changes.
const DIRTY_SUFFIX: &str = "-dirty";
/// git accepts no shorter prefix of a hash.
const MIN_HASH_CHARS: usize = 4;

/// The date and subject of a commit.
#[derive(Clone, Debug, Default)]
pub(super) struct CommitDetails {
    /// The committer's date, as `YYYY-MM-DD`.
    pub date: String,
    pub subject: String,
}

/// The trimmed output of git in the working directory, if it succeeds.
fn run_git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).stderr(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// The commit that the working directory is at, marked if tracked files outside `results/` are changed.
pub(crate) fn find_current_commit() -> Option<String> {
    let commit = run_git(&["rev-parse", "--short=10", "HEAD"])?;
    let changes = run_git(&["status", "--porcelain", "--untracked-files=no", "--", ":/", ":!results"])?;
    Some(if changes.is_empty() { commit } else { commit + DIRTY_SUFFIX })
}

/// Commits by their full hash.
pub(super) struct CommitLog(BTreeMap<String, CommitDetails>);

impl CommitLog {
    fn read(selection: &[&str]) -> Self {
        let arguments = [&["log", "--no-show-signature", "--format=%H%x00%cs%x00%s"], selection, &["--"]].concat();
        let parse_line = |line: &str| {
            let (hash, details) = line.split_once('\0')?;
            let (date, subject) = details.split_once('\0')?;
            Some((hash.to_owned(), CommitDetails { date: date.to_owned(), subject: subject.to_owned() }))
        };
        Self(run_git(&arguments).unwrap_or_default().lines().filter_map(parse_line).collect())
    }

    /// Every commit of the repository in the working directory; none if there is no repository.
    pub(super) fn read_all() -> Self {
        Self::read(&["--all"])
    }

    /// The only commit whose hash starts with the recorded `commit`.
    pub(super) fn find_details(&self, commit: &str) -> Option<&CommitDetails> {
        let prefix = Some(commit.trim_end_matches(DIRTY_SUFFIX)).filter(|prefix| prefix.len() >= MIN_HASH_CHARS)?;
        let mut matches = self.0.range(prefix.to_owned()..).take_while(|(hash, _)| hash.starts_with(prefix));
        matches.next().filter(|_| matches.next().is_none()).map(|(_, details)| details)
    }
}

/// The details of `revision`, which may be a hash, a tag or a branch.
pub(super) fn resolve_revision(revision: &str) -> Option<CommitDetails> {
    let log = CommitLog::read(&["--max-count=1", "--end-of-options", revision.trim_end_matches(DIRTY_SUFFIX)]);
    log.0.into_values().next()
}
