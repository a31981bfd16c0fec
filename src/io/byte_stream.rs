//! The decompressed bytes of a file or of an archive member.

use super::limits;
use crate::error::{Error, ErrorKind, Result};
use crate::system::resources::MemoryLimit;
use bytesize::ByteSize;
use std::io::{self, BufReader, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The number of leading bytes that are compared with file signatures.
const HEAD_BYTES: u64 = 512;
/// The range of zstd's `window_log_max`. The upper bound is 30 on 32-bit systems.
const ZSTD_WINDOW_LOGS: (u32, u32) = (10, if usize::BITS > 32 { 31 } else { 30 });

type BoxedReader<'a> = Box<dyn Read + Send + 'a>;

#[derive(Clone, Copy)]
enum Compression {
    Gzip,
    Bzip2,
    Xz,
    Zstd,
}

impl Compression {
    fn detect(head: &[u8]) -> Option<Self> {
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // The level is followed by a block, or by the end of an empty stream.
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..] | [b'B', b'Z', b'h', _, 0x17, ..] => Some(Self::Bzip2),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Some(Self::Xz),
            // pzstd starts with a skippable frame.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }

    /// The memory to reserve for the decoder. That of xz and zstd is a window whose size the file declares.
    fn compute_decoder_bytes(self, limit: MemoryLimit) -> u64 {
        match self {
            Self::Gzip => 0,
            Self::Bzip2 => 4 << 20,
            Self::Xz | Self::Zstd => limits::compute_max_window_bytes(limit),
        }
    }

    /// A decoder of all concatenated streams of `source`.
    fn create_decoder<'a>(self, source: BoxedReader<'a>, max_window_bytes: u64) -> io::Result<BoxedReader<'a>> {
        let source = BufReader::new(source);
        Ok(match self {
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(source)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(source)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(source, true, (max_window_bytes >> 10) as u32)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(source)?;
                decoder
                    .window_log_max(max_window_bytes.max(1).ilog2().clamp(ZSTD_WINDOW_LOGS.0, ZSTD_WINDOW_LOGS.1))?;
                Box::new(decoder)
            }
        })
    }
}

/// The containers around a stream: compression formats and archives.
#[derive(Clone, Copy, Default)]
pub(crate) struct Containers {
    pub depth: usize,
    /// The memory that is reserved for their decoders.
    pub decoder_bytes: u64,
}

impl Containers {
    /// These containers and an inner one, whose decoder holds `decoder_bytes`.
    pub(crate) fn add_inner(self, decoder_bytes: u64) -> Result<Self> {
        limits::check_count(self.depth + 1, limits::MAX_CONTAINER_DEPTH, "nested archives and compression formats")
            .map_err(|error| error.with_help("extract the table"))?;
        Ok(Self { depth: self.depth + 1, decoder_bytes: self.decoder_bytes + decoder_bytes })
    }
}

/// How much of a source has been read.
#[derive(Clone)]
pub(crate) struct ReadProgress {
    bytes_read: Arc<AtomicU64>,
    total_bytes: Option<u64>,
}

impl ReadProgress {
    /// The size of the source divided by the bytes read so far, if the size is known.
    pub(crate) fn estimate_size_ratio(&self) -> Option<f64> {
        Some(self.total_bytes? as f64 / self.bytes_read.load(Relaxed) as f64)
    }
}

/// A source with every layer of compression removed.
pub(crate) struct ByteStream<'a> {
    /// All decompressed bytes, including `head`.
    pub reader: BoxedReader<'a>,
    /// The first decompressed bytes.
    pub head: Vec<u8>,
    pub containers: Containers,
    pub progress: ReadProgress,
}

impl<'a> ByteStream<'a> {
    /// Decompresses `source`, which has `size` bytes and is inside `containers`.
    pub(crate) fn new(
        source: impl Read + Send + 'a,
        size: Option<u64>,
        mut containers: Containers,
        limit: MemoryLimit,
    ) -> Result<Self> {
        let progress = ReadProgress { bytes_read: Arc::default(), total_bytes: size.filter(|&size| size > 0) };
        let mut reader: BoxedReader = Box::new(CountingReader { source, bytes_read: progress.bytes_read.clone() });
        loop {
            if containers.depth > 0 {
                reader = Box::new(BoundedDecoder { decoder: reader, decompressed_bytes: 0, limit });
            }
            let mut head = Vec::new();
            (&mut reader).take(HEAD_BYTES).read_to_end(&mut head).map_err(make_read_error)?;
            reader = Box::new(Cursor::new(head.clone()).chain(reader));
            let Some(compression) = Compression::detect(&head) else {
                return Ok(Self { reader, head, containers, progress });
            };
            let decoder_bytes = compression.compute_decoder_bytes(limit);
            containers = containers.add_inner(decoder_bytes)?;
            reader = compression.create_decoder(reader, decoder_bytes).map_err(make_read_error)?;
        }
    }
}

struct CountingReader<R> {
    source: R,
    bytes_read: Arc<AtomicU64>,
}

impl<R: Read> Read for CountingReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.read(buffer).inspect(|&length| _ = self.bytes_read.fetch_add(length as u64, Relaxed))
    }
}

/// Fails when the output or the window of `decoder` exceeds what `limit` allows. The I/O error wraps an [`Error`].
struct BoundedDecoder<'a> {
    decoder: BoxedReader<'a>,
    decompressed_bytes: u64,
    limit: MemoryLimit,
}

impl Read for BoundedDecoder<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(buffer).map_err(|cause| {
            // The errors of zstd have no kind.
            if cause.kind() != io::ErrorKind::OutOfMemory && !cause.to_string().contains("too much memory") {
                return cause;
            }
            let max_window = ByteSize(limits::compute_max_window_bytes(self.limit));
            let message = format!("the compression window is past the limit of {max_window} that `limits.memory` sets");
            io::Error::other(Error::new(message).with_help("raise `limits.memory`, or decompress the file"))
        })?;
        self.decompressed_bytes += length as u64;
        limits::check_decompressed_size(self.decompressed_bytes, self.limit).map_err(io::Error::other)?;
        Ok(length)
    }
}

/// The error for a failed read of a [`ByteStream`].
pub(crate) fn make_read_error(cause: io::Error) -> Error {
    cause.downcast::<Error>().unwrap_or_else(|cause| {
        Error::new(format!("the file cannot be read to its end: {cause}"))
            .with_kind(ErrorKind::Io)
            .with_source(cause)
            .with_help("it may be truncated or damaged; copy or download it again")
    })
}
