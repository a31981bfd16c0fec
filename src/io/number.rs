//! Parsing of plain and locale-formatted numbers.

/// The decimal separator.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum DecimalMark {
    /// `1,234.5`
    #[default]
    Point,
    /// `1.234,5`
    Comma,
}

const CURRENCY_SIGNS: [char; 11] = ['$', '€', '£', '¥', '₹', '₩', '₽', '₺', '₪', '¢', ' '];
const CURRENCY_CODES: [&str; 7] = ["USD", "EUR", "GBP", "CHF", "JPY", "US$", "R$"];
const BOUND_PREFIXES: [&str; 10] = [">=", "<=", ">", "<", "≥", "≤", "more than", "less than", "over", "under"];
const BOUND_SUFFIXES: [&str; 7] = ["+", "or more", "or less", "or fewer", "and over", "more", "plus"];
/// The zeros of the Arabic, Persian, Devanagari, Bengali and Thai digits.
const ZERO_CODE_POINTS: [u32; 5] = [0x660, 0x6f0, 0x966, 0x9e6, 0xe50];

impl DecimalMark {
    pub(crate) fn to_opposite(self) -> Self {
        if self == Self::Point { Self::Comma } else { Self::Point }
    }

    /// Parses a finite number that has only a sign, digits, this decimal mark and an exponent.
    #[inline]
    pub(crate) fn parse_plain(self, text: &str) -> Option<f64> {
        let number = match self {
            Self::Point => fast_float2::parse::<f64, _>(text),
            Self::Comma if text.contains('.') => return None,
            Self::Comma => {
                let mut buffer = [0; 40];
                let digits = buffer.get_mut(..text.len())?;
                for (output, byte) in digits.iter_mut().zip(text.bytes()) {
                    *output = if byte == b',' { b'.' } else { byte };
                }
                fast_float2::parse(digits)
            }
        };
        // Adding zero turns -0 into 0.
        number.ok().filter(|number| number.is_finite()).map(|number| number + 0.0)
    }

    /// Parses a plain number, or one with digit grouping, a currency, a percent sign, accounting-style negation or
    /// non-ASCII digits.
    pub(crate) fn parse_number(self, text: &str) -> Option<f64> {
        if let Some(number) = self.parse_plain(text) {
            return Some(number);
        }
        if !text.contains(char::is_numeric) {
            return None;
        }
        if text.is_ascii() {
            self.parse_formatted_number(text)
        } else {
            self.parse_formatted_number(&self.normalize_digits(text))
        }
    }

    /// Maps non-ASCII digits, signs and separators to ASCII.
    fn normalize_digits(self, text: &str) -> String {
        let (mark, grouping_mark) = self.to_decimal_and_grouping_chars();
        let to_ascii = |c: char| match c {
            '−' | '–' => '-',
            '٫' => mark,
            '٬' | '’' => grouping_mark,
            '٪' => '%',
            _ => ZERO_CODE_POINTS
                .iter()
                .find_map(|zero| char::from_digit((c as u32).checked_sub(*zero)?, 10))
                .unwrap_or(c),
        };
        text.chars().map(to_half_width).map(to_ascii).collect()
    }

    fn to_decimal_and_grouping_chars(self) -> (char, char) {
        if self == Self::Point { ('.', ',') } else { (',', '.') }
    }

