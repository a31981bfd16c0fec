//! Tables for a terminal. Color only repeats what the symbols show.

use super::cell::{Cell, Mark};
use super::layout::{ColumnBlock, PageMetrics, SizedColumn};
use super::model::Table;
use crate::report::text::{measure_terminal_width, measure_text, put, wrap_paragraph, wrap_text};
use anstyle::{AnsiColor, Style};

const GAP: &str = "  ";
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

/// A number's value, standard deviation and marks, which are aligned separately within a column.
fn format_number_parts(cell: &Cell) -> [String; 3] {
    let sd = cell.sd_text.as_ref().map(|sd| format!(" ± {sd}"));
    let marks = if cell.marks.is_empty() { String::new() } else { format!(" {}", cell.format_symbols()) };
    [cell.format_value(), sd.unwrap_or_default(), marks]
}

fn measure_number_parts(cells: &[&Cell]) -> [usize; 3] {
    let widen = |widths: [usize; 3], parts: [String; 3]| {
        std::array::from_fn(|part| widths[part].max(measure_text(&parts[part], measure_terminal_width)))
    };
    cells.iter().map(|cell| format_number_parts(cell)).fold([0; 3], widen)
}

fn choose_style(cell: &Cell) -> Style {
    let style = if cell.has_mark(Mark::Best) { BOLD } else { Style::new() };
    let colors =
        [(Mark::Failed, AnsiColor::Red), (Mark::Unconverged, AnsiColor::Yellow), (Mark::Best, AnsiColor::Green)];
    style.fg_color(colors.iter().find(|(mark, _)| cell.has_mark(*mark)).map(|&(_, color)| color.into()))
}

impl Table {
    /// The table in lines of at most `width` columns, with ANSI styles for `anstream` to keep or strip.
    pub(crate) fn to_terminal(&self, width: usize) -> String {
        let measure_numbers = |cells: &[&Cell]| measure_number_parts(cells).iter().sum();
        let (table, blocks) = self.fit_to_page(&PageMetrics {
            measure_overhang: |_| 0,
            width,
            gap: GAP.len(),
            max_heading_width: width,
            measure_char: measure_terminal_width,
            measure_numbers,
        });
        let mut out = String::new();
        if !self.title.is_empty() {
            for line in wrap_paragraph(&self.title, width).lines() {
                put!(out, "{BOLD}{line}{BOLD:#}\n");
            }
        }
        out += &blocks.iter().map(|block| table.render_terminal_block(block)).collect::<Vec<_>>().join("\n");
        // A no-break space keeps each symbol on the line of its meaning.
        let legend = self.build_legend(|mark| format!("{}\u{a0}{}", mark.as_symbol(), mark.as_description()));
        let legend = legend.map(|legend| wrap_paragraph(&legend, width).replace('\u{a0}', " "));
        for note in legend.into_iter().chain(self.notes.iter().map(|note| wrap_paragraph(note, width))) {
            for line in note.lines() {
                put!(out, "{DIM}{line}{DIM:#}\n");
            }
        }
        out
    }

    fn render_terminal_block(&self, block: &ColumnBlock) -> String {
        let numbers: Vec<_> = block
            .iter()
            .map(|&SizedColumn { column, .. }| measure_number_parts(&self.list_numeric_cells(column)))
            .collect();
        let mut out = String::new();
        for (index, line) in self.iter_lines().enumerate() {
            let cells = block
                .iter()
                .zip(&numbers)
                .map(|(&SizedColumn { column, width }, &parts)| render_cell_lines(&line[column], width, parts));
            let cells: Vec<Vec<String>> = cells.collect();
            for line_index in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
                let mut text = String::new();
                for (lines, &SizedColumn { column, width }) in cells.iter().zip(block) {
                    let line_text = lines.get(line_index).map_or("", String::as_str);
                    let padding = width.saturating_sub(measure_text(line_text, measure_terminal_width));
                    let trimmed = line_text.trim_end();
                    let style = choose_style(&line[column]);
                    let trailing_spaces = padding + line_text.len() - trimmed.len();
                    put!(text, "{style}{trimmed}{style:#}{:trailing_spaces$}{GAP}", "");
                }
                put!(out, "{}\n", text.trim_end());
            }
            // `index` counts the header, so it equals `summary_row` on the line before that row.
            if index == 0 || self.summary_row == Some(index) {
                let rules: Vec<String> = block.iter().map(|&SizedColumn { width, .. }| "─".repeat(width)).collect();
                put!(out, "{DIM}{}{DIM:#}\n", rules.join(GAP));
            }
        }
        out
    }
}

fn render_cell_lines(cell: &Cell, width: usize, [value_width, sd_width, _]: [usize; 3]) -> Vec<String> {
    if cell.is_number {
        let [value, sd, marks] = format_number_parts(cell);
        vec![format!("{value:>value_width$}{sd:sd_width$}{marks}")]
    } else {
        wrap_text(&cell.format_with_symbols(), width, measure_terminal_width).into_iter().map(str::to_owned).collect()
    }
}
