//! The decision tree learner: caching of unpruned trees, selection of the pruning strength, and resource estimates.

use super::build::builder::build_tree;
use super::criterion::Criterion;
use super::fitted_tree::FittedTree;
use super::index::key_matrix::KeyMatrix;
use super::index::rank_index::RankIndex;
use super::model::{AveragedTreesModel, TreeModel};
use super::node_statistics::truncate_tree;
use super::params::{CategoricalSplit, Pruning, SplitParamsKey, Splitter, TreeParams};
use super::pruning::{PruningPath, estimate_pruning_memory, prune_pessimistically};
use super::sort::packed_entry::MAX_ROW_COUNT;
use crate::data::dataset::{Dataset, Shape};
use crate::error::{Error, ErrorKind, Result};
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::fit_cache::{CacheKey, UNTRACKED_BYTES};
use crate::learn::learner::{Abilities, Learner, Model, Needs};
use crate::learn::scheduling::{GroupKey, Precomputation, SchedulingHints};
use crate::learn::view::View;
use crate::resample::inner::create_inner_folds;
use std::any::Any;
use std::cmp::Ordering;
use std::hash::BuildHasher;
use std::sync::Arc;

/// The number of cross-validation folds that select the alpha of cost-complexity pruning.
const PRUNING_FOLD_COUNT: usize = 10;

/// The bytes that the search for random splits gathers from each row of the root, besides two bits a sampled column.
const RANDOM_SEARCH_BYTES_PER_ROW: f64 = 40.0;

/// A decision tree classifier: CART by default, or ID3 or C4.5 by its [`TreeParams`].
///
/// The split search is exact. Categorical columns need no encoding, and missing values need no imputation.
#[derive(Clone, Debug)]
pub struct DecisionTree {
    params: TreeParams,
    splitter: Splitter,
}

/// Identifies the unpruned trees of a fold that differ only in `max_depth`.
#[derive(PartialEq, Eq, Hash)]
struct UnprunedTreeKey {
    params: SplitParamsKey,
    seed: u64,
    /// A hash of the training rows and their counts, which distinguishes the members of a bagged ensemble.
    sample_hash: u64,
}

struct UnprunedTree {
    tree: Arc<FittedTree>,
    /// The depth limit with which it was built.
    max_depth: usize,
}

impl CacheKey for UnprunedTreeKey {
    type Value = UnprunedTree;
    const IS_EVICTABLE: bool = true;

    fn measure_memory(unpruned: &UnprunedTree) -> u64 {
        unpruned.tree.measure_memory()
    }
}

impl DecisionTree {
    /// Creates the learner.
    ///
    /// # Errors
    /// If a field of `params` is outside its documented range.
    pub fn new(params: TreeParams) -> Result<Self> {
        params.validate()?;
        Ok(Self { params, splitter: Splitter::Best })
    }

    /// The same learner with one random candidate split for each column.
    pub(crate) fn with_random_splits(self) -> Self {
        Self { splitter: Splitter::Random, ..self }
    }

    /// The unpruned tree on `train`. With `uses_cache`, it is truncated from a cached tree that is at least as deep, or
    /// is itself cached if there is none.
    fn get_or_build_tree(&self, train: &View, uses_cache: bool, context: &FitContext) -> FitResult<Arc<FittedTree>> {
        let build = |context: &FitContext| build_tree(&self.params, self.splitter, train, context).map(Arc::new);
        if !uses_cache || train.weights().is_some() {
            return build(context);
        }
        let max_depth = self.params.get_depth_limit();
        let key = UnprunedTreeKey {
            params: self.params.to_split_key(self.splitter),
            seed: context.stream().to_seed(),
            sample_hash: foldhash::quality::FixedState::default()
                .hash_one((train.row_indices(), &train.sample().counts)),
        };
        let cached = train
            .fold_cache()
            .get_or_compute(key, context, |context| Ok(UnprunedTree { tree: build(context)?, max_depth }))?;
        match cached.max_depth.cmp(&max_depth) {
            Ordering::Less => build(context),
            Ordering::Equal => Ok(cached.tree.clone()),
            Ordering::Greater => Ok(Arc::new(truncate_tree(&cached.tree, |_, depth| depth == max_depth))),
        }
    }

