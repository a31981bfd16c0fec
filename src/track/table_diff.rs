//! Finds the first value at which stored tables differ from their refit.

use super::stored_results::StoredResults;
use crate::error::Result;
use crate::io::text_table::read_text_table;
use crate::metrics::metric::Metric;
use crate::store::records::dataset_entry::DatasetEntry;
use crate::store::records::learner_entry::LearnerEntry;
use std::collections::HashSet;
use std::path::Path;

struct CsvFile {
    header: Vec<String>,
    rows: Vec<CsvRow>,
}

struct CsvRow {
    line: usize,
    cells: Vec<String>,
}

fn read_csv_file(path: &Path) -> Result<CsvFile> {
    let table = read_text_table(path)?;
    let mut rows = Vec::new();
    table.for_each_row(|line, cells| {
        rows.push(CsvRow { line, cells: cells.iter().map(|&cell| cell.to_owned()).collect() });
        Ok(())
    })?;
    Ok(CsvFile { header: table.header, rows })
}

/// Describes the first line at which two versions of a table differ, in the columns that both have. Lines about a
/// pair of a data set and a learner in `varying_cases` are skipped.
pub(super) fn find_differing_line(
    stored_path: &Path,
    refit_path: &Path,
    varying_cases: &HashSet<[&str; 2]>,
) -> Result<Option<String>> {
    let stored = read_csv_file(stored_path)?;
    let refit = read_csv_file(refit_path)?;
    let name = stored_path.file_name().unwrap_or_default().to_string_lossy();
    if stored.rows.len() != refit.rows.len() {
        return Ok(Some(format!("{name} has {} rows, and {} when refitted", stored.rows.len(), refit.rows.len())));
    }
    for (CsvRow { line, cells }, refit_row) in stored.rows.iter().zip(&refit.rows) {
        let get_refit_cell =
            |column: &str| Some(&*refit_row.cells[refit.header.iter().position(|name| name == column)?]);
        let dataset = get_refit_cell("dataset").unwrap_or_default();
        let mut learners = ["learner", "baseline"].into_iter().filter_map(get_refit_cell);
        if learners.any(|learner| varying_cases.contains(&[dataset, learner])) {
            continue;
        }
        for (column, value) in stored.header.iter().zip(cells) {
            // Holm's adjustment spans all learners, so one that is not deterministic changes every adjusted p-value.
            let may_differ = column == "p_adjusted" && varying_cases.iter().any(|[name, _]| *name == dataset);
            let is_equal =
                |other: &str| other == value || other.parse::<f64>().is_ok_and(|number| value.parse() == Ok(number));
            if let Some(other) = get_refit_cell(column).filter(|other| !may_differ && !is_equal(other)) {
                let learner = get_refit_cell("learner").unwrap_or_default();
                return Ok(Some(format!(
                    "data set {dataset}, learner {learner}: {column} is `{value}` in line {line} of {name} and \
                     `{other}` when refitted"
                )));
            }
        }
    }
    Ok(None)
}

/// Describes the first fold whose score is defined on one side only or, if `must_be_equal`, differs.
pub(super) fn find_differing_fold(
    stored: &StoredResults,
    refit: &StoredResults,
    dataset: &DatasetEntry,
    learner: &LearnerEntry,
    must_be_equal: bool,
) -> Option<String> {
    let get_sides =
        |&metric: &Metric| [stored, refit].map(|side| side.get_scores(&dataset.name, &learner.name, metric));
    let sides_by_metric: Vec<_> = refit.metrics.iter().map(get_sides).collect();
    let [_, first_refit_scores] = sides_by_metric.first()?;
    for split in first_refit_scores.folds.keys() {
        for (metric, sides) in refit.metrics.iter().zip(&sides_by_metric) {
            let [original, refitted] = sides.map(|side| side.folds.get(split));
            if original.map(Option::is_some) == refitted.map(Option::is_some)
                && (original == refitted || !must_be_equal)
            {
                continue;
            }
            let mut failures = refit.manifest.failures.iter();
            let failure = failures.find(|failure| failure.dataset == dataset.name && failure.learner == learner.name);
            return Some(format!(
                "data set {}, learner {}, {split}: {metric} is {} in scores.csv and {} when refitted{}",
                dataset.name,
                learner.name,
                format_score(original),
                format_score(refitted),
                failure.map_or(String::new(), |failure| format!(" (the fit failed: {})", failure.cause))
            ));
        }
    }
    None
}

fn format_score(score: Option<&Option<f64>>) -> String {
    match score {
        None => "absent".to_owned(),
        Some(None) => "empty".to_owned(),
        Some(Some(value)) => value.to_string(),
    }
}
