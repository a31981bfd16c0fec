//! Append-only files of checksummed records.
//!
//! Every run appends to a new file, so writers need no lock between them. Nothing is synced: a record that a crash
//! truncated or a disk corrupted fails its checksum, and its fit is run again.
//!
//! A record is deleted by appending a tombstone, which hides the earlier records with its key. Files are ordered by
//! the timestamp in their names.

use super::records::digest::Digest;
use super::records::framing::{HEADER_BYTES, RecordHeader, RecordStatus};
use crate::error::{Error, Result};
use rayon::prelude::*;
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::SystemTime;

const EXTENSION: &str = "fits";

/// The position of a record's body.
#[derive(Clone)]
struct RecordLocation {
    path: Arc<PathBuf>,
    offset: u64,
    length: usize,
    status: RecordStatus,
}

struct LogWriter {
    file: File,
    path: Arc<PathBuf>,
    length: u64,
}

/// An index of the records in some directories, and the file to which new records are appended.
pub(super) struct RecordLog {
    /// Where new records are written.
    directory: PathBuf,
    /// The prefix of the names of this build's files.
    prefix: String,
    index: RwLock<HashMap<Digest, RecordLocation>>,
    /// The file with the last tombstone of each key, which must not be deleted before the records that it hides.
    tombstones: Mutex<HashMap<Digest, Arc<PathBuf>>>,
    writer: Mutex<Option<LogWriter>>,
}

/// Reads the bodies of records. It keeps the last file open, since consecutive records are mostly in one file.
pub(super) struct RecordReader<'a> {
    log: &'a RecordLog,
    last_file: Option<OpenFile>,
}

struct OpenFile {
    path: Arc<PathBuf>,
    file: File,
}

impl RecordReader<'_> {
    /// The body of the record with `key`, if the index has one.
    pub(super) fn read_body(&mut self, key: Digest) -> Result<Option<Vec<u8>>> {
        let Some(location) = self.log.find_location(key) else { return Ok(None) };
        let make_error = |cause| Error::from_io("read", &location.path, cause);
        let file = match self.last_file.take().filter(|last| Arc::ptr_eq(&last.path, &location.path)) {
            Some(last) => last.file,
            None => File::open(&*location.path).map_err(make_error)?,
        };
        let mut body = vec![0; location.length];
        file.read_exact_at(&mut body, location.offset).map_err(make_error)?;
        self.last_file = Some(OpenFile { path: location.path, file });
        Ok(Some(body))
    }
}

/// The current time in microseconds since the Unix epoch.
pub(super) fn read_clock() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64
}

fn parse_creation_time(path: &Path) -> Option<u64> {
    path.file_name()?.to_str()?.split('-').nth(1)?.parse().ok()
}

/// The log files in `directory`, sorted by build and then by creation time.
fn list_log_files(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<PathBuf> =
        paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION)).collect();
    files.sort();
    files
}

/// The key and location of each record in the file `path` that has a valid checksum.
fn scan_records(path: PathBuf) -> Vec<(Digest, RecordLocation)> {
    let mut records = Vec::new();
    let Ok(file) = File::open(&path) else { return records };
    let file_bytes = file.metadata().map_or(0, |metadata| metadata.len());
    let path = Arc::new(path);
    let mut reader = BufReader::with_capacity(1 << 16, file);
    let mut offset = 0;
    let mut header = RecordHeader([0; HEADER_BYTES]);
    let mut body = Vec::new();
    while offset < file_bytes && reader.read_exact(&mut header.0).is_ok() {
        offset += HEADER_BYTES as u64;
        let length = header.get_body_length();
        if length > file_bytes.saturating_sub(offset) {
            break;
        }
        body.resize(length as usize, 0);
        if reader.read_exact(&mut body).is_ok() && header.has_valid_checksum(&body) {
            let location =
                RecordLocation { path: path.clone(), offset, length: body.len(), status: header.get_status() };
            records.push((header.get_key(), location));
        }
        offset += length;
    }
    records
}

impl RecordLog {
    /// A log with an empty index, which writes to `directory`.
    pub(super) fn new(directory: PathBuf, build_id: Digest) -> Self {
        Self {
            directory,
            prefix: format!("{build_id}-"),
            index: RwLock::default(),
            tombstones: Mutex::default(),
            writer: Mutex::default(),
        }
    }

    /// Adds the records that this build wrote into `directories` to the index.
    pub(super) fn include_directories(&self, directories: impl Iterator<Item = PathBuf>) {
        let mut files: Vec<_> = directories.flat_map(|directory| list_log_files(&directory)).collect();
        files.retain(|path| self.is_from_this_build(path));
        files.sort_by(|a, b| a.file_name().cmp(&b.file_name()));
        for (key, location) in files.into_par_iter().flat_map_iter(scan_records).collect::<Vec<_>>() {
            self.index_record(key, location);
        }
    }

