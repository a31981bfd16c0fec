//! The terms of one text column in the training rows, with their inverse document frequencies.

use super::corpus::Corpus;
use super::params::TfidfParams;
use crate::data::text_column::TextColumn;
use crate::learn::view::View;
use std::sync::Arc;

/// The output column of a term that is not in the vocabulary.
pub(super) const NO_COLUMN: u32 = u32::MAX;

/// Logarithms are tabulated for the document frequencies below this, which almost all terms have.
const TABULATED_FREQUENCY_COUNT: u32 = 128;

/// How a term enters the output.
#[derive(Clone, Copy)]
pub(super) struct TermEncoding {
    pub column: u32,
    /// The factor on its frequency in a text.
    pub weight: f64,
}

impl TermEncoding {
    pub(super) const EXCLUDED: Self = Self { column: NO_COLUMN, weight: 0.0 };
}

pub(super) struct Vocabulary {
    pub corpus: Arc<Corpus>,
    /// One for each term of `corpus`.
    pub encodings: Vec<TermEncoding>,
    /// The number of terms that have a column.
    pub column_count: usize,
}

impl Vocabulary {
    /// Fits the vocabulary on the rows of `train` in `text`, which `corpus` tokenizes. Its columns start at `first_column`.
    pub(super) fn fit(
        corpus: Arc<Corpus>,
        text: &TextColumn,
        train: &View,
        params: &TfidfParams,
        first_column: usize,
    ) -> Self {
        let get_terms = |row: u32| corpus.counts.get_row(text.document_indices()[row as usize] as usize).0;
        let mut frequencies = vec![0u32; corpus.term_count()];
        for (row, count) in train.sample().iter() {
            for &term in get_terms(row) {
                frequencies[term as usize] += count;
            }
        }
        let weighted_frequencies = train.weights().map(|_| {
            let mut sums = vec![0.0; corpus.term_count()];
            for (index, &row) in train.row_indices().iter().enumerate() {
                let weight = train.weight(index);
                for &term in get_terms(row) {
                    sums[term as usize] += weight;
                }
            }
            sums
        });
        let total_weight: f64 = (0..train.row_indices().len()).map(|index| train.weight(index)).sum();
        let compute_idf =
            |frequency: f64| if params.idf { 1.0 + libm::log((1.0 + total_weight) / (1.0 + frequency)) } else { 1.0 };
        let tabulated_idfs: Vec<f64> = (0..TABULATED_FREQUENCY_COUNT).map(f64::from).map(compute_idf).collect();
        let mut column_count = 0;
        let encode_term = |(term, frequency): (usize, u32)| {
            if (frequency as usize) < params.min_df {
                return TermEncoding::EXCLUDED;
            }
            let weight = match (&weighted_frequencies, tabulated_idfs.get(frequency as usize)) {
                (Some(sums), _) => compute_idf(sums[term]),
                (None, Some(&idf)) => idf,
                (None, None) => compute_idf(frequency.into()),
            };
            column_count += 1;
            TermEncoding { column: (first_column + column_count - 1) as u32, weight }
        };
        let encodings = frequencies.into_iter().enumerate().map(encode_term).collect();
        Self { corpus, encodings, column_count }
    }

    /// The names of its output columns: `prefix` followed by the term.
    pub(super) fn iter_names(&self, prefix: &str) -> impl Iterator<Item = String> {
        let terms = (0..).zip(&self.encodings).filter(|(_, encoding)| encoding.column != NO_COLUMN);
        terms.map(move |(term, _)| self.corpus.format_term(prefix, term))
    }
}
