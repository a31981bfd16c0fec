//! What other Unix systems and GitHub's runners need, as far as it can be checked without them.

use crate::common::{Output, Scratch};
use std::path::{Path, PathBuf};
use std::process::Command;

fn get_project_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn list_rust_files(directory: &Path) -> Vec<PathBuf> {
    let paths = directory.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { list_rust_files(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

/// The width and sign of `rlim_t` vary among systems, and rustix converts it.
#[test]
fn resource_limits_do_not_use_the_types_of_libc() {
    for path in list_rust_files(&get_project_path("src")) {
        let code = std::fs::read_to_string(&path).unwrap();
        assert!(!code.contains("rlim_") && !code.contains("RLIM"), "{}", path.display());
    }
}

#[test]
fn the_allocator_tuning_compiles_without_warnings_on_other_systems() {
    let code = std::fs::read_to_string(get_project_path("src/system/memory.rs")).unwrap();
    let linux_condition = "target_os = \"linux\"";
    assert!(code.contains(linux_condition));
    let scratch = Scratch::new();
    scratch.write("memory.rs", code.replace(linux_condition, "false"));
    let mut rustc = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
    rustc.args(["--edition=2024", "--crate-type=lib", "--emit=metadata", "-Dwarnings", "-Adead_code", "memory.rs"]);
    Output::from_command(rustc.current_dir(scratch.path(""))).expect(0);
}

#[test]
fn the_documented_workflow_installs_the_required_rust_before_it_builds() {
    let page = std::fs::read_to_string(get_project_path("docs/tracking.md")).unwrap();
    let block = page.split("```yaml\n").find(|block| block.contains("\njobs:\n")).unwrap();
    let workflow: serde_json::Value = serde_yaml::from_str(block.split("```").next().unwrap()).unwrap();
    let job = &workflow["jobs"]["gate"];
    assert_eq!(job["env"]["RUST_VERSION"], env!("CARGO_PKG_RUST_VERSION"));
    let steps = job["steps"].as_array().unwrap();
    assert_eq!(steps[0]["uses"], "actions/checkout@v7");
    let find_step = |command: &str| {
        steps.iter().position(|step| step["run"].as_str().is_some_and(|script| script.contains(command))).unwrap()
    };
    assert!(find_step("rustup default \"$RUST_VERSION\"") < find_step("cargo build"));
}
