//! The term counts of every document of a text column.

use super::ngrams::{NO_TERM, Ngram, extend_terms};
use super::params::{Analyzer, TermParams};
use super::tokenizer::{is_unspaced, visit_tokens};
use crate::data::csr_matrix::CsrMatrix;
use crate::data::text_column::Documents;
use crate::learn::context::{FitContext, FitError, FitResult};
use foldhash::HashMap;
use std::ops::Range;
use std::sync::Arc;

/// A parallel task has at least this many bytes of text.
const MIN_BYTES_PER_TASK: usize = 1 << 15;
const DOCUMENTS_PER_TIMEOUT_CHECK: usize = 256;

/// The peak bytes for each token and n-gram length: the term at its position, and two copies of a count.
pub(super) const PEAK_BYTES_PER_OCCURRENCE: u64 = 24;

/// The terms of some documents. They are numbered by their count of tokens, and then in lexicographic order.
pub(super) struct Corpus {
    pub documents: Arc<Documents>,
    pub params: TermParams,
    /// The first terms.
    tokens: Vec<Box<str>>,
    /// The other terms, which are also in ascending order as values.
    ngrams: Vec<Ngram>,
    /// For each document, the count of each term whose length `params` selects.
    pub counts: CsrMatrix<u32>,
}

/// The tokens of consecutive documents.
struct TokenSequence {
    /// The distinct tokens, by index.
    distinct_tokens: Vec<Box<str>>,
    /// The index of each token, with [`NO_TERM`] after each document.
    indices: Vec<u32>,
}

impl TokenSequence {
    /// Tokenizes the `documents` in `range`, and numbers the tokens in order of first appearance.
    fn new(documents: &Documents, range: Range<usize>, analyzer: Analyzer, context: &FitContext) -> FitResult<Self> {
        let mut index_by_token: HashMap<Box<str>, u32> = HashMap::default();
        let mut indices = Vec::new();
        let mut buffer = String::new();
        for document in range {
            if document.is_multiple_of(DOCUMENTS_PER_TIMEOUT_CHECK) {
                context.check()?;
            }
            visit_tokens(documents.get_document(document), analyzer, &mut buffer, |token| {
                let next_index = index_by_token.len() as u32;
                indices.push(index_by_token.get(token).copied().unwrap_or_else(|| {
                    index_by_token.insert(token.into(), next_index);
                    next_index
                }));
            });
            indices.push(NO_TERM);
        }
        let mut distinct_tokens = vec![Box::default(); index_by_token.len()];
        for (token, index) in index_by_token {
            distinct_tokens[index as usize] = token;
        }
        Ok(Self { distinct_tokens, indices })
    }

    /// Concatenates `parts`, and numbers the tokens in lexicographic order.
    fn from_parts(parts: Vec<Self>) -> Self {
        // Most comparisons are decided by the first eight bytes.
        let compute_sort_key = |token: &str| {
            let mut bytes = [0; 8];
            let length = token.len().min(8);
            bytes[..length].copy_from_slice(&token.as_bytes()[..length]);
            u64::from_be_bytes(bytes)
        };
        let mut part_tokens = Vec::new();
        let mut offset_sequences = Vec::new();
        for part in parts {
            offset_sequences.push((part_tokens.len(), part.indices));
            part_tokens.extend(part.distinct_tokens);
        }
        let mut order: Vec<(u64, usize)> = part_tokens.iter().map(|token| compute_sort_key(token)).zip(0..).collect();
        order.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| part_tokens[a.1].cmp(&part_tokens[b.1])));

        let mut distinct_tokens: Vec<Box<str>> = Vec::new();
        let mut ranks = vec![0; part_tokens.len()];
        for (_, index) in order {
            if distinct_tokens.last() != Some(&part_tokens[index]) {
                distinct_tokens.push(std::mem::take(&mut part_tokens[index]));
            }
            ranks[index] = distinct_tokens.len() as u32 - 1;
        }
        let mut indices = Vec::with_capacity(offset_sequences.iter().map(|(_, sequence)| sequence.len()).sum());
        for (offset, sequence) in offset_sequences {
            let get_rank = |index: u32| if index == NO_TERM { NO_TERM } else { ranks[offset + index as usize] };
            indices.extend(sequence.into_iter().map(get_rank));
        }
        Self { distinct_tokens, indices }
    }
}

