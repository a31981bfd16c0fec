//! Result directories of earlier formats.

use crate::common::{Output, Scratch};
use std::process::Command;

#[test]
fn every_command_reads_a_directory_of_format_1() {
    let scratch = Scratch::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/result_formats/format-1");
    for copy in ["old", "rebuilt"] {
        Output::from_command(Command::new("cp").args(["-r", fixture]).arg(scratch.path(copy))).expect(0);
    }
    scratch.foldwise(&["report", "rebuilt"]).expect(0);
    let mut summary = scratch.read_csv("rebuilt/summary.csv");
    for row in &mut summary {
        assert_eq!(row.remove("failed").unwrap() != "0", row["learner"] == "broken");
        assert_eq!(row.remove("unconverged").unwrap(), "0");
    }
    assert_eq!(summary, scratch.read_csv("old/summary.csv"));
    for table in [
        "scores.csv",
        "comparisons.csv",
        "pairs.csv",
        "timings.csv",
        "tuning.csv",
        "training_scores.csv",
        "learning_curves.csv",
    ] {
        assert_eq!(scratch.read(&format!("rebuilt/{table}")), scratch.read(&format!("old/{table}")));
    }
    let predictions = scratch.foldwise(&["predictions", "old", "--dataset", "twonorm"]).expect(0).stdout;
    assert_eq!(predictions, scratch.read("old/predictions.csv"));
    scratch.foldwise(&["compare", "old", "rebuilt"]).expect(0);
    for directory in ["old", "rebuilt"] {
        scratch.foldwise(&["verify", directory, "--allow-commands"]).expect(0).expect_stdout(&["identical"]);
    }
    scratch.write(
        "old/manifest.json",
        scratch.read("old/manifest.json").replace("\"format_version\": 1", "\"format_version\": 99"),
    );
    scratch.foldwise(&["report", "old"]).expect(2).expect_stderr(&["format version 99", "upgrade"]);
}

/// Its data sets have a subject id, a row number, copied rows, a negated label and a `class` column that is not the
/// target.
#[test]
fn a_study_of_format_1_verifies_under_the_defaults_that_it_ran_with() {
    let directory = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/result_formats/format-1-defaults");
    Scratch::new().foldwise(&["verify", directory]).expect(0).expect_stdout(&["identical: 120 fold scores"]);
}
