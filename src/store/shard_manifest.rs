//! The manifests of shards. Each is a separate file, so that shards can write to one output directory.

use super::output_directory::{OutputDirectory, get_store_directory};
use super::records::manifest::Manifest;
use crate::error::Result;
use std::path::{Path, PathBuf};

const MANIFEST_SUFFIX: &str = ".manifest.json";

fn list_manifest_paths(output_directory: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(get_store_directory(output_directory)).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> =
        entries.map(|entry| entry.path()).filter(|path| path.to_string_lossy().ends_with(MANIFEST_SUFFIX)).collect();
    paths.sort();
    paths
}

/// Reads the manifests that shards, or `foldwise submit`, wrote to `output_directory`.
pub(crate) fn read_shard_manifests(output_directory: &Path) -> Result<Vec<Manifest>> {
    list_manifest_paths(output_directory).iter().map(|path| Manifest::read_file(path)).collect()
}

/// Writes the manifest of a finished shard, or of a study whose shards have been submitted.
pub(crate) fn write_shard_manifest(directory: &OutputDirectory, manifest: &Manifest) -> Result<()> {
    delete_stale_shard_manifests(directory, manifest);
    let stem =
        manifest.shard.map_or("submitted".to_owned(), |shard| format!("shard-{}-of-{}", shard.index, shard.count));
    directory.write_store_file(&format!("{stem}{MANIFEST_SUFFIX}"), &manifest.to_bytes())
}

/// Deletes the shard manifests whose spec, data or build differs from that of `manifest`.
pub(crate) fn delete_stale_shard_manifests(directory: &OutputDirectory, manifest: &Manifest) {
    for path in list_manifest_paths(directory.path()) {
        if !Manifest::read_file(&path).is_ok_and(|other| manifest.find_mismatch(&other).is_none()) {
            // Another shard may have removed it first. If it remains, `foldwise merge` reports the mismatch.
            _ = std::fs::remove_file(path);
        }
    }
}
