//! The spec of one learner on one data set, for an older build that rejects the whole spec.
//!
//! Such a build names the line of the first key or value that it does not know. The spec is therefore written with
//! one value on each line, and a rejected one is removed unless it belongs to the learner.

use super::datasets::dataset_spec::DatasetSpec;
use super::experiment::Experiment;
use super::learner_spec::LearnerSpec;
use super::row_names::ROW_NAMES_KEY;
use crate::error::{Error, Result};
use crate::io::text_decoder::read_text;
use crate::settings::node::{Node, Value};
use serde_json::{Value as Json, json};
use std::path::{Path, PathBuf};
use tempfile::TempPath;

/// From the root to a value: at each level, the index of a list's item or of a map's entry.
type NodePath = Vec<usize>;

/// A line of the file, and the value that it belongs to.
struct Line {
    text: String,
    node_path: NodePath,
}

/// A temporary spec file, which is deleted when this is dropped.
pub(crate) struct CaseSpec {
    root: Node,
    path: TempPath,
    /// The value that each line of the file belongs to.
    line_paths: Vec<NodePath>,
    /// The settings that were removed, as `key.key` or `key: item`.
    pub removed_settings: Vec<String>,
}

/// Replaces the value of `key`, if `map` has that key, by the result of `transform`.
fn replace_entry(map: &mut Node, key: &str, transform: impl FnOnce(Node) -> Node) {
    if let Some(value) = map.remove_key(key) {
        map.set_key(key, &value.with_value(Value::Null), transform(value));
    }
}

/// The `learners` map with only the entry of `learner`, whose grid has only that learner's point.
fn select_learner(mut learners: Node, learner: &LearnerSpec) -> Node {
    if let Value::Map(entries) = &mut learners.value {
        entries.retain(|(name, _)| name.to_text().as_ref() == Some(&learner.learner_name));
        for (_, settings) in entries {
            let point: Json = learner.grid_values.iter().map(|(key, value)| (key.clone(), json!([value]))).collect();
            replace_entry(settings, "grid", |_| Node::from_json(&point));
            replace_entry(settings, ROW_NAMES_KEY, |_| Node::from_json(&json!([learner.name])));
        }
    }
    learners
}

/// The `datasets` list with the entry of `dataset` alone. A list with a suite stays whole.
fn select_dataset(mut datasets: Node, experiment: &Experiment, dataset: &DatasetSpec) -> Node {
    let index = experiment.datasets.iter().position(|other| other.name == dataset.name);
    if let (Value::List(entries), Some(index)) = (&mut datasets.value, index)
        && entries.len() == experiment.datasets.len()
    {
        *entries = vec![entries.swap_remove(index)];
    }
    datasets
}

/// A scalar in YAML, with a number spelled as it was typed.
fn format_scalar(node: &Node) -> String {
    match &node.value {
        Value::Text(text) => json!(text).to_string(),
        _ => node.to_text().unwrap_or_else(|| "null".to_owned()),
    }
}

/// Appends `node` in flow style after `prefix`, with each item and entry on a line of its own.
fn format_lines(node: &Node, prefix: &str, node_path: &NodePath, lines: &mut Vec<Line>) {
    let create_line = |text| Line { text, node_path: node_path.clone() };
    let separator = if node_path.is_empty() { "" } else { "," };
    let (opening, closing, children): (_, _, Vec<(String, &Node)>) = match &node.value {
        Value::List(items) => ('[', ']', items.iter().map(|item| (String::new(), item)).collect()),
        Value::Map(entries) => {
            ('{', '}', entries.iter().map(|(key, value)| (format_scalar(key) + ": ", value)).collect())
        }
        _ => return lines.push(create_line(format!("{prefix}{}{separator}", format_scalar(node)))),
    };
    lines.push(create_line(format!("{prefix}{opening}")));
    for (index, (prefix, child)) in children.into_iter().enumerate() {
        format_lines(child, &prefix, &[&node_path[..], &[index]].concat(), lines);
    }
    lines.push(create_line(format!("{closing}{separator}")));
}

