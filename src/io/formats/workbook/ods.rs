//! OpenDocument spreadsheets. calamine's decoder has no memory limit for them, and does not report merged cells.

use super::cells::{Cell, LoadedWorkbook, MAX_SHEET_COLUMNS, SheetEntry, Value, make_corrupt_file_error};
use crate::error::Result;
use crate::io::formats::archive::Archive;
use crate::io::limits;
use crate::system::resources::MemoryLimit;
use quick_xml::XmlVersion;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::{BytesStart, Event};
use std::borrow::Cow;
use std::collections::HashSet;
use std::io::{BufReader, Read};

/// Bytes in one XML tag or text node, and in the text of one cell.
const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_XML_DEPTH: usize = 64;
/// The memory of a cell in a vector that grows by doubling.
const CELL_BYTES: u64 = 2 * size_of::<Cell>() as u64;
/// The memory of a string, a sheet or a style in addition to its text.
const STRING_BYTES: u64 = 32;
const SHEET_BYTES: u64 = 256;
const SECONDS_PER_DAY: f64 = 86_400.0;

pub(super) fn load_ods(mut archive: Archive, limit: MemoryLimit) -> Result<LoadedWorkbook> {
    let content = archive.by_name("content.xml").map_err(make_corrupt_file_error)?;
    let mut reader = quick_xml::Reader::from_reader(BufReader::new(content).take(0));
    reader.config_mut().expand_empty_elements = true;
    let mut parser = ContentParser::new(limit);
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        reader.get_mut().set_limit(MAX_TEXT_BYTES as u64 + 1);
        let event = reader.read_event_into(&mut buffer);
        let event_bytes = MAX_TEXT_BYTES + 1 - reader.get_ref().limit() as usize;
        limits::check_count(event_bytes, MAX_TEXT_BYTES, "bytes in an XML node")?;
        limits::check_decompressed_size(reader.buffer_position(), limit)?;
        match event.map_err(make_corrupt_file_error)? {
            Event::Start(tag) => parser.start_element(&tag)?,
            Event::End(tag) => parser.end_element(tag.name().as_ref())?,
            Event::Text(text) => parser.append_text(&text.xml10_content(), 1)?,
            Event::CData(text) => parser.append_text(&text.xml10_content(), 1)?,
            Event::GeneralRef(entity) => match entity.resolve_char_ref().map_err(make_corrupt_file_error)? {
                Some(character) => parser.append_text(&character.to_string(), 1)?,
                None => parser.append_text(resolve_predefined_entity(&entity).unwrap_or_default(), 1)?,
            },
            Event::Eof if parser.depth == 0 => return Ok(parser.workbook),
            Event::Eof => return Err(make_corrupt_file_error("content.xml ends early")),
            _ => {}
        }
    }
}

fn get_attribute<'a>(tag: &'a BytesStart, name: &str) -> Result<Option<Cow<'a, str>>> {
    let attribute = tag.try_get_attribute(name).map_err(make_corrupt_file_error)?;
    attribute.map(|found| found.normalized_value(XmlVersion::Implicit1_0).map_err(make_corrupt_file_error)).transpose()
}

/// The positive count in the attribute `name`, which defaults to 1.
fn get_count(tag: &BytesStart, name: &str) -> Result<u32> {
    get_attribute(tag, name)?.map_or(Ok(1), |text| Ok(text.parse::<u32>().map_err(make_corrupt_file_error)?.max(1)))
}

/// A cell whose end tag has not been read.
struct OpenCell {
    /// The value in the attributes. Without one, the value is `text`.
    value: Option<Value>,
    text: String,
    is_error: bool,
    repeat_count: u32,
    row_span: u32,
    column_span: u32,
    /// The depth of the cell's element.
    depth: usize,
    /// The depth of the comment or drawing that is being skipped.
    skipped_depth: Option<usize>,
}

impl OpenCell {
    fn from_tag(tag: &BytesStart, depth: usize) -> Result<Self> {
        let mut cell = Self {
            value: None,
            text: String::new(),
            is_error: false,
            repeat_count: 1,
            row_span: 1,
            column_span: 1,
            depth,
            skipped_depth: None,
        };
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute.map_err(make_corrupt_file_error)?;
            let text = attribute.normalized_value(XmlVersion::Implicit1_0).map_err(make_corrupt_file_error)?;
            let parse_count = || text.parse::<u32>().map(|count| count.max(1)).map_err(make_corrupt_file_error);
            match attribute.key.as_ref() {
                "table:number-columns-repeated" => cell.repeat_count = parse_count()?,
                "table:number-rows-spanned" => cell.row_span = parse_count()?,
                "table:number-columns-spanned" => cell.column_span = parse_count()?,
                "calcext:value-type" => cell.is_error = text == "error",
                "office:value" => cell.value = Some(Value::Number(text.parse().map_err(make_corrupt_file_error)?)),
                "office:boolean-value" => cell.value = Some(Value::from_flag(text.eq_ignore_ascii_case("true"))),
                "office:date-value" | "office:string-value" if !text.is_empty() => {
                    cell.value = Some(Value::from_text(&text));
                }
                // As in xlsx, a time is a fraction of a day.
                "office:time-value" => {
                    let duration = text.parse::<jiff::SignedDuration>().ok();
                    cell.value = duration.map(|duration| Value::Number(duration.as_secs_f64() / SECONDS_PER_DAY));
                }
                _ => {}
            }
        }
        Ok(cell)
    }
}

/// Collects the non-empty cells of content.xml. Repeats of empty cells and rows only advance the position.
struct ContentParser {
    workbook: LoadedWorkbook,
    limit: MemoryLimit,
    depth: usize,
    /// The name of the last style.
    style_name: String,
    hidden_styles: HashSet<String>,
    row: u32,
    column: u32,
    row_repeat_count: u32,
    row_cells: Vec<Cell>,
    cell: Option<OpenCell>,
}

