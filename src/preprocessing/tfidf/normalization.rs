//! Maps the ways of typing the same text to one spelling.

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

/// Replaces `output` by `text` in NFKC and lower case, with the variants of [`push_folded`] merged.
pub(super) fn normalize_text(text: &str, output: &mut String) {
    output.clear();
    if text.is_ascii() {
        output.push_str(text);
        return output.make_ascii_lowercase();
    }
    let push_character = |character| push_folded(character, output);
    if is_nfkc_quick(text.chars()) == IsNormalized::Yes {
        text.chars().for_each(push_character);
    } else {
        text.nfkc().for_each(push_character);
    }
}

fn push_folded(character: char, output: &mut String) {
    let shift_digit = |zero: char| char::from(b'0' + (u32::from(character) - u32::from(zero)) as u8);
    match character {
        // The soft hyphen, joiners (such as Persian's ZWNJ), direction marks, variation selectors and the BOM.
        '\u{ad}' | '\u{61c}' | '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' => {}
        '\u{2066}'..='\u{2069}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' => {}
        // The tatweel, which stretches a word, and Arabic's optional vowel marks.
        '\u{640}' | '\u{64b}'..='\u{65f}' | '\u{670}' => {}
        // Arabic yeh and alef maksura to Farsi yeh, and Arabic kaf to keheh.
        '\u{64a}' | '\u{649}' => output.push('\u{6cc}'),
        '\u{643}' => output.push('\u{6a9}'),
        // Alef with hamza to alef; teh marbuta and heh with yeh to heh.
        '\u{623}' | '\u{625}' => output.push('\u{627}'),
        '\u{629}' | '\u{6c0}' => output.push('\u{647}'),
        '\u{660}'..='\u{669}' => output.push(shift_digit('\u{660}')),
        '\u{6f0}'..='\u{6f9}' => output.push(shift_digit('\u{6f0}')),
        // Typographic apostrophes.
        '\u{2018}' | '\u{2019}' | '\u{2bc}' => output.push('\''),
        // The letters whose lower case differs from that of their upper case.
        'ς' => output.push('σ'),
        'ß' | 'ẞ' => output.push_str("ss"),
        'İ' => output.push('i'),
        _ => output.extend(character.to_lowercase()),
    }
}
