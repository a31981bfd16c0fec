//! The worker process is this test binary, with a learner that misbehaves on request.

use super::pool::WorkerPool;
use super::server::serve_requests;
use crate::engine::prediction_request::PredictionRequest;
use crate::learn::context::{FitContext, FitError, FitResult};
use crate::learn::diagnostic::FitDiagnostic;
use crate::learn::fit_and_predict::FitReport;
use crate::learn::learner::{Learner, Model};
use crate::learn::view::View;
use crate::settings::keys::Keys;
use crate::settings::kinds::Name;
use crate::spec::registry::{LearnerReader, Registry};
use crate::test_support::problem::{Problem, create_context};
use crate::test_support::scratch::Scratch;
use serde_json::json;
use std::hint::black_box;
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use sysinfo::{Pid, ProcessStatus, ProcessesToUpdate, System};

/// Performs `action`, and reports its process id as a diagnostic.
struct FaultyLearner {
    action: String,
}

fn overflow_stack(depth: u64) -> u64 {
    if black_box(depth) == u64::MAX { 0 } else { black_box(&[overflow_stack(depth + 1); 512])[0] }
}

impl Learner for FaultyLearner {
    fn fit(&self, train: &View, context: &FitContext) -> FitResult<Box<dyn Model>> {
        match self.action.as_str() {
            "abort" => std::process::abort(),
            "overflow" => _ = overflow_stack(0),
            "panic" => panic!("injected panic"),
            "allocate" => {
                let _block = black_box(vec![1u8; 64 << 20]);
                std::thread::sleep(Duration::from_secs(100));
            }
            "hang" => std::thread::sleep(Duration::from_secs(100)),
            _ => std::io::stdout().write_all(&[b'\n'; 100_000]).unwrap(),
        }
        context.add_diagnostic(FitDiagnostic::IdColumnExcluded(std::process::id().to_string()));
        assert_eq!(rayon::current_num_threads(), 1);
        Registry::default().read_learner(&json!("majority")).unwrap().learner.fit(train, context)
    }
}

#[test]
#[ignore = "the other tests of this module run it as their worker process"]
fn serve_as_worker() {
    fn read_faulty_learner(keys: &mut Keys, _: &LearnerReader) -> Box<dyn Learner> {
        Box::new(FaultyLearner { action: keys.read_required("action", Name, "").unwrap_or_default() })
    }
    if std::env::var_os("SERVE").is_some() {
        serve_requests(&Registry::default().with("faulty", "", read_faulty_learner)).unwrap();
    }
}

struct Fixture {
    workers: WorkerPool,
    problem: Problem,
    _scratch: Scratch,
}

