//! Excel's xlsx format, whose sheets are streamed.

use super::cells::{CellVisitor, MergedRanges, SheetEntry, Workbook, list_worksheets, make_corrupt_file_error};
use super::xlsx_scan::{XlsxScan, scan_xlsx};
use crate::error::Result;
use crate::io::formats::archive::Archive;
use crate::system::resources::MemoryLimit;
use calamine::{Reader, Xlsx};
use std::fs::File;
use std::io::BufReader;
use std::ops::ControlFlow;

pub(super) struct XlsxWorkbook {
    decoder: Xlsx<BufReader<File>>,
    sheets: Vec<SheetEntry>,
    scan: XlsxScan,
}

impl XlsxWorkbook {
    pub(super) fn open(mut archive: Archive, limit: MemoryLimit) -> Result<Self> {
        let scan = scan_xlsx(&mut archive, limit)?;
        let decoder = Xlsx::new(archive.into_inner()).map_err(make_corrupt_file_error)?;
        Ok(Self { sheets: list_worksheets(decoder.sheets_metadata()), decoder, scan })
    }
}

impl Workbook for XlsxWorkbook {
    fn sheets(&self) -> &[SheetEntry] {
        &self.sheets
    }

    fn resident_bytes(&self) -> u64 {
        self.scan.resident_bytes
    }

    fn for_each_cell(&mut self, sheet_index: usize, visit: &mut CellVisitor) -> Result<ControlFlow<()>> {
        let name = &self.sheets[sheet_index].name;
        let no_ranges = MergedRanges::default();
        let ranges = self.scan.merged_ranges.get(name).unwrap_or(&no_ranges);
        let mut cells = self.decoder.worksheet_cells_reader(name).map_err(make_corrupt_file_error)?;
        while let Some(cell) = cells.next_cell().map_err(make_corrupt_file_error)? {
            if visit(ranges.create_cell(cell.get_position(), cell.get_value()))?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
