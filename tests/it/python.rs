//! `type: python` through the binary, with an interpreter that has a stand-in for NumPy and no other package.

use crate::common::{Output, Scratch, read_estimate, read_score_tables};
use crate::polling::{has_process_exited, wait_until};
use std::collections::HashSet;

const INTERPRETER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/programs/python/interpreter.sh");

/// Precedes each test's `model.py`. A log is no input of the fits.
const PRELUDE: &str = "import os, sys, time
from centroids import LabelsOnly, Margins, NearestCentroid
def log(*items):
    with open('calls.log', 'a') as file:
        file.write(' '.join(map(str, items)) + '\\n')
";

/// A study in which `PYTHON` stands for the keys `type` and `interpreter`, beside a `model.py` with `code`.
fn create_study(spec: &str, code: &str) -> Scratch {
    let scratch = Scratch::with_spec(&spec.replace("PYTHON", &format!("type: python, interpreter: '{INTERPRETER}'")));
    scratch.write("model.py", format!("{PRELUDE}{code}"));
    scratch
}

fn run_on_threads(scratch: &Scratch, thread_count: &str) -> Output {
    scratch.foldwise(&["run", "study.yaml", "--fresh", "--threads", thread_count])
}

fn read_log(scratch: &Scratch) -> Vec<Vec<String>> {
    scratch.read("calls.log").lines().map(|line| line.split(' ').map(str::to_owned).collect()).collect()
}

/// The cause of each failed fit.
fn read_failures(scratch: &Scratch) -> Vec<String> {
    let manifest: serde_json::Value = serde_json::from_str(&scratch.read("results/study/manifest.json")).unwrap();
    manifest["failures"]
        .as_array()
        .unwrap()
        .iter()
        .map(|failure| failure["cause"].as_str().unwrap().to_owned())
        .collect()
}

/// 160 rows whose column `index` numbers them, so that an estimator can tell its fold.
fn generate_indexed_csv() -> String {
    let format_row =
        |index: usize| format!("{},{},{}\n", index % 2 * 10 + index % 7, index as f64 + 0.5, ["a", "b"][index % 2]);
    format!("x,index,class\n{}", (0..160).map(format_row).collect::<String>())
}

#[test]
fn an_estimator_works_in_every_wrapper_with_the_same_numbers_on_any_thread_count_and_in_shards() {
    let scratch = create_study(
        "datasets: [iris]
resampling: {folds: 3}
tuning: {folds: 2}
metrics: [accuracy, auc, log_loss]
importance: true
learners:
  each: {PYTHON, estimator: model.NearestCentroid, grid: {params.column_count: [1, 4]}}
  tuned: {PYTHON, estimator: model.NearestCentroid, tune: {params.column_count: [1, 4]}}
  selected: {PYTHON, estimator: 'model:NearestCentroid', preprocess: [{type: select_features, k: 2}, smote]}
  calibrated: {PYTHON, estimator: model.Margins, calibrate: sigmoid}
  labels: {PYTHON, estimator: model.LabelsOnly}
  bagged: {type: bagging, members: 4, oob: true, base: {PYTHON, estimator: model.NearestCentroid}}
  boosted: {type: adaboost, members: 3, base: {PYTHON, estimator: model.Margins}}
  voted: {type: voting, of: [tree, {PYTHON, estimator: model.NearestCentroid}]}",
        "",
    );
    run_on_threads(&scratch, "1").expect(0);
    let read_accuracy = |learner| read_estimate(&scratch, learner, "accuracy");
    assert!(read_accuracy("each[params.column_count=1]") < 0.8);
    assert_eq!(read_accuracy("tuned"), read_accuracy("each[params.column_count=4]"));
    assert_eq!(read_accuracy("tuned"), read_accuracy("labels"));
    for learner in ["tuned", "selected", "calibrated", "bagged", "boosted", "voted"] {
        assert!(read_accuracy(learner) > 0.8 && read_estimate(&scratch, learner, "auc") > 0.9, "{learner}");
    }
    let read_tables = || (read_score_tables(&scratch, "results/study"), scratch.read("results/study/importances.csv"));
    let expected = read_tables();
    run_on_threads(&scratch, "4").expect(0);
    assert_eq!(read_tables(), expected);
    for shard in ["0/2", "1/2"] {
        scratch.foldwise(&["run", "study.yaml", "--shard", shard, "--out", "shards"]).expect(0);
    }
    scratch.foldwise(&["merge", "shards", "--out", "merged"]).expect(0);
    assert_eq!(read_score_tables(&scratch, "merged"), expected.0);
}

