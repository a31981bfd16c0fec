//! The text of `foldwise list`: the available data sets, learners, steps, resampling methods and metrics.
//!
//! Each function renders one topic for a terminal that is `width` columns wide.

use super::table::cell::Cell;
use super::table::model::Table;
use super::text::{quote_code_spans, wrap_paragraph};
use crate::metrics::metric::Metric;
use crate::settings::keys::KeyInfo;
use crate::sources::builtin::BUILTIN_DATASETS;
use crate::sources::generators::Generator;
use crate::spec::datasets::entry::describe_dataset_keys;
use crate::spec::postprocessing::describe_postprocessing_keys;
use crate::spec::registry::Registry;
use crate::spec::resampling::ResamplingKind;
use crate::spec::step_registry::TypeInfo;
use serde_json::Value as Json;

pub(crate) fn render_datasets(width: usize) -> String {
    let mut table = Table::new("Built-in data sets", ["name", "description", "credit"]);
    for builtin in BUILTIN_DATASETS {
        table.add_row([builtin.name.into(), builtin.description.into(), builtin.credit.into()]);
    }
    table.add_note(format!("Generators: {}.", Generator::ALL.map(|(name, _)| name).join(", ")));
    [table.to_terminal(width), render_keys("Keys of a data set", &describe_dataset_keys(), width)].join("\n")
}

pub(crate) fn render_learners(registry: &Registry, width: usize) -> String {
    let note = "Every learner also takes `preprocess`, `grid`, `row_names`, `tune` and `tuning`.";
    let postprocessing = render_keys("Keys of every learner", &describe_postprocessing_keys(), width);
    [render_types(registry.describe_types(), note, width), postprocessing, render_search_spaces(registry, width)]
        .join("\n")
}

/// What `tune: auto` searches for each type with its default keys.
fn render_search_spaces(registry: &Registry, width: usize) -> String {
    let mut table = Table::new("Search spaces of tune: auto", ["type", "key", "values"]).with_key_columns(2);
    for TypeInfo { name, .. } in registry.describe_types() {
        let configured = registry.read_learner(&name.into()).ok();
        let space = configured.and_then(|configured| registry.create_search_space(&configured.settings));
        for (key, values) in space.iter().filter_map(Json::as_object).flatten() {
            table.add_row([name.into(), Cell::from_text(key), format_value(values).into()]);
        }
    }
    table.to_terminal(width)
}

pub(crate) fn render_steps(registry: &Registry, width: usize) -> String {
    let note =
        "Steps are listed under a learner's `preprocess`. `grid` and `tune` name their keys `preprocess.TYPE.KEY`.";
    render_types(registry.describe_step_types(), note, width)
}

fn render_types(types: Vec<TypeInfo>, note: &str, width: usize) -> String {
    let mut sections = Vec::new();
    for TypeInfo { name, description, keys } in types {
        sections.push(render_keys(&format!("type: {name}. {description}"), &keys, width));
    }
    sections.push(wrap_paragraph(&quote_code_spans(note), width));
    sections.join("\n")
}

pub(crate) fn render_resampling_methods(width: usize) -> String {
    let mut sections = Vec::new();
    for (name, keys) in ResamplingKind::describe_methods() {
        sections.push(render_keys(&format!("method: {name}"), &keys, width));
    }
    sections.join("\n")
}

pub(crate) fn render_metrics(width: usize) -> String {
    wrap_paragraph(&format!("Metrics: {}.", Metric::ALL.map(Metric::name).join(", ")), width)
}

fn render_keys(title: &str, keys: &[KeyInfo], width: usize) -> String {
    let title = quote_code_spans(title);
    if keys.is_empty() {
        return wrap_paragraph(&title, width);
    }
    let mut table = Table::new(title, ["key", "default", "meaning"]);
    for key in keys {
        let default = match &key.default {
            Some(value) => format_value(value),
            None if key.is_required => "required".to_owned(),
            None => String::new(),
        };
        let mut meaning = quote_code_spans(key.description);
        if let Some(choices) = key.schema["enum"].as_array() {
            meaning += &format!(" One of {}.", choices.iter().map(format_value).collect::<Vec<_>>().join(", "));
        }
        table.add_row([key.name.into(), default.into(), meaning.into()]);
    }
    table.to_terminal(width)
}

/// Formats `value` without quotes. A nested learner is shown as its type.
fn format_value(value: &Json) -> String {
    value.get("type").unwrap_or(value).to_string().replace('"', "")
}
