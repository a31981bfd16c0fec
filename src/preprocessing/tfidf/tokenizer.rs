//! Splits a text into words, by Unicode Standard Annex #29, or into characters.

use super::normalization::normalize_text;
use super::params::Analyzer;
use crate::text::Script;
use unicode_segmentation::UnicodeSegmentation;

/// Shorter words are dropped, as by scikit-learn.
const MIN_WORD_LENGTH: usize = 2;

/// The token for a run of whitespace, which must be visible in the name of a term.
const SPACE_TOKEN: &str = "␣";

/// Whether each ASCII byte is a letter, a digit or `_`, between which no word ends.
const IS_WORD_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
        byte += 1;
    }
    table
};

/// Calls `visit` with each normalized token of `text`. `buffer` is scratch space.
#[inline]
pub(super) fn visit_tokens(text: &str, analyzer: Analyzer, buffer: &mut String, mut visit: impl FnMut(&str)) {
    match analyzer {
        Analyzer::Word if text.is_ascii() => {
            normalize_text(text, buffer);
            visit_ascii_words(buffer, visit);
        }
        // No word contains a space, so one accent or emoji need not slow down the whole text.
        Analyzer::Word => {
            for part in text.split_ascii_whitespace() {
                normalize_text(part, buffer);
                if buffer.is_ascii() {
                    visit_ascii_words(buffer, &mut visit);
                } else {
                    visit_unicode_words(buffer, &mut visit);
                }
            }
        }
        Analyzer::Char => {
            normalize_text(text, buffer);
            visit_characters(buffer, visit);
        }
    }
}

/// Whether `token` starts with a character of a script that has no spaces.
pub(super) fn is_unspaced(token: &str) -> bool {
    token.starts_with(|character| Script::from_char(character) != Script::Spaced)
}

fn visit_unicode_words(text: &str, mut visit: impl FnMut(&str)) {
    let mut visit_token = |token: &str| {
        if is_unspaced(token) || token.chars().nth(MIN_WORD_LENGTH - 1).is_some() {
            visit(token);
        }
    };
    for word in text.unicode_words() {
        // Without a dictionary, the rules split most such scripts into characters, but keep a run of katakana whole.
        if is_unspaced(word) {
            word.graphemes(true).for_each(&mut visit_token);
        } else {
            visit_token(word);
        }
    }
}

/// [`visit_unicode_words`] for an ASCII `text`.
#[inline]
fn visit_ascii_words(text: &str, mut visit: impl FnMut(&str)) {
    let bytes = text.as_bytes();
    let is_word_byte = |byte: &u8| IS_WORD_BYTE[usize::from(*byte)];
    let mut end = 0;
    while let Some(gap) = bytes[end..].iter().position(is_word_byte) {
        let start = end + gap;
        end = start;
        loop {
            end += bytes[end..].iter().position(|byte| !is_word_byte(byte)).unwrap_or(bytes.len() - end);
            match bytes[end - 1..] {
                [b'a'..=b'z', b'.' | b'\'' | b':', b'a'..=b'z', ..] => end += 1,
                [b'0'..=b'9', b'.' | b'\'' | b',' | b';', b'0'..=b'9', ..] => end += 1,
                _ => break,
            }
        }
        if end - start >= MIN_WORD_LENGTH && bytes[start..end].iter().any(|&byte| byte != b'_') {
            visit(&text[start..end]);
        }
    }
}

fn visit_characters(text: &str, mut visit: impl FnMut(&str)) {
    let mut follows_space = false;
    for character in text.chars() {
        if !character.is_whitespace() {
            visit(character.encode_utf8(&mut [0; 4]));
        } else if !follows_space {
            visit(SPACE_TOKEN);
        }
        follows_space = character.is_whitespace();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn tokenize(text: &str, analyzer: Analyzer) -> String {
        let mut tokens = Vec::new();
        visit_tokens(text, analyzer, &mut String::new(), |token| tokens.push(token.to_owned()));
        tokens.join("|")
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: proptest::test_runner::RngSeed::Fixed(0),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_ascii_path_follows_the_unicode_rules(text in "([ab01_.,:;' ]|[ab01]|[\\x00-\\x7f]){0,24}") {
            let lower_case = text.to_lowercase();
            let is_word = |word: &&str| word.len() >= 2 && word.contains(char::is_alphanumeric);
            let expected: Vec<&str> = lower_case.split_word_bounds().filter(is_word).collect();
            prop_assert_eq!(tokenize(&text, Analyzer::Word), expected.join("|"));
        }
    }

    #[test]
    fn words_follow_the_unicode_rules() {
        for (text, expected) in [
            ("I can't pay £3.50, e-mail me!", "can't|pay|3.50|mail|me"),
            ("کتاب\u{200c}ها را می\u{200c}خوانم، و بس.", "کتابها|را|میخوانم|بس"),
            ("नमस्ते दुनिया।", "नमस्ते|दुनिया"),
            ("오늘 날씨가 좋다", "오늘|날씨가|좋다"),
            ("iPhone很好。テスト", "iphone|很|好|テ|ス|ト"),
            ("ที่นี่ดี", "ที่|นี่|ดี"),
            ("🙂 ... _", ""),
        ] {
            assert_eq!(tokenize(text, Analyzer::Word), expected);
        }
        assert_eq!(tokenize("Hé,\r\n u", Analyzer::Char), "h|é|,|␣|u");
    }

    #[test]
    fn the_same_text_typed_differently_has_the_same_tokens() {
        for [first, second] in [
            ["يك كتاب ٤٥", "یک کتاب ۴۵"],
            ["۱۲۳ تومان", "123 تومان"],
            ["می\u{200c}روم", "میروم"],
            ["\u{200f}سـلامٌ", "ﺳﻼﻡ"],
            ["خانۀ من", "خانهٔ من"],
            ["Cafe\u{301} ﬁn\u{a0}don’t", "CAFÉ fin don't"],
            ["ＡＢＣ ﾃｽﾄ", "abc テスト"],
            ["Straße ΟΔΟΣ İzmir", "STRASSE οδος izmir"],
            ["in\u{ad}put", "input"],
        ] {
            for analyzer in [Analyzer::Word, Analyzer::Char] {
                assert_eq!(tokenize(first, analyzer), tokenize(second, analyzer));
            }
        }
    }
}
