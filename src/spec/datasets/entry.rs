//! Reads the entries of the `datasets` list, and resolves their sources.

use super::dataset_spec::DatasetSpec;
use super::entry_keys::{EntryKeys, SOURCE_KEYS};
use crate::error::{Error, Result};
use crate::io::file_names::strip_container_extensions;
use crate::settings::keys::{KeyInfo, Keys};
use crate::settings::node::{Node, Value};
use crate::sources::builtin::BuiltinDataset;
use crate::sources::data_source::DataSource;
use crate::sources::generators::Generator;
use crate::sources::openml::client::OpenMlClient;
use crate::sources::openml::source::OpenMlSource;
use crate::system::paths::format_relative_path;
use serde_json::Value as Json;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// All keys of an entry.
pub(crate) fn describe_dataset_keys() -> Vec<KeyInfo> {
    Keys::describe_keys(|keys| EntryKeys::read(keys, None, Path::new("")))
}

/// Reads the `datasets` list of a spec in `spec_directory`. An OpenML suite is expanded to its tasks.
pub(crate) fn read_datasets(list: &Node, spec_directory: &Path, client: &OpenMlClient) -> Result<Vec<DatasetSpec>> {
    let nodes = if let Value::List(nodes) = &list.value { &nodes[..] } else { std::slice::from_ref(list) };
    if nodes.is_empty() {
        return Err(list
            .create_error("the list of data sets is empty")
            .with_help("add a built-in name, such as `iris`, or a path"));
    }
    let mut reader = EntryReader { spec_directory, client, datasets: Vec::new(), names: HashSet::new() };
    for node in nodes {
        reader.read_entry(node).map_err(|error| error.or_at(&node.location()))?;
    }
    Ok(reader.datasets)
}

/// The source key that an entry consisting only of `name_or_path` stands for.
pub(crate) fn infer_source_key(name_or_path: &str) -> &'static str {
    if Generator::ALL.iter().any(|(name, _)| *name == name_or_path) {
        "generate"
    } else if BuiltinDataset::from_name(name_or_path).is_some() {
        "builtin"
    } else {
        "path"
    }
}

/// The default name of the data set in `file`: the file stem, without extensions such as `.gz` and `.zip`.
pub(crate) fn derive_dataset_name(file: &Path) -> String {
    let file = strip_container_extensions(file);
    file.file_stem().unwrap_or(file.as_os_str()).to_string_lossy().trim().to_owned()
}

/// Expands an entry that is only a name or a path to a map with its source key.
fn expand_shorthand(node: &Node) -> Result<Node> {
    if let Value::Map(_) = node.value {
        return Ok(node.clone());
    }
    let text = node.to_text().ok_or_else(|| node.create_mismatch_error("a built-in name, a path or a map"))?;
    let mut map = node.with_value(Value::Map(Vec::new()));
    map.set_key(infer_source_key(&text), node, node.clone());
    Ok(map)
}

struct EntryReader<'a> {
    spec_directory: &'a Path,
    client: &'a OpenMlClient,
    datasets: Vec<DatasetSpec>,
    /// The names of `datasets`.
    names: HashSet<String>,
}

