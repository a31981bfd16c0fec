//! `manifest.json`: the spec, the data sets, the learners and the build of a run.

use super::dataset_entry::DatasetEntry;
use super::digest::Digest;
use super::learner_entry::LearnerEntry;
use super::linfa_source::{LinfaCrate, describe_sources};
use super::migration::migrate_spec_from_format_1;
use crate::error::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::collections::BTreeMap;
use std::path::Path;

/// The version of the stored format.
pub(crate) const FORMAT_VERSION: u32 = 2;

/// Everything needed to read an output directory and to run its study again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The directory's [`FORMAT_VERSION`].
    pub format_version: u32,
    /// The study's name.
    pub name: String,
    /// The spec with every default filled in.
    pub spec: Json,
    /// The spec's directory, relative to the output directory. The paths in `spec` are relative to it.
    pub spec_folder: String,
    /// The spec's directory, relative to the run's working directory, for an output directory that was moved.
    pub spec_folder_from_run: String,
    /// The spec or data file given to `foldwise run`, relative to the spec's directory, or a built-in name.
    #[serde(default)]
    pub source: Option<String>,
    /// The build that ran the fits.
    pub build: BuildInfo,
    /// The processor that ran the fits.
    pub cpu: CpuInfo,
    /// The spec's seed.
    pub seed: u64,
    /// The metrics' names, in the spec's order.
    pub metrics: Vec<String>,
    /// Whether the spec has `aggregate: pooled`.
    pub pooled: bool,
    /// Whether the spec requests scores on the training rows.
    pub training_scores: bool,
    /// The name of the learner that the others are tested against.
    pub baseline: String,
    /// The data sets, in the spec's order. A shard lists only those that it loaded.
    pub datasets: Vec<DatasetEntry>,
    /// The learners and grid points, in the spec's order.
    pub learners: Vec<LearnerEntry>,
    /// For each learner of the spec that uses external packages, the version of each by its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub versions: BTreeMap<String, BTreeMap<String, String>>,
    /// The shard that the manifest describes; `None` for a whole study.
    pub shard: Option<Shard>,
    /// The warnings about the data and the fits.
    pub warnings: Vec<String>,
    /// The fits that returned no predictions.
    pub failures: Vec<FailureEntry>,
    /// The files that foldwise wrote into the directory.
    pub files: Vec<String>,
}

/// A build of the program.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct BuildInfo {
    /// foldwise's version.
    pub version: String,
    /// A digest of the executable.
    pub id: Digest,
    /// The version of linfa that is linked in.
    pub linfa: String,
    /// The source of each of linfa's crates, in order of name. Empty if it is unknown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub linfa_crates: Vec<LinfaCrate>,
}

impl BuildInfo {
    /// linfa's version, with the source and commit of any crate that is not a release.
    pub(crate) fn describe_linfa(&self) -> String {
        describe_sources(&self.linfa_crates).unwrap_or_else(|| self.linfa.clone())
    }
}

/// A processor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CpuInfo {
    /// The brand name.
    pub name: String,
    /// The SIMD instruction set in use.
    pub simd: String,
}

/// One of the subsets into which a study's fits are partitioned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shard {
    /// The shard's index, from 0.
    pub index: usize,
    /// The number of shards.
    pub count: usize,
}

/// A fit that returned no predictions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FailureEntry {
    /// The data set's name.
    pub dataset: String,
    /// The learner's name.
    pub learner: String,
    /// The split's repeat.
    pub repeat: u32,
    /// The split's fold.
    pub fold: u32,
    /// The error message.
    pub cause: String,
}

impl Manifest {
    /// The manifest's name in an output directory.
    pub(crate) const FILE_NAME: &str = "manifest.json";

    /// Reads the manifest of `output_directory`, and migrates it to the current format.
    pub(crate) fn read(output_directory: &Path) -> Result<Self> {
        Self::read_file(&output_directory.join(Self::FILE_NAME))
    }

    pub(crate) fn read_file(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(|cause| {
            Error::from_io("read", path, cause)
                .with_help("name a directory that `foldwise run` or `foldwise merge` wrote")
        })?;
        let make_parse_error = |cause: serde_json::Error| {
            Error::new(format!("this is not a foldwise manifest, or it is damaged: {cause}")).in_file(path)
        };
        let json: Json = serde_json::from_slice(&bytes).map_err(make_parse_error)?;
        if let Some(version) = json["format_version"].as_u64().filter(|&version| version > u64::from(FORMAT_VERSION)) {
            let message =
                format!("the directory has format version {version}, and this foldwise reads up to {FORMAT_VERSION}");
            return Err(Error::new(message).in_file(path).with_help("upgrade foldwise"));
        }
        let mut manifest: Self = serde_json::from_value(json).map_err(make_parse_error)?;
        if manifest.format_version == 1 {
            migrate_spec_from_format_1(&mut manifest.spec, &manifest.datasets);
            manifest.format_version = 2;
        }
        Ok(manifest)
    }

    /// The content of `manifest.json`.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = serde_json::to_vec_pretty(self).expect("a manifest's map keys are strings");
        bytes.push(b'\n');
        bytes
    }

    /// Describes the first difference that makes `other` another study. `limits` is ignored: it changes no score.
    pub(crate) fn find_mismatch(&self, other: &Self) -> Option<String> {
        let mut settings = self.spec.as_object().into_iter().flatten().filter(|(key, _)| *key != "limits");
        if let Some((key, _)) = settings.find(|(key, value)| other.spec[key] != **value) {
            return Some(format!("another spec: `{key}` differs"));
        }
        if self.build.id != other.build.id {
            return Some("another build of foldwise".to_owned());
        }
        let mut learner_pairs = self.learners.iter().zip(&other.learners);
        if let Some((learner, _)) = learner_pairs.find(|(learner, other)| learner.key != other.key) {
            return Some(format!("other files for the command `{}`", learner.name));
        }
        let has_other_plan =
            |dataset: &&DatasetEntry| other.find_dataset(&dataset.name).is_ok_and(|other| other.plan != dataset.plan);
        self.datasets.iter().find(has_other_plan).map(|dataset| format!("other data or splits for `{}`", dataset.name))
    }

    /// The spec's `rope`: the largest difference in a metric that is practically equivalent to none.
    pub(crate) fn get_rope(&self) -> Option<f64> {
        self.spec["rope"].as_f64()
    }

    /// The data set called `name`.
    pub(crate) fn find_dataset(&self, name: &str) -> Result<&DatasetEntry> {
        let names = self.datasets.iter().map(|dataset| &dataset.name);
        let found = self.datasets.iter().find(|dataset| dataset.name == name);
        found.ok_or_else(|| Error::new(format!("these results have no data set `{name}`")).with_suggestion(name, names))
    }

    /// Each package of the spec's learner `name` that has another version in `current`, with both versions.
    pub(crate) fn list_changed_versions(&self, current: &Self, name: &str) -> Vec<String> {
        let describe_change = |(package, version): (&String, &String)| {
            let current_version = current.versions.get(name)?.get(package).filter(|other| *other != version)?;
            Some(format!("{package} {version} to {current_version}"))
        };
        self.versions.get(name).into_iter().flatten().filter_map(describe_change).collect()
    }
}
