//! Where a data set comes from.

use super::builtin::BuiltinDataset;
use super::generators::Generator;
use super::leak_control::prevent_leaks;
use super::openml::source::OpenMlSource;
use crate::data::schema::DEFAULT_TARGET_NAME;
use crate::error::{ErrorKind, Result};
use crate::io::assemble::ParsedDataset;
use crate::io::options::ReadOptions;
use crate::io::source::{ShapeEstimate, Source};
use std::path::{Path, PathBuf};

/// Where a data set comes from.
#[derive(Clone, Debug)]
pub(crate) enum DataSource {
    /// A file in any format, and optionally a file of test rows.
    File {
        path: PathBuf,
        test_path: Option<PathBuf>,
    },
    Builtin(&'static BuiltinDataset),
    Generated {
        generator: Generator,
        row_count: usize,
    },
    OpenMl(Box<OpenMlSource>),
}

impl DataSource {
    /// Reads, downloads or generates the data, and applies leak control. Only a generator uses `seed`.
    pub(crate) fn load_data(&self, options: &ReadOptions, seed: u64) -> Result<ParsedDataset> {
        match self {
            Self::File { path, test_path } => read_files(select_files(path, test_path.as_deref()), options),
            Self::Builtin(builtin) => prevent_leaks(builtin.read(options)?, options),
            // Generated rows are independent by construction.
            Self::Generated { generator, row_count } => {
                generator.validate_memory(*row_count, options)?;
                let mut data = generator.generate_dataset(*row_count, seed);
                data.choose_positive(options.positive.as_ref())?;
                Ok(ParsedDataset::from_dataset(data))
            }
            Self::OpenMl(source) => source.load_data(options, read_files),
        }
    }

    /// Estimates the shape without holding all rows of a file in memory. The estimate is the same on every machine.
    pub(crate) fn estimate_shape(&self, options: &ReadOptions) -> Result<ShapeEstimate> {
        match self {
            Self::File { path, test_path } => select_files(path, test_path.as_deref()).estimate_shape(options),
            Self::Builtin(builtin) => Ok(ShapeEstimate::from_dataset(&builtin.read(options)?.data)),
            Self::Generated { generator, row_count } => Ok(ShapeEstimate {
                shape: generator.compute_shape(*row_count),
                target: DEFAULT_TARGET_NAME.to_owned(),
                group_count: None,
                instant_count: None,
            }),
            Self::OpenMl(source) => source.estimate_shape(options),
        }
    }
}

/// Reads `files` and applies leak control. An error without a more specific kind is one of invalid data.
fn read_files(files: Source, options: &ReadOptions) -> Result<ParsedDataset> {
    files.read_with_problems(options).and_then(|parsed| prevent_leaks(parsed, options)).map_err(|error| {
        match error.kind() {
            ErrorKind::InvalidInput => error.with_kind(ErrorKind::InvalidData),
            _ => error,
        }
    })
}

fn select_files<'a>(path: &'a Path, test_path: Option<&'a Path>) -> Source<'a> {
    test_path.map_or(Source::File(path), |test_path| Source::Split(path, test_path))
}
