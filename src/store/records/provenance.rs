//! The records of the inputs from which a `command` made a fit. postcard stores the order of their fields and variants.

use super::digest::Digest;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// Where an input's digest can be expected to be the same.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum InputScope {
    /// In any copy of the project.
    Project,
    /// In one directory on one machine.
    Machine,
    /// In one process: an environment variable, which may differ between shards.
    Process,
}

/// A file, a package directory or an environment variable that a program can read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct InputRecord {
    pub digest: Digest,
    pub scope: InputScope,
}

/// A program's inputs at the start of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct SnapshotRecord {
    /// By path, relative to the spec's directory where it is near, or by `$NAME` for an environment variable.
    pub inputs: BTreeMap<String, InputRecord>,
    /// Files in the scanned directories that are not inputs: specs, data sets and foldwise's output.
    pub unrelated: BTreeSet<String>,
    /// The directory that has too many files to scan, which leaves `inputs` incomplete.
    pub overflow: Option<String>,
}

impl SnapshotRecord {
    /// The names of the inputs that were changed, added or removed.
    pub(crate) fn list_differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = &'a String> {
        let names = self.inputs.keys().chain(other.inputs.keys().filter(|name| !self.inputs.contains_key(*name)));
        names.filter(move |name| {
            let digests = [self, other].map(|snapshot| snapshot.inputs.get(*name).map(|input| input.digest));
            digests[0] != digests[1] && !self.unrelated.contains(*name) && !other.unrelated.contains(*name)
        })
    }
}

/// How the files in the scanned directories changed during one run.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct RunRecord {
    /// The start of the run, in microseconds since the Unix epoch.
    pub started: u64,
    /// When this record was written, in the same unit.
    pub updated: u64,
    /// A digest of the host name and the spec's directory.
    pub location: Digest,
    /// The files that the programs wrote.
    pub outputs: BTreeSet<String>,
    /// The other files that changed.
    pub edited: BTreeSet<String>,
}

/// The keys of a fit's [`SnapshotRecord`] and [`RunRecord`].
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct OriginRecord {
    pub snapshot_key: Digest,
    pub run_key: Digest,
}
