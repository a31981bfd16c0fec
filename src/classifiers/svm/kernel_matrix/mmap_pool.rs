//! A process-wide pool of anonymous memory mappings for kernel caches.
//!
//! A page fault costs more than computing the kernel values on the page. So mappings use huge pages, and small ones
//! are reused by the next fold.

use crate::system::memory::prefer_huge_pages;
use memmap2::{MmapMut, MmapRaw};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The largest number of resident bytes in the pool, per thread.
const MAX_POOLED_BYTES_PER_THREAD: usize = 128 << 20;

/// Lengths are rounded up to a multiple of this, so that the folds of a data set can reuse each other's mappings.
const LENGTH_GRANULARITY: usize = 32 << 20;

/// The mappings that no cache is using, oldest first.
struct MmapPool {
    mappings: Vec<Mapping>,
    /// The limit on the resident bytes of all `mappings` together.
    max_bytes: usize,
}

static POOL: Mutex<MmapPool> = Mutex::new(MmapPool { mappings: Vec::new(), max_bytes: usize::MAX });

impl MmapPool {
    fn lock_global() -> MutexGuard<'static, Self> {
        POOL.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Unmaps the newest mappings until the others are within both limits.
    fn enforce_limits(&mut self) {
        let max_bytes = self.max_bytes.min(MAX_POOLED_BYTES_PER_THREAD * rayon::current_num_threads());
        while self.mappings.iter().map(|mapping| mapping.resident_bytes).sum::<usize>() > max_bytes {
            self.mappings.pop();
        }
    }
}

/// Limits the resident memory of the pool to `max_bytes`, which should be the memory that is granted to no fit.
pub(crate) fn set_mmap_pool_limit(max_bytes: u64) {
    let mut pool = MmapPool::lock_global();
    pool.max_bytes = usize::try_from(max_bytes).unwrap_or(usize::MAX);
    pool.enforce_limits();
}

/// Initialised, page-aligned memory. Only the pages that have been written are resident.
pub(crate) struct Mapping {
    memory: MmapRaw,
    /// The length of the prefix that previous users wrote.
    resident_bytes: usize,
}

impl Mapping {
    /// A pooled or new mapping of at least `bytes` bytes, of which at most `bytes` are resident. Returns `None` if
    /// `mmap` fails.
    pub(crate) fn acquire_from_pool(bytes: usize) -> Option<Self> {
        let pooled = &mut MmapPool::lock_global().mappings;
        let is_suitable = |mapping: &Self| (mapping.resident_bytes..=mapping.memory.len()).contains(&bytes);
        if let Some(index) = pooled.iter().position(is_suitable) {
            return Some(pooled.remove(index));
        }
        pooled.clear();
        let memory = MmapRaw::from(MmapMut::map_anon(bytes.next_multiple_of(LENGTH_GRANULARITY)).ok()?);
        prefer_huge_pages(memory.as_ptr(), memory.len());
        Some(Self { memory, resident_bytes: 0 })
    }

    /// A pointer to the first byte.
    #[inline]
    pub(crate) fn as_mut_ptr(&self) -> *mut u8 {
        self.memory.as_mut_ptr()
    }

    /// Returns the mapping, whose first `written_bytes` have been written, to the pool if its limits allow.
    pub(crate) fn release_to_pool(mut self, written_bytes: usize) {
        self.resident_bytes = self.resident_bytes.max(written_bytes);
        if self.resident_bytes > 0 {
            let mut pool = MmapPool::lock_global();
            pool.mappings.push(self);
            pool.enforce_limits();
        }
    }
}
