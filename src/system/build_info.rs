//! The running executable: its version, its path and a hash of its content.

use crate::error::{Error, Result};
use rayon::prelude::*;
use std::fs::File;
use std::hash::BuildHasher;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// foldwise's version.
pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

const HASH_BLOCK_BYTES: u64 = 1 << 17;

/// The type and owner of the note in which an ELF linker records its own hash of the whole executable. If the first
/// [`ELF_HEADER_BYTES`] have one, the first block identifies the file.
const BUILD_ID_NOTE: &[u8] = b"\x03\0\0\0GNU\0";
const ELF_HEADER_BYTES: usize = 4096;

/// The path of the running executable. On Linux it remains valid after a rebuild has replaced the file.
pub(crate) fn find_executable() -> Result<PathBuf> {
    if cfg!(target_os = "linux") {
        return Ok(format!("/proc/{}/exe", std::process::id()).into());
    }
    std::env::current_exe()
        .map_err(|cause| Error::new(format!("cannot find the running program: {cause}")).with_source(cause))
}

/// Bytes that identify the running executable: its length, and the 64-bit hashes of its blocks.
///
/// A cryptographic hash of the whole file would take longer than a small study. foldhash may change between versions
/// of its crate, but only copies of one executable need to agree on it.
pub(crate) fn hash_executable() -> Result<Vec<u8>> {
    let path = find_executable()?;
    hash_blocks(&path).map_err(|cause| Error::from_io("read", &path, cause))
}

fn hash_blocks(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let file_bytes = file.metadata()?.len();
    let hash_block = |block: &mut Vec<u8>, index: u64| -> io::Result<_> {
        let offset = index * HASH_BLOCK_BYTES;
        block.resize(HASH_BLOCK_BYTES.min(file_bytes - offset) as usize, 0);
        file.read_exact_at(block, offset)?;
        Ok(foldhash::quality::FixedState::default().hash_one(block).to_le_bytes())
    };
    let mut first_block = Vec::new();
    let mut hashes = vec![file_bytes.to_le_bytes(), hash_block(&mut first_block, 0)?];
    if memchr::memmem::find(&first_block[..first_block.len().min(ELF_HEADER_BYTES)], BUILD_ID_NOTE).is_none() {
        let block_indices = (1..file_bytes.div_ceil(HASH_BLOCK_BYTES)).into_par_iter();
        hashes.extend(block_indices.map_init(Vec::new, hash_block).collect::<io::Result<Vec<_>>>()?);
    }
    Ok(hashes.into_flattened())
}
