//! Parses YAML text into [`Node`]s, within limits on its size and depth.

use super::node::{Node, Value};
use super::origin::{Origin, SourceFile};
use crate::error::{Error, ErrorKind, Result, SourceLocation};
use serde::Deserializer;
use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use std::cell::Cell;
use std::collections::HashSet;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// Bounds the expansion of nested aliases.
const MAX_VALUE_COUNT: usize = 200_000;
/// A scalar counts as one more value for each this many bytes, since an alias copies it.
const BYTES_PER_VALUE: usize = 64;
/// The parser's time grows with the square of the depth of brackets, so this is checked before it starts.
const MAX_DEPTH: usize = 100;
const MAX_TEXT_BYTES: usize = 2 << 20;

impl Node {
    /// Parses one YAML document. Errors name `file`.
    pub(crate) fn parse(text: &str, file: &Path) -> Result<Self> {
        check_limits(text).map_err(|error| error.with_kind(ErrorKind::InvalidSpec).in_file(file))?;
        let source = Arc::new(SourceFile::new(file, text));
        let builder = NodeBuilder { origin: Origin::from_root(source.clone()), value_count: &Cell::new(0) };
        let deserializer = serde_yaml::Deserializer::from_str(text);
        let mut root = builder.deserialize(deserializer).map_err(|cause| create_syntax_error(&source, text, cause))?;
        resolve_merge_keys(&mut root)?;
        Ok(root)
    }
}

fn create_syntax_error(source: &SourceFile, text: &str, cause: serde_yaml::Error) -> Error {
    let help = if text.lines().any(|line| line.trim_start_matches(' ').starts_with('\t')) {
        "indent with spaces, not tabs"
    } else if text.contains('\u{a0}') {
        "replace the no-break spaces, which come from web pages and word processors, with plain ones"
    } else {
        "check the indentation and the brackets, and quote text that holds `:`, `#` or a backslash with '...'"
    };
    let position = source.get_position(cause.location());
    let location = SourceLocation::new(move || position.clone());
    location.create_error(format!("this is not valid YAML: {cause}")).with_help(help).with_source(cause)
}

/// Rejects a document that is too large or too deeply nested to parse.
fn check_limits(text: &str) -> Result<()> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(Error::new(format!("the spec has more bytes than the limit of {MAX_TEXT_BYTES}")));
    }
    let mut depth = 0usize;
    for (line_number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim_start().starts_with('#')) {
        for byte in line.bytes() {
            depth = (depth + usize::from(matches!(byte, b'[' | b'{')))
                .saturating_sub(usize::from(matches!(byte, b']' | b'}')));
            if depth > MAX_DEPTH {
                let message = format!("brackets are nested deeper than the limit of {MAX_DEPTH}");
                return Err(Error::new(message).at_line(line_number));
            }
        }
    }
    Ok(())
}

/// Rejects duplicate keys and applies `<<` merge keys.
fn resolve_merge_keys(node: &mut Node) -> Result<()> {
    let entries = match &mut node.value {
        Value::List(items) => return items.iter_mut().try_for_each(resolve_merge_keys),
        Value::Map(entries) => entries,
        _ => return Ok(()),
    };
    let identify_key = |key: &Node| format!("{:?}", key.value);
    let mut seen_keys = HashSet::new();
    for (key, value) in entries.iter_mut() {
        if matches!(key.value, Value::Null | Value::List(_) | Value::Map(_)) {
            return Err(key.create_mismatch_error("a name as the key"));
        }
        if !seen_keys.insert(identify_key(key)) {
            let name = key.to_text().unwrap_or_default();
            return Err(key
                .create_error(format!("duplicate key `{name}`"))
                .with_help("remove or rename one of the two"));
        }
        resolve_merge_keys(value)?;
    }
    let Some(position) = entries.iter().position(|(key, _)| key.is_text("<<")) else { return Ok(()) };
    let (_, merged) = entries.remove(position);
    let mut added = Vec::new();
    for map in if let Value::List(maps) = &merged.value { &maps[..] } else { std::slice::from_ref(&merged) } {
        let Value::Map(merged_entries) = &map.value else { return Err(map.create_mismatch_error("a map to merge")) };
        added.extend(merged_entries.iter().filter(|(key, _)| seen_keys.insert(identify_key(key))).cloned());
    }
    entries.splice(position..position, added);
    Ok(())
}

/// Deserializes the node at `origin`, and counts it in `value_count`.
struct NodeBuilder<'a> {
    origin: Origin,
    value_count: &'a Cell<usize>,
}

impl NodeBuilder<'_> {
    fn create_child(&self, index: usize) -> Self {
        Self { origin: self.origin.create_child(index), value_count: self.value_count }
    }
}

impl<'de> DeserializeSeed<'de> for NodeBuilder<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> std::result::Result<Node, D::Error> {
        if self.value_count.replace(self.value_count.get() + 1) > MAX_VALUE_COUNT {
            return Err(de::Error::custom(format!("more than {MAX_VALUE_COUNT} values, past the limit")));
        }
        let value = deserializer.deserialize_any(&self)?;
        if let Value::Text(text) = &value {
            self.value_count.set(self.value_count.get() + text.len() / BYTES_PER_VALUE);
        }
        Ok(Node { value, origin: Some(self.origin) })
    }
}

macro_rules! visit_scalars {
    ($($method:ident($($value:ident: $type:ty)?) => $result:expr,)*) => {$(
        fn $method<E>(self, $($value: $type)?) -> std::result::Result<Value, E> {
            Ok($result)
        }
    )*};
}

impl<'de> Visitor<'de> for &NodeBuilder<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a value without a `!` tag")
    }

    visit_scalars! {
        visit_unit() => Value::Null,
        visit_none() => Value::Null,
        visit_bool(flag: bool) => Value::Bool(flag),
        visit_i64(integer: i64) => Value::Integer(integer.into()),
        visit_u64(integer: u64) => Value::Integer(integer.into()),
        visit_i128(integer: i128) => Value::Integer(integer),
        visit_u128(integer: u128) => Value::Float(integer as f64),
        visit_f64(number: f64) => Value::Float(number),
        visit_str(text: &str) => Value::Text(text.to_owned()),
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> std::result::Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self.create_child(items.len()))? {
            items.push(item);
        }
        Ok(Value::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> std::result::Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) =
            map.next_entry_seed(self.create_child(2 * entries.len()), self.create_child(2 * entries.len() + 1))?
        {
            entries.push(entry);
        }
        Ok(Value::Map(entries))
    }
}
