//! A column as read from a file, before its type is inferred.

use crate::error::{Error, Result};
use crate::io::number::DecimalMark;
use crate::system::memory::prefer_huge_pages;
use std::sync::Arc;

/// The text of a cell that was not parsed as a plain number.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Token {
    pub text: Arc<str>,
    /// Distinguishes R's missing value `NA` from the category `"NA"`.
    pub is_quoted: bool,
}

/// A NaN-boxed column: each cell is a finite number, or a NaN whose low 32 bits index `tokens`. It takes eight bytes
/// per row whatever its type, and is converted to a feature in place.
#[derive(Default)]
pub(crate) struct RawColumn {
    pub cells: Vec<f64>,
    pub tokens: Vec<Token>,
    /// Boxed, because most columns of a wide table have no tokens.
    token_index: Option<Box<TokenIndex>>,
    /// Whether numbers are stored as tokens too, which preserves their source text.
    pub keeps_text: bool,
}

#[derive(Default)]
struct TokenIndex {
    /// Maps text to its token index: first for unquoted tokens, then for quoted ones.
    indices: [foldhash::HashMap<Arc<str>, usize>; 2],
    /// The sum of [`estimate_token_bytes`] over the tokens.
    estimated_bytes: u64,
}

/// The peak memory of a distinct token: its copies and hash table entries until it becomes a category.
pub(crate) fn estimate_token_bytes(text: &str) -> u64 {
    280 + 4 * text.len() as u64
}

/// The token index boxed in `cell`, or `None` if `cell` is a number.
#[inline]
pub(crate) fn decode_token_index(cell: f64) -> Option<usize> {
    cell.is_nan().then_some(cell.to_bits() as u32 as usize)
}

/// Reserves capacity for `additional` items, and returns an error instead of aborting if allocation fails.
pub(crate) fn try_reserve<T>(items: &mut Vec<T>, additional: usize) -> Result<()> {
    items.try_reserve(additional).map_err(|_| {
        Error::new("the system cannot allocate the memory for the data set, though it is within `limits.memory`")
            .with_help("allow the process more memory, or exclude columns with `drop`")
    })
}

impl RawColumn {
    pub(crate) fn new(keeps_text: bool, row_count: usize) -> Self {
        Self { keeps_text, cells: Vec::with_capacity(row_count), ..Self::default() }
    }

    /// Reserves capacity for `row_count` more cells. An allocation failure is ignored.
    pub(crate) fn reserve_rows(&mut self, row_count: usize) {
        if self.cells.try_reserve_exact(row_count).is_ok() {
            prefer_huge_pages(self.cells.as_ptr().cast(), self.cells.capacity() * size_of::<f64>());
        }
    }

    /// The estimated peak memory of the distinct tokens.
    pub(crate) fn token_bytes(&self) -> u64 {
        self.token_index.as_ref().map_or(0, |index| index.estimated_bytes)
    }

    /// Appends `text` as a number if it is a plain one and `keeps_text` is false, else as a token.
    #[inline]
    pub(crate) fn push_text(&mut self, text: &str, is_quoted: bool, decimal: DecimalMark) {
        match if self.keeps_text || text.as_bytes().first() > Some(&b'9') { None } else { decimal.parse_plain(text) } {
            Some(number) => self.cells.push(number),
            None => self.push_token(text, is_quoted),
        }
    }

    /// Appends a number from a binary format. NaN is a missing value.
    pub(crate) fn push_number(&mut self, number: f64) {
        if number.is_nan() {
            self.push_token("", false);
        } else if self.keeps_text || number.is_infinite() {
            self.push_token(&(number + 0.0).to_string(), false);
        } else {
            self.cells.push(number + 0.0);
        }
    }

    pub(crate) fn push_token(&mut self, text: &str, is_quoted: bool) {
        let cell = self.intern_token(text, is_quoted);
        self.cells.push(cell);
    }

    /// Interns a token, and returns the NaN that boxes its index.
    fn intern_token<T: AsRef<str> + Into<Arc<str>>>(&mut self, text: T, is_quoted: bool) -> f64 {
        let TokenIndex { indices, estimated_bytes } = &mut **self.token_index.get_or_insert_default();
        let indices = &mut indices[usize::from(is_quoted)];
        let token = indices.get(text.as_ref()).copied().unwrap_or_else(|| {
            *estimated_bytes += estimate_token_bytes(text.as_ref());
            let text: Arc<str> = text.into();
            indices.insert(text.clone(), self.tokens.len());
            self.tokens.push(Token { text, is_quoted });
            self.tokens.len() - 1
        });
        f64::from_bits(f64::NAN.to_bits() | token as u64)
    }

