//! Warnings about the columns of a file.

use crate::text::{join_quoted, pluralize};

/// Formats `names` as ``column `a` `` or ``columns `a`, `b` ``.
pub(crate) fn format_column_list(names: &[impl AsRef<str>]) -> String {
    format!("{} {}", pluralize(names.len(), "column"), join_quoted(names))
}

/// Groups pairs of a topic and a column name by topic, in order of first appearance. Returns one message per topic,
/// from `format_message(topic, column_list)`.
pub(crate) fn group_by_topic<T: PartialEq>(
    items: Vec<(T, &str)>,
    format_message: impl Fn(&T, String) -> String,
) -> Vec<String> {
    let mut groups: Vec<(T, Vec<&str>)> = Vec::new();
    for (topic, name) in items {
        match groups.iter_mut().find(|(group_topic, _)| *group_topic == topic) {
            Some((_, names)) => names.push(name),
            None => groups.push((topic, vec![name])),
        }
    }
    groups.iter().map(|(topic, names)| format_message(topic, format_column_list(names))).collect()
}

/// A decision of type inference that the user should know about.
#[derive(PartialEq)]
pub(crate) enum ColumnWarning {
    NoValues,
    FormattedNumbers,
    Unit(String),
    CappedCounts,
    FreeText,
    Prose,
    Dates,
    /// Dates whose order was inferred.
    OrderedDates {
        first_field: &'static str,
    },
    /// Dates that `date_format` reads.
    GivenDateFormat,
    TimesOfDay,
    MixedTypes,
    CaseVariants,
    NewCategories,
    Marker {
        text: String,
        missing: bool,
    },
}

impl ColumnWarning {
    /// Whether the column was read as dates or times.
    pub(crate) fn is_about_dates(&self) -> bool {
        matches!(self, Self::Dates | Self::OrderedDates { .. } | Self::GivenDateFormat | Self::TimesOfDay)
    }

    /// The warning for `columns`, a list from [`format_column_list`].
    pub(crate) fn format_message(&self, columns: String) -> String {
        match self {
            Self::NoValues => format!("left out {columns}: no values"),
            Self::FormattedNumbers => format!("read formatted numbers in {columns} as numbers"),
            Self::Dates => format!("read dates in {columns} as days since 1970"),
            Self::OrderedDates { first_field } => {
                format!("read dates with the {first_field} first in {columns} as days since 1970")
            }
            Self::GivenDateFormat => format!("read dates of the given format in {columns} as days since 1970"),
            Self::TimesOfDay => format!("read times in {columns} as fractions of a day"),
            Self::Unit(unit) => format!("read {columns} as numbers without the unit `{unit}`"),
            Self::CappedCounts => format!("read counts beside intervals such as `3+` in {columns} as categories"),
            Self::FreeText => format!("left out {columns}: free text, which is used if it is listed under `text`"),
            Self::Prose => format!("read prose in {columns} as text"),
            Self::MixedTypes => format!("read a mix of numbers and words in {columns} as categories"),
            Self::CaseVariants => format!("categories that differ only in letter case are kept apart in {columns}"),
            Self::NewCategories => format!("the test file has categories that the training file lacks in {columns}"),
            Self::Marker { text, missing: true } => {
                format!("`{text}` is taken as missing in {columns}; `missing: []` keeps it as a category")
            }
            Self::Marker { text, missing: false } => {
                format!("`{text}` is kept as a category in {columns}; if it means missing, set `missing: ['{text}']`")
            }
        }
    }
}
