//! What the name of a file says about its content.

use std::path::Path;

const CONTAINER_EXTENSIONS: [&str; 6] = ["gz", "bz2", "xz", "zst", "zstd", "zip"];
/// The stems of documentation and of the files that operating systems add.
const AUXILIARY_STEMS: [&str; 9] =
    ["readme", "read_me", "license", "licence", "copying", "changelog", "citation", "thumbs", "desktop"];
/// The extensions of documents, images, scripts and checksums.
const AUXILIARY_EXTENSIONS: [&str; 22] = [
    "md", "rst", "pdf", "doc", "docx", "rtf", "htm", "html", "bib", "names", "info", "png", "jpg", "jpeg", "svg", "py",
    "r", "ipynb", "sh", "crc", "md5", "sha256",
];
/// The extensions that identify a file as a table, whether or not its format is supported.
const TABLE_EXTENSIONS: [&str; 22] = [
    "csv", "tsv", "tab", "data", "dat", "train", "test", "arff", "svm", "libsvm", "jsonl", "ndjson", "xlsx", "xlsm",
    "xls", "ods", "parquet", "dta", "sav", "sas7bdat", "rds", "feather",
];

fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|extension| extensions.iter().any(|other| extension.eq_ignore_ascii_case(other)))
}

/// The last component of `path`, without the extensions of archives and compression formats.
pub(crate) fn strip_container_extensions(path: &Path) -> &Path {
    let mut name = path.file_name().map_or(path, Path::new);
    while has_extension(name, &CONTAINER_EXTENSIONS) {
        name = Path::new(name.file_stem().unwrap_or_default());
    }
    name
}

/// Whether `path` has the extension of a table, under those of its containers.
pub(crate) fn has_table_extension(path: &Path) -> bool {
    has_extension(strip_container_extensions(path), &TABLE_EXTENSIONS)
}

/// Whether the file at the relative `path`, in an archive or a directory, is documentation or metadata.
pub(crate) fn is_auxiliary_file(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default();
    let is_hidden = |name: &str| name.starts_with(['.', '~']) && ![".", ".."].contains(&name) || name == "__MACOSX";
    path.iter().any(|name| is_hidden(&name.to_string_lossy()))
        || has_extension(path, &AUXILIARY_EXTENSIONS)
        || AUXILIARY_STEMS.iter().any(|other| stem.eq_ignore_ascii_case(other))
}
