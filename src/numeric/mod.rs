//! Deterministic arithmetic: every function gives the same bits on every CPU and at every SIMD width.
//! It also holds the valid ranges of numeric parameters.

pub(crate) mod bits;
pub(crate) mod block;
pub(crate) mod extent;
pub(crate) mod float;
pub(crate) mod lanczos;
pub(crate) mod linalg;
pub(crate) mod matrix_product;
pub(crate) mod median;
pub(crate) mod packed_matrix;
pub(crate) mod range;
pub(crate) mod repeat_filter;
pub(crate) mod sigmoid;
pub(crate) mod simd;
pub(crate) mod sliced_matrix;
mod tridiagonal;
