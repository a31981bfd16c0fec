//! Formats Python tracebacks as one line of an error message.

use super::protocol::Exception;
use crate::text::truncate;
use std::path::Path;

/// The name under which `worker.py` runs. Its frames are omitted.
pub(super) const SCRIPT_NAME: &str = "foldwise_worker.py";

const MAX_MESSAGE_CHARS: usize = 600;

/// Of a longer traceback, this many outermost and innermost frames are shown.
const OUTER_FRAME_COUNT: usize = 3;
const INNER_FRAME_COUNT: usize = 5;

/// `text` on one line of bounded length.
pub(super) fn format_message(text: &str) -> String {
    let words: Vec<&str> = text.split(|c: char| c.is_whitespace() || c.is_control()).collect();
    let line = words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    truncate(&line, MAX_MESSAGE_CHARS).to_string()
}

/// The message of `exception` with its traceback. Paths are relative to `directory` or to their package directory.
pub(super) fn format_exception(exception: &Exception, directory: &Path) -> String {
    let message = format_message(&exception.message);
    match format_frames(exception.frames.iter().map(String::as_str), directory) {
        Some(traceback) => format!("{message}; {traceback}"),
        None => message,
    }
}

/// The traceback of the main thread in `dump`, which Python's `faulthandler` wrote.
pub(super) fn format_dump(dump: &str, directory: &Path) -> Option<String> {
    // A deep stack is truncated before the script's frames. The main thread is listed last.
    let thread = dump.split("\n\n").filter(|block| block.contains("  File \"")).last()?;
    format_frames(thread.lines().rev().map(str::trim).filter(|line| line.starts_with("File \"")), directory)
}

fn format_frames<'a>(frames: impl Iterator<Item = &'a str>, directory: &Path) -> Option<String> {
    let is_shown = |frame: &&str| {
        !(frame.contains(SCRIPT_NAME) || frame.contains("\"<frozen ") || frame.contains("/importlib/__init__.py"))
    };
    let mut frames: Vec<String> = frames.filter(is_shown).map(|frame| shorten_path(frame, directory)).collect();
    if frames.len() > OUTER_FRAME_COUNT + INNER_FRAME_COUNT + 1 {
        frames.splice(OUTER_FRAME_COUNT..frames.len() - INNER_FRAME_COUNT, ["...".to_owned()]);
    }
    (!frames.is_empty()).then(|| format!("Traceback (most recent call last): {}", frames.join(" | ")))
}

fn shorten_path(frame: &str, directory: &Path) -> String {
    let local_prefix = format!("File \"{}/", directory.display());
    let rest = frame.rsplit_once("-packages/").map(|(_, rest)| rest).or_else(|| frame.strip_prefix(&local_prefix));
    format_message(&rest.map_or_else(|| frame.to_owned(), |rest| format!("File \"{rest}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dump_yields_the_main_thread_outermost_first_with_short_paths() {
        let dump = r#"Fatal Python error: Segmentation fault

Thread 0x02 (most recent call first):
  File "/usr/lib/python3/threading.py", line 1 in wait

Current thread 0x01 (most recent call first):
  File "/env/lib/site-packages/library/core.py", line 7 in solve
  File "/project/model.py", line 3 in fit
  File "/tmp/a/foldwise_worker.py", line 9 in fit_model

Extension modules: numpy (total: 1)
"#;
        let expected = r#"Traceback (most recent call last): File "model.py", line 3 in fit | File "library/core.py", line 7 in solve"#;
        assert_eq!(format_dump(dump, Path::new("/project")).as_deref(), Some(expected));
        assert_eq!(format_dump("", Path::new("/project")), None);
    }
}
