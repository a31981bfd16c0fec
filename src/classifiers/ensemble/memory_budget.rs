//! Divides an ensemble's memory grant between the members that it keeps and those that it is fitting.

use crate::data::dataset::Shape;
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::fit_cache::FitCache;
use crate::learn::fit_cache::UNTRACKED_BYTES;
use crate::learn::learner::{Learner, Model};
use crate::learn::view::View;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A member is counted when it is kept, when its ensemble caches it, and when its base learner caches it.
const COUNTS_PER_MEMBER: u64 = 3;

/// The number of an ensemble's members, and estimates of their memory.
#[derive(Clone, Copy)]
pub(super) struct MemberSizes {
    pub count: usize,
    /// The minimum bytes to fit one member.
    pub fit_memory: u64,
    /// The estimated bytes of one fitted member.
    pub model_memory: u64,
    /// The scheduling hint of this name, of any member's learner.
    pub shares_fold_cache: bool,
}

impl MemberSizes {
    /// The sizes of an ensemble with one member for each of `learners`, of which there is at least one.
    pub(super) fn from_learners(learners: &[&dyn Learner], shape: &Shape) -> Self {
        let total_model_memory =
            learners.iter().map(|learner| learner.model_memory(shape)).fold(0, u64::saturating_add);
        Self {
            count: learners.len(),
            fit_memory: learners.iter().map(|learner| learner.needs(shape).min_memory).max().unwrap_or(0),
            model_memory: total_model_memory / learners.len() as u64,
            shares_fold_cache: learners.iter().any(|learner| learner.scheduling_hints().shares_fold_cache),
        }
    }

    /// The maximum number of members that are fitted concurrently.
    pub(super) fn max_concurrency(&self) -> u64 {
        self.count.min(rayon::current_num_threads()) as u64
    }

    /// The estimated bytes of all fitted members.
    pub(super) fn total_model_memory(&self) -> u64 {
        self.model_memory.saturating_mul(self.count as u64)
    }

    /// The bytes that let all fitted members stay in the fit cache, for the other points of a grid.
    pub(super) fn caching_memory(&self) -> u64 {
        self.total_model_memory().saturating_mul(COUNTS_PER_MEMBER)
    }
}

/// The memory accounting of one ensemble fit. Whether it fails depends on the grant and the members,
/// and not on the fit cache, which is evicted first.
pub(super) struct MemberBudget<'a> {
    sizes: MemberSizes,
    grant: u64,
    cache: &'a FitCache,
    /// The bytes of the fit cache that an enclosing ensemble has already subtracted from `grant`.
    outer_cache_bytes: u64,
    kept_bytes: u64,
    kept_count: usize,
}

impl<'a> MemberBudget<'a> {
    pub(super) fn new(sizes: MemberSizes, train: &'a View, context: &FitContext) -> Self {
        let cache = train.fold_cache();
        let outer_cache_bytes = if train.is_preprocessing_sample() { 0 } else { cache.evictable_bytes() };
        Self { sizes, grant: context.memory(), cache, outer_cache_bytes, kept_bytes: 0, kept_count: 0 }
    }

    /// Counts a member that the ensemble keeps.
    pub(super) fn add_member(&mut self, member: &dyn Model) {
        self.kept_bytes += member.memory();
        self.kept_count += 1;
    }

    pub(super) fn kept_bytes(&self) -> u64 {
        self.kept_bytes
    }

    /// Fails unless the grant holds `bytes` in addition to the kept members. Returns the free bytes.
    pub(super) fn require_bytes(&mut self, bytes: u64) -> FitResult<u64> {
        let unused_bytes = self.grant.saturating_sub(self.kept_bytes);
        if self.kept_bytes > UNTRACKED_BYTES && self.kept_bytes.saturating_add(bytes) > self.grant {
            return Err(self.create_memory_error(bytes));
        }
        self.cache
            .evict_above(unused_bytes.saturating_sub(bytes.saturating_mul(2)).saturating_add(self.outer_cache_bytes));
        let cached_bytes = self.cache.evictable_bytes();
        self.outer_cache_bytes = self.outer_cache_bytes.min(cached_bytes);
        Ok(unused_bytes.saturating_sub(cached_bytes - self.outer_cache_bytes).max(bytes.min(self.grant)))
    }

