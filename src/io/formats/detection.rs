//! Detects the format of each file, and calls its reader.

use super::archive::{Archive, ArchiveContent, classify_archive, make_corrupt_archive_error, open_archive};
use super::frame::reader::read_frame;
use super::libsvm::{self, IndexRange};
#[cfg(feature = "parquet")]
use super::parquet::reader::read_parquet;
use super::signatures::{BinaryFormat, detect_binary_format, reject_unsupported_format};
#[cfg(feature = "xlsx")]
use super::workbook::reader::{read_ods, read_xls, read_xlsx};
use super::{arff, arff_header, delimited, json, libsvm_columns, transpose};
use crate::error::{Error, Result};
use crate::io::byte_stream::{ByteStream, Containers, make_read_error};
use crate::io::expected_columns::ExpectedColumns;
use crate::io::file_names::strip_container_extensions;
use crate::io::options::Format;
use crate::io::part_files::list_part_files;
use crate::io::table_builder::TableBuilder;
use crate::io::text_decoder::{BlockReader, open_file};
use bytesize::ByteSize;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// The number of leading bytes that are checked for binary content.
const TEXT_CHECK_BYTES: usize = 4096;
const COPY_BUFFER_BYTES: usize = 64 << 10;

/// Appends files of any format to a table: a training file, then optionally a test file.
pub(crate) struct FormatDispatcher<'t, 'a> {
    table: &'t mut TableBuilder<'a>,
    /// The feature indices of the training file, if that is in LIBSVM format.
    libsvm_indices: Option<IndexRange>,
}

impl<'t, 'a> FormatDispatcher<'t, 'a> {
    pub(crate) fn new(table: &'t mut TableBuilder<'a>) -> Self {
        Self { table, libsvm_indices: None }
    }

    /// Appends the rows of the file, or of the directory of Parquet parts, at `path`.
    pub(crate) fn append_file(&mut self, path: &Path) -> Result<()> {
        self.append_rows(path, |this| if path.is_dir() { this.read_directory(path) } else { this.read_file(path) })
    }

    /// Appends the rows of `bytes`, which hold a text format. Errors use `name` as the file name.
    pub(crate) fn append_bytes(&mut self, bytes: &[u8], name: &Path) -> Result<()> {
        self.append_rows(name, |this| this.read_text(BlockReader::new(bytes, None, this.table.options.encoding)?, name))
    }

    /// Completes the table after the last file.
    pub(crate) fn finish_table(self) -> Result<()> {
        self.libsvm_indices.map_or(Ok(()), |indices| libsvm_columns::assign_columns(self.table, &indices))
    }

    /// Whether the first file is in LIBSVM format.
    pub(crate) fn has_read_libsvm(&self) -> bool {
        self.libsvm_indices.is_some()
    }

    fn append_rows(&mut self, path: &Path, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.table.begin_file(path);
        let previous_row_count = self.table.rows.lines.len();
        read(self).map_err(|error| error.in_file(path))?;
        if self.table.rows.lines.len() == previous_row_count {
            return Err(Error::new("the file has no rows of data").in_file(path).with_help("export it again"));
        }
        Ok(())
    }

    fn read_directory(&mut self, path: &Path) -> Result<()> {
        let parts = list_part_files(path)?;
        let help = "give the path of one data file, or of a directory that holds only the parts of one Parquet table";
        if parts.is_empty() {
            return Err(Error::new("this directory has no Parquet files").with_help(help));
        }
        for part in &parts {
            let head = self.open_stream(part).map_err(|error| error.in_file(part))?.head;
            if detect_binary_format(&head) != Some(BinaryFormat::Parquet) {
                return Err(Error::new("this is not a Parquet file, but its directory is read as one table")
                    .in_file(part)
                    .with_help(help));
            }
        }
        self.read_parquet_parts(path, &parts)?;
        if parts.len() > 1 {
            self.table.warnings.push(format!("read {} Parquet files as one table", parts.len()));
        }
        Ok(())
    }

