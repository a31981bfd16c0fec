//! Reads and validates the predictions file that the program of a `command` learner wrote.

use super::format::{Heading, ScoreLayout};
use crate::data::dataset::find_class;
use crate::metrics::predictions::{Predictions, ScoreKind, argmax};
use crate::text::truncate;
use csv::StringRecord;
use std::fs::File;
use std::io::{Read, Take};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// The maximum number of characters of a cell that an error message quotes.
const MAX_QUOTED_CHARS: usize = 40;

/// The size of the CSV reader's buffer, which may hold bytes of the lines that follow the current one.
const BUFFER_BYTES: usize = 8 << 10;

/// An upper bound on the length of an `f64` without an exponent.
const MAX_NUMBER_BYTES: u64 = 400;

/// The requirements on a program's predictions file. Error messages are predicates whose subject is the program.
pub(crate) struct ExpectedPredictions<'a> {
    /// The class names.
    pub classes: &'a [String],
    /// Whether each class has training rows, and so requires a score column.
    pub has_training_rows: &'a [bool],
    /// The number of test rows.
    pub row_count: usize,
    /// The type of the scores.
    pub kind: ScoreKind,
}

/// The column indices of a file.
struct Columns {
    predicted: Option<usize>,
    scores: Vec<usize>,
    score_layout: ScoreLayout,
}

fn quote_cell(text: &str) -> String {
    format!("`{}`", truncate(text, MAX_QUOTED_CHARS).replace(char::is_control, " "))
}

impl ExpectedPredictions<'_> {
    /// An upper bound for the header or a row: a row name, and a quoted label or a number for each class.
    fn compute_max_line_bytes(&self) -> u64 {
        4096 + self.classes.iter().map(|class| MAX_NUMBER_BYTES + 4 * class.len() as u64).sum::<u64>()
    }

    /// Rejects a file that cannot become valid, so that the program can be stopped while it writes.
    pub(crate) fn check_file(&self, path: &Path) -> Result<(), String> {
        let max_bytes = (self.row_count as u64 + 1) * self.compute_max_line_bytes();
        match path.metadata() {
            Ok(file) if !file.is_file() => Err("made its last argument something other than a regular file".into()),
            Ok(file) if file.len() > max_bytes => {
                Err(format!("wrote more than {max_bytes} bytes of predictions for {} test rows", self.row_count))
            }
            _ => Ok(()),
        }
    }

    /// Reads the predictions at `path`.
    pub(crate) fn read_file(&self, path: &Path) -> Result<Predictions, String> {
        self.check_file(path)?;
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
        let file = file.map_err(|_| "wrote no predictions to its last argument")?;
        let mut reader =
            csv::ReaderBuilder::new().has_headers(false).buffer_capacity(BUFFER_BYTES).from_reader(file.take(0));
        let mut record = StringRecord::new();
        self.read_record(&mut reader, &mut record)?;
        let columns = self.parse_header(&record)?;
        let mut predictions =
            Predictions { labels: Vec::new(), scores: Vec::new(), class_count: self.classes.len(), kind: self.kind };
        while self.read_record(&mut reader, &mut record)? {
            if predictions.labels.len() == self.row_count {
                return Err(format!("wrote more predictions than the {} test rows", self.row_count));
            }
            let line = record.position().map_or(0, csv::Position::line);
            self.append_row(&columns, &record, &mut predictions)
                .map_err(|message| format!("wrote, on line {line}, {message}"))?;
        }
        match predictions.labels.len() {
            count if count < self.row_count => {
                Err(format!("wrote {count} predictions for {} test rows", self.row_count))
            }
            _ => Ok(predictions),
        }
    }

    /// Reads one line into `record`, in bounded memory. Returns `false` at the end of the file.
    fn read_record(&self, reader: &mut csv::Reader<Take<File>>, record: &mut StringRecord) -> Result<bool, String> {
        let max_bytes = self.compute_max_line_bytes();
        reader.get_mut().set_limit(max_bytes + 2 * BUFFER_BYTES as u64);
        let result = reader.read_record(record);
        if reader.get_ref().limit() == 0 {
            return Err(format!("wrote a line of more than {max_bytes} bytes"));
        }
        result.map_err(|error| format!("wrote malformed predictions ({error})"))
    }

    fn parse_class(&self, label: &str) -> Result<usize, String> {
        let class = find_class(self.classes, label).or_else(|| find_class(self.classes, label.trim()));
        class.ok_or_else(|| format!("{}, which is not a class", quote_cell(label)))
    }

    fn parse_header(&self, header: &StringRecord) -> Result<Columns, String> {
        const HEADER_HELP: &str = "the first line must name `predicted`, `score:<class>` columns, or both";
        let mut columns =
            Columns { predicted: None, scores: Vec::new(), score_layout: ScoreLayout::new(self.classes.len()) };
        // R and pandas write row names under an empty heading.
        for (index, heading) in header.iter().enumerate().filter(|(_, heading)| !heading.is_empty()) {
            let is_new = match Heading::from_text(heading) {
                Heading::Predicted => columns.predicted.replace(index).is_none(),
                Heading::Score(label) => {
                    let class = self.parse_class(label).map_err(|message| format!("scored {message}"))?;
                    columns.scores.push(index);
                    columns.score_layout.add_column(class)
                }
                Heading::Other => return Err(format!("wrote the column {}; {HEADER_HELP}", quote_cell(heading))),
            };
            if !is_new {
                return Err(format!("wrote the column {} twice", quote_cell(heading)));
            }
        }
        if columns.predicted.is_none() && columns.scores.is_empty() {
            return Err(format!("wrote no header; {HEADER_HELP}"));
        }
        match columns.score_layout.find_missing_class(|class| self.has_training_rows[class]) {
            Some(class) => Err(format!("wrote no column `score:{}`", self.classes[class])),
            None => Ok(columns),
        }
    }

    fn append_row(
        &self,
        columns: &Columns,
        record: &StringRecord,
        predictions: &mut Predictions,
    ) -> Result<(), String> {
        let parse_score = |&index: &usize| {
            let score = record[index].trim().parse().ok().filter(|score: &f64| score.is_finite());
            score.ok_or_else(|| format!("the score {}, which is not a finite number", quote_cell(&record[index])))
        };
        let row_start = predictions.scores.len();
        if !columns.scores.is_empty() {
            let values: Vec<f64> = columns.scores.iter().map(parse_score).collect::<Result<_, _>>()?;
            columns.score_layout.append_scores(&values, self.kind, &mut predictions.scores);
            if !self.kind.is_valid_row(&predictions.scores[row_start..]) {
                return Err(
                    "scores that are not probabilities with a sum of 1; for others, set `scores: margin`".into()
                );
            }
        }
        let label = match columns.predicted {
            Some(index) => self.parse_class(&record[index])?,
            None => argmax(&predictions.scores[row_start..]),
        };
        predictions.labels.push(label as u32);
        Ok(())
    }
}
