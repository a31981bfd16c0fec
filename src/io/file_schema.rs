//! The columns and conventions of a training file, by which a file of new rows is read.

use super::inference::cell_format::CellFormat;
use super::number::DecimalMark;

/// The conventions of a whole file. Each is `None` or false where the format does not have it.
#[derive(Clone, Debug, Default)]
pub(crate) struct FileConventions {
    pub separator: Option<u8>,
    /// Whether the header declares the target, as Orange's does.
    pub is_orange: bool,
    /// Whether the indices of a LIBSVM file start at 1.
    pub is_one_based: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct FileColumn {
    pub name: String,
    pub is_target: bool,
    /// Whether the file declares its categories, so that a marker such as `NA` is not a missing value.
    pub is_nominal: bool,
    /// `None` unless it was converted to a feature. Leak control may still have excluded it.
    pub format: Option<CellFormat>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FileSchema {
    /// Empty for generated data and for a LIBSVM file, which have no header.
    pub columns: Vec<FileColumn>,
    /// Whether the file has no column names, so that they were generated.
    pub has_generated_names: bool,
    /// The decimal mark, if it is known.
    pub decimal: Option<DecimalMark>,
    pub conventions: FileConventions,
}
