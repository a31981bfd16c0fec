//! Applies fitted vocabularies to the rows of any data set with the training schema.

use super::corpus::Corpus;
use super::params::TfidfParams;
use super::vocabulary::{NO_COLUMN, TermEncoding, Vocabulary};
use crate::data::csr_matrix::CsrMatrix;
use crate::data::dataset::{Dataset, Features};
use crate::data::schema::Schema;
use crate::data::text_column::TextColumn;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::step::Transform;
use std::borrow::Cow;
use std::sync::Arc;

/// The approximate bytes of an output column with its name.
pub(super) const TERM_BYTES: u64 = 80;

/// The name of the constant column that stands for an empty vocabulary, since a learner needs a column.
const PLACEHOLDER_NAME: &str = "(no terms)";

/// Replaces the text columns by their terms, which precede the other columns.
pub(super) struct TfidfTransform {
    params: TfidfParams,
    /// One for each text column.
    vocabularies: Arc<[Vocabulary]>,
    schema: Arc<Schema>,
}

impl TfidfTransform {
    pub(super) fn new(params: TfidfParams, vocabularies: Vec<Vocabulary>, input: &Schema) -> Self {
        let vocabularies: Arc<[Vocabulary]> = vocabularies.into();
        let term_count: usize = vocabularies.iter().map(|vocabulary| vocabulary.column_count).sum();
        let is_only_column = vocabularies.len() == 1 && input.feature_count() == 0;
        let format_prefix = |name: &String| if is_only_column { String::new() } else { format!("{name}: ") };
        let prefixes: Vec<String> = input.text_names().iter().map(format_prefix).collect();
        let named_vocabularies = vocabularies.clone();
        let list_terms = move || {
            if term_count == 0 {
                return vec![PLACEHOLDER_NAME.to_owned()];
            }
            let prefixed = named_vocabularies.iter().zip(&prefixes);
            prefixed.flat_map(|(vocabulary, prefix)| vocabulary.iter_names(prefix)).collect()
        };
        Self { params, vocabularies, schema: Arc::new(input.replace_text_by_terms(term_count.max(1), list_terms)) }
    }
}

/// The term counts of some rows of a text column, with the encoding of each term.
struct CountedRows<'a> {
    corpus: Arc<Corpus>,
    /// The document of each of the rows.
    documents: TextColumn,
    encodings: Cow<'a, [TermEncoding]>,
}

impl<'a> CountedRows<'a> {
    /// Tokenizes the `rows` of `text`, unless `vocabulary` was fitted on other rows of the same column.
    fn new(vocabulary: &'a Vocabulary, text: &TextColumn, rows: &[u32], context: &FitContext) -> FitResult<Self> {
        let Vocabulary { corpus: training_corpus, encodings, .. } = vocabulary;
        if Arc::ptr_eq(text.documents(), &training_corpus.documents) {
            let documents = text.select_rows(rows.iter().copied());
            return Ok(Self { corpus: training_corpus.clone(), documents, encodings: encodings.into() });
        }
        let documents = TextColumn::from_texts(rows.iter().map(|&row| text.get_text(row as usize)));
        let corpus = Corpus::new(documents.documents(), training_corpus.params, context)?;
        let get_encoding = |term: Option<u32>| term.map_or(TermEncoding::EXCLUDED, |term| encodings[term as usize]);
        let encodings = training_corpus.find_terms(&corpus).into_iter().map(get_encoding).collect();
        Ok(Self { corpus: Arc::new(corpus), documents, encodings })
    }

    /// The terms of the `index`th row, and their counts.
    fn get_counts(&self, index: usize) -> (&[u32], &[u32]) {
        self.corpus.counts.get_row(self.documents.document_indices()[index] as usize)
    }

    /// Appends the weights of the `index`th row to the unfinished row of `output`.
    fn push_weights(&self, index: usize, params: &TfidfParams, output: &mut CsrMatrix) {
        let (terms, counts) = self.get_counts(index);
        let encodings = &self.encodings[..];
        let start = output.entry_count();
        output.column_indices.resize(start + terms.len(), 0);
        output.values.resize(start + terms.len(), 0.0);
        let (columns, values) = (&mut output.column_indices[start..], &mut output.values[start..]);
        let mut kept_count = 0;
        let mut squared_norm = 0.0;
        // An excluded term has the weight 0, and the next term overwrites it.
        for (&term, &count) in terms.iter().zip(counts) {
            let TermEncoding { column, weight } = encodings[term as usize];
            let count = f64::from(count);
            let value = weight * if params.sublinear && count > 1.0 { 1.0 + libm::log(count) } else { count };
            squared_norm += value * value;
            columns[kept_count] = column;
            values[kept_count] = value;
            kept_count += usize::from(column != NO_COLUMN);
        }
        output.column_indices.truncate(start + kept_count);
        output.values.truncate(start + kept_count);
        if params.normalize {
            let factor = 1.0 / squared_norm.sqrt();
            for value in &mut output.values[start..] {
                *value *= factor;
            }
        }
    }
}

/// Appends the non-zero feature values in `row` of `data` to the unfinished row of `output`, from `first_column` on.
fn push_other_columns(data: &Dataset, row: usize, first_column: u32, output: &mut CsrMatrix) {
    match data.features() {
        Features::Dense(columns) => {
            for (column, values) in (first_column..).zip(columns).filter(|(_, values)| values[row] != 0.0) {
                output.push_entry(column, values[row]);
            }
        }
        Features::Sparse(matrix) => {
            let (columns, values) = matrix.get_row(row);
            output.column_indices.extend(columns.iter().map(|column| first_column + column));
            output.values.extend_from_slice(values);
        }
    }
}

impl Transform for TfidfTransform {
    fn transform(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Dataset> {
        let count_rows = |(vocabulary, text)| CountedRows::new(vocabulary, text, rows, context);
        let counted_columns: Vec<CountedRows> =
            self.vocabularies.iter().zip(data.text_columns()).map(count_rows).collect::<FitResult<_>>()?;
        let count_entries =
            |counted: &CountedRows| -> usize { (0..rows.len()).map(|index| counted.get_counts(index).0.len()).sum() };
        let other_entry_count = (rows.len() as f64 * data.compute_shape().cells_per_row) as usize;
        let entry_count = counted_columns.iter().map(count_entries).sum::<usize>() + other_entry_count;
        context.require_memory(12 * entry_count as u64)?;

        let first_other_column = (self.schema.feature_count() - data.columns().len()) as u32;
        let mut index = 0;
        let matrix = CsrMatrix::from_selected_rows(data.row_count(), rows, |row, output| {
            if index == 0 {
                output.column_indices.reserve_exact(entry_count);
                output.values.reserve_exact(entry_count);
            }
            for counted in &counted_columns {
                counted.push_weights(index, &self.params, output);
            }
            push_other_columns(data, row, first_other_column, output);
            index += 1;
        });
        Ok(data.with_schema_and_features(self.schema.clone(), Arc::new(Features::Sparse(matrix))))
    }

    /// The corpora are not counted, since they belong to the data set.
    fn memory(&self) -> u64 {
        let measure_vocabulary = |vocabulary: &Vocabulary| size_of_val(&vocabulary.encodings[..]) as u64;
        self.vocabularies.iter().map(measure_vocabulary).sum::<u64>() + TERM_BYTES * self.schema.feature_count() as u64
    }
}
