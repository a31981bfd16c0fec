//! The xls format of Excel 97 to 2003, which is decoded at once.

use super::cells::{LoadedWorkbook, MergedRanges, list_worksheets, make_corrupt_file_error};
use crate::error::Result;
use crate::io::limits;
use crate::system::resources::MemoryLimit;
use calamine::{Data, DataRef, Reader, Xls, XlsError, XlsOptions};
use std::fs::File;
use std::io::{self, BufReader, Read};

/// The memory per byte of the file: the stream itself, and the decoder's list of cells of 6 bytes or more.
const BYTES_PER_FILE_BYTE: u64 = 12;
/// The memory per cell of a sheet's bounding rectangle: two dense copies in the decoder, and the loaded cell.
const CELL_BYTES: u64 = 128;
/// The copies of a cell's text, as for [`CELL_BYTES`].
const TEXT_COPIES: u64 = 3;

// Record types of [MS-XLS].
const CONTINUE: u16 = 0x3c;
const SHARED_STRING_TABLE: u16 = 0xfc;
const SHARED_STRING_CELL: u16 = 0xfd;

pub(super) fn load_xls(file: File, limit: MemoryLimit) -> Result<LoadedWorkbook> {
    let mut fixed_bytes = file.metadata().map_err(make_corrupt_file_error)?.len() * BYTES_PER_FILE_BYTE;
    limits::check_memory(fixed_bytes, limit)?;
    let text_bytes = estimate_shared_text_bytes(&read_workbook_stream(&file).map_err(make_corrupt_file_error)?);
    fixed_bytes += TEXT_COPIES * text_bytes;
    limits::check_memory(fixed_bytes, limit)?;

    let mut options = XlsOptions::default();
    options.max_cells = ((limit.capacity() - fixed_bytes) / CELL_BYTES) as usize;
    let mut decoder = Xls::new_with_options(BufReader::new(file), options).map_err(|cause| match cause {
        XlsError::CellLimitExceeded { requested, .. } => {
            limits::make_memory_error(fixed_bytes + requested as u64 * CELL_BYTES, limit)
                .with_help("clear the cells far from the table, save the workbook as xlsx, or raise `limits.memory`")
        }
        cause => make_corrupt_file_error(cause),
    })?;
    let mut workbook = LoadedWorkbook { sheets: list_worksheets(decoder.sheets_metadata()), ..Default::default() };
    workbook.resident_bytes = fixed_bytes;
    for sheet in &workbook.sheets {
        let ranges = decoder.merge_cells_by_sheet_name(&sheet.name).map_err(make_corrupt_file_error)?;
        let ranges = MergedRanges::from_dimensions(ranges);
        let grid = decoder.worksheet_range(&sheet.name).map_err(make_corrupt_file_error)?;
        let (top, left) = grid.start().unwrap_or_default();
        let cells = grid.used_cells().map(|(row, column, data)| {
            ranges.create_cell((top + row as u32, left + column as u32), &to_data_ref(data))
        });
        workbook.cells.push(cells.collect());
    }
    Ok(workbook)
}

fn to_data_ref(data: &Data) -> DataRef<'_> {
    match data {
        Data::Int(integer) => DataRef::Int(*integer),
        Data::Float(number) => DataRef::Float(*number),
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => DataRef::SharedString(text),
        Data::Bool(flag) => DataRef::Bool(*flag),
        Data::DateTime(time) => DataRef::DateTime(*time),
        Data::Error(error) => DataRef::Error(error.clone()),
        Data::Empty => DataRef::Empty,
    }
}

fn read_workbook_stream(file: &File) -> io::Result<Vec<u8>> {
    let mut container = cfb::CompoundFile::open(BufReader::new(file))?;
    let mut bytes = Vec::new();
    // Excel 95 calls the stream `Book`.
    container.open_stream("Workbook").or_else(|_| container.open_stream("Book"))?.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// An upper bound on the text of the cells that refer to shared strings. The decoder copies a string for each of them.
fn estimate_shared_text_bytes(mut stream: &[u8]) -> u64 {
    const MAX_BYTES_PER_CHARACTER: u64 = 3;
    let mut strings = SharedStringLengths::default();
    let mut is_in_table = false;
    let mut character_count = 0;
    while let Some((&[kind_low, kind_high, length_low, length_high], rest)) = stream.split_first_chunk() {
        let kind = u16::from_le_bytes([kind_low, kind_high]);
        let Some((record, rest)) = rest.split_at_checked(u16::from_le_bytes([length_low, length_high]).into()) else {
            break;
        };
        stream = rest;
        is_in_table = kind == SHARED_STRING_TABLE || (is_in_table && kind == CONTINUE);
        if is_in_table {
            // The table starts with two counts.
            strings.parse_record(record.get(if kind == CONTINUE { 0 } else { 8 }..).unwrap_or_default());
        } else if kind == SHARED_STRING_CELL {
            let index = record.get(6..).and_then(|mut bytes| take_integer(&mut bytes, 4));
            character_count += index.and_then(|index| strings.lengths.get(index)).map_or(0, |&length| length as u64);
        }
    }
    character_count * MAX_BYTES_PER_CHARACTER
}

/// Removes a little-endian integer of `length` bytes from the start of `bytes`.
fn take_integer(bytes: &mut &[u8], length: usize) -> Option<usize> {
    Some(bytes.split_off(..length)?.iter().rev().fold(0, |high, &byte| high << 8 | usize::from(byte)))
}

/// The character count of each shared string. A string's characters and formatting may continue in the next record.
#[derive(Default)]
struct SharedStringLengths {
    lengths: Vec<usize>,
    remaining_characters: usize,
    remaining_format_bytes: usize,
}

impl SharedStringLengths {
    /// Returns `None` at the end of `record`.
    fn parse_record(&mut self, mut record: &[u8]) -> Option<()> {
        let mut flags = if self.remaining_characters > 0 { take_integer(&mut record, 1)? } else { 0 };
        loop {
            let character_bytes = 1 + (flags & 1);
            let character_count = self.remaining_characters.min(record.len() / character_bytes);
            self.remaining_characters -= character_count;
            record = &record[character_count * character_bytes..];
            let format_bytes = self.remaining_format_bytes.min(record.len());
            self.remaining_format_bytes -= format_bytes;
            record = &record[format_bytes..];

            self.remaining_characters = take_integer(&mut record, 2)?;
            self.lengths.push(self.remaining_characters);
            flags = take_integer(&mut record, 1)?;
            let run_count = if flags & 8 != 0 { take_integer(&mut record, 2)? } else { 0 };
            let phonetic_bytes = if flags & 4 != 0 { take_integer(&mut record, 4)? } else { 0 };
            self.remaining_format_bytes = phonetic_bytes.saturating_add(4 * run_count);
        }
    }
}
