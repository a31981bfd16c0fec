//! Tables as `booktabs` floats that fit one column of a two-column page, or else span both.

use super::cell::{Cell, Mark};
use super::layout::{ColumnBlock, PageMetrics, SizedColumn};
use super::model::Table;
use crate::report::text::{measure_terminal_width, measure_text, put, wrap_text, wrap_without_breaking};
use crate::text::escape_control_chars;
use std::borrow::Cow;

/// Widths are in hundredths of the font size, which is 8 points at `\footnotesize` in a 10-point document.
const UNITS_PER_POINT: f64 = 12.5;
/// One column of the `article` class with `twocolumn` on A4, which is narrower than on letter paper: 219 points.
const COLUMN_WIDTH: usize = 2740;
/// The text block of the one-column `article` class: 342 points.
const ONE_COLUMN_PAGE_WIDTH: usize = 4280;
/// Both columns of the two-column page: 448 points.
const TWO_COLUMN_PAGE_WIDTH: usize = 5600;
/// The height in lines that the tabulars and the notes of one float may have.
const PAGE_LINES: usize = 40;
const COLUMN_GAP: usize = 100;

/// Scales the following group down if the document's line is narrower than it.
const SHRINK_TO_LINE: &str = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}";

/// The parts of a float that depend on the study.
#[derive(Clone, Copy)]
pub(crate) struct FloatMetadata<'a> {
    /// The argument of `\label`, which is not escaped.
    pub label: &'a str,
    /// A sentence that follows the title in the caption.
    pub protocol: Option<&'a str>,
}

/// An upper bound on the width of `c` in 8-point Computer Modern, in hundredths of an em.
fn measure_char(c: char) -> usize {
    match c {
        'i' | 'l' | '.' | ',' | ':' | ';' | '[' | ']' | '!' | '|' => 30,
        'f' | 'j' | 'r' | 's' | 't' | ' ' | '-' | '(' | ')' | '\u{a0}' => 42,
        '0'..='9' | 'a' | 'c' | 'e' | 'g' | 'o' | 'z' | '/' => 54,
        'M' | 'W' => 110,
        'm' | 'w' | '%' => 89,
        'a'..='z' => 60,
        _ if c.is_ascii() => 84,
        _ => [0, 90, 105][measure_terminal_width(c).min(2)],
    }
}

/// Escapes `text` for LaTeX, independently of the document's font encoding.
fn escape_latex(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut previous = ' ';
    for c in escape_control_chars(text).chars() {
        if c == previous && matches!(c, '-' | ',') {
            // Prevents the ligatures `--` and `,,`.
            out += r"\kern0pt";
        }
        match c {
            '&' | '%' | '#' | '_' | '{' | '}' | '$' => out.extend(['\\', c]),
            // At the start of a row, these would be parsed as an argument of the preceding `\\`.
            '[' | '*' if out.is_empty() => out.extend(['{', c, '}']),
            '\\' => out += r"\textbackslash{}",
            '~' => out += r"\textasciitilde{}",
            '^' => out += r"\textasciicircum{}",
            '<' => out += r"\textless{}",
            '>' => out += r"\textgreater{}",
            '|' => out += r"\textbar{}",
            '`' => out += r"\textasciigrave{}",
            '"' => out += r#"\texttt{\char34}"#,
            '±' => out += r"$\pm$",
            '×' => out += r"$\times$",
            'µ' => out += r"$\mu$",
            '“' => out += r"\textquotedblleft{}",
            '”' => out += r"\textquotedblright{}",
            _ => out.push(c),
        }
        previous = c;
    }
    out
}

fn get_math_symbol(mark: Mark) -> &'static str {
    match mark {
        Mark::Better => r"\bigtriangleup",
        Mark::Worse => r"\bigtriangledown",
        Mark::NotDeterministic => r"\dagger",
        _ => mark.as_symbol(),
    }
}

fn apply_style(text: &str, mark: Mark) -> String {
    format!(r"\{}{{{text}}}", if mark == Mark::Best { "textbf" } else { "underline" })
}

fn iter_symbols(cell: &Cell) -> impl Iterator<Item = &'static str> {
    cell.marks.iter().filter(|mark| !mark.is_style()).map(|&mark| get_math_symbol(mark))
}

fn measure_value(cell: &Cell) -> usize {
    measure_text(&cell.format_value(), measure_char) * if cell.has_mark(Mark::Best) { 116 } else { 100 } / 100
}

fn find_widest_sd<'a>(cells: &[&'a Cell]) -> Option<&'a str> {
    cells.iter().filter_map(|cell| cell.sd_text.as_deref()).max_by_key(|sd| sd.len())
}

fn render_sd(sd: &str) -> String {
    format!(r"\,{{\scriptsize$\pm${sd}}}")
}

fn measure_marks(cells: &[&Cell]) -> usize {
    cells.iter().map(|cell| iter_symbols(cell).count() * 85).max().unwrap_or(0)
}

