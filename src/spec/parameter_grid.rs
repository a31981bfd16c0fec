//! Expands the lists and ranges under `grid` and `tune` into one learner per combination.

use super::dotted_path::set_path;
use super::range::{MAX_POINT_COUNT, ValueRange};
use super::registry::{ConfiguredLearner, LearnerReader};
use super::step_registry::{PREPROCESS_KEY, TFIDF_TYPE};
use crate::error::{Error, Result};
use crate::random::Stream;
use crate::settings::kinds::Kind;
use crate::settings::node::{Node, Value};
use crate::settings::sklearn_names::translate_nested_name;
use crate::text::join_with_and;
use serde_json::{Value as Json, json};
use std::collections::HashSet;

/// The most combinations in a grid and the grids that enclose it, multiplied.
const MAX_NESTED_POINT_COUNT: usize = 50_000;
/// Bounds the draws of a random search, since a range of integers can have fewer values than the budget.
const MAX_DRAWS_PER_POINT: usize = 30;

/// A learner at one combination of a grid's values.
#[derive(Clone)]
pub(crate) struct GridPoint {
    /// Each key of the grid, with its value at this point.
    pub values: Vec<GridValue>,
    /// The learner.
    pub configured: ConfiguredLearner,
}

/// The value of one key at a [`GridPoint`].
#[derive(Clone)]
pub(crate) struct GridValue {
    /// The dotted path of the key.
    pub key: String,
    /// Its value.
    pub value: Json,
    /// Whether it is at an end of the key's values, so that a better value might lie outside them.
    pub is_on_edge: bool,
}

impl GridPoint {
    /// The values as `c=1,gamma=0.1`.
    pub(crate) fn format_label(&self) -> String {
        self.values
            .iter()
            .map(|GridValue { key, value, .. }| format!("{key}={}", format_value(value)))
            .collect::<Vec<_>>()
            .join(",")
    }
}

/// Formats a value for a learner's name in the tables.
pub(crate) fn format_value(value: &Json) -> String {
    match value {
        Json::String(text) => text.clone(),
        Json::Number(number) if number.is_f64() => {
            let number = number.as_f64().unwrap_or_default();
            if number == 0.0 || (1e-9..1e15).contains(&number.abs()) {
                number.to_string()
            } else {
                format!("{number:e}")
            }
        }
        Json::Array(items) => format!("[{}]", items.iter().map(format_value).collect::<Vec<_>>().join(",")),
        Json::Object(map) => format!(
            "{{{}}}",
            map.iter().map(|(key, value)| format!("{key}:{}", format_value(value))).collect::<Vec<_>>().join(",")
        ),
        other => other.to_string(),
    }
}

/// The values of one key.
struct Axis {
    path: String,
    key: Node,
    values: Vec<Node>,
    /// A range without `steps`, from which a random search draws uniformly on its scale.
    continuous_range: Option<ValueRange>,
}

impl Axis {
    /// Whether `value` is the lowest or highest of three or more numbers, or was drawn near a range's end.
    fn is_on_edge(&self, value: &Json, is_sampled: bool) -> bool {
        let Some(value) = value.as_f64() else { return false };
        if let Some(range) = self.continuous_range.as_ref().filter(|_| is_sampled) {
            return !(0.05..=0.95).contains(&range.compute_position(value));
        }
        // `null`, as in `max_depth: null`, means no limit and counts as infinity.
        let iterate_numbers = || {
            self.values.iter().filter_map(|node| {
                if let Value::Null = node.value { Some(f64::INFINITY) } else { node.to_json().as_f64() }
            })
        };
        iterate_numbers().nth(2).is_some()
            && (iterate_numbers().all(|other| other >= value) || iterate_numbers().all(|other| other <= value))
    }
}

/// The map under `grid` or `tune`, with the rest of the learner's settings.
pub(crate) struct ParameterGrid {
    fixed_settings: Node,
    axes: Vec<Axis>,
    node: Node,
}