    pub(crate) fn append_column(&mut self, other: &RawColumn) -> Result<()> {
        try_reserve(&mut self.cells, other.cells.len())?;
        if other.tokens.is_empty() {
            self.cells.extend_from_slice(&other.cells);
            return Ok(());
        }
        // Growing a map step by step would hash long texts again at each step.
        let other_indices = other.token_index.iter().flat_map(|index| &index.indices);
        for (indices, other_indices) in self.token_index.get_or_insert_default().indices.iter_mut().zip(other_indices) {
            indices.reserve(other_indices.len());
        }
        let cells: Vec<f64> =
            other.tokens.iter().map(|token| self.intern_token(token.text.clone(), token.is_quoted)).collect();
        self.cells.extend(other.cells.iter().map(|&cell| decode_token_index(cell).map_or(cell, |token| cells[token])));
        Ok(())
    }

    /// The frequency of each token among the first `row_count` cells.
    fn compute_frequencies(&self, row_count: usize) -> Vec<usize> {
        let mut counts = vec![0; self.tokens.len()];
        if !counts.is_empty() {
            for index in self.cells[..row_count].iter().filter_map(|&cell| decode_token_index(cell)) {
                counts[index] += 1;
            }
        }
        counts
    }

    /// The distinct tokens among the first `row_count` cells, each with its frequency.
    pub(crate) fn count_tokens(&self, row_count: usize) -> Vec<(&Token, usize)> {
        self.tokens.iter().zip(self.compute_frequencies(row_count)).filter(|&(_, count)| count > 0).collect()
    }

    /// The texts of the distinct tokens that occur and satisfy `predicate`.
    pub(crate) fn list_texts(&self, predicate: impl Fn(&str) -> bool) -> Vec<&str> {
        let texts = self.count_tokens(self.cells.len()).into_iter().map(|(token, _)| &*token.text);
        texts.filter(|text| predicate(text)).collect()
    }

    /// The first `max_count` distinct plain numbers among the first `row_count` cells.
    pub(crate) fn list_distinct_numbers(&self, row_count: usize, max_count: usize) -> Vec<f64> {
        let mut seen = foldhash::HashSet::default();
        let numbers = self.cells[..row_count].iter().copied().filter(|cell| !cell.is_nan());
        numbers.filter(|number| seen.insert(number.to_bits())).take(max_count).collect()
    }

    /// The index of the first row that has the token `text`, and that text.
    pub(crate) fn locate_text(&self, text: &str) -> (usize, &str) {
        self.find_token(|token| &*token.text == text).expect("the text is that of a cell")
    }

    /// Replaces the plain numbers that satisfy `predicate` by empty cells.
    pub(crate) fn blank_numbers(&mut self, predicate: impl Fn(f64) -> bool) {
        for row in 0..self.cells.len() {
            if predicate(self.cells[row]) {
                self.cells[row] = self.intern_token("", false);
            }
        }
    }

    /// The row index and the text of the first token that satisfies `predicate`.
    pub(crate) fn find_token(&self, predicate: impl Fn(&Token) -> bool) -> Option<(usize, &str)> {
        let is_match: Vec<bool> = self.tokens.iter().map(predicate).collect();
        let get_match = |(row, &cell)| {
            decode_token_index(cell).filter(|&token| is_match[token]).map(|token| (row, &*self.tokens[token].text))
        };
        is_match.contains(&true).then(|| self.cells.iter().enumerate().find_map(get_match))?
    }

    /// Iterates over the cells that were parsed as plain numbers.
    pub(crate) fn iter_numbers(&self) -> impl Iterator<Item = f64> {
        self.cells.iter().copied().filter(|cell| !cell.is_nan())
    }

    /// Replaces the tokens that [`RawColumn::list_texts`] lists for `predicate` by `values`, and the others by NaN.
    pub(crate) fn into_listed_values(
        mut self,
        predicate: impl Fn(&str) -> bool,
        values: impl IntoIterator<Item = f64>,
    ) -> Vec<f64> {
        let mut values = values.into_iter();
        let take_value = |(token, count): (&Token, usize)| {
            if count > 0 && predicate(&token.text) { values.next().expect("each text has a value") } else { f64::NAN }
        };
        let frequencies = self.compute_frequencies(self.cells.len());
        let token_values: Vec<f64> = self.tokens.iter().zip(frequencies).map(take_value).collect();
        if !token_values.is_empty() {
            for cell in &mut self.cells {
                *cell = decode_token_index(*cell).map_or(*cell, |token| token_values[token]);
            }
        }
        self.cells.shrink_to_fit();
        self.cells
    }

    /// Replaces each token by `convert(token)`, which is called once per token in order of first appearance.
    pub(crate) fn into_values(mut self, mut convert: impl FnMut(&Token) -> f64) -> Vec<f64> {
        self.token_index = None;
        let mut values = vec![None; self.tokens.len()];
        if !values.is_empty() {
            for cell in &mut self.cells {
                if let Some(token) = decode_token_index(*cell) {
                    *cell = *values[token].get_or_insert_with(|| convert(&self.tokens[token]));
                }
            }
        }
        self.cells.shrink_to_fit();
        self.cells
    }
}
