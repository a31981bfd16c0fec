//! A learner type that a user registers replaces the built-in type of the same name.
//!
//! Stored fits are keyed by the executable, so the test needs a second one: with the arguments `run study.yaml`, this
//! program is the user's command line.

#[expect(dead_code, reason = "the helpers serve the other integration tests too")]
#[path = "../it/common.rs"]
mod common;
mod custom_knn;

use common::{Output, Scratch};
use std::process::{Command, ExitCode};

/// Only the user's learner standardises sparse data, and so ignores the large noise in the second column.
fn generate_libsvm() -> String {
    let mut rng = foldwise::random::Stream::new(1).to_rng();
    let format_row = |row: u32| {
        format!("{} 1:{} 2:{}\n", row % 2, f64::from(row % 2) + 0.1 * rng.next_normal(), 1e4 * rng.next_normal())
    };
    (0..100).map(format_row).collect()
}

fn run_custom_program(scratch: &Scratch) -> Output {
    let mut command = Command::new(std::env::current_exe().unwrap());
    Output::from_command(command.args(["run", "study.yaml"]).current_dir(scratch.path("")))
}

fn test_custom_type_replaces_builtin_type() {
    let spec = "datasets: [data.svm]\nmetrics: [accuracy]\nlearners:\n  knn: {type: knn}\n  \
                tuned: {type: knn, tune: {k: [1, 5]}}\n  bagged: {type: bagging, members: 3, base: {type: knn, k: 1}}";
    let scratch = Scratch::with_spec(spec);
    scratch.write("data.svm", generate_libsvm());
    // Both programs use one result directory in turn.
    for is_custom in [true, false, true] {
        if is_custom { run_custom_program(&scratch) } else { scratch.run() }.expect(0);
        assert_eq!(scratch.read("results/study/report.md").contains("Euclidean distance"), !is_custom);
        for learner in ["knn", "tuned", "bagged"] {
            let accuracy = common::read_estimate(&scratch, learner, "accuracy");
            assert!(if is_custom { accuracy > 0.95 } else { accuracy < 0.75 }, "{learner}: {accuracy}");
        }
    }
    scratch.write("study.yaml", "datasets: [data.svm]\nlearners: {knn: {type: knn, weights: distance}}");
    run_custom_program(&scratch).expect(2).expect_stderr(&["weights"]);
}

fn main() -> ExitCode {
    if std::env::args().skip(1).eq(["run", "study.yaml"]) {
        return custom_knn::run_command_line();
    }
    test_custom_type_replaces_builtin_type();
    ExitCode::SUCCESS
}
