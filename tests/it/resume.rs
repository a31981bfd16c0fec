//! Stored fits: what a rerun redoes, and what it survives.

use crate::common::{Output, Scratch, generate_noise_csv, read_score_tables};
use crate::polling::wait_until;
use std::path::PathBuf;
use std::process::{Command, Stdio};

const SPEC: &str = "
datasets: [iris, {path: d.csv, drop: group}]
resampling: {folds: 5}
learners:
  tree: {type: tree}
  tuned: {type: svm, tune: {c: [1, 10]}}
";

fn create_finished_study() -> Scratch {
    let scratch = Scratch::with_spec(SPEC);
    scratch.write("d.csv", generate_noise_csv(60, 1, 1));
    scratch.run();
    scratch
}

/// The two numbers in the message "N of M fits are stored already".
pub fn parse_reuse_counts(output: &Output) -> Option<(usize, usize)> {
    let line = output.stderr.lines().find(|line| line.ends_with("fits are stored already"))?;
    let words: Vec<&str> = line.split(' ').collect();
    Some((words[0].parse().unwrap(), words[2].parse().unwrap()))
}

fn count_manifest_failures(scratch: &Scratch, directory: &str) -> usize {
    let manifest: serde_json::Value =
        serde_json::from_str(&scratch.read(&format!("{directory}/manifest.json"))).unwrap();
    manifest["failures"].as_array().unwrap().len()
}

