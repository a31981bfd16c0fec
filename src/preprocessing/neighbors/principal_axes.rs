//! A rotation onto the principal axes of the points. It keeps their distances, while bounding boxes become tighter
//! (Sproull, "Refinements to nearest-neighbor searching in k-dimensional
//! trees", 1991).

use super::linear_scan::STRIP_LEN;
use super::row_strips::RowStrips;
use crate::numeric::lanczos::{EigenvectorCount, find_leading_eigenvectors};
use crate::numeric::linalg::dot_product;
use crate::numeric::simd::vectorised;
use std::convert::Infallible;

/// The number of points from which the covariances are estimated.
const SAMPLE_LEN: usize = 256;

/// Points are rotated only if the squared covariances add at least this fraction to the squared variances. Otherwise
/// the features themselves are the better axes, since their values may be discrete.
const MIN_COVARIANCE_FRACTION: f64 = 0.3;

/// This fraction of the total variance is added to each feature's, so that the axes span the whole space.
const RIDGE_FRACTION: f64 = 1e-4;

pub(super) struct PrincipalAxes {
    /// Orthonormal, by descending variance. Empty if the points are not rotated.
    axes: Vec<Vec<f64>>,
}

impl PrincipalAxes {
    pub(super) fn new(points: &RowStrips<STRIP_LEN>) -> Self {
        let width = points.width;
        let mut covariances = compute_covariances(points);
        let variances = covariances.iter().enumerate().map(|(feature, row)| row[feature]);
        let trace: f64 = variances.clone().sum();
        let diagonal_square: f64 = variances.map(|variance| variance * variance).sum();
        let total_square: f64 = covariances.iter().map(|row| dot_product(row, row)).sum();
        if total_square <= (1.0 + MIN_COVARIANCE_FRACTION) * diagonal_square {
            return Self { axes: Vec::new() };
        }
        for (feature, row) in covariances.iter_mut().enumerate() {
            row[feature] += RIDGE_FRACTION * trace;
        }
        let scale = 1.0 / (trace * (1.0 + RIDGE_FRACTION * width as f64));
        let Ok(axes) = find_leading_eigenvectors(width, EigenvectorCount::Fixed(width), |vector, product, _| {
            for (product, row) in product.iter_mut().zip(&covariances) {
                *product += scale * dot_product(row, vector);
            }
            Ok::<_, Infallible>(())
        });
        Self { axes: if axes.len() == width { axes } else { Vec::new() } }
    }

    /// The coordinates of `rows`, row-major. Each is summed in double precision, and rounded once.
    pub(super) fn rotate_rows(&self, rows: &RowStrips<STRIP_LEN>) -> Vec<f32> {
        let width = rows.width;
        let mut coordinates = vec![0.0; rows.row_indices.len() * width];
        let mut widened = vec![[0.0; STRIP_LEN]; width];
        let mut rotated = vec![[0.0; STRIP_LEN]; self.axes.len()];
        vectorised!(_simd => for (strip, output) in coordinates.chunks_mut(STRIP_LEN * width).enumerate() {
            let mut columns = rows.get_strip(strip);
            if !self.axes.is_empty() {
                for (widened, &offset) in widened.as_flattened_mut().iter_mut().zip(columns.as_flattened()) {
                    *widened = f64::from(offset);
                }
                for (axis, rotated) in self.axes.iter().zip(&mut rotated) {
                    let mut sums = [0.0; STRIP_LEN];
                    for (&weight, offsets) in axis.iter().zip(&widened) {
                        for lane in 0..STRIP_LEN {
                            sums[lane] += weight * offsets[lane];
                        }
                    }
                    for lane in 0..STRIP_LEN {
                        rotated[lane] = sums[lane] as f32;
                    }
                }
                columns = &rotated;
            }
            for (lane, output) in (0..STRIP_LEN).zip(output.chunks_exact_mut(width)) {
                for (output, column) in output.iter_mut().zip(columns) {
                    *output = column[lane];
                }
            }
        });
        coordinates
    }

    pub(super) fn measure_bytes(&self) -> usize {
        self.axes.iter().map(|axis| size_of_val(&axis[..])).sum()
    }
}

/// The covariance matrix of evenly spaced points, up to a factor.
fn compute_covariances(points: &RowStrips<STRIP_LEN>) -> Vec<Vec<f64>> {
    let sample_column = |feature: usize| {
        let positions = (0..SAMPLE_LEN).map(|index| index * points.row_indices.len() / SAMPLE_LEN);
        let get_offset = |position: usize| points.get_strip(position / STRIP_LEN)[feature][position % STRIP_LEN];
        let offsets: Vec<f64> = positions.map(get_offset).map(f64::from).collect();
        let mean = offsets.iter().sum::<f64>() / SAMPLE_LEN as f64;
        offsets.into_iter().map(|offset| offset - mean).collect()
    };
    let columns: Vec<Vec<f64>> = (0..points.width).map(sample_column).collect();
    columns.iter().map(|first| columns.iter().map(|second| dot_product(first, second)).collect()).collect()
}
