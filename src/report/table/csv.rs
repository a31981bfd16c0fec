//! Tables as CSV, with exact numbers and escaped formulas.

use super::cell::{Cell, Mark};
use super::model::Table;
use crate::io::csv_escape::escape_formula;
use crate::io::score_matrix::{UNCONVERGED_COLUMN, UNCONVERGED_SEPARATOR};

fn format_field(cell: &Cell) -> String {
    match cell.exact {
        // CSV has no marks, so a value from only some of the folds would look complete.
        Some(_) if cell.has_mark(Mark::Failed) => String::new(),
        Some(exact) => exact.to_string(),
        None if cell.is_number && cell.text == super::cell::UNDEFINED => String::new(),
        None => escape_formula(&cell.text).into_owned(),
    }
}

impl Table {
    /// Renders the table as CSV. A number that is undefined or has failed fits is empty. If any fit did not converge,
    /// an extra column lists the affected cells of each row.
    pub(crate) fn to_csv(&self) -> String {
        let is_marked = |cell: &Cell| cell.has_mark(Mark::Unconverged);
        let has_marks = self.rows.iter().flatten().any(is_marked);
        let list_marked = |row: &Vec<Cell>| {
            let marked = row.iter().zip(&self.header).filter(|(cell, _)| is_marked(cell));
            let names: Vec<&str> =
                marked.map(|(cell, heading)| if cell.is_number { &*heading.text } else { &*cell.text }).collect();
            escape_formula(&names.join(UNCONVERGED_SEPARATOR)).into_owned()
        };
        let marks = std::iter::once(UNCONVERGED_COLUMN.to_owned()).chain(self.rows.iter().map(list_marked));
        let mut writer = csv::Writer::from_writer(Vec::new());
        for (line, marks) in self.iter_lines().zip(marks).take(1 + self.summary_row.unwrap_or(self.rows.len())) {
            let fields = line.iter().map(format_field).chain(has_marks.then_some(marks));
            writer.write_record(fields).expect("rows are as long as the header");
        }
        String::from_utf8(writer.into_inner().expect("writing to a Vec cannot fail")).expect("all fields are UTF-8")
    }
}
