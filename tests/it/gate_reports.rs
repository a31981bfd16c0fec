//! What `compare`, `bench`, `history` and `verify --out` show.

use crate::common::{Output, Scratch, read_score_tables};
use crate::tracking::run_shell;
use serde_json::{Value, json};

const LONG_NAME: &str = "@team-regularised-decision-tree-with-a-long-name";

/// Runs a study into `old`, and into `new` with one learner made worse and one better.
fn run_both_sides() -> Scratch {
    let scratch = Scratch::new();
    for (directory, depths) in [("old", [5, 1]), ("new", [1, 5])] {
        let learners = json!({
            LONG_NAME: {"type": "tree", "max_depth": depths[0]},
            "better": {"type": "bagging", "members": 1, "base": {"max_depth": depths[1]}},
            "same": "majority",
        });
        let settings = "datasets: [wine]\nresampling: {folds: 3}\nmetrics: [balanced_accuracy]";
        scratch.write("study.yaml", format!("{settings}\nlearners: {learners}"));
        scratch.foldwise(&["run", "study.yaml", "--out", directory]).expect(0);
    }
    scratch
}

fn run_at_80_columns(scratch: &Scratch, arguments: &[&str]) -> Output {
    let output = Output::from_command(scratch.command(arguments).env("COLUMNS", "80"));
    assert!(output.stdout.lines().all(|line| line.chars().count() <= 80), "{}", output.stdout);
    output
}

#[track_caller]
fn find_line<'a>(text: &'a str, phrase: &str) -> &'a str {
    text.lines().find(|line| line.contains(phrase)).unwrap_or_else(|| panic!("no `{phrase}` in\n{text}"))
}

#[test]
fn compare_leads_with_regressions_beside_their_numbers_and_folds_the_rest() {
    let scratch = run_both_sides();
    let stdout = run_at_80_columns(&scratch, &["compare", "old", "new"]).expect(1).stdout;
    let line = find_line(&stdout, "REGRESSED");
    let numbers: Vec<f64> = line.split_whitespace().filter_map(|word| word.parse().ok()).collect();
    assert!(line.starts_with("wine") && numbers.len() == 4 && numbers[0] > numbers[1], "{stdout}");
    assert!(stdout.ends_with("Pass --all to list 1 other change (1 improved).\n"), "{stdout}");

    let stdout = run_at_80_columns(&scratch, &["compare", "old", "new", "--all"]).expect(1).stdout;
    assert!(find_line(&stdout, "improved").contains("+0."), "{stdout}");

    let markdown = scratch.foldwise(&["compare", "old", "new", "--markdown"]).expect(1).stdout;
    let (visible, folded) = markdown.split_once("<details>").unwrap();
    assert!(visible.contains("REGRESSED") && !visible.contains("improved") && folded.contains("| improved |"));
    assert!(!markdown.contains("@team") && markdown.contains("| @&#8203;team-"), "{markdown}");
}

#[test]
fn compare_lists_the_hyperparameters_and_versions_that_differ() {
    let scratch = run_both_sides();
    scratch.foldwise(&["compare", "old", "old"]).expect(0).expect_stdout(&["the same hyperparameters"]);
    for (directory, version, trees_source) in [("old", "1.0.0", "registry"), ("new", "2.0.0", "path")] {
        let path = format!("{directory}/manifest.json");
        let mut manifest: Value = serde_json::from_str(&scratch.read(&path)).unwrap();
        let commit = (trees_source == "path").then(|| "ab".repeat(20));
        manifest["build"]["version"] = version.into();
        manifest["build"]["linfa_crates"] = json!([
            {"name": "linfa", "version": "0.8.1", "source": "registry"},
            {"name": "linfa-trees", "version": "0.8.1", "source": trees_source, "commit": commit, "modified": true},
        ]);
        scratch.write(&path, manifest.to_string());
    }
    let stdout = scratch.foldwise(&["compare", "old", "new", "--json"]).expect(1).stdout;
    let expected = json!([
        {"subject": format!("{LONG_NAME}: max_depth"), "old": "5", "new": "1"},
        {"subject": "better: base.max_depth", "old": "1", "new": "5"},
        {"subject": "linfa", "old": "0.8.1", "new": "0.8.1; linfa-trees 0.8.1 (path, commit ababababab, modified)"},
        {"subject": "foldwise", "old": "1.0.0", "new": "2.0.0"},
    ]);
    assert_eq!(serde_json::from_str::<Value>(&stdout).unwrap()["differences"], expected);
    run_at_80_columns(&scratch, &["compare", "old", "new"]).expect_stdout(&["What differs", "base.max_depth", "2.0.0"]);
}

