//! A sum of sample weights in a report. Without weights it is a count of rows, and is written as an integer.

use serde::{Serialize, Serializer};
use std::fmt;

/// Below this, every integer is exact as an `f64`.
const MAX_EXACT_INTEGER: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// A non-negative sum of weights. It is serialized in full, and displayed with about four significant digits.
#[derive(Clone, Copy)]
pub(super) struct WeightSum(pub f64);

impl WeightSum {
    fn to_integer(self) -> Option<u64> {
        (self.0.fract() == 0.0 && self.0 < MAX_EXACT_INTEGER).then_some(self.0 as u64)
    }
}

impl Serialize for WeightSum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.to_integer() {
            Some(count) => serializer.serialize_u64(count),
            None => serializer.serialize_f64(self.0),
        }
    }
}

impl fmt::Display for WeightSum {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(sum) = *self;
        match self.to_integer() {
            Some(count) => write!(f, "{count}"),
            None if (1e-3..1e9).contains(&sum) => {
                let decimal_count = (3.0 - libm::log10(sum).floor()).max(0.0) as usize;
                write!(f, "{sum:.decimal_count$}")
            }
            None => write!(f, "{sum:.3e}"),
        }
    }
}