fn measure_numbers(cells: &[&Cell]) -> usize {
    let sd_width = find_widest_sd(cells).map_or(0, |sd| 100 + measure_text(sd, measure_char) * 15 / 16);
    cells.iter().map(|cell| measure_value(cell)).max().unwrap_or(0) + sd_width + measure_marks(cells)
}

/// Wraps `cell` to `width`, and renders each line. A number without a standard deviation leaves the space of `column_sd`,
/// so that the values of a column align.
fn render_cell_lines(cell: &Cell, width: usize, column_sd: Option<&str>) -> Vec<String> {
    let style = |text: &str| {
        // A true minus sign, since a hyphen is too short to be seen.
        let text = if cell.is_number { escape_latex(text).replace('-', "$-$") } else { escape_latex(text) };
        // Outside a box, right-to-left text would be reordered with the column's padding.
        let text = if text.is_ascii() { text } else { format!(r"\mbox{{{text}}}") };
        cell.marks.iter().filter(|mark| mark.is_style()).fold(text, |text, &mark| apply_style(&text, mark))
    };
    // A key stays with its value, and a name with its count.
    let lines = wrap_without_breaking(&cell.format_value(), &[": ", " ("], |text| wrap_text(text, width, measure_char));
    let mut lines: Vec<String> = lines.iter().map(|line| style(line)).collect();
    let last = lines.last_mut().expect("wrap_text returns at least one line");
    if let Some(sd) = &cell.sd_text {
        *last += &render_sd(sd);
    }
    let marks: String = iter_symbols(cell).collect();
    match (marks.is_empty(), cell.is_number) {
        (true, _) => {}
        (false, true) => put!(last, r"\rlap{{$^{{{marks}}}$}}"),
        (false, false) => put!(last, "$^{{{marks}}}$"),
    }
    if let Some(sd) = column_sd.filter(|_| cell.is_number && cell.sd_text.is_none()) {
        put!(last, r"\phantom{{{}}}", render_sd(sd));
    }
    lines
}

/// LaTeX source with its typeset height.
#[derive(Clone)]
struct Fragment {
    line_count: usize,
    source: String,
}

fn create_page_metrics(width: usize) -> PageMetrics {
    PageMetrics {
        width,
        gap: COLUMN_GAP,
        max_heading_width: 1000,
        measure_char,
        measure_numbers,
        measure_overhang: measure_marks,
    }
}

fn measure_block(block: &ColumnBlock) -> usize {
    block.iter().map(|sized| sized.width + COLUMN_GAP).sum::<usize>() - COLUMN_GAP
}

impl Table {
    /// The table as floats: one, or several where it is wider or longer than a page. They are `table` if they fit one
    /// column of a two-column page, and otherwise `table*`.
    pub(crate) fn to_latex(&self, FloatMetadata { label, protocol }: FloatMetadata) -> String {
        // The narrower layout is preferred, because a one-column document does not have to scale it.
        let (table, blocks) = match self.fit_to_page(&create_page_metrics(ONE_COLUMN_PAGE_WIDTH)) {
            (table @ Cow::Borrowed(_), blocks) if blocks.len() == 1 => (table, blocks),
            _ => self.fit_to_page(&create_page_metrics(TWO_COLUMN_PAGE_WIDTH)),
        };
        let table_width = blocks.iter().map(measure_block).max().unwrap_or(0);
        let (environment, placement) = if table_width <= COLUMN_WIDTH { ("table", "htbp") } else { ("table*", "tp") };
        let line_width = table_width.max(COLUMN_WIDTH);
        let box_width = format!("{:.0}pt", line_width as f64 / UNITS_PER_POINT);
        let legend = self.build_legend(|mark| match mark {
            Mark::Best => format!("{}: {}", apply_style("Bold", mark), mark.as_description()),
            Mark::Tied => format!("{}: {}", apply_style("underlined", mark), mark.as_description()),
            _ => format!("$^{{{}}}$~{}", get_math_symbol(mark), mark.as_description()),
        });
        let notes: Vec<String> = legend.into_iter().chain(self.notes.iter().map(|note| escape_latex(note))).collect();
        // A statistic stays on the line of its value.
        let notes = notes.join(" ").replace(" = ", "~=~").replace(r" \textless{} ", r"~\textless{}~");
        let note_width = measure_text(&notes, measure_char);
        let note_alignment = if note_width > line_width { "raggedright" } else { "centering" };
        let note_lines = (note_width + measure_text(protocol.unwrap_or_default(), measure_char)) / line_width;
        let max_lines = PAGE_LINES.saturating_sub(note_lines).max(PAGE_LINES / 2);

        let mut floats: Vec<Fragment> = Vec::new();
        for tabular in blocks.iter().flat_map(|block| table.render_tabulars(block, max_lines)) {
            match floats.last_mut() {
                Some(float) if float.line_count + tabular.line_count + 2 <= max_lines => {
                    float.line_count += tabular.line_count + 2;
                    put!(float.source, "\\par\\medskip\n{}", tabular.source);
                }
                _ => floats.push(tabular),
            }
        }
        let mut out = String::from(
            "% Needs \\usepackage{booktabs}. With \\usepackage{graphicx}, it is scaled down to fit a narrower page.\n",
        );
        for (index, Fragment { source, .. }) in floats.iter().enumerate() {
            let mut caption = self.title.clone();
            if floats.len() > 1 {
                put!(caption, " (part {} of {})", index + 1, floats.len());
            }
            caption.push('.');
            caption.extend(protocol.filter(|_| index == 0).map(|protocol| format!(" {protocol}")));
            let suffix = if index == 0 { String::new() } else { format!(":{}", index + 1) };
            put!(out, "\\begin{{{environment}}}[{placement}]\n\\centering\n");
            put!(out, "\\caption{{{}}}\n\\label{{{label}{suffix}}}\n", escape_latex(&caption));
            out += "\\smallskip\\footnotesize\\setlength{\\tabcolsep}{4pt}\\renewcommand{\\arraystretch}{1.12}%\n";
            out += "\\providecommand{\\resizebox}[3]{#3}%\n";
            out += source;
            if !notes.is_empty() {
                put!(out, r"\par\smallskip\parbox{{\ifdim\linewidth<{box_width}\linewidth\else{box_width}\fi}}");
                put!(out, "{{\\{note_alignment}\\scriptsize {notes}}}\n");
            }
            put!(out, "\\end{{{environment}}}\n");
        }
        out
    }

