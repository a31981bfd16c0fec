//! Feature values replaced by their ranks, once per data set, so that no node sorts floating-point numbers.
//!
//! The ranks cover test rows too. They only order the rows and select among split finders that all return the same
//! split, so no information leaks. An approximate search takes its bins from the training rows alone.

pub(super) mod bin_matrix;
pub(super) mod bitmap_index;
pub(super) mod counted_row;
pub(super) mod key;
pub(super) mod key_matrix;
pub(super) mod labeled_row;
pub(crate) mod rank_index;
pub(super) mod rank_matrix;
pub(crate) mod ranked_column;
pub(super) mod row_major;
