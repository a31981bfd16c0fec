//! What a program receives, what it must write, and how it is stopped.

use super::learner::{CommandLearner, CommandParams};
use super::program::ExternalCode;
use crate::data::dataset::Dataset;
use crate::data::sample::Sample;
use crate::error::ErrorKind;
use crate::learn::context::{FitContext, FitError};
use crate::learn::fit_and_predict::FitReport;
use crate::learn::learner::Learner;
use crate::metrics::predictions::{Predictions, ScoreKind};
use crate::spec::registry::{ConfiguredLearner, Registry};
use crate::test_support::problem::{Problem, create_context};
use serde_json::{Value as Json, json};
use std::fs;
use std::path::Path;
use std::time::Duration;
use tempfile::tempdir;

/// Two test rows; the first training row counts twice, and the last class has no training rows.
fn create_problem(classes: &[&str]) -> Problem {
    let last_class = classes.len() as u32 - 1;
    let mut data = Dataset::from_numeric_columns(vec![vec![0.1, f64::NAN, 0.0, 1e-300]], vec![0, 1, 0, last_class]);
    data.classes = classes.iter().map(|&class| class.to_owned()).collect();
    let problem = Problem { data, train: Sample::from_counts([(0, 2), (1, 1)]), test: vec![2, 3] };
    problem.with_column("class", Some(2), |row| (row % 2) as f64)
}

/// The script gets the three paths as `$1`, `$2` and `$3`.
fn create_script_settings(text: &str) -> Json {
    json!({"type": "command", "run": ["sh", "-c", text, "sh"]})
}

fn read_learner(settings: &Json, directory: &Path) -> ConfiguredLearner {
    Registry::default().create_reader(directory).read_settings(settings).unwrap()
}

fn run_learner(settings: &Json, directory: &Path, problem: &Problem, context: &FitContext) -> FitReport {
    FitReport::fit_and_predict(
        &*read_learner(settings, directory).learner,
        &problem.to_training_view(),
        &problem.test,
        context,
    )
}

fn predict_from_output(text: &str, scores: &str, classes: &[&str]) -> Result<Predictions, String> {
    let settings = json!({"type": "command", "run": ["sh", "-c", "printf %s \"$0\" > \"$3\"", text], "scores": scores});
    create_problem(classes).fit_and_predict(&settings, &create_context()).outcome.map_err(|error| error.to_string())
}

#[test]
fn the_program_gets_rows_seed_threads_and_params_but_no_test_labels() {
    let directory = tempdir().unwrap();
    let mut settings = create_script_settings(
        r#"cp "${1%/*}"/* .; echo "$FOLDWISE_SEED $FOLDWISE_THREADS $OMP_NUM_THREADS $FOLDWISE_TASK" > env
        printf 'predicted\nno\nno\n' > "$3""#,
    );
    settings["params"] = json!({"depth": 3});
    settings["threads"] = json!(4);
    let read_file = |name: &str| fs::read_to_string(directory.path().join(name)).unwrap();
    let problem = create_problem(&["no", "yes, very"]);
    run_learner(&settings, directory.path(), &problem, &create_context()).outcome.unwrap();
    assert_eq!(read_file("train.csv"), "x1,class,class_\n0.1,v0,no\n0.1,v0,no\n,v1,\"yes, very\"\n");
    assert_eq!(read_file("test.csv"), "x1,class\n0.0,v0\n1e-300,v1\n");
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 4);
    let task: Json = serde_json::from_str(&read_file("task.json")).unwrap();
    assert_eq!((&task["params"], &task["columns"][1]["kind"]), (&json!({"depth": 3}), &json!("categorical")));
    let first_variables = read_file("env");
    let task_path = first_variables.trim_end().strip_prefix(&format!("{} 4 4 ", task["seed"])).unwrap();
    assert!(!Path::new(task_path).parent().unwrap().exists());

    run_learner(&settings, directory.path(), &problem.to_sparse(), &create_context().with_substream("fold", 1))
        .outcome
        .unwrap();
    assert_eq!(read_file("train.svm"), "0 1:0.1\n0 1:0.1\n1 1:NaN 2:1.0\n");
    assert_eq!(read_file("test.svm"), "0\n0 1:1e-300 2:1.0\n");
    assert_ne!(read_file("env").split(' ').next(), first_variables.split(' ').next());
}

