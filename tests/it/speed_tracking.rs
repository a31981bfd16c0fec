//! `bench` and `history`.

use crate::common::{Output, Scratch};
use crate::tracking::run_shell;
use serde_json::{Value, json};
use std::process::Command;

#[test]
fn bench_prints_versioned_json_with_a_ratio_and_its_interval() {
    let scratch = Scratch::with_spec("datasets: [iris]\nlearners: {a: tree, b: linfa_bayes}");
    let json: Value =
        serde_json::from_str(&scratch.foldwise(&["bench", "study.yaml", "--json", "--rounds", "2"]).expect(0).stdout)
            .unwrap();
    assert_eq!(
        (&json["format_version"], &json["results"][0]["ratio_to_baseline"]["estimate"]),
        (&1.into(), &1.0.into())
    );
    let other = &json["results"][1];
    assert!(
        ["fit_seconds", "predict_seconds", "peak_memory_bytes"].iter().all(|key| other[key].as_f64().unwrap() > 0.0)
    );
    assert!(["ci_low", "estimate", "ci_high"].map(|key| other["ratio_to_baseline"][key].as_f64().unwrap()).is_sorted());
    assert!(!scratch.path("results").exists());
}

/// The other build is a script that reports a fixed time, so that the test does not depend on the clock.
#[test]
fn the_speed_gate_can_fail_can_pass_and_needs_a_baseline() {
    let scratch = Scratch::with_spec("datasets: [glass]\nlearners: {a: {type: bagging, members: 5}}");
    let mut json: Value =
        serde_json::from_str(&scratch.foldwise(&["bench", "study.yaml", "--json", "--rounds", "1"]).expect(0).stdout)
            .unwrap();
    run_shell(&scratch, "printf '#!/bin/sh\\ncat claim.json\\n' > other && chmod +x other");
    for (seconds, status) in [(1e-9, 1), (1000.0, 0)] {
        json["results"][0]["rounds"][0] =
            serde_json::json!({"fit_seconds": seconds, "predict_seconds": 0.0, "peak_memory_bytes": 1});
        scratch.write("claim.json", json.to_string());
        scratch.foldwise(&["bench", "study.yaml", "--against", "./other"]).expect(status);
    }
    scratch.write("claim.json", "");
    for other in ["./other", "./absent"] {
        scratch.foldwise(&["bench", "study.yaml", "--against", other]).expect(2).expect_stderr(&["nothing to compare"]);
    }
}

#[test]
fn history_names_the_commit_of_a_change_point_and_ignores_one_slow_measurement() {
    let format_spec =
        |depth| format!("datasets: [wine]\nlearners: {{'=a': {{type: tree, max_depth: {depth}}}}}\nmetrics: [f1]");
    let scratch = Scratch::with_spec(&format_spec(4));
    scratch.foldwise(&["history"]).expect(2).expect_stderr(&["no history yet"]);
    let mut json: Value =
        serde_json::from_str(&scratch.foldwise(&["bench", "study.yaml", "--json", "--rounds", "1"]).expect(0).stdout)
            .unwrap();
    for (commit, depth, seconds) in [("c1", 4, 1.0), ("c2", 4, 1.6), ("c3", 1, 1.02), ("c4", 1, 2.0), ("c5", 1, 2.1)] {
        scratch.write("study.yaml", format_spec(depth));
        scratch.run();
        json["results"][0]["fit_seconds"] = seconds.into();
        scratch.write("bench.json", json.to_string());
        scratch.foldwise(&["history", "results/study", "--bench", "bench.json", "--commit", commit]).expect(0);
    }
    let stdout = scratch.foldwise(&["history"]).expect(0).stdout;
    let find_lines = |text: &str| stdout.lines().filter(|line| line.contains(text)).collect::<Vec<_>>().concat();
    assert!(
        find_lines("worse").contains("c3")
            && find_lines("slower").contains("c4")
            && !stdout.contains("c2")
            && !stdout.contains("c5"),
        "{stdout}"
    );
    assert!(
        scratch.read_csv("results/history.csv").iter().all(|row| row["learner"] == "'=a" && !row["machine"].is_empty())
    );
    assert!(scratch.read("results/history.svg").contains("<svg"));
    scratch.foldwise(&["history", "results/study", "--file", "study.yaml"]).expect(2);
    assert_eq!(scratch.read("study.yaml"), format_spec(1));
}

/// Writes the program `./other`, which runs `script` and then prints this build's timings with `$seconds` as the
/// fit time. `$2` is the spec.
fn write_other_build(scratch: &Scratch, script: &str) {
    let program = env!("CARGO_BIN_EXE_foldwise");
    let replace_time = r#"sed "s/\"fit_seconds\": .*/\"fit_seconds\": $seconds,/""#;
    scratch.write("other", format!("#!/bin/sh\nseconds=1000\n{script}\n'{program}' \"$@\" | {replace_time}\n"));
    run_shell(scratch, "chmod +x other");
}

/// A script that rejects a spec at the first line that matches `pattern`, as a build does for an unknown key.
fn create_rejection_script(pattern: &str) -> String {
    format!(
        r#"line=$(grep -n -E '{pattern}' "$2" | head -n 1 | cut -d : -f 1)
[ -z "$line" ] || {{ echo "error: $2, line $line: unknown key" >&2; exit 2; }}"#
    )
}

fn run_gate(scratch: &Scratch, options: &[&str]) -> Output {
    scratch.foldwise(&[&["bench", "study.yaml", "--against", "./other", "--splits", "1"], options].concat())
}