impl Fixture {
    fn new() -> Self {
        let scratch = Scratch::new();
        let launcher = scratch.path("launcher");
        let test_binary = std::env::current_exe().unwrap();
        let test_name = "engine::worker::tests::serve_as_worker";
        let script = format!("#!/bin/sh\nulimit -c 0\nSERVE=1 exec {test_binary:?} --exact {test_name} --ignored");
        // Another process writes it, since a file that a fork of this process holds open cannot be executed.
        let arguments = ["-c", r#"printf %s "$0" > "$1"; chmod +x "$1""#, &script];
        assert!(Command::new("sh").args(arguments).arg(&launcher).status().unwrap().success());
        Self { workers: WorkerPool::new(launcher), problem: Problem::generate_blobs(60, 3), _scratch: scratch }
    }

    fn run_faulty_fit(&self, action: &str, context: &FitContext) -> FitReport {
        let settings = json!({"type": "faulty", "action": action});
        self.workers
            .run_fit(
                &settings,
                Path::new(""),
                &self.problem.to_training_view(),
                PredictionRequest::from_rows(&self.problem.test),
                context,
            )
            .report
    }

    /// Runs a fit that floods standard output and must succeed. Returns the id of the process that ran it.
    fn run_valid_fit(&self) -> Pid {
        let report = self.run_faulty_fit("print", &create_context());
        assert_eq!(report.outcome.unwrap(), self.problem.predict(&json!("majority")));
        let [FitDiagnostic::IdColumnExcluded(pid)] = &report.diagnostics[..] else {
            panic!("{:?}", report.diagnostics)
        };
        pid.parse().unwrap()
    }
}

fn wait_until(description: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !condition() {
        assert!(Instant::now() < deadline, "timed out waiting until {description}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Whether the process has exited, whether or not it has been reaped.
fn has_process_exited(pid: Pid) -> bool {
    let mut system = System::new().unwrap();
    system.refresh_processes(ProcessesToUpdate::Some(&[pid]), true);
    system.process(pid).is_none_or(|process| process.status() == ProcessStatus::Zombie)
}

#[test]
fn a_worker_returns_the_same_predictions_as_a_fit_in_this_process() {
    let fixture = Fixture::new();
    let settings = json!({"type": "bagging", "members": 3, "base": "svm"});
    let learner = Registry::default().read_learner(&settings).unwrap().learner;
    for problem in [Problem::generate_blobs(60, 2), Problem::generate_blobs(90, 3).to_sparse()] {
        let fold = problem.to_training_view();
        let member = fold.select_subsample(problem.train.draw_bootstrap(40, create_context().stream()));
        let weighted =
            fold.with_weights(fold.row_indices().iter().map(|&row| f64::from(1 + row % 4)).collect::<Vec<_>>());
        for view in [fold, member, weighted] {
            let actual = fixture
                .workers
                .run_fit(
                    &settings,
                    Path::new(""),
                    &view,
                    PredictionRequest::from_rows(&problem.test),
                    &create_context(),
                )
                .report;
            let expected = FitReport::fit_and_predict(&*learner, &view, &problem.test, &create_context());
            assert_eq!(actual.outcome.unwrap(), expected.outcome.unwrap());
            assert!(actual.fit_seconds > 0.0);
        }
    }
}

#[test]
fn a_crash_fails_only_its_own_fit() {
    let fixture = Fixture::new();
    for (action, expected) in [("abort", "SIGABRT"), ("overflow", "overflowed its stack"), ("panic", "injected panic")]
    {
        let message = fixture.run_faulty_fit(action, &create_context()).outcome.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
        fixture.run_valid_fit();
    }
}

#[test]
fn a_timeout_kills_the_worker() {
    let fixture = Fixture::new();
    let first_pid = fixture.run_valid_fit();
    let report = fixture.run_faulty_fit("hang", &create_context().with_timeout(Some(Duration::from_millis(100))));
    assert_eq!(report.outcome, Err(FitError::TimedOut));
    assert!(has_process_exited(first_pid));
    assert_ne!(fixture.run_valid_fit(), first_pid);
}

#[test]
fn a_worker_that_exceeds_its_memory_grant_fails_only_its_own_fit() {
    let fixture = Fixture::new();
    let context = create_context().with_memory(16 << 20).with_timeout(Some(Duration::from_secs(20)));
    let outcome = fixture.run_faulty_fit("allocate", &context).outcome;
    assert!(matches!(outcome, Err(FitError::OutOfMemory { needed }) if needed > 16 << 20), "{outcome:?}");
    fixture.run_valid_fit();
}

#[test]
fn a_worker_is_reused_until_its_idle_timeout() {
    let fixture = Fixture::new();
    wait_until("two fits run in one worker", || fixture.run_valid_fit() == fixture.run_valid_fit());
    let first_pid = fixture.run_valid_fit();
    wait_until("the idle worker exits", || has_process_exited(first_pid));
    let second_pid = fixture.run_valid_fit();
    drop(fixture);
    assert!(first_pid != second_pid && has_process_exited(second_pid));
}

#[test]
fn a_worker_program_that_cannot_start_fails_the_fit() {
    let fixture = Fixture { workers: WorkerPool::new("/no/such/program".into()), ..Fixture::new() };
    let message = fixture.run_faulty_fit("print", &create_context()).outcome.unwrap_err().to_string();
    assert!(message.contains("cannot start"), "{message}");
}