    /// The alpha on `path` with the lowest cross-validated error on `train`; of several, the largest.
    fn select_alpha(&self, path: &PruningPath, train: &View, context: &FitContext) -> FitResult<f64> {
        let alphas = path.list_candidate_alphas();
        let class_weights = self.params.class_weight.as_ref().map(|weight| weight.compute_class_weights(train));
        let fold_stream = context.stream().step("pruning", 0);
        let folds = create_inner_folds(train.data(), train.sample(), PRUNING_FOLD_COUNT, fold_stream);
        let fit_bytes = self.needs(&train.compute_shape()).min_memory;
        let fold_tree_bytes = PRUNING_FOLD_COUNT as u64 * path.tree().measure_memory();
        let uses_cache = train.is_preprocessing_sample() && 2 * (fold_tree_bytes + fit_bytes) <= context.memory();
        let reserved_bytes = estimate_pruning_memory(path.tree()) + if uses_cache { fold_tree_bytes } else { 0 };
        let context = context.with_memory(context.memory().saturating_sub(reserved_bytes));
        let fold_errors = context.map_within_memory(folds.len(), fit_bytes, |fold, context| {
            let (fold_train, fold_test) = folds[fold].clone();
            let fold_context = context.with_substream("pruning fold", fold);
            // A subsample shares the fold cache, in which the candidates of a grid find these trees.
            let fold_train = match train.refits_inner_folds() {
                true => train.select_inner_fold(fold_train, &fold_test, &fold_context)?,
                false => train.select_subsample(fold_train),
            };
            let tree = self.get_or_build_tree(&fold_train, uses_cache, &fold_context)?;
            check_pruning_memory(&tree, context)?;
            let test = fold_train.select_rows_of(&[&train.select_subsample(fold_test)]);
            Ok(PruningPath::new(&tree).compute_test_errors(&alphas, &test, class_weights.as_deref()))
        })?;
        if fold_errors.is_empty() {
            return Ok(0.0);
        }
        let errors: Vec<f64> =
            (0..alphas.len()).map(|index| fold_errors.iter().map(|errors| errors[index]).sum()).collect();
        let min_error = errors.iter().copied().fold(f64::MAX, f64::min);
        let max_error = errors.iter().copied().fold(0.0, f64::max);
        let best_index = errors.iter().rposition(|&error| error <= min_error + 1e-12 * max_error);
        Ok(best_index.map_or(0.0, |index| alphas[index]))
    }
}

/// Rejects a data set with more rows than the ranks of its columns can index.
pub(crate) fn validate_row_count(data: &Dataset) -> Result<()> {
    if data.row_count() > MAX_ROW_COUNT {
        let message = format!("{} rows exceed a tree's limit of {MAX_ROW_COUNT}", data.row_count());
        return Err(Error::new(message).with_kind(ErrorKind::InvalidData).with_help("use a sample of the rows"));
    }
    Ok(())
}

fn check_pruning_memory(tree: &FittedTree, context: &FitContext) -> FitResult<()> {
    let needed = estimate_pruning_memory(tree);
    if needed > context.memory().max(UNTRACKED_BYTES) { Err(FitError::OutOfMemory { needed }) } else { Ok(()) }
}