impl ParameterGrid {
    /// Reads the map `node`, whose keys are paths into `fixed_settings`.
    pub(crate) fn read(reader: &LearnerReader, fixed_settings: Node, node: &Node) -> Result<Self> {
        if node.entries().is_empty() {
            return Err(node.create_mismatch_error("a map from a key to its values, such as `{c: [0.1, 1, 10]}`"));
        }
        let mut grid = Self { fixed_settings, axes: Vec::new(), node: node.clone() };
        for (key, value) in node.entries() {
            let mut axis = Axis {
                path: key.to_text().unwrap_or_default(),
                key: key.clone(),
                values: Vec::new(),
                continuous_range: None,
            };
            match &value.value {
                Value::List(values) if !values.is_empty() => axis.values.clone_from(values),
                Value::List(_) | Value::Null => {
                    return Err(value.create_error(format!("`{}` has no values to try", axis.path)));
                }
                Value::Map(_) => grid.expand_range(reader, &mut axis, value)?,
                _ => axis.values.push(value.clone()),
            }
            let mut seen = HashSet::new();
            if let Some(repeated) = axis.values.iter().find(|value| !seen.insert(format_value(&value.to_json()))) {
                return Err(repeated.create_error(format!(
                    "`{}` lists `{}` twice",
                    axis.path,
                    format_value(&repeated.to_json())
                )));
            }
            grid.axes.push(axis);
        }
        grid.reject_shifted_step_indices()?;
        Ok(grid)
    }

    /// Fails if a path has the index of a step in a list to which another path adds the default `tfidf`.
    fn reject_shifted_step_indices(&self) -> Result<()> {
        for (owner, _) in
            self.axes.iter().filter_map(|axis| axis.path.split_once(&format!("{PREPROCESS_KEY}.{TFIDF_TYPE}.")))
        {
            let list_path = format!("{owner}{PREPROCESS_KEY}");
            let steps = list_path.split('.').try_fold(&self.fixed_settings, |node, key| node.get(key));
            let is_listed =
                steps.is_some_and(|steps| steps.to_json().to_string().contains(&format!("\"{TFIDF_TYPE}\"")));
            let has_index = |axis: &&Axis| {
                let rest = axis.path.strip_prefix(&list_path).and_then(|rest| rest.strip_prefix('.'));
                rest.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
            };
            if let Some(axis) = self.axes.iter().find(has_index).filter(|_| !is_listed) {
                let error =
                    axis.key.create_error("this index is ambiguous, because `preprocess` does not list `tfidf`");
                return Err(error.with_help("list `tfidf` as the step with index 0"));
            }
        }
        Ok(())
    }

    /// Sets the values of `axis` from the range in `node`.
    fn expand_range(&self, reader: &LearnerReader, axis: &mut Axis, node: &Node) -> Result<()> {
        let range = ValueRange::read(node, |value| self.is_valid_value(reader, &axis.path, value))?;
        axis.values = range.list_values();
        axis.continuous_range = range.is_continuous().then_some(range);
        Ok(())
    }

    /// Whether the fixed settings are valid with `value` at `path`, either alone or with a value of every other key,
    /// since the grid may supply a required one.
    fn is_valid_value(&self, reader: &LearnerReader, path: &str, value: Node) -> bool {
        let is_valid_with = |mut settings: Node| {
            set_path(&mut settings, path, &self.node, value.clone()).is_ok()
                && reader.with_separate_conditional_keys().read(&settings).is_ok()
        };
        is_valid_with(self.fixed_settings.clone()) || self.apply_first_values().is_ok_and(is_valid_with)
    }

    /// The fixed settings with the first value of each list, and the start of each range.
    fn apply_first_values(&self) -> Result<Node> {
        let mut settings = self.fixed_settings.clone();
        for (key, values) in self.node.entries() {
            let first_value = match &values.value {
                Value::List(items) => items.first(),
                _ => values.get("from"),
            };
            set_path(&mut settings, &key.to_text().unwrap_or_default(), key, first_value.unwrap_or(values).clone())?;
        }
        Ok(settings)
    }

    fn count_combinations(&self) -> usize {
        self.axes.iter().fold(1, |product: usize, axis| product.saturating_mul(axis.values.len()))
    }

