//! The types of value that a key can have.

use super::node::{Node, Value};
use super::sklearn_names::suggest_name;
use crate::error::Result;
use serde_json::{Value as Json, json};

pub use crate::numeric::range::{Count, Number};

/// How one type of value is read from a spec, written to a manifest and described in JSON Schema.
pub trait Kind {
    /// The validated value.
    type Value;

    /// Validates and converts `node`.
    fn read(&self, node: &Node) -> Result<Self::Value>;

    /// JSON that [`Kind::read`] turns back into `value`.
    fn write(&self, value: &Self::Value) -> Json;

    /// The JSON Schema of what [`Kind::read`] accepts.
    fn json_schema(&self) -> Json;
}

/// `true` or `false`, also spelled `yes` and `no` or `on` and `off`.
pub struct Flag;

impl Kind for Flag {
    type Value = bool;

    fn read(&self, node: &Node) -> Result<bool> {
        match &node.value {
            Value::Bool(flag) => Ok(*flag),
            Value::Text(text) if matches!(&*text.to_lowercase(), "yes" | "on" | "true") => Ok(true),
            Value::Text(text) if matches!(&*text.to_lowercase(), "no" | "off" | "false") => Ok(false),
            _ => Err(node.create_mismatch_error("true or false")),
        }
    }

    fn write(&self, value: &bool) -> Json {
        json!(value)
    }

    fn json_schema(&self) -> Json {
        json!({"type": "boolean"})
    }
}

fn parse_number(node: &Node) -> Option<f64> {
    match &node.value {
        Value::Integer(integer) => Some(*integer as f64),
        Value::Float(number) => Some(*number),
        Value::Text(text) => text.trim().parse().ok(),
        _ => None,
    }
}

impl Kind for Count {
    type Value = usize;

    fn read(&self, node: &Node) -> Result<usize> {
        let integer = match node.value {
            Value::Integer(integer) => Some(integer),
            _ => parse_number(node).filter(|number| number.fract() == 0.0).map(|number| number as i128),
        };
        // Any other value is reported like one below the range.
        let integer = integer.unwrap_or(-1);
        self.find_violation(integer).map_or(Ok(integer as usize), |expected| Err(node.create_mismatch_error(&expected)))
    }

    fn write(&self, value: &usize) -> Json {
        json!(value)
    }

    fn json_schema(&self) -> Json {
        json!({"type": "integer", "minimum": self.0, "maximum": self.1})
    }
}

impl Kind for Number {
    type Value = f64;

    fn read(&self, node: &Node) -> Result<f64> {
        let number = parse_number(node).unwrap_or(f64::NAN);
        self.find_violation(number).map_or(Ok(number), |expected| Err(node.create_mismatch_error(expected)))
    }

    fn write(&self, value: &f64) -> Json {
        json!(value)
    }

    fn json_schema(&self) -> Json {
        match self {
            Self::Any => json!({"type": "number"}),
            Self::NonNegative => json!({"type": "number", "minimum": 0}),
            Self::Positive => json!({"type": "number", "exclusiveMinimum": 0}),
            Self::Fraction => json!({"type": "number", "exclusiveMinimum": 0, "maximum": 1}),
            Self::ProperFraction => json!({"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1}),
        }
    }
}

/// Any scalar, as its source text.
pub struct Name;

impl Kind for Name {
    type Value = String;

    fn read(&self, node: &Node) -> Result<String> {
        node.to_text().ok_or_else(|| node.create_mismatch_error("a name"))
    }

    fn write(&self, value: &String) -> Json {
        json!(value)
    }

    fn json_schema(&self) -> Json {
        json!({"type": ["string", "number", "boolean"]})
    }
}

/// One of a fixed set of names, each paired with its value.
pub struct Choice<'a, T>(pub &'a [(&'a str, T)]);

impl<T: Copy + PartialEq> Kind for Choice<'_, T> {
    type Value = T;

    fn read(&self, node: &Node) -> Result<T> {
        let text = node.to_text().unwrap_or_default();
        let found = self.0.iter().find(|(name, _)| *name == text);
        found.map(|(_, value)| *value).ok_or_else(|| {
            let names: Vec<&str> = self.0.iter().map(|(name, _)| *name).collect();
            suggest_name(node.create_mismatch_error(&format!("one of {}", names.join(", "))), &text, names)
        })
    }

    fn write(&self, value: &T) -> Json {
        json!(self.0.iter().find(|(_, other)| other == value).map(|(name, _)| name))
    }

    fn json_schema(&self) -> Json {
        json!({"enum": self.0.iter().map(|(name, _)| name).collect::<Vec<_>>()})
    }
}

/// A list of one kind. A single value is read as a list of one item.
pub struct List<K>(pub K);

impl<K: Kind> Kind for List<K> {
    type Value = Vec<K::Value>;

    fn read(&self, node: &Node) -> Result<Self::Value> {
        match &node.value {
            Value::List(items) => items.iter().map(|item| self.0.read(item)).collect(),
            _ => Ok(vec![self.0.read(node)?]),
        }
    }

    fn write(&self, values: &Self::Value) -> Json {
        values.iter().map(|value| self.0.write(value)).collect()
    }

    fn json_schema(&self) -> Json {
        json!({"anyOf": [{"type": "array", "items": self.0.json_schema()}, self.0.json_schema()]})
    }
}

/// An unvalidated [`Node`], for a value that is read later. The field is its JSON Schema.
pub(crate) struct Raw(pub Json);

impl Kind for Raw {
    type Value = Node;

    fn read(&self, node: &Node) -> Result<Node> {
        Ok(node.clone())
    }

    fn write(&self, value: &Node) -> Json {
        value.to_json()
    }

    fn json_schema(&self) -> Json {
        self.0.clone()
    }
}
