//! A report builder that writes HTML, Markdown, and table and figure files together.

use super::text::{escape_html_prose, escape_xml, put, quote_code_spans};
use super::verdict::Verdict;
use super::warning_groups::WarningGroup;
use crate::report::chart::canvas::Drawing;
use crate::report::table::latex::FloatMetadata;
use crate::report::table::markdown::escape_markdown;
use crate::report::table::model::Table;
use crate::store::output_directory::OutputFile;

/// A fragment of `report.html` and `report.md`, with the files of its tables and figures.
#[derive(Default)]
pub(crate) struct Document {
    pub html: String,
    pub markdown: String,
    pub files: Vec<OutputFile>,
    /// The tables that [`Self::render_table_files`] has yet to render, each with its file stem.
    exported_tables: Vec<(String, Table)>,
    /// The HTML link to each section.
    pub section_links: Vec<String>,
}

impl Document {
    /// Starts a section with the HTML id `anchor`.
    pub(crate) fn add_section(&mut self, anchor: &str, title: &str) {
        put!(self.html, "<h2 id=\"{anchor}\">{}</h2>\n", escape_xml(title));
        put!(self.markdown, "## {}\n\n", escape_markdown(title));
        self.section_links.push(format!("<a href=\"#{anchor}\">{}</a>", escape_xml(title)));
    }

    pub(crate) fn add_paragraph(&mut self, text: &str) {
        put!(self.html, "<p>{}</p>\n", escape_html_prose(text));
        put!(self.markdown, "{}\n\n", escape_markdown(text));
    }

    pub(super) fn add_verdict(&mut self, verdict: &Verdict) {
        self.html += "<div class=verdict>";
        self.add_paragraph(&verdict.headline);
        if !verdict.findings.is_empty() {
            self.html += "<ul>";
            for finding in &verdict.findings {
                put!(self.html, "<li>{}</li>", escape_html_prose(finding));
                put!(self.markdown, "- {}\n", escape_markdown(finding));
            }
            self.html += "</ul>";
            self.markdown += "\n";
        }
        if let Some(note) = &verdict.note {
            put!(self.html, "<p class=note>{}</p>", escape_html_prose(note));
            put!(self.markdown, "{}\n\n", escape_markdown(note));
        }
        self.html += "</div>\n";
    }

    /// Adds a list item for each of `groups`, with a nested list of its further cases.
    pub(crate) fn add_warnings(&mut self, groups: &[WarningGroup]) {
        self.html += "<ul class=warnings>";
        for group in groups {
            let message = quote_code_spans(&group.message);
            put!(self.html, "<li>{}", escape_html_prose(&message));
            put!(self.markdown, "- {}\n", escape_markdown(&message));
            if !group.further_cases.is_empty() {
                self.html += "<ul>";
                for case in group.further_cases.iter().map(|case| quote_code_spans(case)) {
                    put!(self.html, "<li>{}</li>", escape_html_prose(&case));
                    put!(self.markdown, "  - {}\n", escape_markdown(&case));
                }
                self.html += "</ul>";
            }
            self.html += "</li>";
        }
        self.html += "</ul>\n";
        self.markdown += "\n";
    }

    /// Adds `table` to the HTML and the Markdown, unless it has no rows.
    pub(crate) fn embed_table(&mut self, table: &Table) {
        if !table.is_empty() {
            self.html += &table.to_html();
            put!(self.markdown, "{}\n", table.to_markdown());
        }
    }

    /// Adds `table` to `tables/` as LaTeX, Markdown and CSV, unless it has no rows.
    pub(crate) fn export_table(&mut self, stem: &str, table: &Table) {
        if !table.is_empty() {
            self.exported_tables.push((stem.to_owned(), table.clone()));
        }
    }

    /// Renders the exported tables to files. Each LaTeX float has the label `tab:STUDY_SLUG:STEM`, and `protocol` in its
    /// caption.
    pub(crate) fn render_table_files(&mut self, study_slug: &str, protocol: Option<&str>) {
        for (stem, table) in self.exported_tables.drain(..) {
            let latex = table.to_latex(FloatMetadata { label: &format!("tab:{study_slug}:{stem}"), protocol });
            let formats = [("tex", latex), ("md", table.to_markdown()), ("csv", table.to_csv())];
            self.files
                .extend(formats.map(|(extension, text)| OutputFile::new(format!("tables/{stem}.{extension}"), text)));
        }
    }

    /// Embeds and exports `table`.
    pub(crate) fn add_table(&mut self, stem: &str, table: &Table) {
        self.embed_table(table);
        self.export_table(stem, table);
    }

    /// Adds a figure to the HTML and to `figures/`. The Markdown report has no figures.
    pub(crate) fn add_figure(&mut self, stem: &str, caption: &str, drawing: &Drawing) {
        let name = format!("figures/{stem}.svg");
        let class = if drawing.is_wide() { "\"chart wide\"" } else { "chart" };
        put!(self.html, "<figure class={class}><div class=scroll>{}</div>", drawing.to_inline_svg(caption));
        put!(self.html, "<figcaption>{} <code>{name}</code></figcaption></figure>\n", escape_html_prose(caption));
        self.files.push(OutputFile::new(name, drawing.to_svg_file(caption)));
    }

    /// Appends `part`, with its tables and figures side by side in the HTML.
    pub(crate) fn add_gallery(&mut self, part: Self) {
        self.append_document(part.wrap_html("<div class=gallery>", "</div>\n"));
    }

    /// Appends `part`, in a `<details>` element with the summary `title` in the HTML.
    pub(crate) fn add_collapsible(&mut self, title: &str, is_open: bool, part: Self) {
        let opening =
            format!("<details{}><summary>{}</summary>", if is_open { " open" } else { "" }, escape_xml(title));
        self.append_document(part.wrap_html(&opening, "</details>\n"));
    }

    fn wrap_html(self, opening: &str, closing: &str) -> Self {
        if self.html.is_empty() { self } else { Self { html: [opening, &self.html, closing].concat(), ..self } }
    }

    pub(crate) fn append_document(&mut self, part: Self) {
        self.html += &part.html;
        self.markdown += &part.markdown;
        self.files.extend(part.files);
        self.exported_tables.extend(part.exported_tables);
        self.section_links.extend(part.section_links);
    }

    /// Renders `report.md` and `report.html`, and returns them followed by the table and figure files.
    pub(crate) fn into_files(mut self, title: &str, subtitle: &str) -> Vec<OutputFile> {
        let page = format!(
            include_str!("page/page.html"),
            title = escape_xml(title),
            subtitle = escape_xml(subtitle),
            links = self.section_links.join(" "),
            body = self.html,
            style = include_str!("page/page.css"),
            script = include_str!("page/page.js"),
        );
        let markdown =
            format!("# {}\n\n{}\n\n{}\n", escape_markdown(title), escape_markdown(subtitle), self.markdown.trim_end());
        self.files.splice(..0, [OutputFile::new("report.md", markdown), OutputFile::new("report.html", page)]);
        self.files
    }
}
