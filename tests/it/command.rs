//! `type: command` through the binary: its working directory, a missing program, and cleanup after a signal.

use crate::common::{Scratch, read_estimate};
use crate::polling::{has_process_exited, wait_until};
use std::os::unix::process::CommandExt;
use std::path::Path;

#[test]
fn a_command_runs_in_the_spec_directory_under_grid_tune_and_bagging() {
    let scratch = Scratch::new();
    scratch.write("specs/nearest.awk", include_str!("programs/nearest.awk"));
    scratch.write(
        "specs/either.sh",
        r#"if grep -q '"mode":"near"' "$FOLDWISE_TASK"; then exec awk -f nearest.awk "$@"; fi
        sed '1s/.*/predicted/; 2,$s/.*/setosa/' "$2" > "$3""#,
    );
    scratch.write(
        "specs/study.yaml",
        "datasets: [iris]
resampling: {folds: 2}
tuning: {folds: 2}
learners:
  each: {type: command, run: [sh, either.sh], grid: {params.mode: [fixed, near]}}
  tuned: {type: command, run: [sh, either.sh], tune: {params.mode: [fixed, near]}}
  bagged: {type: bagging, members: 3, base: {type: command, run: [awk, -f, nearest.awk]}}",
    );
    scratch.foldwise(&["run", "specs/study.yaml"]).expect(0);
    let read_accuracy = |learner| read_estimate(&scratch, learner, "accuracy");
    assert!((read_accuracy("each[params.mode=fixed]") - 1.0 / 3.0).abs() < 1e-12);
    assert_eq!(read_accuracy("tuned"), read_accuracy("each[params.mode=near]"));
    assert!(read_accuracy("tuned") > 0.9 && read_accuracy("bagged") > 0.9);
    assert!(scratch.read_csv("results/study/timings.csv").iter().all(|row| row["predict_seconds"].parse() == Ok(0.0)));
}

#[test]
fn a_missing_program_stops_the_run_before_any_fit() {
    let scratch = Scratch::with_spec(
        "datasets: [iris]\nlearners:\n  a: {type: command, run: [touch, ran]}\n  b: {type: command, run: [./absent]}",
    );
    scratch.foldwise(&["run", "study.yaml"]).expect(2).expect_stderr(&["line 4", "`./absent` is not a program"]);
    assert!(!scratch.path("ran").exists());
}

#[test]
fn no_process_or_file_outlives_an_interrupted_or_killed_foldwise() {
    let command = r#"{type: command, run: [sh, -c, 'sleep 100 & echo $! $PPID "$0" > new; mv new facts; wait']}"#;
    // Beside linfa, the command's parent is a worker in the middle of a fit.
    let in_worker = format!("{{type: voting, of: [linfa_bayes, {command}]}}");
    for (learner, signal) in [(command, "INT"), (command, "KILL"), (&in_worker, "KILL")] {
        let scratch = Scratch::with_spec(&format!("datasets: [iris]\nresampling: holdout\nlearners: {{a: {learner}}}"));
        let mut run = scratch.command(&["run", "study.yaml"]);
        // SAFETY: `signal` may be called after a fork. Tests started in the background inherit an ignored SIGINT.
        unsafe {
            run.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            })
        };
        let mut foldwise = run.spawn().unwrap();
        wait_until("the program starts", || scratch.path("facts").exists());
        let kill = format!("kill -s {signal} {}", foldwise.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert!(!foldwise.wait().unwrap().success());
        let process_info = scratch.read("facts");
        let [sleep_pid, parent_pid, train_path] = process_info.trim_end().splitn(3, ' ').collect::<Vec<_>>()[..] else {
            panic!("{process_info}")
        };
        wait_until("the processes exit and the files are deleted", || {
            has_process_exited(sleep_pid) && has_process_exited(parent_pid) && !Path::new(train_path).exists()
        });
    }
}

#[test]
fn a_command_reports_its_own_times_and_otherwise_tables_say_that_start_up_is_included() {
    let scratch = Scratch::with_spec(
        r#"datasets: [iris]
resampling: {folds: 2}
limits: {timeout: 60s}
learners:
  silent: {type: command, run: [awk, -f, nearest.awk]}
  timed: {type: command, run: [sh, timed.sh, '{"fit_seconds": 1000, "predict_seconds": 100}']}
  invalid: {type: command, run: [sh, timed.sh, '{"fit_seconds": -1, "predict_seconds": 0}']}"#,
    );
    scratch.write("nearest.awk", include_str!("programs/nearest.awk"));
    scratch.write("timed.sh", r#"echo "$1" > "$FOLDWISE_TIMES"; shift; exec awk -f nearest.awk "$@""#);
    let note = "The fit time of silent includes start-up";
    scratch.foldwise(&["run", "study.yaml"]).expect(3).expect_stdout(&[note]).expect_stderr(&["wrote invalid times"]);
    assert!(scratch.read("results/study/report.md").contains(note));
    for row in scratch.read_csv("results/study/timings.csv").iter().filter(|row| row["learner"] == "timed") {
        let hundreds =
            ["fit_seconds", "predict_seconds"].map(|name| (row[name].parse::<f64>().unwrap() / 100.0).round());
        assert_eq!(hundreds, [10.0, 1.0]);
    }
    scratch.foldwise(&["bench", "study.yaml", "--rounds", "1", "--learner", "silent"]).expect(0).expect_stdout(&[note]);
}
