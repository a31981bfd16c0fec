//! Converts a formatted number of a new row by the conventions of its training column.

use crate::io::inference::cell_format::NumberFormat;
use crate::io::number::{DecimalMark, is_infinite, is_number, split_unit, strip_bound};

/// The decimal marks of the two files.
#[derive(Clone, Copy)]
pub(super) struct DecimalMarks {
    /// That of the training file.
    pub training: DecimalMark,
    /// That with which the plain numbers of the new file were parsed.
    pub new: DecimalMark,
    /// Whether the new file or the key `decimal` shows `new`, which otherwise is only that of the training file.
    pub is_confirmed: bool,
}

pub(super) struct NumberParser<'a> {
    pub format: &'a NumberFormat,
    pub marks: DecimalMarks,
    /// Whether every training value could be a fraction, and so may be written as a percentage.
    pub holds_fractions: bool,
}

impl NumberParser<'_> {
    /// The value of `text`. An error is a predicate that completes a message about the cell.
    pub(super) fn parse_number(&self, text: &str) -> Result<f64, &'static str> {
        let number = self.extract_number(text)?;
        let DecimalMarks { training, new, is_confirmed } = self.marks;
        let mark = self.format.decimal.unwrap_or(training);
        let value = match [mark, mark.to_opposite()].map(|mark| mark.parse_number(number)) {
            [None, None] => return Err("is not a number"),
            [Some(value), None] | [None, Some(value)] => value,
            [Some(value), Some(other)] if value == other => value,
            [Some(value), _] if new == training && (is_confirmed || self.format.decimal.is_some()) => value,
            [Some(value), Some(other)] if new != training => {
                if mark == new {
                    value
                } else {
                    other
                }
            }
            _ => return Err("may have a decimal mark or a thousands separator"),
        };
        match number.ends_with('%') {
            true if !self.format.has_percentages && !self.holds_fractions => {
                Err("is a percentage, unlike the training values")
            }
            true => Ok(value),
            false => self.validate_bare_number(value).map(|()| value),
        }
    }

    /// Fails if `value`, which has no `%`, cannot be a fraction in a column of percentages.
    pub(super) fn validate_bare_number(&self, value: f64) -> Result<(), &'static str> {
        if self.format.has_percentages && value.abs() > 1.0 {
            Err("lacks the `%` of the training values")
        } else {
            Ok(())
        }
    }

    /// `text` without the unit of the training column, or without its bound.
    fn extract_number<'t>(&self, text: &'t str) -> Result<&'t str, &'static str> {
        match (split_unit(text), strip_bound(text)) {
            _ if is_number(text) => Ok(text),
            _ if is_infinite(text) => Err("is infinite"),
            (Some((number, unit)), _) if self.format.unit.as_deref() == Some(unit) => Ok(number),
            (_, Some(number)) if self.format.accepts_bounds => Ok(number),
            (Some(_), _) if self.format.unit.is_some() => Err("has another unit than the training values"),
            _ => Err("is not a number"),
        }
    }
}
