//! A fast path for short decimal numbers, using SWAR (SIMD within a register) on eight digits at a time.
//!
//! It has no branch on the sign or the digit count, because mispredictions there cost more than the arithmetic. A
//! mantissa below 2^53 divided by an exact power of ten is correctly rounded (Clinger, "How to Read Floating Point
//! Numbers Accurately", 1990). Other numbers go to `fast_float2`.

const ONES: u64 = u64::from_le_bytes([1; 8]);

const POWERS_OF_TEN: [u64; 9] = [1, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000, 100_000_000];

/// The length of the longest number that the fast path handles.
pub(crate) const MAX_SHORT_NUMBER_BYTES: usize = 17;

type Window = [u8; 24];

/// Loads eight bytes from `offset`, mapping each ASCII digit to its value.
#[inline(always)]
fn load_word(window: &Window, offset: usize) -> u64 {
    u64::from_le_bytes(*window[offset % 16..].first_chunk().expect("offset % 16 + 8 is within the window"))
        ^ (ONES * u64::from(b'0'))
}

/// Sets the top bit of each non-digit byte of `word`. Bytes after the first non-ASCII byte are unspecified.
#[inline(always)]
fn mask_non_digits(word: u64) -> u64 {
    (word.wrapping_add(ONES * 0x76) | word) & (ONES * 0x80)
}

/// The number of digits with which `word` begins.
#[inline(always)]
fn count_leading_digits(word: u64) -> usize {
    mask_non_digits(word).trailing_zeros() as usize / 8
}

/// The value of the first `count` digits of `word`.
#[inline(always)]
fn combine_digits(word: u64, count: usize) -> u64 {
    // The shift pads with leading zeros; adjacent digits are then combined in groups of 2, 4 and 8.
    let digits = word.unbounded_shl(64 - 8 * count as u32);
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// Parses a number without an exponent, with up to seven integer and eight fractional digits. Returns its magnitude and
/// its length in bytes.
#[inline(always)]
fn parse_fixed_point(window: &Window, sign: usize) -> Option<(f64, usize)> {
    let integer_digits = count_leading_digits(load_word(window, sign));
    if !(1..8).contains(&integer_digits) {
        return None;
    }
    let integer_part = combine_digits(load_word(window, sign), integer_digits);
    let point = sign + integer_digits;
    let (magnitude, length) = if window[point] == b'.' {
        let fraction = load_word(window, point + 1);
        let fraction_digits = count_leading_digits(fraction);
        if window[point + 1 + fraction_digits].is_ascii_digit() {
            return None;
        }
        // Both numbers are below 2^53 and so exact, which makes their quotient correctly rounded.
        let scale = POWERS_OF_TEN[fraction_digits];
        (
            (integer_part * scale + combine_digits(fraction, fraction_digits)) as i64 as f64 / scale as i64 as f64,
            point + 1 + fraction_digits,
        )
    } else {
        (integer_part as i64 as f64, point)
    };
    (window[length] | 0x20 != b'e').then_some((magnitude, length))
}

#[inline(always)]
fn parse_short_number(window: &Window) -> Option<(f64, usize)> {
    let sign = usize::from(window[0] == b'-');
    let (magnitude, length) = parse_fixed_point(window, sign)?;
    Some((f64::from_bits(magnitude.to_bits() | (sign as u64) << 63) + 0.0, length))
}

/// Parses the finite number at the start of `bytes`, and returns it with its length in bytes. It is never -0.
#[inline(always)]
pub(crate) fn parse_leading_number(bytes: &[u8]) -> Option<(f64, usize)> {
    bytes.first_chunk().and_then(parse_short_number).or_else(|| parse_long_number(bytes))
}

/// Parses a cell with at most seven digits from a single word, if `separator` and an unpadded cell
/// follow. Returns the number and the offset of the next cell.
#[inline(always)]
pub(crate) fn parse_separated_number(bytes: &[u8], separator: u8) -> Option<(f64, usize)> {
    /// Indexed by sign and fractional digit count. Each is exact, so the quotient is correctly rounded.
    const DIVISORS: [[f64; 8]; 2] =
        [[1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7], [-1.0, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7]];
    let window: &Window = bytes.first_chunk()?;
    // Indicators and small counts fill whole files, in which this branch is predictable.
    if window[1] == separator && window[0].is_ascii_digit() && window[2] > b' ' {
        return Some((f64::from(window[0] - b'0'), 2));
    }
    let sign = usize::from(window[0] == b'-');
    let word = load_word(window, sign);
    let non_digit_mask = mask_non_digits(word);
    let point = non_digit_mask.trailing_zeros() as usize / 8;
    if !(1..8).contains(&point) {
        return None;
    }
    let mut end = point;
    let mut digit_count = point;
    if window[sign + point] == b'.' {
        end = (non_digit_mask & non_digit_mask.wrapping_sub(1)).trailing_zeros() as usize / 8;
        digit_count = end - 1;
    }
    let rest = &window[sign + end..];
    if rest[0] != separator || rest[1] <= b' ' {
        return None;
    }
    let integer_mask = (1 << (8 * point)) - 1;
    let magnitude = combine_digits(word & integer_mask | (word >> 8) & !integer_mask, digit_count);
    Some((magnitude as i64 as f64 / DIVISORS[sign][(digit_count - point) % 8] + 0.0, sign + end + 1))
}

/// Equivalent to [`parse_leading_number`], but faster for numbers longer than [`MAX_SHORT_NUMBER_BYTES`].
#[inline(never)]
pub(crate) fn parse_long_number(bytes: &[u8]) -> Option<(f64, usize)> {
    let (number, length) = fast_float2::parse_partial::<f64, _>(bytes).ok()?;
    number.is_finite().then_some((number + 0.0, length))
}

#[cfg(test)]
mod tests {
    use super::{parse_leading_number, parse_separated_number};
    use crate::random::Stream;

    #[test]
    fn agrees_with_the_standard_library() {
        let mut rng = Stream::new(0).to_rng();
        for _ in 0..100_000 {
            let length = rng.next_below(24);
            let characters = if rng.next_below(2) == 0 { 30 } else { 38 };
            let mut text: String = (0..length)
                .map(|_| char::from(b"0123456789012345678901234567890..-+e/:"[rng.next_below(characters)]))
                .collect();
            text.insert(rng.next_below(length.min(9) + 1), ['.', '.', '0'][rng.next_below(3)]);
            let text = format!("{}{text}", ["", "-"][rng.next_below(2)]);
            let longest =
                (1..=text.len()).rev().find_map(|length| Some((text[..length].parse::<f64>().ok()? + 0.0, length)));
            let expected =
                longest.filter(|(number, _)| number.is_finite()).map(|(number, length)| (number.to_bits(), length));
            let found = parse_leading_number(format!("{text},{:24}", "é").as_bytes());
            assert_eq!(found.map(|(number, length)| (number.to_bits(), length)), expected, "{text}");
            if let Some((number, next)) = parse_separated_number(format!("{text},{:24}", "é").as_bytes(), b',') {
                assert_eq!((Some((number.to_bits(), next - 1)), next - 1), (expected, text.len()), "{text}");
            }
        }
    }
}
