//! Accessors for OpenML's JSON, which the server converts from XML: a number may be quoted, and a list of one item is
//! that item.

use serde_json::Value as Json;

/// A string or a number as text.
pub(super) fn read_text(value: &Json) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}

pub(super) fn read_id(value: &Json) -> Option<u64> {
    read_text(value)?.parse().ok()
}

/// The items of a list, a single item, or nothing.
pub(super) fn read_list(value: &Json) -> &[Json] {
    match value {
        Json::Array(items) => items,
        Json::Null => &[],
        item => std::slice::from_ref(item),
    }
}

/// A list of column names. Some uploaders also join them with commas, or quote them.
pub(super) fn read_column_names(value: &Json) -> Vec<String> {
    let mut names = Vec::new();
    for joined in read_list(value).iter().filter_map(read_text) {
        let unquoted = joined.split(',').map(|name| name.trim_matches([' ', '"']));
        names.extend(unquoted.filter(|name| !name.is_empty()).map(str::to_owned));
    }
    names
}