/// Removes the value at `route` below `node`, and appends its name to `setting`.
fn remove_value(node: &mut Node, node_path: &[usize], setting: &mut String) {
    match (&mut node.value, node_path) {
        (Value::List(items), &[index]) => {
            *setting += &format!(": {}", items.remove(index).to_text().unwrap_or_default())
        }
        (Value::List(items), &[index, ref rest @ ..]) => remove_value(&mut items[index], rest, setting),
        (Value::Map(entries), &[index, ref rest @ ..]) => {
            *setting += if setting.is_empty() { "" } else { "." };
            *setting += &entries[index].0.to_text().unwrap_or_default();
            if rest.is_empty() {
                entries.remove(index);
            } else {
                remove_value(&mut entries[index].1, rest, setting);
            }
        }
        _ => {}
    }
}

impl CaseSpec {
    /// Writes the spec beside `spec_path`, since paths and commands are relative to that directory.
    pub(crate) fn new(
        spec_path: &Path,
        experiment: &Experiment,
        dataset: &DatasetSpec,
        learner: &LearnerSpec,
    ) -> Result<Self> {
        let mut root = Node::parse(&read_text(spec_path)?, spec_path)?;
        if let Value::Map(entries) = &mut root.value {
            entries.retain(|(key, _)| key.to_text().is_none_or(|key| key != "baseline" && !key.starts_with("x-")));
        }
        replace_entry(&mut root, "learners", |learners| select_learner(learners, learner));
        replace_entry(&mut root, "datasets", |datasets| select_dataset(datasets, experiment, dataset));
        let create_file = || {
            let directory: PathBuf = std::path::absolute(spec_path)?.with_file_name("");
            tempfile::Builder::new().prefix(".foldwise-bench-").suffix(".yaml").tempfile_in(directory)
        };
        let file = create_file().map_err(|cause| Error::from_io("create a temporary spec beside", spec_path, cause))?;
        let mut spec = Self { root, path: file.into_temp_path(), line_paths: Vec::new(), removed_settings: Vec::new() };
        spec.write_file()?;
        Ok(spec)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    fn write_file(&mut self) -> Result<()> {
        let mut lines = Vec::new();
        format_lines(&self.root, "", &NodePath::new(), &mut lines);
        let text: String = lines.iter().flat_map(|line| [&line.text, "\n"]).collect();
        self.line_paths = lines.into_iter().map(|line| line.node_path).collect();
        std::fs::write(&self.path, text).map_err(|cause| Error::from_io("write", &self.path, cause))
    }

    /// The line of this file that the error `message` names, and the rest of the message.
    fn parse_location<'a>(&self, message: &'a str) -> Option<(usize, &'a str)> {
        let (_, rest) = message.split_once(&format!("{}, line ", self.path.file_name()?.display()))?;
        let (line, cause) = rest.split_once(": ")?;
        Some((line.parse().ok()?, cause))
    }

    /// The first line of the error `message`, without a location in this temporary file.
    pub(crate) fn strip_location<'a>(&self, message: &'a str) -> &'a str {
        self.parse_location(message).map_or(message, |(_, cause)| cause).lines().next().unwrap_or_default()
    }

    /// Removes the setting that the error `message` points at. Returns false if it points at the learner, at a
    /// whole data set or at no setting.
    pub(crate) fn remove_rejected(&mut self, message: &str) -> Result<bool> {
        let line = self.parse_location(message).map(|(line, _)| line);
        let Some(node_path) = line.and_then(|line| self.line_paths.get(line.checked_sub(1)?)) else { return Ok(false) };
        let is_removable = match node_path.first().and_then(|&index| self.root.entries()[index].0.to_text()).as_deref()
        {
            None | Some("learners") => false,
            Some("datasets") => node_path.len() > 2,
            Some(_) => true,
        };
        if is_removable {
            let mut setting = String::new();
            remove_value(&mut self.root, node_path, &mut setting);
            self.removed_settings.push(setting);
            self.write_file()?;
        }
        Ok(is_removable)
    }
}
