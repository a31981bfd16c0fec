//! The smallest and the largest of some numbers.

use std::ops::RangeInclusive;

/// The range of `values`, ignoring NaN. Without other values, it is from infinity to negative infinity.
#[inline]
pub(crate) fn compute_extent(values: impl Iterator<Item = f64>) -> RangeInclusive<f64> {
    let mut min = f64::INFINITY;
    let mut max = f64::NEG_INFINITY;
    // Unlike `f64::min`, each of these is a single instruction.
    for value in values {
        min = if value < min { value } else { min };
        max = if value > max { value } else { max };
    }
    min..=max
}
