//! Runtime selection of the SIMD instruction set, and prefetching.

use crate::error::{Error, Result};
use fearless_simd::{Level, Simd};
use std::sync::LazyLock;

/// The size of a cache line.
pub(crate) const CACHE_LINE_BYTES: usize = 64;

/// The environment variable that overrides the SIMD level.
const LEVEL_VARIABLE: &str = "FOLDWISE_SIMD";

/// The name and token of each level that this CPU supports, narrowest first.
fn list_available_levels() -> Vec<(&'static str, Level)> {
    let levels = [
        ("portable", Some(Level::baseline())),
        #[cfg(target_arch = "x86_64")]
        ("avx2", Level::new().as_avx2().map(Level::Avx2)),
        #[cfg(target_arch = "x86_64")]
        ("avx512", Level::new().as_avx512().map(Level::Avx512)),
    ];
    levels.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
}

static SELECTED_LEVEL: LazyLock<Result<(&'static str, Level)>> = LazyLock::new(|| {
    let levels = list_available_levels();
    let requested = std::env::var(LEVEL_VARIABLE).unwrap_or_default();
    let found = levels.iter().rfind(|(name, _)| requested.is_empty() || *name == requested);
    found.copied().ok_or_else(|| {
        Error::new(format!("{LEVEL_VARIABLE} is `{requested}`, which this CPU does not offer"))
            .with_suggestion("", levels.iter().map(|(name, _)| name))
    })
});

/// The name of the level in use: `FOLDWISE_SIMD`, or else the widest that the CPU supports.
pub(crate) fn get_level_name() -> Result<&'static str> {
    SELECTED_LEVEL.as_ref().map(|(name, _)| *name).map_err(Clone::clone)
}

/// The level to dispatch on. Every kernel gives the same bits at every level.
pub fn get_level() -> Level {
    SELECTED_LEVEL.as_ref().map_or(Level::baseline(), |(_, level)| *level)
}

/// Runs `work` with the instructions of `simd` in a separate function, so that its hot loop has all the registers.
#[inline(never)]
pub(crate) fn vectorize_out_of_line<S: Simd, T>(simd: S, work: impl FnOnce() -> T) -> T {
    simd.vectorize(work)
}

/// Prefetches the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has this instruction, which has no observable effect and never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// Evaluates `$work` with the instructions of [`get_level`], whose token is bound to `$simd`. Unlike
/// `fearless_simd::dispatch!`, it compiles the expression only for the levels that can be selected.
macro_rules! vectorised {
    ($simd:ident => $work:expr) => {{
        #[cfg(target_arch = "x86_64")]
        let result = match $crate::numeric::simd::get_level() {
            fearless_simd::Level::Avx512($simd) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $work),
            fearless_simd::Level::Avx2($simd) => fearless_simd::Simd::vectorize($simd, #[inline(always)] || $work),
            other => {
                let $simd = other.as_sse2().expect("every x86-64 CPU has SSE2");
                fearless_simd::Simd::vectorize($simd, #[inline(always)] || $work)
            }
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!($crate::numeric::simd::get_level(), $simd => $work);
        result
    }};
}

pub(crate) use vectorised;
