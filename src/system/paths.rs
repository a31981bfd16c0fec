//! Relative paths, which a manifest stores so that it does not depend on the machine.

use std::path::{Path, PathBuf};

/// `path` with its longest existing prefix canonicalized.
fn resolve_path(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.to_owned());
    let existing = absolute
        .ancestors()
        .find_map(|ancestor| Some((ancestor.canonicalize().ok()?, absolute.strip_prefix(ancestor).ok()?)));
    existing.map_or_else(|| absolute.clone(), |(prefix, suffix)| prefix.join(suffix))
}

/// `path` relative to the directory `base`, with `/` as the separator.
pub(crate) fn format_relative_path(path: &Path, base: &Path) -> String {
    let relative_path = match path.strip_prefix(base) {
        Ok(suffix) if suffix.is_relative() => suffix.to_owned(),
        _ => pathdiff::diff_paths(resolve_path(path), resolve_path(base)).unwrap_or_else(|| path.to_owned()),
    };
    let parts: Vec<_> = relative_path.components().map(|part| part.as_os_str().to_string_lossy()).collect();
    if parts.is_empty() { ".".to_owned() } else { parts.join("/") }
}

/// `path` relative to the working directory.
pub(crate) fn format_relative_to_cwd(path: &Path) -> String {
    format_relative_path(&resolve_path(path), Path::new(""))
}