    /// Renders `block` as `tabular` environments of at most `max_lines` lines each.
    fn render_tabulars(&self, block: &ColumnBlock, max_lines: usize) -> Vec<Fragment> {
        let get_alignment = |column| if self.is_numeric(column) { 'r' } else { 'l' };
        let numbers: Vec<Vec<&Cell>> = block.iter().map(|sized| self.list_numeric_cells(sized.column)).collect();
        let overhangs: Vec<usize> = numbers.iter().map(|cells| measure_marks(cells)).collect();
        let widest_sds: Vec<Option<&str>> = numbers.iter().map(|cells| find_widest_sd(cells)).collect();
        let render_row = |line: &[Cell], anchor: char| {
            let mut height = 1;
            let render_cell = |(index, &SizedColumn { column, width }): (usize, &SizedColumn)| {
                let mut lines = render_cell_lines(&line[column], width - overhangs[index], widest_sds[index]);
                height = height.max(lines.len());
                if lines.len() == 1 {
                    return lines.remove(0);
                }
                let align = get_alignment(column);
                let lines = lines.join(r"\\");
                format!(r"\begin{{tabular}}[{anchor}]{{@{{}}{align}@{{}}}}{lines}\end{{tabular}}")
            };
            let text = block.iter().enumerate().map(render_cell).collect::<Vec<_>>().join(" & ") + " \\\\\n";
            Fragment { line_count: height, source: text }
        };
        // Marks overhang their column on the right, so that the digits align.
        let mut layout = String::from("@{}");
        for (index, &SizedColumn { column, .. }) in block.iter().enumerate() {
            layout.push(get_alignment(column));
            let marks = overhangs[index];
            let is_last = index + 1 == block.len();
            if marks > 0 || is_last {
                let space = marks + if is_last { 0 } else { COLUMN_GAP };
                put!(layout, r"@{{\hspace{{{}pt}}}}", space as f64 / UNITS_PER_POINT);
            }
        }
        let mut opening = render_row(&self.header, 'b');
        opening.source =
            format!("{SHRINK_TO_LINE}{{%\n\\begin{{tabular}}{{{layout}}}\n\\toprule\n{}\\midrule\n", opening.source);
        let mut tabulars = vec![opening.clone()];
        for (index, line) in self.rows.iter().enumerate() {
            let mut row = render_row(line, 't');
            let is_grouped = self.key_column_count > 1 && index > 0;
            if self.summary_row == Some(index) {
                row.source.insert_str(0, "\\midrule\n");
            } else if tabulars.last().is_some_and(|tabular| tabular.line_count + row.line_count > max_lines) {
                tabulars.push(opening.clone());
            } else if is_grouped && self.rows[index - 1][0] == line[0] {
                // Rows with the same first key form a group, which is named once.
                row = render_row(&[&[Cell::default()], &line[1..]].concat(), 't');
            } else if is_grouped {
                row.line_count += 1;
                row.source.insert_str(0, "\\addlinespace\n");
            }
            let tabular = tabulars.last_mut().expect("there is a first tabular");
            tabular.line_count += row.line_count;
            tabular.source += &row.source;
        }
        for tabular in &mut tabulars {
            tabular.source += "\\bottomrule\n\\end{tabular}}\n";
        }
        tabulars
    }
}
