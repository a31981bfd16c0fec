//! A subset of a study's learners and data sets, and the manifest that describes it.

use super::records::manifest::Manifest;
use super::shard_manifest::read_shard_manifests;
use crate::error::{Error, Result};
use crate::spec::experiment::{Experiment, SUBSET_KEY};
use serde_json::Value as Json;
use std::collections::HashSet;
use std::path::Path;

/// The names that select a subset. An empty list selects everything.
#[derive(Clone, Debug)]
pub(crate) struct SubsetRequest {
    /// Names of learners, of grids or of their rows. An item may list several, separated by commas.
    pub learners: Vec<String>,
    /// Names of data sets, likewise.
    pub datasets: Vec<String>,
}

/// The names of the selected rows and data sets.
pub(crate) struct Subset {
    pub learners: HashSet<String>,
    pub datasets: HashSet<String>,
}

/// The name of a row or data set, and that of its entry in the spec.
type Names<'a> = [&'a str; 2];

/// Splits `list` at the commas outside brackets, so that `svm[c=1,gamma=2]` is one name.
fn split_names(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let is_separator = move |character: char| {
        depth += i32::from(character == '[') - i32::from(character == ']');
        character == ',' && depth == 0
    };
    list.split(is_separator).map(str::trim)
}

/// The first name of each of `available` that has a name in `requested`. `kind` names them in an error.
fn select_names(kind: &str, requested: &[String], available: &[Names]) -> Result<HashSet<String>> {
    let is_known = |name: &str| available.iter().any(|names| names.contains(&name));
    let mut selected = HashSet::new();
    for item in requested {
        let names = if is_known(item) { vec![item.as_str()] } else { split_names(item).collect() };
        if let Some(unknown) = names.iter().find(|name| !is_known(name)) {
            let error = Error::new(format!("the study has no {kind} `{unknown}`"));
            return Err(error.with_suggestion(unknown, available.iter().map(|[name, _]| *name)));
        }
        selected.extend(names);
    }
    let is_selected = |names: &&Names| requested.is_empty() || names.iter().any(|name| selected.contains(name));
    Ok(available.iter().filter(is_selected).map(|[name, _]| (*name).to_owned()).collect())
}

impl SubsetRequest {
    fn resolve_names(&self, learners: &[Names], datasets: &[Names]) -> Result<Subset> {
        Ok(Subset {
            learners: select_names("learner", &self.learners, learners)?,
            datasets: select_names("data set", &self.datasets, datasets)?,
        })
    }

    /// The subset of `experiment`.
    pub(crate) fn resolve_in_experiment(&self, experiment: &Experiment) -> Result<Subset> {
        let learners: Vec<Names> = experiment.learners.iter().map(|spec| [&*spec.name, &*spec.learner_name]).collect();
        let datasets: Vec<Names> = experiment.datasets.iter().map(|dataset| [&*dataset.name; 2]).collect();
        self.resolve_names(&learners, &datasets)
    }

    /// The subset of the study of `manifest`.
    pub(crate) fn resolve_in_manifest(&self, manifest: &Manifest) -> Result<Subset> {
        let learners: Vec<Names> =
            manifest.learners.iter().map(|entry| [&*entry.name, entry.get_spec_name()]).collect();
        let datasets: Vec<Names> = manifest.datasets.iter().map(|dataset| [&*dataset.name; 2]).collect();
        self.resolve_names(&learners, &datasets)
    }
}

impl Subset {
    /// Reduces `manifest`, with its spec, to this subset. If that omits the baseline, its first learner replaces it.
    pub(crate) fn restrict_manifest(&self, manifest: &mut Manifest) {
        manifest.learners.retain(|learner| self.learners.contains(&learner.name));
        manifest.datasets.retain(|dataset| self.datasets.contains(&dataset.name));
        if !self.learners.contains(&manifest.baseline) {
            manifest.baseline = manifest.learners[0].name.clone();
        }
        let spec = &mut manifest.spec;
        if let Json::Object(entries) = &mut spec["learners"] {
            entries.retain(|name, _| manifest.learners.iter().any(|learner| learner.get_spec_name() == name));
        }
        if let Json::Array(entries) = &mut spec["datasets"] {
            entries.retain(|entry| entry["name"].as_str().is_some_and(|name| self.datasets.contains(name)));
        }
        spec["baseline"] = manifest.baseline.as_str().into();
        spec[SUBSET_KEY] = manifest.learners.iter().map(|learner| learner.name.as_str()).collect();
    }
}

/// Whether `directory` has the tables or the shards of a study that is not itself a subset.
pub(crate) fn holds_full_study(directory: &Path) -> bool {
    let is_subset = || Manifest::read(directory).is_ok_and(|manifest| manifest.spec.get(SUBSET_KEY).is_some());
    let has_shards = !read_shard_manifests(directory).is_ok_and(|manifests| manifests.is_empty());
    has_shards || (directory.join(Manifest::FILE_NAME).exists() && !is_subset())
}
