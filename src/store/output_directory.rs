//! Writes tables and reports into an output directory atomically, and never over a file that foldwise did not write.

use super::records::manifest::Manifest;
use crate::error::{Error, Result};
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

/// The files that every run writes. A user's file with one of these names makes the run fail.
const REQUIRED_FILES: [&str; 7] =
    ["scores.csv", "summary.csv", "comparisons.csv", "timings.csv", "report.md", "report.html", Manifest::FILE_NAME];

/// The file in the store that lists each output file before it is first written, so that the files of a run that was
/// killed are still known to be foldwise's.
const FILE_LIST_NAME: &str = "written";

const STAGED_FILE_PREFIX: &str = ".foldwise-staged-";

/// A file of an output directory.
#[derive(Clone, Debug)]
pub(crate) struct OutputFile {
    /// The path inside the directory, with `/` as the separator.
    pub name: String,
    /// The content.
    pub bytes: Vec<u8>,
}

impl OutputFile {
    /// A file called `name`.
    pub(crate) fn new(name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        Self { name: name.into(), bytes: bytes.into() }
    }
}

/// The subdirectory of `output_directory` that git ignores.
pub(super) fn get_store_directory(output_directory: &Path) -> PathBuf {
    output_directory.join("stored-fits")
}

/// The directory to which the Slurm jobs of `output_directory` write their logs.
pub(crate) fn get_slurm_log_directory(output_directory: &Path) -> PathBuf {
    get_store_directory(output_directory).join("slurm")
}

fn get_file_list_path(output_directory: &Path) -> PathBuf {
    get_store_directory(output_directory).join(FILE_LIST_NAME)
}

/// Whether foldwise writes results to `directory`. A clone of a repository has the tables without the store.
pub(super) fn is_result_directory(directory: &Path) -> bool {
    get_store_directory(directory).exists()
        || [Manifest::FILE_NAME, "scores.csv"].iter().all(|name| directory.join(name).exists())
}

/// The files and the store that foldwise wrote into `directory`, if it is an output directory.
pub(super) fn list_generated_paths(directory: &Path) -> BTreeSet<PathBuf> {
    let names = is_result_directory(directory).then(|| list_written_files(directory));
    names.into_iter().flatten().map(|name| directory.join(name)).chain([get_store_directory(directory)]).collect()
}

/// The names of the files that foldwise wrote into `output_directory`.
fn list_written_files(output_directory: &Path) -> BTreeSet<String> {
    let file_list = fs::read(get_file_list_path(output_directory)).unwrap_or_default();
    let mut names: BTreeSet<String> = String::from_utf8_lossy(&file_list).lines().map(str::to_owned).collect();
    if let Ok(manifest) = Manifest::read(output_directory) {
        names.extend(manifest.files);
        names.insert(Manifest::FILE_NAME.to_owned());
    }
    // A manifest is untrusted input, and must not name files outside its directory.
    names.retain(|name| Path::new(name).components().all(|component| matches!(component, Component::Normal(_))));
    names
}

fn has_content(path: &Path, expected: &[u8]) -> bool {
    fs::read(path).is_ok_and(|bytes| bytes == expected)
}

/// Fails if `path` holds no results, yet has a file among [`REQUIRED_FILES`].
fn validate_required_files(path: &Path) -> Result<()> {
    let file_list_path = get_file_list_path(path);
    if list_written_files(path).contains(Manifest::FILE_NAME) || file_list_path.exists() {
        return Ok(());
    }
    // The file list is checked again after a file is found, since another run may have published in between.
    let is_conflict = |file: &PathBuf| file.symlink_metadata().is_ok() && !file_list_path.exists();
    let Some(file) = REQUIRED_FILES.iter().map(|name| path.join(name)).find(is_conflict) else { return Ok(()) };
    let message = format!("{} is not a file that foldwise wrote, and a run would overwrite it", file.display());
    Err(Error::new(message).with_help("move it, or choose another directory with --out"))
}

fn create_store_directory(output_directory: &Path) -> std::io::Result<()> {
    let store = get_store_directory(output_directory);
    // The store may be a symbolic link to a scratch file system that has been purged.
    fs::create_dir_all(fs::read_link(&store).map_or_else(|_| store.clone(), |target| output_directory.join(target)))?;
    let gitignore = store.join(".gitignore");
    if has_content(&gitignore, b"*\n") { Ok(()) } else { fs::write(gitignore, "*\n") }
}

/// A temporary file that holds the new content of `destination`.
struct StagedFile {
    temporary_path: tempfile::TempPath,
    destination: PathBuf,
}

impl StagedFile {
    /// Atomically renames the file to its destination.
    fn commit_file(self) -> Result<()> {
        self.temporary_path
            .persist(&self.destination)
            .map_err(|cause| Error::from_io("write", &self.destination, cause))
    }
}

/// An output directory that is open for writing.
pub(crate) struct OutputDirectory {
    path: PathBuf,
    /// Released on drop, or when the process ends for any reason.
    _lock: Option<fs::File>,
}

