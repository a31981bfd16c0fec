//! Reads a table of scores with a row per data set and a column per learner, the input of `foldwise rank`.

use super::inference::missing_values::is_missing_marker;
use super::text_table::{TextTable, read_text_table};
use crate::error::{Error, Result};
use std::collections::HashSet;
use std::path::Path;

/// The maximum number of learner columns. The number of pairwise tests is quadratic in it.
pub(crate) const MAX_LEARNERS: usize = 1000;

/// The help text of an error about the shape of the table.
pub(crate) const LAYOUT_HELP: &str =
    "give a row to each data set and a column to each learner, after a first column of names";

/// The heading of the column that lists the learners with unconverged fits.
pub(crate) const UNCONVERGED_COLUMN: &str = "unconverged";

/// The separator between the names in that column.
pub(crate) const UNCONVERGED_SEPARATOR: &str = "; ";

/// The names that published tables use for a row or column that aggregates the others.
const SUMMARY_NAMES: [&str; 10] =
    ["mean", "average", "avg", "median", "total", "mean rank", "average rank", "avg rank", "rank", "wins"];

/// The scores of at least two learners on at least one data set.
pub(crate) struct ScoreMatrix {
    /// The learners, in column order.
    pub learners: Vec<LearnerColumn>,
}

/// The column of one learner.
#[derive(Default)]
pub(crate) struct LearnerColumn {
    /// The heading.
    pub name: String,
    /// The scores that are present, in row order.
    pub scores: Vec<f64>,
    /// The line number of the first missing score.
    pub first_missing_line: Option<usize>,
    /// Whether the learner is listed in [`UNCONVERGED_COLUMN`].
    pub is_unconverged: bool,
}

impl ScoreMatrix {
    /// Reads the file at `path`, and calls `warn` for each row or column that it ignores.
    pub(crate) fn read_file(path: &Path, mut warn: impl FnMut(&str)) -> Result<Self> {
        let table = read_text_table(path)?;
        let columns = Columns::infer_roles(&table, &mut warn)?;
        let create_learner =
            |&column: &usize| LearnerColumn { name: table.header[column].clone(), ..Default::default() };
        let mut learners: Vec<LearnerColumn> = columns.learners.iter().map(create_learner).collect();
        let mut unconverged_names = HashSet::new();
        let mut line_by_name = foldhash::HashMap::default();
        table.for_each_row(|line, cells| {
            let name = columns.dataset_name.map_or("", |column| cells[column]);
            if is_summary_name(name) {
                warn(&format!("the row `{name}` (line {line}) is treated as a summary, and left out"));
                return Ok(());
            }
            if let Some(earlier_line) = line_by_name.insert(name.to_owned(), line).filter(|_| !name.is_empty()) {
                let help = format!("{LAYOUT_HELP}; average folds first, since the tests need independent rows");
                return Err(Error::new(format!("the data set `{name}` is on line {earlier_line} too")).with_help(help));
            }
            let scores = columns.learners.iter().map(|&column| parse_score(&table, cells[column], column));
            let scores: Vec<Option<f64>> = scores.collect::<Result<_>>()?;
            if scores.iter().all(Option::is_none) {
                warn(&format!("line {line} has no scores, and is left out"));
                return Ok(());
            }
            for (learner, score) in learners.iter_mut().zip(scores) {
                match score {
                    Some(score) => learner.scores.push(score),
                    None => learner.first_missing_line = learner.first_missing_line.or(Some(line)),
                }
            }
            if let Some(column) = columns.unconverged {
                unconverged_names.extend(cells[column].split(UNCONVERGED_SEPARATOR).map(str::to_owned));
            }
            Ok(())
        })?;
        if learners.iter().all(|learner| learner.scores.is_empty()) {
            return Err(Error::new("there are no scores below the header").with_help(LAYOUT_HELP));
        }
        for learner in &mut learners {
            learner.is_unconverged = unconverged_names.contains(&learner.name);
        }
        Ok(Self { learners })
    }

    /// The index of the learner called `name`.
    pub(crate) fn find_learner(&self, name: &str) -> Result<usize> {
        let iter_names = || self.learners.iter().map(|learner| &learner.name);
        iter_names()
            .position(|other| other == name)
            .ok_or_else(|| Error::new(format!("there is no learner `{name}`")).with_suggestion(name, iter_names()))
    }
}

