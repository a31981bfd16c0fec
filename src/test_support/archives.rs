//! Builds zip archives and workbooks. The integration tests include this file too.

use std::io::{Cursor, Write};
use zip::write::SimpleFileOptions;

pub(crate) fn build_zip(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in members {
        writer.start_file(*name, SimpleFileOptions::default()).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

pub(crate) fn compress_bzip2(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn compress_xz(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn compress_zstd(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.include_checksum(true).unwrap();
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// An ods file whose `office:spreadsheet` element holds `sheets`. The table style `hidden` hides a sheet.
#[cfg(feature = "xlsx")]
pub(crate) fn build_ods(sheets: &str) -> Vec<u8> {
    let content = format!(
        "<office:document-content><style:style style:name='hidden'><style:table-properties table:display='false'/>\
         </style:style><office:spreadsheet>{sheets}</office:spreadsheet></office:document-content>"
    );
    build_zip(&[
        ("mimetype", b"application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", b"<manifest:manifest/>"),
        ("content.xml", content.as_bytes()),
    ])
}

/// An ods row with the comma-separated `cells`, and then `extra_xml`.
#[cfg(feature = "xlsx")]
pub(crate) fn format_ods_row(cells: &str, extra_xml: &str) -> String {
    let format_cell = |text| format!("<table:table-cell><text:p>{text}</text:p></table:table-cell>");
    format!("<table:table-row>{}{extra_xml}</table:table-row>", cells.split(',').map(format_cell).collect::<String>())
}

/// An xlsx file with one sheet: the lines of `csv`, then `extra_rows` in XML, and the `merged_ranges`.
#[cfg(feature = "xlsx")]
pub(crate) fn build_xlsx(csv: &str, extra_rows: &str, merged_ranges: &[&str]) -> Vec<u8> {
    let format_cell = |text| format!("<c t='inlineStr'><is><t>{text}</t></is></c>");
    let format_row = |line: &str| {
        format!("<row>{}</row>", line.split(',').map(|text| format_cell(text.to_owned())).collect::<String>())
    };
    let rows: String = csv.lines().map(format_row).collect();
    let ranges: String = merged_ranges.iter().map(|range| format!("<mergeCell ref='{range}'/>")).collect();
    let sheet =
        format!("<worksheet><sheetData>{rows}{extra_rows}</sheetData><mergeCells>{ranges}</mergeCells></worksheet>");
    let format_relationship = |kind: &str, target: &str| {
        format!(
            "<Relationships><Relationship Id='r1' Target='{target}' \
             Type='http://schemas.openxmlformats.org/officeDocument/2006/relationships/{kind}'/></Relationships>"
        )
    };
    build_zip(&[
        ("_rels/.rels", format_relationship("officeDocument", "xl/workbook.xml").as_bytes()),
        ("xl/workbook.xml", b"<workbook><sheets><sheet name='Sheet' r:id='r1'/></sheets></workbook>"),
        ("xl/_rels/workbook.xml.rels", format_relationship("worksheet", "worksheets/sheet1.xml").as_bytes()),
        ("xl/worksheets/sheet1.xml", sheet.as_bytes()),
    ])
}
