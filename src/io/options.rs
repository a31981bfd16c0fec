//! Options for reading a data file: column roles, and overrides of format detection.

use super::number::DecimalMark;
use crate::error::SourceLocation;

/// A supported file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    /// Delimited text with any separator.
    Csv,
    /// Weka's ARFF, and KEEL's dialect of it.
    Arff,
    /// LIBSVM and SVMlight.
    Libsvm,
    /// JSON Lines, or a JSON array of records.
    Json,
    /// A workbook: xlsx, xls or ods, as its content shows.
    Xlsx,
    /// Apache Parquet.
    Parquet,
}

/// Which spellings of a target label count as the same class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum LabelMatching {
    /// Equal numbers are one class. Labels that differ only in case are rejected.
    #[default]
    Checked,
    /// Equal numbers are one class, and so are labels that differ only in case.
    Merged,
    /// Each distinct string is a class, and the target is not checked for being continuous.
    Exact,
}

/// Which rows with equal features stay in one fold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum DuplicatePolicy {
    /// Duplicates that are too frequent to be coincidental.
    #[default]
    Auto,
    /// All duplicates.
    Group,
    /// No duplicates: every row is split independently.
    Independent,
}

/// A reference by name to a column, a class or a sheet.
#[derive(Clone, Debug)]
pub(crate) struct NameRef {
    /// The name, or the 1-based number of a column or sheet.
    pub text: String,
    /// The location that an error reports if the reference cannot be resolved.
    pub(crate) location: SourceLocation,
}

impl From<&str> for NameRef {
    fn from(text: &str) -> Self {
        Self { text: text.to_owned(), location: SourceLocation::default() }
    }
}

/// Column roles, and overrides of format detection. The default detects everything.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReadOptions {
    /// The target column.
    pub target: Option<NameRef>,
    /// The positive class.
    pub positive: Option<NameRef>,
    /// The group column: rows with equal values stay in one fold.
    pub group: Option<NameRef>,
    /// The column that orders the rows in time.
    pub time: Option<NameRef>,
    /// The column of sample weights.
    pub weight: Option<NameRef>,
    /// Disables the detection of a subject id (`group: none`).
    pub has_no_group: bool,
    /// Which rows with equal features stay in one fold.
    pub duplicates: DuplicatePolicy,
    /// Disables the detection of id columns, of prose and of a target by its name (`detect_roles: false`).
    pub keeps_roles: bool,
    /// Columns to exclude.
    pub drop: Vec<NameRef>,
    /// Names of columns to exclude if they exist.
    pub ignored: Vec<String>,
    /// Columns to read as categories.
    pub categorical: Vec<NameRef>,
    /// Columns to read as numbers.
    pub numeric: Vec<NameRef>,
    /// Columns to read as raw text, instead of those that are detected as prose.
    pub text: Option<Vec<NameRef>>,
    /// Missing-value markers for every column.
    pub missing: Option<Vec<String>>,
    /// The strftime formats of dates that are ambiguous or not detected.
    pub date_formats: Vec<String>,
    /// Which spellings of a label count as the same class.
    pub labels: LabelMatching,
    /// The file format.
    pub format: Option<Format>,
    /// The encoding of a text file without a byte-order mark.
    pub encoding: Option<&'static encoding_rs::Encoding>,
    /// The ASCII separator, which must not occur in numbers. A space matches any run of spaces and tabs.
    pub separator: Option<u8>,
    /// The ASCII quote character, or `Some(None)` to disable quoting.
    pub quote: Option<Option<u8>>,
    /// The decimal mark.
    pub decimal: Option<DecimalMark>,
    /// Whether the first row names the columns.
    pub header: Option<bool>,
    /// The number of lines to skip before the table.
    pub skip: Option<usize>,
    /// The 1-based numbers of lines, or of rows of a sheet, that are not read.
    pub skip_rows: Vec<usize>,
    /// Whether each column of the file is a sample.
    pub transpose: bool,
    /// The sheet of a workbook.
    pub sheet: Option<NameRef>,
    /// Whether the indices of a LIBSVM file start at 0.
    pub zero_based: Option<bool>,
    /// The memory limit in bytes while reading. The default is most of the machine's memory.
    pub memory_limit: Option<u64>,
}

impl ReadOptions {
    /// Whether a column of prose becomes a text column.
    pub(crate) fn detects_text(&self) -> bool {
        self.text.is_none() && !self.keeps_roles
    }

    /// Whether a subject id may become the group.
    pub(crate) fn detects_group(&self) -> bool {
        self.group.is_none() && !self.has_no_group && !self.keeps_roles
    }
}
