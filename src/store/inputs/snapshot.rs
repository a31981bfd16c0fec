//! The digests of a program's inputs at the start of a run.

use super::scan::{FileId, Scan, ScannedFile, digest_packages};
use crate::classifiers::command::dependencies::{Dependencies, PathRole, is_source_file};
use crate::classifiers::command::spec_directory::SpecDirectory;
use crate::io::text_decoder::read_text;
use crate::spec::registry::ConfiguredLearner;
use crate::store::records::digest::Digest;
use crate::store::records::provenance::{InputRecord, InputScope, SnapshotRecord};
use crate::system::output_files::list_submitter_targets;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A larger file is identified by its size and modification time, unless the manifest lists it.
const MAX_HASHED_FILE_BYTES: u64 = 1 << 20;

/// So is every file after this many bytes, unless it is source code or the settings name it.
const MAX_HASHED_TOTAL_BYTES: u64 = 128 << 20;

/// The manifest lists at most this many files for a learner, the nearest first.
const MAX_MANIFEST_FILE_COUNT: usize = 200;

/// The inputs of a learner's programs, as this process found them.
#[derive(Debug, PartialEq)]
pub(crate) struct ProgramInputs {
    pub(super) dependencies: Dependencies,
    pub(super) directory: SpecDirectory,
    pub(super) files: BTreeMap<PathBuf, ScannedFile>,
    pub(super) snapshot: SnapshotRecord,
    /// A digest of the project's source files, which is the same on every machine.
    pub source_digest: Digest,
    /// See [`LearnerEntry::files`](crate::store::records::learner_entry::LearnerEntry::files).
    pub manifest_files: BTreeMap<String, Digest>,
}

impl ProgramInputs {
    /// Whether the file at `path`, relative to the working directory, is among the inputs.
    pub(crate) fn contains_file(&self, path: &Path) -> bool {
        let path = std::path::absolute(path).unwrap_or_default();
        self.files.contains_key(&self.directory.resolve_path(&path))
    }

    /// The name of `path` in a [`SnapshotRecord`].
    pub(super) fn format_name(&self, path: &Path) -> String {
        self.directory.to_relative(path).unwrap_or_else(|| path.to_string_lossy().into_owned())
    }

    /// The name of `path` in the manifest, which has no absolute paths.
    fn format_manifest_name(&self, path: &Path) -> String {
        self.directory.to_relative(path).unwrap_or_else(|| {
            let base = path.ancestors().nth(2).unwrap_or(Path::new("/"));
            format!(".../{}", path.strip_prefix(base).unwrap_or(path).display())
        })
    }
}

/// Scans the inputs of an experiment's programs, reading each file once.
pub(crate) struct InputScanner {
    directory: SpecDirectory,
    unrelated_ids: HashSet<FileId>,
    content_digests: HashMap<PathBuf, Option<Digest>>,
    package_digests: HashMap<PathBuf, Option<Digest>>,
}

impl InputScanner {
    /// For a spec in `directory`, whose data sets and splits come from `data_files`.
    pub(crate) fn new(directory: &Path, data_files: &[PathBuf]) -> Self {
        let streams = [std::io::stdout().as_fd().try_clone_to_owned(), std::io::stderr().as_fd().try_clone_to_owned()];
        let streams = streams.into_iter().map(|stream| File::from(stream?).metadata());
        let submitter_targets = list_submitter_targets();
        let unrelated =
            data_files.iter().chain(&submitter_targets).map(|path| path.metadata()).chain(streams).flatten();
        Self {
            directory: SpecDirectory::new(directory),
            unrelated_ids: unrelated.map(|metadata| FileId::new(&metadata)).collect(),
            content_digests: HashMap::new(),
            package_digests: HashMap::new(),
        }
    }

