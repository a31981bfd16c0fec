//! Distinguishes a spec from a data file.

use crate::io::text_decoder::read_text;
use std::path::Path;

/// A file without a spec's extension is read to see whether it is a spec only if it is smaller than this.
const MAX_SNIFFED_BYTES: u64 = 64 << 10;

/// Whether `path` has the extension of YAML or JSON, or is a small file with a top-level `datasets` key.
pub(crate) fn is_spec_file(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_small = || path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() < MAX_SNIFFED_BYTES);
    let has_datasets_key = |text: String| text.lines().any(|line| line.starts_with("datasets:"));
    ["yaml", "yml", "json"].iter().any(|spec_extension| extension == *spec_extension)
        || (is_small() && read_text(path).is_ok_and(has_datasets_key))
}
