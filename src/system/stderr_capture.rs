//! The end of a child process's standard error, for the message when it fails.

use rustix::event::{PollFd, PollFlags, poll};
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read};
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

const MAX_TAIL_BYTES: usize = 1000;
const MAX_TAIL_LINES: usize = 6;

/// The largest capacity that a pipe can be given by default on Linux.
const MAX_PIPE_BYTES: u64 = 1 << 20;

/// A pipe that a thread drains. Only its last bytes are kept, so a child neither blocks nor fills the disk.
pub(crate) struct StderrCapture {
    writer: PipeWriter,
    buffer: Arc<PipeBuffer>,
}

struct PipeBuffer {
    /// In non-blocking mode.
    reader: PipeReader,
    tail: Mutex<Vec<u8>>,
}

impl PipeBuffer {
    fn lock_tail(&self) -> MutexGuard<'_, Vec<u8>> {
        self.tail.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Moves the pipe's current content into `tail`. Returns whether more can follow.
    fn drain_pipe(&self) -> bool {
        let mut tail = self.lock_tail();
        let result = (&self.reader).take(MAX_PIPE_BYTES).read_to_end(&mut tail);
        let excess_bytes = tail.len().saturating_sub(MAX_TAIL_BYTES);
        tail.drain(..excess_bytes);
        result.map_or_else(|error| error.kind() == ErrorKind::WouldBlock, |byte_count| byte_count > 0)
    }

    fn drain_until_closed(&self) {
        while self.drain_pipe() {
            // An interrupted call only causes one more iteration.
            _ = poll(&mut [PollFd::new(&self.reader, PollFlags::IN)], None);
        }
    }
}

impl StderrCapture {
    pub(crate) fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        let buffer = Arc::new(PipeBuffer { reader, tail: Mutex::default() });
        let thread_buffer = buffer.clone();
        std::thread::Builder::new().stack_size(128 << 10).spawn(move || thread_buffer.drain_until_closed())?;
        Ok(Self { writer, buffer })
    }

    /// The write end, for the child's standard error.
    pub(crate) fn to_stdio(&self) -> io::Result<Stdio> {
        self.writer.try_clone().map(Stdio::from)
    }

    /// Discards what the child has written so far.
    pub(crate) fn clear_tail(&self) {
        self.buffer.drain_pipe();
        self.buffer.lock_tail().clear();
    }

    /// `message`, followed by the last lines that the child wrote, if any.
    pub(crate) fn append_tail(&self, message: String) -> String {
        let tail = self.format_tail();
        if tail.is_empty() { message } else { format!("{message}; its standard error ends: {tail}") }
    }

    fn format_tail(&self) -> String {
        self.buffer.drain_pipe();
        let bytes = self.buffer.lock_tail();
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<&str> = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty()).collect();
        lines[lines.len().saturating_sub(MAX_TAIL_LINES)..].join(" | ").replace(char::is_control, " ")
    }
}
