//! Reads a map key by key. A single pass validates the values, fills in defaults and describes the keys,
//! so the reader, the manifest, the schema and `foldwise list` cannot disagree.

use super::kinds::Kind;
use super::node::{Node, Value};
use super::sklearn_names::suggest_name;
use crate::error::{Error, ErrorKind, Result, SourceLocation};
use serde_json::{Value as Json, json};

/// The description of one key.
#[derive(Clone, Debug)]
pub(crate) struct KeyInfo {
    /// The key.
    pub name: &'static str,
    /// One sentence of help.
    pub description: &'static str,
    /// The JSON Schema of its value.
    pub schema: Json,
    /// The value when the key is absent, if there is one.
    pub default: Option<Json>,
    /// Whether the key must be given.
    pub is_required: bool,
}

/// A map that is being read. An invalid value yields the default and is reported when reading ends, so a reader is
/// straight-line code that requests every key it supports.
///
/// ```
/// use foldwise::settings::{Count, Keys};
///
/// fn read_neighbor_count(keys: &mut Keys) -> usize {
///     keys.value("k", Count::from(1), 5, "The number of neighbors that vote.")
/// }
/// ```
pub struct Keys<'a> {
    node: &'a Node,
    known_keys: Vec<&'static str>,
    /// `Some` only in [`Keys::describe_keys`], since building schemas costs more than reading.
    descriptions: Option<Vec<KeyInfo>>,
    resolved: serde_json::Map<String, Json>,
    error: Option<Error>,
}

impl<'a> Keys<'a> {
    fn new(node: &'a Node, descriptions: Option<Vec<KeyInfo>>) -> Self {
        Self { node, known_keys: Vec::new(), descriptions, resolved: serde_json::Map::new(), error: None }
    }

    /// Runs `reader` on the map `node`. Returns its result and the map with every default filled in.
    pub(crate) fn read<T>(node: &'a Node, reader: impl FnOnce(&mut Keys<'a>) -> T) -> Result<(T, Json)> {
        if !matches!(node.value, Value::Map(_)) {
            return Err(node.create_mismatch_error("a map of `key: value` pairs"));
        }
        let mut keys = Self::new(node, None);
        let value = reader(&mut keys);
        // An unknown key is reported first, since it is the usual cause of a missing one.
        if let Some((key, _)) =
            node.entries().iter().find(|(key, _)| !keys.known_keys.iter().any(|name| key.is_text(name)))
        {
            let name = key.to_text().unwrap_or_default();
            return Err(suggest_name(key.create_error(format!("unknown key `{name}`")), &name, keys.known_keys));
        }
        keys.error.map_or(Ok((value, Json::Object(keys.resolved))), Err)
    }

    /// The keys that `reader` requests.
    pub(crate) fn describe_keys<T>(reader: impl FnOnce(&mut Keys) -> T) -> Vec<KeyInfo> {
        let empty = Node::from_json(&json!({}));
        let mut keys = Keys::new(&empty, Some(Vec::new()));
        reader(&mut keys);
        keys.descriptions.unwrap_or_default()
    }

    /// The JSON Schema of a map with these keys.
    pub(crate) fn build_schema(keys: &[KeyInfo]) -> Json {
        let describe_property = |key: &KeyInfo| {
            let mut schema = key.schema.clone();
            schema["description"] = key.description.into();
            if let Some(default) = &key.default {
                schema["default"] = default.clone();
            }
            (key.name, schema)
        };
        json!({
            "type": "object",
            "properties": keys.iter().map(describe_property).collect::<Json>(),
            "required": keys.iter().filter(|key| key.is_required).map(|key| key.name).collect::<Vec<_>>(),
            "additionalProperties": false,
        })
    }

    /// Reads a key that has a default. `description` is shown by `foldwise list` and in the JSON Schema.
    pub fn value<K: Kind>(
        &mut self,
        name: &'static str,
        kind: K,
        default: K::Value,
        description: &'static str,
    ) -> K::Value {
        self.read_key(name, &kind, Some(&default), false, description).unwrap_or(default)
    }

    /// Reads a key that may be absent.
    pub fn read_optional<K: Kind>(
        &mut self,
        name: &'static str,
        kind: K,
        description: &'static str,
    ) -> Option<K::Value> {
        self.read_key(name, &kind, None, false, description)
    }

    /// Reads a required key. `None` means that reading the map will return an error.
    pub fn read_required<K: Kind>(
        &mut self,
        name: &'static str,
        kind: K,
        description: &'static str,
    ) -> Option<K::Value> {
        if !self.has_value(name) {
            self.reject_key(name, format!("the key `{name}` is missing"), format!("add `{name}`. {description}"));
        }
        self.read_key(name, &kind, None, true, description)
    }

    /// Declares keys that the caller has removed from the map, so that they are suggested for a misspelling.
    pub(crate) fn add_known_keys(&mut self, names: &[&'static str]) {
        self.known_keys.extend(names);
    }

    /// Whether the map gives `name` a value.
    pub fn has_value(&self, name: &str) -> bool {
        self.node.get(name).is_some()
    }

    /// Whether the map lists `name` with the value `null`, which overrides an inherited value.
    pub(crate) fn is_null(&self, name: &str) -> bool {
        self.node.contains_key(name) && !self.has_value(name)
    }

    /// The value of `name`, or else the whole map: where an error about `name` points.
    pub(crate) fn get_node(&self, name: &str) -> &'a Node {
        self.node.get(name).unwrap_or(self.node)
    }

    /// The location of [`Keys::get_node`], for an error that is found later.
    pub(crate) fn get_location(&self, name: &str) -> SourceLocation {
        self.get_node(name).location()
    }

    /// The key `name` itself, if the map has it.
    pub(crate) fn get_key_node(&self, name: &str) -> Option<&'a Node> {
        self.node.entries().iter().map(|(key, _)| key).find(|key| key.is_text(name))
    }

    /// Reports an error at `name` that no single value shows, such as two conflicting keys.
    pub fn reject_key(&mut self, name: &str, message: impl Into<String>, help: impl Into<String>) {
        if self.error.is_none() {
            self.error = Some(self.get_node(name).create_error(message).with_help(help));
        }
    }

    /// Reports `error`, unless one is reported already. Without a location of its own, it points at the key that
    /// [`Error::parameter`] names, or else at the map.
    pub fn report_error(&mut self, error: Error) {
        if self.error.is_none() {
            let node = error.parameter().map_or(self.node, |name| self.get_node(name));
            self.error = Some(error.with_kind(ErrorKind::InvalidSpec).or_at(&node.location()));
        }
    }

    fn read_key<K: Kind>(
        &mut self,
        name: &'static str,
        kind: &K,
        default: Option<&K::Value>,
        is_required: bool,
        description: &'static str,
    ) -> Option<K::Value> {
        self.known_keys.push(name);
        if let Some(descriptions) = &mut self.descriptions {
            let default = default.map(|value| kind.write(value));
            descriptions.push(KeyInfo { name, description, schema: kind.json_schema(), default, is_required });
        }
        let value = self
            .node
            .get(name)
            .and_then(|node| kind.read(node).map_err(|error| _ = self.error.get_or_insert(error)).ok());
        let resolved_value = value.as_ref().or(default).map_or(Json::Null, |value| kind.write(value));
        self.resolved.insert(name.to_owned(), resolved_value);
        value
    }
}