#[test]
fn each_fit_has_a_new_seeded_estimator_in_a_lasting_worker_which_frees_it() {
    let scratch = create_study(
        "datasets: [iris]\nresampling: {folds: 10}\nlearners: {a: {PYTHON, estimator: model.Logged}}",
        "import random, weakref
instances = weakref.WeakSet()
class Logged(NearestCentroid):
    def __init__(self):
        super().__init__()
        self.random_state = None
    def fit(self, rows, labels):
        instances.add(self)
        print('{}' * 50000); print('{}' * 50000, file=sys.stderr); os.write(1, bytes(100))
        assert sys.stdin.read() == '' and not hasattr(self, 'centroids')
        log(len(rows), os.getpid(), len(instances), self.random_state, random.random())
        super().fit(rows, labels)",
    );
    let run_and_list_seeds = |thread_count: &str| {
        scratch.write("calls.log", "");
        run_on_threads(&scratch, thread_count).expect(0);
        let (fits, warm_ups): (Vec<_>, Vec<_>) = read_log(&scratch).into_iter().partition(|call| call[0] == "135");
        let pids: HashSet<&String> = fits.iter().map(|call| &call[1]).collect();
        assert_eq!(fits.len(), 10);
        assert!(pids.len() <= thread_count.parse().unwrap() && warm_ups.len() == pids.len());
        assert!(pids.iter().all(|pid| has_process_exited(pid)));
        assert!(fits.iter().all(|call| call[2] == "1"));
        fits.iter().map(|call| (call[3].parse::<u32>().unwrap(), call[4].clone())).collect::<HashSet<_>>()
    };
    let seeds = run_and_list_seeds("1");
    assert_eq!(seeds.len(), 10);
    assert_eq!(run_and_list_seeds("2"), seeds);
}

#[test]
fn a_matrix_is_encoded_by_the_training_rows_and_labels_follow_the_sorted_names() {
    let scratch = create_study(
        "datasets: [{path: train.csv, test: test.csv}]\nlearners: {a: {PYTHON, estimator: model.Logged}}",
        "class Logged:
    def fit(self, rows, labels):
        log(rows, labels)
    def predict(self, rows):
        log(rows)
        return [0] * len(rows)",
    );
    scratch.write("train.csv", "x,color,class\n0.1,red,10\n,blue,9\n7.25,red,10\n1.65,blue,9\n");
    scratch.write("test.csv", "x,color,class\n,green,9\n1000,blue,10\n");
    scratch.run();
    let log = scratch.read("calls.log");
    let expected = "[[0.1, 1.0, 0.0], [3.0, 0.0, 1.0], [7.25, 1.0, 0.0], [1.65, 0.0, 1.0]] [1, 0, 1, 0]\n\
                    [[3.0, 0.0, 0.0], [1000.0, 0.0, 1.0]]\n";
    assert!(log.ends_with(expected), "{log}");
    scratch.write("new.csv", "color,x\nblue,\n");
    scratch.foldwise(&["predict", "study.yaml", "new.csv"]).expect(0).expect_stdout(&["0,9"]);
    assert!(scratch.read("calls.log").ends_with("[[3.0, 0.0, 1.0]]\n"));
}

#[test]
fn an_exception_crash_hang_or_memory_overrun_costs_one_fit_and_shows_the_traceback() {
    let cases = [
        ("raise KeyError('injected')", "KeyError: 'injected'"),
        ("sys.exit(3)", "SystemExit: 3"),
        ("os.abort()", "SIGABRT"),
        ("time.sleep(100)", "timed out"),
        ("data = b'x' * (400 << 20); time.sleep(100)", "raise limits.memory"),
    ];
    for (statement, expected) in cases {
        let timeout = if expected == "timed out" { "2s" } else { "60s" };
        let scratch = create_study(
            &format!(
                "datasets: [data.csv]\nresampling: {{folds: 4}}\nlimits: {{timeout: {timeout}, memory: 300MB}}\n\
                 learners: {{a: {{PYTHON, estimator: model.Failing}}}}"
            ),
            &format!(
                "def fail():
    {statement}
class Failing(NearestCentroid):
    def fit(self, rows, labels):
        log(os.getpid())
        if len(rows) == 120 and all(row[1] != 7.5 for row in rows):
            log('failing')
            fail()
        super().fit(rows, labels)"
            ),
        );
        scratch.write("data.csv", generate_indexed_csv());
        run_on_threads(&scratch, "1").expect(3);
        let [cause] = &read_failures(&scratch)[..] else { panic!("{statement}: {:?}", read_failures(&scratch)) };
        for phrase in [expected, "Traceback", "File \"model.py\", line 7", "in fail"] {
            assert!(cause.contains(phrase), "{cause}");
        }
        let log = read_log(&scratch).concat();
        let failure_index = log.iter().position(|line| line == "failing").unwrap();
        assert!(!log[failure_index..].contains(&log[failure_index - 1]), "{statement}: the worker is replaced");
    }
}

