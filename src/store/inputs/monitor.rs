//! Rescans a program's inputs after its fits, to distinguish the files that it writes from those that a user edits.
//!
//! No portable interface says which process wrote a file, so timing decides. A file is an output if it was created
//! during the run, or if it is not source code and changed during every fit of some learner.

use super::provenance::{append_origin, append_run, append_snapshot, compute_location};
use super::scan::{FileStamp, Scan};
use super::snapshot::ProgramInputs;
use crate::classifiers::command::dependencies::is_source_file;
use crate::error::Result;
use crate::learn::fit_and_predict::FitReport;
use crate::store::record_log::{RecordLog, read_clock};
use crate::store::records::digest::Digest;
use crate::store::records::framing::RecordStatus;
use crate::store::records::provenance::RunRecord;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::ThreadId;
use std::time::{Duration, Instant};

/// A scan that takes longer than this is followed by a pause of [`PAUSE_FACTOR`] times its duration. So is every scan
/// for a Python estimator, whose fit can take less time than the scan.
const MAX_UNTHROTTLED_SCAN: Duration = Duration::from_millis(20);
const PAUSE_FACTOR: u32 = 20;

/// A file whose stamp has changed since the start of the run.
struct FileChange {
    name: String,
    /// `None` if the file was deleted.
    stamp: Option<FileStamp>,
    count: usize,
    last_seen: Instant,
    kind: ChangeKind,
}

/// The largest observed change to a file since the start of the run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ChangeKind {
    Touched,
    Appended,
    Rewritten,
    Created,
}

/// Fits in which a program can be expected to write the same files. One that fails may not get as far as writing.
#[derive(PartialEq, Eq, Hash)]
struct WriterGroup {
    learner_name: String,
    has_failed: bool,
}

struct StoredInputs {
    inputs: Arc<ProgramInputs>,
    snapshot_key: Digest,
}

/// Watches the inputs of one run.
pub(in crate::store) struct InputMonitor {
    run_key: Digest,
    record: RunRecord,
    started: Instant,
    stored_inputs: Vec<StoredInputs>,
    changes: BTreeMap<PathBuf, FileChange>,
    /// The files that changed during each observed fit of a group.
    written_paths: HashMap<WriterGroup, BTreeSet<PathBuf>>,
    /// When each thread last stored a fit, which is before its next fit starts.
    last_stored: HashMap<ThreadId, Instant>,
    /// The end of the pause, by the key of the snapshot.
    next_scans: HashMap<Digest, Instant>,
}

impl InputMonitor {
    pub(in crate::store) fn new() -> Self {
        let started = Instant::now();
        let record = RunRecord { started: read_clock(), ..RunRecord::default() };
        Self {
            run_key: Digest::from_parts(&[format!("run {} {record:?}", std::process::id()).as_bytes()]),
            record,
            started,
            stored_inputs: Vec::new(),
            changes: BTreeMap::new(),
            written_paths: HashMap::new(),
            last_stored: HashMap::new(),
            next_scans: HashMap::new(),
        }
    }

    /// Records the origin of the fit that has just ended, and is about to be stored under `fit_key` with `status`.
    pub(in crate::store) fn record_fit(
        &mut self,
        log: &RecordLog,
        learner_name: &str,
        inputs: &Arc<ProgramInputs>,
        report: &FitReport,
        fit_key: Digest,
        status: RecordStatus,
    ) -> Result<()> {
        let stored_entry = self.stored_inputs.iter().find(|stored| Arc::ptr_eq(&stored.inputs, inputs));
        let is_first_fit = stored_entry.is_none();
        let snapshot_key =
            stored_entry.map_or_else(|| append_snapshot(log, inputs), |stored| Ok(stored.snapshot_key))?;
        if is_first_fit {
            self.stored_inputs.push(StoredInputs { inputs: inputs.clone(), snapshot_key });
            self.record.location = compute_location(inputs);
        }
        let now = Instant::now();
        let thread = std::thread::current().id();
        let group = WriterGroup { learner_name: learner_name.to_owned(), has_failed: report.outcome.is_err() };
        let is_due = self.next_scans.get(&snapshot_key).is_none_or(|&next_scan| now >= next_scan);
        if is_due || !self.written_paths.contains_key(&group) {
            self.rescan_inputs(inputs);
            let elapsed = now.elapsed();
            if elapsed > MAX_UNTHROTTLED_SCAN || !inputs.dependencies.has_command {
                self.next_scans.insert(snapshot_key, now + (PAUSE_FACTOR + 1) * elapsed);
            }
            let duration = Duration::try_from_secs_f64(report.fit_seconds + report.predict_seconds);
            let fit_start = now.checked_sub(duration.unwrap_or_default()).unwrap_or(self.started);
            let fit_start = fit_start.min(self.last_stored.get(&thread).copied().unwrap_or(self.started));
            self.narrow_written_paths(group, fit_start);
            if self.classify_changes() || is_first_fit {
                append_run(log, self.run_key, &mut self.record)?;
            }
        }
        self.last_stored.insert(thread, Instant::now());
        append_origin(log, fit_key, status, snapshot_key, self.run_key)
    }

