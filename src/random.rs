//! Random streams that depend only on the seed and on a path of (purpose, index) steps.
//!
//! Shuffles and distributions are written here because those of `rand` may change between versions.

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng as _, SeedableRng};
use serde::{Deserialize, Serialize};

/// Identifies a sequence of random numbers. [`Stream::step`] derives independent substreams.
///
/// ```
/// use foldwise::random::Stream;
///
/// let draw = |index| Stream::new(42).step("member", index).to_rng().next_below(1000);
/// assert_eq!(draw(3), draw(3));
/// assert_ne!(draw(3), draw(4));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stream(u64);

/// One step of SplitMix64 (Steele, Lea and Flood, 2014): a bijection in which every input bit affects every output bit.
#[inline]
fn mix_bits(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

impl Stream {
    /// The root stream of an experiment.
    pub fn new(seed: u64) -> Self {
        Self(mix_bits(seed))
    }

    /// The independent substream for `purpose` and `index`. `purpose` is hashed into the seed, so renaming it changes
    /// the results.
    #[inline]
    #[must_use]
    pub fn step(self, purpose: &str, index: u64) -> Self {
        self.derive_substreams(purpose).get(index)
    }

    /// The part of [`Stream::step`] that does not depend on the index.
    #[inline]
    pub(crate) fn derive_substreams(self, purpose: &str) -> Substreams {
        let purpose = purpose.bytes().fold(0u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        Substreams(mix_bits(self.0 ^ purpose))
    }

    /// A seed for a generator outside foldwise.
    pub fn to_seed(self) -> u64 {
        self.0
    }

    /// A seed of 31 bits, which R, NumPy and Java all accept.
    pub(crate) fn to_portable_seed(self) -> u32 {
        (self.0 >> 33) as u32
    }

    /// A generator at the start of this stream.
    #[inline]
    pub fn to_rng(self) -> Rng {
        Rng(Xoshiro256PlusPlus::seed_from_u64(self.0))
    }
}

/// The substreams of one [`Stream`] for one purpose.
#[derive(Clone, Copy)]
pub(crate) struct Substreams(u64);

impl Substreams {
    #[inline]
    pub(crate) fn get(self, index: u64) -> Stream {
        Stream(mix_bits(self.0 ^ index))
    }
}

/// The generator of a [`Stream`]: xoshiro256++ (Blackman and Vigna, 2021).
#[derive(Clone, Debug)]
pub struct Rng(Xoshiro256PlusPlus);

impl Rng {
    /// A uniform integer in `0..bound`; the bias is below `bound / 2^64`.
    #[inline]
    pub fn next_below(&mut self, bound: usize) -> usize {
        ((u128::from(self.0.next_u64()) * bound as u128) >> 64) as usize
    }

    /// A uniform number in `[0, 1)`.
    #[inline]
    pub fn next_uniform(&mut self) -> f64 {
        (self.0.next_u64() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// A standard normal number, by Marsaglia's polar method.
    pub fn next_normal(&mut self) -> f64 {
        loop {
            let point = self.next_polar_point();
            if point.is_in_unit_disc() {
                return point.x * (-2.0 * libm::log(point.squared_norm) / point.squared_norm).sqrt();
            }
        }
    }

    /// Advances the generator as `count` calls of [`Rng::next_normal`] do, without computing their logarithms.
    pub(crate) fn skip_normals(&mut self, mut count: usize) {
        while count > 0 {
            count -= usize::from(self.next_polar_point().is_in_unit_disc());
        }
    }

    #[inline]
    fn next_polar_point(&mut self) -> PolarPoint {
        let x = 2.0 * self.next_uniform() - 1.0;
        let y = 2.0 * self.next_uniform() - 1.0;
        PolarPoint { x, squared_norm: x * x + y * y }
    }

    /// Permutes `items` uniformly, by the Fisher-Yates shuffle.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.next_below(last + 1));
        }
    }
}

/// A uniform point of the square `[-1, 1) x [-1, 1)`, which the polar method accepts or rejects.
struct PolarPoint {
    x: f64,
    squared_norm: f64,
}

impl PolarPoint {
    #[inline]
    fn is_in_unit_disc(&self) -> bool {
        (self.squared_norm > 0.0) & (self.squared_norm < 1.0)
    }
}
