//! An OpenML data set or task as the source of a data set.

use super::client::{DataFile, OpenMlClient};
use super::metadata::{DatasetDescription, Task};
use crate::data::schema::ColumnRole;
use crate::error::{Error, Result};
use crate::io::assemble::ParsedDataset;
use crate::io::options::ReadOptions;
use crate::io::source::{ShapeEstimate, Source};
use crate::text::join_quoted;

/// An OpenML data set whose metadata has been fetched, and the task that refers to it, if any.
#[derive(Clone, Debug)]
pub(crate) struct OpenMlSource {
    pub client: OpenMlClient,
    pub description: DatasetDescription,
    pub task: Option<Task>,
}

impl OpenMlSource {
    /// Reads the data file with `read_file`, after downloading it if necessary, and adds the warnings about it.
    pub(crate) fn load_data(
        &self,
        options: &ReadOptions,
        read_file: impl FnOnce(Source, &ReadOptions) -> Result<ParsedDataset>,
    ) -> Result<ParsedDataset> {
        let options = self.complete_options(options)?;
        let file = self.client.fetch_data_file(&self.description)?;
        let mut parsed = read_file(Source::File(file.path()), &options)?;
        let is_in_use = |name: &str| {
            let schema = parsed.data.schema();
            name == schema.target_name()
                || schema.iter().any(|column| column.role == ColumnRole::Feature && column.name == name)
        };
        let excluded: Vec<_> = self.get_multiple_targets().iter().filter(|name| !is_in_use(name)).collect();
        if !excluded.is_empty() {
            parsed.warnings.push(format!("left out {}: OpenML declares several targets", join_quoted(&excluded)));
        }
        if let DataFile::Parquet(_) = file {
            let warning = "OpenML's ARFF file was unavailable, so this is its Parquet file, which has no checksum";
            parsed.warnings.push(warning.to_owned());
        }
        parsed.warnings.extend_from_slice(&self.description.warnings);
        Ok(parsed)
    }

    /// Estimates the shape of the data file, after downloading it if necessary.
    pub(crate) fn estimate_shape(&self, options: &ReadOptions) -> Result<ShapeEstimate> {
        let options = self.complete_options(options)?;
        Source::File(self.client.fetch_data_file(&self.description)?.path()).estimate_shape(&options)
    }

    /// The default targets if there are several. They are outcomes of the same row, so none is a feature by default.
    fn get_multiple_targets(&self) -> &[String] {
        let targets = &self.description.targets;
        if targets.len() > 1 { targets } else { &[] }
    }

    /// `options`, with the target and the ignored columns from OpenML's metadata.
    fn complete_options(&self, options: &ReadOptions) -> Result<ReadOptions> {
        let DatasetDescription { id, targets, ignored_columns, .. } = &self.description;
        let target = match (&options.target, &self.task, &targets[..]) {
            (Some(target), ..) => target.clone(),
            (_, Some(Task { target, .. }), _) | (.., [target]) => target.as_str().into(),
            _ => {
                let message = format!("OpenML's data set {id} has {} default targets, not one", targets.len());
                return Err(Error::new(message).with_help("name the column of classes with `target`"));
            }
        };
        let ignored = [ignored_columns, self.get_multiple_targets()].concat();
        Ok(ReadOptions { target: Some(target), ignored, ..options.clone() })
    }
}
