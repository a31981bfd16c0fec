//! Streaming text decoding: character encodings and line endings.

use super::byte_stream::{ByteStream, Containers, ReadProgress, make_read_error};
use super::limits;
use crate::error::{Error, Result};
use crate::system::resources::MemoryLimit;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr_iter, memrchr};
use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

/// Small enough to fit a core's cache, and to divide a 1 MB file among several cores.
const BLOCK_BYTES: usize = 256 << 10;
/// A block of long lines grows up to this line count, to amortize the per-block cost of each column.
const TARGET_BLOCK_LINES: usize = 64;
const MAX_BLOCK_BYTES: usize = 8 << 20;

/// Complete lines, with line endings normalized to `\n`.
#[derive(Default)]
pub(crate) struct TextBlock {
    pub text: String,
    /// The 1-based number of the first line.
    pub first_line: usize,
}

impl TextBlock {
    /// Iterates over the lines with their line numbers.
    pub(crate) fn iter_lines(&self) -> impl Iterator<Item = (usize, &str)> {
        (self.first_line..).zip(self.text.split_terminator('\n'))
    }

    /// Adds the number and the text of `line`, which must be in this block, to `error`.
    pub(crate) fn attach_line(&self, error: Error, line: usize) -> Error {
        error.at_line(line).with_snippet(self.iter_lines().nth(line - self.first_line).map_or("", |(_, text)| text))
    }

    /// Removes the first `offset` bytes.
    pub(crate) fn skip_bytes(mut self, offset: usize) -> Self {
        self.first_line += count_lines(&self.text.as_bytes()[..offset]);
        self.text.drain(..offset);
        self
    }
}

/// Converts `text` to Unicode Normalization Form C, so that canonically equivalent strings are equal.
pub(crate) fn normalize_nfc(text: &str) -> String {
    borrow_or_normalize_nfc(text).into_owned()
}

/// [`normalize_nfc`] without a copy of a text that is normalized already.
pub(crate) fn borrow_or_normalize_nfc(text: &str) -> Cow<'_, str> {
    let is_normalized = text.is_ascii() || is_nfc_quick(text.chars()) == IsNormalized::Yes;
    if is_normalized { text.into() } else { text.nfc().collect() }
}

pub(crate) fn count_lines(bytes: &[u8]) -> usize {
    memchr_iter(b'\n', bytes).count()
}

/// A text file, read a [`TextBlock`] at a time.
pub(crate) struct BlockReader<'a> {
    reader: Box<dyn Read + Send + 'a>,
    progress: ReadProgress,
    decoded_bytes: u64,
    /// The encoding of all bytes from `reader`, or `None` while they are ASCII.
    encoding: Option<&'static Encoding>,
    /// The first line with bytes that are invalid in a UTF-8 file.
    first_invalid_line: Option<usize>,
    /// The numbers of the lines whose text is removed.
    blanked_lines: BTreeSet<usize>,
    partial_line: Vec<u8>,
    next_line: usize,
    is_at_end: bool,
    pushed_back: Option<TextBlock>,
    is_compressed: bool,
    /// The limit of a caller that streams the blocks; `None` if it keeps the whole text.
    memory_limit: Option<MemoryLimit>,
    /// The size up to which a block of long lines grows.
    max_block_bytes: usize,
}

pub(crate) fn open_file(path: &Path) -> Result<File> {
    let file = File::open(path).map_err(|cause| Error::from_io("read", path, cause))?;
    if path.is_dir() { Err(Error::from_io("read", path, "it is a directory")) } else { Ok(file) }
}

impl<'a> BlockReader<'a> {
    pub(crate) fn new(
        source: impl Read + Send + 'a,
        size: Option<u64>,
        encoding: Option<&'static Encoding>,
    ) -> Result<Self> {
        Ok(Self::from_stream(ByteStream::new(source, size, Containers::default(), MemoryLimit::new(None))?, encoding))
    }