impl ContentParser {
    fn new(limit: MemoryLimit) -> Self {
        Self {
            workbook: LoadedWorkbook::default(),
            limit,
            depth: 0,
            style_name: String::new(),
            hidden_styles: HashSet::new(),
            row: 0,
            column: 0,
            row_repeat_count: 1,
            row_cells: Vec::new(),
            cell: None,
        }
    }

    fn reserve_bytes(&mut self, bytes: u64) -> Result<()> {
        self.workbook.resident_bytes += bytes;
        limits::check_memory(self.workbook.resident_bytes, self.limit)
    }

    fn start_element(&mut self, tag: &BytesStart) -> Result<()> {
        self.depth += 1;
        limits::check_count(self.depth, MAX_XML_DEPTH, "nested XML elements")?;
        match (tag.name().as_ref(), &mut self.cell) {
            ("text:p", Some(cell)) if !cell.text.is_empty() => self.append_text("\n", 1)?,
            ("text:line-break", Some(_)) => self.append_text("\n", 1)?,
            ("text:tab", Some(_)) => self.append_text("\t", 1)?,
            ("text:s", Some(_)) => self.append_text(" ", get_count(tag, "text:c")? as usize)?,
            (name, Some(cell)) if !name.starts_with("text:") => _ = cell.skipped_depth.get_or_insert(self.depth),
            (_, Some(_)) => {}
            ("table:table-cell" | "table:covered-table-cell", _) => {
                self.cell = Some(OpenCell::from_tag(tag, self.depth)?);
            }
            ("table:table-row", _) => self.row_repeat_count = get_count(tag, "table:number-rows-repeated")?,
            ("table:table", _) => {
                let name = get_attribute(tag, "table:name")?.unwrap_or_default().into_owned();
                let style = get_attribute(tag, "table:style-name")?;
                let is_visible = style.is_none_or(|style| !self.hidden_styles.contains(&*style));
                self.reserve_bytes(SHEET_BYTES + name.len() as u64)?;
                self.workbook.sheets.push(SheetEntry { name, is_visible });
                self.workbook.cells.push(Vec::new());
                self.row = 0;
            }
            ("style:style", _) => self.style_name = get_attribute(tag, "style:name")?.unwrap_or_default().into_owned(),
            ("style:table-properties", _) if get_attribute(tag, "table:display")?.as_deref() == Some("false") => {
                self.reserve_bytes(SHEET_BYTES + self.style_name.len() as u64)?;
                self.hidden_styles.insert(self.style_name.clone());
            }
            _ => {}
        }
        Ok(())
    }

    /// Appends `text` `repeat_count` times to the open cell, if it is inside one of that cell's paragraphs.
    fn append_text(&mut self, text: &str, repeat_count: usize) -> Result<()> {
        if let Some(cell) = &mut self.cell
            && self.depth > cell.depth
            && cell.skipped_depth.is_none()
            && (cell.value.is_none() || cell.is_error)
        {
            let length = text.len().saturating_mul(repeat_count).saturating_add(cell.text.len());
            limits::check_count(length, MAX_TEXT_BYTES, "bytes in a cell")?;
            cell.text.extend(std::iter::repeat_n(text, repeat_count));
        }
        Ok(())
    }

    fn end_element(&mut self, name: &str) -> Result<()> {
        let depth = self.depth;
        self.depth = depth.saturating_sub(1);
        if let Some(cell) = self.cell.take_if(|cell| cell.depth == depth) {
            return self.finish_cell(cell);
        }
        match &mut self.cell {
            Some(cell) => _ = cell.skipped_depth.take_if(|skipped_depth| *skipped_depth == depth),
            None if name == "table:table-row" => self.finish_row()?,
            None => {}
        }
        Ok(())
    }

    fn finish_cell(&mut self, cell: OpenCell) -> Result<()> {
        let columns = self.column..self.column.saturating_add(cell.repeat_count);
        self.column = columns.end;
        let value = match cell.value {
            _ if cell.is_error => Value::from_error(&cell.text),
            Some(value) => value,
            None => Value::from_text(&cell.text),
        };
        if value != Value::Empty {
            limits::check_count(columns.end as usize, MAX_SHEET_COLUMNS, "columns")?;
            self.reserve_bytes(value.as_text().map_or(0, |text| STRING_BYTES + text.len() as u64))?;
            // The rows are relative until the row ends.
            self.row_cells.extend(columns.map(|column| Cell {
                start: (0, column),
                end: (cell.row_span - 1, column.saturating_add(cell.column_span - 1)),
                value: value.clone(),
            }));
        }
        Ok(())
    }

    fn finish_row(&mut self) -> Result<()> {
        let rows = self.row..self.row.saturating_add(self.row_repeat_count);
        self.row = rows.end;
        self.column = 0;
        if self.row_cells.is_empty() {
            return Ok(());
        }
        limits::check_count(rows.end as usize, limits::MAX_ROWS, "rows")?;
        self.reserve_bytes(rows.len() as u64 * self.row_cells.len() as u64 * CELL_BYTES)?;
        let cells =
            self.workbook.cells.last_mut().ok_or_else(|| make_corrupt_file_error("a row is outside a sheet"))?;
        for row in rows {
            cells.extend(self.row_cells.iter().map(|cell| Cell {
                start: (row, cell.start.1),
                end: (row.saturating_add(cell.end.0), cell.end.1),
                value: cell.value.clone(),
            }));
        }
        self.row_cells.clear();
        Ok(())
    }
}
