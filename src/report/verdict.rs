//! A verdict, and its rendering as plain text and for a terminal.

use super::text::{measure_terminal_width, put, wrap_paragraph, wrap_text, wrap_without_breaking};
use crate::text::escape_control_chars;
use anstyle::Style;

/// The conclusion by one metric. Every part consists of complete sentences.
pub(super) struct Verdict {
    /// The scope and the best learner.
    pub headline: String,
    /// The list items: one for each comparison, followed by the caveats.
    pub findings: Vec<String>,
    /// The baseline and the test behind the findings, or the reason that there is no test.
    pub note: Option<String>,
}

impl Verdict {
    /// A verdict without findings.
    pub(super) fn from_headline(headline: String) -> Self {
        Self { headline, findings: Vec::new(), note: None }
    }

    /// All sentences on one line.
    pub(super) fn to_plain_text(&self) -> String {
        let sentences = std::iter::once(&self.headline).chain(&self.findings).chain(&self.note);
        sentences.map(String::as_str).collect::<Vec<_>>().join(" ")
    }

    /// A list in lines of at most `width` columns, with ANSI styles.
    pub(super) fn to_terminal(&self, width: usize) -> String {
        const BULLET: &str = "- ";
        let mut output = wrap_paragraph(&self.headline, width);
        for finding in &self.findings {
            let lines = wrap_without_breaking(&escape_control_chars(finding), &["p = ", "p < "], |text| {
                wrap_text(text, width - BULLET.len(), measure_terminal_width)
            });
            for (index, line) in lines.iter().enumerate() {
                put!(output, "{:indent$}{line}\n", if index == 0 { BULLET } else { "" }, indent = BULLET.len());
            }
        }
        if let Some(note) = &self.note {
            let dim = Style::new().dimmed();
            for line in wrap_paragraph(note, width).lines() {
                put!(output, "{dim}{line}{dim:#}\n");
            }
        }
        output
    }
}
