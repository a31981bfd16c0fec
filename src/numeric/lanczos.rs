//! The leading eigenvectors of a symmetric positive semi-definite matrix, by the Lanczos method with full
//! reorthogonalisation (Golub and Van Loan, "Matrix Computations", section 10.3).

use super::linalg::{add_scaled, dot_product};
use super::matrix_product::{DenseMatrix, MatrixPart};
use super::simd::vectorised;
use super::tridiagonal::TridiagonalEigen;
use crate::random::{Rng, Stream};

/// A matrix of at most this dimension is reduced completely, which costs less than testing for convergence.
const MAX_COMPLETE_DIMENSION: usize = 64;

/// An eigenpair has converged when its residual is below this fraction of its eigenvalue, or is only rounding error.
const RESIDUAL_TOLERANCE: f64 = 1e-9;

/// The rounding error of a product, as a fraction of the trace. A smaller eigenvalue counts as 0.
const ROUNDING_LEVEL: f64 = 1e-14;

/// The number of basis vectors that are copied at a time to be combined.
const VECTORS_PER_BATCH: usize = 16;

/// How many eigenvectors are requested.
#[derive(Clone, Copy)]
pub(crate) enum EigenvectorCount {
    Fixed(usize),
    /// The fewest whose eigenvalues sum to more than this fraction of the trace.
    TraceFraction(f64),
}

/// An orthonormal basis, and the tridiagonal matrix that represents the original one in it.
struct KrylovBasis {
    vectors: Vec<Vec<f64>>,
    diagonal: Vec<f64>,
    off_diagonal: Vec<f64>,
}

/// The approximate bytes of a basis of `size` vectors, with the rotations that diagonalise its matrix.
pub(crate) fn estimate_basis_memory(size: usize, dimension: usize) -> u64 {
    size as u64 * (8 * dimension as u64 + 48 * size as u64)
}

/// The unit eigenvectors with the largest eigenvalues, descending, of a matrix with this `dimension` and a trace of 1.
/// Those whose eigenvalue is 0 are omitted.
///
/// `multiply(vector, product, basis_size)` adds the product of the matrix and `vector` to the zeros in `product`.
pub(crate) fn find_leading_eigenvectors<E>(
    dimension: usize,
    count: EigenvectorCount,
    mut multiply: impl FnMut(&[f64], &mut [f64], usize) -> Result<(), E>,
) -> Result<Vec<Vec<f64>>, E> {
    let mut rng = Stream::new(0).step("lanczos", 0).to_rng();
    let mut basis = KrylovBasis { vectors: Vec::new(), diagonal: Vec::new(), off_diagonal: Vec::new() };
    let mut next_test_size = match count {
        _ if dimension <= MAX_COMPLETE_DIMENSION => dimension,
        EigenvectorCount::Fixed(count) => count.saturating_mul(2).saturating_add(12),
        EigenvectorCount::TraceFraction(_) => 24,
    };
    let mut vector = basis.draw_orthogonal_vector(dimension, &mut rng);
    let mut has_restarted = false;
    loop {
        let mut product = vec![0.0; dimension];
        multiply(&vector, &mut product, basis.vectors.len() + 1)?;
        let residual_norm = basis.push_vector(vector, &mut product);
        let size = basis.vectors.len();
        // After a residual that is only rounding error, the next vector is as good as random.
        has_restarted |= residual_norm < 100.0 * ROUNDING_LEVEL;
        let remaining_trace = 1.0 - basis.diagonal.iter().sum::<f64>();
        let is_exhausted = remaining_trace <= size as f64 * ROUNDING_LEVEL;
        // The eigenvalues that the basis has found sum to its part of the trace.
        let lacks_trace =
            matches!(count, EigenvectorCount::TraceFraction(fraction) if remaining_trace > 1.0 - fraction);
        if size == dimension || (size >= next_test_size && (is_exhausted || !lacks_trace)) {
            let eigen = TridiagonalEigen::new(&basis.diagonal, &basis.off_diagonal);
            let (indices, is_complete) = select_eigenvalues(&eigen.values, count);
            let has_converged = |&index: &usize| {
                let residual = residual_norm * eigen.last_coordinates[index].abs();
                residual <= RESIDUAL_TOLERANCE * eigen.values[index] + 0.1 * ROUNDING_LEVEL
            };
            // One Krylov sequence finds a repeated eigenvalue only once. After it has ended, further copies are ruled
            // out only by the trace that remains.
            let excludes_copies =
                indices.last().is_some_and(|&last| !has_restarted || remaining_trace <= eigen.values[last]);
            if size == dimension
                || (is_exhausted || is_complete && excludes_copies) && indices.iter().all(has_converged)
            {
                return Ok(basis.combine_vectors(&eigen.compute_vectors(&indices), indices.len()));
            }
            // A test costs about `size` squared, and a step at least `size` times `dimension`.
            next_test_size = size + (size * size / dimension).max(size / 32).max(1);
        }
        vector = if residual_norm == 0.0 { basis.draw_orthogonal_vector(dimension, &mut rng) } else { product };
    }
}