impl Learner for DecisionTree {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        let unpruned = self.get_or_build_tree(train, true, context)?;
        if self.params.prune != Pruning::None {
            check_pruning_memory(&unpruned, context)?;
        }
        let tree = match self.params.prune {
            Pruning::None | Pruning::CostComplexity { alpha: Some(0.0) } => unpruned,
            Pruning::CostComplexity { alpha } => {
                let path = PruningPath::new(&unpruned);
                let alpha = alpha.map_or_else(|| self.select_alpha(&path, train, context), Ok)?;
                Arc::new(path.prune_at(alpha))
            }
            Pruning::Pessimistic => Arc::new(prune_pessimistically(&unpruned, train.sample().total_count())),
        };
        Ok(Box::new(TreeModel { tree }))
    }

    fn abilities(&self) -> Abilities {
        Abilities { weights: true, ..Abilities::default() }
    }

    fn needs(&self, shape: &Shape) -> Needs {
        let params = &self.params;
        let row_count = shape.row_count as f64;
        let max_depth = params.get_depth_limit();
        let sampled_fraction =
            params.max_features.resolve_count(shape.column_count) as f64 / shape.column_count.max(1) as f64;
        // Trees on sparse data are unbalanced, and so deeper. The estimate increases strictly with `max_depth`, so that
        // the deepest tree of a cache group is built first.
        let unlimited_depth = (row_count + 2.0).log2() * if shape.is_sparse { 4.0 } else { 1.0 };
        let depth = unlimited_depth.min(max_depth as f64) + 1.0 - 1.0 / max_depth as f64;
        let seconds_per_value = if params.criterion == Criterion::Gini { 1.3e-9 } else { 2.5e-9 };
        let seconds_per_level =
            row_count * (shape.cells_per_row * (3.0 * sampled_fraction).min(1.0) * seconds_per_value + 5e-9);
        let tree_count =
            if params.prune == (Pruning::CostComplexity { alpha: None }) { 1 + PRUNING_FOLD_COUNT } else { 1 };
        // The root's sorted lists, and those of the smaller sides, which together are seldom half as long.
        let search_bytes_per_row = match self.splitter {
            Splitter::Best if max_depth > 2 && sampled_fraction >= 0.2 => 12.0 * shape.cells_per_row,
            Splitter::Best => 0.0,
            Splitter::Random => RANDOM_SEARCH_BYTES_PER_ROW + sampled_fraction * shape.cells_per_row / 4.0,
        };
        let min_memory = (row_count * (search_bytes_per_row + 80.0)) as u64 + 40 * shape.column_count as u64;
        let concurrent_count = tree_count.min(rayon::current_num_threads()) as u64;
        // Each tree is cached at most twice, and pruning takes up to five times its size.
        let pruning_copies = if params.prune == Pruning::None { 0 } else { 6 * (concurrent_count + 1) };
        let model_bytes = (2 * tree_count as u64 + pruning_copies) * self.model_memory(shape);
        let score_bytes = 16 * (shape.row_count * shape.class_count) as u64;
        Needs {
            seconds: tree_count as f64 * (depth * seconds_per_level + 2e-5),
            min_memory,
            useful_memory: (concurrent_count + u64::from(tree_count > 1)) * min_memory + model_bytes + score_bytes,
        }
    }

    fn model_memory(&self, shape: &Shape) -> u64 {
        let max_depth = self.params.get_depth_limit();
        let is_bounded_by_depth = self.params.split == CategoricalSplit::Binary && max_depth < 30;
        let max_leaf_count = if is_bounded_by_depth { 1 << max_depth } else { usize::MAX };
        FittedTree::estimate_memory(max_leaf_count.min(shape.row_count), shape)
    }

    fn validate_dataset(&self, data: &Dataset) -> Result<()> {
        validate_row_count(data)?;
        self.params.class_weight.as_ref().map_or(Ok(()), |weight| weight.validate_labels(data))
    }

    fn scheduling_hints(&self) -> SchedulingHints {
        let compute_index = match self.splitter {
            Splitter::Best => Precomputation::new(
                GroupKey::new("rank index"),
                |all_rows, context| RankIndex::get_or_compute(all_rows, context).map(drop),
                RankIndex::estimate_memory,
            ),
            Splitter::Random => Precomputation::new(
                GroupKey::new("key matrix"),
                |all_rows, context| KeyMatrix::get_or_compute(all_rows, context).map(drop),
                |shape| RankIndex::estimate_memory(shape) + KeyMatrix::estimate_memory(shape),
            ),
        };
        SchedulingHints {
            cache_group_key: Some(GroupKey::new(&self.params.to_split_key(self.splitter))),
            reuses_slowest_fit: true,
            precomputations: vec![compute_index],
            ..SchedulingHints::default()
        }
    }

    fn merge_models(&self, members: &[Arc<dyn Model>]) -> Option<Box<dyn Model>> {
        let get_tree =
            |member: &Arc<dyn Model>| Some((&**member as &dyn Any).downcast_ref::<TreeModel>()?.tree.clone());
        Some(Box::new(AveragedTreesModel { trees: members.iter().map(get_tree).collect::<Option<_>>()? }))
    }
}
