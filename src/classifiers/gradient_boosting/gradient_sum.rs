//! Gradients and Hessians as integers, whose sums are exact in any order.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x8};
use std::ops::{Add, AddAssign, Sub, SubAssign};

/// A gradient in the high 32 bits and a Hessian in the low ones, so that one addition updates both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct GradientSum(i64);

// SAFETY: it is a transparent wrapper of an integer.
unsafe impl Zeroable for GradientSum {}
// SAFETY: as above.
unsafe impl Pod for GradientSum {}

impl GradientSum {
    #[inline(always)]
    pub(super) fn gradient(self) -> i32 {
        (self.0 >> 32) as i32
    }

    #[inline(always)]
    pub(super) fn hessian(self) -> i32 {
        self.0 as i32
    }
}

impl Add for GradientSum {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(self.0.wrapping_add(other.0))
    }
}

impl Sub for GradientSum {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self(self.0.wrapping_sub(other.0))
    }
}

impl AddAssign for GradientSum {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for GradientSum {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

/// The gradients and the Hessians of eight sums, in separate vectors.
#[derive(Clone, Copy)]
pub(super) struct SumVectors<S: Simd> {
    pub gradients: i32x8<S>,
    pub hessians: i32x8<S>,
}

impl<S: Simd> SumVectors<S> {
    /// Eight zeros.
    #[inline(always)]
    pub(super) fn new(simd: S) -> Self {
        Self { gradients: i32x8::splat(simd, 0), hessians: i32x8::splat(simd, 0) }
    }

    #[inline(always)]
    pub(super) fn load(simd: S, sums: &[GradientSum; 8]) -> Self {
        let (first, second) = bytemuck::cast_slice::<_, i32>(sums).split_at(8);
        let (hessians, gradients) = i32x8::from_slice(simd, first).deinterleave(i32x8::from_slice(simd, second));
        Self { gradients, hessians }
    }

    /// Rounds `gradients` and `hessians`, stores them in `sums`, and adds them to these.
    #[inline(always)]
    pub(super) fn store_and_add(&mut self, gradients: f32x8<S>, hessians: f32x8<S>, sums: &mut [GradientSum; 8]) {
        let gradients: i32x8<S> = gradients.round_ties_even().to_int();
        let hessians: i32x8<S> = hessians.round_ties_even().to_int();
        self.gradients += gradients;
        self.hessians += hessians;
        let (first, second) = bytemuck::cast_slice_mut::<_, i32>(sums).split_at_mut(8);
        let (low, high) = hessians.interleave(gradients);
        low.store_slice(first);
        high.store_slice(second);
    }

    /// The sum of all lanes.
    #[inline(always)]
    pub(super) fn reduce(self) -> GradientSum {
        GradientSum(i64::from(self.gradients.reduce_sum()) << 32 | i64::from(self.hessians.reduce_sum()))
    }
}
