//! Records the version, source and commit of the linfa crates in this build, and rejects a patch of one that cargo
//! ignored. `src/engine/environment.rs` reads the output.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A table of `Cargo.lock` that describes a linfa crate.
struct LockedCrate<'a> {
    name: &'a str,
    version: &'a str,
    /// `None` for a path dependency.
    source: Option<&'a str>,
}

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let output_directory = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let mut entries = Vec::new();
    if cfg!(feature = "linfa")
        && let Some((workspace, lock_file)) = find_lock_file(&output_directory)
    {
        watch_path(&workspace.join("Cargo.lock"));
        let crates = list_linfa_crates(&lock_file, "[[package]]");
        for patch in list_linfa_crates(&lock_file, "[[patch.unused]]") {
            if let Some(LockedCrate { name, version, .. }) = crates.iter().find(|used| used.name == patch.name) {
                println!(
                    "cargo::error=cargo ignored the patch of {name} {}, and would build {name} {version} instead; \
                     benches/build-with-linfa builds with a checkout of any version",
                    patch.version
                );
            }
        }
        entries.extend(crates.iter().map(|locked| format_entry(locked, &workspace)));
    }
    println!("cargo::rustc-env=FOLDWISE_LINFA_CRATES=[{}]", entries.join(", "));
}

/// The root and the lock file of the workspace that is being built. Where foldwise is a dependency, its own lock file
/// does not apply, and only the target directory leads to the workspace.
fn find_lock_file(output_directory: &Path) -> Option<(PathBuf, String)> {
    let is_primary = option_env!("CARGO_PRIMARY_PACKAGE").is_some();
    let start = if is_primary { env::current_dir().ok()? } else { output_directory.to_owned() };
    start.ancestors().find_map(|directory| {
        let content = std::fs::read_to_string(directory.join("Cargo.lock")).ok()?;
        content.contains("name = \"foldwise\"").then(|| (directory.to_owned(), content))
    })
}

/// The linfa crates among the tables of `lock_file` that start with `header`.
fn list_linfa_crates<'a>(lock_file: &'a str, header: &str) -> Vec<LockedCrate<'a>> {
    let parse_table = |text: &'a str| {
        let find_value = |key: &str| {
            let mut lines = text.lines().take_while(|line| !line.starts_with('['));
            lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(" = \"")?.strip_suffix('"'))
        };
        let name = find_value("name").filter(|name| name.split('-').next() == Some("linfa"))?;
        Some(LockedCrate { name, version: find_value("version")?, source: find_value("source") })
    };
    lock_file.split(header).skip(1).filter_map(parse_table).collect()
}

/// A `LinfaCrate` as JSON. It holds no local path, and no credentials from a URL.
fn format_entry(locked: &LockedCrate, workspace: &Path) -> String {
    let LockedCrate { name, version, source } = locked;
    let mut is_modified = false;
    let (source, commit) = match source.map(|source| source.strip_prefix("git+")) {
        Some(None) => ("registry".to_owned(), None),
        Some(Some(url)) => {
            let commit = url.rsplit_once('#').map(|(_, commit)| commit.to_owned());
            let (scheme, address) = url.split_once("://").unwrap_or(("", url));
            let (authority, path) = address.split_once('/').unwrap_or((address, ""));
            let host = authority.rsplit('@').next().unwrap_or_default();
            let path = path.split(['?', '#']).next().unwrap_or_default();
            (if scheme == "file" { "git".to_owned() } else { format!("git+{scheme}://{host}/{path}") }, commit)
        }
        None => {
            let checkout = find_crate_directory(locked, workspace).and_then(|directory| inspect_checkout(&directory));
            is_modified = checkout.as_ref().is_some_and(|checkout| checkout.is_modified);
            ("path".to_owned(), checkout.map(|checkout| checkout.commit))
        }
    };
    let commit = commit.map_or("null".to_owned(), |commit| format!("{commit:?}"));
    format!(
        r#"{{"name":{name:?},"version":{version:?},"source":{source:?},"commit":{commit},"modified":{is_modified}}}"#
    )
}

/// The directory of a path dependency, which the lock file omits.
fn find_crate_directory(locked: &LockedCrate, workspace: &Path) -> Option<PathBuf> {
    let mut command = Command::new(env::var_os("CARGO")?);
    command.current_dir(workspace).args(["tree", "--locked", "--color=never", "--edges=normal", "--depth=0"]);
    let line = read_output(command.arg(format!("--package={}@{}", locked.name, locked.version)))?;
    Some(line.split_once(" (")?.1.strip_suffix(')')?.into())
}

struct Checkout {
    commit: String,
    /// Whether the crate's sources differ from the commit.
    is_modified: bool,
}

/// The state of the crate in `directory`; `None` if git does not track it.
fn inspect_checkout(directory: &Path) -> Option<Checkout> {
    let run_git = |arguments: &[&str]| {
        read_output(Command::new("git").current_dir(directory).arg("--no-optional-locks").args(arguments))
    };
    run_git(&["ls-files", "--error-unmatch", "Cargo.toml"])?;
    for name in ["HEAD", "logs/HEAD"] {
        watch_path(&directory.join(run_git(&["rev-parse", "--git-path", name])?));
    }
    for name in ["Cargo.toml", "src"] {
        watch_path(&directory.join(name));
    }
    Some(Checkout {
        commit: run_git(&["rev-parse", "HEAD"])?,
        is_modified: !run_git(&["status", "--porcelain", "--", "Cargo.toml", "src"])?.is_empty(),
    })
}

/// The trimmed standard output of `command`, if it succeeds.
fn read_output(command: &mut Command) -> Option<String> {
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Reruns this script when `path` changes. A missing path would rerun it in every build.
fn watch_path(path: &Path) {
    if path.exists() {
        println!("cargo::rerun-if-changed={}", path.display());
    }
}