    fn open_stream(&self, path: &Path) -> Result<ByteStream<'static>> {
        let file = open_file(path)?;
        let size = file.metadata().map_err(|cause| Error::from_io("read", path, cause))?.len();
        ByteStream::new(file, Some(size), Containers::default(), self.table.memory_limit())
    }

    fn read_file(&mut self, path: &Path) -> Result<()> {
        self.read_stream(self.open_stream(path)?, path)
    }

    /// Reads `stream`, which comes from the file or the archive member at `path`.
    fn read_stream(&mut self, stream: ByteStream, path: &Path) -> Result<()> {
        reject_unsupported_format(&stream.head)?;
        let containers = stream.containers;
        let format = match (self.table.options.format, detect_binary_format(&stream.head)) {
            // `format` describes the table inside an archive.
            (None, Some(format)) | (_, Some(format @ (BinaryFormat::Zip | BinaryFormat::Xls))) => format,
            (Some(Format::Xlsx), _) => BinaryFormat::Zip,
            (Some(Format::Parquet), _) => BinaryFormat::Parquet,
            _ => {
                self.table.decompressor_bytes = containers.decoder_bytes;
                let result = self.read_text(BlockReader::from_stream(stream, self.table.options.encoding), path);
                self.table.decompressor_bytes = 0;
                return result;
            }
        };
        if containers.depth == 0 && path.is_file() {
            return self.read_binary(format, path, containers);
        }
        let extracted = extract_to_temporary_file(stream, self.table.memory_limit().0)?;
        self.read_binary(format, extracted.path(), containers)
    }

    /// Reads the regular file at `path`, which was inside `containers`.
    fn read_binary(&mut self, format: BinaryFormat, path: &Path, containers: Containers) -> Result<()> {
        match format {
            BinaryFormat::Zip => self.read_archive(open_archive(open_file(path)?)?, containers),
            BinaryFormat::Xls => {
                self.reject_libsvm_training_file().and_then(|()| read_xls(open_file(path)?, self.table))
            }
            BinaryFormat::Parquet => self.read_parquet_parts(path, &[path.to_owned()]),
            BinaryFormat::Frame => self.reject_text_layout("a data frame").and_then(|()| read_frame(path, self.table)),
        }
    }

    fn read_parquet_parts(&mut self, root: &Path, parts: &[PathBuf]) -> Result<()> {
        self.reject_text_layout("a Parquet file")?;
        read_parquet(root, parts, self.table)
    }

    /// Fails if the options or the training file suit only a text file. `source` names the actual one in the error.
    fn reject_text_layout(&self, source: &str) -> Result<()> {
        self.reject_libsvm_training_file()?;
        if !self.table.options.skip_rows.is_empty() {
            let message = format!("`skip_rows` names lines, which {source} does not have");
            return Err(Error::new(message).with_help("remove the key"));
        }
        if self.table.options.transpose { Err(make_transpose_error()) } else { Ok(()) }
    }

    fn read_archive(&mut self, mut archive: Archive, containers: Containers) -> Result<()> {
        match classify_archive(&archive)? {
            ArchiveContent::Xlsx => self.reject_libsvm_training_file().and_then(|()| read_xlsx(archive, self.table)),
            ArchiveContent::Ods => self.reject_libsvm_training_file().and_then(|()| read_ods(archive, self.table)),
            ArchiveContent::Table { index, name, has_other_files } => {
                if has_other_files {
                    self.table.warnings.push(format!("read `{}`, the only table in the archive", name.display()));
                }
                let member = archive.by_index(index).map_err(make_corrupt_archive_error)?;
                let size = Some(member.size());
                let stream = ByteStream::new(member, size, containers.add_inner(0)?, self.table.memory_limit())?;
                self.read_stream(stream, &name)
            }
        }
    }

    fn reject_libsvm_training_file(&self) -> Result<()> {
        if self.libsvm_indices.is_some() { Err(make_mixed_formats_error()) } else { Ok(()) }
    }

    fn read_text(&mut self, mut reader: BlockReader, path: &Path) -> Result<()> {
        let table = &mut *self.table;
        reader.set_streaming_limit(table.memory_limit());
        reader.set_blanked_lines(&table.options.skip_rows);
        reader.skip_lines(table.options.skip.unwrap_or(0))?;
        let first = reader.next_block()?.ok_or_else(|| Error::new("the file is empty").with_help("export it again"))?;
        reject_binary_content(first.text.as_bytes())?;
        let name = strip_container_extensions(path).to_string_lossy().to_lowercase();
        let has_extension = |extension: &str| name.ends_with(extension);
        let format = match table.options.format {
            Some(format) => format,
            None if arff_header::is_arff(&first) || has_extension(".arff") => Format::Arff,
            None if json::is_json(&first) || has_extension(".jsonl") || has_extension(".ndjson") => Format::Json,
            // New rows need no label, so they may be a single pair, or a label alone.
            None if table.expected.is_some_and(ExpectedColumns::is_libsvm) && !first.text.contains([',', ';']) => {
                Format::Libsvm
            }
            None if libsvm::is_libsvm(&first) || has_extension(".svm") || has_extension(".libsvm") => Format::Libsvm,
            None => Format::Csv,
        };
        if table.is_in_test_file() && self.libsvm_indices.is_some() != (format == Format::Libsvm) {
            return Err(make_mixed_formats_error());
        }
        reader.push_back(first);
        match format {
            Format::Arff | Format::Json | Format::Libsvm if table.options.transpose => {
                return Err(make_transpose_error());
            }
            Format::Arff => arff::read_arff(&mut reader, table)?,
            Format::Json => json::read_json(&mut reader, table)?,
            Format::Libsvm => {
                let indices = libsvm::read_libsvm(&mut reader, table)?;
                self.libsvm_indices.get_or_insert(indices);
            }
            _ if table.options.transpose => transpose::read_transposed_text(&mut reader, table)?,
            _ => delimited::read_delimited(&mut reader, table, table.options)?,
        }
        table.warnings.extend(reader.format_encoding_warning());
        Ok(())
    }
}