#[test]
fn a_crash_does_not_cost_the_other_models_of_its_worker() {
    let spec = |second: &str| {
        format!(
            "datasets: [iris]\nresampling: {{folds: 2}}\ntuning: {{folds: 2}}\nlearners:\n  a: {{type: voting, of: [\
             {{PYTHON, estimator: model.NearestCentroid}}, {{PYTHON, estimator: model.Crashing, {second}}}]}}"
        )
    };
    let code = "class Crashing(NearestCentroid):
    def fit(self, rows, labels):
        if self.column_count == 1:
            os._exit(1)
        super().fit(rows, labels)";
    let with_crashes = create_study(&spec("tune: {params.column_count: [1, 2]}"), code);
    run_on_threads(&with_crashes, "1").expect(0).expect_stderr(&["the Python worker ended"]);
    let without_crashes = create_study(&spec("params: {column_count: 2}"), code);
    without_crashes.run();
    assert_eq!(read_score_tables(&with_crashes, "results/study"), read_score_tables(&without_crashes, "results/study"));
}

#[test]
fn invalid_output_fails_with_its_cause_and_a_failing_warm_up_fails_nothing() {
    let scratch = create_study(
        "datasets: [iris]\nresampling: holdout
learners: {a: {PYTHON, grid: {estimator: [model.Short, model.Unknown, model.Unscaled, model.NeedsRows]}}}",
        "class Short(NearestCentroid):
    def predict(self, rows): return [0]
class Unknown(NearestCentroid):
    def predict(self, rows): return [3] * len(rows)
class Unscaled(NearestCentroid):
    def predict_proba(self, rows): return [[1, 1, 1]] * len(rows)
class NeedsRows(NearestCentroid):
    def fit(self, rows, labels):
        if len(rows) < 90: os.abort()
        super().fit(rows, labels)",
    );
    run_on_threads(&scratch, "2").expect(3);
    let failures = read_failures(&scratch);
    let expected = ["predict returned shape (1,)", "predict returned 3", "not probabilities"];
    assert_eq!(failures.len(), expected.len(), "{failures:?}");
    assert!(failures.iter().zip(expected).all(|(cause, phrase)| cause.contains(phrase)), "{failures:?}");
}

#[test]
fn an_estimator_that_cannot_be_created_is_a_spec_error_before_any_fit() {
    let cases = [
        ("PYTHON, estimator: absent.Model", "No module named 'absent'"),
        ("PYTHON, estimator: model.Absent", "has no attribute 'Absent'"),
        ("PYTHON, estimator: model.py", "is not an import path"),
        ("PYTHON, estimator: model.Margins, params: {depth: 1}", "unexpected keyword argument 'depth'"),
        ("PYTHON, estimator: model.Margins, tune: {params.depth: [1, 2]}", "unexpected keyword argument 'depth'"),
        ("PYTHON, estimator: builtins.dict", "has no method 'fit'"),
        ("PYTHON, estimator: broken.Model", "ZeroDivisionError: division by zero; Traceback"),
        ("PYTHON, estimator: os.abort", "SIGABRT"),
        ("type: adaboost, base: {PYTHON, estimator: absent.Model}", "No module named 'absent'"),
        ("type: adaboost, base: {PYTHON, estimator: model.Logged}", "takes no weights"),
        ("type: python, estimator: model.Margins, interpreter: ./absent", "`./absent` is not a program"),
    ];
    for (learner, expected) in cases {
        let scratch = create_study(
            &format!("datasets: [iris]\nlearners:\n  a: {{PYTHON, estimator: model.Logged}}\n  b: {{{learner}}}"),
            "class Logged(Margins):\n    def fit(self, rows, labels): log('fit')",
        );
        scratch.write("broken.py", "1 / 0");
        run_on_threads(&scratch, "1").expect(2).expect_stderr(&["line 4", expected]);
        assert!(!scratch.path("calls.log").exists());
    }
}