fn is_summary_name(name: &str) -> bool {
    SUMMARY_NAMES.contains(&&*name.to_lowercase().replace('_', " ").replace(['.', ':'], ""))
}

/// The types of the non-missing cells of a column.
#[derive(Clone, Copy, Default)]
struct ColumnContent {
    has_text: bool,
    has_numbers: bool,
    has_non_integers: bool,
}

/// The index of the column or columns with each role.
struct Columns {
    dataset_name: Option<usize>,
    learners: Vec<usize>,
    unconverged: Option<usize>,
}

impl Columns {
    fn infer_roles(table: &TextTable, mut warn: impl FnMut(&str)) -> Result<Self> {
        let header = &table.header;
        let create_error = |message: String, help: &str| Error::new(message).at_line(table.header_line).with_help(help);
        if header.len() > MAX_LEARNERS + 1 {
            let message = format!("{} learners exceed the limit of {MAX_LEARNERS}", header.len() - 1);
            return Err(create_error(message, LAYOUT_HELP));
        }
        if let Some(duplicate) = (1..header.len()).find(|&column| header[1..column].contains(&header[column])) {
            let message = format!("two columns are called `{}`", header[duplicate]);
            return Err(create_error(message, "give each learner a unique name"));
        }
        let contents = scan_contents(table)?;
        let is_text = |column: usize| contents[column].has_text && !contents[column].has_numbers;
        // Integers in the first column can be the ids of data sets; other numbers cannot.
        let first_has_ids = !contents[0].has_non_integers || (contents[0].has_text && !(1..header.len()).any(is_text));
        let name_column =
            (0..header.len()).find(|&column| is_text(column) || (column == 0 && first_has_ids && contents[0].has_text));
        let mut learners = Vec::new();
        for (column, heading) in header.iter().enumerate().filter(|&(column, _)| Some(column) != name_column) {
            let is_last = column + 1 == header.len();
            let role = match column {
                0 if first_has_ids => "the data sets' ids",
                _ if heading == UNCONVERGED_COLUMN && is_last && !contents[column].has_non_integers => continue,
                _ if is_text(column) => "text",
                _ if is_summary_name(heading) => "a summary",
                _ => {
                    learners.push(column);
                    continue;
                }
            };
            warn(&format!("the column `{heading}` is treated as {role}, and is not ranked"));
        }
        if learners.len() < 2 {
            let message = format!("ranking needs two learners, and the header names {}", learners.len());
            return Err(create_error(message, LAYOUT_HELP));
        }
        let unconverged = header.iter().rposition(|heading| heading == UNCONVERGED_COLUMN);
        Ok(Self {
            dataset_name: name_column.or(first_has_ids.then_some(0)),
            unconverged: unconverged.filter(|column| !learners.contains(column)),
            learners,
        })
    }
}

fn scan_contents(table: &TextTable) -> Result<Vec<ColumnContent>> {
    let mut contents = vec![ColumnContent::default(); table.header.len()];
    table.for_each_row(|_, cells| {
        for (column, content) in contents.iter_mut().enumerate() {
            match parse_score(table, cells[column], column) {
                Ok(None) => {}
                Ok(Some(score)) => {
                    content.has_numbers = true;
                    content.has_non_integers |= score.fract() != 0.0;
                }
                Err(_) => content.has_text = true,
            }
        }
        Ok(())
    })?;
    Ok(contents)
}

/// Parses a `cell` such as `0.95`, `95%`, `0.95 ± 0.01` or `0.95 (0.01)`; `None` if the score is missing.
fn parse_score(table: &TextTable, cell: &str, column: usize) -> Result<Option<f64>> {
    if is_missing_marker(cell) || cell == "failed" {
        return Ok(None);
    }
    let mean = cell.split_once('±').or(cell.split_once(" (")).map_or(cell, |(mean, _)| mean.trim_end());
    table.parse_number(mean).map(Some).ok_or_else(|| {
        let message = format!("`{}` holds `{cell}`, which is not a finite number", table.header[column]);
        Error::new(message).with_help(LAYOUT_HELP)
    })
}
