//! One pass over an xlsx archive before it is decoded, which estimates the decoder's memory and finds merged ranges.
//!
//! The ranges follow the cells of a sheet, so the decoder would parse the whole sheet once more to list them.

use super::cells::{MergedRanges, Position, make_corrupt_file_error};
use crate::error::Result;
use crate::io::formats::archive::Archive;
use crate::io::limits;
use crate::system::resources::MemoryLimit;
use calamine::Dimensions;
use memchr::memmem;
use quick_xml::XmlVersion;
use quick_xml::events::Event;
use std::collections::HashMap;
use std::io::{BufRead, BufReader};

/// The name suffixes of the archive members that the decoder keeps in memory. It streams worksheets.
const RESIDENT_MEMBERS: [&str; 4] = ["sharedstrings.xml", "styles.xml", "workbook.xml", ".rels"];
/// The overhead of a shared string, per occurrence of `si>` in its two tags.
const BYTES_PER_STRING_TAG: u64 = 20;
/// A worksheet's row is in memory as XML, as decoded text and as cells.
const ROW_COPIES: u64 = 3;
/// The XML of merged ranges is in memory in a growing buffer, and as a hash table.
const MERGED_RANGE_COPIES: u64 = 4;
const BUFFER_BYTES: usize = 64 << 10;

pub(super) struct XlsxScan {
    pub resident_bytes: u64,
    /// By sheet name.
    pub merged_ranges: HashMap<String, MergedRanges>,
}

/// Decompresses the archive, since the sizes that it states can be false. Fails as soon as `limit` is exceeded.
pub(super) fn scan_xlsx(archive: &mut Archive, limit: MemoryLimit) -> Result<XlsxScan> {
    let mut decompressed_bytes = 0;
    let mut resident_bytes = 0;
    let mut max_row_bytes = 0;
    let mut ranges_by_file = HashMap::new();
    for index in 0..archive.len() {
        let member = archive.by_index(index).map_err(make_corrupt_file_error)?;
        let name = String::from_utf8_lossy(member.name_raw()).to_lowercase();
        let is_resident = RESIDENT_MEMBERS.iter().any(|suffix| name.ends_with(suffix));
        let is_worksheet = name.contains("worksheets");
        let mut reader = BufReader::with_capacity(BUFFER_BYTES, member);
        let mut row_bytes = 0;
        // The worksheet from its first merged range on.
        let mut tail = Vec::new();
        while let buffer @ [_, ..] = reader.fill_buf().map_err(make_corrupt_file_error)? {
            let length = buffer.len();
            if is_resident {
                resident_bytes +=
                    length as u64 + memmem::find_iter(buffer, b"si>").count() as u64 * BYTES_PER_STRING_TAG;
            } else if is_worksheet {
                // Empty rows are `<row .../>`, and the decoder does not read the links after the last row.
                let has_boundary = [&b"row"[..], b" ref="].iter().any(|tag| memmem::find(buffer, tag).is_some());
                row_bytes = length as u64 + if has_boundary { 0 } else { row_bytes };
                max_row_bytes = max_row_bytes.max(row_bytes);
                // If the end of a buffer splits the enclosing `mergeCells`, the first `mergeCell` is found instead.
                if let Some(start) = if tail.is_empty() { memmem::find(buffer, b"mergeCell") } else { Some(0) } {
                    tail.extend(&buffer[start..]);
                    resident_bytes += (length - start) as u64 * MERGED_RANGE_COPIES;
                }
            }
            reader.consume(length);
            decompressed_bytes += length as u64;
            limits::check_decompressed_size(decompressed_bytes, limit)?;
            limits::check_memory(resident_bytes + ROW_COPIES * max_row_bytes, limit)?;
        }
        if !tail.is_empty() {
            ranges_by_file.insert(get_file_name(&name).to_owned(), parse_merged_ranges(&tail));
        }
    }
    let mut merged_ranges = HashMap::new();
    if !ranges_by_file.is_empty() {
        let targets = read_attribute_pairs(archive, "workbook.xml.rels", "Relationship", ["Id", "Target"])?;
        for (id, sheet_name) in read_attribute_pairs(archive, "workbook.xml", "sheet", ["id", "name"])? {
            let ranges = targets.get(&id).and_then(|path| ranges_by_file.remove(get_file_name(&path.to_lowercase())));
            merged_ranges.extend(ranges.map(|ranges| (sheet_name, ranges)));
        }
    }
    Ok(XlsxScan { resident_bytes: resident_bytes + ROW_COPIES * max_row_bytes, merged_ranges })
}

fn get_file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Parses each `mergeCell ref="A1:B2"` in `xml`.
fn parse_merged_ranges(xml: &[u8]) -> MergedRanges {
    let parse_range = |element: &str| {
        let (start, end) = element.split_once("mergeCell ")?.1.split(['"', '\'']).nth(1)?.split_once(':')?;
        Some(Dimensions::new(parse_position(start)?, parse_position(end)?))
    };
    MergedRanges::from_dimensions(String::from_utf8_lossy(xml).split('<').filter_map(parse_range))
}

/// Parses a reference such as `AB12`.
fn parse_position(reference: &str) -> Option<Position> {
    let (letters, digits) = reference.split_at(reference.find(|c: char| c.is_ascii_digit())?);
    let add_letter = |column: u32, c: char| column.checked_mul(26)?.checked_add(c.to_digit(36)? - 9);
    Some((digits.parse::<u32>().ok()?.checked_sub(1)?, letters.chars().try_fold(0, add_letter)?.checked_sub(1)?))
}

/// Maps the first of `attributes` to the second, for each `element` in the member called `file_name`.
fn read_attribute_pairs(
    archive: &mut Archive,
    file_name: &str,
    element: &str,
    attributes: [&str; 2],
) -> Result<HashMap<String, String>> {
    let has_name = |path: &[u8]| get_file_name(&String::from_utf8_lossy(path)).eq_ignore_ascii_case(file_name);
    let index = archive.file_names_raw().position(has_name);
    let index = index.ok_or_else(|| make_corrupt_file_error(format!("it lacks {file_name}")))?;
    let member = archive.by_index(index).map_err(make_corrupt_file_error)?;
    let mut reader = quick_xml::Reader::from_reader(BufReader::new(member));
    let mut buffer = Vec::new();
    let mut pairs = HashMap::new();
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer).map_err(make_corrupt_file_error)? {
            Event::Start(tag) | Event::Empty(tag) if tag.local_name().as_ref() == element => {
                let [key, value] = attributes.map(|name| {
                    let attribute = tag.attributes().flatten().find(|other| other.key.local_name().as_ref() == name)?;
                    Some(attribute.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())
                });
                pairs.extend(key.zip(value));
            }
            Event::Eof => return Ok(pairs),
            _ => {}
        }
    }
}