    /// The grant for the next fits of members.
    pub(super) fn compute_next_grant(&mut self) -> FitResult<u64> {
        let free_bytes = self.require_bytes(self.sizes.fit_memory)?;
        if !self.sizes.shares_fold_cache {
            return Ok(free_bytes);
        }
        // A cache entry, such as a kernel matrix, outlives the member that sized it.
        Ok(free_bytes.min(self.grant.saturating_sub(self.sizes.total_model_memory()).max(self.sizes.fit_memory)))
    }

    /// The error for a task of `bytes` in addition to all members, whose size is extrapolated from those kept so far.
    fn create_memory_error(&self, bytes: u64) -> FitError {
        let scale = self.sizes.count as f64 / self.kept_count.max(1) as f64;
        FitError::OutOfMemory { needed: bytes.saturating_add((self.kept_bytes as f64 * scale) as u64) }
    }

    /// Fits the members with these `indices` in parallel, and returns them in order.
    ///
    /// Each pass reserves part of the free memory for the members that it adds, and ends when that is full.
    pub(super) fn fit_members(
        &mut self,
        indices: std::ops::Range<usize>,
        context: &FitContext,
        fit_member: impl Fn(usize, &FitContext) -> FitResult<Arc<dyn Model>> + Sync,
    ) -> FitResult<Vec<Arc<dyn Model>>> {
        let mut members = vec![None; indices.len()];
        let mut pending: Vec<usize> = indices.clone().collect();
        let mut may_reserve = true;
        while !pending.is_empty() {
            let free_bytes = self.compute_next_grant()?;
            let member_bytes = self.sizes.model_memory.max(self.kept_bytes / self.kept_count.max(1) as u64);
            let expected_bytes = member_bytes.saturating_mul(COUNTS_PER_MEMBER * pending.len() as u64);
            let spare_bytes = if may_reserve { free_bytes.saturating_sub(self.sizes.fit_memory) / 2 } else { 0 };
            let reserved_bytes = expected_bytes.min(spare_bytes);
            let cached_before = self.cache.evictable_bytes();
            let added_bytes = AtomicU64::new(0);
            let fit_unless_full = |position: usize, context: &FitContext| {
                let used_bytes = added_bytes.load(Relaxed) + self.cache.evictable_bytes().saturating_sub(cached_before);
                if position > 0 && used_bytes > reserved_bytes.max(UNTRACKED_BYTES) {
                    return Ok(None);
                }
                let member = fit_member(pending[position], context)?;
                added_bytes.fetch_add(member.memory(), Relaxed);
                Ok(Some(member))
            };
            let pass_context = context.with_memory(free_bytes - reserved_bytes);
            match pass_context.map_within_memory(pending.len(), self.sizes.fit_memory, fit_unless_full) {
                Ok(fitted) => {
                    for (&index, member) in pending.iter().zip(fitted) {
                        let Some(member) = member else { continue };
                        self.add_member(&*member);
                        members[index - indices.start] = Some(member);
                    }
                    pending.retain(|index| members[index - indices.start].is_none());
                }
                Err(FitError::OutOfMemory { needed })
                    if may_reserve && needed <= self.grant.saturating_sub(self.kept_bytes) =>
                {
                    // The member needs more than its estimate: give it all that the kept members leave.
                    may_reserve = false;
                    self.sizes.shares_fold_cache = false;
                    self.cache.evict_above(0);
                }
                Err(FitError::OutOfMemory { needed }) => return Err(self.create_memory_error(needed)),
                Err(error) => return Err(error),
            }
        }
        self.require_bytes(self.sizes.fit_memory)?;
        Ok(members.into_iter().flatten().collect())
    }
}
