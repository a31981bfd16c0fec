//! The entry point of the readers: from a file, or a training and a test file, to a data set.

use super::assemble::{ParsedDataset, assemble_dataset};
use super::formats::detection::FormatDispatcher;
use super::options::ReadOptions;
use super::part_files::list_data_files;
use super::problems::reject_problems;
use super::raw::rows::RowSampler;
use super::table_builder::TableBuilder;
use crate::data::dataset::{Dataset, Shape};
use crate::error::{ErrorKind, Result};
use std::path::Path;

/// A shape estimate parses about this many bytes, or one row in [`MAX_SAMPLE_STRIDE`] if that is more.
const TARGET_SAMPLE_BYTES: u64 = 512 << 10;
const MAX_SAMPLE_STRIDE: u64 = 32;

/// The input from which a data set is read.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source<'a> {
    /// A file in any format, or a directory of Parquet parts.
    File(&'a Path),
    /// A training file, and a test file that is read with the training file's columns and classes.
    Split(&'a Path, &'a Path),
    /// The bytes of a text format, and the file name to use in errors.
    Bytes(&'a [u8], &'a Path),
}

/// What a sample of the rows shows about a data set.
#[derive(Debug)]
pub(crate) struct ShapeEstimate {
    /// The estimated shape of the whole data set.
    pub shape: Shape,
    /// The name of the target column.
    pub target: String,
    /// The number of groups in the sample, if the `group` key names a column.
    pub group_count: Option<usize>,
    /// The number of distinct times in the sample, if the `time` key names a column.
    pub instant_count: Option<usize>,
}

impl ShapeEstimate {
    /// The exact shape of `data`.
    pub(crate) fn from_dataset(data: &Dataset) -> Self {
        Self {
            shape: data.compute_shape(),
            target: data.schema().target_name().to_owned(),
            group_count: data.groups.iter().flatten().max().map(|&last| last as usize + 1),
            instant_count: data.timeline.as_ref().map(|timeline| timeline.instant_count()),
        }
    }
}

impl Source<'_> {
    /// Reads all rows.
    pub(crate) fn read(self, options: &ReadOptions) -> Result<ParsedDataset> {
        let parsed = self.read_with_problems(options)?;
        reject_problems(&parsed.problems).map_err(|error| error.with_kind(ErrorKind::InvalidData))?;
        Ok(parsed)
    }

    /// Reads all rows. The caller must reject the result if it has [`ParsedDataset::problems`].
    pub(crate) fn read_with_problems(self, options: &ReadOptions) -> Result<ParsedDataset> {
        self.read_sampled(options, None)
    }

    /// Estimates the shape from a deterministic sample of the rows, and holds only that sample in memory.
    pub(crate) fn estimate_shape(self, options: &ReadOptions) -> Result<ShapeEstimate> {
        let stride = (self.measure_file_bytes() / TARGET_SAMPLE_BYTES).min(MAX_SAMPLE_STRIDE) as usize;
        // A sample can fail where the whole file does not, for example if it lacks a class or splits a quoted cell.
        let sample = (stride > 1).then(|| self.read_sampled(options, Some(RowSampler { stride })));
        let ParsedDataset { data, skipped_row_count, .. } = match sample {
            Some(Ok(sample)) if sample.problems.is_empty() => sample,
            _ => self.read(options)?,
        };
        let sampled_row_count = data.row_numbers.last().map_or(1.0, |&last| f64::from(last) + 1.0);
        let labeled_fraction = data.row_count() as f64 / sampled_row_count;
        let row_count = data.row_count() + (skipped_row_count as f64 * labeled_fraction) as usize;
        let sample = ShapeEstimate::from_dataset(&data);
        Ok(ShapeEstimate { shape: sample.shape.with_row_count(row_count), ..sample })
    }

    /// The total size of the files on disk; 0 for bytes in memory.
    fn measure_file_bytes(self) -> u64 {
        let get_size = |path: &Path| -> u64 {
            list_data_files(path).iter().flat_map(|file| file.metadata()).map(|metadata| metadata.len()).sum()
        };
        match self {
            Self::File(path) => get_size(path),
            Self::Split(training, test) => get_size(training) + get_size(test),
            Self::Bytes(..) => 0,
        }
    }

    fn read_sampled(self, options: &ReadOptions, sampler: Option<RowSampler>) -> Result<ParsedDataset> {
        let (Self::File(path) | Self::Split(path, _) | Self::Bytes(_, path)) = self;
        assemble_dataset(options, sampler, |table| self.read_rows(table)).map_err(|error| match error.kind() {
            ErrorKind::InvalidInput => error.in_file(path).with_kind(ErrorKind::InvalidData),
            _ => error.in_file(path),
        })
    }

    fn read_rows(self, table: &mut TableBuilder) -> Result<()> {
        let mut dispatcher = FormatDispatcher::new(table);
        match self {
            Self::File(path) => dispatcher.append_file(path)?,
            Self::Split(training, test) => {
                dispatcher.append_file(training)?;
                dispatcher.append_file(test)?;
            }
            Self::Bytes(bytes, name) => dispatcher.append_bytes(bytes, name)?,
        }
        dispatcher.finish_table()
    }
}