impl Corpus {
    /// Tokenizes `documents` in parallel. The result does not depend on the number of tasks.
    pub(super) fn new(documents: &Arc<Documents>, params: TermParams, context: &FitContext) -> FitResult<Self> {
        let task_count = (documents.byte_count() / MIN_BYTES_PER_TASK).clamp(1, rayon::current_num_threads());
        let get_first_document = |task: usize| task * documents.document_count() / task_count;
        let parts = context.map(0..task_count, |task| {
            let range = get_first_document(task)..get_first_document(task + 1);
            TokenSequence::new(documents, range, params.analyzer, context)
        })?;
        let mut task_starts = vec![0];
        for (task, part) in parts.iter().enumerate() {
            task_starts.push(task_starts[task] + part.indices.len());
        }
        let TokenSequence { distinct_tokens: tokens, indices } = TokenSequence::from_parts(parts);
        let mut corpus =
            Self { documents: documents.clone(), params, tokens, ngrams: Vec::new(), counts: CsrMatrix::default() };
        let terms_by_length = corpus.add_ngrams(indices, context)?;
        let count_task = |task: usize| {
            Ok(count_terms(&terms_by_length, params.ngrams.min, task_starts[task]..task_starts[task + 1]))
        };
        let parts = context.map(0..task_count, count_task)?;
        drop(terms_by_length);
        corpus.counts = concatenate_rows(parts);
        Ok(corpus)
    }

    /// Numbers the n-grams of the token `sequence`. Returns, for each length from 1, the term at each position.
    fn add_ngrams(&mut self, sequence: Vec<u32>, context: &FitContext) -> FitResult<Vec<Vec<u32>>> {
        let TermParams { analyzer, ngrams } = self.params;
        let adds_unspaced_pairs =
            analyzer == Analyzer::Word && ngrams.max == 1 && self.tokens.iter().any(|token| is_unspaced(token));
        let max_length = ngrams.max + usize::from(adds_unspaced_pairs);
        let occurrence_count = (sequence.len() * max_length) as u64;
        if occurrence_count >= u64::from(NO_TERM) {
            let message = format!("the text has {occurrence_count} n-grams, past the limit of 2^32; lower `ngrams`");
            return Err(FitError::Other(message));
        }
        context.require_memory(PEAK_BYTES_PER_OCCURRENCE * occurrence_count)?;
        let unspaced_sequence = adds_unspaced_pairs.then(|| {
            let is_kept: Vec<bool> = self.tokens.iter().map(|token| is_unspaced(token)).collect();
            let mask_token = |&token: &u32| if is_kept.get(token as usize) == Some(&true) { token } else { NO_TERM };
            sequence.iter().map(mask_token).collect::<Vec<_>>()
        });
        let mut terms_by_length = vec![sequence];
        let mut prefix_range = 0..self.tokens.len() as u32;
        for prefix_length in 1..max_length {
            context.check()?;
            let tokens = unspaced_sequence.as_ref().unwrap_or(&terms_by_length[0]);
            let prefixes = if prefix_length == 1 { tokens } else { &terms_by_length[prefix_length - 1] };
            let next_tokens = tokens.get(prefix_length..).unwrap_or_default();
            let (ngrams, terms) = extend_terms(prefixes, next_tokens, prefix_range.clone());
            self.ngrams.extend(ngrams);
            terms_by_length.push(terms);
            prefix_range = prefix_range.end..self.term_count() as u32;
        }
        Ok(terms_by_length)
    }

    pub(super) fn term_count(&self) -> usize {
        self.tokens.len() + self.ngrams.len()
    }

