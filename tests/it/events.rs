//! A run that another program drives: the spec on standard input, and `--events`.

use crate::common::{Output, Scratch, generate_noise_csv};
use serde_json::{Value as Json, json};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

/// A command whose standard input is `spec`.
fn create_command(scratch: &Scratch, arguments: &[&str], spec: &str) -> Command {
    scratch.write("elsewhere/input", spec);
    let mut command = scratch.command(arguments);
    command.stdin(File::open(scratch.path("elsewhere/input")).unwrap());
    command
}

fn run_with_events(scratch: &Scratch, spec: &str, status: i32) -> Vec<Json> {
    let output = Output::from_command(&mut create_command(scratch, &["run", "-", "--events"], spec)).expect(status);
    output.stdout.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn events_report_warnings_progress_and_the_directory() {
    let scratch = Scratch::new();
    scratch.write("noise.csv", generate_noise_csv(30, 1, 0) + "0,0,0,0,30,\n");
    let spec = "datasets: [noise.csv]\nresampling: {folds: 3}\nlearners: {tree: tree}";
    let events = run_with_events(&scratch, spec, 0);
    assert!(events.contains(&json!({"event": "warning", "message": "noise: dropped 1 row without a target"})));
    assert!(events.contains(&json!({"event": "started", "pending": 3, "stored": 0})));
    let progress = events.iter().rfind(|event| event["event"] == "progress").unwrap();
    assert_eq!(progress["completed"], 3);
    assert!(progress["fraction"].as_f64().unwrap() > 0.999);
    assert_eq!(events.last().unwrap(), &json!({"event": "finished", "directory": "results/study", "failed": 0}));
    scratch.foldwise(&["verify", "results/study"]).expect(0);

    let events = run_with_events(&scratch, &spec.replace("tree}", "tree, x: {type: command, run: ['false']}}"), 3);
    assert!(events.contains(&json!({"event": "started", "pending": 3, "stored": 3})));
    assert_eq!(events.last().unwrap()["failed"], 3);
}

#[test]
fn an_error_shows_the_line_of_standard_input() {
    let spec = "datasets: [iris]\nlearners:\n  svm: {type: svm, c: -1}";
    Output::from_command(&mut create_command(&Scratch::new(), &["run", "-"], spec))
        .expect(2)
        .expect_stderr(&["<spec>, line 3", "c: -1"]);
}

#[test]
fn bench_rejects_a_spec_on_standard_input() {
    Output::from_command(&mut create_command(
        &Scratch::new(),
        &["bench", "-"],
        "datasets: [iris]\nlearners: {t: tree}",
    ))
    .expect(2)
    .expect_stderr(&["save the spec as a file"]);
}

#[test]
fn a_run_ends_when_its_events_are_no_longer_read() {
    let scratch = Scratch::new();
    let spec = "datasets: [iris]\nlearners: {slow: {type: command, run: [sh, -c, 'sleep 30']}}";
    let mut child = create_command(&scratch, &["run", "-", "--events"], spec).stdout(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(child.stdout.take().unwrap()).lines().any(|line| line.unwrap().contains("started")));
    assert_eq!(child.wait().unwrap().code(), Some(2));
}
