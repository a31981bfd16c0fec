//! A validated entry of a spec's `datasets` list.

use crate::data::dataset::{Dataset, Shape};
use crate::error::{Error, Result};
use crate::io::assemble::ParsedDataset;
use crate::io::file_schema::FileSchema;
use crate::io::new_rows::reader::{NewRows, read_new_rows};
use crate::io::options::ReadOptions;
use crate::io::part_files::list_data_files;
use crate::io::source::ShapeEstimate;
use crate::resample::method::ResamplingMethod;
use crate::resample::outer::Splits;
use crate::resample::predefined::PredefinedSplits;
use crate::resample::resampling::align_timeline;
use crate::settings::node::Node;
use crate::settings::sklearn_names::suggest_name;
use crate::sources::builtin::BUILTIN_DATASETS;
use crate::sources::data_source::DataSource;
use crate::sources::generators::Generator;
use crate::sources::openml::client::OpenMlClient;
use crate::sources::openml::metadata::Task;
use crate::spec::resampling::ResamplingSpec;
use serde_json::Value as Json;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A validated entry of the `datasets` list, whose data is not loaded yet.
#[derive(Clone, Debug)]
pub(crate) struct DatasetSpec {
    /// The name in tables.
    pub name: String,
    /// The entry's `resampling` key, which overrides the spec's.
    pub resampling: Option<ResamplingSpec>,
    /// The entry with every default filled in and paths relative to the spec. Reading it gives the same data.
    pub settings: Json,
    pub(super) source: DataSource,
    pub(super) options: ReadOptions,
    pub(super) node: Node,
    /// Warnings about the entry's keys.
    pub(super) warnings: Vec<String>,
}

impl DatasetSpec {
    /// Reads, downloads or generates the data, and applies leak control. Only a generator uses `seed`.
    pub(crate) fn load_data(&self, seed: u64) -> Result<ParsedDataset> {
        self.access_source(|source| source.load_data(&self.options, seed))
    }

    /// [`Self::load_data`], with the timeline and the gap that the splits of `resampling` imply for inner splits.
    pub(crate) fn load_for_resampling(&self, resampling: &ResamplingSpec, seed: u64) -> Result<ParsedDataset> {
        let mut parsed = self.load_data(seed)?;
        parsed.warnings.extend_from_slice(&self.warnings);
        let method = self.get_predefined_method().unwrap_or(resampling.method);
        parsed.warnings.extend(align_timeline(&mut parsed.data, method));
        Ok(parsed)
    }

    /// Makes `time_series` the method if the data set has a `time` column and would inherit the `spec_resampling`
    /// that ignores it. `is_explicit` is whether the spec has a `resampling` key.
    pub(in crate::spec) fn apply_time_default(&mut self, spec_resampling: &ResamplingSpec, is_explicit: bool) {
        let inherits_method = self.resampling.is_none() && self.get_predefined_method().is_none();
        if self.options.time.is_none() || !inherits_method || !spec_resampling.method.ignores_time() {
            return;
        }
        let resampling = self.resampling.insert(ResamplingSpec::for_time_series());
        if is_explicit {
            let warning = "the spec's `resampling` would train on rows later than the test rows, so this data set, \
                           which has `time`, uses `time_series`; a `resampling` key in its own entry overrides that";
            self.warnings.push(warning.to_owned());
        } else {
            // The resolved spec always has `resampling`, and must give no warning when it is read back.
            self.settings["resampling"] = resampling.settings.clone();
        }
    }

    /// Reads the file at `path` as new rows of `training`, which this entry loaded from a file with `schema`.
    pub(crate) fn read_new_rows(&self, path: &Path, training: &mut Dataset, schema: &FileSchema) -> Result<NewRows> {
        read_new_rows(path, training, schema, &self.options)
    }

    /// The splits of `data`: those of a `test:` file or of an OpenML task, or else those that `resampling` gives.
    pub(crate) fn create_splits(&self, data: Arc<Dataset>, resampling: &ResamplingSpec, seed: u64) -> Result<Splits> {
        if let Some(test_start) = data.test_start {
            Splits::from_test_file(data, &self.name, test_start)
        } else if let Some(splits) = self.fetch_task_splits(&data)? {
            Splits::from_predefined(data, splits)
        } else {
            resampling.create_splits(data, &self.name, seed)
        }
    }