    /// The inputs of each of the `learners`; `None` for one that starts no program.
    pub(crate) fn scan_learners<'a>(
        mut self,
        learners: impl Iterator<Item = &'a ConfiguredLearner>,
    ) -> Vec<Option<Arc<ProgramInputs>>> {
        // The points of a grid use one scan, unless they differ in a path that exists.
        let mut group_indices = HashMap::new();
        let mut groups: Vec<Dependencies> = Vec::new();
        let mut assign_group = |dependencies: Dependencies| {
            let mut existing = dependencies.clone();
            existing.paths.retain(|path, _| path.exists());
            let index = *group_indices.entry(existing).or_insert(groups.len());
            match groups.get_mut(index) {
                Some(group) => group.paths.extend(dependencies.paths),
                None => groups.push(dependencies),
            }
            index
        };
        let indices: Vec<Option<usize>> = learners
            .map(|configured| {
                Dependencies::from_learner(&*configured.learner, &configured.settings, &self.directory)
                    .map(&mut assign_group)
            })
            .collect();
        let inputs: Vec<_> = groups.into_iter().map(|group| Arc::new(self.scan_dependencies(group))).collect();
        indices.into_iter().map(|index| Some(inputs[index?].clone())).collect()
    }

    fn scan_dependencies(&mut self, dependencies: Dependencies) -> ProgramInputs {
        let Scan { mut files, package_directories, overflow, .. } = Scan::new(&dependencies);
        if overflow.is_some() {
            // Which files a truncated scan reaches depends on the file system, and shards must agree on the key.
            files.retain(|_, file| file.depth == 0);
        }
        let mut inputs = ProgramInputs {
            dependencies,
            directory: self.directory.clone(),
            files,
            snapshot: SnapshotRecord::default(),
            source_digest: Digest::default(),
            manifest_files: BTreeMap::new(),
        };
        inputs.snapshot.overflow = overflow.map(|path| path.to_string_lossy().into_owned());
        self.add_files(&mut inputs);
        for path in package_directories {
            match *self.package_digests.entry(path.clone()).or_insert_with(|| digest_packages(&path)) {
                Some(digest) => {
                    inputs
                        .snapshot
                        .inputs
                        .insert(inputs.format_name(&path), InputRecord { digest, scope: InputScope::Machine });
                }
                None => inputs.snapshot.overflow = Some(path.to_string_lossy().into_owned()),
            }
        }
        for (name, value) in &inputs.dependencies.variables {
            let input =
                InputRecord { digest: Digest::from_parts(&[value.as_encoded_bytes()]), scope: InputScope::Process };
            inputs.snapshot.inputs.insert(format!("${name}"), input);
        }
        inputs
    }

    fn add_files(&mut self, inputs: &mut ProgramInputs) {
        let mut files: Vec<_> = inputs.files.iter().collect();
        files.sort_by_key(|(_, file)| (file.depth, file.role));
        let mut sources = BTreeMap::new();
        let mut hashed_bytes = 0;
        for (path, file) in files {
            let name = inputs.format_name(path);
            let is_named = file.role == PathRole::Named;
            let is_source = file.role <= PathRole::ScriptDirectory && is_source_file(path);
            let is_required = is_source || (is_named && file.depth == 0);
            if !is_required && (has_spec_content(path, file) || (!is_named && self.unrelated_ids.contains(&file.id))) {
                inputs.snapshot.unrelated.insert(name);
                continue;
            }
            let is_within_hash_budget = (is_named || file.stamp.size <= MAX_HASHED_FILE_BYTES)
                && hashed_bytes + file.stamp.size <= MAX_HASHED_TOTAL_BYTES;
            let content_digest = (is_required || is_within_hash_budget).then(|| self.digest_content(path)).flatten();
            let Some(digest) = content_digest else {
                inputs
                    .snapshot
                    .inputs
                    .insert(name, InputRecord { digest: file.stamp.to_digest(), scope: InputScope::Machine });
                continue;
            };
            hashed_bytes += file.stamp.size;
            let scope = if file.role < PathRole::Environment { InputScope::Project } else { InputScope::Machine };
            inputs.snapshot.inputs.insert(name, InputRecord { digest, scope });
            if is_source {
                sources.insert(inputs.format_manifest_name(path), digest);
            }
            if (is_source || is_named) && inputs.manifest_files.len() < MAX_MANIFEST_FILE_COUNT {
                inputs.manifest_files.insert(inputs.format_manifest_name(path), digest);
            }
        }
        let parts: Vec<&[u8]> =
            sources.iter().flat_map(|(name, digest)| [name.as_bytes(), digest.as_bytes()]).collect();
        inputs.source_digest = Digest::from_parts(&parts);
    }

    fn digest_content(&mut self, path: &Path) -> Option<Digest> {
        *self.content_digests.entry(path.to_owned()).or_insert_with(|| Digest::from_file(path).ok())
    }
}

/// Whether `path` is a spec: a YAML or JSON map with the keys `datasets` and `learners`.
fn has_spec_content(path: &Path, file: &ScannedFile) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let has_spec_extension = ["yaml", "yml", "json"].iter().any(|candidate| extension == *candidate);
    let has_spec_keys = |text: String| {
        let parse = || serde_yaml::from_str::<serde_yaml::Value>(&text);
        text.contains("learners")
            && parse().is_ok_and(|root| root.get("datasets").is_some() && root.get("learners").is_some())
    };
    // A spec may have any extension, but then it is small and in the working directory.
    let max_bytes = if has_spec_extension { MAX_HASHED_FILE_BYTES } else { u64::from(file.depth == 1) << 16 };
    file.stamp.size <= max_bytes && read_text(path).is_ok_and(has_spec_keys)
}