#[test]
fn the_speed_gate_compares_the_learners_that_the_other_build_knows_and_names_the_rest() {
    let scratch = Scratch::with_spec(
        "x-depth: &depth 2
datasets: [{path: data/d.csv, drop: [b], header: true}]
training_scores: true
metrics: [f1, mcc]
baseline: new_type
learners:
  new_type: majority
  new_key: {type: tree, min_leaf: 3}
  common: {type: tree, max_depth: *depth, grid: {criterion: [gini, entropy]}}",
    );
    scratch.write("data/d.csv", crate::common::generate_noise_csv(500, 1, 1));
    let rejection = create_rejection_script("header|training_scores|mcc|majority|min_leaf|entropy");
    write_other_build(&scratch, &rejection);
    let gate: Value = serde_json::from_str(&run_gate(&scratch, &["--json"]).expect(0).stdout).unwrap();
    let verdicts: Value = gate["results"]
        .as_array()
        .unwrap()
        .iter()
        .map(|result| json!([result["learner"], result["verdict"]]))
        .collect();
    let expected = json!([
        ["new_type", "not_compared"],
        ["new_key", "not_compared"],
        ["common[criterion=gini]", "passes"],
        ["common[criterion=entropy]", "not_compared"],
    ]);
    assert_eq!(verdicts, expected);
    assert_eq!(gate["removed_settings"], json!(["datasets.header", "metrics: mcc", "training_scores"]));

    write_other_build(&scratch, &format!("{rejection}\nseconds=0"));
    run_gate(&scratch, &["--threshold", "0"]).expect(1).expect_stdout(&["SLOWER", "not compared", "“training_scores”"]);
    let file_names: Vec<_> = scratch.path("").read_dir().unwrap().map(|entry| entry.unwrap().file_name()).collect();
    assert_eq!(file_names.len(), 3, "a temporary spec is left: {file_names:?}");
}

#[test]
fn the_speed_gate_exits_with_2_when_the_rounds_are_too_noisy_to_decide() {
    let scratch = Scratch::with_spec("datasets: [glass]\nlearners: {a: {type: bagging, members: 5}}");
    write_other_build(&scratch, "if [ -e odd ]; then rm odd; seconds=1; else touch odd; seconds=0.0000001; fi");
    run_gate(&scratch, &["--rounds", "4"])
        .expect(2)
        .expect_stdout(&["UNDECIDED", "cannot decide"])
        .expect_stderr(&["cannot decide", "--rounds"]);
}

#[test]
fn the_speed_gate_exits_with_2_when_a_learner_has_no_time_for_another_cause_than_being_new() {
    let scratch = Scratch::with_spec("datasets: [iris]\nlearners: {a: tree, b: majority}");
    write_other_build(&scratch, r#"case "$*" in *--learner=b*) exit 101;; esac"#);
    run_gate(&scratch, &[]).expect(2).expect_stderr(&["cannot decide on b on iris", "101"]);

    scratch.write("study.yaml", "datasets: [iris]\nlearners: {a: tree, b: {type: command, run: ['false']}}");
    write_other_build(&scratch, "");
    run_gate(&scratch, &[]).expect(2).expect_stderr(&["cannot decide on b on iris", "either build"]);
}

#[test]
fn bench_marks_unconverged_and_failed_fits() {
    let scratch = Scratch::with_spec(
        "datasets: [sonar]
learners: {a: tree, b: {type: linfa_logistic, max_iterations: 1}, c: {type: command, run: ['false']}}",
    );
    let arguments = ["bench", "study.yaml", "--rounds", "1"];
    scratch.foldwise(&arguments).expect(3).expect_stdout(&["fits did not converge", "fits failed"]);
    let stdout = scratch.foldwise(&[&arguments[..], &["--json"]].concat()).expect(3).stdout;
    let timings: Value = serde_json::from_str(&stdout).unwrap();
    assert_eq!([0, 1].map(|index| timings["results"][index]["unconverged"].as_bool()), [Some(false), Some(true)]);
}

/// Sorting the current segment at each commit would take minutes here, and `ulimit` kills such a process.
#[test]
fn history_reads_100_000_commits_and_draws_a_chart_of_bounded_size() {
    let scratch = Scratch::new();
    let mut history = "date,commit,machine,study,dataset,learner,figure,value,repeatable,conditions\n".to_owned();
    for commit in 0..100_000 {
        let seconds = if commit < 99_000 { 1.0 } else { 2.0 } + f64::from(commit * 7919 % 1000) / 1e4;
        history += &format!("d,c{commit},m,s,iris,tree,fit_seconds,{seconds},false,x\n");
    }
    for commit in 0..2000 {
        history += &format!("d,c{commit},m,s,iris,tree,f1,0.{},true,x\n", 5 + commit % 2);
    }
    scratch.write("results/history.csv", history);
    let limited = ["-c", "ulimit -t 30 && exec \"$0\" history", env!("CARGO_BIN_EXE_foldwise")];
    let stdout = Output::from_command(Command::new("sh").args(limited).current_dir(scratch.path(""))).expect(0).stdout;
    let slowdowns: Vec<&str> = stdout.lines().filter(|line| line.contains("slower")).collect();
    assert!(slowdowns.len() == 1 && slowdowns[0].contains("c99000"), "{slowdowns:?}");
    let chart = scratch.read("results/history.svg");
    assert!(chart.contains("change point at c1999") && chart.matches("change point at").count() <= 2 * 13);
}
