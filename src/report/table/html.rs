//! Tables as HTML. `page/page.css` and `page/page.js` use the CSS classes.

use super::cell::{Cell, Mark};
use super::model::Table;
use crate::report::text::{escape_html_prose, escape_xml, put};

/// A column with text of this many bytes may wrap.
const MIN_WRAPPED_TEXT_BYTES: usize = 28;

/// Escapes `text`, and isolates non-ASCII text so that a right-to-left name cannot reorder adjacent numbers.
fn isolate_bidi_text(text: &str) -> String {
    if text.is_ascii() { escape_xml(text).into_owned() } else { format!("<bdi>{}</bdi>", escape_xml(text)) }
}

fn apply_style(text: &str, mark: Mark) -> String {
    match mark {
        Mark::Best => format!("<b>{text}</b>"),
        Mark::Tied => format!("<u>{text}</u>"),
        Mark::Better => format!("<i class=good>{text}</i>"),
        Mark::Worse | Mark::Failed | Mark::Unconverged => format!("<i class=bad>{text}</i>"),
        Mark::NotDeterministic => format!("<i>{text}</i>"),
    }
}

fn render_cell(cell: &Cell) -> String {
    let (styles, symbols): (Vec<Mark>, Vec<Mark>) = cell.marks.iter().partition(|mark| mark.is_style());
    let value = if cell.is_number {
        escape_xml(&cell.format_value()).into_owned()
    } else {
        isolate_bidi_text(&cell.format_value())
    };
    let mut out = styles.into_iter().fold(value, |text, mark| apply_style(&text, mark));
    if let Some(sd) = &cell.sd_text {
        put!(out, " <small>± {sd}</small>");
    }
    if !symbols.is_empty() {
        put!(out, "<sup>{}</sup>", symbols.iter().map(|&mark| apply_style(mark.as_symbol(), mark)).collect::<String>());
    }
    out
}

impl Table {
    /// The table as a fragment of the HTML report.
    pub(crate) fn to_html(&self) -> String {
        if let Some(transposed) = self.transpose_if_wide() {
            return transposed.to_html();
        }
        let mut out = String::from("<figure class=table>");
        if !self.title.is_empty() {
            put!(out, "<figcaption>{}</figcaption>", escape_xml(&self.title));
        }
        out += "<div class=scroll><table><thead><tr>";
        let class = |column: usize| match self.rows.iter().map(|row| row[column].text.len()).max() {
            _ if self.is_numeric(column) => "",
            Some(MIN_WRAPPED_TEXT_BYTES..) => " class=\"t long\"",
            _ => " class=t",
        };
        let classes: Vec<&str> = (0..self.header.len()).map(class).collect();
        for (cell, class) in self.header.iter().zip(&classes) {
            // A grid point's name may wrap between its parameters, so that more columns fit.
            put!(out, "<th{class}>{}</th>", render_cell(cell).replace('[', "<wbr>[").replace(',', ",<wbr>"));
        }
        out += "</tr></thead><tbody>\n";
        let has_sd: Vec<bool> = (0..self.header.len()).map(|column| self.has_sd(column)).collect();
        for (index, row) in self.rows.iter().enumerate() {
            if self.summary_row == Some(index) {
                out += "</tbody><tfoot>";
            }
            out += "<tr>";
            for ((cell, &class), &has_sd) in row.iter().zip(&classes).zip(&has_sd) {
                let class = if has_sd && cell.sd_text.is_none() { " class=no-sd" } else { class };
                put!(out, "<td{class}");
                // The script sorts by the number shown, unless it has a unit or a prefix.
                if let Some(exact) = cell.exact.filter(|_| cell.text.parse::<f64>().is_err()) {
                    put!(out, " data-value={exact:.3e}");
                }
                put!(out, ">{}</td>", render_cell(cell));
            }
            out += "</tr>\n";
        }
        put!(out, "</{}></table></div>", if self.summary_row.is_some() { "tfoot" } else { "tbody" });
        let legend = self.build_legend(|mark| match mark {
            Mark::Best => format!("{}: {}", apply_style("Bold", mark), mark.as_description()),
            Mark::Tied => format!("{}: {}", apply_style("underlined", mark), mark.as_description()),
            _ => format!("{}&nbsp;{}", apply_style(mark.as_symbol(), mark), mark.as_description()),
        });
        let notes: Vec<String> =
            legend.into_iter().chain(self.notes.iter().map(|note| escape_html_prose(note))).collect();
        if !notes.is_empty() {
            put!(out, "<p class=note>{}</p>", notes.join(" "));
        }
        out + "</figure>\n"
    }
}
