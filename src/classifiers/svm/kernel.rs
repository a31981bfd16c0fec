//! Kernel functions, evaluated from the dot product of two rows' offsets and one precomputed term per row.

use crate::numeric::block::Block;
use crate::numeric::float::{Float, FusedMulAdd, Vector, exp2_in_place, splat};
use crate::numeric::simd::vectorised;
use crate::preprocessing::feature_matrix::RowTerms;
use fearless_simd::prelude::*;
use std::f64::consts::LOG2_E;

/// The number of SIMD vectors that are interleaved to hide latency: one block of `f32` at the widest level.
const UNROLL: usize = 4;

/// A kernel with its resolved hyperparameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kernel {
    /// x . y. Translating all rows changes only the bias, so this is the dot product of the offsets alone.
    Linear,
    /// exp(-gamma |x - y|^2)
    Rbf { gamma: f64 },
    /// (gamma x . y + coef0)^degree
    Poly { gamma: f64, coef0: f64, degree: u32 },
    /// tanh(gamma x . y + coef0)
    Sigmoid { gamma: f64, coef0: f64 },
}

impl Kernel {
    /// The one of `terms` that this kernel uses.
    #[inline(always)]
    pub(crate) fn select_term<T>(self, terms: RowTerms<T>) -> T {
        if let Self::Rbf { .. } = self { terms.squared_norm } else { terms.shift }
    }

    /// K(x, x) for the row x with these `terms`.
    pub(crate) fn compute_diagonal<T: Float>(self, terms: RowTerms<T>) -> f64 {
        let self_product = terms.squared_norm.into() + 2.0 * terms.shift.into();
        match self {
            Self::Linear => terms.squared_norm.into(),
            Self::Rbf { .. } => 1.0,
            Self::Poly { gamma, coef0, degree } => compute_power(gamma * self_product + coef0, degree),
            Self::Sigmoid { gamma, coef0 } => libm::tanh(gamma * self_product + coef0),
        }
    }

    /// The absolute rounding error of a kernel value in units of the unit roundoff, for a row with these `terms`
    /// whose dot products have a relative error of `product_error` such units.
    pub(crate) fn estimate_error_scale(self, terms: RowTerms<f64>, product_error: f64) -> f64 {
        let product_scale = product_error * terms.squared_norm;
        let self_product = terms.squared_norm + 2.0 * terms.shift.abs();
        match self {
            Self::Linear => product_scale,
            Self::Rbf { gamma } => 1.0 + gamma * product_scale,
            Self::Poly { gamma, coef0, degree } => {
                (f64::from(degree) + product_error) * compute_power(gamma * self_product + coef0.abs(), degree)
            }
            Self::Sigmoid { gamma, .. } => 1.0 + gamma * (product_scale + self_product),
        }
    }

    /// Replaces one row's dot `products` with other rows by the kernel values. `term` and `other_terms` come
    /// from [`Kernel::select_term`].
    pub(crate) fn apply_to_products<T: Float>(self, products: &mut [Block<T>], term: T, other_terms: &[Block<T>]) {
        vectorised!(simd => self.apply_to_products_simd(simd, products, term, other_terms));
    }

    #[inline(always)]
    fn apply_to_products_simd<T: Float, S: Simd>(
        self,
        simd: S,
        products: &mut [Block<T>],
        term: T,
        other_terms: &[Block<T>],
    ) {
        let term = splat(simd, term);
        let one = splat(simd, T::from_f64(1.0));
        let max_exponent = splat(simd, T::from_f64(T::EXPONENT_RANGE));
        match self {
            Self::Linear => {}
            Self::Rbf { gamma } => {
                let exponent_scale = splat(simd, T::from_f64((-gamma * LOG2_E).max(f64::MIN)));
                let zero = splat(simd, T::default());
                let minus_two = splat(simd, T::from_f64(-2.0));
                transform_blocks(
                    simd,
                    products,
                    other_terms,
                    #[inline(always)]
                    |values, other_terms| {
                        for (value, other_term) in values.iter_mut().zip(other_terms) {
                            let squared_distance = value.fused_mul_add(minus_two, term + *other_term).max(zero);
                            *value = (squared_distance * exponent_scale).max(-max_exponent);
                        }
                        exp2_in_place::<T, S, UNROLL>(simd, values);
                    },
                );
            }
            Self::Poly { gamma, coef0, degree } => {
                let gamma = splat(simd, T::from_f64(gamma));
                let coef0 = splat(simd, T::from_f64(coef0));
                let max_value = splat(simd, T::from_f64(libm::scalbn(1.0, T::EXPONENT_RANGE as i32)));
                transform_blocks(
                    simd,
                    products,
                    other_terms,
                    #[inline(always)]
                    |values, other_terms| {
                        for (value, other_term) in values.iter_mut().zip(other_terms) {
                            *value = (*value + (term + *other_term)).fused_mul_add(gamma, coef0);
                        }
                        let bases = *values;
                        for _ in 1..degree {
                            for index in 0..UNROLL {
                                values[index] *= bases[index];
                            }
                        }
                        for value in values {
                            *value = value.min(max_value).max(-max_value);
                        }
                    },
                );
            }
            // tanh(z) = (e^2z - 1) / (e^2z + 1)
            Self::Sigmoid { gamma, coef0 } => {
                let gamma = splat(simd, T::from_f64(gamma));
                let coef0 = splat(simd, T::from_f64(coef0));
                let exponent_scale = splat(simd, T::from_f64(2.0 * LOG2_E));
                transform_blocks(
                    simd,
                    products,
                    other_terms,
                    #[inline(always)]
                    |values, other_terms| {
                        for (value, other_term) in values.iter_mut().zip(other_terms) {
                            let exponent = (*value + (term + *other_term)).fused_mul_add(gamma, coef0) * exponent_scale;
                            *value = exponent.min(max_exponent).max(-max_exponent);
                        }
                        exp2_in_place::<T, S, UNROLL>(simd, values);
                        for power in values {
                            *power = (*power - one) / (*power + one);
                        }
                    },
                );
            }
        }
    }
}

/// `base` to the power `degree` by repeated multiplication, since `powi` may round differently on each platform.
fn compute_power(base: f64, degree: u32) -> f64 {
    (0..degree).map(|_| base).product()
}

/// Applies `transform` to [`UNROLL`] vectors of `blocks` at a time, with the matching vectors of `term_blocks`.
#[inline(always)]
fn transform_blocks<T: Float, S: Simd>(
    simd: S,
    blocks: &mut [Block<T>],
    term_blocks: &[Block<T>],
    transform: impl Fn(&mut [Vector<T, S>; UNROLL], &[Vector<T, S>; UNROLL]),
) {
    for (block, term_block) in blocks.iter_mut().zip(term_blocks) {
        for group in 0..Block::<T>::count_vectors(simd) / UNROLL {
            let mut values = [splat(simd, T::default()); UNROLL];
            let mut terms = values;
            for index in 0..UNROLL {
                values[index] = block.load_vector(simd, group * UNROLL + index);
                terms[index] = term_block.load_vector(simd, group * UNROLL + index);
            }
            transform(&mut values, &terms);
            for (index, value) in values.into_iter().enumerate() {
                block.store_vector::<S>(group * UNROLL + index, value);
            }
        }
    }
}
