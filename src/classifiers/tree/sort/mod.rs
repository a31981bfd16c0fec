//! The packed form in which a node's rows are sorted by rank, and the sorting algorithms.

pub(super) mod packed_entry;
pub(super) mod radix_sort;
pub(super) mod sorting_network;
