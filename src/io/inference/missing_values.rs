//! Detection of missing-value markers.

use crate::io::number::DecimalMark;
use crate::io::ordered_set::OrderedSet;
use crate::io::raw::column::Token;
use crate::io::raw::header::DeclaredType;
use crate::io::warnings::ColumnWarning;

/// Missing values in every column.
const UNIVERSAL_MARKERS: [&str; 3] = ["", "?", "<null>"];
/// Markers written by R, pandas, spreadsheets and databases. Each could also be a category.
const SOFTWARE_MARKERS: [&str; 6] = ["NA", "NaN", "nan", "<NA>", "#N/A", "\\N"];
/// Missing in numeric columns, compared case-insensitively.
const NUMERIC_MARKERS: [&str; 13] =
    ["na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "none", "missing", ".", "-", "--", "–"];
/// Kept as categories with a warning, because they may also mean a missing value.
const AMBIGUOUS_MARKERS: [&str; 5] = ["None", "N/A", "n/a", "null", "NULL"];

/// Whether `text` is how a spreadsheet shows a failed formula, such as `#DIV/0!`, `#NAME?` or the German `#WERT!`.
pub(crate) fn is_spreadsheet_error(text: &str) -> bool {
    // These lack the final mark. Most are translations of `#N/A`.
    const UNMARKED_NAMES: [&str; 6] = ["N/A", "NV", "N/D", "N/B", "Н/Д", "GETTING_DATA"];
    let is_error_name = |name: &str| {
        name.chars().filter(|c| c.is_uppercase()).count() >= 3
            && name.chars().all(|c| c.is_uppercase() || "/0_.¡¿".contains(c))
    };
    match text.strip_prefix('#') {
        Some(name) => UNMARKED_NAMES.contains(&name) || name.strip_suffix(['!', '?']).is_some_and(is_error_name),
        // LibreOffice numbers its own errors.
        None => text.strip_prefix("Err:5").is_some_and(|code| code.len() == 2 && code.parse::<u8>().is_ok()),
    }
}

/// Whether `text` means missing in a column of numbers.
pub(crate) fn is_missing_marker(text: &str) -> bool {
    UNIVERSAL_MARKERS.contains(&text)
        || SOFTWARE_MARKERS.contains(&text)
        || is_spreadsheet_error(text)
        || NUMERIC_MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(text))
}

/// The missing-value rules of one data set.
pub(crate) struct MissingValueRules<'a> {
    /// The `missing` option, which overrides the heuristics for categories. An empty list also keeps `?` as a category
    /// and suppresses warnings.
    listed: Option<&'a [String]>,
    listed_numbers: Vec<f64>,
    /// Whether a numeric column contains a marker such as `NA`, which is evidence for the file's convention.
    has_numeric_markers: bool,
}

/// The classification of the markers in one categorical column.
#[derive(Default)]
pub(crate) struct CategoryMarkers {
    /// The tokens that are missing values.
    pub missing: OrderedSet<Token>,
    /// A warning for each marker that was classified by a heuristic.
    pub warnings: Vec<ColumnWarning>,
}

impl<'a> MissingValueRules<'a> {
    /// `numeric_column_tokens` are the tokens of the columns that also contain numbers.
    pub(crate) fn new<'w>(
        listed: Option<&'a [String]>,
        mut numeric_column_tokens: impl Iterator<Item = &'w Token>,
    ) -> Self {
        let parse_marker =
            |text: &String| DecimalMark::Point.parse_plain(text).or(DecimalMark::Comma.parse_plain(text));
        Self {
            listed,
            listed_numbers: listed.unwrap_or_default().iter().filter_map(parse_marker).collect(),
            has_numeric_markers: numeric_column_tokens.any(|token| SOFTWARE_MARKERS.contains(&&*token.text)),
        }
    }

    pub(crate) fn has_list(&self) -> bool {
        self.listed.is_some()
    }

    /// Whether `number` is listed as a missing-value sentinel, such as -999.
    pub(crate) fn is_listed_number(&self, number: f64) -> bool {
        self.listed_numbers.contains(&number)
    }

    pub(crate) fn is_listed(&self, text: &str) -> bool {
        self.listed.is_some_and(|listed| {
            listed.iter().any(|marker| marker == text)
                || DecimalMark::Point.parse_plain(text).is_some_and(|number| self.is_listed_number(number))
        })
    }

    pub(crate) fn is_missing_number(&self, text: &str) -> bool {
        is_missing_marker(text) || self.is_listed(text)
    }

    /// Classifies each marker among the `tokens` of a categorical column as a missing value or a category.
    pub(crate) fn classify_category_markers(
        &self,
        tokens: &[(&Token, usize)],
        declared: &DeclaredType,
        is_target: bool,
    ) -> CategoryMarkers {
        let tokens = || tokens.iter().map(|&(token, _)| token);
        let is_always_missing = |token: &Token| match (declared, self.listed) {
            _ if self.is_listed(&token.text) => true,
            (DeclaredType::Nominal(levels), _) => {
                UNIVERSAL_MARKERS.contains(&&*token.text) && !(token.is_quoted && levels.contains(&*token.text))
            }
            (DeclaredType::Verbatim { .. }, _) => UNIVERSAL_MARKERS.contains(&&*token.text) && !token.is_quoted,
            (DeclaredType::Unknown | DeclaredType::Categorical, Some([])) => token.text.is_empty(),
            _ => UNIVERSAL_MARKERS.contains(&&*token.text) || is_spreadsheet_error(&token.text),
        };
        let mut markers = CategoryMarkers {
            missing: tokens().filter(|token| is_always_missing(token)).cloned().collect(),
            warnings: Vec::new(),
        };
        if matches!(self.listed, Some([])) || declared.has_exact_values() {
            return markers;
        }
        let non_markers = || tokens().filter(|token| !is_missing_marker(&token.text));
        let are_numbers = non_markers().count() > 1
            && non_markers().all(|token| DecimalMark::Point.parse_plain(&token.text).is_some());
        let are_booleans =
            || non_markers().all(|token| ["yes", "no", "true", "false"].contains(&&*token.text.to_lowercase()));
        let are_codes = || {
            non_markers().all(|token| {
                token.text.len() > 1 && token.text.len() < 6 && token.text.bytes().all(|b| b.is_ascii_uppercase())
            })
        };
        for token in tokens().filter(|token| is_missing_marker(&token.text) && !is_always_missing(token)) {
            let is_software_marker = SOFTWARE_MARKERS.contains(&&*token.text);
            let missing = if self.listed.is_some() {
                false
            } else if are_numbers {
                !token.text.eq_ignore_ascii_case("none")
            } else if !is_software_marker || token.is_quoted {
                false
            } else if &*token.text != "NA" || non_markers().all(|other| other.is_quoted) || are_booleans() {
                true
            } else {
                // Among `EU` and `APAC`, `NA` is a code. Dropping a class requires more evidence than dropping a
                // category.
                !are_codes() && (!is_target || self.has_numeric_markers)
            };
            if missing {
                markers.missing.insert(token.clone());
            }
            if missing || is_software_marker || AMBIGUOUS_MARKERS.contains(&&*token.text) {
                markers.warnings.push(ColumnWarning::Marker { text: token.text.to_string(), missing });
            }
        }
        markers
    }
}
