//! Keeps a run from replacing the tables of another study that has the same default output directory.

use super::records::manifest::Manifest;
use super::shard_manifest::read_shard_manifests;
use crate::error::{Error, Result};
use crate::system::paths::format_relative_to_cwd;
use std::path::Path;

/// Fails if `output_directory` holds a study that `manifest` is not a new version of.
pub(crate) fn validate_ownership(output_directory: &Path, manifest: &Manifest) -> Result<()> {
    // A damaged manifest is repaired by the run.
    let stored = Manifest::read(output_directory).ok();
    let stored = stored.or_else(|| read_shard_manifests(output_directory).ok()?.into_iter().next());
    let Some(stored) = stored.filter(|stored| !may_replace(output_directory, manifest, stored)) else { return Ok(()) };
    let directory = output_directory.display();
    let owner = match &stored.source {
        Some(source) => format!("`{}`", locate_manifest_path(output_directory, &stored, source)),
        None => "another spec or data file".to_owned(),
    };
    let error = Error::new(format!("{directory} holds the results of {owner}, which this run would replace"));
    Err(error.with_help(format!("choose another directory with --out, or replace them with `--out {directory}`")))
}

/// Converts a `path` in `manifest` to one relative to the working directory.
fn locate_manifest_path(output_directory: &Path, manifest: &Manifest, path: &str) -> String {
    format_relative_to_cwd(&output_directory.join(&manifest.spec_folder).join(path))
}

/// Whether `new` has the same source file as `stored`, or is the same study.
fn may_replace(output_directory: &Path, new: &Manifest, stored: &Manifest) -> bool {
    let locate_source =
        |manifest: &Manifest| Some(locate_manifest_path(output_directory, manifest, manifest.source.as_ref()?));
    let locate_data = |manifest: &Manifest| -> Vec<String> {
        let datasets = manifest.spec["datasets"].as_array().into_iter().flatten();
        let sources =
            datasets.filter_map(|dataset| ["path", "builtin", "generate"].iter().find_map(|key| dataset[key].as_str()));
        sources.map(|source| locate_manifest_path(output_directory, manifest, source)).collect()
    };
    let new_data = locate_data(new);
    let is_same_source = match locate_source(stored) {
        // A spec may succeed the default experiment on its data file, as after `foldwise init`.
        Some(source) => locate_source(new).as_ref() == Some(&source) || new_data.contains(&source),
        // Format 1 records only the spec's directory.
        None if locate_source(new).is_some_and(|source| new_data.contains(&source)) => new_data == locate_data(stored),
        None => locate_manifest_path(output_directory, new, "") == locate_manifest_path(output_directory, stored, ""),
    };
    is_same_source || is_same_study(new, stored)
}

/// Whether the two differ at most in where their files are, as after a spec was renamed.
fn is_same_study(new: &Manifest, stored: &Manifest) -> bool {
    let has_same_data = new.datasets.iter().all(|dataset| {
        stored.find_dataset(&dataset.name).is_ok_and(|stored_dataset| stored_dataset.data_hash == dataset.data_hash)
    });
    let spec_directory = Path::new(&new.spec_folder_from_run);
    let mut learner_pairs = stored.learners.iter().zip(&new.learners);
    new.spec == stored.spec
        && has_same_data
        && learner_pairs.all(|(stored, new)| stored.find_changed_files(new, spec_directory).is_empty())
}
