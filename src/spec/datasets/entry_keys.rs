//! The keys of one entry of the `datasets` list.

use super::read_options::{read_column_keys, read_file_keys, read_leak_keys, read_positive_key};
use crate::io::options::ReadOptions;
use crate::settings::keys::Keys;
use crate::settings::kinds::{Choice, Count, Name};
use crate::sources::builtin::BUILTIN_DATASETS;
use crate::sources::generators::Generator;
use crate::spec::resampling::{ResamplingKind, ResamplingSpec};
use std::path::Path;

/// The keys that select a source. An entry has exactly one.
pub(super) const SOURCE_KEYS: [&str; 6] = ["path", "builtin", "generate", "openml", "openml_task", "openml_suite"];
const MAX_GENERATED_ROWS: usize = 2_000_000;

/// The values of an entry's keys, before paths and OpenML ids are resolved.
#[derive(Default)]
pub(super) struct EntryKeys {
    pub name: Option<String>,
    pub path: Option<String>,
    pub test_path: Option<String>,
    pub builtin_name: Option<&'static str>,
    pub generator: Option<Generator>,
    pub generated_row_count: usize,
    /// The id or name of an OpenML data set.
    pub openml_dataset: Option<String>,
    pub openml_version: Option<usize>,
    pub openml_task: Option<usize>,
    pub openml_suite: Option<String>,
    pub md5: Option<String>,
    pub options: ReadOptions,
    pub resampling: Option<ResamplingSpec>,
}

impl EntryKeys {
    /// Reads the keys that apply to `source_key`, or all keys if it is `None`.
    pub(super) fn read(keys: &mut Keys, source_key: Option<&str>, spec_directory: &Path) -> Self {
        let applies_to = |sources: &[&str]| source_key.is_none_or(|source| sources.contains(&source));
        let mut entry = Self::default();
        if source_key != Some("openml_suite") {
            entry.name =
                keys.read_optional("name", Name, "The name in tables; by default that of the file or the source.");
        }
        if applies_to(&["path"]) {
            entry.path = keys.read_optional("path", Name, "A data file, relative to the spec.");
            entry.test_path = keys.read_optional("test", Name, "A file of test rows, instead of `resampling`.");
        }
        if applies_to(&["builtin"]) {
            let names: Vec<_> = BUILTIN_DATASETS.iter().map(|builtin| (builtin.name, builtin.name)).collect();
            entry.builtin_name = keys.read_optional("builtin", Choice(&names), "A built-in data set.");
        }
        if applies_to(&["generate"]) {
            entry.generator = keys.read_optional("generate", Choice(&Generator::ALL), "A generator of synthetic rows.");
            entry.generated_row_count =
                keys.value("rows", Count(3, MAX_GENERATED_ROWS), 1000, "The number of rows to generate.");
        }
        if applies_to(&["openml"]) {
            entry.openml_dataset = keys.read_optional("openml", Name, "An OpenML data set, by id or name.");
            entry.openml_version = keys.read_optional(
                "version",
                Count::from(1),
                "The version of an OpenML data set that is given by name.",
            );
        }
        if applies_to(&["openml_task"]) {
            entry.openml_task = keys.read_optional(
                "openml_task",
                Count::from(1),
                "An OpenML task: a data set with its official splits.",
            );
        }
        if applies_to(&["openml_suite"]) {
            entry.openml_suite =
                keys.read_optional("openml_suite", Name, "An OpenML suite, by id or alias: each of its tasks.");
        }
        if applies_to(&["openml", "openml_task"]) {
            entry.md5 = keys.read_optional("md5", Name, "The checksum that the OpenML data must have.");
        }
        entry.options = match source_key {
            None | Some("path") => read_file_keys(keys),
            Some("generate") => ReadOptions { positive: read_positive_key(keys), ..ReadOptions::default() },
            Some("openml_suite") => read_leak_keys(keys),
            Some(_) => read_column_keys(keys),
        };
        entry.resampling = keys.read_optional(
            "resampling",
            ResamplingKind(spec_directory),
            "How this data set is split; overrides the spec's `resampling`.",
        );
        if entry.test_path.is_some() && entry.resampling.is_some() {
            let message = "`test` is one fixed split, so `resampling` has no effect";
            keys.reject_key("resampling", message, "remove one of the two");
        }
        if entry.name.as_ref().is_some_and(|name| name.trim().is_empty() || name.trim() != name) {
            keys.reject_key("name", "the name is empty, or has spaces around it", "write another name");
        }
        entry
    }
}