    /// Scans once more after the last fit. Returns the inputs that were edited during the run.
    pub(in crate::store) fn finish_run(&mut self, log: &RecordLog) -> Result<BTreeSet<String>> {
        let all_inputs: Vec<_> = self.stored_inputs.iter().map(|stored| stored.inputs.clone()).collect();
        for inputs in &all_inputs {
            self.rescan_inputs(inputs);
        }
        self.classify_changes();
        if !all_inputs.is_empty() {
            append_run(log, self.run_key, &mut self.record)?;
        }
        Ok(self.record.edited.clone())
    }

    fn rescan_inputs(&mut self, inputs: &ProgramInputs) {
        // These fits are never reused.
        if inputs.snapshot.overflow.is_some() {
            return;
        }
        let scan = Scan::new(&inputs.dependencies);
        let now = Instant::now();
        let deleted = inputs.files.keys().filter(|path| scan.overflow.is_none() && !scan.files.contains_key(*path));
        for path in scan.files.keys().chain(deleted) {
            let stamp = scan.files.get(path).map(|file| file.stamp);
            let initial_stamp = inputs.files.get(path).map(|file| file.stamp);
            if stamp == self.changes.get(path).map_or(initial_stamp, |change| change.stamp) {
                continue;
            }
            let change = self.changes.entry(path.clone()).or_insert_with(|| {
                let name = inputs.format_name(path);
                FileChange { name, stamp, count: 0, last_seen: now, kind: ChangeKind::Touched }
            });
            change.stamp = stamp;
            change.count += 1;
            change.last_seen = now;
            if change.kind == ChangeKind::Touched {
                change.kind = compare_content(inputs, path, &change.name, stamp);
            }
        }
    }

    /// Intersects the paths of `group` with those that changed after `fit_start`.
    fn narrow_written_paths(&mut self, group: WriterGroup, fit_start: Instant) {
        let changes = &self.changes;
        let paths = self.written_paths.entry(group);
        paths.or_insert_with(|| changes.keys().cloned().collect()).retain(|path| changes[path].last_seen > fit_start);
    }

    /// Updates the run's outputs and edited inputs. Returns whether they changed.
    fn classify_changes(&mut self) -> bool {
        let mut outputs = BTreeSet::new();
        let mut edited = BTreeSet::new();
        for (path, change) in &self.changes {
            // One rewrite could as well be someone saving the file during a run's only fit.
            let is_written_by_program = || {
                (change.count > 1 || change.kind == ChangeKind::Appended)
                    && self.written_paths.values().any(|paths| paths.contains(path))
                    && !is_source_file(path)
            };
            match change.kind {
                ChangeKind::Touched => false,
                ChangeKind::Created => outputs.insert(change.name.clone()),
                _ if is_written_by_program() => outputs.insert(change.name.clone()),
                _ => edited.insert(change.name.clone()),
            };
        }
        let has_changed = outputs != self.record.outputs || edited != self.record.edited;
        self.record.outputs = outputs;
        self.record.edited = edited;
        has_changed
    }
}

/// How the file at `path`, which now has `stamp`, differs from its state in `inputs`.
fn compare_content(inputs: &ProgramInputs, path: &Path, name: &str, stamp: Option<FileStamp>) -> ChangeKind {
    let Some(initial) = inputs.files.get(path) else { return ChangeKind::Created };
    let Some(input) = inputs.snapshot.inputs.get(name) else { return ChangeKind::Touched };
    let Some(stamp) = stamp else { return ChangeKind::Rewritten };
    let has_grown = stamp.size > initial.stamp.size;
    if input.digest == initial.stamp.to_digest() {
        return if has_grown { ChangeKind::Appended } else { ChangeKind::Rewritten };
    }
    let digest_prefix = |file: File| Digest::from_reader(file.take(initial.stamp.size));
    match File::open(path).and_then(digest_prefix).is_ok_and(|digest| digest == input.digest) {
        true if has_grown => ChangeKind::Appended,
        true => ChangeKind::Touched,
        false => ChangeKind::Rewritten,
    }
}
