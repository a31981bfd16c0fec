//! Size limits of input files, as documented in docs/limits.md.

use crate::error::{Error, Result};
use crate::system::resources::MemoryLimit;

/// Classes of one data set.
pub(crate) const MAX_CLASSES: usize = 2_000;
/// The highest feature index of a LIBSVM file.
pub(crate) const MAX_FEATURE_INDEX: u64 = u32::MAX as u64;
/// Columns of a dense file, or attributes of an ARFF file.
pub(crate) const MAX_COLUMNS: usize = 1_000_000;
/// Sparse columns of a matrix or a data frame from Python.
pub(crate) const MAX_SPARSE_FRAME_COLUMNS: usize = 1 << 22;
/// Lines or rows of one file. The rows of a training and a test file together must fit a `u32`.
pub(crate) const MAX_ROWS: usize = 2_000_000_000;
/// Bytes in one line.
pub(crate) const MAX_LINE_BYTES: usize = 32 << 20;
/// Bytes in a quoted cell that spans lines.
pub(crate) const MAX_QUOTED_CELL_BYTES: usize = 8 << 20;
/// Bytes in one JSON record.
pub(crate) const MAX_JSON_RECORD_BYTES: u64 = 8 << 20;
/// Bytes in a file that is loaded at once, such as a spec.
pub(crate) const MAX_TEXT_FILE_BYTES: usize = 16 << 20;
/// Archives and compression formats inside each other.
pub(crate) const MAX_CONTAINER_DEPTH: usize = 3;
/// Files and subdirectories in a directory of Parquet parts.
pub(crate) const MAX_DIRECTORY_ENTRIES: usize = 100_000;

/// Memory per row in addition to its features: label, row number, and scratch space for splitting and auditing.
pub(crate) const ROW_OVERHEAD_BYTES: u64 = 48;

/// A compressed file is streamed, so it may decompress to this multiple of the memory limit.
const DECOMPRESSED_BYTES_PER_MEMORY_BYTE: u64 = 64;

/// The largest window of an xz or a zstd decoder: a quarter of the memory for data, and at most what zstd supports.
pub(crate) fn compute_max_window_bytes(limit: MemoryLimit) -> u64 {
    (limit.capacity() / 4).min(2 << 30)
}

/// Fails if a data set of `required_bytes` exceeds `limit`.
pub(crate) fn check_memory(required_bytes: u64, limit: MemoryLimit) -> Result<()> {
    if required_bytes <= limit.capacity() { Ok(()) } else { Err(make_memory_error(required_bytes, limit)) }
}

/// The error for a data set whose `required_bytes` exceed `limit`.
pub(crate) fn make_memory_error(required_bytes: u64, limit: MemoryLimit) -> Error {
    limit.make_error("loading the data set", required_bytes).with_help(
        "raise `limits.memory` (at most the machine's memory), use fewer rows, or exclude columns with `drop`",
    )
}

/// Fails if `decompressed_bytes` exceeds a fixed multiple of `limit`.
pub(crate) fn check_decompressed_size(decompressed_bytes: u64, limit: MemoryLimit) -> Result<()> {
    if decompressed_bytes / DECOMPRESSED_BYTES_PER_MEMORY_BYTE <= limit.0 {
        return Ok(());
    }
    let message = format!(
        "the decompressed size is past the limit of {DECOMPRESSED_BYTES_PER_MEMORY_BYTE} times `limits.memory`"
    );
    Err(Error::new(message).with_help("raise `limits.memory`, or decompress the file"))
}

/// Fails if `count` exceeds `limit`. `plural_noun` names the counted items in the error.
pub(crate) fn check_count(count: usize, limit: usize, plural_noun: &str) -> Result<()> {
    if count > limit {
        Err(Error::new(format!("there are more {plural_noun} than the limit of {limit}")))
    } else {
        Ok(())
    }
}
