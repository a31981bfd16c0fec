//! The two text formats of the gates: a terminal's, and Markdown for a pull request.

use crate::report::table::markdown::escape_markdown;
use crate::report::table::model::Table;
use crate::report::text::wrap_paragraph;

/// How paragraphs and tables are rendered.
#[derive(Clone, Copy)]
pub(crate) enum OutputFormat {
    /// In lines of at most `width` columns, with ANSI styles.
    Terminal { width: usize },
    /// GitHub Flavored Markdown.
    Markdown,
}

impl OutputFormat {
    pub(super) fn render_paragraph(self, text: &str) -> String {
        match self {
            Self::Terminal { width } => wrap_paragraph(text, width),
            Self::Markdown => escape_markdown(text) + "\n",
        }
    }

    /// `None` for a table without rows.
    pub(super) fn render_table(self, table: &Table) -> Option<String> {
        (!table.is_empty()).then(|| match self {
            Self::Terminal { width } => table.to_terminal(width),
            Self::Markdown => table.to_markdown(),
        })
    }
}
