//! Finds the rows whose features are equal.

use crate::data::dataset::{Dataset, Features};
use crate::numeric::repeat_filter::build_repeat_filter;
use foldhash::HashMap;
use rayon::prelude::*;

const ROWS_PER_TASK: usize = 1 << 12;

/// Extends `hash` by `word`.
pub(super) fn extend_hash(hash: u64, word: u64) -> u64 {
    let product = u128::from(hash ^ word ^ 0x243f_6a88_85a3_08d3) * 0x9e37_79b9_7f4a_7c15;
    product as u64 ^ (product >> 64) as u64
}

/// A 64-bit hash of each row's features.
fn hash_rows(data: &Dataset) -> Vec<u64> {
    let mut hashes = vec![0; data.row_count()];
    hashes.par_chunks_mut(ROWS_PER_TASK).enumerate().for_each(|(task, hashes)| {
        let first_row = task * ROWS_PER_TASK;
        for column in data.text_columns() {
            for (hash, &document) in hashes.iter_mut().zip(&column.document_indices()[first_row..]) {
                *hash = extend_hash(*hash, document.into());
            }
        }
        match data.features() {
            Features::Dense(columns) => {
                for column in columns {
                    for (hash, value) in hashes.iter_mut().zip(&column[first_row..]) {
                        *hash = extend_hash(*hash, value.to_bits());
                    }
                }
            }
            Features::Sparse(sparse) => {
                for (row, hash) in (first_row..).zip(hashes) {
                    let (columns, values) = sparse.get_row(row);
                    for (&column, value) in columns.iter().zip(values) {
                        *hash = extend_hash(extend_hash(*hash, column.into()), value.to_bits());
                    }
                }
            }
        }
    });
    hashes
}

/// A row whose features equal those of an earlier one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct RepeatedRow {
    /// The first row with these features.
    pub original: u32,
    /// The later row.
    pub row: u32,
}

/// Every repeat, in the order of the rows.
pub(super) fn find_repeated_rows(data: &Dataset) -> Vec<RepeatedRow> {
    let hashes = hash_rows(data);
    let may_repeat = build_repeat_filter(hashes.iter().copied());
    let mut originals = HashMap::default();
    let candidates = (0..).zip(&hashes).filter(|&(_, &hash)| may_repeat(hash));
    let repeats = candidates.map(|(row, &hash)| RepeatedRow { original: *originals.entry(hash).or_insert(row), row });
    repeats.filter(|repeat| repeat.original != repeat.row).collect()
}

/// The rows below `row_count` that are none of the `repeats`.
pub(super) fn list_distinct_rows(row_count: usize, repeats: &[RepeatedRow]) -> Vec<u32> {
    let mut repeated = repeats.iter().map(|repeat| repeat.row).peekable();
    (0..row_count as u32).filter(|row| repeated.next_if_eq(row).is_none()).collect()
}
