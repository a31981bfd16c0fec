//! The cells of a workbook, in the same form for every format.

use crate::error::{Error, Result};
use crate::io::formats::tokenizer::{TextCell, trim_cell};
use crate::io::inference::missing_values::is_spreadsheet_error;
use calamine::{DataRef, Dimensions, SheetType, SheetVisible};
use std::ops::ControlFlow;
use std::rc::Rc;

/// The columns of a sheet in Excel and LibreOffice.
pub(super) const MAX_SHEET_COLUMNS: usize = 16_384;

/// The error for a workbook that a decoder rejects.
pub(super) fn make_corrupt_file_error(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    let cause = cause.into();
    Error::new(format!("this is not a readable workbook: {cause}"))
        .with_source(cause)
        .with_help("it may be damaged or have a password; save it again as xlsx or CSV, without a password")
}

#[derive(Clone, Default, PartialEq)]
pub(super) enum Value {
    #[default]
    Empty,
    Number(f64),
    /// Shared, because the cells of a merged or repeated range all hold it.
    Text(Rc<str>),
}

impl Value {
    pub(super) fn from_text(text: &str) -> Self {
        match trim_cell(text) {
            "" => Self::Empty,
            text => Self::Text(text.into()),
        }
    }

    pub(super) fn from_flag(flag: bool) -> Self {
        Self::from_text(if flag { "TRUE" } else { "FALSE" })
    }

    /// An error cell that shows `text`. Type inference recognizes it by its text.
    pub(super) fn from_error(text: &str) -> Self {
        Self::from_text(if is_spreadsheet_error(text) { text } else { "#N/A" })
    }

    pub(super) fn from_data(data: &DataRef) -> Self {
        match data {
            DataRef::Int(integer) => Self::Number(*integer as f64),
            DataRef::Float(number) => Self::Number(*number),
            // Durations and times of day are fractions of a day.
            DataRef::DateTime(time) if time.is_duration() || !(1.0..3e6).contains(&time.as_f64()) => {
                Self::Number(time.as_f64())
            }
            DataRef::DateTime(time) => Self::from_text(&match time.to_ymd_hms_milli() {
                (year, month, day, 0, 0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
                (year, month, day, hours, minutes, seconds, millis) => {
                    format!("{year:04}-{month:02}-{day:02} {hours:02}:{minutes:02}:{seconds:02}.{millis:03}")
                }
            }),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => Self::from_text(text),
            DataRef::SharedString(text) => Self::from_text(text),
            DataRef::Bool(flag) => Self::from_flag(*flag),
            DataRef::Error(error) => Self::from_error(&error.to_string()),
            DataRef::Empty => Self::Empty,
        }
    }

    pub(super) fn as_text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(super) fn count_text_bytes(&self) -> u64 {
        self.as_text().map_or(0, |text| text.len() as u64)
    }

    pub(super) fn to_text_cell(&self) -> TextCell<'_> {
        let text = match self {
            Self::Number(number) => number.to_string().into(),
            _ => self.as_text().unwrap_or_default().into(),
        };
        TextCell { text, is_quoted: false }
    }
}

/// A 0-based row and column.
pub(super) type Position = (u32, u32);

#[derive(Clone)]
pub(super) struct Cell {
    pub start: Position,
    /// The last cell of the merged range that starts here, or else `start`.
    pub end: Position,
    pub value: Value,
}

/// The merged ranges of a sheet, as a map from the first cell of each to its last.
#[derive(Default)]
pub(super) struct MergedRanges(foldhash::HashMap<Position, Position>);

impl MergedRanges {
    pub(super) fn from_dimensions(ranges: impl IntoIterator<Item = Dimensions>) -> Self {
        Self(ranges.into_iter().map(|range| (range.start, range.end)).collect())
    }

    pub(super) fn create_cell(&self, start: Position, data: &DataRef) -> Cell {
        Cell { start, end: self.0.get(&start).copied().unwrap_or(start), value: Value::from_data(data) }
    }
}

pub(super) struct SheetEntry {
    pub name: String,
    pub is_visible: bool,
}

/// The worksheets among `sheets`, which also has charts and macros.
pub(super) fn list_worksheets(sheets: &[calamine::Sheet]) -> Vec<SheetEntry> {
    let worksheets = sheets.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    worksheets
        .map(|sheet| SheetEntry { name: sheet.name.clone(), is_visible: sheet.visible == SheetVisible::Visible })
        .collect()
}

pub(super) type CellVisitor<'a> = dyn FnMut(Cell) -> Result<ControlFlow<()>> + 'a;

pub(super) trait Workbook {
    fn sheets(&self) -> &[SheetEntry];

    /// The memory that the open workbook holds.
    fn resident_bytes(&self) -> u64;

    /// Calls `visit` with the cells of the sheet at `sheet_index` in row-major order, until it breaks.
    fn for_each_cell(&mut self, sheet_index: usize, visit: &mut CellVisitor) -> Result<ControlFlow<()>>;
}

/// A workbook whose cells are all in memory.
#[derive(Default)]
pub(super) struct LoadedWorkbook {
    pub sheets: Vec<SheetEntry>,
    /// The non-empty cells of each of `sheets`.
    pub cells: Vec<Vec<Cell>>,
    pub resident_bytes: u64,
}

impl Workbook for LoadedWorkbook {
    fn sheets(&self) -> &[SheetEntry] {
        &self.sheets
    }

    fn resident_bytes(&self) -> u64 {
        self.resident_bytes
    }

    fn for_each_cell(&mut self, sheet_index: usize, visit: &mut CellVisitor) -> Result<ControlFlow<()>> {
        for cell in &self.cells[sheet_index] {
            if visit(cell.clone())?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