fn list_stored_files(scratch: &Scratch) -> Vec<PathBuf> {
    scratch.path("results/study/stored-fits").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_rerun_redoes_the_affected_fits_and_no_others() {
    let scratch = create_finished_study();
    let changes = [
        (SPEC.to_owned(), Some((20, 20))),
        (format!("{SPEC}metrics: [f1, mcc]\nbaseline: tuned"), Some((20, 20))),
        // `tuning.metric` defaults to the first metric.
        (format!("{SPEC}metrics: [mcc]"), Some((10, 20))),
        (SPEC.replace("tree: {", "renamed: {"), Some((20, 20))),
        (SPEC.replace("{type: tree}", "{type: tree, min_leaf: 1}"), Some((20, 20))),
        (format!("{SPEC}  majority: majority"), Some((20, 30))),
        (SPEC.replace("{type: tree}", "{type: tree, min_leaf: 9}"), Some((10, 20))),
        (format!("{SPEC}tuning: {{folds: 2}}"), Some((10, 20))),
        (SPEC.replace("drop: group", "group: group"), Some((10, 20))),
        (SPEC.replace("drop: group", "drop: [group, a]"), Some((10, 20))),
        (SPEC.replace("folds: 5", "folds: 5, repeats: 2"), Some((20, 40))),
        (SPEC.replace("folds: 5", "folds: 4"), None),
        (format!("{SPEC}seed: 1"), None),
    ];
    for (spec, expected) in changes {
        scratch.write("study.yaml", &spec);
        assert_eq!(parse_reuse_counts(&scratch.run()), expected, "{spec}");
        scratch.foldwise(&["run", "study.yaml", "--fresh", "--out", "clean"]).expect(0);
        assert_eq!(read_score_tables(&scratch, "results/study"), read_score_tables(&scratch, "clean"), "{spec}");
    }
    scratch.write("study.yaml", SPEC);
    scratch.write("d.csv", generate_noise_csv(60, 1, 1).replace('\n', "\r\n"));
    assert_eq!(parse_reuse_counts(&scratch.run()), Some((20, 20)));
    scratch.write("d.csv", generate_noise_csv(60, 1, 2));
    assert_eq!(parse_reuse_counts(&scratch.run()), Some((10, 20)));
    assert_eq!(parse_reuse_counts(&scratch.foldwise(&["run", "study.yaml", "--fresh"]).expect(0)), None);
}

#[test]
fn every_run_reports_how_many_fits_it_reused() {
    let scratch = Scratch::with_spec("datasets: [iris]\nresampling: {folds: 3}\nlearners: {a: tree}");
    scratch.run().expect_stderr(&["0 of 3 fits are reused"]);
    scratch.run().expect_stderr(&["3 of 3 fits are stored already"]);
    scratch.foldwise(&["run", "study.yaml", "--fresh"]).expect(0).expect_stderr(&["0 of 3 fits are reused"]);
}

#[test]
fn fresh_replaces_only_the_fits_that_it_redoes() {
    let scratch = create_finished_study();
    let count_logs =
        || list_stored_files(&scratch).iter().filter(|path| path.extension() == Some("fits".as_ref())).count();
    scratch.write("study.yaml", "datasets: [iris]\nresampling: {folds: 5}\nlearners: {tree: tree}");
    assert_eq!(parse_reuse_counts(&scratch.foldwise(&["run", "study.yaml", "--fresh"]).expect(0)), None);
    scratch.write("study.yaml", SPEC);
    assert_eq!(parse_reuse_counts(&scratch.run()), Some((20, 20)));
    scratch.foldwise(&["run", "study.yaml", "--fresh"]).expect(0);
    assert_eq!(count_logs(), 1, "files of replaced fits are deleted");
}

/// A study whose program depends on `.state/mode`, which foldwise does not track. Each call appends to `.state/calls`.
fn create_stateful_study() -> Scratch {
    let scratch = Scratch::with_spec(
        "datasets: [iris]\nresampling: {folds: 4}\nlearners: {mine: {type: command, run: [sh, model.sh]}}",
    );
    scratch.write(
        "model.sh",
        r#"set -e; cd .state; read -r mode < mode; echo >> calls
        [ $mode != fail ]
        if [ $mode = hang ] && [ $(wc -l < calls) -gt 1 ]; then touch hanging; sleep 100; fi
        awk 'NR == 1 { print "predicted"; next } { print "setosa" }' "$2" > "$3""#,
    );
    scratch.write(".state/mode", "succeed\n");
    scratch
}

#[test]
fn a_run_resumed_after_an_interrupted_fresh_has_no_older_fit() {
    let scratch = create_stateful_study();
    scratch.run();
    scratch.write(".state/mode", "hang\n");
    scratch.write(".state/calls", "");
    let mut fresh =
        scratch.command(&["run", "study.yaml", "--fresh", "--threads", "1"]).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the second fit starts", || scratch.path(".state/hanging").exists());
    fresh.kill().unwrap();
    fresh.wait().unwrap();
    scratch.write(".state/mode", "succeed\n");
    assert_eq!(parse_reuse_counts(&scratch.run()), Some((1, 4)));
}

#[test]
fn fits_that_fail_in_a_fresh_shard_fail_the_merge() {
    let scratch = create_stateful_study();
    let start_shard = |shard, out| {
        let arguments = ["run", "study.yaml", "--fresh", "--shard", shard, "--out", out];
        scratch.command(&arguments).stderr(Stdio::null()).spawn().unwrap()
    };
    let run_shard = |shard, out| start_shard(shard, out).wait().unwrap().code().unwrap();
    let count_failures = |directories: &[&str], out| {
        scratch.foldwise(&[&["merge", "--out", out], directories].concat()).expect(3);
        // The merged directory must not fall back on its own older fits either.
        scratch.foldwise(&["report", out]).expect(0);
        count_manifest_failures(&scratch, out)
    };
    assert_eq!([run_shard("0/2", "shared"), run_shard("1/2", "shared"), run_shard("0/1", "older")], [0, 0, 0]);
    scratch.foldwise(&["merge", "shared", "--out", "merged"]).expect(0);

    scratch.write(".state/mode", "fail\n");
    assert_eq!(run_shard("0/2", "shared"), 3);
    assert_eq!(count_failures(&["shared"], "shared"), 2);
    assert_eq!(count_failures(&["shared"], "merged"), 2);
    for mut shard in [start_shard("0/2", "shared"), start_shard("1/2", "shared")] {
        assert_eq!(shard.wait().unwrap().code(), Some(3));
    }
    assert_eq!(count_failures(&["shared", "older"], "merged"), 4);
}

#[test]
fn another_build_reuses_no_stored_fit() {
    let scratch = create_finished_study();
    // A child does the writing, since a file that this process had open could not be executed yet.
    let script = "cp \"$0\" rebuilt && printf x >> rebuilt && ./rebuilt run study.yaml";
    let output = Output::from_command(
        Command::new("sh").args(["-c", script, env!("CARGO_BIN_EXE_foldwise")]).current_dir(scratch.path("")),
    );
    assert_eq!(parse_reuse_counts(&output.expect(0)), None);
    scratch.foldwise(&["report", "results/study"]).expect(0);
}

#[test]
fn the_next_run_repairs_any_corrupted_file() {
    let scratch = create_finished_study();
    let tables = read_score_tables(&scratch, "results/study");
    let manifest = scratch.read("results/study/manifest.json");
    let corruptions: [fn(&mut Vec<u8>); 4] = [
        Vec::clear,
        |bytes| bytes.truncate(bytes.len() / 2),
        |bytes| bytes.fill(0xff),
        |bytes| {
            for byte in bytes.iter_mut().skip(50).step_by(997) {
                *byte ^= 1;
            }
        },
    ];
    let tables_and_manifest = ["manifest.json", "scores.csv"].map(|name| scratch.path("results/study").join(name));
    let rerun_after = |corrupt: fn(&mut Vec<u8>), paths: &[PathBuf]| {
        for path in paths {
            let mut bytes = std::fs::read(path).unwrap();
            corrupt(&mut bytes);
            std::fs::write(path, bytes).unwrap();
        }
        let output = scratch.run();
        assert_eq!(read_score_tables(&scratch, "results/study"), tables);
        output
    };
    for corrupt in corruptions {
        assert!(
            parse_reuse_counts(&rerun_after(corrupt, &list_stored_files(&scratch)))
                .is_none_or(|(stored, all)| stored < all)
        );
        assert_eq!(scratch.read("results/study/manifest.json"), manifest);
        assert_eq!(parse_reuse_counts(&rerun_after(corrupt, &tables_and_manifest)), Some((20, 20)));
        assert_eq!(scratch.read("results/study/manifest.json"), manifest);
    }
    // With both lists of its files gone, foldwise cannot tell an old figure from a user's, and leaves it.
    rerun_after(Vec::clear, &[&list_stored_files(&scratch)[..], &tables_and_manifest].concat())
        .expect_stderr(&["was not written"]);
}

#[test]
fn a_run_that_cannot_write_leaves_the_previous_tables_intact() {
    let scratch = create_finished_study();
    let before = read_score_tables(&scratch, "results/study");
    // The first limit stops the stored fits, and the second, with nothing to fit, the reports.
    for change in ["seed: 3", "metrics: [mcc, kappa]"] {
        scratch.write("study.yaml", format!("{SPEC}{change}"));
        let script = "trap '' XFSZ; ulimit -f 4; exec \"$0\" run study.yaml";
        Output::from_command(
            Command::new("sh").args(["-c", script, env!("CARGO_BIN_EXE_foldwise")]).current_dir(scratch.path("")),
        )
        .expect(2)
        .expect_stderr(&["cannot write"]);
        assert_eq!(read_score_tables(&scratch, "results/study"), before);
        scratch.foldwise(&["predictions", "results/study", "--dataset", "iris"]).expect(0);
    }
    scratch.run();
    scratch.foldwise(&["run", "study.yaml", "--out", "clean"]).expect(0);
    assert_eq!(read_score_tables(&scratch, "results/study"), read_score_tables(&scratch, "clean"));
}

#[test]
fn runs_that_are_killed_or_race_for_one_directory_end_in_the_same_bytes() {
    let scratch = create_finished_study();
    let start_run = || {
        scratch
            .command(&["run", "study.yaml", "--out", "other"])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    };
    for milliseconds in [5, 15, 25, 35] {
        let mut child = start_run();
        std::thread::sleep(std::time::Duration::from_millis(milliseconds));
        child.kill().unwrap();
        child.wait().unwrap();
    }
    for mut child in [start_run(), start_run(), start_run()] {
        assert!(child.wait().unwrap().success());
    }
    assert_eq!(read_score_tables(&scratch, "other"), read_score_tables(&scratch, "results/study"));
}

#[test]
fn a_users_files_are_never_overwritten_or_deleted() {
    let scratch = create_finished_study();
    scratch.write("paper/report.md", "my draft");
    scratch.foldwise(&["run", "study.yaml", "--out", "paper"]).expect(2).expect_stderr(&["report.md", "--out"]);
    assert_eq!(scratch.read("paper/report.md"), "my draft");
    assert_eq!(scratch.path("paper").read_dir().unwrap().count(), 1);

    let user_files = ["notes.txt", "figures/mine.svg", "stored-fits/mine.fits", "training_scores.csv"]
        .map(|name| format!("results/study/{name}"));
    for name in &user_files {
        scratch.write(name, "mine");
    }
    assert!(scratch.path("results/study/tuning.csv").exists());
    scratch.write("study.yaml", "datasets: [iris]\nlearners: {a: tree}\ntraining_scores: true");
    scratch
        .foldwise(&["run", "study.yaml", "--fresh"])
        .expect(0)
        .expect_stderr(&["training_scores.csv was not written"]);
    assert!(!scratch.path("results/study/tuning.csv").exists(), "outdated files that foldwise wrote are deleted");

    scratch.write("results/outside", "mine");
    scratch.write(
        "results/study/manifest.json",
        scratch.read("results/study/manifest.json").replace("\"report.md\"", "\"../outside\""),
    );
    scratch.run();
    assert!(user_files.iter().all(|name| scratch.read(name) == "mine") && scratch.read("results/outside") == "mine");
}

#[test]
fn an_error_a_timeout_or_excess_memory_fails_only_that_learners_fits() {
    let scratch = Scratch::with_spec(
        "
datasets: [{generate: threenorm, rows: 9000}]
resampling: {folds: 2}
limits: {timeout: 1s, memory: 120MB}
learners:
  majority: majority
  broken: {type: command, run: [sh, -c, 'echo oops >&2; exit 1']}
  endless: {type: adaboost, members: 10000, base: {max_depth: 6}}
  endless-linfa: {type: linfa_bagging, members: 5000}
  large: {type: linfa_svm}
",
    );
    let output =
        scratch.foldwise(&["run", "study.yaml"]).expect(3).expect_stderr(&["oops", "limits.timeout", "limits.memory"]);
    assert!(output.stdout.contains("failed"));
    for row in scratch.read_csv("results/study/scores.csv") {
        assert_eq!(row["value"].is_empty(), row["learner"] != "majority", "{row:?}");
    }
    assert_eq!(count_manifest_failures(&scratch, "results/study"), 8);

    scratch.write("study.yaml", scratch.read("study.yaml").split("  endless:").next().unwrap());
    assert_eq!(
        parse_reuse_counts(&scratch.foldwise(&["run", "study.yaml"]).expect(3)),
        Some((2, 4)),
        "failed fits are tried again"
    );
}