    /// `prefix` followed by the text of `term`. Words are joined by spaces, and characters by nothing.
    pub(super) fn format_term(&self, prefix: &str, term: u32) -> String {
        let mut name = String::with_capacity(prefix.len() + self.measure_term(term));
        name.push_str(prefix);
        self.write_term(term, &mut name);
        name
    }

    fn get_ngram(&self, term: u32) -> Option<Ngram> {
        (term as usize).checked_sub(self.tokens.len()).map(|index| self.ngrams[index])
    }

    /// An upper bound on the length of the text of `term`.
    fn measure_term(&self, term: u32) -> usize {
        match self.get_ngram(term) {
            Some(ngram) => self.measure_term(ngram.prefix) + 1 + self.tokens[ngram.last_token as usize].len(),
            None => self.tokens[term as usize].len(),
        }
    }

    /// Appends the text of `term` to `output`, and returns its last token.
    fn write_term(&self, term: u32, output: &mut String) -> &str {
        let ngram = self.get_ngram(term);
        let last_token = &self.tokens[ngram.map_or(term, |ngram| ngram.last_token) as usize];
        if let Some(Ngram { prefix, .. }) = ngram {
            let previous_token = self.write_term(prefix, output);
            if self.params.analyzer == Analyzer::Word && !(is_unspaced(previous_token) && is_unspaced(last_token)) {
                output.push(' ');
            }
        }
        output.push_str(last_token);
        last_token
    }

    /// For each term of `other`, the same term of this corpus, if it has one. The mapping preserves the order.
    pub(super) fn find_terms(&self, other: &Self) -> Vec<Option<u32>> {
        let find_token = |token| self.tokens.binary_search(token).ok().map(|index| index as u32);
        let mut terms: Vec<Option<u32>> = other.tokens.iter().map(find_token).collect();
        for ngram in &other.ngrams {
            let parts = terms[ngram.prefix as usize].zip(terms[ngram.last_token as usize]);
            let index =
                parts.and_then(|(prefix, last_token)| self.ngrams.binary_search(&Ngram { prefix, last_token }).ok());
            terms.push(index.map(|index| (self.tokens.len() + index) as u32));
        }
        terms
    }

    /// The bytes that it holds, without the documents.
    pub(super) fn measure_memory(&self) -> u64 {
        let token_bytes: usize = self.tokens.iter().map(|token| token.len() + 32).sum();
        (token_bytes + 8 * (self.ngrams.len() + self.counts.entry_count() + self.counts.row_count())) as u64
    }
}

/// Counts the terms of at least `min_length` tokens in each of the documents that fill `positions`.
fn count_terms(terms_by_length: &[Vec<u32>], min_length: usize, positions: Range<usize>) -> CsrMatrix<u32> {
    let counted_terms = &terms_by_length[min_length - 1..];
    let mut counts = CsrMatrix::with_capacity(positions.len() * counted_terms.len());
    let mut document_terms: Vec<u32> = Vec::new();
    let mut start = positions.start;
    for tokens in terms_by_length[0][positions].split_inclusive(|&token| token == NO_TERM) {
        for terms in counted_terms {
            let length_start = document_terms.len();
            document_terms.extend(terms[start..start + tokens.len()].iter().filter(|&&term| term != NO_TERM));
            document_terms[length_start..].sort_unstable();
        }
        for run in document_terms.chunk_by(|a, b| a == b) {
            counts.push_entry(run[0], run.len() as u32);
        }
        counts.finish_row();
        document_terms.clear();
        start += tokens.len();
    }
    counts
}

fn concatenate_rows(parts: Vec<CsrMatrix<u32>>) -> CsrMatrix<u32> {
    let mut matrix = CsrMatrix::with_capacity(parts.iter().map(CsrMatrix::entry_count).sum());
    for part in parts {
        let offset = matrix.entry_count();
        matrix.row_starts.extend(part.row_starts[1..].iter().map(|start| offset + start));
        matrix.column_indices.extend(part.column_indices);
        matrix.values.extend(part.values);
    }
    matrix
}