#[test]
fn labels_probabilities_and_margins_are_accepted() {
    let read_output = |text, kind, classes| {
        predict_from_output(text, kind, classes).map(|output| (output.labels, output.scores)).unwrap()
    };
    let two_classes = &["0", "1"][..];
    let three_classes = &["a", "b", "c"][..];
    assert_eq!(read_output("\"\",predicted\r\n1,1.0\r\n2,0\r\n", "probability", two_classes), (vec![1, 0], vec![]));
    assert_eq!(read_output("score:1\n0.25\n1\n", "probability", two_classes), (vec![0, 1], vec![0.75, 0.25, 0.0, 1.0]));
    assert_eq!(
        read_output("score:1,predicted\n2,0\n-3,0", "margin", two_classes),
        (vec![0, 0], vec![-2.0, 2.0, 3.0, -3.0])
    );
    let text = "score:b,score:a\n1,0\n0.5,0.5\n";
    assert_eq!(read_output(text, "probability", three_classes), (vec![1, 0], vec![0.0, 1.0, 0.0, 0.5, 0.5, 0.0]));
    assert_eq!(predict_from_output(text, "margin", three_classes).unwrap().kind, ScoreKind::Margin);
}

#[test]
fn invalid_output_fails_the_fit_with_a_specific_message() {
    for (text, expected_message) in [
        ("", "wrote no header"),
        ("a\nb\n", "the first line must name `predicted`"),
        ("predicted\na\n", "1 predictions for 2 test rows"),
        ("predicted\na\na\na\n", "more predictions than the 2"),
        ("predicted\na\nd\n", "on line 3, `d`, which is not a class"),
        ("predicted\na\na,b\n", "malformed"),
        ("predicted,predicted\na,a\na,a\n", "twice"),
        ("score:d\n1\n1\n", "scored `d`"),
        ("score:a\n1\n1\n", "no column `score:b`"),
        ("score:a,score:b\nnan,1\n0,1\n", "`nan`, which is not a finite number"),
        ("score:a,score:b\n2,-1\n0,1\n", "set `scores: margin`"),
        ("score:a,score:b\n0.2,0.2\n0,1\n", "sum of 1"),
    ] {
        let error = predict_from_output(text, "probability", &["a", "b", "c"]).unwrap_err();
        assert!(error.contains(expected_message), "{text:?}: {error}");
    }
}

#[test]
fn a_failure_shows_the_end_of_standard_error() {
    let get_error_message = |text| {
        create_problem(&["a", "b"])
            .fit_and_predict(&create_script_settings(text), &create_context())
            .outcome
            .unwrap_err()
            .to_string()
    };
    let long_message = get_error_message("seq 100000; seq 100000 >&2; echo no such module >&2; exit 7");
    assert!(
        long_message.contains("status: 7")
            && long_message.ends_with("100000 | no such module")
            && long_message.len() < 200,
        "{long_message}"
    );
    assert!(get_error_message("true").contains("wrote no predictions"));
}

