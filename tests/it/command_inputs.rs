//! A `command`'s stored fits are reused exactly while its inputs are unchanged.

use crate::common::{Output, Scratch, read_score_tables};
use crate::resume::parse_reuse_counts;
use std::fs;
use std::os::unix::fs::PermissionsExt;

/// Predicts `$label` for every test row.
const PREDICT: &str = r#"awk -v label="$label" '{ print NR == 1 ? "predicted" : label }' "$2" > "$3""#;

/// A project in `project/`, whose learner has these keys, and whose program predicts `$label` after `prelude`.
struct Project {
    scratch: Scratch,
    variables: Vec<(&'static str, String)>,
}

impl Project {
    fn new(keys: &str) -> Self {
        let project = Self { scratch: Scratch::new(), variables: Vec::new() };
        let learners = format!("learners:\n  mine: {{type: command, {keys}}}\n");
        project.write("study.yaml", &format!("datasets: [data.csv]\nresampling: {{folds: 4}}\n{learners}"));
        let rows: String = (0..24).map(|row| format!("{},{},{}\n", row % 3 / 2, row % 5, row % 3 / 2)).collect();
        project.write("data.csv", &format!("x,y,class\n{rows}"));
        project
    }

    /// Runs `model.sh`, which predicts `$label` after `prelude`.
    fn from_prelude(prelude: &str) -> Self {
        let project = Self::new("run: [sh, model.sh]");
        project.write_script("model.sh", prelude);
        project
    }

    fn write(&self, name: &str, text: &str) {
        self.scratch.write(&format!("project/{name}"), text);
    }

    fn read(&self, name: &str) -> String {
        self.scratch.read(&format!("project/{name}"))
    }

    fn replace_text(&self, name: &str, from: &str, to: &str) {
        self.write(name, &self.read(name).replace(from, to));
    }

