//! The flag `--rope`, of `rank` and `score`.

use crate::error::{Error, Result};
use crate::numeric::range::Number;

/// Parses the half-width of a region of practical equivalence, which has the range of the spec's `rope`.
pub(super) fn parse_rope(text: &str) -> Result<f64> {
    let rope = text.parse().unwrap_or(f64::NAN);
    Number::Positive.find_violation(rope).map_or(Ok(rope), |expected| Err(Error::new(format!("expected {expected}"))))
}
