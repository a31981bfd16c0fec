//! A *key* is a numeric value rounded up to single precision. For a single-precision threshold t, a value is above t
//! exactly if its key is, so random thresholds are evaluated on half the bytes and twice the lanes.

/// The smallest single-precision number that is at least `value`.
#[inline]
pub(crate) fn round_up_to_key(value: f64) -> f32 {
    let nearest = value as f32;
    if f64::from(nearest) < value { nearest.next_up() } else { nearest }
}