#[test]
fn fit_and_prediction_are_timed_apart_without_start_up_or_warm_up() {
    // The worker's clock is replaced, so that the times are exact.
    let scratch = create_study(
        "datasets: [iris]\nresampling: {folds: 2}\nlearners: {a: {PYTHON, estimator: model.Timed}}",
        "now = 0.0
time.perf_counter = lambda: now
class Timed(NearestCentroid):
    def fit(self, rows, labels):
        global now
        now += 1000 if now else 90000
        super().fit(rows, labels)
    def predict(self, rows):
        global now
        now += 100
        return super().predict(rows)",
    );
    assert!(!scratch.run().stdout.contains("start-up"));
    for row in scratch.read_csv("results/study/timings.csv") {
        let hundreds =
            ["fit_seconds", "predict_seconds"].map(|name| (row[name].parse::<f64>().unwrap() / 100.0).round());
        assert_eq!(hundreds, [10.0, 1.0]);
    }
    let bench = scratch.foldwise(&["bench", "study.yaml", "--rounds", "1", "--json"]).expect(0);
    let timings: serde_json::Value = serde_json::from_str(&bench.stdout).unwrap();
    assert_eq!((timings["results"][0]["fit_seconds"].as_f64().unwrap() / 100.0).round(), 10.0);
}

#[test]
fn stored_fits_are_redone_when_a_source_file_or_a_version_changes() {
    let scratch = create_study(
        "datasets: [iris]\nresampling: holdout
learners: {a: {PYTHON, estimator: model.create, params: {path: settings.txt}, repeatable: true}}",
        "sys.path.append('../library')
import helper
class Logged(NearestCentroid):
    def fit(self, rows, labels):
        log('fit')
        super().fit(rows, labels)
def create(path):
    return Logged(helper.COLUMN_COUNT)",
    );
    for name in ["study.yaml", "model.py"] {
        scratch.write(&format!("project/{name}"), scratch.read(name));
    }
    scratch.write("library/helper.py", "COLUMN_COUNT = 4");
    scratch.write("project/settings.txt", "a");
    scratch.write("project/my_tool-1.0.dist-info/METADATA", "");
    let has_refitted = || {
        scratch.write("project/calls.log", "");
        scratch.foldwise(&["run", "project/study.yaml"]).expect(0);
        !scratch.read("project/calls.log").is_empty()
    };
    assert!(has_refitted() && !has_refitted());
    assert!(scratch.read("results/study/manifest.json").contains(r#""my-tool": "1.0""#));
    scratch.write("project/settings.txt", "b");
    assert!(has_refitted() && !has_refitted());

    let accuracy = read_estimate(&scratch, "a", "accuracy");
    scratch.write("library/helper.py", "COLUMN_COUNT = 1");
    std::fs::rename(scratch.path("project/my_tool-1.0.dist-info"), scratch.path("project/my_tool-2.0.dist-info"))
        .unwrap();
    let verify = scratch.foldwise(&["verify", "results/study", "--allow-commands"]).expect(1);
    verify.expect_stdout(&["../library/helper.py", "my-tool 1.0 to 2.0"]);
    assert!(has_refitted() && read_estimate(&scratch, "a", "accuracy") < accuracy);
}

#[test]
fn results_are_opened_without_importing_and_verified_only_with_permission() {
    let scratch = create_study(
        "datasets: [iris]\nresampling: {folds: 2}
learners: {a: {type: adaboost, members: 2, grid: {base: [{PYTHON, estimator: model.Margins}]}}}",
        "log('import')",
    );
    scratch.run();
    std::fs::remove_file(scratch.path("calls.log")).unwrap();
    scratch.foldwise(&["report", "results/study"]).expect(0);
    scratch.foldwise(&["predictions", "results/study"]).expect(0);
    scratch.foldwise(&["compare", "results/study", "results/study"]).expect(0);
    scratch.foldwise(&["verify", "results/study"]).expect(2).expect_stderr(&["model.Margins", "--allow-commands"]);
    assert!(!scratch.path("calls.log").exists());
    scratch.foldwise(&["verify", "results/study", "--allow-commands"]).expect(0).expect_stdout(&["identical"]);
}

#[test]
fn no_worker_or_child_outlives_a_killed_foldwise() {
    let scratch = create_study(
        "datasets: [iris]\nresampling: holdout\nlearners: {a: {PYTHON, estimator: model.Hanging}}",
        "import subprocess
class Hanging(Margins):
    def fit(self, rows, labels):
        log(os.getpid(), subprocess.Popen(['sleep', '100']).pid)
        while True: pass",
    );
    let mut foldwise = scratch.command(&["run", "study.yaml"]).spawn().unwrap();
    wait_until("the fit starts", || scratch.path("calls.log").exists() && scratch.read("calls.log").ends_with('\n'));
    foldwise.kill().unwrap();
    foldwise.wait().unwrap();
    wait_until("the processes exit", || read_log(&scratch)[0].iter().all(|pid| has_process_exited(pid)));
}
