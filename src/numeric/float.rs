//! A common interface to `f32` and `f64`, as scalars and as SIMD vectors.
//!
//! Multiply-adds are always fused, in software where the CPU has no such instruction, so results do not depend
//! on the CPU.

use fearless_simd::prelude::*;

/// The widest vector of `T` at the SIMD level `S`.
pub(crate) type Vector<T, S> = <T as SimdFloatElement>::Native<S>;

/// `f32` or `f64`.
pub(crate) trait Float: SimdFloatElement + Into<f64> + bytemuck::Pod + Send + Sync {
    /// The number of explicit bits in the significand.
    const FRACTION_BITS: u32;
    /// Kernel values are clamped to magnitudes between 2^-`EXPONENT_RANGE` and 2^`EXPONENT_RANGE`, so that no sum
    /// overflows or becomes subnormal, which is slow.
    const EXPONENT_RANGE: f64;
    /// The square root of 2^`EXPONENT_RANGE`: the largest magnitude of a factor in a dot product.
    const MAX_FACTOR: f64 = f64::from_bits((1023 + Self::EXPONENT_RANGE as u64 / 2) << 52);
    /// The coefficients of a polynomial that approximates (2^x - 1) / x for |x| <= 1/2, highest power first.
    const EXP2_COEFFICIENTS: &'static [Self];

    /// Rounds `value` to this precision.
    fn from_f64(value: f64) -> Self;

    /// `self * factor + addend`, rounded once.
    fn fused_mul_add(self, factor: Self, addend: Self) -> Self;

    /// The number whose bit pattern is `bits`, truncated to the width of this type.
    fn from_u64_bits(bits: u64) -> Self;

    /// The bit pattern, zero-extended.
    fn to_u64_bits(self) -> u64;

    /// Widens each lane of `vector` to `f64` and adds it to the element of `sums` with the same index.
    fn add_widened<S: Simd>(simd: S, vector: Vector<Self, S>, sums: &mut [f64]);
}

impl Float for f32 {
    const FRACTION_BITS: u32 = 23;
    const EXPONENT_RANGE: f64 = 80.0;
    /// A minimax fit, with an error below 1e-7.
    #[expect(clippy::approx_constant, reason = "a fitted coefficient that lies near ln 2")]
    const EXP2_COEFFICIENTS: &'static [f32] = &[0.001_326_472_7, 0.009_671_513, 0.055_507_336, 0.240_222_42, 0.693_147];

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as f32
    }

    #[inline(always)]
    fn fused_mul_add(self, factor: Self, addend: Self) -> Self {
        self.mul_add(factor, addend)
    }

    #[inline(always)]
    fn from_u64_bits(bits: u64) -> Self {
        Self::from_bits(bits as u32)
    }

    #[inline(always)]
    fn to_u64_bits(self) -> u64 {
        self.to_bits().into()
    }

    #[inline(always)]
    fn add_widened<S: Simd>(simd: S, vector: S::f32s, sums: &mut [f64]) {
        let (low, high) = vector.widen();
        let (low_sums, high_sums) = sums.split_at_mut(S::f64s::LEN);
        f64::add_widened(simd, low, low_sums);
        f64::add_widened(simd, high, high_sums);
    }
}

impl Float for f64 {
    const FRACTION_BITS: u32 = 52;
    const EXPONENT_RANGE: f64 = 700.0;
    /// The Taylor series.
    const EXP2_COEFFICIENTS: &'static [f64] = &{
        let mut coefficients = [0.0; 12];
        let mut coefficient = 1.0;
        let mut power = 1;
        while power <= 12 {
            coefficient *= std::f64::consts::LN_2 / power as f64;
            coefficients[12 - power] = coefficient;
            power += 1;
        }
        coefficients
    };

    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn fused_mul_add(self, factor: Self, addend: Self) -> Self {
        self.mul_add(factor, addend)
    }

    #[inline(always)]
    fn from_u64_bits(bits: u64) -> Self {
        Self::from_bits(bits)
    }

    #[inline(always)]
    fn to_u64_bits(self) -> u64 {
        self.to_bits()
    }

    #[inline(always)]
    fn add_widened<S: Simd>(simd: S, vector: S::f64s, sums: &mut [f64]) {
        (S::f64s::from_slice(simd, sums) + vector).store_slice(sums);
    }
}

/// A multiply-add of vectors that rounds once at every SIMD level.
pub(crate) trait FusedMulAdd<S: Simd>: SimdFloat<S> {
    /// `self * factor + addend`.
    #[inline(always)]
    fn fused_mul_add(self, factor: Self, addend: Self) -> Self {
        // Inlining the software version into every unrolled loop would take long to compile.
        #[inline(never)]
        fn emulate_mul_add<S: Simd, V: SimdFloat<S>>(value: V, factor: V, addend: V) -> V {
            value.mul_add_precise(factor, addend)
        }
        if const { cfg!(target_arch = "x86_64") && size_of::<S::f32s>() == 16 } {
            emulate_mul_add(self, factor, addend)
        } else {
            self.mul_add_precise(factor, addend)
        }
    }
}

impl<S: Simd, V: SimdFloat<S>> FusedMulAdd<S> for V {}

/// A vector with `value` in every lane.
#[inline(always)]
pub(crate) fn splat<T: Float, S: Simd>(simd: S, value: T) -> Vector<T, S> {
    Vector::<T, S>::splat(simd, value)
}

/// Replaces each x in `exponents` by 2^x, where |x| <= [`Float::EXPONENT_RANGE`].
///
/// Range reduction splits x into the nearest integer n and a fraction. Horner's method evaluates 2^fraction, and
/// n is added to the exponent field of the result. The `N` vectors are interleaved to hide instruction latency.
#[inline(always)]
pub(crate) fn exp2_in_place<T: Float, S: Simd, const N: usize>(simd: S, exponents: &mut [Vector<T, S>; N]) {
    // Adding this constant leaves the nearest integer in the low bits of the significand.
    let rounding_constant = splat(simd, T::from_f64((3u64 << (T::FRACTION_BITS - 1)) as f64));
    let mut fractions = *exponents;
    let mut polynomials = [splat(simd, T::EXP2_COEFFICIENTS[0]); N];
    for index in 0..N {
        exponents[index] += rounding_constant;
        fractions[index] -= exponents[index] - rounding_constant;
    }
    for &coefficient in &T::EXP2_COEFFICIENTS[1..] {
        for index in 0..N {
            polynomials[index] = polynomials[index].fused_mul_add(fractions[index], splat(simd, coefficient));
        }
    }
    for index in 0..N {
        let power = polynomials[index].fused_mul_add(fractions[index], splat(simd, T::from_f64(1.0)));
        exponents[index] =
            Vector::<T, S>::from_bits(power.to_bits() + (exponents[index].to_bits() << T::FRACTION_BITS));
    }
}
