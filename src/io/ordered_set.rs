//! The insertion-ordered set that encodes categories, classes and groups.

/// A set that indexes its members in order of first insertion. `==` ignores that order.
pub(crate) type OrderedSet<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;
