//! The dotted paths by which `grid` and `tune` refer to a key of a learner, of a sub-learner or of a step.

use super::step_registry::{PREPROCESS_KEY, TFIDF_TYPE};
use crate::error::Result;
use crate::settings::node::{Node, Value};
use serde_json::json;

const MAX_DOT_COUNT: usize = 16;

/// Sets the dotted `path` in a learner's settings, creating intermediate maps. Errors point at `key`.
pub(super) fn set_path(learner: &mut Node, path: &str, key: &Node, value: Node) -> Result<()> {
    if path.matches('.').count() > MAX_DOT_COUNT {
        return Err(key.create_error(format!("this key has more dots than the limit of {MAX_DOT_COUNT}")));
    }
    set_in_map(learner, path, key, value, true)
}

/// `is_learner` is false within a step and within `params`, where `preprocess` is an ordinary key.
fn set_in_map(map: &mut Node, path: &str, key: &Node, value: Node, is_learner: bool) -> Result<()> {
    let Some((first, rest)) = path.split_once('.') else {
        map.set_key(path, key, value);
        return Ok(());
    };
    let inner = map.remove_key(first);
    let inner = if is_learner && first == PREPROCESS_KEY {
        set_in_steps(inner, rest, key, value)?
    } else {
        let mut inner = inner.unwrap_or_else(|| key.with_value(Value::Map(Vec::new()))).expand_shorthand("type");
        if !matches!(inner.value, Value::Map(_)) {
            return Err(key.create_error(format!("`{first}` is not a map, so a dotted key cannot refer into it")));
        }
        set_in_map(&mut inner, rest, key, value, is_learner && first != "params")?;
        inner
    };
    map.set_key(first, key, inner);
    Ok(())
}

/// The list of `steps` with `path` set. The path starts with the type of a step, or with its index from 0.
/// A path into the default `tfidf` makes it the first of the list.
fn set_in_steps(steps: Option<Node>, path: &str, key: &Node, value: Node) -> Result<Node> {
    let steps = match steps {
        Some(Node { value: Value::List(steps), .. }) => steps,
        single_step => Vec::from_iter(single_step),
    };
    let mut steps: Vec<Node> = steps.iter().map(|step| step.expand_shorthand("type")).collect();
    let Some((name, step_key)) = path.split_once('.') else {
        let error = key.create_error(format!("`preprocess.{path}` names no key of a step"));
        return Err(error.with_help("write `preprocess.TYPE.KEY`, as in `preprocess.select_features.k`"));
    };
    if name == TFIDF_TYPE && !steps.iter().any(|step| step.get("type").and_then(Node::to_text).as_deref() == Some(name))
    {
        let mut default_step = key.with_value(Value::Map(Vec::new()));
        default_step.set_key("type", key, Node::from_json(&json!(name)));
        steps.insert(0, default_step);
    }
    let index = find_step(&steps, name, key)?;
    if step_key == "type" {
        let error = key.create_error("a dotted key cannot change the `type` of a step");
        return Err(
            error.with_help("list whole values of `preprocess`, as in `preprocess: [[], [smote], [undersample]]`")
        );
    }
    set_in_map(&mut steps[index], step_key, key, value, false)?;
    Ok(key.with_value(Value::List(steps)))
}

fn find_step(steps: &[Node], name: &str, key: &Node) -> Result<usize> {
    let get_type = |index: usize| steps[index].get("type").and_then(Node::to_text);
    let is_match = |&index: &usize| index.to_string() == name || get_type(index).is_some_and(|other| other == name);
    match (0..steps.len()).filter(is_match).collect::<Vec<_>>()[..] {
        [index] => Ok(index),
        [] => {
            let error = key.create_error(format!("this learner's `preprocess` has no step `{name}`"));
            let types: Vec<String> = (0..steps.len()).filter_map(get_type).collect();
            Err(match types.is_empty() {
                true => error.with_help(format!("add `preprocess: [{name}]` to the learner")),
                false => error.with_suggestion(name, &types),
            })
        }
        [index, ..] => {
            let error = key.create_error(format!("`preprocess` has several steps of type `{name}`"));
            Err(error.with_help(format!("refer to one by its index from 0, as in `preprocess.{index}.KEY`")))
        }
    }
}
