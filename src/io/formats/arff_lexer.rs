//! Splits a line of an ARFF file into tokens.

use super::tokenizer::TextCell;
use crate::error::{Error, Result};
use memchr::memchr2;
use std::borrow::Cow;

/// Where an unquoted value ends.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    /// At whitespace, a comma, a brace or `%`, as in WEKA's `ArffLoader`. A run of separators is one separator.
    Weka,
    /// As `Weka`, but a `%` that is attached to a word is part of it.
    Words,
    /// At a comma, so a value may be empty or contain spaces. KEEL writes such values, which WEKA rejects.
    Commas,
}

pub(crate) enum Token<'a> {
    Value(TextCell<'a>),
    OpeningBrace,
    ClosingBrace,
}

/// A cursor in one line.
#[derive(Clone)]
pub(crate) struct Lexer<'a> {
    /// The text that has not been consumed.
    pub rest: &'a str,
    /// Whether a comma followed the last value.
    is_after_comma: bool,
}

impl<'a> Lexer<'a> {
    pub(crate) fn new(line: &'a str) -> Self {
        Self { rest: line, is_after_comma: false }
    }

    /// Skips whitespace, and commas if `includes_commas`. Returns the next byte, or `None` at a comment or the end.
    #[inline]
    pub(crate) fn skip_separators(&mut self, includes_commas: bool) -> Option<u8> {
        let length = self.rest.bytes().take_while(|&byte| byte <= b' ' || (includes_commas && byte == b',')).count();
        self.rest = &self.rest[length..];
        self.rest.bytes().next().filter(|&byte| byte != b'%')
    }

    /// The next token, or `None` at a comment or the end of the line.
    #[inline]
    pub(crate) fn next_token(&mut self, syntax: Syntax) -> Result<Option<Token<'a>>> {
        let follows_comma = std::mem::take(&mut self.is_after_comma);
        let cell = match self.skip_separators(syntax != Syntax::Commas) {
            None if follows_comma && syntax == Syntax::Commas => TextCell::default(),
            None => return Ok(None),
            Some(brace @ (b'{' | b'}')) => {
                self.rest = &self.rest[1..];
                return Ok(Some(if brace == b'{' { Token::OpeningBrace } else { Token::ClosingBrace }));
            }
            Some(quote @ (b'"' | b'\'')) => TextCell { text: self.take_quoted_text(quote)?, is_quoted: true },
            Some(_) => TextCell { text: self.take_word(syntax).into(), is_quoted: false },
        };
        if syntax == Syntax::Commas && self.skip_separators(false) == Some(b',') {
            self.rest = &self.rest[1..];
            self.is_after_comma = true;
        }
        Ok(Some(Token::Value(cell)))
    }

    /// Calls `visit` for each value up to the next brace. Returns that brace, or `None` if the line ends first.
    #[inline]
    pub(crate) fn visit_values(
        &mut self,
        syntax: Syntax,
        mut visit: impl FnMut(TextCell<'a>),
    ) -> Result<Option<Token<'a>>> {
        loop {
            // The hot path: a number or a plain word that a comma ends.
            while syntax != Syntax::Commas
                && let length @ 1.. = self.rest.bytes().take_while(|byte| (b'-'..=b'z').contains(byte)).count()
                && let Some((word, rest)) = self.rest.split_at_checked(length)
                && let Some(rest) = rest.strip_prefix(',')
            {
                self.rest = rest;
                visit(TextCell { text: word.into(), is_quoted: false });
            }
            match self.next_token(syntax)? {
                Some(Token::Value(cell)) => visit(cell),
                end => return Ok(end),
            }
        }
    }

    /// Consumes an unquoted value. A quote inside it, as in `5'`, is literal.
    #[inline]
    fn take_word(&mut self, syntax: Syntax) -> &'a str {
        let bytes = self.rest.as_bytes();
        let is_end = |&offset: &usize| match bytes[offset] {
            b',' | b'}' => true,
            b'%' => syntax == Syntax::Weka || bytes[offset - 1] <= b' ',
            ..=b' ' | b'{' => syntax != Syntax::Commas,
            _ => false,
        };
        let (word, rest) = self.rest.split_at((0..bytes.len()).find(is_end).unwrap_or(bytes.len()));
        self.rest = rest;
        word.trim_ascii_end()
    }

    /// Consumes a value in `quote` characters. Its padding is significant.
    fn take_quoted_text(&mut self, quote: u8) -> Result<Cow<'a, str>> {
        let mut text = Cow::Borrowed("");
        self.rest = &self.rest[1..];
        while let Some(length) = memchr2(quote, b'\\', self.rest.as_bytes()) {
            let (literal, rest) = self.rest.split_at(length);
            text += literal;
            self.rest = &rest[1..];
            if !rest.starts_with('\\') {
                return Ok(text);
            }
            text.to_mut().extend(self.take_escaped_char());
        }
        Err(Error::new("a quote is never closed").with_help("close it"))
    }

    /// Consumes what follows a backslash, with the escapes of Java's `StreamTokenizer`.
    fn take_escaped_char(&mut self) -> Option<char> {
        let max_digit_count = if self.rest.starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
        let digit_count =
            self.rest.bytes().take(max_digit_count).take_while(|byte| matches!(byte, b'0'..=b'7')).count();
        if let Ok(code) = u8::from_str_radix(&self.rest[..digit_count], 8) {
            self.rest = &self.rest[digit_count..];
            return Some(code.into());
        }
        let escaped = self.rest.chars().next()?;
        self.rest = &self.rest[escaped.len_utf8()..];
        Some("abtnvfr".find(escaped).map_or(escaped, |index| char::from(b'\x07' + index as u8)))
    }
}