/// The indices of the largest positive `values`, descending, and whether they are as many as `count` requests.
fn select_eigenvalues(values: &[f64], count: EigenvectorCount) -> (Vec<usize>, bool) {
    let mut indices: Vec<usize> = (0..values.len()).filter(|&index| values[index] > ROUNDING_LEVEL).collect();
    indices.sort_by(|&a, &b| values[b].total_cmp(&values[a]));
    let requested_count = match count {
        EigenvectorCount::Fixed(count) => count,
        EigenvectorCount::TraceFraction(fraction) => {
            let cumulative_sums = indices.iter().scan(0.0, |sum, &index| {
                *sum += values[index];
                Some(*sum)
            });
            cumulative_sums.take_while(|&sum| sum <= fraction).count() + 1
        }
    };
    indices.truncate(requested_count);
    let is_complete = indices.len() == requested_count;
    (indices, is_complete)
}

/// Scales `vector` to unit length unless it is 0, and returns its previous length.
pub(crate) fn normalize_vector(vector: &mut [f64]) -> f64 {
    vectorised!(_simd => {
        let norm = dot_product(vector, vector).sqrt();
        let factor = if norm > 0.0 { 1.0 / norm } else { 1.0 };
        for value in vector {
            *value *= factor;
        }
        norm
    })
}

impl KrylovBasis {
    /// Adds `vector`, and replaces its `product` with the matrix by the next vector of the sequence. Returns the norm
    /// of the residual, which is 0 if the sequence has ended.
    fn push_vector(&mut self, vector: Vec<f64>, product: &mut [f64]) -> f64 {
        vectorised!(_simd => {
            if let Some((previous, coupling)) = self.vectors.last().zip(self.off_diagonal.last()) {
                add_scaled(product, -coupling, previous);
            }
            let diagonal_entry = dot_product(&vector, product);
            add_scaled(product, -diagonal_entry, &vector);
            self.diagonal.push(diagonal_entry);
        });
        self.vectors.push(vector);
        let norm = Some(self.orthonormalize_vector(product)).filter(|&norm| norm > 0.1 * ROUNDING_LEVEL).unwrap_or(0.0);
        self.off_diagonal.push(norm);
        norm
    }

    /// Modified Gram-Schmidt, repeated once if it cancels most of `vector`. Returns the norm that remained.
    fn orthonormalize_vector(&self, vector: &mut [f64]) -> f64 {
        let mut norm = normalize_vector(vector);
        for _ in 0..2 {
            vectorised!(_simd => for basis_vector in &self.vectors {
                let coefficient = dot_product(basis_vector, vector);
                add_scaled(vector, -coefficient, basis_vector);
            });
            let remaining_fraction = normalize_vector(vector);
            norm *= remaining_fraction;
            if remaining_fraction > 0.7 {
                break;
            }
        }
        norm
    }

