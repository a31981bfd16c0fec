//! Finds the line and the source text of a node.
//!
//! `serde_yaml` gives positions only in errors. So a node stores its path from the root, and its line is found on
//! demand by parsing the text again and raising an error at the end of that path.

use crate::error::Position;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use std::cell::Cell;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A YAML document.
#[derive(Debug)]
pub(super) struct SourceFile {
    file: PathBuf,
    text: String,
    /// Whether it may contain an integer that is not in canonical form, such as `+1` or `0x10`.
    may_have_noncanonical_integers: bool,
}

impl SourceFile {
    pub(super) fn new(file: &Path, text: &str) -> Self {
        let may_have_noncanonical_integers = ["+", "-0", "0x", "0o", "0b"].iter().any(|prefix| text.contains(prefix));
        Self { file: file.to_owned(), text: text.to_owned(), may_have_noncanonical_integers }
    }

    pub(super) fn get_position(&self, location: Option<serde_yaml::Location>) -> Position {
        let line = location.map(|location| location.line());
        let snippet = line.and_then(|line| self.text.lines().nth(line.saturating_sub(1))).map(str::to_owned);
        Position { file: Some(self.file.clone()), line, snippet }
    }
}

/// The document of a node, and the node's path in it.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    source: Arc<SourceFile>,
    /// At each level, the index among a list's items, or among a map's alternating keys and values.
    path: Vec<u32>,
}

impl Origin {
    pub(super) fn from_root(source: Arc<SourceFile>) -> Self {
        Self { source, path: Vec::new() }
    }

    pub(super) fn path(&self) -> &[u32] {
        &self.path
    }

    pub(super) fn create_child(&self, index: usize) -> Self {
        Self { source: self.source.clone(), path: [&self.path[..], &[index as u32]].concat() }
    }

    fn walk_path(&self, source_text: Option<&Cell<Option<String>>>) -> Option<serde_yaml::Location> {
        let deserializer = serde_yaml::Deserializer::from_str(&self.source.text);
        PathWalker { path: &self.path, source_text }.deserialize(deserializer).err()?.location()
    }

    pub(super) fn find_position(&self) -> Position {
        self.source.get_position(self.walk_path(None))
    }

    /// The source text of this scalar, or `None` if formatting its value is certain to give the same text.
    pub(super) fn find_source_text(&self, is_integer: bool) -> Option<String> {
        if is_integer && !self.source.may_have_noncanonical_integers {
            return None;
        }
        let source_text = Cell::new(None);
        self.walk_path(Some(&source_text));
        source_text.take()
    }
}

/// Follows `path` and fails at its end, after storing the scalar there in `source_text` if that is given.
#[derive(Clone, Copy)]
struct PathWalker<'a> {
    path: &'a [u32],
    source_text: Option<&'a Cell<Option<String>>>,
}

impl PathWalker<'_> {
    fn split_first_index<E: de::Error>(self) -> Result<(u32, Self), E> {
        let (&index, path) = self.path.split_first().ok_or_else(|| E::custom("end of path"))?;
        Ok((index, Self { path, ..self }))
    }
}

impl<'de> DeserializeSeed<'de> for PathWalker<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        match self.source_text {
            Some(source_text) if self.path.is_empty() => {
                source_text.set(Some(String::deserialize(deserializer)?));
                Err(de::Error::custom("end of path"))
            }
            _ => deserializer.deserialize_any(self),
        }
    }
}

impl<'de> Visitor<'de> for PathWalker<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let (index, rest) = self.split_first_index()?;
        for _ in 0..index {
            list.next_element::<IgnoredAny>()?;
        }
        list.next_element_seed(rest).map(drop)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (index, rest) = self.split_first_index()?;
        for _ in 0..index / 2 {
            map.next_entry::<IgnoredAny, IgnoredAny>()?;
        }
        if index % 2 == 0 {
            return map.next_key_seed(rest).map(drop);
        }
        map.next_key::<IgnoredAny>()?;
        map.next_value_seed(rest)
    }
}