    pub(crate) fn from_stream(stream: ByteStream<'a>, encoding: Option<&'static Encoding>) -> Self {
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(encoding).bom_override(true).strip_bom(true).utf8_passthru(true);
        Self {
            reader: Box::new(decoder.build(stream.reader)),
            progress: stream.progress,
            decoded_bytes: 0,
            encoding: None,
            first_invalid_line: None,
            blanked_lines: BTreeSet::new(),
            partial_line: Vec::new(),
            next_line: 1,
            is_at_end: false,
            pushed_back: None,
            is_compressed: stream.containers.depth > 0,
            memory_limit: None,
            max_block_bytes: MAX_BLOCK_BYTES,
        }
    }

    /// Declares that the caller drops each block after parsing it, and checks its own memory against `limit`.
    pub(crate) fn set_streaming_limit(&mut self, limit: MemoryLimit) {
        self.memory_limit = Some(limit);
    }

    /// Stops the next blocks of long lines from growing past `bytes`.
    pub(crate) fn set_max_block_bytes(&mut self, bytes: usize) {
        self.max_block_bytes = bytes.min(MAX_BLOCK_BYTES);
    }

    /// Makes the lines with these 1-based numbers empty, so that all other lines keep their numbers.
    pub(crate) fn set_blanked_lines(&mut self, lines: &[usize]) {
        self.blanked_lines = lines.iter().copied().collect();
    }

    /// A warning if the text so far was not valid UTF-8, and no encoding was specified.
    pub(crate) fn format_encoding_warning(&self) -> Option<String> {
        if let Some(line) = self.first_invalid_line {
            return Some(format!(
                "the file is read as UTF-8, with U+FFFD for its invalid bytes, first on line {line}; \
                 `encoding` overrides this"
            ));
        }
        let name = self.encoding.filter(|&encoding| encoding != UTF_8)?.name();
        Some(format!("text that is not UTF-8 is read as {name}; `encoding` overrides this"))
    }

    /// Makes the next call of [`Self::next_block`] return `block`.
    pub(crate) fn push_back(&mut self, block: TextBlock) {
        self.pushed_back = Some(block);
    }

    /// The size of the source divided by the bytes read so far, if the size is known.
    pub(crate) fn estimate_size_ratio(&self) -> Option<f64> {
        self.progress.estimate_size_ratio()
    }

    /// The length of the text that has been read.
    pub(crate) fn decoded_bytes(&self) -> u64 {
        self.decoded_bytes
    }

    pub(crate) fn is_exhausted(&self) -> bool {
        self.is_at_end && self.pushed_back.is_none()
    }

    /// Skips the first `line_count` lines.
    pub(crate) fn skip_lines(&mut self, line_count: usize) -> Result<()> {
        while let Some(block) = self.next_block()? {
            let ends = memchr_iter(b'\n', block.text.as_bytes()).map(|end| end + 1);
            if let Some(start) = [0].into_iter().chain(ends).nth(line_count + 1 - block.first_line) {
                self.pushed_back = Some(block.skip_bytes(start)).filter(|rest| !rest.text.is_empty());
                break;
            }
        }
        Ok(())
    }

    pub(crate) fn next_block(&mut self) -> Result<Option<TextBlock>> {
        if self.pushed_back.is_some() || self.is_at_end {
            return Ok(self.pushed_back.take());
        }
        let bytes = self.read_complete_lines()?;
        let mut block = TextBlock { text: self.decode_block(bytes), first_line: self.next_line };
        self.next_line += count_lines(block.text.as_bytes());
        limits::check_count(self.next_line, limits::MAX_ROWS, "lines")?;
        if self.blanked_lines.range(block.first_line..=self.next_line).next().is_some() {
            let blank_line = |(line, text)| [if self.blanked_lines.contains(&line) { "" } else { text }, "\n"];
            block.text = block.iter_lines().flat_map(blank_line).collect();
        }
        Ok((!block.text.is_empty()).then_some(block))
    }

