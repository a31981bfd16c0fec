//! Writes and checks the records of the inputs from which a stored fit was made.

use super::scan::MAX_ENTRY_COUNT;
use super::snapshot::ProgramInputs;
use crate::error::Result;
use crate::store::record_log::{RecordLog, read_clock};
use crate::store::records::digest::Digest;
use crate::store::records::framing::{RecordStatus, decode_body, encode_body};
use crate::store::records::provenance::{InputScope, OriginRecord, RunRecord, SnapshotRecord};
use serde::de::DeserializeOwned;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

/// A digest of the host name and the spec's directory, for [`RunRecord::location`].
pub(super) fn compute_location(inputs: &ProgramInputs) -> Digest {
    let host = sysinfo::System::host_name().unwrap_or_default();
    Digest::from_parts(&[host.as_bytes(), inputs.directory.path().as_os_str().as_encoded_bytes()])
}

/// The key of the [`OriginRecord`] of the fit with `fit_key`.
pub(in crate::store) fn compute_origin_key(fit_key: Digest) -> Digest {
    Digest::from_parts(&[b"origin", fit_key.as_bytes()])
}

/// Stores the snapshot of `inputs`, and returns its key.
pub(super) fn append_snapshot(log: &RecordLog, inputs: &ProgramInputs) -> Result<Digest> {
    let body = encode_body(&inputs.snapshot);
    let key = Digest::from_parts(&[b"snapshot", &body]);
    log.append_record(key, RecordStatus::UNRANKED, &body).map(|()| key)
}

pub(super) fn append_run(log: &RecordLog, run_key: Digest, record: &mut RunRecord) -> Result<()> {
    record.updated = read_clock();
    log.append_record(run_key, RecordStatus::UNRANKED, &encode_body(record))
}

/// The origin has the status of its fit, so that both are superseded together.
pub(super) fn append_origin(
    log: &RecordLog,
    fit_key: Digest,
    status: RecordStatus,
    snapshot_key: Digest,
    run_key: Digest,
) -> Result<()> {
    log.append_record(compute_origin_key(fit_key), status, &encode_body(&OriginRecord { snapshot_key, run_key }))
}

/// Why a stored fit cannot be reused.
#[derive(Clone)]
pub(in crate::store) struct Staleness {
    pub reason: String,
    /// Whether the fit is from another machine, and only the environments differ.
    pub is_remote: bool,
}

pub(in crate::store) struct StaleFit {
    pub key: Digest,
    pub staleness: Staleness,
}

/// The origins of a set of stored fits.
#[derive(Default)]
pub(in crate::store) struct Provenance {
    /// By the fit's key. A fit with a lost or damaged record has none.
    origins: HashMap<Digest, OriginRecord>,
    snapshots: HashMap<Digest, SnapshotRecord>,
    runs: HashMap<Digest, RunRecord>,
}

/// Reads the record of `key` into `records`, unless it is there. Returns whether it is there now.
fn load_record<T: DeserializeOwned>(log: &RecordLog, records: &mut HashMap<Digest, T>, key: Digest) -> Result<bool> {
    if let Entry::Vacant(entry) = records.entry(key) {
        let Some(body) = log.create_reader().read_body(key)? else { return Ok(false) };
        entry.insert(decode_body(&body)?);
    }
    Ok(true)
}

impl Provenance {
    pub(in crate::store) fn from_log(log: &RecordLog, fit_keys: impl Iterator<Item = Digest>) -> Result<Self> {
        let mut provenance = Self::default();
        let mut reader = log.create_reader();
        for fit_key in fit_keys {
            let Some(body) = reader.read_body(compute_origin_key(fit_key))? else { continue };
            let origin: OriginRecord = decode_body(&body)?;
            if load_record(log, &mut provenance.snapshots, origin.snapshot_key)?
                && load_record(log, &mut provenance.runs, origin.run_key)?
            {
                provenance.origins.insert(fit_key, origin);
            }
        }
        Ok(provenance)
    }

    /// The keys of all the records that were loaded.
    pub(in crate::store) fn list_keys(&self) -> impl Iterator<Item = Digest> {
        let origin_keys = self.origins.keys().map(|&fit_key| compute_origin_key(fit_key));
        origin_keys.chain(self.snapshots.keys().chain(self.runs.keys()).copied())
    }

    /// Whether a program wrote the file `name` in any run that lasted until `since` or later.
    fn is_output_since(&self, name: &str, since: u64) -> bool {
        self.runs.values().any(|run| run.updated >= since && run.outputs.contains(name))
    }

    /// Whether a program wrote the file `name`.
    pub(in crate::store) fn is_output(&self, name: &str) -> bool {
        self.is_output_since(name, 0)
    }

    /// Those of `fit_keys` that cannot be reused with the current `inputs`.
    pub(in crate::store) fn find_stale_fits(
        &self,
        inputs: &ProgramInputs,
        fit_keys: impl Iterator<Item = Digest>,
    ) -> Vec<StaleFit> {
        let mut staleness_by_origin = HashMap::new();
        let check_fit = |key| {
            let origin = self.origins.get(&key);
            let staleness = staleness_by_origin.entry(origin).or_insert_with(|| self.find_staleness(origin, inputs));
            Some(StaleFit { key, staleness: staleness.clone()? })
        };
        fit_keys.filter_map(check_fit).collect()
    }

    fn find_staleness(&self, origin: Option<&OriginRecord>, inputs: &ProgramInputs) -> Option<Staleness> {
        let Some(origin) = origin else {
            return Some(Staleness { reason: "the record of its inputs is damaged".to_owned(), is_remote: false });
        };
        let current = &inputs.snapshot;
        let stored = &self.snapshots[&origin.snapshot_key];
        if let Some(directory) = current.overflow.as_ref().or(stored.overflow.as_ref()) {
            let reason = format!(
                "the scan for changes passed {MAX_ENTRY_COUNT} files in {directory}; a smaller directory allows reuse"
            );
            return Some(Staleness { reason, is_remote: false });
        }
        let run = &self.runs[&origin.run_key];
        let edited = run.edited.iter().filter(|name| stored.inputs.contains_key(*name));
        let changed = stored.list_differences(current).chain(edited);
        let changed: Vec<_> = changed.filter(|name| !self.is_output_since(name, run.started)).collect();
        let reason = format!("`{}` has changed", changed.first()?);
        let mut changed_inputs =
            changed.iter().flat_map(|name| [stored, current].map(|snapshot| snapshot.inputs.get(*name))).flatten();
        let is_remote =
            run.location != compute_location(inputs) && changed_inputs.all(|input| input.scope != InputScope::Project);
        Some(Staleness { reason, is_remote })
    }

    /// The name of an input that differs between two of these fits, if there is one.
    pub(in crate::store) fn find_conflict(&self, fit_keys: impl Iterator<Item = Digest>) -> Option<&str> {
        let mut digests = HashMap::new();
        let mut visited_origins = HashSet::new();
        for origin in fit_keys.filter_map(|key| self.origins.get(&key)).filter(|&origin| visited_origins.insert(origin))
        {
            for (name, input) in &self.snapshots[&origin.snapshot_key].inputs {
                let location = match input.scope {
                    InputScope::Project => None,
                    InputScope::Machine => Some(self.runs[&origin.run_key].location),
                    InputScope::Process => continue,
                };
                if *digests.entry((name, location)).or_insert(input.digest) != input.digest && !self.is_output(name) {
                    return Some(name);
                }
            }
        }
        None
    }
}
