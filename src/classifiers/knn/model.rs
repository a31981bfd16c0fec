//! The fitted model, and the searches that the models of one fold share.

use super::params::NeighborWeights;
use super::training_set::TrainingSet;
use super::vote_table::VoteTable;
use crate::data::dataset::{Dataset, Features, Shape};
use crate::learn::context::{FitContext, FitResult};
use crate::learn::fit_cache::{CacheKey, FitCache};
use crate::learn::learner::Model;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::preprocessing::neighbors::index::NeighborIndex;
use std::sync::{Arc, Mutex, PoisonError, Weak};

/// The maximum number of rows that one parallel task predicts.
const MAX_BATCH_LEN: usize = 8192;

/// The same without a tree, where a longer batch is no faster.
const MAX_SCAN_BATCH_LEN: usize = 512;

/// The approximate maximum bytes of the queries and votes of one task.
const MAX_BATCH_BYTES: usize = 4 << 20;

/// The number of searches that are kept: one for a fold's test rows, and one for its training rows.
const KEPT_SEARCH_COUNT: usize = 2;

/// The number of rows that one task predicts from training rows of this `shape`.
fn compute_batch_len(shape: &Shape, k: usize) -> usize {
    let row_bytes = VoteTable::estimate_row_bytes(k, shape.class_count) + 12 * shape.cells_per_row as usize;
    (MAX_BATCH_BYTES / row_bytes).clamp(16, MAX_BATCH_LEN)
}

/// The bytes that one task needs in addition to the training set.
pub(super) fn estimate_task_memory(shape: &Shape, k: usize) -> u64 {
    let batch_len = compute_batch_len(shape, k).min(shape.row_count);
    NeighborIndex::estimate_working_memory(shape, batch_len, k)
        + (batch_len * VoteTable::estimate_row_bytes(k, shape.class_count)) as u64
}

/// A search for the neighbours of some rows, which serves every model with at most its `k`.
struct Search {
    /// Identifies the data set. A weak reference keeps the address from being reused, and holds no values.
    features: Weak<Features>,
    rows: Vec<u32>,
    k: usize,
    /// Holds the result, and adds its time to each fit that uses it.
    result: FitCache,
}

#[derive(PartialEq, Eq, Hash)]
struct ResultKey;

impl CacheKey for ResultKey {
    type Value = Vec<VoteTable>;

    fn measure_memory(tables: &Vec<VoteTable>) -> u64 {
        tables.iter().map(|table| table.measure_bytes() as u64).sum()
    }
}

/// A training set with its latest searches.
pub(super) struct Searcher {
    pub training_set: TrainingSet,
    shape: Shape,
    searches: Mutex<Vec<Arc<Search>>>,
}

impl Searcher {
    pub(super) fn new(training_set: TrainingSet, shape: Shape) -> Self {
        Self { training_set, shape, searches: Mutex::default() }
    }

    /// A kept search that covers `k` neighbours of the `rows` of `data`, or else a new one, which is then kept.
    fn find_or_add_search(&self, data: &Dataset, rows: &[u32], k: usize) -> Arc<Search> {
        let features = Arc::downgrade(&data.features);
        let has_same_rows = |search: &Search| search.features.ptr_eq(&features) && search.rows == rows;
        let mut searches = self.searches.lock().unwrap_or_else(PoisonError::into_inner);
        let is_finished = |search: &Search| search.result.total_bytes() > 0;
        if let Some(search) =
            searches.iter().find(|search| search.k >= k && has_same_rows(search) && is_finished(search))
        {
            return search.clone();
        }
        searches.retain(|search| !has_same_rows(search));
        searches.truncate(KEPT_SEARCH_COUNT - 1);
        searches.insert(0, Arc::new(Search { features, rows: rows.to_vec(), k, result: FitCache::default() }));
        searches[0].clone()
    }

    /// Searches `k` neighbours of `rows` in parallel batches, and maps each batch's votes with `finish`.
    fn search_batches<T: Send>(
        &self,
        data: &Dataset,
        rows: &[u32],
        k: usize,
        context: &FitContext,
        finish: impl Fn(VoteTable) -> T + Sync,
    ) -> FitResult<Vec<T>> {
        let max_batch_len = if self.training_set.index.has_tree() { MAX_BATCH_LEN } else { MAX_SCAN_BATCH_LEN };
        let batches: Vec<&[u32]> = rows.chunks(compute_batch_len(&self.shape, k).min(max_batch_len)).collect();
        context.map_within_memory(batches.len(), estimate_task_memory(&self.shape, k), |batch, context| {
            self.training_set.collect_votes(data, batches[batch], k, context).map(&finish)
        })
    }
}

pub(super) struct KnnModel {
    pub searcher: Arc<Searcher>,
    /// Whether `searcher` is in the fold cache, where other models find it.
    pub is_shared: bool,
    /// At most the total count of the training rows.
    pub k: usize,
    pub weights: NeighborWeights,
}

impl Model for KnnModel {
    fn predict(&self, data: &Dataset, rows: &[u32], context: &FitContext) -> FitResult<Predictions> {
        let searcher = &*self.searcher;
        let class_count = data.classes.len();
        let own_bytes = searcher.training_set.measure_memory();
        let free_bytes = context.memory().saturating_sub(own_bytes);
        let table_bytes = (rows.len() * VoteTable::estimate_row_bytes(self.k, class_count)) as u64;
        let append_scores = |table: &VoteTable, scores: &mut Vec<f64>| {
            let start = scores.len();
            scores.resize(start + table.ranges.len() * class_count, 0.0);
            table.write_scores(self.k, self.weights, &mut scores[start..]);
        };
        let scores = if self.is_shared && 2 * KEPT_SEARCH_COUNT as u64 * table_bytes <= free_bytes {
            let search = searcher.find_or_add_search(data, rows, self.k);
            let tables = search.result.get_or_compute(ResultKey, &context.with_memory(free_bytes / 2), |context| {
                searcher.search_batches(data, rows, search.k, context, |table| table)
            })?;
            let mut scores = Vec::with_capacity(rows.len() * class_count);
            for table in &*tables {
                append_scores(table, &mut scores);
            }
            scores
        } else {
            let compute_scores = |table: VoteTable| {
                let mut scores = Vec::new();
                append_scores(&table, &mut scores);
                scores
            };
            searcher.search_batches(data, rows, self.k, &context.with_memory(free_bytes), compute_scores)?.concat()
        };
        Ok(Predictions::from_scores(scores, class_count, ScoreKind::Probability))
    }

    fn memory(&self) -> u64 {
        size_of::<Self>() as u64 + if self.is_shared { 0 } else { self.searcher.training_set.measure_memory() }
    }
}
