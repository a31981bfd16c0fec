//! Measuring, wrapping and XML escaping of text.

use crate::text::escape_control_chars;
use std::borrow::Cow;
use unicode_width::UnicodeWidthChar;

/// Escapes control characters and wraps `text` to `width` terminal columns. Each line ends with a line feed.
pub(crate) fn wrap_paragraph(text: &str, width: usize) -> String {
    wrap_text(&escape_control_chars(text), width, measure_terminal_width).iter().flat_map(|line| [line, "\n"]).collect()
}

/// Replaces each pair of backticks in `message` with quotation marks. Diagnostics delimit names and keys with backticks,
/// which no report format shows. Do not pass it other text, since a name may contain backticks.
pub(crate) fn quote_code_spans(message: &str) -> String {
    let mut quoted = String::with_capacity(message.len());
    let mut rest = message;
    while let Some((before, opened)) = rest.split_once('`')
        && let Some((code, after)) = opened.split_once('`')
    {
        quoted.extend([before, "“", code, "”"]);
        rest = after;
    }
    quoted + rest
}

/// The width of one character, in a unit that the caller chooses.
pub(crate) type CharWidth = fn(char) -> usize;

/// The terminal columns that `c` takes.
pub(crate) fn measure_terminal_width(c: char) -> usize {
    // This selector turns the narrow character before it into a wide emoji.
    if c == '\u{fe0f}' { 1 } else { c.width().unwrap_or(0) }
}

pub(crate) fn measure_text(text: &str, measure: CharWidth) -> usize {
    text.chars().map(measure).sum()
}

/// Wraps `text` greedily to `width`. It breaks at a space, else at the punctuation of a name such as
/// `svm[c=1,gamma=0.1]`, else at any character.
pub(crate) fn wrap_text(text: &str, width: usize, measure: CharWidth) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut rest = text;
    loop {
        let mut line_width = 0;
        let overflow = rest.char_indices().find(|&(offset, c)| {
            line_width += measure(c);
            line_width > width && offset > 0
        });
        let Some((end, next)) = overflow else { break };
        let fitting = &rest[..end];
        let space = if next == ' ' { Some(end) } else { fitting.rfind(' ').filter(|&offset| offset > 0) };
        let find_parameter_break =
            || fitting.rfind(',').map(|offset| offset + 1).max(fitting.rfind('[')).filter(|&offset| offset > 0);
        let find_punctuation_break = || fitting.rfind(['-', '_', '/', '=']).map(|offset| offset + 1);
        let (line, after) =
            rest.split_at(space.or_else(find_parameter_break).or_else(find_punctuation_break).unwrap_or(end));
        lines.push(line);
        rest = after.trim_start_matches(' ');
    }
    if !rest.is_empty() || lines.is_empty() {
        lines.push(rest);
    }
    lines
}

/// Calls `wrap` on `text` with no-break spaces inside each of `phrases`, and restores the spaces in its result.
pub(crate) fn wrap_without_breaking(text: &str, phrases: &[&str], wrap: impl FnOnce(&str) -> Vec<&str>) -> Vec<String> {
    let bind_phrase = |text: String, phrase: &&str| text.replace(phrase, &phrase.replace(' ', "\u{a0}"));
    let bound = phrases.iter().fold(text.to_owned(), bind_phrase);
    wrap(&bound).into_iter().map(|line| line.replace('\u{a0}', " ")).collect()
}

/// Escapes `text` for HTML or SVG content and quoted attributes.
pub(crate) fn escape_xml(text: &str) -> Cow<'_, str> {
    let text = escape_control_chars(text);
    if !text.contains(['&', '<', '>', '"']) {
        return text;
    }
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;").into()
}

/// Like [`escape_xml`], and inserts a left-to-right mark after a right-to-left name so that following numbers keep
/// their order.
pub(crate) fn escape_html_prose(text: &str) -> String {
    let is_right_to_left = |c: char| matches!(c, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}');
    let text = escape_xml(text);
    let mut out = String::with_capacity(text.len());
    for (offset, c) in text.char_indices() {
        out.push(c);
        if is_right_to_left(c)
            && [" (", ", ", ". ", ": "].iter().any(|end| text[offset + c.len_utf8()..].starts_with(end))
        {
            out += "&lrm;";
        }
    }
    out
}

/// Appends formatted text to a `String`, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{
        use std::fmt::Write;
        let _ = write!($out, $($format)*);
    }};
}
pub(crate) use put;