    fn draw_orthogonal_vector(&self, dimension: usize, rng: &mut Rng) -> Vec<f64> {
        let mut vector: Vec<f64> = (0..dimension).map(|_| rng.next_uniform() - 0.5).collect();
        self.orthonormalize_vector(&mut vector);
        vector
    }

    /// The linear combinations of the basis whose weights are the `count` columns of the row-major `weights`.
    fn combine_vectors(&self, weights: &[f64], count: usize) -> Vec<Vec<f64>> {
        let dimension = self.vectors[0].len();
        let mut combinations = DenseMatrix::new(count, dimension);
        let mut batch = DenseMatrix::new(0, 0);
        for (first_row, vectors) in (0..).step_by(VECTORS_PER_BATCH).zip(self.vectors.chunks(VECTORS_PER_BATCH)) {
            batch.resize(vectors.len(), dimension);
            for (row, vector) in vectors.iter().enumerate() {
                batch.get_row_mut(row).copy_from_slice(vector);
            }
            combinations.add_weighted_rows(
                |column, row| weights[(first_row + row) * count + column],
                &batch,
                MatrixPart::All,
            );
        }
        (0..count).map(|column| combinations.get_row(column).to_vec()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The eigenvalue of each vector that is found for a diagonal matrix, after checking that they are orthonormal
    /// eigenvectors.
    fn find_eigenvalues(diagonal: &[f64], count: EigenvectorCount) -> Vec<f64> {
        let trace: f64 = diagonal.iter().sum();
        let apply_matrix = |vector: &[f64]| vector.iter().zip(diagonal).map(|(a, b)| a * b).collect::<Vec<f64>>();
        let multiply = |vector: &[f64], product: &mut [f64], _| {
            add_scaled(product, 1.0 / trace, &apply_matrix(vector));
            Ok::<(), ()>(())
        };
        let vectors = find_leading_eigenvectors(diagonal.len(), count, multiply).unwrap();
        let compute_eigenvalue = |(index, vector): (usize, &Vec<f64>)| {
            for (other_index, other) in vectors.iter().enumerate() {
                assert!((dot_product(vector, other) - f64::from(index == other_index)).abs() < 1e-12);
            }
            let mut residual = apply_matrix(vector);
            let value = dot_product(vector, &residual);
            add_scaled(&mut residual, -value, vector);
            assert!(normalize_vector(&mut residual) < 1e-8 * value);
            (value * 1e6).round() / 1e6
        };
        vectors.iter().enumerate().map(compute_eigenvalue).collect()
    }

    #[test]
    fn finds_the_largest_eigenvalues_by_count_and_by_fraction() {
        for dimension in [5, 300] {
            let diagonal: Vec<f64> = (1..=dimension).map(f64::from).collect();
            let expected: Vec<f64> = diagonal.iter().rev().take(3).copied().collect();
            assert_eq!(find_eigenvalues(&diagonal, EigenvectorCount::Fixed(3)), expected);
            let fraction = (expected[0] + expected[1] + 0.5) / diagonal.iter().sum::<f64>();
            assert_eq!(find_eigenvalues(&diagonal, EigenvectorCount::TraceFraction(fraction)), expected);
        }
    }

    #[test]
    fn finds_every_copy_of_a_repeated_eigenvalue_and_omits_the_null_space() {
        let mut diagonal = vec![0.0; 200];
        diagonal[..30].fill(1.0);
        diagonal[30..50].fill(2.0);
        assert_eq!(find_eigenvalues(&diagonal, EigenvectorCount::Fixed(21)), [&[2.0; 20][..], &[1.0]].concat());
        assert_eq!(find_eigenvalues(&diagonal, EigenvectorCount::Fixed(60)).len(), 50);
        assert_eq!(find_eigenvalues(&[3.0], EigenvectorCount::Fixed(2)), [3.0]);
    }
}
