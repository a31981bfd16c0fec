//! The products with the training rows that logistic regression needs, whatever their storage.

use crate::learn::context::{FitContext, FitResult};
use crate::numeric::block::Block;

/// The number of blocks of rows that a pass processes at a time, so that they stay in the cache between its stages.
pub(super) const BLOCKS_PER_CHUNK: usize = 8;

/// Receives the index of a chunk's first block of rows, and the chunk's values: for each block of rows, one block per
/// linear function.
pub(super) type ChunkVisitor<'a, T> = &'a mut dyn FnMut(usize, &mut [Block<T>]);

/// The matrix X. A row holds the offsets of a training row, followed by a 1 for the intercept. Its products are
/// rounded to the precision of `T`.
///
/// A vector of coefficients holds [`FeatureMatrix::width`] consecutive elements for each linear function.
pub(super) trait FeatureMatrix<T> {
    /// The number of columns, including that of the intercept.
    fn width(&self) -> usize;

    /// One pass over the rows for all `function_count` functions. For each chunk of rows, it sets the values to
    /// X `input` if that is given, lets `visit` read and change them, and adds X' values to `output` if that is given.
    fn run_pass(
        &self,
        function_count: usize,
        input: Option<&[f64]>,
        visit: ChunkVisitor<T>,
        output: Option<&mut [f64]>,
    );

    /// X' diag(`row_weights`) X, row-major. Only its lower triangle is valid.
    fn compute_gram_matrix(&self, row_weights: &[Block<T>], context: &FitContext) -> FitResult<Vec<f64>>;

    /// The approximate CPU cycles of a pass with both `input` and `output`.
    fn estimate_pass_cycles(&self, function_count: usize) -> f64;

    /// The approximate CPU cycles of [`FeatureMatrix::compute_gram_matrix`].
    fn estimate_gram_cycles(&self) -> f64;
}
