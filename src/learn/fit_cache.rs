//! Memoises intermediate results that several fits need, such as encoded features or a kernel matrix.

use super::context::{FitContext, FitResult};
use super::time_accounting::TimeCounter;
use foldhash::HashMap;
use std::any::{Any, TypeId};
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(crate) use super::context::UNTRACKED_BYTES;

/// The approximate bytes of an entry, excluding its key and value.
const ENTRY_OVERHEAD_BYTES: u64 = 256;

/// A key of a [`FitCache`]. It holds every parameter that determines its value; floats are held as bits.
pub trait CacheKey: Eq + Hash + Send + Sync + 'static {
    /// What the cache stores under keys of this type.
    type Value: Send + Sync + 'static;

    /// Whether entries are dropped under memory pressure, as fitted models are.
    const IS_EVICTABLE: bool = false;

    /// The bytes that `value` holds when it is inserted.
    fn measure_memory(value: &Self::Value) -> u64;
}

struct Entry<V> {
    value: Arc<V>,
    /// The time and diagnostics of computing `value`.
    counter: Arc<TimeCounter>,
    bytes: u64,
}

impl<V> Clone for Entry<V> {
    fn clone(&self) -> Self {
        Self { value: self.value.clone(), counter: self.counter.clone(), bytes: self.bytes }
    }
}

type EntryMap<K> = HashMap<K, Entry<<K as CacheKey>::Value>>;

/// The entries of one key type.
struct Table {
    /// An [`EntryMap`].
    entries: Box<dyn Any + Send>,
    is_evictable: bool,
    bytes: u64,
}

/// Values by typed key. Each fit that uses an entry has its time added once, and receives its diagnostics.
///
/// No task waits for an entry, since a blocked rayon worker can deadlock the pool: tasks that miss at the same
/// time each compute it. So fill an entry before starting the parallel tasks that need it.
#[derive(Default)]
pub struct FitCache {
    tables: Mutex<HashMap<TypeId, Table>>,
}

impl FitCache {
    fn lock_tables(&self) -> MutexGuard<'_, HashMap<TypeId, Table>> {
        self.tables.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The value of `key`, if it is cached.
    pub fn get<K: CacheKey>(&self, key: &K, context: &FitContext) -> Option<Arc<K::Value>> {
        let entry =
            self.lock_tables().get(&TypeId::of::<K>())?.entries.downcast_ref::<EntryMap<K>>()?.get(key)?.clone();
        context.add_dependency(&entry.counter);
        Some(entry.value)
    }

    /// The value of `key`, from `compute` if it is not cached. An error is not cached.
    pub fn get_or_compute<K: CacheKey>(
        &self,
        key: K,
        context: &FitContext,
        compute: impl FnOnce(&FitContext) -> FitResult<K::Value>,
    ) -> FitResult<Arc<K::Value>> {
        if let Some(value) = self.get(&key, context) {
            return Ok(value);
        }
        let counter = Arc::<TimeCounter>::default();
        let entry_context = context.with_task_counter(counter.clone());
        let result = entry_context.run_timed(|| compute(&entry_context));
        let value = result.inspect_err(|_| context.add_dependency(&counter))?;
        let bytes = K::measure_memory(&value) + size_of::<K>() as u64 + ENTRY_OVERHEAD_BYTES;
        let entry = self.insert_if_absent(key, &Entry { value: Arc::new(value), counter, bytes });
        context.add_dependency(&entry.counter);
        Ok(entry.value)
    }

    /// Returns the entry that the cache then holds, which is another task's if that finished first.
    fn insert_if_absent<K: CacheKey>(&self, key: K, entry: &Entry<K::Value>) -> Entry<K::Value> {
        let mut tables = self.lock_tables();
        let create_table = || Table { entries: Box::<EntryMap<K>>::default(), is_evictable: K::IS_EVICTABLE, bytes: 0 };
        let table = tables.entry(TypeId::of::<K>()).or_insert_with(create_table);
        let entries = table.entries.downcast_mut::<EntryMap<K>>().expect("tables are indexed by their key type");
        let count_entry = || {
            table.bytes += entry.bytes;
            entry.clone()
        };
        entries.entry(key).or_insert_with(count_entry).clone()
    }