    fn is_from_this_build(&self, path: &Path) -> bool {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&self.prefix))
    }

    fn index_record(&self, key: Digest, location: RecordLocation) {
        let mut index = self.index.write().unwrap_or_else(PoisonError::into_inner);
        if location.status == RecordStatus::TOMBSTONE {
            index.remove(&key);
            self.tombstones.lock().unwrap_or_else(PoisonError::into_inner).insert(key, location.path);
        } else if index.get(&key).is_none_or(|indexed| indexed.status <= location.status) {
            index.insert(key, location);
        }
    }

    /// Removes `key` from the index, and leaves the files unchanged.
    pub(super) fn hide_record(&self, key: Digest) {
        self.index.write().unwrap_or_else(PoisonError::into_inner).remove(&key);
    }

    fn find_location(&self, key: Digest) -> Option<RecordLocation> {
        self.index.read().unwrap_or_else(PoisonError::into_inner).get(&key).cloned()
    }

    pub(super) fn get_status(&self, key: Digest) -> Option<RecordStatus> {
        self.find_location(key).map(|location| location.status)
    }

    pub(super) fn create_reader(&self) -> RecordReader<'_> {
        RecordReader { log: self, last_file: None }
    }

    pub(super) fn append_record(&self, key: Digest, status: RecordStatus, body: &[u8]) -> Result<()> {
        self.append_records(&[key], status, body)
    }

    /// Deletes the records of `keys`, also those in any directory that is later merged with this one.
    pub(super) fn delete_records(&self, keys: &[Digest]) -> Result<()> {
        if keys.is_empty() { Ok(()) } else { self.append_records(keys, RecordStatus::TOMBSTONE, &[]) }
    }

    /// Appends a record for each of `keys`, in one write.
    fn append_records(&self, keys: &[Digest], status: RecordStatus, body: &[u8]) -> Result<()> {
        let mut bytes = Vec::with_capacity(keys.len() * (HEADER_BYTES + body.len()));
        for &key in keys {
            bytes.extend_from_slice(&RecordHeader::new(key, status, body).0);
            bytes.extend_from_slice(body);
        }
        let mut current_writer = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        // A failed write leaves `current_writer` empty, so that nothing is appended after a truncated record.
        let mut writer = current_writer.take().map_or_else(|| self.create_file(), Ok)?;
        writer.file.write_all(&bytes).map_err(|cause| Error::from_io("write", &writer.path, cause))?;
        for &key in keys {
            let offset = writer.length + HEADER_BYTES as u64;
            self.index_record(key, RecordLocation { path: writer.path.clone(), offset, length: body.len(), status });
            writer.length = offset + body.len() as u64;
        }
        *current_writer = Some(writer);
        Ok(())
    }

    fn create_file(&self) -> Result<LogWriter> {
        // A new file sorts last even if another machine's clock is ahead of this one's.
        let latest_timestamp = self.list_own_files().iter().filter_map(|path| parse_creation_time(path)).max();
        let timestamp = read_clock().max(latest_timestamp.unwrap_or(0).saturating_add(1));
        let created = tempfile::Builder::new()
            .prefix(&format!("{}{timestamp:020}-", self.prefix))
            .suffix(&format!(".{EXTENSION}"))
            .make_in(&self.directory, |path| File::create_new(path));
        let (file, path) = created
            .and_then(|file| Ok(file.keep()?))
            .map_err(|cause| Error::from_io("write to", &self.directory, cause))?;
        Ok(LogWriter { file, path: Arc::new(path), length: 0 })
    }

    /// Copies the record of `key` into this log's file, if it is in another directory. It replaces any record of
    /// `key` in this directory, whatever its status.
    pub(super) fn import_record(&self, key: Digest, reader: &mut RecordReader) -> Result<()> {
        let absolute_directory = std::path::absolute(&self.directory).unwrap_or_default();
        let is_external = |location: &RecordLocation| {
            !location.path.starts_with(&self.directory) && !location.path.starts_with(&absolute_directory)
        };
        let Some(location) = self.find_location(key).filter(is_external) else { return Ok(()) };
        let Some(body) = reader.read_body(key)? else { return Ok(()) };
        self.delete_records(&[key])?;
        self.append_record(key, location.status, &body)
    }

    /// Deletes the files among `candidates` that are from another build, or whose records have all been replaced.
    pub(super) fn delete_unused(&self, candidates: &[PathBuf]) {
        let index = self.index.read().unwrap_or_else(PoisonError::into_inner);
        let tombstones = self.tombstones.lock().unwrap_or_else(PoisonError::into_inner);
        let used_paths = index.values().map(|location| &location.path).chain(tombstones.values());
        let used_names: HashSet<_> = used_paths.map(|path| path.file_name()).collect();
        for path in candidates.iter().filter(|path| !used_names.contains(&path.file_name())) {
            // A file that cannot be removed only wastes disk space.
            _ = fs::remove_file(path);
        }
    }

    /// The log files in this log's directory that any build of foldwise wrote.
    pub(super) fn list_own_files(&self) -> Vec<PathBuf> {
        let has_build_prefix = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.split_once('-').is_some_and(|(build_id, _)| build_id.parse::<Digest>().is_ok())
        };
        list_log_files(&self.directory).into_iter().filter(has_build_prefix).collect()
    }
}
