//! The files of a data set that is stored as a directory.

use super::file_names::is_auxiliary_file;
use super::limits;
use crate::error::{Error, Result};
use std::path::{Path, PathBuf};

/// The metadata directories of table formats whose Parquet files include deleted and superseded rows.
const TRANSACTION_LOGS: [(&str, &str); 2] = [("_delta_log", "Delta Lake"), (".hoodie", "Hudi")];

/// The files that hold the data at `path`: the parts of a directory, or else `path` itself.
pub(crate) fn list_data_files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() { list_part_files(path).unwrap_or_default() } else { vec![path.to_owned()] }
}

/// The data files under `root`, sorted by path with numbers in numeric order.
pub(crate) fn list_part_files(root: &Path) -> Result<Vec<PathBuf>> {
    let mut parts = Vec::new();
    let mut directories = vec![root.to_owned()];
    let mut entry_count = 0;
    while let Some(directory) = directories.pop() {
        let make_io_error = |cause| Error::from_io("read", &directory, cause);
        for entry in directory.read_dir().map_err(make_io_error)? {
            let entry = entry.map_err(make_io_error)?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if let Some((_, format)) = TRANSACTION_LOGS.iter().find(|(log_name, _)| *log_name == name) {
                return Err(Error::new(format!(
                    "this directory is a {format} table, whose files include deleted rows"
                ))
                .with_help("export its current version as Parquet or CSV"));
            }
            // Spark ignores names that start with `_`, such as `_SUCCESS`, unless they are partitions.
            if !name.contains('=') && name.starts_with('_') || name.starts_with('.') {
                continue;
            }
            entry_count += 1;
            limits::check_count(entry_count, limits::MAX_DIRECTORY_ENTRIES, "files in the directory")?;
            if entry.path().is_dir() {
                directories.push(entry.path());
            } else if !is_auxiliary_file(name.as_ref()) {
                parts.push(entry.path());
            }
        }
    }
    parts.sort_by_cached_key(|path| (pad_numbers(&path.to_string_lossy()), path.clone()));
    Ok(parts)
}

/// Pads each run of digits with zeros, so that `part.2` sorts before `part.10`.
fn pad_numbers(text: &str) -> Vec<u8> {
    const DIGIT_COUNT: usize = 20;
    let mut padded = Vec::new();
    for run in text.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit()) {
        if run[0].is_ascii_digit() {
            padded.resize(padded.len() + DIGIT_COUNT.saturating_sub(run.len()), b'0');
        }
        padded.extend(run);
    }
    padded
}
