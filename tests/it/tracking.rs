//! `verify` and `compare`.

use crate::common::{Output, Scratch, generate_noise_csv, read_score_tables};
use serde_json::Value;
use std::process::Command;

const SPEC: &str = "
datasets: [wine, {path: data/d.csv, group: group}]
resampling: {folds: 5}
metrics: [f1, error]
learners:
  tree: {type: tree}
  svm: {type: svm, grid: {c: [1, 10]}}
  tuned: {type: tree, tune: {max_depth: [1, 3]}}
  theirs: {type: linfa_tree}
";

fn run_study() -> Scratch {
    let scratch = Scratch::with_spec(SPEC);
    scratch.write("data/d.csv", generate_noise_csv(100, 1, 1));
    scratch.run();
    scratch
}

pub fn run_shell(scratch: &Scratch, script: &str) {
    Output::from_command(Command::new("sh").args(["-c", script]).current_dir(scratch.path(""))).expect(0);
}

/// Replaces one cell in the lines of a table that begin with `prefix`.
fn replace_cell(scratch: &Scratch, table: &str, prefix: &str, column: usize, value: &str) {
    let edit_line = |line: &str| {
        let mut cells: Vec<&str> = line.split(',').collect();
        if line.starts_with(prefix) {
            cells[column] = value;
        }
        cells.join(",") + "\n"
    };
    let name = format!("results/study/{table}");
    scratch.write(&name, scratch.read(&name).lines().map(edit_line).collect::<String>());
}

#[test]
fn verify_accepts_a_fresh_clone_and_a_moved_directory() {
    let scratch = run_study();
    run_shell(
        &scratch,
        "mkdir -p clone/results/study && cp -r data clone && cd results/study && cp scores.csv summary.csv comparisons.csv manifest.json ../../clone/results/study",
    );
    run_shell(&scratch, "mkdir -p far/away/again && mv results/study far/away/again");
    scratch.foldwise(&["verify", "far/away/again/study"]).expect(0).expect_stdout(&["fold scores", "identical"]);
    run_shell(&scratch, "rm -r data study.yaml");
    scratch.foldwise(&["verify", "clone/results/study"]).expect(0);
    assert_eq!(scratch.path("clone/results/study").read_dir().unwrap().count(), 4);
    scratch.foldwise(&["verify", "far/away/again/study"]).expect(2).expect_stderr(&["d.csv", "--spec-folder"]);
    scratch.foldwise(&["verify", "far/away/again/study", "--spec-folder", "clone"]).expect(0);
}

#[test]
fn verify_names_the_first_number_or_the_data_file_that_differs() {
    let scratch = run_study();
    let run_verify = || scratch.foldwise(&["verify", "results/study"]);
    replace_cell(&scratch, "comparisons.csv", "wine,f1,tuned,", 7, "0.001");
    run_verify().expect(1).expect_stdout(&["learner tuned", "comparisons.csv"]);
    replace_cell(&scratch, "summary.csv", "d,tree,error,", 3, "0.01");
    run_verify().expect(1).expect_stdout(&["data set d, learner tree", "summary.csv"]);
    replace_cell(&scratch, "scores.csv", "wine,theirs,0,", 5, "0.5");
    run_verify().expect(1).expect_stdout(&["data set wine, learner theirs", "noise"]);
    replace_cell(&scratch, "scores.csv", "wine,svm[c=10],0,3,error", 5, "0.123");
    run_verify().expect(1).expect_stdout(&["data set wine, learner svm[c=10], repeat 0, fold 3", "0.123"]);
    scratch.write("data/d.csv", generate_noise_csv(100, 1, 2));
    run_verify().expect(2).expect_stderr(&["(data/d.csv) has changed"]);
}

