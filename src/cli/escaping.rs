//! The last defence against control characters in standard output. Tables and paragraphs escape their own text.

use crate::text::escape_control_chars;

/// The length of the ANSI style (a Select Graphic Rendition sequence) at the start of `text`.
fn measure_style(text: &str) -> Option<usize> {
    let parameters = text.strip_prefix("\x1b[")?;
    let rest = parameters.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m')?;
    Some(text.len() - rest.len())
}

/// `text` with every control character but line feeds and tabs escaped.
pub(super) fn escape_plain_text(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for field in text.split_inclusive(['\n', '\t']) {
        let content = field.trim_end_matches(['\n', '\t']);
        escaped += &escape_control_chars(content);
        escaped += &field[content.len()..];
    }
    escaped
}

/// Like [`escape_plain_text`], but keeps ANSI styles.
pub(super) fn escape_styled_text(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    let mut start = 0;
    for (offset, _) in text.match_indices('\x1b') {
        if let Some(length) = measure_style(&text[offset..]) {
            escaped += &escape_plain_text(&text[start..offset]);
            start = offset + length;
            escaped += &text[offset..start];
        }
    }
    escaped + &escape_plain_text(&text[start..])
}
