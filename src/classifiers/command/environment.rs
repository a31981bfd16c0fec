//! Where interpreters and their installed packages are, found without running anything.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// foldwise's variable for the thread count, and those by which common numerical libraries size their thread pools.
pub(in crate::classifiers) const THREAD_VARIABLES: [&str; 5] =
    ["FOLDWISE_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"];

/// Variables that list directories or archives of code.
pub(super) const CODE_PATH_VARIABLES: [&str; 7] =
    ["PYTHONPATH", "NODE_PATH", "PERL5LIB", "RUBYLIB", "CLASSPATH", "JULIA_LOAD_PATH", "JULIA_PROJECT"];

/// Variables that list directories of installed packages.
pub(super) const PACKAGE_PATH_VARIABLES: [&str; 4] = ["R_LIBS", "R_LIBS_USER", "R_LIBS_SITE", "LD_LIBRARY_PATH"];

/// Variables that name an installation prefix.
pub(super) const PREFIX_VARIABLES: [&str; 3] = ["VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONHOME"];

/// Each interpreter, with patterns for its package directories under its prefix or the home directory.
const INTERPRETERS: [(&str, &[&str]); 10] = [
    ("python", PYTHON_PACKAGES),
    ("pypy", &["lib/pypy*/site-packages"]),
    ("Rscript", R_PACKAGES),
    ("R", R_PACKAGES),
    ("node", &["lib/node_modules"]),
    ("julia", &["~/.julia/environments"]),
    ("ruby", &["lib/ruby/gems/*/specifications"]),
    ("perl", &["share/perl5", "local/share/perl/*"]),
    ("java", &[]),
    ("bash", &[]),
];

const PYTHON_PACKAGES: &[&str] = &[
    "lib*/python*/site-packages",
    "lib*/python*/dist-packages",
    "local/lib*/python*/site-packages",
    "local/lib*/python*/dist-packages",
    // pyenv, whose shims select a version at run time.
    "version",
    "versions/*/lib/python*/site-packages",
    "~/.local/lib/python*/site-packages",
];

const R_PACKAGES: &[&str] = &["lib*/R/library", "lib*/R/site-library", "local/lib/R/site-library", "~/R/*/*"];

/// The first executable file called `name` in a directory of `PATH`.
pub(super) fn find_on_path(name: &str) -> Option<PathBuf> {
    let directories = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&directories).map(|directory| directory.join(name)).find(|path| is_executable(path))
}

pub(super) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// The package patterns of `program`, if its name without a version is that of an interpreter.
fn get_package_patterns(program: &Path) -> Option<&'static [&'static str]> {
    let name = program.file_name()?.to_str()?.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    INTERPRETERS.iter().find(|(interpreter, _)| *interpreter == name).map(|(_, patterns)| *patterns)
}

pub(super) fn is_interpreter(program: &Path) -> bool {
    get_package_patterns(program).is_some()
}

/// Whether `directory` is a virtual environment or a conda environment.
pub(crate) fn is_virtual_environment(directory: &Path) -> bool {
    directory.join("pyvenv.cfg").exists() || directory.join("conda-meta").exists()
}

/// The package directories of the virtual environment at `prefix`.
pub(crate) fn find_environment_packages(prefix: &Path) -> Vec<PathBuf> {
    expand_patterns(prefix, &["lib*/python*/site-packages", "conda-meta"])
}

/// The package directories of an interpreter, for both its path and the target of its link.
pub(super) fn find_interpreter_packages(program: &Path) -> Vec<PathBuf> {
    let patterns = get_package_patterns(program).unwrap_or_default();
    let paths = [program.to_owned(), program.canonicalize().unwrap_or_default()];
    let prefixes = paths.iter().filter_map(|path| path.parent()?.parent());
    prefixes.flat_map(|prefix| expand_patterns(prefix, patterns)).collect()
}

/// The source directories of the Python packages that are installed in `packages` in editable mode.
pub(super) fn find_editable_sources(packages: &Path) -> Vec<PathBuf> {
    let mut sources = Vec::new();
    for path in expand_patterns(packages, &["*.pth", "__editable__*finder.py"]) {
        let text = fs::read_to_string(path).unwrap_or_default();
        for line in text.lines() {
            // setuptools writes a dictionary of quoted paths, and other tools one path a line.
            let tokens = if line.starts_with("MAPPING") { line.split('\'').collect() } else { vec![line] };
            sources.extend(tokens.into_iter().filter(|token| token.starts_with('/')).map(PathBuf::from));
        }
    }
    sources
}

/// The existing paths that match `patterns`, in which a component may contain one `*`.
fn expand_patterns(base: &Path, patterns: &[&str]) -> Vec<PathBuf> {
    let mut matches = Vec::new();
    for pattern in patterns {
        let mut paths = vec![base.to_owned()];
        for component in pattern.split('/') {
            paths = paths.iter().flat_map(|path| expand_component(path, component)).collect();
        }
        matches.extend(paths.into_iter().filter_map(|path| path.canonicalize().ok()));
    }
    matches
}

fn expand_component(directory: &Path, component: &str) -> Vec<PathBuf> {
    if component == "~" {
        return std::env::home_dir().into_iter().collect();
    }
    let Some((prefix, suffix)) = component.split_once('*') else { return vec![directory.join(component)] };
    let is_match = |name: &str| name.starts_with(prefix) && name.ends_with(suffix);
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name().to_str().is_some_and(is_match)).map(|entry| entry.path()).collect()
}