    /// Strips currency, sign, percent sign and digit grouping from the ASCII number `text`, and parses the remainder.
    fn parse_formatted_number(self, text: &str) -> Option<f64> {
        let text = strip_currency(text);
        let bracketed = text.strip_prefix('(').and_then(|inner| inner.strip_suffix(')'));
        let negated = bracketed.or(text.strip_prefix('-')).or(text.strip_suffix('-'));
        let text = strip_currency(negated.or(text.strip_prefix('+')).unwrap_or(text));
        let percentage = text.strip_suffix('%').map(str::trim_end);
        let text = percentage.unwrap_or(text);

        let (mark, grouping_mark) = self.to_decimal_and_grouping_chars();
        if !text.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
            return None;
        }
        let (integer, fraction) = text.split_at(text.find(mark).unwrap_or(text.len()));
        let groups: Vec<&str> = integer.split([grouping_mark, ' ', '\'']).collect();
        if let [first, middle @ .., last] = &groups[..] {
            // The Indian numbering system has groups of two digits before the last group.
            let min_group_length = if integer.contains(',') { 2 } else { 3 };
            let has_valid_groups = (1..=3).contains(&first.len())
                && middle.iter().all(|group| (min_group_length..=3).contains(&group.len()))
                && last.len() == 3;
            if !has_valid_groups || first.starts_with('0') || groups.concat().contains(|c: char| !c.is_ascii_digit()) {
                return None;
            }
        }
        let magnitude =
            self.parse_plain(&(groups.concat() + fraction))? / if percentage.is_some() { 100.0 } else { 1.0 };
        Some(if negated.is_some() { 0.0 - magnitude } else { magnitude })
    }

    /// Infers the decimal mark by majority among the `cells` that parse with only one mark. `None` if there are no such
    /// cells.
    pub(crate) fn infer_from_cells<'a>(cells: impl Iterator<Item = &'a str> + Clone) -> Option<Self> {
        let filter_requiring = |decimal: Self| {
            let mark = decimal.to_decimal_and_grouping_chars().0 as u8;
            let marked = cells.clone().filter(move |cell| cell.bytes().any(|byte| byte == mark));
            marked.filter(move |cell| {
                decimal.parse_number(cell).is_some() && decimal.to_opposite().parse_number(cell).is_none()
            })
        };
        let comma_count = filter_requiring(Self::Comma).count();
        if filter_requiring(Self::Point).nth(comma_count).is_some() {
            Some(Self::Point)
        } else {
            (comma_count > 0).then_some(Self::Comma)
        }
    }
}

/// Maps a full-width character or Unicode whitespace to its ASCII equivalent.
pub(crate) fn to_half_width(c: char) -> char {
    match c {
        '！'..='～' => char::from((c as u32 - '！' as u32) as u8 + b'!'),
        _ if c.is_whitespace() => ' ',
        _ => c,
    }
}

fn strip_currency(text: &str) -> &str {
    let without_code = CURRENCY_CODES.iter().find_map(|code| text.strip_prefix(code).or(text.strip_suffix(code)));
    without_code.unwrap_or(text).trim_matches(CURRENCY_SIGNS)
}

/// Whether `text` is a number with either decimal mark.
pub(crate) fn is_number(text: &str) -> bool {
    // Prose is rejected by its first words. An exponent and a currency have fewer letters.
    const MAX_LETTERS: usize = 8;
    if text.bytes().filter(u8::is_ascii_alphabetic).nth(MAX_LETTERS).is_some() {
        return false;
    }
    DecimalMark::Point.parse_number(text).is_some() || DecimalMark::Comma.parse_number(text).is_some()
}

/// Whether `text` is infinity or overflows an `f64`.
pub(crate) fn is_infinite(text: &str) -> bool {
    text.parse().is_ok_and(f64::is_infinite) || text.trim_start_matches(['+', '-']) == "∞"
}

/// Splits a number with a short unit, such as `12.5 kg`, into these two.
pub(crate) fn split_unit(text: &str) -> Option<(&str, &str)> {
    let is_in_unit = |c: char| c.is_alphabetic() || matches!(c, '°' | '/' | '℃' | '²' | '³');
    let (number, unit) = text.split_at(text.trim_end_matches(is_in_unit).len());
    let number = number.trim_end();
    ((1..=8).contains(&unit.len()) && number.ends_with(char::is_numeric) && is_number(number)).then_some((number, unit))
}

/// The number in a one-sided bound such as `3+`, `<0.5` or `5 or more`.
pub(crate) fn strip_bound(text: &str) -> Option<&str> {
    let without_prefix = BOUND_PREFIXES.iter().find_map(|prefix| text.strip_prefix(prefix));
    let number = without_prefix.or_else(|| BOUND_SUFFIXES.iter().find_map(|suffix| text.strip_suffix(suffix)))?;
    Some(number.trim()).filter(|number| is_number(number))
}

/// Whether `text` is a one-sided bound, or a range such as `3-5`.
pub(crate) fn is_interval(text: &str) -> bool {
    let ends = text.split_once(['-', '–']).or_else(|| text.split_once(" to "));
    strip_bound(text).is_some() || ends.is_some_and(|(start, end)| is_number(start.trim()) && is_number(end.trim()))
}

/// The canonical form of the number `text`: `1` for `+1`, `01` and `1.0`.
pub(crate) fn canonicalize_number(text: &str) -> Option<String> {
    // Integers are parsed exactly, because long ids exceed the precision of an `f64`.
    let integer = text.strip_suffix(".0").unwrap_or(text).parse::<i128>().ok().map(|integer| integer.to_string());
    integer.or_else(|| DecimalMark::Point.parse_plain(text).map(|number| number.to_string()))
}
