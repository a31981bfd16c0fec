//! What a file declares about its columns.

use crate::io::ordered_set::OrderedSet;

pub(crate) const NO_HEADER_WARNING: &str =
    "found no header, so columns go by number; if the first row names them, set `header: true`";

/// The type that a file declares for a column.
#[derive(Clone, Debug)]
pub(crate) enum DeclaredType {
    /// No declaration: the type is inferred from the cells.
    Unknown,
    Numeric,
    /// Categorical, with the categories that occur.
    Categorical,
    /// Categorical, with these categories.
    Nominal(Box<OrderedSet<String>>),
    /// Strings from a typed source, each a quoted token that is neither a number nor a missing-value marker. Unless
    /// `is_categorical`, they may be prose or dates.
    Verbatim {
        is_categorical: bool,
    },
    /// Excluded for this reason, unless the options name the column.
    Excluded(&'static str),
    /// Always excluded, because the column holds this kind of value.
    Unreadable(&'static str),
}

impl DeclaredType {
    /// The index of pandas, or the row names of R.
    pub(crate) const ROW_NAMES: Self = Self::Excluded("row names");
    /// An ARFF string attribute. It is text if it holds prose and, in a dense table, categorical if its values repeat.
    pub(crate) const STRINGS: Self = Self::Excluded("free text (an ARFF string attribute)");
    /// An ARFF date attribute.
    pub(crate) const DATES: Self = Self::Excluded("dates");

    /// Whether a value such as `NA` or `#N/A` stands for itself.
    pub(crate) fn has_exact_values(&self) -> bool {
        matches!(self, Self::Nominal(_) | Self::Verbatim { .. })
    }

    /// Whether every value is a category, whatever it looks like.
    pub(crate) fn is_categorical(&self) -> bool {
        matches!(self, Self::Categorical | Self::Nominal(_) | Self::Verbatim { is_categorical: true })
    }
}

impl PartialEq for DeclaredType {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Unknown, Self::Unknown)
            | (Self::Numeric, Self::Numeric)
            | (Self::Categorical, Self::Categorical) => true,
            (Self::Verbatim { is_categorical: left }, Self::Verbatim { is_categorical: right }) => left == right,
            // The order matters, because it determines the category codes of a sparse file.
            (Self::Nominal(left), Self::Nominal(right)) => left.as_slice() == right.as_slice(),
            (Self::Excluded(left), Self::Excluded(right)) | (Self::Unreadable(left), Self::Unreadable(right)) => {
                left == right
            }
            _ => false,
        }
    }
}

/// The name and the declared type of a column.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ColumnHeader {
    pub name: String,
    pub declared: DeclaredType,
}

/// What a reader knows before the first data row.
#[derive(Default)]
pub(crate) struct Header {
    pub columns: Vec<ColumnHeader>,
    /// Whether the file has no column names, so that they were generated.
    pub has_generated_names: bool,
    /// Whether integers are usual as names, as in pandas, so that one is not mistaken for a column number.
    pub has_integer_names: bool,
    /// Whether the names come from a row that may be data, which only the later rows can show.
    pub may_be_data: bool,
    /// The column that the file declares as its target.
    pub target: Option<usize>,
    /// The columns that the file declares not to be features, ascending.
    pub non_feature_columns: Vec<usize>,
}

impl Header {
    pub(crate) fn iter_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.columns.iter().map(|column| column.name.as_str())
    }
}
