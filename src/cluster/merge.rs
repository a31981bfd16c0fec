//! Merges the fits of shards into an ordinary output directory.

use crate::engine::progress::Progress;
use crate::error::{Error, Result};
use crate::run::{RunResults, lock_output_directory, publish_results};
use crate::store::prediction_store::PredictionStore;
use crate::store::records::manifest::{Manifest, Shard};
use crate::store::shard_manifest::read_shard_manifests;
use crate::system::paths::format_relative_path;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The error for missing fits lists at most this many learners and data sets.
const MAX_LISTED_MISSING: usize = 12;

/// The manifest of a shard or of a whole run, and the directory that holds it.
struct MergeInput<'a> {
    directory: &'a Path,
    manifest: Manifest,
}

/// Merges `directories` into `output_directory`, which may be one of them. A fit that several hold is copied once.
pub(crate) fn merge_shards(
    directories: &[PathBuf],
    output_directory: &Path,
    progress: &dyn Progress,
) -> Result<RunResults> {
    let mut inputs = Vec::new();
    for directory in directories {
        inputs.extend(read_manifests(directory)?.into_iter().map(|manifest| MergeInput { directory, manifest }));
    }
    let manifest = merge_manifests(&inputs, output_directory)?;
    let store = PredictionStore::new(output_directory, manifest.build.id);
    store.include_directories(directories);
    validate_completeness(&manifest, &store, &inputs)?;
    store.validate_inputs(&manifest)?;
    let directory = lock_output_directory(output_directory, progress)?;
    for dataset in &manifest.datasets {
        store.import_dataset(dataset, &manifest.learners)?;
    }
    publish_results(&directory, manifest, &store, false, progress)
}

/// The shard manifests in `directory`, or else its `manifest.json`.
fn read_manifests(directory: &Path) -> Result<Vec<Manifest>> {
    let manifests = read_shard_manifests(directory)?;
    if !manifests.is_empty() {
        return Ok(manifests);
    }
    if !directory.join(Manifest::FILE_NAME).exists() {
        let error = Error::new(format!("{} holds no finished shard", directory.display()));
        return Err(error.with_help("run `foldwise run SPEC --shard I/N --out` on it to completion"));
    }
    Ok(vec![Manifest::read(directory)?])
}

/// The manifest of the whole study, with the data sets of all `inputs`. Fails if they are from different studies.
fn merge_manifests(inputs: &[MergeInput], output_directory: &Path) -> Result<Manifest> {
    let first = inputs.first().ok_or_else(|| Error::new("there is nothing to merge"))?;
    let spec_directory = first.directory.join(&first.manifest.spec_folder);
    let mut merged = Manifest {
        shard: None,
        spec_folder: format_relative_path(&spec_directory, output_directory),
        ..first.manifest.clone()
    };
    for MergeInput { directory, manifest } in inputs {
        if let Some(mismatch) = merged.find_mismatch(manifest) {
            let message = format!(
                "{} holds a shard of {mismatch}, compared with {}",
                directory.display(),
                first.directory.display()
            );
            return Err(Error::new(message).with_help("run every shard with the same spec, data and binary"));
        }
        for dataset in &manifest.datasets {
            if merged.find_dataset(&dataset.name).is_err() {
                merged.datasets.push(dataset.clone());
            }
        }
    }
    let names = list_spec_dataset_names(&first.manifest);
    merged.datasets.sort_by_key(|dataset| names.iter().position(|name| *name == dataset.name));
    Ok(merged)
}

/// The names of the data sets in the spec, including those that a shard did not load.
fn list_spec_dataset_names(manifest: &Manifest) -> Vec<&str> {
    let datasets = manifest.spec["datasets"].as_array().into_iter().flatten();
    datasets.filter_map(|dataset| dataset["name"].as_str()).collect()
}

/// Fails if `store` lacks any fit of `manifest`.
fn validate_completeness(manifest: &Manifest, store: &PredictionStore, inputs: &[MergeInput]) -> Result<()> {
    let mut lines = describe_missing_fits(manifest, store);
    if lines.is_empty() {
        return Ok(());
    }
    if lines.len() > MAX_LISTED_MISSING {
        let omitted_count = lines.drain(MAX_LISTED_MISSING..).count();
        lines.push(format!("and fits of {omitted_count} more"));
    }
    let missing_shards: Vec<String> =
        find_missing_shards(inputs).iter().map(|shard| format!("{}/{}", shard.index, shard.count)).collect();
    let shard_note = if missing_shards.is_empty() {
        String::new()
    } else {
        format!(" (unfinished or not named here: shard {})", missing_shards.join(", "))
    };
    let error = Error::new(format!("fits are missing{shard_note}:\n  {}", lines.join("\n  ")));
    Err(error.with_help("run or submit those shards again, which runs only the missing fits, and merge again"))
}

/// One line for each data set without a plan, and for each learner with missing fits on another data set.
fn describe_missing_fits(manifest: &Manifest, store: &PredictionStore) -> Vec<String> {
    let mut lines = Vec::new();
    for name in list_spec_dataset_names(manifest) {
        let Ok(plan) = manifest.find_dataset(name).and_then(|dataset| store.read_plan(dataset)) else {
            lines.push(format!("{name}: every fit"));
            continue;
        };
        for learner in &manifest.learners {
            let missing_fits: Vec<_> = plan.fits.iter().filter(|planned| !store.has_fit(learner, planned)).collect();
            if let Some(first) = missing_fits.first() {
                lines.push(format!(
                    "{name}, {}: {} of {} fits, the first in {}",
                    learner.name,
                    missing_fits.len(),
                    plan.fits.len(),
                    first.split
                ));
            }
        }
    }
    lines
}

/// The shards that are not among `inputs`, for each shard count that occurs there.
fn find_missing_shards(inputs: &[MergeInput]) -> Vec<Shard> {
    let finished_shards: Vec<Shard> = inputs.iter().filter_map(|input| input.manifest.shard).collect();
    let shard_counts: BTreeSet<usize> = finished_shards.iter().map(|shard| shard.count).collect();
    let all_shards = shard_counts.into_iter().flat_map(|count| (0..count).map(move |index| Shard { index, count }));
    all_shards.filter(|shard| !finished_shards.contains(shard)).collect()
}
