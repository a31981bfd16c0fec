//! Valid ranges of parameters. One value serves both a constructor's validation and the reader of a spec's key.

use crate::error::{Error, Result};

/// An integer from the first bound to the second, both inclusive.
#[derive(Clone, Copy, Debug)]
pub struct Count(pub usize, pub usize);

impl Count {
    /// Any count from `min` to `u32::MAX`.
    pub const fn from(min: usize) -> Self {
        Self(min, u32::MAX as usize)
    }

    /// If `value` is out of range, a description of what is expected.
    pub(crate) fn find_violation(self, value: i128) -> Option<String> {
        let Self(min, max) = self;
        if value > max as i128 {
            Some(format!("an integer within the limit of {max}"))
        } else {
            (value < min as i128).then(|| format!("an integer of at least {min}"))
        }
    }

    /// Rejects a `value` of `parameter` that is out of range.
    pub(crate) fn validate(self, parameter: &'static str, value: usize) -> Result<()> {
        self.find_violation(value as i128).map_or(Ok(()), |expected| Err(create_error(parameter, &expected, value)))
    }
}

/// A finite number in a range.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// Any finite number.
    Any,
    /// At least 0.
    NonNegative,
    /// Above 0.
    Positive,
    /// Above 0 and at most 1.
    Fraction,
    /// Above 0 and below 1.
    ProperFraction,
}

impl Number {
    /// If `value` is out of range, a description of what is expected.
    pub(crate) fn find_violation(self, value: f64) -> Option<&'static str> {
        let (is_in_range, expected) = match self {
            Self::Any => (true, "a finite number"),
            Self::NonNegative => (value >= 0.0, "a number of at least 0"),
            Self::Positive => (value > 0.0, "a number above 0"),
            Self::Fraction => (value > 0.0 && value <= 1.0, "a number above 0 and at most 1"),
            Self::ProperFraction => (value > 0.0 && value < 1.0, "a number above 0 and below 1"),
        };
        (!(is_in_range && value.is_finite())).then_some(expected)
    }

    /// Rejects a `value` of `parameter` that is out of range or not finite.
    pub(crate) fn validate(self, parameter: &'static str, value: f64) -> Result<()> {
        self.find_violation(value).map_or(Ok(()), |expected| Err(create_error(parameter, expected, value)))
    }
}

fn create_error(parameter: &'static str, expected: &str, value: impl std::fmt::Debug) -> Error {
    Error::invalid_parameter(parameter, format!("`{parameter}` must be {expected}, found {value:?}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;

    #[test]
    fn a_count_includes_both_bounds() {
        assert_eq!([1, 2, 3, 4].map(|value| Count(2, 3).validate("k", value).is_ok()), [false, true, true, false]);
        let error = Count::from(1).validate("k", 0).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidParameter);
        assert_eq!(error.to_string(), "`k` must be an integer of at least 1, found 0");
    }

    #[test]
    fn a_number_is_finite_and_in_range() {
        let values = [-1.0, 0.0, 0.5, 1.0, 2.0, f64::INFINITY, f64::NAN];
        for (range, expected) in [
            (Number::Any, &values[..5]),
            (Number::NonNegative, &values[1..5]),
            (Number::Positive, &values[2..5]),
            (Number::Fraction, &values[2..4]),
            (Number::ProperFraction, &values[2..3]),
        ] {
            let accepted: Vec<f64> = values.into_iter().filter(|&value| range.validate("c", value).is_ok()).collect();
            assert_eq!(accepted, expected, "{range:?}");
        }
    }
}
