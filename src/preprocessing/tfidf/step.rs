//! TF-IDF as a [`Step`], and its estimates of time and memory.

use super::corpus::{Corpus, PEAK_BYTES_PER_OCCURRENCE};
use super::params::{Analyzer, MIN_DF_RANGE, NGRAM_LENGTH_RANGE, NgramRange, TermParams, TfidfParams};
use super::transform::{TERM_BYTES, TfidfTransform};
use super::vocabulary::{TermEncoding, Vocabulary};
use crate::data::dataset::{Dataset, Shape};
use crate::error::{Error, ErrorKind, Result};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::fit_cache::CacheKey;
use crate::learn::learner::Needs;
use crate::learn::scheduling::{GroupKey, Precomputation};
use crate::learn::step::{FittedStep, Step};
use crate::learn::view::View;
use std::sync::Arc;

/// The mean length of a word with its space, in English.
const BYTES_PER_WORD: f64 = 6.0;

/// Replaces each text column by the TF-IDF weights of its terms, like scikit-learn's `TfidfVectorizer`.
///
/// The output is sparse. Each text column has its own vocabulary, and the other columns follow the terms unchanged.
#[derive(Clone, Debug, Default)]
pub struct Tfidf {
    params: TfidfParams,
}

/// The key of a text column's corpus in the data set cache.
#[derive(PartialEq, Eq, Hash)]
struct CorpusKey {
    text_column: usize,
    params: TermParams,
}

impl CacheKey for CorpusKey {
    type Value = Corpus;

    fn measure_memory(corpus: &Corpus) -> u64 {
        corpus.measure_memory()
    }
}

/// The corpus of each text column of the data set of `view`.
fn get_or_tokenize(view: &View, params: TermParams, context: &FitContext) -> FitResult<Vec<Arc<Corpus>>> {
    let get_corpus = |text_column: usize| {
        let documents = view.data().text_columns()[text_column].documents();
        let tokenize = |context: &FitContext| Corpus::new(documents, params, context);
        view.dataset_cache().get_or_compute(CorpusKey { text_column, params }, context, tokenize)
    };
    (0..view.data().text_columns().len()).map(get_corpus).collect()
}

fn estimate_tokens_per_row(analyzer: Analyzer, shape: &Shape) -> f64 {
    shape.text_bytes_per_row / if analyzer == Analyzer::Word { BYTES_PER_WORD } else { 1.0 }
}

/// The number of distinct terms, by Heaps' law with constants that fit English messages and news.
fn estimate_term_count(TermParams { analyzer, ngrams }: TermParams, shape: &Shape) -> f64 {
    let token_count = shape.row_count as f64 * estimate_tokens_per_row(analyzer, shape);
    let estimate_for_length = |length: usize| match (analyzer, length) {
        (Analyzer::Word, 1) => 12.0 * libm::pow(token_count, 0.6),
        (Analyzer::Word, 2) => 2.5 * libm::pow(token_count, 0.87),
        (Analyzer::Word, _) => token_count,
        (Analyzer::Char, _) => 100.0 * libm::pow(8.0, length as f64 - 1.0),
    };
    (ngrams.min..=ngrams.max).map(|length| estimate_for_length(length).min(token_count)).sum()
}

/// The peak bytes of tokenizing a data set of this `shape`.
fn estimate_corpus_memory(params: TermParams, shape: &Shape) -> u64 {
    let token_count = shape.row_count as f64 * estimate_tokens_per_row(params.analyzer, shape);
    PEAK_BYTES_PER_OCCURRENCE * token_count as u64 * params.ngrams.max as u64
}

impl Tfidf {
    /// Validates `params`.
    pub fn new(params: TfidfParams) -> Result<Self> {
        let NgramRange { min, max } = params.ngrams;
        NGRAM_LENGTH_RANGE.validate("ngrams", min)?;
        NGRAM_LENGTH_RANGE.validate("ngrams", max)?;
        if min > max {
            let message = format!("the shortest length in `ngrams` is {min}, above the longest, {max}");
            return Err(Error::invalid_parameter("ngrams", message));
        }
        MIN_DF_RANGE.validate("min_df", params.min_df)?;
        Ok(Self { params })
    }
}

impl Step for Tfidf {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<FittedStep> {
        let data = train.data();
        if !data.has_text() {
            return Ok(FittedStep { transform: None, training_data: None, sample: None });
        }
        let corpora = get_or_tokenize(train, self.params.to_term_params(), context)?;
        let mut vocabularies = Vec::new();
        let mut column_count = 0;
        for (corpus, text) in corpora.into_iter().zip(data.text_columns()) {
            let vocabulary = Vocabulary::fit(corpus, text, train, &self.params, column_count);
            column_count += vocabulary.column_count;
            vocabularies.push(vocabulary);
        }
        context.require_memory(TERM_BYTES * column_count as u64)?;
        Ok(FittedStep::from_transform(TfidfTransform::new(self.params, vocabularies, data.schema())))
    }

    fn uses_labels(&self) -> bool {
        false
    }

    fn reads_text(&self) -> bool {
        true
    }

    fn precomputation(&self) -> Option<Precomputation> {
        let params = self.params.to_term_params();
        Some(Precomputation::new(
            GroupKey::new(&params),
            move |all_rows, context| get_or_tokenize(all_rows, params, context).map(drop),
            move |shape| estimate_corpus_memory(params, shape),
        ))
    }

    fn estimate_output_shape(&self, shape: &Shape) -> Shape {
        if shape.text_column_count == 0 {
            return *shape;
        }
        let TfidfParams { analyzer, ngrams, min_df, .. } = self.params;
        // By Zipf's law, the terms with a frequency of at least `f` are about one in `f`.
        let term_count = (estimate_term_count(self.params.to_term_params(), shape) / min_df as f64).max(1.0);
        let terms_per_row = estimate_tokens_per_row(analyzer, shape) * (ngrams.max - ngrams.min + 1) as f64;
        Shape {
            column_count: shape.column_count + term_count as usize,
            encoded_column_count: shape.encoded_column_count + term_count as usize,
            cells_per_row: shape.cells_per_row + terms_per_row.min(term_count),
            is_sparse: true,
            text_column_count: 0,
            text_bytes_per_row: 0.0,
            ..*shape
        }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let output = self.estimate_output_shape(shape);
        let entry_count = output.row_count as f64 * output.cells_per_row;
        Needs { seconds: 5e-9 * entry_count + 4e-8 * output.column_count as f64, ..Needs::default() }
    }

    fn estimate_transform_memory(&self, shape: &Shape) -> u64 {
        let encoding_bytes =
            estimate_term_count(self.params.to_term_params(), shape) * size_of::<TermEncoding>() as f64;
        encoding_bytes as u64 + TERM_BYTES * self.estimate_output_shape(shape).column_count as u64
    }

    fn validate_dataset(&self, data: &Dataset) -> Result<()> {
        if data.has_text() {
            return Ok(());
        }
        let error = Error::new("the step `tfidf` needs a text column, and a data set has none");
        Err(error
            .with_kind(ErrorKind::InvalidSpec)
            .with_help("name one in the data set's entry, as in `text: [notes]`"))
    }
}
