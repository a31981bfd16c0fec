//! A learner's entry in the manifest.

use super::digest::Digest;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::collections::BTreeMap;
use std::path::Path;

/// A learner, or one point of its `grid`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct LearnerEntry {
    /// The name in the tables, such as `svm[c=1,gamma=0.1]`.
    pub name: String,
    /// The hyperparameters, with every default filled in.
    pub settings: Json,
    /// Whether the learner is deterministic.
    pub repeatable: bool,
    /// The hyperparameters that a `grid` sets.
    pub grid: Option<GridPoint>,
    /// A digest of everything that determines its fits, other than the data and the split.
    pub key: Digest,
    /// Whether each split is fitted repeatedly, to measure the variation between runs.
    #[serde(default)]
    pub is_rerun: bool,
    /// The digests of the files that its settings name and of the source files next to them, by path relative to the
    /// spec's directory. The list is truncated for a large project.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, Digest>,
    /// Whether it starts a program, whose fits also depend on the column names and on the files that it can read.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_program: bool,
}

impl LearnerEntry {
    /// The paths in `self.files` that are missing or have another digest for `current`, whose spec is in
    /// `spec_directory`.
    pub(crate) fn find_changed_files(&self, current: &LearnerEntry, spec_directory: &Path) -> Vec<String> {
        // A program's `current.files` may be truncated.
        let hash_unlisted_file = |name: &str| {
            let path = spec_directory.join(name);
            (current.has_program && path.is_file()).then(|| Digest::from_file(&path).ok()).flatten()
        };
        let find_digest = |name: &str| current.files.get(name).copied().or_else(|| hash_unlisted_file(name));
        let changed = self.files.iter().filter(|&(name, &digest)| find_digest(name) != Some(digest));
        changed.map(|(name, _)| name.clone()).collect()
    }

    /// The name in the spec, which all points of a grid have in common.
    pub(crate) fn get_spec_name(&self) -> &str {
        self.grid.as_ref().map_or(&self.name, |point| &point.learner)
    }
}

/// One combination of the hyperparameters in a `grid`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct GridPoint {
    /// The learner's name in the spec.
    pub learner: String,
    /// Each key of the grid with its value at this point.
    pub values: Vec<(String, Json)>,
}
