//! The `row_names` key, which names the rows of a `grid`.

use super::parameter_grid::{GridPoint, format_value};
use crate::error::Result;
use crate::settings::kinds::{Kind, List, Name};
use crate::settings::node::{Node, Value};
use crate::text::format_count;

pub(super) const ROW_NAMES_KEY: &str = "row_names";

/// The name of each of `points`, from the list or the template in `node`.
pub(super) fn read_row_names(node: &Node, points: &[GridPoint]) -> Result<Vec<String>> {
    let names = match &node.value {
        Value::List(_) => List(Name).read(node)?,
        Value::Text(template) => {
            points.iter().map(|point| fill_template(template, point, node)).collect::<Result<_>>()?
        }
        _ => return Err(node.create_mismatch_error("a list of names, or a quoted template such as 'SVM (C = {c})'")),
    };
    if names.len() != points.len() {
        let message = format!(
            "`{ROW_NAMES_KEY}` has {}, and the grid has {}",
            format_count(names.len(), "name"),
            format_count(points.len(), "row")
        );
        return Err(node.create_error(message).with_help("give one name for each row; the last key varies fastest"));
    }
    if names.iter().any(|name| name.trim().is_empty()) {
        return Err(node.create_error(format!("`{ROW_NAMES_KEY}` has an empty name")));
    }
    Ok(names)
}

/// `template` with each `{key}` replaced by the key's value at `point`. Errors point at `node`.
fn fill_template(template: &str, point: &GridPoint, node: &Node) -> Result<String> {
    let mut name = String::new();
    let mut rest = template;
    while let Some((text, tail)) = rest.split_once('{')
        && let Some((key, tail)) = tail.split_once('}')
    {
        let Some(grid_value) = point.values.iter().find(|value| value.key == key) else {
            let error = node.create_error(format!("`{key}` in `{ROW_NAMES_KEY}` is not a key of the grid"));
            return Err(error.with_suggestion(key, point.values.iter().map(|value| &value.key)));
        };
        name += text;
        name += &format_value(&grid_value.value);
        rest = tail;
    }
    Ok(name + rest)
}
