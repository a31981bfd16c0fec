//! `tune: auto`, which stands for a search space and for defaults of the `tuning` key.

use crate::error::Result;
use crate::model_selection::racing::SearchMethod;
use crate::settings::kinds::Kind;
use crate::settings::node::{Node, Value};
use crate::spec::registry::LearnerReader;
use crate::spec::tuning_settings::TuningSettings;
use serde_json::Value as Json;

/// The default of `tuning.budget`.
const DEFAULT_BUDGET: usize = 30;

/// Whether `settings` has the dotted `path`, even with the value `null`.
fn contains_path(settings: &Node, path: &str) -> bool {
    match path.split_once('.') {
        Some((key, rest)) => settings.get(key).is_some_and(|inner| contains_path(inner, rest)),
        None => settings.contains_key(path),
    }
}

/// The search space of the learner with the settings `fixed`, without the keys that they set. Fills in the keys that
/// `tuning` lacks, so that the resolved settings describe the search without `auto`. Errors point at `auto`.
pub(super) fn expand_auto(
    reader: &LearnerReader,
    fixed: &Node,
    auto: &Node,
    tuning: &mut TuningSettings,
) -> Result<Node> {
    let defaults = reader.with_separate_conditional_keys().read(fixed)?.settings;
    let type_name = defaults["type"].as_str().unwrap_or_default();
    let Some(Json::Object(mut space)) = reader.registry().create_search_space(&defaults) else {
        let help = match defaults["of"].is_array() {
            true => "give `tune: auto` to the learners in `of`",
            false => "list the values to try, as in `tune: {KEY: [1, 2, 4]}`",
        };
        return Err(auto.create_error(format!("`tune: auto` has no search space for `{type_name}`")).with_help(help));
    };
    space.retain(|path, _| !contains_path(fixed, path));
    if space.is_empty() {
        let error = auto.create_error(format!("every key that `tune: auto` searches for `{type_name}` is already set"));
        return Err(error.with_help("remove `tune`, or the keys that it should select"));
    }
    let get_default = |path: &String| (path.clone(), path.split('.').fold(&defaults, |map, key| &map[key]).clone());
    tuning.first_candidate.get_or_insert_with(|| Node::from_json(&space.keys().map(get_default).collect()));
    tuning.method.get_or_insert(SearchMethod::Racing);
    tuning.budget.get_or_insert(DEFAULT_BUDGET);
    // Several of these ranges end where the key's valid values do.
    tuning.report_edges.get_or_insert(false);
    let create_entry = |(path, values): (String, Json)| (auto.with_value(Value::Text(path)), Node::from_json(&values));
    Ok(auto.with_value(Value::Map(space.into_iter().map(create_entry).collect())))
}
