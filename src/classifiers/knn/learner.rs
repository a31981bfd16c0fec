//! k-nearest neighbours as a [`Learner`].

use super::model::{KnnModel, Searcher, estimate_task_memory};
use super::params::{K_RANGE, KnnParams};
use super::training_set::{BYTES_PER_ROW, TrainingSet};
use super::vote_table::VoteTable;
use crate::data::dataset::Shape;
use crate::error::Result;
use crate::learn::context::{FitContext, FitResult};
use crate::learn::fit_cache::CacheKey;
use crate::learn::learner::{Abilities, Learner, Model, Needs};
use crate::learn::scheduling::{GroupKey, SchedulingHints};
use crate::learn::view::View;
use crate::preprocessing::neighbors::index::NeighborIndex;
use crate::preprocessing::scale::ScaleKey;
use std::sync::Arc;

/// A k-nearest-neighbour classifier with Euclidean distance, like scikit-learn's `KNeighborsClassifier`: `type: knn`
/// in a spec.
///
/// The search is exact. Training rows that tie at the `k`th distance share the remaining votes equally.
#[derive(Clone, Debug)]
pub struct Knn {
    params: KnnParams,
}

impl CacheKey for ScaleKey<Searcher> {
    type Value = Searcher;

    fn measure_memory(searcher: &Searcher) -> u64 {
        searcher.training_set.measure_memory()
    }
}

impl Knn {
    /// Creates the learner.
    ///
    /// # Errors
    ///
    /// Fails if `params.k` is 0.
    pub fn new(params: KnnParams) -> Result<Self> {
        K_RANGE.validate("k", params.k)?;
        Ok(Self { params })
    }
}

impl Learner for Knn {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let KnnParams { k, weights, scale } = self.params;
        let create_searcher =
            |context: &FitContext| Ok(Searcher::new(TrainingSet::new(train, scale, context)?, train.compute_shape()));
        let is_shared = train.is_preprocessing_sample();
        let searcher = if is_shared {
            train.fold_cache().get_or_compute(ScaleKey::<Searcher>::new(scale), context, create_searcher)?
        } else {
            Arc::new(create_searcher(context)?)
        };
        Ok(Box::new(KnnModel { k: k.min(searcher.training_set.total_count), searcher, is_shared, weights }))
    }

    fn abilities(&self) -> Abilities {
        Abilities { weights: true, ..Abilities::default() }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let k = self.params.k.min(shape.row_count);
        let row_count = shape.row_count as f64;
        // A tree scans a number of points that grows exponentially with the number of features.
        let scanned_count = row_count.min(100.0 * libm::exp2(shape.encoded_column_count.min(64) as f64 / 3.0));
        let query_seconds = scanned_count * (shape.cells_per_row + 4.0) * 3e-11 + k as f64 * 1e-7;
        // The estimate increases with `k`, so that the search that serves all others of a cache group runs first.
        let seconds =
            row_count * (shape.cells_per_row * 8e-9 + 1e-7 + query_seconds / 9.0) + self.params.k as f64 * 1e-12;
        let task_bytes = estimate_task_memory(shape, k);
        let min_memory = self.model_memory(shape) + task_bytes;
        let table_bytes =
            (shape.row_count as u64).saturating_mul(VoteTable::estimate_row_bytes(k, shape.class_count) as u64);
        let parallel_bytes = 2 * rayon::current_num_threads() as u64 * task_bytes;
        Needs {
            seconds,
            min_memory,
            useful_memory: (min_memory + parallel_bytes).saturating_add(table_bytes.saturating_mul(4)),
        }
    }

    fn model_memory(&self, shape: &Shape) -> u64 {
        NeighborIndex::estimate_memory(shape) + (BYTES_PER_ROW * shape.row_count) as u64
    }

    /// Learners with the same `scale` share an index and its searches.
    fn scheduling_hints(&self) -> SchedulingHints {
        SchedulingHints {
            cache_group_key: Some(GroupKey::new(&("knn", self.params.scale))),
            reuses_slowest_fit: true,
            ..Default::default()
        }
    }
}