    fn read_complete_lines(&mut self) -> Result<Vec<u8>> {
        let mut bytes = std::mem::take(&mut self.partial_line);
        let mut line_count = 0;
        while !self.is_at_end
            && (line_count == 0 || (line_count < TARGET_BLOCK_LINES && bytes.len() < self.max_block_bytes))
        {
            limits::check_count(bytes.len(), limits::MAX_LINE_BYTES, "bytes in a line")
                .map_err(|e| e.at_line(self.next_line))?;
            // A `\r` at the end of the previous read is resolved now that the next byte is known.
            let start = bytes.len() - usize::from(bytes.ends_with(b"\r"));
            bytes.reserve(BLOCK_BYTES);
            let read = (&mut self.reader).take(BLOCK_BYTES as u64).read_to_end(&mut bytes).map_err(make_read_error)?;
            self.is_at_end = read < BLOCK_BYTES;
            self.decoded_bytes += read as u64;
            self.check_memory(bytes.len())?;
            normalize_line_endings(&mut bytes, start, self.is_at_end);
            line_count += memchr_iter(b'\n', &bytes[start..]).take(TARGET_BLOCK_LINES).count();
        }
        if !self.is_at_end {
            self.partial_line = bytes.split_off(memrchr(b'\n', &bytes).map_or(0, |end| end + 1));
        }
        Ok(bytes)
    }

    fn check_memory(&self, block_bytes: usize) -> Result<()> {
        let Some(limit) = self.memory_limit else {
            // The factor 2 covers the text and the values parsed from it.
            let required_bytes = if self.is_compressed { 2 * self.decoded_bytes } else { 0 };
            return MemoryLimit::new(None).check_capacity("decompressing the file", required_bytes);
        };
        // A line can be in memory twice, while it is decoded or its successor is read.
        limits::check_memory(2 * block_bytes as u64, limit)
    }

    /// Decodes the next block. The first block that is not ASCII determines the encoding of the whole file.
    fn decode_block(&mut self, bytes: Vec<u8>) -> String {
        if self.encoding.is_none() && !bytes.is_ascii() {
            self.encoding = Some(detect_encoding(&bytes));
        }
        match self.encoding {
            Some(legacy) if legacy != UTF_8 => legacy.decode_without_bom_handling(&bytes).0.into_owned(),
            _ => String::from_utf8(bytes).unwrap_or_else(|invalid| {
                let valid_bytes = &invalid.as_bytes()[..invalid.utf8_error().valid_up_to()];
                self.first_invalid_line.get_or_insert(self.next_line + count_lines(valid_bytes));
                String::from_utf8_lossy(invalid.as_bytes()).into_owned()
            }),
        }
    }
}

/// UTF-8 if most non-ASCII sequences of `bytes` are valid in it, else the most likely legacy encoding.
fn detect_encoding(bytes: &[u8]) -> &'static Encoding {
    if str::from_utf8(bytes).is_ok_and(|text| !text.is_ascii()) {
        return UTF_8;
    }
    let invalid_count = bytes.utf8_chunks().filter(|chunk| !chunk.invalid().is_empty()).count();
    let mut valid_chars = bytes.utf8_chunks().flat_map(|chunk| chunk.valid().chars()).filter(|c| !c.is_ascii());
    if valid_chars.nth(invalid_count).is_some() {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    detector.guess(None, Utf8Detection::Deny)
}

/// Replaces `\r\n` and `\r` by `\n` from `start` on. A trailing `\r` is kept unless `is_at_end`.
fn normalize_line_endings(bytes: &mut Vec<u8>, start: usize, is_at_end: bool) {
    let end = bytes.len() - usize::from(!is_at_end && bytes.ends_with(b"\r"));
    let mut read = start;
    let mut written = start;
    while let Some(length) = memchr(b'\r', &bytes[read..end]) {
        bytes.copy_within(read..read + length, written);
        read += length + 1;
        written += length;
        if bytes.get(read) != Some(&b'\n') {
            bytes[written] = b'\n';
            written += 1;
        }
    }
    bytes.drain(written..read);
}

/// Reads a small text file in any supported encoding, strips its byte-order mark and normalizes its line endings.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    decode_text(open_file(path)?, path)
}

/// Like [`read_text`], for any `source`. Errors use `path` as its name.
pub(crate) fn decode_text(source: impl Read + Send, path: &Path) -> Result<String> {
    let read = || {
        let mut reader = BlockReader::new(source, None, None)?;
        let mut text = String::new();
        while let Some(block) = reader.next_block()? {
            text += &block.text;
            limits::check_count(text.len(), limits::MAX_TEXT_FILE_BYTES, "bytes in the file")?;
        }
        Ok(text)
    };
    read().map_err(|error: Error| error.in_file(path))
}
