//! Results to standard output and messages to standard error, styled only on a terminal.

use super::advice::replace_keys_with_flags;
use super::escaping::{escape_plain_text, escape_styled_text};
use crate::error::{Error, Result};
use crate::text::{escape_control_chars, escape_json_controls};
use crate::track::output_format::OutputFormat;
use anstyle::{AnsiColor, Style};
use std::io::{self, BufWriter, ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static ADVISES_FLAGS: AtomicBool = AtomicBool::new(false);

/// Makes the advice in all later messages name flags instead of spec keys.
pub(super) fn enable_flag_advice() {
    ADVISES_FLAGS.store(true, Relaxed);
}

/// Converts the result of a write. A broken pipe, as after `head` exits, is not an error.
fn ignore_broken_pipe(result: io::Result<()>) -> Result<()> {
    match result {
        Err(cause) if cause.kind() != ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write the output: {cause}")))
        }
        _ => Ok(()),
    }
}

/// Prints text that may contain ANSI styles.
pub(crate) fn print_text(text: &str) -> Result<()> {
    let mut out = anstream::stdout().lock();
    ignore_broken_pipe(out.write_all(escape_styled_text(text).as_bytes()).and_then(|()| out.flush()))
}

/// Prints a value as JSON.
pub(crate) fn print_json(value: &impl serde::Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value).map_err(io::Error::from);
    ignore_broken_pipe(json.and_then(|json| writeln!(io::stdout(), "{}", escape_json_controls(&json))))
}

/// Writes `chunks` to standard output, and stops at a broken pipe. They are data, so their control characters are
/// escaped only on a terminal.
pub(crate) fn print_chunks(chunks: impl IntoIterator<Item = Result<Vec<u8>>>) -> Result<()> {
    let is_terminal = io::stdout().is_terminal();
    let mut out = BufWriter::new(io::stdout().lock());
    for chunk in chunks {
        let bytes =
            if is_terminal { escape_plain_text(&String::from_utf8_lossy(&chunk?)).into_bytes() } else { chunk? };
        if let Err(cause) = out.write_all(&bytes) {
            return ignore_broken_pipe(Err(cause));
        }
    }
    ignore_broken_pipe(out.flush())
}

/// The terminal width in columns: `COLUMNS` if set, else the detected width, else 80; at least 40.
pub(crate) fn get_terminal_width() -> usize {
    let configured = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    configured.or_else(|| Some(usize::from(terminal_size::terminal_size()?.0.0))).unwrap_or(80).max(40)
}

/// The format that the flag `--markdown` selects.
pub(super) fn select_format(is_markdown: bool) -> OutputFormat {
    if is_markdown { OutputFormat::Markdown } else { OutputFormat::Terminal { width: get_terminal_width() } }
}

/// Prints one message. Its continuation lines are indented, so any other line feed is from a name, and is escaped.
fn print_message(label: &str, style: Style, text: &str) {
    let format_line = |line: &str| {
        let line = escape_control_chars(line);
        if ADVISES_FLAGS.load(Relaxed) { replace_keys_with_flags(&line) } else { line.into_owned() }
    };
    let mut lines = Vec::new();
    let mut rest = text.trim_end_matches('\n');
    while let Some(offset) = rest.find("\n ") {
        lines.push(format_line(&rest[..offset]));
        rest = &rest[offset + 1..];
    }
    lines.push(format_line(rest));
    // A failure to write to standard error cannot be reported.
    _ = writeln!(anstream::stderr(), "{style}{label}{style:#}{}", lines.join("\n"));
}

pub(crate) fn print_info(text: &str) {
    print_message("", Style::new(), text);
}

pub(crate) fn print_warning(text: &str) {
    print_message("warning: ", AnsiColor::Yellow.on_default().bold(), text);
}

pub(crate) fn print_error(error: &Error) {
    print_message("error: ", AnsiColor::Red.on_default().bold(), &error.to_string());
}