#[test]
fn verify_lists_a_command_and_runs_it_only_when_allowed() {
    let scratch = Scratch::with_spec(
        "datasets: [iris]\nresampling: holdout\nlearners: {a: {type: bagging, members: 1, base: {type: command, run: [sh, -c, 'touch ran']}}}",
    );
    scratch.foldwise(&["run", "study.yaml"]).expect(3);
    run_shell(&scratch, "rm ran");
    scratch.foldwise(&["verify", "results/study"]).expect(2).expect_stderr(&["touch ran", "--allow-commands"]);
    assert!(!scratch.path("ran").exists());
    scratch.foldwise(&["verify", "results/study", "--allow-commands"]).expect(2).expect_stderr(&["no score to verify"]);
    assert!(scratch.path("ran").exists());
}

#[test]
fn compare_fails_on_a_drop_a_missing_learner_or_a_new_failure_and_rejects_other_splits() {
    let scratch = run_study();
    let compare_with_spec = |spec: String, options: &[&str]| {
        scratch.write("new.yaml", spec);
        scratch.foldwise(&["run", "new.yaml", "--fresh"]);
        scratch.foldwise(&[&["compare", "results/study", "results/new"], options].concat())
    };
    compare_with_spec(format!("{SPEC}  more: majority"), &[])
        .expect(0)
        .expect_stdout(&["No regression", "new learners: more"]);
    for aggregate in ["pooled", "mean"] {
        compare_with_spec(format!("{SPEC}aggregate: {aggregate}"), &["--tolerance", "0"]).expect(0);
    }
    let worse_spec = SPEC.replace("tree: {type: tree}", "tree: {type: majority}");
    compare_with_spec(worse_spec.clone(), &["--markdown"]).expect(1).expect_stdout(&["| wine", "REGRESSED"]);
    compare_with_spec(worse_spec.clone(), &["--tolerance", "0.9"]).expect(0);
    let json: Value =
        serde_json::from_str(&compare_with_spec(worse_spec, &["--tolerance", "f1=0.9", "--json"]).expect(1).stdout)
            .unwrap();
    assert_eq!(
        [0, 1].map(|index| json["changes"][index]["verdict"].as_str().unwrap()),
        ["within_tolerance", "regressed"]
    );
    assert!(json["changes"][1]["change"].as_f64().unwrap() > 0.4, "error is worse when it rises");
    compare_with_spec(SPEC.replace("  theirs: {type: linfa_tree}\n", ""), &[]).expect(1).expect_stdout(&["VANISHED"]);
    compare_with_spec(SPEC.replace("{type: linfa_tree}", "{type: command, run: ['false']}"), &[])
        .expect(1)
        .expect_stdout(&["NEWLY FAILS"]);
    compare_with_spec(SPEC.replace("{type: linfa_tree}", "majority"), &[]).expect(1).expect_stdout(&["REGRESSED"]);
    compare_with_spec(format!("{SPEC}seed: 1"), &[]).expect(2).expect_stderr(&["splits of `wine` differ"]);
    compare_with_spec(SPEC.replace("group: group", "group: group, drop: a"), &[])
        .expect(2)
        .expect_stderr(&["data of `d` differ"]);
    compare_with_spec(SPEC.replace("[f1, error]", "[auc]"), &[]).expect(2).expect_stderr(&["no score in common"]);
    scratch.foldwise(&["compare", "absent", "results/study"]).expect(2);
}

#[test]
fn the_rerun_variation_of_linfas_trees_never_fails_compare() {
    let scratch = Scratch::with_spec(
        "datasets: [glass, vote]\nresampling: {folds: 3}\nlearners: {a: linfa_tree, b: {type: linfa_bagging, members: 3}}",
    );
    scratch.run();
    let mut has_differed = false;
    for _ in 0..5 {
        scratch.foldwise(&["run", "study.yaml", "--fresh", "--out", "again"]).expect(0);
        scratch.foldwise(&["compare", "results/study", "again", "--tolerance", "0"]).expect(0);
        has_differed |= read_score_tables(&scratch, "again") != read_score_tables(&scratch, "results/study");
    }
    assert!(has_differed, "these learners are meant to be noisy");
}
