//! The layout of a frame file, which `python/foldwise/_frame_file.py` writes.
//!
//! [`SIGNATURE`] is followed by the length of a JSON [`FrameHeader`] as a `u64`, that header, and the records of each
//! column in turn. All numbers are little-endian.

use crate::error::{Error, Result};
use crate::io::limits;
use crate::io::text_decoder::open_file;
use crate::system::resources::MemoryLimit;
use serde::Deserialize;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// The last byte is the version of the layout.
pub(crate) const SIGNATURE: &[u8; 16] = b"\0foldwise frame\x01";
const HEADER_OFFSET: u64 = SIGNATURE.len() as u64 + 8;
/// The memory of a parsed header, as a multiple of its length.
const MEMORY_PER_HEADER_BYTE: u64 = 8;
const RECORDS_PER_READ: usize = 1 << 15;

pub(super) fn make_damage_error(cause: impl std::fmt::Display) -> Error {
    Error::new(format!("this frame file is damaged: {cause}")).with_help("call `foldwise.run` again to rewrite it")
}

/// What a column holds, which determines its records.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(super) enum FrameType {
    /// An `f64` for each row; NaN is a missing value.
    Numbers,
    /// As `Numbers`, in days since the Unix epoch.
    Dates,
    /// An ascending `u32` row index and an `f64` for each row that is not 0.
    Sparse,
    /// An `i32` index into the column's levels for each row; a negative one is a missing value.
    Strings,
    /// As `Strings`.
    Categories,
    /// As `Strings`, with the type inferred from the levels.
    Untyped,
    /// Lists or maps, which have no records.
    Nested,
}

impl FrameType {
    fn get_record_bytes(self) -> u64 {
        match self {
            Self::Numbers | Self::Dates => 8,
            Self::Sparse => 12,
            Self::Strings | Self::Categories | Self::Untyped => 4,
            Self::Nested => 0,
        }
    }

    pub(super) fn has_levels(self) -> bool {
        self.get_record_bytes() == 4
    }
}

#[derive(Deserialize)]
struct FrameHeader {
    row_count: usize,
    index_column_count: usize,
    names: Vec<String>,
    types: Vec<FrameType>,
    /// The levels of each column that has any.
    levels: Vec<Vec<String>>,
    /// The number of records of each sparse column.
    entry_counts: Vec<u32>,
}

pub(super) struct FrameColumn {
    pub name: String,
    pub frame_type: FrameType,
    pub levels: Vec<String>,
    pub record_count: usize,
    offset: u64,
}

/// An open file whose length matches its header.
pub(super) struct FrameFile {
    file: File,
    pub row_count: usize,
    /// The number of leading columns that are the index of a pandas frame.
    pub index_column_count: usize,
    pub columns: Vec<FrameColumn>,
}

impl FrameFile {
    pub(super) fn open(path: &Path, memory_limit: MemoryLimit) -> Result<Self> {
        let file = open_file(path)?;
        let file_bytes = file.metadata().map_err(|cause| Error::from_io("read", path, cause))?.len();
        let mut length_bytes = [0; 8];
        file.read_exact_at(&mut length_bytes, SIGNATURE.len() as u64).map_err(make_damage_error)?;
        let header_bytes = u64::from_le_bytes(length_bytes).min(file_bytes);
        limits::check_memory(header_bytes * MEMORY_PER_HEADER_BYTE, memory_limit)?;
        let mut json = vec![0; header_bytes as usize];
        file.read_exact_at(&mut json, HEADER_OFFSET).map_err(make_damage_error)?;
        let header: FrameHeader = serde_json::from_slice(&json).map_err(make_damage_error)?;
        let FrameHeader { row_count, index_column_count, names, types, levels, entry_counts } = header;
        limits::check_count(row_count, limits::MAX_ROWS, "rows")?;
        limits::check_count(entry_counts.len(), limits::MAX_SPARSE_FRAME_COLUMNS, "sparse columns")?;
        limits::check_count(names.len().saturating_sub(entry_counts.len()), limits::MAX_COLUMNS, "columns")?;

        let mut levels = levels.into_iter();
        let mut entry_counts = entry_counts.into_iter();
        let mut offset = HEADER_OFFSET + header_bytes;
        let mut columns = Vec::new();
        for (name, frame_type) in names.into_iter().zip(types) {
            let record_count = match frame_type {
                FrameType::Sparse => entry_counts.next().unwrap_or_default() as usize,
                _ => row_count,
            };
            let levels = frame_type.has_levels().then(|| levels.next()).flatten().unwrap_or_default();
            columns.push(FrameColumn { name, frame_type, levels, record_count, offset });
            offset += record_count as u64 * frame_type.get_record_bytes();
        }
        if offset != file_bytes {
            return Err(make_damage_error(format!("it has {file_bytes} bytes, and its header implies {offset}")));
        }
        Ok(Self { file, row_count, index_column_count: index_column_count.min(columns.len()), columns })
    }

    /// Calls `visit` with the row index and the value of each record of a column without levels.
    pub(super) fn visit_numbers(&self, column: &FrameColumn, mut visit: impl FnMut(usize, f64)) -> Result<()> {
        if column.frame_type != FrameType::Sparse {
            return self.visit_records(column, |row, record| {
                visit(row, f64::from_le_bytes(record));
                Ok(())
            });
        }
        let mut min_row = 0;
        self.visit_records(column, |_, record: [u8; 12]| {
            let [a, b, c, d, value @ ..] = record;
            let row = u32::from_le_bytes([a, b, c, d]) as usize;
            if !(min_row..self.row_count).contains(&row) {
                return Err(make_damage_error(format!("the row index {row} is out of order or out of range")));
            }
            min_row = row + 1;
            visit(row, f64::from_le_bytes(value));
            Ok(())
        })
    }

    /// Calls `visit` with the index of each row and of its level, which is `None` for a missing value.
    pub(super) fn visit_codes(&self, column: &FrameColumn, mut visit: impl FnMut(usize, Option<usize>)) -> Result<()> {
        self.visit_records(column, |row, record| {
            let code = usize::try_from(i32::from_le_bytes(record)).ok();
            if let Some(code) = code.filter(|&code| code >= column.levels.len()) {
                return Err(make_damage_error(format!("the level index {code} is out of range")));
            }
            visit(row, code);
            Ok(())
        })
    }

    fn visit_records<const BYTES: usize>(
        &self,
        column: &FrameColumn,
        mut visit: impl FnMut(usize, [u8; BYTES]) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = vec![[0; BYTES]; column.record_count.min(RECORDS_PER_READ)];
        for start in (0..column.record_count).step_by(RECORDS_PER_READ) {
            let records = &mut buffer[..RECORDS_PER_READ.min(column.record_count - start)];
            let offset = column.offset + (start * BYTES) as u64;
            self.file.read_exact_at(records.as_flattened_mut(), offset).map_err(make_damage_error)?;
            for (index, &record) in (start..).zip(&*records) {
                visit(index, record)?;
            }
        }
        Ok(())
    }
}