#[test]
fn bench_prints_markdown_and_keeps_a_verdict_beside_its_times() {
    let scratch = Scratch::with_spec(&format!("datasets: [ionosphere]\nlearners: {{'{LONG_NAME}': tree}}"));
    let bench = ["bench", "study.yaml", "--rounds", "1", "--splits", "1"];
    let run_bench = |options: &[&str]| scratch.foldwise(&[&bench, options].concat());
    run_bench(&["--markdown"]).expect(0).expect_stdout(&["| ionosphere | @&#8203;team-"]);

    let mut timings: Value = serde_json::from_str(&run_bench(&["--json"]).expect(0).stdout).unwrap();
    timings["results"][0]["rounds"][0] = json!({"fit_seconds": 1e-5, "predict_seconds": 0, "peak_memory_bytes": 1});
    scratch.write("timings.json", timings.to_string());
    run_shell(&scratch, "printf '#!/bin/sh\\ncat timings.json\\n' > other && chmod +x other");
    let stdout = run_at_80_columns(&scratch, &[&bench[..], &["--against", "./other"]].concat()).expect(1).stdout;
    assert!(["ionosphere", "10.0 µs", "×"].iter().all(|text| find_line(&stdout, "SLOWER").contains(text)), "{stdout}");
    run_bench(&["--against", "./other", "--markdown"]).expect(1).expect_stdout(&["fails in 1 of 1", "| SLOWER |"]);
}

const OLD_HISTORY_HEADER: &str = "date,commit,machine,study,dataset,learner,figure,value,repeatable,conditions\n";

#[test]
fn history_shows_the_subjects_and_dates_of_commits() {
    let scratch = Scratch::new();
    scratch.write("old.csv", OLD_HISTORY_HEADER);
    run_shell(&scratch, "git init --quiet");
    for (depth, day, subject) in [(4, 1, "Add a tree"), (1, 2, "=Prune the tree")] {
        let spec =
            format!("datasets: [wine]\nresampling: holdout\nlearners: {{a: {{type: tree, max_depth: {depth}}}}}");
        scratch.write("study.yaml", spec);
        let git =
            format!("GIT_COMMITTER_DATE=2020-03-0{day}T12:00:00 git -c user.name=a -c user.email=a@example.invalid");
        run_shell(&scratch, &format!("{git} commit --quiet --allow-empty --message '{subject}'"));
        scratch.run();
        for file in ["new.csv", "old.csv"] {
            scratch.foldwise(&["history", "results/study", "--file", file]).expect(0);
        }
    }
    let assert_lists_commits = |file| {
        let stdout = run_at_80_columns(&scratch, &["history", "--file", file]).expect(0).stdout;
        assert!(find_line(&stdout, "2020-03-01").ends_with("  Add a tree"), "{stdout}");
        assert!(find_line(&stdout, "2020-03-02").ends_with("  =Prune the tree"), "{stdout}");
    };
    assert_lists_commits("old.csv");
    assert!(scratch.read_csv("old.csv").iter().all(|row| row.len() == 10));
    run_shell(&scratch, "rm -rf .git");
    assert_lists_commits("new.csv");
    assert_eq!(scratch.read_csv("new.csv").last().unwrap()["subject"], "'=Prune the tree");
}

#[test]
fn history_reports_no_change_below_the_printed_precision() {
    let scratch = Scratch::new();
    let mut history = OLD_HISTORY_HEADER.to_owned();
    for (commit, value) in [("c1", 0.91231), ("c2", 0.91234), ("c3", 0.91226)] {
        history += &format!("2020-03-01T12:00:00Z,{commit},m,s,iris,tree,f1,{value},true,x\n");
    }
    scratch.write("results/history.csv", &history);
    scratch.foldwise(&["history"]).expect(0).expect_stdout(&["No series has a change point", "▁▁▁"]);
    scratch.write("results/history.csv", history + "2020-03-04T12:00:00Z,c4,m,s,iris,tree,f1,0.9122,true,x\n");
    let stdout = scratch.foldwise(&["history"]).expect(0).expect_stdout(&["2020-03-04 (recorded)"]).stdout;
    assert!(find_line(&stdout, "worse").contains("c4") && stdout.matches("worse").count() == 1, "{stdout}");
}

#[test]
fn verify_keeps_its_refit_with_the_reports_and_never_reuses_it() {
    let scratch = Scratch::with_spec("datasets: [iris]\nresampling: {folds: 3}\nlearners: {a: tree, b: majority}");
    scratch.run();
    run_shell(&scratch, "mkdir clone && cd results/study && cp *.csv manifest.json ../../clone");
    let cloned_file_count = scratch.path("clone").read_dir().unwrap().count();
    for _ in 0..2 {
        let output = scratch.foldwise(&["verify", "clone", "--out", "refit"]).expect(0);
        output.expect_stdout(&["identical"]).expect_stderr(&["0 of 6 fits", "report.html"]);
    }
    assert_eq!(read_score_tables(&scratch, "refit"), read_score_tables(&scratch, "clone"));
    assert!(scratch.read("refit/report.html").contains("<svg"));
    assert_eq!(scratch.read("refit/tables/f1.csv"), scratch.read("results/study/tables/f1.csv"));
    for command in ["report", "predictions", "verify"] {
        scratch.foldwise(&[command, "refit"]).expect(0);
    }
    scratch.foldwise(&["verify", "clone", "--out", "absent/../clone"]).expect(2).expect_stderr(&["being verified"]);
    assert_eq!(scratch.path("clone").read_dir().unwrap().count(), cloned_file_count);

    scratch.write("clone/scores.csv", scratch.read("clone/scores.csv").replacen(",f1,0.", ",f1,0.0", 1));
    scratch.foldwise(&["verify", "clone", "--out", "kept"]).expect(1);
    assert_eq!(read_score_tables(&scratch, "kept"), read_score_tables(&scratch, "refit"));
}
