//! Text helpers for messages and reports: pluralising, joining, truncating and quoting; and the scripts that have no
//! spaces between words.

use std::borrow::Cow;

/// [`quote_name`] truncates a name to this many characters.
const MAX_NAME_CHARS: usize = 40;
/// [`join_quoted`] lists this many names.
const MAX_QUOTED_NAMES: usize = 5;

/// `singular` if `count` is 1, else `plural`.
pub(crate) fn select_form<'a>(count: usize, singular: &'a str, plural: &'a str) -> &'a str {
    if count == 1 { singular } else { plural }
}

/// `noun`, with an `s` appended unless `count` is 1.
pub(crate) fn pluralize(count: usize, noun: &str) -> String {
    format!("{noun}{}", select_form(count, "", "s"))
}

/// A count with its noun, such as `1 row` or `2 rows`.
pub(crate) fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {}", pluralize(count, noun))
}

/// `value` with `digits` decimals, and without a sign if it rounds to zero.
pub(crate) fn format_decimal(value: f64, digits: usize) -> String {
    let text = format!("{value:.digits$}");
    if is_zero_text(&text) { text.replace('-', "") } else { text }
}

/// Like [`format_decimal`], with a `+` before a value that rounds to a positive number.
pub(crate) fn format_signed_decimal(value: f64, digits: usize) -> String {
    let text = format_decimal(value, digits);
    if value > 0.0 && !is_zero_text(&text) { format!("+{text}") } else { text }
}

fn is_zero_text(text: &str) -> bool {
    text.bytes().all(|byte| b"-0.".contains(&byte))
}

/// The items as `a, b and c`.
pub(crate) fn join_with_and(items: impl IntoIterator<Item: ToString>) -> String {
    join_at_most(items, usize::MAX)
}

/// Like [`join_with_and`], in at most `max_count` parts, of which the last may be a count: `a, b and 5 more`.
pub(crate) fn join_at_most(items: impl IntoIterator<Item: ToString>, max_count: usize) -> String {
    let mut parts: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if parts.len() > max_count {
        let omitted_count = parts.drain(max_count.saturating_sub(1)..).count();
        parts.push(format!("{omitted_count} more"));
    }
    match &parts[..] {
        [leading @ .., last] if !leading.is_empty() => format!("{} and {last}", leading.join(", ")),
        _ => parts.concat(),
    }
}

/// The first few `names`, each as [`quote_name`] formats it, and the count of the rest.
pub(crate) fn join_quoted(names: &[impl AsRef<str>]) -> String {
    let quoted: Vec<String> = names.iter().take(MAX_QUOTED_NAMES).map(|name| quote_name(name.as_ref())).collect();
    match names.len() - quoted.len() {
        0 => quoted.join(", "),
        omitted_count => format!("{} and {omitted_count} more", quoted.join(", ")),
    }
}

/// The first `max_chars` characters of `text`.
pub(crate) fn truncate(text: &str, max_chars: usize) -> &str {
    text.char_indices().nth(max_chars).map_or(text, |(offset, _)| &text[..offset])
}

/// `name` in backticks, truncated, with U+FFFD for each control character.
pub(crate) fn quote_name(name: &str) -> String {
    let prefix = truncate(name, MAX_NAME_CHARS);
    let ellipsis = if prefix.len() < name.len() { "..." } else { "" };
    format!("`{}{ellipsis}`", prefix.replace(char::is_control, "\u{fffd}"))
}

/// `text` with its first letter in upper case.
pub(crate) fn capitalize(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// Whether `c` would control a terminal, be invalid in XML or reorder the text around it.
fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// `text` with its control characters written as Rust escape sequences.
pub(crate) fn escape_control_chars(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if needs_escape(c) {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// The serialised `json` with `\u` escapes for the control characters that JSON allows in strings. It has the same
/// value, and is also valid YAML.
pub(crate) fn escape_json_controls(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for c in json.chars() {
        if c != '\n' && needs_escape(c) {
            escaped += &format!("\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// How the script of a character separates words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Script {
    /// By spaces or punctuation.
    Spaced,
    /// Not at all, and a character is a syllable: Han, kana, Bopomofo and Yi.
    EastAsian,
    /// Not at all, and a character is a letter: Thai, Lao, Myanmar, Khmer, the Tai scripts, Balinese and Javanese.
    SoutheastAsian,
}

impl Script {
    /// Classifies `character` by its Unicode block.
    pub(crate) fn from_char(character: char) -> Self {
        match u32::from(character) {
            0x3005..=0x3007 | 0x3040..=0x312f | 0x31f0..=0x31ff | 0x3400..=0xa48f => Self::EastAsian,
            0xf900..=0xfaff | 0xff66..=0xff9f | 0x2_0000..=0x3_ffff => Self::EastAsian,
            0x0e00..=0x0eff | 0x1000..=0x109f | 0x1780..=0x17ff | 0x1950..=0x19df => Self::SoutheastAsian,
            0x1a20..=0x1aaf | 0x1b00..=0x1b7f | 0xa980..=0xa9ff | 0xaa60..=0xaadf => Self::SoutheastAsian,
            _ => Self::Spaced,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_count_of_one_is_singular() {
        assert_eq!([0, 1, 2].map(|count| format_count(count, "row")), ["0 rows", "1 row", "2 rows"]);
    }

    #[test]
    fn a_value_that_rounds_to_zero_has_no_sign() {
        let values = [-0.0, -0.0004, 0.0004, -0.0006, 10.0];
        assert_eq!(values.map(|value| format_decimal(value, 3)), ["0.000", "0.000", "0.000", "-0.001", "10.000"]);
        assert_eq!(
            values.map(|value| format_signed_decimal(value, 3)),
            ["0.000", "0.000", "0.000", "-0.001", "+10.000"]
        );
    }

    #[test]
    fn long_lists_end_with_the_count_of_omitted_items() {
        assert_eq!([0, 1, 2, 3].map(|count| join_with_and(0..count)), ["", "0", "0 and 1", "0, 1 and 2"]);
        assert_eq!([3, 4].map(|count| join_at_most(0..count, 3)), ["0, 1 and 2", "0, 1 and 2 more"]);
        assert_eq!(join_quoted(&["a", "b"]), "`a`, `b`");
        assert_eq!(join_quoted(&["a"; 7]), "`a`, `a`, `a`, `a`, `a` and 2 more");
    }

    #[test]
    fn names_are_truncated_at_character_boundaries() {
        let name = "é".repeat(MAX_NAME_CHARS);
        assert_eq!(quote_name(&name), format!("`{name}`"));
        assert_eq!(quote_name(&format!("{name}é")), format!("`{name}...`"));
    }

    #[test]
    fn control_characters_are_never_printed() {
        assert_eq!(quote_name("a\nb"), "`a\u{fffd}b`");
        assert_eq!(escape_control_chars("a\n\x1b[2J"), r"a\n\u{1b}[2J");
    }
}
