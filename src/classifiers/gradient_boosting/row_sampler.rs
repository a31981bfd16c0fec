//! Samples the rows of a tree, and rounds their gradients and Hessians to integers.
//!
//! A row's probability is proportional to the magnitude of its derivatives, up to 1, and a sampled row is weighted by
//! the inverse (minimal variance sampling; Ibragimov and Gusev, 2019). So the sums are unbiased, and rows that are
//! already predicted well cost almost nothing.

use super::bin_mapper::ROWS_PER_WORD;
use super::gradient_sum::{GradientSum, SumVectors};
use crate::random::Rng;
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8, u32x8};

/// An upper bound on the sum of the magnitudes after scaling. Rounding adds at most a half for each row, so every sum
/// fits in 31 bits.
const SCALED_TOTAL: f64 = (1 << 30) as f64;

/// The smallest sum of magnitudes that is scaled to [`SCALED_TOTAL`], which keeps the scale finite.
const MIN_TOTAL: f64 = 1e-15;

/// The number of vectors that are summed in single precision before the sum is widened.
const VECTORS_PER_PARTIAL_SUM: usize = 256;

/// Each row's derivatives of the loss with respect to one output.
pub(super) struct Derivatives {
    pub gradients: Vec<f32>,
    pub hessians: Vec<f32>,
}

/// The sum over the sampled rows, and the factor that converted their derivatives to integers.
#[derive(Clone, Copy)]
pub(super) struct SampleTotal {
    pub sum: GradientSum,
    pub scale: f64,
}

impl Derivatives {
    pub(super) fn new(padded_row_count: usize) -> Self {
        Self { gradients: vec![0.0; padded_row_count], hessians: vec![0.0; padded_row_count] }
    }

    /// The sum of all magnitudes, in an order that is the same at every SIMD level.
    #[inline(always)]
    fn sum_magnitudes<S: Simd>(&self, simd: S) -> f64 {
        let [gradients, hessians] = [&self.gradients, &self.hessians].map(|values| values.as_chunks::<8>().0);
        let mut total = 0.0;
        for (gradients, hessians) in
            gradients.chunks(VECTORS_PER_PARTIAL_SUM).zip(hessians.chunks(VECTORS_PER_PARTIAL_SUM))
        {
            let mut sums = f32x8::splat(simd, 0.0);
            for (gradients, hessians) in gradients.iter().zip(hessians) {
                sums += f32x8::from_slice(simd, gradients).abs() + f32x8::from_slice(simd, hessians);
            }
            total += sums.as_slice().iter().map(|&sum| f64::from(sum)).sum::<f64>();
        }
        total.max(MIN_TOTAL)
    }

    /// Writes every row's integers to `row_sums`.
    #[inline(always)]
    pub(super) fn quantize_all<S: Simd>(&self, simd: S, row_sums: &mut [GradientSum]) -> SampleTotal {
        let scale = (SCALED_TOTAL / self.sum_magnitudes(simd)) as f32;
        let mut totals = SumVectors::new(simd);
        let rows = self.gradients.as_chunks::<8>().0.iter().zip(self.hessians.as_chunks::<8>().0);
        for ((gradients, hessians), sums) in rows.zip(row_sums.as_chunks_mut().0) {
            let gradients = f32x8::from_slice(simd, gradients) * scale;
            totals.store_and_add(gradients, f32x8::from_slice(simd, hessians) * scale, sums);
        }
        SampleTotal { sum: totals.reduce(), scale: scale.into() }
    }

    /// Samples at most about `sample_size` rows, sets their bits in `sampled_words`, and writes their integers to
    /// `row_sums`.
    #[inline(always)]
    pub(super) fn quantize_sample<S: Simd>(
        &self,
        simd: S,
        sample_size: f64,
        rng: &mut Rng,
        sampled_words: &mut [u64],
        row_sums: &mut [GradientSum],
    ) -> SampleTotal {
        let total = self.sum_magnitudes(simd);
        // A row of this magnitude is always sampled, and a smaller one is weighted up to it.
        let certain_magnitude = total / sample_size;
        let scale = (SCALED_TOTAL / (total + certain_magnitude * row_sums.len() as f64)) as f32;
        let certain_magnitude = certain_magnitude as f32;
        let mut counters =
            u32x8::from_fn(simd, |lane| lane as u32) * WEYL_INCREMENT + rng.next_below(u32::MAX as usize) as u32;
        let mut totals = SumVectors::new(simd);
        let inputs =
            self.gradients.as_chunks::<ROWS_PER_WORD>().0.iter().zip(self.hessians.as_chunks::<ROWS_PER_WORD>().0);
        let outputs = sampled_words.iter_mut().zip(row_sums.as_chunks_mut::<ROWS_PER_WORD>().0);
        for ((gradients, hessians), (word, sums)) in inputs.zip(outputs) {
            let mut bits = 0;
            for (sums, start) in sums.as_chunks_mut().0.iter_mut().zip((0..).step_by(8)) {
                let gradients = f32x8::from_slice(simd, &gradients[start..start + 8]);
                let hessians = f32x8::from_slice(simd, &hessians[start..start + 8]);
                let magnitudes = gradients.abs() + hessians;
                let is_sampled = (hash_to_uniform(counters) * certain_magnitude).simd_lt(magnitudes);
                let factors = magnitudes.max(certain_magnitude) * scale / magnitudes;
                let factors = is_sampled.select(factors, f32x8::splat(simd, 0.0));
                totals.store_and_add(gradients * factors, hessians * factors, sums);
                bits |= is_sampled.to_bitmask() << start;
                counters += WEYL_INCREMENT.wrapping_mul(8);
            }
            *word = bits;
        }
        SampleTotal { sum: totals.reduce(), scale: scale.into() }
    }
}

/// 2^32 divided by the golden ratio.
const WEYL_INCREMENT: u32 = 0x9e37_79b9;

/// Maps `counters` to uniform numbers in (0, 1), by the finaliser of MurmurHash3.
#[inline(always)]
fn hash_to_uniform<S: Simd>(counters: u32x8<S>) -> f32x8<S> {
    let bits = (counters ^ counters >> 16) * 0x85eb_ca6b;
    let bits = (bits ^ bits >> 13) * 0xc2b2_ae35;
    (bits >> 8 | 1).bitcast::<i32x8<S>>().to_float::<f32x8<S>>() * (1.0 / (1 << 24) as f32)
}
