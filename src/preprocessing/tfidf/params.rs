//! The hyperparameters of TF-IDF.

use crate::numeric::range::Count;

/// The valid range of both ends of [`NgramRange`].
pub(crate) const NGRAM_LENGTH_RANGE: Count = Count(1, 10);
/// The valid range of [`TfidfParams::min_df`].
pub(crate) const MIN_DF_RANGE: Count = Count::from(1);

/// The tokens from which terms are formed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Analyzer {
    /// Words of at least two characters, by Unicode's rules. In a script without spaces each character is a token,
    /// and pairs of them are always terms.
    #[default]
    Word,
    /// Characters, including punctuation. A run of whitespace is one space.
    Char,
}

/// The numbers of consecutive tokens that form a term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NgramRange {
    /// The shortest length, at least 1.
    pub min: usize,
    /// The longest length, from `min` to 10.
    pub max: usize,
}

/// The hyperparameters of [`Tfidf`](crate::preprocessing::Tfidf). Each field is the spec key of the same name.
#[derive(Clone, Copy, Debug)]
pub struct TfidfParams {
    /// The lengths of the terms. Default: single tokens.
    pub ngrams: NgramRange,
    /// The tokens. Default: [`Analyzer::Word`].
    pub analyzer: Analyzer,
    /// The number of training rows that must have a term. Default: 1.
    pub min_df: usize,
    /// Whether a count is replaced by `1 + ln(count)`. Default: `false`.
    pub sublinear: bool,
    /// Whether it is multiplied by `1 + ln((1 + n) / (1 + df))`, where `df` of the `n` training rows have the term.
    /// Default: `true`.
    pub idf: bool,
    /// Whether each text's vector is scaled to length 1. Default: `true`.
    pub normalize: bool,
}

impl Default for TfidfParams {
    fn default() -> Self {
        Self {
            ngrams: NgramRange { min: 1, max: 1 },
            analyzer: Analyzer::default(),
            min_df: 1,
            sublinear: false,
            idf: true,
            normalize: true,
        }
    }
}

/// The hyperparameters that determine the terms of a text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct TermParams {
    pub analyzer: Analyzer,
    pub ngrams: NgramRange,
}

impl TfidfParams {
    pub(super) fn to_term_params(self) -> TermParams {
        TermParams { analyzer: self.analyzer, ngrams: self.ngrams }
    }
}
