//! Where the linfa crates of a build come from.

use crate::text::truncate;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

const COMMIT_PREFIX_CHARS: usize = 10;

/// One of linfa's crates, as it was linked into a build.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LinfaCrate {
    /// The crate's name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// `registry`, `path`, `git` for a local repository, or `git+` and the URL of a remote one.
    pub source: String,
    /// The commit of a git dependency, or of the checkout that holds a path dependency.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// Whether its files differ from those of `commit`.
    #[serde(default, rename = "modified", skip_serializing_if = "std::ops::Not::not")]
    pub is_modified: bool,
}

impl LinfaCrate {
    /// The version, followed by the source and commit unless it is a release.
    fn describe_source(&self) -> String {
        let Self { version, source, .. } = self;
        let state = if self.is_modified { ", modified" } else { "" };
        match &self.commit {
            Some(commit) => format!("{version} ({source}, commit {}{state})", truncate(commit, COMMIT_PREFIX_CHARS)),
            None if source == "registry" => version.clone(),
            None => format!("{version} ({source})"),
        }
    }
}

/// The source of the first of `crates`, then those of the crates that differ from it; `None` if there is no crate.
pub(super) fn describe_sources(crates: &[LinfaCrate]) -> Option<String> {
    let mut names_by_source = IndexMap::<String, Vec<&str>>::new();
    for linfa_crate in crates {
        names_by_source.entry(linfa_crate.describe_source()).or_default().push(&linfa_crate.name);
    }
    let mut groups = names_by_source.into_iter();
    let (first_source, _) = groups.next()?;
    Some(groups.fold(first_source, |text, (source, names)| format!("{text}; {} {source}", names.join(", "))))
}
