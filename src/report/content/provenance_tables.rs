//! The tables that record what was run: the data sets, the learners and the digests.

use super::context::ReportContext;
use crate::report::table::cell::Cell;
use crate::report::table::model::Table;
use crate::resample::method::{ResamplingDesign, ResamplingMethod};
use crate::spec::parameter_grid::format_value;
use crate::text::{format_count, truncate};
use serde_json::Value as Json;

/// A short name for `design`, for a table.
fn abbreviate_design(design: &ResamplingDesign) -> String {
    let name = match design.method {
        ResamplingMethod::Cv { folds, repeats: 1, .. } => format!("{folds}-fold CV"),
        ResamplingMethod::Cv { folds, repeats, .. } => format!("{repeats} × {folds}-fold CV"),
        ResamplingMethod::Holdout { repeats, .. } => format_count(repeats, "holdout"),
        ResamplingMethod::TimeSeries { folds, .. } => format!("{folds}-fold time series"),
        ResamplingMethod::Loo => "leave one out".to_owned(),
        ResamplingMethod::Bootstrap { samples, .. } => format_count(samples, "bootstrap"),
        ResamplingMethod::Given => format_count(design.splits, "given split"),
        ResamplingMethod::TestFile => "test file".to_owned(),
    };
    if design.grouped { name + ", grouped" } else { name }
}

/// `settings` in YAML flow style, without null values and without the outermost braces.
fn format_inline_yaml(settings: &Json) -> String {
    let format_nested = |value: &Json| {
        if value.is_object() { format!("{{{}}}", format_inline_yaml(value)) } else { format_inline_yaml(value) }
    };
    match settings {
        Json::Object(map) => {
            let entries = map.iter().filter(|(_, value)| !value.is_null());
            entries.map(|(key, value)| format!("{key}: {}", format_nested(value))).collect::<Vec<_>>().join(", ")
        }
        Json::Array(items) => format!("[{}]", items.iter().map(format_nested).collect::<Vec<_>>().join(", ")),
        scalar => format_value(scalar),
    }
}

impl ReportContext<'_> {
    pub(in crate::report) fn build_dataset_table(&self) -> Table {
        let header = ["data set", "rows", "features", "classes", "target", "positive class", "resampling"];
        let mut table = Table::new("Data sets", header);
        let create_optional_cell = |text: &Option<String>| text.as_ref().map_or_else(Cell::default, Cell::from_text);
        for dataset in &self.manifest.datasets {
            table.add_row([
                Cell::from_text(&dataset.name),
                Cell::from_count(dataset.row_count),
                Cell::from_count(dataset.column_count),
                Cell::from_count(dataset.classes.len()),
                create_optional_cell(&dataset.target),
                create_optional_cell(&dataset.positive),
                abbreviate_design(&dataset.design).into(),
            ]);
        }
        table
    }

    pub(super) fn build_learner_table(&self) -> Table {
        let mut table = Table::new("Learners and their hyperparameters", ["learner", "settings"]);
        for (name, settings) in self.manifest.spec["learners"].as_object().into_iter().flatten() {
            table.add_row([name.into(), format_inline_yaml(settings).into()]);
        }
        table
    }

    pub(super) fn build_provenance_table(&self) -> Table {
        const DIGEST_PREFIX_CHARS: usize = 16;
        let create_digest_cell = |digest: &str| Cell::from_text(truncate(digest, DIGEST_PREFIX_CHARS));
        let mut table = Table::new("Digests", ["data set", "data", "splits"]);
        for dataset in &self.manifest.datasets {
            table.add_row([
                Cell::from_text(&dataset.name),
                create_digest_cell(&dataset.data_hash),
                create_digest_cell(&dataset.splits_hash.to_string()),
            ]);
        }
        let build = &self.manifest.build;
        let cpu = &self.manifest.cpu;
        table.add_note(format!(
            "foldwise {} (build {}) with linfa {}.",
            build.version,
            build.id,
            build.describe_linfa()
        ));
        table.add_note(format!("Processor: {} ({}).", cpu.name, cpu.simd));
        table.add_note("manifest.json holds the whole spec and the full digests; foldwise verify refits from it.");
        table
    }
}
