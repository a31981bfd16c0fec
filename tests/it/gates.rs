//! `compare` and `verify` on learners that are not deterministic.

use crate::common::{Output, Scratch};
use foldwise::random::Stream;
use serde_json::Value;

/// A program that predicts by the sign of the first column, and the other class with probability `error_rate`.
/// Its draws differ on every run.
fn write_model(scratch: &Scratch, name: &str, error_rate: f64) {
    let body = format!("print NR == 1 ? \"predicted\" : (($1 > 0) != (rand() < {error_rate}) ? \"a\" : \"b\")");
    scratch.write(
        name,
        format!("awk -F, -v seed=$$ 'BEGIN {{ srand(seed * 7919 % 1000003) }} {{ {body} }}' \"$2\" > \"$3\"\n"),
    );
}

/// 600 rows whose class follows the sign of the first column, except for two of a rare class.
fn create_data() -> Scratch {
    let scratch = Scratch::new();
    let mut rng = Stream::new(4).to_rng();
    let format_line = |row: usize| {
        let value = rng.next_normal();
        format!("{value},{}\n", if row < 2 { "rare" } else { ["b", "a"][usize::from(value > 0.0)] })
    };
    scratch.write("d.csv", format!("x,y\n{}", (0..600).map(format_line).collect::<String>()));
    scratch
}

/// Runs a program with this `error_rate` into results/`name`.
fn run_model(scratch: &Scratch, name: &str, error_rate: f64, keys: &str) {
    write_model(scratch, &format!("{name}/model.sh"), error_rate);
    let learners = "learners: {m: {type: command, run: [sh, model.sh]}}";
    scratch.write(
        &format!("{name}/{name}.yaml"),
        format!("datasets: [../d.csv]\nmetrics: [accuracy]\n{learners}\n{keys}"),
    );
    scratch.foldwise(&["run", &format!("{name}/{name}.yaml"), "--fresh"]).expect(0);
}

fn compare_results(scratch: &Scratch, options: &[&str]) -> Output {
    scratch.foldwise(&[&["compare", "results/old", "results/new"], options].concat())
}

#[test]
fn a_rare_class_does_not_hide_a_large_regression() {
    let scratch = create_data();
    for keys in ["", "resampling: holdout", "resampling: {folds: 2}"] {
        run_model(&scratch, "old", 0.0, keys);
        run_model(&scratch, "new", 1.0, keys);
        compare_results(&scratch, &[]).expect(1).expect_stdout(&["REGRESSED"]);
        compare_results(&scratch, &["--tolerance", "1"]).expect(0);
        scratch.foldwise(&["compare", "results/new", "results/old"]).expect(0).expect_stdout(&["1 improved"]);
    }
}

#[test]
fn a_shallower_linfa_tree_is_a_regression_and_a_rerun_is_not() {
    let scratch = Scratch::new();
    let run_tree = |name: &str, keys: &str| {
        scratch.write(
            &format!("{name}.yaml"),
            format!("datasets: [glass]\nlearners: {{t: {{type: linfa_tree, {keys}}}}}"),
        );
        scratch.foldwise(&["run", &format!("{name}.yaml"), "--fresh"]).expect(0);
    };
    run_tree("old", "");
    for (keys, status) in [("", 0), ("max_depth: 2", 1)] {
        run_tree("new", keys);
        compare_results(&scratch, &[]).expect(status);
        compare_results(&scratch, &["--tolerance", "0"]).expect(status);
    }
}

#[test]
fn only_measured_rerun_variation_widens_the_tolerance() {
    let scratch = create_data();
    run_model(&scratch, "old", 0.05, "reruns: 5");
    run_model(&scratch, "new", 0.05, "reruns: 5");
    let json: Value = serde_json::from_str(&compare_results(&scratch, &["--json"]).expect(0).stdout).unwrap();
    // Four standard errors of the difference between two means of six runs of 600 predictions.
    let expected = 4.0 * (2.0 * 0.05 * 0.95 / 600.0 / 6.0_f64).sqrt();
    assert!((json["changes"][0]["tolerance"].as_f64().unwrap() / expected - 1.0).abs() < 0.5, "{json}");
    run_model(&scratch, "new", 0.11, "reruns: 5");
    compare_results(&scratch, &[]).expect(1);
}

#[test]
fn without_reruns_a_drop_in_one_fold_is_undecided() {
    let scratch = create_data();
    run_model(&scratch, "old", 0.0, "");
    run_model(&scratch, "new", 0.0, "");
    compare_results(&scratch, &["--tolerance", "0"]).expect(0).expect_stdout(&["1 identical"]);
    let lower_fold = |line: &str| {
        if line.starts_with("d,m,0,3,") { "d,m,0,3,accuracy,0.8\n".to_owned() } else { format!("{line}\n") }
    };
    scratch.write(
        "results/new/scores.csv",
        scratch.read("results/new/scores.csv").lines().map(lower_fold).collect::<String>(),
    );
    compare_results(&scratch, &[]).expect(2).expect_stdout(&["UNDECIDED", "“reruns”"]);
    compare_results(&scratch, &["--tolerance", "0.03"]).expect(0);
}

#[test]
fn a_lost_metric_fails_the_gate_and_a_truncated_baseline_cannot_pass_it() {
    let scratch = Scratch::new();
    for (name, metrics) in [("old", "[f1, auc]"), ("new", "[f1]")] {
        scratch.write(&format!("{name}.yaml"), format!("datasets: [iris]\nmetrics: {metrics}\nlearners: {{t: tree}}"));
        scratch.foldwise(&["run", &format!("{name}.yaml")]).expect(0);
    }
    compare_results(&scratch, &[]).expect(1).expect_stdout(&["auc", "VANISHED"]);
    let remaining_lines: Vec<String> =
        scratch.read("results/old/scores.csv").lines().take(5).map(str::to_owned).collect();
    scratch.write("results/old/scores.csv", remaining_lines.join("\n"));
    compare_results(&scratch, &[]).expect(2).expect_stderr(&["scores.csv lacks"]);
}

#[test]
fn verify_names_a_changed_program_and_reports_identical_only_for_equal_scores() {
    let scratch = create_data();
    let run_verify = || scratch.foldwise(&["verify", "results/old", "--allow-commands"]);
    run_model(&scratch, "old", 0.0, "");
    run_verify().expect(0).expect_stdout(&["identical: 10 fold scores"]);
    write_model(&scratch, "old/model.sh", 1.0);
    assert!(!run_verify().expect(1).expect_stdout(&["model.sh"]).stdout.contains("identical"));

    run_model(&scratch, "old", 0.05, "reruns: 3");
    assert!(!run_verify().expect(0).expect_stdout(&["m is not deterministic"]).stdout.contains("identical"));
}
