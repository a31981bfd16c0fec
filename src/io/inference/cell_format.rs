//! What inference decided about the cells of a feature column, so that new rows are converted in the same way.

use super::date_formats::DateOrder;
use crate::io::number::DecimalMark;
use crate::io::raw::column::Token;

/// How the cells of a column that are not plain numbers were converted.
#[derive(Clone, Debug)]
pub(crate) enum CellFormat {
    Numbers(NumberFormat),
    Dates(DateFormat),
    /// Categories or text.
    Strings {
        /// The tokens that were missing values.
        missing: Vec<Token>,
    },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct NumberFormat {
    /// The unit that was removed.
    pub unit: Option<String>,
    /// The decimal mark of the formatted numbers, if there were any.
    pub decimal: Option<DecimalMark>,
    /// Whether a bound such as `90+` stands for its value.
    pub accepts_bounds: bool,
    pub has_percentages: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct DateFormat {
    /// The strftime formats that matched.
    pub formats: Vec<String>,
    /// The order of the fields, if some format depends on it.
    pub order: Option<DateOrder>,
    pub is_time_of_day: bool,
    /// The earliest and the latest date, in days since the Unix epoch, if the dates were text.
    pub day_range: Option<[f64; 2]>,
}
