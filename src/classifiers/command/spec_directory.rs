//! Paths as seen from the spec's directory, in which a program runs.

use std::path::{Component, Path, PathBuf};

/// A path that needs more `..` components than this describes the machine rather than the project.
const MAX_PARENT_COMPONENTS: usize = 3;

/// A path whose only common ancestor with the spec is one of these also describes the machine.
const SYSTEM_ROOTS: [&str; 4] = ["/", "/opt", "/usr", "/usr/local"];

/// The canonical path of the spec's directory.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct SpecDirectory(PathBuf);

impl SpecDirectory {
    /// `directory` may be relative or empty.
    pub(crate) fn new(directory: &Path) -> Self {
        Self(directory.join(".").canonicalize().unwrap_or_else(|_| directory.to_owned()))
    }

    /// The directory itself.
    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// `path` as an absolute path without `..`. Symbolic links are not resolved inside this directory or in the last
    /// component, since a virtual environment's `python` is one.
    pub(crate) fn resolve_path(&self, path: &Path) -> PathBuf {
        let path: PathBuf = self.0.join(path).components().collect();
        if path.starts_with(&self.0) && !path.components().any(|component| component == Component::ParentDir) {
            return path;
        }
        let resolved = match path.parent().zip(path.file_name()) {
            Some((parent, name)) => parent.canonicalize().map(|parent| parent.join(name)),
            None => path.canonicalize(),
        };
        resolved.unwrap_or(path)
    }

    /// The resolved `path` relative to this directory, if it lies under or near it.
    pub(crate) fn to_relative(&self, path: &Path) -> Option<String> {
        let mut ancestors = self.0.ancestors().take(MAX_PARENT_COMPONENTS + 1).enumerate();
        let (depth, ancestor) = ancestors.find(|(_, ancestor)| path.starts_with(ancestor))?;
        let rest = path.strip_prefix(ancestor).ok()?.to_string_lossy();
        (depth == 0 || !SYSTEM_ROOTS.iter().any(|root| ancestor == Path::new(root)))
            .then(|| "../".repeat(depth) + &rest)
    }
}
