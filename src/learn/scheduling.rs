//! What a learner tells the scheduler so that fits can share work. No hint changes a prediction.

use super::context::{FitContext, FitResult};
use super::view::View;
use crate::data::dataset::Shape;
use std::fmt;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

/// Identifies a group of learners by a hash of the parameters that they have in common.
///
/// It only orders fits, so a hash collision can cost time but cannot change a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupKey {
    /// A path of hashes, so that keys with a common prefix sort consecutively.
    hashes: [u32; MAX_PATH_LENGTH],
    length: usize,
}

/// The number of hashes in a [`GroupKey`] after which further ones are dropped.
const MAX_PATH_LENGTH: usize = 16;

impl GroupKey {
    /// The key of `value`. Values of different types have different keys.
    pub fn new<T: Hash + ?Sized>(value: &T) -> Self {
        let mut hashes = [0; MAX_PATH_LENGTH];
        hashes[0] =
            (foldhash::quality::FixedState::default().hash_one((std::any::type_name::<T>(), value)) >> 32) as u32;
        Self { hashes, length: 1 }
    }

    /// A key that sorts by `self` first, and then by `suffix`.
    #[must_use]
    pub(crate) fn join(mut self, suffix: Self) -> Self {
        for (hash, suffix_hash) in self.hashes[self.length..].iter_mut().zip(suffix.hashes) {
            *hash = suffix_hash;
        }
        Self { length: MAX_PATH_LENGTH.min(self.length + suffix.length), ..self }
    }
}

/// Fills an entry of [`View::dataset_cache`] before the fits start, so that they do not each compute it.
#[derive(Clone)]
pub struct Precomputation {
    key: GroupKey,
    run: Arc<RunPrecomputation>,
    estimate_memory: Arc<dyn Fn(&Shape) -> u64 + Send + Sync>,
}

type RunPrecomputation = dyn Fn(&View, &FitContext) -> FitResult<()> + Send + Sync;

impl Precomputation {
    /// `run` fills the entry, given a view of all rows, and `estimate_memory` bounds its bytes for a data set of a
    /// given shape. Of several precomputations with the same `key`, a learner runs one.
    pub fn new(
        key: GroupKey,
        run: impl Fn(&View, &FitContext) -> FitResult<()> + Send + Sync + 'static,
        estimate_memory: impl Fn(&Shape) -> u64 + Send + Sync + 'static,
    ) -> Self {
        Self { key, run: Arc::new(run), estimate_memory: Arc::new(estimate_memory) }
    }
}

impl fmt::Debug for Precomputation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Precomputation").field("key", &self.key).finish_non_exhaustive()
    }
}

/// How the fits of a learner share work with others. The default shares nothing.
#[derive(Clone, Debug, Default)]
pub struct SchedulingHints {
    /// Learners with equal keys are fitted on one [`View`], sequentially and the slowest first, so that they
    /// share [`View::fold_cache`].
    pub cache_group_key: Option<GroupKey>,
    /// Within a group, learners with equal keys are fitted consecutively, so that the entries that only they
    /// use, such as the matrix of one kernel, can then be freed.
    pub cache_subgroup_key: Option<GroupKey>,
    /// Whether fits on different subsamples of one fold share an expensive entry of [`View::fold_cache`], such as
    /// a kernel matrix. An ensemble then fits one member before it starts the others.
    pub shares_fold_cache: bool,
    /// Whether the learners of its group and subgroup derive their models from the fit of the slowest, as by
    /// truncating a tree. It only lowers time estimates.
    pub reuses_slowest_fit: bool,
    /// Whether its models defer fitting until they predict, so that this time is reported as fit time.
    pub fits_when_predicting: bool,
    /// The work to do once for each data set.
    pub precomputations: Vec<Precomputation>,
}

impl SchedulingHints {
    /// The hints of a composite learner: the keys of its first sub-learner, and the union of the other hints.
    pub fn from_sub_learners(hints: impl IntoIterator<Item = Self>) -> Self {
        let mut hints = hints.into_iter();
        let mut combined = hints.next().unwrap_or_default();
        for other in hints {
            combined.shares_fold_cache |= other.shares_fold_cache;
            combined.fits_when_predicting |= other.fits_when_predicting;
            combined.add_precomputations(other.precomputations);
        }
        combined
    }

    /// Adds those of `precomputations` whose keys are new.
    pub(crate) fn add_precomputations(&mut self, precomputations: impl IntoIterator<Item = Precomputation>) {
        for precomputation in precomputations {
            if !self.precomputations.iter().any(|known| known.key == precomputation.key) {
                self.precomputations.push(precomputation);
            }
        }
    }

    /// Runs the precomputations on `all_rows`, a view of a whole data set.
    pub(crate) fn precompute(&self, all_rows: &View, context: &FitContext) -> FitResult<()> {
        self.precomputations.iter().try_for_each(|precomputation| (precomputation.run)(all_rows, context))
    }

    /// The bytes of the largest precomputed entry for a data set of this `shape`.
    pub(crate) fn estimate_precomputed_memory(&self, shape: &Shape) -> u64 {
        self.precomputations.iter().map(|precomputation| (precomputation.estimate_memory)(shape)).max().unwrap_or(0)
    }
}
