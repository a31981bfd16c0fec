//! Access to the kernel matrix of a training matrix: weighted sums of its rows, and square submatrices.
//!
//! An entry has the same bits whether it is computed or read from the cache, and sums take their rows in the same
//! order in both cases. So each call chooses between the two by estimated cost alone.

mod cost_model;
mod row_arena;

pub(super) mod matrix;
pub(super) mod row_cache;
pub(super) mod working_set_matrix;

pub(crate) mod mmap_pool;