    /// Every combination, the last key varying fastest.
    pub(crate) fn expand_all(&self, reader: &LearnerReader) -> Result<Vec<GridPoint>> {
        let point_count = self.count_combinations();
        let reader = self.create_point_reader(reader, point_count)?;
        let read_point = |mut index: usize| {
            let mut values = Vec::new();
            for axis in self.axes.iter().rev() {
                values.push(axis.values[index % axis.values.len()].clone());
                index /= axis.values.len();
            }
            values.reverse();
            self.read_point(&reader, values, false)
        };
        (0..point_count).map(read_point).collect()
    }

    /// The candidates of a random search: up to `budget` distinct combinations, or all if there are no more.
    pub(crate) fn sample_points(
        &self,
        reader: &LearnerReader,
        budget: usize,
        stream: Stream,
    ) -> Result<Vec<GridPoint>> {
        let search_reader = reader.with_separate_conditional_keys();
        let is_discrete = self.axes.iter().all(|axis| axis.continuous_range.is_none());
        let points = if is_discrete && self.count_combinations() <= budget {
            self.expand_all(&search_reader)?
        } else {
            self.draw_points(&search_reader, budget, stream)?
        };
        // The search may never draw the value that uses a conditional key, which is not an error in the spec.
        let is_searched = |name| self.axes.iter().any(|axis| axis.path.rsplit('.').next() == Some(name));
        let mut conditional_keys = search_reader.lock_conditional_keys();
        reader
            .lock_conditional_keys()
            .extend(conditional_keys.drain(..).filter(|key| !is_searched(key.controlling_key)));
        Ok(points)
    }

    fn draw_points(&self, reader: &LearnerReader, budget: usize, stream: Stream) -> Result<Vec<GridPoint>> {
        let reader = self.create_point_reader(reader, budget)?;
        let mut rng = stream.to_rng();
        let mut draw_value = |axis: &Axis| match &axis.continuous_range {
            Some(range) => range.interpolate_value(rng.next_uniform()),
            None => axis.values[rng.next_below(axis.values.len())].clone(),
        };
        let mut seen = HashSet::new();
        let draws =
            (0..MAX_DRAWS_PER_POINT * budget).map(|_| self.axes.iter().map(&mut draw_value).collect::<Vec<Node>>());
        let distinct = draws.filter(|values| seen.insert(values.iter().map(Node::to_json).collect::<Vec<_>>()));
        distinct.take(budget).map(|values| self.read_point(&reader, values, true)).collect()
    }

