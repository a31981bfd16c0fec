//! The learner from which bagging or boosting fits its members.

use crate::learn::learner::Learner;
use crate::learn::scheduling::{GroupKey, SchedulingHints};
use crate::numeric::range::Count;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The valid range of an ensemble's `members`.
pub(crate) const MEMBER_RANGE: Count = Count(1, 100_000);

/// Identifies a base learner in cache keys. Learners with equal ids have the same type and hyperparameters.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum LearnerId {
    /// A learner that was constructed in code, and equals only its clones.
    Instance(u64),
    /// A learner that was read from a spec, by the digest of its resolved settings.
    Settings(blake3::Hash),
}

/// The base learner of an ensemble. Ensembles that hold clones of one value share their fitted members, so that a
/// grid over `members` fits each member once.
#[derive(Clone)]
pub struct BaseLearner {
    pub(super) learner: Arc<dyn Learner>,
    pub(super) id: LearnerId,
    /// The learner's type, for error messages.
    pub(super) type_name: String,
    pub(super) hints: SchedulingHints,
}

impl BaseLearner {
    /// Wraps `learner`.
    pub fn new<L: Learner + 'static>(learner: L) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = LearnerId::Instance(NEXT_ID.fetch_add(1, Relaxed));
        Self::from_parts(Arc::new(learner), id, std::any::type_name::<L>())
    }

    /// Wraps a `learner` that is interchangeable with every other that has the same `settings_digest`.
    pub(crate) fn from_digest(learner: Arc<dyn Learner>, settings_digest: blake3::Hash, type_name: &str) -> Self {
        Self::from_parts(learner, LearnerId::Settings(settings_digest), type_name)
    }

    fn from_parts(learner: Arc<dyn Learner>, id: LearnerId, type_name: &str) -> Self {
        Self { hints: learner.scheduling_hints(), learner, id, type_name: type_name.to_owned() }
    }

    /// The hints of an ensemble of this learner. Its group is `ensemble_key`, unless the base learner shares the
    /// fold cache with other learners. Fits in a child process share nothing.
    pub(super) fn create_ensemble_hints(&self, ensemble_key: GroupKey) -> SchedulingHints {
        let cache_group_key = if self.learner.abilities().isolated || self.hints.fits_when_predicting {
            None
        } else if self.hints.shares_fold_cache {
            self.hints.cache_group_key
        } else {
            Some(ensemble_key)
        };
        let reuses_slowest_fit = self.hints.reuses_slowest_fit && cache_group_key == Some(ensemble_key);
        SchedulingHints { cache_group_key, reuses_slowest_fit, ..self.hints.clone() }
    }
}