impl OutputDirectory {
    /// Opens `path` without locking it, as a shard does. Fails if a run would overwrite a user's file there.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        validate_required_files(path)?;
        create_store_directory(path).map_err(|cause| Error::from_io("create", path, cause))?;
        Ok(Self { path: path.to_owned(), _lock: None })
    }

    /// Opens `path` with an exclusive lock. If another process holds the lock, calls `on_wait` and blocks.
    pub(crate) fn open_locked(path: &Path, on_wait: impl FnOnce()) -> Result<Self> {
        let directory = Self::open(path)?;
        let lock_path = get_store_directory(path).join("lock");
        let lock = fs::File::create(&lock_path).map_err(|cause| Error::from_io("create", &lock_path, cause))?;
        // Other errors mean a file system without locks, which is tolerable since every write is atomic.
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            on_wait();
            lock.lock().map_err(|cause| Error::from_io("lock", &lock_path, cause))?;
        }
        Ok(Self { _lock: Some(lock), ..directory })
    }

    /// The directory's path.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the directory holds figures as PDF, which a run then updates.
    pub(crate) fn has_pdfs(&self) -> bool {
        list_written_files(&self.path).iter().any(|name| name.ends_with(".pdf"))
    }

    /// Replaces the previous run's files and manifest, which remain intact if writing fails. Returns the names of the
    /// `files` that were skipped because a user's file has the same name.
    pub(crate) fn publish_files(&self, manifest: &mut Manifest, mut files: Vec<OutputFile>) -> Result<Vec<String>> {
        let old_names = list_written_files(&self.path);
        let is_writable = |file: &OutputFile| {
            let path = self.path.join(&file.name);
            REQUIRED_FILES.contains(&&*file.name)
                || old_names.contains(&file.name)
                || path.symlink_metadata().is_err()
                || has_content(&path, &file.bytes)
        };
        let skipped_names = files.extract_if(.., |file| !is_writable(file)).map(|file| file.name).collect();
        manifest.files = files.iter().map(|file| file.name.clone()).collect();
        files.push(OutputFile::new(Manifest::FILE_NAME, manifest.to_bytes()));
        let new_names: BTreeSet<String> = files.iter().map(|file| file.name.clone()).collect();

        // Skipping unchanged files keeps their modification times, and makes a rerun cheap.
        let staged_files = files
            .par_iter()
            .filter(|file| !has_content(&self.path.join(&file.name), &file.bytes))
            .map(|file| self.stage_file(self.path.join(&file.name), &file.bytes))
            .collect::<Result<Vec<_>>>()?;
        self.write_file_list(&(&old_names | &new_names))?;
        for file in staged_files {
            file.commit_file()?;
        }
        self.delete_files(old_names.difference(&new_names))?;
        self.write_file_list(&new_names)?;
        self.delete_staged_files(&new_names);
        Ok(skipped_names)
    }

    /// Atomically writes the file `name` in the store.
    pub(super) fn write_store_file(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.stage_file(get_store_directory(&self.path).join(name), bytes)?.commit_file()
    }

    fn write_file_list(&self, names: &BTreeSet<String>) -> Result<()> {
        let text: String = names.iter().map(|name| format!("{name}\n")).collect();
        if has_content(&get_file_list_path(&self.path), text.as_bytes()) {
            return Ok(());
        }
        self.write_store_file(FILE_LIST_NAME, text.as_bytes())
    }

    /// Writes `bytes` to a temporary file in the directory of `destination`, since a rename cannot cross file systems.
    fn stage_file(&self, destination: PathBuf, bytes: &[u8]) -> Result<StagedFile> {
        let directory = destination.parent().unwrap_or(&self.path);
        let write_file = || -> std::io::Result<_> {
            fs::create_dir_all(directory)?;
            let mut file = tempfile::Builder::new()
                .prefix(STAGED_FILE_PREFIX)
                .make_in(directory, |path| fs::File::create_new(path))?;
            file.write_all(bytes)?;
            Ok(file.into_temp_path())
        };
        let temporary_path = write_file().map_err(|cause| Error::from_io("write to", &self.path, cause))?;
        Ok(StagedFile { temporary_path, destination })
    }

    /// Deletes the files called `names`, except those that a symbolic link puts outside this directory.
    fn delete_files<'a>(&self, names: impl Iterator<Item = &'a String>) -> Result<()> {
        let root = self.path.canonicalize().map_err(|cause| Error::from_io("read", &self.path, cause))?;
        for path in names.map(|name| self.path.join(name)) {
            if path.canonicalize().is_ok_and(|canonical| canonical.starts_with(&root)) && path.is_file() {
                fs::remove_file(&path).map_err(|cause| Error::from_io("remove", &path, cause))?;
            }
        }
        Ok(())
    }

    /// Deletes the temporary files that a killed run left in the store and in the directories of `names`.
    fn delete_staged_files(&self, names: &BTreeSet<String>) {
        let parents = names.iter().filter_map(|name| Path::new(name).parent());
        let directories: BTreeSet<_> =
            parents.map(|parent| self.path.join(parent)).chain([get_store_directory(&self.path)]).collect();
        let entries = directories.iter().flat_map(fs::read_dir).flatten().flatten();
        for entry in entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(STAGED_FILE_PREFIX)) {
            // A file that cannot be removed only wastes disk space.
            _ = fs::remove_file(entry.path());
        }
    }
}
