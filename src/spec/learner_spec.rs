//! The `learners` key: expands each entry, and its `grid`, into the learners that the result tables list.

use super::conditional_key::reject_ignored_keys;
use super::parameter_grid::{GridValue, ParameterGrid};
use super::registry::{ConfiguredLearner, LearnerReader};
use super::row_names::{ROW_NAMES_KEY, read_row_names};
use crate::error::{Error, Result, SourceLocation};
use crate::settings::kinds::Kind;
use crate::settings::node::Node;
use serde_json::Value as Json;
use std::collections::HashSet;

const MAX_LEARNER_COUNT: usize = 10_000;

/// A learner of the spec, or one point of its grid.
#[derive(Clone)]
pub(crate) struct LearnerSpec {
    /// Its name in the tables, such as `svm[c=1,gamma=0.1]`.
    pub name: String,
    /// The name of its entry in the spec, such as `svm`.
    pub learner_name: String,
    /// Each key of the grid with its value at this point; empty without a grid.
    pub grid_values: Vec<(String, Json)>,
    /// The learner and its resolved settings.
    pub configured: ConfiguredLearner,
    /// The location of its entry in the spec.
    pub location: SourceLocation,
}

/// The result of reading the `learners` key.
#[derive(Default)]
pub(super) struct LearnerList {
    pub learners: Vec<LearnerSpec>,
    /// The key's value with every default filled in.
    pub settings: serde_json::Map<String, Json>,
    /// The error for the first key that has no effect. The caller decides whether to report it.
    pub ignored_key_error: Option<Error>,
    names: HashSet<String>,
}

impl LearnerList {
    pub(super) fn read(map: &Node, reader: &LearnerReader) -> Result<Self> {
        if map.entries().is_empty() {
            return Err(map
                .create_mismatch_error("a map from names to learners")
                .with_help("write a line such as `cart: {type: tree}` for each, without a dash"));
        }
        let mut list = Self::default();
        for (key, node) in map.entries() {
            let reader = reader.with_separate_conditional_keys();
            list.add_entry(key, node, &reader)?;
            if list.ignored_key_error.is_none() {
                list.ignored_key_error = reject_ignored_keys(&reader.lock_conditional_keys()).err();
            }
        }
        Ok(list)
    }

    fn add_entry(&mut self, key: &Node, node: &Node, reader: &LearnerReader) -> Result<()> {
        let learner_name = key.to_text().unwrap_or_default();
        if learner_name.trim().is_empty() {
            return Err(key.create_error("a learner needs a name"));
        }
        let location = key.location();
        let create_spec = |name, grid_values, configured| LearnerSpec {
            name,
            learner_name: learner_name.clone(),
            grid_values,
            configured,
            location: location.clone(),
        };
        let mut fixed_settings = node.clone();
        let settings = if let Some(grid_node) = fixed_settings.remove_key("grid") {
            reject_tuned_grid_keys(node, &grid_node)?;
            let names_node = fixed_settings.remove_key(ROW_NAMES_KEY);
            let grid = ParameterGrid::read(reader, fixed_settings, &grid_node)?;
            let points = grid.expand_all(reader)?;
            let mut settings = grid.resolve_settings("grid", &points);
            let names = if let Some(node) = names_node {
                let names = read_row_names(&node, &points)?;
                settings[ROW_NAMES_KEY] = names.clone().into();
                names
            } else {
                points.iter().map(|point| format!("{learner_name}[{}]", point.format_label())).collect()
            };
            for (point, name) in points.into_iter().zip(names) {
                let grid_values = point.values.into_iter().map(|GridValue { key, value, .. }| (key, value)).collect();
                self.add_learner(create_spec(name, grid_values, point.configured))?;
            }
            settings
        } else {
            let configured = reader.read(node)?;
            self.add_learner(create_spec(learner_name.clone(), Vec::new(), configured.clone()))?;
            configured.settings
        };
        self.settings.insert(learner_name, settings);
        Ok(())
    }

    fn add_learner(&mut self, learner: LearnerSpec) -> Result<()> {
        let LearnerSpec { name, location, .. } = &learner;
        if !self.names.insert(name.clone()) {
            let error = location.create_error(format!("two rows of the tables would be called `{name}`"));
            return Err(
                error.with_help(format!("rename one learner, or name every key of a grid in its `{ROW_NAMES_KEY}`"))
            );
        }
        if self.learners.len() == MAX_LEARNER_COUNT {
            let message = format!("the learners and their grids make more rows than the limit of {MAX_LEARNER_COUNT}");
            return Err(location.create_error(message));
        }
        self.learners.push(learner);
        Ok(())
    }
}

fn reject_tuned_grid_keys(learner: &Node, grid: &Node) -> Result<()> {
    for (key, _) in learner.get("tune").map_or(&[][..], Node::entries) {
        if grid.get(&key.to_text().unwrap_or_default()).is_some() {
            let error = key.create_error("this key is under both `grid` and `tune`");
            return Err(error.with_help("keep it under one of them"));
        }
    }
    Ok(())
}
