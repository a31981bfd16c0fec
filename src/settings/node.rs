//! A YAML value with its location in the file.

use super::origin::Origin;
use crate::error::{Error, ErrorKind, SourceLocation};
use serde_json::Value as Json;

/// What a [`Node`] holds.
#[derive(Clone, Debug)]
pub(crate) enum Value {
    /// An empty value, `null` or `~`.
    Null,
    /// `true` or `false`; `yes`, `no`, `on` and `off` are text.
    Bool(bool),
    /// A number written without a point or an exponent.
    Integer(i128),
    /// Any other number.
    Float(f64),
    /// Any other scalar.
    Text(String),
    /// A sequence.
    List(Vec<Node>),
    /// Keys and values in the file's order, with merge keys applied.
    Map(Vec<(Node, Node)>),
}

/// A value of a spec.
#[derive(Clone, Debug)]
pub struct Node {
    /// The value.
    pub(crate) value: Value,
    pub(super) origin: Option<Origin>,
}

impl Node {
    /// A value without a location, such as a default or the settings in a manifest.
    pub(crate) fn from_json(json: &Json) -> Self {
        let value = match json {
            Json::Null => Value::Null,
            Json::Bool(flag) => Value::Bool(*flag),
            Json::Number(number) => match number.as_i128() {
                Some(integer) => Value::Integer(integer),
                None => Value::Float(number.as_f64().unwrap_or(f64::NAN)),
            },
            Json::String(text) => Value::Text(text.clone()),
            Json::Array(items) => Value::List(items.iter().map(Self::from_json).collect()),
            Json::Object(map) => Value::Map(
                map.iter()
                    .map(|(key, value)| (Self::from_json(&key.as_str().into()), Self::from_json(value)))
                    .collect(),
            ),
        };
        Self { value, origin: None }
    }

    /// The same value as JSON.
    pub fn to_json(&self) -> Json {
        match &self.value {
            Value::Null => Json::Null,
            Value::Bool(flag) => (*flag).into(),
            Value::Integer(integer) => {
                serde_json::Number::from_i128(*integer).map_or_else(|| (*integer as f64).into(), Json::Number)
            }
            // JSON has no literal for these.
            Value::Float(number) if number.is_nan() => ".nan".into(),
            Value::Float(f64::INFINITY) => ".inf".into(),
            Value::Float(f64::NEG_INFINITY) => "-.inf".into(),
            Value::Float(number) => (*number).into(),
            Value::Text(text) => text.as_str().into(),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(entries) => {
                entries.iter().map(|(key, value)| (key.to_text().unwrap_or_default(), value.to_json())).collect()
            }
        }
    }

    /// Another value with this node's location.
    #[must_use]
    pub(crate) fn with_value(&self, value: Value) -> Self {
        Self { value, origin: self.origin.clone() }
    }

    /// Expands a string to a map that has it under `key`, such as `tree` to `{type: tree}`. Other values are unchanged.
    #[must_use]
    pub(crate) fn expand_shorthand(&self, key: &str) -> Self {
        let Value::Text(_) = self.value else { return self.clone() };
        self.with_value(Value::Map(vec![(self.with_value(Value::Text(key.to_owned())), self.clone())]))
    }

    /// Whether both nodes were parsed from the same location of one document.
    pub(crate) fn has_same_origin(&self, other: &Self) -> bool {
        self.origin.as_ref().map(Origin::path) == other.origin.as_ref().map(Origin::path)
    }

    /// Where this node is written, for an error that is found after the spec has been read.
    pub(crate) fn location(&self) -> SourceLocation {
        let Some(origin) = self.origin.clone() else { return SourceLocation::default() };
        SourceLocation::new(move || origin.find_position())
    }

    /// An error that shows this node's line.
    pub fn create_error(&self, message: impl Into<String>) -> Error {
        Error::new(message).with_kind(ErrorKind::InvalidSpec).or_at(&self.location())
    }

    /// The error for a value of the wrong type or out of range.
    pub fn create_mismatch_error(&self, expected: &str) -> Error {
        let found = match &self.value {
            Value::Null => "nothing".to_owned(),
            Value::List(_) => "a list".to_owned(),
            Value::Map(_) => "a map".to_owned(),
            _ => format!("`{}`", self.to_text().unwrap_or_default()),
        };
        self.create_error(format!("expected {expected}, found {found}"))
    }

    /// The source text of a scalar, so that the name `01` stays `01`.
    pub fn to_text(&self) -> Option<String> {
        let formatted = match &self.value {
            Value::Text(text) => return Some(text.clone()),
            Value::List(_) | Value::Map(_) | Value::Null => return None,
            Value::Bool(flag) => flag.to_string(),
            Value::Integer(integer) => integer.to_string(),
            Value::Float(number) => number.to_string(),
        };
        let is_integer = matches!(self.value, Value::Integer(_));
        Some(self.origin.as_ref().and_then(|origin| origin.find_source_text(is_integer)).unwrap_or(formatted))
    }

    /// The keys and values of a map; none for any other value.
    pub(crate) fn entries(&self) -> &[(Node, Node)] {
        match &self.value {
            Value::Map(entries) => entries,
            _ => &[],
        }
    }

    /// The value under `key`; an empty value counts as absent.
    pub(crate) fn get(&self, key: &str) -> Option<&Node> {
        let (_, found) = self.entries().iter().find(|(name, _)| name.is_text(key))?;
        (!matches!(found.value, Value::Null)).then_some(found)
    }

    /// Whether a map lists `key`, even with an empty value.
    pub(crate) fn contains_key(&self, key: &str) -> bool {
        self.entries().iter().any(|(name, _)| name.is_text(key))
    }

    /// Removes `key` from a map and returns its value.
    pub(crate) fn remove_key(&mut self, key: &str) -> Option<Node> {
        let removed = self.get(key).cloned();
        if let Value::Map(entries) = &mut self.value {
            entries.retain(|(name, _)| !name.is_text(key));
        }
        removed
    }

    /// Sets `key` in a map. Errors about the key point at `key_origin`.
    pub(crate) fn set_key(&mut self, key: &str, key_origin: &Node, value: Node) {
        self.remove_key(key);
        if let Value::Map(entries) = &mut self.value {
            entries.push((key_origin.with_value(Value::Text(key.to_owned())), value));
        }
    }

    pub(super) fn is_text(&self, text: &str) -> bool {
        matches!(&self.value, Value::Text(value) if value == text)
    }
}
