//! An append-only arena of kernel rows, which parallel fits write and read without a lock.

use super::mmap_pool::Mapping;
use crate::numeric::block::Block;
use crate::numeric::float::Float;
use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

/// A bump allocator over one mapping, and a table of numbered slots that each refer to an immutable row in it.
pub(crate) struct RowArena<T> {
    /// `None` only during `drop`.
    memory: Option<Mapping>,
    /// In blocks; it fits in 32 bits.
    capacity: usize,
    allocated_blocks: AtomicUsize,
    /// For each slot, the row's first block in the high 32 bits and its length in the low ones; 0 if it is empty.
    slots: Vec<AtomicU64>,
    element_type: PhantomData<T>,
}

impl<T: Float> RowArena<T> {
    /// An arena of up to `capacity` blocks. Returns `None` if the memory cannot be mapped.
    pub(crate) fn new(slot_count: usize, capacity: usize) -> Option<Self> {
        let capacity = capacity.min(u32::MAX as usize);
        let memory = Some(Mapping::acquire_from_pool(capacity * size_of::<Block<T>>())?);
        let slots = (0..slot_count).map(|_| AtomicU64::new(0)).collect();
        Some(Self { memory, capacity, allocated_blocks: AtomicUsize::new(0), slots, element_type: PhantomData })
    }

    fn get_block_pointer(&self, index: usize) -> *mut Block<T> {
        let memory = self.memory.as_ref().expect("the mapping is present until the arena is dropped");
        memory.as_mut_ptr().cast::<Block<T>>().wrapping_add(index)
    }

    /// The row in `slot`, if it has been written.
    #[inline]
    pub(crate) fn get_row(&self, slot: usize) -> Option<&[Block<T>]> {
        let descriptor = self.slots[slot].load(Acquire);
        let start = (descriptor >> 32) as usize;
        let length = descriptor as u32 as usize;
        // SAFETY: `write_rows` published this range of the mapping, with release ordering, after its last write to it.
        (length > 0).then(|| unsafe { std::slice::from_raw_parts(self.get_block_pointer(start), length) })
    }

    /// The number of blocks that are not allocated.
    pub(crate) fn count_free_blocks(&self) -> usize {
        self.capacity - self.allocated_blocks.load(Relaxed)
    }

    /// Allocates a row of `row_len` blocks for each of `slots`, calls `fill` on the rows, and publishes them.
    /// Does nothing unless all of them fit.
    pub(crate) fn write_rows(&self, slots: &[usize], row_len: usize, fill: impl FnOnce(&mut [&mut [Block<T>]])) {
        let block_count = slots.len() * row_len;
        let allocate = |allocated: usize| (allocated + block_count <= self.capacity).then_some(allocated + block_count);
        let Ok(start) = self.allocated_blocks.try_update(Relaxed, Relaxed, allocate) else { return };
        // SAFETY: the range lies within the mapping, which is page-aligned and initialised, and only this call
        // allocated it. Every bit pattern is a valid `Block<T>`.
        let blocks = unsafe { std::slice::from_raw_parts_mut(self.get_block_pointer(start), block_count) };
        fill(&mut blocks.chunks_exact_mut(row_len).collect::<Vec<_>>());
        for (index, &slot) in slots.iter().enumerate() {
            self.slots[slot].store(((start + index * row_len) as u64) << 32 | row_len as u64, Release);
        }
    }
}

impl<T> Drop for RowArena<T> {
    fn drop(&mut self) {
        if let Some(memory) = self.memory.take() {
            memory.release_to_pool(self.allocated_blocks.load(Relaxed) * size_of::<Block<T>>());
        }
    }
}