#[test]
fn the_programs_whole_time_is_fit_time() {
    let report = create_problem(&["a", "b"])
        .fit_and_predict(&create_script_settings(r#"sleep 0.1; printf 'predicted\na\na\n' > "$3""#), &create_context());
    assert!(report.outcome.is_ok() && report.fit_seconds >= 0.1 && report.predict_seconds < report.fit_seconds / 2.0);
}

#[test]
fn a_timeout_kills_the_whole_process_group() {
    let directory = tempdir().unwrap();
    let fifo = directory.path().join("fifo");
    assert!(std::process::Command::new("mkfifo").arg(&fifo).status().unwrap().success());
    // The grandchild is the only writer, so the read returns when it has started and exited.
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(fs::read(fifo)));
    let settings = create_script_settings("trap '' TERM; sleep 100 > fifo & wait");
    let context = create_context().with_timeout(Some(Duration::from_secs(1)));
    let report = run_learner(&settings, directory.path(), &create_problem(&["a", "b"]), &context);
    assert_eq!(report.outcome, Err(FitError::TimedOut));
    receiver.recv_timeout(Duration::from_secs(30)).expect("the grandchild exits").unwrap();
}

#[test]
fn the_memory_of_child_processes_counts_against_the_grant() {
    let settings =
        create_script_settings(r#"awk 'BEGIN { s = "x"; while (i++ < 25) s = s s; system("sleep 30") }' & wait"#);
    let outcome =
        create_problem(&["a", "b"]).fit_and_predict(&settings, &create_context().with_memory(24 << 20)).outcome;
    assert!(matches!(outcome, Err(FitError::OutOfMemory { needed }) if needed > 24 << 20), "{outcome:?}");
}

#[test]
fn a_missing_program_is_reported_by_validate_dataset_and_not_by_the_reader() {
    let directory = tempdir().unwrap();
    fs::write(directory.path().join("plain.sh"), "").unwrap();
    for (program, expected_help) in [
        ("no-such-program", "PATH"),
        ("./absent", "the spec's directory"),
        ("./plain.sh", "executable"),
        ("plain.sh", "`./plain.sh`"),
        ("sh plain.sh", "write a list"),
    ] {
        let learner = read_learner(&json!({"type": "command", "run": program}), directory.path()).learner;
        let error = learner.validate_dataset(&create_problem(&["a", "b"]).data).unwrap_err().to_string();
        assert!(error.contains(expected_help), "{error}");
    }
    assert!(Registry::default().read_learner(&json!({"type": "command", "run": []})).is_err());
}

#[test]
fn input_files_are_those_named_in_run_and_params() {
    let directory = tempdir().unwrap();
    let files = ["program", "model.py", "options.ini", "prior.txt"].map(|name| directory.path().join(name));
    for file in &files {
        fs::write(file, "").unwrap();
    }
    let run = ["./program", "model.py", "--options=options.ini", "--fast", "."];
    let settings = json!({"type": "command", "run": run, "params": {"prior": "prior.txt"}});
    assert_eq!(read_learner(&settings, directory.path()).learner.list_input_files(), files);
}

#[test]
fn every_program_in_a_learner_is_listed() {
    let create_settings = |name: &str| json!({"type": "command", "run": [name], "params": {"run": "no"}});
    let settings = json!({
        "type": "voting",
        "of": [create_settings("a"), {"type": "bagging", "base": create_settings("b")}, create_settings("a")],
        "grid": {"of": [[create_settings("c")]], "of.0.run": [["d", "-x"]], "of.0.params.run": ["no"]},
    });
    assert_eq!(
        ExternalCode::from_settings(&settings).command_lines,
        [vec!["a"], vec!["b"], vec!["c"], vec!["d", "-x"]]
    );

    let base = json!({"type": "command", "run": ["python3", "a.py"]});
    let settings = json!({"type": "bagging", "base": base, "tune": {"base.run": [["./b", 2], "./c"]}});
    assert_eq!(
        ExternalCode::from_settings(&settings).command_lines,
        [vec!["python3", "a.py"], vec!["./b", "2"], vec!["./c"]]
    );
}

#[test]
fn the_test_file_has_the_rows_of_the_data_set_passed_to_predict() {
    let directory = tempdir().unwrap();
    let script = r#"cp "$2" test; printf 'predicted\na\n' > "$3""#;
    let run = ["sh", "-c", script, "sh"].map(String::from).into();
    let params = CommandParams { run, directory: directory.path().to_owned(), ..CommandParams::default() };
    let learner = CommandLearner::new(params).unwrap();
    let training = create_problem(&["a", "b"]);
    let mut other = training.clone();
    other.columns_mut()[0][2] = 7.5;
    for (training, expected) in [(training.clone(), "x1,class\n7.5,v0\n"), (training.to_sparse(), "0 1:7.5\n")] {
        let model = learner.fit(&training.to_training_view(), &create_context()).unwrap();
        for data in [other.data.without_labels(), other.to_sparse().data.without_labels()] {
            model.predict(&data, &[2], &create_context()).unwrap();
            assert_eq!(fs::read_to_string(directory.path().join("test")).unwrap(), expected);
        }
        let other_schema = other.clone().with_column("extra", None, |_| 0.0);
        assert!(model.predict(&other_schema.data, &[2], &create_context()).is_err());
    }
}

#[test]
fn the_constructor_rejects_an_empty_command_line_and_zero_threads() {
    let zero_threads = CommandParams { run: vec!["true".to_owned()], threads: 0, ..CommandParams::default() };
    for (params, parameter) in [(CommandParams::default(), "run"), (zero_threads, "threads")] {
        let error = CommandLearner::new(params).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidParameter);
        assert_eq!(error.parameter(), Some(parameter));
    }
}
