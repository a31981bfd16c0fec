//! Table cells: a typed value with annotations.

use crate::report::weight_sum::WeightSum;
use crate::text::{escape_control_chars, format_decimal, format_signed_decimal};

pub(super) const UNDEFINED: &str = "n/a";

/// An annotation of a cell, shown as a symbol that the table's legend explains.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mark {
    /// The best of those compared.
    Best,
    /// Not significantly different from the best.
    Tied,
    /// Significantly better than the baseline.
    Better,
    /// Significantly worse than the baseline.
    Worse,
    /// Some of its fits failed.
    Failed,
    /// Some of its fits did not converge.
    Unconverged,
    /// The learner is not deterministic.
    NotDeterministic,
}

impl Mark {
    pub(super) fn as_symbol(self) -> &'static str {
        match self {
            Self::Best => "*",
            Self::Tied => "~",
            Self::Better => "▲",
            Self::Worse => "▼",
            Self::Failed => "!",
            Self::Unconverged => "?",
            Self::NotDeterministic => "†",
        }
    }

    pub(super) fn as_description(self) -> &'static str {
        match self {
            Self::Best => "best",
            Self::Tied => "not significantly different from the best",
            Self::Better => "significantly better than the baseline",
            Self::Worse => "significantly worse than the baseline",
            Self::Failed => "fits failed",
            Self::Unconverged => "fits did not converge",
            Self::NotDeterministic => "not deterministic",
        }
    }

    /// Whether Markdown, HTML and LaTeX show this mark as a text style instead of a symbol.
    pub(super) fn is_style(self) -> bool {
        matches!(self, Self::Best | Self::Tied)
    }
}

/// A table cell. Display formats show the rounded text; CSV holds the exact number.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Cell {
    pub(super) text: String,
    pub(super) is_number: bool,
    pub(super) exact: Option<f64>,
    /// The formatted standard deviation.
    pub(super) sd_text: Option<String>,
    pub(super) remark: Option<String>,
    pub(super) marks: Vec<Mark>,
}

impl Cell {
    /// A text cell.
    pub(crate) fn from_text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A number formatted by `format`. `None` and NaN are undefined.
    pub(crate) fn from_value(value: impl Into<Option<f64>>, format: impl FnOnce(f64) -> String) -> Self {
        // Adding zero converts -0.0 to 0.0.
        let exact = value.into().filter(|value| !value.is_nan()).map(|value| value + 0.0);
        Self { text: exact.map_or_else(|| UNDEFINED.to_owned(), format), is_number: true, exact, ..Self::default() }
    }

    /// An integer.
    pub(crate) fn from_count(count: usize) -> Self {
        Self::from_value(count as f64, |_| count.to_string())
    }

    /// A sum of sample weights, which is an integer if the rows have none.
    pub(crate) fn from_weight_sum(sum: f64) -> Self {
        Self::from_value(sum, |sum| WeightSum(sum).to_string())
    }

    /// A number with `digits` decimals.
    pub(crate) fn from_number(value: impl Into<Option<f64>>, digits: usize) -> Self {
        Self::from_value(value, |value| format_decimal(value, digits))
    }

    /// A difference, with its sign unless it rounds to zero.
    pub(crate) fn from_difference(value: impl Into<Option<f64>>, digits: usize) -> Self {
        Self::from_value(value, |value| format_signed_decimal(value, digits))
    }

    /// A score to three decimals, with its standard deviation where it has one.
    pub(crate) fn from_estimate(value: impl Into<Option<f64>>, sd: Option<f64>) -> Self {
        let cell = Self::from_number(value, 3);
        Self { sd_text: cell.exact.and(sd).map(|sd| format!("{sd:.3}")), ..cell }
    }

    /// The lower and upper bound of an interval.
    pub(crate) fn from_interval(bounds: Option<(f64, f64)>, digits: usize) -> Self {
        let format_bounds =
            |(low, high)| format!("[{}, {}]", format_decimal(low, digits), format_decimal(high, digits));
        let text = bounds.map_or_else(|| UNDEFINED.to_owned(), format_bounds);
        Self { text, is_number: true, ..Self::default() }
    }

    /// A duration in ns, µs, ms or s. One that the clock did not resolve is shown as an upper bound.
    pub(crate) fn from_seconds(seconds: impl Into<Option<f64>>) -> Self {
        Self::from_value(seconds, |seconds| match seconds {
            ..1e-9 => "< 1 µs".to_owned(),
            ..0.9995e-6 => format!("{} ns", format_three_digits(seconds * 1e9)),
            ..0.9995e-3 => format!("{} µs", format_three_digits(seconds * 1e6)),
            ..0.9995 => format!("{} ms", format_three_digits(seconds * 1e3)),
            _ => format!("{} s", format_three_digits(seconds)),
        })
    }

    /// A factor, such as `2.50×`.
    pub(crate) fn from_ratio(ratio: impl Into<Option<f64>>) -> Self {
        Self::from_value(ratio, |ratio| match ratio {
            ..0.001 => "< 0.001×".to_owned(),
            _ => format!("{}×", format_three_digits(ratio)),
        })
    }

    /// A p-value.
    pub(crate) fn from_p_value(p: impl Into<Option<f64>>) -> Self {
        Self::from_value(p, |p| if p < 0.001 { "< 0.001".to_owned() } else { format!("{p:.3}") })
    }

    /// Adds `mark`, if it is not `None`.
    #[must_use]
    pub(crate) fn with_mark(mut self, mark: impl Into<Option<Mark>>) -> Self {
        self.marks.extend(mark.into());
        self.marks.sort_unstable();
        self
    }

    /// Adds a remark in parentheses, which CSV omits.
    #[must_use]
    pub(crate) fn with_remark(self, remark: impl Into<String>) -> Self {
        Self { remark: Some(remark.into()), ..self }
    }

    pub(super) fn has_mark(&self, mark: Mark) -> bool {
        self.marks.contains(&mark)
    }

    /// The displayed value, without standard deviation and marks.
    pub(crate) fn format_value(&self) -> String {
        let text = match &self.remark {
            Some(remark) => &format!("{} ({remark})", self.text),
            None if self.is_number && self.exact.is_none() && self.has_mark(Mark::Failed) => "failed",
            None => &self.text,
        };
        escape_control_chars(text).into_owned()
    }
}

impl<T: AsRef<str>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self::from_text(text.as_ref())
    }
}

/// Formats `value` with three significant digits, or as an integer if it has more.
fn format_three_digits(value: f64) -> String {
    let digits = [99.95, 9.995, 0.9995, 0.09995, 0.009995].iter().filter(|&&threshold| value.abs() < threshold).count();
    format!("{value:.digits$}")
}
