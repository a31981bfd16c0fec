//! The CSV of `foldwise predictions` and of `foldwise predict`.

use crate::error::{Error, Result};
use crate::io::csv_escape::format_csv_field;
use crate::metrics::predictions::Predictions;
use crate::store::fit::{FitKind, FitPlan, StoredFit};
use crate::store::prediction_store::PredictionStore;
use crate::store::records::dataset_entry::DatasetEntry;
use crate::store::records::learner_entry::LearnerEntry;
use std::io::Write;
use std::ops::Range;

/// The output is formatted in chunks of about this many scores, since text takes more memory than the numbers.
const SCORES_PER_CHUNK: usize = 1 << 14;

/// Formats the stored test predictions on one data set, with one line per learner, split and test row.
pub(crate) struct PredictionsCsv<'a> {
    store: &'a PredictionStore,
    plan: FitPlan,
    classes: &'a [String],
    /// `classes` as CSV fields.
    class_fields: Vec<String>,
}

impl<'a> PredictionsCsv<'a> {
    pub(crate) fn new(store: &'a PredictionStore, dataset: &'a DatasetEntry) -> Result<Self> {
        let class_fields = dataset.classes.iter().map(|class| format_csv_field(class)).collect();
        Ok(Self { store, plan: store.read_plan(dataset)?, classes: &dataset.classes, class_fields })
    }

    pub(crate) fn format_header(&self) -> Vec<u8> {
        let score_columns = format_score_headings(self.classes);
        let group_column = if self.plan.groups.is_some() { ",group" } else { "" };
        let weight_column = if self.plan.weights.is_some() { ",weight" } else { "" };
        format!("learner,repeat,fold,row,truth,predicted{score_columns}{group_column}{weight_column}\n").into_bytes()
    }

    /// Reads and formats the predictions of `learner` lazily, in chunks of whole lines.
    pub(crate) fn format_learner(&'a self, learner: &'a LearnerEntry) -> impl Iterator<Item = Result<Vec<u8>>> {
        let name = format_csv_field(&learner.name);
        let rows_per_chunk = SCORES_PER_CHUNK.div_ceil(self.classes.len().max(1));
        let split_fits = &self.plan.fits[..self.plan.fits.partition_point(|planned| planned.kind == FitKind::Split)];
        self.store.read_fits(learner, split_fits).zip(split_fits).flat_map(move |(fit, planned)| {
            let prefix = format!("{name},{},{}", planned.split.repeat, planned.split.fold);
            // A fit that cannot be read yields one chunk: its error.
            let row_count = fit.as_ref().map_or(1, |fit| fit.test_rows.len());
            (0..row_count).step_by(rows_per_chunk).map(move |start| {
                let fit = fit.as_ref().map_err(Error::clone)?;
                Ok(self.format_rows(&prefix, fit, start..row_count.min(start + rows_per_chunk)))
            })
        })
    }

    /// Formats the test rows of `fit` at `indices`. A failed fit has no lines.
    fn format_rows(&self, prefix: &str, fit: &StoredFit, indices: Range<usize>) -> Vec<u8> {
        let Self { plan, class_fields, .. } = self;
        let mut out = Vec::new();
        let Ok(predictions) = &fit.report.outcome else { return out };
        for (index, &row) in indices.clone().zip(&fit.test_rows[indices]) {
            let truth = &class_fields[plan.labels[row as usize] as usize];
            let predicted = &class_fields[predictions.labels[index] as usize];
            _ = write!(out, "{prefix},{},{truth},{predicted}", plan.row_numbers[row as usize]);
            write_scores(predictions, index, &mut out);
            if let Some(groups) = &plan.groups {
                _ = write!(out, ",{}", groups[row as usize]);
            }
            if let Some(weights) = &plan.weights {
                out.push(b',');
                out.extend_from_slice(zmij::Buffer::new().format(weights[row as usize]).as_bytes());
            }
            out.push(b'\n');
        }
        out
    }
}

/// The header and the lines for `predictions`, which are those of every row of a file, in chunks of whole lines.
pub(crate) fn format_new_predictions(predictions: &Predictions, classes: &[String]) -> impl Iterator<Item = Vec<u8>> {
    let header = format!("row,predicted{}\n", format_score_headings(classes)).into_bytes();
    let class_fields: Vec<String> = classes.iter().map(|class| format_csv_field(class)).collect();
    let rows_per_chunk = SCORES_PER_CHUNK.div_ceil(classes.len());
    let format_chunk = move |(labels, first_row): (&[u32], usize)| {
        let mut out = Vec::new();
        for (&label, row) in labels.iter().zip(first_row..) {
            _ = write!(out, "{row},{}", class_fields[label as usize]);
            write_scores(predictions, row, &mut out);
            out.push(b'\n');
        }
        out
    };
    let chunks = predictions.labels.chunks(rows_per_chunk).zip((0..).step_by(rows_per_chunk));
    std::iter::once(header).chain(chunks.map(format_chunk))
}

/// The heading of each class's score, each after a comma.
fn format_score_headings(classes: &[String]) -> String {
    classes.iter().map(|class| format!(",{}", format_csv_field(&format!("score:{class}")))).collect()
}

/// Appends the scores of the row at `index`, each after a comma. They are empty if there are only labels.
fn write_scores(predictions: &Predictions, index: usize, out: &mut Vec<u8>) {
    let mut float_buffer = zmij::Buffer::new();
    for class in 0..predictions.class_count {
        out.push(b',');
        if let Some(&score) = predictions.scores.get(index * predictions.class_count + class) {
            out.extend_from_slice(float_buffer.format(score + 0.0).as_bytes());
        }
    }
}