    fn write_script(&self, name: &str, prelude: &str) {
        self.write(name, &format!("#!/bin/sh\n{prelude}\n{PREDICT}\n"));
        let path = self.scratch.path(&format!("project/{name}"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn set_search_path(&mut self, variable: &'static str, directory: &str) {
        let rest = std::env::var(variable).map(|rest| format!(":{rest}")).unwrap_or_default();
        self.variables.push((variable, format!("{}{rest}", self.scratch.path(directory).display())));
    }

    fn run_foldwise(&self, arguments: &[&str]) -> Output {
        let mut command = self.scratch.command(arguments);
        Output::from_command(command.current_dir(self.scratch.path("project")).envs(self.variables.clone()))
    }

    fn run_study(&self) -> Output {
        self.run_foldwise(&["run", "study.yaml"]).expect(0)
    }

    /// The learner's entry in the manifest.
    fn read_entry(&self) -> serde_json::Value {
        let mut manifest: serde_json::Value = serde_json::from_str(&self.read("results/study/manifest.json")).unwrap();
        manifest["learners"][0].take()
    }

    fn list_recorded_files(&self) -> Vec<String> {
        self.read_entry()["files"].as_object().unwrap().keys().cloned().collect()
    }

    /// Asserts that the fits are reused until `change`, and that the scores are then those of a first run.
    #[track_caller]
    fn assert_redone_after(&self, change: impl FnOnce()) {
        self.run_study();
        assert_eq!(parse_reuse_counts(&self.run_study()), Some((4, 4)));
        let old_tables = read_score_tables(&self.scratch, "project/results/study");
        change();
        assert_eq!(parse_reuse_counts(&self.run_study()), None);
        assert_ne!(read_score_tables(&self.scratch, "project/results/study"), old_tables);
        assert_eq!(parse_reuse_counts(&self.run_study()), Some((4, 4)));
    }

    /// The same, for a change of `label=0` to `label=1` in the file `name`.
    #[track_caller]
    fn assert_depends_on(&self, name: &str) {
        self.write(name, "label=0\n");
        self.assert_redone_after(|| self.write(name, "label=1\n"));
    }
}

#[test]
fn a_change_to_a_file_beside_the_program_redoes_its_fits() {
    // `cd` and globs keep the paths out of the script's text, as an import does.
    for (prelude, name) in [
        (". ./help*", "helper.sh"),
        (". ./conf*", "config.txt"),
        (". ./.en*", ".env"),
        (". package/*/*", "package/layers/dense.py"),
        (". ../shared/*", "../shared/common.sh"),
    ] {
        let project = Project::from_prelude(&format!("# Uses ../shared\n{prelude}"));
        project.assert_depends_on(name);
    }
}

#[test]
fn a_change_is_found_however_the_program_is_started() {
    let in_other_directory = Project::new("run: [sh, ../models/model.sh]");
    in_other_directory.write_script("../models/model.sh", r#". "${0%/*}"/help*"#);
    in_other_directory.assert_depends_on("../models/helper.sh");

    let through_shell = Project::new(r#"run: [sh, -c, 'exec ../models/model.sh "$@"', sh]"#);
    through_shell.write_script("../models/model.sh", r#". "${0%/*}"/help*"#);
    through_shell.assert_depends_on("../models/helper.sh");

    // As with `python -m package`, no argument names a file.
    let as_module = Project::new(r#"run: [sh, -c, '. pack*/main.sh', sh]"#);
    as_module.write_script("package/main.sh", ". pack*/help*");
    as_module.assert_depends_on("package/helper.sh");
}

#[test]
fn a_change_to_a_program_on_path_redoes_its_fits() {
    for run in ["[my-model]", "[timeout, 60, my-model]", "[sh, wrapper.sh]"] {
        let mut project = Project::new(&format!("run: {run}"));
        project.write("wrapper.sh", r#"exec my-model "$@""#);
        project.write_script("../tools/my-model", "label=0");
        project.set_search_path("PATH", "tools");
        project.assert_redone_after(|| project.replace_text("../tools/my-model", "label=0", "label=1"));
    }
}

#[test]
fn a_change_to_a_file_or_directory_under_params_redoes_its_fits() {
    for params in ["{files: [../inputs/prior.txt]}", "{a: {b: [[{c: ../inputs/prior.txt}]]}}", "{from: ../inputs}"] {
        let project = Project::new(&format!("run: [sh, model.sh], params: {params}"));
        project.write_script("model.sh", ". ../inp*/*");
        project.assert_depends_on("../inputs/prior.txt");
    }
}

#[test]
fn a_change_to_the_environment_redoes_its_fits() {
    let mut search_path = Project::from_prelude(". ../libr*/*");
    search_path.set_search_path("PYTHONPATH", "library");
    search_path.assert_depends_on("../library/layers.py");

    let create_environment = || {
        let project = Project::new("run: [../environment/bin/python]");
        project.write("../environment/pyvenv.cfg", "");
        project.write_script("../environment/bin/python", ". ../*/lib/*/*/*/*.py");
        project
    };
    create_environment().assert_depends_on("../environment/lib/python3.14/site-packages/layers/__init__.py");

    let editable = create_environment();
    let packages = "../environment/lib/python3.14/site-packages";
    editable.write(&format!("{packages}/layers/__init__.py"), ". ../checkout/*");
    editable.write(&format!("{packages}/layers.pth"), editable.scratch.path("checkout").to_str().unwrap());
    editable.assert_depends_on("../checkout/layers.py");

    let mut variable = Project::from_prelude("label=$MODEL_LABEL");
    variable.variables = vec![("MODEL_LABEL", "0".to_owned())];
    variable.run_study();
    variable.variables = vec![("MODEL_LABEL", "1".to_owned())];
    variable.run_study().expect_stderr(&["0 of 4 fits", "`$MODEL_LABEL` has changed"]);
}

#[test]
fn swapping_two_column_names_redoes_only_a_commands_fits() {
    let project = Project::new("run: [sh, model.sh]");
    project.write(
        "model.sh",
        r#"awk -F, 'NR == 1 { x = $1 == "x" ? 1 : 2; print "predicted"; next } { print ($x > 0) }' "$2" > "$3""#,
    );
    project.write("study.yaml", &format!("{}  baseline: majority\nmetrics: [accuracy]", project.read("study.yaml")));
    let read_accuracies = || {
        let summary = project.scratch.read_csv("project/results/study/summary.csv");
        summary.iter().filter(|row| row["learner"] == "mine").map(|row| row["estimate"].parse().unwrap()).collect()
    };
    project.run_study();
    let [original]: [f64; 1] = Vec::try_into(read_accuracies()).unwrap();
    project.write("original.csv", &project.read("data.csv"));
    project.replace_text("data.csv", "x,y", "y,x");
    assert_eq!(parse_reuse_counts(&project.run_study()), Some((4, 8)));
    let swapped = read_accuracies()[0];
    assert!(original == 1.0 && swapped < 0.7, "{original} {swapped}");

    project.replace_text("study.yaml", "[data.csv]", "[data.csv, original.csv]");
    project.run_study();
    assert_eq!(read_accuracies(), [swapped, original]);
}

#[test]
fn generated_and_unrelated_files_do_not_redo_a_fit() {
    let project = Project::new("run: [sh, model.sh], params: {log: ../named-calls}");
    let write_outputs = "echo >> calls; echo >> ../named-calls; echo >> ../mentioned-calls; echo $$ > last-$$.txt";
    project.write_script("model.sh", &format!("label=0; {write_outputs}; echo >> existing-calls"));
    project.write("existing-calls", "");
    project.run_study();
    for name in ["__pycache__/a.pyc", ".git/index", "target/a.rs", "train.log", "README.md", "calls"] {
        project.write(name, "new");
    }
    project.write("other.yaml", "datasets: [iris]\nlearners: {a: majority}");
    project.run_foldwise(&["run", "other.yaml", "--out", "other"]).expect(0);
    assert_eq!(parse_reuse_counts(&project.run_study()), Some((4, 4)));

    project.write("more.csv", &project.read("data.csv").replace("x,y", "u,v"));
    project.write("study.yaml", &format!("{}  tree: tree\nmetrics: [mcc]", project.read("study.yaml")));
    project.replace_text("study.yaml", "[data.csv]", "[data.csv, {path: more.csv, resampling: holdout}]");
    assert_eq!(parse_reuse_counts(&project.run_study()), Some((4, 10)));
    assert_eq!(parse_reuse_counts(&project.run_study()), Some((10, 10)));
    assert_eq!(project.read("existing-calls").len(), 5);
    assert_eq!(project.list_recorded_files(), ["model.sh"]);
}

#[test]
fn results_may_be_written_beside_the_program() {
    let project = Project::from_prelude("label=0");
    project.run_foldwise(&["run", "study.yaml", "--out", "."]).expect(0);
    assert_eq!(parse_reuse_counts(&project.run_foldwise(&["run", "study.yaml", "--out", "."]).expect(0)), Some((4, 4)));
}

#[test]
fn a_file_that_is_edited_during_the_fits_is_not_taken_for_an_output() {
    for edit in ["echo label=1 > config", "echo label=1 >> config"] {
        // The second fit simulates a user who saves the file.
        let project = Project::from_prelude(&format!(". ./config; echo >> calls; [ $(wc -l < calls) = 2 ] && {edit}"));
        project.write("config", "label=0\n");
        project
            .run_foldwise(&["run", "study.yaml", "--threads", "1"])
            .expect(0)
            .expect_stderr(&["`config` changed during the fits"]);
        project.write("config", "label=0\n");
        assert_eq!(parse_reuse_counts(&project.run_study()), None);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_file_that_receives_the_output_of_submit_is_no_input_of_its_shards() {
    let project = Project::from_prelude("label=0");
    let mut submit = project.scratch.command(&["submit", "project/study.yaml", "--shards", "2", "--out", "out"]);
    submit.arg("--dry-run").stderr(fs::File::create(project.scratch.path("project/progress.txt")).unwrap());
    project.scratch.write("job.sh", Output::from_command(&mut submit).expect(0).stdout);
    for shard in ["0", "1"] {
        project.write("progress.txt", &format!("shard {shard} is running"));
        let mut job = std::process::Command::new("sh");
        Output::from_command(job.arg(project.scratch.path("job.sh")).env("SLURM_ARRAY_TASK_ID", shard)).expect(0);
    }
    project.scratch.foldwise(&["merge", "out", "--out", "out"]).expect(0);
}

#[test]
fn shards_merge_unless_an_input_changed_between_them() {
    let project = Project::from_prelude(". ./conf*; echo >> calls");
    project.write("config", "label=0\n");
    let run_shard = |shard, out| project.run_foldwise(&["run", "study.yaml", "--shard", shard, "--out", out]).expect(0);
    let run_merge = || project.run_foldwise(&["merge", "a", "b", "--out", "results/study"]);
    run_shard("0/2", "a");
    run_shard("1/2", "b");
    run_merge().expect(0);
    assert_eq!(parse_reuse_counts(&project.run_study()), Some((4, 4)));

    project.write("config", "label=1\n");
    project
        .run_foldwise(&["submit", "study.yaml", "--shards", "2", "--dry-run"])
        .expect(0)
        .expect_stdout(&["--array=0-1"]);
    run_shard("1/2", "b");
    run_merge().expect(2).expect_stderr(&["different versions of `config`"]);
    run_shard("0/2", "a");
    run_merge().expect(0);
}

#[test]
fn submit_deletes_outdated_fits_but_not_those_of_another_machines_environment() {
    let mut project = Project::from_prelude(". ./conf*; : $DEVICE");
    project.write("config", "label=0\n");
    // This `sbatch` starts no job.
    project.write_script("../tools/sbatch", "echo 1; exit");
    project.set_search_path("PATH", "tools");
    project.variables.push(("DEVICE", "gpu".to_owned()));
    project.run_study();

    // Another path simulates another machine.
    let mut login = Project { scratch: Scratch::new(), variables: project.variables[..1].to_vec() };
    fs::rename(project.scratch.path("project"), login.scratch.path("project")).unwrap();
    let run_submit = |project: &Project| project.run_foldwise(&["submit", "study.yaml", "--shards", "2"]).expect(0);
    run_submit(&login).expect_stderr(&["submitted 2 of 2 shards"]);
    login.variables = project.variables;
    assert_eq!(parse_reuse_counts(&login.run_study()), Some((4, 4)));

    login.write("config", "label=1\n");
    run_submit(&login);
    login
        .run_foldwise(&["merge", "results/study", "--out", "results/study"])
        .expect(2)
        .expect_stderr(&["fits are missing"]);
}

#[test]
fn fits_are_not_reused_in_a_directory_too_large_to_scan() {
    let project = Project::from_prelude("label=0");
    project.write("images/0", "");
    for index in 1..=20_000 {
        let images = project.scratch.path("project/images");
        fs::hard_link(images.join("0"), images.join(index.to_string())).unwrap();
    }
    for shard in ["0/2", "1/2"] {
        project.run_foldwise(&["run", "study.yaml", "--shard", shard]).expect(0);
    }
    project.run_foldwise(&["merge", "results/study", "--out", "results/study"]).expect(0);
    project.run_study().expect_stderr(&["0 of 4 fits", "passed 20000 files"]);
}

#[test]
fn the_manifest_lists_the_programs_real_inputs_by_relative_path() {
    let project = Project::new("run: [/bin/sh, SCRIPT], params: {files: [prior.txt]}");
    let script = project.scratch.path("models/model.sh");
    project.replace_text("study.yaml", "SCRIPT", script.to_str().unwrap());
    project.write_script("../models/model.sh", "label=0; grep -q new ../mod*/lay*/* && label=1");
    for name in ["../models/layers/dense.py", "../models/ideas.txt", "prior.txt", "plot.py"] {
        project.write(name, "old");
    }
    project.run_study();
    let manifest = project.read("results/study/manifest.json");
    assert!(!manifest.contains(project.scratch.path("").to_str().unwrap()), "{manifest}");
    assert_eq!(project.read_entry()["settings"]["run"], serde_json::json!(["/bin/sh", "../models/model.sh"]));
    assert_eq!(project.list_recorded_files(), ["../models/layers/dense.py", "../models/model.sh", "prior.txt"]);
    project.run_foldwise(&["verify", "results/study", "--allow-commands"]).expect(0);

    for name in ["../models/layers/dense.py", "../models/ideas.txt", "../models/added.py"] {
        project.write(name, "new");
    }
    fs::remove_file(project.scratch.path("project/prior.txt")).unwrap();
    let changed_files = "changed since the study was run: ../models/layers/dense.py, prior.txt\n";
    project.run_foldwise(&["verify", "results/study", "--allow-commands"]).expect(1).expect_stdout(&[changed_files]);
}
