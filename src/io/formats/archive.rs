//! Zip archives: workbooks, and archives of one table.

use crate::error::{Error, Result};
use crate::io::file_names::{has_table_extension, is_auxiliary_file};
use crate::text::join_at_most;
use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;

const MAX_LISTED_MEMBERS: usize = 20;

pub(crate) type Archive = zip::ZipArchive<BufReader<File>>;

/// What a zip archive holds.
pub(crate) enum ArchiveContent {
    Xlsx,
    Ods,
    /// One table, and possibly other files that are not known to be documentation.
    Table {
        index: usize,
        name: PathBuf,
        has_other_files: bool,
    },
}

pub(crate) fn open_archive(file: File) -> Result<Archive> {
    Archive::new(BufReader::new(file)).map_err(make_corrupt_archive_error)
}

pub(crate) fn make_corrupt_archive_error(cause: zip::result::ZipError) -> Error {
    Error::new(format!("this is not a readable zip archive or workbook: {cause}"))
        .with_source(cause)
        .with_help("if it is truncated or damaged, copy or download it again; otherwise extract the table")
}

/// Recognizes a workbook, or else finds the only table. Files with the extension of a table outrank the others.
pub(crate) fn classify_archive(archive: &Archive) -> Result<ArchiveContent> {
    let has_member = |name: &str| archive.file_names_raw().any(|other| other.eq_ignore_ascii_case(name.as_bytes()));
    if has_member("xl/workbook.bin") {
        return Err(Error::new("this file is a binary Excel workbook (xlsb)").with_help("save it as xlsx or CSV"));
    }
    if has_member("[Content_Types].xml") || has_member("xl/workbook.xml") {
        return Ok(ArchiveContent::Xlsx);
    }
    if has_member("mimetype") && has_member("META-INF/manifest.xml") {
        return Ok(ArchiveContent::Ods);
    }
    let mut members = Vec::new();
    for index in 0..archive.len() {
        let member = archive.by_index_data(index).map_err(make_corrupt_archive_error)?;
        let name = PathBuf::from(member.name().map_err(make_corrupt_archive_error)?.replace('\\', "/"));
        if member.is_file() && !is_auxiliary_file(&name) {
            members.push((index, name));
        }
    }
    let file_count = members.len();
    if members.iter().any(|(_, name)| has_table_extension(name)) {
        members.retain(|(_, name)| has_table_extension(name));
    }
    match &members[..] {
        [] => Err(Error::new("this zip archive holds no table").with_help("check that this is the right file")),
        [(index, name)] => {
            Ok(ArchiveContent::Table { index: *index, name: name.clone(), has_other_files: file_count > 1 })
        }
        _ => {
            let names = members.iter().map(|(_, name)| format!("`{}`", name.display()));
            Err(Error::new(format!(
                "this zip archive holds several tables: {}",
                join_at_most(names, MAX_LISTED_MEMBERS)
            ))
            .with_help("extract it, and give the path of one table"))
        }
    }
}
