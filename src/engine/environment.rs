//! The build and the processor, as a manifest records them.

use crate::classifiers::linfa::LINFA_VERSION;
use crate::error::Result;
use crate::numeric::simd;
use crate::store::records::digest::Digest;
use crate::store::records::linfa_source::LinfaCrate;
use crate::store::records::manifest::{BuildInfo, CpuInfo};
use crate::system::build_info::{VERSION, hash_executable};
use crate::system::resources::detect_cpu_name;
use std::sync::OnceLock;

/// This build. Its id is a digest of the executable, so it covers learners that another crate registers.
pub(crate) fn detect_build() -> Result<BuildInfo> {
    static BUILD_ID: OnceLock<Digest> = OnceLock::new();
    // Hashing runs on rayon, so it must be outside `get_or_init`: a thread that blocks there could deadlock the pool.
    let id = match BUILD_ID.get() {
        Some(&id) => id,
        None => Digest::from_parts(&[&hash_executable()?]),
    };
    let linfa_crates = list_linfa_crates();
    let linfa = linfa_crates.first().map_or(LINFA_VERSION, |core| &core.version).to_owned();
    Ok(BuildInfo { version: VERSION.to_owned(), id: *BUILD_ID.get_or_init(|| id), linfa, linfa_crates })
}

/// The crates that `build.rs` found in the workspace's lock file; none if it found no lock file.
fn list_linfa_crates() -> Vec<LinfaCrate> {
    serde_json::from_str(option_env!("FOLDWISE_LINFA_CRATES").unwrap_or("[]")).expect("build.rs writes valid JSON")
}

/// This processor, and the SIMD instruction set in use.
pub(crate) fn detect_cpu() -> Result<CpuInfo> {
    Ok(CpuInfo { name: detect_cpu_name(), simd: simd::get_level_name()?.to_owned() })
}
