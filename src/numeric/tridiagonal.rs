//! The eigendecomposition of a symmetric tridiagonal matrix, by the QL algorithm with implicit shifts (Bowdler, Martin,
//! Reinsch and Wilkinson, 1968).

use super::simd::vectorised;

/// An eigenvalue typically needs two sweeps. The limit only guards against input that is not finite.
const MAX_SWEEPS: usize = 60;

/// A Givens rotation of the coordinates `index` and `index + 1`.
struct Rotation {
    index: usize,
    cosine: f64,
    sine: f64,
}

/// The eigenvalues of a matrix, with the rotations whose product holds its eigenvectors. Keeping the rotations makes
/// the cost of eigenvectors proportional to the number that are requested.
pub(super) struct TridiagonalEigen {
    /// In no particular order.
    pub values: Vec<f64>,
    /// The last coordinate of each eigenvector.
    pub last_coordinates: Vec<f64>,
    rotations: Vec<Rotation>,
}

impl TridiagonalEigen {
    /// `off_diagonal[i]` couples `i` and `i + 1`; its last element is ignored. The matrix must have a norm near 1.
    pub(super) fn new(diagonal: &[f64], off_diagonal: &[f64]) -> Self {
        let size = diagonal.len();
        let mut eigen = Self { values: diagonal.to_vec(), last_coordinates: vec![0.0; size], rotations: Vec::new() };
        eigen.last_coordinates[size - 1] = 1.0;
        let mut couplings = off_diagonal.to_vec();
        for first in 0..size {
            for _ in 0..MAX_SWEEPS {
                let is_negligible = |&index: &usize| {
                    let scale = eigen.values[index].abs() + eigen.values[index + 1].abs();
                    couplings[index].abs() <= (0.5 * f64::EPSILON * scale).max(1e-30)
                };
                let last = (first..size - 1).find(is_negligible).unwrap_or(size - 1);
                if last == first {
                    break;
                }
                eigen.sweep_block(&mut couplings, first, last);
            }
        }
        eigen
    }

    /// One QL step with Wilkinson's shift on the unreduced block from `first` to `last`.
    fn sweep_block(&mut self, couplings: &mut [f64], first: usize, last: usize) {
        let values = &mut self.values;
        let ratio = (values[first + 1] - values[first]) / (2.0 * couplings[first]);
        let shift = values[first] - couplings[first] / (ratio + (ratio * ratio + 1.0).sqrt().copysign(ratio));
        let mut pivot = values[last] - shift;
        let mut sine = 1.0;
        let mut cosine = 1.0;
        let mut correction = 0.0;
        for index in (first..last).rev() {
            let bulge = sine * couplings[index];
            let coupling = cosine * couplings[index];
            let norm = (bulge * bulge + pivot * pivot).sqrt();
            couplings[index + 1] = norm;
            if norm == 0.0 {
                // The block has split by underflow.
                values[index + 1] -= correction;
                couplings[last] = 0.0;
                return;
            }
            sine = bulge / norm;
            cosine = pivot / norm;
            let corrected_value = values[index + 1] - correction;
            let rotated = (values[index] - corrected_value) * sine + 2.0 * cosine * coupling;
            correction = sine * rotated;
            values[index + 1] = corrected_value + correction;
            pivot = cosine * rotated - coupling;
            let [low, high] = [self.last_coordinates[index], self.last_coordinates[index + 1]];
            self.last_coordinates[index] = cosine * low - sine * high;
            self.last_coordinates[index + 1] = sine * low + cosine * high;
            self.rotations.push(Rotation { index, cosine, sine });
        }
        values[first] -= correction;
        couplings[first] = pivot;
        couplings[last] = 0.0;
    }

    /// The eigenvectors of the `values` at `indices`, as the columns of a row-major matrix.
    pub(super) fn compute_vectors(&self, indices: &[usize]) -> Vec<f64> {
        let width = indices.len();
        let mut vectors = vec![0.0; self.values.len() * width];
        for (column, &index) in indices.iter().enumerate() {
            vectors[index * width + column] = 1.0;
        }
        vectorised!(_simd => for &Rotation { index, cosine, sine } in self.rotations.iter().rev() {
            let (low_row, high_row) = vectors[index * width..][..2 * width].split_at_mut(width);
            for (low, high) in low_row.iter_mut().zip(high_row) {
                [*low, *high] = [cosine * *low + sine * *high, cosine * *high - sine * *low];
            }
        });
        vectors
    }
}
