//! Lists the files that a program can read, up to a maximum count, without logs, caches and other generated files.

use crate::classifiers::command::dependencies::{Dependencies, PathRole};
use crate::classifiers::command::environment::{find_environment_packages, is_virtual_environment};
use crate::store::output_directory::{is_result_directory, list_generated_paths};
use crate::store::records::digest::Digest;
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// A scan stops after this many directory entries.
pub(super) const MAX_ENTRY_COUNT: usize = 20_000;

/// The same for one directory of installed packages.
const MAX_PACKAGE_ENTRY_COUNT: usize = 100_000;

/// Logs, caches and editors' files, in lowercase.
const SKIPPED_SUFFIXES: [&str; 8] = [".log", ".pyc", ".swp", ".swo", "~", ".ipynb", ".ds_store", "nohup.out"];
const DOCUMENT_STEMS: [&str; 5] = ["readme", "changelog", "license", "notes", "todo"];

/// A file's size and modification time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct FileStamp {
    pub size: u64,
    modified_nanoseconds: i128,
}

impl FileStamp {
    fn new(metadata: &Metadata) -> Self {
        let modified_nanoseconds = i128::from(metadata.mtime()) * 1_000_000_000 + i128::from(metadata.mtime_nsec());
        Self { size: metadata.len(), modified_nanoseconds }
    }

    pub(super) fn to_digest(self) -> Digest {
        Digest::from_parts(&[&self.size.to_le_bytes(), &self.modified_nanoseconds.to_le_bytes()])
    }
}

/// Identifies a file independently of its path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct FileId {
    device: u64,
    inode: u64,
}

impl FileId {
    pub(super) fn new(metadata: &Metadata) -> Self {
        Self { device: metadata.dev(), inode: metadata.ino() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ScannedFile {
    pub role: PathRole,
    /// The number of directory levels below the dependency through which it was found; 0 for that path itself.
    pub depth: usize,
    pub id: FileId,
    pub stamp: FileStamp,
}

#[derive(Default)]
pub(super) struct Scan {
    pub files: BTreeMap<PathBuf, ScannedFile>,
    /// Directories of installed packages, which [`digest_packages`] covers.
    pub package_directories: Vec<PathBuf>,
    /// The directory in which the scan passed [`MAX_ENTRY_COUNT`].
    pub overflow: Option<PathBuf>,
    visited: HashSet<FileId>,
    entry_count: usize,
}

impl Scan {
    pub(super) fn new(dependencies: &Dependencies) -> Self {
        let mut scan = Self::default();
        let mut roots: Vec<_> = dependencies.paths.iter().collect();
        roots.sort_by_key(|&(_, role)| role);
        for (path, &role) in roots {
            match path.metadata() {
                Ok(metadata) if metadata.is_file() => scan.add_file(path.clone(), &metadata, role, 0),
                Ok(metadata) if metadata.is_dir() && role == PathRole::Packages => {
                    scan.package_directories.push(path.clone());
                }
                Ok(metadata) if metadata.is_dir() && scan.overflow.is_none() => {
                    scan.overflow = scan.add_tree(path, role).is_none().then(|| path.clone());
                }
                _ => {}
            }
        }
        scan
    }

    fn add_file(&mut self, path: PathBuf, metadata: &Metadata, role: PathRole, depth: usize) {
        let file = ScannedFile { role, depth, id: FileId::new(metadata), stamp: FileStamp::new(metadata) };
        let listed = self.files.entry(path).or_insert(file);
        if listed.role == role {
            listed.depth = listed.depth.min(depth);
        }
    }

    /// Adds the files under `root`, breadth first. Returns `None` if there are too many.
    fn add_tree(&mut self, root: &Path, role: PathRole) -> Option<()> {
        let generated = list_generated_paths(root);
        let mut queue = VecDeque::from([(root.to_owned(), 1)]);
        while let Some((directory, depth)) = queue.pop_front() {
            if !directory.metadata().is_ok_and(|metadata| self.visited.insert(FileId::new(&metadata))) {
                continue;
            }
            let paths = list_directory(&directory, MAX_ENTRY_COUNT - self.entry_count)?;
            self.entry_count += paths.len();
            for path in paths.into_iter().filter(|path| !generated.contains(path)) {
                let Ok(metadata) = path.metadata() else { continue };
                if metadata.is_file() && !is_skipped_file(&path, role) {
                    self.add_file(path, &metadata, role, depth);
                } else if !metadata.is_dir() {
                    continue;
                } else if is_virtual_environment(&path) {
                    self.package_directories.extend(find_environment_packages(&path));
                } else if path.ends_with("node_modules") {
                    self.package_directories.push(path);
                } else if !is_skipped_directory(&path, role) {
                    queue.push_back((path, depth + 1));
                }
            }
        }
        Some(())
    }
}

/// The sorted entries of `directory`; `None` if there are more than `max_count`.
fn list_directory(directory: &Path, max_count: usize) -> Option<Vec<PathBuf>> {
    let entries = fs::read_dir(directory).into_iter().flatten().map_while(Result::ok);
    let mut paths: Vec<PathBuf> = entries.take(max_count + 1).map(|entry| entry.path()).collect();
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    (paths.len() <= max_count).then_some(paths)
}

fn to_lowercase_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn is_skipped_directory(path: &Path, role: PathRole) -> bool {
    let name = to_lowercase_name(path);
    name.starts_with('.')
        || name == "__pycache__"
        || (name == "target" && role != PathRole::Named && !path.join("__init__.py").exists())
        || path.join("CACHEDIR.TAG").exists()
        || is_result_directory(path)
}

fn is_skipped_file(path: &Path, role: PathRole) -> bool {
    let name = to_lowercase_name(path);
    let (stem, extension) = name.split_once('.').unwrap_or((&name, ""));
    SKIPPED_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || (name.starts_with('.') && name.ends_with("history"))
        || (role != PathRole::Named && DOCUMENT_STEMS.contains(&stem) && ["", "md", "rst", "txt"].contains(&extension))
        || (name.starts_with("slurm-") && extension == "out")
}

/// A digest of the stamps of the files in `directory` and in each package directly under it, which an installer
/// rewrites on any upgrade. `None` if there are too many.
pub(super) fn digest_packages(directory: &Path) -> Option<Digest> {
    let mut paths = list_directory(directory, MAX_PACKAGE_ENTRY_COUNT)?;
    paths.retain(|path| !path.ends_with("__pycache__"));
    for index in 0..paths.len() {
        paths.extend(list_directory(&paths[index], MAX_PACKAGE_ENTRY_COUNT - paths.len())?);
    }
    let mut hasher = blake3::Hasher::new();
    for path in paths {
        if let Some(metadata) = path.metadata().ok().filter(Metadata::is_file) {
            let name = path.strip_prefix(directory).unwrap_or(&path).as_os_str();
            hasher.update(name.as_encoded_bytes()).update(FileStamp::new(&metadata).to_digest().as_bytes());
        }
    }
    Some(hasher.finalize().into())
}