impl EntryReader<'_> {
    fn read_entry(&mut self, node: &Node) -> Result<()> {
        let mut map = expand_shorthand(node)?;
        let source_keys: Vec<&str> = SOURCE_KEYS.into_iter().filter(|key| map.get(key).is_some()).collect();
        let source_key = if let [key] = source_keys[..] { Some(key) } else { None };
        let (entry, mut settings) = Keys::read(&map, |keys| EntryKeys::read(keys, source_key, self.spec_directory))?;
        if source_key.is_none() {
            let actual = if source_keys.is_empty() { "none".to_owned() } else { source_keys.join(" and ") };
            return Err(node
                .create_error(format!("a data set needs exactly one source, and this has {actual}"))
                .with_help(format!("give one of {}", SOURCE_KEYS.join(", "))));
        }
        if let Some(suite_node) = map.remove_key("openml_suite")
            && let Some(suite) = &entry.openml_suite
        {
            let suite = self.client.fetch_suite(suite)?;
            let first_index = self.datasets.len();
            for task in suite.tasks {
                map.set_key("openml_task", &suite_node, Node::from_json(&task.id.into()));
                self.read_entry(&map)?;
            }
            // A manifest stores warnings by data set, so the suite's first one reports the skipped tasks.
            if let DataSource::OpenMl(source) = &mut self.datasets[first_index].source {
                source.description.warnings.extend(suite.warning);
            }
            return Ok(());
        }
        let source = self.resolve_source(&entry, &mut settings)?;
        let EntryKeys { name, resampling, options, .. } = entry;
        let name = name.unwrap_or_else(|| self.choose_default_name(&source));
        if !self.names.insert(name.clone()) {
            return Err(node
                .create_error(format!("two data sets are called `{name}`"))
                .with_help("give one of them another `name`"));
        }
        settings["name"] = name.as_str().into();
        self.datasets.push(DatasetSpec {
            name,
            resampling,
            settings,
            source,
            options,
            node: map,
            warnings: Vec::new(),
        });
        Ok(())
    }

    /// The source that `entry` selects. The resolved paths or OpenML ids are written to `settings`.
    fn resolve_source(&self, entry: &EntryKeys, settings: &mut Json) -> Result<DataSource> {
        Ok(if let Some(path) = &entry.path {
            DataSource::File {
                path: self.resolve_path(path, &mut settings["path"]),
                test_path: entry.test_path.as_ref().map(|path| self.resolve_path(path, &mut settings["test"])),
            }
        } else if let Some(builtin) = entry.builtin_name.and_then(BuiltinDataset::from_name) {
            DataSource::Builtin(builtin)
        } else if let Some(generator) = entry.generator {
            DataSource::Generated { generator, row_count: entry.generated_row_count }
        } else {
            DataSource::OpenMl(Box::new(self.resolve_openml_source(entry, settings)?))
        })
    }

    /// Resolves `text` against the spec's directory, and writes the normalised relative path to `setting`.
    fn resolve_path(&self, text: &str, setting: &mut Json) -> PathBuf {
        let mut path = self.spec_directory.join(text);
        if !path.exists() {
            // A spec written on Windows may have backslashes.
            path = self.spec_directory.join(text.replace('\\', "/"));
        }
        *setting = format_relative_path(&path, self.spec_directory).into();
        path
    }

    /// Fetches the metadata, and pins the id and the checksum in `settings`, because a name may later refer to
    /// another version.
    fn resolve_openml_source(&self, entry: &EntryKeys, settings: &mut Json) -> Result<OpenMlSource> {
        let task = entry.openml_task.map(|id| self.client.fetch_task(id as u64)).transpose()?;
        let id_or_name = entry.openml_dataset.as_deref().unwrap_or_default();
        let description = match task.as_ref().map(|task| task.dataset_id).or(id_or_name.parse().ok()) {
            Some(_) if entry.openml_version.is_some() => {
                return Err(Error::new("the id of a data set already means one version").with_help("remove `version`"));
            }
            Some(id) => self.client.fetch_description(id)?,
            None => self.client.fetch_description_by_name(id_or_name, entry.openml_version)?,
        };
        let actual_md5 = description.md5.as_deref().unwrap_or("none");
        if let Some(md5) = entry.md5.as_ref().filter(|md5| !md5.eq_ignore_ascii_case(actual_md5)) {
            let message = format!("OpenML's data set {} has the checksum {actual_md5}, not {md5}", description.id);
            return Err(
                Error::new(message).with_help("the data have changed; remove `md5` to use them as they are now")
            );
        }
        settings["md5"] = description.md5.as_deref().into();
        if task.is_none() {
            settings["openml"] = description.id.into();
            settings["version"] = Json::Null;
        }
        Ok(OpenMlSource { client: self.client.clone(), description, task })
    }

    fn choose_default_name(&self, source: &DataSource) -> String {
        match source {
            DataSource::File { path, .. } => derive_dataset_name(path),
            DataSource::Builtin(builtin) => builtin.name.to_owned(),
            DataSource::Generated { generator, .. } => generator.name().to_owned(),
            DataSource::OpenMl(source) => match &source.task {
                Some(task) if self.names.contains(&source.description.name) => {
                    format!("{}-task-{}", source.description.name, task.id)
                }
                _ => source.description.name.clone(),
            },
        }
    }
}
