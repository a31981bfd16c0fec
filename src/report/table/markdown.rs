//! Tables and text in GitHub Flavored Markdown, with minimal escaping so that the source stays readable.

use super::cell::{Cell, Mark};
use super::model::Table;
use crate::report::text::put;
use crate::text::escape_control_chars;

const ZERO_WIDTH_SPACE: &str = "&#8203;";

/// Whether GitHub would turn the text from `chars[index]` on into a mention, a reference, a link or an emoji. It does
/// so after parsing Markdown, so a backslash does not prevent it.
fn starts_autolink(chars: &[char], index: usize) -> bool {
    let (before, after) = (&chars[..index], &chars[index + 1..]);
    let follows = |prefix: &str| {
        let start = before.len().checked_sub(prefix.len());
        start.is_some_and(|start| before[start..].iter().map(char::to_ascii_lowercase).eq(prefix.chars()))
    };
    let precedes_digit = after.first().is_some_and(char::is_ascii_digit);
    match chars[index] {
        '@' => after.first().is_some_and(|next| !next.is_whitespace()),
        '#' => precedes_digit,
        '-' => precedes_digit && follows("gh"),
        '.' => follows("www"),
        ':' => {
            let name_length = after.iter().take_while(|&&c| c.is_ascii_alphanumeric() || "_+-".contains(c)).count();
            after.starts_with(&['/', '/']) || (name_length > 0 && after.get(name_length) == Some(&':'))
        }
        _ => false,
    }
}

/// Escapes inline Markdown syntax in `text`, and breaks each autolink with a zero-width space.
fn escape_inline(text: &str) -> String {
    let chars: Vec<char> = escape_control_chars(text).chars().collect();
    let mut out = String::with_capacity(text.len());
    for (index, &c) in chars.iter().enumerate() {
        let before = index.checked_sub(1).map(|index| chars[index]);
        let after = chars.get(index + 1).copied();
        let inside_word = [before, after].iter().all(|side| side.is_some_and(char::is_alphanumeric));
        let is_autolink = starts_autolink(&chars, index);
        if is_autolink && c == '.' {
            out += ZERO_WIDTH_SPACE;
        }
        match c {
            '<' if after != Some(' ') => out += "&lt;",
            '&' if after != Some(' ') => out += "&amp;",
            '\\' | '`' | '*' | '|' | '~' | '$' | '#' => out.extend(['\\', c]),
            '_' if !inside_word => out += "\\_",
            '(' | ':' if before == Some(']') => out.extend(['\\', c]),
            _ => out.push(c),
        }
        if is_autolink && c != '.' {
            out += ZERO_WIDTH_SPACE;
        }
    }
    out
}

/// Escapes inline syntax, and a prefix that would start a list or a block quote.
pub(crate) fn escape_markdown(text: &str) -> String {
    let mut out = escape_inline(text.trim_start());
    let digits = out.bytes().take_while(u8::is_ascii_digit).count();
    if out.starts_with(['-', '+', '>', '[', '=']) || [". ", ") "].iter().any(|end| out[digits..].starts_with(end)) {
        out.insert(digits, '\\');
    }
    out
}

fn apply_style(text: &str, mark: Mark) -> String {
    if mark == Mark::Best { format!("**{text}**") } else { format!("*{text}*") }
}

fn render_cell(cell: &Cell) -> String {
    let (styles, symbols): (Vec<Mark>, Vec<Mark>) = cell.marks.iter().partition(|mark| mark.is_style());
    let mut out = styles.into_iter().fold(escape_inline(&cell.format_value()), |text, mark| apply_style(&text, mark));
    if let Some(sd) = &cell.sd_text {
        put!(out, " ± {sd}");
    }
    for mark in symbols {
        put!(out, " {}", mark.as_symbol());
    }
    out
}

impl Table {
    /// The table in GitHub's Markdown.
    pub(crate) fn to_markdown(&self) -> String {
        if let Some(transposed) = self.transpose_if_wide() {
            return transposed.to_markdown();
        }
        let mut out = String::new();
        if !self.title.is_empty() {
            put!(out, "**{}**\n\n", escape_inline(self.title.trim()));
        }
        for (index, line) in self.iter_lines().enumerate() {
            for cell in line {
                put!(out, "| {} ", render_cell(cell));
            }
            out += "|\n";
            if index == 0 {
                out.extend((0..line.len()).map(|column| if self.is_numeric(column) { "| --: " } else { "| --- " }));
                out += "|\n";
            }
        }
        let legend = self.build_legend(|mark| match mark {
            Mark::Best => format!("{}: {}", apply_style("Bold", mark), mark.as_description()),
            Mark::Tied => format!("{}: {}", apply_style("italic", mark), mark.as_description()),
            _ => format!("{} {}", mark.as_symbol(), mark.as_description()),
        });
        let notes: Vec<String> =
            legend.into_iter().chain(self.notes.iter().map(|note| escape_markdown(note))).collect();
        if !notes.is_empty() {
            put!(out, "\n{}\n", notes.join("\n"));
        }
        out
    }
}
