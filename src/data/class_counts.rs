//! Counts rows by class.

/// The number of counters for each class. Consecutive rows use different ones, so that a frequent class does not make
/// each addition wait for the previous one.
const COUNTER_COUNT: usize = 4;

/// The sum of the counts of each class, over `rows` of a class index and a count.
#[inline]
pub(crate) fn sum_counts_by_class(class_count: usize, rows: impl Iterator<Item = (u32, u32)>) -> Vec<usize> {
    let mut counters = vec![[0; COUNTER_COUNT]; class_count];
    for (index, (class, count)) in rows.enumerate() {
        counters[class as usize][index % COUNTER_COUNT] += count as usize;
    }
    counters.iter().map(|counters| counters.iter().sum()).collect()
}