    /// Sets the number of bytes that the process may occupy while it loads this data set. Larger data are rejected.
    pub(crate) fn set_memory_limit(&mut self, bytes: u64) {
        self.options.memory_limit = Some(bytes);
    }

    /// Estimates the shape without holding all rows of a file in memory. The estimate is the same on every machine.
    pub(crate) fn estimate_shape(&self) -> Result<Shape> {
        self.estimate_shape_and_target().map(|estimate| estimate.shape)
    }

    pub(crate) fn estimate_shape_and_target(&self) -> Result<ShapeEstimate> {
        self.access_source(|source| source.estimate_shape(&self.options))
    }

    /// The regular files that the data come from: [`Self::list_paths`], with each directory replaced by its parts.
    pub(crate) fn list_files(&self) -> Vec<PathBuf> {
        self.list_paths().iter().flat_map(|path| list_data_files(path)).collect()
    }

    /// The user's files or directories that the data come from.
    pub(crate) fn list_paths(&self) -> Vec<PathBuf> {
        match &self.source {
            DataSource::File { path, test_path } => [path].into_iter().chain(test_path).cloned().collect(),
            _ => Vec::new(),
        }
    }

    /// The method of the splits that come with the data, if any do.
    pub(crate) fn get_predefined_method(&self) -> Option<ResamplingMethod> {
        match &self.source {
            DataSource::File { test_path: Some(_), .. } => Some(ResamplingMethod::TestFile),
            _ => self.get_task_with_splits().map(|_| ResamplingMethod::Given),
        }
    }

    /// The OpenML task whose splits are used. The entry's `resampling` key overrides them.
    fn get_task_with_splits(&self) -> Option<(&OpenMlClient, &Task)> {
        let DataSource::OpenMl(source) = &self.source else { return None };
        Some((&source.client, source.task.as_ref().filter(|_| self.resampling.is_none())?))
    }

    fn fetch_task_splits(&self, data: &Dataset) -> Result<Option<PredefinedSplits>> {
        let min_row_count = data.row_numbers.last().map_or(0, |&last| last as usize + 1);
        let splits = self.get_task_with_splits().map(|(client, task)| client.fetch_splits(task, min_row_count));
        splits.transpose().map_err(|error| self.add_location(error))
    }

    /// Validates the paths and calls `access`. An error without a location gets that of this entry.
    fn access_source<T>(&self, access: impl FnOnce(&DataSource) -> Result<T>) -> Result<T> {
        self.validate_paths().and_then(|()| access(&self.source)).map_err(|error| self.add_location(error))
    }

    /// Gives `error` the location of this entry, unless it has one.
    pub(crate) fn add_location(&self, error: Error) -> Error {
        error.or_at(&self.node.location())
    }

    /// Fails if a data file does not exist, or the test file is the training file.
    fn validate_paths(&self) -> Result<()> {
        let DataSource::File { path, test_path } = &self.source else { return Ok(()) };
        let canonicalize = |key: &str, path: &Path| match path.try_exists() {
            Ok(false) => Err(create_not_found_error(self.node.get(key).unwrap_or(&self.node), path)),
            _ => Ok(path.canonicalize().unwrap_or_else(|_| path.to_owned())),
        };
        let training_path = canonicalize("path", path)?;
        if let Some(test_path) = test_path
            && canonicalize("test", test_path)? == training_path
        {
            return Err(Error::new("`test` is the training file, so every row is on both sides")
                .with_help("name another file, or remove `test` to use cross-validation"));
        }
        Ok(())
    }
}

fn create_not_found_error(node: &Node, path: &Path) -> Error {
    let text = node.to_text().unwrap_or_default();
    if !text.contains(['.', '/', '\\']) {
        let names = BUILTIN_DATASETS.iter().map(|builtin| builtin.name).chain(Generator::ALL.map(|(name, _)| name));
        let error = node.create_error(format!("`{text}` is neither a built-in data set nor a file"));
        return suggest_name(error, &text, names);
    }
    let error = node.create_error(format!("there is no file {}", path.display()));
    if text.contains("://") {
        return error.with_help("download the file, and give its path");
    }
    error.with_help("check the path; it is relative to the spec's directory")
}
