//! Escaping of CSV fields against formula injection in spreadsheets.

use std::borrow::Cow;

/// Whether a spreadsheet would evaluate `text` as a formula, ignoring leading apostrophes.
fn needs_escape(text: &str) -> bool {
    let text = text.trim_start_matches('\'');
    let visible = text.trim_start();
    let is_signed_text = |rest: &str| {
        let is_number = rest.starts_with(|c: char| c.is_ascii_digit() || c == '.') && rest.parse::<f64>().is_ok();
        !rest.is_empty() && !is_number
    };
    text.starts_with(['\t', '\r'])
        || visible.starts_with(['=', '@'])
        || visible.strip_prefix(['+', '-']).is_some_and(is_signed_text)
}

/// Prefixes `text` with an apostrophe if a spreadsheet would evaluate it as a formula.
pub(crate) fn escape_formula(text: &str) -> Cow<'_, str> {
    if needs_escape(text) { format!("'{text}").into() } else { text.into() }
}

/// Escapes `text` with [`escape_formula`], then quotes it if RFC 4180 requires that.
pub(crate) fn format_csv_field(text: &str) -> String {
    let text = escape_formula(text);
    if text.contains([',', '"', '\n', '\r']) { format!("\"{}\"", text.replace('"', "\"\"")) } else { text.into_owned() }
}

/// The inverse of [`escape_formula`]. Other text is returned unchanged.
pub(crate) fn unescape_formula(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_escape(text)).unwrap_or(cell)
}
