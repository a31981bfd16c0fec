//! The values of a column of raw text.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::sync::Arc;

/// The distinct texts of a column, in one buffer.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Documents {
    buffer: String,
    /// Document `d` is at `starts[d]..starts[d + 1]`.
    starts: Vec<usize>,
}

impl Documents {
    pub(crate) fn document_count(&self) -> usize {
        self.starts.len() - 1
    }

    /// The total length of all documents.
    pub(crate) fn byte_count(&self) -> usize {
        self.buffer.len()
    }

    pub(crate) fn get_document(&self, index: usize) -> &str {
        &self.buffer[self.starts[index]..self.starts[index + 1]]
    }
}

/// One text per row. The empty string is a missing value.
///
/// Equal texts are stored once, and clones share them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TextColumn {
    documents: Arc<Documents>,
    /// Each row's index into `documents`.
    document_indices: Arc<[u32]>,
}

impl TextColumn {
    /// A column with one of `texts` in each row.
    pub(crate) fn from_texts<'a>(texts: impl IntoIterator<Item = impl Into<Cow<'a, str>>>) -> Self {
        let texts = texts.into_iter();
        let mut indices: HashMap<Cow<str>, u32> =
            HashMap::with_capacity_and_hasher(texts.size_hint().0, Default::default());
        let mut documents = Documents { buffer: String::new(), starts: vec![0] };
        let intern_text = |text: Cow<'a, str>| {
            *indices.entry(text).or_insert_with_key(|text| {
                documents.buffer.push_str(text);
                documents.starts.push(documents.buffer.len());
                documents.document_count() as u32 - 1
            })
        };
        let document_indices = texts.map(Into::into).map(intern_text).collect();
        documents.buffer.shrink_to_fit();
        Self { documents: Arc::new(documents), document_indices }
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.document_indices.len()
    }

    /// The text of `row`.
    pub fn get_text(&self, row: usize) -> &str {
        self.documents.get_document(self.document_indices[row] as usize)
    }

    /// A column whose `i`th row is the `i`th of `rows`. It shares the texts, and so their tokenization.
    #[must_use]
    pub(crate) fn select_rows(&self, rows: impl IntoIterator<Item = u32>) -> Self {
        let document_indices = rows.into_iter().map(|row| self.document_indices[row as usize]).collect();
        Self { documents: self.documents.clone(), document_indices }
    }

    pub(crate) fn documents(&self) -> &Arc<Documents> {
        &self.documents
    }

    /// Each row's index into [`TextColumn::documents`]. Two rows have equal texts if and only if these are equal.
    pub(crate) fn document_indices(&self) -> &[u32] {
        &self.document_indices
    }

    pub(super) fn count_missing_values(&self) -> usize {
        (0..self.row_count()).filter(|&row| self.get_text(row).is_empty()).count()
    }

    /// A digest of the text of every row.
    pub(super) fn compute_digest(&self) -> blake3::Hash {
        let starts: Vec<u64> = self.documents.starts.iter().map(|&start| start as u64).collect();
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.documents.buffer.as_bytes());
        hasher.update(bytemuck::cast_slice(&starts));
        hasher.update(bytemuck::cast_slice(&self.document_indices));
        hasher.finalize()
    }
}
