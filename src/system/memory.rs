//! Huge pages for large allocations, and the tuning of the allocator.

/// Asks Linux to back a block that will be filled from its start with huge pages, since the faults
/// on small ones can cost more than writing the data. A block too small to be likely to span one is skipped.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
pub(crate) fn prefer_huge_pages(start: *const u8, bytes: usize) {
    #[cfg(target_os = "linux")]
    {
        const SMALL_PAGE_BYTES: usize = 4 << 10;
        const HUGE_PAGE_BYTES: usize = 2 << 20;
        if bytes >= HUGE_PAGE_BYTES + HUGE_PAGE_BYTES / 2 {
            let page_offset = start.addr() % SMALL_PAGE_BYTES;
            let page_start = start.wrapping_sub(page_offset).cast_mut().cast();
            // SAFETY: this advice changes no content, and only fails on a range that is not mapped.
            unsafe { libc::madvise(page_start, page_offset + bytes, libc::MADV_HUGEPAGE) };
        }
    }
}

/// `len` zeros that will all be overwritten, on huge pages if the allocation is large.
pub(crate) fn allocate_zeros<T: Clone + Default>(len: usize) -> Vec<T> {
    let zeros = vec![T::default(); len];
    prefer_huge_pages(zeros.as_ptr().cast(), size_of_val(&zeros[..]));
    zeros
}

/// An empty vector with capacity for `len` items, on huge pages if the allocation is large.
pub(crate) fn allocate_with_capacity<T>(len: usize) -> Vec<T> {
    let items = Vec::<T>::with_capacity(len);
    prefer_huge_pages(items.as_ptr().cast(), len * size_of::<T>());
    items
}

/// Tunes glibc's allocator to the memory limit of one thread.
///
/// From 1 GiB, freed blocks are kept for the next fit, up to the sizes that glibc would come to keep by itself;
/// until then a short run spends a fifth of its time on page faults. Up to 256 MiB, large blocks return to the
/// system when freed, since what one thread's arena retains is resident and no other thread can use it.
#[cfg_attr(not(all(target_os = "linux", target_env = "gnu")), expect(unused_variables))]
pub(crate) fn tune_allocator(bytes_per_thread: u64) {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use libc::{M_MMAP_THRESHOLD, M_TOP_PAD, M_TRIM_THRESHOLD};
        let settings: &[_] = match bytes_per_thread >> 20 {
            ..=256 => &[(M_MMAP_THRESHOLD, 512 << 10), (M_TRIM_THRESHOLD, 1 << 20)],
            1024.. => &[(M_MMAP_THRESHOLD, 32 << 20), (M_TRIM_THRESHOLD, 64 << 20), (M_TOP_PAD, 4 << 20)],
            _ => &[],
        };
        for &(setting, bytes) in settings {
            // SAFETY: this only tunes the allocator, under its own lock.
            unsafe { libc::mallopt(setting, bytes) };
        }
    }
}

/// Returns the allocator's free pages to the system after work on `used_bytes`, if these are a substantial
/// fraction of `capacity`. Otherwise they stay, which saves page faults.
pub(crate) fn release_free_pages(used_bytes: u64, capacity: u64) {
    if used_bytes > capacity / 8 {
        // SAFETY: this only releases pages that hold no allocation, under the allocator's own lock.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        unsafe {
            libc::malloc_trim(0)
        };
    }
}
