//! Distinguishes prose from names and codes.

use crate::text::Script;

const SAMPLED_TEXTS: usize = 100;
/// Texts with this many words on average are prose if most words are not capitalised, unlike those of a name.
const MIN_WORDS: usize = 3;
/// Texts with this many words on average are prose in any letter case.
const MIN_CAPITALIZED_WORDS: usize = 8;
/// The characters that count as a word in scripts without spaces. They are high enough that a full name is not prose.
const EAST_ASIAN_WORD_LENGTH: usize = 2;
const SOUTHEAST_ASIAN_WORD_LENGTH: usize = 7;

/// The approximate number of words in `text`, and of those that are not capitalised.
fn count_words(text: &str) -> (usize, usize) {
    let mut word_count = 0;
    let mut uncapitalized_count = 0;
    for word in text.split_whitespace() {
        let count_characters = |script| word.chars().filter(|&c| Script::from_char(c) == script).count();
        let unspaced_count = count_characters(Script::EastAsian) / EAST_ASIAN_WORD_LENGTH
            + count_characters(Script::SoutheastAsian) / SOUTHEAST_ASIAN_WORD_LENGTH;
        let is_uncapitalized = word.starts_with(|c: char| c.is_alphabetic() && !c.is_uppercase());
        word_count += unspaced_count.max(1);
        uncapitalized_count += unspaced_count.max(usize::from(is_uncapitalized));
    }
    (word_count, uncapitalized_count)
}

/// Whether `text` has as many words as the shortest prose.
pub(crate) fn is_phrase(text: &str) -> bool {
    count_words(text).0 >= MIN_WORDS
}

/// Whether the distinct `texts` of a column read like sentences.
pub(crate) fn is_prose<'a>(texts: impl Iterator<Item = &'a str>) -> bool {
    let counts: Vec<(usize, usize)> = texts.take(SAMPLED_TEXTS).map(count_words).collect();
    let word_count: usize = counts.iter().map(|(word_count, _)| word_count).sum();
    let uncapitalized_count: usize = counts.iter().map(|(_, uncapitalized_count)| uncapitalized_count).sum();
    let min_words = if 2 * uncapitalized_count > word_count { MIN_WORDS } else { MIN_CAPITALIZED_WORDS };
    word_count >= min_words * counts.len().max(1)
}