    /// The reader for `point_count` points, unless they exceed a limit.
    fn create_point_reader<'a>(&self, reader: &LearnerReader<'a>, point_count: usize) -> Result<LearnerReader<'a>> {
        let check_limit = |count: usize, limit: usize| {
            if count <= limit {
                return Ok(());
            }
            let error = self.node.create_error(format!("this makes {count} combinations, past the limit of {limit}"));
            Err(error.with_help("list fewer values, or use `tune` with `tuning: {budget: 100}`"))
        };
        let reader = reader.multiply_combinations(point_count);
        check_limit(point_count, MAX_POINT_COUNT)?;
        check_limit(reader.combination_count(), MAX_NESTED_POINT_COUNT)?;
        Ok(reader)
    }

    /// The point whose values are in the map `values`, which must have exactly the keys of this grid.
    pub(crate) fn read_listed_point(&self, reader: &LearnerReader, values: &Node) -> Result<GridPoint> {
        let find_value = |axis: &Axis| {
            let entry = values.entries().iter().find(|(key, _)| key.to_text().as_ref() == Some(&axis.path));
            entry.map(|(_, value)| value.clone())
        };
        match self.axes.iter().map(find_value).collect::<Option<Vec<Node>>>() {
            Some(nodes) if nodes.len() == values.entries().len() => self.read_point(reader, nodes, false),
            _ => {
                let paths = join_with_and(self.axes.iter().map(|axis| format!("`{}`", axis.path)));
                Err(values.create_error(format!("expected a map with one value for each tuned key: {paths}")))
            }
        }
    }

    fn read_point(&self, reader: &LearnerReader, values: Vec<Node>, is_sampled: bool) -> Result<GridPoint> {
        let mut settings = self.fixed_settings.clone();
        for (axis, value) in self.axes.iter().zip(&values) {
            set_path(&mut settings, &axis.path, &axis.key, value.clone())?;
        }
        let configured = reader.read(&settings).map_err(|error| self.suggest_dotted_path(reader, error))?;
        let create_value = |(axis, node): (&Axis, Node)| {
            let value = node.to_json();
            GridValue { key: axis.path.clone(), is_on_edge: axis.is_on_edge(&value, is_sampled), value }
        };
        Ok(GridPoint { values: self.axes.iter().zip(values).map(create_value).collect(), configured })
    }

    /// If `error` is about a key in scikit-learn's nested form, such as `estimator__max_depth` or `svc__C`, suggests
    /// the first translation of it that the learner accepts.
    fn suggest_dotted_path(&self, reader: &LearnerReader, error: Error) -> Error {
        let is_subject =
            |axis: &&Axis| axis.path.contains("__") && error.message().contains(&format!("`{}`", axis.path));
        let Some(axis) = self.axes.iter().find(is_subject) else { return error };
        let paths = translate_nested_name(&axis.path);
        match paths.iter().find(|path| self.is_valid_value(reader, path, axis.values[0].clone())) {
            Some(path) => error.with_replacement(path),
            None => error,
        }
    }

    /// The settings that all `points` have in common, with this grid under `key`. If `tune: auto` stands for different
    /// searches at different points, they are the settings as written, since no one search describes them all.
    pub(crate) fn resolve_settings(&self, key: &str, points: &[GridPoint]) -> Json {
        let mut common = points[0].configured.settings.clone();
        for point in &points[1..] {
            retain_common_settings(&mut common, &point.configured.settings);
        }
        let written = self.fixed_settings.to_json();
        let first_searches = list_searches(&points[0].configured.settings);
        if list_searches(&written).iter().any(|[space, _]| *space == "auto")
            && points.iter().any(|point| list_searches(&point.configured.settings) != first_searches)
        {
            common = written;
        }
        common[key] = self.node.to_json();
        common
    }

    /// The JSON Schema of the map.
    pub(crate) fn json_schema() -> Json {
        let range = ValueRange::json_schema();
        json!({"type": "object", "additionalProperties": {"anyOf": [{"type": ["array", "string", "number", "boolean"]}, range]}})
    }
}

/// The values of `tune` and `tuning.first_candidate` of every tuned learner in `settings`.
fn list_searches(settings: &Json) -> Vec<[&Json; 2]> {
    let own_search = settings.get("tune").map(|space| [space, &settings["tuning"]["first_candidate"]]);
    let entries = settings.as_object().into_iter().flat_map(|map| map.values());
    let children = entries.chain(settings.as_array().into_iter().flatten());
    own_search.into_iter().chain(children.flat_map(list_searches)).collect()
}

/// Removes from `settings` every key whose value differs in `other`, recursively. A list of steps of the same types
/// stays, so that a dotted path still finds its step.
fn retain_common_settings(settings: &mut Json, other: &Json) {
    let Json::Object(map) = settings else { return };
    map.retain(|key, value| match (value, &other[key]) {
        (Json::Array(steps), Json::Array(other_steps))
            if key == PREPROCESS_KEY && have_same_types(steps, other_steps) =>
        {
            for (step, other_step) in steps.iter_mut().zip(other_steps) {
                retain_common_settings(step, other_step);
            }
            true
        }
        (value @ Json::Object(_), other_value @ Json::Object(_)) => {
            retain_common_settings(value, other_value);
            true
        }
        (value, _) => other.get(key) == Some(value),
    });
}

fn have_same_types(steps: &[Json], other_steps: &[Json]) -> bool {
    steps.len() == other_steps.len()
        && steps.iter().zip(other_steps).all(|(step, other)| step["type"].is_string() && step["type"] == other["type"])
}
