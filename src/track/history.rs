//! Scores and times over commits, in a CSV file that is only ever appended to.

use super::commits::resolve_revision;
use super::stored_results::StoredResults;
use super::timings::Timings;
use crate::error::{Error, ErrorKind, Result};
use crate::io::csv_escape::{escape_formula, unescape_formula};
use crate::metrics::metric::Metric;
use crate::store::records::manifest::CpuInfo;
use serde::{Deserialize, Serialize};
use std::io::Write;
use std::path::Path;
use std::time::SystemTime;

/// The decimals with which a score is printed.
pub(super) const SCORE_DECIMALS: usize = 4;

/// One score or time at one commit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(super) date: String,
    pub(super) commit: String,
    /// The processor and its vector instructions; never a host name.
    pub(super) machine: String,
    pub(super) study: String,
    pub(super) dataset: String,
    pub(super) learner: String,
    /// A metric's name, `fit_seconds` or `predict_seconds`.
    #[serde(rename = "figure")]
    pub(super) quantity: String,
    pub(super) value: f64,
    /// Whether the same build gives the same value again.
    pub(super) repeatable: bool,
    /// Values are comparable only if this is equal: the data, splits and pooling, or the threads.
    pub(super) conditions: String,
    /// The commit's date and subject, if git knew them. A file that was started without these columns stays so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) commit_date: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) subject: Option<String>,
}

impl Entry {
    fn map_text(mut self, transform: impl Fn(&str) -> String) -> Self {
        let names = [&mut self.commit, &mut self.machine, &mut self.study, &mut self.dataset, &mut self.learner];
        for text in names.into_iter().chain(&mut self.subject) {
            *text = transform(text);
        }
        self
    }

    pub(super) fn is_time(&self) -> bool {
        Metric::from_name(&self.quantity).is_none()
    }

    /// The value at the precision of the tables: [`SCORE_DECIMALS`], or three significant digits of a time.
    pub(super) fn round_value(&self) -> f64 {
        let value = self.value;
        let text = if self.is_time() { format!("{value:.2e}") } else { format!("{value:.SCORE_DECIMALS$}") };
        text.parse().expect("a formatted number parses")
    }
}

/// An entry with the fields that all entries of one recording share.
fn create_entry_template(commit: &str, cpu: &CpuInfo, study: &str) -> Entry {
    let details = resolve_revision(commit).unwrap_or_default();
    Entry {
        commit_date: Some(details.date),
        subject: Some(details.subject),
        date: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        commit: commit.to_owned(),
        machine: format!("{} ({})", cpu.name, cpu.simd),
        study: study.to_owned(),
        ..Entry::default()
    }
}

/// An entry for each estimate in a result directory.
pub(crate) fn create_score_entries(directory: &Path, commit: &str) -> Result<Vec<Entry>> {
    let stored = StoredResults::read(directory)?;
    let manifest = &stored.manifest;
    let template = create_entry_template(commit, &manifest.cpu, &manifest.name);
    let mut entries = Vec::new();
    for dataset in &manifest.datasets {
        let conditions =
            format!("data {:.12}{}", dataset.plan.to_string(), if manifest.pooled { " pooled" } else { "" });
        for learner in &manifest.learners {
            for &metric in &stored.metrics {
                let Some(value) = stored.get_scores(&dataset.name, &learner.name, metric).estimate else { continue };
                entries.push(Entry {
                    dataset: dataset.name.clone(),
                    learner: learner.name.clone(),
                    quantity: metric.name().to_owned(),
                    value,
                    repeatable: learner.repeatable,
                    conditions: conditions.clone(),
                    ..template.clone()
                });
            }
        }
    }
    Ok(entries)
}

/// An entry for each time that `bench` measured.
pub(crate) fn create_timing_entries(timings: &Timings, commit: &str) -> Vec<Entry> {
    let template = create_entry_template(commit, &timings.cpu, &timings.name);
    let mut entries = Vec::new();
    for timing in &timings.results {
        for (quantity, value) in [("fit_seconds", timing.fit_seconds), ("predict_seconds", timing.predict_seconds)] {
            let Some(value) = value else { continue };
            entries.push(Entry {
                dataset: timing.dataset.clone(),
                learner: timing.learner.clone(),
                quantity: quantity.to_owned(),
                value,
                conditions: format!("threads {}", timings.threads),
                ..template.clone()
            });
        }
    }
    entries
}

/// The entries of a history file; none if it does not exist.
pub(crate) fn read_entries(file: &Path) -> Result<Vec<Entry>> {
    if !file.exists() {
        return Ok(Vec::new());
    }
    let convert_csv_error = |cause: csv::Error| {
        Error::new(format!("this is not a foldwise history: {cause}"))
            .with_kind(ErrorKind::InvalidData)
            .with_source(cause)
            .in_file(file)
            .with_help("correct that line, or choose another file with --file")
    };
    let mut reader = csv::Reader::from_path(file).map_err(convert_csv_error)?;
    if reader.headers().is_ok_and(|header| !header.is_empty() && header.get(1) != Some("commit")) {
        return Err(Error::new("this is not a foldwise history")
            .with_kind(ErrorKind::InvalidData)
            .in_file(file)
            .with_help("choose another file with --file"));
    }
    reader
        .deserialize()
        .map(|entry| Ok(Entry::map_text(entry.map_err(convert_csv_error)?, |text| unescape_formula(text).to_owned())))
        .collect()
}

/// Adds `entries` to a history file in one write, and rejects a file of another kind.
pub(crate) fn append_entries(file: &Path, entries: &[Entry]) -> Result<()> {
    read_entries(file)?;
    let write_lines = || {
        std::fs::create_dir_all(file.parent().unwrap_or(file))?;
        let old_content = std::fs::read(file).unwrap_or_default();
        let separator = if old_content.last().is_some_and(|&last| last != b'\n') { b"\n".to_vec() } else { Vec::new() };
        let mut writer = csv::WriterBuilder::new().has_headers(old_content.is_empty()).from_writer(separator);
        let header = csv::Reader::from_reader(&old_content[..]).headers()?.clone();
        let has_commit_details = header.is_empty() || header.iter().any(|column| column == "subject");
        for entry in entries {
            let entry = entry.clone().map_text(|text| escape_formula(text).into_owned());
            writer.serialize(if has_commit_details {
                entry
            } else {
                Entry { commit_date: None, subject: None, ..entry }
            })?;
        }
        let mut output = std::fs::File::options().append(true).create(true).open(file)?;
        // A full disk must not leave half a line behind.
        output
            .write_all(&writer.into_inner().map_err(csv::IntoInnerError::into_error)?)
            .inspect_err(|_| _ = output.set_len(old_content.len() as u64))
    };
    write_lines().map_err(|cause| Error::from_io("write", file, cause))
}