/// Copies `stream` for a reader that needs random access. The temporary directory may be in memory, hence `max_bytes`.
fn extract_to_temporary_file(stream: ByteStream, max_bytes: u64) -> Result<NamedTempFile> {
    let make_write_error = |cause| Error::from_io("write to", &std::env::temp_dir(), cause);
    let mut file = NamedTempFile::new().map_err(make_write_error)?;
    let mut reader = stream.reader.take(max_bytes);
    let mut buffer = vec![0; COPY_BUFFER_BYTES];
    while let length @ 1.. = reader.read(&mut buffer).map_err(make_read_error)? {
        file.write_all(&buffer[..length]).map_err(make_write_error)?;
    }
    if reader.limit() == 0 {
        return Err(Error::new(format!(
            "the extracted file is past `limits.memory`, which is {}",
            ByteSize(max_bytes)
        ))
        .with_help("raise `limits.memory`, or extract the file"));
    }
    Ok(file)
}

/// Fails if more than 5% of the first bytes of `text` are control characters below the tab.
fn reject_binary_content(text: &[u8]) -> Result<()> {
    let head = &text[..text.len().min(TEXT_CHECK_BYTES)];
    if 20 * head.iter().filter(|&&byte| byte < b'\t').count() > head.len() {
        return Err(Error::new("this is not text, nor a format that foldwise reads").with_help(
            "give CSV, ARFF, LIBSVM, xlsx or Parquet; for UTF-16 without a byte-order mark, set `encoding: utf-16le`",
        ));
    }
    Ok(())
}

fn make_transpose_error() -> Error {
    Error::new("`transpose` applies only to delimited text and workbooks").with_help("remove the key")
}

fn make_mixed_formats_error() -> Error {
    Error::new("only one of the training and test files is LIBSVM").with_help("give both in the same format")
}

#[cfg(not(feature = "parquet"))]
fn read_parquet(_: &Path, _: &[PathBuf], _: &mut TableBuilder) -> Result<()> {
    Err(Error::new("reading Parquet requires the Cargo feature `parquet`, which this build lacks")
        .with_help("rebuild foldwise with `--features parquet`, or export the data as CSV"))
}

#[cfg(not(feature = "xlsx"))]
use self::{reject_workbook as read_ods, reject_workbook as read_xls, reject_workbook as read_xlsx};

#[cfg(not(feature = "xlsx"))]
fn reject_workbook<Input>(_: Input, _: &mut TableBuilder) -> Result<()> {
    Err(Error::new("reading a workbook requires the Cargo feature `xlsx`, which this build lacks")
        .with_help("rebuild foldwise with `--features xlsx`, or export the data as CSV"))
}
