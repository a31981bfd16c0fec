//! Finds the hashes that may occur more than once.

/// A Bloom filter that every repeated hash passes and few others do. Unlike a map of all hashes, it fits in the CPU cache.
pub(crate) fn build_repeat_filter(hashes: impl ExactSizeIterator<Item = u64>) -> impl Fn(u64) -> bool {
    let word_count = hashes.len().div_ceil(4).next_power_of_two();
    let locate = move |hash: u64| ((hash >> 6) as usize & (word_count - 1), 1u64 << (hash % 64));
    let mut seen_once = vec![0; word_count];
    let mut seen_twice = vec![0; word_count];
    for (word, bit) in hashes.map(locate) {
        seen_twice[word] |= seen_once[word] & bit;
        seen_once[word] |= bit;
    }
    move |hash| {
        let (word, bit) = locate(hash);
        seen_twice[word] & bit != 0
    }
}
