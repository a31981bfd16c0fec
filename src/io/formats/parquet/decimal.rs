//! Converts Parquet's decimals, which are scaled integers of any width, to the nearest `f64`.

use std::fmt::Write;

/// The powers of ten up to this exponent are exact in `f64`.
const MAX_EXACT_SCALE: i32 = 22;
/// Twice the width of a decimal256. It bounds the quadratic conversion to digits.
const MAX_DECIMAL_BYTES: usize = 64;
const LIMB_BASE: u64 = 1_000_000_000;

/// The power of ten by which the integers of a decimal column are divided.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct DecimalScale {
    pub exponent: i32,
    divisor: f64,
}

impl DecimalScale {
    pub(super) fn new(exponent: i32) -> Self {
        Self { exponent, divisor: format!("1e{exponent}").parse().unwrap_or(f64::NAN) }
    }

    pub(super) fn convert_integer(self, integer: i128) -> f64 {
        // The quotient of two exact operands is correctly rounded.
        let magnitude = integer.unsigned_abs();
        let is_exact = magnitude.leading_zeros() + magnitude.trailing_zeros() + f64::MANTISSA_DIGITS >= u128::BITS;
        if is_exact && self.exponent <= MAX_EXACT_SCALE {
            integer as f64 / self.divisor
        } else {
            self.convert_digits(integer)
        }
    }

    /// Converts a big-endian two's complement integer.
    pub(super) fn convert_bytes(self, bytes: &[u8]) -> f64 {
        if bytes.len() > MAX_DECIMAL_BYTES {
            return f64::INFINITY;
        }
        let is_negative = bytes.first().is_some_and(|&byte| byte >= 0x80);
        // The magnitude in base `LIMB_BASE`, least significant first. A negative number's is its complement plus 1.
        let mut limbs = vec![0];
        let mut multiply_and_add = |factor: u64, mut carry: u64| {
            for limb in &mut limbs {
                carry += *limb * factor;
                *limb = carry % LIMB_BASE;
                carry /= LIMB_BASE;
            }
            limbs.extend((carry > 0).then_some(carry));
        };
        for &byte in bytes {
            multiply_and_add(256, u64::from(if is_negative { !byte } else { byte }));
        }
        multiply_and_add(1, is_negative.into());
        let mut digits = String::from(if is_negative { "-" } else { "" });
        for limb in limbs.iter().rev() {
            _ = write!(digits, "{limb:09}");
        }
        self.convert_digits(digits)
    }

    fn convert_digits(self, digits: impl std::fmt::Display) -> f64 {
        format!("{digits}e{}", -self.exponent).parse().unwrap_or(f64::NAN)
    }
}

/// The value of a big-endian two's complement integer, if it has 1 to 16 bytes.
pub(super) fn parse_integer(bytes: &[u8]) -> Option<i128> {
    let (first, rest) = bytes.split_first().filter(|_| bytes.len() <= size_of::<i128>())?;
    Some(rest.iter().fold(i128::from(*first as i8), |high, &byte| high << 8 | i128::from(byte)))
}

#[cfg(test)]
mod tests {
    use super::{DecimalScale, parse_integer};
    use crate::random::Stream;

    #[test]
    fn every_width_gives_the_nearest_number() {
        let mut rng = Stream::new(1).to_rng();
        for _ in 0..2000 {
            let bytes: Vec<u8> = (0..=rng.next_below(16)).map(|_| rng.next_below(256) as u8).collect();
            let integer = parse_integer(&bytes).unwrap();
            let scale = DecimalScale::new(rng.next_below(39) as i32);
            let expected: f64 = format!("{integer}e-{}", scale.exponent).parse().unwrap();
            let widened = [&[if integer < 0 { 0xff } else { 0 }; 16][..], &integer.to_be_bytes()].concat();
            assert_eq!([scale.convert_integer(integer), scale.convert_bytes(&widened)], [expected; 2], "{integer}");
        }
    }
}