    /// Removes the entries with a key of type `K` that `keep` rejects.
    pub fn retain<K: CacheKey>(&self, keep: impl Fn(&K) -> bool) {
        if let Some(table) = self.lock_tables().get_mut(&TypeId::of::<K>())
            && let Some(entries) = table.entries.downcast_mut::<EntryMap<K>>()
        {
            table.bytes -= entries.extract_if(|key, _| !keep(key)).map(|(_, entry)| entry.bytes).sum::<u64>();
        }
    }

    /// The bytes of all entries.
    pub fn total_bytes(&self) -> u64 {
        self.lock_tables().values().map(|table| table.bytes).sum()
    }

    /// The bytes of the [evictable](CacheKey::IS_EVICTABLE) entries.
    pub fn evictable_bytes(&self) -> u64 {
        sum_evictable_bytes(&self.lock_tables())
    }

    /// The bytes of the entries that are not [evictable](CacheKey::IS_EVICTABLE).
    pub(crate) fn permanent_bytes(&self) -> u64 {
        self.lock_tables().values().filter(|table| !table.is_evictable).map(|table| table.bytes).sum()
    }

    /// Removes all evictable entries if they exceed `max_bytes`. A fit that then misses one computes it again.
    pub fn evict_above(&self, max_bytes: u64) {
        let mut tables = self.lock_tables();
        if sum_evictable_bytes(&tables) > max_bytes.max(UNTRACKED_BYTES) {
            tables.retain(|_, table| !table.is_evictable);
        }
    }
}

fn sum_evictable_bytes(tables: &HashMap<TypeId, Table>) -> u64 {
    tables.values().filter(|table| table.is_evictable).map(|table| table.bytes).sum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::learn::context::FitError;
    use crate::learn::diagnostic::FitDiagnostic;
    use crate::random::Stream;
    use std::time::Duration;

    /// The value is its own size in bytes.
    #[derive(PartialEq, Eq, Hash)]
    struct SizeKey<const IS_EVICTABLE: bool>(u32);

    impl<const IS_EVICTABLE: bool> CacheKey for SizeKey<IS_EVICTABLE> {
        type Value = u64;
        const IS_EVICTABLE: bool = IS_EVICTABLE;

        fn measure_memory(value: &u64) -> u64 {
            *value
        }
    }

    fn create_context() -> FitContext {
        FitContext::new(Stream::new(0))
    }

    #[test]
    fn counts_every_entry_and_evicts_only_evictable_ones() {
        const OVERHEAD: u64 = ENTRY_OVERHEAD_BYTES + 4;
        let cache = FitCache::default();
        let context = create_context();
        cache.get_or_compute(SizeKey::<false>(0), &context, |_| Ok(1000)).unwrap();
        for index in 0..3 {
            cache.get_or_compute(SizeKey::<true>(index), &context, |_| Ok(UNTRACKED_BYTES)).unwrap();
        }
        cache.retain(|key: &SizeKey<true>| key.0 != 1);
        let evictable_bytes = 2 * (UNTRACKED_BYTES + OVERHEAD);
        cache.evict_above(evictable_bytes);
        assert_eq!(cache.evictable_bytes(), evictable_bytes);
        assert_eq!(cache.total_bytes(), evictable_bytes + 1000 + OVERHEAD);
        cache.evict_above(evictable_bytes - 1);
        assert_eq!(cache.total_bytes(), 1000 + OVERHEAD);
        assert_eq!(cache.get(&SizeKey::<true>(0), &context), None);
        assert_eq!(cache.get(&SizeKey::<false>(0), &context).as_deref(), Some(&1000));
    }

    #[test]
    fn each_fit_gets_the_time_and_diagnostics_of_an_entry_once_and_errors_are_not_cached() {
        let cache = FitCache::default();
        let fail = |_: &FitContext| Err(FitError::TimedOut);
        assert_eq!(cache.get_or_compute(SizeKey::<false>(0), &create_context(), fail), Err(FitError::TimedOut));
        let compute = |context: &FitContext| {
            context.add_time(Duration::from_hours(1));
            context.add_diagnostic(FitDiagnostic::Unconverged);
            Ok(1)
        };
        cache.get_or_compute(SizeKey::<false>(0), &create_context(), compute).unwrap();
        let context = create_context();
        for _ in 0..2 {
            assert_eq!(cache.get_or_compute(SizeKey::<false>(0), &context, fail).as_deref(), Ok(&1));
        }
        assert_eq!(context.elapsed_time().as_secs() / 3600, 1);
        assert_eq!(context.collect_diagnostics(), [FitDiagnostic::Unconverged]);
    }
}
